"""Run the controller again on a record's inputs, and compare the torques."""

import time
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress
from controlsvc.errors import shown
from controlsvc.records.replay import Comparison, replay

_PROGRESS_PERIOD_S = 2.0
_ENDINGS = {
    "end": "",
    "cut": ", up to where the file was cut short",
    "gap": ". The next was not recorded, so the rest cannot be checked",
    "damage": ". The file is damaged there, so the rest cannot be checked",
}


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A record from `run --record`.")],
    json: shared.JsonOption = False,
) -> None:
    """Give this release's controller the samples, times and commands in FILE. Nothing moves.

    Exits with 1 if any output differs from the recorded one by so much as a bit, or if a gap or
    damage hides a part. A black box or an episode cannot be replayed: it lacks the ticks before.
    """
    with progress("Replaying (slow to start if the controller must be compiled)") as show:
        shown_at = time.monotonic()

        def tell(ticks: int) -> None:
            nonlocal shown_at
            if time.monotonic() > shown_at + _PROGRESS_PERIOD_S:
                shown_at = time.monotonic()
                show(f"Replaying: {ticks:,} ticks done")

        result = replay(file, tell)
    if json:
        print_json(result)
    else:
        console.print(_summary(result))
    if not result.identical:
        raise typer.Exit(1)


def _summary(result: Comparison) -> str:
    lines = [f"Replayed {result.ticks:,} ticks{_ENDINGS[result.ending]}."]
    largest = f"Largest torque difference: {result.torque_difference:.3g} N m"
    if result.torque_tick is not None:
        largest += f", on {shown(result.torque_joint)} at tick {result.torque_tick:,}"
    lines.append(f"{largest}.")
    if (first := result.first_difference) is None:
        lines.append("Every recorded output of these ticks is bit-identical.")
    else:
        lines.append(f"The first to differ, at tick {first.tick:,}: {', '.join(first.fields)}.")
        lines.append(
            f"Release {shown(result.recorded_by)} made the record, and this is "
            f"{shown(version('controlsvc'))}. A controller that has changed since gives other "
            "outputs, and another kind of CPU can change the last bits."
        )
    return "\n".join(lines)
