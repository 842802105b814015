"""Show a running daemon's state, live, in the terminal."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer
from rich.live import Live

from controlsvc.cli import _options as shared
from controlsvc.cli._dashboard import dashboard
from controlsvc.cli._output import console, print_json
from controlsvc.cli._shell import part, plain
from controlsvc.client import Client
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.protocol.state import State


def command(
    rate: Annotated[int, typer.Option(min=1, max=100, metavar="HZ", help="Of updates.")] = 10,
    count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="End after this many updates.")
    ] = None,
    group: shared.GroupOption = None,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON an update.")] = False,
) -> None:
    """Show mode, joints, torques, temperatures, limits and timing until Ctrl-C.

    Limits, clearance and timing are the worst of the last second's ticks. It never takes control.
    """
    with Client(endpoint, key=key) as arm, arm.subscribe() as published:
        robot = part(arm, group).describe()
        states = published if group is None else (state.group(group) for state in published)
        updates = islice(_last_second(states, robot.rate_hz, 1 / rate), count)
        if json:
            for recent in updates:
                print_json(plain(recent[-1]))
        elif not console.is_terminal:
            for recent in updates:
                console.print(dashboard(robot, arm.daemon(), recent, group), "")
        else:
            with Live(console=console, auto_refresh=False) as live:
                for recent in updates:
                    live.update(dashboard(robot, arm.daemon(), recent, group), refresh=True)


def _last_second(states: Iterator[State], rate_hz: float, period: float) -> Iterator[deque[State]]:
    """Every `period` [s], the states of the last second."""
    recent: deque[State] = deque(maxlen=round(rate_hz))
    due = 0.0
    for state in states:
        recent.append(state)
        if time.monotonic() >= due:
            yield recent
            due = time.monotonic() + period  # from now, so that a slow terminal still catches up
