"""Capsules, boxes and planes as kernels take them. A sphere is a capsule of no length."""

import math

from controlsvc.jit import kernel
from controlsvc.layout import Array3, Layout, Matrix3
from controlsvc.mechanics.vectors import (
    Matrix,
    Vector,
    add,
    load,
    load_matrix,
    multiply,
    norm,
    rotate,
    scale,
    store,
    store_matrix,
    sub,
)
from controlsvc.names import Kind
from controlsvc.pose import Array


class Solid(Layout):
    kind: Kind
    center: Array3  # or a point of the plane
    odometer: float  # [m] that `carry` has moved it by in all, at its fastest point
    reach: float  # from the centre to its furthest point
    radius: float  # zero but for a capsule
    start: Array3  # of a capsule's axis
    end: Array3
    # Of a box.
    half: Array3
    rotation: Matrix3
    normal: Array3  # of a plane, to its free side


@kernel
def make_capsule(solid: Solid, start: Vector, end: Vector, radius: float) -> None:
    solid.kind, solid.radius = Kind.CAPSULE, radius
    solid.reach = 0.5 * norm(sub(end, start)) + radius
    store(solid.start, start)
    store(solid.end, end)
    store(solid.center, scale(add(start, end), 0.5))


@kernel
def make_box(solid: Solid, center: Vector, size: Vector, rotation: Matrix) -> None:
    solid.kind, solid.reach, solid.radius = Kind.BOX, 0.5 * norm(size), 0.0
    store(solid.center, center)
    store(solid.half, scale(size, 0.5))
    store_matrix(solid.rotation, rotation)


@kernel
def make_plane(solid: Solid, point: Vector, normal: Vector) -> None:
    solid.kind, solid.reach, solid.radius = Kind.PLANE, math.inf, 0.0
    store(solid.center, point)
    store(solid.normal, scale(normal, 1.0 / norm(normal)))


@kernel
def carry(local: Solid, position: Vector, rotation: Matrix, out: Solid) -> None:
    """Write a solid that is `local` in the frame at `position` and `rotation`."""
    out.kind, out.reach, out.radius = local.kind, local.reach, local.radius
    moved = _put(out.center, add(position, rotate(rotation, load(local.center))))
    if local.kind == Kind.CAPSULE:
        moved = _put(out.start, add(position, rotate(rotation, load(local.start))))
        moved = max(moved, _put(out.end, add(position, rotate(rotation, load(local.end)))))
    elif local.kind == Kind.BOX:
        store(out.half, load(local.half))
        x, y, z = multiply(rotation, load_matrix(local.rotation))
        turned = _put(out.rotation[0], x) + _put(out.rotation[1], y) + _put(out.rotation[2], z)
        moved += turned * local.reach
    elif local.kind == Kind.PLANE:  # which is never carried round
        store(out.normal, rotate(rotation, load(local.normal)))
    out.odometer += moved


@kernel
def _put(place: Array, vector: Vector) -> float:
    """Returns at least the length of the change."""
    x, y, z = sub(vector, load(place))
    store(place, vector)
    return abs(x) + abs(y) + abs(z)
