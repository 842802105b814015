"""Which device each bus is on, once the command line has had its say."""

import os
from collections.abc import Mapping

import can
from msgspec.structs import replace

from controlsvc.config.checking import Problem, file_error
from controlsvc.config.hardware import BusSettings
from controlsvc.config.schema import Robot
from controlsvc.errors import InvalidInput, shown
from controlsvc.text import choices

from ..bus.wire import MAKERS_ADAPTERS
from .places import bus_place, dotted

SERIAL_INTERFACES = ("serial", "slcan", *MAKERS_ADAPTERS)
INTERFACES = (*SERIAL_INTERFACES, *sorted(can.VALID_INTERFACES - {"serial", "slcan"}))


def device_names(robot: Robot) -> list[str]:
    """All that `--bus` can name."""
    return [*robot.settings.buses, *robot.settings.sensors, *robot.settings.leaders]


def by_bus_name(robot: Robot, devices: Mapping[str, str]) -> dict[str, str]:
    """`devices` as `--bus` gives them, where `left.arm` may stand for `left_arm`.

    A force sensor counts as a bus of its own, and so does a leader that is only read.
    """
    buses, found = device_names(robot), {}
    for given, device in devices.items():
        name = given if given in buses else given.replace(".", "_", 1)
        if name not in buses:
            raise InvalidInput(f"The robot has no bus {shown(given)}. {choices(given, buses)}")
        found[name] = device
    return found


def buses_in_use(robot: Robot, devices: Mapping[str, str]) -> dict[str, BusSettings]:
    """The buses that have drives, on `devices` where those name one. No two are on the same."""
    devices = by_bus_name(robot, devices)
    parts = [*robot.joints, *(group.gripper for group in robot.groups)]
    used = {part.drive.bus for part in parts if part and part.drive}
    buses = {
        name: with_device(bus, devices.get(name))
        for name, bus in robot.settings.buses.items()
        if name in used
    }
    users: dict[tuple[str, str], str] = {}
    for name, bus in buses.items():
        # A path is one port whatever speaks through it, and by whichever link it is named.
        port = ("", os.path.realpath(bus.device)) if "/" in bus.device else None
        other = users.setdefault(port or (bus.interface, bus.device), name)
        if other == name:
            continue
        if name in devices or other in devices:
            raise InvalidInput(
                f"The buses {shown(other)} and {shown(name)} would both be on "
                f"{shown(bus.device)}. Give each its own device, with a --bus for each."
            )
        remedy = f"Bus {shown(other)} is on this device too. Give each bus its own, or join them."
        key = f"{dotted(bus_place(robot, name))}.device"
        raise file_error(robot.source, Problem(key, bus.device, remedy))
    return buses


def with_device(bus: BusSettings, device: str | None) -> BusSettings:
    """`bus` reached through another device: `INTERFACE:DEVICE`, or a device alone.

    Alone, a path means slcan where the file has a CAN interface that takes none, and a name means
    SocketCAN where it has a serial adapter.
    """
    if device is None:
        return bus
    interface, _, rest = device.partition(":")
    if rest and interface in INTERFACES:
        return replace(bus, interface=interface, device=rest)
    is_path, interface = "/" in device, bus.interface
    if is_path and interface not in SERIAL_INTERFACES:
        interface = "slcan"
    elif not is_path and interface in ("slcan", *MAKERS_ADAPTERS):
        interface = "socketcan"
    return replace(bus, interface=interface, device=device)
