"""The one way that code here is compiled: by numba, cached, and allocating nothing.

Callers own every array, so there is no reference counting inside the loops. There is no
fast-math either: a replay on another machine must give the same alerts.

This module reaches inside numba, which is why pyproject.toml holds it to one minor release.
"""

import contextlib
import gc
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Final, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic
from numpy.typing import NDArray

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""
Records: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

CACHE_LINE: Final = 64

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PACKAGE: Final = Path(__file__).parent
_SOURCES: Final = hashlib.sha256(
    b"".join(
        path.read_bytes()
        for pattern in ("jit.py", "limits.py", "pricing/*.py", "engine/*.py")
        for path in sorted(_PACKAGE.glob(pattern))
    )
).digest()


def compiled(function: _Function) -> _Function:
    """Compile a function that Python calls."""
    dispatcher: Any = _compile(function, pipeline_class=_OuterCompiler)
    # With nowhere writable numba refuses to cache; compiling at each start still works.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = FunctionCache(function)
        # Numba watches only a function's own file, so an upgrade could keep a callee's old code.
        dispatcher._cache._cache_file._source_stamp = _SOURCES
    return cast(_Function, dispatcher)


def inner(function: _Function) -> _Function:
    """Compile a function that only compiled code calls."""
    return _compile(function, no_cpython_wrapper=True, pipeline_class=_InnerCompiler)


def inline(function: _Function) -> _Function:
    """Compile a small inner function into each of its callers."""
    return _compile(
        function, no_cpython_wrapper=True, pipeline_class=_InnerCompiler, forceinline=True
    )


def bind(function: _Function, *example: Any) -> _Function:
    """Compile for the types of `example`, and skip numba's type check on each later call."""
    signature = tuple(numba.typeof(argument) for argument in example)
    # The compiler makes millions of objects and frees few, so collecting only slows it.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return cast(_Function, cast(Any, function).compile(signature))
    finally:
        if collecting:
            gc.enable()


def layout(**fields: Any) -> np.dtype[Any]:
    """An aligned record type, from field names to NumPy type codes."""
    return np.dtype(list(fields.items()), align=True)


def _compile(function: _Function, **options: Any) -> _Function:
    decorate = numba.njit(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = decorate(function)
    template = dispatcher.get_call_template

    def without_literals(args: Sequence[Any], keywords: Any) -> Any:
        # Numba would compile a callee again for each constant that it is called with.
        return template([numba.types.unliteral(argument) for argument in args], keywords)

    dispatcher.get_call_template = without_literals
    return cast(_Function, dispatcher)


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Leaves optimising and machine code to the outermost caller.

    Numba otherwise does both again at every level of calls, which doubles the first start.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Skips numba's extra pass for reference counts, and vectorising of loops this short."""

    def _optimize_final_module(self) -> None:
        passes, builder = self.codegen._module_pass_manager(
            loop_vectorize=False, slp_vectorize=False, opt=2
        )
        passes.run(self._final_module, builder)


class _OuterCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _WholeLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _InnerCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.flags.no_compile = True
        # Numba files an overload under its entry point, which must be a built-in of its own.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        result.target_context.insert_user_function(
            result.entry_point, result.fndesc, [result.library]
        )
        return result


@inline
def each(first: int, end: int) -> range:
    """A range of unsigned indices, which spare every access a test for a negative one."""
    return range(np.uint32(first), np.uint32(end))


@inline
def prefetch(records: Records, stride: int) -> None:
    """Start loading a cache line in every `stride` bytes, so that the waits for them overlap."""
    for offset in range(0, records.nbytes, stride):
        _prefetch(np.int64(records.ctypes.data) + offset)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, into_every_level, as_data = number(0), number(3), number(1)
        target = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [target, for_reading, into_every_level, as_data])

    return numba.void(address), emit
