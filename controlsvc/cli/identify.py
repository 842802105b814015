"""Measure friction, armature and masses, or a payload, and write them into the robot file."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.table import Column, Table

from controlsvc.cli import _options as shared
from controlsvc.cli._asking import require_consent
from controlsvc.cli._images import IMAGE_SUFFIXES, require_matplotlib, save_image
from controlsvc.cli._output import console, print_json, progress, progress_console, written
from controlsvc.cli._tours import NoWriteOption, SpanOption, YesOption, runs
from controlsvc.client import Client
from controlsvc.commissioning.excitation import Tour, plan_tour
from controlsvc.commissioning.identification import Identified, identify_log, identify_tour, measure
from controlsvc.commissioning.logs import read_log
from controlsvc.commissioning.shafts import shafts_of
from controlsvc.commissioning.torques import HeldOut
from controlsvc.config.schema import Robot
from controlsvc.errors import ControlError, InvalidInput, escaped, shown
from controlsvc.pose import as_vector
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.robot import load_robot, own_robot_file


def command(
    robot: shared.RobotArgument,
    group: shared.GroupOption = None,
    payload: Annotated[
        bool, typer.Option("--payload", help="Fit only what the tool carries.")
    ] = False,
    span: SpanOption = 0.7,
    speed: Annotated[
        float, typer.Option(min=0.2, max=2, help="The fastest joint's top speed [rad/s].")
    ] = 0.8,
    legs: Annotated[int, typer.Option(min=4, max=200, help="How many moves to make.")] = 24,
    yes: YesOption = False,
    no_write: NoWriteOption = False,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    json: shared.JsonOption = False,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="Move nothing, and fit this record, or this CSV with the columns time, JOINT.q "
            "and JOINT.torque in SI.",
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="IMAGE",
            help="Draw measured and predicted torque on the held-out motion: a .png, .svg or .pdf.",
        ),
    ] = None,
) -> None:
    """Move the arm slowly around home, through the daemon that runs ROBOT, and fit its figures.

    Run it first with an empty tool, for friction, armature and the links' masses and centres.
    Then, with the daemon restarted and a load attached, run it with --payload.

    With --from, it fits a log from any controller, and needs neither a daemon nor drives.

    A robot of several groups needs --group. That one moves and is fitted, while the others hold.

    The file changes only if the fit does better on moves that it did not see. Its comments stay,
    and so does a copy of it as it was.
    """
    as_vector("--span and --speed", (span, speed), 2)
    loaded = load_robot(robot)
    chosen = shared.one_group(loaded, group)
    if chosen not in loaded.arms:
        raise InvalidInput("A rolling base cannot be identified. Give --group an arm's name.")
    path = None if no_write else own_robot_file(loaded)
    alone = loaded.alone(chosen)
    shafts_of(alone)  # a bad transmission, like a bad --plot, must not cost a tour
    if plot is not None:
        _check_image(plot, source)
    if source is None:
        with Client(endpoint, key=key) as arm:
            _check_same_robot(arm, loaded)
            driver = arm.daemon().driver
            with progress("Planning the tour"):
                q = arm.state().q
                tour = plan_tour(loaded, chosen, q, span=span, speed=speed, legs=legs)
            _ask(loaded, tour.beginning_near(q[list(chosen.joints)], loaded), driver, yes)
            with progress("Enabling") as report:
                measured = measure(arm, loaded, tour, report)
            mode: str | None = arm.state().mode
        with progress("Fitting"):
            result, held_out = identify_tour(loaded, tour, measured, payload=payload)
    else:
        driver, mode = "", None
        with progress("Reading the log"):
            log = read_log(source, alone.joint_names)
        for note in log.notes:
            progress_console.print(note)
        with progress("Fitting"):
            result, held_out = identify_log(loaded, chosen, log, payload=payload)
    backup = None
    try:
        if path is not None and result.improves and not result.objections:
            backup = result.write(path, real_arm=driver == "hardware")
    finally:  # a file that cannot be written must not cost the figures
        if json:
            print_json(msgspec.to_builtins(result) | written(backup) | {"mode": mode})
        else:
            _show(result, backup, mode)
    if plot is not None:
        _draw(plot, alone, result, held_out)
    if result.objections:
        raise ControlError("\n".join(result.objections), code="implausible_fit")


def _check_image(image: Path, source: Path | None) -> None:
    require_matplotlib()
    is_source = source is not None and image.resolve() == source.resolve()
    if image.suffix.lower() not in IMAGE_SUFFIXES or is_source or not image.parent.is_dir():
        raise InvalidInput(
            f"--plot takes a new {', '.join(IMAGE_SUFFIXES)} file in a folder that exists, not "
            f"{shown(str(image), 200)}."
        )


def _draw(image: Path, robot: Robot, result: Identified, held_out: HeldOut) -> None:
    from controlsvc.commissioning.plot import draw  # matplotlib is an extra

    save_image(draw(robot, result, held_out), image, "--plot")
    progress_console.print(f"The plot is {image}.", soft_wrap=True)


def _check_same_robot(arm: Client, robot: Robot) -> None:
    if not runs(arm, robot):
        running = arm.describe()
        raise InvalidInput(
            f"The daemon runs {shown(running.name)}, whose URDF or joints are not those of "
            f"{shown(robot.source, 300)}. Start it with that file, or check --endpoint.",
            code="wrong_robot",
        )


def _ask(robot: Robot, tour: Tour, driver: str, yes: bool) -> None:
    low, high = tour.postures.min(axis=0), tour.postures.max(axis=0)
    names = robot.alone(tour.group).joint_names
    others = ", ".join(each.name for each in robot.groups if each.name != tour.group.name)
    who = f"Group {tour.group.name}" if others else "The arm"
    lines = [
        f"{who} (driver {shown(driver)}) will go to home, move for about "
        f"{tour.seconds:.0f} s at up to {tour.speed:g} rad/s, and come back.",
        *(f"  {escaped(n)}: {a:.2f} to {b:.2f}" for n, a, b in zip(names, low, high, strict=True)),
        "  the tool: "
        + ", ".join(
            f"{n} {a:.2f} to {b:.2f} m" for n, a, b in zip("xyz", *tour.tool_box, strict=True)
        ),
    ]
    if others:
        lines.append(f"The other groups are powered too, and hold: {others}.")
    if tour.shared:
        joints = ", ".join(map(escaped, names[: tour.shared]))
        lines.append(
            f"The shared joints ({joints}) go to home and stay there, which moves those groups "
            "too. They are not fitted."
        )
    checked = (
        "checked only for the robot's shapes" if robot.settings.shapes.links else "not checked"
    )
    lines.append(f"Collisions are {checked}. Clear that space and hold the emergency stop.")
    progress_console.print("\n".join(lines))
    require_consent("move", yes, "Nothing moved.")


def _show(result: Identified, backup: Path | None, mode: str | None) -> None:
    values = (Column(title, overflow="fold", max_width=20) for title in ("was", "found"))
    figures = Table(Column("figure", overflow="fold"), *values, box=None)
    for change in result.changes:
        figures.add_row(escaped(".".join(change.key)), str(change.old), str(change.new))
    errors = Table("held-out torque error, N m RMS", "before", "after", box=None)
    for name, before, after in (
        *zip(result.joint_names, result.error_before, result.error_after, strict=True),
        ("all joints", result.total_error_before, result.total_error_after),
    ):
        errors.add_row(escaped(name), f"{before:.4f}", f"{after:.4f}")
    console.print(figures, "", errors, "", sep="\n")
    if result.payload_mass_error_kg is not None:
        console.print(f"The mass has a standard error of {result.payload_mass_error_kg:.2g} kg.")
    if result.unobserved:
        console.print("Not observed:", *map(escaped, result.unobserved), sep="\n  ")
    for line in () if result.objections else result.advice:
        console.print(line)
    if backup is not None:
        console.print(f"Written; the old file is {backup}. Restart the daemon to use the figures.")
    elif result.improves or result.objections:
        console.print("The file is unchanged.")
    else:
        console.print("The fit is no better than the file, which is unchanged.")
    if mode not in (None, "disabled"):
        console.print(f"The arm is still on, in mode {mode}.")
