"""What a record file holds, and how a tick becomes a message.

Every channel is CDR under a ros2msg schema: Foxglove and PlotJuggler both read that, and
PlotJuggler refuses a whole file for one channel that it cannot parse. A tick's message has a fixed
size and no padding, so numpy can view a run of them.
"""

import math
import re
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.layout import BUSES, JOINTS, Layout, Size
from controlsvc.link.tick import TICK, GroupRecord, Tick, sizes_of

FORMAT_VERSION = 1  # a new field or channel needs no new version: readers go by the stored schema

PROFILE = "ros2"  # `rosbags` opens no other
METADATA = "controlsvc"
ENDING = "controlsvc_ending"  # metadata of an indexed copy, if the original was not whole
DESCRIPTION, SETUP = "description.json", "setup.msgpack"
TICKS, REQUESTS, GAPS = "/ticks", "/requests", "/gaps"

CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian
REQUEST_SCHEMA = "int64 number\nint64 tick\nstring command\n"
REQUEST_HEAD = struct.Struct("<4sqqI")  # then the command as JSON, and a zero byte
GAP_SCHEMA = "int64 first_tick\nint64 count\n"
GAP = struct.Struct("<4sqq")

_STORED_AS = {"grippers": "gripper", "gripper_errors": "gripper_error"}
_FIELD = re.compile(r"(bool|u?int(?:8|16|32|64)|float(?:32|64))(?:\[(\d+)\])? ([a-z]\w*)")
_CONSTANT = re.compile(r"\w+ (\w+)=(-?\d+)")


class Setup(msgspec.Struct, frozen=True):
    """All that a controller is made from."""

    robot: Robot
    drives: DriverInfo


class Column(NamedTuple):
    """A field of the message, and where it lies in a TICK record."""

    name: str
    kind: np.dtype[Any]
    length: int | None  # None for a scalar
    offset: int
    labels: type[IntEnum] | None = None

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.kind.itemsize * (self.length or 1))

    def values(self, ticks: NDArray[Any]) -> NDArray[Any]:
        """A (ticks, length) view of this field in a contiguous array of TICK."""
        return ticks.view(np.uint8).reshape(len(ticks), -1)[:, self.span].view(self.kind)


def columns(setup: Setup) -> list[Column]:
    """The fields of a tick, flattened and cut to the robot. The widest first.

    A named group's have its name in front.
    """
    robot, start = setup.robot, Tick.offset_of("groups")
    sizes = sizes_of(robot) | {BUSES: len(setup.drives.bus_names)}
    found = {column.name: column for column in _flatten(Tick, "", 0, sizes)}
    if robot.wheels:
        found |= {column.name: column for column in _of_wheels(robot)}
    else:
        found = {name: each for name, each in found.items() if not name.startswith("rolling_")}
    for index, group in enumerate(robot.groups):
        prefix, offset = group.name and f"{group.name}_", start + index * GroupRecord.dtype.itemsize
        for column in _flatten(GroupRecord, prefix, offset, sizes):
            found.setdefault(column.name, column)
    return sorted(found.values(), key=lambda column: -column.kind.itemsize)


def _of_wheels(robot: Robot) -> Iterator[Column]:
    """The rows of the sample and the command that follow the joints'."""
    for part in "sample", "command":
        record = Tick.fields[part].kind
        assert issubclass(record, Layout)
        for name, field in record.fields.items():
            if field.shape == (JOINTS,):
                offset = Tick.offset_of(part) + record.offset_of(name)
                offset += len(robot.joints) * field.stored.itemsize
                yield Column(f"wheel_{part}_{name}", field.stored, len(robot.wheels), offset)


def _flatten(
    record: type[Layout], prefix: str, start: int, sizes: dict[Size, int]
) -> Iterator[Column]:
    for name, field in record.fields.items():
        offset, length = (
            start + record.offset_of(name),
            math.prod(field.lengths(sizes)),
        )
        if issubclass(field.kind, Layout):
            if not field.shape:
                yield from _flatten(field.kind, f"{prefix}{name}_", offset, sizes)
        elif length:
            scalar = length == 1 and JOINTS not in field.shape
            labels = field.kind if issubclass(field.kind, IntEnum) else None
            name = prefix + _STORED_AS.get(name, name)
            yield Column(name, field.stored, None if scalar else length, offset, labels)


def byte_positions(chosen: list[Column]) -> NDArray[np.intp]:
    """Where in a TICK record each byte of these columns is, one column after the other."""
    return np.concatenate([np.arange(TICK.itemsize)[column.span] for column in chosen])


def tick_schema(chosen: list[Column]) -> str:
    """The ros2msg text. The constants that stand before a field name its values."""
    lines: list[str] = []
    for name, kind, length, _, labels in chosen:
        lines += (f"{kind.name} {name.upper()}_{m.name}={m.value}" for m in labels or ())
        lines.append(f"{kind.name}{'' if length is None else f'[{length}]'} {name}")
    return "\n".join(lines) + "\n"


def parse_tick_schema(text: str) -> tuple[np.dtype[Any], dict[str, dict[int, str]]]:
    """The dtype of a whole message, and the names of its fields' values. Raises ValueError."""
    names, formats, offsets = [], [], []
    labels: dict[str, dict[int, str]] = {}
    constants: dict[int, str] = {}
    end = len(CDR_HEADER)
    for line in text.splitlines():
        if constant := _CONSTANT.fullmatch(line):
            constants[int(constant[2])] = constant[1].lower()
            continue
        if not (field := _FIELD.fullmatch(line)):
            raise ValueError("a line of the schema is not a field of fixed size")
        kind, length, name = field.groups()
        names.append(name)
        formats.append(np.dtype(kind if length is None else (kind, (int(length),))))
        offsets.append(end)
        end += formats[-1].itemsize
        if constants:
            labels[name] = {key: text.removeprefix(f"{name}_") for key, text in constants.items()}
            constants = {}
    return np.dtype({"names": names, "formats": formats, "offsets": offsets}), labels
