"""The one way that code here is compiled: by numba, cached, and allocating nothing.

Callers own every array, so there is no reference counting inside the loops. There is no
fast-math either: a replay on another machine must give the same alerts. With
`NUMBA_DISABLE_JIT=1` the decorators step aside, and the same functions run as Python.

This module reaches inside numba, which is why pyproject.toml holds it to one minor release.
"""

import contextlib
import ctypes
import gc
import hashlib
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Final, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from stream_devig.records import Record, Table

CACHE_LINE: Final = 64

_INTERPRETED: Final[bool] = numba.config.DISABLE_JIT
_COMPILED_FROM: Final = (
    "jit.py",
    "limits.py",
    "policy.py",
    "records.py",
    "pricing/**/*.py",
    "engine/**/*.py",
    "calibration/fitting.py",
)
_SOURCES: Final = hashlib.sha256(
    b"".join(
        path.read_bytes()
        for pattern in _COMPILED_FROM
        for path in sorted(Path(__file__).parent.glob(pattern))
    )
).digest()

# Numba warns whenever it notices that one record extends another, as a solver does a distribution.
warnings.filterwarnings("ignore", "Record.* a subtype of", numba.NumbaExperimentalFeatureWarning)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    if _INTERPRETED:
        return np.errstate(all="ignore")(function)
    dispatcher: Any = _compile(function, pipeline_class=_OuterCompiler)
    # With nowhere writable numba refuses to cache; compiling at each start still works.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = FunctionCache(function)
        # Numba watches only a function's own file, so an upgrade could keep a callee's old code.
        dispatcher._cache._cache_file._source_stamp = _SOURCES
    return cast(Function, dispatcher)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls. Called from Python, it gives nonsense."""
    # Left unsaid, `forceinline` is inherited from whichever caller is compiled first.
    return _compile(
        function, no_cpython_wrapper=True, pipeline_class=_InnerCompiler, forceinline=False
    )


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small inner function into each of its callers."""
    return _compile(
        function, no_cpython_wrapper=True, pipeline_class=_InnerCompiler, forceinline=True
    )


def anywhere[Function: Callable[..., Any]](function: Function) -> Function:
    """Leave a small function as it is for Python, and let compiled code call it too."""
    options = {"_nrt": False, "error_model": "numpy", "forceinline": True}
    return cast(Function, register_jitable(**options)(function))


def pasted[Function: Callable[..., Any]](function: Function) -> Function:
    """Paste a function into its callers, as none can return a slice or a tuple of records."""
    return _compile(function, inline="always")


def bind[Function: Callable[..., Any]](function: Function, *example: Any) -> Function:
    """Compile for the types of `example`, and skip numba's type check on each later call."""
    if _INTERPRETED:
        return function
    signature = tuple(numba.typeof(argument) for argument in example)
    # The compiler makes millions of objects and frees few, so collecting only slows it.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return cast(Function, cast(Any, function).compile(signature))
    finally:
        if collecting:
            gc.enable()


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    if _INTERPRETED:
        return function
    decorate = numba.njit(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = decorate(function)
    template = dispatcher.get_call_template

    def without_literals(args: Sequence[Any], keywords: Any) -> Any:
        # Numba would compile a callee again for each constant that it is called with.
        return template([numba.types.unliteral(argument) for argument in args], keywords)

    dispatcher.get_call_template = without_literals
    return cast(Function, dispatcher)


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
        # A function that nobody else can call may lose the arguments that it does not use.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr and not function.is_declaration:
                function.linkage = llvm.Linkage.internal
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


unsigned: Final = cast(Callable[[int], int], np.uint32)
"""An index of this type spares each access a test for a negative one."""


@inline
def each(first: int, end: int) -> range:
    return range(unsigned(first), unsigned(end))


def _interpreted_as(stand_in: Callable[..., Any]) -> Callable[[Any], Callable[..., Any]]:
    """Define an operation in machine code, and what the interpreter does in its place."""
    return lambda definition: stand_in if _INTERPRETED else intrinsic(definition)


def table_at[Kind: Record](kind: type[Kind]) -> Callable[[int, int], Table[Kind]]:
    """A function from an address and a length to the records there, which must outlive it."""
    layout = kind.layout

    @_interpreted_as(lambda address, length: numba.carray(ctypes.c_void_p(address), length, layout))
    def records_at(_: Any, address: Any, length: Any) -> Any:
        table_type = numba.from_dtype(layout)[::1]

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            table = context.make_array(table_type)(context, builder)
            size = context.get_constant(numba.intp, layout.itemsize)
            data = builder.inttoptr(arguments[0], table.data.type)
            populate_array(table, data, [arguments[1]], [size], size, None)
            return table._getvalue()

        return table_type(numba.intp, numba.intp), emit

    return records_at


def _copy_fields(source: Any, target: Any) -> None:
    for name in source.dtype.names:
        target[name] = source[name]


@_interpreted_as(_copy_fields)
def copy(_: Any, source: Any, target: Any) -> Any:
    """Copy one record over another. Assigning one would take a minute more to compile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        size = context.get_constant(numba.intp, source.size)
        cgutils.raw_memmove(builder, arguments[1], arguments[0], size, 1)

    return (numba.void(source, target), emit) if source == target else None


@_interpreted_as(lambda address: None)
def prefetch(_: Any, address: Any) -> Any:
    """Start loading a cache line, so that the wait for it overlaps other work."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, into_every_level, as_data = number(0), number(3), number(1)
        target = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [target, for_reading, into_every_level, as_data])

    return numba.void(address), emit
