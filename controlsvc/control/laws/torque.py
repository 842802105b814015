"""Torques that a client sends: its own law, or something on top of ours."""

from controlsvc.control.algebra import clamp
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint
from controlsvc.pose import Array

# Of the limit on torque rate. The barriers need the rest, to take a torque back in time.
_RATE_SHARE = 0.3


class SentTorque(Layout):
    wanted: PerJoint
    applied: PerJoint
    expiry: float


@kernel
def add_sent_torque(
    sent: SentTorque, count: int, tuning: JointTuning, dt: float, push: Array
) -> None:
    """Add it to `push` (n,), where the contact cap bounds it."""
    excess = 1.0  # it keeps its direction
    for i in range(count):
        excess = max(excess, abs(sent.wanted[i]) / tuning.max_torque[i])
    for i in range(count):
        change = sent.wanted[i] / excess - sent.applied[i]
        step = _RATE_SHARE * tuning.max_torque_rate[i] * min(dt, tuning.period)
        sent.applied[i] += clamp(change, -step, step)
        push[i] += sent.applied[i]
