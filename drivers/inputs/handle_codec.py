"""The CAN frames of i2rt's teaching handle, from i2rt-robotics/i2rt at 5d47b35 (MIT).

A request is a device number, a command and its arguments. A report has an identifier of its own;
any other answer has the request's, and the command with its high bit set.
"""

import math
import struct
from typing import NamedTuple

from ..bus.wire import Frame

REQUEST, REPORT, EVENT, JOYSTICK = 0x50E, 0x50F, 0x510, 0x511
EVERY_DEVICE, ANSWER = 0xFF, 0x80
SET_REPORT_RATE, POLL, VERSION, SET_SAMPLE_RATE, READ_STORED = 0x01, 0x02, 0x03, 0x04, 0x07
RAD_A_COUNT = math.tau / 4096
REPORT_DATA = struct.Struct(">BhhB")  # device, position, velocity and digital inputs
UNWRITTEN = 0xFF  # in the high byte of a stored rate, which then has only its low one


class Rate(NamedTuple):
    """A stored setting [Hz]."""

    name: str
    command: int  # that stores it
    high: int  # where its two bytes are stored
    low: int


REPORT_RATE = Rate("report frequency", SET_REPORT_RATE, 28, 25)
SAMPLE_RATE = Rate("ADC frequency", SET_SAMPLE_RATE, 27, 8)


def request(command: int, *arguments: int) -> Frame:
    return REQUEST, bytes([EVERY_DEVICE, command, *arguments])


def decode_report(data: bytes) -> tuple[float, int] | None:
    """The trigger's angle [rad], and the two buttons as bits 0 and 1."""
    if len(data) != REPORT_DATA.size:
        return None
    _, position, _, inputs = REPORT_DATA.unpack(data)
    return position * RAD_A_COUNT, inputs & 0b11
