"""Where a match's records are: in one block of memory, which compiled code finds by its address.

A block is a `Block` record, then its sources, books and quotes, each with room to spare. Only
Python allocates. When a block is too small the batch stops, and goes on in a larger one.
"""

import ctypes
import struct
from typing import Any, Final, cast

import numpy as np
from msgspec import Struct

from stream_devig.engine.state import (
    NEVER,
    NO_QUOTES,
    NOBODY,
    Book,
    Fit,
    Match,
    Quote,
    Segment,
    Source,
)
from stream_devig.jit import CACHE_LINE, anywhere, inline, pasted, prefetch, table_at
from stream_devig.messages import Alert
from stream_devig.records import Int32, Record, as_bytes


class Head(Record):
    match: Match
    fit: Fit


class Block(Record):
    """The start of a block. Only its head is part of the match's state."""

    source_room: Int32
    quote_room: Int32
    unpublished: bool
    head: Head


_START, _SOURCE, _BOOK, _QUOTE = (kind.layout.itemsize for kind in (Block, Source, Book, Quote))
_HEAD: Final = _START - Head.layout.itemsize
_blocks_at, _sources_at = table_at(Block), table_at(Source)
_books_at, _quotes_at = table_at(Book), table_at(Quote)

BLANK: Final = Head.table(1)
BLANK[0].match.kickoff, BLANK[0].match.minute = NEVER, -1
BLANK[0].match.reporter = BLANK[0].match.leader = NOBODY
BLANK[0].fit.status, BLANK[0].fit.left = NO_QUOTES, 1.0
_BLANK: Final = as_bytes(BLANK)
_write_room, _read_room = struct.Struct("=2i").pack_into, struct.Struct("=2i").unpack_from


@anywhere
def _offsets(source_room: int) -> tuple[int, int]:
    """Where the books and the quotes begin."""
    books = _START + source_room * _SOURCE
    end = books + source_room * _BOOK
    return books, end + -end % CACHE_LINE


@inline
def block_at(address: int) -> Block:
    return _blocks_at(address, 1)[0]


@pasted
def segment_at(address: int) -> Segment:
    block = block_at(address)
    match, (books, quotes) = block.head.match, _offsets(block.source_room)
    return Segment(
        match,
        _sources_at(address + _START, match.sources),
        block.head.fit,
        _books_at(address + books, match.sources),
        _quotes_at(address + quotes, block.quote_room),
    )


@inline
def prefetch_start(address: int) -> None:
    for offset in range(0, _START, CACHE_LINE):
        prefetch(address + offset)


@inline
def prefetch_tables(address: int) -> None:
    block = block_at(address)
    books, quotes = _offsets(block.source_room)
    for offset in range(_START, books + block.head.match.sources * _BOOK, CACHE_LINE):
        prefetch(address + offset)
    for index in range(block.head.fit.quotes):
        prefetch(address + quotes + index * _QUOTE)


class Held(Struct, gc=False):
    """A match in an engine: its block, and its text, which compiled code has no use for."""

    match_id: str
    touched: int = 0
    """The feed's elapsed time when the match's clock last made a stride."""
    clock: int = 0
    """Its clock at that moment."""
    bookmakers: list[str | None] = []
    """By source."""
    home: str | None = None
    away: str | None = None
    competition: str | None = None
    alerts: dict[int, Alert] = {}
    """The open ones, by number."""
    memory: Any = None
    address: int = 0
    slot: int = 0
    """Of its timer."""

    @property
    def block(self) -> Block:
        block: Block = np.ndarray(1, Block.layout, self.memory)[0]
        return block

    def parts(self) -> tuple[Any, ...]:
        """The bytes of the head, and of the sources, books and quotes that are in use."""
        block, memory = self.block, self.memory
        head, (books, quotes) = block.head, _offsets(block.source_room)
        sources = head.match.sources
        return (
            memory[_HEAD:_START],
            memory[_START : _START + sources * _SOURCE],
            memory[books : books + sources * _BOOK],
            memory[quotes : quotes + head.fit.quotes * _QUOTE],
        )

    def view(self) -> Segment:
        head, sources, books, quotes = (
            cast(Any, np.frombuffer(part, kind.layout))
            for part, kind in zip(self.parts(), (Head, Source, Book, Quote), strict=True)
        )
        return Segment(head[0].match, sources, head[0].fit, books, quotes)

    def house(self, source_room: int, quote_room: int, parts: tuple[Any, ...] = (_BLANK,)) -> None:
        """Move to a new block with this much room, which holds `parts`."""
        books, quotes = _offsets(source_room)
        size = quotes + quote_room * _QUOTE
        buffer = bytearray(size + CACHE_LINE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
        start = -address % CACHE_LINE
        memory = memoryview(buffer)[start : start + size]
        if self.memory is not None:
            memory[:_HEAD] = self.memory[:_HEAD]
        _write_room(memory, 0, source_room, quote_room)
        for offset, part in zip((_HEAD, _START, books, quotes), parts, strict=False):
            memory[offset : offset + len(part)] = part
        self.memory, self.address = memory, address + start

    def grow(self, sources: int, quotes: int) -> None:
        """Make room for this many, and for the next bookmakers if they are like the last."""
        source_room, quote_room = _read_room(self.memory)
        if sources > source_room:
            source_room = sources + 3 + sources // 4
        if quotes > quote_room:
            quote_room = quotes + max(quotes // 8, 2 * quotes // sources, 4)
        self.house(source_room, quote_room, self.parts())

    def shrink(self) -> None:
        parts = self.parts()
        self.house(len(parts[1]) // _SOURCE, len(parts[3]) // _QUOTE, parts)
