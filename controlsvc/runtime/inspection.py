"""Checks a trajectory against the limits, a few points at a time, before any of it is run."""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.algebra import to_task
from controlsvc.control.dynamics import frame_jacobian, is_closed, try_posture
from controlsvc.control.references.trajectory import GRID, LOOKAHEAD, sample_path
from controlsvc.control.walls import wall_beyond
from controlsvc.jit import kernel
from controlsvc.layout import GROUPS, JOINTS, Layout, PerJoint, Rows
from controlsvc.mechanics.kinematics import frame_pose
from controlsvc.mechanics.vectors import norm
from controlsvc.pose import Array
from controlsvc.runtime.core import Core

_MOST_SAMPLES = 256  # instants in one call
_CLOSING_COST = 8  # such instants, for one at which loops must be closed
# A path that was timed right at a limit passes, though it was rounded and is interpolated.
_ROUNDING, _SPEED_SLACK, _ACCELERATION_SLACK = 0.001, 1.01, 1.25  # [rad]; of the limits
_EASY_ACCELERATION = 1.1


class Objection(IntEnum):
    NONE = 0
    POSITION = 1
    VELOCITY = 2
    ACCELERATION = 3
    TOOL_SPEED = 4
    TOOL_TURNING = 5
    WALL = 6
    LOOP_OPEN = 7


class Inspection(Layout):
    """Joint arrays are the trajectory's columns."""

    joints: int
    lower: PerJoint
    upper: PerJoint
    max_velocity: PerJoint
    easy_velocity: PerJoint  # that a reference may have
    max_acceleration: PerJoint
    groups: int  # a bit for each that moves
    tool_limits: Annotated[Array, GROUPS, 2]
    columns: Annotated[NDArray[np.int64], JOINTS]  # of each of the robot's joints, or -1
    haste: float  # by how much it must be slowed to be a reference, if that is above 1
    # The first thing that is wrong.
    objection: Objection
    point: int
    owner: int  # a column, or a group
    value: float  # or the wall
    limit: float
    # Scratch.
    state: Annotated[Array, 4, JOINTS]
    q: PerJoint
    qd: PerJoint
    jacobian: Annotated[Array, 6, JOINTS]


@kernel
def inspect_points(inspections: Rows[Inspection], points: Array, first: int) -> None:
    """The points from `first` on, each by itself, so that one which is astray is named."""
    check = inspections[0]
    for k in range(first, len(points)):
        here, before = points[k], points[max(k - 1, 0)]
        for i in range(check.joints):
            _within(check, k, i, here[1 + i])
            travel, seconds = abs(here[1 + i] - before[1 + i]), here[0] - before[0]
            if travel > _SPEED_SLACK * check.max_velocity[i] * seconds + _ROUNDING:
                _object(check, Objection.VELOCITY, k, i, travel / seconds, check.max_velocity[i])


@kernel
def inspect_motion(
    inspections: Rows[Inspection], cores: Rows[Core], points: Array, first: int, end: int
) -> None:
    """The motion from these points to their next, as it would be run."""
    check, core, most = inspections[0], cores[0], _MOST_SAMPLES
    for t in range(core.tree_count):
        most = _MOST_SAMPLES // _CLOSING_COST if is_closed(core.trees[t].dynamics) else most
    for k in range(first, end):
        span = points[min(k + 1, len(points) - 1), 0] - points[k, 0]
        samples = max(min(math.ceil(span / GRID), most // (end - first)), 1)
        for side in range(2 if span > LOOKAHEAD else 0):  # a cubic accelerates most beside its ends
            cell = math.floor((points[k + side, 0] + (0.5 - side) * LOOKAHEAD) / GRID + 0.5)
            sample_path(points, check.joints, cell * GRID, check.state)
            _inspect_joints(check, k + side)
        for sample in range(samples):
            point = k + (2 * sample > samples)
            sample_path(points, check.joints, points[k, 0] + span * sample / samples, check.state)
            _inspect_joints(check, point)
            for t in range(core.tree_count):
                for g in range(core.trees[t].first_group, core.trees[t].end_group):
                    if check.groups >> g & 1:
                        _inspect_tool(check, core, t, g, point)


@kernel
def _inspect_joints(check: Inspection, point: int) -> None:
    for i in range(check.joints):
        speed, acceleration = abs(check.state[1, i]), abs(check.state[2, i])
        _within(check, point, i, check.state[0, i])
        hurry = math.sqrt(acceleration / (_EASY_ACCELERATION * check.max_acceleration[i]))
        check.haste = max(check.haste, speed / check.easy_velocity[i], hurry)
        if speed > _SPEED_SLACK * check.max_velocity[i]:
            _object(check, Objection.VELOCITY, point, i, speed, check.max_velocity[i])
        if acceleration > _ACCELERATION_SLACK * check.max_acceleration[i]:
            most = check.max_acceleration[i]
            _object(check, Objection.ACCELERATION, point, i, acceleration, most)


@kernel
def _inspect_tool(check: Inspection, core: Core, t: int, g: int, point: int) -> None:
    """The tree's bodies are used as scratch: the next tick places them anew."""
    dynamics, group, frame = core.trees[t].dynamics, core.groups[g], core.tasks[g].frame
    bodies, columns = dynamics.bodies[: dynamics.members], check.columns[dynamics.first :]
    for i in range(dynamics.count):
        check.q[i] = check.state[0, columns[i]] if group.spans[i] else dynamics.q[i]
        check.qd[i] = check.state[1, columns[i]] if group.spans[i] else 0.0
    if not try_posture(dynamics, check.q, bodies):
        _object(check, Objection.LOOP_OPEN, point, g, 0.0, 0.0)
    frame_jacobian(dynamics, frame, True, check.jacobian)
    twist = to_task(check.jacobian, check.qd, dynamics.count)
    for part in range(2):
        speed, most = norm(twist[part]), check.tool_limits[g, part]
        check.haste = max(check.haste, speed / group.tuning.speed[part])
        if speed > _SPEED_SLACK * most:
            kind = Objection.TOOL_TURNING if part else Objection.TOOL_SPEED
            _object(check, kind, point, g, speed, most)
    wall = wall_beyond(group.walls, frame_pose(bodies, frame)[0])
    if wall >= 0:
        _object(check, Objection.WALL, point, g, float(wall), 0.0)


@kernel
def _within(check: Inspection, point: int, i: int, q: float) -> None:
    if not check.lower[i] - _ROUNDING <= q <= check.upper[i] + _ROUNDING:
        _object(check, Objection.POSITION, point, i, q, 0.0)


@kernel
def _object(
    check: Inspection, objection: Objection, point: int, owner: int, value: float, limit: float
) -> None:
    if check.objection == Objection.NONE:
        check.objection, check.point, check.owner = objection, point, owner
        check.value, check.limit = value, limit
