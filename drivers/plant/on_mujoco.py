"""The plant on MuJoCo's physics."""

import math

import mujoco
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.errors import DriverError
from controlsvc.mechanics.chain import Chain
from controlsvc.pose import Array

from .as_mjcf import MAX_STEP_S, as_mjcf, tangents
from .base import CONTACT, DRIVEN, STILL, Plant
from .flaws import Flaws
from .gears import Gears, gears_of
from .gears_as_mjcf import GEARED_STEP_S, constraint_inertia
from .loops_on_mujoco import PassiveJoints

_LIGHTEST_TIP_KG = 0.1  # too low only slows how fast friction turns with the slip
_GEAR_UPDATE_S = 0.001  # how long friction and cogging may stay as they were found
_IMMOVABLE = 1e9  # an armature that keeps a joint still while others move


class MujocoPlant(Plant):
    """`model` and `data` are MuJoCo's; a change of surfaces or payloads replaces them."""

    _prefix = ""  # of the robot's names in the model
    _max_step = MAX_STEP_S
    _chain: Chain | None = None  # in place of the robot's own

    def __init__(self, robot: Robot, flaws: Flaws) -> None:
        super().__init__(robot, flaws)
        self._fit_engine()
        self._build()

    def _fit_engine(self) -> None:
        robot, flaws = self.robot, self.flaws
        figures = self._armature, self._coulomb, self._viscous
        only_play = gears_of(robot, replace(flaws, backlash=0.0), *figures) is None
        if only_play and isinstance(flaws.backlash, float | int):
            self._gears = None  # a joint's hard limits are all that such play needs
        self._has_play = self._gears is not None or bool(np.any(flaws.backlash or 0))
        if self._gears is not None:
            self._armature = self._gears.armature
            self._max_step = min(self._max_step, GEARED_STEP_S)
        elif self._has_play and not self._armature.all():
            raise DriverError(
                "With backlash a drive moves by itself, so it needs an inertia. "
                "Give every joint an armature."
            )

    def _mjcf(self) -> str:
        return as_mjcf(
            self.robot,
            self.flaws,
            armature=self._armature,
            coulomb=self._coulomb,
            viscous=self._viscous,
            stops=self._stops,
            payloads=[tool.payload for tool in self.tools],
            surfaces=self._surfaces,
            gears=self._gears,
            chain=self._chain,
        )

    def _compile(self) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_string(self._mjcf())

    def _build(self) -> None:
        try:
            self.model = model = self._compile()
        except ValueError as error:
            raise DriverError(f"MuJoCo cannot simulate this robot: {error}") from None
        self.data = data = mujoco.MjData(model)
        # MuJoCo numbers joints branch by branch, which need not be group by group.
        own, count = self._prefix, len(self.q)
        joints = [model.joint(f"{own}drive{i}").id for i in range(count)]
        drives = model.jnt_dofadr[joints]
        # A scene's parts come first, and some have more positions than speeds.
        ahead = model.jnt_qposadr[joints[0]] - drives[0]
        # Each look-up in MuJoCo's bindings makes a new view, so they are made once.
        self._option, self._qpos, self._qvel = model.opt, data.qpos[ahead:], data.qvel
        self._on_joints, self._rotors = data.qfrc_applied, model.dof_armature
        self._drives, self._play_dofs = _as_index(drives), _as_index(drives + 1)
        self.passive = PassiveJoints(self.robot, model, data) if self.robot.is_closed else None
        self._true_rotors = self._rotors[self._drives].copy()
        self._half_rotors = self._true_rotors / 2
        self._friction, self._play_rotors = model.dof_frictionloss, np.zeros(count)
        if self._gears is not None:
            self._play_rotors = self._gears.link_armature
            model.dof_invweight0[self._play_dofs] = 1 / constraint_inertia(self._gears)
        numbers = range(len(self.tools))
        self._wrenches = [
            (data.xfrc_applied[model.body(f"{own}tool{i}").id], self.tools[i].external_wrench)
            for i in numbers
        ]
        self._tips = {model.geom(f"{own}tip{i}").id: i for i in numbers}
        self._planes = {model.geom(f"{own}surface{i}").id: i for i in range(len(self._surfaces))}
        self._contact_forces = self._on_tools[:, CONTACT:]
        # The drives are the last actuators.
        biases = model.actuator_biasprm[-count:]
        self._offset, self._per_position, self._per_velocity = biases.T[:3]
        self._least, self._most = model.actuator_forcerange[-count:].T
        self._actuator_force = data.actuator_force[-count:]
        self._normals = np.array([surface.unit_normal for surface in self._surfaces])
        self._along = [tangents(surface) for surface in self._surfaces]
        first = model.tendon(f"{own}surface0_0_tip0").id if self._surfaces else 0
        self._tendons = slice(first, first + 2 * len(self._surfaces) * len(self.tools))
        self._friction_limits = model.tendon_frictionloss[self._tendons]
        self._friction_limits[:] = self._contact_forces[:] = 0.0

    def _gravity_torque(self, link_q: Array) -> Array:
        model, data = self.model, self.data
        self._qpos[self._drives], self._qpos[self._play_dofs] = self.q, link_q - self.q
        if self.passive is not None:
            self.passive.follow(link_q, self.qd)
        speeds, torque = self._qvel.copy(), np.zeros(model.nv)
        self._qvel[:] = 0.0
        for stage in mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel:
            stage(model, data)
        mujoco.mj_rne(model, data, 0, torque)
        self._qvel[:] = speeds
        borne = 0.0 if self.passive is None else self.passive.load_on_drives(link_q, torque)
        return torque[self._drives] + borne

    def _integrate(self, seconds: float) -> None:
        still = None if self._all_driven else self._modes == STILL
        pieces = 1 if self._gears is None else math.ceil(seconds / _GEAR_UPDATE_S * (1 - 1e-6))
        for _ in range(pieces):
            self._simulate(seconds / pieces, still)

    def _simulate(self, seconds: float, still: NDArray[np.bool_] | None) -> None:
        steps = math.ceil(seconds / self._max_step * (1 - 1e-6))
        self._option.timestep = step = seconds / steps
        half_step = np.array(step / 2)  # numpy would convert a float at each use
        self._set_forces()
        if self._gears is not None:
            self._set_gear_forces(self._gears, seconds)
        drives, plays = self._drives, self._play_dofs
        # MuJoCo takes damping at a step's end, which acts as extra inertia. Taking that off the
        # armature, as far as half of it goes, keeps a light, damped wrist true.
        wanted = self._offset + self._per_position * self.q + self._per_velocity * self.qd
        extra = half_step * (self._viscous - self._per_velocity * (np.abs(wanted) < self._most))
        rotors = self._true_rotors - np.minimum(extra, self._half_rotors)
        if still is not None:
            rotors[still], self.qd[still], self._play_velocity[still] = _IMMOVABLE, 0.0, 0.0
            kept = self.q[still], self._play[still]
        self._rotors[drives], self._qpos[drives], self._qvel[drives] = rotors, self.q, self.qd
        if self._has_play:
            self._rotors[plays] = self._play_rotors
            if still is not None:
                self._rotors[plays] += still * _IMMOVABLE
            self._qpos[plays], self._qvel[plays] = self._play, self._play_velocity
            self._on_joints[plays] = self.external_torque
        if self.passive is not None:
            self.passive.follow(self.q + self._play, self.qd + self._play_velocity)
        # MuJoCo's integrator is a leapfrog, whose positions lead its velocities by half a step.
        # Allowing for that at both ends makes it accurate to second order.
        self._coast(half_step)
        if self._surfaces:
            for _ in range(steps):
                mujoco.mj_step(self.model, self.data)
                self._follow_contacts(step)
        else:
            mujoco.mj_step(self.model, self.data, steps)
        self._coast(-half_step)
        self.q[:], self.qd[:] = self._qpos[drives], self._qvel[drives]
        if self._has_play:
            self._play[:], self._play_velocity[:] = self._qpos[plays], self._qvel[plays]
        self.applied_torque[:] = self._actuator_force
        if self._gears is not None:
            self.applied_torque /= self._gears.torque_gain
        if still is not None:
            self.q[still], self._play[still] = kept
            self.qd[still] = self._play_velocity[still] = 0.0
            for tool, group in zip(self.tools, self.robot.groups, strict=True):
                if still[list(group.joints)].all():  # it may lie in a surface, and cannot yield
                    tool.contact_force[:] = 0.0
        if self.passive is not None:
            self.passive.note(self.q + self._play)

    def _coast(self, seconds: Array) -> None:
        self._qpos += seconds * self._qvel

    def _follow_contacts(self, step: float) -> None:
        """Sum up the contact forces, and bound the next step's friction by this step's pressure."""
        data, tools = self.data, self.tools
        self._contact_forces[:] = 0.0
        if not (data.ncon or self._friction_limits.any()):
            return
        pressures = np.zeros((len(self._surfaces), len(tools)))
        frictions = np.zeros(self.model.ntendon)
        for contact in data.contact:
            plane, tip = contact.geom.tolist()
            if contact.efc_address >= 0 and tip in self._tips:
                pressures[self._planes[plane], self._tips[tip]] = data.efc_force[
                    contact.efc_address
                ]
        rows = data.efc_type == mujoco.mjtConstraint.mjCNSTR_FRICTION_TENDON.value
        frictions[data.efc_id[rows]] = data.efc_force[rows]
        frictions, slips = frictions[self._tendons], data.ten_velocity[self._tendons]
        for number, pressure in enumerate(pressures.ravel().tolist()):
            (i, tool), pair = divmod(number, len(tools)), slice(2 * number, 2 * number + 2)
            force = tools[tool].contact_force
            force += pressure * self._normals[i] + frictions[pair] @ self._along[i]
            most = self._surfaces[i].friction * pressure
            self._friction_limits[pair] = _share_friction(most, frictions[pair], slips[pair], step)

    def _set_forces(self) -> None:
        self._on_joints[self._drives] = self.external_torque
        for on_body, wrench in self._wrenches:
            on_body[:] = wrench
        self._offset[:] = (
            self.torque + self.stiffness * self.position + self.damping * self.velocity
        )
        np.negative(self.stiffness, self._per_position)
        np.negative(self.damping, self._per_velocity)
        np.negative(self.torque_cap, self._least)
        self._most[:] = self.torque_cap
        if not self._all_driven:
            off = self._modes != DRIVEN
            self._offset[off] = self._per_position[off] = self._per_velocity[off] = 0.0

    def _set_gear_forces(self, gears: Gears, seconds: float) -> None:
        """As they will be half way through the next `seconds`."""
        for row in self._offset, self._per_position, self._per_velocity, self._least, self._most:
            row *= gears.torque_gain
        q = self.q + seconds / 2 * self.qd
        motor = self._offset + self._per_position * q + self._per_velocity * self.qd
        motor = np.minimum(np.maximum(motor, self._least), self._most)
        self._friction[self._drives] = gears.dry_friction(motor, self._play, self.qd)
        self._on_joints[self._drives] += gears.cogging * np.sin(math.tau * q / gears.cogging_pitch)


def _as_index(places: NDArray[np.int64]) -> slice | NDArray[np.int64]:
    """As a slice where they are evenly spaced, which is quicker."""
    stride = int(places[1] - places[0]) if len(places) > 1 else 1
    even = stride > 0 and (np.diff(places) == stride).all()
    return slice(int(places[0]), int(places[-1]) + 1, stride) if even else places


def _share_friction(most: float, friction: Array, slip: Array, step: float) -> Array:
    """(2,): a limit [N] for each tangent, such that together they follow the friction cone."""
    needed = np.abs(slip * _LIGHTEST_TIP_KG / step - friction)  # to stop the slip
    size = math.hypot(*needed)
    if size >= most:
        return needed * (most / size if size else 0.0)
    limits: Array = np.sqrt(most**2 - needed[::-1] ** 2)
    return limits
