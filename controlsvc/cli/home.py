"""Move to the home pose, or to the rest pose."""

from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import progress
from controlsvc.cli._shell import TakeOverOption, part, report_arrival, take_control
from controlsvc.client import Client
from controlsvc.protocol import DEFAULT_ENDPOINT


def command(
    rest: Annotated[
        bool, typer.Option("--rest", help="To the rest pose, where the drives may go off.")
    ] = False,
    speed: Annotated[
        float | None, typer.Option(metavar="RAD/S", help="Of the fastest joint.")
    ] = None,
    group: shared.GroupOption = None,
    take_over: TakeOverOption = False,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Move the joints to the robot file's home pose: straight, if that is clear. Ctrl-C stops.

    Without --group, all groups move at once. A rolling base stays where it is.
    """
    with Client(endpoint, key=key) as robot:
        arm = part(robot, group)
        take_control(robot, take_over)
        with progress(f"Moving to the {'rest' if rest else 'home'} pose"):
            state = arm.move_home(speed, rest=rest)
        report_arrival(state, json)
