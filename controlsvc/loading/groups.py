"""A robot file with groups. What it includes is copied in, so that every group is a branch."""

from pathlib import Path

from msgspec.structs import replace

from controlsvc.config.checking import Problem, file_error
from controlsvc.config.groups import Values, check_grouped, only, overlaid, without
from controlsvc.config.schema import GROUP_TABLES, Robot
from controlsvc.config.table import MAX_JOINTS
from controlsvc.errors import shown
from controlsvc.loading.arm import naming
from controlsvc.loading.base import on_base
from controlsvc.loading.branches import resolve_branches, too_many_joints
from controlsvc.loading.buses import idle_buses, with_one_bus_a_device
from controlsvc.loading.finding import beside, urdf_beside
from controlsvc.loading.from_mjcf import default_gravity
from controlsvc.loading.including import Part, include
from controlsvc.loading.merged_simulation import merged_simulation
from controlsvc.loading.merged_urdf import merged_urdf
from controlsvc.loading.problems import refuse
from controlsvc.mechanics import read_urdf
from controlsvc.mechanics.urdf import urdf_bytes


def resolve_groups(values: Values, path: Path, rate_hz: float | None = None) -> Robot:
    """The robot in `values`, those of the file at `path`. `rate_hz` overrides theirs."""
    source = str(path)
    check_grouped(source, values)
    has_branches = any("robot" not in table for table in values["groups"].values())
    warnings: list[str] = []
    urdf_path, urdf = beside(path, "robot.urdf"), b""
    if has_branches or "urdf" in values:
        urdf_path = urdf_beside(path, values.get("urdf", "robot.urdf"))
        urdf = urdf_bytes(urdf_path)
        with naming(urdf_path):
            description = read_urdf(urdf)
        if "gravity" not in values:
            values = values | default_gravity(description, warnings)
    parts = _parts(values, path, rate_hz)
    flat = without(_flattened(values, parts, source), "base")
    rates = [part.robot.settings.rate_hz for part in parts]
    if has_branches and "rate_hz" in values:
        rates.append(values["rate_hz"])
    if rate_hz or rates:
        flat["rate_hz"] = rate_hz or min(rates)  # the slowest bus sets the pace
    flat["brakes"] = _common_brakes(values, parts, source)
    with naming(path if parts else urdf_path):
        if parts:
            urdf = merged_urdf(urdf, parts, path, urdf_path)
        robot = resolve_branches(flat, source, urdf, braked=values.get("brakes", False))
    simulation = merged_simulation(robot, parts, values.get("simulation", {}))
    settings = replace(robot.settings, simulation=simulation, groups=values["groups"])
    robot = replace(robot, settings=settings, warnings=(*robot.warnings, *warnings))
    if "base" in values:
        robot = on_base(robot, values["base"])
    refuse(source, idle_buses(robot, parts, values))
    return with_one_bus_a_device(robot, parts)


def _common_brakes(values: Values, parts: list[Part], source: str) -> bool:
    """All drives go on and off together, so one arm cannot be put on its brakes alone."""
    brakes = dict.fromkeys(values["groups"], values.get("brakes", False))
    brakes |= {part.name: part.robot.settings.brakes for part in parts}
    named = {braked: name for name, braked in brakes.items()}
    if len(named) > 1:
        remedy = (
            f"Group {named[True]} has brakes and {named[False]} has none. Give `brakes = false` to "
            f"accept that {named[True]} is then lowered too, and sinks after a runaway."
        )
        raise file_error(source, Problem("brakes", None, remedy))
    return True in named


def _parts(values: Values, path: Path, rate_hz: float | None) -> list[Part]:
    parts = []
    for name, table in values["groups"].items():
        if "robot" in table:
            parts.append(include(name, values, path, rate_hz))
            if (count := sum(len(part.robot.joints) for part in parts)) > MAX_JOINTS:
                raise file_error(str(path), too_many_joints(name, count))
    return parts


def _flattened(values: Values, parts: list[Part], source: str) -> Values:
    """`values` over the parts' tables, under prefixed names; each part's group as a branch."""
    copied: Values = {"joints": {}, "links": {}, "buses": {}}
    groups, transmissions = dict(values["groups"]), list(values.get("transmissions", ()))
    loops = list(values.get("loops", ()))
    for part in parts:
        for kind, tables in copied.items():
            for name, table in part.values.get(kind, {}).items():
                if part.prefixed(name) in tables and kind == "buses":
                    remedy = (
                        f"Its bus {shown(part.prefixed(name))} has the name of another group's. "
                        "Rename the group: its name is the prefix."
                    )
                    raise file_error(source, Problem(f"groups.{part.name}", {}, remedy))
                tables[part.prefixed(name)] = _on_prefixed_bus(table, part)
        for table in part.values.get("transmissions", ()):
            transmissions.append(table | {"joints": list(map(part.prefixed, table["joints"]))})
        for table in part.values.get("loops", ()):
            loops.append(table | {"frames": list(map(part.prefixed, table["frames"]))})
        groups[part.name] = _as_branch(part, values)
    copied["shapes"], copied["sensors"] = _shapes_of(parts), _sensors_of(parts)
    copied["leaders"] = _leaders_of(parts)
    copied["assembly"] = {
        part.prefixed(name): q for part in parts for name, q in part.robot.settings.assembly.items()
    }
    lists = {"transmissions": transmissions, "loops": loops}
    return overlaid(copied, values) | {"groups": groups} | lists


def _shapes_of(parts: list[Part]) -> Values:
    links = {
        part.prefixed(name): table | {"ignore": list(map(part.prefixed, table.get("ignore", ())))}
        for part in parts
        for name, table in part.values.get("shapes", {}).get("links", {}).items()
    }
    margins = [part.robot.settings.shapes.margin_m for part in parts]
    return {"links": links} | ({"margin_m": max(margins)} if parts else {})


def _sensors_of(parts: list[Part]) -> Values:
    return {
        part.prefixed(name): table | {"frame": part.prefixed(table["frame"]), "group": part.name}
        for part in parts
        for name, table in part.values.get("sensors", {}).items()
    }


def _leaders_of(parts: list[Part]) -> Values:
    return {
        part.prefixed(name): table | {"follower": part.name}
        for part in parts
        for name, table in part.values.get("leaders", {}).items()
    }


def _as_branch(part: Part, values: Values) -> Values:
    written = values["groups"][part.name]
    branch = only(part.values, "variant", *GROUP_TABLES) | only(written, "base")
    branch["tool"] = part.prefixed(part.robot.groups[0].tool)
    branch["gripper"] = "gripper" in branch and _on_prefixed_bus(branch["gripper"], part)
    # The whole robot's lists go before the included file's, but not before the group's own.
    for pose in "home", "rest":
        if pose in written or pose not in values:
            branch[pose] = part.robot.per_joint(pose).tolist()
    friction = "unknown_friction"
    if friction in values.get("control", {}) and friction not in written.get("control", {}):
        branch["control"] = without(branch["control"], friction)
    return branch


def _on_prefixed_bus(table: Values, part: Part) -> Values:
    if "drive" not in table:
        return table
    return overlaid(table, {"drive": {"bus": part.prefixed(table["drive"]["bus"])}})
