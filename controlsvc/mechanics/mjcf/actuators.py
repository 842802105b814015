"""What a compiled MuJoCo model's actuators can put on a joint."""

import math

import mujoco
import numpy as np

from controlsvc.pose import Array

_DIRECT = [int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)]
_NEVER_ABOVE_CONTROL = (
    mujoco.mjtDyn.mjDYN_NONE,
    mujoco.mjtDyn.mjDYN_FILTER,
    mujoco.mjtDyn.mjDYN_FILTEREXACT,
)


def actuators_on(model: mujoco.MjModel, joint: int) -> list[int]:
    on_it = np.isin(model.actuator_trntype, _DIRECT) & (model.actuator_trnid[:, 0] == joint)
    return np.flatnonzero(on_it).tolist()


def torque_limit(model: mujoco.MjModel, joint: int) -> float | None:
    """[N m or N] that the joint can get both ways; None if the file sets no limit.

    Several actuators on a joint are mostly one drive's modes, so they are not added up.
    """
    ranges = [_torque_range(model, actuator) for actuator in actuators_on(model, joint)]
    bounded = [torques for torques in ranges if np.isfinite(torques).all()]
    limit = min(-np.min(bounded), np.max(bounded)) if bounded else math.inf
    if model.jnt_actfrclimited[joint]:
        limit = min(limit, -model.jnt_actfrcrange[joint, 0], model.jnt_actfrcrange[joint, 1])
    return float(limit) if 0 < limit < math.inf else None


def _torque_range(model: mujoco.MjModel, actuator: int) -> Array:
    """(2,): its two extremes at the joint, in either order."""
    forces, control = np.array([-math.inf, math.inf]), model.actuator_ctrladr[actuator]
    # A servo's control is a position or a speed, and its range says nothing of force.
    is_motor = (
        model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED
        and model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
        and mujoco.mjtDyn(model.actuator_dyntype[actuator]) in _NEVER_ABOVE_CONTROL
    )
    if is_motor and model.actuator_ctrllimited[control]:
        forces = model.actuator_gainprm[actuator, 0] * model.actuator_ctrlrange[control]
    if model.actuator_forcelimited[actuator]:
        forces = forces.clip(*model.actuator_forcerange[actuator])
    gear = float(model.actuator_gear[model.actuator_outadr[actuator], 0])
    return gear * forces if gear else np.zeros(2)
