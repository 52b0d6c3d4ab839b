"""A table as bytes, with a description by which its fields can be found again."""

import functools
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from msgspec import Struct

from stream_devig.records import Array, Record


class Stored(Struct, array_like=True):
    layout: str
    """The record's size, then each field as name:type:offset:shape, separated by spaces."""
    data: bytes


def write_table(kind: type[Record], data: Any) -> Stored:
    return Stored(_describe(kind.layout) if len(data) else "", data)


def read_table(kind: type[Record], stored: Stored) -> bytes:
    """The records as they are laid out today. A field that was not stored is zero."""
    if not stored.data or stored.layout == _describe(kind.layout):
        return stored.data
    old = columns(stored)
    new = np.zeros(len(old), _parse(_describe(kind.layout)))
    for name in set(old.dtype.names or ()) & set(new.dtype.names or ()):
        new[name] = old[name]
    return new.tobytes()


def columns(stored: Stored) -> Array:
    """The records as they were stored. A nested field's name has dots."""
    return np.frombuffer(stored.data, _parse(stored.layout))


@functools.cache
def _describe(layout: np.dtype[Any]) -> str:
    return " ".join((str(layout.itemsize), *_fields(layout, "", 0)))


def _fields(layout: np.dtype[Any], prefix: str, start: int) -> Iterator[str]:
    for name, (kind, offset, *_) in (layout.fields or {}).items():
        if not kind.base.fields:
            shape = "x".join(map(str, kind.shape))
            yield f"{prefix}{name}:{kind.base.str}:{start + offset}:{shape}"
            continue
        for index in range(kind.itemsize // kind.base.itemsize):
            inner = f"{prefix}{name}{index if kind.shape else ''}."
            yield from _fields(kind.base, inner, start + offset + index * kind.base.itemsize)


@functools.lru_cache(maxsize=32)
def _parse(layout: str) -> np.dtype[Any]:
    size, *fields = layout.split()
    names, kinds, offsets, shapes = zip(*(field.split(":") for field in fields), strict=True)
    formats = [
        (kind, tuple(map(int, filter(None, shape.split("x")))))
        for kind, shape in zip(kinds, shapes, strict=True)
    ]
    plan: Any = {"names": names, "formats": formats, "offsets": [*map(int, offsets)]}
    return cast(np.dtype[Any], np.dtype(plan | {"itemsize": int(size)}))
