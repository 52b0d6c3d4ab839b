"""A match's whole state as bytes that any later release can open.

MessagePack of a version, the match's facts by name, and each array as raw bytes beside a
description of its layout. A release that adds or moves a field still reads the rest by name.
"""

import functools
import sys
from typing import Any, Final

import msgspec
import numpy as np
from msgspec import Struct, structs

from stream_devig.engine.match import Facts, Match
from stream_devig.engine.state import BOOK, HEAD, QUOTE, allocate
from stream_devig.errors import CheckpointError
from stream_devig.jit import Records
from stream_devig.pricing.markets import CODES

VERSION: Final = 1


class _Version(Struct):
    version: int


class _Table(Struct, array_like=True):
    layout: str
    """The record's size, then each field as name:type:offset:shape, separated by spaces."""
    data: bytes


class _Checkpoint(Struct):
    version: int
    facts: Facts
    tables: tuple[_Table, _Table, _Table] | None = None


_FACTS: Final = len(Facts.__struct_fields__)
_encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder(_Checkpoint).decode
_decode_version: Final = msgspec.msgpack.Decoder(_Version).decode


def dump(match: Match) -> bytes:
    checkpoint = _Checkpoint(VERSION, Facts(*structs.astuple(match)[:_FACTS]))
    if match.phase != "ended":
        books, quotes = len(match.bookmakers), match.head[0]["quotes"]
        checkpoint.tables = (
            _table(match.head),
            _table(match.books[:books]),
            _table(match.quotes[:quotes]),
        )
    return _encode(checkpoint)


def load(data: bytes) -> Match:
    try:
        version = _decode_version(data).version
        if version > VERSION:
            raise CheckpointError(
                f"a checkpoint has format {version}, and this release reads up to {VERSION}: "
                "upgrade stream-devig"
            )
        checkpoint = _decode(data)
        arrays = map(_array, checkpoint.tables or (), (HEAD, BOOK, QUOTE))
        match = Match(*structs.astuple(checkpoint.facts), *arrays)
        _check(match)
        match.bookmakers = {sys.intern(name): index for name, index in match.bookmakers.items()}
    except (msgspec.DecodeError, ValueError, TypeError, IndexError) as error:
        raise CheckpointError(f"a checkpoint is damaged: {error}") from None
    return match


def _table(array: Records) -> _Table:
    return _Table(_describe(array.dtype), array.view(np.uint8).tobytes())


@functools.cache
def _describe(dtype: np.dtype[Any]) -> str:
    fields = (
        f"{name}:{kind.base.str}:{offset}:{'x'.join(map(str, kind.shape))}"
        for name, (kind, offset, *_) in (dtype.fields or {}).items()
    )
    return " ".join((str(dtype.itemsize), *fields))


def _array(table: _Table, dtype: np.dtype[Any]) -> Records:
    if table.layout == _describe(dtype):
        return allocate(dtype, len(table.data) // dtype.itemsize, table.data)
    size, *fields = table.layout.split()
    names, kinds, offsets, shapes = zip(*(field.split(":") for field in fields), strict=True)
    formats = [
        (kind, tuple(map(int, filter(None, shape.split("x")))))
        for kind, shape in zip(kinds, shapes, strict=True)
    ]
    layout: Any = {
        "names": names,
        "formats": formats,
        "offsets": list(map(int, offsets)),
        "itemsize": int(size),
    }
    stored = np.frombuffer(table.data, np.dtype(layout))
    array = allocate(dtype, len(stored))
    for name in set(names) & set(dtype.names or ()):
        array[name] = stored[name]
    return array


def _check(match: Match) -> None:
    """Compiled code checks no index, so each one is checked here."""
    head, quotes = match.head[0], len(match.quotes)
    edges = [0, *match.books["end"].tolist()]
    if not (
        head["books"] == len(match.books) == len(match.bookmakers)
        and head["quotes"] == quotes == edges[-1]
        and match.books["first"].tolist() == edges[:-1]
        and edges == sorted(edges)
        and list(match.bookmakers.values()) == list(range(len(match.books)))
        and (not quotes or match.quotes["code"].view(np.uint32).max() < CODES)
    ):
        raise ValueError("its quotes do not match its bookmakers")
