"""Measure what a force sensor carries and its offsets, and write them into the robot file."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._asking import require_consent
from controlsvc.cli._output import console, print_json, progress, progress_console, written
from controlsvc.cli._tours import NoWriteOption, SpanOption, YesOption, runs
from controlsvc.client import Client
from controlsvc.client.arm import Arm
from controlsvc.commissioning.excitation import Tour, plan_tour
from controlsvc.commissioning.sensor_fit import SensorFit, fit_sensor
from controlsvc.commissioning.sensor_tour import read_in_poses
from controlsvc.config.files import read_toml, update_robot_file
from controlsvc.config.schema import Robot
from controlsvc.errors import ControlError, InvalidInput, escaped, shown
from controlsvc.pose import as_vector
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.robot import load_robot, own_robot_file
from controlsvc_drivers.hardware.places import sensor_place

_KEYS = "mass_kg", "center_m", "offsets"


def command(
    robot: shared.RobotArgument,
    group: shared.GroupOption = None,
    span: SpanOption = 0.7,
    speed: Annotated[
        float, typer.Option(min=0.2, max=2, help="Twice the fastest joint's speed [rad/s].")
    ] = 0.8,
    poses: Annotated[int, typer.Option(min=6, max=50, help="How many poses to stop in.")] = 8,
    yes: YesOption = False,
    no_write: NoWriteOption = False,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Stop in a few poses around home, through the daemon that runs ROBOT, and fit its sensor.

    The tool must touch nothing, and hold just the robot file's payload. A robot of several groups
    needs --group.

    The file changes only if the fit explains each pose from the others. Its comments stay, and so
    does a copy of it as it was.
    """
    as_vector("--span and --speed", (span, speed), 2)
    loaded = load_robot(robot)
    chosen = shared.one_group(loaded, group)
    alone = loaded.alone(chosen)
    if not alone.settings.sensors:
        raise InvalidInput(
            "This tool has no force sensor. Declare one as [sensors.NAME] in the robot file.",
            code="no_sensor",
        )
    (name,), path = alone.settings.sensors, None if no_write else own_robot_file(loaded)
    with Client(endpoint, key=key) as client:
        arm = client.group(chosen.name) if chosen.name else client
        _check_same_robot(client, arm, loaded, name)
        with progress("Planning the tour"):
            tour = plan_tour(
                loaded, chosen, client.state().q, span=span, speed=speed, legs=poses - 1
            )
        tour = tour.beginning_near(arm.state().q, loaded)
        _ask(loaded, tour, client.daemon().driver, yes)
        with progress("Enabling") as report:
            measured = read_in_poses(arm, alone, tour, report)
    fit, backup = fit_sensor(alone, measured), None
    try:
        if path is not None and not fit.objections:
            backup = _write(path, loaded, name, fit)
    finally:  # a file that cannot be written must not cost the figures
        if json:
            print_json(msgspec.to_builtins(fit) | written(backup))
        else:
            _show(fit, backup)
    if fit.objections:
        raise ControlError("\n".join(fit.objections), code="implausible_fit")


def _check_same_robot(client: Client, arm: Arm, robot: Robot, name: str) -> None:
    if not runs(client, robot) or (sensor := arm.state().sensor) is None or sensor.name != name:
        raise InvalidInput(
            f"The daemon's URDF, joints or sensor are not those of {shown(robot.source, 300)}. "
            "Start it with that file, or check --endpoint.",
            code="wrong_robot",
        )


def _ask(robot: Robot, tour: Tour, driver: str, yes: bool) -> None:
    names = robot.alone(tour.group).joint_names
    ranges = zip(names, tour.postures.min(axis=0), tour.postures.max(axis=0), strict=True)
    checked = "only for the robot's shapes" if robot.settings.shapes.links else "by nobody"
    lines = [
        f"The arm (driver {shown(driver)}) will go to home, stop in {len(tour.postures)} poses, "
        "and come back. Any other groups are powered too.",
        *(f"  {escaped(name)}: {low:.2f} to {high:.2f}" for name, low, high in ranges),
        f"Collisions are checked {checked}. Clear that space and hold the emergency stop.",
    ]
    progress_console.print("\n".join(lines))
    require_consent("move", yes, "Nothing moved.")


def _write(path: Path, robot: Robot, name: str, fit: SensorFit) -> Path:
    # A table at the top level would hide a group's.
    at_top = name in read_toml(path).get("sensors", {})
    place = ("sensors", name) if at_top else sensor_place(robot, name)
    return update_robot_file(path, {(*place, key): getattr(fit, key) for key in _KEYS})


def _show(fit: SensorFit, backup: Path | None) -> None:
    for key in _KEYS:
        console.print(f"{key} = {getattr(fit, key)}")
    console.print(f"Each pose's force is explained by the others to {fit.misfit_n:.2f} N RMS.")
    if backup is None:
        console.print("The file is unchanged.")
    else:
        console.print(f"Written; the old file is {backup}. Restart the daemon to use the figures.")
