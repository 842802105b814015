"""This computer's clock and devices. Emulation in lockstep puts its own in their place."""

import errno
import fcntl
import hashlib
import os
import shlex
import socket
import termios
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Protocol

import can
import serial

from controlsvc.config.hardware import BusSettings
from controlsvc.errors import DriverError, shown

from .network import Address, DatagramPort, get_page
from .set_up import CAN_FD_MTU, NotSetUp
from .wire import adapter_baud

_INTERFACES = Path("/sys/class/net")
_SOCKET_BYTES_A_FRAME = 1024  # about what the kernel charges a socket for one


class Port(Protocol):
    """A serial port that never waits. Raises OSError once its device is gone."""

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> bool:
        """Send all of `data` now, or return False and leave none of it queued."""

    def close(self) -> None: ...


class Host:
    """The openers raise OSError, can.CanError or DriverError."""

    def clock(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def claim(self, bus: BusSettings, held: ExitStack) -> None:
        """Keep other controlsvc processes off a CAN bus until `held` closes or this one dies."""
        # An abstract address needs no file and no rights, and belongs to the network namespace
        # just as a CAN interface does.
        digest = hashlib.sha256(f"{bus.interface}:{bus.device}".encode()).hexdigest()[:32]
        held.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0controlsvc/bus/{digest}")

    def open_can(self, bus: BusSettings, burst: int) -> can.BusABC:
        """`burst` is the number of frames that a tick sends."""
        if bus.interface == "socketcan":
            _check_interface(bus, burst)
        keywords: dict[str, Any] = {"bitrate": bus.bitrate}
        if bus.data_bitrate:
            keywords |= {"fd": True, "data_bitrate": bus.data_bitrate}
        keywords |= bus.options
        opened = can.Bus(bus.device, bus.interface, ignore_config=True, **keywords)
        if bus.interface == "socketcan":
            # However long the interface's queue, only about two ticks' torques can wait in it:
            # the kernel doubles this size.
            raw: socket.socket = opened.socket  # type: ignore[attr-defined]
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, burst * _SOCKET_BYTES_A_FRAME)
        return opened

    def open_port(self, bus: BusSettings) -> Port:
        baud = bus.bitrate if bus.interface == "serial" else adapter_baud(bus) or 115_200
        return SerialPort(bus.device, baud)

    def open_serial(self, device: str, baud: int) -> Port:
        """A sensor's port."""
        return SerialPort(device, baud)

    def open_datagrams(self, address: Address) -> Port:
        return DatagramPort(address)

    def get_page(self, address: Address, path: str) -> bytes:
        return get_page(address, path)


class SerialPort:
    """pyserial opens, locks and sets up the port. Its own reads and writes can spin or block."""

    def __init__(self, device: str, baud: int) -> None:
        self._port = serial.Serial(device, baud, timeout=0, exclusive=True)
        self._descriptor = self._port.fileno()
        with suppress(ValueError):  # only some adapters have the setting
            self._port.set_low_latency_mode(True)
        timer = Path("/sys/bus/usb-serial/devices", Path(device).resolve().name, "latency_timer")
        if (milliseconds := _read_number(timer) or 0) > 1:
            self._port.close()
            raise DriverError(
                f"The adapter {shown(device)} holds replies back for {milliseconds} ms. "
                f"Write 1 to {timer}, or install the udev rule in deploy/.",
                code="adapter_latency",
            )

    def read(self) -> bytes:
        try:
            return os.read(self._descriptor, 4096)
        except BlockingIOError:
            return b""

    def write(self, data: bytes) -> bool:
        if any(fcntl.ioctl(self._descriptor, termios.TIOCOUTQ, bytes(4))):
            return False  # these would wait behind older bytes
        with suppress(BlockingIOError):
            if os.write(self._descriptor, data) == len(data):
                return True
        self._discard_output()
        return False

    def close(self) -> None:
        with suppress(OSError):
            if any(fcntl.ioctl(self._descriptor, termios.TIOCOUTQ, bytes(4))):
                self._discard_output()  # or closing would wait for it
        self._port.close()

    def _discard_output(self) -> None:
        with suppress(termios.error):
            termios.tcflush(self._descriptor, termios.TCOFLUSH)


def _check_interface(bus: BusSettings, burst: int) -> None:
    try:
        socket.if_nametoindex(bus.device)
    except OSError:
        raise OSError(errno.ENODEV, "there is no such network interface") from None
    folder = _INTERFACES / bus.device
    flags, mtu, queue = (_read_number(folder / name) for name in ("flags", "mtu", "tx_queue_len"))
    virtual = not (folder / "device").exists()
    if flags is not None and not flags & 1:
        raise NotSetUp("it is down", virtual)
    if bus.data_bitrate and mtu is not None and mtu < CAN_FD_MTU:
        raise NotSetUp("it is not in CAN FD mode", virtual)
    if queue and queue < burst:
        raise DriverError(
            f"The interface {bus.device} queues {queue} frames, and a tick sends {burst}. "
            f"Run: sudo ip link set {shlex.quote(bus.device)} txqueuelen {2 * burst}",
            code="bus_unavailable",
        )


def _read_number(path: Path) -> int | None:
    try:
        return int(path.read_text(), 0)
    except (OSError, ValueError):
        return None
