"""Where a replay's snapshots, alerts and rejected records go."""

import gzip
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, Final

import msgspec

from stream_devig.errors import InputError
from stream_devig.feeds.sources import STANDARD
from stream_devig.messages import Alert, Snapshot
from stream_devig.replay.summary import printable

_json_lines: Final = msgspec.json.Encoder().encode_lines


class Sink:
    """A file of messages, standard output, or nowhere."""

    def __init__(
        self, path: str | None, encode: Callable[[Sequence[Any]], bytes] = _json_lines
    ) -> None:
        self._path = path
        self._encode = encode
        self._file: BinaryIO | gzip.GzipFile | None = None
        with self._reporting_errors():
            if path == STANDARD:
                self._file = sys.stdout.buffer
            elif path and path.endswith(".gz"):
                self._file = gzip.GzipFile(path, "wb", compresslevel=3)
            elif path:
                self._file = open(path, "wb", buffering=1 << 18)  # noqa: SIM115

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def write(self, messages: Sequence[object]) -> None:
        if messages and self._file is not None:
            try:
                self._file.write(self._encode(messages))
            except OSError as error:
                self._fail(error)

    def flush(self) -> None:
        if self._file is not None:
            with self._reporting_errors():
                self._file.flush()

    def close(self) -> None:
        self.flush()
        if self._file is not None and self._path != STANDARD:
            with self._reporting_errors():
                self._file.close()

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        file, self._file = self._file, None
        if file is not None and not file.closed:
            # What is still buffered would fail again, with a traceback, when Python exits.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), file.fileno())
        if not isinstance(error, BrokenPipeError):
            name = "standard output" if self._path == STANDARD else self._path
            raise InputError(f"cannot write {name}: {error.strerror}") from None


def check_paths(outputs: Mapping[str, str | None], inputs: Sequence[str]) -> None:
    """Refuse an output that is also an input, or another output, under whatever name."""
    taken = {_identity(path, sys.stdin): "an input" for path in inputs}
    for option, path in outputs.items():
        identity = _identity(path, sys.stdout) if path else None
        if path and path != STANDARD and not os.path.isdir(os.path.dirname(path) or "."):
            raise InputError(f"cannot write {path}: its folder does not exist")
        if identity is not None and identity in taken:
            raise InputError(f"{option} {path} is also {taken[identity]}: choose another path")
        if path != STANDARD:
            taken[identity] = f"the file for {option}"


def _identity(path: str, standard: Any) -> object:
    try:
        status = os.stat(standard.fileno() if path == STANDARD else path)
    except io.UnsupportedOperation, AttributeError:
        return None
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def snapshots_as_text(snapshots: Sequence[Snapshot]) -> bytes:
    return "".join(map(_snapshot_line, snapshots)).encode()


def alerts_as_text(alerts: Sequence[Alert]) -> bytes:
    return "".join(
        f"{_heading(alert)} {alert.kind}: {printable(alert.message)}\n"
        for alert in alerts
        if alert.state == "raised"
    ).encode()


def _snapshot_line(snapshot: Snapshot) -> str:
    parts = [f"{_heading(snapshot)} {snapshot.status:<10}"]
    if snapshot.score:
        parts.append("{}-{}".format(*snapshot.score))
    for market in snapshot.markets:
        if market.market == "1x2":
            parts.append("1X2 " + " ".join(f"{odds:5.2f}" for odds in market.odds.values()))
    if model := snapshot.model:
        parts.append(f"goals {model.lambda_home:.2f} {model.lambda_away:.2f}")
    return "  ".join(parts).rstrip() + "\n"


def _heading(message: Snapshot | Alert) -> str:
    name = f"{message.home} v {message.away}" if message.home and message.away else message.match_id
    return f"{message.ts:%Y-%m-%d %H:%M}  {printable(name):<36}"
