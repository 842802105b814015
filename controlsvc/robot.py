"""Loading a robot, and the model that its files describe. See docs/reference/robot-file.md."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from controlsvc.config.checking import Problem, check_table, file_error
from controlsvc.config.driven import driven_robot as driven_robot
from controlsvc.config.driven import rolling_robot as rolling_robot
from controlsvc.config.files import read_values
from controlsvc.config.schema import FORMAT_VERSION, Rate, Robot, RobotFile
from controlsvc.errors import InvalidInput, RobotFileError, shown
from controlsvc.loading.arm import as_declared, resolve
from controlsvc.loading.finding import URDF_SUFFIXES, find_robot, shipped_robots
from controlsvc.loading.groups import resolve_groups
from controlsvc.loading.sensors import carried_by as carried_by
from controlsvc.loading.sensors import links_beyond as links_beyond
from controlsvc.mechanics import Description, read_urdf
from controlsvc.mechanics.chain import Chain

if TYPE_CHECKING:
    from controlsvc.mechanics import Model

__all__ = ["Robot", "build_model", "load_robot", "resolve", "shipped_robots"]


def load_robot(
    name_or_path: str | os.PathLike[str], *, tool: str | None = None, rate_hz: float | None = None
) -> Robot:
    """A shipped robot by name; a robot file, or its folder; or a bare URDF or MJCF.

    `tool` (a URDF link) and `rate_hz` take the place of the file's. A bare URDF gets default
    limits, a home pose and brakes, and can only be simulated. Raises a ControlError.
    """
    path = find_robot(name_or_path)
    if rate_hz is not None:
        rate_hz = check_table("The rate asked for", "rate_hz", float(rate_hz), Rate)
    bare = path.suffix.lower() in URDF_SUFFIXES
    values = {} if bare else read_values(path)
    if bare:
        settings = bare_settings(path)
    elif values.get("groups"):
        if tool is not None:
            raise InvalidInput(
                f"{shown(str(path), 300)} has groups, each with a tool of its own. "
                "Leave out --tool, and set `tool` in the group's table."
            )
        return resolve_groups(values, path, rate_hz)
    elif "base" in values:
        remedy = 'A rolling base carries groups. Add one, as [groups.arm] with robot = "FILE".'
        raise file_error(str(path), Problem("base", {}, remedy))
    else:
        settings = check_table(str(path), "", values, RobotFile)
    if rate_hz is not None:
        settings = replace(settings, rate_hz=rate_hz)
    return resolve(settings, path, tool=tool, bare=bare, gravity_given="gravity" in values)


def bare_settings(urdf: Path) -> RobotFile:
    """The settings of a URDF that has no robot file."""
    stem = urdf.parent.name if urdf.stem == "robot" or urdf.name == "scene.xml" else urdf.stem
    name = "".join(filter(str.isprintable, stem))[:60] or "robot"
    return RobotFile(format=FORMAT_VERSION, name=name, urdf=urdf.name, brakes=True)


def build_model(robot: Robot) -> "Model":
    """The robot's model, with its armature, gravity, tool offset, link figures and payload."""
    from controlsvc.mechanics import ClosedChain, Model

    settings, chain = robot.settings, build_chain(robot)
    model = (ClosedChain if chain.is_closed else Model)(
        chain.description,
        settings.tool,
        branches=[group.tool for group in robot.groups],
        armature=robot.per_joint("armature"),
        gravity=settings.gravity,
        tool_offset=settings.tool_offset.pose,
    )
    for group in robot.groups:
        model = model.with_payload(group.payload.mass_kg, group.payload.center_m, group.tool)
    return model


def build_description(robot: Robot) -> Description:
    """The robot's URDF, with the figures of its `[links]` tables, and its loops."""
    return as_declared(read_urdf(robot.urdf), robot.settings)


def build_chain(robot: Robot) -> Chain:
    """The joints that lead to the robot's tools."""
    tools = [group.tool for group in robot.groups]
    return Chain(build_description(robot), robot.settings.tool, tools)


def own_robot_file(robot: Robot) -> Path:
    """The path of the robot's file, if it is the user's to change; or else RobotFileError."""
    path = Path(robot.source)
    if robot.simulation_only:
        raise RobotFileError("A bare URDF has no robot file to write to. Run `controlsvc init`.")
    if path.resolve() in (shipped.resolve() for shipped in shipped_robots().values()):
        raise RobotFileError(
            f"{shown(robot.settings.name)} comes with controlsvc, and an upgrade would undo any "
            f"change. Work on a copy: cp -r {shlex.quote(str(path.parent))} my_arm"
        )
    if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise RobotFileError(
            f"{shown(robot.source, 300)} or its folder is read-only. Work on a copy."
        )
    return path
