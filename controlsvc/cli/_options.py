"""Arguments and options that several commands share, as annotations for their parameters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from controlsvc.config.schema import Group, Robot
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array, as_vector
from controlsvc.protocol.description import known_group

RobotArgument = Annotated[
    str,
    typer.Argument(
        metavar="ROBOT",
        help="A shipped robot's name, a robot.toml, or (simulation only) a URDF or MJCF.",
    ),
]
DriverOption = Annotated[
    str | None,
    typer.Option(
        "--driver",
        metavar="NAME",
        help="sim, mujoco, emulated, or hardware. Only hardware moves a real arm. "
        "By default sim, or mujoco with --scene.",
    ),
]
SceneOption = Annotated[
    str | None,
    typer.Option(
        "--scene",
        metavar="FILE.xml",
        help="Put the simulated robot in this MuJoCo scene. Shipped: table.xml and peg.xml.",
    ),
]
PlantOption = Annotated[
    Literal["exact", "rough", "geared"],
    typer.Option(
        "--plant",
        help="Simulate the model itself; add errors unknown to it; or add flawed gears as well.",
    ),
]
RateOption = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", help="The loop's rate, in place of the robot file's."),
]
ToolOption = Annotated[
    str | None,
    typer.Option("--tool", metavar="FRAME", help="The URDF frame to control."),
]
GroupOption = Annotated[
    str | None,
    typer.Option("--group", metavar="NAME", help="One group of a robot that has several."),
]
BusOption = Annotated[
    list[str] | None,
    typer.Option(
        "--bus", metavar="NAME=DEVICE", help="A bus's device, in place of the robot file's."
    ),
]
MeshesOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--meshes",
        metavar="FOLDER",
        exists=True,
        file_okay=False,
        help="Also look for meshes here.",
    ),
]
EndpointOption = Annotated[
    str,
    typer.Option(
        "--endpoint",
        metavar="URL",
        envvar="CONTROLSVC_ENDPOINT",
        help="The daemon's address: tcp://HOST:PORT or ipc://PATH.",
    ),
]
KeyOption = Annotated[
    Path | None,
    typer.Option(
        "--key",
        metavar="FILE",
        envvar="CONTROLSVC_KEY",
        help="A client key from `controlsvc keys`, for a daemon that runs with --keys.",
    ),
]
RecordOption = Annotated[
    Path | None,
    typer.Option("--record", metavar="FILE.mcap", help="Store every tick in this new file."),
]
EpisodesOption = Annotated[
    Path | None,
    typer.Option("--episodes", metavar="FOLDER", help="Let clients record episodes, into here."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def bus_devices(assignments: list[str] | None) -> dict[str, str]:
    """The devices by bus name, from the values of `--bus`."""
    devices = {}
    for assignment in assignments or ():
        name, _, device = assignment.partition("=")
        if not name or not device:
            raise InvalidInput(f"--bus takes NAME=DEVICE, as in arm=can0, not {shown(assignment)}.")
        devices[name] = device
    return devices


def chosen_groups(robot: Robot, group: str | None) -> tuple[Group, ...]:
    """The group that `--group` names; without it, all."""
    if group is None:
        return robot.groups
    names = [each.name for each in robot.named_groups]
    return (robot.groups[names.index(known_group(group, names))],)


def one_group(robot: Robot, group: str | None) -> Group:
    """The group that `--group` names. Only a robot of one group does without it."""
    require_group(group, [each.name for each in robot.named_groups])
    return chosen_groups(robot, group)[0]


def require_group(group: str | None, names: Sequence[str]) -> None:
    """Refuse a command that is for one group, if it names none of several."""
    if group is None and len(names) > 1:
        raise InvalidInput(
            f"The robot has several groups: {', '.join(map(shown, names))}. Name one with --group.",
            code="missing_group",
        )


def posture(option: str, text: str, robot: Robot) -> Array:
    """The joint positions that the value of `option` lists."""
    numbers = text.strip("[]() ").replace(",", " ").split()
    if len(numbers) != len(robot.joints):
        raise InvalidInput(
            f"{option} needs {len(robot.joints)} numbers, one for each of "
            f"{shown(robot.joint_names, 300)}, not {len(numbers)}. Write them as 0,-0.5,1.2",
            code="wrong_length",
        )
    return as_vector(option, numbers, len(numbers))
