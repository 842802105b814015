"""Notices a blow, or a payload that is dropped, in time for the drives to damp it.

A light joint passes its speed limit before any torque of the loop's can reach it.
"""

import math

from controlsvc.control.estimation.observer import Observer
from controlsvc.control.estimation.payload import Verdict, check_payload
from controlsvc.control.estimation.readings import Readings
from controlsvc.control.estimation.remodelling import absorb, rebuild
from controlsvc.control.group import GroupControl, is_tracking
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.vectors import dot, load, norm, scale, sub
from controlsvc.pose import Array

FIRM_TIME = 0.3  # [s]
_SURGE_RATIO = 1.05  # to a joint's speed limit, two periods from now
_BORNE_OUT, _UNTOLD = 0.25, 0.5  # of that limit; the latter shows in the position alone
_SLIPPING = 0.1  # [m/s]


@kernel
def watch_for_blows(
    tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task], gravity: Array, now: float, dt: float
) -> None:
    dynamics, observer, readings, tuning = tree.dynamics, tree.observer, tree.readings, tree.tuning
    struck = found = False
    for g in range(len(groups)):
        payload = groups[g].payload
        if payload.doubted or not groups[g].press.count:
            task = tasks[g]
            rise = _geared_rise(groups[g], task, gravity) if tree.gears.modelled else 0.0
            verdict = check_payload(payload, dynamics, task, readings, observer, tuning, rise, dt)
            struck, found = struck or verdict == Verdict.LOST, found or verdict == Verdict.FOUND
    if struck or found:
        rebuild(tree, groups, gravity)
    if struck:  # the residual has hardly begun to show the loss, and the torque must step
        tree.misled = True
        for i in range(dynamics.count):
            usual = observer.usual[i]
            observer.residual[i] = observer.sudden[i] = observer.unexplained[i] = usual
            observer.ripple[i] = 0.0
            dynamics.qd[i] = observer.qd[i] = readings.qd[i]
    elif found:
        absorb(tree, groups, tasks, found)
    for i in range(dynamics.count):
        struck |= readings.heard[i] != 0 and _surges(readings, observer, i, tuning)
    if struck:
        tree.firm_until = now + FIRM_TIME


@kernel
def _geared_rise(group: GroupControl, task: Task, gravity: Array) -> float:
    """[m/s] at which a hand may rise with its payload. Gears that stick and slip change the torque
    as a loss does, but do not take the hand far ahead of its reference."""
    if not is_tracking(group.activity):
        return _SLIPPING
    up = scale(load(gravity), -1.0 / max(norm(load(gravity)), 1e-9))
    behind = max(dot(sub(load(group.reference.position), load(task.position)), up), 0.0)
    wanted = max(dot(load(group.reference.twist), up), 0.0)
    return float(_SLIPPING + wanted + group.tuning.bandwidth * behind)


@kernel
def _surges(readings: Readings, observer: Observer, i: int, tuning: JointTuning) -> bool:
    """Whether a load is about to take joint `i` past its speed limit. Either reading may lie."""
    fastest, qd, span = tuning.max_velocity[i], readings.qd[i], readings.span[i]
    moved, damped = readings.step[i] / span, tuning.hold_damping[i] > 0.0
    if damped and abs(moved) - abs(qd) > _UNTOLD * fastest:
        return True
    soon = qd + 2.0 * tuning.period * readings.qdd[i]
    way = math.copysign(1.0, soon)
    # One noisy velocity is no blow: the position must bear it out, or the velocity before.
    before = qd - readings.qdd[i] * span if damped else 0.0
    true = max(way * moved, way * before) > _BORNE_OUT * fastest
    # The load comes, or one that was being opposed goes.
    expected = min(way * observer.usual[i], way * observer.residual[i])
    loaded = way * observer.unexplained[i] - expected > tuning.breakaway[i]
    return bool(true and loaded and abs(soon) > _SURGE_RATIO * fastest)
