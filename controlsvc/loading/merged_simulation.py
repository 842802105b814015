"""One `[simulation]` table for a robot whose arms come from several files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from controlsvc.config.checking import Problem, file_error
from controlsvc.config.groups import Values, without
from controlsvc.config.motors import motor_figures
from controlsvc.config.schema import Robot
from controlsvc.config.simulation import MAX_SURFACES, BeforeFit, SimulationSettings, Surface
from controlsvc.config.typical_gears import typical_gears
from controlsvc.loading.including import Part


def merged_simulation(robot: Robot, parts: Sequence[Part], written: Values) -> SimulationSettings:
    """The robot's own table, `written` so in its file, over those of its `parts`."""
    whole = robot.settings.simulation
    if not parts:
        return whole
    tables = [part.robot.settings.simulation for part in parts]
    rough: Values = {}
    for key in "mass_scale", "armature_scale", "backlash":  # a plant has one of each
        rough[key] = max(getattr(table.rough, key) for table in tables)
    for key in "coulomb", "viscous", "position_step", "velocity_step":
        figures = [getattr(table.rough, key) for table in tables]
        if any(figure is not None for figure in figures):
            rough[key] = _joined(robot, parts, key, figures, getattr(whole.rough, key))
    geared: Values = {
        "gear_damping": min(table.geared.gear_damping for table in tables),
        "delay_periods": max(table.geared.delay_periods for table in tables),
    }
    for key, typical in typical_gears(robot).items():
        figures = [getattr(table.geared, key) for table in tables]
        if any(figure is not None for figure in figures):
            geared[key] = _joined(robot, parts, key, figures, typical)
    placed = (_placed(s, p) for p in parts for s in p.robot.settings.simulation.surfaces)
    surfaces = tuple({_plane(s): s for s in (*whole.surfaces, *placed)}.values())
    if len(surfaces) > MAX_SURFACES:
        remedy = f"The groups have {len(surfaces)} in all. Keep at most {MAX_SURFACES}."
        raise file_error(robot.source, Problem("simulation.surfaces", {}, remedy))
    return SimulationSettings(
        rough=replace(whole.rough, **without(rough, *written.get("rough", {}))),
        geared=replace(whole.geared, **without(geared, *written.get("geared", {}))),
        before_fit=whole.before_fit or _before_fit(robot, parts),
        surfaces=surfaces,
    )


def _before_fit(robot: Robot, parts: Sequence[Part]) -> BeforeFit | None:
    fits = [part.robot.settings.simulation.before_fit for part in parts]
    if not any(fits):
        return None
    lists = {
        key: _joined(robot, parts, key, [fit and getattr(fit, key) for fit in fits], None)
        for key in ("armature", "coulomb", "viscous")
    }
    for key in "armature", "coulomb", "viscous":
        figures = [fit and getattr(fit, f"motor_{key}") for fit in fits]
        motors = _joined(robot, parts, key, figures, motor_figures(robot, key))
        lists |= {f"motor_{key}": motors} if any(motors) else {}
    links = dict(robot.settings.links)
    for part, fit in zip(parts, fits, strict=True):
        if fit:
            links = without(links, *map(part.prefixed, part.robot.settings.links))
            links |= {part.prefixed(name): figures for name, figures in fit.links.items()}
    return BeforeFit(**lists, links=links)


def _joined(
    robot: Robot, parts: Sequence[Part], key: str, figures: Sequence[Any], otherwise: Any
) -> tuple[float, ...]:
    """One figure a joint: its part's; or `otherwise`; or, if that is None, the joint's `key`."""
    joined = robot.per_joint(key) if otherwise is None else np.full(len(robot.joints), otherwise)
    indices = {group.name: list(group.joints) for group in robot.groups}
    for part, figure in zip(parts, figures, strict=True):
        if figure is not None:
            joined[indices[part.name]] = figure
    return tuple(joined.tolist())


def _placed(surface: Surface, part: Part) -> Surface:
    base = part.base.pose
    point, normal = base.position + base.rotation @ surface.point, base.rotation @ surface.normal
    return replace(surface, point=tuple(point.tolist()), normal=tuple(normal.tolist()))


def _plane(surface: Surface) -> tuple[float, ...]:
    """Equal for the same table under two arms, which must not push back twice."""
    height = sum(a * b for a, b in zip(surface.unit_normal, surface.point, strict=True))
    return tuple(round(figure, 9) for figure in (*surface.unit_normal, height))
