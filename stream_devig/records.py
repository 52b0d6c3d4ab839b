"""Records that compiled code, the interpreter and mypy all read by the same field names.

A record class lists its fields as annotations. `layout` is the NumPy type that numba compiles
against, and an element of such an array is an instance of the class, so the same source also runs
with `NUMBA_DISABLE_JIT=1`.
"""

import annotationlib
from collections.abc import Iterator
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Protocol,
    Self,
    cast,
    get_args,
    get_origin,
    overload,
)

import numpy as np
from numpy.typing import NDArray


class Table[Item](Protocol):
    """A NumPy array, as far as compiled code uses one. A field's length goes in `Annotated`."""

    @overload
    def __getitem__(self, index: int | tuple[int, int], /) -> Item: ...
    @overload
    def __getitem__(self, index: slice, /) -> Table[Item]: ...
    def __setitem__(self, index: int | tuple[int, int], item: Item, /) -> None: ...
    def __iter__(self) -> Iterator[Item]: ...
    def __len__(self) -> int: ...


type Int8 = Annotated[int, np.int8]
type Int16 = Annotated[int, np.int16]
type Int32 = Annotated[int, np.int32]
type Float32 = Annotated[float, np.float32]
type Triple = Annotated[Table[float], 3]

type Floats = NDArray[np.float64]
type Array = NDArray[Any]

if TYPE_CHECKING:
    _Base = object  # or fields such as `flags` would clash with NumPy's own attributes
else:
    _Base = np.void


class Record(_Base):
    """Subclass it with `int`, `float`, `bool`, the sized aliases, records and tables."""

    layout: ClassVar[np.dtype[Any]] = np.dtype([])

    def __init_subclass__(cls) -> None:
        fields = {name: kind[:2] for name, kind in (cls.layout.fields or {}).items()}
        end = cls.layout.itemsize
        for name, annotation in annotationlib.get_annotations(cls).items():
            kind = _numpy_type(annotation)
            end += -end % min(kind.base.itemsize, 8)
            fields[name] = kind, end
            end += kind.itemsize
            setattr(cls, name, _field(name, kind))
        formats, offsets = zip(*fields.values(), strict=True)
        plan: Any = {"names": [*fields], "formats": formats, "offsets": offsets}
        cls.layout = np.dtype((cls, np.dtype(plan | {"itemsize": end + -end % 8})))

    @classmethod
    def table(cls, length: int) -> Table[Self]:
        """That many records, all zero."""
        return cast(Table[Self], np.zeros(length, cls.layout))


def as_array(table: Table[Any]) -> Array:
    """The same table, for work on whole columns."""
    return cast(Array, table)


def as_bytes(records: Record | Table[Any] | Array) -> bytes:
    return cast(Array, records).tobytes()


def _numpy_type(annotation: Any) -> np.dtype[Any]:
    annotation = getattr(annotation, "__value__", annotation)
    plan: Any = getattr(annotation, "layout", annotation)
    if get_origin(annotation) is Annotated:
        kind, *details = get_args(annotation)
        plan = details[0]
        if get_origin(kind) is Table:
            (item,) = get_args(kind)
            # Numba has no tables of booleans within a record.
            plan = _numpy_type(Int8 if item is bool else item), tuple(details)
    return cast(np.dtype[Any], np.dtype(plan))


def _field(name: str, kind: np.dtype[Any]) -> property:
    # As in compiled code, integers widen, and dividing a float by zero raises nothing.
    widen: Any = {"i": int, "b": bool, "f": np.float64}.get(kind.kind)

    def read(record: Any) -> Any:
        return widen(record[name]) if widen else record[name]

    def write(record: Any, value: Any) -> None:
        record[name] = value

    return property(read, write)
