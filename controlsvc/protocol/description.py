"""What a daemon tells about itself and its robot."""

from collections.abc import Collection
from typing import Any

import msgspec

from controlsvc.errors import InvalidInput, shown
from controlsvc.shapes import Shape
from controlsvc.text import choices


class JointLimits(msgspec.Struct, frozen=True, kw_only=True):
    """One figure a joint, from base to tool. A continuous joint has None for its ends."""

    lower: tuple[float | None, ...]
    upper: tuple[float | None, ...]
    max_velocity: tuple[float, ...]
    max_acceleration: tuple[float, ...]
    max_torque: tuple[float, ...]
    max_torque_rate: tuple[float, ...]
    rated_torque: tuple[float, ...]
    max_temperature_c: tuple[float, ...]


class GripperLimits(msgspec.Struct, frozen=True, kw_only=True):
    min_width_m: float
    max_width_m: float
    max_force_n: float


class InputDescription(msgspec.Struct, frozen=True, kw_only=True):
    """A device that is only read: a leader of its own, or a handle, which has no joints."""

    name: str
    group: str | None  # that a handle is on, or that a leader is a copy of; None without groups
    joint_count: int
    has_trigger: bool


class BaseDescription(msgspec.Struct, frozen=True, kw_only=True):
    """A rolling base, which is the first group."""

    kind: str  # differential, omni, mecanum or casters
    holonomic: bool
    motors: tuple[str, ...]
    speed_m_s: float
    speed_rad_s: float
    acceleration_m_s2: float
    acceleration_rad_s2: float


class Description(msgspec.Struct, frozen=True, kw_only=True):
    """The robot that a daemon drives."""

    name: str
    tool: str
    rate_hz: float
    brakes: bool
    joint_names: tuple[str, ...]
    prismatic: tuple[bool, ...]
    home: tuple[float, ...]
    rest: tuple[float, ...]  # where the arm can be without torque
    joint_limits: JointLimits
    limits: dict[str, Any]  # the robot file's [limits] table, defaults included
    gripper: GripperLimits | None
    # The frame of the walls in `limits`, in the robot's: a `position` and a `quat_xyzw`.
    base: dict[str, Any] = msgspec.field(
        default_factory=lambda: {"position": [0.0, 0.0, 0.0], "quat_xyzw": [0.0, 0.0, 0.0, 1.0]}
    )
    # The names, if the robot file has any. `tool`, `limits` and `gripper` are then the first's.
    groups: tuple[str, ...] = ()
    by_group: "dict[str, Description]" = {}
    inputs: tuple[InputDescription, ...] = ()  # a group's are its handle and its leaders
    rolling: BaseDescription | None = None  # of the whole robot, and of its group base

    @property
    def arms(self) -> tuple[str, ...]:
        """`groups`, less a rolling base."""
        return self.groups[self.rolling is not None :]

    def group(self, name: str) -> "Description":
        """One group, as if it were the only one. Raises InvalidInput."""
        return self.by_group[known_group(name, self.groups)]


def continuous_joints(robot: Description) -> list[bool]:
    """For each joint, whether it turns without end."""
    ends = zip(robot.joint_limits.lower, robot.joint_limits.upper, robot.prismatic, strict=True)
    return [lower is None and upper is None and not slides for lower, upper, slides in ends]


def known_group(name: object, names: Collection[str]) -> str:
    """`name`, if it is one of a robot's group `names`; or else InvalidInput."""
    if isinstance(name, str) and name in names:
        return name
    offer = choices(name, names) if names else "It has no groups, so name none."
    raise InvalidInput(f"The robot has no group {shown(name)}. {offer}", code="unknown_group")


class DaemonInfo(msgspec.Struct, frozen=True, kw_only=True):
    """The daemon itself."""

    version: str
    driver: str
    pid: int
    loop_pid: int
    realtime_missing: tuple[str, ...]  # what the real-time set-up lacks, each with its remedy
    lease_holder: str | None = None  # the holder's key name, or "a client"


class RobotModel(msgspec.Struct, frozen=True, kw_only=True):
    """What it takes to build the daemon's model, with the description's `tool`."""

    urdf: bytes
    source: str  # the robot file's path on the daemon's machine
    armature: tuple[float, ...]
    shapes: dict[str, Any] = {}  # the robot file's [shapes.links]
    # Of a closed chain: its [[loops]], and where each of its joints is at home.
    loops: tuple[dict[str, Any], ...] = ()
    assembly: dict[str, float] = {}


class Surroundings(msgspec.Struct, frozen=True, kw_only=True):
    """The shapes that clients have set, as the loop last accepted them."""

    obstacles: tuple[Shape, ...] = ()
    obstacles_age: float = 0.0  # [s] since they were set
    held: dict[str, tuple[Shape, ...]] = {}  # by group; under "" if the robot names none
