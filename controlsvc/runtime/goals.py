"""Where a pose or a displacement that a client gives would put a tool, and where an arm may go."""

from collections.abc import Callable

import numpy as np

from controlsvc.control.algebra import Placed
from controlsvc.control.group import Activity, Source
from controlsvc.control.task import Task
from controlsvc.errors import Refused
from controlsvc.pose import Array, Pose, quaternion_of
from controlsvc.protocol.commands import Frame
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.intake import keep_inside

_LONGEST_LEAD = 0.15, 0.6  # [m, rad] of summed displacements over the reference


def pose_of(record: Placed) -> Pose:
    return _pose_from(record.position, record.rotation)


def _pose_from(position: Array, rotation: Array) -> Pose:
    return Pose(position=position, quat_xyzw=quaternion_of(rotation))


def unpacked(numbers: Array) -> Pose:
    """From a position and a quaternion, (7,)."""
    return Pose(position=numbers[:3], quat_xyzw=numbers[3:])


def way_between(start: Pose, goal: Pose) -> Array:
    """(6,) in base axes: the translation and the rotation from `start` to `goal`."""
    turn = (goal @ start.inverse()).rotation_vector
    return np.concatenate((goal.position - start.position, turn))


def along_task(task: Task, way: Array) -> Array:
    """`way` (6,), less its parts along the axes that the task leaves free."""
    if task.all_axes:
        return way
    return np.concatenate((way[:3] * task.axes[:3], task.turning @ way[3:]))


def goal_of(
    group: GroupView, given: Array, relative_to: Frame | None, origin: Callable[[GroupView], Pose]
) -> Pose:
    """A displacement starts from where the tool is meant to be, so that a sag does not add up."""
    pose = unpacked(given)
    if relative_to is None:
        return pose
    start = origin(group)
    if relative_to == "tool":
        return start @ pose
    return Pose(position=start.position + pose.position, quat_xyzw=(pose @ start).quat_xyzw)


def turned_as_now(group: GroupView, goal: Pose) -> Pose:
    """`goal`; but a task without a turning axis spends no time on turning its reference."""
    if group.task.axes[3:].any():
        return goal
    return Pose(position=goal.position, quat_xyzw=pose_of(group.control.reference).quat_xyzw)


def is_followed(group: GroupView) -> bool:
    """By a rolling base."""
    return 0 < group.index == group.core.record.rolling.followed


def wall_key(group: GroupView, index: int) -> str:
    """The key under `[limits]` that a wall comes from."""
    wall = group.control.walls.each[index]
    return "radius_m" if wall.round else "table" if wall.table else "workspace"


def allowed_range(assembly: Assembly, joints: list[int]) -> tuple[Array, Array]:
    """Where these joints of the robot may be sent. An arm that is outside may stay where it is."""
    present = np.concatenate([tree.dynamics.q for tree in assembly.trees])[joints]
    lower, upper = assembly.ends[:, joints]
    return np.minimum(lower, present - 0.01), np.maximum(upper, present + 0.01)


def check_within_range(assembly: Assembly, joints: list[int], q: Array) -> None:
    lower, upper = allowed_range(assembly, joints)
    if (outside := (q < lower) | (q > upper)).any():
        joint = assembly.robot.joints[joints[column := int(outside.argmax())]]
        raise Refused(
            f"q would put {joint.name} at {q[column]:.4g}; its limits are {joint.lower:.4g} "
            f"to {joint.upper:.4g}. Choose a position within them.",
            code="outside_limits",
        )


def intended_pose(group: GroupView) -> Pose:
    """The reference; but the arm's own pose along the axes that the task leaves free."""
    task, wanted = group.task, pose_of(group.control.reference)
    if task.all_axes:
        return wanted
    actual = pose_of(task)
    turn = task.turning @ (wanted @ actual.inverse()).rotation_vector
    turned = Pose.from_rotation_vector(rotation_vector=turn) @ actual
    position = np.where(task.axes[:3], wanted.position, actual.position)
    return Pose(position=position, quat_xyzw=turned.quat_xyzw)


def streamed_pose(group: GroupView) -> Pose:
    """Where a stream's last setpoint will take the tool, which the reference only nears.

    It stays within a bound of the reference, so that no long way builds up behind a limit.
    """
    control, stream, start = group.control, group.control.stream, intended_pose(group)
    streams = control.source is Source.STREAM and control.activity is Activity.CARTESIAN
    if not (streams and stream.received):
        return start
    last, place = pose_of(control.target), stream.previous.place
    if group.core.record.time <= stream.expiry:
        last = _pose_from(place[:3], place[3:12].reshape(3, 3))
    way, position = way_between(start, last), last.position.copy()
    keep_inside(group.core.array, group.index, position)
    way[:3] = position - start.position
    forced = control.press.axes[: control.press.count]
    parts = along_task(group.task, way - forced @ way @ forced).reshape(2, 3)
    parts /= np.maximum(np.linalg.norm(parts, axis=1) / _LONGEST_LEAD, 1.0)[:, None]
    turned = Pose.from_rotation_vector(rotation_vector=parts[1]) @ start
    return Pose(position=start.position + parts[0], quat_xyzw=turned.quat_xyzw)
