"""A stream of joint positions: its target, and the reference that follows it within the limits."""

from controlsvc.control.algebra import approach_speed, clamp, to_task
from controlsvc.control.barriers.contact import joint_spring_reach
from controlsvc.control.group import GroupControl
from controlsvc.control.references.follower import (
    TARGET_BRAKING,
    accelerate,
    closing,
    is_smooth,
    is_worth_finishing,
    leashed,
)
from controlsvc.control.references.motion import JointMotion, brake_joints
from controlsvc.control.references.stream import stream_target
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import SHORTEST_RAMP, TORQUE_RATE_SHARE
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import Vector, dot, norm, sub
from controlsvc.pose import Array


@kernel
def advance_joint_stream(
    tree: Tree, group: GroupControl, task: Task, now: float, dt: float
) -> float:
    """Move the target and the reference of the group's joints on. Returns how far [m] the reference
    is from an exact target, with angles times their lever."""
    exact = _advance_target(tree, group, now, dt)
    reference, target, tuning = tree.joint_reference, tree.joint_target, tree.tuning
    wanted, ahead, gain = tree.effort.joints, tree.effort.more_joints, group.tuning.follow_gain
    count, smooth, behind = tree.dynamics.count, exact, 0.0
    for i in range(count):
        wanted[i] = 0.0
        if not group.owns[i]:
            continue
        speed, most = group.joint_space.speed[i], group.joint_space.acceleration[i]
        change = target.qd[i] - reference.qd[i]
        q = reference.q[i] = reference.q[i] + (reference.qd[i] + 0.5 * reference.qdd[i] * dt) * dt
        reference.qd[i] = clamp(reference.qd[i] + reference.qdd[i] * dt, -speed, speed)
        lower, upper = tree.range.lower[i], tree.range.upper[i]
        goal = clamp(target.q[i], lower, upper)
        inside, error = goal == target.q[i], _along(goal - q)
        free = (target.qd[i] if inside else 0.0) + closing(error, gain, most)[0]
        leash = joint_spring_reach(tuning, i) if group.spring else 0.0
        velocity = leashed(_along(free), _along(q - tree.dynamics.q[i]), leash, speed, gain)[0]
        falling, rising = speed_toward_end(tree, i, q - lower), speed_toward_end(tree, i, upper - q)
        wanted[i] = clamp(velocity, -falling, rising)
        unhindered = inside and wanted[i] == free
        ahead[i] = target.qdd[i] if unhindered else 0.0
        smooth &= unhindered and is_smooth(error, _along(change), _along(ahead[i]), most, dt)
        behind = max(behind, tuning.joint_lever[i] * abs(error[0]))
        group.beyond_ends |= int(not inside) << i
    share = share_of_speed(tree, group, task, wanted)
    for i in range(count):
        if group.owns[i] and smooth and share == 1.0:
            _copy_joint(target, reference, i)
        elif group.owns[i]:
            before, lag = _along(reference.qdd[i]), _along(share * wanted[i] - reference.qd[i])
            most, forward = group.joint_space.acceleration[i], _along(ahead[i] * (share == 1.0))
            reference.qdd[i] = accelerate(before, forward, lag, gain, most, _jerk(tree, i), dt)[0]
    return behind if exact else 0.0


@kernel
def share_of_speed(tree: Tree, group: GroupControl, task: Task, wanted: Array) -> float:
    """Of the reference's `wanted` velocities (n,), that the tool's limits and its lag allow."""
    count, reference, gain = tree.dynamics.count, tree.joint_reference, group.tuning.follow_gain
    linear, angular = to_task(task.jacobian, wanted, count)
    share = min(group.tuning.speed[0] / norm(linear), group.tuning.speed[1] / norm(angular), 1.0)
    if not group.spring:  # or strong joints would go on, and fold a weak one that is held back
        lead = to_task(task.jacobian, reference.q, count)[0]
        lead = sub(lead, to_task(task.jacobian, tree.dynamics.q, count)[0])
        most = max(group.tuning.speed[0] - gain * norm(lead), 0.0) * norm(lead)
        share = min(share, most / dot(linear, lead)) if dot(linear, lead) > most else share
    return float(share)


@kernel
def _advance_target(tree: Tree, group: GroupControl, now: float, dt: float) -> bool:
    """Write the target for now, and return whether it is exact."""
    target, reference, stream = tree.joint_target, tree.joint_reference, group.stream
    count, live = tree.dynamics.count, stream_target(stream, group.joint_space, now)
    further = speed = 0.0
    for i in range(count):
        if group.owns[i] and (live or not stream.coasts):
            knot, lever = stream.present, tree.tuning.joint_lever[i]
            target.q[i], target.qd[i] = knot.place[i], knot.velocity[i]
            target.qdd[i] = knot.acceleration[i]
            further = max(further, lever * abs(target.q[i] - reference.q[i]))
            speed = max(speed, lever * abs(reference.qd[i]))
    if live:
        return stream.timed
    stream.coasts, braking = True, tree.effort.joints
    for i in range(count):
        braking[i] = TARGET_BRAKING * group.joint_space.acceleration[i]
        if group.owns[i] and not is_worth_finishing(further, speed):
            _copy_joint(reference, target, i)
    brake_joints(target, group.owns, count, braking, dt)
    return False


@kernel
def _jerk(tree: Tree, i: int) -> float:
    """What the torque-rate limit allows joint `i` in this posture, if all joints had as much."""
    tuning, inertia = tree.tuning, 0.0
    for j in range(tree.dynamics.count):
        inertia += abs(tree.dynamics.mass[i, j])
    easy = TORQUE_RATE_SHARE * tuning.max_torque_rate[i] / inertia
    return float(min(tuning.max_acceleration[i] / SHORTEST_RAMP, easy))


@kernel
def speed_toward_end(tree: Tree, i: int, distance: float) -> float:
    """The speed toward an end that is `distance` away, short of what its barrier allows."""
    return approach_speed(distance, 0.5 * tree.tuning.barrier_gain, tree.tuning.joint_braking[i])[0]


@kernel
def _copy_joint(source: JointMotion, out: JointMotion, i: int) -> None:
    out.q[i], out.qd[i], out.qdd[i] = source.q[i], source.qd[i], source.qdd[i]


@kernel
def _along(value: float) -> Vector:
    return value, 0.0, 0.0
