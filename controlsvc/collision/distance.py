"""Between two solids, of which only the second may be a plane.

Where flat sides or parallel capsules face each other, the nearest point jumps as they tilt. So a
barrier watches all of a pair's *features*: the gaps between their ends, edges and corners.
"""

from controlsvc.collision.segments import Gap, segment_to_box, segment_to_segment
from controlsvc.collision.solids import Solid
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import (
    Vector,
    add,
    dot,
    load,
    load_matrix,
    rotate,
    scale,
    sub,
    unrotate,
)
from controlsvc.names import Kind

_EDGES = 12


@kernel
def least_gap(a: Solid, b: Solid) -> Gap:
    """The point is on the axis of a capsule `a`, or on the surface of a box."""
    if b.kind == Kind.PLANE and a.kind == Kind.BOX:
        x, y, z = unrotate(load_matrix(a.rotation), load(b.normal))
        return feature(a, b, (x < 0.0) + 2 * (y < 0.0) + 4 * (z < 0.0))
    least = feature(a, b, 0)
    # Otherwise the first feature is the least gap itself.
    if b.kind == Kind.PLANE or (a.kind == Kind.BOX and b.kind == Kind.BOX):
        for k in range(1, feature_count(a, b)):
            gap = feature(a, b, k)
            least = gap if gap[0] < least[0] else least
    return least


@kernel
def at_least(a: Solid, b: Solid) -> float:
    """A quick bound below the distance [m]."""
    if b.kind == Kind.PLANE:
        return min(_above(load(a.start), b), _above(load(a.end), b)) - a.radius
    start, end = load(a.start), load(a.end)
    if b.kind == Kind.BOX:
        return segment_to_box(start, end, b)[0] - a.radius
    return segment_to_segment(start, end, load(b.start), load(b.end))[0] - a.radius - b.radius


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
        return _above(point, b) - rounding(a), point, scale(load(b.normal), -1.0)
    if a.kind == Kind.CAPSULE:
        return _from_capsule(a, b, k)
    if b.kind == Kind.CAPSULE:
        return _reversed(_from_capsule(b, a, k), b.radius)
    start, end = _edge(a if k < _EDGES else b, k % _EDGES)
    gap = segment_to_box(start, end, b if k < _EDGES else a)
    return gap if k < _EDGES else _reversed(gap, 0.0)


@kernel
def rounding(solid: Solid) -> float:
    """[m] from a gap's point to the surface."""
    return solid.radius if solid.kind == Kind.CAPSULE else 0.0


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
    return gap[0] - a.radius - rounding(b), gap[1], gap[2]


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
    axis = k >> 2
    first = (k & 1) << (axis + 1) % 3 | (k >> 1 & 1) << (axis + 2) % 3
    return _corner(box, first), _corner(box, first | 1 << axis)
