"""A link's geometry as triangles, and as points on them."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from controlsvc.commissioning.shapes.field import Field
from controlsvc.pose import Array

_SAMPLES = 20_000


class Surface:
    """`triangles` (n, 3, 3) [m], in a link's frame. They need not close, or face any one way."""

    def __init__(self, triangles: Array) -> None:
        self.triangles = triangles
        corners = triangles.reshape(-1, 3)
        self.low: Array = corners.min(axis=0)
        self.high: Array = corners.max(axis=0)
        self.size = max(float((self.high - self.low).max()), 1e-4)

    @cached_property
    def points(self) -> Array:
        """(n, 3): spread over the faces, along the edges and at the corners."""
        random = np.random.default_rng(0)
        a, b, c = self.triangles.transpose(1, 0, 2)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) + 1e-18
        faces = self.triangles[random.choice(len(a), _SAMPLES, p=areas / areas.sum())]
        on_faces = np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), _SAMPLES), faces)
        few = faces[: _SAMPLES // 12]
        on_edges = few + (np.roll(few, 1, axis=1) - few) * random.random((len(few), 3, 1))
        corners = random.permutation(self.triangles.reshape(-1, 3))[: _SAMPLES // 4]
        return np.vstack([on_faces, on_edges.reshape(-1, 3), np.unique(corners, axis=0)])

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, leafsize=32, compact_nodes=False)

    @cached_property
    def field(self) -> Field:
        return Field.around(self.points)

    @cached_property
    def outline(self) -> Array:
        """Fewer points, still close together."""
        return self.spread(self.size / 50)

    def spread(self, spacing: float) -> Array:
        """One of `points` from each cube of edge `spacing` [m] that has any."""
        cubes = ((self.points - self.low) / spacing).astype(np.int64)
        keys = np.ravel_multi_index(tuple(cubes.T), tuple(cubes.max(axis=0) + 1))
        return self.points[np.unique(keys, return_index=True)[1]]


def halved(triangles: Array) -> Array:
    """Each of (n, 3, 3) triangles as two, cut across its longest edge."""
    lengths = np.linalg.norm(triangles - np.roll(triangles, -1, axis=1), axis=2)
    order = (lengths.argmax(axis=1)[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(triangles, order[..., None], axis=1).transpose(1, 0, 2)
    middle = (a + b) / 2
    return np.vstack([np.stack([a, middle, c], axis=1), np.stack([middle, b, c], axis=1)])


def directions(count: int) -> Array:
    """(count, 3) unit vectors, spread evenly."""
    z = 1 - (2 * np.arange(count) + 1) / count
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    )
