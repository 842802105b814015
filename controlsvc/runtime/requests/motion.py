"""The commands that move a tool, or the frame of an added task."""

import numpy as np

from controlsvc.control.group import Source
from controlsvc.errors import Refused
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.protocol.commands import Frame, TwistFrame
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.goals import (
    goal_of,
    intended_pose,
    is_followed,
    streamed_pose,
    turned_as_now,
    wall_key,
)
from controlsvc.runtime.intake import (
    accept_chunk,
    accept_setpoint,
    accept_twist,
    first_outside,
    keep_inside,
)
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.requests.forces import check_force, checked_press, start_press
from controlsvc.runtime.requests.grippers import follow_gripper_plan, gripper_plan
from controlsvc.runtime.requests.timing import (
    MAX_SETPOINT_LEAD,
    MAX_WRENCH_LEAD,
    check_chunk_time,
    checked_setpoint_time,
)
from controlsvc.runtime.supervisor import Supervisor

_NOTHING = np.zeros(6)


@handles(commands.MoveTo)
def move_to(
    supervisor: Supervisor,
    mover: Mover,
    pose: Array,
    speed: float | None,
    timeout: float | None,
    relative_to: Frame | None,
    stop_force: float | None,
) -> None:
    mover.check(Event.CARTESIAN)
    group = mover.group
    goal = turned_as_now(group, goal_of(group, pose, relative_to, intended_pose))
    if (beyond := keep_inside(group.core.array, group.index, _carried(group, goal.position))) >= 0:
        raise _beyond(group, "The goal", goal.position, beyond)
    if stop_force is not None:
        check_force(group, "stop_force", stop_force)
    else:  # a guarded move's goal is meant to lie beyond a contact
        poses = np.concatenate((goal.position, goal.quat_xyzw))[None]
        supervisor.whole.foresight.check_tool(group, poses)
    mover.line.plan(goal, speed or group.settings.control.move_speed_m_s)
    mover.follow_path(mover.line, timeout, stop_force)
    mover.claim_shared_joints()


@handles(commands.MoveThrough)
def move_through(
    supervisor: Supervisor, mover: Mover, poses: Array, speed: float | None, blend: float
) -> None:
    mover.check(Event.CARTESIAN)
    group = mover.group
    index, wall = first_outside(group.core.array, group.index, _carried(group, poses))
    if index >= 0:
        raise _beyond(group, f"poses[{index}] at", poses[index, :3], wall)
    supervisor.whole.foresight.check_tool(group, poses)
    mover.route.plan(poses, speed or group.settings.control.move_speed_m_s, blend)
    mover.follow_path(mover.route, None)
    mover.claim_shared_joints()


@handles(commands.Servo)
def servo(
    supervisor: Supervisor,
    mover: Mover,
    pose: Array,
    twist: Array | None,
    acceleration: Array | None,
    time: float | None,
    relative_to: Frame | None,
    wrench: Array | None,
    force_axes: Array,
    task_quat_xyzw: Array | None,
) -> None:
    mover.check(Event.CARTESIAN)
    group, now, press = mover.group, supervisor.whole.tick.time, None
    if time is not None:
        # A wrench acts on arrival, so it must not come long before its pose.
        lead = MAX_SETPOINT_LEAD if wrench is None else MAX_WRENCH_LEAD
        time = checked_setpoint_time(time, now, lead)
    if wrench is not None:
        press = checked_press(supervisor.whole.robot, group, wrench, force_axes, task_quat_xyzw)
    if relative_to is not None:
        goal = goal_of(group, pose, relative_to, streamed_pose)
        pose = np.concatenate((goal.position, goal.quat_xyzw))
    mover.follow_stream(Source.STREAM)
    mover.gripper_plan = None
    accept_setpoint(
        group.core.array,
        group.index,
        time or 0.0,
        pose,
        _NOTHING if twist is None else twist,
        _NOTHING if acceleration is None else acceleration,
        time is not None,
        twist is not None,
        acceleration is not None,
    )
    if press is not None:
        start_press(group, *press)
    else:
        mover.steering.end_press()


@handles(commands.ServoTwist)
def servo_twist(_: Supervisor, mover: Mover, twist: Array, frame: TwistFrame) -> None:
    mover.check(Event.CARTESIAN)
    if frame == "tool":
        twist = (twist.reshape(2, 3) @ mover.group.task.rotation.T).ravel()
    mover.follow_stream(Source.TWIST)
    accept_twist(mover.group.core.array, mover.group.index, twist)


@handles(commands.ServoChunk)
def servo_chunk(
    supervisor: Supervisor, mover: Mover, times: Array, poses: Array, gripper_widths: Array | None
) -> None:
    mover.check(Event.CARTESIAN)
    check_chunk_time(times, supervisor.whole.tick.time)
    widths = gripper_plan(mover.group, times, gripper_widths)
    mover.follow_stream(Source.STREAM)
    mover.steering.end_press()
    accept_chunk(mover.group.core.array, mover.group.index, times, poses)
    follow_gripper_plan(mover, widths)


@handles(commands.FollowTool)
def follow_tool(_: Supervisor, mover: Mover, arm: str) -> None:
    raise Refused(
        "Only a rolling base follows a tool. Send this to the group base of a robot with [base].",
        code="not_a_base",
    )


def _carried(group: GroupView, places: Array) -> Array:
    """A copy of positions or poses, for the walls to judge. A base that follows the tool brings
    those along, so then only the height counts."""
    places = places.copy()
    if is_followed(group):
        places[..., :2] = group.control.reference.position[:2]
    return places


def _beyond(group: GroupView, what: str, position: Array, wall: int) -> Refused:
    return Refused(
        f"{what} {position.round(4).tolist()} is beyond limits.{wall_key(group, wall)}. "
        "Choose one inside, or change the robot file.",
        code="outside_limits",
    )
