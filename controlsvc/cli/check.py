"""Check a robot before it runs: its file, model, buses and drives, and this machine."""

from collections.abc import Iterator
from typing import Annotated, Literal

import typer
from rich.table import Table
from rich.text import Text

from controlsvc.cli import _options as shared
from controlsvc.cli import _preflight as preflight
from controlsvc.cli._asking import require_consent
from controlsvc.cli._output import console, print_json, progress, progress_console
from controlsvc.cli._preflight import Finding
from controlsvc.config.schema import Robot
from controlsvc.driver import DriverOptions, make_driver
from controlsvc.errors import ControlError, InvalidInput, escaped
from controlsvc.robot import load_robot
from controlsvc_drivers.hardware import HardwareDriver
from controlsvc_drivers.hardware.selection import narrowed

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def command(
    robot: shared.RobotArgument,
    driver: Annotated[
        Literal["hardware", "emulated", "none"],
        typer.Option(help="Which drives to ask. None of them is switched on."),
    ] = "hardware",
    bus: shared.BusOption = None,
    rate: shared.RateOption = None,
    seconds: Annotated[
        float, typer.Option(min=0, max=3600, help="How long to measure jitter; 0 not at all.")
    ] = 3.0,
    configure: Annotated[
        bool,
        typer.Option(
            "--configure", help="First store in the drives the settings that torque control needs."
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Configure without asking.")] = False,
    json: shared.JsonOption = False,
    group: shared.GroupOption = None,
) -> None:
    """Each finding comes with its remedy. Exits with 1 if one failed; warnings do not count.

    With --group, only that group's drives are asked.
    """
    devices = shared.bus_devices(bus)
    if seconds != seconds:
        raise InvalidInput("--seconds must be a number.")
    if configure and driver != "hardware":
        raise InvalidInput("--configure is for real drives: leave --driver out.")
    try:
        loaded = load_robot(robot, rate_hz=rate)
    except ControlError as error:
        findings = [Finding("file", "failed", error.message)]
    else:
        if group is not None:
            loaded, devices = narrowed(loaded, shared.chosen_groups(loaded, group), devices)
        options = DriverOptions(devices=devices)
        findings = [*_configure(loaded, options, yes)] if configure else []
        with progress("Checking the model and the drives") as show:
            findings += [*preflight.file(loaded), *preflight.model(loaded)]
            wired = [*preflight.buses(loaded, options.devices)]
            findings += wired
            if driver != "none" and all(finding.status == "ok" for finding in wired):
                findings += preflight.drives(make_driver(driver, loaded, options))
            if seconds:
                show(f"Measuring jitter for {seconds:g} s")
                findings += preflight.machine(loaded, seconds)

    passed = all(finding.status != "failed" for finding in findings)
    if json:
        print_json({"ok": passed, "findings": [finding._asdict() for finding in findings]})
    else:
        table = Table.grid(padding=(0, 2))
        for _ in range(3):
            table.add_column(overflow="fold")
        for area, status, message, remedy in findings:
            # An error's message has lines of its own; any other's would come from a name.
            told = f"{message if status == 'failed' else escaped(message)}\n{remedy}"
            table.add_row(Text(status, _STYLES[status]), area, Text(told.strip()))
        console.print(table)
    raise typer.Exit(0 if passed else 1)


def _configure(robot: Robot, options: DriverOptions, yes: bool) -> Iterator[Finding]:
    driver = HardwareDriver(robot, options)
    progress_console.print(
        "This stores the torque mode in each drive that needs it, for good. Other software may "
        "expect the mode that it has now."
    )
    require_consent("write to the drives", yes, "Nothing was written.")
    for name, changes in driver.configure().items():
        yield Finding("drives", "ok", f"{name}: stored {'; '.join(changes)}")
