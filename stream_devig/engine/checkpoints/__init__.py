"""A match's whole state as bytes that any later release can open.

MessagePack of a version, the match's text, and each table as raw bytes beside a description of
its layout. A release that adds or moves a field still reads the rest by name.
"""

import sys
from typing import Final

import msgspec
from msgspec import Struct

from stream_devig.engine.checkpoints import format1
from stream_devig.engine.checkpoints.tables import Stored, read_table, write_table
from stream_devig.engine.state import ENDED, NOBODY, STATUSES, Book, Quote, Source
from stream_devig.engine.store import Head, Held
from stream_devig.engine.workspace import Workspace
from stream_devig.errors import CheckpointError
from stream_devig.messages import Alert
from stream_devig.pricing.markets import CODES
from stream_devig.records import Table, as_array

VERSION: Final = 2
_KINDS: Final = (Head, Source, Book, Quote)


class _Version(Struct):
    version: int


class _Checkpoint(Struct):
    version: int
    match_id: str
    touched: int
    bookmakers: list[str | None]
    names: tuple[str | None, str | None, str | None]
    alerts: dict[int, Alert]
    tables: tuple[Stored, Stored, Stored, Stored]


_encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder(_Checkpoint).decode
_decode_version: Final = msgspec.msgpack.Decoder(_Version).decode


def dump(held: Held) -> bytes:
    head, sources, books, quotes = map(write_table, _KINDS, held.parts(), strict=True)
    names = held.home, held.away, held.competition
    tables = head, sources, books, quotes
    return _encode(
        _Checkpoint(
            VERSION, held.match_id, held.touched, held.bookmakers, names, held.alerts, tables
        )
    )


def load(data: bytes, works: Table[Workspace]) -> Held:
    try:
        version = _decode_version(data).version
        if version > VERSION:
            raise CheckpointError(
                f"a checkpoint has format {version}, and this release reads up to {VERSION}: "
                "upgrade stream-devig"
            )
        held, parts = format1.upgrade(data, works) if version == 1 else _open(data)
        sources, books, quotes = (
            len(part) // kind.layout.itemsize
            for kind, part in zip(_KINDS[1:], parts[1:], strict=True)
        )
        if len(parts[0]) != Head.layout.itemsize or not sources == books == len(held.bookmakers):
            raise ValueError("its tables do not match its bookmakers")
        held.house(sources, quotes, parts)
        _check(held, sources, quotes)
    except (msgspec.DecodeError, ValueError, TypeError, LookupError) as error:
        raise CheckpointError(f"a checkpoint is damaged: {error}") from None
    held.bookmakers = [name and sys.intern(name) for name in held.bookmakers]
    return held


def _open(data: bytes) -> tuple[Held, tuple[bytes, ...]]:
    saved = _decode(data)
    home, away, competition = saved.names
    held = Held(saved.match_id, saved.touched, 0, saved.bookmakers, home, away, competition)
    held.alerts = saved.alerts
    return held, tuple(map(read_table, _KINDS, saved.tables, strict=True))


def _check(held: Held, sources: int, quotes: int) -> None:
    """Compiled code checks no index, so each one is checked here."""
    head = held.block.head
    match, held.clock = head.match, head.match.clock
    if (match.sources, head.fit.quotes) != (sources, quotes):
        raise ValueError("its tables are not of the lengths that it gives")
    segment = held.view()
    books = as_array(segment.books)
    edges = [0, *books["end"].tolist()]
    if not (
        books["first"].tolist() == edges[:-1]
        and edges == sorted(edges)
        and edges[-1] == quotes
        and NOBODY
        <= min(match.leader, match.reporter)
        <= max(match.leader, match.reporter)
        < sources
        and 0 <= match.play.stage <= ENDED
        and 0 <= match.before.stage <= ENDED
        and 0 <= head.fit.status < len(STATUSES)
        and (not quotes or as_array(segment.quotes)["code"].view("u4").max() < CODES)
    ):
        raise ValueError("its quotes do not match its bookmakers")
