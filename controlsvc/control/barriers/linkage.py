"""Keeps a closed chain from its parallel singularities, and its passive joints in their ranges."""

import math
from typing import Annotated

from controlsvc.control.barriers.table import SOFT, BarrierTable, append_row, approach
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.tuning import LEVER, JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.mechanics.linkage import LOOPS, MEMBERS, singular_slope
from controlsvc.names import Limit
from controlsvc.pose import Array

_DEEPEST = 0.002  # [m] within a margin, beyond which the way out is taken no faster
_BRAKING_SHARE = 0.7  # of the joints', as the chain gets heavier on the way
_ABRUPT = 0.3  # the way to a singularity that turns by more in one tick is that to another
_PLAY = 0.002 * LEVER  # [m] that a range keeps behind a joint that started outside, as in joint.py
_LEAST_KEPT = 0.5  # of the margin from a singularity, wherever the chain started
# Nearer than this share of the margin, H and b grow so fast that any law would throw the chain.
_LEAST_CONTROLLED = 0.25


class LinkageLimits(Layout):
    margin: float  # [m] from a singularity, with angles times LEVER
    ends: Annotated[Array, MEMBERS, 2]  # of the passive members, within their margins
    # [m] by which those give way to a chain that started beyond them.
    margin_slack: float
    end_slack: Annotated[Array, MEMBERS, 2]
    # Written by find_singularity.
    distance: float  # [m], or inf
    way: PerJoint  # [m] toward it for each unit of a joint
    drift: float  # [m/s²] toward it, as that way turns
    singular: bool  # too near it to be controlled
    slope: PerJoint  # scratch


@LOOPS.defer
@kernel
def find_singularity(
    limits: LinkageLimits, dynamics: Dynamics, tuning: JointTuning, dt: float
) -> None:
    """After `update_dynamics`."""
    slope, count, size = limits.slope, dynamics.count, 0.0
    singular_slope(dynamics.linkage, dynamics.links[: dynamics.members], dynamics.closure, slope)
    for i in range(count):
        size += (slope[i] / tuning.joint_lever[i]) ** 2
    limits.distance = distance = 1.0 / math.sqrt(size) if size > 0.0 else math.inf
    limits.singular = distance < _LEAST_CONTROLLED * limits.margin
    turning, turned = 0.0, 0.0
    for i in range(count):
        way = slope[i] * distance if size > 0.0 else 0.0
        turning += (way - limits.way[i]) / dt * dynamics.qd[i]
        turned += abs(way - limits.way[i]) / tuning.joint_lever[i]
        limits.way[i] = way
    limits.drift = turning if turned < _ABRUPT else 0.0


@LOOPS.defer
@kernel
def close_margins(limits: LinkageLimits, dynamics: Dynamics, reopen: bool) -> None:
    """Draw the limits in behind a chain that started outside them."""
    needed = min(_slack(limits.distance - limits.margin), (1.0 - _LEAST_KEPT) * limits.margin)
    limits.margin_slack = needed if reopen else min(limits.margin_slack, needed)
    for member in dynamics.linkage.passive[: dynamics.linkage.passive_count]:
        for end in range(2):
            beyond = dynamics.closure.q[member] - limits.ends[member, end]
            needed = _slack(-_toward(dynamics, member, end) * beyond)
            slack = limits.end_slack[member, end]
            limits.end_slack[member, end] = needed if reopen else min(slack, needed)


@LOOPS.defer
@kernel
def bound_singularity(
    table: BarrierTable, limits: LinkageLimits, dynamics: Dynamics, tuning: JointTuning, group: int
) -> None:
    room, closing = limits.distance - limits.margin + limits.margin_slack, 0.0
    if room < math.inf:
        for i in range(dynamics.count):
            closing += limits.way[i] * dynamics.qd[i]
        _bound(table, tuning, limits.way, room, closing, limits.drift, Limit.SINGULARITY, group)


@LOOPS.defer
@kernel
def bound_passive_joints(
    table: BarrierTable, limits: LinkageLimits, dynamics: Dynamics, tuning: JointTuning
) -> None:
    """Each is reported as the limit of the driven joint that moves it most."""
    linkage, closure, factors = dynamics.linkage, dynamics.closure, limits.slope
    for member in linkage.passive[: linkage.passive_count]:
        rates = closure.rates[member]
        for end in range(2):
            sign, owner = _toward(dynamics, member, end), 0
            room = sign * (limits.ends[member, end] - closure.q[member])
            if room < math.inf:
                for i in range(dynamics.count):
                    factors[i] = sign * rates[i]
                    owner = i if abs(rates[i]) > abs(rates[owner]) else owner
                speed, drift = sign * closure.qd[member], sign * closure.drift[member]
                room, owner = room + limits.end_slack[member, end], owner + dynamics.first
                _bound(table, tuning, factors, room, speed, drift, Limit.POSITION, owner)


@kernel
def _toward(dynamics: Dynamics, member: int, end: int) -> float:
    """[m] toward the lower (0) or upper (1) `end`, for each unit that `member` moves."""
    lever = 1.0 if dynamics.links[member].prismatic else LEVER
    return lever if end else -lever


@kernel
def _slack(room: float) -> float:
    return _PLAY - room if room < 0.0 else 0.0


@kernel
def _bound(
    table: BarrierTable,
    tuning: JointTuning,
    factors: Array,
    room: float,
    speed: float,
    drift: float,
    limit: Limit,
    owner: int,
) -> None:
    """`room` [m] closes at `speed`, and faster by `drift` and `factors` (n,) times q̈."""
    braking, wanted, gain = 0.0, drift, tuning.barrier_gain
    for i in range(table.joints):
        braking += (_BRAKING_SHARE * factors[i] * tuning.joint_braking[i]) ** 2
        wanted += factors[i] * table.acceleration[i]
    if braking > 1e-12:  # else the drives have no say in it here
        most = approach(max(room, -_DEEPEST), speed, gain, gain, math.sqrt(braking))
        start = append_row(table, -math.inf, most - wanted, SOFT, limit, owner)
        for i in range(table.joints):
            table.rows[start + i] = factors[i]
