"""What the gears do under their load: how far they give, and how hard they rub.

The load is the model's along the reference. One worked out from the motion would close a loop
round the gear's own spring. Only a lasting load that friction cannot explain is added, slowly.
"""

import math

from controlsvc.control.algebra import clamp
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.laws.effort import Effort
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.pose import Array

_OUTSIDE_TIME, _MASS_ERROR = 0.2, 0.05  # [s]; of the model's load
_SEATING = 0.01  # of the rated torque, from which the teeth surely touch
_CROSSING_RATE = 150.0  # [1/s] at which a rotor is led across the play
_FASTEST_WINDING = 0.25  # [rad/s], which bounds what a wrong figure can do
_LEAD = 2.0  # periods from a tick until its torque acts
# Friction turns round over this wanted speed [rad/s], or half of it over this time [s].
TURNING_SPEED, _TURNING_TIME = 0.002, 0.015
_NUDGE, _FULL_NUDGE = 0.6, 0.001  # of the friction, which is too little to hunt; from [rad] short
_CREEP = 0.002  # [m/s] along a force axis
_SLIDING, _LEARNING_RATE, _MOST_LEARNT = 0.06, 2.0, 0.35  # [rad/s]; [1/s]; of the load


class Gears(Layout):
    modelled: bool  # some of them give or rub
    learns: bool  # their load friction once they have rung, as none is declared
    compliance: PerJoint  # [rad/(N m)]
    play: PerJoint  # [rad] to either side
    outside: PerJoint  # the load that the model does not know of
    load: PerJoint  # [N m] with which each drives its link


@kernel
def lead_joints(effort: Effort, count: int, tuning: JointTuning, led: Array) -> None:
    """Write the velocities (n,) that friction is to be fed forward for.

    A joint that should be still is led toward where it falls short, or where it is to press.
    """
    for i in range(count):
        gain = _LEAD * tuning.period * effort.planned[i]
        effort.support[i] += tuning.drive_damping[i] * gain
        nudge = _NUDGE * TURNING_SPEED * clamp(effort.short[i] / _FULL_NUDGE, -1.0, 1.0)
        led[i] = effort.velocity[i] + gain + nudge + _CREEP * effort.pressing[i]


@kernel
def learn_friction(
    gears: Gears,
    dynamics: Dynamics,
    effort: Effort,
    external: Array,
    tuning: JointTuning,
    dt: float,
) -> None:
    """From the joints that slide the way that a stiff law leads them."""
    shares = tuning.friction.load_share
    for i in range(dynamics.count):
        way, load = math.copysign(1.0, effort.velocity[i]), abs(gears.load[i])
        if min(way * effort.velocity[i], way * dynamics.qd[i]) > _SLIDING:
            # Under a light load, friction that does not grow with it would pass for a great share.
            missing = -way * external[i] * load / (load**2 + tuning.breakaway[i] ** 2)
            change = _LEARNING_RATE * dt * clamp(missing, -_MOST_LEARNT, _MOST_LEARNT)
            shares[i] = clamp(shares[i] + change, 0.0, _MOST_LEARNT)


@kernel
def load_gears(
    gears: Gears,
    dynamics: Dynamics,
    effort: Effort,
    external: Array,
    tuning: JointTuning,
    dt: float,
) -> None:
    """After the laws: move the `windup` on, and bring the tuning's friction up to date."""
    friction, rate = tuning.friction, _CROSSING_RATE
    for i in range(dynamics.count):
        known = dynamics.bias[i] + effort.exerted[i]
        for j in range(dynamics.count):
            known += (dynamics.mass[i, j] - dynamics.rotors[i, j]) * effort.planned[j]
        known -= dynamics.links[dynamics.linkage.driven[i]].armature * effort.planned[i]
        felt = -external[i] - effort.exerted[i]
        doubt = tuning.coulomb[i] + _MASS_ERROR * abs(dynamics.bias[i])
        outside, most = felt - clamp(felt, -doubt, doubt), tuning.max_torque[i]
        if not math.isfinite(known + outside):  # the gate deals with that; nothing here may keep it
            continue
        gears.outside[i] += dt / _OUTSIDE_TIME * (clamp(outside, -most, most) - gears.outside[i])
        load = gears.load[i] = clamp(known + gears.outside[i], -most, most)

        # A load from outside may be gone at once, and too much friction fed would drive the joint.
        rubbing = friction.load_share[i] * min(abs(load), abs(known))
        gained = friction.unloaded[i] + rubbing - friction.dry[i]
        friction.dry[i] += gained
        tuning.coulomb[i] += gained
        tuning.breakaway[i] += gained
        friction.turning[i] = max(TURNING_SPEED, _TURNING_TIME * abs(effort.planned[i]))

        seated = clamp(load / (_SEATING * tuning.rated_torque[i]), -1.0, 1.0)
        gap = gears.compliance[i] * load + gears.play[i] * seated - dynamics.windup[i]
        speed = dynamics.windup_rate[i] + dt * rate * rate * gap
        dynamics.windup_rate[i] = clamp(
            speed / (1.0 + dt * rate) ** 2, -_FASTEST_WINDING, _FASTEST_WINDING
        )
        dynamics.windup[i] += dt * dynamics.windup_rate[i]
