"""The slow moves that buttons begin: a jog's one step, and the way to the home or the rest pose."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np

from controlsvc.client.arm import Arm
from controlsvc.errors import InvalidInput
from controlsvc.mechanics import Model
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description, continuous_joints
from controlsvc.protocol.state import State
from controlsvc.turns import nearest_turn
from controlsvc.view.tool_steps import greatest_turn

STEPS = (1, 0.2), (10, 1.0), (50, 5.0)  # [mm, °]
JOG_SPEED, JOG_TURN_RATE = 0.1, 0.25  # [m/s] of a tool or a slide; [rad/s] of a joint
TOOL_JOG_TURN_RATE, HOME_TURN_RATE = 0.5, 0.4  # [rad/s] of the fastest joint
_TURN_FOR_EACH_METRE = 4.0  # [rad]: how the daemon gets a move's turning speed from its speed
_SPEED_SHARE = 0.3  # of a joint's limit, at the most


class Jog(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """One step. `axis` is a joint of the group, or else one of x, y, z and the turns about them."""

    group: str = ""
    axes: Literal["joint", "base", "tool"]
    axis: Annotated[int, msgspec.Meta(ge=0)]
    sign: Literal[-1, 1]
    step: Annotated[int, msgspec.Meta(ge=0, lt=len(STEPS))]


def begin_jog(arm: Arm, model: Model, robot: Description, state: State, jog: Jog) -> None:
    """`arm` is the group's, and the rest the whole robot's. A step starts from the target, so that
    a sag does not add up."""
    own = robot.by_group.get(jog.group, robot)
    if jog.axis >= (len(own.joint_names) if jog.axes == "joint" else 6):
        raise InvalidInput("The arm has no such axis. Load the page again.")
    millimetres, degrees = STEPS[jog.step]
    length, angle = jog.sign * millimetres / 1e3, jog.sign * math.radians(degrees)
    if jog.axes == "joint":
        size = length if own.prismatic[jog.axis] else angle
        _jog_joint(arm, own, state.groups.get(jog.group, state), jog.axis, size)
        return
    way = np.zeros(6)
    way[jog.axis] = length if jog.axis < 3 else angle
    turn = greatest_turn(model, robot, state, jog.group, way, jog.axes == "tool")
    metres = abs(length if jog.axis < 3 else angle / _TURN_FOR_EACH_METRE)
    speed = metres / max(metres / JOG_SPEED, turn / TOOL_JOG_TURN_RATE)
    if jog.axes == "base" and robot.rolling is not None:  # the daemon's "base" is the world
        way = np.ravel(way.reshape(2, 3) @ state.group(robot.groups[0]).pose.rotation.T)
    step = Pose.from_rotation_vector(position=way[:3], rotation_vector=way[3:])
    arm.move_to(step, speed, wait=False, relative_to=jog.axes)


def _jog_joint(arm: Arm, robot: Description, state: State, joint: int, size: float) -> None:
    # A joint that is past a limit may stay, or come back by steps. No limit is NaN, which passes.
    lower, upper = np.array([robot.joint_limits.lower, robot.joint_limits.upper], float)
    lower, upper = np.minimum(lower, state.q), np.maximum(upper, state.q)
    q = np.fmin(np.fmax(state.q if state.q_reference is None else state.q_reference, lower), upper)
    q[joint] = np.fmin(np.fmax(q[joint] + size, lower[joint]), upper[joint])
    arm.move_joints(q, _speed(robot, joint, JOG_TURN_RATE), wait=False)


def begin_move_home(arm: Arm, robot: Description, state: State, rest: bool) -> None:
    """As `Arm.move_home`, which would wait. A rolling base stays."""
    if robot.rolling is not None:
        for name in robot.arms:
            begin_move_home(arm.group(name), robot.group(name), state.group(name), rest)
        return
    goal = nearest_turn(robot.rest if rest else robot.home, state.q, continuous_joints(robot))
    speed = min(_speed(robot, joint, HOME_TURN_RATE) for joint in range(len(goal)))
    arm.move_joints(goal, speed, wait=False, detour=True)


def _speed(robot: Description, joint: int, turn_rate: float) -> float:
    wanted = JOG_SPEED if robot.prismatic[joint] else turn_rate
    return min(wanted, _SPEED_SHARE * robot.joint_limits.max_velocity[joint])
