"""Fit collision shapes to a robot's geometry, and write them into its robot file."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress
from controlsvc.collision.probe import Probe
from controlsvc.commissioning.shapes.fitting import Fit, fit_shapes
from controlsvc.commissioning.shapes.pairs import with_shapes
from controlsvc.commissioning.shapes.robot_geometry import RobotGeometry
from controlsvc.commissioning.shapes.writing import shape_changes
from controlsvc.config.files import update_robot_file
from controlsvc.errors import InvalidInput, escaped, shown
from controlsvc.robot import Robot, load_robot, own_robot_file


def command(
    robot: shared.RobotArgument,
    meshes: shared.MeshesOption = None,
    srdf: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="By default, one near the URDF."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and write nothing.")] = False,
    json: shared.JsonOption = False,
) -> None:
    """Enclose each link's collision geometry, or else its visual one, in a few simple shapes.

    It also finds the pairs that need no check. Both replace those in the robot file, whose old
    text is kept beside it. It needs no daemon, and moves nothing.
    """
    loaded = load_robot(robot)
    if loaded.wheels:
        raise InvalidInput(
            "A rolling base's shape is its size_m. Run this on the arm's own robot file."
        )
    if loaded.is_closed:
        raise InvalidInput(
            "A closed chain cannot have shapes. Keep it clear with its joints' ranges and the "
            "walls of [limits]."
        )
    path = None if dry_run else own_robot_file(loaded)
    with progress("Reading the geometry") as show:
        fit = fit_shapes(RobotGeometry(loaded, meshes or ()), srdf, show)
    notes = [*fit.notes, *_home_notes(with_shapes(loaded, fit.links))]
    changes = shape_changes(loaded, fit.links)
    backup = update_robot_file(path, changes) if path and changes else None
    if json:
        facts = {"links": fit.links, "proud_m": fit.proud, "pairs": fit.pairs, "notes": notes}
        print_json(facts | {"srdf": fit.srdf and str(fit.srdf), "backup": backup and str(backup)})
        return
    console.print(_table(fit))
    unchanged = "Nothing was written." if dry_run else f"{path} has these shapes already."
    console.print(
        fit.summary,
        *([f"Read {fit.srdf}."] if fit.srdf else ()),
        *notes,
        f"Wrote {path}. The old file is {backup}." if backup else unchanged,
        sep="\n",
        soft_wrap=True,
    )


def _table(fit: Fit) -> Table:
    table = Table("link", "spheres", "capsules", "boxes", "proud", box=None)
    for name, shapes in fit.links.items():
        counts = (str(len(kind) or "") for kind in (shapes.spheres, shapes.capsules, shapes.boxes))
        proud = f"{1e3 * fit.proud[name]:.0f} mm" if name in fit.proud else "kept"
        table.add_row(escaped(name), *counts, proud)
    return table


def _home_notes(robot: Robot) -> list[str]:
    probe = Probe(robot)
    gaps = probe.distances(robot.per_joint("home"))
    if not len(gaps) or gaps.min() >= robot.settings.shapes.margin_m:
        return []
    first, second = map(shown, probe.pairs[gaps.argmin()])
    return [
        f"At `home`, {first} is not clear of {second} ({1e3 * gaps.min():.0f} mm). Give another."
    ]
