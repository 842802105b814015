"""Why a fit cannot be believed. Each objection says what to look at."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from controlsvc.commissioning.fitting import Fit, slips_both_ways
from controlsvc.commissioning.shafts import Shafts, shafts_of
from controlsvc.commissioning.smoothing import Motion
from controlsvc.commissioning.torques import HeldOut, link_torques
from controlsvc.commissioning.workspace import workspace_gravity
from controlsvc.config.schema import Robot
from controlsvc.errors import shown
from controlsvc.mechanics import Model
from controlsvc.pose import Array
from controlsvc.robot import build_model

_LARGEST_ERROR = 0.1  # of max_torque
_LARGEST_SHARE = 0.25  # of the torque that a log has, beyond what is harmless
_LARGEST_GRAVITY_DOUBT = 0.02  # of the RMS of gravity's torque, likewise
_LARGEST_GAIN = 0.2
_GRAVITY_RANGE = 0.6, 1.6  # times the file's
_HARMLESS = 0.005  # of max_torque
_CLEARLY_BETTER = 0.5  # of the error
_NOTICEABLE = 2e-3  # of max_torque
_FLIPS = {"torque": (1, -1), "position": (-1, 1), "position and torque": (-1, -1)}


def misfits(robot: Robot, result: Fit, errors: Array) -> list[str]:
    """`errors` (n,) are what the new figures miss unseen torques by."""
    return [
        f"The fit misses the torque of {shown(joint.name)} by {error:.2g}. Check that the arm "
        "touches nothing, that no cable pulls on it, and that coupled joints have their "
        "[[transmissions]]."
        for joint, error in zip(robot.joints, errors, strict=True)
        if error > _LARGEST_ERROR * joint.max_torque
    ] + [
        f"The torques call for a mass of {shown(link)} that is far from the file's. Check the "
        "URDF, gravity, and the drives' offset, gear_ratio and torque_scale."
        for link in result.at_bound
    ]


def doubts_of_a_log(robot: Robot, result: Fit, held_out: HeldOut) -> list[str]:
    """What a tour rules out, but a log does not: other units or zeros, and too few postures."""
    found, gravity = [], np.sqrt(np.mean(workspace_gravity(robot) ** 2, axis=0))
    for index, joint in enumerate(robot.joints):
        slips = ~np.isnan(held_out.measured[:, index])
        if not slips.any():
            continue
        measured, after = held_out.measured[slips, index], held_out.after[slips, index]
        error, size = (np.sqrt(np.mean(each**2)) for each in (measured - after, measured))
        floor = _HARMLESS * joint.max_torque
        if error > _LARGEST_SHARE * size + floor:
            found.append(
                f"The fit misses the torque of {shown(joint.name)} by {error:.2g}, of {size:.2g} "
                "in all. Check its columns, its zero, and that its torque is in N m at the joint; "
                "that the arm touched nothing; and that coupled joints have [[transmissions]]."
            )
        elif abs(result.gains[index]) > _LARGEST_GAIN:
            found.append(
                f"The torque of {shown(joint.name)} is too "
                f"{'large' if result.gains[index] > 0 else 'small'} for the weights that the other "
                "joints feel. Check its torque constant and gear ratio."
            )
        elif result.gravity_errors[index] > _LARGEST_GRAVITY_DOUBT * gravity[index] + floor:
            found.append(
                f"The log shows too few postures: elsewhere, the weight on {shown(joint.name)} "
                f"stays uncertain by {result.gravity_errors[index]:.2g}. Log moves between many "
                "postures, in which the joints do not keep step with each other."
            )
    return found


def other_scale(robot: Robot, fitted: Robot) -> list[str]:
    """Torques in another unit fit as well as any, with all masses scaled."""
    given, found = (np.linalg.norm(workspace_gravity(each)) for each in (robot, fitted))
    if given < 1e-6 or _GRAVITY_RANGE[0] < found / given < _GRAVITY_RANGE[1]:
        return []
    return [
        f"The torques call for an arm {found / given:.2g} times as heavy as the file's. Check that "
        "they are in N m at the joint, and not currents. If it is that heavy, put rough masses "
        "under [links] first."
    ]


def flipped_signs(robot: Robot, motion: Motion) -> list[str]:
    """Of each joint whose readings make far more sense with another sign.

    The fit itself may hide that: it can turn a light link's weight round, and drop its friction.
    """
    model, shafts, found = build_model(robot), shafts_of(robot), []
    for index in np.flatnonzero(slips_both_ways(motion)).tolist():
        joint, own = robot.joints[index], np.arange(len(robot.joints)) == index
        errors = {}
        for what, signs in {"": (1, 1), **_FLIPS}.items():
            way, push = (np.where(own, sign, 1) for sign in signs)
            q, qd, qdd = way * motion.q, way * motion.qd, way * motion.qdd
            flipped = replace(motion, q=q, qd=qd, qdd=qdd, torque=push * motion.torque)
            errors[what] = _least_error(model, shafts, flipped, index)
        best = min(errors, key=errors.__getitem__)
        if errors[best] + _NOTICEABLE * joint.max_torque < _CLEARLY_BETTER * errors[""]:
            found.append(
                f"The readings of {shown(joint.name)} fit far better with the sign of its {best} "
                "flipped. Both must count positive about the joint's axis in the URDF, and torque "
                "is what the drive exerts."
            )
    return found


def _least_error(model: Model, shafts: Shafts, motion: Motion, joint: int) -> float:
    """The RMS that is left of one joint's torque, by any positive weight, friction and inertia."""
    motion = motion[motion.slips[:, joint]]
    state = motion.q, motion.qd, motion.qdd
    load = link_torques(model, *state)[:, joint]
    own = shafts.terms(*state[1:]) * shafts.ratios[:, joint]
    terms = np.column_stack([load, np.abs(load) * np.sign(motion.qd[:, joint]), *own])
    return float(nnls(terms, motion.torque[:, joint])[1] / np.sqrt(len(load)))
