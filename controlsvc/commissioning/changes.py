"""Fitted figures as changes to a robot file: where each belongs, and the robot that results."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomlkit
from msgspec.structs import replace

from controlsvc.commissioning.shafts import SHAFT_FIGURES
from controlsvc.config.files import read_toml
from controlsvc.config.links import LinkSettings
from controlsvc.config.motors import motor_figures
from controlsvc.config.schema import Group, Robot
from controlsvc.config.simulation import BeforeFit
from controlsvc.loading.including import include
from controlsvc.mechanics.records import BASE
from controlsvc.robot import build_chain
from controlsvc.text import decode_file

Key = tuple[str, ...]

_BEFORE_FIT = ("simulation", "before_fit")
_MOTOR_FIGURES = tuple(f"motor_{figure}" for figure in SHAFT_FIGURES)


class Change(msgspec.Struct, frozen=True):
    key: Key  # in the robot file; a transmission goes by the name of its first joint
    old: Any
    new: Any


def placed(changes: Iterable[Change], robot: Robot, group: Group) -> list[Change]:
    """`group`'s `changes`, keyed as for a robot of one arm, under their keys in `robot`'s file."""
    if not group.name:
        return list(changes)
    written = read_toml(Path(robot.source))

    def key_in_file(key: Key) -> Key:
        if key[0] == "payload":
            return ("groups", group.name, *key)
        table, name, figure = key
        if table == "transmissions":
            at_top = any(each["joints"][0] == name for each in written.get(table, ()))
        else:  # a figure at the top level would hide the group's
            at_top = figure in written.get(table, {}).get(name, {})
        if at_top or "robot" not in robot.settings.groups[group.name]:
            return key
        return ("groups", group.name, table, name.removeprefix(f"{group.name}_"), figure)

    return [replace(change, key=key_in_file(change.key)) for change in changes]


def file_values(path: Path, changes: Iterable[Change]) -> dict[Key, Any]:
    """`changes` for `update_robot_file`, which sets a list of transmissions only as a whole."""
    values: dict[Key, Any] = {}
    for change in changes:
        if change.key[2 if change.key[0] == "groups" else 0] != "transmissions":
            values[change.key] = change.new
            continue
        key, (name, figure) = change.key[:-2], change.key[-2:]
        if key not in values:
            values[key] = _written_transmissions(path, key)
        next(each for each in values[key] if each["joints"][0] == name)[figure] = change.new
    return values


def _written_transmissions(path: Path, key: Key) -> Any:
    """The list at `key`, with its comments; or else that of the file which its group includes."""
    text = re.sub(r"\r\n?", "\n", decode_file(path.read_bytes())).replace("\u00a0", " ")
    table: Any = tomlkit.parse(text.removesuffix("\n") + "\n")
    for name in key[:-1]:
        table = table[name]
    if "transmissions" in table:
        return table["transmissions"]
    return include(key[1], read_toml(path), path, None).values["transmissions"]


def changed(robot: Robot, changes: Iterable[Change]) -> Robot:
    """`robot` with the figures as they will be written. A payload becomes its settings' own."""
    joints, links = {joint.name: joint for joint in robot.joints}, dict(robot.settings.links)
    payload = robot.settings.payload
    transmissions = {table.joints[0]: table for table in robot.settings.transmissions}
    for change in changes:
        key, prefix = change.key, ""
        if key[0] == "groups":
            key, prefix = key[2:], f"{key[1]}_"
        figure = {key[-1]: tuple(change.new) if isinstance(change.new, list) else change.new}
        name = prefix + key[1]
        if key[0] == "payload":
            payload = replace(payload, **figure)
        elif key[0] == "transmissions":
            transmissions[name] = replace(transmissions[name], **figure)
        elif key[0] == "joints":
            joints[name] = replace(joints[name], **figure)
        else:
            links[name] = replace(links.get(name, LinkSettings()), **figure)
    tables = tuple(transmissions.values())
    settings = replace(robot.settings, links=links, payload=payload, transmissions=tables)
    return replace(robot, settings=settings, joints=tuple(joints.values()))


def rough_plant_keys(
    robot: Robot, group: Group, changes: Sequence[Change], *, real_arm: bool
) -> dict[Key, Any]:
    """What to write beside the `changes` of `group`'s joints and links, for the rough plant.

    It stays the robot that was measured; but for a `real_arm`, the group starts from the new
    figures. One table at the top level covers all groups, and overrides their files'.
    """
    kept = robot.settings.simulation.before_fit
    if not real_arm:
        written = read_toml(Path(robot.source)).get("simulation", {})
        return {} if "before_fit" in written else _keys(kept or _figures(robot), robot)
    if kept is None:
        return {}
    fitted = _figures(changed(robot, changes))
    mixed = _mixed(robot, group, ours=fitted, theirs=kept)
    needless = mixed == fitted and not _includes_before_fit(robot)
    return {_BEFORE_FIT: None} | ({} if needless else _keys(mixed, robot))


def _figures(robot: Robot) -> BeforeFit:
    lists = {figure: robot.per_joint(figure) for figure in SHAFT_FIGURES}
    lists |= {f"motor_{figure}": motor_figures(robot, figure) for figure in SHAFT_FIGURES}
    figures = {figure: tuple(values.tolist()) for figure, values in lists.items()}
    return BeforeFit(**figures, links=robot.settings.links)


def _mixed(robot: Robot, group: Group, *, ours: BeforeFit, theirs: BeforeFit) -> BeforeFit:
    """`ours` for `group`'s joints and links, and `theirs` for the other groups'."""
    frames = build_chain(robot).frames
    links = {}
    for name, (carrier, _) in frames.items():
        source = ours if carrier in (BASE, *group.joints) else theirs
        if name in source.links:
            links[name] = source.links[name]
    own = np.isin(np.arange(len(robot.joints)), group.joints)
    lists = {
        figure: tuple(np.where(own, getattr(ours, figure), getattr(theirs, figure)).tolist())
        for figure in (*SHAFT_FIGURES, *_MOTOR_FIGURES)
    }
    return BeforeFit(**lists, links=links)


def _includes_before_fit(robot: Robot) -> bool:
    path = Path(robot.source)
    return any(
        include(name, read_toml(path), path, None).robot.settings.simulation.before_fit
        for name, table in robot.settings.groups.items()
        if "robot" in table
    )


def _keys(figures: BeforeFit, robot: Robot) -> dict[Key, Any]:
    arms = slice(len(robot.coordinates), None)  # a file's lists leave a rolling base out
    keys: dict[Key, Any] = {
        (*_BEFORE_FIT, figure): list(getattr(figures, figure)[arms]) for figure in SHAFT_FIGURES
    }
    for figure in _MOTOR_FIGURES:
        if np.any(values := getattr(figures, figure)):
            keys[(*_BEFORE_FIT, figure)] = list(values[arms]) if np.ndim(values) else values
    for name, link in figures.links.items():
        for figure, value in msgspec.structs.asdict(link).items():
            keys[(*_BEFORE_FIT, "links", name, figure)] = value
    return keys
