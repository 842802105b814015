"""The plant of a robot in a scene."""

import os

import mujoco
import numpy as np
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.errors import shown
from controlsvc.pose import Array

from ..as_mjcf import MAX_STEP_S
from ..flaws import Flaws
from ..on_mujoco import MujocoPlant
from .fleshing import body_name, flesh_out
from .gripper import SceneGripper
from .loading import SceneFile
from .parts import Parts
from .truth import Scene

_DEEPEST_START_M = 0.005
# Of the state, only this has a size that depends on the payloads.
_KEPT = int(mujoco.mjtState.mjSTATE_INTEGRATION) & ~int(mujoco.mjtState.mjSTATE_XFRC_APPLIED)


class ScenePlant(MujocoPlant):
    """`scene` reads and sets the bodies and their contacts."""

    _prefix = "robot/"

    def __init__(self, robot: Robot, flaws: Flaws, file: str | os.PathLike[str]) -> None:
        self._file, self._parts = SceneFile(file), Parts(robot)
        self._max_step = min(MAX_STEP_S, self._file.model.opt.timestep)
        self._grippers = _grippers(robot, self._parts)
        self._ignored = self._parts.neighbours()
        self._footing: set[tuple[str, int]] = set()
        self._built = False
        super().__init__(robot, flaws)
        self.grippers = self._grippers
        for index, gripper in self._grippers.items():
            settings = robot.groups[index].gripper
            gripper.width = settings.max_width_m if settings else 0.0
        bodies = {name: self._prefix + body_name(name) for name in self._parts.by_name}
        self.scene = Scene(self.posed, self._file.model, bodies, self._parts.fingers)
        self.scene.reset()
        self._check_start()

    def posed(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        """With the robot at `q`, which may have been set since the last step."""
        if self._has_play:
            self._qpos[self._play_dofs] = self.play
        self._qpos[self._drives], self._qvel[self._drives] = self.q, self.qd
        return self.model, self.data

    def _robot_spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_string(self._mjcf())
        self._file.share_options(spec)
        flesh_out(spec, self._parts, self._ignored)
        for gripper in self._grippers.values():
            gripper.add_to(spec)
        return spec

    def _compile(self) -> mujoco.MjModel:
        if not self._built:
            self._ignore_overlaps(self._file.around(self._robot_spec(), self._prefix, ()))
        return self._file.around(self._robot_spec(), self._prefix, sorted(self._footing))

    def _ignore_overlaps(self, model: mujoco.MjModel) -> None:
        """Links are often drawn into each other, or a turret into what the robot stands on."""
        data, own = mujoco.MjData(model), self._prefix
        names = {model.body(own + body_name(name)).id: name for name in self._parts.by_name}
        fixed = (model.body_weldid == 0) & (model.body_mocapid[model.body_rootid] < 0)
        for posture in "home", "rest":
            for i, position in enumerate(self.robot.per_joint(posture)):
                data.joint(f"{own}drive{i}").qpos = position
            mujoco.mj_fwdPosition(model, data)
            geoms = data.contact.geom[(data.contact.geom >= 0).all(axis=1)]
            for other, link in np.sort(model.geom_bodyid[geoms]).tolist():
                if other in names and link in names:
                    self._ignored.add((names[other], names[link]))
                elif link in names and fixed[other] and self._parts.is_turret(names[link]):
                    self._footing.add((body_name(names[link]), other))

    def _build(self) -> None:
        before = (self.model, self.data) if self._built else None
        super()._build()
        self._built = True
        for gripper in self._grippers.values():
            gripper.bind(self.model, self.data, self._prefix)
        if before is not None:
            (model, data), own = before, slice(self._file.model.nbody)
            state = np.empty(mujoco.mj_stateSize(model, _KEPT))
            mujoco.mj_getState(model, data, state, _KEPT)
            mujoco.mj_setState(self.model, self.data, state, _KEPT)
            self.data.xfrc_applied[own] = data.xfrc_applied[own]
            self.model.body_pos[own] = model.body_pos[own]
            self.model.body_quat[own] = model.body_quat[own]
            mujoco.mj_forward(self.model, self.data)  # or nothing would touch until the next step

    def _check_start(self) -> None:
        mujoco.mj_forward(*self.posed())
        links = self.scene.links
        for contact in self.scene.contacts():
            if contact.depth > _DEEPEST_START_M and contact.first in links:
                raise self._file.error(
                    f"has {shown(contact.second)} {1e3 * contact.depth:.0f} mm inside the robot's "
                    f"{shown(contact.first)} at the start. The robot stands at the scene's "
                    "origin, with z up: move that body."
                )

    def _wait(self, seconds: float) -> None:
        self._simulate(seconds, np.ones(len(self.q), dtype=np.bool_))

    def _simulate(self, seconds: float, still: NDArray[np.bool_] | None) -> None:
        for gripper in self._grippers.values():
            gripper.prepare(seconds)
        super()._simulate(seconds, still)

    def _coast(self, seconds: Array) -> None:
        # The scene too, or steps of unequal length would shake what the robot holds.
        mujoco.mj_integratePos(self.model, self.data.qpos, self._qvel, float(seconds))


def _grippers(robot: Robot, parts: Parts) -> dict[int, SceneGripper]:
    grippers = {}
    for index, group in enumerate(robot.groups):
        travels = {
            name: part.travel
            for name, part in parts.by_name.items()
            if part.travel and part.travel.group == index
        }
        if group.gripper and travels:
            grippers[index] = SceneGripper(index, group.gripper, travels)
    return grippers
