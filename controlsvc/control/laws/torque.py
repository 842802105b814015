"""Torques that a client sends: its own law, or something on top of ours."""

import math

from controlsvc.control.algebra import clamp
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning, ToolTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.mechanics.spatial import load6
from controlsvc.mechanics.vectors import norm
from controlsvc.pose import Array

# Of the limit on torque rate. The barriers need the rest, to take a torque back in time.
_RATE_SHARE = 0.3
_FADING, _FADED = 0.7, 0.9  # of the bound on the tool's speed
_RETURN_TIME = 0.4  # [s]


class SentTorque(Layout):
    wanted: PerJoint
    applied: PerJoint
    withheld: float  # the share of it that does not act
    expiry: float


@kernel
def calm_share(task: Task, tool: ToolTuning) -> float:
    """How much of a client's torque acts at the tool's present speed.

    The barrier alone slows a tool by its lightest joint, and fails while that one sticks.
    """
    linear, angular = load6(task.twist)
    speed = max(norm(linear) / tool.max_speed[0], norm(angular) / tool.max_speed[1])
    return clamp((_FADED - speed) / (_FADED - _FADING), 0.0, 1.0)


@kernel
def add_sent_torque(
    sent: SentTorque, share: float, count: int, tuning: JointTuning, dt: float, push: Array
) -> None:
    """Add `share` of it to `push` (n,), where the contact cap bounds it."""
    if tuning.calm_bandwidth < math.inf:  # back at once, it would drive a rotor to and fro
        share = min(share, 1.0 - sent.withheld + dt / _RETURN_TIME)
    sent.withheld = 1.0 - share
    excess = 1.0  # it keeps its direction
    for i in range(count):
        excess = max(excess, abs(sent.wanted[i]) / tuning.max_torque[i])
    for i in range(count):
        change = sent.wanted[i] / excess - sent.applied[i]
        step = _RATE_SHARE * tuning.max_torque_rate[i] * min(dt, tuning.period)
        sent.applied[i] += clamp(change, -step, step)
        push[i] += share * sent.applied[i]
