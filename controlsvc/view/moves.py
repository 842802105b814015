"""The slow moves that buttons begin: a jog's one step, and the way to the home or the rest pose."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np

from controlsvc.client.arm import Arm
from controlsvc.errors import InvalidInput
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State
from controlsvc.turns import nearest_turn

STEPS = (1, 0.2), (10, 1.0), (50, 5.0)  # [mm, °]
JOG_SPEED, JOG_TURN_RATE = 0.1, 0.25  # [m/s] of a tool or a slide; [rad/s] of a joint
HOME_TURN_RATE = 0.4  # [rad/s]
_SPEED_SHARE = 0.3  # of a joint's limit, at the most


class Jog(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """One step. `axis` is a joint of the group, or else one of x, y, z and the turns about them."""

    group: str = ""
    axes: Literal["joint", "base", "tool"]
    axis: Annotated[int, msgspec.Meta(ge=0)]
    sign: Literal[-1, 1]
    step: Annotated[int, msgspec.Meta(ge=0, lt=len(STEPS))]


def begin_jog(arm: Arm, robot: Description, state: State, jog: Jog) -> None:
    """`arm`, `robot` and `state` are the group's. A step starts from the target, so that a sag
    does not add up."""
    if jog.axis >= (len(robot.joint_names) if jog.axes == "joint" else 6):
        raise InvalidInput("The arm has no such axis. Load the page again.")
    millimetres, degrees = STEPS[jog.step]
    length, angle = jog.sign * millimetres / 1e3, jog.sign * math.radians(degrees)
    if jog.axes == "joint":
        q = (state.q if state.q_reference is None else state.q_reference).copy()
        lower, upper = robot.joint_limits.lower[jog.axis], robot.joint_limits.upper[jog.axis]
        goal = q[jog.axis] + (length if robot.prismatic[jog.axis] else angle)
        q[jog.axis] = np.clip(goal, -math.inf if lower is None else lower, upper)
        arm.move_joints(q, _speed(robot, jog.axis, JOG_TURN_RATE), wait=False)
    else:
        way = np.zeros(6)
        way[jog.axis] = length if jog.axis < 3 else angle
        step = Pose.from_rotation_vector(position=way[:3], rotation_vector=way[3:])
        arm.move_to(step, JOG_SPEED, wait=False, relative_to=jog.axes)


def begin_move_home(arm: Arm, robot: Description, state: State, rest: bool) -> None:
    """As `Arm.move_home`, which would wait. A rolling base stays."""
    if robot.rolling is not None:
        for name in robot.arms:
            begin_move_home(arm.group(name), robot.group(name), state.group(name), rest)
        return
    ends = zip(robot.joint_limits.lower, robot.joint_limits.upper, robot.prismatic, strict=True)
    continuous = [lower is None and upper is None and not slide for lower, upper, slide in ends]
    goal = nearest_turn(robot.rest if rest else robot.home, state.q, continuous)
    speed = min(_speed(robot, joint, HOME_TURN_RATE) for joint in range(len(goal)))
    arm.move_joints(goal, speed, wait=False, detour=True)


def _speed(robot: Description, joint: int, turn_rate: float) -> float:
    wanted = JOG_SPEED if robot.prismatic[joint] else turn_rate
    return min(wanted, _SPEED_SHARE * robot.joint_limits.max_velocity[joint])
