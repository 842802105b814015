"""Looks for a clear way between two postures, a little in each call.

Two trees grow toward random postures and each other (Kuffner and LaValle's RRT-Connect). Those are
drawn near the straight way first, so that the arm swings no wider than it must.
"""

from enum import IntEnum
from typing import Annotated

from controlsvc.collision.geometry import Geometry
from controlsvc.collision.preview import Preview, forget_distances, line_collides, travel
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Indices, Layout, PerJoint, Rows
from controlsvc.pose import Array

_NODES = 512  # of each tree
_BRANCH = 0.25  # [m], as `travel` counts
_BRANCHES_A_CALL = 2
_WIDENING = 0.002  # of a joint's range, for each posture drawn


class Stage(IntEnum):
    GROWING = 0
    SHORTENING = 1
    FOUND = 2
    FAILED = 3


class Search(Layout):
    """Joint arrays are the robot's. Tree 0 is the start's, and tree 1 the goal's."""

    preview: Preview
    lower: PerJoint  # equal for a joint that does not move
    upper: PerJoint
    stage: Stage
    draws: int
    involved: int  # a bit for each joint that has led to a collision; no others swing wide
    seed: int
    side: int  # the tree that grows
    chasing: bool  # toward the other's newest node, and not a random one
    sizes: Annotated[Indices, 2]
    nodes: Annotated[Array, 2, _NODES, JOINTS]
    parents: Annotated[Indices, 2, _NODES]
    aim: PerJoint
    length: int
    way: Annotated[Array, 2 * _NODES, JOINTS]  # from the start to the goal
    corner: int  # of the way, from which a short cut is tried
    cut_to: int


@kernel
def search_on(searches: Rows[Search], geometries: Rows[Geometry]) -> None:
    """To begin, zero `stage` and `draws`, and put the two postures into the first `nodes`."""
    search, geometry = searches[0], geometries[0]
    forget_distances(search.preview, geometry)
    if search.stage == Stage.SHORTENING:
        _shorten(search, geometry)
    if not search.draws:
        search.sizes[:], search.seed, search.chasing, search.involved = 1, 1, False, 0
    for _ in range(_BRANCHES_A_CALL):
        if search.stage == Stage.GROWING:
            _grow(search, geometry)


@kernel
def _grow(search: Search, geometry: Geometry) -> None:
    if not search.chasing:
        _draw(search, geometry.joint_count)
    side, nearest, distance = search.side, 0, 1e30
    nodes, size = search.nodes[side], search.sizes[side]
    if size == _NODES:
        search.stage = Stage.FAILED
        return
    for k in range(size):
        away = travel(geometry, nodes[k], search.aim)
        nearest, distance = (k, away) if away < distance else (nearest, distance)
    share = _BRANCH / max(distance, _BRANCH)
    for i in range(geometry.joint_count):
        nodes[size, i] = nodes[nearest, i] + share * (search.aim[i] - nodes[nearest, i])
    if line_collides(search.preview, geometry, nodes[nearest], nodes[size]):
        preview, items = search.preview, geometry.items
        search.involved |= items[preview.first].joints ^ items[preview.second].joints
        search.side, search.chasing = side if search.chasing else 1 - side, False
        return
    search.parents[side, size], search.sizes[side] = nearest, size + 1
    if not search.chasing:
        _copy(nodes[size], search.aim)
        search.side, search.chasing = 1 - side, True
    elif share == 1.0:
        _join(search)


@kernel
def _draw(search: Search, count: int) -> None:
    search.draws += 1
    for i in range(count):
        spread = min(0.1 + _WIDENING * search.draws, 1.0) * (search.involved >> i & 1)
        start, goal, whole = (
            search.nodes[0, 0, i],
            search.nodes[1, 0, i],
            search.upper[i] - search.lower[i],
        )
        low = max(min(start, goal) - spread * whole, search.lower[i])
        high = min(max(start, goal) + spread * whole, search.upper[i])
        search.seed = search.seed * 48271 % 2147483647  # Park and Miller's, so that runs repeat
        search.aim[i] = low + (high - low) * search.seed / 2147483647


@kernel
def _join(search: Search) -> None:
    """The two trees' newest nodes are one posture."""
    length, node = 0, search.sizes[0] - 1
    while node:
        length, node = length + 1, search.parents[0, node]
    node = search.sizes[0] - 1
    for place in range(length, -1, -1):
        _copy(search.nodes[0, node], search.way[place])
        node = search.parents[0, node]
    node = search.sizes[1] - 1
    while node:
        length, node = length + 1, search.parents[1, node]
        _copy(search.nodes[1, node], search.way[length])
    search.length, search.stage, search.corner, search.cut_to = (
        length + 1,
        Stage.SHORTENING,
        0,
        length,
    )


@kernel
def _shorten(search: Search, geometry: Geometry) -> None:
    """Try one short cut, the longest first."""
    way, skipped = search.way, search.cut_to - search.corner - 1
    if skipped > 0 and line_collides(
        search.preview, geometry, way[search.corner], way[search.cut_to]
    ):
        search.cut_to -= 1
        return
    search.length -= skipped
    for place in range(search.corner + 1, search.length):
        _copy(way[place + skipped], way[place])
    search.corner, search.cut_to = search.corner + 1, search.length - 1
    if search.corner >= search.cut_to:
        search.stage = Stage.FOUND


@kernel
def _copy(posture: Array, out: Array) -> None:
    for i in range(len(posture)):
        out[i] = posture[i]
