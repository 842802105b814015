"""From the wheels' readings to the base's motion, and whether those can be true.

A wheel's position and velocity must tell one story, as a joint's must. So must the wheels, as far
as there are more of them than the base has speeds.
"""

import math

import numpy as np

from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.vectors import Vector, dot, load, store
from controlsvc.mechanics.wheels import fit_twist, place_wheels, pose_after
from controlsvc.runtime.monitors import set_fault
from controlsvc.runtime.rolling.record import Base

_SAME_INSTANT = 0.02  # of a period
_LONGEST_SUM = 0.03  # [s] between readings, over which two velocities still tell the travel
_LONGEST_BRIDGE = 0.05  # [s] that a late wheel is carried forward, to the time of the others
_STRIKES = 3
_MEMORY = 0.5  # [s]
_SCALE_ERROR = 0.1  # of a velocity reading, and of a wheel's travel against the others'
_SHORTEST_LEVER = 0.05  # [m]: a caster's offset would hide a steering angle's lie
_LEAP = 0.2  # [m/s] between two readings
_SLIP, _LEFT_BEHIND = 2.0, 6.0  # times `reading_tolerance`


@kernel
def update_odometry(
    base: Base, now: float, checked: bool, wanted: Vector, tuning: JointTuning
) -> None:
    """Take in `base.sample`. A wheel can be found to lie only if it is `checked`, or is being
    braked. The base should be moving at the twist `wanted`."""
    state, wheels, steps, halfway = base.odometry, base.wheels, base.first, base.second
    time = state.time
    for i in range(wheels.count):
        _take_reading(base, i, now, checked or base.traction.braked, wanted, tuning)
        time = max(time, state.measured_at[i])
    if time == state.time:
        return
    for i in range(wheels.count):
        angle = state.q[i] + state.qd[i] * min(time - state.measured_at[i], _LONGEST_BRIDGE)
        steps[i], halfway[i] = angle - state.angles[i], 0.5 * (angle + state.angles[i])
        state.angles[i] = angle
    span, state.time = time - state.time, time
    place_wheels(wheels, halfway)
    step = fit_twist(wheels, steps, base.third)
    store(state.pose, pose_after(load(state.pose), step))
    state.travel += step[0]
    _check_agreement(base, span, checked, tuning)
    place_wheels(wheels, state.angles)
    store(state.twist, fit_twist(wheels, state.qd, base.third))


@kernel
def _take_reading(
    base: Base, i: int, now: float, checked: bool, wanted: Vector, tuning: JointTuning
) -> None:
    state, sample, motor = base.odometry, base.sample, base.wheels.motors[i]
    q, qd, measured_at = sample.q[i], sample.qd[i], now - sample.age[i]
    span, fastest = measured_at - state.measured_at[i], base.tuning.max_velocity[i]
    if sample.unanswered[i] or not math.isfinite(q + qd + measured_at):
        return
    if span <= _SAME_INSTANT * tuning.period:
        return
    step, told = q - state.q[i], 0.5 * (qd + state.qd[i]) * span
    lever, tolerance = max(abs(motor.weight), _SHORTEST_LEVER), tuning.reading_tolerance
    speed = fastest if span > _LONGEST_SUM else min(max(abs(qd), abs(state.qd[i])), fastest)
    allowed = tolerance / lever + speed * span
    change = abs(qd - state.qd[i])  # a true blow shows in the position too
    unfelt = change * lever > _LEAP and abs(step - state.qd[i] * span) < 0.2 * change * span
    if span == np.inf:
        state.angles[i] = q
    elif abs(step - told) > allowed or abs(qd) > 3.0 * fastest or (unfelt and span <= _LONGEST_SUM):
        state.strikes[i] += 1
        if checked and state.strikes[i] < _STRIKES:
            return
        if checked:
            convict(base, FaultCode.BAD_READING, i, abs(step - told), 0.0 if unfelt else allowed)
        state.angles[i], qd = q, 0.0  # the base has not leapt
    elif checked and span <= _LONGEST_SUM:
        fading = math.exp(-span / _MEMORY)
        state.drift[i] = fading * state.drift[i] + (told - step) * lever
        state.rolled[i] = fading * state.rolled[i] + abs(step) * lever
        state.top_speed[i] = max(
            fading * state.top_speed[i], min(abs(step) / span, fastest) * lever
        )
        slack = tolerance + _SCALE_ERROR * state.rolled[i]
        slack += tuning.velocity_lag * state.top_speed[i]
        if abs(state.drift[i]) > slack:
            convict(base, FaultCode.BAD_READING, i, abs(state.drift[i]) / lever, slack / lever)
        behind = state.left_behind[i] + dot(load(motor.contact), wanted) * span
        state.left_behind[i] = 0.0 if step or motor.steers else behind
        if abs(state.left_behind[i]) > _LEFT_BEHIND * tolerance:
            convict(base, FaultCode.WHEEL_STUCK, i, abs(behind), _LEFT_BEHIND * tolerance)
    if not checked:
        state.drift[i] = state.left_behind[i] = 0.0
    state.q[i], state.qd[i], state.measured_at[i], state.strikes[i] = q, qd, measured_at, 0


@kernel
def _check_agreement(base: Base, span: float, checked: bool, tuning: JointTuning) -> None:
    """After a fit of steps, whose misfit is in `base.third`. In a stall casters turn unseen."""
    state, fading, worst, rolled = base.odometry, math.exp(-span / _MEMORY), 0, 0.0
    for i in range(base.wheels.count):
        seen = base.third[i] if span <= _LONGEST_SUM else 0.0
        state.slip[i] = fading * state.slip[i] + seen if checked else 0.0
        worst = i if abs(state.slip[i]) > abs(state.slip[worst]) else worst
        rolled = rolled if base.wheels.motors[i].steers else max(rolled, state.rolled[i])
    allowed = _SLIP * tuning.reading_tolerance + 0.5 * _SCALE_ERROR * rolled
    if abs(state.slip[worst]) > allowed:
        convict(base, FaultCode.WHEELS_DISAGREE, worst, abs(state.slip[worst]), allowed)


@kernel
def convict(base: Base, code: FaultCode, motor: int, value: float, limit: float) -> None:
    if code == FaultCode.BAD_READING:
        base.traction.freed |= 1 << motor
    if not base.odometry.lie.code:
        set_fault(base.odometry.lie, code, base.joints + motor, value, limit)
