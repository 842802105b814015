"""What the declared gears do under their load: how far they give, and how hard they rub.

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

_OUTSIDE_TIME = 0.2  # [s]
_MASS_ERROR = 0.05
_SLIDING, _MOST_LEARNT = 0.06, 0.35  # [rad/s]; of the load


class Gears(Layout):
    declared: bool  # any of them gives or rubs
    compliance: PerJoint  # [rad/(N m)]
    play: PerJoint  # [rad] to either side
    seating: PerJoint  # the load from which the teeth surely touch
    crossing_rate: float  # [1/s] at which a rotor is led across the play
    lead: float  # [s] from a tick until its torque acts
    learns: bool  # their load friction, as none is declared
    learning_rate: float
    slip_speed: float
    turning_time: float
    outside: PerJoint  # the load that the model does not know of
    load: PerJoint  # [N m] with which each drives its link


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
            change = gears.learning_rate * dt * clamp(missing, -_MOST_LEARNT, _MOST_LEARNT)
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
    friction, step, rate = tuning.friction, min(dt, tuning.period), gears.crossing_rate
    for i in range(dynamics.count):
        known = dynamics.bias[i] + effort.exerted[i]
        for j in range(dynamics.count):
            known += dynamics.mass[i, j] * effort.planned[j]
        known -= dynamics.links[i].armature * effort.planned[i]
        felt = -external[i] - effort.exerted[i]
        doubt = tuning.coulomb[i] + _MASS_ERROR * abs(dynamics.bias[i])
        outside = felt - clamp(felt, -doubt, doubt)
        if not abs(known + outside) < 1e9:  # the gate deals with that, and nothing here may keep it
            continue
        gears.outside[i] += step / _OUTSIDE_TIME * (outside - gears.outside[i])
        most = tuning.max_torque[i]
        load = gears.load[i] = clamp(known + gears.outside[i], -most, most)

        gained = friction.unloaded[i] + friction.load_share[i] * abs(load) - friction.dry[i]
        friction.dry[i] += gained
        friction.turning[i] = max(gears.slip_speed, gears.turning_time * abs(effort.planned[i]))
        tuning.coulomb[i] += gained
        tuning.breakaway[i] += gained

        seated = clamp(load / gears.seating[i], -1.0, 1.0)
        gap = gears.compliance[i] * load + gears.play[i] * seated - dynamics.windup[i]
        speed = dynamics.windup_rate[i] + step * rate * rate * gap
        dynamics.windup_rate[i] = speed / (1.0 + step * rate) ** 2
        dynamics.windup[i] += step * dynamics.windup_rate[i]
