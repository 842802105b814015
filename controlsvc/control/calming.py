"""The gains for gears that give.

Behind a gear's spring or play, feedback that is scaled by the whole arm's inertia meets a light
rotor, late, and drives it. So the drives take over the damping, which in them has no delay, and
carry as much stiffness as that keeps passive. What the loop adds stays below it.
"""

import math

from controlsvc.control.tuning import LEVER, JointTuning, ToolTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint

_NEXT, _MOST_STEPS = 0.7, 5  # of the gains, at each step after the first
_CANCELLING, _BARRIER_GAIN = 2.1, 1.75  # times the bandwidth
_SWING_TIME = 0.03  # [s]
_LOAD_ERROR = 0.45  # of a joint's load: a gear's friction, and the model's error
_CLOSING_SPEED = 0.22  # [m/s], beyond which the firmer drives are not sent after the reference


class Calming(Layout):
    gives: bool  # as the robot file declares, so the first step is taken at once
    steps: int  # taken so far
    rang: bool
    # At the first step.
    damping: PerJoint
    longest_step: float
    bandwidth: float
    closing_rate: float
    observer_bandwidth: float


@kernel
def calm_down(calming: Calming, tuning: JointTuning, count: int) -> None:
    """Take one more step, if there is one."""
    share = _NEXT ** min(calming.steps, _MOST_STEPS - 1)
    calming.steps += 1
    for i in range(count):
        tuning.drive_damping[i] = calming.damping[i]
        tuning.firm_damping[i] = max(tuning.firm_damping[i], calming.damping[i])
    tuning.longest_step, tuning.load_error = calming.longest_step, _LOAD_ERROR
    tuning.calm_bandwidth = bandwidth = share * calming.bandwidth
    tuning.calm_closing_rate = share * calming.closing_rate
    tuning.calm_closing[0], tuning.calm_closing[1] = _CLOSING_SPEED, _CLOSING_SPEED / LEVER
    tuning.posture_damping = min(tuning.posture_damping, 2.0 * bandwidth)
    tuning.ripple_time, tuning.swing_time = 1.0 / (_CANCELLING * bandwidth), _SWING_TIME
    # These two must still be quick enough to keep the limits.
    tuning.observer_bandwidth = math.sqrt(share) * calming.observer_bandwidth
    barrier_gain = math.sqrt(share) * _BARRIER_GAIN * calming.bandwidth
    tuning.tuned_barrier_gain = min(tuning.tuned_barrier_gain, barrier_gain)


@kernel
def keep_calm(tool: ToolTuning, tuning: JointTuning) -> None:
    """Write a group's or a task's gains: those asked for, as far as the gears bear them."""
    tool.bandwidth = min(tool.asked_bandwidth, tuning.calm_bandwidth)
    tool.closing_rate = 2.0 * tool.bandwidth
    if tuning.calm_bandwidth < math.inf:
        tool.closing_rate = tuning.calm_closing_rate * tool.bandwidth / tuning.calm_bandwidth
