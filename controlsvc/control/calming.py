"""The gains for gears that give.

Behind a gear's spring or play, feedback that is scaled by the whole arm's inertia meets a light
rotor, late, and drives it. So the drives take over the damping, which in them has no delay, and
carry as much stiffness as that keeps passive. What the loop adds stays below it.
"""

import math

from controlsvc.control.tuning import JointTuning, ToolTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint

_NEXT, _MOST_STEPS = 0.7, 5  # of the gains, at each step after the first


class Calming(Layout):
    gives: bool  # as the robot file declares, so the first step is taken at once
    steps: int  # taken so far
    rang: bool
    # At the first step.
    damping: PerJoint
    longest_step: float
    bandwidth: float
    closing_rate: float
    cancelling_rate: float
    observer_bandwidth: float
    barrier_gain: float
    load_error: float
    swing_time: float


@kernel
def calm_down(calming: Calming, tuning: JointTuning, count: int) -> None:
    """Take one more step, if there is one."""
    share = _NEXT ** min(calming.steps, _MOST_STEPS - 1)
    calming.steps += 1
    for i in range(count):
        tuning.drive_damping[i] = calming.damping[i]
        tuning.firm_damping[i] = max(tuning.firm_damping[i], calming.damping[i])
    tuning.longest_step, tuning.load_error = calming.longest_step, calming.load_error
    tuning.calm_bandwidth = share * calming.bandwidth
    tuning.calm_closing_rate = share * calming.closing_rate
    tuning.posture_damping = min(tuning.posture_damping, 2.0 * tuning.calm_bandwidth)
    tuning.ripple_time = 1.0 / (share * calming.cancelling_rate)
    tuning.swing_time = calming.swing_time
    tuning.observer_bandwidth = math.sqrt(share) * calming.observer_bandwidth
    tuning.tuned_barrier_gain = math.sqrt(share) * calming.barrier_gain


@kernel
def keep_calm(tool: ToolTuning, tuning: JointTuning) -> None:
    """Write a group's or a task's gains: those asked for, as far as the gears bear them."""
    tool.bandwidth = min(tool.asked_bandwidth, tuning.calm_bandwidth)
    tool.closing_rate = min(2.0 * tool.asked_bandwidth, tuning.calm_closing_rate)
