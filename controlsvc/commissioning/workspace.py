"""Gravity over all that an arm can reach, which is what a fit is used on."""

import numpy as np
from numpy.typing import NDArray

from controlsvc.commissioning.torques import link_torques
from controlsvc.config.schema import Robot
from controlsvc.mechanics import ClosedChain
from controlsvc.pose import Array
from controlsvc.robot import build_model

_POSTURES = 200
_SHRINKING = 0.7 ** np.arange(6)  # toward home, of a posture that a closed chain cannot take
_WEIGHTY = 0.05  # of max_torque


def workspace_postures(robot: Robot) -> Array:
    """(k, n): spread over what the joints' limits allow; the same at every call."""
    home = robot.per_joint("home")
    ends = (robot.per_joint(end).clip(home - np.pi, home + np.pi) for end in ("lower", "upper"))
    postures = np.random.default_rng(0).uniform(next(ends), next(ends), (_POSTURES, len(home)))
    if isinstance(model := build_model(robot), ClosedChain):
        margin = robot.settings.limits.singularity_margin_rad
        for q in postures:
            tried = (home + share * (q - home) for share in _SHRINKING)
            q[:] = next((each for each in tried if model.within_limits(each, margin)), home)
    return postures


def workspace_gravity(robot: Robot) -> Array:
    """(k, n) [N m] in those postures."""
    model, q = build_model(robot), workspace_postures(robot)
    return link_torques(model, q, 0 * q, 0 * q)


def bears_weight(robot: Robot) -> NDArray[np.bool_]:
    """(n,): the joints on which gravity matters."""
    most = np.abs(workspace_gravity(robot)).max(axis=0)
    weighty: NDArray[np.bool_] = most > _WEIGHTY * robot.per_joint("max_torque")
    return weighty
