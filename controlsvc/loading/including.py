"""A group from another robot file: that file with the group's overrides, checked as one arm."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from controlsvc.config.checking import FileProblems, Problem, check_table, file_error
from controlsvc.config.files import read_values
from controlsvc.config.groups import Values, only, overlaid, placed, ungripped, without
from controlsvc.config.schema import GROUP_TABLES, Offset, Robot, RobotFile
from controlsvc.errors import ControlError, RobotFileError, shown
from controlsvc.loading.arm import resolve
from controlsvc.loading.finding import (
    URDF_SUFFIXES,
    beside,
    find_robot,
    shipped_robots,
    urdf_beside,
)
from controlsvc.text import choices

_MOST_FOLLOWED = 64  # files, in the search for one that includes itself


@dataclass(frozen=True)
class Part:
    """An included arm, under its own names and in its own frame."""

    name: str
    base: Offset
    values: Values  # its file's, with the overrides
    robot: Robot

    def prefixed(self, name: str) -> str:
        return f"{self.name}_{name}"

    @property
    def urdf_path(self) -> Path:
        return beside(Path(self.robot.source), self.robot.settings.urdf)


def include(name: str, whole: Values, path: Path, rate_hz: float | None) -> Part:
    """The group `name` of the file at `path`, whose values are `whole`."""
    key, table = f"groups.{name}", whole["groups"][name]
    found, own = _read(path, f"{key}.robot", table["robot"])
    shared = only(whole, "rate_hz", "brakes", *GROUP_TABLES)
    if isinstance(shared.get("control", {}).get("unknown_friction"), list):  # the whole robot's
        shared["control"] = without(shared["control"], "unknown_friction")
    values = ungripped(overlaid(overlaid(own, shared), without(table, "robot", "base")))
    if rate_hz is not None:
        values["rate_hz"] = rate_hz
    try:
        if "urdf" in table:
            values["urdf"] = str(urdf_beside(path, table["urdf"]))
        robot = _resolve(values, found)
    except FileProblems as error:
        if its_own := _problems_alone(own, found, error):
            raise file_error(str(found), *its_own) from None
        raise file_error(str(path), *(placed(p, name, whole) for p in error.problems)) from None
    base = check_table(str(path), f"{key}.base", table.get("base", {}), Offset)
    part = Part(name, base, values, robot)
    _check_gravity(part, whole, path)
    if not any("axes" in given.get("control", {}) for given in (table, whole)):
        _check_axes(part, path)
    return part


def _resolve(values: Values, path: Path) -> Robot:
    settings = check_table(str(path), "", values, RobotFile)
    return resolve(settings, path, gravity_given="gravity" in values)


def _problems_alone(own: Values, found: Path, error: FileProblems) -> list[Problem]:
    """Those of `error`'s problems that the included file has without any override too."""
    try:
        _resolve(own, found)
    except FileProblems as alone:
        # As text, because nan differs from itself.
        return [problem for problem in error.problems if repr(problem) in map(repr, alone.problems)]
    except ControlError:
        pass
    return []


def _read(path: Path, key: str, named: str) -> tuple[Path, Values]:
    def refusal(remedy: str) -> RobotFileError:
        return file_error(str(path), Problem(key, named, remedy))

    try:
        found = _find(path, named)
    except RobotFileError:
        raise refusal(
            f"There is no such robot. {choices(named, shipped_robots())} "
            "Or give the path of a robot file, which starts at this file's folder."
        ) from None
    nearby = beside(path, named) / "robot.toml"
    if named in shipped_robots() and nearby.is_file() and not nearby.samefile(found):
        raise refusal(
            f'That is a shipped robot, and a folder beside this file too. Write "./{named}" for '
            "the folder, or rename it."
        )
    if found.suffix.lower() in URDF_SUFFIXES:
        raise refusal("Give a robot file. `controlsvc init` writes one for this URDF or MJCF.")
    values = read_values(found)
    if "base" in values:
        raise refusal("That file has a rolling base, and a robot has one. Name the file of an arm.")
    if not values.get("groups"):
        return found, values
    if loop := _loop([path, found], set()):
        way = " includes ".join(shown(str(step), 200) for step in loop)
        raise refusal(f"A file cannot include itself, but {way}. Name the file of one arm.")
    raise refusal("That file has groups, and groups do not nest. Copy its groups into this file.")


def _find(path: Path, named: str) -> Path:
    return find_robot(named if named in shipped_robots() else str(beside(path, named)))


def _loop(way: list[Path], seen: set[Path]) -> list[Path] | None:
    """`way`, a chain of files that include each other, continued until one comes again."""
    if any(os.path.samefile(way[-1], earlier) for earlier in way[:-1]):
        return way
    if way[-1] in seen or len(seen) == _MOST_FOLLOWED:
        return None
    seen.add(way[-1])
    # These files are refused in any case, so what else is wrong with them does not matter.
    with suppress(ControlError, AttributeError, TypeError):
        for table in read_values(way[-1]).get("groups", {}).values():
            if "robot" in table and (loop := _loop([*way, _find(way[-1], table["robot"])], seen)):
                return loop
    return None


def _check_gravity(part: Part, whole: Values, path: Path) -> None:
    """An arm whose file tells of a tilted mount must be mounted so, or its torques are wrong."""
    own = part.robot.settings.gravity
    usual = next(f.default for f in msgspec.structs.fields(RobotFile) if f.name == "gravity")
    mounted = part.base.pose.rotation.T @ whole.get("gravity", usual)
    if min(math.dist(own, usual), math.dist(own, mounted)) > 0.1:
        remedy = (
            f"Its file has gravity = {list(own)}, but on this `base` it would have "
            f"{(mounted.round(2) + 0.0).tolist()}. Turn base.quat_xyzw as the arm is mounted."
        )
        raise file_error(str(path), Problem(f"groups.{part.name}", {}, remedy))


def _check_axes(part: Part, path: Path) -> None:
    """x, y and z become the robot's axes, which on a turned base are other directions."""
    axes = part.values.get("control", {}).get("axes", ())
    chosen, rotation = np.diag([float(axis in axes) for axis in "xyz"]), part.base.pose.rotation
    if not np.allclose(rotation @ chosen @ rotation.T, chosen, atol=0.01):
        remedy = f"Its file has {axes}, and `base` turns them. Give them in the robot's frame."
        raise file_error(str(path), Problem(f"groups.{part.name}.control.axes", None, remedy))
