"""The triangles of a description's boxes, cylinders, spheres and meshes."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import trimesh

from controlsvc.errors import ModelError, shown
from controlsvc.loading.meshes import MAX_MESH_BYTES, MESH_SUFFIXES, MeshPaths
from controlsvc.mechanics.description import Link, Visual
from controlsvc.pose import Array

MAX_REACH = 20.0  # [m] from a link's frame
_SIDES = 48  # of a cylinder

logging.getLogger("trimesh").addHandler(logging.NullHandler())


def geometry_of(link: Link) -> tuple[Visual, ...]:
    return link.collisions or link.visuals


class GeometryReader:
    """`source` is the path of the robot file, or of a bare description."""

    def __init__(self, source: str, folders: Sequence[Path] = ()) -> None:
        self._paths = MeshPaths(source, folders)
        self._meshes: dict[str, Array] = {}

    def check(self, links: Iterable[Link]) -> None:
        """Raise ModelError unless every mesh of the links is there."""
        named = {part.mesh: link.name for link in links for part in geometry_of(link) if part.mesh}
        missing = [name for name in named if not self._paths.find(name)]
        if not missing:
            return
        first = f"The mesh {shown(missing[0], 300)} of link {shown(named[missing[0]])}"
        if not missing[0].lower().endswith(MESH_SUFFIXES):
            raise ModelError(
                f"{first} is of a kind that is not read. "
                f"Export it as one of {', '.join(MESH_SUFFIXES)}."
            )
        others = f", nor were {len(missing) - 1} more" if missing[1:] else ""
        raise ModelError(
            f"{first} was not found{others}. Give the folder that holds its package with "
            f"--meshes FOLDER. A file of over {MAX_MESH_BYTES >> 20} MB is skipped: simplify it."
        )

    def triangles(self, link: Link) -> Array:
        """(n, 3, 3) [m] in the link's frame. Those of a round part are just outside it."""
        parts = [np.empty((0, 3, 3))]
        for part in geometry_of(link):
            own = self._mesh(part.mesh) * part.size if part.mesh else primitive(part)
            parts.append(own @ part.origin.rotation.T + part.origin.position)
        triangles = np.vstack(parts)
        if not (reach := np.abs(triangles).max(initial=0)) <= MAX_REACH:
            raise ModelError(
                f"The geometry of link {shown(link.name)} reaches {reach:.3g} m from its frame. "
                'If its mesh is in millimetres, give it scale="0.001 0.001 0.001".'
            )
        return triangles

    def _mesh(self, name: str) -> Array:
        if name not in self._meshes:
            self._meshes[name] = _read_mesh(self._paths.find(name) or Path(name))
        return self._meshes[name]


def primitive(part: Visual) -> Array:
    """(n, 3, 3) [m] around a box, cylinder or sphere, in its own frame."""
    if part.shape == "box":
        return np.array(trimesh.creation.box().triangles * part.size)
    if part.shape == "cylinder":
        radius = part.size[0] / np.cos(np.pi / _SIDES)
        unit = trimesh.creation.cylinder(1.0, 1.0, sections=_SIDES)
        return np.array(unit.triangles * (radius, radius, part.size[1]))
    ball = trimesh.creation.icosphere(3)
    inner = np.einsum("nx,nx->n", ball.triangles_center, ball.face_normals).min()
    return np.array(ball.triangles * (part.size[0] / inner))


def _read_mesh(path: Path) -> Array:
    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh)]
        triangles = np.vstack([np.empty((0, 3, 3)), *(part.triangles for part in parts)])
        # Of these formats, only COLLADA has a unit of its own.
        if path.suffix.lower() == ".dae" and parts and parts[0].units:
            triangles = triangles * trimesh.units.unit_conversion(parts[0].units, "meters")
    except Exception as error:  # each of its parsers fails in ways of its own
        reason = shown(str(error) or type(error).__name__, 200)
    else:
        if len(triangles) and np.isfinite(triangles).all():
            return triangles
        reason = "a corner is not a number" if len(triangles) else "it has no triangles"
    raise ModelError(
        f"Cannot read the mesh {shown(str(path), 300)}: {reason}. Export it again; "
        "if it is a Git LFS pointer, run `git lfs pull`."
    )
