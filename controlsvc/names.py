"""The names that robot files, the wire, records and kernels share.

Members are only ever appended: records store the numbers, and the wire the lower-case names.
"""

from enum import IntEnum
from typing import Literal, get_args

Axis = Literal["x", "y", "z", "rx", "ry", "rz"]
AXES: tuple[Axis, ...] = get_args(Axis)

LawName = Literal["full", "block", "impedance"]
LoopKind = Literal["ball", "revolute", "fixed"]


class Law(IntEnum):
    FULL = 0
    BLOCK = 1
    IMPEDANCE = 2


class Mode(IntEnum):
    DISABLED = 0
    HOLD = 1
    CARTESIAN = 2
    JOINT = 3
    FREEDRIVE = 4
    FAULT = 5
    LOWERING = 6
    TORQUE = 7


class Hold(IntEnum):
    """What the two tools of a grasp have between them."""

    CLOSING = 0
    HOLDING = 1
    EMPTY = 2  # they have closed as far as they may


class Phase(IntEnum):
    """Of the coupling of a leader and its follower."""

    NONE = 0
    APPROACHING = 1
    COUPLED = 2
    CLUTCHED = 3


class Kind(IntEnum):
    """Of a solid."""

    NONE = 0
    CAPSULE = 1  # or a sphere
    BOX = 2
    PLANE = 3


class Limit(IntEnum):
    """Those in JOINT_LIMITS hold for each joint; the rest for each group."""

    POSITION = 0
    VELOCITY = 1
    TORQUE = 2
    TORQUE_RATE = 3
    TOOL_SPEED = 4
    WORKSPACE = 5
    TABLE = 6
    CONTACT_FORCE = 7
    OVERLOAD = 8  # a warning: the fault is near
    SLOW_LOOP = 9  # the gains are lowered, or the drives hold
    PAYLOAD = 10  # the declared one is not felt, so the model goes without it
    REACH = 11  # the reference has gone where the arm can hardly follow
    TOO_FAST = 12  # the reference cannot keep to timed setpoints within the limits
    ACCELERATION = 13  # under a client's torque, or an obstacle's push
    CLEARANCE = 14  # told with the pair that is kept apart
    RINGING = 15  # the arm has rung, so the gains are lowered
    SINGULARITY = 16  # of a closed chain, where it could move with its motors locked


JOINT_LIMITS = (
    Limit.POSITION,
    Limit.VELOCITY,
    Limit.ACCELERATION,
    Limit.TORQUE,
    Limit.TORQUE_RATE,
    Limit.OVERLOAD,
)
