"""Once a tick: the least clearance, and the gaps that close fast enough to need watching."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.collision.distance import at_least, feature, feature_count, least_gap
from controlsvc.collision.geometry import (
    PLAY,
    Excuse,
    Geometry,
    Item,
    are_beyond,
    margin_of,
    may_touch,
    slack_at_rest,
)
from controlsvc.collision.segments import Gap
from controlsvc.jit import kernel
from controlsvc.layout import Array3, Layout, Rows
from controlsvc.mechanics.records import BASE
from controlsvc.mechanics.spatial import load6, motion_at
from controlsvc.mechanics.vectors import Vector, dot, load, norm, scale, store, sub
from controlsvc.names import Kind

MAX_APPROACHES = 24  # of a tree; the least urgent give way
SPURT = 0.15  # [m/s] that any gap may begin to close at before the next look
_SAME_POINT = 0.002  # [m]


class Approach(Layout):
    """A gap that one tree must keep open."""

    link: int  # the robot's joint that carries `point`
    other_link: int  # likewise across the gap, if it is of the same tree; else BASE
    point: Array3
    direction: Array3  # across the gap
    room: float  # [m] that this tree may use up
    oncoming: float  # [m/s] at which an obstacle closes it
    of_obstacle: bool
    parts: Annotated[NDArray[np.int16], 2]
    pair: int
    leeway: float  # [m] of room beyond what its speed needs
    entry: int  # in the barriers' table, or -1


class Lookout(Layout):
    """Of a tree."""

    horizon: float  # [s]: a gap that lasts this long at its present speed is no concern
    reopen: bool  # make room in the margins for where the arm is
    count: int
    approaches: Annotated[Rows[Approach], MAX_APPROACHES]


@kernel
def survey(geometry: Geometry, lookouts: Rows[Lookout]) -> float:
    """After the solids are placed. Returns the least distance [m], between `geometry.nearest`."""
    items, least = geometry.items, math.inf
    i, j = geometry.nearest[0], geometry.nearest[1]
    if j < geometry.count and _is_watched(geometry, i, j):  # it likely still is, and rules out most
        least = least_gap(items[i].placed, items[j].placed)[0]
    for i in range(geometry.first_table):
        a = items[i]
        if a.placed.kind == Kind.NONE:
            continue
        for j in range(i + 1, geometry.count):
            if geometry.excuses[i, j] == Excuse.NEEDLESS:
                continue
            b = items[j]
            concern = max(least, geometry.margin + a.lookout + b.lookout)
            if not _is_watched(geometry, i, j):
                geometry.slack[i, j] = math.inf
            elif are_beyond(a.placed, b.placed, concern):
                geometry.slack[i, j] = 0.0
            else:
                distance = _look_closer(geometry, lookouts, i, j, least)
                if distance < least:
                    least, geometry.nearest[0], geometry.nearest[1] = distance, i, j
    return least


@kernel
def fastest(item: Item, linear: Vector, angular: Vector) -> float:
    """[m/s] that no point of a bounded solid exceeds, under a twist about the origin."""
    solid = item.placed
    arm = solid.reach - (solid.radius if solid.kind == Kind.CAPSULE else 0.0)
    return norm(motion_at((linear, angular), load(solid.center))[0]) + norm(angular) * arm


@kernel
def _is_watched(geometry: Geometry, i: int, j: int) -> bool:
    a, b = geometry.items[i], geometry.items[j]
    if geometry.excuses[i, j] or a.placed.kind == Kind.NONE or b.placed.kind == Kind.NONE:
        return False
    return not (geometry.pressing >> a.group & 1 and may_touch(geometry, i, j))


@kernel
def _look_closer(
    geometry: Geometry, lookouts: Rows[Lookout], i: int, j: int, least: float
) -> float:
    """Returns the distance, or else a bound below it that is above `least`."""
    a, b, margin = geometry.items[i], geometry.items[j], margin_of(geometry, i, j)
    concern = margin + a.lookout + b.lookout
    if a.tree == b.tree:  # then only their motion against each other counts
        (linear, angular), other = load6(a.twist), load6(b.twist)
        speed = fastest(a, sub(linear, other[0]), sub(angular, other[1]))
        concern = min(concern, margin + (speed + SPURT) * lookouts[a.tree].horizon)
    distance = at_least(a.placed, b.placed)
    if distance > max(least, concern):
        geometry.slack[i, j] = 0.0
        return distance
    gap = least_gap(a.placed, b.placed)
    reopen = j >= geometry.first_obstacle and not geometry.yields
    reopen |= (a.tree >= 0 and lookouts[a.tree].reopen) or (b.tree >= 0 and lookouts[b.tree].reopen)
    slack = margin - gap[0] + PLAY if gap[0] < margin else 0.0
    slack = slack if reopen else min(geometry.slack[i, j], slack)
    slack = geometry.slack[i, j] = max(slack, slack_at_rest(geometry, i, j, geometry.astray))
    if gap[0] < concern:
        _note(geometry, lookouts, i, j, gap, margin - slack)
        for k in range(feature_count(a.placed, b.placed)):
            other_gap = feature(a.placed, b.placed, k)
            if gap[0] <= other_gap[0] < concern:
                _note(geometry, lookouts, i, j, other_gap, margin - slack)
    return gap[0]


@kernel
def _note(
    geometry: Geometry, lookouts: Rows[Lookout], i: int, j: int, gap: Gap, margin: float
) -> None:
    """Two arms that share no joint have half of the room each, whatever the other does."""
    a, b = geometry.items[i], geometry.items[j]
    room, point, direction = gap[0] - margin, gap[1], gap[2]
    closing = dot(motion_at(load6(a.twist), point)[0], direction)
    met = -dot(motion_at(load6(b.twist), point)[0], direction)
    if a.tree == b.tree:
        _keep(geometry, lookouts[a.tree], i, j, point, direction, room, closing + met, 0.0)
    elif b.tree < 0:
        met = max(met, 0.0) if geometry.yields else 0.0
        _keep(geometry, lookouts[a.tree], i, j, point, direction, room, closing + met, met)
    else:
        room *= 0.5 if a.tree >= 0 else 1.0
        _keep(geometry, lookouts[b.tree], j, i, point, scale(direction, -1.0), room, met, 0.0)
        if a.tree >= 0:
            _keep(geometry, lookouts[a.tree], i, j, point, direction, room, closing, 0.0)


@kernel
def _keep(
    geometry: Geometry,
    lookout: Lookout,
    i: int,
    j: int,
    point: Vector,
    direction: Vector,
    room: float,
    closing: float,
    oncoming: float,
) -> None:
    """Add to a tree's approaches, unless this one is there already or others are more urgent."""
    leeway, pair, idlest = room - (closing + SPURT) * lookout.horizon, i << 16 | j, 0
    if leeway > 0.0:
        return
    for k in range(lookout.count):
        known = lookout.approaches[k]
        if (
            known.pair == pair
            and norm(sub(load(known.point), point)) < _SAME_POINT
            and dot(load(known.direction), direction) > 0.99
        ):
            return
        idlest = k if known.leeway > lookout.approaches[idlest].leeway else idlest
    if lookout.count < MAX_APPROACHES:
        idlest, lookout.count = lookout.count, lookout.count + 1
    elif lookout.approaches[idlest].leeway <= leeway:
        return
    new, a, b = lookout.approaches[idlest], geometry.items[i], geometry.items[j]
    new.link, new.other_link = a.link, b.link if b.tree == a.tree else BASE
    store(new.point, point)
    store(new.direction, direction)
    new.room, new.oncoming, new.leeway, new.pair, new.entry = room, oncoming, leeway, pair, -1
    new.of_obstacle = j >= geometry.first_obstacle
    new.parts[0], new.parts[1] = min(a.part, b.part), max(a.part, b.part)
