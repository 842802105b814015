"""What a leader asks of its follower, as a target for the follower's joints."""

from controlsvc.control.algebra import (
    clamp,
    clamp_length,
    displaced,
    displacement,
    placement,
    store_placement,
    sub6,
    to_task,
)
from controlsvc.control.coupling.pair import Lead, Mapping
from controlsvc.control.coupling.smoothing import derive
from controlsvc.control.dynamics import try_posture
from controlsvc.control.group import GroupControl
from controlsvc.control.references.follower import TARGET_BRAKING
from controlsvc.control.references.motion import brake_joints
from controlsvc.control.task import Task, add_joint_motion, invert, on_task_axes
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import LEVER
from controlsvc.control.walls import Walls, inside_walls
from controlsvc.jit import kernel
from controlsvc.mechanics.kinematics import frame_pose
from controlsvc.mechanics.spatial import load6, scale6, store6
from controlsvc.mechanics.vectors import add, load, load_matrix, multiply, norm, scale, sub
from controlsvc.pose import Array

_APPROACH_SPEED = 0.3  # [rad/s] of the joint that has furthest to go
_APPROACH_RAMP, _ARRIVING = 0.3, 0.02  # [s] to that speed and from it; [rad/s] at the end
_ACCELERATION_LAG = 0.028  # [s]
_LONGEST_STEP = 0.12  # [rad] over which the Jacobian is trusted
_INTO_WALLS = 0.02  # [m] that a tool is asked beyond its limits, for the hand to feel them
_RETURNING = 0.15  # of the way to the posture


@kernel
def ask_joints(mapping: Mapping, tree: Tree, task: Task, lead: Lead, dt: float) -> bool:
    """Returns whether it still approaches."""
    target, count, furthest = (
        tree.joint_target,
        tree.dynamics.count,
        _largest(tree, mapping.closing),
    )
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
    mapping: Mapping,
    tree: Tree,
    task: Task,
    walls: Walls,
    lead: Lead,
    leader: Task,
    estimate: Array,
) -> None:
    """One step of inverse kinematics from where the follower is. What that leaves free, as the
    bend of an elbow at full stretch, is drawn back to `mapping.posture`.

    `leader` is the leader's tool with its joints at `estimate` (n,).
    """
    target, count = tree.joint_target, tree.dynamics.count
    seen = to_task(leader.jacobian, lead.q, leader.count)
    at = displaced(placement(leader), sub6(seen, to_task(leader.jacobian, estimate, leader.count)))
    twist = to_task(leader.jacobian, lead.qd, leader.count)
    position = add(load(mapping.origin), scale(at[0], mapping.scale))
    rotation, inside = multiply(at[1], load_matrix(mapping.turn)), inside_walls(walls, position)
    store_placement(mapping.asked, (position, rotation))
    beyond = sub(position, inside)
    pose = add(inside, clamp_length(beyond, _INTO_WALLS)), rotation
    heeded = min(_INTO_WALLS / norm(beyond), 1.0)  # of the leader's velocity
    step, drawn, here = tree.effort.joints, tree.effort.more_joints, tree.dynamics.q
    step[:], target.qd[:], task = 0.0, 0.0, _wary_of_singularities(mapping.tool, task)
    add_joint_motion(task, on_task_axes(task, displacement(placement(task), pose)), step)
    twist = on_task_axes(task, (scale(twist[0], mapping.scale), twist[1]))
    add_joint_motion(task, twist, target.qd)
    share = min(_LONGEST_STEP / _largest(tree, step), 1.0)
    for i in range(count):
        back = _RETURNING * (mapping.posture[i] - here[i])
        drawn[i] = clamp(back, -_LONGEST_STEP, _LONGEST_STEP) * LEVER / tree.tuning.joint_lever[i]
        target.q[i], target.qd[i] = (
            here[i] + share * step[i] + drawn[i],
            heeded * share**2 * target.qd[i],
        )
    add_joint_motion(task, scale6(to_task(task.jacobian, drawn, count), -1.0), target.q)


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
def _wary_of_singularities(tool: Task, task: Task) -> Task:
    """Invert `task` anew in `tool`."""
    store_placement(tool, placement(task))
    for i in range(task.count):
        store6(tool.jacobian[:, i], load6(task.jacobian[:, i]))
        store6(tool.response[:, i], load6(task.response[:, i]))
    invert(tool)
    return tool


@kernel
def _place_asked(mapping: Mapping, tree: Tree, task: Task) -> None:
    bodies = mapping.bodies[: tree.dynamics.members]
    try_posture(tree.dynamics, tree.joint_target.q, bodies)
    store_placement(mapping.asked, frame_pose(bodies, task.frame))


@kernel
def _largest(tree: Tree, way: Array) -> float:
    """[rad] of the joint that has furthest to go; a slide counts by `LEVER`."""
    largest = 0.0
    for i in range(tree.dynamics.count):
        largest = max(largest, abs(way[i]) * tree.tuning.joint_lever[i] / LEVER)
    return largest
