"""Keeps open the gaps that the survey has found: a row for each that may need braking."""

import math

from controlsvc.collision.geometry import add_gradient
from controlsvc.collision.survey import Approach, Lookout
from controlsvc.control.barriers.table import SOFT, append_row, approach
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.mechanics.records import BASE
from controlsvc.mechanics.spatial import ZERO6, Spatial, load6, motion_at
from controlsvc.mechanics.vectors import Vector, add, cross, dot, load, scale, sub
from controlsvc.names import Limit
from controlsvc.pose import Array

_TORQUE_SHARE = 0.7  # of what a joint has to spare, that braking counts on
_BRAKING_SHARE = 0.7  # of what the closing joints could do: the torque takes time to turn round
_FEEBLEST = 0.05  # of its acceleration limit, for a joint that has no torque to spare
_FIRMER = 2.0  # as at a wall
_SHORTEST_LEVER = 0.002  # [m]
_DEEPEST = 0.01  # [m] within its margin, beyond which a pair is not parted any faster
_OVERTAKEN = 0.03  # [m] likewise: an obstacle has hit the arm, or is not where it is said to be
_NUDGE = 0.3  # [m/s²]: no less counts as a push
_DRIFT_SHARE = 0.5  # of the acceleration that the joints can give a gap
_FLEEING = 0.6  # of the limits on speed
_CREEPING = 0.05  # [rad/s]


@kernel
def look_ahead(tree: Tree, lookout: Lookout) -> None:
    """Write its `brakes` and its `horizon`."""
    dynamics, tuning, stopping = tree.dynamics, tree.tuning, 0.0
    for i in range(dynamics.count):
        borne, qd = dynamics.bias[i] - tree.observer.usual[i], dynamics.qd[i]
        for rising in range(2):
            spare = tuning.max_torque[i] + (borne if rising else -borne)
            able = min(_TORQUE_SHARE * spare / dynamics.mass[i, i], tuning.joint_braking[i])
            able = max(able, _FEEBLEST * tuning.max_acceleration[i])
            lookout.brakes[i, rising] = _BRAKING_SHARE * able
        stopping = max(stopping, abs(qd) / lookout.brakes[i, int(qd > 0.0)])
    lookout.horizon = stopping + 2.0 / tuning.barrier_gain


@kernel
def bound_clearances(tree: Tree, lookout: Lookout, fastest: float, most_braking: float) -> bool:
    """`fastest` [m/s] and `most_braking` [m/s²] are what its tools may do. Returns whether the
    wanted torque would close any gap too fast."""
    deflects = False
    for each in lookout.approaches[: lookout.count]:
        _bound(tree, each, lookout.brakes, fastest, most_braking)
        deflects |= each.entry >= 0 and tree.barriers.most[each.entry] < 0.0
    return deflects


@kernel
def _bound(tree: Tree, gap: Approach, brakes: Array, fastest: float, most_braking: float) -> None:
    table, dynamics, tuning = tree.barriers, tree.dynamics, tree.tuning
    factors, point, direction = table.response, load(gap.point), load(gap.direction)
    factors[: dynamics.count] = 0.0
    velocity, acceleration = _carried(dynamics, gap, gap.link, 1.0, factors)
    other, other_acceleration = _carried(dynamics, gap, gap.other_link, -1.0, factors)
    relative = sub(motion_at(velocity, point)[0], motion_at(other, point)[0])
    # As seen from the other link, which may turn.
    drift = sub(sub(acceleration, other_acceleration), scale(cross(other[1], relative), 2.0))
    wanted, closing = 0.0, dot(relative, direction)

    lever = weights = braking = fleeing = strongest = 0.0
    for i in range(dynamics.count):
        factor = factors[i] if tree.observer.present[i] else 0.0
        # Each joint that closes the gap must stop by itself: a wrist cannot make up for a shoulder.
        weight = max(factor * dynamics.qd[i], 0.0) + _CREEPING * abs(factor)
        braking += weight * abs(factor) * brakes[i, int(factor > 0.0)]
        weights, lever = weights + weight, lever + abs(factor)
        fleeing += abs(factor) * tuning.max_velocity[i]
        strongest += abs(factor) * tuning.max_acceleration[i]
        wanted += factor * table.acceleration[i]
    if lever < _SHORTEST_LEVER:
        return
    # The gap's direction turns too. Where the joints hardly change a gap, that is all of its drift.
    wanted += min(dot(drift, direction), _DRIFT_SHARE * strongest)
    gain, braking = tuning.barrier_gain, min(braking / weights, most_braking)
    firmness, room = gain * (_FIRMER if table.unled else 1.0), max(gap.room, -_DEEPEST)
    most = approach(room, closing + gap.oncoming, gain, firmness, braking)
    still = approach(max(room, 0.0), closing, gain, firmness, braking)
    # No more is asked than the joints can do. An obstacle may come faster than they can yield.
    outrun = firmness * (-_FLEEING * min(fleeing, fastest) - closing)
    most, still = max(most, outrun, -2.0 * strongest), max(still, -2.0 * strongest)
    if gap.of_obstacle:
        hardest = still if gap.room < -_OVERTAKEN else -min(strongest, 2.0 * most_braking)
        most = max(most, min(hardest, still))
    # A bound that the wanted torque is far from counts too: the others may turn the arm toward it.
    gap.entry = table.entries
    start = append_row(table, -math.inf, most - wanted, SOFT, Limit.CLEARANCE, tree.first_group)
    for i in range(dynamics.count):
        table.rows[start + i] = factors[i] if tree.observer.present[i] else 0.0
    if gap.of_obstacle and most < still - _NUDGE:
        table.pushes[gap.entry], table.pushed = still - most, True


@kernel
def _carried(
    dynamics: Dynamics, gap: Approach, link: int, sign: float, factors: Array
) -> tuple[Spatial, Vector]:
    """The twist of the robot's `link`, and J̇q̇ of its point at the gap. Adds J along the gap."""
    if link == BASE:
        return ZERO6, ZERO6[0]
    i, point, way = link - dynamics.first, load(gap.point), scale(load(gap.direction), sign)
    add_gradient(dynamics.links[:], dynamics.bodies[:], i, point, way, factors)
    twist = load6(dynamics.bodies[i].velocity)
    linear = motion_at(load6(dynamics.bodies[i].acceleration), point)[0]
    return twist, add(linear, cross(twist[1], motion_at(twist, point)[0]))
