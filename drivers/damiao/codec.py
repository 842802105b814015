"""Damiao's frames, from its manuals and SDKs (enactic/damiao, dmBots/motor-control-routine)."""

import struct
from enum import IntEnum
from typing import NamedTuple

from ..family import Frame, Span

PARAMETERS = 0x7FF  # the identifier of polls and register access
READ, WRITE, SAVE, POLL = 0x33, 0x55, 0xAA, 0xCC
CLEAR, ENABLE, DISABLE, SET_ZERO = 0xFB, 0xFC, 0xFD, 0xFE
SPECIAL_PREFIX = b"\xff" * 7

DISABLED, ENABLED = 0, 1  # every other status is an error
TIMED_OUT = 0xD
ERRORS = {
    0x2: "a bad output sensor",
    0x3: "a bad output sensor calibration",
    0x4: "a bad output sensor reading",
    0x8: "over-voltage",
    0x9: "under-voltage",
    0xA: "over-current",
    0xB: "an overheated MOSFET",
    0xC: "an overheated coil",
    TIMED_OUT: "a CAN timeout",
    0xE: "overload",
}

MIT_MODE = 1
TIMEOUT_UNIT = 50e-6
STIFFNESS = Span(0.0, 500.0, 12)
DAMPING = Span(0.0, 5.0, 12)


class Register(IntEnum):
    UNDER_VOLTAGE = 0
    COIL_TEMPERATURE_LIMIT = 2
    REPLY_ID = 7
    ID = 8
    TIMEOUT = 9
    MODE = 10
    FIRMWARE = 14
    GEAR_RATIO = 20
    POSITION_RANGE = 21
    VELOCITY_RANGE = 22
    TORQUE_RANGE = 23
    OVER_VOLTAGE = 29
    BITRATE = 35
    POSITION = 80
    OUTPUT_POSITION = 81


_WHOLE_NUMBERS = (7, 8, 9, 10, 13, 14, 15, 16, 35, 36)


class Model(NamedTuple):
    position_range: float
    velocity_range: float
    torque_range: float
    gear_ratio: float
    peak_torque: float  # the torque range, where no figure is published
    firmware: str  # how its version begins, where that is known


# Where published ranges conflict these are the commonest. A start-up check reads the real ones.
MODELS = {
    "DM3507": Model(12.5, 50, 5, 7, 3, "57"),
    "DM4310": Model(12.5, 30, 10, 10, 7, "50"),
    "DM4310-48V": Model(12.5, 50, 10, 10, 7, "60"),
    "DM4340": Model(12.5, 10, 28, 40, 27, "51"),
    "DM4340-48V": Model(12.5, 20, 28, 40, 27, "61"),
    "DM6006": Model(12.5, 45, 20, 6, 11, "00"),
    "DM6248": Model(12.566, 20, 120, 48, 120, "00"),
    "DM8006": Model(12.5, 45, 40, 6, 20, "63"),
    "DM8009": Model(12.5, 45, 54, 9, 40, "64"),
    "DM10010": Model(12.5, 20, 200, 10, 200, "56"),
    "DM10010L": Model(12.5, 25, 200, 10, 200, "00"),
}


class Scales:
    """The MIT command and the state frame of a drive with these ranges."""

    def __init__(self, position: float, velocity: float, torque: float) -> None:
        self.position = Span(-position, position, 16)
        self.velocity = Span(-velocity, velocity, 12)
        self.torque = Span(-torque, torque, 12)

    def encode_command(
        self, torque: float, position: float, velocity: float, stiffness: float, damping: float
    ) -> bytes:
        word = (
            self.position.code(position) << 48
            | self.velocity.code(velocity) << 36
            | STIFFNESS.code(stiffness) << 24
            | DAMPING.code(damping) << 12
            | self.torque.code(torque)
        )
        if word >= 0xFFFF_FFFF_FFFF_FF00:  # it would read as enable, set zero or the like
            word -= 1 << 48
        return word.to_bytes(8, "big")

    def decode_command(self, data: bytes) -> tuple[float, float, float, float, float]:
        word = int.from_bytes(data, "big")
        return (
            self.torque.value(word & 0xFFF),
            self.position.value(word >> 48),
            self.velocity.value(word >> 36 & 0xFFF),
            STIFFNESS.value(word >> 24 & 0xFFF),
            DAMPING.value(word >> 12 & 0xFFF),
        )

    def decode_state(self, data: bytes) -> tuple[float, float, float]:
        """Position, velocity and torque. Byte 0 holds status and id; 6 and 7 the temperatures."""
        word = int.from_bytes(data, "big")
        position, velocity, torque = self.position, self.velocity, self.torque
        return (
            position.low + (word >> 40 & 0xFFFF) * position.step,
            velocity.low + (word >> 28 & 0xFFF) * velocity.step,
            torque.low + (word >> 16 & 0xFFF) * torque.step,
        )


def special(drive: int, action: int) -> Frame:
    return drive, SPECIAL_PREFIX + bytes([action])


def poll(drive: int) -> Frame:
    return PARAMETERS, struct.pack("<HB5x", drive, POLL)


def for_another_mode(drive: int, mode: float, data: bytes) -> Frame:
    """A command that a drive in `mode` answers with its state, and does not obey."""
    return drive + (0x100 if mode == MIT_MODE else 0), data


def save(drive: int) -> Frame:
    return PARAMETERS, struct.pack("<HBB", drive, SAVE, 1)


def read_register(drive: int, register: int) -> Frame:
    return PARAMETERS, register_data(drive, READ, register, 0)


def write_register(drive: int, register: int, value: float) -> Frame:
    return PARAMETERS, register_data(drive, WRITE, register, value)


def register_data(drive: int, action: int, register: int, value: float) -> bytes:
    """The layout of both a request and its reply."""
    return struct.pack("<HBB" + _kind(register), drive, action, register, value)


def register_value(data: bytes) -> float:
    value: float = struct.unpack_from("<" + _kind(data[3]), data, 4)[0]
    return value


def _kind(register: int) -> str:
    return "I" if register in _WHOLE_NUMBERS else "f"
