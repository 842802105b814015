"""From a line segment to another, or to a box. Exact, and in closed form while they are apart."""

from typing import TypeAlias

from controlsvc.collision.solids import Solid
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import (
    Vector,
    add,
    cross,
    dot,
    load,
    load_matrix,
    norm,
    rotate,
    scale,
    sub,
    unrotate,
)

Gap: TypeAlias = tuple[float, Vector, Vector]
"""A signed distance [m], the point of the first thing that it starts from, and its direction."""

_NOTHING = 1e-12  # [m]


@kernel
def segment_to_segment(start: Vector, end: Vector, other_start: Vector, other_end: Vector) -> Gap:
    along, other, offset = sub(end, start), sub(other_end, other_start), sub(other_start, start)
    across = cross(along, other)
    # Where the two lines come nearest; projecting there and back settles ends and parallels.
    share = _share(dot(cross(offset, other), across), dot(across, across))
    share = _share(dot(sub(scale(along, share), offset), other), dot(other, other))
    nearest = add(offset, scale(other, share))
    point = scale(along, _share(dot(nearest, along), dot(along, along)))
    way = sub(nearest, point)
    distance = norm(way)
    if distance > _NOTHING:
        return distance, add(start, point), scale(way, 1.0 / distance)
    if norm(across) < _NOTHING:
        across = cross(along, (0.36, 0.48, 0.8)) if norm(along) > _NOTHING else (0.0, 0.0, 1.0)
    return distance, add(start, point), scale(across, 1.0 / max(norm(across), _NOTHING))


@kernel
def segment_to_box(start: Vector, end: Vector, box: Solid) -> Gap:
    """Inside it, the distance is from the deepest point to the nearest face."""
    rotation, half = load_matrix(box.rotation), load(box.half)
    origin = unrotate(rotation, sub(start, load(box.center)))
    along = unrotate(rotation, sub(end, start))
    share = _nearest_share(origin, along, half)
    outward = _excess(add(origin, scale(along, share)), half)
    distance = norm(outward)
    if distance > _NOTHING:
        outward = scale(outward, 1.0 / distance)
    else:
        low, high = 0.0, 1.0
        for _ in range(24):
            share = 0.5 * (low + high)
            distance, outward = _nearest_face(add(origin, scale(along, share)), half)
            low, high = (low, share) if dot(outward, along) > 0.0 else (share, high)
    point = add(start, scale(sub(end, start), share))
    return distance, point, scale(rotate(rotation, outward), -1.0)


@kernel
def _nearest_share(origin: Vector, along: Vector, half: Vector) -> float:
    """The squared distance's slope rises in straight pieces, which meet at the faces' planes."""
    low, high = 0.0, 1.0
    falls, rises = dot(_excess(origin, half), along), dot(_excess(add(origin, along), half), along)
    if falls >= 0.0 or rises <= 0.0:
        return low if falls >= 0.0 else high
    for face in range(6):
        axis = face >> 1
        share = ((half[axis] if face & 1 else -half[axis]) - origin[axis]) / along[axis]
        if low < share < high:
            slope = dot(_excess(add(origin, scale(along, share)), half), along)
            if slope < 0.0:
                low, falls = share, slope
            else:
                high, rises = share, slope
    return low + (high - low) * falls / (falls - rises)


@kernel
def _excess(point: Vector, half: Vector) -> Vector:
    """From the box to `point`."""
    return (
        point[0] - min(max(point[0], -half[0]), half[0]),
        point[1] - min(max(point[1], -half[1]), half[1]),
        point[2] - min(max(point[2], -half[2]), half[2]),
    )


@kernel
def _nearest_face(point: Vector, half: Vector) -> tuple[float, Vector]:
    x, y, z = abs(point[0]) - half[0], abs(point[1]) - half[1], abs(point[2]) - half[2]
    if x >= max(y, z):
        return x, (1.0 if point[0] >= 0.0 else -1.0, 0.0, 0.0)
    if y >= z:
        return y, (0.0, 1.0 if point[1] >= 0.0 else -1.0, 0.0)
    return z, (0.0, 0.0, 1.0 if point[2] >= 0.0 else -1.0)


@kernel
def _share(part: float, whole: float) -> float:
    """Their ratio, within 0 and 1."""
    return 0.0 if part <= 0.0 else 1.0 if part >= whole else part / whole
