"""Where a robot's leaders and handles are plugged in, with every check that needs no hardware."""

import os
from collections.abc import Mapping
from typing import Any

from controlsvc.config.checking import Problem, file_error
from controlsvc.config.hardware import BusSettings
from controlsvc.config.schema import Robot
from controlsvc.errors import shown

from ..bus.wire import medium_of
from ..family import Chain
from ..inputs import handle_codec
from ..inputs.handle import Handle
from .devices import by_bus_name
from .places import dotted, handle_place, leader_place


def leader_buses(
    robot: Robot, devices: Mapping[str, str], chains: Mapping[str, Chain[Any]]
) -> dict[str, BusSettings]:
    """The serial line of each leader, which no drives and no other leader may be on."""
    devices, buses = by_bus_name(robot, devices), {}
    users = {os.path.realpath(chain.bus.device): f"Bus {shown(n)}" for n, chain in chains.items()}
    for name, leader in robot.settings.leaders.items():
        device, user = devices.get(name, leader.device), f"Leader {shown(name)}"
        if (other := users.setdefault(os.path.realpath(device), user)) != user:
            remedy = f"{other} is on this device too. Give each leader a port of its own."
            key = f"{dotted(leader_place(robot, name))}.device"
            raise file_error(robot.source, Problem(key, device, remedy))
        buses[name] = BusSettings(device=device, interface="serial", bitrate=leader.bitrate)
    return buses


def handles_by_bus(robot: Robot, chains: Mapping[str, Chain[Any]]) -> dict[str, Handle]:
    handles: dict[str, Handle] = {}
    for row, each in enumerate(robot.inputs):
        if each.group is None:
            continue
        group = robot.groups[each.group]
        drive, key = robot.joints[group.joints[-1]].drive, dotted(handle_place(group))
        assert drive is not None
        assert group.handle is not None
        if drive.bus in handles:
            remedy = f"{handles[drive.bus]} would answer too. Give each arm a bus of its own."
            raise file_error(robot.source, Problem(key, {}, remedy))
        if remedy := _objection(chains[drive.bus]):
            raise file_error(robot.source, Problem(key, {}, remedy))
        handles[drive.bus] = Handle(each.name, key, row, group.handle, drive.bus)
    return handles


def _objection(chain: Chain[Any]) -> str:
    """To a handle among these drives."""
    if chain.drives[0].settings.family != "damiao" or medium_of(chain.bus) != "can":
        return "It needs classic CAN with Damiao drives: to others, its frames can be commands."
    for identifier in handle_codec.REQUEST, handle_codec.REPORT:
        if chain.foreign(identifier, b""):
            return (
                f"Drive {identifier & 0xFF} on its bus would take its frames for commands. "
                "Give that drive another id."
            )
    return ""
