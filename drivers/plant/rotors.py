"""A substep of the built-in plant's rotors: drive, cogging, friction and stops.

Each rotor's new velocity is solved for exactly, so a stuck one does not move at all. Coupled ones
are solved in turn until they agree.
"""

import math

from controlsvc.jit import kernel

from .base import APPLIED, CAP, DAMPING, DRIVEN, POSITION, QD, STIFFNESS, STILL, TORQUE, VELOCITY, Q
from .gear_train import Gear, GearTrain
from .stepping import fastest_approach
from .tree import Tree

_MOST_PASSES = 200
_SETTLED_TORQUE = 1e-10  # [N m]


@kernel
def accelerate_rotors(tree: Tree, train: GearTrain, substep: float) -> None:
    """Write the tree's new velocities and applied torques, given what the gears carry."""
    count, table = tree.count, tree.table
    for i in range(count):
        train.rotor_qd[i] = table[QD, i]
    for i in range(count):
        gear = train.gears[i]
        cogging = gear.cogging * math.sin(2.0 * math.pi * table[Q, i] / gear.cogging_pitch)
        if not train.coupled:
            gear.on_rotor = 0.0  # no first guess is needed
        _push_rotor(tree, train, i, substep * (cogging - gear.carried + gear.on_rotor))
        if train.coupled:
            _push_motor(tree, train, i, substep * gear.on_motor)
    for _ in range(_MOST_PASSES):
        change = 0.0
        for i in range(count if train.coupled else 0):
            change += _solve_motor(tree, train, i, substep)
        for i in range(count):
            change += _solve_rotor(tree, train, i, substep)
        if not (train.coupled and change > _SETTLED_TORQUE):
            break
    for i in range(count):
        table[QD, i] = 0.0 if tree.mode[i] == STILL else train.rotor_qd[i]


@kernel
def _push_rotor(tree: Tree, train: GearTrain, i: int, impulse: float) -> None:
    if train.coupled:
        for j in range(tree.count):
            train.rotor_qd[j] += train.rotor_mobility[i, j] * impulse
    else:
        train.rotor_qd[i] += train.rotor_mobility[i, i] * impulse


@kernel
def _push_motor(tree: Tree, train: GearTrain, i: int, impulse: float) -> None:
    for j in range(tree.count):
        train.rotor_qd[j] += train.motor_response[i, j] * impulse


@kernel
def _solve_rotor(tree: Tree, train: GearTrain, i: int, substep: float) -> float:
    """Find `on_rotor` anew. Returns how much [N m] it changed."""
    gear, inertia = train.gears[i], 1.0 / (substep * train.rotor_mobility[i, i])
    momentum = inertia * train.rotor_qd[i] - gear.on_rotor  # both over the substep's length
    qd = 0.0 if tree.mode[i] == STILL else _new_velocity(tree, gear, i, inertia, momentum, substep)
    change = inertia * qd - momentum - gear.on_rotor
    gear.on_rotor += change
    _push_rotor(tree, train, i, substep * change)
    train.rotor_qd[i] = qd  # without the rounding
    return float(abs(change))


@kernel
def _new_velocity(
    tree: Tree, gear: Gear, i: int, inertia: float, momentum: float, substep: float
) -> float:
    table, gain = tree.table, gear.torque_gain
    q, cap = table[Q, i], table[CAP, i]
    at_rest = damping = 0.0  # the drive wants at_rest - damping * qd
    if tree.mode[i] == DRIVEN:
        damping = table[DAMPING, i]
        at_rest = table[TORQUE, i] + table[STIFFNESS, i] * (table[POSITION, i] - q)
        at_rest += damping * table[VELOCITY, i]
    motor = gain * _capped(at_rest - damping * table[QD, i], cap)
    friction = tree.coulomb[i] + _load_friction(gear, motor, table[QD, i])
    qd, push = 0.0, momentum + gain * _capped(at_rest, cap)
    if not abs(push) <= friction:
        momentum -= math.copysign(friction, push)
        qd = (momentum + gain * at_rest) / (inertia + tree.viscous[i] + gain * damping)
        wanted = at_rest - damping * qd
        if abs(wanted) > cap:
            qd = (momentum + gain * math.copysign(cap, wanted)) / (inertia + tree.viscous[i])
    least = -fastest_approach(q - tree.stops[i, 0], substep)
    most = fastest_approach(tree.stops[i, 1] - q, substep)
    qd = least if qd < least else most if qd > most else qd
    table[APPLIED, i] = _capped(at_rest - damping * qd, cap)
    return float(qd)


@kernel
def _capped(torque: float, cap: float) -> float:
    return math.copysign(cap, torque) if abs(torque) > cap else torque


@kernel
def _load_friction(gear: Gear, motor_torque: float, qd: float) -> float:
    share, at_motor = gear.load_friction, gear.load_friction_motor_share
    if gear.load_friction_stribeck > 0.0:
        fading = (abs(qd) / gear.load_friction_speed) ** gear.load_friction_exponent
        share += gear.load_friction_stribeck * math.exp(-fading)
    return share * abs(at_motor * motor_torque + (1.0 - at_motor) * gear.carried)


@kernel
def _solve_motor(tree: Tree, train: GearTrain, i: int, substep: float) -> float:
    """Find `on_motor` anew. Returns how much [N m] it changed."""
    gear = train.gears[i]
    if gear.motor_coulomb == 0.0 and gear.motor_viscous == 0.0:
        return 0.0
    speed = mobility = 0.0
    for j in range(tree.count):
        speed += train.coupling[i, j] * train.rotor_qd[j]
        mobility += train.coupling[i, j] * train.motor_response[i, j]
    inertia = 1.0 / (substep * mobility)
    momentum = inertia * speed - gear.on_motor
    speed = (momentum - _capped(momentum, gear.motor_coulomb)) / (inertia + gear.motor_viscous)
    change = inertia * speed - momentum - gear.on_motor
    gear.on_motor += change
    _push_motor(tree, train, i, substep * change)
    return abs(change)
