"""A planner's timed path of joints: where it is at any time, and a clock that can brake along it.

`points` is (count, 1 + 2 n): each point's time, positions and velocities. Between two the path is
a cubic, and beyond its ends it rests.
"""

import math
from typing import Annotated

import numpy as np

from controlsvc.control.algebra import clamp
from controlsvc.control.references.stream import cubic
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Layout, PerJoint, Rows
from controlsvc.pose import Array

# What is run is the cubic B-spline of the path's positions at every multiple of this. So rounded or
# recorded points make no rough torque; and a bend is cut by a sixth of acceleration times GRID².
GRID = 0.02  # [s]
LOOKAHEAD = 2.0 * GRID  # [s] of the path after an instant that decides the motion then
_BRAKING_SHARE = 0.85  # of each joint's acceleration limit, with what the path's own bends take
_SLOWEST_CHANGE, _QUICKEST_CHANGE = 0.5, 20.0  # [1/s] of the clock's rate
_RESUMING = 2.0  # [1/s]


class Playback(Layout):
    joints: int
    time: float  # [s] along the path
    rate: float  # at which that passes
    elapsed: float
    # The reference starts this far from the path, and joins it in `joining` [s].
    offset: PerJoint
    joining: float
    lower: PerJoint
    upper: PerJoint
    max_acceleration: PerJoint
    state: Annotated[Array, 4, JOINTS]  # position, velocity, acceleration and scratch


@kernel
def derive_velocities(points: Array, n: int, first: int, end: int) -> None:
    """Give these points the slope of a parabola through their neighbours; less beside a pause,
    which the path would else swing through."""
    for k in range(first, end):
        before, here, after = points[k - 1], points[k], points[k + 1]
        early, late = here[0] - before[0], after[0] - here[0]
        for i in range(1, n + 1):
            into, out_of = (here[i] - before[i]) / early, (after[i] - here[i]) / late
            most = 3.0 * min(abs(into), abs(out_of))
            here[n + i] = clamp((late * into + early * out_of) / (early + late), -most, most)


@kernel
def sample_path(points: Array, n: int, time: float, out: Array) -> None:
    """Write the position at `time` and two derivatives into the first rows of `out` (4, n)."""
    cell = math.floor(time / GRID)
    for row in range(4):
        _position(points, n, (cell + row - 1) * GRID, out[row])
    x = time / GRID - cell
    for i in range(n):
        a, b, c, d = out[0, i], out[1, i], out[2, i], out[3, i]
        slope, bend, change = 0.5 * (c - a), a - 2.0 * b + c, d - a + 3.0 * (b - c)
        out[0, i] = b + bend / 6.0 + x * (slope + x * (bend / 2.0 + x * change / 6.0))
        out[1, i] = (slope + x * (bend + x * change / 2.0)) / GRID
        out[2, i] = (bend + x * change) / GRID**2


@kernel
def play(playbacks: Rows[Playback], points: Array, wanted_rate: float, dt: float) -> None:
    """Move the clock on by `dt` while its rate nears `wanted_rate`, and write the `state`."""
    clock = playbacks[0]
    n, state = clock.joints, clock.state
    clock.time, clock.elapsed = clock.time + clock.rate * dt, clock.elapsed + dt
    sample_path(points, n, clock.time, state)
    way = np.sign(wanted_rate - clock.rate)
    change = _RESUMING if way > 0.0 else _QUICKEST_CHANGE
    for i in range(n):
        bending = way * np.sign(state[1, i]) * state[2, i] * clock.rate**2
        room = _BRAKING_SHARE * clock.max_acceleration[i] - bending
        change = min(change, max(room / abs(state[1, i]), _SLOWEST_CHANGE))
    change = way * min(change, abs(wanted_rate - clock.rate) / dt)
    x = min(clock.elapsed / clock.joining, 1.0)
    left, leaving = 1.0 - x * x * (3.0 - 2.0 * x), 6.0 * x * (x - 1.0) / clock.joining
    for i in range(n):
        q = state[0, i] + left * clock.offset[i]
        state[0, i] = clamp(q, clock.lower[i], clock.upper[i])
        free = state[0, i] == q
        state[2, i] = free * (state[2, i] * clock.rate**2 + state[1, i] * change)
        state[1, i] = free * (state[1, i] * clock.rate + leaving * clock.offset[i])
    arrives = abs(wanted_rate - clock.rate) <= abs(change) * dt * (1.0 + 1e-9)
    clock.rate = wanted_rate if arrives else clock.rate + change * dt


@kernel
def _position(points: Array, n: int, time: float, out: Array) -> None:
    k, end = 0, len(points) - 1
    time = clamp(time, points[0, 0], points[end, 0])
    while end - k > 1:
        middle = (k + end) // 2
        k, end = (middle, end) if points[middle, 0] <= time else (k, middle)
    start, stop = points[k], points[end]
    span = stop[0] - start[0]
    for i in range(1, n + 1):
        first, last = (start[n + i], 0.0, 0.0), (stop[n + i], 0.0, 0.0)
        mean = (stop[i] - start[i]) / span, 0.0, 0.0
        out[i - 1] = start[i] + cubic(first, mean, last, span, time - start[0])[0][0]
