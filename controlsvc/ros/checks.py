"""What a command from ROS must meet before the daemon sees it. Each raises InvalidInput."""

import math

import numpy as np

from controlsvc.errors import InvalidInput
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.protocol.description import Description, GripperLimits
from controlsvc.ros.messages import JointTrajectory, seconds_of
from controlsvc.ros.node import Received
from controlsvc.ros.robot import GripperJoint
from controlsvc.text import bare

MAX_AGE_S = 0.5  # of any command, and how far ahead a setpoint's stamp may be
MAX_START_DELAY_S = 2.0
NEAR_JOINT_RAD, NEAR_JOINT_M = 0.1, 0.02
NEAR_TOOL_M, NEAR_TOOL_RAD = 0.05, 0.3
LEAP = 5.0  # times those: how far a later setpoint may be from the one before
_BEYOND_GRIPPER = 0.1  # of its range; further out, a position is taken for another unit
_BEYOND_SPEED = 2.0  # times the tool's limit; so is a faster twist
_SAME_WIDTH_M = 0.001


def lead_of(received: Received, most: float = MAX_AGE_S) -> float:
    """[s] that a command's stamp is ahead, up to `most`. A stamp of zero means "as it is sent"."""
    stamp = seconds_of(received.message.header.stamp)
    lead = (stamp or received.sent) - received.taken
    if not -MAX_AGE_S <= lead <= most:
        what = "header.stamp is" if stamp else "It has no stamp, and was sent"
        raise InvalidInput(
            f"{what} {abs(lead):.3f} s {'ahead' if lead > 0 else 'ago'}; {MAX_AGE_S:g} s ago to "
            f"{most:g} s ahead is taken. Stamp it as you send it, without use_sim_time, and keep "
            "the machines' clocks in step.",
            code="bad_time",
        )
    return max(lead, 0.0) if stamp else 0.0


def check_joints_near(goal: Array, q: Array, robot: Description, first: bool) -> None:
    """`q` is where the joints are for a `first` setpoint, and otherwise the setpoint before."""
    for name, slides, wanted, was in zip(robot.joint_names, robot.prismatic, goal, q, strict=True):
        most, unit = (NEAR_JOINT_M, "m") if slides else (NEAR_JOINT_RAD, "rad")
        most *= 1.0 if first else LEAP
        if not abs(wanted - was) <= most:
            found = f"It has {bare(name)} at {wanted:.4g}, which is far from {was:.4g}"
            raise _too_far(found, f"{most:g} {unit}", "robot_joint_states", first)


def check_tool_near(goal: Pose, tool: Pose, first: bool) -> None:
    """Likewise."""
    distance, angle = goal.distance_to(tool), goal.angle_to(tool)
    most_m, most_rad = (near * (1.0 if first else LEAP) for near in (NEAR_TOOL_M, NEAR_TOOL_RAD))
    if not (distance <= most_m and angle <= most_rad):
        found = f"It is {distance:.3g} m and {angle:.3g} rad away"
        raise _too_far(found, f"{most_m:g} m and {most_rad:g} rad", "tool_pose", first)


def _too_far(found: str, limit: str, topic: str, first: bool) -> InvalidInput:
    if first:
        rule = f"A stream must begin within {limit} of the arm: begin from {topic}."
    else:
        rule = f"A setpoint must be within {limit} of the one before: send the way there."
    return InvalidInput(f"{found}. {rule}", code="wrong_start")


def width_of(name: str, position: float, joint: GripperJoint, limits: GripperLimits) -> float:
    """[m], of a gripper whose `joint` is at `position`."""
    share = (position - joint.shut) / (joint.wide - joint.shut)
    if not -_BEYOND_GRIPPER <= share <= 1 + _BEYOND_GRIPPER:
        raise InvalidInput(
            f"It has {bare(name)} at {position:.4g}. Keep it between {joint.shut:.4g}, which is "
            f"shut, and {joint.wide:.4g}.",
            code="outside_limits",
        )
    return limits.min_width_m + min(max(share, 0.0), 1.0) * (
        limits.max_width_m - limits.min_width_m
    )


def check_same_width(name: str, width: float, other: float) -> None:
    """A state that is sent back with only one of the two changed must not seem to be obeyed."""
    if abs(width - other) > _SAME_WIDTH_M:
        raise InvalidInput(
            f"{bare(name)} asks for a width of {width:.4g} m, and another joint of that gripper "
            f"for {other:.4g} m. Name either its fingers or its width.",
            code="bad_joints",
        )


def check_speed(twist: Array, robot: Description) -> None:
    """The daemon would take any twist, and go as fast as it may."""
    for name, part, unit in ("linear", twist[:3], "m"), ("angular", twist[3:], "rad"):
        speed, most = math.hypot(*part), robot.limits[f"tool_speed_{unit}_s"]
        if speed > _BEYOND_SPEED * most:
            raise InvalidInput(
                f"twist.{name} is {speed:.4g} {unit}/s, and the tool's limit is {most:g}. "
                "Send m/s and rad/s.",
                code="too_fast",
            )


def path_of(
    trajectory: JointTrajectory, columns: list[int], start: Array
) -> tuple[Array, Array, Array | None]:
    """Times, positions and velocities, with the joints of `columns`.

    As in ROS, a first point that is due later is reached from the positions `start`.
    """
    points, count = trajectory.points, len(trajectory.joint_names)
    times = np.array([seconds_of(point.time_from_start) for point in points])

    def table(field: str) -> Array:
        rows = (getattr(point, field) for point in points)
        checked = [as_vector(f"points[{i}].{field}", row, count) for i, row in enumerate(rows)]
        return np.array(checked)[:, columns]

    qs = table("positions")
    qds = table("velocities") if any(point.velocities for point in points) else None
    if times[0] > 0:
        times, qs = np.append(0.0, times), np.vstack([start, qs])
        qds = None if qds is None else np.vstack([np.zeros_like(start), qds])
    return times, qs, qds
