"""Once a tick: the least clearance, and the gaps that close fast enough to need watching."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.collision.distance import feature, feature_count, feature_floor, least_gap, slab
from controlsvc.collision.geometry import (
    PLAY,
    RENEWED,
    Excuse,
    Geometry,
    Item,
    margin_of,
    may_touch,
    slack_at_rest,
    sphere_gap,
)
from controlsvc.collision.segments import Gap
from controlsvc.collision.solids import Solid
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Array3, Indices, Layout, Rows
from controlsvc.mechanics.records import BASE
from controlsvc.mechanics.spatial import Spatial, load6, motion_at, store6
from controlsvc.mechanics.vectors import Vector, cross, dot, load, norm, scale, store, sub
from controlsvc.names import Kind
from controlsvc.pose import Array

# Of a tree, to obstacles and as many to all else: no obstacle may crowd the robot's own pairs out.
_MOST_APPROACHES = 24
SPURT = 0.15  # [m/s] that any gap may begin to close at before the next look
_SLOWEST = 0.001  # [m/s]
_TWITCH = 0.5  # [rad/s] that any link may begin to turn at, likewise
_SAME_OBSTACLE = 0.004  # [m] closer than any before, by which a new one may push the arm back
_SAME_POINT, _ROUNDING = 0.002, 1e-12  # [m]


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
    leeway: float  # [s] for which its room would last
    entry: int  # in the barriers' table, or -1


class Lookout(Layout):
    """Of a tree."""

    horizon: float  # [s]: a gap that lasts this long at its present speed is no concern
    brakes: Annotated[Array, JOINTS, 2]  # [rad/s²] that stop each joint as it falls, and rises
    reopen: bool  # make room in the margins for where the arm is
    count: int
    # By `of_obstacle`: how many there are, and which has the most leeway once there can be no more.
    counts: Annotated[Indices, 2]
    idlest: Annotated[Indices, 2]
    approaches: Annotated[Rows[Approach], 2 * _MOST_APPROACHES]


@kernel
def survey(geometry: Geometry, lookouts: Rows[Lookout]) -> float:
    """After the solids are placed. Returns the least distance [m], between `geometry.nearest`."""
    items, least = geometry.items, math.inf
    for item in items[: geometry.first_table]:
        item.granted[0], item.granted[1] = 0.0, item.granted[0]
    i, j = geometry.nearest[0], geometry.nearest[1]
    if j < geometry.count and _is_watched(geometry, i, j):  # it likely still is, and rules out most
        least = least_gap(items[i].placed, items[j].placed)[0]
    for i in range(geometry.first_table):
        a = items[i]
        if a.placed.kind == Kind.NONE:
            continue
        for j in range(i + 1, geometry.count):
            if geometry.known[i, j] == math.inf:
                continue
            b = items[j]
            travelled = a.placed.odometer + b.placed.odometer
            if geometry.known[i, j] - travelled > max(least, geometry.margin + _lookout(a, b)):
                continue
            if geometry.excuses[i, j] == Excuse.NEEDLESS:
                geometry.known[i, j] = math.inf
            elif not _is_watched(geometry, i, j):
                geometry.slack[i, j] = math.inf
            else:
                distance = _look_closer(geometry, lookouts, i, j, least)
                geometry.known[i, j] = distance + travelled
                if distance < least:
                    least, geometry.nearest[0], geometry.nearest[1] = distance, i, j
    return least


@kernel
def _lookout(a: Item, b: Item) -> float:
    """[m] at least `_reach_of_braking`."""
    shared = a.tree != b.tree and min(a.tree, b.tree) >= 0
    return 2.0 * max(a.lookout, b.lookout) if shared else a.lookout + b.lookout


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
    bound = sphere_gap(a.placed, b.placed)
    if bound > max(least, margin + 2.0 * _lookout(a, b)):
        geometry.slack[i, j] = 0.0
        return bound
    between = slab(a.placed, b.placed)
    concern = margin + _reach_of_braking(lookouts, a, b, between[1])
    if between[0] > max(least, concern):
        geometry.slack[i, j] = 0.0
        return between[0]
    # Only by turning can another feature overtake the nearest.
    turning = norm(sub(load(a.twist[3:]), load(b.twist[3:]))) + _TWITCH
    horizon = max(lookouts[max(a.tree, 0)].horizon, lookouts[max(b.tree, 0)].horizon)
    band = 2.0 * min(a.placed.reach, b.placed.reach) * turning * horizon
    count, distance, gaps = 0, math.inf, geometry.gaps
    for k in range(feature_count(a.placed, b.placed)):
        enough = max(min(concern, distance + band), distance - _ROUNDING)
        if feature_floor(a.placed, b.placed, k, between) < enough:
            gap = feature(a.placed, b.placed, k)
            distance, gaps[count, 0] = min(distance, gap[0]), gap[0]
            store6(gaps[count, 1:], (gap[1], gap[2]))
            count += gap[0] < concern
    reopen = (a.tree >= 0 and lookouts[a.tree].reopen) or (b.tree >= 0 and lookouts[b.tree].reopen)
    slack = _close_margin(geometry, i, j, margin - distance, reopen)
    for k in range(count):
        if gaps[k, 0] <= distance + band:
            point, direction = load6(gaps[k, 1:])
            _note(geometry, lookouts, i, j, (gaps[k, 0], point, direction), margin - slack)
    return distance


@kernel
def _close_margin(geometry: Geometry, i: int, j: int, inside: float, reopen: bool) -> float:
    """Draw it in behind a pair that is `inside` [m] of it. Returns the slack that is left."""
    a, b, before = geometry.items[i], geometry.items[j], geometry.slack[i, j]
    of_obstacle, slack = j >= geometry.first_obstacle, inside + PLAY if inside > 0.0 else 0.0
    if before == RENEWED:
        # It may be one that was there before, described anew. Fresh play would let the arm creep.
        before = max(a.granted[1], b.granted[1])
        before = before if inside < before + _SAME_OBSTACLE else math.inf
    if not (reopen or (of_obstacle and not geometry.yields)):
        slack = min(before, slack)
    for k in i, j:
        is_held = geometry.first_held <= k < geometry.first_table
        if is_held or (of_obstacle and k == i):
            geometry.items[k].granted[0] = max(geometry.items[k].granted[0], slack)
    slack = geometry.slack[i, j] = max(slack, slack_at_rest(geometry, i, j, geometry.astray))
    return slack


@kernel
def _reach_of_braking(lookouts: Rows[Lookout], a: Item, b: Item, normal: Vector) -> float:
    """[m] of a slab between the two that their motion across it may need."""
    twist, other, back = load6(a.twist), load6(b.twist), scale(normal, -1.0)
    if a.tree == b.tree:
        relative = sub(twist[0], other[0]), sub(twist[1], other[1])
        return (_closing(a.placed, relative, normal) + SPURT) * lookouts[a.tree].horizon
    forth = _closing(a.placed, twist, normal) + SPURT
    if b.tree < 0:
        return (forth + max(dot(other[0], back), 0.0)) * lookouts[a.tree].horizon
    needed = (_closing(b.placed, other, back) + SPURT) * lookouts[b.tree].horizon
    return needed if a.tree < 0 else 2.0 * max(needed, forth * lookouts[a.tree].horizon)


@kernel
def _closing(solid: Solid, twist: Spatial, normal: Vector) -> float:
    """[m/s] along `normal` that no point of `solid` exceeds, under a twist about the origin."""
    turning = norm(cross(twist[1], normal)) * (solid.reach - solid.radius)
    return max(dot(motion_at(twist, load(solid.center))[0], normal) + turning, 0.0)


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
    leeway, pair = room / max(closing + SPURT, _SLOWEST), i << 16 | j
    kind = int(j >= geometry.first_obstacle)
    full = lookout.counts[kind] == _MOST_APPROACHES
    if leeway >= (lookout.approaches[lookout.idlest[kind]].leeway if full else lookout.horizon):
        return
    for k in range(lookout.count):
        known = lookout.approaches[k]
        if (
            known.pair == pair
            and norm(sub(load(known.point), point)) < _SAME_POINT
            and dot(load(known.direction), direction) > 0.99
        ):
            return
    place = lookout.idlest[kind] = lookout.idlest[kind] if full else lookout.count
    new, lookout.counts[kind] = lookout.approaches[place], lookout.counts[kind] + (not full)
    a, b, lookout.count = geometry.items[i], geometry.items[j], lookout.count + (not full)
    new.link, new.other_link = a.link, b.link if b.tree == a.tree else BASE
    store(new.point, point)
    store(new.direction, direction)
    new.room, new.oncoming, new.leeway, new.pair, new.entry = room, oncoming, leeway, pair, -1
    new.of_obstacle = kind == 1
    new.parts[0], new.parts[1] = min(a.part, b.part), max(a.part, b.part)
    for k in range(lookout.count if lookout.counts[kind] == _MOST_APPROACHES else 0):
        known, idlest = lookout.approaches[k], lookout.approaches[lookout.idlest[kind]]
        if known.of_obstacle == new.of_obstacle and known.leeway > idlest.leeway:
            lookout.idlest[kind] = k
