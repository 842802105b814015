"""A compiled MuJoCo model's geoms, as the shapes that a URDF has."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np

from controlsvc.mechanics.description import Visual
from controlsvc.pose import Array, Pose

_Geom = mujoco.mjtGeom
_SHOWN_GROUPS = 3  # as in MuJoCo's viewer
_PLAIN_RGBA = (0.5, 0.5, 0.5, 1.0)  # a geom's default, which yields to a material
_COMMON_MESHES = (".stl", ".obj", ".ply")
_Z_ALONG = Pose(quat_xyzw=(0.5, 0.5, 0.5, 0.5)), Pose(quat_xyzw=(0.5, 0.5, 0.5, -0.5)), Pose()


def pose_of(position: Array, quat_wxyz: Array) -> Pose:
    return Pose(position=position, quat_xyzw=np.roll(quat_wxyz, -1) / np.linalg.norm(quat_wxyz))


class Geoms:
    """Names meshes from `folder`."""

    def __init__(self, spec: mujoco.MjSpec, model: mujoco.MjModel, folder: Path) -> None:
        self._model, self._folder = model, folder
        self._meshes = {mesh.id: mesh for mesh in spec.meshes}
        self._colliding = (model.geom_contype | model.geom_conaffinity) != 0
        self._colliding[model.pair_geom1] = self._colliding[model.pair_geom2] = True

    def shapes(self, geoms: list[int]) -> tuple[list[Visual], list[Visual]]:
        """What to draw and what collides, in their body's frame. Hidden ones are a last resort."""
        groups = self._model.geom_group
        shown = [geom for geom in geoms if groups[geom] < _SHOWN_GROUPS and self._rgba(geom)[3]]
        visuals = [
            dataclasses.replace(shape, rgba=self._rgba(geom))
            for geom in shown or geoms
            for shape in self._shapes(geom)
        ]
        return visuals, [shape for g in geoms if self._colliding[g] for shape in self._shapes(g)]

    def _rgba(self, geom: int) -> tuple[float, ...]:
        rgba, material = self._model.geom_rgba[geom], self._model.geom_matid[geom]
        if material >= 0 and tuple(rgba) == _PLAIN_RGBA:
            rgba = self._model.mat_rgba[material]
        return tuple(round(share, 4) for share in rgba.tolist())

    def _shapes(self, geom: int) -> Iterator[Visual]:
        model = self._model
        kind, size = _Geom(model.geom_type[geom]), model.geom_size[geom].tolist()
        origin = pose_of(model.geom_pos[geom], model.geom_quat[geom])
        if kind == _Geom.mjGEOM_SPHERE:
            yield Visual(shape="sphere", size=(size[0],), origin=origin)
        elif kind == _Geom.mjGEOM_CYLINDER:
            yield Visual(shape="cylinder", size=(size[0], 2 * size[1]), origin=origin)
        elif kind == _Geom.mjGEOM_CAPSULE:
            yield from _capsule(origin, size[0], size[1])
        elif kind == _Geom.mjGEOM_ELLIPSOID:
            _, middle, longest = sorted(size)
            yield from _capsule(origin @ _Z_ALONG[size.index(longest)], middle, longest - middle)
        elif kind == _Geom.mjGEOM_MESH and (mesh := self._mesh(model.geom_dataid[geom], origin)):
            yield mesh
        elif kind not in (_Geom.mjGEOM_PLANE, _Geom.mjGEOM_HFIELD):
            center, half = model.geom_aabb[geom].reshape(2, 3)
            origin = origin @ Pose(position=center)
            yield Visual(shape="box", size=tuple((2 * half).tolist()), origin=origin)

    def _mesh(self, mesh: int, origin: Pose) -> Visual | None:
        """None for one without a common file, or one that a URDF cannot scale as MuJoCo does."""
        model, written = self._model, self._meshes[mesh]
        if (start := model.mesh_pathadr[mesh]) < 0:
            return None
        path = os.fsdecode(model.paths[start:].partition(b"\0")[0])
        # MuJoCo takes the file's vertices into the reference frame, scales them, and centres them.
        reference, scale = pose_of(written.refpos, written.refquat).inverse(), written.scale
        stretch = reference.rotation.T * scale @ reference.rotation
        sheared = abs(stretch - np.diag(stretch.diagonal())).max() > 1e-6 * abs(scale).max()
        if sheared or not path.lower().endswith(_COMMON_MESHES):
            return None
        centred = pose_of(model.mesh_pos[mesh], model.mesh_quat[mesh]).inverse()
        placed = Pose(position=scale * reference.position, quat_xyzw=reference.quat_xyzw)
        folder, name = os.path.split(path)  # the file may be a link, under another suffix
        return Visual(
            shape="mesh",
            size=tuple(stretch.diagonal().tolist()),
            origin=origin @ centred @ placed,
            mesh=os.path.relpath(Path(folder).resolve() / name, self._folder),
        )


def _capsule(origin: Pose, radius: float, half_length: float) -> Iterator[Visual]:
    if half_length:
        yield Visual(shape="cylinder", size=(radius, 2 * half_length), origin=origin)
    for end in sorted({-half_length, half_length}):
        yield Visual(shape="sphere", size=(radius,), origin=origin @ Pose(position=(0, 0, end)))
