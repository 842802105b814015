"""Keeps a closed chain from its parallel singularities, and its passive joints in their ranges."""

import math
from typing import Annotated

from controlsvc.control.barriers.table import SOFT, BarrierTable, append_row, approach
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.tuning import LEVER, JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.mechanics.linkage import MEMBERS, singular_slope
from controlsvc.names import Limit
from controlsvc.pose import Array

_DEEPEST = 0.002  # [m] within a margin, beyond which the way out is taken no faster
_BRAKING_SHARE = 0.7  # of the joints', as the chain gets heavier on the way
_ABRUPT = 0.3  # the way to a singularity that turns by more in one tick is that to another


class LinkageLimits(Layout):
    margin: float  # [m] from a singularity, with angles times LEVER
    ends: Annotated[Array, MEMBERS, 2]  # of the passive members, within their margins
    way: PerJoint  # [m] toward the singularity for each unit of a joint, in the last tick
    slope: PerJoint  # scratch


@kernel
def bound_singularity(
    table: BarrierTable,
    limits: LinkageLimits,
    dynamics: Dynamics,
    tuning: JointTuning,
    group: int,
    dt: float,
) -> None:
    slope, count, size = limits.slope, dynamics.count, 0.0
    singular_slope(dynamics.linkage, dynamics.links[: dynamics.members], dynamics.closure, slope)
    for i in range(count):
        size += (slope[i] / tuning.joint_lever[i]) ** 2
    distance, closing, turning, turned = 1.0 / math.sqrt(size), 0.0, 0.0, 0.0
    if not distance < math.inf:
        return
    for i in range(count):
        slope[i] *= distance
        closing += slope[i] * dynamics.qd[i]
        turning += (slope[i] - limits.way[i]) / dt * dynamics.qd[i]
        turned += abs(slope[i] - limits.way[i]) / tuning.joint_lever[i]
        limits.way[i] = slope[i]
    drift = turning if turned < _ABRUPT else 0.0
    room = distance - limits.margin
    _bound(table, tuning, slope, room, closing, drift, Limit.SINGULARITY, group)


@kernel
def bound_passive_joints(
    table: BarrierTable, limits: LinkageLimits, dynamics: Dynamics, tuning: JointTuning
) -> None:
    """Each is reported as the limit of the driven joint that moves it most."""
    linkage, closure, factors = dynamics.linkage, dynamics.closure, limits.slope
    for member in linkage.passive[: linkage.passive_count]:
        lever, rates = 1.0 if dynamics.links[member].prismatic else LEVER, closure.rates[member]
        for end in range(2):
            sign, owner = lever if end else -lever, 0
            room = sign * (limits.ends[member, end] - closure.q[member])
            if room < math.inf:
                for i in range(dynamics.count):
                    factors[i] = sign * rates[i]
                    owner = i if abs(rates[i]) > abs(rates[owner]) else owner
                speed, drift = sign * closure.qd[member], sign * closure.drift[member]
                owner += dynamics.first
                _bound(table, tuning, factors, room, speed, drift, Limit.POSITION, owner)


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
