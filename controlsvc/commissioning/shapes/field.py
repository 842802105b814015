"""How far points are outside a solid, read from a grid."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import Vector, add, load, norm, scale, sub
from controlsvc.pose import Array, Pose

_CELLS = 40  # along the solid's longest edge
_BORDER = 14  # cells around it


@dataclass(frozen=True)
class Field:
    """`grid` holds distances [cells] at nodes `cell` [m] apart, the first of them at `origin`."""

    origin: Array
    cell: float
    grid: Array

    @classmethod
    def around(cls, points: Array) -> "Field":
        """Of the solid whose surface the (n, 3) points cover."""
        cell = max(float(np.ptp(points, axis=0).max()), 1e-4) / _CELLS
        origin = points.min(axis=0) - _BORDER * cell
        nodes = np.rint((points - origin) / cell).astype(int)
        filled = np.zeros(nodes.max(axis=0) + _BORDER + 1, dtype=bool)
        filled[tuple(nodes.T)] = True
        # Meshes are often open. What has walls on both sides along two axes counts as within.
        walls = np.zeros(filled.shape, dtype=int)
        for axis in range(3):
            after = np.flip(np.logical_or.accumulate(np.flip(filled, axis), axis), axis)
            walls += np.logical_or.accumulate(filled, axis) & after
        return cls(origin, cell, ndimage.distance_transform_edt(walls < 2))

    def outside(self, points: Array) -> Array:
        """How far (n, 3) points are outside [m], to about a cell; 0 within."""
        distances = np.empty(len(points))
        _read_all(self.grid, np.ascontiguousarray((points - self.origin) / self.cell), distances)
        return distances * self.cell

    def joined(self, other: "Field", poses: Iterable[Pose]) -> "Field":
        """With the room that `other` fills at every one of `poses`, which are ours in its frame."""
        grid = self.grid.flatten()
        nodes = np.flatnonzero((grid > 0) & (grid <= _BORDER))
        points = self.origin + self.cell * np.column_stack(np.unravel_index(nodes, self.grid.shape))
        most = np.zeros(len(nodes))
        for pose in poses:
            there = other.outside(points @ pose.rotation.T + pose.position) / self.cell
            most = np.maximum(most, there)
            nearer = most < grid[nodes]
            nodes, points, most = nodes[nearer], points[nearer], most[nearer]
        grid[nodes] = most
        return Field(self.origin, self.cell, grid.reshape(self.grid.shape))

    def floored(self, pose: Pose) -> "Field":
        """With all that is below z = 0 in the frame where ours is at `pose`."""
        up = pose.rotation[2]
        heights = np.tensordot(up, np.indices(self.grid.shape), 1)
        heights += (up @ self.origin + pose.position[2]) / self.cell
        return Field(self.origin, self.cell, np.minimum(self.grid, heights.clip(0)))


@kernel
def read(grid: Array, place: Vector) -> tuple[float, Vector]:
    """The distance at `place`, both in cells from the first node, and its gradient."""
    x = min(max(place[0], 0.0), grid.shape[0] - 1.001)
    y = min(max(place[1], 0.0), grid.shape[1] - 1.001)
    z = min(max(place[2], 0.0), grid.shape[2] - 1.001)
    beyond = sub(place, (x, y, z))
    value, along_x, along_y, along_z = 0.0, 0.0, 0.0, 0.0
    for corner in range(8):
        i, j, k = corner & 1, corner >> 1 & 1, corner >> 2
        node = grid[int(x) + i, int(y) + j, int(z) + k]
        a, b, c = abs(1 - i - x % 1), abs(1 - j - y % 1), abs(1 - k - z % 1)
        value += a * b * c * node
        along_x += (2 * i - 1) * b * c * node * (beyond[0] == 0)
        along_y += (2 * j - 1) * a * c * node * (beyond[1] == 0)
        along_z += (2 * k - 1) * a * b * node * (beyond[2] == 0)
    far = norm(beyond)
    return value + far, add((along_x, along_y, along_z), scale(beyond, 1 / max(far, 1e-12)))


@kernel
def _read_all(grid: Array, places: Array, out: Array) -> None:
    for index in range(len(places)):
        out[index] = read(grid, load(places[index]))[0]
