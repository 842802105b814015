"""Write a commented robot file for a URDF, marking what looks like a placeholder."""

import errno
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress
from controlsvc.commissioning import arms
from controlsvc.commissioning.shapes.starting import starting_point
from controlsvc.commissioning.starter import MARK, starter_file
from controlsvc.errors import InvalidInput, shown
from controlsvc.loading.arm import naming
from controlsvc.loading.finding import URDF_SUFFIXES, find_robot
from controlsvc.mechanics.urdf import read_urdf, urdf_bytes
from controlsvc.robot import Robot, load_robot


def command(
    urdf: Annotated[str, typer.Argument(metavar="ARM.urdf", help="The arm's URDF or MJCF.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="By default robot.toml, beside the URDF."
        ),
    ] = None,
    tool: Annotated[
        list[str] | None,
        typer.Option(
            "--tool",
            metavar="[GROUP=]FRAME",
            help="The URDF frame to control. Give it once for each arm.",
        ),
    ] = None,
    meshes: shared.MeshesOption = None,
    shapes: Annotated[bool, typer.Option(help="Fit collision shapes to the geometry.")] = True,
    json: shared.JsonOption = False,
) -> None:
    """Write a robot file for a URDF. It can be simulated at once, and replaces no file.

    Limits and inertias that are missing or look like placeholders are listed, and marked CHECK in
    the file. A URDF with several arms gets a group for each. Links get collision shapes, as from
    `controlsvc shapes`, and the home pose is clear of the robot itself and of the floor.
    """
    robot = _load(urdf, tool or [])
    path = Path(os.path.abspath(output or Path(robot.source).parent))
    if os.path.isdir(path):
        path /= "robot.toml"
    if os.path.lexists(path):
        raise _unwritable(path, os.strerror(errno.EEXIST))
    with progress("Looking for a clear home pose") as show:
        start = starting_point(robot, meshes or (), shapes, show)
    text, doubts = starter_file(robot, path, start)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
    groups = {
        group.name: {"tool": group.tool, "joints": robot.alone(group).joint_names}
        for group in robot.named_groups
    }
    if json:
        facts = {"path": str(path), "tool": robot.settings.tool, "joints": robot.joint_names}
        count = start.fit.count if start.fit else 0
        print_json(
            facts | {"groups": groups, "check": doubts, "shapes": count, "notes": start.notes}
        )
        return
    reach = f"in {len(groups)} groups" if groups else f"up to {shown(robot.settings.tool)}"
    console.print(
        f"Wrote {path}: {len(robot.joints)} joints, {reach}.",
        *(_choices(robot) if groups else ()),
        *([start.fit.summary] if start.fit else ()),
        *start.notes,
        f"Settle these, marked {MARK}, before you power the arm:",
        *(f"  {doubt.key}: {doubt.reason}" for doubt in doubts),
        f"Try it in simulation: controlsvc demo {shlex.quote(str(path))}",
        sep="\n",
        soft_wrap=True,
    )


def _unwritable(path: Path, reason: str | None) -> InvalidInput:
    return InvalidInput(
        f"Cannot write {shown(str(path), 300)}: {reason}. Name another with --output."
    )


def _load(urdf: str, tools: list[str]) -> Robot:
    path = find_robot(urdf)
    if path.suffix.lower() not in URDF_SUFFIXES:
        raise InvalidInput(f"{shown(urdf, 300)} has a robot file already. Give a .urdf file.")
    data = urdf_bytes(path)
    with naming(path):
        description = read_urdf(data)
        wanted = tools or arms.arm_tools(description)
        named = any("=" in tool and tool not in description.links for tool in tools)
        groups = arms.named_tools(description, wanted) if named or len(wanted) > 1 else None
    if groups:
        return arms.load_with_groups(path, description, groups)
    return load_robot(path, tool=tools[0] if tools else None)


def _choices(robot: Robot) -> Iterator[str]:
    for group in robot.groups:
        others = {i for other in robot.groups if other is not group for i in other.joints}
        shared = [robot.joint_names[i] for i in group.joints if i in others]
        sharing = f", sharing {', '.join(map(shown, shared))}" if shared else ""
        yield f"  {group.name}: {len(group.joints)} joints up to {shown(group.tool)}{sharing}"
    moving = [joint.name for joint in read_urdf(robot.urdf).joints.values() if joint.moves]
    if parked := [name for name in moving if name not in robot.joint_names]:
        yield f"Taken as fixed, at zero or the limit nearest to it: {shown(parked, 600)}"
    yield "For other groups, give --tool once for each."
