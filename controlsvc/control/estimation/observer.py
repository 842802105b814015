"""Estimates the joints' state, and the torque that the model does not explain.

A momentum observer of second order: the model predicts how the last torque changed the velocity,
and the surprise corrects both the velocity and the residual. Encoder steps are smoothed without
the lag that a plain filter would add to the arm's own motion.

That prediction holds over a short step, under little damping. Otherwise the readings are taken as
they are, and are carried forward by an implicit step, which no gain makes diverge.
"""

import math

from controlsvc.control.algebra import add_product, clamp
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.readings import Readings, creep_speed
from controlsvc.control.friction import friction_at
from controlsvc.control.tuning import JointTuning
from controlsvc.driver import DriveCommand
from controlsvc.jit import kernel
from controlsvc.layout import (
    JointFlags,
    JointMatrix,
    Layout,
    PerJoint,
)
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.pose import Array

LONGEST_PREDICTION = 0.25  # [s] that a reading is carried forward
_LARGEST_CORRECTION = 0.3  # of the residual's error, from one reading
_USUAL_TIME = 1.0  # [s]


class Sent(Layout):
    """What a command does to the joints, less the friction that it feeds forward."""

    torque: PerJoint
    position: PerJoint
    velocity: PerJoint
    stiffness: PerJoint
    damping: PerJoint


class Observer(Layout):
    # At the encoders, as they were `age` ago.
    q: PerJoint
    qd: PerJoint
    age: PerJoint
    velocity_bias: PerJoint  # drives truncate, so they read half a step low
    residual: PerJoint  # acts on the joints: contact, friction, model error
    unexplained: PerJoint  # the same between the last two readings, unfiltered
    sudden: PerJoint  # the same over the last few
    ripple: PerJoint  # what the residual has gained within the last `ripple_time`
    usual: PerJoint  # the same over the last second
    expected_friction: PerJoint  # the part of -residual that the model knows
    external: PerJoint  # the rest
    cancelled: PerJoint  # the part of the residual that the laws oppose
    present: JointFlags  # the joint is powered and heard, so the loop controls it
    # A reading reflects the command before the last: one tick goes to the bus.
    last: Sent
    before_last: Sent
    # Scratch.
    acceleration: PerJoint
    surprise: PerJoint
    inertia: JointMatrix
    inertia_factor: JointMatrix


@kernel
def observe(
    observer: Observer,
    dynamics: Dynamics,
    readings: Readings,
    tuning: JointTuning,
    now: float,
    dt: float,
    bandwidth: float,
) -> None:
    """Take in `readings`, with the `dynamics` of the last tick, and write their `q` and `qd`.

    `bandwidth` [rad/s] is the most that the loop's pace can carry.
    """
    _weigh_readings(observer, dynamics, readings, tuning, now, dt)
    for i in range(dynamics.count):
        observer.ripple[i] -= observer.residual[i]
        if not observer.present[i]:
            _follow_reading(observer, dynamics, readings, i)
    if _is_predictable(observer, dynamics.count, readings, tuning, now, dt):
        _filter(observer, dynamics, readings, tuning, now, dt, bandwidth)
    else:
        _take_as_read(
            observer, dynamics, readings, now, dt, min(bandwidth, tuning.observer_bandwidth)
        )
        _carry_forward(observer, dynamics)
    readings.mended, kept = False, tuning.ripple_time / (tuning.ripple_time + dt)
    for i in range(dynamics.count):
        dynamics.q[i] -= dynamics.windup[i]
        dynamics.qd[i] -= dynamics.windup_rate[i]
        observer.ripple[i] = kept * (observer.ripple[i] + observer.residual[i])
        observer.sudden[i] += 0.6 * (observer.unexplained[i] - observer.sudden[i])
        observer.usual[i] += min(dt / _USUAL_TIME, 1.0) * (observer.residual[i] - observer.usual[i])


@kernel
def forget(observer: Observer, dynamics: Dynamics, readings: Readings) -> None:
    """Start again from `readings`, with no residual."""
    for i in range(dynamics.count):
        observer.residual[i] = observer.cancelled[i] = observer.ripple[i] = 0.0
        observer.unexplained[i] = observer.sudden[i] = observer.usual[i] = 0.0
        observer.velocity_bias[i] = observer.expected_friction[i] = 0.0
        _follow_reading(observer, dynamics, readings, i)
        dynamics.q[i], dynamics.qd[i] = observer.q[i] - dynamics.windup[i], observer.qd[i]


@kernel
def remember_command(
    observer: Observer, command: DriveCommand, feedforward: Array, dynamics: Dynamics
) -> None:
    last, before_last = observer.last, observer.before_last
    for i in range(dynamics.count):
        j = dynamics.first + i
        before_last.torque[i], last.torque[i] = last.torque[i], command.torque[j] - feedforward[i]
        before_last.position[i], last.position[i] = last.position[i], command.position[j]
        before_last.velocity[i], last.velocity[i] = last.velocity[i], command.velocity[j]
        before_last.stiffness[i], last.stiffness[i] = last.stiffness[i], command.stiffness[j]
        before_last.damping[i], last.damping[i] = last.damping[i], command.damping[j]


@kernel
def update_external(
    observer: Observer, dynamics: Dynamics, feedforward: Array, tuning: JointTuning, dt: float
) -> None:
    """Write `external`: the residual, less the friction that the robot file predicts."""
    share = min(tuning.observer_bandwidth * dt, 1.0)  # lags as the residual does
    for i in range(dynamics.count):
        expected = friction_at(tuning.friction, i, dynamics.count, dynamics.qd) - feedforward[i]
        observer.expected_friction[i] += share * (expected - observer.expected_friction[i])
        observer.external[i] = observer.residual[i] + observer.expected_friction[i]


@kernel
def read_velocity(observer: Observer, readings: Readings, i: int) -> float:
    """Of joint `i`, with no model in it."""
    return float(readings.qd[i] - observer.velocity_bias[i])


@kernel
def _weigh_readings(
    observer: Observer,
    dynamics: Dynamics,
    readings: Readings,
    tuning: JointTuning,
    now: float,
    dt: float,
) -> None:
    """Write `unexplained`: what the change between two readings took, less what was applied."""
    for i in range(dynamics.count):
        known = readings.heard[i] and observer.present[i] and not readings.mended
        observer.acceleration[i] = readings.qdd[i] if known else 0.0
    for i in range(dynamics.count):
        observer.unexplained[i] = observer.residual[i]
        if readings.heard[i] and observer.present[i] and not readings.mended:
            span = readings.span[i]
            # Only after a stall, and with no delay on the way, has the last command acted too.
            late = clamp((readings.measured_at[i] - (now - dt) - tuning.period) / span, 0.0, 1.0)
            applied = late * _mean_torque(observer.last, observer, readings, i, tuning)
            applied += (1.0 - late) * _mean_torque(
                observer.before_last, observer, readings, i, tuning
            )
            observer.unexplained[i] = dynamics.bias[i] - applied
            for j in range(dynamics.count):
                observer.unexplained[i] += dynamics.mass[i, j] * observer.acceleration[j]


@kernel
def _mean_torque(
    sent: Sent, observer: Observer, readings: Readings, i: int, tuning: JointTuning
) -> float:
    """What `sent` exerted on average between the last two readings."""
    span, step = readings.span[i], readings.step[i]
    qd = readings.qd[i] - observer.velocity_bias[i] - 0.5 * readings.qdd[i] * span
    if span > tuning.longest_step:
        qd = step / span
    # A spring that has time to settle is at its end for most of the span.
    settling = sent.stiffness[i] * span / max(sent.damping[i], 1e-9)
    q = readings.q[i] - step / (2.0 + 0.75 * settling)
    return _torque_at(sent, i, q, qd)


@kernel
def _torque_at(sent: Sent, i: int, q: float, qd: float) -> float:
    spring = sent.stiffness[i] * (sent.position[i] - q)
    return float(sent.torque[i] + spring + sent.damping[i] * (sent.velocity[i] - qd))


@kernel
def _is_predictable(
    observer: Observer, count: int, readings: Readings, tuning: JointTuning, now: float, dt: float
) -> bool:
    longest = tuning.longest_step
    if readings.mended or dt > longest:
        return False
    for i in range(count):
        silence = now - readings.measured_at[i]
        age = max(observer.age[i], silence if readings.heard[i] else 0.0)
        firm = max(observer.last.damping[i], observer.before_last.damping[i])
        firm = firm > tuning.drive_damping[i] or observer.last.stiffness[i] > 0.0
        if observer.present[i] and (firm or age > longest or silence > tuning.longest_silence):
            return False
    return True


@kernel
def _filter(
    observer: Observer,
    dynamics: Dynamics,
    readings: Readings,
    tuning: JointTuning,
    now: float,
    dt: float,
    bandwidth: float,
) -> None:
    count, acceleration, surprise = dynamics.count, observer.acceleration, observer.surprise
    pole = math.exp(-2.0 * tuning.observer_bandwidth * dt)
    state_gain, residual_gain = 1.0 - pole * pole, (1.0 - pole) ** 2 / dt
    share = min(bandwidth / tuning.bandwidth, 1.0)
    for i in range(count):
        heard = readings.heard[i] and observer.present[i]
        surprise[i] = 0.5 * (observer.qd[i] + readings.qd[i]) if heard else observer.qd[i]
    _predict(observer, observer.before_last, surprise, dynamics)
    for i in range(count):
        surprise[i] = 0.0
        if not observer.present[i]:
            continue
        age = now - readings.measured_at[i] if readings.heard[i] else observer.age[i]
        span, observer.age[i] = max(dt + observer.age[i] - age, 0.0), age
        observer.q[i] += (observer.qd[i] + 0.5 * acceleration[i] * span) * span
        observer.qd[i] += acceleration[i] * span
        if readings.heard[i]:
            offset = readings.q[i] - observer.q[i]
            innovation = readings.qd[i] - observer.velocity_bias[i] - observer.qd[i]
            observer.q[i] += state_gain * offset
            observer.qd[i] += state_gain * innovation
            # Unbounded, it would explain away the velocity of a joint whose position has frozen.
            bias = observer.velocity_bias[i] - 0.25 * residual_gain * offset
            most = 2.0 * creep_speed(readings, i, tuning)
            observer.velocity_bias[i] = clamp(bias, -most, most)
            surprise[i] = share * residual_gain * innovation
    add_product(dynamics.mass, surprise, count, observer.residual)
    _predict(observer, observer.last, observer.qd, dynamics)
    for i in range(count):
        age = observer.age[i]
        dynamics.q[i] = observer.q[i] + (observer.qd[i] + 0.5 * acceleration[i] * age) * age
        dynamics.qd[i] = observer.qd[i] + acceleration[i] * age


@kernel
def _predict(observer: Observer, sent: Sent, qd: Array, dynamics: Dynamics) -> None:
    """Write the accelerations under the command `sent`, at the velocities `qd`."""
    out = observer.acceleration
    for i in range(dynamics.count):
        out[i] = 0.0
        if observer.present[i]:
            applied = sent.torque[i] + sent.damping[i] * (sent.velocity[i] - qd[i])
            out[i] = applied - dynamics.bias[i] + observer.residual[i]
    ldl_solve(dynamics.mass_factor, dynamics.count, out)
    for i in range(dynamics.count):
        if not observer.present[i]:
            out[i] = 0.0


@kernel
def _take_as_read(
    observer: Observer,
    dynamics: Dynamics,
    readings: Readings,
    now: float,
    dt: float,
    bandwidth: float,
) -> None:
    for i in range(dynamics.count):
        if not observer.present[i]:
            continue
        if readings.heard[i]:
            observer.q[i] = readings.q[i]
            observer.qd[i] = readings.qd[i] - observer.velocity_bias[i]
            observer.age[i] = now - readings.measured_at[i]
            gain = min(bandwidth * readings.span[i], _LARGEST_CORRECTION)
            observer.residual[i] += gain * (observer.unexplained[i] - observer.residual[i])
        else:
            observer.age[i] += dt


@kernel
def _carry_forward(observer: Observer, dynamics: Dynamics) -> None:
    """Write `dynamics.q` and `dynamics.qd` after one implicit step over each reading's age."""
    count, sent, change = dynamics.count, observer.last, observer.acceleration
    for i in range(count):
        age, q, qd = min(observer.age[i], LONGEST_PREDICTION), observer.q[i], observer.qd[i]
        for j in range(count):
            observer.inertia[i, j] = dynamics.mass[i, j]
        observer.inertia[i, i] += (sent.damping[i] + sent.stiffness[i] * age) * age
        net = _torque_at(sent, i, q + qd * age, qd) - dynamics.bias[i] + observer.residual[i]
        change[i] = net if observer.present[i] else 0.0
    ldl_factor(observer.inertia, count, observer.inertia_factor)
    ldl_solve(observer.inertia_factor, count, change)
    for i in range(count):
        age = min(observer.age[i], LONGEST_PREDICTION)
        # A free mass gains its speed evenly; under the drive's gains it has it at once.
        early = 1.0 - 0.5 * dynamics.mass[i, i] / observer.inertia[i, i]
        dynamics.q[i] = observer.q[i] + (observer.qd[i] + early * change[i] * age) * age
        dynamics.qd[i] = observer.qd[i] + change[i] * age if observer.age[i] == age else 0.0


@kernel
def _follow_reading(observer: Observer, dynamics: Dynamics, readings: Readings, i: int) -> None:
    """A joint that the loop does not control is where it was last seen, and held there."""
    observer.last.torque[i] = dynamics.bias[i] - observer.residual[i]
    observer.last.stiffness[i] = observer.last.damping[i] = observer.age[i] = 0.0
    observer.q[i], observer.qd[i] = readings.q[i], readings.qd[i] if readings.heard[i] else 0.0
