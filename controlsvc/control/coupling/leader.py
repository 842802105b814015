"""The leader's law: light under a hand, at rest without one, firm where the follower is held."""

from controlsvc.control.algebra import add_product, clamp, clamp6, displacement, placement
from controlsvc.control.coupling.pair import Feel, Lead
from controlsvc.control.coupling.reflection import friction_under, within
from controlsvc.control.coupling.smoothing import derive
from controlsvc.control.task import Task, add_joint_motion, on_task_axes
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel

# More of either makes a geared arm swing under a firm hand, or with more delay.
_LIGHTENING, _ACCELERATION_LAG = 0.5, 0.04  # of its inertia; [s]
_CARRIED = 0.75  # of its friction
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
        feel.last_q[i] = lead.q[i]
        feel.velocity[i] += min(dt / _SLIDING_LAG, 1.0) * (qd - feel.velocity[i])
        felt = given.push[i] = _without_work(feel, i, -feel.share * feel.pull[i], qd, moved)
        given.support[i] = _against_friction(feel, tree, i, felt, qd, moved)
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
    add_product(dynamics.mass, feel.scratch, dynamics.count, given.support)
    if dragged:
        _add_drag(feel, lead, tree, task)


@kernel
def _without_work(feel: Feel, i: int, torque: float, qd: float, moved: float) -> float:
    """What is felt of `torque`. It fades as it moves joint `i`, so that a wall does not throw a
    leader that is let go, and a load in the follower's hand does not sink it."""
    feel.relief[i] = within(feel.relief[i] + _RELIEF * feel.spring.stiffness[i] * moved, torque)
    left = torque - feel.relief[i]
    return float(left - within(feel.spring.damping[i] * qd, left))


@kernel
def _against_friction(
    feel: Feel, tree: Tree, i: int, felt: float, qd: float, moved: float
) -> float:
    """Leave joint `i` as much friction as holds the error of its model, and add what that lacks."""
    friction, spring, velocity = tree.tuning.friction, feel.spring, feel.velocity[i]
    dry, doubt = friction_under(tree, i, felt), feel.doubt * abs(tree.dynamics.bias[i])
    added = max(doubt - dry - _LEANING * abs(felt), 0.0)
    feel.brake[i] = clamp(feel.brake[i] + _BRAKE * spring.stiffness[i] * moved, -added, added)
    braking = clamp(feel.brake[i] + spring.damping[i] * qd, -added, added)

    known = dry - (1.0 - _LEARNT) * tree.gears.learns * (dry - friction.unloaded[i])
    most = clamp(known - doubt, 0.0, _CARRIED * known)
    slope = min(most / _SLIDING, _STEEPEST * spring.damping[i])
    carried = slope * (velocity - clamp(velocity, -_STILL, _STILL))
    feel.way[i] = clamp(feel.way[i] + moved / _TURNING, -1.0, 1.0)
    carried += feel.way[i] * min(_LEANING * abs(felt), most)
    return float(clamp(carried, -most, most) + _CARRIED * friction.viscous[i] * qd - braking)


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
