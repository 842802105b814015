"""Where a leader is. One that is only read has no model and gives no velocity, so its readings are
checked and filtered here."""

import math

from controlsvc.control.algebra import clamp
from controlsvc.control.coupling.pair import Lead
from controlsvc.control.estimation.observer import read_velocity
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import LEVER, JointTuning
from controlsvc.jit import kernel
from controlsvc.pose import Array

LONGEST_SILENCE = 0.1  # [s]
_LEAP, _FASTEST_HAND = 0.1, 20.0  # [rad]; [rad/s]
_BANDWIDTH, _MOST_PER_TICK = 40.0, 0.16  # [rad/s]; [rad]
_LONGEST_LEAD, _AGEING_TIME = 0.02, 0.2  # [s]


@kernel
def is_silent(lead: Lead, age: float, period: float, dt: float) -> bool:
    """For a reading that is `age` [s] old. A stall of the loop is no silence."""
    if age < min(lead.reading_age, LONGEST_SILENCE):
        lead.stalled = 0.0
    lead.stalled = min(lead.stalled + max(dt - period, 0.0), LONGEST_SILENCE)
    return not age <= LONGEST_SILENCE + lead.stalled


@kernel
def has_leapt(
    lead: Lead, reading: Array, age: float, count: int, tuning: JointTuning, dt: float
) -> bool:
    """Whether `reading` (n,), which is `age` [s] old, is further from the last than a hand goes."""
    between = max(dt + lead.reading_age - age, dt)
    for i in range(count):
        allowed = (_LEAP + _FASTEST_HAND * between) * LEVER / tuning.joint_lever[i]
        leap = abs(reading[i] - lead.reading[i])
        if not leap <= allowed:
            lead.joint, lead.allowed = i, allowed
            lead.leap = leap if math.isfinite(leap) else 0.0
            return True
    return False


@kernel
def track_readings(
    lead: Lead, reading: Array, age: float, count: int, period: float, dt: float
) -> None:
    """An observer of third order, which does not trail a steady acceleration."""
    motion, step = lead.filtered, min(dt, 1.5 * period)
    omega = min(_BANDWIDTH, _MOST_PER_TICK / period)
    lead.usual_age += step / _AGEING_TIME * (age - lead.usual_age)
    jitter = clamp(age - lead.usual_age, -_LONGEST_LEAD, _LONGEST_LEAD)
    for i in range(count):
        lead.reading[i] = reading[i]
        motion.q[i] += (motion.qd[i] + 0.5 * motion.qdd[i] * step) * step
        motion.qd[i] += motion.qdd[i] * step
        surprise = omega * step * (reading[i] + motion.qd[i] * jitter - motion.q[i])
        motion.q[i] += 3.0 * surprise
        motion.qd[i] += 3.0 * omega * surprise
        motion.qdd[i] += omega * omega * surprise
        lead.q[i] = motion.q[i] + motion.qd[i] * min(lead.usual_age, _LONGEST_LEAD)
        lead.qd[i] = motion.qd[i]


@kernel
def sight_arm(lead: Lead, tree: Tree, now: float) -> None:
    """From the readings, not the observer: that takes a torque on a stuck joint for motion, which
    the friction that is carried would then feed."""
    readings, dynamics = tree.readings, tree.dynamics
    for i in range(dynamics.count):
        age = min(now - readings.measured_at[i], _LONGEST_LEAD)
        qd = lead.qd[i] = read_velocity(tree.observer, readings, i)
        lead.q[i] = readings.q[i] + qd * age - dynamics.windup[i]
