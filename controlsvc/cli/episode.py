"""Start, end, mark, discard and list episodes."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer
from rich.table import Table

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress_console
from controlsvc.client import Client
from controlsvc.errors import InvalidInput, escaped, shown
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.protocol.episodes import MAX_TASK_LENGTH, EpisodeStatus
from controlsvc.records import EpisodeInfo, list_episodes

Action = Literal["start", "end", "mark", "discard", "task", "status", "list"]

_OUTCOMES = {True: "success", False: "failure", None: "not judged"}


def command(
    action: Annotated[
        Action,
        typer.Argument(metavar="ACTION", help="start, end, mark, discard, task, status or list."),
    ],
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="[TEXT]", help="The task of start and task, mark's label, or list's folder."
        ),
    ] = None,
    success: Annotated[
        bool | None, typer.Option("--success/--failure", help="The outcome, for end.")
    ] = None,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Record episodes on a daemon that runs with --episodes. It needs no lease, and moves nothing.

    `task` gives the text for episodes that a handle's button starts. `discard` moves the running
    episode, or else the latest, into the folder `discarded`. `list FOLDER` needs no daemon.
    """
    if success is not None and action != "end":
        raise InvalidInput("--success and --failure go with `episode end`.")
    if text is not None and action in ("end", "discard", "status"):
        raise InvalidInput(f"`episode {action}` takes no text. Leave out {shown(text)}.")
    if text is None and action == "task":
        raise InvalidInput('Give the text, as in: controlsvc episode task "pick the cube"')
    if action == "list" and text is not None:
        _print_list(list_episodes(Path(text)), json)
        return
    with Client(endpoint, key=key) as arm:
        status = _perform(arm, action, text, success)
    if action == "list":
        _print_list(list_episodes(status.folder), json)
    elif json:
        print_json(status)
    else:
        console.print(_summary(status), soft_wrap=True)
    if status.trouble:
        progress_console.print(f"{status.trouble_code}: {status.trouble}", soft_wrap=True)


def _perform(arm: Client, action: Action, text: str | None, success: bool | None) -> EpisodeStatus:
    match action:
        case "start":
            return arm.start_episode(text)
        case "end":
            return arm.end_episode(success)
        case "mark":
            return arm.mark_episode(text or "")
        case "discard":
            return arm.discard_episode()
        case "task":
            return arm.set_episode_task(text or "")
    return arm.episode()


def _summary(status: EpisodeStatus) -> str:
    lines = ["No episode yet."]
    if status.number is not None:
        how = "running" if status.running else f"{status.ending}, {_OUTCOMES[status.success]}"
        lines = [
            f"Episode {status.number}: {how}. {status.duration:.1f} s, marks: {status.marks}.",
            f"Task: {shown(status.task, MAX_TASK_LENGTH)}",
        ]
    if status.path is not None:
        lines.append(f"{'Saved as' if status.saved else 'Being written to'} {escaped(status.path)}")
    if status.next_task != status.task:
        lines.append(f"Next task: {shown(status.next_task, MAX_TASK_LENGTH)}")
    return "\n".join(lines)


def _print_list(episodes: list[EpisodeInfo], json: bool) -> None:
    if json:
        plain = (vars(each) | {"path": escaped(str(each.path))} for each in episodes)
        print_json({"episodes": msgspec.to_builtins(list(plain))})
        return
    table = Table("Episode", "Started", "Seconds", "Ending", "Outcome", "Marks", "Task", box=None)
    for each in episodes:
        started = f"{each.started.astimezone():%Y-%m-%d %H:%M}" if each.started else ""
        lost = f", lacks {each.lost_ticks} ticks" if each.lost_ticks else ""
        figures = each.number, started, f"{each.duration:.1f}", each.ending + lost
        rest = _OUTCOMES[each.success], len(each.marks), each.task
        table.add_row(*(escaped(str(cell)) for cell in (*figures, *rest)))
    console.print(table if episodes else "There are no episodes.")
