"""What a force sensor carries, and its offsets, from its readings in a few still poses."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.spatial.transform import Rotation

from controlsvc.config.schema import Robot
from controlsvc.pose import Array, Pose
from controlsvc.robot import build_model

_LEAST_TILT = 0.15  # of gravity: how far it must swing in the sensor's axes, RMS
_MISFIT, _MISFIT_SHARE = 0.25, 0.02  # [N] RMS that a fit may leave, and of the weight besides
_WEIGHTLESS = 0.02  # [kg]: so little has no centre that could be found
_LEVER = 0.1  # [m], to compare moments with forces


class StillPose(NamedTuple):
    time: float
    q: Array  # (n,)
    reading: Array  # (6,), the mean


class SensorFit(msgspec.Struct, frozen=True, kw_only=True):
    """The first three are the keys of `[sensors.NAME]`."""

    mass_kg: float
    center_m: list[float]
    offsets: list[float]  # at the last pose
    misfit_n: float  # RMS, of each pose's force from a fit to the others
    objections: list[str]


def fit_sensor(arm: Robot, poses: Sequence[StillPose]) -> SensorFit:
    """For `arm`, one group alone, with its file's payload in hand.

    Readings are linear in the mass, mass times centre, the offsets and a steady drift of those.
    """
    (sensor,), model, payload = (
        arm.settings.sensors.values(),
        build_model(arm),
        arm.settings.payload,
    )
    frames = [model.pose(pose.q, sensor.frame) @ sensor.pose for pose in poses]
    gravity = np.array([arm.settings.gravity @ frame.rotation for frame in frames])
    readings = np.array([pose.reading for pose in poses])
    ages = np.array([pose.time - poses[-1].time for pose in poses])
    rows = np.array([_rows(sensor.sign * g, age) for g, age in zip(gravity, ages, strict=True)])
    found = _solve(rows, readings)
    misses = np.array(
        [
            readings[i] - rows[i] @ _solve(np.delete(rows, i, 0), np.delete(readings, i, 0))
            for i in range(len(poses))
        ]
    )
    misfit = _rms(misses[:, :3])
    allowed = _MISFIT + _MISFIT_SHARE * abs(found[0]) * _rms(gravity)
    flange = frames[0].inverse() @ model.pose(poses[0].q, arm.settings.tool)
    held = (flange @ Pose(position=payload.center_m)).position
    mass, moment = found[0] - payload.mass_kg, found[1:4] - payload.mass_kg * held
    objections = []
    if _rms(gravity - gravity.mean(axis=0)) <= _LEAST_TILT * _rms(gravity):
        objections.append(
            "The tool hardly tilted, so its weight cannot be told from the offsets. Give a larger "
            "--span; if it cannot tilt, `tare` is enough."
        )
    elif misfit > allowed or found[0] < -_WEIGHTLESS:
        objections.append(_wrong_axes(arm, gravity, readings[:, :3], misfit, allowed))
    elif _rms(misses[:, 3:]) > _LEVER * allowed:
        objections.append(
            "The moments do not fit a rigid tool. Check that nothing is loose, and that no cable "
            "pulls on it."
        )
    elif mass < -_WEIGHTLESS:
        objections.append(
            f"The sensor carries {found[0]:.3f} kg, less than the payload of {payload.mass_kg:g} "
            "kg in the robot file. Correct [payload], or put the load in the hand."
        )
    return SensorFit(
        mass_kg=round(max(float(mass), 0.0), 4),
        center_m=_rounded(moment / mass if mass > _WEIGHTLESS else np.zeros(3)),
        offsets=_rounded(found[4:10]),
        misfit_n=misfit,
        objections=objections,
    )


def _rows(gravity: Array, age: float) -> Array:
    """(6, 16): a reading for each unit of the unknowns."""
    weight = np.zeros((6, 4))
    weight[:3, 0], weight[3:, 1:] = gravity, np.cross(np.eye(3), gravity).T
    return np.hstack((weight, np.eye(6), age * np.eye(6)))


def _solve(rows: Array, readings: Array) -> Array:
    return np.asarray(np.linalg.lstsq(np.concatenate(rows), readings.ravel())[0], np.float64)


def _wrong_axes(arm: Robot, gravity: Array, forces: Array, misfit: float, allowed: float) -> str:
    """Name the sign and the axes that would fit, if any do."""
    (sensor,) = arm.settings.sensors.values()
    gravity, forces = gravity - gravity.mean(axis=0), forces - forces.mean(axis=0)
    mass, fits = _rms(forces) / _rms(gravity), []
    for sign in 1, -1:
        turn = Rotation.align_vectors(gravity, sign * forces)[0]
        fits.append((_rms(mass * gravity - turn.apply(sign * forces)), sign, turn))
    left, sign, turn = min(fits, key=lambda fit: fit[0])
    if left > allowed:
        return (
            f"No weight explains the readings: they miss by {misfit:.2f} N. Check that the tool "
            "touches nothing, that no cable pulls on it, and the joints' zeros."
        )
    quaternion = (Rotation.from_quat(sensor.quat_xyzw) * turn).as_quat(canonical=True)
    return (
        "The sensor's axes or sign are not those of the robot file. The readings fit about sign = "
        f"{sign} and quat_xyzw = {(quaternion.round(2) + 0.0).tolist()}. Check that against its "
        "drawing, correct the file, and start the daemon again."
    )


def _rms(vectors: Array) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))


def _rounded(values: Array) -> list[float]:
    return [round(value, 4) + 0.0 for value in values.tolist()]
