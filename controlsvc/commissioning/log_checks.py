"""Refuses a log whose units are wrong, or whose motion shows too little, before it is fitted."""

import math
from dataclasses import replace

import numpy as np

from controlsvc.commissioning.excitation import Leg
from controlsvc.commissioning.fitting import slips_both_ways
from controlsvc.commissioning.logs import Log
from controlsvc.commissioning.shafts import joint_units
from controlsvc.commissioning.smoothing import LEAST_POINTS, SLIP_SPEED, Motion
from controlsvc.commissioning.workspace import bears_weight
from controlsvc.config.schema import Joint, Robot
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array

LONGEST_INTERVAL_S = 0.21
LEAST_TRAVEL = 0.3  # [rad]

_BEYOND_LIMITS = 0.5  # [rad]: another controller may have allowed this much more
_FASTEST = 15.0  # [rad/s], unless the joint's max_velocity says more
_STRONGEST = 5.0  # times max_torque, which is often kept well below what the drive can do
_SPEED_SPAN_S, _GLITCHES = 0.05, 10  # so that neither jitter nor a stray reading is a speed
_LONGEST_LOG_S = 1e8


def usual_interval(readings: Leg) -> float:
    """[s] between readings while the arm moves: half of the way is gone in shorter steps."""
    steps = np.diff(readings.time)
    way = np.abs(np.diff(readings.q, axis=0)).max(axis=1) + 1e-12
    # Neither a gap, across which the arm may go anywhere, nor a repeated stamp counts.
    usual = (steps > 0) & (steps <= LONGEST_INTERVAL_S)
    if usual.sum() <= 0.5 * (steps > 0).sum():
        return float(np.median(steps[steps > 0])) if steps.any() else np.inf
    order = np.argsort(steps[usual])
    gone = np.cumsum(way[usual][order])
    return float(steps[usual][order][np.searchsorted(gone, gone[-1] / 2)])


def checked_readings(robot: Robot, log: Log) -> Leg:
    """With the continuous joints unwrapped. Raises InvalidInput for units that cannot be SI."""
    readings = log.readings
    for joint, unit, q, torque in zip(
        robot.joints, joint_units(robot), readings.q.T, readings.torque.T, strict=True
    ):
        if complaint := _of_positions(joint, unit, readings.time, q) or _of_torques(joint, torque):
            raise InvalidInput(f"In {log.name}, {shown(joint.name)} {complaint}", code="bad_log")
    interval = usual_interval(readings)
    if interval > LONGEST_INTERVAL_S or readings.time[-1] > _LONGEST_LOG_S:
        raise InvalidInput(
            f"In {log.name}, time runs for {readings.time[-1]:.3g} in steps of about "
            f"{interval:.3g}. It must be in seconds, not milliseconds or less, with all its "
            "decimals, and with 5 readings a second or more.",
            code="bad_log",
        )
    continuous = robot.per_joint("continuous") > 0
    q, link_q = np.where(continuous, np.unwrap(readings.q, axis=0), readings.q), readings.link_q
    if link_q is not None:  # in the turn that q is in
        link_q = np.where(continuous, q + (link_q - q + np.pi) % math.tau - np.pi, link_q)
        apart = np.abs(np.nan_to_num(link_q - q)).max(axis=0) > _BEYOND_LIMITS * joint_units(robot)
        if apart.any():
            raise InvalidInput(
                f"In {log.name}, link_q of {shown(robot.joint_names[apart.argmax()])} is far from "
                "its q. Give both in SI at the joint, with the same zero and sign.",
                code="bad_log",
            )
    return replace(readings, q=q, link_q=link_q)


def _of_positions(joint: Joint, unit: float, time: Array, q: Array) -> str:
    si, slip = ("m", "millimetres") if joint.prismatic else ("rad", "degrees")
    worst = q[np.argmax(np.maximum(joint.lower - q, q - joint.upper))]
    margin = _BEYOND_LIMITS * unit
    if not joint.lower - margin <= worst <= joint.upper + margin or np.abs(q).max() > 1e9:
        return (
            f"reaches {worst:.4g}, and its limits are {joint.lower:.3g} to {joint.upper:.3g} {si}. "
            f"Give positions in {si}, not {slip}, at the joint, and with the URDF's zero and sign."
        )
    if joint.continuous and np.abs(q).max() < 1.1 * math.tau:
        q = np.unwrap(q)
    later = np.searchsorted(time, time + _SPEED_SPAN_S, side="right")
    later = later[later < len(time)]
    speeds = np.abs(q[later] - q[: len(later)]) / (time[later] - time[: len(later)])
    speed = np.sort(speeds)[:-_GLITCHES].max(initial=0)
    if speed > max(_FASTEST * unit, 2 * joint.max_velocity):
        return (
            f"moves at {speed:.3g} {si}/s. Give positions in {si}, not {slip}, at the joint; and "
            "time in seconds."
        )
    return ""


def _of_torques(joint: Joint, torque: Array) -> str:
    most = np.abs(torque).max()
    if most > 1e9 or np.quantile(np.abs(torque), 0.999) > _STRONGEST * joint.max_torque:
        return (
            f"has a torque of {most:.3g}, and its max_torque is {joint.max_torque:.3g}. Give "
            f"torques in {'N' if joint.prismatic else 'N m'} at the joint, not as currents or "
            "thousandths."
        )
    return ""


def check_excitation(robot: Robot, name: str, motion: Motion, shared: int) -> None:
    """Raise InvalidInput unless each joint that bears weight moves far enough, both ways."""
    if not len(motion.time):
        raise InvalidInput(
            f"In {name}, no joint moves at over {SLIP_SPEED} rad/s for a quarter of a second "
            "without a gap. Log moves of the arm, with time in seconds, not milliseconds.",
            code="no_motion",
        )
    units, both_ways, lacks = joint_units(robot), slips_both_ways(motion), {}
    for index, joint in list(enumerate(robot.joints))[shared:]:
        travel = np.ptp(motion.q[:, index])
        least = min(LEAST_TRAVEL * units[index], (joint.upper - joint.lower) / 3)
        if travel < least:
            lacks[index] = f"moves by {travel:.2g}, under {least:.2g}"
        elif not both_ways[index]:
            lacks[index] = f"moves steadily for under {LEAST_POINTS / 25:g} s one way or the other"
        elif not np.ptp(motion.torque[:, index]):
            raise InvalidInput(
                f"In {name}, the torque of {shown(joint.name)} never changes. Log what its drive "
                "measures.",
                code="bad_log",
            )
    if bears_weight(robot)[list(lacks)].any() or len(lacks) == len(robot.joints) - shared:
        found = "; ".join(f"{shown(robot.joint_names[i])} {lack}" for i, lack in lacks.items())
        raise InvalidInput(
            f"{name} shows too little to tell weight from friction: {found}. Log a minute in "
            "which each joint goes to and fro by a radian, at several speeds.",
            code="no_motion",
        )
