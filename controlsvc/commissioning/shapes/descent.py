"""Moves capsules downhill, to where they hold given points and stand least proud."""

import numpy as np
from scipy.optimize import minimize

from controlsvc.commissioning.shapes.field import Field, read
from controlsvc.commissioning.shapes.surface import directions
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import Vector, add, dot, load, norm, scale, sub
from controlsvc.pose import Array

_AROUND = directions(40)
_STATIONS = 5  # along a capsule, at each of which it is judged as a sphere
_UNIT = 5.0  # [cells] of the field, in which the costs compare


def descend(
    capsules: Array, field: Field, points: Array, keep_out: Array, firmness: float, steps: int
) -> tuple[float, Array]:
    """The cost, and the (k, 7) capsules, after up to `steps`. All lengths are in metres.

    It is the mean cube of how far each capsule is outside `field`, with the mean squares of how
    far the (n, 3) `points` are left out and of how far the (m, 4) balls `keep_out` are entered.
    """
    unit, shift = _UNIT * field.cell, np.r_[field.origin, field.origin, 0]
    held = np.pad((points - field.origin) / unit, ((0, 0), (0, 1)))
    balls = (keep_out - shift[3:]) / unit

    def cost(values: Array) -> tuple[float, Array]:
        slope = np.zeros((len(capsules), 7))
        trial = values.reshape(slope.shape)
        value = _proud_cost(trial, field.grid, _AROUND, slope)
        value += _balls_cost(trial, held, -1.0, float(firmness), slope)
        value += _balls_cost(trial, balls, 1.0, float(firmness), slope)
        return value, slope.ravel()

    found = minimize(
        cost,
        ((capsules - shift) / unit).ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=([(None, None)] * 6 + [(0.01, None)]) * len(capsules),
        options={"maxiter": steps, "maxfun": 2 * steps},
    )
    return found.fun, found.x.reshape(-1, 7) * unit + shift


def excess(capsules: Array, points: Array) -> Array:
    """(k, n): how far each of (n, 3) points is outside each capsule; negative within."""
    out = np.empty((len(capsules), len(points)))
    _excess(np.ascontiguousarray(capsules), np.ascontiguousarray(points), out)
    return out


@kernel
def _excess(capsules: Array, points: Array, out: Array) -> None:
    for k in range(len(capsules)):
        for n in range(len(points)):
            out[k, n] = norm(_offset(capsules[k], load(points[n]))[0]) - capsules[k, 6]


@kernel
def _offset(capsule: Array, point: Vector) -> tuple[Vector, float]:
    """From the nearest place on the axis to `point`, and where that is, from 0 to 1."""
    start = load(capsule)
    axis, relative = sub(load(capsule[3:]), start), sub(point, start)
    along = min(max(dot(relative, axis) / (dot(axis, axis) + 1e-18), 0.0), 1.0)
    return sub(relative, scale(axis, along)), along


@kernel
def _add_slope(slope: Array, along: float, by_place: Vector, by_radius: float) -> None:
    for axis in range(3):
        slope[axis] += (1 - along) * by_place[axis]
        slope[3 + axis] += along * by_place[axis]
    slope[6] += by_radius


@kernel
def _proud_cost(capsules: Array, grid: Array, around: Array, slope: Array) -> float:
    cost, weight = 0.0, 1 / (_STATIONS * len(around))
    for k in range(len(capsules)):
        start, end = load(capsules[k]), load(capsules[k, 3:])
        for station in range(_STATIONS):
            along = station / (_STATIONS - 1)
            center = add(start, scale(sub(end, start), along))
            for index in range(len(around)):
                way = load(around[index])
                cells, outward = read(grid, scale(add(center, scale(way, capsules[k, 6])), _UNIT))
                proud = cells / _UNIT
                cost += weight * proud**3
                push = scale(outward, 3 * weight * proud**2)
                _add_slope(slope[k], along, push, dot(push, way))
    return cost


@kernel
def _balls_cost(capsules: Array, balls: Array, side: float, price: float, slope: Array) -> float:
    """Of (n, 4) balls whose edge is to be outside every capsule (`side` 1), or else in one (-1)."""
    cost = 0.0
    for n in range(len(balls)):
        center = load(balls[n])
        least, nearest = np.inf, 0
        for k in range(len(capsules)):
            gap = norm(_offset(capsules[k], center)[0]) - capsules[k, 6] - balls[n, 3]
            if gap < least:
                least, nearest = gap, k
        if side * least < 0:
            offset, along = _offset(capsules[nearest], center)
            pull = -2 * price * least / len(balls)
            _add_slope(slope[nearest], along, scale(offset, pull / (norm(offset) + 1e-12)), pull)
            cost += price * least**2 / len(balls)
    return cost
