"""Shapes as the text of a robot file: a table for each link, and a line for each shape."""

from collections.abc import Mapping
from typing import Any

import msgspec
import tomlkit

from controlsvc.config.schema import Robot
from controlsvc.config.shapes import LinkShapes


def shapes_text(links: Mapping[str, LinkShapes]) -> str:
    """The `[shapes.links.NAME]` tables."""
    tables = []
    for name, shapes in links.items():
        lines = [f"[shapes.links.{tomlkit.key(name).as_string()}]"]
        for key, value in _given(shapes).items():
            if key in ("spheres", "capsules", "boxes"):
                lines += [f"{key} = [", *(f"    {_inline(shape)}," for shape in value), "]"]
            else:
                lines.append(f"{key} = {_wrapped(value)}")
        tables.append("\n".join(lines) + "\n")
    return "\n".join(tables)


def shape_changes(robot: Robot, links: Mapping[str, LinkShapes]) -> dict[tuple[str, ...], Any]:
    """The keys to set for `update_robot_file`, so that the robot has these shapes."""
    written = tomlkit.parse(shapes_text(links))["shapes"]["links"]
    # Where a key is left out, an included file's would apply.
    includes = any("robot" in table for table in robot.settings.groups.values())
    changes: dict[tuple[str, ...], Any] = {}
    for name, shapes in links.items():
        before = robot.settings.shapes.links.get(name, LinkShapes())
        for key, value in msgspec.structs.asdict(shapes).items():
            if value != getattr(before, key):
                nothing = msgspec.to_builtins(value) if includes else None
                changes["shapes", "links", name, key] = written[name].get(key, nothing)
    return changes


def _wrapped(value: Any) -> str:
    if len(line := _toml(value)) <= 90:
        return line
    return "".join(["[\n", *(f"    {_toml(item)},\n" for item in value), "]"])


def _given(table: msgspec.Struct) -> dict[str, Any]:
    """Its fields that differ from their defaults, those that have none first."""
    fields = sorted(msgspec.structs.fields(table), key=lambda field: not field.required)
    return {f.name: value for f in fields if (value := getattr(table, f.name)) != f.default}


def _inline(shape: msgspec.Struct) -> str:
    return f"{{ {', '.join(f'{key} = {_toml(value)}' for key, value in _given(shape).items())} }}"


def _toml(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return tomlkit.item(value + 0.0 if isinstance(value, float) else value).as_string()
