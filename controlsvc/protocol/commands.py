"""The commands that reach the loop. Decoding or building one checks its values.

SI units. Poses and twists are the tool frame's, in base axes, linear part first. Times are on
the daemon's clock. What depends on the robot or on the mode is the controller's to check.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import msgspec

from controlsvc.errors import InvalidInput
from controlsvc.layout import HELD, OBSTACLES
from controlsvc.names import Axis as Axis
from controlsvc.names import LawName
from controlsvc.pose import Pose, check_quaternion
from controlsvc.protocol.checks import (
    check_axes,
    check_names,
    check_not_negative,
    check_numbers,
    check_points,
    check_positive,
    check_shapes,
)
from controlsvc.shapes import Plane, Shape

if TYPE_CHECKING:
    from typing_extensions import Self

MAX_CHUNK_POINTS = 128
MAX_TRAJECTORY_POINTS = 10_000
SCALES = 0.1, 3.0  # from a leader's travel to its follower's
_NUMBERS_A_PIECE = 6000  # of a trajectory, so that each fits a message

Vector3 = tuple[float, float, float]
Vector6 = tuple[float, float, float, float, float, float]
Quaternion = tuple[float, float, float, float]
Frame = Literal["base", "tool"]
TwistFrame = Literal["base", "tool", "world"]  # the last differs only for a rolling base
PerJoint = tuple[float, ...]
PER_POINT = "times", "gripper_widths"  # the only lists of numbers that are not one a joint

NO_SUCH_TASK = (
    "That task or grasp is over. A grasp ends with a fault or with the power, and a link's task "
    "with the lease. Add it again."
)


class WirePose(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    position: Vector3
    quat_xyzw: Quaternion

    def __post_init__(self) -> None:
        check_numbers("position", self.position)
        check_numbers("quat_xyzw", self.quat_xyzw)
        check_quaternion("quat_xyzw", self.quat_xyzw)

    @classmethod
    def of(cls, pose: Pose) -> "Self":
        return cls(tuple(pose.position.tolist()), tuple(pose.quat_xyzw.tolist()))


class Command(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="op",
):
    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            check_numbers(name, getattr(self, name))
        self._check()

    def _check(self) -> None:
        """Raise InvalidInput for finite values that make no sense."""


class GroupCommand(Command, frozen=True, kw_only=True):
    """For one group's tool or gripper. A robot of one group needs no name."""

    group: str | None = None


class FrameCommand(GroupCommand, frozen=True, kw_only=True):
    """For a group's tool; or for the frame of the added `task`, which then decides the group."""

    task: int | None = None

    def _check_task(self, **forces: object) -> None:
        check_positive(task=self.task)
        for name, value in forces.items():
            if self.task is not None and value is not None:
                raise InvalidInput(f"{name} is for a tool, not for an added task. Leave it out.")


class JointCommand(Command, frozen=True, kw_only=True):
    """For one group, or without a name for all."""

    group: str | None = None


class RobotCommand(Command, frozen=True, kw_only=True):
    """For the whole robot, whichever group it names."""

    group: str | None = None


class Enable(RobotCommand, frozen=True, kw_only=True, tag="enable"):
    """Power the drives and hold; or, after `stop`, allow motion again."""


class Disable(RobotCommand, frozen=True, kw_only=True, tag="disable"):
    """Switch the drives off. Refused where the arm would fall, unless forced."""

    force: bool = False


class Stop(RobotCommand, frozen=True, kw_only=True, tag="stop"):
    """Brake and hold. Motion is refused until `enable`."""


class ClearFault(RobotCommand, frozen=True, kw_only=True, tag="clear_fault"):
    """Recover the drives and leave `fault` once its cause is gone. Never moves the arm."""


class MoveTo(FrameCommand, frozen=True, kw_only=True, tag="move_to"):
    """A jerk-limited straight move of the tool."""

    pose: WirePose
    speed: float | None = None  # [m/s]
    timeout: float | None = None  # [s]; by default the planned time and a margin
    relative_to: Frame | None = None  # `pose` is a displacement along these axes
    stop_force: float | None = None  # [N]: a guarded move, which ends on this much contact

    def _check(self) -> None:
        check_positive(speed=self.speed, timeout=self.timeout, stop_force=self.stop_force)
        self._check_task(stop_force=self.stop_force)


class MoveJoints(JointCommand, frozen=True, kw_only=True, tag="move_joints"):
    """A jerk-limited straight move in joint space."""

    q: tuple[float, ...]
    speed: float | None = None  # [rad/s or m/s] of the fastest joint
    timeout: float | None = None
    detour: bool = False  # if the straight way would collide, look for another

    def _check(self) -> None:
        check_positive(speed=self.speed, timeout=self.timeout)


class Servo(FrameCommand, frozen=True, kw_only=True, tag="servo"):
    """One setpoint of a stream. Along `force_axes` the tool exerts `wrench` instead."""

    pose: WirePose
    twist: Vector6 | None = None
    acceleration: Vector6 | None = None
    time: float | None = None  # when the tool should be at `pose`
    relative_to: Frame | None = None
    wrench: Vector6 | None = None  # in the task frame's axes
    force_axes: tuple[Axis, ...] = ()
    task_quat_xyzw: Quaternion | None = None  # the task frame's axes; the base's by default

    def _check(self) -> None:
        self._check_task(wrench=self.wrench)
        if (self.wrench is None) != (not self.force_axes):
            raise InvalidInput("wrench and force_axes go together: give both or neither.")
        if self.task_quat_xyzw is not None:
            check_quaternion("task_quat_xyzw", self.task_quat_xyzw)


class ServoTwist(GroupCommand, frozen=True, kw_only=True, tag="servo_twist"):
    """One velocity command of a stream."""

    twist: Vector6
    frame: TwistFrame = "base"


class ServoChunk(GroupCommand, frozen=True, kw_only=True, tag="servo_chunk"):
    """Future poses. They replace the chunk before; those already past are dropped."""

    times: tuple[float, ...]
    poses: tuple[WirePose, ...]
    gripper_widths: tuple[float, ...] | None = None

    def _check(self) -> None:
        columns = {"poses": self.poses, "gripper_widths": self.gripper_widths}
        check_points(self.times, 1, MAX_CHUNK_POINTS, **columns)


class Freedrive(JointCommand, frozen=True, kw_only=True, tag="freedrive"):
    """Carry the arm's weight and let a hand guide it."""


class Gripper(GroupCommand, frozen=True, kw_only=True, tag="gripper"):
    width: float  # [m]
    force: float | None = None  # [N]; at most, and by default, the robot's cap

    def _check(self) -> None:
        check_not_negative("width", (self.width,))
        check_positive(force=self.force)


class SetLaw(JointCommand, frozen=True, kw_only=True, tag="set_law"):
    """Choose the Cartesian law, and the bandwidth [rad/s] of the Λ laws."""

    law: LawName
    bandwidth: float | None = None

    def _check(self) -> None:
        check_positive(bandwidth=self.bandwidth)


class SetImpedance(GroupCommand, frozen=True, kw_only=True, tag="set_impedance"):
    """Switch to Cartesian impedance, with this stiffness [N/m, N m/rad] along the base axes."""

    stiffness: Vector6
    damping_ratio: float = 1.0

    def _check(self) -> None:
        check_not_negative("stiffness", self.stiffness)
        check_positive(damping_ratio=self.damping_ratio)


class SetJointImpedance(JointCommand, frozen=True, kw_only=True, tag="set_joint_impedance"):
    """Make `joint` mode a spring [N m/rad] a joint; None returns to stiff tracking."""

    stiffness: tuple[float, ...] | None
    damping_ratio: float = 1.0

    def _check(self) -> None:
        check_not_negative("stiffness", self.stiffness or ())
        check_positive(damping_ratio=self.damping_ratio)


class SetPayload(GroupCommand, frozen=True, kw_only=True, tag="set_payload"):
    """Declare a point mass [kg], placed [m] in the URDF's tool frame."""

    mass: float
    center: Vector3 = (0.0, 0.0, 0.0)

    def _check(self) -> None:
        check_not_negative("mass", (self.mass,))


class SetTool(GroupCommand, frozen=True, kw_only=True, tag="set_tool"):
    """Control the frame at `pose` in the URDF's tool frame."""

    pose: WirePose


class SetGravity(RobotCommand, frozen=True, kw_only=True, tag="set_gravity"):
    gravity: Vector3  # [m/s²] in base axes


class MoveThrough(GroupCommand, frozen=True, kw_only=True, tag="move_through"):
    """Straight moves of the tool from pose to pose, with the corners rounded."""

    poses: tuple[WirePose, ...]
    speed: float | None = None  # [m/s]
    blend: float = 0.01  # [m] before and after each corner

    def _check(self) -> None:
        check_positive(speed=self.speed)
        check_not_negative("blend", (self.blend,))
        if not 1 <= len(self.poses) <= MAX_CHUNK_POINTS:
            raise InvalidInput(
                f"poses must have 1 to {MAX_CHUNK_POINTS} entries, not {len(self.poses)}.",
                code="wrong_length",
            )


class ServoJoints(JointCommand, frozen=True, kw_only=True, tag="servo_joints"):
    """One setpoint of a stream of joint positions."""

    q: PerJoint
    qd: PerJoint | None = None
    qdd: PerJoint | None = None
    time: float | None = None  # when the joints should be at `q`


class ServoJointChunk(JointCommand, frozen=True, kw_only=True, tag="servo_joint_chunk"):
    """Future joint positions. They replace the chunk before; those already past are dropped."""

    times: tuple[float, ...]
    qs: tuple[PerJoint, ...]
    gripper_widths: tuple[float, ...] | None = None

    def _check(self) -> None:
        check_points(
            self.times, 1, MAX_CHUNK_POINTS, qs=self.qs, gripper_widths=self.gripper_widths
        )


class FollowTrajectory(JointCommand, frozen=True, kw_only=True, tag="follow_trajectory"):
    """A timed path of the joints, or a piece of one. It starts once it is whole."""

    times: tuple[float, ...]  # from its start
    qs: tuple[PerJoint, ...]
    qds: tuple[PerJoint, ...] | None = None
    first: int = 0  # the number of this piece's first point
    more: bool = False  # pieces follow

    def _check(self) -> None:
        if not 0 <= self.first < MAX_TRAJECTORY_POINTS:
            raise InvalidInput(f"first must be 0 to {MAX_TRAJECTORY_POINTS - 1}, not {self.first}.")
        fewest, most = 1 if self.first or self.more else 2, MAX_TRAJECTORY_POINTS - self.first
        check_points(self.times, fewest, most, qs=self.qs, qds=self.qds)
        check_not_negative("times[0]", self.times[:1])
        for name, rows in ("qs", self.qs), ("qds", self.qds or ()):
            for index, row in enumerate(rows):
                if len(row) != len(self.qs[0]):
                    raise InvalidInput(
                        f"{name}[{index}] has {len(row)} numbers, and qs[0] {len(self.qs[0])}. "
                        "Give one a joint.",
                        code="wrong_length",
                    )

    def pieces(self) -> Iterator["Self"]:
        """The same in pieces that each fit a message, and that the loop can check within a tick."""
        count = len(self.times)
        size = min(MAX_CHUNK_POINTS, max(_NUMBERS_A_PIECE // (1 + 2 * len(self.qs[0])), 1))
        for start in range(0, count, size):
            part = slice(start, start + size)
            yield msgspec.structs.replace(
                self,
                times=self.times[part],
                qs=self.qs[part],
                qds=self.qds and self.qds[part],
                first=self.first + start,
                more=self.more or part.stop < count,
            )


class ServoTorque(JointCommand, frozen=True, kw_only=True, tag="servo_torque"):
    """One torque of a stream, on top of gravity's: the client's own law."""

    tau: PerJoint


class ServoExtraTorque(JointCommand, frozen=True, kw_only=True, tag="servo_extra_torque"):
    """One torque of a stream, on top of whichever law runs."""

    tau: PerJoint


class SetAxes(GroupCommand, frozen=True, kw_only=True, tag="set_axes"):
    """Control only these axes of the tool: x, y and z are the base's, the turns its own."""

    axes: tuple[Axis, ...]

    def _check(self) -> None:
        check_axes(self.axes)


class SetPosture(JointCommand, frozen=True, kw_only=True, tag="set_posture"):
    """Draw spare joints toward `q`; with None they stay as they are."""

    q: PerJoint | None


class AddTask(GroupCommand, frozen=True, kw_only=True, tag="add_task"):
    """Control a link's frame too, below the tool's and those added before."""

    link: str
    axes: tuple[Axis, ...] = ("x", "y", "z")

    def _check(self) -> None:
        check_names(link=self.link)
        check_axes(self.axes)


class Grasp(RobotCommand, frozen=True, kw_only=True, tag="grasp"):
    """Have the tools of two groups squeeze what is between them, and add its frame as a task."""

    first: str
    second: str
    squeeze: float = 10.0  # [N] that each exerts

    def _check(self) -> None:
        check_names(first=self.first, second=self.second)
        check_positive(squeeze=self.squeeze)
        if self.first == self.second:
            raise InvalidInput("first and second must be two different groups.")


class RemoveTask(RobotCommand, frozen=True, kw_only=True, tag="remove_task"):
    """End a link's task, or let go of an object."""

    task: int


class SetObstacles(RobotCommand, frozen=True, kw_only=True, tag="set_obstacles"):
    """Keep clear of these, in place of those before."""

    obstacles: tuple[Shape, ...]

    def _check(self) -> None:
        check_shapes("obstacles", self.obstacles, OBSTACLES)


class SetHeldObject(GroupCommand, frozen=True, kw_only=True, tag="set_held_object"):
    """Keep these clear too. They are fixed in the URDF's tool frame."""

    shapes: tuple[Shape, ...]

    def _check(self) -> None:
        check_shapes("shapes", self.shapes, HELD)
        for index, shape in enumerate(self.shapes):
            if isinstance(shape, Plane) or shape.velocity is not None:
                raise InvalidInput(
                    f"shapes[{index}] must be a sphere, a capsule or a box, without a velocity."
                )


class AllowContact(RobotCommand, frozen=True, kw_only=True, tag="allow_contact"):
    """Let two parts touch until the lease ends; or keep them apart again."""

    first: str
    second: str
    allowed: bool = True

    def _check(self) -> None:
        check_names(first=self.first, second=self.second)


class Tare(GroupCommand, frozen=True, kw_only=True, tag="tare"):
    """Take what the force sensor has felt in the last moment, besides weight, for its offsets."""


class Weigh(GroupCommand, frozen=True, kw_only=True, tag="weigh"):
    """Find the payload by a small move, and set it; or learn what the `empty` hand weighs."""

    empty: bool = False


class Teleoperate(RobotCommand, frozen=True, kw_only=True, tag="teleoperate"):
    """Have a group follow another, or a leader that is only read."""

    leader: str
    follower: str | None = None
    feedback: float | None = None  # the share of the follower's contact that the hand feels
    scale: float | None = None  # of the tool's travel; None couples joint to joint
    relative: bool = False  # keep the gap between the two

    def _check(self) -> None:
        check_names(leader=self.leader)
        if self.follower is not None:
            check_names(follower=self.follower)
        if self.leader == self.follower:
            raise InvalidInput("leader and follower must be two different arms.")
        if not 0.0 <= (self.feedback or 0.0) <= 1.0:
            raise InvalidInput(f"feedback must be from 0 to 1, not {self.feedback:g}.")
        if self.scale is not None and not SCALES[0] <= self.scale <= SCALES[1]:
            raise InvalidInput(
                f"scale must be from {SCALES[0]:g} to {SCALES[1]:g}, not {self.scale:g}. "
                "Leave it out to couple joint to joint."
            )


class Clutch(JointCommand, frozen=True, kw_only=True, tag="clutch"):
    """While it is pressed, the follower holds and the leader is free."""

    pressed: bool = True


class Drag(GroupCommand, frozen=True, kw_only=True, tag="drag"):
    """One setpoint of a stream: a virtual hand pulls a leader's tool toward `pose`."""

    pose: WirePose


class FollowTool(GroupCommand, frozen=True, kw_only=True, tag="follow_tool"):
    """Have a rolling base go with the tool of `arm`, and take the slow part of its motion."""

    arm: str

    def _check(self) -> None:
        check_names(arm=self.arm)


ClientCommand = (
    Enable
    | Disable
    | Stop
    | ClearFault
    | MoveTo
    | MoveJoints
    | Servo
    | ServoTwist
    | ServoChunk
    | Freedrive
    | Gripper
    | SetLaw
    | SetImpedance
    | SetJointImpedance
    | SetPayload
    | SetTool
    | SetGravity
    | MoveThrough
    | ServoJoints
    | ServoJointChunk
    | FollowTrajectory
    | ServoTorque
    | ServoExtraTorque
    | SetAxes
    | SetPosture
    | AddTask
    | Grasp
    | RemoveTask
    | SetObstacles
    | SetHeldObject
    | AllowContact
    | Tare
    | Weigh
    | Teleoperate
    | Clutch
    | Drag
    | FollowTool
)


# What the daemon tells its own loop. No client can send these.


class LeaseEnded(Command, frozen=True, kw_only=True, tag="lease_ended"):
    """Streams and freedrive end in `hold`. A bounded move finishes, unless control was taken."""

    taken_over: bool = False


class Shutdown(Command, frozen=True, kw_only=True, tag="shutdown"):
    """Brake, wait `hold_s`, park if asked to, lower and disable. A second one ends the parking."""

    park: bool = False
    hold_s: float = 0.0


LoopCommand = ClientCommand | LeaseEnded | Shutdown
