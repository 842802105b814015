"""What lies between a drive and its link: a rotor, friction, and a spring with play."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.config.typical_gears import levers
from controlsvc.errors import DriverError, InvalidInput, shown
from controlsvc.pose import Array
from controlsvc.transmission import Transmission

from .flaws import MOTOR_FIGURES, Flaws, flaw_per_joint

# A gear that is declared rigid is a spring too stiff to matter, which does not ring.
_RIGID_TWIST, _RIGID_DAMPING = 5e-5, 0.3  # [rad] at rated torque, and a share of critical
# Each side of a spring needs some inertia. [kg m²] for each N m of rated torque:
_STAND_IN_ROTOR, _LINK_SIDE = 2.5e-5, 1e-6


class Gears(NamedTuple):
    """(n,) each, in SI units at the joint. The names are those of `Flaws`."""

    armature: Array
    coulomb: Array
    viscous: Array
    link_armature: Array  # a trace of inertia, for links that have none
    backlash: Array
    stiffness: Array
    damping: Array  # [N m s/rad] across the spring, while it is engaged
    load_friction: Array
    load_friction_stribeck: Array
    load_friction_speed: Array
    load_friction_exponent: Array
    load_friction_motor_share: Array
    torque_gain: Array
    cogging: Array
    cogging_pitch: Array
    motor_armature: Array
    motor_coulomb: Array
    motor_viscous: Array
    coupling: Array  # (n, n): how far motor i turns for each unit that joint j moves

    @property
    def rotor_inertia(self) -> Array:
        """(n, n): of the joints' rotors and the coupled motors together."""
        return np.diag(self.armature) + (self.coupling.T * self.motor_armature) @ self.coupling

    def dry_friction(self, motor_torque: Array, play: Array, qd: Array) -> Array:
        """(n,) [N m]: the most that it holds, or what it takes from a rotor at the speed `qd`."""
        half = self.backlash / 2
        carried = self.stiffness * (np.minimum(np.maximum(play, -half), half) - play)
        load = np.abs(carried + self.load_friction_motor_share * (motor_torque - carried))
        fading = np.abs(qd / self.load_friction_speed) ** self.load_friction_exponent
        share = self.load_friction + self.load_friction_stribeck * np.exp(-fading)
        friction: Array = self.coulomb + share * load
        return friction

    def resting_play(self, load: Array) -> Array:
        """(n,): where the links hang, from their rotors, if the gears carry `load` [N m]."""
        flank = np.sign(load) * (np.abs(load) > 1e-9 * self.stiffness)
        play: Array = -(load / self.stiffness + flank * self.backlash / 2)
        return play


def gears_of(
    robot: Robot, flaws: Flaws, armature: Array, coulomb: Array, viscous: Array
) -> Gears | None:
    """None for a plant whose rotors are simply part of its links."""
    names = {*Gears._fields, "gear_stiffness", "gear_damping"}
    names = names.intersection(Flaws.__struct_fields__) - {"armature", "coulomb", "viscous"}
    figures = {name: flaw_per_joint(robot, flaws, name) for name in sorted(names)}
    for name in "load_friction_speed", "load_friction_exponent", "cogging_pitch":
        if not figures[name].all():
            raise InvalidInput(f"Flaws.{name} must be above 0, not {shown(getattr(flaws, name))}.")
    if (figures["load_friction_motor_share"] > 1).any():
        given = shown(flaws.load_friction_motor_share)
        raise InvalidInput(f"Flaws.load_friction_motor_share must be from 0 to 1, not {given}.")
    telling = "backlash", "gear_stiffness", "load_friction", "load_friction_stribeck", "cogging"
    flawed = any(figures[name].any() for name in (*telling, *MOTOR_FIGURES))
    if not flawed and (figures["torque_gain"] == 1).all():
        return None

    figures["motor_armature"] = figures["motor_armature"] * flaws.armature_scale
    has_figures = np.any([figures[name] for name in MOTOR_FIGURES], axis=0)
    coupling = _coupling(robot, has_figures)
    strength = robot.per_joint("rated_torque") / levers(robot)
    bare = (armature == 0) & (figures["motor_armature"] == 0)
    armature = np.where(bare, _STAND_IN_ROTOR * strength, armature)
    stiffness, ratio = figures.pop("gear_stiffness"), figures.pop("gear_damping")
    ratio = np.where(stiffness > 0, ratio, _RIGID_DAMPING)
    stiffness = np.where(stiffness > 0, stiffness, strength / _RIGID_TWIST)
    rotors = armature + figures["motor_armature"] @ coupling**2
    return Gears(
        armature=armature,
        coulomb=coulomb,
        viscous=viscous,
        link_armature=_LINK_SIDE * strength,
        stiffness=stiffness,
        damping=2 * ratio * np.sqrt(stiffness * rotors),
        coupling=coupling,
        **figures,
    )


def _coupling(robot: Robot, has_figures: NDArray[np.bool_]) -> Array:
    """(n, n), of the transmissions whose motors have inertia or friction."""
    names, coupling = robot.joint_names, np.eye(len(robot.joints))
    for table in robot.settings.transmissions:
        rows = [names.index(name) for name in table.joints if name in names]
        if not has_figures[rows].any():
            continue
        joints = ", ".join(table.joints)
        if not any(len(set(rows) & set(g.joints)) == len(table.joints) for g in robot.groups):
            raise DriverError(
                f"The motors of {joints} cannot be simulated, since these are not all joints on "
                "the way to one tool. Remove that transmission's armature, coulomb and viscous."
            )
        try:
            coupling[np.ix_(rows, rows)] = Transmission(table.matrix).ratios
        except InvalidInput as error:
            raise DriverError(
                f"The motors of {joints} cannot be simulated. {error.message}"
            ) from None
    return coupling
