"""What clients change in a `Geometry`. Shapes come as rows that `shape_item` takes."""

import math

from controlsvc.collision.building import shape_item
from controlsvc.collision.geometry import Geometry
from controlsvc.collision.solids import carry
from controlsvc.jit import kernel
from controlsvc.layout import HELD, Rows
from controlsvc.mechanics.records import FrameRecord
from controlsvc.mechanics.spatial import store6
from controlsvc.mechanics.vectors import IDENTITY, ZERO, load, norm, store, sub
from controlsvc.names import Kind
from controlsvc.pose import Array

_JUMP = 0.05  # [m] from one command to the next, beyond which an obstacle counts as a new one


@kernel
def put_obstacles(
    geometries: Rows[Geometry], shapes: Array, origin: Rows[FrameRecord], now: float
) -> None:
    """A new one that is too close does not push the arm; one that has come too close does."""
    geometry = geometries[0]
    for k in range(len(shapes)):
        j = geometry.first_obstacle + k
        item, solid = geometry.items[j], geometry.items[j].placed
        kind, center, normal = solid.kind, load(solid.center), load(solid.normal)
        start, end, radius = load(solid.start), load(solid.end), solid.radius
        shape_item(geometry.items[j:], shapes[k], origin)
        carry(item.local, ZERO, IDENTITY, solid)
        if kind == Kind.PLANE:
            moved = norm(sub(load(solid.center), center)) + norm(sub(load(solid.normal), normal))
        else:
            moved = max(norm(sub(load(solid.start), start)), norm(sub(load(solid.end), end)))
            moved += abs(solid.radius - radius)
        if j >= geometry.count or kind != solid.kind or moved > _JUMP:
            geometry.slack[: geometry.first_table, j] = math.inf
        store(item.opening, load(shapes[k, 11:]))
        store6(item.twist, (load(item.opening), ZERO))
        item.lookout = 0.0
    geometry.count, geometry.obstacles_set_at = geometry.first_obstacle + len(shapes), now


@kernel
def put_held(
    geometries: Rows[Geometry], group: int, shapes: Array, flange: Rows[FrameRecord]
) -> None:
    geometry = geometries[0]
    for k in range(HELD):
        i = geometry.first_held + HELD * group + k
        geometry.items[i].local.kind = geometry.items[i].placed.kind = Kind.NONE
        if k < len(shapes):
            shape_item(geometry.items[i:], shapes[k], flange)
        geometry.slack[i, :] = geometry.slack[:, i] = math.inf
