"""What the robot does about faults: a function of those that are latched, and of nothing else."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from controlsvc.control.group import Gains
from controlsvc.link.faults import FaultCode

_HOLD_BEFORE_LOWERING = 2.0  # [s] for bystanders to see the fault


class Reaction(Enum):
    """What the arm does while a fault is latched. The value's first part ranks how grave it is."""

    HOLD = 1, "brake and hold"
    YIELD = 1, "hold softly"
    HOLD_REST = 2, "the joints that answer hold"
    DISTRUST = 2, "the brakes, or a hold without the reading that lies"
    LOWER = 3, "hold, lower, switch off"
    DAMP = 4, "drive-side damping only, or the brakes"

    @property
    def rank(self) -> int:
        return self.value[0]


REACTIONS = {
    FaultCode.OVERSPEED: Reaction.HOLD,
    FaultCode.MISSED_TICKS: Reaction.HOLD,
    FaultCode.INFEASIBLE_LIMITS: Reaction.HOLD,
    FaultCode.TORQUE_RATE_SATURATED: Reaction.HOLD,
    FaultCode.INTERNAL_ERROR: Reaction.HOLD,
    FaultCode.WRONG_GRAVITY: Reaction.HOLD,
    FaultCode.LEADER_SILENT: Reaction.HOLD,
    FaultCode.LEADER_JUMPED: Reaction.HOLD,
    FaultCode.COLLISION: Reaction.YIELD,
    FaultCode.SENSOR_STALE: Reaction.YIELD,
    FaultCode.SENSOR_SATURATED: Reaction.YIELD,
    FaultCode.SENSOR_INVALID: Reaction.YIELD,
    FaultCode.SENSOR_IMPLAUSIBLE: Reaction.YIELD,
    FaultCode.NOT_FINITE: Reaction.HOLD_REST,
    FaultCode.DRIVE_ERROR: Reaction.HOLD_REST,
    FaultCode.DRIVE_SILENT: Reaction.HOLD_REST,
    FaultCode.DRIVE_OFF: Reaction.HOLD_REST,
    FaultCode.WHEELS_DISAGREE: Reaction.HOLD_REST,
    FaultCode.WHEEL_STUCK: Reaction.HOLD_REST,
    FaultCode.BASE_OVERSPEED: Reaction.HOLD_REST,
    FaultCode.BAD_READING: Reaction.DISTRUST,
    FaultCode.JOINT_STUCK: Reaction.DISTRUST,
    FaultCode.ENCODER_REVERSED: Reaction.DISTRUST,
    FaultCode.OVERHEAT: Reaction.LOWER,
    FaultCode.OVERLOAD: Reaction.LOWER,
    FaultCode.RUNAWAY: Reaction.DAMP,
    FaultCode.LOOP_OPEN: Reaction.DAMP,
}


class Latched(NamedTuple):
    reaction: Reaction
    tree: int  # where its cause is; -1 for the whole robot
    time: float


class Stance(NamedTuple):
    """What one tree does: it holds its joints, unless it is `damped`."""

    gains: Gains
    damped: bool


def stance_of(latched: Sequence[Latched], tree: int) -> Stance:
    """`latched` is in the order of time. A plain hold does not stiffen a soft one.

    An arm that is sound neither sinks with one that runs away, nor sags with one that yields.
    """
    own = [fault.reaction for fault in latched if fault.tree in (tree, -1)]
    telling = [reaction for reaction in own if reaction is not Reaction.HOLD]
    soft = telling[-1:] == [Reaction.YIELD]
    return Stance(Gains.SOFT if soft else Gains.CAUTIOUS, Reaction.DAMP in own)


def wants_brakes(latched: Sequence[Latched]) -> bool:
    return any(fault.reaction in (Reaction.DAMP, Reaction.DISTRUST) for fault in latched)


def lowering_time(latched: Sequence[Latched]) -> float:
    """From when the whole robot is to be lowered."""
    hot = (fault.time for fault in latched if fault.reaction is Reaction.LOWER)
    return min(hot, default=math.inf) + _HOLD_BEFORE_LOWERING
