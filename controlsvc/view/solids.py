"""Draws any number of translucent shapes as instances of three meshes, so a change is small."""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import viser
from numpy.typing import ArrayLike, NDArray

from controlsvc.pose import Array, Pose
from controlsvc.shapes import Box, Capsule, Shape, Sphere
from controlsvc.view.placing import along

_SIDES = 16
_FLIP = Pose(quat_xyzw=(1, 0, 0, 0))
_SHEET = 1e-4  # [m], a plane's thickness


class Solids:
    """The nodes lie under `root`. A plane is drawn as a square of `span` [m] about its origin."""

    def __init__(
        self,
        scene: viser.SceneApi,
        root: str,
        color: tuple[int, int, int],
        opacity: float,
        span: float = 1.0,
    ) -> None:
        self.frame = scene.add_frame(root, show_axes=False)
        self._scene, self._color, self._opacity, self._span = scene, color, opacity, span
        self._batches: dict[str, viser.BatchedMeshHandle] = {}
        self._shown: tuple[Shape, ...] = ()

    def show(self, shapes: Iterable[Shape]) -> None:
        """Draw these in place of those before."""
        if (shapes := tuple(shapes)) == self._shown:
            return
        self._shown = shapes
        rows: dict[str, list[Array]] = {mesh: [] for mesh in _meshes()}
        for shape in shapes:
            for mesh, pose, scale in _pieces(shape, self._span):
                x, y, z, w = pose.quat_xyzw
                rows[mesh].append(np.concatenate([(w, x, y, z), pose.position, scale]))
        for mesh, instances in rows.items():
            self._draw(mesh, np.array(instances, np.float32).reshape(-1, 10))

    def _draw(self, mesh: str, rows: NDArray[np.float32]) -> None:
        turns, places, scales = rows[:, :4], rows[:, 4:7], rows[:, 7:]
        if batch := self._batches.get(mesh):
            if len(batch.batched_positions) == len(rows):
                batch.batched_wxyzs, batch.batched_positions = turns, places
                batch.batched_scales = scales
                return
            self._batches.pop(mesh).remove()
        if len(rows):
            self._batches[mesh] = self._scene.add_batched_meshes_simple(
                f"{self.frame.name}/{mesh}",
                *_meshes()[mesh],
                turns,
                places,
                batched_scales=scales,
                batched_colors=self._color,
                opacity=self._opacity,
                lod="off",
                flat_shading=mesh == "cubes",
                cast_shadow=False,
                receive_shadow=False,
            )


def _pieces(shape: Shape, span: float) -> Iterator[tuple[str, Pose, ArrayLike]]:
    """Domes and an open tube, since whole spheres would show through a capsule's wall."""
    if isinstance(shape, Sphere):
        shape = Capsule(shape.center, shape.center, shape.radius)
    if isinstance(shape, Capsule):
        start, end, radius = np.array(shape.start), np.array(shape.end), shape.radius
        top = along(end, end - start)
        bottom = Pose(position=start, quat_xyzw=top.quat_xyzw)
        yield "domes", top, (radius,) * 3
        yield "domes", bottom @ _FLIP, (radius,) * 3
        if length := math.dist(start, end):
            yield "tubes", bottom, (radius, radius, length)
    elif isinstance(shape, Box):
        yield "cubes", Pose(position=shape.center, quat_xyzw=shape.quat_xyzw), shape.size
    else:  # its point may be far from the robot
        normal = np.array(shape.normal) / np.linalg.norm(shape.normal)
        yield "cubes", along(normal * (normal @ shape.point), normal), (span, span, _SHEET)


@cache
def _meshes() -> dict[str, tuple[Array, Array]]:
    """Vertices and faces, of unit size."""
    rise = np.linspace(0, math.pi / 2, _SIDES // 4 + 1)
    corner = math.sqrt(0.5)
    return {
        "domes": _turned(np.cos(rise), np.sin(rise), _SIDES),
        "tubes": _turned((1, 1), (0, 1), _SIDES),
        "cubes": _turned((0, corner, corner, 0), (-0.5, -0.5, 0.5, 0.5), 4),
    }


def _turned(radii: ArrayLike, heights: ArrayLike, sides: int) -> tuple[Array, Array]:
    """A profile, from the bottom up, turned about z."""
    rings = np.outer(np.array(radii), np.exp(2j * np.pi * (np.arange(sides) + 0.5) / sides)).ravel()
    vertices = np.column_stack([rings.real, rings.imag, np.repeat(heights, sides)])
    here = np.arange(len(rings) - sides)
    beside = here - here % sides + (here + 1) % sides
    corners = [here, beside, beside + sides, here, beside + sides, here + sides]
    return vertices, np.column_stack(corners).reshape(-1, 3)
