"""From the wanted torque and the barriers' change to what the gate is asked to send."""

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.algebra import add_product, clamp
from controlsvc.control.barriers.table import note_active
from controlsvc.control.estimation.reversal import Trial
from controlsvc.control.group import Activity
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.runtime.bracing import is_steered
from controlsvc.runtime.gate import AT_ONCE, Gate, let_withdraw


@kernel
def shape_command(tree: Tree, gate: Gate, active: NDArray[np.uint32]) -> None:
    """Write the gate's `torque`, `damping` and `velocity`. Barriers that act go into `active`."""
    table, tuning, dynamics = tree.barriers, tree.tuning, tree.dynamics
    for i in range(dynamics.count):
        # The torque holds the damping as of the last reading; the drive adds what changes since,
        # and brakes at once beyond the speed limit.
        gate.torque[i], gate.damping[i] = tree.effort.torque[i], table.damping[i]
        most = tuning.max_velocity[i]
        gate.velocity[i] = clamp(tree.effort.mean_velocity[i], -most, most)
        tree.effort.torque[i] -= tree.effort.undamping[i]
        if tree.effort.activity[i] == Activity.DAMP:
            gate.torque[i], gate.damping[i], gate.velocity[i] = 0.0, tuning.hold_damping[i], 0.0
    table.broken = False
    if is_steered(tree):
        add_product(table.mass, table.change, dynamics.count, gate.torque)
        note_active(table, active)
    if tree.reversal.trial == Trial.PAUSED:
        _stop_pushing(tree, gate)


@kernel
def _stop_pushing(tree: Tree, gate: Gate) -> None:
    """While an encoder is on trial the arm only carries its load, and is damped.

    Any law or limit would fight that joint's motion with the others, and whip them.
    """
    dynamics, tuning, tried, slowing = (
        tree.dynamics,
        tree.tuning,
        tree.reversal.joint,
        tree.effort.joints,
    )
    for i in range(dynamics.count):
        undamped = i != tried and not tuning.firm_damping[i]
        slowing[i] = -tuning.posture_damping * dynamics.qd[i] if undamped else 0.0
        gate.torque[i], tree.effort.feedforward[i] = dynamics.bias[i] - tree.observer.usual[i], 0.0
        gate.damping[i], gate.velocity[i] = tuning.firm_damping[i], 0.0
    add_product(dynamics.mass, slowing, dynamics.count, gate.torque)
    let_withdraw(gate, tuning, tried, gate.torque[tried], AT_ONCE)
