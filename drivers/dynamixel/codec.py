"""Protocol 2.0 packets, from the ROBOTIS e-Manual."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

HEADER = b"\xff\xff\xfd\x00"
BROADCAST = 254
PING, READ, WRITE, REBOOT, STATUS = 0x01, 0x02, 0x03, 0x08, 0x55
SYNC_READ, SYNC_WRITE, FAST_SYNC_READ, BULK_READ = 0x82, 0x83, 0x8A, 0x92
ALERT = 0x80  # in a status packet's error byte: see Hardware Error Status
STATUS_OVERHEAD = 11  # bytes of a status packet beside its parameters

_LONGEST = 1024


class Packet(NamedTuple):
    id: int
    instruction: int
    parameters: bytes  # those of a status packet begin with its error byte


def _crc_of_byte(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ 0x8005 if value & 0x8000 else value << 1) & 0xFFFF
    return value


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc(data: bytes) -> int:
    value = 0
    for byte in data:
        value = (value & 0xFF) << 8 ^ _CRC_TABLE[value >> 8 ^ byte]
    return value


def with_crc(data: bytes) -> bytes:
    return data + crc(data).to_bytes(2, "little")


def packet(id: int, instruction: int, parameters: bytes = b"") -> bytes:
    body = (bytes([instruction]) + parameters).replace(b"\xff\xff\xfd", b"\xff\xff\xfd\xfd")
    return with_crc(HEADER + struct.pack("<BH", id, len(body) + 2) + body)


def status(id: int, error: int, data: bytes = b"") -> bytes:
    return packet(id, STATUS, bytes([error]) + data)


def read(id: int, address: int, length: int) -> bytes:
    return packet(id, READ, struct.pack("<HH", address, length))


def sync_write(address: int, values: Sequence[tuple[int, bytes]]) -> bytes:
    """`values` holds an id and its data for each servo. None of them answers."""
    entries = b"".join([bytes([id]) + data for id, data in values])
    return packet(BROADCAST, SYNC_WRITE, struct.pack("<HH", address, len(values[0][1])) + entries)


def sync_read(address: int, length: int, ids: Sequence[int]) -> bytes:
    """The servos answer in the order of `ids`."""
    return packet(BROADCAST, SYNC_READ, struct.pack("<HH", address, length) + bytes(ids))


def bulk_read(requests: Iterable[tuple[int, int, int]]) -> bytes:
    """`requests` holds id, address and length for each servo, in the order of their replies."""
    return packet(BROADCAST, BULK_READ, b"".join([struct.pack("<BHH", *r) for r in requests]))


def current_count(count: float, limit: int) -> bytes:
    """A Goal Current, held within `limit`: the servo would refuse more. NaN is taken as zero."""
    whole = round(min(max(count, -limit), limit)) if count == count else 0
    return whole.to_bytes(2, "little", signed=True)


class Parser:
    """Finds the packets in a stream that may be cut anywhere, and may hold anything."""

    def __init__(self) -> None:
        self.spoilt: list[int] = []  # the ids of the last chunk's packets with a bad CRC
        self._pending = b""

    def reset(self) -> None:
        self._pending = b""

    def feed(self, chunk: bytes) -> list[Packet]:
        stream, start = self._pending + chunk, 0
        packets: list[Packet] = []
        self.spoilt = []
        while (found := stream.find(HEADER, start)) >= 0:
            head = stream[found + 4 : found + 8]
            end = found + 7 + int.from_bytes(head[1:3], "little")
            # Stuffing keeps headers out of all packets but the reply to a Fast Sync Read.
            unstuffed = head[::3] == bytes([BROADCAST, STATUS])
            if len(head) == 4 and not 10 <= end - found <= _LONGEST:
                start = found + 1
            elif len(head) < 4 or end > len(stream):
                if unstuffed or stream.find(HEADER, found + 1) < 0:
                    self._pending = stream[found:]
                    return packets
                start = found + 1
            elif crc(stream[found : end - 2]) != int.from_bytes(stream[end - 2 : end], "little"):
                self.spoilt.append(head[0])
                start = found + 1
            else:
                body = stream[found + 7 : end - 2]
                if not unstuffed:
                    body = body.replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd")
                packets.append(Packet(head[0], body[0], body[1:]))
                start = end
        self._pending = stream[max(start, len(stream) - 3) :]
        return packets
