"""Chooses the small motion by which a load is weighed."""

import math

import numpy as np

from controlsvc.control.tuning import LEVER
from controlsvc.errors import Refused
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.foresight import Foresight
from controlsvc.runtime.intake import keep_inside

_TRAVEL, _TOOL_TRAVEL = 0.06, 0.04  # [rad] of a joint and [m] of the tool, at the most
# Of a load's longest lever: for a joint to tell of it, and to be left out when it is too weak.
SHORTEST_LEVER, MINOR_LEVER = 0.1, 0.6
_LIFTING = 1.3  # times a joint's load


def choose_travel(group: GroupView, foresight: Foresight, levers: Array) -> Array:
    """(n,): up if there is room, since a load has often just left a table; or else down.

    `levers` (n, 4) are `Levers.load`, and zero for a joint that must stay. Raises Refused.
    """
    tree, tuning, jacobian = group.tree, group.tree.tuning, group.task.jacobian[:3]
    q, lifts, longest = tree.dynamics.q, levers[:, 0], abs(levers[:, 0]).max()
    moved = np.linalg.norm(levers * (1.0, LEVER, LEVER, LEVER), axis=1) > SHORTEST_LEVER * longest
    borne = tree.dynamics.bias + tree.effort.feedforward - tree.observer.residual
    moved &= (_LIFTING * abs(borne) < tuning.max_torque) | (abs(lifts) > MINOR_LEVER * longest)
    up = np.copysign(_TRAVEL * LEVER / tuning.joint_lever, lifts) * moved

    def at_limit(travel: Array) -> Array:
        return np.asarray(
            np.where(travel > 0, q + travel > tuning.upper, q + travel < tuning.lower)
        )

    obstacle = "A joint's limit is in the way."
    for way in up, -up:
        travel = np.where(at_limit(way), -way, way)
        travel *= _TOOL_TRAVEL / max(math.hypot(*jacobian @ travel), _TOOL_TRAVEL)
        if at_limit(travel)[moved].any():
            continue
        if keep_inside(group.core.array, group.index, group.task.position + jacobian @ travel) >= 0:
            obstacle = "The workspace, the radius or the table is in the way."
            continue
        try:
            foresight.check_joints([group], [*group.settings.joints], (q + travel)[group.joints])
        except Refused as refusal:
            obstacle = refusal.message.partition(" Choose")[0]
        else:
            return np.asarray(travel)
    raise Refused(
        f"There is no room to weigh. {obstacle} Move to where the tool can rise or sink by "
        f"{100 * _TOOL_TRAVEL:.0f} cm.",
        code="cannot_weigh",
    )
