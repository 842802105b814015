"""The leader's law: light under a hand, at rest without one, firm where the follower is held."""

from controlsvc.control.algebra import (
    add_to_joints,
    clamp,
    clamp6,
    displacement,
    placement,
)
from controlsvc.control.coupling.follower import friction_under
from controlsvc.control.coupling.pair import Feel, Pair, Spring
from controlsvc.control.coupling.target import derive_acceleration
from controlsvc.control.estimation.gears import LEAD
from controlsvc.control.task import Task, add_joint_motion, on_task_axes, tool_wrench
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import dot6, load6
from controlsvc.mechanics.vectors import scale
from controlsvc.pose import Array

_CARRIED, _SLIDING = 0.65, 0.03  # of its friction; from [rad/s]
_DAMPING = 1.5  # [1/s]
_LIMIT_SHARE = 0.8  # of the follower's spring, that is felt at a limit
_FIRMING, _SOFTENING = 0.1, 0.3  # [s] to that share, and back
# Shares of the leader's spring.
_RELIEF, _BRAKE, _DRAG = 0.06, 0.4, (0.5, 0.7)
_LONGEST_DRAG = 0.05, 0.3  # [m, rad]


@kernel
def weigh_feedback(feel: Feel, feedback: float, limited: bool, dt: float) -> None:
    """Write `feel.share`. A follower that is `limited` is felt firmly at any `feedback`."""
    change = dt / _FIRMING if limited else -dt / _SOFTENING
    feel.at_limit = clamp(feel.at_limit + change, 0.0, 1.0) if feedback else 0.0
    feel.share = min(feedback + feel.at_limit * max(_LIMIT_SHARE - feedback, 0.0), feel.bearable)


@kernel
def reflect_tool(pair: Pair, leader: Task, follower: Task) -> None:
    """Turn `pair.pull` and `pair.slip` into the leader's torques for the same wrenches."""
    pull, slip = tool_wrench(follower, pair.pull), tool_wrench(follower, pair.slip)
    pair.pull[:] = 0.0
    pair.slip[:] = 0.0
    add_to_joints(leader.jacobian, pull, leader.count, pair.pull)
    add_to_joints(leader.jacobian, slip, leader.count, pair.slip)


@kernel
def bearable_share(pair: Pair, leader: Task, follower: Task) -> float:
    """Of the follower's damper, the most that meets no joint of the leader harder than its own."""
    share = 1.0
    for i in range(leader.count):
        motion, felt = load6(leader.jacobian[:, i]), 0.0
        asked = scale(motion[0], pair.mapping.scale), motion[1]
        for j in range(follower.count):
            row = load6(follower.inverse[:, j])
            felt += pair.follower_spring.damping[j] * abs(dot6(row, motion) * dot6(row, asked))
        share = min(share, pair.knobs[3] * pair.leader_spring.damping[i] / felt)
    return share


@kernel
def leader_law(pair: Pair, tree: Tree, task: Task, now: float, dt: float) -> None:
    """Write `tree.given`, with `pair.pull` and `pair.slip` as the leader's torques."""
    feel, spring, given, dynamics = pair.feel, pair.leader_spring, tree.given, tree.dynamics
    count = dynamics.count
    rough, smooth = feel.rough_acceleration, feel.acceleration
    derive_acceleration(pair.source.qd, feel.last_velocity, rough, smooth, count, dt)
    for i in range(count):
        qd, moved = pair.source.qd[i], pair.source.q[i] - feel.last_q[i]
        feel.last_q[i] = pair.source.q[i]
        felt = _without_work(feel, spring, i, -feel.share * pair.pull[i], qd, moved)
        given.push[i] = felt
        haste = abs(qd) / tree.tuning.max_velocity[i]
        firmness = max(feel.share, pair.knobs[4], min(3.0 * haste - 1.5, 1.0))
        given.damping[i] = firmness * tree.tuning.firm_damping[i]
        given.support[i] = _against_friction(feel, spring, tree, i, qd, felt, moved, pair.knobs)
        given.support[i] -= feel.share * pair.slip[i]
        given.support[i] += given.damping[i] * (qd - dynamics.qd[i])  # what the drive damps toward
        given.support[i] += pair.knobs[0] * given.damping[i] * LEAD * tree.tuning.period * smooth[i]
        given.acceleration[i] = pair.knobs[1] * smooth[i] - pair.knobs[6] * qd
    if now < feel.drag_until:
        _add_drag(feel, spring, tree, task, pair.joints)


@kernel
def _without_work(
    feel: Feel, spring: Spring, i: int, torque: float, qd: float, moved: float
) -> float:
    """What is felt of `torque`. It fades as it moves joint `i`, so that a wall does not throw a
    leader that is let go, and a load in the follower's hand does not sink it."""
    relief = feel.relief[i] + _RELIEF * spring.stiffness[i] * moved
    feel.relief[i] = _within(relief, torque)
    left = torque - feel.relief[i]
    return float(left - _within(spring.damping[i] * qd, left))


@kernel
def _against_friction(
    feel: Feel,
    spring: Spring,
    tree: Tree,
    i: int,
    qd: float,
    felt: float,
    moved: float,
    knobs: Array,
) -> float:
    """Leave joint `i` as much friction as holds the error of its model, and add what that lacks."""
    friction = tree.tuning.friction
    dry, doubt = friction_under(tree, i, felt), feel.doubt * abs(tree.dynamics.bias[i])
    added = max(doubt - dry - 0.5 * abs(felt), 0.0)
    feel.brake[i] = clamp(feel.brake[i] + _BRAKE * spring.stiffness[i] * moved, -added, added)
    known = dry - knobs[5] * tree.gears.learns * (dry - friction.unloaded[i])
    carried = clamp(known - doubt, 0.0, _CARRIED * known)
    sliding = qd - clamp(qd, -knobs[14], knobs[14])
    led = min(carried / _SLIDING, knobs[2] * spring.damping[i]) * sliding - knobs[13] * felt
    carried = clamp(led, -carried, carried)
    carried += _CARRIED * friction.viscous[i] * qd
    return float(carried - clamp(feel.brake[i] + spring.damping[i] * qd, -added, added))


@kernel
def _add_drag(feel: Feel, spring: Spring, tree: Tree, task: Task, way: Array) -> None:
    error = on_task_axes(task, displacement(placement(task), placement(feel.drag)))
    way[:] = 0.0
    add_joint_motion(task, clamp6(error, _LONGEST_DRAG[0], _LONGEST_DRAG[1]), way)
    for i in range(tree.dynamics.count):
        tree.given.push[i] += _DRAG[0] * spring.stiffness[i] * way[i]
        tree.given.support[i] -= _DRAG[1] * spring.damping[i] * tree.dynamics.qd[i]
        # The drive must do the damping: from the loop, so much makes a light wrist ring.
        tree.given.damping[i] = tree.tuning.firm_damping[i]


@kernel
def _within(value: float, bound: float) -> float:
    """`value`, between zero and `bound`."""
    return clamp(value, min(bound, 0.0), max(bound, 0.0))
