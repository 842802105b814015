"""A compiled MuJoCo model's bodies, joints and sites, as links with one joint each."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from controlsvc.mechanics.description import Description, FromMjcf, Joint, Link, Loop, Visual
from controlsvc.mechanics.mjcf.geoms import Geoms, pose_of
from controlsvc.mechanics.mjcf.joints import Joints
from controlsvc.pose import Pose

_WORLD = 0
_TORQUE_SCALE = 10  # its place in a weld's data
# A fixed geom is the arm's base if it is no larger, and comes as near, as these shares of the arm.
_BASE_RADIUS, _BASE_GAP = 0.3, 0.1


def describe(spec: mujoco.MjSpec, model: mujoco.MjModel, folder: Path) -> Description:
    """The trees of bodies that have a hinge, slide or ball, without the scene around them.

    A body's link has the body's frame and name. Meshes are named from `folder`.
    """
    jointed = model.jnt_bodyid[model.jnt_type != mujoco.mjtJoint.mjJNT_FREE]
    kept = np.isin(model.body_rootid, model.body_rootid[jointed])
    tree = _Tree(model, Geoms(spec, model, folder), kept)
    tree.add_world()
    for body in np.flatnonzero(kept).tolist():
        tree.add_body(body)
    weightless = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    x, y, z = np.zeros(3).tolist() if weightless else model.opt.gravity.tolist()
    loops = tree.add_loops()
    return Description(tree.links, tree.joints, spec.modelname, gravity=(x, y, z), loops=loops)


def _ends(model: mujoco.MjModel, equality: int) -> list[tuple[int, int, Pose]]:
    """The two frames of a connect or weld: each one's body, its site or -1, and its pose there."""
    first, second = int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])
    if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
        sites = map(model.site, (first, second))
        return [(int(site.bodyid[0]), site.id, pose_of(site.pos, site.quat)) for site in sites]
    data = model.eq_data[equality]
    if model.eq_type[equality] == mujoco.mjtEq.mjEQ_WELD:
        return [(first, -1, pose_of(data[3:6], data[6:10])), (second, -1, Pose(position=data[:3]))]
    return [(first, -1, Pose(position=data[:3])), (second, -1, Pose(position=data[3:6]))]


class _Names:
    """Hands out names that are not taken."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def each(self, given: dict[int, str], kind: str) -> dict[int, str]:
        """`given`, with the kind and a count from 1 in place of an empty one."""
        self._taken.update(given.values())
        counted = enumerate(given.items(), start=1)
        return {key: name or self.new(f"{kind}{count}") for count, (key, name) in counted}


class _Tree:
    """Only what is `kept` (nbody,) takes a name, so that a scene's objects change none."""

    def __init__(self, model: mujoco.MjModel, geoms: Geoms, kept: NDArray[np.bool_]) -> None:
        self.links: list[Link] = []
        self.joints: list[Joint] = []
        self._model, self._geoms, self._kept = model, geoms, kept
        self._link_names, self._joint_names = _Names(), _Names()
        bodies = {i: model.body(i).name for i in np.flatnonzero(kept).tolist()}
        self._bodies = {_WORLD: self._link_names.new("world")}
        self._bodies |= self._link_names.each(bodies, "body")
        self._sites = {
            i: self._link_names.new(f"{name}_site" if name in self._bodies.values() else name)
            for i in np.flatnonzero(kept[model.site_bodyid]).tolist()
            if (name := model.site(i).name)
        }
        joints = {i: model.joint(i).name for i in np.flatnonzero(kept[model.jnt_bodyid]).tolist()}
        self._moving = Joints(model, self._joint_names.each(joints, "joint"))
        self._floating = set(model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])

    def add_world(self) -> None:
        visuals: list[Visual] = []
        collisions: list[Visual] = []
        for geom, pose in self._base_geoms():
            seen, colliding = self._geoms.shapes([geom])
            for shapes, more in (visuals, seen), (collisions, colliding):
                shapes += (dataclasses.replace(each, origin=pose @ each.origin) for each in more)
        self.links.append(Link(self._bodies[_WORLD], visuals=visuals, collisions=collisions))

    def add_body(self, body: int) -> None:
        model, name = self._model, self._bodies[body]
        parent = self._bodies[model.body_parentid[body]]
        origin = pose_of(model.body_pos[body], model.body_quat[body])  # the body's, in `parent`
        own = np.flatnonzero(model.jnt_bodyid == body).tolist()
        for index in own:
            # A link's frame is at its joint, so a joint elsewhere needs a massless link.
            anchor = self._moving.anchor(index)
            child = name
            if index != own[-1] or anchor.any():
                child = self._link_names.new(f"{self._moving.names[index]}_axis")
                self.links.append(Link(child))
            origin = origin @ Pose(position=anchor)
            self.joints.append(self._moving.joint(index, parent, child, origin))
            parent, origin = child, Pose(position=-anchor)
        if parent != name:
            self._fix(name, parent, origin)
        # What floats is not where the file puts it, so its shape would mislead.
        placed = model.body_rootid[body] not in self._floating
        geoms = np.flatnonzero(model.geom_bodyid == body).tolist() if placed else []
        visuals, collisions = self._geoms.shapes(geoms)
        axes = pose_of(model.body_ipos[body], model.body_iquat[body]).rotation
        self.links.append(
            Link(
                name,
                mass=model.body_mass[body],
                center=model.body_ipos[body],
                inertia=axes * model.body_inertia[body] @ axes.T,
                visuals=visuals,
                collisions=collisions,
            )
        )
        for index in np.flatnonzero(model.site_bodyid == body).tolist():
            if site := self._sites.get(index):
                self.links.append(Link(site))
                place = pose_of(model.site_pos[index], model.site_quat[index])
                self._fix(site, name, place, FromMjcf(site=True))

    def add_loops(self) -> list[Loop]:
        """Adds a link for each end of a connect or weld, unless a site is one already."""
        model, data, loops = self._model, mujoco.MjData(self._model), []
        mujoco.mj_kinematics(model, data)
        for count, equality in enumerate(self._moving.closures, start=1):
            name, frames = model.equality(equality).name or f"loop{count}", []
            for end, (body, site, pose) in zip("ab", _ends(model, equality), strict=True):
                if site in self._sites:
                    frames.append(self._sites[site])
                    continue
                if body not in self._bodies:  # it has no joint, so it is part of the world
                    body, pose = _WORLD, pose_of(data.xpos[body], data.xquat[body]) @ pose
                frames.append(self._link_names.new(f"{name}_{end}"))
                self.links.append(Link(frames[-1]))
                self._fix(frames[-1], self._bodies[body], pose)
            welds = model.eq_type[equality] == mujoco.mjtEq.mjEQ_WELD
            turns_freely = not (welds and model.eq_data[equality, _TORQUE_SCALE])
            loops.append(Loop(frames[0], frames[1], "ball" if turns_freely else "fixed"))
        return loops

    def _fix(self, child: str, parent: str, origin: Pose, mjcf: FromMjcf | None = None) -> None:
        name = self._joint_names.new(f"{child}_fixed")
        self.joints.append(
            Joint(name, "fixed", parent=parent, child=child, origin=origin, mjcf=mjcf)
        )

    def _base_geoms(self) -> Iterator[tuple[int, Pose]]:
        """Fixed geoms outside the kept bodies that an arm stands on, each with its body's pose.

        A URDF's root link becomes such geoms, and so do a scene's floor and table.
        """
        model, data, kept = self._model, mujoco.MjData(self._model), self._kept
        mujoco.mj_kinematics(model, data)
        bodies, radii = model.geom_bodyid, model.geom_rbound
        base = np.full(model.ngeom, not kept.any())  # a file without joints is all stand
        for root in set(model.body_rootid[kept]) - self._floating:
            first = data.xanchor[model.body_rootid[model.jnt_bodyid] == root][0]
            members = model.body_rootid == root
            steps = np.linalg.norm(model.body_pos[members][1:], axis=1).sum()
            size = steps + radii[members[bodies]].max(initial=0.0)
            gaps = np.linalg.norm(data.geom_xpos - first, axis=1) - radii
            base |= (radii < _BASE_RADIUS * size) & (gaps < _BASE_GAP * size)
        fixed = (model.body_weldid == _WORLD) & (model.body_mocapid[model.body_rootid] < 0)
        for geom in np.flatnonzero(base & (fixed & ~kept)[bodies]).tolist():
            yield geom, pose_of(data.xpos[bodies[geom]], data.xquat[bodies[geom]])
