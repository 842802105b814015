"""Kernels that only some robots need, and that are compiled only for those.

A caller would otherwise compile all that it might call. It reaches these through a pointer instead.
"""

import ctypes
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from controlsvc import jit
from controlsvc.layout import Layout, Rows, field_of

_Function = TypeVar("_Function", bound=Callable[..., Any])
_numba: Any = numba  # it has no types
_extending: Any = extending
_cgutils: Any = cgutils


class Extra:
    """The kernels of one feature. Whatever builds a robot that has it calls `provide`."""

    def __init__(self) -> None:
        self._links: list[_Link] = []

    def defer(self, kernel: _Function) -> _Function:
        """Goes above `@kernel`. The annotations are its signature, so arrays need their shapes."""
        if not _numba.config.DISABLE_JIT:
            self._links.append(link := _Link(kernel))
            cast(Any, kernel).stand_in = link.stand_in()
        return kernel

    def provide(self) -> None:
        for link in self._links:
            link.connect()


class _Link:
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._symbol = f"{kernel.py_func.__module__}.{kernel.py_func.__qualname__}.address"
        self._address = ctypes.c_void_p()
        llvm.add_symbol(self._symbol, ctypes.addressof(self._address))

    @cached_property
    def _signature(self) -> Any:
        hints = get_type_hints(self._kernel.py_func, include_extras=True)
        return _type_of(hints.pop("return"))(*map(_type_of, hints.values()))

    def connect(self) -> None:
        arguments = self._signature.args
        self._kernel.compile(arguments)
        compiled = self._kernel.overloads[arguments]
        if compiled.signature != self._signature:
            raise TypeError(f"{self._symbol} returns {compiled.signature.return_type}.")
        name = compiled.fndesc.llvm_func_name
        self._address.value = compiled.library.get_pointer_to_function(name)

    def stand_in(self) -> Any:
        def call(typing_context: Any, *arguments: Any) -> Any:
            given = _numba.types.StarArgTuple.from_types(arguments)
            fits = [*map(_plain, arguments)] == [*self._signature.args]
            return (self._signature.return_type(given), self._emit_call) if fits else None

        return _extending.intrinsic(call)

    def _emit_call(self, context: Any, builder: Any, given: Any, values: Any) -> Any:
        result, wanted, convention = given.return_type, self._signature.args, context.call_conv
        arguments = _cgutils.unpack_tuple(builder, values[0])
        pointer = convention.get_function_type(result, wanted).as_pointer()
        known = builder.module.globals.get(self._symbol)
        function = builder.load(known or ir.GlobalVariable(builder.module, pointer, self._symbol))
        with builder.if_then(_cgutils.is_null(builder, function), likely=False):
            convention.return_user_exc(builder, RuntimeError, (f"{self._symbol} is not provided",))
        status, value = convention.call_function(builder, function, result, wanted, arguments)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return value


def _plain(kind: Any) -> Any:
    """An array in a record is passed as any other is."""
    if isinstance(kind, types.NestedArray):
        return types.Array(kind.dtype, kind.ndim, kind.layout)
    return _numba.types.unliteral(kind)


def _type_of(hint: Any) -> Any:
    if get_origin(hint) is Rows:
        return types.Array(_type_of(*get_args(hint)), 1, "C")
    if get_origin(hint) is tuple:
        return _numba.types.Tuple([*map(_type_of, get_args(hint))])
    if isinstance(hint, type) and issubclass(hint, Layout):
        return jit.record_type(hint.dtype)
    if hasattr(hint, "__metadata__"):
        field = field_of(hint)
        return types.Array(_numba.from_dtype(field.stored), len(field.shape), "C")
    return _extending.as_numba_type(hint)
