"""The leader's law: light under a hand, at rest without one, firm where the follower is held."""

from controlsvc.control.algebra import add_product, clamp, clamp6, displacement, placement, within
from controlsvc.control.coupling.pair import Feel, Lead
from controlsvc.control.coupling.reflection import friction_under
from controlsvc.control.coupling.smoothing import derive
from controlsvc.control.task import Task, add_joint_motion, on_task_axes
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import load6
from controlsvc.mechanics.vectors import cross, load, norm

# More of either makes a geared arm swing under a firm hand, or with more delay.
_LIGHTENING, _ACCELERATION_LAG = 0.5, 0.04  # of its inertia; [s]
_CARRIED = 0.75  # of its friction
_STROKE, _RESTING = (0.15, 0.4), 0.3  # [rad] between which that fades; [s] to come back
_BEARING, _HANDLED = 2.0, 0.5  # of a load that it bore; until it has been moved by so many [rad]
_HEAVIEST = 2.5  # [N] of such a load: more is rather a hand, or a gear that sticks
_LEARNT = 0.5  # of friction that was learnt, not identified: the model's error is in it
_STILL, _SLIDING, _SLIDING_LAG = 0.01, 0.03, 0.012  # [rad/s], twice; [s]
_STEEPEST = 5.0  # times its damping, with which the carried friction sets in
_LEANING = 0.5  # of what is felt, up to which friction is carried at rest too
_TURNING = 0.002  # [rad] over which that turns round
_DAMPING, _DRAG_DAMPING = 1.5, 10.0  # [1/s]
_SOFTEST = 0.2  # of the drives' damping, which a hand feels as inertia
_HASTY, _HASTIEST = 0.5, 0.8  # of a joint's speed limit, between which that firms up
# Shares of its own spring.
_RELIEF, _BRAKE, _DRAG = 0.1, 0.4, (0.5, 0.7)
_LONGEST_DRAG = 0.05, 0.3  # [m, rad]


@kernel
def leader_law(feel: Feel, lead: Lead, tree: Tree, task: Task, now: float, dt: float) -> None:
    """Write `tree.given`, after the follower has been reflected."""
    given, dynamics, tuning = tree.given, tree.dynamics, tree.tuning
    dragged = now < feel.drag_until
    derive(feel.acceleration, lead.qd, dynamics.count, _ACCELERATION_LAG, dt)
    for i in range(dynamics.count):
        qd, moved, speeding = lead.qd[i], lead.q[i] - feel.last_q[i], feel.acceleration.smooth[i]
        feel.last_q[i], feel.handled = lead.q[i], feel.handled + abs(moved) * (abs(qd) > _SLIDING)
        feel.velocity[i] += min(dt / _SLIDING_LAG, 1.0) * (qd - feel.velocity[i])
        felt = given.push[i] = _without_work(feel, i, -feel.share * feel.pull[i], qd, moved)
        doubt = feel.doubt * abs(dynamics.bias[i]) + _unhandled_load(feel, tree, task, i)
        doubt *= not dragged  # a virtual hand holds it meanwhile, and is too soft for more friction
        given.support[i] = _against_friction(feel, tree, i, doubt, felt, qd, moved)
        given.support[i] -= feel.share * feel.slip[i]
        haste = (abs(qd) / tuning.max_velocity[i] - _HASTY) / (_HASTIEST - _HASTY)
        firmness = max(feel.share, _SOFTEST, min(haste, 1.0), 1.0 * dragged)
        given.damping[i] = firmness * feel.spring.in_drive[i]
        # The drive is to damp toward the velocity that it will have, not toward the observer's.
        given.support[i] += given.damping[i] * (qd + tuning.period * speeding - dynamics.qd[i])
        given.acceleration[i] = given.velocity[i] = 0.0
        feel.scratch[i] = _LIGHTENING * (1.0 - feel.share**2) * speeding - _DAMPING * qd
        if dragged:  # a virtual hand has no arm to steady it
            feel.scratch[i] = -_DRAG_DAMPING * feel.velocity[i]
    feel.fresh = False
    add_product(dynamics.mass, feel.scratch, dynamics.count, given.support)
    if dragged:
        _add_drag(feel, lead, tree, task)


@kernel
def _without_work(feel: Feel, i: int, torque: float, qd: float, moved: float) -> float:
    """What is felt of `torque`. It fades as it moves joint `i`, so that a wall does not throw a
    leader that is let go, and a load in the follower's hand does not sink it."""
    relief = torque if feel.fresh else feel.relief[i] + _RELIEF * feel.spring.stiffness[i] * moved
    feel.relief[i] = within(relief, torque)
    left = torque - feel.relief[i]
    return float(left - within(feel.spring.damping[i] * qd, left))


@kernel
def _against_friction(
    feel: Feel, tree: Tree, i: int, doubt: float, felt: float, qd: float, moved: float
) -> float:
    """Leave joint `i` as much friction as holds a `doubt` [N m] of its model, or add that."""
    friction, spring, velocity = tree.tuning.friction, feel.spring, feel.velocity[i]
    dry = friction_under(tree, i, felt)
    added = max(doubt - dry - _LEANING * abs(felt), 0.0)
    feel.brake[i] = clamp(feel.brake[i] + _BRAKE * spring.stiffness[i] * moved, -added, added)
    braking = clamp(feel.brake[i] + spring.damping[i] * qd, -added, added)

    known = dry - (1.0 - _LEARNT) * tree.gears.learns * (dry - friction.unloaded[i])
    most = clamp(known - doubt, 0.0, _CARRIED * known)
    slope = min(most / _SLIDING, _STEEPEST * spring.damping[i])
    carried = slope * (velocity - clamp(velocity, -_STILL, _STILL))
    feel.way[i] = clamp(feel.way[i] + moved / _TURNING, -1.0, 1.0)
    carried += feel.way[i] * min(_LEANING * abs(felt), most)
    carried = clamp(carried, -most, most) + _CARRIED * friction.viscous[i] * qd
    return float(_unspent(feel, i, moved, tree.tuning.period) * carried - braking)


@kernel
def _unhandled_load(feel: Feel, tree: Tree, task: Task, i: int) -> float:
    """[N m] with which an undeclared weight could topple joint `i` before a hand has taken it."""
    (linear, axis), down = load6(task.jacobian[:, i]), load(tree.dynamics.gravity)
    tilt = norm(cross(axis, down)) / max(norm(down), 1e-9) if norm(axis) else 1.0
    unhandled = clamp(2.0 - 2.0 * feel.handled / _HANDLED, 0.0, 1.0)
    return float(_BEARING * min(feel.load, _HEAVIEST) * tilt * norm(linear) * unhandled)


@kernel
def _unspent(feel: Feel, i: int, moved: float, period: float) -> float:
    """The share of its friction that joint `i` is still carried through. With less than its file
    says it would drive itself, which only a hand's strokes coming to an end can be told from."""
    velocity, stroke = feel.velocity[i], feel.stroke[i]
    kept = 1.0 - period / _RESTING * (abs(velocity) < _SLIDING)
    stroke = feel.stroke[i] = clamp(kept * stroke + moved, -_STROKE[1], _STROKE[1])
    gone = stroke if velocity > 0.0 else -stroke
    return clamp((_STROKE[1] - gone) / (_STROKE[1] - _STROKE[0]), 0.0, 1.0)


@kernel
def _add_drag(feel: Feel, lead: Lead, tree: Tree, task: Task) -> None:
    error, way = (
        on_task_axes(task, displacement(placement(task), placement(feel.drag))),
        feel.scratch,
    )
    way[:] = 0.0
    add_joint_motion(task, clamp6(error, _LONGEST_DRAG[0], _LONGEST_DRAG[1]), way)
    for i in range(tree.dynamics.count):
        tree.given.push[i] += _DRAG[0] * feel.spring.stiffness[i] * way[i]
        tree.given.support[i] -= _DRAG[1] * feel.spring.damping[i] * lead.qd[i]
