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
    transpose,
)
from controlsvc.names import Kind


class Solid(Layout):
    kind: Kind
    center: Array3  # or a point of the plane
    reach: float  # from the centre to its furthest point
    # A capsule; of a box, one that encloses it.
    start: Array3
    end: Array3
    radius: float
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
    half = scale(size, 0.5)
    longest = 0 if half[0] >= max(half[1], half[2]) else 1 if half[1] >= half[2] else 2
    along = scale(transpose(rotation)[longest], half[longest])
    radius = math.hypot(half[(longest + 1) % 3], half[(longest + 2) % 3])
    make_capsule(solid, sub(center, along), add(center, along), radius)
    solid.kind, solid.reach = Kind.BOX, norm(half)
    store(solid.half, half)
    store_matrix(solid.rotation, rotation)


@kernel
def make_plane(solid: Solid, point: Vector, normal: Vector) -> None:
    solid.kind, solid.reach = Kind.PLANE, math.inf
    store(solid.center, point)
    store(solid.normal, scale(normal, 1.0 / norm(normal)))


@kernel
def carry(local: Solid, position: Vector, rotation: Matrix, out: Solid) -> None:
    """Write a solid that is `local` in the frame at `position` and `rotation`."""
    out.kind, out.reach, out.radius = local.kind, local.reach, local.radius
    store(out.center, add(position, rotate(rotation, load(local.center))))
    store(out.start, add(position, rotate(rotation, load(local.start))))
    store(out.end, add(position, rotate(rotation, load(local.end))))
    if local.kind == Kind.BOX:
        store(out.half, load(local.half))
        store_matrix(out.rotation, multiply(rotation, load_matrix(local.rotation)))
    elif local.kind == Kind.PLANE:
        store(out.normal, rotate(rotation, load(local.normal)))
