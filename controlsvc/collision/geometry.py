"""All solids of a robot and around it, and what is to be kept between each pair of them."""

from enum import IntEnum
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from controlsvc.collision.solids import Solid, carry
from controlsvc.config.shapes import MAX_SHAPES
from controlsvc.jit import kernel
from controlsvc.layout import (
    GROUPS,
    HELD,
    JOINTS,
    OBSTACLES,
    Array2,
    Array3,
    Array6,
    Layout,
    PerJoint,
    Rows,
)
from controlsvc.mechanics.kinematics import place_frames
from controlsvc.mechanics.records import BASE, BodyRecord, LinkRecord, Table
from controlsvc.mechanics.spatial import dot6, load6
from controlsvc.mechanics.vectors import (
    IDENTITY,
    Vector,
    add,
    cross,
    load,
    load_matrix,
    norm,
    rotate,
    scale,
    sub,
)
from controlsvc.names import Kind
from controlsvc.pose import Array

_OWN = MAX_SHAPES + HELD * GROUPS.capacity
_ALL = _OWN + GROUPS.capacity + OBSTACLES
# A pair that starts too close is not pushed apart. Its margin waits, this far behind it.
PLAY = 0.001  # [m]

RENEWED = -1.0  # in place of a slack: one of the two has just been set anew

PerPair: TypeAlias = Annotated[Array, _OWN, _ALL]
"""By two solids' numbers, the lower first."""


class Excuse(IntEnum):
    """Why a pair is not checked."""

    NONE = 0
    NEEDLESS = 1
    ALLOWED = 2  # by a client


class Item(Layout):
    """One solid."""

    placed: Solid  # in the robot's frame
    twist: Array6  # about that frame's origin
    lookout: float  # [m] around it that its motion may need for braking
    granted: Array2  # the most slack that it has to an obstacle or a held shape; and had before
    part: int  # see config/parts.py
    link: int  # the robot's joint that carries it, or BASE
    joints: int  # a bit for each that moves it
    tree: int  # of that joint; -1 for BASE
    group: int  # whose gripper moves it, or whose table it is
    touch: bool  # it may come down onto the table
    local: Solid  # in its link's frame; an obstacle where it was set
    opening: Array3  # for each metre of the gripper's width; an obstacle's velocity


class Geometry(Layout):
    # `items` has the links', what is held, the tables, and the obstacles.
    first_held: int
    first_table: int
    first_obstacle: int
    count: int
    items: Annotated[Rows[Item], _ALL]
    excuses: Annotated[NDArray[np.uint8], _OWN, _ALL]
    margin: float
    rest_slack: PerPair  # [m] taken off the margin near the rest pose, in which the arm lies folded
    slack: PerPair  # likewise now
    known: PerPair  # a bound below their distance, plus what their odometers showed then
    rest: PerJoint
    near_rest: PerJoint  # how far each joint may be from there
    turns: Annotated[NDArray[np.bool_], JOINTS]  # without end
    widths: Annotated[Array, GROUPS]  # [m] of the grippers
    obstacles_set_at: float
    astray: int  # a bit for each joint that is away from the rest pose
    pressing: int  # a bit for each group that is feeling for a contact
    yields: bool  # obstacles may push the robot
    gaps: Annotated[Array, 25, 7]  # scratch: those of one pair
    nearest: Annotated[NDArray[np.int64], 2]  # two solids, as last found
    # The whole robot as one mechanism, to be placed at any posture.
    joint_count: int
    links: Annotated[Rows[LinkRecord], JOINTS]
    bodies: Annotated[Rows[BodyRecord], JOINTS]
    levers: PerJoint  # [m] that a unit of each joint's travel moves a solid by, at most


def item_table(geometry: Geometry) -> Table:
    """Its items as numpy has them, with all room for obstacles."""
    items: Table = geometry.array["items"][0]
    return items[: geometry.first_obstacle + OBSTACLES]


@kernel
def place_item(item: Item, body: BodyRecord, width: float) -> None:
    """`body` is its link's, unless it is on the base."""
    position, rotation = scale(load(item.opening), width), IDENTITY
    if item.link != BASE:
        rotation = load_matrix(body.rotation)
        position = add(load(body.position), rotate(rotation, position))
    carry(item.local, position, rotation, item.placed)


@kernel
def pose_robot(geometry: Geometry, q: Array) -> None:
    """Place the robot's own solids for `q` (n,)."""
    count = geometry.joint_count
    place_frames(geometry.links[:count], geometry.bodies[:count], q)
    for item in geometry.items[: geometry.first_table]:
        place_item(item, geometry.bodies[max(item.link, 0)], geometry.widths[item.group])


@kernel
def add_gradient(
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    link: int,
    point: Vector,
    way: Vector,
    out: Array,
) -> None:
    """Add to `out` (n,) how fast each joint moves the `point` of `link` along `way`."""
    while link != BASE:
        out[link] += dot6(load6(bodies[link].axis), (way, cross(point, way)))
        link = links[link].parent


@kernel
def is_checked(geometry: Geometry, i: int, j: int) -> bool:
    return bool(geometry.excuses[i, j] == 0 and geometry.items[j].placed.kind != Kind.NONE)


@kernel
def may_touch(geometry: Geometry, i: int, j: int) -> bool:
    """Fingers, or what they hold, and a table."""
    return geometry.items[i].touch and geometry.first_table <= j < geometry.first_obstacle


@kernel
def margin_of(geometry: Geometry, i: int, j: int) -> float:
    return 0.0 if may_touch(geometry, i, j) else geometry.margin


@kernel
def sphere_gap(a: Solid, b: Solid) -> float:
    """[m] between the spheres around them."""
    return norm(sub(load(a.center), load(b.center))) - a.reach - b.reach


@kernel
def away_from_rest(geometry: Geometry, joint: int, q: float) -> int:
    """The bit of the robot's `joint`, if at `q` it is not near the rest pose."""
    away = q - geometry.rest[joint]
    if geometry.turns[joint]:
        away = (away + np.pi) % (2.0 * np.pi) - np.pi
    return int(abs(away) > geometry.near_rest[joint]) << joint


@kernel
def slack_at_rest(geometry: Geometry, i: int, j: int, astray: int) -> float:
    """[m]. `astray` has the joints that are away from rest; only those between the two count."""
    between = geometry.items[i].joints ^ geometry.items[j].joints
    return 0.0 if between & astray else float(geometry.rest_slack[i, j])
