"""What the loop believes of each sample: whether it is new, and whether it can be true.

A joint's position and its velocity must tell one story. Once they do not, the one that lies is
worked out from the other, and the joint is no longer taken at its word.
"""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.algebra import clamp
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.driver import Sample
from controlsvc.jit import kernel
from controlsvc.layout import (
    JOINTS,
    JointFlags,
    Layout,
    PerJoint,
    Rows,
)
from controlsvc.mechanics.vectors import load, norm
from controlsvc.pose import Array

_SAME_INSTANT = 0.02  # of a period
_LONGEST_SUM = 0.03  # [s] between readings, over which two velocities still tell the travel
_STRIKES = 3  # readings in a row: fewer are a glitch, and are passed over
_MEMORY = 0.5  # [s] of the drift between position and velocity
_SCALE_ERROR = 0.1  # of a velocity reading
_DEAD_TIME = 0.5  # [s]: a velocity that has stood still this long no longer lags
_BELIED = 2.0  # times the tolerance that a position was convicted by
_BLIND_SHARE = 0.8  # of the braking torque
_SMOOTHING, _UNTOLD_TIME = 0.1, 0.03  # [s] of the mean velocity, and of `untold`
# [rad/s] that a joint at rest may report. Drives truncate, so they read half a step off.
_LEAST_CREEP, _MOST_CREEP = 0.015, 0.1


class Trust(IntEnum):
    """Which of a joint's two readings the loop uses."""

    BOTH = 0
    VELOCITY = 1  # the position is reckoned from it
    POSITION = 2  # the velocity is its difference
    REVERSED = 3  # both are, with their sign turned
    NEITHER = 4  # the joint is left to its friction and its drive's damping
    STUCK = 5  # likewise; or they are true, and it is jammed
    REVERSED_AGAIN = 6  # likewise: turning their sign did not help


REVERSALS = (Trust.REVERSED.value, Trust.REVERSED_AGAIN.value)
CONTROLLED = (Trust.BOTH.value, Trust.VELOCITY.value, Trust.POSITION.value, Trust.REVERSED.value)


class Readings(Layout):
    # The newest reading that is believed, and its change from the one before.
    q: PerJoint
    qd: PerJoint
    measured_at: PerJoint
    span: PerJoint
    step: PerJoint
    qdd: PerJoint
    heard: JointFlags  # it came in this tick
    mended: bool  # the trust has just changed, so earlier estimates are wrong
    caught: JointFlags  # likewise, and this joint is the one that lost it
    trust: Annotated[NDArray[np.uint8], JOINTS]
    frozen: JointFlags  # it has no trust, and `q` is what its drive last read
    excused: JointFlags  # its next reading need not follow from the last
    coasting: PerJoint  # the last true velocity of a joint with no trust, as it is braked
    belied: PerJoint  # travel that a position shows after all, beyond the velocity that is trusted
    discord: PerJoint  # what ended the trust
    tolerance: PerJoint  # and what was allowed
    # The same reading as the drive gave it.
    raw_q: PerJoint
    raw_qd: PerJoint
    q_changed_at: PerJoint
    qd_changed_at: PerJoint
    strikes: Annotated[NDArray[np.int64], JOINTS]  # readings in a row that were passed over
    first_span: PerJoint
    first_step: PerJoint
    mean_qd: PerJoint
    creep: PerJoint
    untold: PerJoint  # [rad/s] that the position has just shown, and the velocity has not
    # Travel that the velocity tells and the position does not: since the position last
    # changed, and lately. Then the recent travel that each tells, and the top speed.
    unseen: PerJoint
    drift: PerJoint
    travel_by_q: PerJoint
    travel_by_qd: PerJoint
    top_speed: PerJoint


@kernel
def take_readings(
    readings: Readings,
    sample: Sample,
    now: float,
    checked: NDArray[np.bool_],
    dynamics: Dynamics,
    tasks: Rows[Task],
    tuning: JointTuning,
) -> None:
    """Take in `sample`. Only the joints that are `checked` (n,) can lose their trust."""
    for i in range(dynamics.count):
        j = dynamics.first + i
        q, qd, measured_at = sample.q[j], sample.qd[j], now - sample.age[j]
        span = measured_at - readings.measured_at[i]
        readings.heard[i], readings.step[i] = False, 0.0
        if sample.unanswered[j] or not math.isfinite(q + qd + measured_at):
            continue
        if span <= _SAME_INSTANT * tuning.period:
            continue
        first = span == np.inf or readings.excused[i]
        if first:
            span, readings.mended, readings.excused[i] = tuning.period, True, False
            readings.mean_qd[i] = qd
        if first or not checked[i]:
            _forgive(readings, i)
            if (first or q == readings.raw_q[i]) and readings.trust[i] == Trust.BOTH:
                readings.creep[i] = min(1.5 * abs(readings.mean_qd[i]), _MOST_CREEP)
        elif readings.trust[i] == Trust.BOTH:
            # How far a tool moves for it, so that one tolerance fits every joint.
            reach = tuning.joint_lever[i]
            for task in tasks:
                reach = max(norm(load(task.jacobian[:3, i])), reach)
            if not _check(readings, i, q, qd, span, tuning.reading_tolerance / reach, tuning):
                continue
        _believe(readings, i, q, qd, measured_at, span, tuning)


@kernel
def distrust(readings: Readings, i: int, trust: Trust, discord: float, tolerance: float) -> None:
    readings.trust[i], readings.mended, readings.caught[i] = trust, True, True
    readings.discord[i], readings.tolerance[i] = abs(discord), tolerance
    readings.coasting[i], readings.frozen[i], readings.belied[i] = 0.0, False, 0.0


@kernel
def restore_trust(readings: Readings, count: int, tuning: JointTuning) -> bool:
    """Take joints at their word again, but for those that lie even now. Returns whether any is."""
    restored = False
    for i in range(count):
        astray = abs(readings.raw_q[i] - readings.q[i]) > readings.tolerance[i]
        # The arm holds, so a velocity is a lie, or else a reason to wait.
        moving = abs(readings.mean_qd[i]) > 2.0 * creep_speed(readings, i, tuning)
        trust = readings.trust[i]
        if trust != Trust.BOTH and not (moving or (astray and trust == Trust.VELOCITY)):
            readings.trust[i], readings.excused[i], restored = Trust.BOTH, True, True
            readings.coasting[i] = 0.0
    return restored


@kernel
def brake_blindly(
    readings: Readings, dynamics: Dynamics, tuning: JointTuning, dt: float, torque: Array
) -> None:
    """Add to `torque` (n,) what stops the coasting joints that no drive damps, by the model."""
    for i in range(dynamics.count):
        if readings.coasting[i] and not tuning.hold_damping[i]:
            most = tuning.joint_braking[i] * dt
            change = -clamp(readings.coasting[i], -most, most)
            readings.q[i] += (readings.coasting[i] + 0.5 * change) * dt
            readings.coasting[i] += change
            # Friction does its part.
            braking = _BLIND_SHARE * change / dt
            for k in range(dynamics.count):
                torque[k] += dynamics.mass[k, i] * braking


@kernel
def creep_speed(readings: Readings, i: int, tuning: JointTuning) -> float:
    """[rad/s] below which a velocity reading does not show that the joint moves."""
    return float(max(readings.creep[i], _LEAST_CREEP * 0.2 / tuning.joint_lever[i]))


@kernel
def _monotony(readings: Readings, i: int) -> float:
    """The travel that the velocity has told since it last changed by as much as a bit."""
    return float(readings.raw_qd[i] * (readings.measured_at[i] - readings.qd_changed_at[i]))


@kernel
def _forgive(readings: Readings, i: int) -> None:
    readings.strikes[i] = 0
    readings.unseen[i] = readings.drift[i] = readings.untold[i] = 0.0
    readings.travel_by_q[i] = readings.travel_by_qd[i] = 0.0


@kernel
def _check(
    readings: Readings,
    i: int,
    q: float,
    qd: float,
    span: float,
    tolerance: float,
    tuning: JointTuning,
) -> bool:
    """Compare a reading with the last. Returns False for a glitch, which is to be passed over."""
    step, before = q - readings.raw_q[i], readings.raw_qd[i]
    told, summed = 0.5 * (qd + before) * span, span <= _LONGEST_SUM
    kept = _after_leap(readings, i, step, qd, span, tolerance, tuning)
    readings.strikes[i] = 0 if kept == Trust.BOTH else readings.strikes[i] + 1
    if readings.strikes[i] >= _STRIKES:
        distrust(readings, i, kept, step - told, tolerance)
    if kept != Trust.BOTH:
        return bool(readings.strikes[i] >= _STRIKES)
    fading, creep = math.exp(-span / _MEMORY), creep_speed(readings, i, tuning)
    moving = abs(readings.mean_qd[i]) > creep
    readings.unseen[i] = 0.0 if step else (1.0 if moving else fading) * readings.unseen[i] + told
    if abs(readings.unseen[i]) > tolerance + (0.0 if moving else creep * _MEMORY):
        both = qd == before and abs(_monotony(readings, i)) > 0.5 * abs(readings.unseen[i])
        kept = Trust.NEITHER if both else Trust.VELOCITY
        distrust(readings, i, kept, readings.unseen[i], tolerance)
        readings.coasting[i], readings.frozen[i] = qd if both else 0.0, both
        if not (both and tuning.hold_stiffness[i]):  # or its spring takes it back there
            readings.q[i] += readings.unseen[i] - told
        return True
    readings.top_speed[i] = max(fading * readings.top_speed[i], abs(qd))
    readings.drift[i] *= fading  # through a stall too, as what allows for it does
    readings.travel_by_q[i] *= fading
    readings.travel_by_qd[i] *= fading
    if summed:
        readings.drift[i] += told - step
        readings.travel_by_q[i] += abs(step)
        readings.travel_by_qd[i] += abs(told)
        slack = tolerance + creep * _MEMORY + _SCALE_ERROR * readings.travel_by_q[i]
        slack += tuning.velocity_lag * min(readings.top_speed[i], tuning.max_velocity[i])
        if qd == before and readings.measured_at[i] - readings.qd_changed_at[i] > _DEAD_TIME:
            slack = min(slack, 0.5 * tolerance + creep * _MEMORY + _SCALE_ERROR * abs(qd) * _MEMORY)
        if abs(readings.drift[i]) > slack:
            distrust(readings, i, _survivor(readings, i, qd), readings.drift[i], slack)
    return True


@kernel
def _after_leap(
    readings: Readings,
    i: int,
    step: float,
    qd: float,
    span: float,
    tolerance: float,
    tuning: JointTuning,
) -> Trust:
    """What is left to trust, if this reading cannot follow from the last that was believed."""
    before, fastest = readings.raw_qd[i], tuning.max_velocity[i]
    change, speed = abs(qd - before), min(max(abs(qd), abs(before)), 2.0 * fastest)
    if not readings.strikes[i]:
        readings.first_span[i], readings.first_step[i] = span, step
    slack = tolerance + tuning.velocity_lag * min(abs(before), fastest)
    if span > _LONGEST_SUM:
        # In a stall the joint may have set off and stopped again, but that takes a second reading.
        unwatched = fastest * readings.first_span[i] if readings.strikes[i] else 2.0 * tolerance
        if abs(step) > slack + speed * span + unwatched:
            return Trust.VELOCITY
        wild = abs(qd) > 2.0 * fastest and abs(step) < 0.2 * abs(qd) * span
        return Trust.POSITION if wild else Trust.BOTH
    # A true blow shows in the position too, and a very hard one in the next reading as well.
    unfelt = change > 0.5 * fastest and abs(step - before * span) < 0.2 * change * span
    onward = abs(step - readings.first_step[i]) >= 0.3 * abs(qd) * (span - readings.first_span[i])
    if unfelt or (change > 2.0 * fastest and not (readings.strikes[i] and onward)):
        return Trust.POSITION
    told = 0.5 * (qd + before) * span
    if step and abs(step - told) > slack + 0.5 * min(change, 2.0 * fastest) * span:
        return Trust.VELOCITY if abs(step) > abs(told) else Trust.POSITION
    return Trust.BOTH


@kernel
def _survivor(readings: Readings, i: int, qd: float) -> Trust:
    """The reading to go on with when the two have drifted apart: the position, if it lives."""
    if readings.travel_by_q[i] < 0.3 * readings.travel_by_qd[i]:
        return Trust.NEITHER if qd == readings.raw_qd[i] else Trust.VELOCITY
    return Trust.POSITION


@kernel
def _believe(
    readings: Readings,
    i: int,
    q: float,
    qd: float,
    measured_at: float,
    span: float,
    tuning: JointTuning,
) -> None:
    step, trust, before = q - readings.raw_q[i], readings.trust[i], readings.qd[i]
    if step:
        readings.q_changed_at[i] = measured_at
    if qd != readings.raw_qd[i]:
        readings.qd_changed_at[i] = measured_at
    readings.mean_qd[i] += min(span / _SMOOTHING, 1.0) * (qd - readings.mean_qd[i])
    untold = step / span - 0.5 * (qd + readings.raw_qd[i]) if trust == Trust.BOTH else 0.0
    share = 0.0 if readings.mended else min(span / _UNTOLD_TIME, 1.0)
    readings.untold[i] += share * (untold - readings.untold[i])
    readings.raw_q[i], readings.raw_qd[i] = q, qd
    if trust == Trust.VELOCITY:
        # A still joint's position seems frozen beside a velocity that lies, until it moves.
        if 0.0 < abs(step) < tuning.max_velocity[i] * span:
            readings.belied[i] += step - 0.5 * (qd + before) * span
        moving = abs(qd) > creep_speed(readings, i, tuning)
        step = 0.5 * (qd + before) * min(span, _MEMORY) if moving else 0.0
        q, same = readings.q[i] + step, _monotony(readings, i)
        if moving and abs(same) > readings.tolerance[i]:  # it is frozen too
            distrust(readings, i, Trust.NEITHER, readings.discord[i], readings.tolerance[i])
            q, qd = q - same, 0.0
        elif abs(readings.belied[i]) > _BELIED * readings.tolerance[i]:
            distrust(readings, i, Trust.NEITHER, readings.discord[i], readings.tolerance[i])
            qd = 0.0
    elif trust == Trust.POSITION:
        qd = step / span if readings.mended else 0.5 * (before + step / span)
    elif trust == Trust.REVERSED:
        q, qd, step = readings.q[i] - step, -qd, -step
    elif trust != Trust.BOTH:
        q, qd, step = readings.q[i], 0.0, 0.0
    readings.q[i], readings.qd[i], readings.heard[i] = q, qd, True
    readings.step[i], readings.qdd[i] = step, (qd - before) / span
    readings.measured_at[i], readings.span[i] = measured_at, span
