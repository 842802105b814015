"""The one way to the drives: finite, and within the limits on torque, its rate and the grippers."""

import math

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.dynamics import Dynamics
from controlsvc.control.tuning import JointTuning
from controlsvc.driver import DriveCommand
from controlsvc.jit import kernel
from controlsvc.layout import JointFlags, Layout, PerJoint
from controlsvc.pose import Array

AT_ONCE = 1.0  # [s] of the rate limit, which is all torque unless the file has a very low one
_TOUCHING = 1e-6  # [N m] from a bound


class Gate(Layout):
    """Of a tree."""

    # What is wanted: a torque, and damping inside the drive toward a velocity.
    torque: PerJoint
    damping: PerJoint
    velocity: PerJoint
    spring: PerJoint  # the share of `hold_stiffness` in the drive of a present joint
    withheld: PerJoint  # of it from an absent joint, whose encoder lies
    pinned: JointFlags  # it is on and heard, but failed: its hold must not follow it
    least: PerJoint  # what may be sent in this tick
    most: PerJoint
    sent: PerJoint
    at_torque: int  # a bit a joint
    at_rate: int
    not_finite: int  # the first joint whose figures were not, or -1


class GripperGate(Layout):
    """All zero for a group without a gripper."""

    narrowest: float
    widest: float
    max_force: float


@kernel
def open_gate(gate: Gate, tuning: JointTuning, count: int, dt: float) -> None:
    """Work out what may follow the last torque. Missed ticks do not add up to a bigger step."""
    for i in range(count):
        step, limit = tuning.max_torque_rate[i] * min(dt, tuning.period), tuning.max_torque[i]
        gate.least[i] = max(gate.sent[i] - step, -limit)
        gate.most[i] = min(gate.sent[i] + step, limit)


@kernel
def let_withdraw(gate: Gate, tuning: JointTuning, i: int, balance: float, dt: float) -> None:
    """Let a torque return toward `balance` by as much as the rate limit allows in `dt`.

    One that has driven its joint through a stall, or on a lie, would else go on for many ticks.
    """
    step, limit = tuning.max_torque_rate[i] * dt, tuning.max_torque[i]
    nearest = min(max(balance, gate.sent[i] - step, -limit), gate.sent[i] + step, limit)
    gate.least[i], gate.most[i] = min(gate.least[i], nearest), max(gate.most[i], nearest)


@kernel
def pass_gate(
    gate: Gate,
    tuning: JointTuning,
    dynamics: Dynamics,
    present: NDArray[np.bool_],
    command: DriveCommand,
) -> None:
    """Write the tree's part of `command`.

    A joint that is not `present` is held by its own drive where it was last seen. If any figure is
    not finite, the last torque stands and every drive holds.
    """
    gate.at_torque = gate.at_rate = 0
    gate.not_finite = -1
    for i in range(dynamics.count - 1, -1, -1):
        if not math.isfinite(gate.torque[i] + dynamics.q[i] + gate.velocity[i]):
            gate.not_finite = i
    for i in range(dynamics.count):
        j = dynamics.first + i
        if gate.not_finite < 0:
            _limit_torque(gate, tuning, i, command.power[0])
            if not gate.pinned[i]:
                command.position[j] = dynamics.q[i] + dynamics.windup[i]
        if not command.power[0]:
            _write(command, j, 0.0, 0.0, 0.0, 0.0)
        elif present[i] and gate.not_finite < 0:
            stiffness = gate.spring[i] * tuning.hold_stiffness[i]
            velocity = gate.velocity[i] + dynamics.windup_rate[i]
            _write(command, j, gate.sent[i], stiffness, gate.damping[i], velocity)
        else:
            stiffness = (1.0 - gate.withheld[i]) * tuning.hold_stiffness[i]
            _write(command, j, gate.sent[i], stiffness, tuning.hold_damping[i], 0.0)


@kernel
def pass_gripper(gate: GripperGate, wanted: Array, power: bool, out: Array) -> None:
    """Write a `wanted` width and force into `out`. If either is not finite, the last stand."""
    if not (power and wanted[1]):
        out[1] = 0.0
    elif math.isfinite(wanted[0] + wanted[1]):
        out[0] = min(max(wanted[0], gate.narrowest), gate.widest)
        out[1] = min(max(wanted[1], 0.0), gate.max_force)


@kernel
def _limit_torque(gate: Gate, tuning: JointTuning, i: int, power: bool) -> None:
    wanted, limit = gate.torque[i], tuning.max_torque[i]
    if not power:  # so that enabling starts from gravity torque, not from a ramp
        gate.sent[i] = min(max(wanted, -limit), limit)
        return
    sent = gate.sent[i] = min(max(wanted, gate.least[i]), gate.most[i])
    if abs(sent) > limit - _TOUCHING:
        gate.at_torque |= 1 << i
    elif min(sent - gate.least[i], gate.most[i] - sent) < _TOUCHING:
        gate.at_rate |= 1 << i


@kernel
def _write(
    command: DriveCommand, j: int, torque: float, stiffness: float, damping: float, velocity: float
) -> None:
    command.torque[j], command.velocity[j] = torque, velocity
    command.stiffness[j], command.damping[j] = stiffness, damping
