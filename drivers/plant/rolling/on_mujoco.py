"""A rolling base on MuJoCo's physics: a free body, which can slide and tip."""

import math

import mujoco
import numpy as np
from numpy.typing import NDArray

from controlsvc.mechanics.chain import Chain
from controlsvc.pose import Array, Pose

from ..on_mujoco import MujocoPlant
from .as_mjcf import on_floor
from .plant import RollingPlant
from .wheeled import tips_of, wheeled

_ROLLER_UPDATE_S = 0.001  # how long a roller may turn with its wheel


class MujocoRollingPlant(MujocoPlant, RollingPlant):
    _yaw = 0.0  # after the last step, with its whole turns

    @property
    def base_pose(self) -> Pose:
        return Pose(position=self._place[:3], quat_xyzw=np.roll(self._place[3:], -1))

    @property
    def base_coordinates(self) -> Array:
        return np.array([*self._place[:2], self._yaw])

    @property
    def base_velocity(self) -> Array:
        return np.concatenate((self._qvel[:3], self.base_pose.rotation @ self._qvel[3:6]))

    @property
    def slip(self) -> float:
        model, data, most = self.model, self.data, 0.0
        for stage in mujoco.mj_kinematics, mujoco.mj_comPos:
            stage(model, data)
        jacobian = np.empty((3, model.nv))
        for geom, radius in zip(self._geoms, self._radii, strict=True):
            lowest = data.geom_xpos[geom] - (0.0, 0.0, radius)
            mujoco.mj_jac(model, data, jacobian, None, lowest, model.geom_bodyid[geom])
            velocity, roller = jacobian[:2] @ data.qvel, data.geom_xmat[geom, 2::3][:2]
            most = max(most, abs(velocity @ roller) if self._rollers else math.hypot(*velocity))
        return float(most)

    def _put_base(self, coordinates: Array) -> None:
        x, y, self._yaw = coordinates.tolist()
        self._place[:] = x, y, 0.0, math.cos(self._yaw / 2), 0.0, 0.0, math.sin(self._yaw / 2)
        self._qvel[:6] = 0.0

    def _mjcf(self) -> str:
        first, *others = tips_of(self.robot)
        self._chain = chain = Chain(wheeled(self.robot, self._radii), first, others)
        return on_floor(super()._mjcf(), self._base, chain, self._radii, self.flaws.mass_scale)

    def _build(self) -> None:
        before = getattr(self, "data", None)
        super()._build()
        model, data, wheels = self.model, self.data, [*self._base.wheels.values()]
        if before is not None:
            data.qpos[:7], data.qvel[:6] = before.qpos[:7], before.qvel[:6]
        self._place = data.qpos[:7]
        self._geoms = [model.geom(f"wheel{k}").id for k in range(len(wheels))]
        self._carries = [
            (int(model.joint(f"carry{k}").dofadr[0]), 2 * k, wheel.coupling)
            for k, wheel in enumerate(wheels)
            if wheel.coupling
        ]
        self._rollers = [
            (model.geom_quat[geom], angle)
            for geom, wheel in zip(self._geoms, wheels, strict=True)
            if (angle := self._base.roller_angle(wheel)) is not None
        ]
        model.geom_sameframe[self._geoms] = 0
        self._turn_rollers(0.0)

    def _simulate(self, seconds: float, still: NDArray[np.bool_] | None) -> None:
        for dof, steering, coupling in self._carries:
            self._qpos[dof] = coupling * self.q[steering]
            self._qvel[dof] = coupling * self.qd[steering]
        pieces = math.ceil(seconds / _ROLLER_UPDATE_S * (1 - 1e-6)) if self._rollers else 1
        for _ in range(pieces):
            self._turn_rollers(seconds / pieces / 2)
            super()._simulate(seconds / pieces, still)
        w, x, y, z = self._place[3:].tolist()
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        self._yaw += math.remainder(yaw - self._yaw, math.tau)

    def _turn_rollers(self, ahead: float) -> None:
        """Turn each wheel's one roller back to where it will be level in `ahead` [s]."""
        for i, (quaternion, angle) in enumerate(self._rollers):
            back = -(self.q[i] + self._play[i] + ahead * self.qd[i])
            mujoco.mju_euler2Quat(quaternion, (back, angle, math.pi / 2), "yzy")

    def _coast(self, seconds: Array) -> None:
        mujoco.mj_integratePos(self.model, self.data.qpos, self._qvel, float(seconds))
