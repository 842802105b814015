"""The buses of a robot with groups: one a device, with no drive id twice on it."""

import os
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import asdict, replace

from controlsvc.config.checking import Problem, subkey
from controlsvc.config.groups import Values
from controlsvc.config.hardware import BusSettings, DriveSettings, GripperSettings
from controlsvc.config.schema import Joint, JointSettings, Robot
from controlsvc.errors import shown
from controlsvc.loading.including import Part
from controlsvc.loading.problems import refuse
from controlsvc.text import choices

_Driven = TypeVar("_Driven", Joint, JointSettings, GripperSettings)


def with_one_bus_a_device(robot: Robot, parts: Sequence[Part]) -> Robot:
    """Buses on one device become the first of them; or RobotFileError, if they cannot."""
    buses = robot.settings.buses
    used = {drive.bus for _, _, drive in _drives(robot)}
    devices: dict[tuple[str, str], str] = {}
    first = {
        name: devices.setdefault(_device(bus), name) for name, bus in buses.items() if name in used
    }
    keys = {name: subkey("buses", name) for name in buses}
    for part in parts:
        for name in part.robot.settings.buses:
            keys[part.prefixed(name)] = subkey(f"groups.{part.name}.buses", name)
    refuse(robot.source, _clashes(robot, first, keys))

    def moved(owner: _Driven) -> _Driven:
        if owner.drive is None or owner.drive.bus not in first:
            return owner
        return replace(owner, drive=replace(owner.drive, bus=first[owner.drive.bus]))

    settings = replace(
        robot.settings,
        buses={name: bus for name, bus in buses.items() if first.get(name, name) == name},
        joints={name: moved(table) for name, table in robot.settings.joints.items()},
    )
    return replace(
        robot,
        settings=settings,
        joints=tuple(moved(joint) for joint in robot.joints),
        wheels=tuple(moved(motor) for motor in robot.wheels),
        named_groups=tuple(
            replace(g, gripper=g.gripper and moved(g.gripper)) for g in robot.groups
        ),
    )


def idle_buses(robot: Robot, parts: Sequence[Part], values: Values) -> Iterator[Problem]:
    """Overrides under a wrong name, which would leave an included arm on its own file's device."""
    used = list(dict.fromkeys(drive.bus for _, _, drive in _drives(robot)))
    places = [("buses", values, used)] if parts else []
    for part in parts:
        own = [name for name in part.robot.settings.buses if part.prefixed(name) in used]
        places.append((f"groups.{part.name}.buses", values["groups"][part.name], own))
    for key, table, known in places:
        for name in table.get("buses", {}):
            if name not in known:
                offer = choices(name, known) if known else "Remove it."
                yield Problem(subkey(key, name), {}, f"No drive is on a bus of this name. {offer}")


def _device(bus: BusSettings) -> tuple[str, str]:
    """A path is one port whatever speaks through it; a channel's name is its interface's."""
    return ("", os.path.normpath(bus.device)) if "/" in bus.device else (bus.interface, bus.device)


def _drives(robot: Robot) -> Iterator[tuple[str, str, DriveSettings]]:
    """What each drive moves, the key of its table, and its settings."""
    for joint in robot.joints:
        if joint.drive:
            yield shown(joint.name), f"{subkey('joints', joint.name)}.drive", joint.drive
    for motor in robot.wheels:
        if motor.drive:
            key = "base.wheels.{}.{}.drive".format(*motor.name.rsplit("_", 1))
            yield shown(motor.name), key, motor.drive
    for group in robot.groups:
        if group.gripper and group.gripper.drive:
            key = f"groups.{group.name}.gripper.drive"
            yield f"the gripper of {group.name}", key, group.gripper.drive


def _clashes(robot: Robot, first: dict[str, str], keys: dict[str, str]) -> Iterator[Problem]:
    buses, reported = robot.settings.buses, set()
    owners: dict[tuple[str, int], tuple[str, str]] = {}
    for what, key, drive in _drives(robot):
        place = first.get(drive.bus, drive.bus), drive.id
        other, its_bus = owners.setdefault(place, (what, drive.bus))
        if other != what and its_bus == drive.bus:
            remedy = f"On this bus, {other} has the id too. Give each drive on a bus its own."
            yield Problem(f"{key}.id", drive.id, remedy)
        elif other != what and drive.bus not in reported:
            reported.add(drive.bus)
            remedy = (
                f"Bus {shown(its_bus)} is on this device too, and {other} and {what} both have id "
                f"{drive.id}. Give each bus its own device, or each drive its own id."
            )
            yield Problem(f"{keys[drive.bus]}.device", buses[drive.bus].device, remedy)
    for name, other in first.items():
        ours, theirs = asdict(buses[name]), asdict(buses[other])
        differing = [key for key in ours if ours[key] != theirs[key] and key != "device"]
        if differing and name not in reported:
            remedy = (
                f"Bus {shown(other)} is on this device too, with another {differing[0]}. "
                "Give each bus its own device, or both the same settings."
            )
            yield Problem(f"{keys[name]}.device", buses[name].device, remedy)
