"""Finds a joint whose reading is frozen whole, as far as that can be told from a load.

Even against a wall a gear twists, and its encoder counts a step or two.
"""

import math
from typing import Annotated

from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.loads import surprise, surprise_after_push
from controlsvc.control.estimation.observer import Observer
from controlsvc.control.estimation.readings import Readings, Trust, distrust
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.driver import DriveCommand, Sample
from controlsvc.jit import kernel
from controlsvc.layout import (
    JOINTS,
    Layout,
    PerJoint,
    Rows,
)
from controlsvc.pose import Array

_LEFT_BEHIND = 0.25  # of `reading_tolerance`, by which its reference must have moved on
_STIFFEST = 0.1, 0.25  # of its torque limit that friction may take: if any is declared, if none is
_STICTION, _MASS_ERROR = 0.25, 0.15  # of the weight that a gear bears
_STICTION_OF_GEARS = 0.6  # likewise, if they have rung or are declared
_FELT_ELSEWHERE = 0.5  # of the joint's load, as `breakaway` counts
_NO_PUSH = 0.12  # of its `surprise`, that a force at the tool must fail to explain
_LATELY = 0.03  # [s] within which another joint has moved
_STUCK_TIME, _EXCESS_TIME = 0.012, 0.06  # [s]; some drives tell their torque only now and then
_TORQUE_ERROR, _USUAL_TIME = 0.3, 0.2  # of a change in the torque that a drive reports; [s]
_IN_FLIGHT = 5  # ticks: a drive may be reporting the torque of any of so many


class Jam(Layout):
    left_behind: PerJoint  # [m]
    load_when_moved: PerJoint
    stuck_for: PerJoint  # [s]
    # The torque that its drive reports, less the command: usually, and for how long more [s].
    usual_excess: PerJoint
    sent_when_moved: PerJoint
    excess_for: PerJoint
    lately_sent: Annotated[Array, JOINTS, _IN_FLIGHT]
    newest: int


@kernel
def check_jams(
    state: Jam,
    readings: Readings,
    observer: Observer,
    dynamics: Dynamics,
    tasks: Rows[Task],
    sample: Sample,
    command: DriveCommand,
    wanted: Array,
    tracking: bool,
    tuning: JointTuning,
    dt: float,
) -> None:
    """The joints should move at `wanted` (n,), if the arm is `tracking` a reference that moves."""
    external, state.newest = observer.external, (state.newest + 1) % _IN_FLIGHT
    for i in range(dynamics.count):
        j = dynamics.first + i
        reported, damping = sample.torque[j], command.damping[j]
        sent = command.torque[j] + damping * (command.velocity[j] - readings.raw_qd[i])
        state.lately_sent[i, state.newest] = sent
        if readings.step[i] or not (observer.present[i] and readings.trust[i] == Trust.BOTH):
            state.left_behind[i] = state.stuck_for[i] = state.excess_for[i] = 0.0
            state.load_when_moved[i], state.sent_when_moved[i] = external[i], sent
            excess = reported - sent if observer.present[i] and math.isfinite(reported) else 0.0
            state.usual_excess[i] += min(dt / _USUAL_TIME, 0.1) * (excess - state.usual_excess[i])
            continue
        if not readings.heard[i]:
            continue
        state.left_behind[i] += wanted[i] * tuning.joint_lever[i] * dt if tracking else 0.0
        felt = min(abs(external[i]), abs(external[i] - state.load_when_moved[i]))
        most = _most_friction(dynamics, i, tuning)
        behind = abs(state.left_behind[i]) > _LEFT_BEHIND * tuning.reading_tolerance
        stuck = behind and felt > most and state.left_behind[i] * external[i] < 0.0
        stuck = stuck and _is_alone(readings, observer, dynamics, tasks, i, felt, tuning)
        state.stuck_for[i] = state.stuck_for[i] + dt if stuck else 0.0
        # A drive that damps a motion which it does not report, or that repeats its last frame.
        excess = abs(reported - sent - state.usual_excess[i]) if reported else 0.0
        for earlier in state.lately_sent[i]:  # what is usual may date from a violent motion
            excess = min(excess, abs(reported - earlier))
        allowed = 0.5 * tuning.breakaway[i] + _TORQUE_ERROR * abs(sent - state.sent_when_moved[i])
        on_time = dt <= tuning.longest_step and not command.stiffness[j]
        lasting = excess > allowed and on_time
        state.excess_for[i] = state.excess_for[i] + dt if lasting else 0.0
        if state.stuck_for[i] > _STUCK_TIME:
            distrust(readings, i, Trust.STUCK, felt, most)
            readings.frozen[i] = True
        elif state.excess_for[i] > _EXCESS_TIME:
            distrust(readings, i, Trust.STUCK, excess, allowed)
            readings.frozen[i] = True


@kernel
def _most_friction(dynamics: Dynamics, i: int, tuning: JointTuning) -> float:
    declared = tuning.coulomb[i] + tuning.unknown_friction[i] > 0.0
    stiffest = (_STIFFEST[0] if declared else _STIFFEST[1]) * tuning.max_torque[i]
    stiction = _STICTION
    if tuning.calm_bandwidth < math.inf:  # `breakaway` has the share that is known
        stiction = max(stiction, _STICTION_OF_GEARS - tuning.friction.load_share[i])
    return float(max(tuning.breakaway[i], stiffest) + stiction * abs(dynamics.bias[i]))


@kernel
def _is_alone(
    readings: Readings,
    observer: Observer,
    dynamics: Dynamics,
    tasks: Rows[Task],
    i: int,
    felt: float,
    tuning: JointTuning,
) -> bool:
    """Whether the other joints move on, and feel nothing of what seems to hold joint `i`."""
    moving, elsewhere, external = False, 0.0, observer.external
    for k in range(dynamics.count):
        if k != i:
            moving |= readings.q_changed_at[k] > readings.measured_at[i] - _LATELY
            lasting = abs(external[k]) - _MASS_ERROR * abs(dynamics.bias[k])
            other = max(abs(external[k] - observer.usual[k]), lasting)
            elsewhere = max(elsewhere, other / tuning.breakaway[k])
    if not moving or elsewhere > _FELT_ELSEWHERE * felt / tuning.breakaway[i]:
        return False
    # Some joints alone feel a wall that the tool meets.
    unexplained = surprise_after_push(external, tasks, dynamics.count, tuning)
    return bool(unexplained > _NO_PUSH * surprise(felt, i, tuning))
