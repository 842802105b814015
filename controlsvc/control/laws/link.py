"""The law of a link's task, which gets only the motion that the tasks above it leave."""

from controlsvc.control.algebra import (
    add_product,
    approach_speed,
    clamp6,
    sub6,
    times6,
    to_task,
)
from controlsvc.control.barriers.contact import allowed_share
from controlsvc.control.calming import keep_calm
from controlsvc.control.group import GroupControl
from controlsvc.control.laws.cartesian import velocity_error
from controlsvc.control.references.advance import is_settled
from controlsvc.control.task import Task, add_joint_motion
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import LEVER
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import Spatial, add6, load6, scale6
from controlsvc.pose import Array

# [m] of error that counts. What cannot be had of it bends the way to the rest, like a gain.
_FURTHEST = 0.05
# A barrier would take from the tools too, so the task keeps well clear of the joints' limits.
_SPEED_SHARE, _CLEARANCE = 0.5, 0.004  # of a joint's limit; [m], as `joint_lever` counts


@kernel
def link_law(tree: Tree, control: GroupControl, task: Task) -> None:
    """Make the link a damped unit mass along what is left of its axes, as near as it can come."""
    effort, count, tuning, reference = tree.effort, task.count, control.tuning, control.reference
    keep_calm(tuning, tree.tuning)
    omega, joints, push = tuning.bandwidth, effort.joints, control.push
    error = _attainable(task, clamp6(load6(control.error), _FURTHEST, _FURTHEST / LEVER))
    control.settled = is_settled(control, error)
    closing = scale6(clamp6(error, tuning.max_error[0], tuning.max_error[1]), 0.5 * omega)
    above = to_task(task.jacobian, effort.velocity, count)
    missing = sub6(add6(load6(reference.twist), closing), above)
    joints[:count] = 0.0
    add_joint_motion(task, missing, joints)
    share = _allowed_share(tree, joints)
    add_joint_motion(task, scale6(missing, share), effort.velocity)

    wanted = add6(above, scale6(_attainable(task, missing), share))
    lag, stray = velocity_error(task, wanted, wanted)
    present = add6(to_task(task.jacobian, effort.acceleration, count), load6(task.drift))
    forward = scale6(sub6(load6(reference.acceleration), present), share)
    _to_joints(tree, task, sub6(forward, scale6(stray, 2.0 * omega)), joints)
    for i in range(count):
        effort.acceleration[i] += joints[i]

    _to_joints(tree, task, scale6(lag, 2.0 * omega), joints)
    for i in range(count):
        lagging = joints[i] / (2.0 * omega)
        effort.lagging[i] += lagging
        push[i] = tree.tuning.drive_damping[i] * lagging
    add_product(tree.dynamics.mass, joints, count, push)
    control.push_share = allowed_share(task, push, tuning, tree.tuning)
    for i in range(count):
        effort.support[i] += control.push_share * push[i]


@kernel
def _to_joints(tree: Tree, task: Task, acceleration: Spatial, out: Array) -> None:
    """Write the joints' acceleration for it into `out` (n,), scaled down to their limits.

    Near a conflict it grows without bound, and would outrun the torque-rate limit.
    """
    excess, out[: task.count] = 1.0, 0.0
    add_joint_motion(task, acceleration, out)
    for i in range(task.count):
        excess = max(excess, abs(out[i]) / tree.tuning.max_acceleration[i])
    for i in range(task.count):
        out[i] /= excess


@kernel
def _attainable(task: Task, motion: Spatial) -> Spatial:
    return times6(task.mobility, times6(task.inertia, motion))


@kernel
def _allowed_share(tree: Tree, added: Array) -> float:
    """How much of the joint velocity `added` (n,) fits beside what is already wanted."""
    tuning, share = tree.tuning, 1.0
    for i in range(tree.dynamics.count):
        q, way = tree.dynamics.q[i], 1.0 if added[i] > 0.0 else -1.0
        distance = tree.range.upper[i] - q if way > 0.0 else q - tree.range.lower[i]
        distance -= _CLEARANCE / tuning.joint_lever[i]
        braking = _SPEED_SHARE * tuning.joint_braking[i]
        most = approach_speed(distance, 0.25 * tuning.barrier_gain, braking)[0]
        room = min(most, _SPEED_SHARE * tuning.max_velocity[i]) - way * tree.effort.velocity[i]
        # A joint that the task hardly moves has no say.
        share = min(share, (max(room, 0.0) + 1e-3) / abs(added[i]))
    return share
