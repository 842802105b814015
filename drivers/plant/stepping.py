"""The kernel that moves the built-in plant.

A step drifts half its length, solves for the change of velocity there, and drifts the other half,
which is accurate to second order. The drives' gains and viscous friction are implicit, so they are
stable however stiff they are. Friction, stops and surfaces are constraints on the new velocity:
a stuck joint does not move at all.
"""

import math
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Rows
from controlsvc.mechanics.dynamics import bias_forces, mass_matrix
from controlsvc.mechanics.kinematics import frame_pose, jacobian, place
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.linkage import LOOPS, close_loops, reduce_dynamics, reduce_jacobian
from controlsvc.mechanics.surfaces import SurfaceRecord, surface_force
from controlsvc.mechanics.vectors import ZERO, add, dot, load, norm, scale, store, sub
from controlsvc.pose import Array

from .base import (
    APPLIED,
    CAP,
    CONTACT,
    DAMPING,
    DRIVEN,
    EXTERNAL,
    POSITION,
    QD,
    STIFFNESS,
    STILL,
    TORQUE,
    VELOCITY,
    Q,
)
from .no_slip import forbid_slip
from .tree import Tip, Tree

MAX_STEP_S = 0.001
# A Plant's arrays. Only the number of their axes counts.
Table: TypeAlias = Annotated[Array, JOINTS, JOINTS]
Modes: TypeAlias = Annotated[NDArray[np.uint8], JOINTS]

# What bounds a joint's new velocity, in the order that it passes through them.
_ON_LOWER_STOP, _SLIPS_BACK, _STUCK, _SLIPS_ON, _ON_UPPER_STOP = -2, -1, 0, 1, 2
_RECOVERY_SHARE, _RECOVERY_SPEED = 0.2, 0.1  # a step, and [rad/s], for a joint put past its stop
_SLACK = 1e-12  # keeps rounding from switching a joint back and forth
_EAGER_PASSES, _MOST_PASSES = 4, 200
_SETTLED_FORCE = 1e-9  # [N]


@kernel
def integrate(
    trees: Rows[Tree],
    surfaces: Rows[SurfaceRecord],
    table: Table,
    on_tools: Table,
    modes: Modes,
    seconds: float,
) -> None:
    """Move the state in `table` on by `seconds`. The three arrays are those of a Plant."""
    steps = math.ceil(seconds / MAX_STEP_S * (1.0 - 1e-6))
    for tree in trees:
        if take_in(tree, table, on_tools, modes, len(surfaces) > 0):
            for _ in range(steps):
                _step(tree, surfaces, on_tools, seconds / steps)
        give_out(tree, table, on_tools)


@kernel
def give_out(tree: Tree, table: Array, on_tools: Array) -> None:
    """Copy the tree's state and contact forces back to the plant's arrays."""
    for row in (Q, QD, APPLIED):
        for i in range(tree.count):
            table[row, tree.joints[i]] = tree.table[row, i]
    for tip in tree.tips[: tree.tip_count]:
        for axis in range(3):
            on_tools[tip.tool, CONTACT + axis] = tip.contact[axis]


@kernel
def take_in(
    tree: Tree, table: Array, on_tools: Array, modes: NDArray[np.uint8], can_touch: bool
) -> bool:
    """Copy the tree's share of the plant's state and inputs. True if any of its joints moves."""
    moves = False
    for i in range(tree.count):
        for row in range(EXTERNAL + 1):
            tree.table[row, i] = table[row, tree.joints[i]]
        tree.mode[i] = modes[tree.joints[i]]
        if tree.mode[i] == STILL:
            tree.table[QD, i] = tree.table[APPLIED, i] = 0.0
        else:
            moves = True
    for tip in tree.tips[: tree.tip_count]:
        store(tip.contact, ZERO)
        tip.loaded = can_touch
        for row in range(6):
            tip.loaded |= on_tools[tip.tool, row] != 0.0
    return moves


@kernel
def find_forces(tree: Tree, on_tools: Array) -> None:
    """Write `mass`, and the `force` of gravity, motion and hands, at the tree's `q` and `qd`."""
    count, table, closed = tree.count, tree.table, tree.members > tree.count
    links, bodies = tree.links[: tree.members], tree.bodies[: tree.members]
    if closed:
        _find_closed_terms(tree)
    else:
        place(links, bodies, tree.q)
        mass_matrix(links, bodies, tree.mass)
        bias_forces(links, bodies, tree.qd, load(tree.gravity), tree.force)
    for i in range(count):
        tree.force[i] = table[EXTERNAL, i] - tree.force[i]
    for tip in tree.tips[: tree.tip_count]:
        if tip.loaded:
            if not closed:
                jacobian(links, bodies, tip.frame, tip.jacobian)
            for i in range(count):
                for row in range(6):
                    tree.force[i] += tip.jacobian[row, i] * on_tools[tip.tool, row]


@LOOPS.defer
@kernel
def _find_closed_terms(tree: Tree) -> None:
    """H into `mass`, b into `force`, and the Jacobians of the loaded tips."""
    links, bodies = tree.links[: tree.members], tree.bodies[: tree.members]
    linkage, closure, gravity = tree.linkage, tree.closure, load(tree.gravity)
    # The driven joints cannot tell how it goes through a singularity, so there it jams.
    if not close_loops(linkage, links, bodies, tree.q, closure):
        for i in range(tree.count):
            tree.table[Q, i] = tree.q[i] = closure.q[linkage.driven[i]]
            tree.table[QD, i] = tree.qd[i] = 0.0
    reduce_dynamics(linkage, links, bodies, closure, tree.qd, gravity, tree.mass, tree.force)
    for tip in tree.tips[: tree.tip_count]:
        if tip.loaded:
            reduce_jacobian(linkage, links, bodies, closure, tip.frame, tip.jacobian)


@kernel
def _step(tree: Tree, surfaces: Rows[SurfaceRecord], on_tools: Array, step: float) -> None:
    count, table = tree.count, tree.table
    for i in range(count):
        tree.q[i] = table[Q, i] + 0.5 * step * table[QD, i]
        tree.qd[i] = 0.0 if tree.mode[i] == STILL else table[QD, i] + 0.5 * tree.change[i]
    find_forces(tree, on_tools)
    for i in range(count):
        _pose_joint(tree, i, step)
    if tree.footing.wheels.count:
        forbid_slip(tree.footing, tree.q, table[QD], step, tree.mass, tree.force)
    for attempt in range(_MOST_PASSES):
        _solve(tree, step)
        if len(surfaces) > 0:
            _touch(tree, surfaces, step)
        if not _switch(tree, step, attempt < _EAGER_PASSES):
            break
    for i in range(count):
        table[APPLIED, i] = _drive_torque(tree, i)
        table[QD, i] += tree.change[i]
        table[Q, i] = tree.q[i] + 0.5 * step * table[QD, i]


@kernel
def _pose_joint(tree: Tree, i: int, step: float) -> None:
    """Write joint i's own terms and bounds."""
    table, powered = tree.table, tree.mode[i] == DRIVEN
    qd, damping, stiffness = table[QD, i], table[DAMPING, i], table[STIFFNESS, i]
    # The trapezoid rule rings under heavy damping, so lean toward the step's end as that grows.
    lateness = max(0.5, 1.0 - tree.mass[i, i] / (step * (damping + tree.viscous[i])))
    tree.force[i] -= tree.viscous[i] * qd
    tree.resistance[i] = lateness * tree.viscous[i]
    tree.drive_force[i] = tree.drive_resistance[i] = 0.0
    if powered:
        spring = stiffness * (table[POSITION, i] - tree.q[i])
        tree.drive_force[i] = table[TORQUE, i] + spring + damping * (table[VELOCITY, i] - qd)
        tree.drive_resistance[i] = lateness * damping + 0.25 * step * stiffness
    if not (powered and table[CAP, i] < math.inf):
        tree.saturation[i] = 0
    if tree.mode[i] == STILL:
        tree.regime[i] = _STUCK
        store(tree.bounds[i], ZERO)
        return
    least = -fastest_approach(tree.q[i] - tree.stops[i, 0], step)
    most = fastest_approach(tree.stops[i, 1] - tree.q[i], step)
    store(tree.bounds[i], (least - qd, min(max(0.0, least), most) - qd, most - qd))
    # Unless it still rests there, begin beside the stop: the joint may have been put elsewhere.
    if tree.regime[i] == _ON_LOWER_STOP and least < -_SLACK:
        tree.regime[i] = _SLIPS_BACK
    elif tree.regime[i] == _ON_UPPER_STOP and most > _SLACK:
        tree.regime[i] = _SLIPS_ON


@kernel
def fastest_approach(gap: float, step: float) -> float:
    """The most speed toward a stop that is `gap` away."""
    return gap / step if gap >= 0.0 else max(_RECOVERY_SHARE * gap / step, -_RECOVERY_SPEED)


@kernel
def _slips(tree: Tree, i: int) -> bool:
    return bool(abs(tree.regime[i]) == _SLIPS_ON)


@kernel
def _drive_torque(tree: Tree, i: int) -> float:
    if tree.saturation[i]:
        return float(tree.saturation[i] * tree.table[CAP, i])
    return float(tree.drive_force[i] - tree.drive_resistance[i] * tree.change[i])


@kernel
def _solve(tree: Tree, step: float) -> None:
    """Find `change` for the present regimes, with no surface."""
    count, rate = tree.count, 1.0 / step
    for i in range(count):
        tree.change[i] = 0.0 if _slips(tree, i) else tree.bounds[i, tree.regime[i] // 2 + 1]
    for i in range(count):
        for j in range(i):
            tree.factor[i, j] = (
                rate * tree.mass[i, j] if _slips(tree, i) and _slips(tree, j) else 0.0
            )
        tree.factor[i, i] = 1.0
        if _slips(tree, i):
            tree.factor[i, i] = rate * tree.mass[i, i] + tree.resistance[i]
            if not tree.saturation[i]:
                tree.factor[i, i] += tree.drive_resistance[i]
            force = tree.force[i] + _drive_torque(tree, i) - tree.regime[i] * tree.coulomb[i]
            for j in range(count):
                if not _slips(tree, j):
                    force -= rate * tree.mass[i, j] * tree.change[j]
            tree.change[i] = force
    if ldl_factor(tree.factor, count, tree.factor):
        ldl_solve(tree.factor, count, tree.change)
    else:  # a posture in which some motion has no inertia: NaN, for the gate to catch
        for i in range(count):
            tree.change[i] = math.nan


@kernel
def _touch(tree: Tree, surfaces: Rows[SurfaceRecord], step: float) -> None:
    """Add what the surfaces do to `change`, and write their force on each tip."""
    count, tips = tree.count, tree.tips[: tree.tip_count]
    for tip in tips:
        store(tip.contact, ZERO)
        for row in range(3):
            for i in range(count):
                tip.response[row, i] = tip.jacobian[row, i] if _slips(tree, i) else 0.0
            ldl_solve(tree.factor, count, tip.response[row])
    for _ in range(_MOST_PASSES):  # each tip in turn, given the forces on the others
        change = 0.0
        for tip in tips:
            change += _press(tree, tip, surfaces, step)
        if len(tips) == 1 or not change > _SETTLED_FORCE:
            return


@kernel
def _press(tree: Tree, tip: Tip, surfaces: Rows[SurfaceRecord], step: float) -> float:
    """Find the force on one tip anew. Returns how much [N] it changed."""
    count, before = tree.count, load(tip.contact)
    velocity = gain = along_x = along_y = along_z = ZERO
    for i in range(count):
        tree.change[i] -= dot(load(tip.response[:, i]), before)
        column, response = load(tip.jacobian[:, i]), scale(load(tip.response[:, i]), 1.0 / step)
        velocity = add(velocity, scale(column, tree.table[QD, i]))
        gain = add(gain, scale(column, tree.change[i]))
        along_x = add(along_x, scale(response, column[0]))
        along_y = add(along_y, scale(response, column[1]))
        along_z = add(along_z, scale(response, column[2]))
    position, _ = frame_pose(tree.bodies[:], tip.frame)
    mobility = along_x, along_y, along_z
    force = surface_force(surfaces, position, velocity, add(velocity, gain), mobility, step)
    for i in range(count):
        tree.change[i] += dot(load(tip.response[:, i]), force)
    store(tip.contact, force)
    return norm(sub(force, before))


@kernel
def _switch(tree: Tree, step: float, eager: bool) -> bool:
    """Move joints whose regime contradicts the solution to the next one. True if any did.

    `eager` moves all at once, which is quick but can go round in circles; else only the first.
    """
    count, table, switched = tree.count, tree.table, False
    for i in range(count):
        if tree.mode[i] == STILL:
            continue
        regime, saturation, coulomb = tree.regime[i], tree.saturation[i], tree.coulomb[i]
        wanted = tree.drive_force[i] - tree.drive_resistance[i] * tree.change[i]
        if saturation and saturation * wanted < table[CAP, i] - _SLACK:
            saturation = 0
        elif not saturation and abs(wanted) > table[CAP, i] + _SLACK:
            saturation = 1 if wanted > 0.0 else -1
        elif _slips(tree, i):
            below = (regime + 1) // 2
            if tree.change[i] < tree.bounds[i, below] - _SLACK:
                regime -= 1
            elif tree.change[i] > tree.bounds[i, below + 1] + _SLACK:
                regime += 1
        else:
            load_on_it = tree.force[i] + _drive_torque(tree, i)
            load_on_it -= tree.resistance[i] * tree.change[i]
            for tip in tree.tips[: tree.tip_count]:
                load_on_it += dot(load(tip.jacobian[:, i]), load(tip.contact))
            for j in range(count):
                load_on_it -= tree.mass[i, j] * tree.change[j] / step
            if regime != _ON_UPPER_STOP and load_on_it > (regime + 1) * coulomb + _SLACK:
                regime += 1
            elif regime != _ON_LOWER_STOP and load_on_it < (regime - 1) * coulomb - _SLACK:
                regime -= 1
        if regime != tree.regime[i] or saturation != tree.saturation[i]:
            tree.regime[i], tree.saturation[i], switched = regime, saturation, True
            if not eager:
                break
    return switched
