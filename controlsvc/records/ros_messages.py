"""The three ROS 2 message types that draw a robot: their definitions, and their bytes in CDR."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from controlsvc.pose import Array
from controlsvc.records.layout import CDR_HEADER


class MessageType(NamedTuple):
    name: str
    definition: str  # ros2msg: its fields, then those of each type that it uses


_FIELDS = {
    "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "geometry_msgs/Vector3": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Quaternion": "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1",
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation\n"
    "geometry_msgs/Quaternion rotation",
    "geometry_msgs/TransformStamped": "std_msgs/Header header\nstring child_frame_id\n"
    "geometry_msgs/Transform transform",
}


def _type(name: str, fields: str, used: Iterable[str] = ()) -> MessageType:
    others = (f"{'=' * 80}\nMSG: {other}\n{_FIELDS[other]}\n" for other in used)
    return MessageType(name, "".join([f"{fields}\n", *others]))


STRING = _type("std_msgs/msg/String", "string data")
JOINT_STATE = _type(
    "sensor_msgs/msg/JointState",
    "std_msgs/Header header\nstring[] name\n"
    "float64[] position\nfloat64[] velocity\nfloat64[] effort",
    ["std_msgs/Header", "builtin_interfaces/Time"],
)
TF_MESSAGE = _type(
    "tf2_msgs/msg/TFMessage", "geometry_msgs/TransformStamped[] transforms", reversed(_FIELDS)
)


def string(text: str) -> bytes:
    body = _Body()
    body.text(text)
    return CDR_HEADER + body


def joint_state(stamp_ns: int, names: Sequence[str], *figures: Array) -> bytes:
    """`figures` are the positions, velocities and efforts."""
    body = _Body()
    body.header(stamp_ns, "")
    body.word(len(names))
    for name in names:
        body.text(name)
    for values in figures:
        body.word(len(values))
        body.floats(values)
    return CDR_HEADER + body


def tf_message(stamp_ns: int, transforms: Sequence[tuple[tuple[str, str], Array]]) -> bytes:
    """Each transform is its parent and child, then its position and quaternion x y z w."""
    body = _Body()
    body.word(len(transforms))
    for (parent, child), pose in transforms:
        body.header(stamp_ns, parent)
        body.text(child)
        body.floats(pose)
    return CDR_HEADER + body


class _Body(bytearray):
    """CDR puts each number at a multiple of its own size."""

    def word(self, number: int) -> None:
        self.extend(bytes(-len(self) % 4) + struct.pack("<I", number))

    def floats(self, values: Array) -> None:
        self.extend(bytes(-len(self) % 8) + values.astype("<f8", copy=False).tobytes())

    def text(self, text: str) -> None:
        data = text.encode() + b"\0"
        self.word(len(data))
        self.extend(data)

    def header(self, stamp_ns: int, frame: str) -> None:
        for part in divmod(stamp_ns, 10**9):
            self.word(part)
        self.text(frame)
