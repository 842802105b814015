"""A simulated robot, as the `sim` and `mujoco` drivers and the drive emulators move it."""

import os
from typing import Literal

from controlsvc.config.schema import Payload, Robot
from controlsvc.config.simulation import Surface
from controlsvc.errors import DriverError, InvalidInput, shown

from .base import Plant, Tool
from .flaws import Flaws, flaws_of
from .spread import Spread

__all__ = ["Flaws", "Payload", "Plant", "Spread", "Surface", "Tool", "flaws_of", "make_plant"]


def make_plant(
    engine: Literal["sim", "mujoco"],
    robot: Robot,
    flaws: Flaws,
    scene: str | os.PathLike[str] | None = None,
) -> Plant:
    """A plant on the built-in dynamics or on MuJoCo's, compiled and ready.

    `scene` is an MJCF file, or a shipped one's name, that the robot stands in.
    """
    if engine == "sim" and scene is not None:
        raise InvalidInput(
            "The built-in physics has no scenes. Choose mujoco, or leave out the scene.",
            code="bad_scene",
        )
    rolls = robot.settings.base is not None
    if rolls and scene is not None:
        raise InvalidInput(
            "A rolling base cannot be put in a scene. Leave out the scene: it has its own floor.",
            code="bad_scene",
        )
    if scene is not None and robot.is_closed:
        raise InvalidInput(
            "A closed chain cannot stand in a scene. Leave out the scene.", code="bad_scene"
        )
    # Each engine takes a while to import, and MuJoCo is optional.
    if engine == "sim":
        from .built_in import BuiltInPlant
        from .rolling.built_in import BuiltInRollingPlant

        return BuiltInRollingPlant(robot, flaws) if rolls else BuiltInPlant(robot, flaws)
    if engine != "mujoco":
        raise InvalidInput(f"There is no engine {shown(engine)}. Choose sim or mujoco.")
    try:
        from .on_mujoco import MujocoPlant
    except ModuleNotFoundError as error:
        if error.name != "mujoco":
            raise
        raise DriverError(
            "MuJoCo is not installed. Install it with: pip install '.[mujoco]'"
            + (", or use the built-in physics with --driver sim." if scene is None else ""),
            code="missing_extra",
        ) from None
    if rolls:
        from .rolling.on_mujoco import MujocoRollingPlant

        return MujocoRollingPlant(robot, flaws)
    if scene is None:
        return MujocoPlant(robot, flaws)
    from .scene.plant import ScenePlant

    return ScenePlant(robot, flaws, scene)
