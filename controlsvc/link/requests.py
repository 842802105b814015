"""A command as the loop takes it: checked against the robot, and packed into a row of numbers.

The row is the request's number, the op, the group, the task, and then each field of the command at
a fixed place, which follows from the fields' types. None is NaN, and a list begins with its length.
"""

from collections.abc import Callable
from functools import cache
from itertools import chain
from math import nan
from typing import Any, NamedTuple, get_args

import numpy as np
from msgspec import inspect

from controlsvc.config.schema import Robot
from controlsvc.errors import InvalidInput, Refused
from controlsvc.layout import JOINTS
from controlsvc.names import AXES, Kind
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.protocol.checks import MAX_NAME_LENGTH
from controlsvc.protocol.commands import MAX_CHUNK_POINTS, PER_POINT, LoopCommand
from controlsvc.protocol.description import known_group
from controlsvc.shapes import Box, Capsule, Shape, Sphere

OPS: tuple[type[commands.Command], ...] = get_args(LoopCommand)
ALL_GROUPS = -1
HEAD = 4


class _Codec(NamedTuple):
    width: int
    pack: Callable[[Any], Any]  # to a flat list of at most `width` numbers
    reader: Callable[[Array], Callable[[], Any]]  # from the field's place to what reads it


def _array(pack: Callable[[Any], Any], width: int) -> _Codec:
    return _Codec(width, pack, lambda place: lambda: place)


def _optional(inner: _Codec) -> _Codec:
    def reader(place: Array) -> Callable[[], Any]:
        read, numbers = inner.reader(place), place.data
        return lambda: read() if numbers[0] == numbers[0] else None

    return inner._replace(reader=reader)  # None is not packed: the blank row has NaN there


def _choice(values: tuple[Any, ...]) -> _Codec:
    return _Codec(1, lambda v: [values.index(v)], lambda place: lambda: values[int(place.item())])


def _choices(values: tuple[Any, ...]) -> _Codec:
    """Read as a flag for each of `values`."""
    return _array(lambda chosen: [value in chosen for value in values], len(values))


def _list(item: _Codec) -> _Codec:
    def reader(place: Array) -> Callable[[], Any]:
        rows = place[1:].reshape(-1, item.width) if item.width > 1 else place[1:]
        return lambda: rows[: int(place[0])]

    def pack(items: tuple[Any, ...]) -> list[float]:
        return [len(items), *(number for each in items for number in item.pack(each))]

    return _Codec(1 + MAX_CHUNK_POINTS * item.width, pack, reader)


def _table() -> _Codec:
    """A row of joints for each point, after the numbers of both."""

    def reader(place: Array) -> Callable[[], Any]:
        return lambda: place[2 : 2 + int(place[0] * place[1])].reshape(int(place[0]), -1)

    def pack(rows: tuple[tuple[float, ...], ...]) -> list[float]:
        return [len(rows), len(rows[0]), *chain.from_iterable(rows)]

    return _Codec(2 + MAX_CHUNK_POINTS * JOINTS.capacity, pack, reader)


def _text() -> _Codec:
    def reader(place: Array) -> Callable[[], Any]:
        return lambda: "".join(map(chr, map(int, place[1 : 1 + int(place[0])])))

    return _Codec(1 + MAX_NAME_LENGTH, lambda text: [len(text), *map(ord, text)], reader)


def _shape(shape: Shape) -> list[Any]:
    """As `collision.building.shape_item` takes it, and then its velocity."""
    numbers: list[Any]
    if isinstance(shape, Sphere):
        numbers = [(Kind.CAPSULE,), shape.center, shape.center, (shape.radius, 0, 0, 0)]
    elif isinstance(shape, Capsule):
        numbers = [(Kind.CAPSULE,), shape.start, shape.end, (shape.radius, 0, 0, 0)]
    elif isinstance(shape, Box):
        numbers = [(Kind.BOX,), shape.center, shape.size, shape.quat_xyzw]
    else:
        numbers = [(Kind.PLANE,), shape.point, shape.normal, (0, 0, 0, 0)]
    return [*chain(*numbers, shape.velocity or (0, 0, 0))]  # type: ignore[arg-type]


def _codec(kind: inspect.Type) -> _Codec:
    match kind:
        case inspect.FloatType():
            return _Codec(1, lambda value: [value], lambda place: place.item)
        case inspect.IntType():
            return _Codec(1, lambda value: [value], lambda place: lambda: int(place.item()))
        case inspect.StrType():
            return _text()
        case inspect.BoolType():
            return _choice((False, True))
        case inspect.LiteralType(values):
            return _choice(values)
        case inspect.TupleType(items):
            return _array(list, len(items))
        case inspect.StructType(commands.WirePose):
            return _array(lambda pose: [*pose.position, *pose.quat_xyzw], 7)
        case inspect.VarTupleType(inspect.LiteralType(values)) if {*values} == {*AXES}:
            return _choices(AXES)
        case inspect.VarTupleType(inspect.VarTupleType()):
            return _table()
        case inspect.VarTupleType(item):
            return _list(_codec(item))
        case inspect.UnionType((inner, inspect.NoneType())):
            return _optional(_codec(inner))
        case inspect.UnionType((inspect.StructType(first), *_)) if issubclass(first, Shape):
            return _array(_shape, 14)
    raise TypeError(f"A command's field of {kind} cannot be packed.")


@cache
def fields_of(op: type) -> dict[str, tuple[_Codec, slice]]:
    """Each field of a command but those that say whom it is for, with its place in the row."""
    described = inspect.type_info(op)
    assert isinstance(described, inspect.StructType)
    fields, start = {}, HEAD
    whom = ("group", "task") if issubclass(op, commands.FrameCommand) else ("group",)
    for field in described.fields:
        if field.name not in whom:
            codec = _codec(field.type)
            fields[field.name] = codec, slice(start, start := start + codec.width)
    return fields


def _length(op: type) -> int:
    return max((place.stop for _, place in fields_of(op).values()), default=HEAD)


def new_row() -> Array:
    """Room for any request."""
    return np.zeros(max(map(_length, OPS)))


def readers(op: type, row: Array) -> list[Callable[[], Any]]:
    """What gives each field of an `op` that is in `row`. Arrays are views of the row."""
    return [codec.reader(row[place]) for codec, place in fields_of(op).values()]


class Packer:
    def __init__(self, robot: Robot) -> None:
        self._names = [group.name for group in robot.named_groups]
        self._joints = [*(len(group.joints) for group in robot.groups), len(robot.joints)]

    def check(self, command: LoopCommand) -> int:
        """The group that `command` is for, or ALL_GROUPS. Raises Refused."""
        group, name = ALL_GROUPS, getattr(command, "group", None)
        if name is not None and not isinstance(command, commands.Stop):  # which nothing may hinder
            try:
                group = self._names.index(known_group(name, self._names))
            except InvalidInput as error:
                raise Refused(error.message, code=error.code) from None
        elif (
            isinstance(command, commands.GroupCommand)
            and len(self._names) > 1
            and not _task_of(command)
        ):
            raise Refused(
                f"{command.__struct_config__.tag} is for one group, and this robot has several. "
                f"Name one of {', '.join(self._names)}.",
                code="missing_group",
            )
        if isinstance(command, commands.JointCommand):
            for field in fields_of(type(command)):
                if field not in PER_POINT:
                    _check_per_joint(field, getattr(command, field), self._joints[group])
        return group

    def pack(self, number: int, command: LoopCommand) -> Array:
        """The beginning of a row. Raises Refused."""
        blank, fields = _blank(type(command))
        row = blank.copy()
        row[0], row[2], row[3] = number, self.check(command), _task_of(command)
        for name, pack, start in fields:
            if (value := getattr(command, name)) is not None:
                numbers = pack(value)
                row[start : start + len(numbers)] = numbers
        return row


@cache
def _blank(op: type) -> tuple[Array, list[tuple[str, Callable[[Any], Any], int]]]:
    """The row of an `op` whose fields are all None; and each field's name, packing and start."""
    row = np.zeros(_length(op))
    fields = [(name, codec.pack, place.start) for name, (codec, place) in fields_of(op).items()]
    row[1], row[[start for _, _, start in fields]] = OPS.index(op), nan
    return row, fields


def _task_of(command: LoopCommand) -> int:
    return command.task or 0 if isinstance(command, commands.FrameCommand) else 0


def _check_per_joint(name: str, value: object, joints: int) -> None:
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):
        for index, row in enumerate(value):
            _check_per_joint(f"{name}[{index}]", row, joints)
    elif isinstance(value, tuple) and len(value) != joints:
        raise Refused(
            f"{name} must be {joints} numbers, one a joint, not {len(value)}.", code="wrong_length"
        )
