"""The robot file as it is written, and the robot that it and its URDF describe together.

Joint figures are SI and on the joint side: rad and N m, or m and N for a prismatic joint.
"""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from controlsvc.config.base import BASE_GROUP, BaseSettings
from controlsvc.config.control import ControlSettings, LimitSettings
from controlsvc.config.hardware import (
    BusSettings,
    DriveSettings,
    GripperSettings,
    TransmissionSettings,
)
from controlsvc.config.inputs import HandleSettings, LeaderSettings
from controlsvc.config.links import LinkSettings
from controlsvc.config.loops import LoopSettings
from controlsvc.config.sensors import SensorSettings
from controlsvc.config.shapes import ShapeSettings
from controlsvc.config.simulation import SimulationSettings
from controlsvc.config.table import (
    MAX_JOINTS,
    NonNegative,
    Number,
    Positive,
    Quaternion,
    Table,
    Vector3,
)
from controlsvc.pose import Array, Pose, check_quaternion

FORMAT_VERSION = 1
GROUP_TABLES = ("tool_offset", "payload", "control", "limits", "gripper", "handle")
# [rad] The loop moves a rotor by what is declared, so a figure in other units would swing the arm.
MOST_BACKLASH, MOST_TWIST = 0.02, 0.1

Rate = Annotated[float, msgspec.Meta(ge=50, le=10_000)]
Variant = Annotated[str, msgspec.Meta(max_length=100)]


class JointSettings(Table, frozen=True, kw_only=True):
    """`[joints.NAME]`. What is None comes from the URDF or a default; `Joint` has the meanings."""

    lower: Number | None = None
    upper: Number | None = None
    max_velocity: Positive | None = None
    max_acceleration: Positive | None = None
    max_torque: Positive | None = None
    max_torque_rate: Positive | None = None
    rated_torque: Positive | None = None
    max_temperature_c: Positive = 75.0
    armature: NonNegative | None = None
    coulomb: NonNegative | None = None
    viscous: NonNegative | None = None
    load_friction: Annotated[float, msgspec.Meta(ge=0, le=0.8)] = 0.0
    backlash: NonNegative = 0.0
    gear_stiffness: Positive | None = None
    drive_damping: NonNegative = 0.0
    hold_stiffness: NonNegative = 0.0
    hold_damping: NonNegative = 0.0
    drive: DriveSettings | None = None


class Offset(Table, frozen=True, kw_only=True):
    """One frame in another."""

    position: Vector3 = (0.0, 0.0, 0.0)
    quat_xyzw: Quaternion = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        check_quaternion("quat_xyzw", self.quat_xyzw)

    @property
    def pose(self) -> Pose:
        return Pose(position=self.position, quat_xyzw=self.quat_xyzw)


class ToolOffset(Offset, frozen=True, kw_only=True):
    """`[tool_offset]`: the controlled frame, in the URDF frame that `tool` names."""


class Payload(Table, frozen=True, kw_only=True):
    """`[payload]`: a point mass, placed in the URDF frame that `tool` names."""

    mass_kg: NonNegative = 0.0
    center_m: Vector3 = (0.0, 0.0, 0.0)


class RobotFile(Table, frozen=True, kw_only=True):
    """The top level of `robot.toml`."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=60)]
    variant: Variant = ""  # the side and version, in words
    urdf: str = "robot.urdf"
    tool: str | None = None
    rate_hz: Rate = 1000.0
    brakes: bool = False
    gravity: Vector3 = (0.0, 0.0, -9.81)
    home: tuple[Number, ...] | None = None
    rest: tuple[Number, ...] | None = None
    tool_offset: ToolOffset = ToolOffset()
    payload: Payload = Payload()
    joints: dict[str, JointSettings] = {}
    links: dict[str, LinkSettings] = {}
    loops: Annotated[tuple[LoopSettings, ...], msgspec.Meta(max_length=MAX_JOINTS)] = ()
    assembly: dict[str, Number] = {}  # joints' rough positions in one posture with all loops closed
    control: ControlSettings = ControlSettings()
    limits: LimitSettings = LimitSettings()
    shapes: ShapeSettings = msgspec.field(default_factory=ShapeSettings)
    simulation: SimulationSettings = SimulationSettings()
    buses: dict[str, BusSettings] = {}
    transmissions: tuple[TransmissionSettings, ...] = ()
    gripper: GripperSettings | None = None
    handle: HandleSettings | None = None
    leaders: dict[str, LeaderSettings] = {}
    sensors: dict[str, SensorSettings] = {}
    base: BaseSettings | None = None
    groups: dict[str, dict[str, Any]] = {}  # as written; `Robot.groups` has them checked


class Joint(msgspec.Struct, frozen=True, kw_only=True):
    """One joint with every figure filled in."""

    name: str
    prismatic: bool
    lower: float  # -inf and inf on a continuous joint
    upper: float
    max_velocity: float
    max_acceleration: float
    max_torque: float
    max_torque_rate: float
    rated_torque: float  # what it can supply for good
    max_temperature_c: float
    armature: float
    coulomb: float
    viscous: float
    load_friction: float = 0.0  # dry friction beyond `coulomb`, as a share of the gear's load
    backlash: float = 0.0  # the whole free play between the encoder and the link
    gear_stiffness: float | None = None  # between the two; None is rigid
    drive_damping: float  # applied inside the drive, toward the reference velocity
    hold_stiffness: float  # the gains of a hold inside the drive, for when its replies are lost
    hold_damping: float
    home: float
    rest: float  # where the arm can be without torque
    drive: DriveSettings | None

    @property
    def continuous(self) -> bool:
        """It turns without end, either way."""
        return not self.prismatic and math.isinf(self.lower) and math.isinf(self.upper)


class Group(msgspec.Struct, frozen=True, kw_only=True):
    """The joints that lead to one tool, with that tool's settings."""

    name: str  # empty for the only group of a robot whose file names none
    joints: tuple[int, ...]  # of the robot's, from base to tool; groups may share the first ones
    tool: str  # a link of the robot's URDF
    variant: str = ""  # the side and version, in words
    base: Offset = Offset()  # the frame of `limits`' walls, in the robot's
    tool_offset: ToolOffset = ToolOffset()
    payload: Payload = Payload()
    control: ControlSettings = ControlSettings()
    limits: LimitSettings = LimitSettings()
    gripper: GripperSettings | None = None
    handle: HandleSettings | None = None


class Input(msgspec.Struct, frozen=True, kw_only=True):
    """A device that is only read: a leader of its own, or the handle on a group."""

    name: str
    group: int | None  # that a handle is on
    joint_count: int
    has_trigger: bool


class Robot(msgspec.Struct, frozen=True, kw_only=True):
    """A checked robot. It needs no file any more, so a record can hold it whole."""

    settings: RobotFile  # with `tool` filled in and the command line's overrides applied
    source: str  # the path that it was loaded from
    urdf: bytes
    joints: tuple[Joint, ...]  # from base to tool, group by group
    named_groups: tuple[Group, ...] = ()
    base: Offset = Offset()  # of a group that `alone` has made a robot
    simulation_only: bool = False  # a bare URDF: its limits are guesses that no real arm may get
    warnings: tuple[str, ...] = ()  # sentences on what looks like a placeholder
    # Of a rolling base. One or the other begins `joints`, as the first group: see driven.py.
    coordinates: tuple[Joint, ...] = ()
    wheels: tuple[Joint, ...] = ()  # their motors; a caster's steering, and then its rolling

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    @property
    def is_closed(self) -> bool:
        """It has loops or mimic joints, and `settings.assembly` has all its joints at home."""
        return bool(self.settings.assembly)

    @property
    def groups(self) -> tuple[Group, ...]:
        """The named groups, or else the whole robot as one."""
        if self.named_groups:
            return self.named_groups
        tables = {name: getattr(self.settings, name) for name in (*GROUP_TABLES, "variant")}
        joints, tool = tuple(range(len(self.joints))), self.settings.tool or ""
        return (Group(name="", joints=joints, tool=tool, base=self.base, **tables),)

    @property
    def arms(self) -> tuple[Group, ...]:
        """The groups, less a rolling base."""
        return self.groups[self.settings.base is not None :]

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The handles, and then the leaders. Samples have this order."""
        handles = [
            Input(
                name=f"{group.name}_handle" if group.name else "handle",
                group=index,
                joint_count=0,
                has_trigger=True,
            )
            for index, group in enumerate(self.groups)
            if group.handle is not None
        ]
        leaders = [
            Input(name=name, group=None, joint_count=len(each.ids), has_trigger=bool(each.trigger))
            for name, each in self.settings.leaders.items()
        ]
        return (*handles, *leaders)

    def alone(self, group: Group) -> "Robot":
        """`group` as a robot of its own, in the same frame, with all other joints parked."""
        if not self.named_groups:
            return self
        whole, joints = self.settings, tuple(self.joints[i] for i in group.joints)
        names, sensors = {joint.name for joint in joints}, whole.sensors.items()
        drives = [part.drive for part in (*joints, group.gripper) if part and part.drive]
        settings = replace(
            whole,
            tool=group.tool,
            home=tuple(joint.home for joint in joints),
            rest=tuple(joint.rest for joint in joints),
            joints={name: table for name, table in whole.joints.items() if name in names},
            simulation=whole.simulation.of_joints(group.joints),
            buses={k: bus for k, bus in whole.buses.items() if any(d.bus == k for d in drives)},
            # One that reaches into another group stays, so that wiring refuses it.
            transmissions=tuple(t for t in whole.transmissions if names.intersection(t.joints)),
            sensors={
                k: replace(s, group=None) for k, s in sensors if s.group in (group.name, None)
            },
            leaders={
                name: replace(leader, follower=None)
                for name, leader in whole.leaders.items()
                if leader.follower in (group.name, None)
            },
            base=None,
            groups={},
            **{name: getattr(group, name) for name in (*GROUP_TABLES, "variant")},
        )
        arm = replace(self, settings=settings, joints=joints, named_groups=(), base=group.base)
        if whole.base is None:
            return arm
        urdf = self.urdf if group.name == BASE_GROUP else whole.base.parked(self.urdf)
        return replace(arm, urdf=urdf, coordinates=(), wheels=())

    def shared_joints(self, group: Group) -> int:
        """How many of `group`'s joints are another's too. They are its first."""
        others = {i for other in self.groups if other.name != group.name for i in other.joints}
        return len(others.intersection(group.joints))

    def follower_of(self, leader: str) -> Group:
        """The group that one of `settings.leaders` is a copy of."""
        named = self.settings.leaders[leader].follower
        return next(group for group in self.groups if named in (group.name, None))

    def sensor_row(self, group: Group) -> int | None:
        """Which of `settings.sensors` is at `group`'s tool, if any. Samples have that order."""
        sensors = enumerate(self.settings.sensors.values())
        return next((row for row, sensor in sensors if sensor.group in (group.name, None)), None)

    def per_joint(self, figure: str) -> Array:
        """(n,): the `Joint` field named `figure`, from base to tool."""
        return np.array([getattr(joint, figure) for joint in self.joints], dtype=np.float64)
