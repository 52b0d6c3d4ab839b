"""The simulated feed as JSON lines."""

import itertools
import time
from collections.abc import Iterable
from typing import BinaryIO, Final

import msgspec

from stream_devig.messages import Update, to_millis

_BATCH: Final = 512


def write_at_once(updates: Iterable[Update], out: BinaryIO) -> None:
    encode, rest = msgspec.json.Encoder().encode_lines, iter(updates)
    while batch := list(itertools.islice(rest, _BATCH)):
        out.write(encode(batch))
    out.flush()


def write_in_real_time(updates: Iterable[Update], out: BinaryIO) -> None:
    """Write each update when the clock reaches its `ts`."""
    encode = msgspec.json.Encoder().encode
    for update in updates:
        wait = to_millis(update.ts) / 1000 - time.time()
        if wait > 0:
            out.flush()
            time.sleep(wait)
        out.write(encode(update) + b"\n")
    out.flush()
