"""Plants drawn at random around a given one."""

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from controlsvc.config.driven import driven_robot
from controlsvc.config.schema import Robot
from controlsvc.errors import InvalidInput, shown

from .flaws import Flaws, flaw_per_joint

_WIDEST = 0.9
_FRICTION = "coulomb", "viscous", "motor_coulomb", "motor_viscous"
_GEARS = "backlash", "gear_stiffness", "load_friction", "load_friction_stribeck", "cogging"


class Spread(msgspec.Struct, frozen=True, kw_only=True):
    """By what share each figure may differ, either way and evenly. What is zero stays zero."""

    mass: float = 0.1  # of all links together
    armature: float = 0.2  # of all joints together
    friction: float = 0.3  # of each joint, dry and viscous apart
    gears: float = 0.3  # of each joint's free play, stiffness, load friction and cogging
    torque_gain: float = 0.03  # of each joint, unless the plant's are all exactly 1

    def __post_init__(self) -> None:
        for name, share in asdict(self).items():
            if not (isinstance(share, float | int) and 0 <= share <= _WIDEST):
                raise InvalidInput(
                    f"Spread.{name} must be a share from 0 to {_WIDEST}, not {shown(share)}."
                )

    def draw(self, robot: Robot, flaws: Flaws, seed: int) -> Flaws:
        """`flaws` with their figures drawn anew. The same seed gives the same ones."""
        robot, random = driven_robot(robot), np.random.default_rng(seed)

        def each(name: str, share: float) -> tuple[float, ...]:
            figures = flaw_per_joint(robot, flaws, name)
            return tuple((figures * random.uniform(1 - share, 1 + share, len(figures))).tolist())

        drawn: dict[str, float | tuple[float, ...]] = {
            "mass_scale": flaws.mass_scale * random.uniform(1 - self.mass, 1 + self.mass),
            "armature_scale": flaws.armature_scale
            * random.uniform(1 - self.armature, 1 + self.armature),
        }
        drawn |= {name: each(name, self.friction) for name in _FRICTION}
        drawn |= {name: each(name, self.gears) for name in _GEARS}
        # Either of these would give gears to a plant that has none, at three times the cost.
        if isinstance(flaws.backlash, float | int):
            drawn["backlash"] = flaws.backlash * random.uniform(1 - self.gears, 1 + self.gears)
        if (flaw_per_joint(robot, flaws, "torque_gain") != 1).any():
            drawn["torque_gain"] = each("torque_gain", self.torque_gain)
        return replace(flaws, **drawn)
