"""The commands that change a tool or its payload. Each is weighed against what the arm feels."""

import math

from controlsvc.config.schema import Robot
from controlsvc.control.algebra import Placed
from controlsvc.errors import Refused
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Mode
from controlsvc.pose import Array, Pose
from controlsvc.protocol import commands
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.goals import pose_of, unpacked
from controlsvc.runtime.intake import keep_inside
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.payloads.declaring import added_by, carry, overload
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.requests.gravity import surprise
from controlsvc.runtime.requests.tuning import check_range
from controlsvc.runtime.supervisor import Supervisor

MAX_OFFSET = 2.0  # [m] of a tool frame or a payload from the URDF's tool frame
_FURTHEST_OUT = 0.25  # [m] beyond a wall, for a new tool
_UNHELD = Mode.FREEDRIVE, Mode.TORQUE


@handles(commands.SetPayload)
def set_payload(supervisor: Supervisor, mover: Mover, mass: float, center: Array) -> None:
    """A payload is often declared before it is lifted, or after it is set down. So one that
    the torques speak against is not refused: it waits until they bear it out."""
    mover.check(Event.TUNE)
    check_range("center", math.hypot(*center), 0.0, MAX_OFFSET, "m away")
    group, tree, payload = mover.group, mover.group.tree, mover.group.control.payload
    _check_liftable(supervisor.whole.robot, group, mass, added_by(group, mass, center))
    if mover.follows_steps:  # a weighing would overrule it
        mover.halt(MoveStatus.REPLACED)
    if follower := supervisor.whole.followers.get(mover):
        follower.give_way()
    added, residual = added_by(group, mass, center), tree.observer.residual
    payload.declared.mass, payload.declared.center = mass, center
    before, after = surprise(tree, residual), surprise(tree, residual + added)
    payload.doubted = supervisor.whole.power and after > before + 1.0
    if not payload.doubted:
        carry(group, mass, center)


@handles(commands.Weigh)
def weigh(supervisor: Supervisor, mover: Mover, empty: bool) -> None:
    mover.check(Event.JOINT)
    if mover.mode in _UNHELD or mover.group.record.move.status is MoveStatus.MOVING:
        raise Refused(
            f"The arm cannot weigh in mode {mover.mode.name.lower()}. Let its move end, or send "
            "stop and enable.",
            code="wrong_mode",
        )
    supervisor.whole.weighings[mover.group.index].start(empty)


@handles(commands.SetTool)
def set_tool(supervisor: Supervisor, mover: Mover, pose: Array) -> None:
    mover.check(Event.RETOOL)
    check_range("pose", math.hypot(*pose[:3]), 0.0, MAX_OFFSET, "m away")
    group, task, offset = mover.group, mover.group.task, unpacked(pose)
    change = unpacked(group.record.tool_offset).inverse() @ offset
    _check_inside(group, (pose_of(task) @ change).position)
    for record in task.frame, task, group.control.reference, group.control.target:
        _move(record, change)
    group.record.tool_offset[:] = *offset.position, *offset.quat_xyzw
    task.weak = group.axes.weak(task.axes, offset)
    group.tree.reopen, group.tree.effort.switched = True, supervisor.whole.power


def _check_inside(group: GroupView, position: Array) -> None:
    """A wall that has to close in behind a far tool, on so long a lever, shakes the arm."""
    allowed = position.copy()
    keep_inside(group.core.array, group.index, allowed)
    if (beyond := math.dist(allowed, position)) > _FURTHEST_OUT:
        raise Refused(
            f"This tool would be {beyond:.2f} m beyond the workspace, radius or table of the "
            "robot file. Give metres, or widen those limits.",
            code="outside_limits",
        )


def _check_liftable(robot: Robot, group: GroupView, mass: float, added: Array) -> None:
    """Grams in place of kilograms would throw the arm up with all its torque."""
    if beyond := overload(group, added):
        joint, load = robot.joints[beyond[0]], beyond[1]
        raise Refused(
            f"{mass:g} kg would take {load:.1f} times the torque limit of "
            f"{joint.name} in this posture. Give kilograms and metres.",
            code="payload_too_heavy",
        )


def _move(record: Placed, change: Pose) -> None:
    pose = pose_of(record) @ change
    record.position, record.rotation = pose.position, pose.rotation
