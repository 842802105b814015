"""What clients change in a `Geometry`. Shapes come as rows that `shape_item` takes."""

import math

from controlsvc.collision.building import shape_item
from controlsvc.collision.geometry import RENEWED, Geometry
from controlsvc.collision.solids import Solid, carry
from controlsvc.jit import kernel
from controlsvc.layout import HELD, Rows
from controlsvc.mechanics.records import FrameRecord
from controlsvc.mechanics.spatial import store6
from controlsvc.mechanics.vectors import (
    IDENTITY,
    ZERO,
    Vector,
    load,
    load_matrix,
    norm,
    rotate,
    store,
    sub,
)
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
        kind, center, reach, facing = solid.kind, load(solid.center), solid.reach, _facing(solid)
        shape_item(geometry.items[j:], shapes[k], origin)
        carry(item.local, ZERO, IDENTITY, solid)
        moved = norm(sub(load(solid.center), center)) + norm(sub(_facing(solid), facing))
        moved += 0.0 if solid.kind == Kind.PLANE else abs(solid.reach - reach)
        is_new = j >= geometry.count or kind != solid.kind or moved > _JUMP
        for i in range(geometry.first_table):
            geometry.known[i, j] = -math.inf
            geometry.slack[i, j] = RENEWED if is_new else geometry.slack[i, j]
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
        geometry.slack[i, :] = geometry.slack[:, i] = RENEWED
        geometry.known[i, :] = geometry.known[:, i] = -math.inf


@kernel
def _facing(solid: Solid) -> Vector:
    """What turns with it: the way from its centre to an end or a corner, or its normal."""
    if solid.kind == Kind.BOX:
        return rotate(load_matrix(solid.rotation), load(solid.half))
    if solid.kind == Kind.CAPSULE:
        return sub(load(solid.end), load(solid.center))
    return load(solid.normal)
