"""A robot's clearances at any posture, for the programs that prepare and check its motions."""

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.collision.building import build_geometry
from controlsvc.collision.distance import least_gap
from controlsvc.collision.geometry import Geometry, item_table, pose_robot
from controlsvc.config.parts import part_names
from controlsvc.config.schema import Robot
from controlsvc.jit import kernel
from controlsvc.layout import Indices, Rows
from controlsvc.pose import Array
from controlsvc.robot import build_model


class Probe:
    """`pairs` names those that are checked: two links, or a link and "table".

    The grippers are wide open, until `open_grippers`.
    """

    def __init__(self, robot: Robot) -> None:
        self._geometry = geometry = Geometry()
        build_geometry(geometry, robot, build_model(robot))
        items = item_table(geometry)[: geometry.count]
        real = items["local"]["kind"] != 0
        checked = np.triu(geometry.excuses[: geometry.first_held, : geometry.count] == 0, 1) & real
        solids = np.argwhere(checked)
        parts, which = np.unique(items["part"][solids], axis=0, return_inverse=True)
        self._rows, names = np.column_stack((solids, which)), part_names(robot)
        self.pairs = [(names[first], names[second]) for first, second in parts]

    def open_grippers(self, widths: ArrayLike) -> None:
        """[m]: one for all, or one a group."""
        given = np.ravel(widths)
        self._geometry.widths[: len(given) if len(given) > 1 else None] = given

    def distances(self, q: ArrayLike) -> Array:
        """[m] of each pair, negative if they overlap: (pairs,) for `q` (n,), or (m, pairs)."""
        postures = np.array(q, dtype=np.float64, ndmin=2, order="C")
        out = np.full((len(postures), len(self.pairs)), np.inf)
        _measure(self._geometry.array, postures, self._rows, out)
        return out if np.ndim(q) > 1 else out[0]


@kernel
def _measure(geometries: Rows[Geometry], postures: Array, rows: Indices, out: Array) -> None:
    geometry = geometries[0]
    for k in range(len(postures)):
        pose_robot(geometry, postures[k])
        for row in range(len(rows)):
            a, b = geometry.items[rows[row, 0]], geometry.items[rows[row, 1]]
            out[k, rows[row, 2]] = min(out[k, rows[row, 2]], least_gap(a.placed, b.placed)[0])
