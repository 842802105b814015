"""What the gateway and the loop process say to each other.

The loop reads a `Setup` from its standard input. After that there are two Unix packet sockets:
one carries a TICK record a tick to the gateway, the other requests to the loop and notices back.
Notices have a socket of their own so that a gap in the records cannot lose one.
"""

import math
import socket
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from controlsvc import errors
from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo, DriverOptions

if TYPE_CHECKING:
    from typing_extensions import Self

MAX_PACKET_BYTES = 1 << 17  # above the largest notice
BACKLOG_S = 2.0  # of records that wait for a slow gateway
_MAX_REQUESTS_PER_S = 6000  # above what a client may send, so that a queue always drains
_CATCH_UP_RECORDS = 8  # a tick


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    robot: Robot
    driver: str
    options: DriverOptions
    priority: int  # of SCHED_FIFO; 0 leaves the process as it is
    cpu: int | None


class Progress(msgspec.Struct, frozen=True, tag=True):
    activity: str
    fraction: float | None = None  # that is done, where that is known


class Ready(msgspec.Struct, frozen=True, tag=True):
    """The driver is open, and records follow."""

    drives: DriverInfo
    realtime_missing: tuple[str, ...]


class StartFailed(msgspec.Struct, frozen=True, tag=True):
    kind: str  # the name of a class in controlsvc.errors
    code: str
    message: str

    @classmethod
    def of(cls, error: errors.ControlError) -> "Self":
        return cls(type(error).__name__, error.code, error.message)

    def error(self) -> errors.ControlError:
        kind: type[errors.ControlError] = getattr(errors, self.kind, errors.ControlError)
        return kind(self.message, code=self.code)


class Refusal(msgspec.Struct, frozen=True, tag=True):
    """Sent before the record whose `last_request` reaches `number`."""

    number: int
    code: str
    message: str


class Raised(msgspec.Struct, frozen=True, tag=True):
    """The controller or the driver raised an exception, and the loop has no log of its own."""

    traceback: str


class Signalled(msgspec.Struct, frozen=True, tag=True):
    """The loop was asked to end. The gateway decides, since it may have had the same signal."""


Notice = Progress | Ready | StartFailed | Refusal | Raised | Signalled


def requests_per_tick(rate_hz: float) -> int:
    """How many requests the loop takes in one tick, at most."""
    return max(2, math.ceil(_MAX_REQUESTS_PER_S / rate_hz))


def packet_pair() -> tuple[socket.socket, socket.socket]:
    """Two connected sockets that keep message bounds and tell when the other end is gone."""
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class RecordSender:
    """Sends a reused record without ever waiting. What does not fit the socket waits in a ring.

    A full ring drops its oldest record, which the gateway sees as a jump in `tick`.
    """

    def __init__(self, channel: socket.socket, record: memoryview, capacity: int) -> None:
        channel.setblocking(False)
        self._channel = channel
        self._record = record
        size = record.nbytes
        ring = memoryview(bytearray(size * capacity))
        self._slots = [ring[start : start + size] for start in range(0, len(ring), size)]
        self._oldest = self._waiting = 0

    def send(self) -> bool:
        """Send or keep the record as it is now. False if an older one had to be dropped."""
        if self._waiting:
            self._catch_up(_CATCH_UP_RECORDS)
        if not self._waiting and self._offer(self._record):
            return True
        capacity = len(self._slots)
        self._slots[(self._oldest + self._waiting) % capacity][:] = self._record
        if self._waiting == capacity:
            self._oldest = (self._oldest + 1) % capacity
            return False
        self._waiting += 1
        return True

    def flush(self, timeout: float) -> None:
        """Send all that waits, giving the gateway `timeout` [s] to take each."""
        self._channel.settimeout(timeout)
        with suppress(TimeoutError):
            self._catch_up(self._waiting)

    def _catch_up(self, most: int) -> None:
        for _ in range(min(most, self._waiting)):
            if not self._offer(self._slots[self._oldest]):
                return
            self._oldest = (self._oldest + 1) % len(self._slots)
            self._waiting -= 1

    def _offer(self, packet: memoryview) -> bool:
        try:
            self._channel.send(packet)
        except BlockingIOError:
            return False
        except ConnectionError:
            pass  # the gateway is gone, which the loop learns from the other socket
        return True
