"""Emulated drives in real time, on pseudo-terminals or SocketCAN interfaces."""

import gc
import math
import os
import select
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Literal

import can

from controlsvc.config.schema import Robot
from controlsvc.errors import DriverError, InvalidInput, shown

from ..bus.host import Host
from ..bus.link import as_frame, as_message
from ..bus.set_up import NotSetUp
from ..hardware.devices import by_bus_name
from ..hardware.wiring import Wiring
from ..plant import Flaws
from .bus import EmulatedBus
from .faults import Faults
from .rig import Rig
from .sensors import SensorSockets, SensorTerminal
from .terminal import open_terminal

if TYPE_CHECKING:
    from typing_extensions import Self

_IDLE_WAIT = 0.002
# A drive is never descheduled, so a longer stall of this process is left out of its time.
_LONGEST_STEP = 0.02


class Server:
    """`interfaces` names a SocketCAN interface for some buses; the rest get pseudo-terminals."""

    def __init__(
        self,
        robot: Robot,
        engine: Literal["sim", "mujoco"],
        flaws: Flaws,
        interfaces: dict[str, str],
        scene: str | None = None,
    ) -> None:
        interfaces = by_bus_name(robot, interfaces)
        chains = Wiring(robot, interfaces).chains
        for name, interface in interfaces.items():
            serial = name in chains and (chains[name].bus.interface == "serial" or "/" in interface)
            if serial or name in (*robot.settings.sensors, *robot.settings.leaders):
                raise InvalidInput(
                    f"Bus {shown(name)} cannot be emulated on {shown(interface)}. Name a SocketCAN "
                    "interface for a CAN bus, or leave --bus out to get a pseudo-terminal."
                )
        devices = {
            name: f"socketcan:{interfaces[name]}" if name in interfaces else f"/dev/pts/bus{number}"
            for number, name in enumerate((*chains, *robot.settings.leaders))
        }
        self.rig = Rig(robot, engine, flaws, devices, scene)
        self.faults = Faults(self.rig)
        self._paced = [self.rig.buses[name] for name in chains]  # a leader's line is never idle
        self.served_until = 0.0  # on the monotonic clock: requests before it have been answered
        self._ends: dict[str, _Terminal | _Socket | SensorTerminal | SensorSockets] = {}
        with ExitStack() as held:
            for name, bus in self.rig.buses.items():
                bus.collisions = False  # they would come from this process's own lateness
                self._ends[name] = (_Socket if name in interfaces else _Terminal)(bus, held)
            for name, box in self.rig.sensors.items():
                self._ends[name] = (SensorSockets if box.on_network else SensorTerminal)(box, held)
            self._held = held.pop_all()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    @property
    def devices(self) -> dict[str, str]:
        """What a host opens, by the name of a bus, a leader or a sensor."""
        return {name: end.device for name, end in self._ends.items()}

    def serve(self, go_on: Callable[[], bool]) -> None:
        """Run until `go_on`, which is called every few milliseconds, returns False."""
        gc.freeze()  # going through all that was imported takes 50 ms, or ten missed replies
        rig, ends, before = self.rig, self._ends.values(), time.monotonic()
        descriptors = [end.descriptor for end in ends]
        while go_on():
            ready = select.select(descriptors, [], [], self._pause(time.monotonic() - before))[0]
            now = time.monotonic()
            rig.advance(rig.now + min(now - before, _LONGEST_STEP))
            for end in ends:
                end.answer(rig.now)
            if all(bus.next_request == bus.next_arrival == math.inf for bus in self._paced):
                self.served_until = before
            for end in ends:
                if end.descriptor in ready:
                    end.listen(rig.now)
            before = now

    def _pause(self, spent: float) -> float:
        """Until a burst of frames has left the wire: waking for each would cost too much."""
        due = self.rig.now + _IDLE_WAIT
        for bus in self.rig.buses.values():
            if (soonest := min(bus.next_request, bus.next_arrival)) < math.inf:
                due = min(due, max(soonest, bus.free_at))
        return max(due - self.rig.now - spent, 0.0)


class _Terminal:
    def __init__(self, bus: EmulatedBus, held: ExitStack) -> None:
        self._bus = bus
        self.descriptor, self.device = open_terminal(held)

    def listen(self, now: float) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self.descriptor, 4096)
            if not self._bus.queue_full:
                self._bus.send_bytes(now, chunk)

    def answer(self, now: float) -> None:
        if stream := self._bus.take_bytes(now):
            with suppress(BlockingIOError):  # nobody reads
                os.write(self.descriptor, stream)


class _Socket:
    def __init__(self, bus: EmulatedBus, held: ExitStack) -> None:
        self._bus = bus
        self.device = bus.settings.device
        try:
            self._socket = held.enter_context(
                Host().open_can(bus.settings, 2 * len(bus.chain.drives))
            )
        except (OSError, can.CanError) as error:
            remedy = (
                error.remedy(bus.settings)
                if isinstance(error, NotSetUp)
                else "Make a virtual interface with: "
                "ip link add vcan0 type vcan && ip link set vcan0 mtu 72 up"
            )
            raise DriverError(
                f"{shown(self.device)} cannot be opened: {error}. {remedy}", code="bus_unavailable"
            ) from None
        self.descriptor = self._socket.fileno()

    def listen(self, now: float) -> None:
        with suppress(can.CanError):
            while (message := self._socket.recv(0)) is not None:
                if not (message.is_error_frame or self._bus.queue_full):
                    self._bus.send(now, as_frame(message))

    def answer(self, now: float) -> None:
        fd = self._bus.settings.data_bitrate is not None
        for frame, error_flags in self._bus.take(now):
            if not error_flags:
                with suppress(can.CanError):
                    self._socket.send(as_message(*frame, fd), 0)
