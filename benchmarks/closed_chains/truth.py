"""A closed chain as MuJoCo has it, whose own equalities hold the loops together."""

import mujoco
import numpy as np

from benchmarks.scenarios import Trial
from controlsvc.errors import InvalidInput
from controlsvc.pose import Array


def tool_position(trial: Trial) -> Array:
    """(3,) [m], by the passive joints that MuJoCo has moved."""
    model, data = trial.plant.model, trial.plant.data
    mujoco.mj_kinematics(model, data)
    return np.array(data.body("tool0").xpos)


def off_branch(trial: Trial) -> float:
    """[rad or m] by which a passive joint is from where the branch of home has it."""
    model = trial.model
    try:
        members = model.member_positions(trial.plant.link_q)
    except InvalidInput:
        return np.inf
    passive = [joint not in model.joints for joint in model.members]
    return float(np.abs(members[passive] - trial.plant.passive.q).max())
