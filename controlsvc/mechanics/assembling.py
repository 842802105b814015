"""Puts a closed chain together for the first time, and checks that its drives determine it."""

import math
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from controlsvc.errors import ModelError, shown
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.description import Loop
from controlsvc.mechanics.kinematics import frame_pose
from controlsvc.mechanics.linkage import (
    CLOSED,
    MEMBERS,
    PINS,
    Closure,
    Linkage,
    close_loops,
    linearise,
    settle,
)
from controlsvc.mechanics.records import BASE, BODY, Table
from controlsvc.pose import Array

_SPREAD = 0.1  # [m] between the pins of one loop
PIN_POINTS = {
    "ball": [(0.0, 0.0, 0.0)],
    "revolute": [(0.0, 0.0, 0.0), (0.0, 0.0, _SPREAD)],
    "fixed": [(0.0, 0.0, 0.0), (0.0, 0.0, _SPREAD), (_SPREAD, 0.0, 0.0)],
}
_RANK = 1e-4  # of A's largest singular value: a quarter turn written as 1.5708 leaves less
_SHORT = 0.05  # of the square of a passive joint's lever, as assembled
_STRIDE, _MOST_STRIDES = 0.2, 200  # [rad or m]


def pack_linkage(chain: Chain, frames: Mapping[str | None, Table], own: range) -> Linkage:
    """The linkage of the chain's members `own`, which no loop leaves, numbered from the first."""
    if len(own) > MEMBERS.capacity:
        raise ModelError(
            f"The robot has {len(own)} joints, passive ones included, and with a closed chain "
            f"{MEMBERS.capacity} are the most. Cut its loops at ball joints, or leave a group out."
        )
    linkage, index = Linkage(), {chain.members[i].name: i - own.start for i in own}
    driven = [index[joint.name] for joint in chain.joints if joint.name in index]
    passive = [i for i in index.values() if i not in driven]
    linkage.count, linkage.driven[: len(driven)] = len(driven), driven
    linkage.passive_count, linkage.passive[: len(passive)] = len(passive), passive
    loops = [loop for loop in chain.loops if chain.description.joints_on(loop)[0].name in index]
    points = [(loop, point) for loop in loops for point in PIN_POINTS[loop.kind]]
    if len(points) > PINS.capacity:
        raise ModelError(
            f"The loops take {len(points)} pins, and {PINS.capacity} are the most: a ball takes "
            "one, a revolute loop two and a fixed one three. Leave out those that repeat others."
        )
    for pin, (loop, point) in zip(linkage.pins, points, strict=False):
        for end, name in (pin.first, loop.first), (pin.second, loop.second):
            end.array[:] = frames[name]
            end.position += end.rotation @ point
            end.link -= own.start * (end.link != BASE)
    followers = [joint for joint in chain.followers if joint.name in index]
    for tie, joint in zip(linkage.ties, followers, strict=False):
        assert joint.mimic is not None
        tie.follower, tie.leader = index[joint.name], index[joint.mimic.joint]
        tie.multiplier, tie.offset = joint.mimic.multiplier, joint.mimic.offset
    linkage.pin_count, linkage.tie_count = len(points), len(followers)
    on_loops = {joint.name for loop in loops for joint in chain.description.joints_on(loop)}
    for name, member in index.items():
        joint = chain.members[own[member]]
        leader, ratio = chain.first_leader(joint)
        linkage.bends[member] = name in on_loops or index[leader.name] not in driven
        lower, upper = joint.range
        endless = upper - lower > math.tau and not joint.prismatic
        if name in on_loops and endless and ratio and leader in chain.joints:
            column = driven.index(index[leader.name])  # `first_closure` tries this turn
            linkage.turns[driven[column], column] = math.tau / abs(ratio)
    return linkage


def assemble(
    chain: Chain, linkage: Linkage, links: Table, frames: Mapping[str | None, Table]
) -> Closure:
    """The closed posture nearest to the members' `assembled` positions; or ModelError.

    The driven joints stay at theirs, if the loops can close so.
    """
    count, record, bodies = len(links), linkage.array[0], np.empty(len(links), BODY)
    start = [
        chain.description.position_of(joint, {}) if joint.assembled is None else joint.assembled
        for joint in chain.members
    ]
    for free in linkage.passive[: linkage.passive_count], np.arange(count):
        q = np.array(start)
        for _ in range(_MOST_STRIDES):
            opening = linearise(record, links, bodies, q)
            normal = np.tril(linkage.normal[:count, :count])
            normal += np.tril(normal, -1).T
            step = np.linalg.lstsq(normal[np.ix_(free, free)], -linkage.pull[free], _RANK**2)[0]
            if (largest := abs(step).max(initial=0.0)) < 1e-12:
                break
            q[free] += step * min(_STRIDE / largest, 1.0)
        if opening < CLOSED:
            break
    else:
        _refuse_open(chain, bodies, frames)
    _check_drives(chain, linkage, normal)
    if (closure := first_closure(linkage, links, q)) is None:
        _refuse_open(chain, bodies, frames)
    return closure


def first_closure(linkage: Linkage, links: Table, members: Array) -> Closure | None:
    """At the `members`' positions, which must be all but closed. It completes the `linkage`."""
    closure = Closure()
    closure.q[: len(links)] = members
    closed = settle(linkage.array[0], links, np.empty(len(links), BODY), closure.array[0])
    linkage.short = _SHORT * closure.diagonal
    if not closed:
        return None
    _try_turns(linkage, links, closure)
    return closure


def _try_turns(linkage: Linkage, links: Table, closure: Closure) -> None:
    """Keep and complete those of `turns` that a crank can make, and that leave all as it was."""
    count, driven = len(links), linkage.driven[: linkage.count]
    periods, bodies = linkage.turns[driven, range(len(driven))], np.empty(count, BODY)
    turns = np.zeros((count, len(driven)))
    linkage.turns[:] = 0.0
    for column in np.flatnonzero(periods):
        turned, q = Closure(closure.array.copy()), closure.q[driven]
        q[column] += periods[column]
        if close_loops(linkage.array[0], links, bodies, q, turned.array[0]):
            travel = (turned.q - closure.q)[:count]
            whole = np.where(links["prismatic"], 0.0, math.tau * np.rint(travel / math.tau))
            if (abs(travel - whole) < CLOSED)[linkage.bends[:count]].all():
                turns[:, column] = np.where(linkage.bends[:count], whole, travel)
    linkage.turns[:count, : len(driven)] = turns


def _refuse_open(chain: Chain, bodies: Table, frames: Mapping[str | None, Table]) -> NoReturn:
    def gap(loop: Loop) -> float:
        ends = (frame_pose(bodies, frames[name][0]) for name in (loop.first, loop.second))
        first, second = (at + np.inner(PIN_POINTS[loop.kind], turn) for at, turn in ends)
        return float(np.linalg.norm(first - second, axis=1).max())

    if not chain.loops:
        names = [joint.name for joint in chain.followers]
        message = f"The mimics of {shown(names, 200)} contradict one another. Correct them."
        raise ModelError(message, code="loop_open")
    widest = max(chain.loops, key=gap)
    raise ModelError(
        f"The {widest} cannot close: as `{widest.kind}` it stays {1e3 * gap(widest):.3g} mm "
        "open. Check its frames and kind, or give an `assembly` that is nearer to closed.",
        code="loop_open",
    )


def _check_drives(chain: Chain, linkage: Linkage, normal: Array) -> None:
    passive, floor = linkage.passive[: linkage.passive_count], np.linalg.norm(normal, 2) * _RANK**2
    values, motions = np.linalg.eigh(normal[np.ix_(passive, passive)])
    driven = shown([joint.name for joint in chain.joints], 200)
    if (idle := motions[:, values <= floor]).size:
        loose = passive[np.linalg.norm(idle, axis=1) > 0.1]
        raise ModelError(
            f"With {driven} held, {shown([chain.members[i].name for i in loose], 300)} can still "
            f"move: the chain has too few drives, by {idle.shape[1]}. Drive another joint, or give "
            "a rod that can spin a universal joint. If only this posture is singular, give another "
            "`assembly`.",
            code="too_few_drives",
        )
    if (spare := int((np.linalg.eigvalsh(normal) > floor).sum()) - len(passive)) > 0:
        raise ModelError(
            f"The loops leave {linkage.count - spare} ways to move, but {driven} are "
            f"{linkage.count} drives, which would fight. Make a joint passive, or check that no "
            "loop's kind holds more than the real joint does.",
            code="too_many_drives",
        )
