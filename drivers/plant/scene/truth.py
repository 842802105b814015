"""What a test may read and set in a scene. All is in the robot's frame, which is the scene's."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple, TypeAlias

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.text import choices

Names: TypeAlias = str | Collection[str]
_Physics: TypeAlias = Callable[[], tuple[mujoco.MjModel, mujoco.MjData]]
_FAR_M = 10.0


class Contact(NamedTuple):
    """One point at which two bodies touch."""

    first: str
    second: str
    position: Array  # (3,) [m]
    normal: Array  # (3,), into the first
    force: Array  # (3,) [N] on the first, friction included
    depth: float  # [m] by which they overlap


class Body:
    """A body of the scene, or a link. It stays valid when the plant is rebuilt."""

    def __init__(self, physics: _Physics, name: str, own: bool) -> None:
        self._physics, self._name, self._own = physics, name, own

    @property
    def pose(self) -> Pose:
        """Assign to put a body of the scene there. A free one comes to rest."""
        model, data = self._physics()
        mujoco.mj_kinematics(model, data)
        return _pose(data, model.body(self._name).id)

    @pose.setter
    def pose(self, pose: Pose) -> None:
        model, data = self._physics()
        body = model.body(self._name)
        if not isinstance(pose, Pose):
            raise InvalidInput(f"Give a Pose(position=...), not {shown(pose)}.")
        if free := self._free_joint():
            free.qpos[:], free.qvel[:] = [*pose.position, *np.roll(pose.quat_xyzw, 1)], 0.0
        elif (mocap := body.mocapid[0]) >= 0:
            data.mocap_pos[mocap], data.mocap_quat[mocap] = (
                pose.position,
                np.roll(pose.quat_xyzw, 1),
            )
        elif self._own and body.id and not body.jntnum[0]:
            mujoco.mj_kinematics(model, data)
            local = _pose(data, body.parentid[0]).inverse() @ pose
            body.pos[:], body.quat[:] = local.position, np.roll(local.quat_xyzw, 1)
        else:
            raise self._refusal()

    @property
    def twist(self) -> Array:
        """(6,) [m/s, rad/s] of its origin, as a copy. Assign to throw a free body."""
        model, data = self._physics()
        for stage in mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel:
            stage(model, data)
        twist, number = np.empty(6), model.body(self._name).id
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, number, twist, 0)
        return np.roll(twist, 3)

    @twist.setter
    def twist(self, twist: ArrayLike) -> None:
        if not (free := self._free_joint()):
            raise self._refusal()
        values = as_vector("twist", twist, 6)
        free.qvel[:] = [*values[:3], *values[3:] @ self.pose.rotation]

    def _free_joint(self) -> "mujoco._structs._MjDataJointViews | None":
        model, data = self._physics()
        joint = model.body(self._name).jntadr[0]
        free = joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE.value
        return data.joint(joint) if free else None

    def _refusal(self) -> InvalidInput:
        return InvalidInput(
            f"The body {shown(self._name)} is not free. Give it a <freejoint/>, or set its joints: "
            "the robot's with plant.q, and the scene's with plant.data.joint(NAME).qpos."
        )


class Scene:
    """A thing goes by its body's or link's name; a geom of the world by its own, or "world".

    Wherever `Names` are taken, give one name or several.

    Attributes:
        bodies: the names of the scene's things.
        links: those of the robot's, fingers included. One that the scene has too gets "robot/".
        fingers: the links that a gripper moves.
    """

    def __init__(
        self,
        physics: _Physics,
        alone: mujoco.MjModel,
        links: Mapping[str, str],
        fingers: Iterable[str],
    ) -> None:
        """`alone` is the scene without the robot, and `links` has each link's body in MuJoCo."""
        self._physics, self._alone = physics, alone
        self._in_model = {name: name for i in range(alone.nbody) if (name := alone.body(i).name)}
        self._by_body: list[str] = []
        for body in map(alone.body, range(alone.nbody)):
            carrier = self._by_body[body.parentid[0]] if body.parentid[0] else f"body{body.id}"
            self._by_body.append(body.name or carrier)
        loose = [alone.geom(i).name for i in np.flatnonzero(alone.geom_bodyid == 0)]
        self._flexes = [
            mujoco.mj_id2name(alone, mujoco.mjtObj.mjOBJ_FLEX, i) or f"flex{i}"
            for i in range(alone.nflex)
        ]
        self.bodies = tuple(dict.fromkeys(filter(None, [*self._by_body, *loose, *self._flexes])))
        public = {link: f"robot/{link}" if link in self.bodies else link for link in links}
        self.links, self.fingers = tuple(public.values()), tuple(map(public.__getitem__, fingers))
        self._in_model |= {public[link]: body for link, body in links.items()}
        self._model: mujoco.MjModel | None = None
        self._owners: list[str] = []

    def body(self, name: str) -> Body:
        if name not in self._in_model:
            raise InvalidInput(f"There is no body {shown(name)}. {choices(name, self._in_model)}")
        return Body(self._physics, self._in_model[name], own=name not in self.links)

    def contacts(self, first: Names | None = None, second: Names | None = None) -> list[Contact]:
        """Those of the last step between `first` and `second`; None is anything.

        Where both orders fit, a link comes first.
        """
        firsts, seconds = self._known(first), self._known(second)
        model, data = self._physics()
        owners, found, wrench, each = self._geom_owners(model), [], np.empty(6), data.contact
        pairs = np.where(each.geom < 0, model.ngeom + each.flex, each.geom).tolist()
        for index, (one, other) in enumerate(pairs):
            a, b = owners[one], owners[other]
            forward, backward = a in firsts and b in seconds, b in firsts and a in seconds
            if not (forward or backward) or each.dist[index] > each.includemargin[index]:
                continue
            axes = each.frame[index].reshape(3, 3).copy()
            if forward and (a in self.links or not backward):
                axes = -axes
            else:
                a, b = b, a
            mujoco.mj_contactForce(model, data, index, wrench)
            at, depth = each.pos[index].copy(), -float(each.dist[index])
            found.append(Contact(a, b, at, axes[0], wrench[:3] @ axes, depth))
        return found

    def force(self, on: Names, by: Names | None = None) -> Array:
        """(3,) [N]: the sum over `contacts(on, by)`, without those within `on`."""
        inside = self._known(on)
        forces = [c.force for c in self.contacts(on, by) if c.second not in inside]
        return sum(forces, np.zeros(3))

    def distance(self, first: Names, second: Names) -> float:
        """[m] now, between the nearest pair that could collide; negative if they overlap.

        It is infinite if none is within 10 m.
        """
        model, data = self._physics()
        mujoco.mj_kinematics(model, data)
        owners = self._geom_owners(model)
        ones, others = (
            np.array(
                [i for i, owner in enumerate(owners[: model.ngeom]) if owner in names],
                dtype=np.int64,
            )
            for names in (self._known(first), self._known(second))
        )
        a, b = (side.ravel() for side in np.meshgrid(ones, others))
        kind, affinity = model.geom_contype, model.geom_conaffinity
        rigid, radii = model.body_weldid[model.geom_bodyid], model.geom_rbound
        able = (kind[a] & affinity[b] | kind[b] & affinity[a] != 0) & (rigid[a] != rigid[b])
        low, high = np.sort(model.geom_bodyid[[a, b]], axis=0)
        able &= ~np.isin((low << 16) + high, model.exclude_signature)
        a, b = a[able], b[able]
        bounds = np.linalg.norm(data.geom_xpos[a] - data.geom_xpos[b], axis=1) - radii[a] - radii[b]
        bounds[radii[a] * radii[b] == 0] = -np.inf  # a plane has no bounding sphere
        least = _FAR_M
        for k in np.argsort(bounds):
            if bounds[k] >= least:
                break
            least = min(least, mujoco.mj_geomDistance(model, data, a[k], b[k], _FAR_M, None))
        return least if least < _FAR_M else np.inf

    def reset(self, keyframe: str | None = None) -> None:
        """Put the scene as in a keyframe, by default its first, if any. The robot stays."""
        alone, (model, data) = self._alone, self._physics()
        keys, start = [alone.key(i).name for i in range(alone.nkey)], mujoco.MjData(alone)
        if keyframe is not None and keyframe not in keys:
            known = choices(keyframe, keys) if keys else "The scene has none."
            raise InvalidInput(f"There is no keyframe {shown(keyframe)}. {known}")
        if keys:
            mujoco.mj_resetDataKeyframe(alone, start, keys.index(keyframe) if keyframe else 0)
        for name in "qpos", "qvel", "act", "ctrl", "mocap_pos", "mocap_quat", "eq_active":
            values = getattr(start, name)
            getattr(data, name)[: len(values)] = values
        model.body_pos[: alone.nbody] = alone.body_pos
        model.body_quat[: alone.nbody] = alone.body_quat

    def _known(self, names: Names | None) -> set[str]:
        known = (*self.bodies, *self.links)
        wanted = set(known if names is None else [names] if isinstance(names, str) else names)
        for name in wanted.difference(known):
            raise InvalidInput(f"There is no body or link {shown(name)}. {choices(name, known)}")
        return wanted

    def _geom_owners(self, model: mujoco.MjModel) -> list[str]:
        """For each geom, and then each flex. Surfaces and the tools' origins have none."""
        if model is not self._model:
            names = dict(enumerate(self._by_body))
            names |= {model.body(self._in_model[link]).id: link for link in self.links}
            self._model, self._owners = (
                model,
                [names.get(i, "") for i in model.geom_bodyid.tolist()],
            )
            for geom in np.flatnonzero(model.geom_bodyid == 0).tolist():
                name = model.geom(geom).name or "world"
                self._owners[geom] = name if name in self.bodies else ""
            self._owners += self._flexes
        return self._owners


def _pose(data: mujoco.MjData, body: int) -> Pose:
    return Pose(position=data.xpos[body], quat_xyzw=np.roll(data.xquat[body], -1))
