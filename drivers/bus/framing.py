"""How frames are laid out on a serial line: by slcan, by a maker's adapter, or not at all."""

import re
import struct
from typing import ClassVar

from can.util import len2dlc

from controlsvc.config.hardware import BusSettings

from .wire import EXTENDED, IDENTIFIER_BITS, REMOTE, Frame

SLCAN_BITRATES = {
    10_000: 0, 20_000: 1, 50_000: 2, 100_000: 3, 125_000: 4, 250_000: 5, 500_000: 6, 1_000_000: 8,
}  # fmt: skip


class Framing:
    """No framing: the bytes are the drives' own protocol."""

    greeting = b""  # what opens the adapter's bus

    def __init__(self) -> None:
        self.garbled = 0  # runs of bytes that were no frame
        self._pending = b""

    def encode(self, identifier: int, data: bytes) -> bytes:
        return data

    def decode(self, chunk: bytes) -> list[Frame]:
        """The frames that `chunk` completes. It may end anywhere, and hold anything."""
        return [(0, chunk)] if chunk else []


class Slcan(Framing):
    """Lines of text, the same in both directions, with the CANable 2 letters for CAN FD.

    python-can's own slcan bus waits a millisecond when idle and drains the port after every frame
    without a time limit, so the loop cannot use it.
    """

    _LINE = re.compile(
        rb"(?:([tdbr])([0-7][0-9A-Fa-f]{2})|([TDBR])([01][0-9A-Fa-f]{7}))"
        rb"([0-9A-Fa-f])((?:[0-9A-Fa-f]{2})*)"
    )
    _LONGEST = 140

    def __init__(self, bus: BusSettings) -> None:
        super().__init__()
        self._letters = "bB" if bus.data_bitrate else "tT"
        data_rate = f"Y{round(bus.data_bitrate / 1e6)}\r" if bus.data_bitrate else ""
        self.greeting = f"\rC\rS{SLCAN_BITRATES.get(bus.bitrate)}\r{data_rate}O\r".encode()

    def encode(self, identifier: int, data: bytes) -> bytes:
        letters = "rR" if identifier & REMOTE else self._letters
        number = identifier & IDENTIFIER_BITS
        head = f"{letters[1]}{number:08X}" if identifier & EXTENDED else f"{letters[0]}{number:03X}"
        return f"{head}{len2dlc(len(data)):X}{data.hex().upper()}\r".encode()

    def decode(self, chunk: bytes) -> list[Frame]:
        # An adapter answers a command with an empty line or "z", and refuses one with a bell.
        *lines, rest = (self._pending + chunk).replace(b"\a", b"?\r").split(b"\r")
        self._pending = rest[: self._LONGEST]
        frames = []
        for line in lines:
            if frame := self._parse(line):
                frames.append(frame)
            elif line not in (b"", b"z", b"Z"):
                self.garbled += 1
        return frames

    def _parse(self, line: bytes) -> Frame | None:
        match = self._LINE.fullmatch(line)
        if match is None:
            return None
        short, short_id, long, long_id, code, digits = match.groups()
        identifier = int(short_id, 16) if short else int(long_id, 16) | EXTENDED
        letter, data = (short or long).lower(), bytes.fromhex(digits.decode())
        if letter == b"r":
            return None if data else (identifier | REMOTE, b"")
        if len(data) > (8 if letter == b"t" else 64) or len2dlc(len(data)) != int(code, 16):
            return None
        return identifier, data


class _Packets(Framing):
    """Packets of one size, with no checksum: each is known by all the bytes that are fixed."""

    _PACKET: ClassVar[re.Pattern[bytes]]
    _SIZE: ClassVar[int]

    def decode(self, chunk: bytes) -> list[Frame]:
        pending, frames, end = self._pending + chunk, [], 0
        for match in self._PACKET.finditer(pending):
            self.garbled += match.start() > end
            end = match.end()
            if frame := self._parse(match[0]):
                frames.append(frame)
        self._pending = pending[max(end, len(pending) - self._SIZE + 1) :]
        return frames

    def _parse(self, packet: bytes) -> Frame | None:
        raise NotImplementedError


class DamiaoUsb(_Packets):
    """The host's end of Damiao's USB-to-CAN serial adapter."""

    _PACKET = re.compile(
        rb"\xAA(?:\x11(?:[\x00-\x08\x80-\x88].[\x00-\x07]\0\0|[\x40-\x48\xC0-\xC8]...[\x00-\x1F])"
        rb"|[\x00-\x03\x12\x13\xEE](?!.{0,11}\xAA\x11).{5}).{8}\x55",
        re.DOTALL,
    )
    _SIZE = 16
    _FAILURES = (0x01, 0x02, 0x03, 0xEE)

    def encode(self, identifier: int, data: bytes) -> bytes:
        extended, remote = bool(identifier & EXTENDED), bool(identifier & REMOTE)
        fields = (extended, identifier & IDENTIFIER_BITS, remote, len(data), data)
        return struct.pack("<4sIIBIBB2x8sx", b"\x55\xaa\x1e\x03", 1, 10, *fields)

    def _parse(self, packet: bytes) -> Frame | None:
        kind, flags, number, data = struct.unpack("<xBBI8sx", packet)
        if kind != 0x11:
            self.garbled += kind in self._FAILURES
            return None
        return _flagged(number, flags & 0x40, flags & 0x80), data[: flags & 0x3F]


class DamiaoUsbAdapter(_Packets):
    """The adapter's end, for emulation."""

    _PACKET = re.compile(
        rb"\x55\xAA\x1E[\x01\x03].{8}[\0\1]...[\x00-\x1F][\0\1][\x00-\x08].{11}", re.DOTALL
    )
    _SIZE = 30

    def encode(self, identifier: int, data: bytes) -> bytes:
        flags = len(data) | 0x40 * bool(identifier & EXTENDED) | 0x80 * bool(identifier & REMOTE)
        return struct.pack("<BBBI8sB", 0xAA, 0x11, flags, identifier & IDENTIFIER_BITS, data, 0x55)

    def _parse(self, packet: bytes) -> Frame | None:
        extended, number, remote, length, data = struct.unpack("<12xBIBB2x8sx", packet)
        return _flagged(number, extended, remote), data[:length]


class RobStrideUsb(_Packets):
    """RobStride's USB-to-CAN serial adapter, at either end. Extended frames of 8 bytes only."""

    greeting = b"AT+AT\r\n"
    _PACKET = re.compile(rb"AT....\x08.{8}\r\n", re.DOTALL)
    _SIZE = 17
    _EXTENDED = 4

    def encode(self, identifier: int, data: bytes) -> bytes:
        word = (identifier & IDENTIFIER_BITS) << 3 | self._EXTENDED
        return struct.pack(">2sIB8s2s", b"AT", word, 8, data, b"\r\n")

    def _parse(self, packet: bytes) -> Frame | None:
        word = int.from_bytes(packet[2:6], "big")
        return (word >> 3 | EXTENDED, packet[7:15]) if word & 7 == self._EXTENDED else None


def _flagged(number: int, extended: int, remote: int) -> int:
    return number | (EXTENDED if extended else 0) | (REMOTE if remote else 0)


def framing_of(bus: BusSettings, *, adapter_end: bool = False) -> Framing | None:
    """A new framing for `bus`, or None if it is not reached through a serial port."""
    if bus.interface == "serial":
        return Framing()
    if bus.interface == "slcan":
        return Slcan(bus)
    if bus.interface == "damiao_usb":
        return DamiaoUsbAdapter() if adapter_end else DamiaoUsb()
    if bus.interface == "robstride_usb":
        return RobStrideUsb()
    return None
