"""Between the laws and the barriers: the drives' gains, and how far the torque may change."""

import numpy as np

from controlsvc.control.algebra import clamp, within
from controlsvc.control.barriers.joint import close_range
from controlsvc.control.barriers.linkage import close_margins
from controlsvc.control.dynamics import is_closed
from controlsvc.control.estimation.observer import read_velocity
from controlsvc.control.estimation.readings import brake_blindly
from controlsvc.control.group import Activity, GroupControl, is_held, is_tracking
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.control.walls import close_walls
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.vectors import load
from controlsvc.runtime.gate import AT_ONCE, Gate, let_withdraw, open_gate


@kernel
def is_steered(tree: Tree) -> bool:
    activity = tree.effort.activity[0]
    return bool(activity != Activity.OFF and activity != Activity.DAMP)


@kernel
def close_limits(tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task]) -> None:
    """Draw the limits in behind an arm that started outside them."""
    reopen, tree.reopen = tree.reopen or groups[0].activity == Activity.OFF, False
    close_range(tree.range, tree.dynamics, tree.tuning, reopen)
    if is_closed(tree.dynamics):
        close_margins(tree.linkage_limits, tree.dynamics, reopen)
    for g in range(len(groups)):
        close_walls(groups[g].walls, load(tasks[g].position), reopen)


@kernel
def brace(tree: Tree, gate: Gate, now: float, dt: float) -> None:
    """Choose the drives' damping, open the gate, and write the net torque for the barriers."""
    dynamics, effort, observer, tuning = tree.dynamics, tree.effort, tree.observer, tree.tuning
    struck, stalled = now < tree.firm_until and is_steered(tree), dt > tuning.longest_step
    struck &= not tree.calming.steps  # they damp firmly already, and a rotor's swing is no blow
    brake_blindly(tree.readings, dynamics, tuning, dt, effort.torque)
    open_gate(gate, tuning, dynamics.count, dt)
    for i in range(dynamics.count):
        # In freedrive nothing else stands between a hard push and a light wrist.
        firm = struck or (effort.activity[i] == Activity.FREEDRIVE and not tree.given.active)
        borne = observer.residual[i] - observer.ripple[i]
        _firm_up(tree, gate, i, firm)
        if tree.misled or stalled:
            let_withdraw(gate, tuning, i, dynamics.bias[i] - borne, AT_ONCE if tree.misled else dt)
        if tree.fallback.anchored and stalled:
            let_withdraw(gate, tuning, i, tree.fallback.torque[i], dt)
        if firm:  # the residual lags a blow
            noise = 0.5 * tuning.breakaway[i]
            borne = clamp(borne, observer.sudden[i] - noise, observer.sudden[i] + noise)
        net = effort.torque[i] - effort.feedforward[i] - dynamics.bias[i] + borne
        tree.barriers.acceleration[i] = net if observer.present[i] else 0.0
        if tree.calming.steps and not (is_tracking(effort.activity[i]) or tree.given.active):
            _damp_toward_reading(tree, i)
        _leave_swings_to_drive(tree, i, dt)
    tree.misled = False


@kernel
def _damp_toward_reading(tree: Tree, i: int) -> None:
    """With no law to damp it, a drive that keeps up the observer's velocity would swing a light
    rotor, which that takes for the whole link."""
    if tree.observer.present[i] and tree.effort.activity[i] != Activity.LOWER:
        surprise = read_velocity(tree.observer, tree.readings, i) - tree.dynamics.qd[i]
        tree.effort.torque[i] += tree.barriers.damping[i] * surprise


@kernel
def _leave_swings_to_drive(tree: Tree, i: int, dt: float) -> None:
    """The sum stays as it is. Sent as a torque, the damping of a quick swing would meet the rate
    limit, and what was cut off would feed the swing."""
    effort, tuning, qd = tree.effort, tree.tuning, tree.dynamics.qd[i]
    swing = (qd - effort.mean_velocity[i]) * tuning.swing_time / (tuning.swing_time + dt)
    if not (tree.observer.present[i] and abs(swing) < np.inf):
        swing = 0.0
    effort.mean_velocity[i] = qd - swing
    effort.undamping[i] = tree.barriers.damping[i] * swing
    effort.torque[i] += effort.undamping[i]


@kernel
def _firm_up(tree: Tree, gate: Gate, i: int, firm: bool) -> None:
    """A drive's damping acts on changes since the reading, so more is no drag."""
    effort, tuning = tree.effort, tree.tuning
    spring = gate.spring[i] = 1.0 - tree.pace.weight if is_held(effort.activity[i]) else 0.0
    more = tuning.firm_damping[i] - tuning.drive_damping[i]
    tree.barriers.damping[i] = tuning.drive_damping[i] + (1.0 if firm else spring) * more
    if tree.given.active:
        damping = tree.given.damping[i]
        tree.barriers.damping[i] = damping + spring * (tuning.firm_damping[i] - damping)
    elif firm and effort.activity[i] != Activity.FREEDRIVE and tree.observer.present[i]:
        wanted, qd = effort.velocity[i], tree.dynamics.qd[i]
        stray = within(qd, wanted) - qd
        effort.torque[i] += (1.0 - spring) * more * stray
