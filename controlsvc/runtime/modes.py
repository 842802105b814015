"""Which event may lead from which mode to which. Whatever the table lacks is refused."""

from enum import IntEnum, auto

from controlsvc.errors import Refused
from controlsvc.names import Mode


class Event(IntEnum):  # which hashes as fast as a number does
    ENABLE = auto()
    POWERED = auto()  # every drive is on
    CARTESIAN = auto()
    JOINT = auto()
    FREEDRIVE = auto()
    TORQUE = auto()
    GRIP = auto()
    ASSIST = auto()  # an extra torque
    TUNE = auto()  # a law, a gain, the payload or gravity
    RETOOL = auto()  # under way, it would change what the setpoints mean
    HALT = auto()  # a stop, or the end of a move, a stream or a lease
    FAULT = auto()
    CLEAR = auto()
    CLEARED = auto()
    LOWER = auto()
    OFF = auto()


_MOVABLE = (Mode.HOLD, Mode.CARTESIAN, Mode.JOINT, Mode.FREEDRIVE, Mode.TORQUE)
_EVERY = tuple(Mode)
_SAME = None

# Each event's rules: the modes that allow it, and where it leads.
_RULES: dict[Event, tuple[tuple[tuple[Mode, ...], Mode | None], ...]] = {
    Event.ENABLE: (((Mode.DISABLED, *_MOVABLE), _SAME),),
    Event.POWERED: (((Mode.DISABLED,), Mode.HOLD),),
    Event.CARTESIAN: ((_MOVABLE, Mode.CARTESIAN),),
    Event.JOINT: ((_MOVABLE, Mode.JOINT),),
    Event.FREEDRIVE: ((_MOVABLE, Mode.FREEDRIVE),),
    Event.TORQUE: ((_MOVABLE, Mode.TORQUE),),
    Event.GRIP: ((_MOVABLE, _SAME),),
    Event.ASSIST: ((_MOVABLE, _SAME),),
    Event.TUNE: (((Mode.DISABLED, Mode.FAULT, *_MOVABLE), _SAME),),
    Event.RETOOL: (((Mode.DISABLED, Mode.FAULT, Mode.HOLD, Mode.FREEDRIVE), _SAME),),
    Event.HALT: ((_MOVABLE, Mode.HOLD), ((Mode.DISABLED, Mode.FAULT, Mode.LOWERING), _SAME)),
    Event.FAULT: ((_EVERY, Mode.FAULT),),
    Event.CLEAR: ((_EVERY, _SAME),),
    Event.CLEARED: (((Mode.FAULT,), Mode.HOLD),),
    Event.LOWER: ((_MOVABLE, Mode.LOWERING), ((Mode.FAULT, Mode.LOWERING), _SAME)),
    Event.OFF: (((Mode.DISABLED, Mode.LOWERING, *_MOVABLE), Mode.DISABLED), ((Mode.FAULT,), _SAME)),
}

TRANSITIONS: dict[tuple[Mode, Event], Mode] = {
    (mode, event): mode if result is _SAME else result
    for event, rules in _RULES.items()
    for modes, result in rules
    for mode in modes
}

_REMEDIES = {
    Mode.DISABLED: "Send enable first.",
    Mode.FAULT: "Mend the fault's cause, then send clear_fault and enable.",
    Mode.LOWERING: "Wait until it is down and disabled.",
}


def next_mode(mode: Mode, event: Event) -> Mode:
    """Where `event` leads from `mode`, or Refused with the way there."""
    result = TRANSITIONS.get((mode, event))
    if result is None:
        remedy = _REMEDIES.get(mode, "Wait until the arm holds, or send stop and enable.")
        raise Refused(
            f"This command is not taken in mode {mode.name.lower()}. {remedy}", code="wrong_mode"
        )
    return result
