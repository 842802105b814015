"""The bytes of Bota's serial protocol.

Frame, status bits and commands: the maker's `rokubimini_serial` driver and
`bota_serial_example.py`, as public copies have them.
"""

import binascii
import struct
from typing import NamedTuple

from ..sensor import SensorStatus

BAUD = 460_800
SINC_STEP = 1 / 51_200  # [s] of the period, for each unit of the filter's length

HEADER = 0xAA
_BODY = struct.Struct("<H6fIf")
FRAME_SIZE = 1 + _BODY.size + 2
OVERRAN, OVER_RANGE, INVALID, RAW = 1, 2, 4, 8

CONFIGURE, RUN = b"C", b"R"
# No temperature compensation, calibrated, binary, and the fifth baud rate.
COMMUNICATION = b"c,0,1,0,4"

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Frame(NamedTuple):
    bits: int
    wrench: tuple[float, ...]  # [N, N m]
    microseconds: int
    celsius: float

    @property
    def status(self) -> SensorStatus:
        """One that overran has only skipped a measurement."""
        if self.bits & OVER_RANGE:
            return SensorStatus.SATURATED
        return SensorStatus.INVALID if self.bits & (INVALID | RAW) else SensorStatus.SOUND


def filter_command(sinc_length: int) -> bytes:
    """With no chopping, no fast mode and no FIR filter."""
    return b"f,%d,0,0,1" % sinc_length


def acknowledgement(command: bytes) -> bytes:
    return b"r,0,%c,0" % command[0]


def checksum(body: bytes) -> bytes:
    """CRC-16/X-25, low byte first. It is `crc_hqx` with every bit order turned round."""
    turned = binascii.crc_hqx(body.translate(_MIRRORED), 0xFFFF) ^ 0xFFFF
    return turned.to_bytes(2, "big").translate(_MIRRORED)


def encode(frame: Frame) -> bytes:
    body = _BODY.pack(frame.bits, *frame.wrench, frame.microseconds, frame.celsius)
    return bytes((HEADER,)) + body + checksum(body)


def last_frame(stream: bytes) -> tuple[Frame | None, bytes]:
    """The last whole frame in `stream`, and the bytes that may begin the next.

    The header's byte also occurs in data, so only the checksum tells where a frame begins.
    """
    start = len(stream) - FRAME_SIZE + 1
    while start > 0 and (start := stream.rfind(HEADER, 0, start)) >= 0:
        end = start + FRAME_SIZE
        if checksum(stream[start + 1 : end - 2]) == stream[end - 2 : end]:
            bits, *wrench, microseconds, celsius = _BODY.unpack_from(stream, start + 1)
            return Frame(bits, tuple(wrench), microseconds, celsius), stream[end:][1 - FRAME_SIZE :]
    return None, stream[1 - FRAME_SIZE :]
