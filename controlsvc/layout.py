"""Records of a fixed size, each declared once as a class.

    class Gate(Layout):
        sent: PerJoint
        spring: float

`Gate.dtype` is what numpy stores and numba compiles for. A kernel names the class in its signature,
so mypy checks the fields that it uses. In Python an instance is a view with the same attributes.
"""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from operator import attrgetter
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import numpy as np
from numpy.typing import NDArray

from controlsvc.pose import Array

if TYPE_CHECKING:
    from typing_extensions import Self

_Row = TypeVar("_Row", covariant=True)
_STORED: dict[Any, type] = {float: np.float64, int: np.int64, bool: np.bool_}


class Size(NamedTuple):
    """A length that depends on the robot. Records have room for `capacity`."""

    name: str
    capacity: int


JOINTS, GROUPS, BUSES = Size("joints", 32), Size("groups", 8), Size("buses", 8)
SENSORS, INPUTS = Size("sensors", 4), Size("inputs", 4)
INPUT_JOINTS = 8  # of a leader that is only read
ADDED = 4  # tasks that clients can add at once
OBSTACLES, HELD = 64, 4  # shapes that clients can set: around the robot, and in each hand

PerJoint: TypeAlias = Annotated[Array, JOINTS]
JointFlags: TypeAlias = Annotated[NDArray[np.bool_], JOINTS]
JointMatrix: TypeAlias = Annotated[Array, JOINTS, JOINTS]
Array2: TypeAlias = Annotated[Array, 2]
Array3: TypeAlias = Annotated[Array, 3]
Array6: TypeAlias = Annotated[Array, 6]
Matrix3: TypeAlias = Annotated[Array, 3, 3]
Matrix6: TypeAlias = Annotated[Array, 6, 6]
Indices: TypeAlias = NDArray[np.int64]
Int32: TypeAlias = Annotated[int, np.int32]


class Rows(Protocol[_Row]):
    """A one-dimensional structured array. As a field: `Annotated[Rows[Link], JOINTS]`."""

    @overload
    def __getitem__(self, index: int, /) -> _Row: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Rows[_Row]": ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Row]: ...


class Field(NamedTuple):
    kind: type  # of one element, as declared: a number, an IntEnum or a Layout
    stored: np.dtype[Any]  # likewise, as numpy has it
    shape: tuple[int | Size, ...]
    notes: tuple[Any, ...] = ()  # all that `Annotated` says of it

    def lengths(self, sizes: Mapping[Size, int]) -> tuple[int, ...]:
        return tuple(sizes.get(n, n.capacity) if isinstance(n, Size) else n for n in self.shape)


class Layout:
    """A view of `array`, which is (1,) and by default new and zero, with arrays cut to `sizes`.

    Assigning to any field writes into the record.
    """

    dtype: ClassVar[np.dtype[Any]]
    fields: ClassVar[dict[str, Field]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        del hints["dtype"], hints["fields"]
        cls.fields = {name: field_of(hint) for name, hint in hints.items()}
        stored = [(name, field.stored, field.lengths({})) for name, field in cls.fields.items()]
        cls.dtype = np.dtype(stored, align=True)
        for name, field in cls.fields.items():
            setattr(cls, name, _accessor(name, field))

    def __init__(
        self, array: NDArray[Any] | None = None, sizes: Mapping[Size, int] | None = None
    ) -> None:
        self.array = np.zeros(1, self.dtype) if array is None else array
        self.bytes = self.array.view(np.uint8).data
        for name, field in self.fields.items():
            setattr(self, f"_{name}", _view(self.array[name], field, sizes or {}))

    @classmethod
    def offset_of(cls, name: str) -> int:
        """[bytes] from the record's beginning to a field."""
        assert cls.dtype.fields is not None
        return cls.dtype.fields[name][1]

    def cut(self, sizes: Mapping[Size, int]) -> "Self":
        """The same record, seen with other `sizes`."""
        return type(self)(self.array, sizes)


class _RowViews:
    """Rows in Python. Each index makes a view, so keep those that the loop uses."""

    def __init__(self, array: NDArray[Any], kind: type, sizes: Mapping[Size, int]) -> None:
        self.array, self._kind, self._sizes = array, kind, sizes

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return _RowViews(self.array[index], self._kind, self._sizes)
        return _nested(self._kind, self.array[index, None], self._sizes)

    def __len__(self) -> int:
        return len(self.array)

    def __setitem__(self, index: Any, rows: NDArray[Any]) -> None:
        self.array[index] = rows


def field_of(hint: Any) -> Field:
    kind, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    shape = tuple(note for note in notes if isinstance(note, int | Size))
    if get_origin(kind) is Rows:
        (kind,) = get_args(kind)
    elif shape:
        (kind,) = get_args(get_args(kind)[-1])  # of NDArray[kind]
    if issubclass(kind, Layout):
        return Field(kind, kind.dtype, shape)
    usual = np.int32 if issubclass(kind, IntEnum) else _STORED.get(kind, kind)
    if kind is np.bool_:  # numba cannot nest an array of these
        usual = np.uint8
    stored = next((note for note in notes if isinstance(note, type)), usual)
    return Field(kind, np.dtype(stored), shape, tuple(notes))


def _view(column: NDArray[Any], field: Field, sizes: Mapping[Size, int]) -> Any:
    nested = issubclass(field.kind, Layout)
    if not field.shape:
        # An item of a memoryview is read and set in a third of the time that an array's takes.
        return _nested(field.kind, column, sizes) if nested else column.data
    cut = column[0][tuple(map(slice, field.lengths(sizes)))]
    return _RowViews(cut, field.kind, sizes) if nested else cut.view(field.kind)


def _nested(kind: Any, array: NDArray[Any], sizes: Mapping[Size, int]) -> Any:
    view = kind.__new__(kind)  # a public class may have arguments of its own
    Layout.__init__(view, array, sizes)
    return view


def _accessor(name: str, field: Field) -> property:
    held = attrgetter(f"_{name}")

    def fill(self: Layout, value: Any) -> None:
        held(self)[...] = value

    def copy(self: Layout, other: Layout) -> None:
        held(self).bytes[:] = other.bytes

    def write(self: Layout, value: Any) -> None:
        held(self)[0] = value

    if field.shape:
        return property(held, fill)
    if issubclass(field.kind, Layout):
        return property(held, copy)
    if issubclass(field.kind, IntEnum):
        members = {member.value: member for member in field.kind}
        return property(lambda self: members[held(self)[0]], write)
    return property(lambda self: held(self)[0], write)
