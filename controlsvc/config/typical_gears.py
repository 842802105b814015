"""The gears of `--plant geared`, where `[simulation.geared]` does not describe them."""

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.pose import Array

_PLAY = 0.003  # [rad]
_TWIST = 0.004  # [rad] at rated torque
_COGGING, _COGGING_PITCH = 0.005, 0.02  # a share of rated torque, and [rad]
_TORQUE_GAINS = 1.03, 0.95, 1.05, 0.97, 1.02, 0.96, 1.04  # from each group's base on
_LEVER_M = 0.1  # turns the angles into lengths, for a sliding joint

# Model M4 of Duclusaud, Passault, Padois and Ly, as they fitted it to a Dynamixel XL330
# (Rhoban/bam at 1b5a1ce, Apache-2.0). Their load is the sum of the torques on the gear's two
# sides, and ours is the mean.
_K0, _K1, _STRIBECK_SPEED, _ALPHA = 0.068, 0.074, 2.56, 0.76


def levers(robot: Robot) -> Array:
    """(n,): how far a joint moves [rad or m] for each radian of its gear's output."""
    return np.where(robot.per_joint("prismatic"), _LEVER_M, 1.0)


def typical_gears(robot: Robot) -> dict[str, Array]:
    """(n,) for each key of `GearedSettings` that has a figure a joint."""
    rated, lever = robot.per_joint("rated_torque"), levers(robot)
    gains, ones = np.ones(len(rated)), np.ones(len(rated))
    for group in robot.groups:
        gains[list(group.joints)] = np.resize(_TORQUE_GAINS, len(group.joints))
    return {
        "backlash": _PLAY * lever,
        "gear_stiffness": rated / (_TWIST * lever),
        "load_friction": 2 * _K0 * ones,
        "load_friction_stribeck": 2 * _K1 * ones,
        "load_friction_speed": _STRIBECK_SPEED * lever,
        "load_friction_exponent": _ALPHA * ones,
        "load_friction_motor_share": 0.5 * ones,
        "torque_gain": gains,
        "cogging": _COGGING * rated,
        "cogging_pitch": _COGGING_PITCH * lever,
    }
