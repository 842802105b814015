"""The `[groups.NAME]` tables, as they are written."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from controlsvc.config.checking import (
    MOST_PROBLEMS,
    Problem,
    file_error,
    partial_problems,
    subkey,
)
from controlsvc.config.control import ControlSettings, LimitSettings
from controlsvc.config.hardware import GripperSettings
from controlsvc.config.inputs import HandleSettings
from controlsvc.config.schema import GROUP_TABLES, Offset, Payload, RobotFile, ToolOffset, Variant
from controlsvc.config.table import Number, Table

MAX_NAME_LENGTH = 24

Values = dict[str, Any]  # a table as TOML gives it

_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_WHOLE_ROBOT = {
    "format": "Remove it: each file has its own.",
    "gravity": "Gravity is the whole robot's. Give it at the top, or tilt this group's `base`.",
    "groups": "Groups do not nest. Give each arm a [groups.NAME] table of its own.",
}


class Branch(Table, frozen=True, kw_only=True):
    """A group that is a branch of the file's own URDF. Its lists cover the joints to its tool."""

    tool: str
    variant: Variant = ""
    base: Offset = Offset()
    home: tuple[Number, ...] | None = None
    rest: tuple[Number, ...] | None = None
    tool_offset: ToolOffset = ToolOffset()
    payload: Payload = Payload()
    control: ControlSettings = ControlSettings()
    limits: LimitSettings = LimitSettings()
    gripper: GripperSettings | None = None
    handle: HandleSettings | None = None


class Included(RobotFile, frozen=True, kw_only=True):
    """A group from another robot file, any key of which it may override."""

    robot: str
    base: Offset = Offset()  # type: ignore[assignment]  # where it is mounted


def check_grouped(source: str, values: Values) -> None:
    """Raise RobotFileError for what is wrong in a file with groups, whatever it includes.

    Keys may be missing, as any table may be the rest of one in an included file.
    """
    if found := list(islice(_problems(values), MOST_PROBLEMS + 1)):
        raise file_error(source, *found)


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> Values:
    """Tables are merged key by key; any other value of `over`, a list too, replaces the other."""
    merged = dict(under)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = overlaid(under[key], value) if both else value
    return merged


def placed(problem: Problem, group: str, values: Values) -> Problem:
    """A problem of a group's settings, under the key at which the file's `values` have it."""

    def written(table: Any) -> bool:
        for name in problem.key.partition("[")[0].split("."):
            table = table.get(name) if isinstance(table, dict) else None
        return table is not None

    if written(only(values, "variant", *GROUP_TABLES)) and not written(values["groups"][group]):
        return problem
    return problem._replace(key=f"groups.{group}.{problem.key}")


def only(values: Mapping[str, Any], *keys: str) -> Values:
    return {key: values[key] for key in keys if key in values}


def without(values: Mapping[str, Any], *keys: str) -> Values:
    return {key: value for key, value in values.items() if key not in keys}


def ungripped(table: Values) -> Values:
    """A group's table without `gripper = false`, which drops the gripper that it would inherit."""
    return without(table, "gripper") if table.get("gripper") is False else table


def name_problems(key: str, name: str) -> Iterator[Problem]:
    """Of a group's name or a leader's, which become parts of other names."""
    if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        remedy = (
            f"Name it with up to {MAX_NAME_LENGTH} lower-case letters, digits and single "
            "underscores, beginning with a letter: left, arm_2."
        )
        yield Problem(key, {}, remedy)


def _problems(values: Values) -> Iterator[Problem]:
    yield from partial_problems("", without(values, "groups"), RobotFile)
    if "tool" in values:
        yield Problem("tool", values["tool"], "Move it into its group's table: each has its own.")
    if not isinstance(groups := values["groups"], dict):
        yield Problem("groups", groups, "Give each group a table of its own, as [groups.left].")
        return
    for name, table in groups.items():
        key = subkey("groups", name)
        yield from _group_name_problems(key, name, groups)
        if not isinstance(table, dict):
            yield Problem(key, table, f"Give a table: [{key}], with `robot` or `tool` under it.")
        elif isinstance(table.get("base"), dict) and {"kind", "wheels"} & {*table["base"]}:
            remedy = "This says where the group is mounted. A robot has one rolling base: [base]."
            yield Problem(f"{key}.base", {}, remedy)
        elif "robot" in table or "tool" not in table:
            yield from partial_problems(key, without(ungripped(table), *_WHOLE_ROBOT), Included)
            for field, value in only(table, *_WHOLE_ROBOT).items():
                yield Problem(subkey(key, field), value, _WHOLE_ROBOT[field])
            if "robot" not in table:
                remedy = 'Add robot = "FILE" for an arm of its own, or tool = "LINK" for a branch.'
                yield Problem(key, {}, remedy)
        else:
            misplaced = set(RobotFile.__struct_fields__) - set(Branch.__struct_fields__)
            yield from partial_problems(key, without(ungripped(table), *misplaced), Branch)
            for field, value in only(table, *sorted(misplaced)).items():
                remedy = (
                    "A branch of the file's own URDF has no such key. Give it at the top level."
                )
                yield Problem(subkey(key, field), value, remedy)


def _group_name_problems(key: str, name: str, groups: Values) -> Iterator[Problem]:
    yield from name_problems(key, name)
    if name.endswith("_reference") and name.removesuffix("_reference") in groups:
        remedy = f"Rename it: in a record, {name}_pose would be the name of two columns."
        yield Problem(key, {}, remedy)
