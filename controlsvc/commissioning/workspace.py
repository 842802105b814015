"""Gravity over all that an arm can reach, which is what a fit is used on."""

import numpy as np
from numpy.typing import NDArray

from controlsvc.commissioning.torques import link_torques
from controlsvc.config.schema import Robot
from controlsvc.pose import Array
from controlsvc.robot import build_model

_POSTURES = 200
_WEIGHTY = 0.05  # of max_torque


def workspace_postures(robot: Robot) -> Array:
    """(k, n): spread over what the joints' limits allow; the same at every call."""
    home = robot.per_joint("home")
    ends = (robot.per_joint(end).clip(home - np.pi, home + np.pi) for end in ("lower", "upper"))
    return np.random.default_rng(0).uniform(next(ends), next(ends), (_POSTURES, len(home)))


def workspace_gravity(robot: Robot) -> Array:
    """(k, n) [N m] in those postures."""
    model, q = build_model(robot), workspace_postures(robot)
    return link_torques(model.link_records(), model.gravity, q, 0 * q, 0 * q)


def bears_weight(robot: Robot) -> NDArray[np.bool_]:
    """(n,): the joints on which gravity matters."""
    most = np.abs(workspace_gravity(robot)).max(axis=0)
    weighty: NDArray[np.bool_] = most > _WEIGHTY * robot.per_joint("max_torque")
    return weighty
