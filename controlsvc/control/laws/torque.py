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
    for i in range(count):
        most, step = tuning.max_torque[i], _RATE_SHARE * tuning.max_torque_rate[i]
        change = clamp(sent.wanted[i], -most, most) - sent.applied[i]
        step *= min(dt, tuning.period)
        sent.applied[i] += clamp(change, -step, step)
        push[i] += sent.applied[i]
