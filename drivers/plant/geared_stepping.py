"""The kernel that moves the built-in plant when its rotors and links are apart.

The links' inertia and weight are found once a step, at its middle. The springs are far quicker than
those change, so a step is divided into substeps, short enough for the quickest, in which only the
springs join the links to the rotors.
"""

import math

from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.kinematics import frame_pose
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.surfaces import SurfaceRecord, surface_force
from controlsvc.mechanics.vectors import ZERO, add, dot, load, norm, scale, store, sub
from controlsvc.pose import Array

from .base import PLAY, PLAY_VELOCITY, QD, STIFFNESS, STILL, Q
from .gear_train import Gear, GearTrain
from .no_slip import forbid_slip
from .rotors import accelerate_rotors
from .stepping import MAX_STEP_S, Modes, Table, find_forces, give_out, take_in
from .tree import Tree

_LONGEST_SUBSTEP_S = 0.000125
_MOST_PHASE, _MOST_DECAY = 0.5, 0.7  # of the quickest motion, in a substep
_MOST_SUBSTEPS, _MOST_PASSES = 5000, 200
_SETTLED_FORCE = 1e-9  # [N]


@kernel
def integrate_geared(
    trees: Rows[Tree],
    trains: Rows[GearTrain],
    surfaces: Rows[SurfaceRecord],
    table: Table,
    plays: Table,
    on_tools: Table,
    modes: Modes,
    seconds: float,
) -> None:
    """As `stepping.integrate`. `plays` is (2, n): the links' state less the rotors'."""
    steps = math.ceil(seconds / MAX_STEP_S * (1.0 - 1e-6))
    for number in range(len(trees)):
        tree, train = trees[number], trains[number]
        moves = take_in(tree, table, on_tools, modes, len(surfaces) > 0)
        for i in range(tree.count):
            gear, joint = train.gears[i], tree.joints[i]
            if tree.mode[i] == STILL:
                plays[PLAY_VELOCITY, joint] = 0.0
            gear.link_q = tree.table[Q, i] + plays[PLAY, joint]
            gear.link_qd = tree.table[QD, i] + plays[PLAY_VELOCITY, joint]
        for _ in range(steps if moves else 0):
            _step(tree, train, surfaces, on_tools, seconds / steps)
        for i in range(tree.count):
            if tree.mode[i] != STILL:
                gear, joint = train.gears[i], tree.joints[i]
                plays[PLAY, joint] = gear.link_q - tree.table[Q, i]
                plays[PLAY_VELOCITY, joint] = gear.link_qd - tree.table[QD, i]
        give_out(tree, table, on_tools)


@kernel
def _step(
    tree: Tree, train: GearTrain, surfaces: Rows[SurfaceRecord], on_tools: Array, step: float
) -> None:
    count = tree.count
    for i in range(count):
        gear = train.gears[i]
        tree.q[i], tree.qd[i] = gear.link_q + 0.5 * step * gear.link_qd, gear.link_qd
    find_forces(tree, on_tools)
    if tree.footing.wheels.count:
        forbid_slip(tree.footing, tree.q, tree.qd, step, tree.mass, tree.force)
    _invert_mass(tree, train)
    if len(surfaces) > 0:
        _place_tips(tree, train)
    substeps = _substeps(tree, train, step)
    substep = step / substeps
    for _ in range(substeps):
        _drift(tree, train, 0.5 * substep)
        for i in range(count):
            gear = train.gears[i]
            twist, rate = tree.table[Q, i] - gear.link_q, tree.table[QD, i] - gear.link_qd
            gear.carried = _spring_torque(gear, twist, rate)
        accelerate_rotors(tree, train, substep)
        for i in range(count):
            acceleration = 0.0
            for j in range(count):
                acceleration += train.link_mobility[i, j] * (tree.force[j] + train.gears[j].carried)
            tree.change[i] = substep * acceleration
        if len(surfaces) > 0:
            _touch(tree, train, surfaces, substep, 1.0 / substeps)
        for i in range(count):
            train.gears[i].link_qd += tree.change[i]
        _drift(tree, train, 0.5 * substep)


@kernel
def _drift(tree: Tree, train: GearTrain, seconds: float) -> None:
    for i in range(tree.count):
        tree.table[Q, i] += seconds * tree.table[QD, i]
        train.gears[i].link_q += seconds * train.gears[i].link_qd


@kernel
def _spring_torque(gear: Gear, twist: float, rate: float) -> float:
    """On the link, with the rotor `twist` ahead of it. A flank can push but not pull."""
    if gear.backlash == 0.0:
        return gear.stiffness * twist + gear.damping * rate
    depth, flank = abs(twist) - 0.5 * gear.backlash, math.copysign(1.0, twist)
    if depth <= 0.0:
        return 0.0
    return flank * max(gear.stiffness * depth + gear.damping * flank * rate, 0.0)


@kernel
def _invert_mass(tree: Tree, train: GearTrain) -> None:
    """Write `link_mobility`, which is zero for the links that are still."""
    count = tree.count
    for i in range(count):
        for j in range(i + 1):
            moving = tree.mode[i] != STILL and tree.mode[j] != STILL
            tree.factor[i, j] = tree.mass[i, j] if moving or i == j else 0.0
    solvable = ldl_factor(tree.factor, count, tree.factor)
    for i in range(count):
        row = train.link_mobility[i]
        for j in range(count):
            row[j] = 0.0 if solvable else math.nan  # for the gate to catch
        if solvable and tree.mode[i] != STILL:
            row[i] = 1.0
            ldl_solve(tree.factor, count, row)


@kernel
def _substeps(tree: Tree, train: GearTrain, step: float) -> int:
    """From traces, which bound the largest frequency and rate of decay."""
    frequency_squared = decay = 0.0
    for i in range(tree.count):
        gear, rotor = train.gears[i], train.rotor_mobility[i, i]
        mobility = rotor + train.link_mobility[i, i]
        frequency_squared += gear.stiffness * mobility + tree.table[STIFFNESS, i] * rotor
        decay += gear.damping * mobility
    rate = max(math.sqrt(frequency_squared) / _MOST_PHASE, decay / _MOST_DECAY)
    if not rate > 1.0 / _LONGEST_SUBSTEP_S:
        rate = 1.0 / _LONGEST_SUBSTEP_S
    return math.ceil(min(step * rate * (1.0 - 1e-6), _MOST_SUBSTEPS))


@kernel
def _place_tips(tree: Tree, train: GearTrain) -> None:
    count = tree.count
    for number in range(tree.tip_count):
        tip = tree.tips[number]
        position, _ = frame_pose(tree.bodies[:], tip.frame)
        store(train.tip_positions[number], position)
        store(tip.contact, ZERO)
        for i in range(count):
            response = ZERO
            for j in range(count):
                response = add(response, scale(load(tip.jacobian[:, j]), train.link_mobility[i, j]))
            store(tip.response[:, i], response)


@kernel
def _touch(
    tree: Tree, train: GearTrain, surfaces: Rows[SurfaceRecord], substep: float, weight: float
) -> None:
    """Add what the surfaces do to `change`, and `weight` times their force to each tip's mean."""
    for number in range(tree.tip_count):
        store(train.tip_forces[number], ZERO)
    for _ in range(_MOST_PASSES):  # each tip in turn, given the forces on the others
        change = 0.0
        for number in range(tree.tip_count):
            change += _press(tree, train, number, surfaces, substep)
        if tree.tip_count == 1 or not change > _SETTLED_FORCE:
            break
    for number in range(tree.tip_count):
        mean = tree.tips[number].contact
        store(mean, add(load(mean), scale(load(train.tip_forces[number]), weight)))


@kernel
def _press(
    tree: Tree, train: GearTrain, number: int, surfaces: Rows[SurfaceRecord], substep: float
) -> float:
    """Find the force on one tip anew. Returns how much [N] it changed."""
    tip, before = tree.tips[number], load(train.tip_forces[number])
    position = load(train.tip_positions[number])
    velocity = gain = along_x = along_y = along_z = ZERO
    for i in range(tree.count):
        column, response = load(tip.jacobian[:, i]), load(tip.response[:, i])
        tree.change[i] -= substep * dot(response, before)
        position = add(position, scale(column, train.gears[i].link_q - tree.q[i]))
        velocity = add(velocity, scale(column, train.gears[i].link_qd))
        gain = add(gain, scale(column, tree.change[i]))
        along_x = add(along_x, scale(response, column[0]))
        along_y = add(along_y, scale(response, column[1]))
        along_z = add(along_z, scale(response, column[2]))
    mobility = along_x, along_y, along_z
    force = surface_force(surfaces, position, velocity, add(velocity, gain), mobility, substep)
    for i in range(tree.count):
        tree.change[i] += substep * dot(load(tip.response[:, i]), force)
    store(train.tip_forces[number], force)
    return norm(sub(force, before))
