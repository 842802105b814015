"""Which arms a command is about to talk to."""

from collections.abc import Mapping

from msgspec.structs import replace

from controlsvc.config.driven import driven_robot
from controlsvc.config.schema import Group, Robot

from .devices import buses_in_use, by_bus_name, device_names
from .places import buses_of


def narrowed(
    robot: Robot, groups: tuple[Group, ...], devices: Mapping[str, str]
) -> tuple[Robot, dict[str, str]]:
    """`robot` with only `groups`, which are all or one, and the `devices` of the buses left.

    Unlike `Robot.alone` it keeps the group's name, and so the places of its keys in the file.
    A base is in the form of `driven_robot`.
    """
    robot, devices = driven_robot(robot), by_bus_name(robot, devices)
    if len(groups) == len(robot.groups):
        return robot, devices
    (group,) = (group for group in robot.groups if group.name == groups[0].name)
    alone = robot.alone(group)
    if group not in robot.arms:
        settings = replace(alone.settings, base=robot.settings.base)
        alone = replace(robot, settings=settings, joints=alone.joints)
    robot = replace(
        alone,
        settings=replace(alone.settings, gripper=None, handle=None, groups=robot.settings.groups),
        named_groups=(replace(group, joints=tuple(range(len(group.joints)))),),
    )
    left = device_names(robot)
    return robot, {bus: device for bus, device in devices.items() if bus in left}


def expected_arms(robot: Robot, devices: Mapping[str, str]) -> list[str]:
    """A sentence for each arm that could be mixed up with another: what it must be, and where."""
    robot = driven_robot(robot)
    buses, sentences = buses_in_use(robot, devices), []
    for group in robot.groups:
        names = [name for name in buses_of(robot, group) if name in buses]
        where = " and ".join(f"bus {name} ({buses[name].device})" for name in names)
        if where and (group.name or group.variant):
            who = f"Group {group.name}" if group.name else "The arm"
            what = f' "{group.variant}",' * bool(group.variant)
            sentences.append(f"{who} must be{what} on {where}.")
    return sentences
