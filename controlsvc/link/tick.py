"""The fixed-size record that every tick leaves: its inputs, its outputs and the state."""

from enum import IntEnum
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.driver import DriveCommand, Sample
from controlsvc.layout import (
    ADDED,
    GROUPS,
    INPUTS,
    JOINTS,
    SENSORS,
    Array2,
    Array3,
    Int32,
    Layout,
    Rows,
    Size,
)
from controlsvc.link.faults import FaultCode
from controlsvc.names import Hold, Limit, Mode, Phase
from controlsvc.pose import Array
from controlsvc.protocol.state import GroupFigures, RobotFigures

ActiveLimits: TypeAlias = Annotated[NDArray[np.uint32], len(Limit)]
"""By Limit: a bit for each of the robot's joints, or of its groups, at which that limit acts."""

Parts: TypeAlias = Annotated[NDArray[np.int16], 2]
"""Two things that can collide, as config/parts.py numbers them."""


class MoveStatus(IntEnum):
    """Only ever appended to, like Cause."""

    NONE = 0
    MOVING = 1
    ARRIVED = 2
    CONTACT = 3  # a guarded move met its force, as it was meant to
    REPLACED = 4
    STOPPED = 5
    FAULTED = 6
    TIMED_OUT = 7
    BLOCKED = 8  # by a limit, the arm's reach or an obstacle
    SLIPPED = 9  # the object that was being moved


class Cause(IntEnum):
    """Why a move was blocked."""

    NONE = 0
    REACH = 1
    LIMIT = 2
    FRICTION = 3
    LOAD = 4
    OBSTACLE = 5
    NO_WAY = 6  # that a detour has found
    # Of a weighing.
    HELD = 7
    UNSTEADY = 8
    SLOW_LOOP = 9
    TOO_HEAVY = 10


class FaultRecord(Layout):
    code: FaultCode
    joint: Int32  # -1 where no one joint is at fault
    group: Int32  # likewise, for a fault of a tool
    value: float
    limit: float
    time: float
    count: int  # of faults since the start, so that a gap in the records hides none


class MoveRecord(Layout):
    id: int  # the number of the request that began it
    status: Annotated[MoveStatus, np.int64]
    progress: float  # 0 to 1 of the planned time
    stop_force: float  # [N] that a guarded move can resolve, and stops at; else 0
    # Of a move that was blocked.
    short: Array2  # [m, rad] of the tool from its goal
    cause: Cause
    limit: Limit  # if that is the cause
    joint: int  # at that limit, or that sticks; -1 for none
    load: float  # [N] on the tool
    parts: Parts  # if the limit is their clearance


class Clearance(Layout):
    """The least between any two shapes that are checked."""

    distance: float  # infinite without any
    parts: Parts
    points: Annotated[Array, 2, 3]


class CouplingRecord(Layout):
    """Of a leader and of its follower alike."""

    phase: Phase
    leader: Int32  # a group; or, counted on from the last of those, an input
    follower: Int32
    feedback: float
    scale: float  # 0 from joint to joint
    gap: float  # [rad] by which the furthest joint is from where it is, or would be, asked to be


class RollingRecord(Layout):
    """Of a rolling base. Its motors follow the joints in the sample and the command."""

    odometry: Array3  # x, y and yaw
    twist: Array3  # in its own axes
    slip: float  # [m] lately, of the wheel that agrees least with the others
    followed: Int32  # the group whose tool it follows; 0, its own, for none
    braked: bool  # its wheels are only damped
    coasting: bool  # and they still turn


class GroupRecord(GroupFigures):
    coupling: CouplingRecord
    limits: ActiveLimits
    move: MoveRecord
    kept_apart: Annotated[NDArray[np.int16], 4, 2]  # Parts, at Limit.CLEARANCE; the rest are -1


class TaskRecord(Layout):
    """Of an added task."""

    frame: GroupRecord  # only its motion, mode, move and limits
    id: int  # the number of the request that added it; 0 where there is none
    groups: Annotated[NDArray[np.int64], 2]  # the link's, twice; or the two that hold the object
    link: Annotated[NDArray[np.uint8], 64]  # its name, in UTF-8
    # Of a grasp.
    hold: Hold
    width: float
    squeeze: float


class Tick(RobotFigures):
    """`time`, `missed_ticks`, `sample` and the requests up to `last_request` decide all else.

    But `lateness` and `compute_time` are written by the loop around the tick, and never read.
    """

    sample: Sample
    command: DriveCommand
    mode: Mode  # that of a group that moves, if one does
    finished: bool  # a shutdown is complete and the loop may exit
    limits: ActiveLimits
    fault: FaultRecord
    clearance: Clearance
    rolling: RollingRecord
    added: Annotated[Rows[TaskRecord], ADDED]
    groups: Annotated[Rows[GroupRecord], GROUPS]  # last, so that those not in use need not be sent


TICK = Tick.dtype


def sizes_of(robot: Robot) -> dict[Size, int]:
    devices = {SENSORS: len(robot.settings.sensors), INPUTS: len(robot.inputs)}
    return {JOINTS: len(robot.joints), GROUPS: len(robot.groups)} | devices


def used_bytes(robot: Robot) -> int:
    """How much of a record's beginning `robot` fills. The rest stays zero."""
    return TICK.itemsize - (GROUPS.capacity - len(robot.groups)) * GroupRecord.dtype.itemsize
