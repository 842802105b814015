"""What the commands share that take an arm around its home, and write what they measure."""

from typing import Annotated

import typer

from controlsvc.client import Client
from controlsvc.config.schema import Robot

SpanOption = Annotated[
    float, typer.Option(min=0.1, max=3, help="How far [rad] a joint may go from home.")
]
YesOption = Annotated[bool, typer.Option("--yes", help="Move without asking first.")]
NoWriteOption = Annotated[
    bool, typer.Option("--no-write", help="Move and report, but leave the file as it is.")
]


def runs(daemon: Client, robot: Robot) -> bool:
    """Whether `daemon` has the URDF and the joints of `robot`."""
    return daemon.describe().joint_names == robot.joint_names and daemon.urdf().urdf == robot.urdf
