"""A gear's stiffness and play, from how far its link lags behind its motor."""

import numpy as np

from controlsvc.commissioning.smoothing import LEAST_POINTS, Motion
from controlsvc.commissioning.torques import link_torques
from controlsvc.config.schema import MOST_BACKLASH, MOST_TWIST, Robot
from controlsvc.pose import Array
from controlsvc.robot import build_model

_PRESSED = 0.01  # of max_torque: under less, a link may be anywhere in its play
_OVERLAP = 3.0  # neighbouring points share their errors
_DOUBT = 0.1  # of a figure: the most that its standard error may be
_UNEXPLAINED = 0.3  # of the lag's spread; more, and the two encoders disagree for another reason


def gears_from_lag(robot: Robot, motion: Motion) -> dict[str, dict[str, float]]:
    """`gear_stiffness` and `backlash` by joint, as far as `motion.lag` shows them.

    `robot` has the fitted masses, which give each gear's load.
    """
    model = build_model(robot)
    link_q = motion.q - np.nan_to_num(motion.lag)
    loads = link_torques(model, link_q, motion.qd, motion.qdd)
    found = {}
    for joint, lag, load in zip(robot.joints, motion.lag.T, loads.T, strict=True):
        pressed = np.isfinite(lag) & (np.abs(load) > _PRESSED * joint.max_torque)
        if pressed.sum() >= 2 * LEAST_POINTS:
            found[joint.name] = _of_one_gear(lag[pressed], load[pressed], joint.max_torque)
    return found


def _of_one_gear(lag: Array, load: Array, max_torque: float) -> dict[str, float]:
    """lag = the encoders' offset + load / stiffness + half the play, toward the load."""
    side = np.sign(load)
    # Under a load that keeps its sign, the play is one with the offset.
    reverses = min((side > 0).sum(), (side < 0).sum()) >= LEAST_POINTS
    kept = reverses | (side == np.sign(side.sum()))
    terms = np.column_stack([np.ones_like(load), load, side / 2])[kept, : 3 if reverses else 2]
    values, _, rank, _ = np.linalg.lstsq(terms, lag[kept], rcond=1e-9)
    noise = np.std(lag[kept] - terms @ values)
    if rank < len(values) or noise >= _UNEXPLAINED * np.std(lag[kept]):
        return {}
    shown = _OVERLAP * noise * np.sqrt(np.diag(np.linalg.inv(terms.T @ terms))) < _DOUBT * values
    stiff = shown[1] and values[1] * max_torque <= MOST_TWIST
    found = {"gear_stiffness": float(1 / values[1])} if stiff else {}
    if reverses and shown[2] and values[2] <= MOST_BACKLASH:
        found["backlash"] = float(values[2])
    return found
