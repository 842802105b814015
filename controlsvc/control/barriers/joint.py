"""Each joint's limits on position and speed, and on what a client's torque accelerates it by."""

from controlsvc.control.algebra import clamp
from controlsvc.control.barriers.table import BarrierTable, approach, bound_joint, speed_share
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.names import Limit
from controlsvc.pose import Array

_PLAY = 0.002  # [rad] that a limit keeps behind a joint that started outside; see walls.py
_NOISE = 0.04  # of a joint's speed limit
_DRIVEN = 2.0  # of its acceleration limit


class JointRange(Layout):
    """The position limits in force."""

    lower: PerJoint
    upper: PerJoint


@kernel
def close_range(ends: JointRange, dynamics: Dynamics, tuning: JointTuning, reopen: bool) -> None:
    """Draw the position limits in behind joints that started outside them."""
    for i in range(dynamics.count):
        lower, upper, q = tuning.lower[i], tuning.upper[i], dynamics.q[i]
        lower, upper = lower if q >= lower else q - _PLAY, upper if q <= upper else q + _PLAY
        ends.lower[i] = lower if reopen else max(ends.lower[i], lower)
        ends.upper[i] = upper if reopen else min(ends.upper[i], upper)


@kernel
def bound_joints(
    table: BarrierTable,
    ends: JointRange,
    dynamics: Dynamics,
    untold: Array,
    tuning: JointTuning,
    fenced: bool,
) -> None:
    """Unless they are `fenced`, only their speed is limited.

    It takes a while to convict a velocity that lies. Meanwhile an end is neared at the worse of
    that and what the position shows, which is `untold` (n,) more.
    """
    for i in range(dynamics.count):
        gain, q, qd = tuning.barrier_gain, dynamics.q[i], dynamics.qd[i]
        # Damping inside the drive has no delay, so a light joint can be held far more firmly.
        firmness = gain + table.damping[i] / table.mass[i, i]
        fastest = speed_share(table) * tuning.barrier_velocity[i]
        bound_joint(table, i, -firmness * (fastest + qd), firmness * (fastest - qd), Limit.VELOCITY)
        if fenced:
            noise, braking = _NOISE * fastest, tuning.joint_braking[i]
            falling, rising = max(-untold[i] - noise, 0.0) - qd, max(untold[i] - noise, 0.0) + qd
            down = approach(q - ends.lower[i], falling, gain, firmness, braking)
            up = approach(ends.upper[i] - q, rising, gain, firmness, braking)
            bound_joint(table, i, -down, up, Limit.POSITION)
        if table.least[i] > table.most[i]:
            least = clamp(-table.acceleration[i], table.most[i], table.least[i])
            table.least[i] = table.most[i] = least
        # A light joint would else be past any barrier within two ticks.
        if table.driven or table.was_pushed:
            most, wanted = _DRIVEN * tuning.max_acceleration[i], table.acceleration[i]
            least, most = min(-most, table.most[i] + wanted), max(most, table.least[i] + wanted)
            bound_joint(table, i, least, most, Limit.ACCELERATION)
