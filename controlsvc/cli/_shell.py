"""What the commands that talk to a running daemon share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from controlsvc.cli._output import console, print_json
from controlsvc.client import Client
from controlsvc.client.arm import Arm
from controlsvc.errors import Refused
from controlsvc.pose import Pose
from controlsvc.protocol.state import State
from controlsvc.text import fixed

TakeOverOption = Annotated[
    bool, typer.Option("--take-over", help="Take control even from a client that has it.")
]


@contextmanager
def in_control(endpoint: str, key: Path | None, take_over: bool) -> Iterator[Client]:
    """A client with the lease. It lets go at the end, so the next command need not wait."""
    with Client(endpoint, key=key) as arm:
        take_control(arm, take_over)
        yield arm


def take_control(arm: Client, take_over: bool) -> None:
    try:
        arm.take_control(force=take_over)
    except Refused as refusal:
        if refusal.code != "lease_held":
            raise
        raise Refused(
            f"The arm is under the control of {arm.daemon().lease_holder or 'a client'}. Wait "
            "for it to finish, or add --take-over. `controlsvc stop` always works.",
            code=refusal.code,
        ) from None


def part(robot: Arm, group: str | None) -> Arm:
    """The group that `--group` names; without it, the whole robot."""
    return robot if group is None else robot.group(group)


def plain(state: State) -> dict[str, Any]:
    """A state for `print_json`, with the names that it has on the wire."""
    fields = {name: getattr(state, name) for name in state.__dataclass_fields__}
    for parts in "groups", "tasks":
        fields[parts] = {str(name): plain(own) for name, own in fields[parts].items()}
    return {
        name: {"position": value.position, "quat_xyzw": value.quat_xyzw}
        if isinstance(value, Pose)
        else value
        for name, value in fields.items()
    }


def report(state: State, json: bool, sentence: str) -> None:
    """Print what a command has led to: the sentence, or the whole state."""
    if json:
        print_json(plain(state))
    else:
        console.print(sentence)


def report_arrival(state: State, json: bool) -> None:
    ending = "Met contact" if state.move and state.move.status == "contact" else "Arrived"
    sentences = [f"{ending}."]
    for name, own in (state.groups or {"": state}).items():
        position = " ".join(fixed(value, 4) for value in own.pose.position)
        sentences.append(f"The tool{name and ' of '}{name} is at {position} m.")
    report(state, json, " ".join(sentences))
