"""Find each drive's sign and zero offset, and the gripper's travel, while you move the arm."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from msgspec.structs import replace
from rich.table import Table

from controlsvc.cli import _options as shared
from controlsvc.cli._asking import confirmed
from controlsvc.cli._output import console, print_json, progress_console, written
from controlsvc.config.files import read_toml, update_robot_file
from controlsvc.config.schema import Group, Robot
from controlsvc.driver import DriverOptions
from controlsvc.errors import ControlError, InvalidInput, escaped
from controlsvc.pose import Array
from controlsvc.robot import load_robot, own_robot_file
from controlsvc_drivers.hardware import HardwareDriver
from controlsvc_drivers.hardware.calibration import (
    Calibration,
    calibrate,
    file_changes,
    without_limits,
)
from controlsvc_drivers.hardware.gripper_calibration import (
    GripperCalibration,
    GripperInstruction,
    calibrate_gripper,
)
from controlsvc_drivers.hardware.leader_calibration import LeaderInstruction, calibrate_leader
from controlsvc_drivers.hardware.places import Place, gripper_name
from controlsvc_drivers.hardware.posing import Instruction
from controlsvc_drivers.hardware.selection import expected_arms, narrowed


def command(
    robot: shared.RobotArgument,
    pose: Annotated[
        str | None,
        typer.Option(
            metavar="Q1,Q2,...",
            help="A posture [rad] that you can set exactly, in place of the rest pose.",
        ),
    ] = None,
    signs_only: Annotated[
        bool, typer.Option("--signs-only", help="Keep the offsets: the drives' zeros are good.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Write the file without asking.")] = False,
    no_write: Annotated[
        bool, typer.Option("--no-write", help="Report, but leave the file as it is.")
    ] = False,
    bus: shared.BusOption = None,
    json: shared.JsonOption = False,
    gripper_only: Annotated[
        bool, typer.Option("--gripper-only", help="Leave the arm's joints as they are.")
    ] = False,
    group: shared.GroupOption = None,
    leader: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Calibrate this GELLO, and leave the arms alone."),
    ] = None,
) -> None:
    """You put the arm in a known pose, then move one joint at a time as told, then the gripper.

    The drives stay off and nothing is stored in them. The offsets are as exact as your pose. The
    robot file keeps its comments, and a copy of it as it was.

    A robot's groups take turns; with --group, only that one's drives are read. Swapped buses, and
    another side or version of a shipped arm, are refused before anything is written.
    """
    whole = load_robot(robot)
    if leader is not None:
        if signs_only or gripper_only or group is not None:
            raise InvalidInput("--leader goes without --signs-only, --gripper-only and --group.")
        path = None if no_write else own_robot_file(whole)
        return _leader(whole, leader, pose, shared.bus_devices(bus), path, yes, json)
    loaded, devices = narrowed(whole, shared.chosen_groups(whole, group), shared.bus_devices(bus))
    posture = None if pose is None else _posture(pose, loaded)
    devices = {bus: device for bus, device in devices.items() if bus not in loaded.settings.sensors}
    driver = HardwareDriver(without_limits(loaded), DriverOptions(devices=devices))
    path = None if no_write else own_robot_file(loaded)
    report = progress_console if json else console
    for sentence in expected_arms(loaded, devices):
        progress_console.print(escaped(sentence))
    found, changes = [], dict[Place, Any]()
    if not gripper_only:
        progress_console.print(
            "The drives stay off, so support the arm. Directions are the URDF root's axes."
        )
        found = calibrate(loaded, driver, _follow, posture)
        changes |= file_changes(
            loaded, found, read_toml(path) if path else {}, offsets=not signs_only
        )
        report.print(_joint_table(driver, found, signs_only))
        pairs = zip(driver.wiring.joints, found, strict=True)
        _warn_of_signs(
            [new.joint for drive, new in pairs if new.sign != drive.settings.sign],
            "before you enable it, move each by hand, and see that `controlsvc view` draws it the "
            "same way",
        )
    grippers = {}
    for each, gripper in _grippers(loaded, driver, gripper_only, signs_only):
        grippers[each.name] = gripper._asdict()
        changes |= gripper.file_changes(each)
        report.print(_gripper_table(each, gripper))

    figures = {
        "joints": [calibration._asdict() for calibration in found],
        "gripper": grippers.get(loaded.groups[0].name),
        "grippers": {name: figures for name, figures in grippers.items() if name},
    }
    _conclude(path, changes, figures, yes, json)


def _posture(text: str, robot: Robot) -> Array:
    """`--pose` is the arms'. A base's casters are always put at zero."""
    wheels = len(robot.wheels)
    if wheels == len(robot.joints):
        raise InvalidInput("--pose is for an arm: casters are put at zero. Leave it out.")
    arms = replace(robot, joints=robot.joints[wheels:])
    return np.pad(shared.posture("--pose", text, arms), (wheels, 0))


def _leader(
    robot: Robot,
    name: str,
    pose: str | None,
    devices: dict[str, str],
    path: Path | None,
    yes: bool,
    json: bool,
) -> None:
    posture = robot.per_joint("rest")
    if pose is not None and name in robot.settings.leaders:
        follower = robot.follower_of(name)
        posture[list(follower.joints)] = shared.posture("--pose", pose, robot.alone(follower))
    progress_console.print("Directions are the URDF root's axes, as if the leader were the arm.")
    found = calibrate_leader(robot, name, _follow, posture, devices)
    old = robot.settings.leaders[name]
    table = Table("servo", "sign was", "is", "offset was", "is", box=None)
    for row in zip(
        old.ids, old.signs, found.signs, old.offsets_rad, found.offsets_rad, strict=True
    ):
        table.add_row(*(f"{figure:g}" for figure in row))
    report = progress_console if json else console
    report.print(table, *(f"trigger.{key} is {angle:g}." for key, angle in found.trigger.items()))
    signs = zip(old.ids, old.signs, found.signs, strict=True)
    _warn_of_signs(
        [f"servo {servo}" for servo, was, now in signs if was != now],
        "before you couple it, pose it like the follower, and see that `controlsvc check` reads "
        "the follower's angles",
    )
    changes = found.file_changes(robot, name, read_toml(path) if path else {})
    _conclude(path, changes, found._asdict(), yes, json)


def _warn_of_signs(flipped: list[str], check: str) -> None:
    if flipped:
        progress_console.print(
            f"The sign of {escaped(', '.join(flipped))} is not the file's. If you moved one the "
            f"wrong way, the arm will swing: {check}."
        )


def _conclude(
    path: Path | None, changes: dict[Place, Any], figures: dict[str, Any], yes: bool, json: bool
) -> None:
    backup = None
    if path is not None and (yes or confirmed(f"write these into {path}")):
        backup = update_robot_file(path, changes)
    if json:
        print_json(figures | written(backup))
    else:
        console.print(f"Written; the old file is {backup}." if backup else "The file is unchanged.")


def _grippers(
    robot: Robot, driver: HardwareDriver, gripper_only: bool, signs_only: bool
) -> Iterator[tuple[Group, GripperCalibration]]:
    driven = [robot.groups[index] for index in driver.wiring.grippers]
    for group in driven or robot.groups[:1] * gripper_only:  # which then says that it has none
        try:
            yield group, calibrate_gripper(robot, group, driver, _follow, sign_only=signs_only)
        except ControlError as error:
            if gripper_only:
                raise
            # Not every gripper can be moved by hand, and the joints' figures are good without it.
            progress_console.print(f"The {gripper_name(group)} is NOT calibrated. {error.message}")


def _joint_table(driver: HardwareDriver, found: list[Calibration], signs_only: bool) -> Table:
    table = Table("joint", "sign was", "is", "offset was", "is", box=None)
    for drive, new in zip(driver.wiring.joints, found, strict=True):
        old = drive.settings
        offset = old.offset if signs_only else new.offset
        figures = f"{old.sign:+}", f"{new.sign:+}", f"{old.offset:g}", f"{offset:g}"
        table.add_row(escaped(new.joint), *figures)
    return table


def _gripper_table(group: Group, new: GripperCalibration) -> Table:
    old = group.gripper
    assert old is not None
    assert old.drive is not None
    table = Table(gripper_name(group), "was", "is", box=None)
    table.add_row("sign", f"{old.drive.sign:+}", f"{new.sign:+}")
    table.add_row("closed_rad", f"{old.closed_rad:g}", f"{new.closed_rad:g}")
    table.add_row("open_rad", f"{old.open_rad:g}", f"{new.open_rad:g}")
    return table


def _follow(instruction: Instruction | GripperInstruction | LeaderInstruction) -> None:
    progress_console.print(f"{escaped(instruction.text)} Then press Enter. ", end="")
    if not sys.stdin.readline():
        raise ControlError("The input ended, and nothing was changed.", code="not_confirmed")
