"""The one way to compile a kernel, and where compiled kernels are kept."""

import os
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
import numpy as np
from numba import extending, types
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher

from controlsvc.jit.fingerprint import fingerprint
from controlsvc.jit.kernel_cache import KernelCache
from controlsvc.jit.linking import Pipeline

if TYPE_CHECKING:
    from typing_extensions import Self

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    # numba's only switch for its runtime, which allocates for each array that Python passes and
    # counts references to each view. That made a tick about 5 % slower.
    "_nrt": False,
}
_numba: Any = numba  # it has no types
_extending: Any = extending

declared: set[Callable[..., Any]] = set()
"""The Python function of every kernel."""


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, and cache it on disk.

    Kernels are built without numba's runtime, so one that allocates does not compile. Division
    by zero gives inf or NaN for the gate to catch. `fastmath` stays off, but for fused
    multiply-adds: it would delete the NaN checks.
    """
    if _numba.config.DISABLE_JIT:
        return function
    declared.add(function)
    root, file = cache_root(), Path(function.__code__.co_filename).absolute()
    folder = root / fingerprint(function.__module__, file) if root and file.is_file() else None
    return cast(_Function, Kernel.of(function, folder))


record_type = cache(_numba.from_dtype)
"""numba's type for a dtype. Working out the core's takes 20 ms."""


@cache
def _rows_type(dtype: np.dtype[Any], dimensions: int) -> Any:
    return types.Array(record_type(dtype), dimensions, "C")


@cache
def cache_root() -> Path | None:
    """The folder for compiled kernels, or None if it cannot be written: then each start compiles.

    `CONTROLSVC_CACHE_DIR` chooses it; the default is `controlsvc` in the user's cache folder.
    """
    users_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("CONTROLSVC_CACHE_DIR") or Path(users_cache, "controlsvc"))
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return root if os.access(root, os.W_OK) else None


class Kernel(CPUDispatcher):
    """What Python calls. Other kernels call `inner`, which is quicker to compile: it has no
    wrapper to take Python's objects apart."""

    _folder: Path | None = None
    _cache: Any
    stand_in: Any = None  # what other kernels call instead; see `Extra`

    @classmethod
    def of(cls, function: Callable[..., Any], folder: Path | None, **options: bool) -> "Self":
        made = cls(function, targetoptions=_OPTIONS | options, pipeline_class=Pipeline)
        if folder is not None:
            made._folder, made._cache = folder, KernelCache(function, folder)
        return made

    def typeof_pyval(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype.names and value.flags.carray:
            return _rows_type(value.dtype, value.ndim)
        return cast(Any, super()).typeof_pyval(value)

    def is_missing(self, signature: tuple[Any, ...]) -> bool:
        """Whether it is yet to be compiled for these types, and could be left in the cache."""
        if self._folder is None or signature in self.overloads:
            return False
        return not self._cache.has(signature, self.targetctx)

    @cached_property
    def inner(self) -> "Self":
        folder = self._folder and self._folder / "inner"
        return self.of(self.py_func, folder, no_cpython_wrapper=True)


class _InnerType(types.Dispatcher):
    """A kernel as other kernels see it. numba would compile it anew for each constant passed."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        resolve: Any = super().get_call_type
        try:
            return resolve(context, tuple(map(types.unliteral, args)), kws)
        except NumbaError:  # it may need the constant, as an index into a mixed tuple does
            return resolve(context, args, kws)


def _type_in_kernels(kernel: Kernel, _: object) -> Any:
    if kernel.stand_in is not None:
        return cast(Any, kernel.typingctx).resolve_value_type(kernel.stand_in)
    called = kernel if kernel.is_compiling else kernel.inner  # numba must see a recursion
    return cast(Any, _InnerType)(called)


# numba spells out each argument's type for every pass, and the core's is a hundred kilobytes long.
cast(Any, types.Record).__repr__ = cache(types.Record.__repr__)
_extending.register_model(_InnerType)(_extending.models.OpaqueModel)
_extending.typeof_impl.register(Kernel, _type_in_kernels)
