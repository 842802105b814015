"""Making things go wrong on an emulated arm."""

from typing import Any

import numpy as np

from controlsvc.errors import InvalidInput, shown
from controlsvc.text import choices

from ..family import EmulatedDrive
from ..inputs.simulated import SimulatedInput
from ..sensor.simulated import SimulatedSensor
from .bus import EmulatedBus, Mishap
from .rig import Lie, Rig


class Faults:
    """A drive is named by its joint, or as "gripper" or "left_gripper". No bus named means all."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def drop(self, drive: str, count: float = 1) -> None:
        """Lose its next `count` replies, which may be infinite. It still hears commands."""
        self._mishap(drive, "drop", count)

    def delay(self, drive: str, seconds: float, count: float = 1) -> None:
        self._mishap(drive, "delay", count, seconds)

    def double(self, drive: str, count: float = 1) -> None:
        self._mishap(drive, "double", count)

    def reorder(self, drive: str) -> None:
        """Let its next reply arrive after the one that follows."""
        self._mishap(drive, "reorder", 1)

    def corrupt(self, drive: str, count: float = 1) -> None:
        """Spoil replies: an error frame on a CAN interface, a changed byte on a serial port."""
        self._mishap(drive, "corrupt", count)

    def silence(self, drive: str) -> None:
        """Cut it off from the bus until `mend`. It keeps its power, so its timeout runs."""
        self._drive(drive).connected = False

    def trip(self, drive: str, error: int | None = None) -> None:
        """Raise one of its family's error codes in it; by default one that switches it off."""
        self._drive(drive).trip(error)

    def heat(self, drive: str, celsius: float) -> None:
        self._drive(drive).temperature = celsius

    def misread(self, joint: str, lie: Lie) -> None:
        """Until `mend`, its drive reports `lie(position, velocity)` [rad, rad/s] of its shaft."""
        self._rig.lies[self._drive(joint).shaft] = lie

    def cut_power(self, drive: str | None = None) -> None:
        """Take the power from one drive or from all, as an emergency stop does, until `mend`."""
        for each in self._drives(drive):
            each.connected, each.shaft.law = False, None
            self._rig.unpowered.add(each)

    def power_cycle(self, drive: str | None = None) -> None:
        """Restart one drive or all, within a tick."""
        for each in self._drives(drive):
            each.shaft.law = None
            each.boot(self._rig.now)

    def fill_queue(self, bus: str | None = None) -> None:
        """Refuse all that the host sends, until `mend`."""
        for each in self._buses(bus):
            each.queue_full = True

    def bus_off(self, bus: str | None = None) -> None:
        """Carry nothing until `mend`, while sending seems to succeed."""
        for each in self._buses(bus):
            each.go_bus_off(self._rig.now)

    def unplug(self, bus: str | None = None) -> None:
        """Remove the adapter. After `mend` it must be opened again."""
        for each in self._buses(bus):
            each.plugged = False

    def intrude(self, bus: str | None = None) -> None:
        """Start a second controller that repeats the host's latest frames, until `mend`."""
        for each in self._buses(bus):
            each.intruder = list(each.last_sent)

    def silence_sensor(self, sensor: str) -> None:
        """Cut a force sensor off until `mend`."""
        self._gauge(sensor).silent = True

    def spoil_sensor(self, sensor: str) -> None:
        """Have it report an error until `mend`."""
        self._gauge(sensor).invalid = True

    def shift_sensor(self, sensor: str, newtons: float) -> None:
        """Add to its force along z until `mend`. Beyond its range, that saturates it."""
        shift = np.array([0.0, 0.0, newtons, 0.0, 0.0, 0.0])
        self._gauge(sensor).lie = lambda wrench: wrench + shift

    def silence_input(self, name: str) -> None:
        """Cut a leader or a handle off until `mend`."""
        self._input(name).silent = True

    def mend(self) -> None:
        """End every fault that lasts. Errors that drives have latched stay."""
        for drive in self._rig.drives.values():
            if drive in self._rig.unpowered:
                drive.boot(self._rig.now)
            drive.connected = True
        self._rig.unpowered.clear()
        self._rig.lies.clear()
        for box in self._rig.sensors.values():
            box.gauge.mend()
        for each in self._rig.inputs.values():
            each.silent = False
        for bus in self._rig.buses.values():
            bus.mishaps.clear()
            bus.queue_full = bus.bus_off = False
            bus.plugged, bus.intruder = True, []

    def _mishap(self, name: str, kind: Mishap, count: float, seconds: float = 0.0) -> None:
        drive = self._drive(name)
        bus = next(bus for bus in self._rig.buses.values() if drive in bus.chain.drives)
        bus.mishaps[drive].append((kind, count, seconds))

    def _gauge(self, name: str) -> SimulatedSensor:
        gauge: SimulatedSensor = _chosen(self._rig.sensors, name, "sensor")[0].gauge
        return gauge

    def _input(self, name: str) -> SimulatedInput:
        found: SimulatedInput = _chosen(self._rig.inputs, name, "input")[0]
        return found

    def _drive(self, name: str) -> EmulatedDrive[Any]:
        return self._drives(name)[0]

    def _drives(self, name: str | None) -> list[EmulatedDrive[Any]]:
        return _chosen(self._rig.drives, name, "drive")

    def _buses(self, name: str | None) -> list[EmulatedBus]:
        return _chosen(self._rig.buses, name, "bus")


def _chosen(known: dict[str, Any], name: str | None, noun: str) -> list[Any]:
    if name is None:
        return list(known.values())
    if name not in known:
        raise InvalidInput(f"There is no {noun} {shown(name)}. {choices(name, known)}")
    return [known[name]]
