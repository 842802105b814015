"""Between two solids, of which only the second may be a plane.

Where flat sides or parallel capsules face each other, the nearest point jumps as they tilt. So a
barrier watches all of a pair's *features*: the gaps between their ends, edges and corners.
"""

import math
from typing import TypeAlias

from controlsvc.collision.segments import Gap, segment_to_box, segment_to_segment
from controlsvc.collision.solids import Solid
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import (
    ZERO,
    Vector,
    add,
    dot,
    load,
    load_matrix,
    norm,
    rotate,
    scale,
    sub,
    transpose,
    unrotate,
)
from controlsvc.names import Kind

_EDGES = 12


Slab: TypeAlias = tuple[float, Vector]
"""The width [m] of a layer of free space between two solids, and its normal from the first."""


@kernel
def least_gap(a: Solid, b: Solid) -> Gap:
    """The point is on the axis of a capsule `a`, or on the surface of a box."""
    if not (a.kind == Kind.BOX and b.kind == Kind.BOX):
        return feature(a, b, _least_feature(a, b))
    between, least = slab(a, b), (math.inf, ZERO, ZERO)
    for k in range(2 * _EDGES):
        if feature_floor(a, b, k, between) < least[0]:
            gap = feature(a, b, k)
            least = gap if gap[0] < least[0] else least
    return least


@kernel
def slab(a: Solid, b: Solid) -> Slab:
    """It is as wide as the least gap; but between two boxes it is quicker to find, and narrower."""
    if not (a.kind == Kind.BOX and b.kind == Kind.BOX):
        distance, _, direction = feature(a, b, _least_feature(a, b))
        return distance, direction
    way = sub(load(b.center), load(a.center))
    first, second = transpose(load_matrix(a.rotation)), transpose(load_matrix(b.rotation))
    widest, centres = (-math.inf, ZERO), scale(way, 1.0 / max(norm(way), 1e-12))
    for axis in first + second + (centres,):
        along = dot(axis, way)
        width = abs(along) - _extent(a, axis) - _extent(b, axis)
        if width > widest[0]:
            widest = width, axis if along > 0.0 else scale(axis, -1.0)
    return widest


@kernel
def feature_floor(a: Solid, b: Solid, k: int, between: Slab) -> float:
    """A quick bound below a feature's gap [m]: an edge may lie on the far side of its box."""
    width, normal = between
    if a.kind == Kind.BOX and b.kind == Kind.BOX:
        box, edge, sign = (a, k, 1.0) if k < _EDGES else (b, k - _EDGES, -1.0)
    elif k >= 3 and b.kind != Kind.PLANE and (a.kind == Kind.BOX or b.kind == Kind.BOX):
        box, edge, sign = (a, k - 3, 1.0) if a.kind == Kind.BOX else (b, k - 3, -1.0)
    else:
        return width
    corner = _first_corner(edge)
    for axis in range(3):
        facing = sign * box.half[axis] * dot(load(box.rotation[:, axis]), normal)
        if axis != edge >> 2:
            width += abs(facing) - (facing if corner >> axis & 1 else -facing)
    return width


@kernel
def feature_count(a: Solid, b: Solid) -> int:
    if b.kind == Kind.PLANE:
        return 8 if a.kind == Kind.BOX else 2
    if a.kind == Kind.BOX and b.kind == Kind.BOX:
        return 2 * _EDGES
    if _is_sphere(a) or _is_sphere(b):
        return 1
    return 3 + (_EDGES if a.kind == Kind.BOX or b.kind == Kind.BOX else 2)


@kernel
def feature(a: Solid, b: Solid, k: int) -> Gap:
    """None of them is less than the least gap, while the two are apart."""
    if b.kind == Kind.PLANE:
        point = _corner(a, k) if a.kind == Kind.BOX else load(a.end if k else a.start)
        return _above(point, b) - a.radius, point, scale(load(b.normal), -1.0)
    if a.kind == Kind.CAPSULE:
        return _from_capsule(a, b, k)
    if b.kind == Kind.CAPSULE:
        return _reversed(_from_capsule(b, a, k), b.radius)
    start, end = _edge(a if k < _EDGES else b, k % _EDGES)
    gap = segment_to_box(start, end, b if k < _EDGES else a)
    return gap if k < _EDGES else _reversed(gap, 0.0)


@kernel
def _least_feature(a: Solid, b: Solid) -> int:
    """Unless both are boxes."""
    if b.kind != Kind.PLANE:
        return 0
    if a.kind == Kind.CAPSULE:
        return int(dot(sub(load(a.end), load(a.start)), load(b.normal)) < 0.0)
    x, y, z = unrotate(load_matrix(a.rotation), load(b.normal))
    return (x < 0.0) + 2 * (y < 0.0) + 4 * (z < 0.0)


@kernel
def _from_capsule(a: Solid, b: Solid, k: int) -> Gap:
    """All of `a` to `b`; then each of its ends; then all of it to the ends or edges of `b`."""
    start, end = load(a.end if k == 2 else a.start), load(a.start if k == 1 else a.end)
    if b.kind == Kind.BOX and k < 3:
        gap = segment_to_box(start, end, b)
    elif b.kind == Kind.BOX:
        first, last = _edge(b, k - 3)
        gap = segment_to_segment(start, end, first, last)
    else:
        first, last = load(b.end if k == 4 else b.start), load(b.start if k == 3 else b.end)
        gap = segment_to_segment(start, end, first, last)
    return gap[0] - a.radius - b.radius, gap[1], gap[2]


@kernel
def _reversed(gap: Gap, radius: float) -> Gap:
    distance, point, direction = gap
    return distance, add(point, scale(direction, distance + radius)), scale(direction, -1.0)


@kernel
def _is_sphere(solid: Solid) -> bool:
    return solid.kind == Kind.CAPSULE and solid.reach == solid.radius


@kernel
def _above(point: Vector, plane: Solid) -> float:
    return dot(sub(point, load(plane.center)), load(plane.normal))


@kernel
def _corner(box: Solid, k: int) -> Vector:
    """A bit of `k` for each axis."""
    x, y, z = load(box.half)
    local = x if k & 1 else -x, y if k & 2 else -y, z if k & 4 else -z
    return add(load(box.center), rotate(load_matrix(box.rotation), local))


@kernel
def _edge(box: Solid, k: int) -> tuple[Vector, Vector]:
    """Four lie along each axis."""
    return _corner(box, _first_corner(k)), _corner(box, _first_corner(k) | 1 << (k >> 2))


@kernel
def _first_corner(edge: int) -> int:
    axis = edge >> 2
    return (edge & 1) << (axis + 1) % 3 | (edge >> 1 & 1) << (axis + 2) % 3


@kernel
def _extent(box: Solid, axis: Vector) -> float:
    x, y, z = unrotate(load_matrix(box.rotation), axis)
    return float(abs(x) * box.half[0] + abs(y) * box.half[1] + abs(z) * box.half[2])
