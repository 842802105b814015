"""Feedback from a wrist's force sensor, along one axis of a press.

In contact, a filtered proportional term and an integral make up for friction and the model's
errors. Out of contact the tool is led at a slow speed instead. Forces stand for moments too.
"""

import math

from controlsvc.control.algebra import clamp
from controlsvc.jit import kernel
from controlsvc.layout import Layout

_APPROACH = 0.25  # of the contact speed
_CONTACT_BEGINS, _CONTACT_ENDS = 0.15, 0.05  # of the wanted force
_SLOW_FROM = 0.7  # of the contact speed: a tool that is faster has lost its contact
_RATTLE = 1.8  # times as fast may it seem for a moment, as its rotors swing in their gears
_TOUCHING_RATE, _SPEED_RATE, _STEADY_RATE = 10.0, 30.0, 5.0  # [1/s]
_FREE_RATE = 2.5  # [1/s] at which friction that holds a free tool back is made up for
# The guard.
_MOST_SWINGS, _SWINGS_FORGOTTEN = 2.5, 1.5  # a count; [1/s]
_BACK_OFF, _LEAST_TRUST, _TRUST_RETURNS = 0.6, 0.1, 0.02  # the last in [1/s]


class ForceGains(Layout):
    proportional: float
    smoothing: float  # [1/s], of the error that it acts on
    integral: float  # [1/s]
    tank: float  # [J] that the feedback may put in beyond what damping takes out
    swing: float  # of the wanted force: a smaller error is no oscillation


class ForceLoop(Layout):
    # Its outputs.
    touching: float  # from 0 to 1. It falls at once and rises slowly, so that it cannot chatter
    aid: float  # [N] beyond the wanted force
    creep: float  # [m/s] at which the tool is led
    # Its memory.
    in_contact: bool
    error: float  # smoothed
    trim: float
    speed: float  # smoothed
    # The guard's.
    trust: float  # the share of the gains that acts
    energy: float  # [J] that the feedback owes
    steady_aid: float
    steady_speed: float
    side: float  # the sign of the last large error
    swings: float  # from side to side, lately


@kernel
def reset_loop(loop: ForceLoop) -> None:
    loop.touching = loop.aid = loop.creep = loop.error = loop.trim = loop.speed = 0.0
    loop.energy = loop.steady_aid = loop.steady_speed = loop.side = loop.swings = 0.0
    loop.trust, loop.in_contact = 1.0, False


@kernel
def note_contact(loop: ForceLoop, borne: float, speed: float, fastest: float, dt: float) -> None:
    """Write `touching`. `borne` is a share of the wanted force; `fastest` is the contact speed.

    A lost contact shows first in the speed: until the arm lets go, the sensor feels the tool's
    inertia in its place. And a sensor that lies cannot hide it.
    """
    loop.in_contact = borne > (_CONTACT_ENDS if loop.in_contact else _CONTACT_BEGINS)
    haste = max(loop.speed, speed / _RATTLE) / fastest
    now = clamp((1.0 - haste) / (1.0 - _SLOW_FROM), 0.0, 1.0) if loop.in_contact else 0.0
    loop.touching = min(now, _lagged(loop.touching, now, _TOUCHING_RATE * dt))


@kernel
def correct(
    loop: ForceLoop,
    gains: ForceGains,
    forces: tuple[float, float, float],
    speeds: tuple[float, float],
    damping: float,
    pace: float,
    dt: float,
) -> None:
    """After `note_contact`, write `aid` and `creep`.

    Args:
        forces: the wanted one, the measured one, and the most that may be commanded [N].
        speeds: the tool's, and the contact speed [m/s].
        damping: [N s/m] of the law and the drives together.
        pace: 1, or less in a loop that is too slow for its gains.
    """
    (wanted, measured, most), (speed, fastest), touching = forces, speeds, loop.touching
    error, share = clamp(wanted - measured, -most, most), min(loop.trust, pace)
    loop.error = _lagged(loop.error, error, gains.smoothing * dt)
    loop.speed = _lagged(loop.speed, speed, _SPEED_RATE * dt)
    loop.creep = (1.0 - touching) * min(_APPROACH * fastest, 0.5 * wanted / damping)
    # While the wanted force is still being put on, that is what is missing.
    lacking = min(error, max(error - (1.0 - touching) * wanted, 0.0))
    growth = touching * share * gains.integral * lacking
    growth += (1.0 - touching) * pace * _FREE_RATE * damping * (loop.creep - loop.speed)
    room = most - touching * wanted - damping * loop.creep
    loop.trim = clamp(loop.trim + growth * dt, -most, min(room, most - wanted))
    aid = clamp(loop.trim + touching * share * gains.proportional * loop.error, -most, room)
    # Whatever the sensor says, this does not drive a tool that is already fast.
    aid *= clamp(2.0 - 2.0 * math.copysign(1.0, aid) * loop.speed / fastest, 0.0, 1.0)
    _guard(loop, gains, loop.error / wanted, speed, damping, dt)
    loop.aid = aid


@kernel
def _guard(
    loop: ForceLoop, gains: ForceGains, error: float, speed: float, damping: float, dt: float
) -> None:
    """Keep the press passive: lower the gains when the swinging part of the feedback has put more
    energy into the arm than damping took out.

    Against a rigid surface the force can swing with hardly any motion, so that counts too.
    """
    loop.steady_aid = _lagged(loop.steady_aid, loop.aid, _STEADY_RATE * dt)
    loop.steady_speed = _lagged(loop.steady_speed, speed, _STEADY_RATE * dt)
    swing = speed - loop.steady_speed
    power = (loop.aid - loop.steady_aid - 0.5 * damping * swing) * swing
    loop.energy = max(loop.energy * math.exp(-dt) + loop.touching * power * dt, 0.0)
    loop.swings *= math.exp(-_SWINGS_FORGOTTEN * dt)
    if abs(error) > gains.swing and error * loop.side <= 0.0:
        loop.side, loop.swings = error, loop.swings + (1.0 if loop.side else 0.0)
    if loop.energy > gains.tank or loop.swings > _MOST_SWINGS:
        loop.trust = max(_BACK_OFF * loop.trust, _LEAST_TRUST)
        loop.energy, loop.swings = 0.0, min(loop.swings, _MOST_SWINGS - 1.0)
    loop.trust = min(loop.trust + _TRUST_RETURNS * dt, 1.0)


@kernel
def _lagged(old: float, new: float, time_constants: float) -> float:
    return new + (old - new) * math.exp(-time_constants)
