"""Finds a scene's file and reads it, with MuJoCo's own loader."""

import os
from collections.abc import Iterable
from pathlib import Path

import mujoco

from controlsvc.errors import InvalidInput, shown

_SHIPPED = Path(__file__).parent
_ROBOTS_BYTES = 16 << 20
# All other options are how the robot is integrated, which a scene must not change.
_OWN_OPTIONS = ["wind", "density", "viscosity", "magnetic", "disableactuator"]
HAS_MIXING_RULES = mujoco.mj_version() >= 4_000_000  # Python 3.10 has only MuJoCo 3
_OWN_OPTIONS += ["fricmix", "solmix"] * HAS_MIXING_RULES


class SceneFile:
    """`spec` is the scene as written, and `model` is that compiled without any robot."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self._name = shown(os.fspath(name), 300)
        path = _find(os.fspath(name))
        try:
            self.spec = mujoco.MjSpec.from_file(str(path.absolute()))
            self.model = self.spec.copy().compile()
        except (ValueError, RuntimeError, mujoco.FatalError) as error:
            reason = " ".join(str(error).split())[:600].rstrip(".")
            raise self.error(
                f"is not one that MuJoCo can load: {reason}. Mend it, and try it by itself with: "
                "python -m mujoco.viewer --mjcf FILE"
            ) from None
        if self.spec.compiler.settotalmass > 0:
            raise self.error(
                "has `settotalmass`, which would scale the robot too. Give its bodies their masses."
            )

    def error(self, finding: str) -> InvalidInput:
        return InvalidInput(f"The scene {self._name} {finding}", code="bad_scene")

    def share_options(self, robot: mujoco.MjSpec) -> None:
        """Give `robot` those options that are the scene's to choose."""
        for name in _OWN_OPTIONS:
            setattr(robot.option, name, getattr(self.spec.option, name))

    def around(
        self, robot: mujoco.MjSpec, prefix: str, ignored: Iterable[tuple[str, int]]
    ) -> mujoco.MjModel:
        """The scene, and after all its parts those of `robot`, whose names get `prefix`.

        `ignored` has bodies of the robot, each with the number of one that it passes through.
        """
        whole = self.spec.copy()
        for key in list(whole.keys):  # `model` has them, and they say nothing of the robot
            whole.delete(key)
        for name in dir(robot.option):
            if not name.startswith("_"):
                setattr(whole.option, name, getattr(robot.option, name))
        whole.compiler.fusestatic = whole.compiler.discardvisual = False
        if whole.memory >= 0:  # which is then only what the scene needs
            whole.memory += _ROBOTS_BYTES
        whole.attach(robot, prefix=prefix, frame=whole.worldbody.add_frame())
        for own, number in ignored:
            body = whole.bodies[number]
            body.name = body.name or f"{prefix}footing{number}"
            whole.add_exclude(bodyname1=prefix + own, bodyname2=body.name)
        return whole.compile()


def _find(name: str) -> Path:
    if os.path.isfile(name):
        return Path(name)
    shipped = {path.name: path for path in sorted(_SHIPPED.glob("*.xml"))}
    if name in shipped:
        return shipped[name]
    raise InvalidInput(
        f"There is no scene {shown(name, 300)}. Give the path of an MJCF file, or one of those "
        f"that come with controlsvc: {', '.join(shipped)}.",
        code="bad_scene",
    )
