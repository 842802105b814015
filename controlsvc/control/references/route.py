"""A tool's way through waypoints: straight legs, rounded at the corners, and timed so that it
slows for each only as far as it must.

Distance along a leg is its length, or its turn where that takes longer. The speed is planned in
phases of constant acceleration, and then averaged over a short time, which bounds the jerk and
leaves the way as it is.
"""

import math
from typing import Annotated

from controlsvc.control.algebra import (
    Placement,
    displaced,
    displacement,
    placement,
    store_placement,
    sub6,
    unpack_pose,
)
from controlsvc.control.references.moves import RAMP_TIME, Line
from controlsvc.jit import kernel
from controlsvc.layout import Array3, Array6, Layout, Matrix3, Rows
from controlsvc.mechanics.spatial import ZERO6, Spatial, add6, load6, scale6, store6
from controlsvc.mechanics.vectors import norm, rotate, rotation_exp, scale
from controlsvc.pose import Array

MAX_WAYPOINTS = 128
_SHORTEST = 1e-5  # [m] of a leg or a blend
_PHASES_A_LEG = 5


class Corner(Layout):
    position: Array3
    rotation: Matrix3
    way: Array6  # of the leg that ends here, for each metre of it
    distance: float
    blend: float  # before it and after, in which the way turns
    speed: float
    plateau: float  # before it and after, in which that speed is kept


class Phase(Layout):
    time: float
    distance: float
    speed: float
    acceleration: float
    integral: float  # of the distance over time


class Route(Layout):
    legs: int
    phase_count: int
    duration: float
    travelled: float
    corners: Annotated[Rows[Corner], MAX_WAYPOINTS + 2]  # from the start, and one to spare
    phases: Annotated[Rows[Phase], _PHASES_A_LEG * MAX_WAYPOINTS + 1]


@kernel
def plan_route(
    routes: Rows[Route], poses: Array, turns: bool, speeds: Array, most: Array, blend: float
) -> None:
    """From rest at the first corner through `poses` (m, 7); unless it `turns`, their positions.

    `speeds` and the `most` accelerations are linear, then angular.
    """
    route, radius = routes[0], speeds[0] / speeds[1]
    route.legs, route.travelled, route.phase_count = 0, 0.0, 1
    for k in range(len(poses)):
        position, rotation = unpack_pose(poses[k])
        _add_leg(route, (position, rotation if turns else placement(route.corners[0])[1]), radius)
    store6(route.corners[route.legs + 1].way, ZERO6)
    acceleration = min(most[0], most[1] * radius)
    _slow_for_corners(route, speeds[0], acceleration, blend, radius)
    for k in range(1, route.legs + 1):
        _time_leg(route, route.corners[k - 1], route.corners[k], speeds[0], acceleration)
    last = route.phases[route.phase_count - 1]
    last.speed = last.acceleration = 0.0
    route.duration = last.time + RAMP_TIME


@kernel
def follow_route(routes: Rows[Route], lines: Rows[Line], time: float) -> None:
    """Write the target at `time` as a line from there, whose axes must be the base's."""
    route, line = routes[0], lines[0]
    late, early = _progress(route, time), _progress(route, time - RAMP_TIME)
    route.travelled = (late[0] - early[0]) / RAMP_TIME
    speed, acceleration = (late[1] - early[1]) / RAMP_TIME, (late[2] - early[2]) / RAMP_TIME
    k = 0
    while k < route.legs and route.travelled > route.corners[k].distance + route.corners[k].blend:
        k += 1
    corner, into, out_of = route.corners[k], load6(route.corners[k].way), route.corners[k + 1].way
    past = route.travelled - corner.distance
    width = max(2.0 * corner.blend, _SHORTEST)
    x = max(past + corner.blend, 0.0) / width if corner.blend else 0.0
    ahead, share = width * x**3 * (1.0 - 0.5 * x), x * x * (3.0 - 2.0 * x)
    rounding = scale6(load6(out_of), ahead)
    pose = displaced(displaced(placement(corner), scale6(into, past - ahead)), rounding)
    store_placement(line.start, pose)
    into = into[0], rotate(rotation_exp(rounding[1]), into[1])
    turn = sub6(load6(out_of), into)
    way, bending = add6(into, scale6(turn, share)), 6.0 * x * (1.0 - x) / width * speed**2
    store6(line.state[1], scale6(way, speed))
    store6(line.state[2], add6(scale6(way, acceleration), scale6(turn, bending)))


@kernel
def _add_leg(route: Route, pose: Placement, radius: float) -> None:
    last, new = route.corners[route.legs], route.corners[route.legs + 1]
    way = displacement(placement(last), pose)
    length = _length(way, radius)
    if length > _SHORTEST:
        store_placement(new, pose)
        store6(new.way, scale6(way, 1.0 / length))
        new.distance, route.legs = last.distance + length, route.legs + 1


@kernel
def _slow_for_corners(route: Route, speed: float, most: float, blend: float, radius: float) -> None:
    corners, legs = route.corners, route.legs
    for k in range(legs + 1):
        corner = corners[k]
        corner.blend = corner.speed = corner.plateau = 0.0
        if 0 < k < legs:
            before, after = corners[k - 1], corners[k + 1]
            shorter = min(corner.distance - before.distance, after.distance - corner.distance)
            corner.blend = min(max(blend, _SHORTEST), 0.5 * shorter)
            turn = _length(sub6(load6(after.way), load6(corner.way)), radius)
            corner.speed = min(math.sqrt(most * corner.blend / (0.75 * turn)), speed)
            if corner.speed < speed:  # or the average would be faster
                corner.plateau = 0.5 * corner.speed * RAMP_TIME
    for k in range(1, legs):
        _keep_within_reach(corners[k - 1], corners[k], most)
    for k in range(legs - 1, 0, -1):
        _keep_within_reach(corners[k + 1], corners[k], most)


@kernel
def _keep_within_reach(neighbour: Corner, corner: Corner, most: float) -> None:
    reached = math.sqrt(neighbour.speed**2 + 2.0 * most * _room(neighbour, corner))
    corner.speed = min(corner.speed, reached)


@kernel
def _room(first: Corner, second: Corner) -> float:
    length = abs(second.distance - first.distance)
    return length - _plateau(first, second) - _plateau(second, first)


@kernel
def _plateau(corner: Corner, other: Corner) -> float:
    """Of `corner`, on the leg to the `other`."""
    return min(corner.plateau, 0.25 * abs(other.distance - corner.distance))


@kernel
def _time_leg(route: Route, start: Corner, end: Corner, speed: float, most: float) -> None:
    room, squares = _room(start, end), 0.5 * (start.speed**2 + end.speed**2)
    top = min(math.sqrt(most * room + squares), speed)
    _add_phase(route, _plateau(start, end) / start.speed if start.plateau else 0.0, 0.0)
    _add_phase(route, (top - start.speed) / most, most)
    _add_phase(route, (room - (top * top - squares) / most) / top, 0.0)
    _add_phase(route, (top - end.speed) / most, -most)
    _add_phase(route, _plateau(end, start) / end.speed if end.plateau else 0.0, 0.0)


@kernel
def _add_phase(route: Route, seconds: float, acceleration: float) -> None:
    """Let the last phase take `seconds`, and begin the next."""
    last, new = route.phases[route.phase_count - 1], route.phases[route.phase_count]
    last.acceleration, new.time = acceleration, last.time + max(seconds, 0.0)
    new.integral, new.distance, new.speed = _within(last, new.time)
    route.phase_count += 1


@kernel
def _progress(route: Route, time: float) -> tuple[float, float, float]:
    k, end = 0, route.phase_count
    while end - k > 1:
        middle = (k + end) // 2
        k, end = (middle, end) if route.phases[middle].time <= time else (k, middle)
    return _within(route.phases[k], max(time, 0.0))


@kernel
def _within(phase: Phase, time: float) -> tuple[float, float, float]:
    """The integral of the distance, the distance and the speed."""
    t, gain = time - phase.time, phase.acceleration * (time - phase.time)
    integral = phase.integral + (phase.distance + (phase.speed / 2.0 + gain / 6.0) * t) * t
    return integral, phase.distance + (phase.speed + gain / 2.0) * t, phase.speed + gain


@kernel
def _length(way: Spatial, radius: float) -> float:
    return max(norm(way[0]), norm(scale(way[1], radius)))
