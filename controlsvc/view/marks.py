"""What the scene shows of one group: its target and trail, the external force, Λ and its walls."""

import math
from collections import deque
from itertools import combinations, product
from typing import Any

import msgspec
import numpy as np
import viser

from controlsvc.config.control import LimitSettings
from controlsvc.config.schema import Offset
from controlsvc.pose import Array, Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State
from controlsvc.view.placing import along, place

LAYERS = {
    "Target": "target",
    "Trail": "trail",
    "Workspace": "workspace",
    "External force": "force",
    "Ellipsoid of Λ": "inertia",
}
TRAIL_POINTS = 300
_TRAIL_GAP_S = 2.0  # unseen, after which a straight line would be no true path
_LEAST_FORCE = 1.0  # [N] that gets an arrow
BLUE, _AMBER, _RED = (47, 111, 208), (235, 150, 30), (229, 72, 77)


class Marks:
    """The nodes lie under `root`, and scale with the scene's `size` [m].

    Attributes:
        layers: the nodes that a user may hide, by title.
        masses: [kg] that the tool seems to have along the axes of Λ's ellipsoid, the least first.
        table: a frame whose z is the normal of the group's table, if it has one.
    """

    def __init__(self, scene: viser.SceneApi, root: str, group: Description, size: float) -> None:
        self.masses, self._size = np.zeros(3), size
        self.layers = {
            title: scene.add_frame(f"{root}/{name}", show_axes=False)
            for title, name in LAYERS.items()
        }
        scene.add_frame(
            f"{root}/target/axes",
            axes_length=0.12 * size,
            axes_radius=0.004 * size,
            origin_color=_AMBER,
        )
        self._points: deque[Array] = deque(maxlen=TRAIL_POINTS)
        self._time = 0.0
        self._trail = scene.add_line_segments(
            f"{root}/trail/line", np.zeros((0, 2, 3)), BLUE, thickness=0.005 * size
        )
        self._arrow = scene.add_arrows(
            f"{root}/force/arrow",
            np.array([[(0, 0, 0), (0, 0, 0.4 * size)]]),
            _RED,
            shaft_radius=0.012 * size,
            head_radius=0.03 * size,
            head_length=0.08 * size,
        )
        self._ellipsoid = scene.add_icosphere(
            f"{root}/inertia/ellipsoid", 0.2 * size, _AMBER, opacity=0.3, cast_shadow=False
        )
        limits = msgspec.convert(group.limits, LimitSettings)
        base, table = msgspec.convert(group.base, Offset).pose, limits.table
        self.table = None if table is None else base @ along(table.point, table.normal)
        self._mount, self._walls = base, None
        if edges := _walls(limits, size):
            self._walls = walls = scene.add_line_segments(
                f"{root}/workspace/walls", np.array(edges), (110, 190, 140), thickness=0.002 * size
            )
            place(walls, base)

    def update(self, state: State, mobility: Array) -> None:
        """`mobility` (3, 3) is the linear block of J M⁻¹ Jᵀ at the controlled point."""
        place(self.layers["Target"], state.reference_pose)
        tool = state.pose.position
        self._extend_trail(tool, state.time)
        self._show_force(tool, state.external_wrench[:3])
        self._show_inertia(tool, mobility)

    def ride(self, base: Pose) -> None:
        """Its walls are on a rolling base, which is at `base`."""
        if self._walls is not None:
            place(self._walls, base @ self._mount)

    def hide_trail(self) -> None:
        self._trail.visible = False

    def _extend_trail(self, tool: Array, time: float) -> None:
        if abs(time - self._time) > _TRAIL_GAP_S:
            self._points.clear()
        self._time = time
        if not self._points or math.dist(self._points[-1], tool) > 0.003 * self._size:
            self._points.append(tool)
            points = np.array(self._points, np.float32)
            self._trail.points = np.stack([points[:-1], points[1:]], axis=1)

    def _show_force(self, tool: Array, force: Array) -> None:
        newtons = math.hypot(*force)
        self._arrow.visible = newtons >= _LEAST_FORCE
        if self._arrow.visible:
            place(self._arrow, along(tool, force))
            self._arrow.scale = min(math.sqrt(newtons / 20), 2.0)

    def _show_inertia(self, tool: Array, mobility: Array) -> None:
        """Λ for translation, with the tool free to turn."""
        inverse_masses, axes = np.linalg.eigh(mobility)
        self.masses = 1 / inverse_masses[::-1].clip(min=1e-9)
        frame = np.eye(4)
        frame[:3, :3], frame[:3, 3] = axes[:, ::-1] * -np.linalg.det(axes), tool
        place(self._ellipsoid, Pose.from_matrix(frame))
        # Toward a singularity one mass grows without bound.
        x, y, z = np.sqrt(self.masses / self.masses[-1]).clip(min=0.05).round(3).tolist()
        self._ellipsoid.scale = x, y, z


def _walls(limits: LimitSettings, height: float) -> list[Any]:
    """The edges of the box, and two rings for the radius, in the group's base frame."""
    edges: list[Any] = []
    if (box := limits.workspace) is not None:
        corners = np.array(list(product(*zip(box.lower, box.upper, strict=True))))
        edges += (pair for pair in combinations(corners, 2) if (pair[0] != pair[1]).sum() == 1)
    if limits.radius_m is not None:
        turn = limits.radius_m * np.exp(2j * np.pi * np.arange(73) / 72)
        for z in (0.0, height):
            ring = np.column_stack([turn.real, turn.imag, np.full(len(turn), z)])
            edges += np.stack([ring[:-1], ring[1:]], axis=1).tolist()
    return edges
