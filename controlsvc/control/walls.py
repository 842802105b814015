"""Where the tool's origin may be: the workspace box, the table plane and the radius."""

import math
from typing import Annotated

import numpy as np

from controlsvc.config.control import LimitSettings
from controlsvc.control.algebra import approach_speed
from controlsvc.jit import kernel
from controlsvc.layout import (
    Array3,
    Layout,
    Rows,
)
from controlsvc.mechanics.vectors import Vector, dot, load, norm, scale, store, sub
from controlsvc.pose import Array, Pose

MAX_WALLS = 16  # two groups', for an object that they hold
# An arm that starts outside is not pushed in: the wall waits where the tool is and closes behind
# it, this far back, so that noise alone does not walk the arm.
_PLAY = 0.001  # [m]


class Wall(Layout):
    normal: Array3  # outward: inside is normal · (position - origin) <= offset
    origin: Array3  # of the group's base
    offset: float
    present_offset: float
    round: bool  # a cylinder, whose axis is `normal`
    table: bool
    touched: bool  # it held back the target or the reference in this tick


class Walls(Layout):
    count: int
    each: Annotated[Rows[Wall], MAX_WALLS]
    gain: float
    braking: float
    # On a rolling base.
    carriers: int  # so many of the first joints move them too
    velocity: Array3  # theirs, at the tool


def set_up_walls(walls: Walls, limits: LimitSettings, base: Pose) -> None:
    """`limits` are in the frame `base`."""

    def add(normal: Array, offset: float) -> Wall:
        wall = walls.each[walls.count]
        wall.normal, wall.origin = base.rotation @ normal, base.position
        wall.offset, wall.present_offset = offset, np.inf
        walls.count += 1
        return wall

    if limits.workspace is not None:
        for sign, corner in (1.0, limits.workspace.upper), (-1.0, limits.workspace.lower):
            for axis, end in zip(np.eye(3), corner, strict=True):
                add(sign * axis, sign * end)
    if limits.table is not None:
        normal = -np.array(limits.table.normal) / math.hypot(*limits.table.normal)
        add(normal, float(normal @ limits.table.point)).table = True
    if limits.radius_m is not None:
        add(np.eye(3)[2], limits.radius_m).round = True


@kernel
def borrow_walls(walls: Walls, lender: Walls, offset: Vector) -> None:
    """Add those of a tool that is at `offset` from the origin that `walls` are for."""
    walls.gain, walls.braking = lender.gain, lender.braking
    for i in range(lender.count):
        wall, lent = walls.each[walls.count], lender.each[i]
        store(wall.normal, load(lent.normal))
        store(wall.origin, sub(load(lent.origin), offset))
        wall.present_offset, wall.round, wall.table = lent.present_offset, lent.round, lent.table
        wall.touched, walls.count = False, walls.count + 1


@kernel
def wall_beyond(walls: Walls, position: Vector) -> int:
    """The first wall that `position` is outside of, or -1."""
    for i in range(walls.count):
        if facing(walls.each[i], position)[1] < -_PLAY:
            return i
    return -1


@kernel
def facing(wall: Wall, position: Vector) -> tuple[Vector, float]:
    """The wall's outward normal near `position`, and the distance to it: negative outside."""
    normal, reach = _reach(wall, position)
    return normal, wall.present_offset - reach


@kernel
def _reach(wall: Wall, position: Vector) -> tuple[Vector, float]:
    normal, away = load(wall.normal), sub(position, load(wall.origin))
    if not wall.round:
        return normal, dot(normal, away)
    outward = sub(away, scale(normal, dot(normal, away)))
    radius = norm(outward)
    return scale(outward, 1.0 / radius) if radius else (1.0, 0.0, 0.0), radius


@kernel
def close_walls(walls: Walls, position: Vector, reopen: bool) -> None:
    """Draw each wall in behind a tool that is on its way back; `reopen` makes room for it first."""
    for i in range(walls.count):
        wall = walls.each[i]
        needed = max(wall.offset, _reach(wall, position)[1] + _PLAY)
        if needed <= wall.offset + _PLAY:
            needed = wall.offset
        wall.present_offset = needed if reopen else min(wall.present_offset, needed)
        wall.touched = False


@kernel
def inside_walls(walls: Walls, position: Vector) -> Vector:
    """`position`, moved back through each wall that it is beyond."""
    for i in range(walls.count):
        normal, distance = facing(walls.each[i], position)
        if distance < 0.0:
            position = sub(position, scale(normal, -distance))
            walls.each[i].touched = True
    return position


@kernel
def slow_at_walls(walls: Walls, position: Vector, velocity: Vector) -> Vector:
    """`velocity`, less what would carry it into a wall too fast to stop."""
    for i in range(walls.count):
        normal, distance = facing(walls.each[i], position)
        outward = dot(normal, sub(velocity, load(walls.velocity)))
        excess = outward - approach_speed(distance, walls.gain, walls.braking)[0]
        if excess > 1e-9:
            velocity = sub(velocity, scale(normal, excess))
            walls.each[i].touched = True
    return velocity
