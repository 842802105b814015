"""The true geometry of a robot's links, as convex solids."""

from typing import Literal, NamedTuple

import numpy as np

from controlsvc.config.shapes import LinkBox, LinkCapsule, LinkShape, LinkShapes, LinkSphere
from controlsvc.errors import ModelError, shown
from controlsvc.loading.meshes import MESH_SUFFIXES, MeshPaths
from controlsvc.mechanics import Link
from controlsvc.mechanics.description import Visual
from controlsvc.pose import Array, Pose

_MOST_PIECES = 64  # of a mesh, beyond which it is one hull
_THINNEST_M = 1e-6


class Solid(NamedTuple):
    """`size` [m] is as MuJoCo has it: radii and half lengths, or a mesh's (n, 3) vertices."""

    kind: Literal["box", "cylinder", "sphere", "capsule", "mesh"]
    size: Array
    pose: Pose  # in its link's frame

    @property
    def center(self) -> Array:
        """(3,) [m] in its link's frame."""
        if self.kind != "mesh":
            return self.pose.position
        middle = (self.size.min(axis=0) + self.size.max(axis=0)) / 2
        return (self.pose @ Pose(position=middle)).position

    @property
    def reach(self) -> Array:
        """(3,) [m] of a primitive from its centre, along its own axes."""
        if self.kind == "box":
            return self.size
        radius, length = self.size[0], self.size[-1] if self.kind == "cylinder" else self.size.sum()
        return np.array([radius, radius, length])


def drawn_solids(link: Link, meshes: MeshPaths) -> list[Solid]:
    """Its collision geometry, or else its visuals."""
    solids = []
    for visual in link.collisions or link.visuals:
        size = np.array(visual.size, dtype=float)
        if visual.shape == "mesh":
            pieces = _pieces(link, visual, meshes)
            solids += [Solid("mesh", vertices, visual.origin) for vertices in pieces]
        elif size.min() > 0:
            size[int(visual.shape != "box") :] /= 2
            solids.append(Solid(visual.shape, size, visual.origin))
    return solids


def fixed_solids(shapes: LinkShapes) -> list[Solid]:
    """The robot file's shapes that do not move with a gripper."""
    return [solid_of(shape) for shape in shapes.each if not any(shape.opening)]


def solid_of(shape: LinkShape) -> Solid:
    if isinstance(shape, LinkBox):
        pose = Pose(position=shape.center, quat_xyzw=shape.quat_xyzw)
        return Solid("box", np.array(shape.size) / 2, pose)
    if isinstance(shape, LinkSphere):
        return Solid("sphere", np.array([shape.radius]), Pose(position=shape.center))
    assert isinstance(shape, LinkCapsule)
    half = (np.array(shape.end) - shape.start) / 2
    middle, length = shape.start + half, float(np.linalg.norm(half))
    if length < _THINNEST_M:
        return Solid("sphere", np.array([shape.radius]), Pose(position=middle))
    # Half a turn about the line midway between z and the axis, whose sign does not matter.
    midway = half / np.copysign(length, half[2]) + (0, 0, 1)
    pose = Pose(position=middle, quat_xyzw=[*midway / np.linalg.norm(midway), 0])
    return Solid("capsule", np.array([shape.radius, length]), pose)


def _pieces(link: Link, visual: Visual, meshes: MeshPaths) -> list[Array]:
    """The vertices of each solid piece of a mesh, or of all of it if any piece is flat."""
    import trimesh  # slow to import, and most robots have no mesh

    what = f"The mesh {shown(visual.mesh, 300)} of link {shown(link.name)}"
    if (path := meshes.find(visual.mesh or "")) is None:
        raise ModelError(
            f"{what} is not found, and a scene needs it. Put it beside the URDF, or add its "
            f"package's parent folder to ROS_PACKAGE_PATH. It may be {', '.join(MESH_SUFFIXES)}."
        )
    try:
        parts = [p for p in trimesh.load_scene(path).dump() if isinstance(p, trimesh.Trimesh)]
        pieces = [np.unique(part.vertices * np.array(visual.size), axis=0) for part in parts]
        if len(pieces) > _MOST_PIECES or not all(map(_is_solid, pieces)):
            pieces = [np.concatenate(pieces)]
    except Exception as error:  # each format's parser fails in its own way
        raise ModelError(f"{what} cannot be read: {shown(error, 200)}. Export it again.") from None
    if not pieces:
        raise ModelError(f"{what} is empty, or no mesh. Export it again.")
    return [piece for piece in pieces if _is_solid(piece)]


def _is_solid(vertices: Array) -> bool:
    return len(vertices) > 3 and np.linalg.matrix_rank(vertices - vertices[0], _THINNEST_M) == 3
