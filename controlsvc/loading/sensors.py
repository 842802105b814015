"""A robot's force sensors: whose each is, and what it carries."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from controlsvc.config.checking import Problem, subkey
from controlsvc.config.schema import Robot
from controlsvc.config.sensors import SensorSettings
from controlsvc.errors import CONTROL_CHARACTER, shown
from controlsvc.layout import SENSORS
from controlsvc.loading.problems import refuse
from controlsvc.mechanics import Description, Link
from controlsvc.mechanics.chain import merged
from controlsvc.text import choices

_FURTHEST = 2.0  # [m] of a sensor from its link, and of a centre of mass from the sensor


def with_sensors(robot: Robot, description: Description) -> Robot:
    """`robot` with its sensors checked, and their groups and loads filled in."""
    if not robot.settings.sensors:
        return robot
    owners = {_last_joint(description, group.tool): group.name for group in robot.groups}
    refuse(robot.source, _problems(robot, description, owners))
    sensors = {}
    for name, sensor in robot.settings.sensors.items():
        load = carried_by(sensor, description)
        sensors[name] = replace(
            sensor,
            group=owners[_last_joint(description, sensor.frame)] or None,
            mass_kg=load.mass if sensor.mass_kg is None else sensor.mass_kg,
            center_m=sensor.center_m or tuple(load.center.tolist()),
        )
    return replace(robot, settings=replace(robot.settings, sensors=sensors))


def links_beyond(sensor: SensorSettings, description: Description) -> list[str]:
    """Its `frame` and all that hangs on it, fingers too."""
    return [sensor.frame, *(joint.child for joint in description.joints_below(sensor.frame))]


def carried_by(sensor: SensorSettings, description: Description) -> Link:
    """The links beyond `sensor` as one, in the sensor's axes."""
    poses = description.link_poses({})
    to_sensor = (poses[sensor.frame] @ sensor.pose).inverse()
    names = links_beyond(sensor, description)
    return merged(sensor.frame, [(description.links[n], to_sensor @ poses[n]) for n in names])


def _last_joint(description: Description, link: str) -> str:
    return next((joint.name for joint in description.joints_to(link)[::-1] if joint.moves), "")


def _problems(
    robot: Robot, description: Description, owners: Mapping[str, str]
) -> Iterator[Problem]:
    sensors, taken = robot.settings.sensors, dict[str, str]()
    if len(sensors) > SENSORS.capacity:
        remedy = f"There are {len(sensors)} sensors, and at most {SENSORS.capacity} are read."
        yield Problem("sensors", {}, f"{remedy} Leave some out.")
    for name, sensor in sensors.items():
        key = subkey("sensors", name)
        if not name or CONTROL_CHARACTER.search(name) or name in robot.settings.buses:
            yield Problem(key, {}, "Give it a name of one line, which no bus has.")
        for field in "position", "center_m":
            if np.linalg.norm(place := getattr(sensor, field) or 0.0) > _FURTHEST:
                yield Problem(f"{key}.{field}", place, f"Give metres, up to {_FURTHEST:g}.")
        if sensor.frame not in description.links:
            remedy = f"The URDF has no such link. {choices(sensor.frame, description.links)}"
            yield Problem(f"{key}.frame", sensor.frame, remedy)
        elif (owner := owners.get(_last_joint(description, sensor.frame))) is None:
            remedy = "A joint moves between this link and the tool. Name a link fixed to the tool."
            yield Problem(f"{key}.frame", sensor.frame, remedy)
        elif sensor.group not in (None, owner):
            remedy = f"Its frame is at the tool of {owner}. Give that group, or another frame."
            yield Problem(f"{key}.group", sensor.group, remedy if owner else "Remove it.")
        elif taken.setdefault(owner, name) != name:
            yield Problem(key, {}, f"Sensor {shown(taken[owner])} is at this tool too. Keep one.")
