"""Finds why a move was blocked."""

import math

import numpy as np
from numpy.typing import NDArray

from controlsvc.link.tick import Cause
from controlsvc.names import JOINT_LIMITS, Limit
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.paths import MovePath

# Those that can keep an arm from its goal for good. A limit on speed only makes it late.
_LASTING = (
    Limit.CLEARANCE,
    Limit.SINGULARITY,
    Limit.POSITION,
    Limit.TABLE,
    Limit.WORKSPACE,
    Limit.TORQUE,
)
_PRESSING = 0.1  # of the contact cap


def diagnose(
    group: GroupView,
    path: MovePath,
    limits: NDArray[np.uint32],
    force_before: Array,
    in_motion: Array,
) -> None:
    """Fill in the move's record, from the `limits` that lately acted and what is felt now.

    `force_before` (3,) [N] acted on the tool as the move began, and `in_motion` while it last kept
    up with its reference: friction is much the same then, and an obstacle is not yet there.
    """
    control, dynamics, move = group.control, group.tree.dynamics, group.record.move
    (twist, travel), felt = path.way_left(), group.task.external[:3]
    move.short = np.linalg.norm(twist.reshape(2, 3), axis=1)
    move.load = force = math.hypot(*felt)
    furthest = np.abs(travel) * group.tree.tuning.joint_lever * control.spans
    move.joint = dynamics.first + int(furthest.argmax())
    down = dynamics.gravity / max(math.hypot(*dynamics.gravity), 1e-9)
    weight = float(felt @ down)
    limit = next((limit for limit in _LASTING if limits[limit]), None)
    if limit is not None:
        move.cause, move.limit = Cause.LIMIT, limit
        move.joint = int(limits[limit]).bit_length() - 1 if limit in JOINT_LIMITS else -1
    elif weight > 0.8 * force and force_before @ down > 0.5 * weight and control.push_share < 1.0:
        move.cause = Cause.LOAD
    elif control.out_of_reach:
        move.cause = Cause.REACH
    else:
        least = max(_PRESSING * control.tuning.contact_force, math.hypot(*in_motion))
        move.cause = Cause.OBSTACLE if math.dist(felt, in_motion) > least else Cause.FRICTION
