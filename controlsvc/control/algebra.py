"""The small operations that the control kernels share."""

import math
from typing import Protocol, TypeAlias

from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import Spatial
from controlsvc.mechanics.vectors import (
    Matrix,
    Vector,
    add,
    dot,
    load,
    load_matrix,
    multiply,
    quaternion_to_matrix,
    rotation_between,
    rotation_exp,
    scale,
    store,
    store_matrix,
    sub,
)
from controlsvc.pose import Array

Placement: TypeAlias = tuple[Vector, Matrix]
"""A position and a rotation."""


class Placed(Protocol):
    """A record that has a placement."""

    position: Array
    rotation: Array


@kernel
def clamp(value: float, lower: float, upper: float) -> float:
    """A NaN `value` comes through, for the gate to find."""
    return lower if value < lower else upper if value > upper else value


@kernel
def within(value: float, bound: float) -> float:
    """`value`, between zero and `bound`."""
    return clamp(value, min(bound, 0.0), max(bound, 0.0))


@kernel
def clamp_length(v: Vector, length: float) -> Vector:
    square = dot(v, v)
    return scale(v, length / math.sqrt(square)) if square > length * length else v


@kernel
def clamp6(v: Spatial, linear: float, angular: float) -> Spatial:
    return clamp_length(v[0], linear), clamp_length(v[1], angular)


@kernel
def sub6(a: Spatial, b: Spatial) -> Spatial:
    return sub(a[0], b[0]), sub(a[1], b[1])


@kernel
def times6(matrix: Array, v: Spatial) -> Spatial:
    """matrixᵀ v, for the leading (6, 6); the matrices here are symmetric."""
    return (
        (_column_dot(matrix, 0, v), _column_dot(matrix, 1, v), _column_dot(matrix, 2, v)),
        (_column_dot(matrix, 3, v), _column_dot(matrix, 4, v), _column_dot(matrix, 5, v)),
    )


@kernel
def to_task(matrix: Array, x: Array, count: int) -> Spatial:
    """matrix x, for (6, count) and (count,)."""
    linear = angular = (0.0, 0.0, 0.0)
    for i in range(count):
        linear = add(linear, scale((matrix[0, i], matrix[1, i], matrix[2, i]), x[i]))
        angular = add(angular, scale((matrix[3, i], matrix[4, i], matrix[5, i]), x[i]))
    return linear, angular


@kernel
def add_to_joints(matrix: Array, v: Spatial, count: int, out: Array) -> None:
    """Add matrixᵀ v to `out` (count,), for a (6, count) matrix."""
    for i in range(count):
        out[i] += _column_dot(matrix, i, v)


@kernel
def add_product(matrix: Array, x: Array, count: int, out: Array) -> None:
    """Add matrix x to `out` (count,)."""
    for i in range(count):
        total = out[i]
        for j in range(count):
            total += matrix[i, j] * x[j]
        out[i] = total


@kernel
def placement(record: Placed) -> Placement:
    return load(record.position), load_matrix(record.rotation)


@kernel
def store_placement(record: Placed, pose: Placement) -> None:
    store(record.position, pose[0])
    store_matrix(record.rotation, pose[1])


@kernel
def unpack_pose(pose: Array) -> Placement:
    """From a position and a quaternion, (7,)."""
    return load(pose), quaternion_to_matrix((pose[3], pose[4], pose[5], pose[6]))


@kernel
def displacement(start: Placement, goal: Placement) -> Spatial:
    """From `start` to `goal` in base axes: a translation, and a rotation the short way round."""
    return sub(goal[0], start[0]), rotation_between(start[1], goal[1])


@kernel
def displaced(start: Placement, by: Spatial) -> Placement:
    return add(start[0], by[0]), multiply(rotation_exp(by[1]), start[1])


@kernel
def approach_speed(distance: float, gain: float, braking: float) -> tuple[float, float]:
    """The speed from which a stop within `distance` is easy, and its slope by distance.

    It is `gain` × distance close up and beyond zero, and never needs more than `braking`.
    """
    if distance <= 0.0:
        return gain * distance, gain
    knee = braking / gain
    root = math.sqrt(2.0 * braking * distance + knee * knee)
    return root - knee, braking / root


@kernel
def _column_dot(m: Array, i: int, v: Spatial) -> float:
    return dot((m[0, i], m[1, i], m[2, i]), v[0]) + dot((m[3, i], m[4, i], m[5, i]), v[1])
