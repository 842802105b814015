"""The points of a stream, alike for a tool and for joints.

A knot is made of parts that are limited apart: a tool's translation and its rotation, or each
joint. A part is a vector, of which a joint uses the first entry.
"""

from typing import Annotated, TypeAlias

from controlsvc.control.algebra import Placement, placement
from controlsvc.control.references.motion import Motion, set_motion
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Layout
from controlsvc.mechanics.spatial import load6, store6
from controlsvc.mechanics.vectors import (
    Matrix,
    Vector,
    add,
    load,
    multiply,
    rotation_between,
    rotation_exp,
    store,
    sub,
)
from controlsvc.pose import Array

_POSE_LENGTH = 12
_Entries: TypeAlias = Annotated[Array, JOINTS.capacity]  # room for a pose too, however few joints


class Knot(Layout):
    time: float
    place: _Entries  # of a tree's joints; or a tool's position, and then its rotation's rows
    velocity: _Entries
    acceleration: _Entries


class Space(Layout):
    """What knots are of. The arrays have an entry for each part."""

    joints: bool
    parts: int
    period: float  # [s] of the loop
    speed: _Entries
    acceleration: _Entries
    swing: _Entries  # a seventh of this is the most that a first knot is overshot


@kernel
def part_of(space: Space, values: Array, p: int) -> Vector:
    return (values[p], 0.0, 0.0) if space.joints else load(values[3 * p :])


@kernel
def set_part(space: Space, values: Array, p: int, v: Vector) -> None:
    if space.joints:
        values[p] = v[0]
    else:
        store(values[3 * p :], v)


@kernel
def set_rates(space: Space, knot: Knot, p: int, velocity: Vector, acceleration: Vector) -> None:
    set_part(space, knot.velocity, p, velocity)
    set_part(space, knot.acceleration, p, acceleration)


@kernel
def way(space: Space, start: Knot, end: Knot, p: int) -> Vector:
    """From `start` to `end` in part `p`; a rotation goes the short way round."""
    if space.joints or p == 0:
        return sub(part_of(space, end.place, p), part_of(space, start.place, p))
    return rotation_between(_rotation(start), _rotation(end))


@kernel
def shift(space: Space, start: Knot, p: int, by: Vector, out: Knot) -> None:
    """Place part `p` of `out` at the way `by` from `start`."""
    if space.joints or p == 0:
        set_part(space, out.place, p, add(part_of(space, start.place, p), by))
    else:
        _store_rotation(out, multiply(rotation_exp(by), _rotation(start)))


@kernel
def copy_knot(space: Space, source: Knot, out: Knot) -> None:
    out.time = source.time
    for i in range(space.parts if space.joints else _POSE_LENGTH):
        out.place[i], out.velocity[i] = source.place[i], source.velocity[i]
        out.acceleration[i] = source.acceleration[i]


@kernel
def place_knot(knot: Knot, pose: Placement) -> None:
    store(knot.place, pose[0])
    _store_rotation(knot, pose[1])


@kernel
def knot_from_motion(motion: Motion, knot: Knot) -> None:
    knot.time = motion.time
    place_knot(knot, placement(motion))
    store6(knot.velocity, load6(motion.twist))
    store6(knot.acceleration, load6(motion.acceleration))


@kernel
def motion_from_knot(knot: Knot, motion: Motion) -> None:
    pose = load(knot.place), _rotation(knot)
    set_motion(motion, pose, load6(knot.velocity), load6(knot.acceleration))


@kernel
def _rotation(knot: Knot) -> Matrix:
    return load(knot.place[3:]), load(knot.place[6:]), load(knot.place[9:])


@kernel
def _store_rotation(knot: Knot, rotation: Matrix) -> None:
    store(knot.place[3:], rotation[0])
    store(knot.place[6:], rotation[1])
    store(knot.place[9:], rotation[2])
