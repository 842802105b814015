"""Remembers all that can change in a graph of objects, and puts it back in place.

The controller and the drivers are full of views of each other's arrays, which no copy would keep.
So nothing is rebuilt: each object gets its old contents back. No class has to list its state, and
what is of an unknown kind is refused rather than passed over.
"""

import copy
import random
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import cache, partial
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from controlsvc.layout import Layout
from controlsvc.pose import Pose

_CONSTANT = (
    *(type(None), bool, int, float, complex, str, bytes, range, slice, frozenset, np.generic),
    *(np.dtype, Enum, PurePath, Pose, type, ModuleType, FunctionType),
)
# By module, or by module and name.
_STATELESS = {
    "ruckig",  # a plan matters only to a move under way, which is a generator
    "itertools.count",  # it breaks ties, so only the order of its numbers matters
    "_struct.Struct",
    "re.Pattern",
    "builtins.PyCapsule",  # this and the next own, or are, views of MuJoCo's model and data
    "mujoco",
}
_ASSETS = "mesh_", "tex_", "bvh_", "skin_", "oct_"  # of a MuJoCo model: large, and never changed
_BLOCK = 4096  # [bytes]
_SPARSE_FROM = 64 * _BLOCK


class CannotRemember(Exception):
    """Its text is what stands in the way."""


class Memory:
    """Of all that `root` reaches, but through functions or what is in `leaving`.

    A generator's progress cannot be kept. `restarts` has what makes an equal one, for those that
    have none; they must be attributes. Raises CannotRemember for any other that is under way.
    """

    def __init__(
        self,
        root: object,
        leaving: Iterable[object] = (),
        restarts: Mapping[Any, Callable[[], object]] | None = None,
    ) -> None:
        self._restarts = restarts or {}
        self._attributes: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._undo: list[Callable[[], object]] = []
        self._renewed: list[tuple[dict[str, Any], str, Callable[[], object]]] = []
        seen = {id(each): each for each in leaving}  # it keeps them alive, and so their ids apart
        waiting = [root]
        while waiting:
            each = waiting.pop()
            kind: Any = type(each)
            if (keep := _keeper(kind)) and id(each) not in seen:
                seen[id(each)] = each
                waiting += keep(self, each)

    def restore(self) -> None:
        # Dropping a generator runs its `finally`, which must not touch what has been put back.
        for present, _ in self._attributes:
            for steps in [value for value in present.values() if type(value) is GeneratorType]:
                steps.close()
        for present, saved in self._attributes:
            present.update(saved)
            if len(present) > len(saved):
                _refill_dict(present, saved)
        for undo in self._undo:
            undo()
        for present, name, restart in self._renewed:
            present[name] = restart()

    def _keep_object(self, each: Any) -> Iterable[object]:
        present, kind = vars(each), cast(Any, type(each))
        self._attributes.append((present, saved := present.copy()))
        for name, value in saved.items():
            if type(value) is GeneratorType and value in self._restarts:
                self._renewed.append((present, name, self._restarts[value]))
        return [*saved.values(), *self._keep_fields(each, _slots(kind))]

    def _keep_fields(self, each: Any, names: Iterable[str]) -> Iterable[object]:
        saved = {name: getattr(each, name) for name in names if hasattr(each, name)}
        self._undo += (partial(_set_back, each, name, value) for name, value in saved.items())
        return saved.values()

    def _keep_dict(self, each: dict[Any, Any]) -> Iterable[object]:
        self._undo.append(partial(_refill_dict, each, dict(each)))
        return [*each, *each.values()]

    def _keep_items(self, each: Any) -> Iterable[object]:
        self._undo.append(partial(_refill, each, saved := [*each]))
        return saved

    def _keep_array(self, each: NDArray[Any]) -> Iterable[object]:
        if each.base is not None:
            return [each.base]
        if each.flags.writeable:
            self._keep_numbers(each)
        return ()

    def _keep_numbers(self, array: NDArray[Any]) -> None:
        if array.dtype.hasobject:
            raise CannotRemember("an array of objects")
        raw = array.ravel("K").view(np.uint8)
        if len(raw) >= _SPARSE_FROM:  # a controller's record is nearly all room that is never used
            whole = len(raw) // _BLOCK * _BLOCK
            blocks, raw = raw[:whole].reshape(-1, _BLOCK), raw[whole:]
            used = blocks.max(axis=1).nonzero()
            self._undo.append(partial(_refill_blocks, blocks, used, blocks[used]))
        if len(raw):
            self._undo.append(partial(raw.data.__setitem__, slice(None), raw.tobytes()))

    def _keep_generator(self, each: "GeneratorType[Any, Any, Any]") -> Iterable[object]:
        if each.gi_frame is not None and each not in self._restarts:
            raise CannotRemember(f"steps that are under way ({each.__qualname__})")
        return ()

    def _keep_random(self, each: random.Random) -> Iterable[object]:
        self._undo.append(partial(each.setstate, each.getstate()))
        return ()

    def _keep_mujoco_model(self, model: Any) -> Iterable[object]:
        for name in _arrays_of_models():
            self._keep_numbers(getattr(model, name))
        for name in dir(options := model.opt):
            if not name.startswith("_"):
                self._undo.append(
                    partial(setattr, options, name, copy.copy(getattr(options, name)))
                )
        return ()

    def _keep_mujoco_data(self, data: Any) -> Iterable[object]:
        import mujoco  # it is optional

        self._undo.append(partial(mujoco.mj_copyData, data, data.model, copy.copy(data)))
        return ()


_Keeper = Callable[[Memory, Any], Iterable[object]]
"""Notes how to put an object back, and returns what it holds."""

_BY_NAME: dict[str, _Keeper] = {
    "mujoco.MjModel": Memory._keep_mujoco_model,
    "mujoco.MjData": Memory._keep_mujoco_data,
}
_BY_KIND: list[tuple[Any, _Keeper]] = [
    (Layout, lambda _, each: [each.array]),
    (np.ndarray, Memory._keep_array),
    (tuple, lambda _, each: each),
    (dict, Memory._keep_dict),
    (list | deque | set | bytearray, Memory._keep_items),
    (memoryview, lambda _, each: [each.obj]),
    (MethodType | BuiltinMethodType, lambda _, each: [each.__self__]),
    (partial, lambda _, each: [each.func, *each.args, *each.keywords.values()]),
    (GeneratorType, Memory._keep_generator),
    (random.Random, Memory._keep_random),
    (np.random.Generator, lambda _, each: [each.bit_generator]),
    (np.random.BitGenerator, lambda memory, each: memory._keep_fields(each, ["state"])),
]


@cache
def _keeper(kind: Any) -> _Keeper | None:
    """None for what never changes."""
    package = kind.__module__.partition(".")[0]
    if (name := f"{package}.{kind.__name__}") in _BY_NAME:
        return _BY_NAME[name]
    if issubclass(kind, _CONSTANT) or _STATELESS & {package, name}:
        return None
    if issubclass(kind, msgspec.Struct):
        fields = kind.__struct_fields__
        return None if kind.__struct_config__.frozen else partial(Memory._keep_fields, names=fields)
    for base, keep in _BY_KIND:
        if issubclass(kind, base):
            return keep
    if package != "_io" and all(map(_shows_all, kind.__mro__[:-1])):
        has_dict = kind.__dictoffset__
        return Memory._keep_object if has_dict else partial(Memory._keep_fields, names=_slots(kind))

    def refuse(*_: object) -> Iterable[object]:
        raise CannotRemember(f"an object of the class {name}")

    return refuse


def _shows_all(kind: Any) -> bool:
    """Whether its attributes are all that it adds to its base. A class written in C has more."""
    own = vars(kind)
    return (
        "__dict__" in own or "__slots__" in own or kind.__basicsize__ == kind.__base__.__basicsize__
    )


@cache
def _slots(kind: type) -> list[str]:
    names = (name for base in kind.__mro__ for name in vars(base).get("__slots__", ()))
    return [name for name in names if not name.startswith("__")]


@cache
def _arrays_of_models() -> list[str]:
    import mujoco

    model = mujoco.MjModel.from_xml_string("<mujoco/>")
    names = (name for name in dir(model) if not name.startswith(("_", *_ASSETS)))
    return [name for name in names if isinstance(getattr(model, name), np.ndarray)]


def _set_back(each: object, name: str, value: object) -> None:
    if getattr(each, name, _set_back) is not value:  # so never of one that is frozen
        setattr(each, name, value)


def _refill(present: Any, saved: list[Any]) -> None:
    present.clear()
    (present.update if isinstance(present, set) else present.extend)(saved)


def _refill_dict(present: dict[Any, Any], saved: dict[Any, Any]) -> None:
    present.clear()
    present.update(saved)


def _refill_blocks(blocks: NDArray[np.uint8], used: Any, saved: NDArray[np.uint8]) -> None:
    blocks[blocks.max(axis=1).nonzero()] = 0  # untouched pages stay so, and take no memory
    blocks[used] = saved
