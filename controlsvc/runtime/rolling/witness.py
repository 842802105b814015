"""Where no wheel can contradict another, its torque is the only witness of its reading.

A reading that stands still under a torque is dead, or its wheel bears a load. So that torque is
eased and turned round, which a live wheel shows at once. A reading that keeps going against its
torque is reversed, or the base is being shoved: neither can be controlled.
"""

import math

from controlsvc.control.algebra import clamp
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.vectors import Vector, dot, load
from controlsvc.runtime.rolling.odometry import convict
from controlsvc.runtime.rolling.record import Base, is_redundant

_PATIENCE, _UNSEEN = 0.2, 0.03  # [s] of standing, and [m/s] that a free wheel would have gained
_PROBING, _VERDICT = 0.25, 0.3  # [s] until the torque is turned round, and until that must show
_PROBE = 0.6  # of a wheel's share of the greatest force: twice the base's unknown friction
# Of ground that is lost: times `reading_tolerance`, and [s] for which it is remembered.
_RUNNING_AWAY = 3.0, 0.3  # a base that only yields to a load is slower
_UNFELT = 1.5, 5.0  # where the torque of the drive's own speed loop has not answered it
_LAGGING = 0.7  # of the acceleration limit: a base that is braked slows by more


@kernel
def question_wheels(base: Base, tree: Tree, wanted: Vector, steered: bool, dt: float) -> None:
    """Write `witness.probe`, or convict a wheel. The base should be moving at the twist `wanted`,
    if it is `steered`: powered, in control, and not moved by hand."""
    if is_redundant(base) or not steered:
        _forget(base)
        return
    sent, dt = base.traction, min(dt, tree.tuning.longest_step)
    for i in range(base.wheels.count):
        torque = base.tuning.drive_damping[i] * (sent.velocity[i] - base.odometry.qd[i])
        torque += 0.0 if base.by_velocity else sent.torque[i]
        _probe(base, tree, i, torque, dt)
        _count_lost_ground(base, tree, i, torque, dot(load(base.wheels.motors[i].rate), wanted), dt)


@kernel
def _forget(base: Base) -> None:
    state = base.witness
    for i in range(base.wheels.count):
        state.standing_for[i] = state.unseen[i] = state.probing_for[i] = state.probe[i] = 0.0
        state.lost[i] = state.unfelt[i] = 0.0
        state.slowest[i] = state.fastest[i] = base.odometry.qd[i]


@kernel
def _probe(base: Base, tree: Tree, i: int, torque: float, dt: float) -> None:
    state, lever = base.witness, abs(base.wheels.motors[i].weight) / base.wheels.count
    if base.odometry.q[i] != state.last_q[i]:
        state.last_q[i] = base.odometry.q[i]
        state.standing_for[i] = state.unseen[i] = state.probing_for[i] = state.probe[i] = 0.0
    elif state.standing_for[i] < _PATIENCE or state.unseen[i] < _UNSEEN:
        gain = (abs(torque) - base.tuning.coulomb[i]) / (lever * tree.dynamics.mass[0, 0])
        state.standing_for[i] += dt
        state.unseen[i] = max(state.unseen[i] + gain * dt, 0.0)
        most = _PROBE * tree.tuning.max_torque[0] * lever
        state.full_probe[i] = -torque - math.copysign(most, torque)
    else:
        state.probing_for[i] += dt
        state.probe[i] = min(state.probing_for[i] / _PROBING, 1.0) ** 2 * state.full_probe[i]
        if state.probing_for[i] > _VERDICT:
            convict(base, FaultCode.WHEEL_STUCK, i, state.unseen[i], _UNSEEN)


@kernel
def _count_lost_ground(
    base: Base, tree: Tree, i: int, torque: float, asked: float, dt: float
) -> None:
    state, rate, weight = base.witness, base.odometry.qd[i], abs(base.wheels.motors[i].weight)
    # Braking goes against the torque too, but no faster than was lately asked.
    fading = _LAGGING * base.course.acceleration[0] / weight * dt
    state.slowest[i] = min(asked, state.slowest[i] + fading, 0.0)
    state.fastest[i] = max(asked, state.fastest[i] - fading, 0.0)
    if rate * torque < 0.0:
        rate -= clamp(rate, state.slowest[i], state.fastest[i])
    step = -math.copysign(dt * weight, torque) * rate * (abs(torque) > base.tuning.coulomb[i])
    tells = base.by_velocity and base.traction.reports_torque >> i & 1 != 0
    unfelt = tells and base.sample.torque[i] * torque < 0.5 * torque**2
    state.lost[i] = max(math.exp(-dt / _RUNNING_AWAY[1]) * state.lost[i] + step, 0.0)
    state.unfelt[i] = max(math.exp(-dt / _UNFELT[1]) * state.unfelt[i] + step * unfelt, 0.0)
    lost = max(state.lost[i] / _RUNNING_AWAY[0], state.unfelt[i] / _UNFELT[0])
    if lost > tree.tuning.reading_tolerance:
        convict(base, FaultCode.WHEEL_STUCK, i, lost, tree.tuning.reading_tolerance)
