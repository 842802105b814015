"""Show a robot's joints, limits, pose, inertias and gravity load at one posture."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
import typer
from msgspec.structs import replace
from rich import box
from rich.table import Table
from rich.text import Text

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress
from controlsvc.config.schema import Group
from controlsvc.errors import InvalidInput, shown
from controlsvc.mechanics.closed_chain import ClosedChain
from controlsvc.mechanics.transforms import Transforms
from controlsvc.names import AXES
from controlsvc.pose import Array
from controlsvc.robot import Robot, build_model, load_robot

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # in `--q 0 -0.5`, -0.5 is no option


def command(
    robot: shared.RobotArgument,
    values: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    q: Annotated[
        str | None,
        typer.Option(
            "--q",
            metavar="Q1,Q2,...",
            help="Joint positions [rad or m], from base to tool. By default the robot's home.",
        ),
    ] = None,
    tool: shared.ToolOption = None,
    group: shared.GroupOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Show a robot's joints, limits, pose, inertias and gravity load at one posture."""
    loaded = load_robot(robot, tool=tool)
    if group is not None:
        loaded = loaded.alone(shared.one_group(loaded, group))
    if q is None and values:
        raise InvalidInput(f"{shown(values[0])} is unexpected. Joint positions follow --q.")
    given = None if q is None else shared.posture("--q", " ".join([q, *(values or ())]), loaded)
    posture = loaded.per_joint("home") if given is None else given
    with progress("Loading the model (the first time, this compiles it) ..."):
        report = _report(loaded, posture)
    if json:
        print_json(report)
    else:
        _show(report)


def _report(robot: Robot, q: Array) -> dict[str, Any]:
    model = build_model(robot)
    gravity = model.gravity_torque(q)
    tools = {group.name: _tool_report(robot, group, q) for group in robot.groups}
    warnings = list(robot.warnings)
    for joint, position, torque in zip(robot.joints, q, gravity, strict=True):
        if not joint.lower <= position <= joint.upper:
            warnings.append(f"{shown(joint.name)} is outside its range. Positions are rad or m.")
        if abs(torque) > joint.rated_torque:
            warnings.append(f"{shown(joint.name)} needs more than its rated torque to hold this.")
    closed = None
    if isinstance(model, ClosedChain):
        members = zip(model.members, model.member_positions(q).tolist(), strict=True)
        passive = [(joint, position) for joint, position in members if joint not in model.joints]
        for member, position in passive:
            if not member.range[0] <= position <= member.range[1]:
                warnings.append(f"The passive {shown(member.name)} is outside its range.")
        closed = {
            "passive": {joint.name: position for joint, position in passive},
            "singular_distance": model.singular_distance(q),
        }
    figures = "name", "lower", "upper", "max_velocity", "max_torque", "rated_torque", "armature"
    return {
        "robot": robot.settings.name,
        "joints": [
            {figure: getattr(joint, figure) for figure in figures}
            | {"unit": "m" if joint.prismatic else "rad"}
            for joint in robot.joints
        ],
        "q": q,
        "gravity_torque": gravity,
        "gravity_share": abs(gravity) / robot.per_joint("max_torque"),
        "mass_matrix": model.mass_matrix(q),
        **tools[robot.groups[0].name],
        "groups": tools if robot.named_groups else {},
        "closed_chain": closed,
        "warnings": warnings,
    }


def _tool_report(robot: Robot, group: Group, q: Array) -> dict[str, Any]:
    # A model has one tool, whose joints come first. The others stay free: they may share a torso.
    order = list(dict.fromkeys([*range(len(robot.coordinates)), *group.joints, *range(len(q))]))
    settings = replace(robot.settings, tool=group.tool, tool_offset=group.tool_offset)
    joints, q = tuple(robot.joints[i] for i in order), q[order]
    model = build_model(replace(robot, settings=settings, joints=joints))
    pose, space = model.pose(q), model.operational_space(q)
    singular_values = Transforms(model, q).singular_values()[: len(group.joints)]
    return {
        "tool": model.tool,
        "pose": {"position": pose.position, "quat_xyzw": pose.quat_xyzw},
        "operational_inertia": space.inertia,
        "effective_mass": space.effective_mass,
        "rank": space.rank,
        "lost_directions": space.lost_directions,
        "singular_values": singular_values,
        "distance_from_singularity": singular_values[-1],
    }


def _show(report: dict[str, Any]) -> None:
    joints, groups = report["joints"], report["groups"]
    names = [joint["name"] for joint in joints]
    reach = f"in groups {', '.join(groups)}" if groups else f"to the frame {shown(report['tool'])}"
    console.print(f"{report['robot']}: {len(joints)} joints {reach}")
    limits = "lower", "upper", "max_velocity", "max_torque"
    loads = zip(joints, report["q"], report["gravity_torque"], report["gravity_share"], strict=True)
    _table(
        "Joints [rad, rad/s, N m; or m, m/s, N]",
        ("q", "lower", "upper", "max speed", "max torque", "gravity", "% of max"),
        names,
        [
            (q, *(joint[limit] for limit in limits), torque, round(100 * share))
            for joint, q, torque, share in loads
        ],
    )
    if closed := report["closed_chain"]:
        passive = closed["passive"]
        _table("Passive joints [rad or m]", ["q"], list(passive), [[q] for q in passive.values()])
        distance = _number(closed["singular_distance"])
        console.print(f"\nEstimated distance from a parallel singularity [rad or m]: {distance}")
    columns = [str(i + 1) for i in range(len(names))]
    _table("Mass matrix H, with armature", columns, names, report["mass_matrix"])
    for name, tool in (groups or {"": report}).items():
        if name:
            console.print(f"\nGroup {name}, to the frame {shown(tool['tool'])}")
        _show_tool(tool)
    for warning in report["warnings"]:
        console.print(f"Warning: {warning}")


def _show_tool(report: dict[str, Any]) -> None:
    pose = report["pose"]
    console.print(f"\nTool position [m]: {'  '.join(map(_number, pose['position']))}")
    console.print(f"Tool quat_xyzw:    {'  '.join(map(_number, pose['quat_xyzw']))}")
    remaining = "" if report["rank"] == 6 else f" of the {report['rank']} motions that remain"
    _table(f"Operational inertia Λ{remaining}", AXES, AXES, report["operational_inertia"])
    _table("Effective mass along each axis [kg, kg m²]", AXES, [""], [report["effective_mass"]])
    if len(lost := report["lost_directions"]):
        _table("The tool cannot move along", AXES, [""] * len(lost), lost)
    console.print(
        f"\nDistance from singularity: {_number(report['distance_from_singularity'])} "
        "(J's least singular value, with 1 m as 1 rad)"
    )


def _table(
    title: str, columns: Sequence[str], labels: Sequence[str], rows: Iterable[Iterable[float]]
) -> None:
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column, justify="right")
    for label, row in zip(labels, rows, strict=True):
        table.add_row(Text(label if label.isprintable() else shown(label)), *map(_number, row))
    # At its full width, whatever the terminal's: a number that is cut short would mislead.
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(f"\n{title}")
    console.print(table, crop=False)


def _number(value: float) -> str:
    return f"{np.round(value, 9) + 0.0:.4g}"
