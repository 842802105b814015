"""The law of a loop that is too slow for the tuned ones.

A torque stays in a drive until the next one comes. Gains that are stable at the file's rate
throw the arm at a fifth of it, so the laws fade out as the intervals grow. In their place the
drives' own springs hold the arm, or gains that are low enough where the drives have none.
"""

import math

from controlsvc.control.algebra import add_product, clamp, within
from controlsvc.control.barriers.contact import allowed_share
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.pace import Pace
from controlsvc.control.group import GroupControl, is_held
from controlsvc.control.laws.effort import Effort
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint, Rows
from controlsvc.pose import Array

_SPEED_SHARE = 0.4  # of each joint's limit, for the anchor and for the pull toward it
_LONGEST_LEASH = 0.03  # [m], as `joint_lever` counts


class Fallback(Layout):
    anchor: PerJoint  # where it holds the joints
    anchored: bool
    torque: PerJoint
    # Scratch.
    push: PerJoint
    closing: PerJoint
    slowing: PerJoint


@kernel
def fallback_law(
    fallback: Fallback,
    pace: Pace,
    effort: Effort,
    groups: Rows[GroupControl],
    tasks: Rows[Task],
    dynamics: Dynamics,
    residual: Array,
    tuning: JointTuning,
    dt: float,
) -> None:
    """Write `fallback.torque`: follow the wanted velocity slowly, or in freedrive only damp.

    It bears the `residual` (n,) in full, so that a load which a spring carried does not fall.
    """
    count, omega, share = dynamics.count, min(pace.bandwidth, tuning.max_bandwidth), 1.0
    for i in range(count):
        share = min(share, _SPEED_SHARE * tuning.max_velocity[i] / abs(effort.velocity[i]))
    # The anchor gives way as the tuned law returns.
    kept_share, anchored = math.exp(-pace.weight * omega * dt), False
    for i in range(count):
        wanted, damping = share * effort.velocity[i], tuning.firm_damping[i]
        q, qd, holds, error = dynamics.q[i], dynamics.qd[i], is_held(effort.activity[i]), 0.0
        if holds and fallback.anchored:
            leash = _leash(i, tuning)
            error = clamp((fallback.anchor[i] + wanted * dt - q) * kept_share, -leash, leash)
        fallback.anchor[i], anchored = q + error, anchored or holds
        # Only motion beyond what is wanted is damped in full: the rest could press on an obstacle.
        kept = within(qd, wanted)
        fallback.closing[i] = omega * (omega * error + 2.0 * (wanted - kept))
        fallback.slowing[i] = 2.0 * omega * (kept - qd)
        fallback.push[i] = tuning.hold_stiffness[i] * error + damping * (wanted - kept)
        fallback.push[i] -= residual[i] if holds else 0.0
        fallback.torque[i] = dynamics.bias[i] + damping * (kept - qd)
    fallback.anchored, share = anchored, 1.0
    add_product(dynamics.mass, fallback.closing, count, fallback.push)
    add_product(dynamics.mass, fallback.slowing, count, fallback.torque)
    for g in range(len(groups)):
        share = min(allowed_share(tasks[g], fallback.push, groups[g].tuning, tuning), share)
    for i in range(count):
        fallback.torque[i] += share * fallback.push[i]


@kernel
def _leash(i: int, tuning: JointTuning) -> float:
    """How far the anchor may be ahead of a joint."""
    leash = _LONGEST_LEASH / tuning.joint_lever[i]
    if tuning.hold_stiffness[i]:
        pulling = _SPEED_SHARE * tuning.max_velocity[i] * tuning.firm_damping[i]
        leash = min(leash, pulling / tuning.hold_stiffness[i])
    return float(leash)
