"""Finds an encoder that counts backward, in position and velocity alike.

Its joint seems to run against every torque, by just what that torque would do. A hand can make
it seem so too. So a suspicion is put to a trial: for a moment the loop stops pushing the arm.
A true load stays, but one that was only the loop's own torque, seen in a mirror, goes with it,
and comes back with it. A knock that ends by chance does not come back.
"""

import math
from enum import IntEnum

from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.loads import fit_push, surprise, surprise_after_push
from controlsvc.control.estimation.observer import Observer
from controlsvc.control.estimation.readings import Readings, Trust, distrust
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import (
    Array2,
    Layout,
    PerJoint,
    Rows,
)
from controlsvc.mechanics.vectors import dot, load
from controlsvc.pose import Array

_SMOOTHING = 0.012  # [s]
_NOTICEABLE = 0.3  # of `breakaway`
_GOOD_FIT = 0.12  # of the load's `surprise`, that a reversed encoder may leave
_AS_GOOD = 0.025  # likewise, beyond what a force at the tool leaves
_HEAVY, _OWN_FIT = 1.5, 0.3  # of `breakaway`; of such a load, that may be left on its joint
_HARMLESS = 0.8  # of its speed limit, at which a drive's damping bears a load
_SUSPECT_TIME = 0.02  # [s] for which it must fit
_WEAK_EVIDENCE = 0.3  # of that: a true blow is over by then, and a pause would prolong it
_PAUSE_TIME, _LONGEST_TRIAL = 0.04, 0.5  # [s]
_CLEAR_CHANGE = 0.5  # of `breakaway`, in one of the two loads; and of that, at most, in the other
_SLOW = 0.2  # of its speed limit, at which a joint may have the benefit of the doubt
_CLEARED_TIME = 0.5  # [s] for which a joint is not tried again, unless it runs away


class Trial(IntEnum):
    NONE = 0
    PAUSED = 1  # the loop does not push
    RESUMED = 2
    CLEARED = 3


class Reversal(Layout):
    slowest: PerJoint  # of its speed limit, by which a suspect outruns what is wanted
    # Smoothed alike: the load beyond the usual, and what it is to be explained by.
    load: PerJoint
    acceleration: PerJoint
    damping: PerJoint
    applied: PerJoint
    suspect_for: PerJoint  # [s]
    calm_q: PerJoint  # the reading before that
    # The latest trial.
    trial: Trial
    joint: int
    since: float
    loads: Array2  # as its present step began: as read, and if it is reversed
    speed: float
    direction: float  # of the load that it is to explain
    pivot: float  # where the reading was true


@kernel
def forget_reversal(state: Reversal, readings: Readings, count: int) -> None:
    state.trial = Trial.NONE
    for i in range(count):
        state.load[i] = state.acceleration[i] = state.damping[i] = state.suspect_for[i] = 0.0
        state.calm_q[i] = readings.q[i]


@kernel
def check_reversal(
    state: Reversal,
    readings: Readings,
    observer: Observer,
    dynamics: Dynamics,
    tasks: Rows[Task],
    wanted: Array,
    short: Array,
    yields: bool,
    tuning: JointTuning,
    now: float,
    dt: float,
) -> None:
    """Suspect joints that outrun `wanted` (n,), and try them.

    They are `short` (n,) of their reference. An arm that `yields` is a spring, or is meant to
    press on something.
    """
    share, sent = dt / (dt + _SMOOTHING), observer.before_last
    for i in range(dynamics.count):
        if readings.heard[i]:
            state.load[i] += share * (observer.unexplained[i] - observer.usual[i] - state.load[i])
            state.acceleration[i] += share * (readings.qdd[i] - state.acceleration[i])
            state.damping[i] += share * (sent.damping[i] * readings.qd[i] - state.damping[i])
            state.applied[i] += share * (sent.torque[i] - state.applied[i])
    if state.trial == Trial.PAUSED or state.trial == Trial.RESUMED:
        slow = abs(readings.qd[state.joint]) < _SLOW * tuning.max_velocity[state.joint]
        excused = yields and slow and _is_contact(state, dynamics, tasks, tuning)
        # A gear that comes free can pass the trial. But a reversed encoder never closes its gap.
        if tuning.calm_bandwidth < math.inf and short[state.joint] * readings.qd[state.joint] > 0.0:
            _step_to(Trial.NONE, state, dynamics, now)
        else:
            _judge(state, readings, dynamics, excused, tuning, now)
        return
    for i in range(dynamics.count):
        if not (readings.heard[i] and observer.present[i]):
            continue
        direction = math.copysign(1.0, state.load[i])
        least = state.slowest[i] * tuning.max_velocity[i]
        speed = direction * readings.qd[i] - max(direction * wanted[i], 0.0)
        loaded = speed > 0.3 * least and abs(state.load[i]) > _NOTICEABLE * tuning.breakaway[i]
        if not loaded:
            state.calm_q[i] += min(dt / _SMOOTHING, 1.0) * (readings.q[i] - state.calm_q[i])
        beyond = loaded and abs(state.load[i]) > tuning.max_torque[i]
        fits = loaded and _fits(state, dynamics, tasks, i, tuning)
        fits |= beyond and _is_own(state.load[i] + observer.usual[i], state, dynamics, i)
        # A push, a wall or a pose that is far from the true one can spoil the fit. A joint is tried
        # regardless beyond its speed limit or its strength, or if its own load would be explained.
        fast = loaded and speed > tuning.max_velocity[i]
        likely = fast or beyond
        likely |= speed > least and _fits_alone(state, dynamics, i, observer, tuning)
        evidence = 1.0 if fits else _WEAK_EVIDENCE if likely else -1.0
        state.suspect_for[i] = max(state.suspect_for[i] + evidence * dt, 0.0)
        cleared = state.trial == Trial.CLEARED and i == state.joint
        cleared &= now < state.since + _CLEARED_TIME and not (fits and fast)
        if (
            (fits or likely)
            and state.suspect_for[i] > _SUSPECT_TIME
            and speed > least
            and not cleared
        ):
            state.joint, state.speed, state.pivot = i, speed, state.calm_q[i]
            state.direction = direction
            _step_to(Trial.PAUSED, state, dynamics, now)
            return


@kernel
def _step_to(trial: Trial, state: Reversal, dynamics: Dynamics, now: float) -> None:
    state.trial, state.since, state.suspect_for[state.joint] = trial, now, 0.0
    state.loads[0], state.loads[1] = _both_loads(state, dynamics)


@kernel
def _both_loads(state: Reversal, dynamics: Dynamics) -> tuple[float, float]:
    i = state.joint
    return state.load[i], state.load[i] - _mirrored(state, dynamics, i)


@kernel
def _judge(
    state: Reversal,
    readings: Readings,
    dynamics: Dynamics,
    excused: bool,
    tuning: JointTuning,
    now: float,
) -> None:
    """The loop has changed its torque. Of the two loads, the true one has not changed with it."""
    i, paused, loads = state.joint, state.trial == Trial.PAUSED, _both_loads(state, dynamics)
    if now < state.since + (_PAUSE_TIME if paused else _SMOOTHING):
        return
    as_read, if_reversed = abs(loads[0] - state.loads[0]), abs(loads[1] - state.loads[1])
    clear = max(as_read, if_reversed) > _CLEAR_CHANGE * tuning.breakaway[i]
    follows = paused or state.direction * (loads[0] - state.loads[0]) > 0.0  # it has come back
    if clear and as_read < _CLEAR_CHANGE * if_reversed:
        _step_to(Trial.CLEARED, state, dynamics, now)
    elif not (clear and follows and if_reversed < _CLEAR_CHANGE * as_read):
        if paused or now > state.since + _LONGEST_TRIAL:
            _step_to(Trial.NONE, state, dynamics, now)
    elif paused:
        _step_to(Trial.RESUMED, state, dynamics, now)
    elif excused:
        _step_to(Trial.CLEARED, state, dynamics, now)
    else:
        trust = Trust.REVERSED if readings.trust[i] == Trust.BOTH else Trust.REVERSED_AGAIN
        distrust(readings, i, trust, state.speed, 0.0)
        dynamics.q[i] = readings.q[i] = 2.0 * state.pivot - readings.q[i]
        dynamics.qd[i] = readings.qd[i] = -readings.qd[i]


@kernel
def _is_contact(
    state: Reversal, dynamics: Dynamics, tasks: Rows[Task], tuning: JointTuning
) -> bool:
    """What a tool presses on also gives way with the loop's torque, and a soft wrist folds on it.

    The other joints then bear their part of that force, though it be less than their friction.
    """
    i, mirrored, pressed = state.joint, 0.0, math.inf
    for k in range(dynamics.count):
        own = 2.0 * (dynamics.mass[k, i] * state.acceleration[i] + (k == i) * state.damping[i])
        mirrored += ((state.load[k] - own) / tuning.breakaway[k]) ** 2
    for task in tasks:
        force, left = fit_push(state.load, task.jacobian, dynamics.count, tuning), 0.0
        for k in range(dynamics.count):
            borne = dot(load(task.jacobian[:3, k]), force)
            left += ((state.load[k] - borne) / tuning.breakaway[k]) ** 2
        pressed = min(pressed, left)
    return pressed < _GOOD_FIT * mirrored


@kernel
def _fits(
    state: Reversal, dynamics: Dynamics, tasks: Rows[Task], i: int, tuning: JointTuning
) -> bool:
    """Whether joint `i`'s being reversed explains the load on all, better than other causes."""
    as_read = _left(state, dynamics, i, 0.0, 0.0, tuning)
    mirrored = _left(
        state, dynamics, i, 2.0 * state.acceleration[i], 2.0 * state.damping[i], tuning
    )
    # A torque that acts the wrong way leaves the readings true. That is for `runaway` to find.
    wrong_torque = _left(state, dynamics, i, 0.0, -2.0 * state.applied[i], tuning)
    pushed = surprise_after_push(state.load, tasks, dynamics.count, tuning) + _AS_GOOD * as_read
    return mirrored < min(_GOOD_FIT * as_read, wrong_torque, pushed)


@kernel
def _fits_alone(
    state: Reversal, dynamics: Dynamics, i: int, observer: Observer, tuning: JointTuning
) -> bool:
    """The fit may be chance, so it counts only if true loads would do no harm in a pause."""
    for k in range(dynamics.count):
        if abs(state.load[k]) > max(
            tuning.firm_damping[k] * tuning.max_velocity[k] * _HARMLESS, tuning.breakaway[k]
        ):
            return False
    whole = state.load[i] + observer.usual[i]  # a slow runaway becomes the usual load
    return bool(abs(whole) > _HEAVY * tuning.breakaway[i]) and _is_own(whole, state, dynamics, i)


@kernel
def _is_own(borne: float, state: Reversal, dynamics: Dynamics, i: int) -> bool:
    """Whether joint `i`'s being reversed explains this load `borne` on it."""
    return bool(abs(borne - _mirrored(state, dynamics, i)) < _OWN_FIT * abs(borne))


@kernel
def _mirrored(state: Reversal, dynamics: Dynamics, i: int) -> float:
    """The load that joint `i` would seem to bear if it were reversed."""
    return float(2.0 * (dynamics.mass[i, i] * state.acceleration[i] + state.damping[i]))


@kernel
def _left(
    state: Reversal,
    dynamics: Dynamics,
    i: int,
    acceleration: float,
    torque: float,
    tuning: JointTuning,
) -> float:
    """The load's summed `surprise` if joint `i` has this much less of each than it seems."""
    total = 0.0
    for k in range(dynamics.count):
        left = state.load[k] - dynamics.mass[k, i] * acceleration - (torque if k == i else 0.0)
        total += surprise(left, k, tuning)
    return total
