"""The arm's state as a client sees it. On the wire it is a map with the same names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from controlsvc.errors import ControlError, shown
from controlsvc.layout import Array3, Array6, Layout, PerJoint
from controlsvc.names import Law, Mode
from controlsvc.pose import Array, Pose, unchecked_pose
from controlsvc.protocol.description import known_group

if TYPE_CHECKING:
    from typing_extensions import Self

PER_JOINT = (
    *("q", "qd", "tau_commanded", "tau_measured", "external_torque", "temperature", "powered"),
    *("q_asked", "q_reference"),
)
AS_POSE = "a position, then a quaternion x y z w"
AS_AXIS = "null where it is zero"


class RobotFigures(Layout):
    """The fields of `State` that a tick writes as they are. The wire and records follow from it."""

    tick: int  # counts the ticks that ran, from 1
    time: float
    stopped: bool
    q: PerJoint  # the sample, carried forward by its age to `time`
    qd: PerJoint
    external_torque: PerJoint
    q_asked: PerJoint
    q_reference: PerJoint
    missed_ticks: int
    lateness: float
    compute_time: float
    last_request: int  # accepted or refused


class GroupFigures(Layout):
    """Likewise, those that each group has."""

    mode: Mode
    law: Law
    pose: Annotated[Array, 7, AS_POSE]
    twist: Array6
    reference_pose: Annotated[Array, 7, AS_POSE]
    reference_twist: Array6
    external_wrench: Array6
    tool_offset: Annotated[Array, 7, AS_POSE]
    free_axis: Annotated[Array, 3, AS_AXIS]
    payload_mass: float
    payload_center: Array3
    asked_pose: Annotated[Array, 7, AS_POSE]
    asked_width: float


class Fault(msgspec.Struct, frozen=True, kw_only=True):
    """A latched fault."""

    code: str
    joint: str | None  # None where no one joint is at fault
    value: float
    limit: float
    time: float
    message: str
    remedy: str
    group: str | None = None  # the named group whose tool, or own joint, is at fault


def fault_text(fault: Fault) -> str:
    """Its code, its cause and its remedy, for people."""
    return f"{fault.code}: {fault.message} {fault.remedy}"


class Move(msgspec.Struct, frozen=True, kw_only=True):
    """The latest move or trajectory."""

    id: int
    # moving, arrived, contact, replaced, stopped, faulted, timed_out, blocked or slipped
    status: str
    progress: float  # 0 to 1 of the planned time
    stop_force: float | None = None  # [N] in use: more than asked, if that cannot be resolved
    # Of a move that is blocked.
    cause: str | None = None  # reach, limit, friction, load, obstacle or no_way
    short_m: float | None = None  # of the tool from its goal
    short_rad: float | None = None
    message: str | None = None


class GripperState(msgspec.Struct, frozen=True, kw_only=True):
    width: float  # [m]
    force: float  # [N]
    error: str | None


class SensorState(msgspec.Struct, frozen=True, kw_only=True):
    """A force sensor's newest reading, as it came."""

    name: str
    reading: tuple[float, ...]  # (6,) [N, N m] in its own axes, with offsets and the tool's weight
    age: float  # [s]
    status: str  # none, sound, saturated or invalid


class AddedTask(msgspec.Struct, frozen=True, kw_only=True):
    """What a task that a client has added is of."""

    id: int
    groups: tuple[str, ...]  # that move it; none on a robot without groups
    link: str | None = None
    # Of a grasp.
    hold: str | None = None  # closing, holding or empty
    width: float | None = None  # [m] between the tools
    squeeze: float | None = None  # [N], as estimated


class Coupling(msgspec.Struct, frozen=True, kw_only=True):
    """What `teleoperate` has set up."""

    leader: str
    follower: str | None  # None on a robot without groups
    phase: str  # approaching, coupled or clutched
    feedback: float  # in force
    scale: float | None  # None from joint to joint
    gap: float  # [rad] by which the furthest joint is from where it is, or would be, asked to be


class EpisodeState(msgspec.Struct, frozen=True, kw_only=True):
    """Of the running episode, or else of the latest since the daemon started."""

    running: bool
    number: int | None = None
    duration: float = 0.0  # [s]
    ending: str | None = None  # docs/reference/records.md lists them
    trouble: str | None = None  # with the disk: the cause and the remedy
    trouble_code: str | None = None


class InputState(msgspec.Struct, frozen=True, kw_only=True):
    """The newest reading of a leader that is only read, or of a handle."""

    q: tuple[float, ...]  # as the follower's joints count; none of a handle
    trigger: float | None  # from 0, released, to 1
    buttons: tuple[bool, bool]
    age: float  # [s]; `NEVER` without a sound reading


class WheelState(msgspec.Struct, frozen=True, kw_only=True):
    """One motor of a rolling base, as its drive reports it."""

    q: float
    qd: float
    tau_measured: float
    temperature: float
    powered: bool


class BaseState(msgspec.Struct, frozen=True, kw_only=True):
    """A rolling base."""

    twist: tuple[float, float, float]  # vx, vy and the turn about z, in its own axes
    slip: float  # [m] in the last half second, of the wheel that agrees least with the others
    following: str | None  # the group whose tool it follows
    braked: bool  # it is not controlled, and its wheels are only damped
    wheels: dict[str, WheelState]


NEVER = 1e9  # [s]: JSON has no infinity


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class State:
    """One tick of the loop.

    SI units. Joint arrays are (n,), from base to tool. Poses, and the (6,) twists and wrenches,
    are the tool frame's, in base axes, linear part first.
    """

    tick: int
    time: float  # [s] on the daemon's clock
    mode: str  # disabled, hold, cartesian, joint, freedrive, torque, fault or lowering
    law: str  # full, block or impedance
    stopped: bool  # motion is refused until `enable`
    fault: Fault | None
    move: Move | None
    limits: tuple[str, ...]  # the active ones: "table", "torque:JOINT", "clearance:A:B"
    q: Array
    qd: Array
    tau_commanded: Array
    tau_measured: Array
    pose: Pose
    twist: Array
    reference_pose: Pose  # where the controller wants the tool now
    reference_twist: Array
    external_torque: Array  # estimated; acts on the joints
    external_wrench: Array  # estimated, or measured by `sensor`; acts on the tool
    tool_offset: Pose  # the controlled frame in the URDF's tool frame
    temperature: Array  # [°C]; 0 where there is no sensor
    powered: tuple[bool, ...]
    drive_errors: dict[str, str]  # by joint name
    buses: dict[str, dict[str, int]]  # by bus name: frames sent, received, lost, stray, errors
    gripper: GripperState | None
    missed_ticks: int  # since the start
    lateness: float  # [s] of this tick's wake-up
    compute_time: float  # [s] from the wake-up to the end of the driver's write
    last_request: int  # the number of the last command that this state reflects
    # A field is added by one line here, with a default: that is what an older daemon's state gets.
    free_axis: Array | None = None  # (3,), unit: five joints leave the tool free to turn about it
    # Each named group's own. The tool's and the gripper's fields above are then the first one's.
    groups: dict[str, "State"] = field(default_factory=dict)
    # By id, each added task's own: its frame's motion, mode, move and limits, and `task`.
    tasks: dict[int, "State"] = field(default_factory=dict)
    task: AddedTask | None = None
    # Of the whole robot, if it has shapes: the least distance [m] between two that are checked,
    # their names, and the (2, 3) points on them.
    clearance: float | None = None
    clearance_pair: tuple[str, str] | None = None
    clearance_points: Array | None = None
    sensor: SensorState | None = None  # the tool's force sensor
    # The payload that the model carries: [kg], at (3,) [m] in the URDF's tool frame.
    payload_mass: float | None = None
    payload_center: Array | None = None
    # The action as a leader or a stream asks it, before any limit; else as it is carried out.
    q_asked: Array | None = None
    q_reference: Array | None = None  # as carried out: where the controller wants the joints now
    asked_pose: Pose | None = None
    asked_width: float | None = None  # [m] of the gripper; its own width while it is slack
    coupling: Coupling | None = None  # that the group leads or follows in
    inputs: dict[str, InputState] = field(default_factory=dict)
    episode: EpisodeState | None = None  # None without a folder for episodes
    # Of a robot that rolls, whose poses are all in the odometry's frame.
    odometry: Array | None = None  # (3,): x, y and yaw, which counts whole turns
    rolling: BaseState | None = None
    pose_on_base: Pose | None = None  # the tool's, in the base's frame

    def group(self, name: str) -> "State":
        """The state of one group, as if it were the only one. Raises InvalidInput."""
        return self.groups[known_group(name, self.groups)]

    @classmethod
    def from_wire(cls, wire: dict[str, Any]) -> "Self":
        """The state in a map that a daemon of any release published.

        Fields from a later release are left out, and those that an earlier one lacks keep their
        defaults. Raises ControlError for a map that no release publishes.
        """
        try:
            fields = {name: wire[name] for name in cls.__dataclass_fields__ if name in wire}
            groups = fields.get("groups") or {}
            fields["groups"] = {name: cls.from_wire(_of(wire, own)) for name, own in groups.items()}
            fields["tasks"] = {
                own["task"]["id"]: cls.from_wire(wire | own | {"groups": None, "tasks": None})
                for own in fields.get("tasks") or ()
            }
            for name, read in _readers(cast(type, cls)):
                if fields.get(name) is not None:
                    fields[name] = read(fields[name])
            return cls(**fields)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ControlError(
                f"This is no state of controlsvc ({shown(str(error), 160)}). Check the endpoint.",
                code="wrong_protocol",
            ) from None


def _of(wire: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A group's whole map. It publishes only what is its `own`, and which `joints` are."""
    cut = {name: [wire[name][i] for i in own["joints"]] for name in PER_JOINT if name in wire}
    return wire | cut | own | {"groups": None, "tasks": None}


@cache
def _readers(state: type) -> list[tuple[str, Callable[[Any], Any]]]:
    """How to make each field that is not used as it comes, going by its type."""
    readers: dict[str, Callable[[Any], Any]] = {}
    for name, declared in get_type_hints(state).items():
        kind = get_args(declared)[0] if NoneType in get_args(declared) else declared
        if kind == Array:
            readers[name] = partial(np.array, dtype=np.float64)
        elif kind is Pose:
            readers[name] = _pose
        elif get_origin(kind) is tuple or any(map(_is_struct, (kind, *get_args(kind)))):
            readers[name] = partial(msgspec.convert, type=kind)
    return list(readers.items())


def _is_struct(kind: object) -> bool:
    return isinstance(kind, type(msgspec.Struct))


def _pose(wire: dict[str, list[float]]) -> Pose:
    # Unchecked: a state that reports a broken reading must still be readable.
    return unchecked_pose(np.array(wire["position"]), np.array(wire["quat_xyzw"]))
