"""A host whose clock is the rig's and whose devices are the rig's buses, all in this process."""

import errno
from collections import deque
from contextlib import ExitStack

import can

from controlsvc.config.hardware import BusSettings

from ..bus.host import Host, Port
from ..bus.link import as_frame, as_message
from ..bus.network import Address
from .bus import Arrival, EmulatedBus
from .rig import Rig
from .sensors import LOOPBACK


class LockstepHost(Host):
    def __init__(self, rig: Rig) -> None:
        self._rig, self._boxes = rig, [*rig.sensors.values()]
        # By name, what stands for each sensor's device or address. Nothing is opened there.
        self.sensor_places = {
            name: f"{LOOPBACK}:{number}:{number}" if box.on_network else str(number)
            for number, (name, box) in enumerate(rig.sensors.items(), start=1)
        }

    def clock(self) -> float:
        return self._rig.now

    def sleep(self, seconds: float) -> None:
        self._rig.advance(self._rig.now + seconds)

    def claim(self, bus: BusSettings, held: ExitStack) -> None:
        """No other process can reach these buses."""

    def open_can(self, bus: BusSettings, burst: int) -> can.BusABC:
        return _CanDevice(self._plug(bus))

    def open_port(self, bus: BusSettings) -> Port:
        return self._plug(bus)

    def open_serial(self, device: str, baud: int) -> Port:
        return self._boxes[int(device) - 1]

    def open_datagrams(self, address: Address) -> Port:
        return self._boxes[address[1] - 1]

    def get_page(self, address: Address, path: str) -> bytes:
        box = self._boxes[address[1] - 1]
        if box.gauge.silent or (page := box.emulator.page(path)) is None:
            raise OSError(f"it has no page {path}")
        return page

    def _plug(self, settings: BusSettings) -> "_Plug":
        for bus in self._rig.buses.values():
            if bus.settings.device == settings.device and bus.plugged:
                bus.take(self._rig.now)
                return _Plug(self._rig, bus)
        raise OSError(errno.ENODEV, "No such device")


class _Plug:
    """One opening of a bus, which stays dead once it was unplugged. It serves as a serial port."""

    def __init__(self, rig: Rig, bus: EmulatedBus) -> None:
        self.rig = rig
        self._bus = bus
        self._dead = False

    @property
    def bus(self) -> EmulatedBus:
        self._dead |= not self._bus.plugged
        if self._dead:
            raise OSError(errno.ENODEV, "No such device")
        return self._bus

    def read(self) -> bytes:
        return self.bus.take_bytes(self.rig.now)

    def write(self, data: bytes) -> bool:
        if self.bus.queue_full:
            return False
        self.bus.send_bytes(self.rig.now, data)
        return True

    def close(self) -> None:
        self._dead = True


class _CanDevice(can.BusABC):
    """Behaves as python-can's SocketCAN bus does."""

    def __init__(self, plug: _Plug) -> None:
        super().__init__("emulated")
        self._is_shutdown = True  # it holds nothing, so python-can need not warn of a leak
        self._plug = plug
        self._arrived: deque[Arrival] = deque()

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        bus = self._bus()
        if bus.queue_full:
            raise can.CanOperationError("No buffer space available", errno.ENOBUFS)
        bus.send(self._plug.rig.now, as_frame(msg))

    def recv(self, timeout: float | None = None) -> can.Message | None:
        if not self._arrived:
            self._arrived.extend(self._bus().take(self._plug.rig.now))
        if not self._arrived:
            return None
        frame, error_flags = self._arrived.popleft()
        if error_flags:
            return can.Message(arbitration_id=error_flags, is_error_frame=True, data=bytes(8))
        return as_message(*frame, fd=False)

    def _bus(self) -> EmulatedBus:
        try:
            return self._plug.bus
        except OSError as error:
            raise can.CanOperationError(str(error), error.errno) from None
