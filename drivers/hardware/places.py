"""Where the user's robot file has the tables of a loaded robot, for messages and for writing.

An arm that a group includes from another file is set under `[groups.NAME]`, by its own names.
"""

from functools import reduce
from typing import TypeAlias

from controlsvc.config.checking import subkey
from controlsvc.config.schema import Group, Robot

Place: TypeAlias = tuple[str, ...]


def dotted(place: Place) -> str:
    return reduce(subkey, place, "")


def gripper_name(group: Group) -> str:
    """That of its drive."""
    return f"{group.name}_gripper" if group.name else "gripper"


def gripper_place(group: Group) -> Place:
    return ("groups", group.name, "gripper") if group.name else ("gripper",)


def handle_place(group: Group) -> Place:
    return ("groups", group.name, "handle") if group.name else ("handle",)


def leader_place(robot: Robot, name: str) -> Place:
    group = robot.follower_of(name)
    inherited = group in _included(robot) and name.startswith(f"{group.name}_")
    return _place(group if inherited else None, "leaders", name)


def joint_place(robot: Robot, name: str) -> Place:
    if any(motor.name == name for motor in robot.wheels):
        return "base", "wheels", *name.rsplit("_", 1)
    return _place(_including(robot, name), "joints", name)


def bus_place(robot: Robot, name: str) -> Place:
    owners = (g for g in _included(robot) if name in buses_of(robot, g))
    return _place(next((g for g in owners if name.startswith(f"{g.name}_")), None), "buses", name)


def sensor_place(robot: Robot, name: str) -> Place:
    group = next(
        (g for g in _included(robot) if g.name == robot.settings.sensors[name].group), None
    )
    return _place(group if group and name.startswith(f"{group.name}_") else None, "sensors", name)


def transmission_key(robot: Robot, number: int) -> str:
    owners = [_including(robot, table.joints[0]) for table in robot.settings.transmissions]
    owner = owners[number]
    table = ("groups", owner.name, "transmissions") if owner else ("transmissions",)
    return f"{dotted(table)}[{owners[:number].count(owner)}]"


def buses_of(robot: Robot, group: Group) -> list[str]:
    """The names of the buses that its drives are on."""
    parts = [robot.joints[index].drive for index in group.joints]
    parts.append(group.gripper.drive if group.gripper else None)
    return list(dict.fromkeys(drive.bus for drive in parts if drive))


def _included(robot: Robot) -> list[Group]:
    return [g for g in robot.named_groups if "robot" in robot.settings.groups.get(g.name, {})]


def _including(robot: Robot, joint: str) -> Group | None:
    names = robot.joint_names
    return next((g for g in _included(robot) if joint in (names[i] for i in g.joints)), None)


def _place(group: Group | None, kind: str, name: str) -> Place:
    if group is None:
        return kind, name
    return "groups", group.name, kind, name.removeprefix(f"{group.name}_")
