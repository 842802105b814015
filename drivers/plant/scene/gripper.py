"""A gripper in MuJoCo: a joint for its width, which every finger's joint follows."""

import math

import mujoco
import numpy as np

from controlsvc.config.hardware import GripperSettings

from ..as_mjcf import STIFF_IMPEDANCE, STIFF_REFERENCE
from ..gripping import Rotor
from .fleshing import body_name
from .parts import Travel

_LIGHT = Rotor(mass=0.2)
_SLIDE_INERTIA, _HINGE_INERTIA = 0.05, 1e-3  # [kg, kg m²] of a finger
_CARRIAGE_KG = 1e5
_HOLDING_N = 0.5  # keeps slack fingers where they are
_SETTLING_S = 0.01
_REFERENCE = [float(word) for word in STIFF_REFERENCE.split()]
_IMPEDANCE = [*map(float, STIFF_IMPEDANCE.split()), 0.5, 2.0]
_SLIDE, _HINGE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE


class SceneGripper:
    """`MovingFingers`, of the parts that `travels` names.

    An ideal drive is a carriage that nothing can stop, which pulls the width along by friction.
    MuJoCo solves that with the contacts, so both the speed and the force are exact.
    """

    def __init__(self, index: int, settings: GripperSettings, travels: dict[str, Travel]) -> None:
        self.rotor = _LIGHT
        self._name, self._settings, self._travels = f"gripper{index}", settings, travels
        self._offsets, self._ratios = np.array([(t.offset, t.ratio) for t in travels.values()]).T
        self._goal: tuple[float, float, float] | None = (settings.max_width_m, 0.0, 0.0)
        self._push = self._resistance = 0.0

    def add_to(self, spec: mujoco.MjSpec) -> None:
        name, settings = self._name, self._settings
        ends = settings.min_width_m, settings.max_width_m
        _slider(spec, name, _LIGHT.mass).range = ends
        _slider(spec, f"{name}/carriage", _CARRIAGE_KG)
        clutch = spec.add_tendon(
            name=name, frictionloss=1.0, solref_friction=_REFERENCE, solimp_friction=_IMPEDANCE
        )
        clutch.wrap_joint(name, 1.0)
        clutch.wrap_joint(f"{name}/carriage", -1.0)
        for part, travel in self._travels.items():
            spec.body(body_name(part)).add_joint(
                name=body_name(part),
                type=_SLIDE if travel.prismatic else _HINGE,
                axis=travel.axis,
                armature=_SLIDE_INERTIA if travel.prismatic else _HINGE_INERTIA,
            )
            tie = spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT,
                name1=body_name(part),
                name2=name,
                solref=_REFERENCE,
                solimp=_IMPEDANCE,
            )
            tie.data[:5] = travel.offset, travel.ratio, 0, 0, 0

    def bind(self, model: mujoco.MjModel, data: mujoco.MjData, prefix: str) -> None:
        """Act on this model from now on."""
        name = prefix + self._name
        self._joint, self._state = model.joint(name), data.joint(name)
        self._carriage = data.joint(f"{name}/carriage")
        self._clutch = model.tendon_frictionloss[model.tendon(name).id :]
        self._fingers = [data.joint(prefix + body_name(part)) for part in self._travels]

    @property
    def width(self) -> float:
        return float(self._state.qpos[0])

    @width.setter
    def width(self, width: float) -> None:
        self._state.qpos[0], self._state.qvel[0] = width, 0.0
        for finger, at in zip(self._fingers, self._offsets + self._ratios * width, strict=True):
            finger.qpos[0], finger.qvel[0] = at, 0.0

    @property
    def speed(self) -> float:
        return float(self._state.qvel[0])

    @property
    def force(self) -> float:
        if self._goal is None:
            return -self._push
        return float(self._carriage.qfrc_constraint[0]) if self._goal[2] else 0.0

    def seek(self, width: float, speed: float, force: float) -> None:
        width = min(max(width, self._settings.min_width_m), self._settings.max_width_m)
        self._goal = (width, speed, force) if force > 0 and width == width else (0.0, 0.0, 0.0)

    def push(self, force: float, resistance: float) -> None:
        self._goal, self._push, self._resistance = None, force, resistance

    def prepare(self, seconds: float) -> None:
        """Set the drive for the next `seconds`."""
        joint, rotor = self._joint, self.rotor
        joint.armature[0], joint.frictionloss[0] = rotor.mass, rotor.coulomb
        joint.damping[0], applied, clutch, speed = rotor.viscous, 0.0, 0.0, 0.0
        if self._goal is None:
            joint.damping[0] += self._resistance
            applied = self._push + self._resistance * self.speed
        else:
            goal, fastest, force = self._goal
            left = goal - self.width
            stoppable = math.sqrt(abs(left) * force / rotor.mass)
            speed = min(abs(left) / max(seconds, _SETTLING_S), fastest, stoppable)
            clutch, speed = force or _HOLDING_N, math.copysign(speed, left)
        self._state.qfrc_applied[0], self._clutch[0] = applied, clutch
        self._carriage.qpos[0], self._carriage.qvel[0] = 0.0, speed


def _slider(spec: mujoco.MjSpec, name: str, mass: float) -> mujoco.MjsJoint:
    """A weightless `mass` [kg] on a rail."""
    # Off centre, or MuJoCo takes a shortcut that overlooks the armature.
    body = spec.worldbody.add_body(explicitinertial=True, ipos=(1, 0, 0))
    return body.add_joint(name=name, type=_SLIDE, armature=mass)
