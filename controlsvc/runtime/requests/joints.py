"""The commands that move an arm in joint space, or give it torques."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from controlsvc.control.group import Activity, Source
from controlsvc.control.tuning import LEVER
from controlsvc.errors import Refused
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.goals import check_within_range
from controlsvc.runtime.intake import accept_joint_chunk, accept_joint_setpoint
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.paths import JointPath, JointSet
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.requests.grippers import follow_gripper_plan, gripper_plan
from controlsvc.runtime.requests.timing import check_chunk_time, checked_setpoint_time
from controlsvc.runtime.supervisor import Supervisor

_FAR_OUT = math.pi * LEVER  # [m] beyond a limit, as `joint_lever` counts: such are no radians


@handles(commands.MoveJoints)
def move_joints(
    supervisor: Supervisor,
    movers: list[Mover],
    q: Array,
    speed: float | None,
    timeout: float | None,
    detour: bool,
) -> None:
    _check(movers, Event.JOINT)
    plan = supervisor.whole.plan_of(movers)
    check_within_range(supervisor.whole.assembly, plan.joints, q)
    _begin_move(movers, supervisor.whole.plan_move(movers, q, speed, detour), timeout)


@handles(commands.FollowTrajectory)
def follow_trajectory(
    supervisor: Supervisor,
    movers: list[Mover],
    times: Array,
    qs: Array,
    qds: Array | None,
    first: int,
    more: bool,
) -> None:
    _check(movers, Event.JOINT)
    trajectory = supervisor.whole.trajectory_of(movers)
    points = trajectory.upload.add(first, times, qs, qds, more)
    if not more:
        trajectory.start(points)
        _begin_move(movers, trajectory.paths, None)


@handles(commands.ServoJoints)
def servo_joints(
    supervisor: Supervisor,
    movers: list[Mover],
    q: Array,
    qd: Array | None,
    qdd: Array | None,
    time: float | None,
) -> None:
    _check(movers, Event.JOINT)
    plan = supervisor.whole.plan_of(movers)
    if time is not None:
        time = checked_setpoint_time(time, supervisor.whole.tick.time)
    _check_plausible(supervisor, plan, "q", q)
    for mover, path in _streaming(movers, plan.paths, Activity.JOINT):
        mover.gripper_plan = None
        accept_joint_setpoint(
            mover.group.core.array,
            mover.group.in_tree,
            mover.group.index,
            path.own,
            path.columns,
            time or 0.0,
            q,
            q if qd is None else qd,
            q if qdd is None else qdd,
            time is not None,
            qd is not None,
            qdd is not None,
        )


@handles(commands.ServoJointChunk)
def servo_joint_chunk(
    supervisor: Supervisor,
    movers: list[Mover],
    times: Array,
    qs: Array,
    gripper_widths: Array | None,
) -> None:
    _check(movers, Event.JOINT)
    plan = supervisor.whole.plan_of(movers)
    check_chunk_time(times, supervisor.whole.tick.time)
    _check_plausible(supervisor, plan, "qs", qs)
    if gripper_widths is not None and len(movers) > 1:
        raise Refused(
            "gripper_widths are for one group, and this robot has several. Send each its chunk.",
            code="missing_group",
        )
    widths = gripper_plan(movers[0].group, times, gripper_widths)
    for mover, path in _streaming(movers, plan.paths, Activity.JOINT):
        group = mover.group
        accept_joint_chunk(
            group.core.array, group.in_tree, group.index, path.own, path.columns, times, qs
        )
        follow_gripper_plan(mover, widths)


@handles(commands.ServoTorque)
def servo_torque(supervisor: Supervisor, movers: list[Mover], tau: Array) -> None:
    _check_floating(supervisor, movers, Event.TORQUE)
    for mover, path in _streaming(movers, supervisor.whole.plan_of(movers).paths, Activity.TORQUE):
        mover.torque.take(tau[path.columns] * path.leads)


@handles(commands.ServoExtraTorque)
def servo_extra_torque(supervisor: Supervisor, movers: list[Mover], tau: Array) -> None:
    _check(movers, Event.ASSIST)
    for mover, path in zip(movers, supervisor.whole.plan_of(movers).paths, strict=True):
        mover.extra_torque.take(tau[path.columns] * path.leads)


@handles(commands.Freedrive)
def freedrive(supervisor: Supervisor, movers: list[Mover]) -> None:
    _check_floating(supervisor, movers, Event.FREEDRIVE)
    for mover in movers:
        mover.freedrive()


def _check(movers: list[Mover], event: Event) -> None:
    for mover in movers:
        mover.check(event)


def _check_floating(supervisor: Supervisor, movers: list[Mover], event: Event) -> None:
    _check(movers, event)
    for mover in movers:
        if follower := supervisor.whole.followers.get(mover):
            follower.before_floating()


def _begin_move(movers: list[Mover], paths: Sequence[JointPath], timeout: float | None) -> None:
    for mover, path in zip(movers, paths, strict=True):
        mover.follow_path(path, timeout)
    if len(movers) == 1:
        movers[0].claim_shared_joints()


def _streaming(
    movers: list[Mover], paths: Sequence[JointPath], activity: Activity
) -> Iterator[tuple[Mover, JointPath]]:
    if len(movers) == 1:
        _check_unshared(movers[0])
    for mover in movers:
        mover.follow_stream(Source.STREAM, activity, alone=len(movers) == 1)
    return zip(movers, paths, strict=True)


def _check_unshared(mover: Mover) -> None:
    """Two streams of shared joints would each halt the other at every setpoint."""
    for sibling in () if mover.is_streaming_joints else mover.siblings:
        if sibling.is_streaming_joints:
            raise Refused(
                f"{sibling.group.settings.name} is streaming joints that this group shares. Send "
                "one stream for all joints to the robot itself, or wait until that one has ended.",
                code="wrong_mode",
            )


def _check_plausible(supervisor: Supervisor, plan: JointSet, name: str, q: Array) -> None:
    """A leader arm or a policy may overreach a little, and the joint then waits at its limit."""
    if (astray := np.abs(q - plan.middle) > plan.half_range + _FAR_OUT / plan.levers).any():
        place = tuple(np.argwhere(astray)[0])
        joint = supervisor.whole.robot.joints[plan.joints[place[-1]]]
        raise Refused(
            f"{name} would put {joint.name} at {q[place]:.4g}, far beyond its limits of "
            f"{joint.lower:.4g} to {joint.upper:.4g}. Give radians and metres.",
            code="outside_limits",
        )
