"""How a simulated arm differs from its robot file."""

from typing import Any, TypeAlias

import msgspec
import numpy as np

from controlsvc.config.driven import driven_robot
from controlsvc.config.links import LinkSettings
from controlsvc.config.motors import motor_figures
from controlsvc.config.schema import Robot
from controlsvc.config.simulation import PlantName
from controlsvc.config.typical_gears import levers, typical_gears
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array, as_vector

MOTOR_FIGURES = "motor_armature", "motor_coulomb", "motor_viscous"

# Where a robot file gives no friction at all, the rough plant's is this share of max_torque.
_ROUGH_COULOMB, _ROUGH_VISCOUS = 0.015, 0.005
# Where a joint has no armature, the geared plant's is this [kg m²] for each N m of rated torque,
# as in a YAM's wrist. It rings near 100 Hz.
_GEARED_ARMATURE = 6e-4
_ROUGH_RADII = 1.004, 0.997, 1.002, 0.999, 1.003  # over the file's, wheel by wheel

_Figure: TypeAlias = float | tuple[float, ...]  # all joints', or each one's


class Flaws(msgspec.Struct, frozen=True, kw_only=True):
    """How a plant differs from the robot file. The controller is never told. None is the file's.

    With m the motor share, a gear's load is |m motor torque + (1 - m) torque on the link|. Dry
    friction is `coulomb` and, of that load, the share
    load_friction + load_friction_stribeck exp(-|qd / load_friction_speed|^load_friction_exponent).
    """

    mass_scale: float = 1.0
    armature_scale: float = 1.0
    coulomb: _Figure | None = None
    viscous: _Figure | None = None
    backlash: _Figure | None = 0.0  # [rad] of free play between each drive and its link
    gear_stiffness: _Figure | None = None  # [N m/rad] between the two; 0 is rigid
    gear_damping: _Figure = 0.03  # a share of critical, for the rotor against a fixed link
    load_friction: _Figure | None = None
    load_friction_stribeck: _Figure = 0.0
    load_friction_speed: _Figure = 1.0  # [rad/s]
    load_friction_exponent: _Figure = 1.0
    load_friction_motor_share: _Figure = 0.0
    torque_gain: _Figure = 1.0  # the torque delivered, over that asked for and reported
    cogging: _Figure = 0.0  # [N m]: the amplitude of a sine of the rotor's position
    cogging_pitch: _Figure = 0.02  # [rad]: its period
    delay_periods: int = 0  # by which the drivers hold each command back, beyond their own delay
    position_step: _Figure = 0.0  # where no emulated drive sets the readings'
    velocity_step: _Figure = 0.0
    joint_stops: bool = True
    wheel_radius_scale: _Figure = 1.0  # all wheels', or each one's
    # What the two scales multiply, where that is not the file's.
    armature: tuple[float, ...] | None = None
    links: dict[str, LinkSettings] | None = None
    # Of each joint's drive, as `[[transmissions]]` give them.
    motor_armature: _Figure | None = None
    motor_coulomb: _Figure | None = None
    motor_viscous: _Figure | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.delay_periods, int) or self.delay_periods < 0:
            given = shown(self.delay_periods)
            raise InvalidInput(f"Flaws.delay_periods must be a whole number from 0, not {given}.")


def flaws_of(robot: Robot, plant: PlantName) -> Flaws:
    """The flaws that `--plant` names."""
    robot = driven_robot(robot)
    if plant == "exact":
        return Flaws(backlash=None if robot.per_joint("backlash").any() else 0.0)
    if plant not in ("rough", "geared"):
        raise InvalidInput(f"There is no plant {shown(plant)}. Choose exact, rough or geared.")
    rough = Flaws(**_rough_figures(robot), gear_stiffness=0.0, load_friction=0.0)
    return rough if plant == "rough" else _with_gears(robot, rough)


def _rough_figures(robot: Robot) -> dict[str, Any]:
    figures = msgspec.structs.asdict(robot.settings.simulation.rough)
    if base := robot.settings.base:
        figures["wheel_radius_scale"] = tuple(np.resize(_ROUGH_RADII, len(base.wheels)).tolist())
    fallback = {}
    declares_friction = any(joint.coulomb or joint.viscous for joint in robot.joints)
    if before_fit := robot.settings.simulation.before_fit:
        fallback = msgspec.structs.asdict(before_fit)
        declares_friction = any(before_fit.coulomb + before_fit.viscous)
    if not declares_friction:
        for name, share in (("coulomb", _ROUGH_COULOMB), ("viscous", _ROUGH_VISCOUS)):
            fallback[name] = tuple(share * joint.max_torque for joint in robot.joints)
    return figures | {name: value for name, value in fallback.items() if figures.get(name) is None}


def _with_gears(robot: Robot, rough: Flaws) -> Flaws:
    figures = msgspec.structs.asdict(robot.settings.simulation.geared)
    for name, typical in typical_gears(robot).items():
        if figures[name] is None:
            figures[name] = tuple(typical.tolist())
    armature = flaw_per_joint(robot, rough, "armature")
    bare = (armature == 0) & (flaw_per_joint(robot, rough, "motor_armature") == 0)
    guess = _GEARED_ARMATURE * robot.per_joint("rated_torque") / levers(robot)
    figures["armature"] = tuple(np.where(bare, guess, armature).tolist())
    return msgspec.structs.replace(rough, **figures)


def flaw_per_joint(robot: Robot, flaws: Flaws, name: str) -> Array:
    """(n,): the `Flaws` field `name`, or the robot file's figure where it is None."""
    value, count = getattr(flaws, name), len(robot.joints)
    if value is None and name in MOTOR_FIGURES:
        return motor_figures(robot, name.removeprefix("motor_"))
    if value is None and name == "gear_stiffness":
        return np.array([joint.gear_stiffness or 0.0 for joint in robot.joints])
    if value is None:
        return robot.per_joint(name)
    values = as_vector(f"Flaws.{name}", value if np.ndim(value) else [value] * count, count)
    if (values < 0).any():
        raise InvalidInput(f"Flaws.{name} must be zero or more, not {shown(value)}.")
    return values
