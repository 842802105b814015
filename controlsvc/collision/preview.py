"""Tries the postures of a motion before it is made."""

import math

from controlsvc.collision.distance import least_gap, slab
from controlsvc.collision.geometry import (
    PLAY,
    Geometry,
    PerPair,
    away_from_rest,
    is_checked,
    margin_of,
    may_touch,
    pose_robot,
    slack_at_rest,
    sphere_gap,
)
from controlsvc.jit import kernel
from controlsvc.layout import Array3, Layout, PerJoint
from controlsvc.mechanics.vectors import ZERO, add, load, scale, store
from controlsvc.names import Kind
from controlsvc.pose import Array

STEP = 0.025  # [m] of any solid between two postures; the barrier slides past what that misses
MOST_STEPS = 256  # in one call


class Preview(Layout):
    """Joint arrays and bits are the robot's."""

    moved: int  # the joints of the motion
    unknown: int  # those that something else may move meanwhile
    touching: bool  # fingers are meant to press on the table
    floors: PerPair  # the margins, or less for a pair that is closer to begin with
    known: PerPair  # as the geometry's; infinite for a pair that does not count
    q: PerJoint
    # The worst pair at `q`.
    shortfall: float  # [m] by which it is too close
    first: int
    second: int
    point: Array3
    direction: Array3
    progress: float  # how far along the motion that is


@kernel
def begin_preview(preview: Preview, geometry: Geometry) -> None:
    """From the posture `preview.q`."""
    pose_robot(geometry, preview.q)
    for i in range(geometry.first_table):
        for j in range(i + 1, geometry.count):
            preview.known[i, j] = math.inf
            if _counts(preview, geometry, i, j):
                margin = margin_of(geometry, i, j)
                distance = _measure(preview, geometry, i, j, margin)
                preview.floors[i, j] = min(margin, distance) - PLAY


@kernel
def forget_distances(preview: Preview, geometry: Geometry) -> None:
    """To go on in a later tick, when there may be other solids."""
    for i in range(geometry.first_table):
        for j in range(i + 1, geometry.count):
            preview.known[i, j] = -math.inf if _counts(preview, geometry, i, j) else math.inf


@kernel
def try_posture(preview: Preview, geometry: Geometry) -> float:
    """Find the worst pair at `preview.q`, and return its shortfall; zero if all is clear."""
    pose_robot(geometry, preview.q)
    astray, preview.shortfall = 0, 0.0
    for joint in range(geometry.joint_count):
        astray |= away_from_rest(geometry, joint, preview.q[joint])
    for i in range(geometry.first_table):
        for j in range(i + 1, geometry.count):
            known = preview.known[i, j]
            if known == math.inf or known - _travelled(geometry, i, j) > geometry.margin:
                continue
            floor = margin_of(geometry, i, j) - slack_at_rest(geometry, i, j, astray)
            floor = min(preview.floors[i, j], floor)
            shortfall = floor - _measure(preview, geometry, i, j, floor)
            if shortfall > preview.shortfall:
                preview.shortfall, preview.first, preview.second = shortfall, i, j
    if preview.shortfall:
        solid = geometry.items[preview.first].placed
        _, point, direction = least_gap(solid, geometry.items[preview.second].placed)
        store(preview.point, add(point, scale(direction, solid.radius)))
        store(preview.direction, direction)
    return preview.shortfall


@kernel
def collides(preview: Preview, geometry: Geometry, at_end: bool) -> bool:
    """After `try_posture`. On the way a pair may graze its margin, and the barrier gives way."""
    return preview.shortfall > (0.0 if at_end else geometry.margin)


@kernel
def travel(geometry: Geometry, start: Array, goal: Array) -> float:
    """[m] that no solid exceeds between two postures."""
    total = 0.0
    for i in range(geometry.joint_count):
        total += geometry.levers[i] * abs(goal[i] - start[i])
    return total


@kernel
def line_collides(preview: Preview, geometry: Geometry, start: Array, goal: Array) -> bool:
    """Along the straight line between two postures."""
    steps = min(int(travel(geometry, start, goal) / STEP) + 1, MOST_STEPS)
    for step in range(1, steps + 1):
        preview.progress = step / steps
        for i in range(geometry.joint_count):
            preview.q[i] = start[i] + preview.progress * (goal[i] - start[i])
        if try_posture(preview, geometry) and collides(preview, geometry, step == steps):
            return True
    return False


@kernel
def _counts(preview: Preview, geometry: Geometry, i: int, j: int) -> bool:
    """What moves by itself will be somewhere else by then."""
    a, b = geometry.items[i], geometry.items[j]
    if not is_checked(geometry, i, j) or a.placed.kind == Kind.NONE:
        return False
    between = a.joints ^ b.joints
    if not between & preview.moved or between & preview.unknown:
        return False
    if j >= geometry.first_obstacle:
        return load(b.twist) == ZERO
    return not (preview.touching and may_touch(geometry, i, j))


@kernel
def _measure(preview: Preview, geometry: Geometry, i: int, j: int, enough: float) -> float:
    """Their distance [m], or else a bound below it that is above `enough`."""
    a, b = geometry.items[i].placed, geometry.items[j].placed
    distance = sphere_gap(a, b)
    if not distance > enough:
        distance = slab(a, b)[0]
    if not distance > enough:
        distance = least_gap(a, b)[0]
    preview.known[i, j] = distance + _travelled(geometry, i, j)
    return distance


@kernel
def _travelled(geometry: Geometry, i: int, j: int) -> float:
    return geometry.items[i].placed.odometer + geometry.items[j].placed.odometer
