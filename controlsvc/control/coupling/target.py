"""What a leader asks of its follower, as a target for the follower's joints."""

from controlsvc.control.algebra import (
    clamp6,
    displaced,
    displacement,
    placement,
    store_placement,
    sub6,
    to_task,
)
from controlsvc.control.coupling.pair import Lead, Mapping
from controlsvc.control.coupling.smoothing import derive
from controlsvc.control.group import GroupControl
from controlsvc.control.references.follower import TARGET_BRAKING
from controlsvc.control.references.motion import brake_joints
from controlsvc.control.task import Task, add_joint_motion, on_task_axes
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import LEVER
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import add, load, load_matrix, multiply, scale
from controlsvc.pose import Array

_APPROACH_SPEED = 0.3  # [rad/s] of the joint that has furthest to go
_APPROACH_RAMP, _ARRIVING = 0.3, 0.02  # [s] to that speed and from it; [rad/s] at the end
_ACCELERATION_LAG = 0.028  # [s]
_LONGEST_STEP = 0.08, 0.4  # [m, rad] over which the Jacobian is trusted


@kernel
def ask_joints(mapping: Mapping, tree: Tree, task: Task, lead: Lead, dt: float) -> bool:
    """Returns whether it still approaches."""
    target, count, furthest = tree.joint_target, tree.dynamics.count, 0.0
    for i in range(count):
        furthest = max(furthest, abs(mapping.closing[i]) * tree.tuning.joint_lever[i] / LEVER)
    speed = min(mapping.closing_speed + _APPROACH_SPEED * dt / _APPROACH_RAMP, _APPROACH_SPEED)
    speed = mapping.closing_speed = min(speed, _ARRIVING + furthest / _APPROACH_RAMP)
    share = speed * dt / furthest if furthest > speed * dt else 1.0
    for i in range(count):
        step = share * mapping.closing[i]
        mapping.closing[i] -= step
        target.q[i] = lead.q[i] + mapping.kept[i] + mapping.closing[i]
        target.qd[i] = lead.qd[i] - step / dt
    _place_asked(mapping, tree, task)
    return share < 1.0


@kernel
def ask_tool(
    mapping: Mapping, tree: Tree, task: Task, lead: Lead, leader: Task, estimate: Array
) -> None:
    """One step of inverse kinematics from where the follower is. Its spare joints stay.

    `leader` is the leader's tool with its joints at `estimate` (n,).
    """
    target, count = tree.joint_target, tree.dynamics.count
    seen = to_task(leader.jacobian, lead.q, leader.count)
    at = displaced(placement(leader), sub6(seen, to_task(leader.jacobian, estimate, leader.count)))
    twist = to_task(leader.jacobian, lead.qd, leader.count)
    position = add(load(mapping.origin), scale(at[0], mapping.scale))
    pose = position, multiply(at[1], load_matrix(mapping.turn))
    store_placement(mapping.asked, pose)
    for i in range(count):
        target.q[i], target.qd[i] = tree.joint_reference.q[i] - tree.dynamics.q[i], 0.0
    error = clamp6(displacement(placement(task), pose), _LONGEST_STEP[0], _LONGEST_STEP[1])
    error = sub6(error, to_task(task.jacobian, target.q, count))
    add_joint_motion(task, on_task_axes(task, error), target.q)
    add_joint_motion(
        task, on_task_axes(task, (scale(twist[0], mapping.scale), twist[1])), target.qd
    )
    for i in range(count):
        target.q[i] += tree.dynamics.q[i]


@kernel
def ask_rest(mapping: Mapping, tree: Tree, group: GroupControl, task: Task, dt: float) -> None:
    braking = tree.effort.joints
    for i in range(tree.dynamics.count):
        braking[i] = TARGET_BRAKING * tree.tuning.max_acceleration[i]
    brake_joints(tree.joint_target, group.spans, tree.dynamics.count, braking, dt)
    _place_asked(mapping, tree, task)


@kernel
def ask_acceleration(mapping: Mapping, tree: Tree, dt: float) -> None:
    """After `ask_joints` or `ask_tool`."""
    target, count = tree.joint_target, tree.dynamics.count
    derive(mapping.acceleration, target.qd, count, _ACCELERATION_LAG, dt)
    for i in range(count):
        target.qdd[i] = mapping.acceleration.smooth[i]


@kernel
def _place_asked(mapping: Mapping, tree: Tree, task: Task) -> None:
    """To first order."""
    count = tree.dynamics.count
    asked = to_task(task.jacobian, tree.joint_target.q, count)
    way = sub6(asked, to_task(task.jacobian, tree.dynamics.q, count))
    store_placement(mapping.asked, displaced(placement(task), way))
