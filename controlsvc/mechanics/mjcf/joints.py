"""A compiled MuJoCo model's joints, with what its actuators, equalities and keyframes add."""

import dataclasses
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from controlsvc.mechanics.description import FromMjcf, Joint, Mimic
from controlsvc.mechanics.mjcf import CROOKED_TIE, FREE_JOINT
from controlsvc.mechanics.mjcf.actuators import actuators_on, torque_limit
from controlsvc.pose import Array, Pose

_Joint, _Equality = mujoco.mjtJoint, mujoco.mjtEq
_UNSUPPORTED = {
    _Joint.mjJNT_FREE: FREE_JOINT,
    _Joint.mjJNT_BALL: "It is a ball joint. Write it as three hinges, or name a tool before it.",
}


class Joints:
    """The joints of `model`, under `names`. A position is MuJoCo's qpos, with `ref` counted in.

    `closures` are the connect and weld equalities that close a chain.
    """

    def __init__(self, model: mujoco.MjModel, names: Mapping[int, str]) -> None:
        self.names, self._model = names, model
        self._mimics: dict[int, Mimic] = {}
        self._refusals: dict[int, str] = {}
        self._on_loops: set[int] = set()
        self.closures: list[int] = []
        for equality in np.flatnonzero(model.eq_active0).tolist():
            kind = _Equality(model.eq_type[equality])
            if kind == _Equality.mjEQ_JOINT:
                self._couple(equality)
            elif kind in (_Equality.mjEQ_CONNECT, _Equality.mjEQ_WELD):
                self._close(equality)
            elif kind == _Equality.mjEQ_TENDON:
                self._tie(equality)

    def anchor(self, index: int) -> Array:
        """(3,) [m]: a point of the joint's axis, in its body's frame."""
        slides = self._model.jnt_type[index] == _Joint.mjJNT_SLIDE
        return np.zeros(3) if slides else np.array(self._model.jnt_pos[index])

    def joint(self, index: int, parent: str, child: str, origin: Pose) -> Joint:
        """With the child's frame at `origin` where the file draws it."""
        model, kind = self._model, _Joint(self._model.jnt_type[index])
        joint = Joint(self.names[index], "revolute", parent=parent, child=child, origin=origin)
        if kind in _UNSUPPORTED:  # away from the tool it is parked, like any other
            return dataclasses.replace(joint, mjcf=FromMjcf(refusal=_UNSUPPORTED[kind]))
        limited, slides = model.jnt_limited[index], kind == _Joint.mjJNT_SLIDE
        lower, upper = model.jnt_range[index].tolist() if limited else (None, None)
        joint = dataclasses.replace(
            joint,
            kind="prismatic" if slides else "revolute" if limited else "continuous",
            axis=tuple(model.jnt_axis[index].tolist()),
            lower=lower,
            upper=upper,
            max_torque=torque_limit(model, index),
            mimic=self._mimics.get(index),
            mjcf=self._figures(index),
        )
        if index in self._on_loops:
            home = self._home(index)
            assembled = self._reference(index) if home is None else home
            joint = dataclasses.replace(joint, passive=not self._driven(index), assembled=assembled)
        return dataclasses.replace(joint, origin=joint.child_pose(-self._reference(index)))

    def _figures(self, index: int) -> FromMjcf:
        model, dof = self._model, self._model.jnt_dofadr[index]
        actuators = actuators_on(model, index)
        reflected = model.actuator_gear[model.actuator_outadr[actuators], 0] ** 2
        return FromMjcf(
            armature=float(
                model.dof_armature[dof] + reflected @ model.actuator_armature[actuators]
            ),
            coulomb=float(model.dof_frictionloss[dof]),
            viscous=float(model.dof_damping[dof] + reflected @ model.actuator_damping[actuators]),
            home=self._home(index),
            refusal=self._refusals.get(index, ""),
            warning=", and ".join(self._left_out(index)),
        )

    def _home(self, index: int) -> float | None:
        """From the keyframe home, or else that of an attached model, which has its prefix."""
        model = self._model
        name, body = model.joint(index).name, model.jnt_bodyid[index]
        while not name:
            name, body = model.body(body).name, model.body_parentid[body]
        for key in sorted(map(model.key, range(model.nkey)), key=lambda key: len(key.name)):
            prefix, ending = key.name[:-4], key.name[-4:]
            if ending.lower() == "home" and name.startswith(prefix):
                return float(key.qpos[model.jnt_qposadr[index]])
        return None

    def _left_out(self, index: int) -> Iterator[str]:
        model = self._model
        if model.jnt_stiffness[index]:
            yield "a spring, which is left out"
        follows = index in self._on_loops or index in self._mimics
        if model.nactuator and not (self._driven(index) or follows):
            yield "no actuator, though a drive is assumed"
        passive = (
            model.tendon_stiffness,
            model.tendon_damping,
            model.tendon_frictionloss,
            model.tendon_armature,
            model.tendon_limited,
        )
        if any(
            index in self._joints_of(t) for t in np.flatnonzero(np.any(passive, axis=0)).tolist()
        ):
            yield "a tendon, whose forces and limits are left out"

    def _driven(self, index: int) -> bool:
        model = self._model
        pulled = model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON, 0]
        return bool(actuators_on(model, index)) or any(index in self._joints_of(t) for t in pulled)

    def _reference(self, index: int) -> float:
        return float(self._model.qpos0[self._model.jnt_qposadr[index]])

    def _couple(self, equality: int) -> None:
        model = self._model
        follower, leader = int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])
        offset, multiplier = model.eq_data[equality, :2].tolist()
        if leader < 0:
            self._refusals[follower] = (
                "An <equality> locks it. Remove that, or else the joint, which fixes the body."
            )
            return
        offset += self._reference(follower) - multiplier * self._reference(leader)
        if model.eq_data[equality, 2:5].any() or follower in self._mimics:
            self._refusals.setdefault(follower, CROOKED_TIE)
        elif multiplier and self._leads_instead(follower, leader):
            follower, leader = leader, follower
            multiplier, offset = 1 / multiplier, -offset / multiplier
        self._mimics[follower] = Mimic(self.names[leader], multiplier, offset)

    def _leads_instead(self, first: int, second: int) -> bool:
        """An equality has no direction, so of two joints in line the one with a drive leads."""
        paths = [self._joints_to(self._model.jnt_bodyid[index]) for index in (first, second)]
        in_line = first in paths[1] or second in paths[0]
        free = second not in self._mimics
        return in_line and free and self._driven(first) and not self._driven(second)

    def _close(self, equality: int) -> None:
        model = self._model
        ends = [model.eq_obj1id[equality], model.eq_obj2id[equality]]
        if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
            ends = model.site_bodyid[ends].tolist()
        first, second = map(self._joints_to, ends)
        # A mocap body drags the hand and a free body hangs from it: neither closes a chain.
        dragged = (model.body_mocapid[model.body_rootid[ends]] >= 0).any()
        if dragged or (model.jnt_type[list(first ^ second)] == _Joint.mjJNT_FREE).any():
            return
        if first ^ second:
            self._on_loops |= first ^ second
            self.closures.append(equality)

    def _tie(self, equality: int) -> None:
        tendons = self._model.eq_obj1id[equality], self._model.eq_obj2id[equality]
        for index in (joint for t in tendons if t >= 0 for joint in self._joints_of(t)):
            self._refusals[index] = (
                "An <equality> holds its tendon, and linkages are not modelled. "
                "Name a tool before it, or remove the equality."
            )

    def _joints_to(self, body: int) -> set[int]:
        found: set[int] = set()
        while body:
            found.update(np.flatnonzero(self._model.jnt_bodyid == body).tolist())
            body = self._model.body_parentid[body]
        return found

    def _joints_of(self, tendon: int) -> set[int]:
        """Those that change its length."""
        model = self._model
        start = model.tendon_adr[tendon]
        wraps = slice(start, start + model.tendon_num[tendon])
        kinds, objects = model.wrap_type[wraps], model.wrap_objid[wraps]
        sites = objects[kinds == mujoco.mjtWrap.mjWRAP_SITE]
        paths = [self._joints_to(body) for body in model.site_bodyid[sites]]
        spanned = set.union(*paths) - set.intersection(*paths) if paths else set()
        return spanned | set(objects[kinds == mujoco.mjtWrap.mjWRAP_JOINT].tolist())
