"""Watches each tick for the causes of faults, and raises the gravest as an alarm."""

import math
from typing import Annotated

from controlsvc.control.estimation.readings import REVERSALS, Trust
from controlsvc.control.group import GroupControl
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.layout import GROUPS, Layout, PerJoint, Rows
from controlsvc.link.faults import FaultCode
from controlsvc.link.tick import FaultRecord, Tick
from controlsvc.mechanics.vectors import load, norm
from controlsvc.names import Mode
from controlsvc.pose import Array
from controlsvc.runtime.gate import Gate

# A knock is over before these times [s] are, and the arm just returns to its reference.
_OVERSPEED_RATIO, _OVERSPEED_TIME = 1.25, 0.1
_COLLISION_TIME = 0.1
_RUNAWAY_TIME, _RUNAWAY_RATIO = 0.1, 3.0  # the ratio to the speed limit needs no time
_SATURATION_TIME = 0.5
_INFEASIBLE_TIME = 0.5
_WINDING_TIME = 60.0  # [s] over which the mean square torque is taken
_WARM = 0.85  # of the rated torque, from which `state.limits` warns
_SPEED_LAG = 0.01  # [s]: a joint is speeding up while it is faster than it was this long ago
_TOLERATED_MISSES = 0.5  # for each tick that runs
_MOVING = Mode.CARTESIAN, Mode.JOINT, Mode.FREEDRIVE, Mode.TORQUE


class Alarm(Layout):
    cause: FaultRecord  # the gravest that is present now, or none
    rank: int  # of the check that found it


class Timing(Layout):
    max_stall: float
    missed_ticks: int
    stalled: float  # [s]


class TreeMonitors(Layout):
    raised: int  # a bit for each fault whose cause is present, the gravest or not
    rank: int  # of the check that runs
    warm: int  # a bit for each joint that is near `overload`
    mean_square_torque: PerJoint
    recent_speed: PerJoint
    # How long each cause has lasted [s].
    runaway: PerJoint
    overspeed: PerJoint
    saturated: PerJoint
    collision: Annotated[Array, GROUPS]
    infeasible: float


@kernel
def watch_tree(
    state: TreeMonitors,
    alarm: Alarm,
    tree: Tree,
    groups: Rows[GroupControl],
    tasks: Rows[Task],
    gate: Gate,
    record: Tick,
    starting: bool,
    dt: float,
) -> None:
    """The checks run from mild to grave."""
    brief = min(dt, 2.0 * tree.tuning.period)  # one reading after a stall is not a lasting cause
    state.raised, state.rank = 0, 1
    _watch_motion(state, alarm, tree, gate, brief)
    for g in range(len(groups)):
        mode = record.groups[tree.first_group + g].mode
        _watch_contact(state, alarm, tree, groups[g], tasks[g], tree.first_group + g, mode, brief)
    state.rank += 1
    _watch_readings(state, alarm, tree)
    state.rank += 1
    _watch_drives(state, alarm, tree, gate, record, starting)
    state.rank += 1
    _watch_heat(state, alarm, tree, record, dt)
    state.rank += 1
    _watch_runaway(state, alarm, tree, record.command.torque[tree.dynamics.first :], dt)
    if tree.dynamics.gapes or tree.linkage_limits.singular:
        _raise(state, alarm, FaultCode.LOOP_OPEN, tree.dynamics.first, 0.0, 0.0)


@kernel
def watch_timing(timing: Timing, alarm: Alarm, record: Tick, blind: bool, period: float) -> None:
    """The mildest check, after those of the trees. A `blind` tick counts as missed."""
    missed = record.missed_ticks - timing.missed_ticks + 1.5 * blind
    timing.missed_ticks = record.missed_ticks
    stalled = max(timing.stalled + (missed - _TOLERATED_MISSES) * period, 0.0)
    timing.stalled = stalled if record.mode in _MOVING else 0.0
    if timing.stalled > timing.max_stall and not alarm.rank:
        set_fault(alarm.cause, FaultCode.MISSED_TICKS, -1, stalled, timing.max_stall)


@kernel
def set_fault(cause: FaultRecord, code: FaultCode, joint: int, value: float, limit: float) -> None:
    cause.code, cause.joint, cause.group, cause.value, cause.limit = code, joint, -1, value, limit


@kernel
def _raise(
    state: TreeMonitors, alarm: Alarm, code: FaultCode, joint: int, value: float, limit: float
) -> None:
    """`joint` is the robot's."""
    state.raised |= 1 << code.value
    if state.rank >= alarm.rank:
        alarm.rank = state.rank
        set_fault(alarm.cause, code, joint, value, limit)


@kernel
def _watch_motion(state: TreeMonitors, alarm: Alarm, tree: Tree, gate: Gate, dt: float) -> None:
    state.infeasible = state.infeasible + dt if tree.barriers.broken else 0.0
    if state.infeasible > _INFEASIBLE_TIME:
        _raise(state, alarm, FaultCode.INFEASIBLE_LIMITS, -1, state.infeasible, _INFEASIBLE_TIME)
    for i in range(tree.dynamics.count):
        # An oscillation leaves the rate limit at each turn, so this timer runs down, not to zero.
        change, j = dt if gate.at_rate >> i & 1 else -dt, tree.dynamics.first + i
        lasted = state.saturated[i] = max(state.saturated[i] + change, 0.0)
        if lasted > _SATURATION_TIME:
            state.saturated[i] = _SATURATION_TIME
            _raise(state, alarm, FaultCode.TORQUE_RATE_SATURATED, j, lasted, _SATURATION_TIME)
        speed, fastest = abs(tree.dynamics.qd[i]), tree.tuning.max_velocity[i]
        too_fast = tree.observer.present[i] and speed > _OVERSPEED_RATIO * fastest
        state.overspeed[i] = state.overspeed[i] + dt if too_fast else 0.0
        if state.overspeed[i] > _OVERSPEED_TIME:
            _raise(state, alarm, FaultCode.OVERSPEED, j, speed, fastest)


@kernel
def _watch_contact(
    state: TreeMonitors,
    alarm: Alarm,
    tree: Tree,
    group: GroupControl,
    task: Task,
    index: int,
    mode: Mode,
    dt: float,
) -> None:
    joint, value, limit = -1, norm(load(task.external)), group.tuning.collision_force
    for i in range(tree.dynamics.count):
        most = group.tuning.collision_torque_ratio * tree.tuning.max_torque[i]
        if group.spans[i] and value <= limit and abs(tree.observer.external[i]) > most:
            joint, value, limit = tree.dynamics.first + i, abs(tree.observer.external[i]), most
    # A guiding hand, and what a lowered arm comes to lie on, are meant to be there.
    expected = mode == Mode.FREEDRIVE or mode == Mode.LOWERING
    state.collision[index] = state.collision[index] + dt if value > limit and not expected else 0.0
    if state.collision[index] > _COLLISION_TIME:
        _raise(state, alarm, FaultCode.COLLISION, joint, value, limit)
        if alarm.rank == state.rank:
            alarm.cause.group = index


@kernel
def _watch_readings(state: TreeMonitors, alarm: Alarm, tree: Tree) -> None:
    readings = tree.readings
    for i in range(tree.dynamics.count - 1, -1, -1):
        trust, code, j = readings.trust[i], FaultCode.BAD_READING, tree.dynamics.first + i
        if trust == Trust.STUCK:
            code = FaultCode.JOINT_STUCK
        elif trust in REVERSALS:
            code = FaultCode.ENCODER_REVERSED
        if trust != Trust.BOTH:
            _raise(state, alarm, code, j, readings.discord[i], readings.tolerance[i])


@kernel
def _watch_drives(
    state: TreeMonitors, alarm: Alarm, tree: Tree, gate: Gate, record: Tick, starting: bool
) -> None:
    sample, most, first = record.sample, tree.tuning.max_unanswered, tree.dynamics.first
    if gate.not_finite >= 0:
        _raise(state, alarm, FaultCode.NOT_FINITE, first + gate.not_finite, 0.0, 0.0)
    for j in range(first + tree.dynamics.count - 1, first - 1, -1):
        if sample.unanswered[j] >= most:
            _raise(state, alarm, FaultCode.DRIVE_SILENT, j, float(sample.unanswered[j]), most)
        elif sample.error[j] != 0:
            _raise(state, alarm, FaultCode.DRIVE_ERROR, j, float(sample.error[j]), 0.0)
        elif not math.isfinite(sample.q[j] + sample.qd[j] + sample.age[j]):
            _raise(state, alarm, FaultCode.NOT_FINITE, j, 0.0, 0.0)
        elif record.command.power[0] and not sample.powered[j] and not starting:
            _raise(state, alarm, FaultCode.DRIVE_OFF, j, 0.0, 0.0)


@kernel
def _watch_heat(state: TreeMonitors, alarm: Alarm, tree: Tree, record: Tick, dt: float) -> None:
    tuning, squares = tree.tuning, state.mean_square_torque
    share, state.warm = min(dt / _WINDING_TIME, 1.0), 0
    for i in range(tree.dynamics.count):
        j, rated = tree.dynamics.first + i, tuning.rated_torque[i]
        squares[i] += share * (record.command.torque[j] ** 2 - squares[i])
        state.warm |= int(squares[i] > (_WARM * rated) ** 2) << i
        if squares[i] > rated**2:
            _raise(state, alarm, FaultCode.OVERLOAD, j, math.sqrt(squares[i]), rated)
        temperature = float(record.sample.temperature[j])
        if temperature > tuning.max_temperature_c[i]:
            _raise(state, alarm, FaultCode.OVERHEAT, j, temperature, tuning.max_temperature_c[i])


@kernel
def _watch_runaway(state: TreeMonitors, alarm: Alarm, tree: Tree, sent: Array, dt: float) -> None:
    """A joint well beyond its speed limit that gains speed under a torque meant to brake it.

    A knock whips a light wrist in the same way, and so does a link whose drive is out; there the
    arm had better go on holding. They load other joints more, where a wrong sign loads its own.
    """
    dynamics, tuning, whole, most_load = tree.dynamics, tree.tuning, True, 0.0
    for i in range(dynamics.count):
        whole = whole and tree.observer.present[i] != 0
        most_load = max(most_load, _load(tree, i))
    share = min(dt / _SPEED_LAG, 0.5)
    for i in range(dynamics.count):
        qd = tree.readings.qd[i] if whole else 0.0
        speed, fastest = abs(qd), tuning.max_velocity[i]
        braked = (sent[i] - dynamics.bias[i]) * qd < 0.0
        running = braked and speed > max(_OVERSPEED_RATIO * fastest, state.recent_speed[i])
        state.recent_speed[i] += share * (speed - state.recent_speed[i])
        seen = min(dt, 2.0 * tuning.period) if tree.readings.heard[i] else 0.0  # each reading once
        lasted = state.runaway[i] = state.runaway[i] + seen if running else 0.0
        confirmed = lasted > 2.5 * tuning.period and speed > _RUNAWAY_RATIO * fastest
        if (confirmed or lasted > _RUNAWAY_TIME) and _load(tree, i) >= most_load:
            _raise(state, alarm, FaultCode.RUNAWAY, dynamics.first + i, speed, fastest)


@kernel
def _load(tree: Tree, i: int) -> float:
    """[N], so that turning and sliding joints compare."""
    return float(abs(tree.observer.external[i]) / tree.tuning.joint_lever[i])
