"""Kernels that close a tree's loops, and reduce its terms to the joints that have a drive.

The tree's N moving joints are its members; n of them are driven. With A the Jacobian of all that
must be zero, the passive ones follow by least squares over A's columns for them, so rows that
repeat one another do no harm. The members' rates are then G times the driven joints'.
"""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from controlsvc.jit import kernel
from controlsvc.jit.extras import Extra
from controlsvc.layout import JOINTS, JointMatrix, Layout, Rows, Size
from controlsvc.mechanics.dynamics import bias_forces, gravity_torque, inverse_dynamics, mass_matrix
from controlsvc.mechanics.kinematics import frame_motion, frame_pose, jacobian, place, place_frames
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.records import BASE, BodyRecord, FrameRecord, LinkRecord
from controlsvc.mechanics.spatial import ZERO6, add6, load6, motion_at, scale6, store6
from controlsvc.mechanics.vectors import ZERO, Vector, add, dot, load, norm, scale, store, sub
from controlsvc.pose import Array

MEMBERS, PINS = Size("members", JOINTS.capacity), Size("pins", 36)
PerMember: TypeAlias = Annotated[Array, MEMBERS]
_Members: TypeAlias = Annotated[NDArray[np.int64], MEMBERS]

LOOPS = Extra()  # through which the tick and the plants call into here

CLOSED = 1e-4  # [m or rad] that may stay open: a file's rounding can make repeated rows disagree
_STRIDE, _MOST_STRIDES = 0.1, 1000  # [rad] of a member that bends, so that Newton keeps the branch
FARTHEST = 1e8  # [rad or m] of a driven joint, beyond which rounding could open the loops
RADIANS_A_METRE = 5.0
_SETTLED, _MOST_ITERATIONS = 1e-11, 12  # [rad]
_ROUNDING = 1e-15  # of the largest position, which in a crank grows without end
_NUDGE = 1e-6  # [rad or m], for a derivative


class Pin(Layout):
    """Two points that must meet. A revolute loop is two pins, and a fixed one three."""

    first: FrameRecord
    second: FrameRecord


class Tie(Layout):
    """Member `follower` is at `multiplier` times `leader`, plus `offset`."""

    follower: int
    leader: int
    multiplier: float
    offset: float


class Linkage(Layout):
    count: int  # of the driven members
    passive_count: int  # 0 for an open chain
    pin_count: int
    tie_count: int
    driven: _Members
    passive: _Members
    pins: Annotated[Rows[Pin], PINS]
    ties: Annotated[Rows[Tie], MEMBERS]
    bends: Annotated[NDArray[np.bool_], MEMBERS]  # it is on a loop, or follows a passive one
    turns: Annotated[Array, MEMBERS, JOINTS]  # how far each goes in a whole turn of a crank; or 0
    short: PerMember  # by passive member: its entry of AᵀA counts as vanishing below this
    # Scratch.
    normal: Annotated[Array, MEMBERS, MEMBERS]  # AᵀA, in its lower triangle
    pull: PerMember  # Aᵀ times what is open
    columns: Annotated[Array, 6, MEMBERS]
    step: PerMember
    before: PerMember
    torques: PerMember
    nudged: JointMatrix
    bodies: Annotated[Rows[BodyRecord], MEMBERS]


class Closure(Layout):
    """A closed posture. It is also where the search for the next one begins."""

    q: PerMember
    rates: Annotated[Array, MEMBERS, JOINTS]  # G
    factor: JointMatrix  # of the passive members' part of AᵀA
    diagonal: PerMember  # of that part
    jammed: bool  # the last search ended where the loops cannot close
    # Written by move_members.
    qd: PerMember
    drift: PerMember  # their acceleration while the driven joints have none


@kernel
def close_loops(
    linkage: Linkage, links: Rows[LinkRecord], bodies: Rows[BodyRecord], q: Array, closure: Closure
) -> bool:
    """Carry `closure` along a straight line to the driven joints' `q` (n,), and place the frames.

    A crank's whole turns are skipped. False if it does not get there: it then stays at the last
    place where the loops could close, and unless it is `jammed`, another call goes on from there.
    """
    closure.jammed = True
    for k in range(linkage.count):
        if not abs(q[k]) <= FARTHEST:
            return False
    for k in range(linkage.count):
        period = linkage.turns[linkage.driven[k], k]
        if period > 0.0:
            count = np.rint((q[k] - closure.q[linkage.driven[k]]) / period)
            for i in range(len(links)):
                closure.q[i] += count * linkage.turns[i, k]
    for _ in range(_MOST_STRIDES):
        largest = 0.0
        for i in range(len(links)):
            linkage.before[i], travel = closure.q[i], 0.0
            for k in range(linkage.count):
                travel += closure.rates[i, k] * (q[k] - closure.q[linkage.driven[k]])
            linkage.step[i] = travel
            if linkage.bends[i]:
                largest = max(abs(travel) * _in_radians(links[i]), largest)
        share = _STRIDE / max(largest, _STRIDE)
        for i in range(len(links)):
            closure.q[i] += share * linkage.step[i]
        if not settle(linkage, links, bodies, closure):
            for i in range(len(links)):
                closure.q[i] = linkage.before[i]
            settle(linkage, links, bodies, closure)
            return False
        if share == 1.0:
            break
    closure.jammed = False
    return share == 1.0


@kernel
def settle(
    linkage: Linkage, links: Rows[LinkRecord], bodies: Rows[BodyRecord], closure: Closure
) -> bool:
    """Close a posture that is nearly closed, by Newton's method, and write its G and factor."""
    step, count, corrected = linkage.step, linkage.passive_count, 0.0
    settled = _SETTLED
    for i in range(len(links)):
        settled = max(_ROUNDING * abs(closure.q[i]), settled)
    for _ in range(_MOST_ITERATIONS):
        opening = linearise(linkage, links, bodies, closure.q)
        if not _factor_passive(linkage, closure.factor):
            return False
        _solve_passive(linkage, closure)
        largest = 0.0
        for k in range(count):
            largest = max(abs(step[k]) * _in_radians(links[linkage.passive[k]]), largest)
        if largest < settled:
            _find_rates(linkage, closure)
            return opening < CLOSED
        corrected += largest
        if not corrected < 2.0 * _STRIDE:
            return False
        for k in range(count):
            closure.q[linkage.passive[k]] += step[k]
    return False


@kernel
def linearise(
    linkage: Linkage, links: Rows[LinkRecord], bodies: Rows[BodyRecord], members: Array
) -> float:
    """Place the frames at `members` (N,), and write `normal` and `pull`. Returns the widest gap."""
    normal, pull, columns, widest = linkage.normal, linkage.pull, linkage.columns, 0.0
    place_frames(links, bodies, members)
    for i in range(len(links)):
        pull[i] = 0.0
        for j in range(i + 1):
            normal[i, j] = 0.0
    for pin in linkage.pins[: linkage.pin_count]:
        gap = _pin_columns(pin, links, bodies, columns)
        widest = max(norm(gap), widest)
        for i in range(len(links)):
            column = load(columns[:, i])
            if column != ZERO:
                pull[i] += dot(column, gap)
                for j in range(i + 1):
                    normal[i, j] += dot(column, load(columns[:, j]))
    for tie in linkage.ties[: linkage.tie_count]:
        i, j, ratio = tie.follower, tie.leader, tie.multiplier
        lead = members[i] - ratio * members[j] - tie.offset
        widest = max(abs(lead), widest)
        pull[i] += lead
        pull[j] -= ratio * lead
        normal[i, i] += 1.0
        normal[j, j] += ratio * ratio
        normal[max(i, j), min(i, j)] -= ratio
    return widest


@kernel
def move_members(
    linkage: Linkage, links: Rows[LinkRecord], bodies: Rows[BodyRecord], closure: Closure, qd: Array
) -> None:
    """Write the members' `qd` and `drift` for the driven joints' `qd` (n,). Needs `place`."""
    for i in range(len(links)):
        closure.qd[i] = closure.drift[i] = linkage.pull[i] = 0.0
        for k in range(linkage.count):
            closure.qd[i] += closure.rates[i, k] * qd[k]
    bias_forces(links, bodies, closure.qd, ZERO, linkage.torques)
    for pin in linkage.pins[: linkage.pin_count]:
        _pin_columns(pin, links, bodies, linkage.columns)
        parting = sub(frame_motion(bodies, pin.first)[1][0], frame_motion(bodies, pin.second)[1][0])
        for i in range(len(links)):
            linkage.pull[i] += dot(load(linkage.columns[:, i]), parting)
    _solve_passive(linkage, closure)
    for k in range(linkage.passive_count):
        closure.drift[linkage.passive[k]] = linkage.step[k]


@kernel
def reduce_torques(linkage: Linkage, closure: Closure, out: Array) -> None:
    """Write Gᵀ `linkage.torques` into `out` (n,)."""
    for k in range(linkage.count):
        total = 0.0
        for i in range(linkage.count + linkage.passive_count):
            total += closure.rates[i, k] * linkage.torques[i]
        out[k] = total


@kernel
def reduce_dynamics(
    linkage: Linkage,
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    closure: Closure,
    qd: Array,
    gravity: Vector,
    mass: Array,
    bias: Array,
) -> None:
    """Write the driven joints' H (n, n) and b (n,). `frame_motion` then gives J̇q̇."""
    place(links, bodies, closure.q)
    reduce_mass(linkage, links, bodies, closure, mass)
    move_members(linkage, links, bodies, closure, qd)
    inverse_dynamics(links, bodies, closure.qd, closure.drift, gravity, linkage.torques)
    reduce_torques(linkage, closure, bias)


@kernel
def reduce_weight(
    linkage: Linkage,
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    closure: Closure,
    gravity: Vector,
    out: Array,
) -> None:
    """Write the torques that hold the chain still into `out` (n,). Needs `place`."""
    gravity_torque(links, bodies, gravity, linkage.torques)
    reduce_torques(linkage, closure, out)


@kernel
def reduce_mass(
    linkage: Linkage,
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    closure: Closure,
    out: Array,
) -> None:
    """Write GᵀHG into `out` (n, n). Needs `place`."""
    mass_matrix(links, bodies, linkage.normal)
    for k in range(linkage.count):
        for i in range(len(links)):
            total = 0.0
            for j in range(len(links)):
                total += linkage.normal[i, j] * closure.rates[j, k]
            linkage.torques[i] = total
        reduce_torques(linkage, closure, out[k])


@kernel
def reduce_jacobian(
    linkage: Linkage,
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    closure: Closure,
    frame: FrameRecord,
    out: Array,
) -> None:
    """Write J G into `out` (6, n)."""
    jacobian(links, bodies, frame, linkage.columns)
    for k in range(linkage.count):
        column = ZERO6
        for i in range(len(links)):
            column = add6(column, scale6(load6(linkage.columns[:, i]), closure.rates[i, k]))
        store6(out[:, k], column)


@kernel
def singular_slope(linkage: Linkage, links: Rows[LinkRecord], closure: Closure, out: Array) -> None:
    """Write into `out` (n,) the share by which the passive members' det(AᵀA) falls for each unit
    that a driven joint moves.

    At a parallel singularity that determinant is zero, and near one it falls evenly. So the way
    there is along `out`, and the distance is one over its length. A leg that only gets shorter
    lowers the determinant too, so that is divided by the diagonal, as far as this is not `short`.
    """
    bodies, factor = linkage.bodies[: len(links)], linkage.nudged
    for k in range(linkage.count):
        for i in range(len(links)):
            linkage.before[i] = closure.q[i] + _NUDGE * closure.rates[i, k]
        linearise(linkage, links, bodies, linkage.before)
        left = 1.0 if _factor_passive(linkage, factor) else 0.0
        for i in range(linkage.passive_count if left else 0):
            member, short = linkage.passive[i], linkage.short[i]
            left *= closure.factor[i, i] / factor[i, i]
            left *= (closure.diagonal[i] + short) / (linkage.normal[member, member] + short)
        out[k] = (1.0 - left) / _NUDGE


@kernel
def _in_radians(link: LinkRecord) -> float:
    return RADIANS_A_METRE if link.prismatic else 1.0


@kernel
def _pin_columns(pin: Pin, links: Rows[LinkRecord], bodies: Rows[BodyRecord], out: Array) -> Vector:
    """Write the pin's three rows of A into `out`. Returns its gap."""
    first, second = frame_pose(bodies, pin.first)[0], frame_pose(bodies, pin.second)[0]
    for i in range(len(links)):
        store(out[:, i], ZERO)
    for link, point, sign in ((pin.first.link, first, 1.0), (pin.second.link, second, -1.0)):
        while link != BASE:
            moved = scale(motion_at(load6(bodies[link].axis), point)[0], sign)
            store(out[:, link], add(load(out[:, link]), moved))
            link = links[link].parent
    return sub(first, second)


@kernel
def _factor_passive(linkage: Linkage, out: Array) -> bool:
    for k in range(linkage.passive_count):
        for j in range(k + 1):
            out[k, j] = linkage.normal[linkage.passive[k], linkage.passive[j]]
    return ldl_factor(out, linkage.passive_count, out)


@kernel
def _solve_passive(linkage: Linkage, closure: Closure) -> None:
    """Write into `step` the motion of the passive members that undoes `pull`."""
    for k in range(linkage.passive_count):
        linkage.step[k] = -linkage.pull[linkage.passive[k]]
    ldl_solve(closure.factor, linkage.passive_count, linkage.step)


@kernel
def _find_rates(linkage: Linkage, closure: Closure) -> None:
    for k in range(linkage.passive_count):
        closure.diagonal[k] = linkage.normal[linkage.passive[k], linkage.passive[k]]
    for k in range(linkage.count):
        driven = linkage.driven[k]
        for i in linkage.passive[: linkage.passive_count]:
            linkage.pull[i] = linkage.normal[max(i, driven), min(i, driven)]
        _solve_passive(linkage, closure)
        closure.rates[driven, k] = 1.0
        for j in range(linkage.passive_count):
            closure.rates[linkage.passive[j], k] = linkage.step[j]
