"""What one tab's episode buttons do. They move nothing, and so need no lease."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from enum import Enum

import msgspec

from controlsvc.client.arm import Arm
from controlsvc.errors import ControlError, NoDaemon
from controlsvc.protocol.episodes import EpisodeStatus
from controlsvc.view.note import Note
from controlsvc.view.sight import Sight


class EpisodeButton(Enum):
    START = "Start episode"
    MARK = "Mark"
    SUCCESS = "End as success"
    FAILURE = "End as failure"
    DISCARD = "Discard"


class EpisodeClick(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    button: EpisodeButton
    number: int | None  # of the episode that the page showed
    task: str = ""


def offered(status: EpisodeStatus) -> dict[str, bool]:
    """Each button's label, with whether it can be pressed."""
    ready = dict.fromkeys(EpisodeButton, status.running) | {
        EpisodeButton.START: not status.running,
        EpisodeButton.DISCARD: status.number is not None and not _is_discarded(status),
    }
    return {button.value: each for button, each in ready.items()}


def episode_facts(status: EpisodeStatus) -> dict[str, str]:
    if status.number is None:
        return {"Episode": "none yet"}
    outcome = {True: ", a success", False: ", a failure", None: ""}[status.success]
    ending = "discarded" if _is_discarded(status) else f"{status.ending}{outcome}"
    return {
        "Episode": f"{status.number}: {'recording' if status.running else ending}",
        "Its task": status.task or "none",
        "Length": f"{status.duration:.1f} s",
        "Marks": str(status.marks),
    }


def _is_discarded(status: EpisodeStatus) -> bool:
    return status.ending == "discarded" or (status.path or "").split("/")[-2:-1] == ["discarded"]


class EpisodeDesk:
    """`note` says why the last click came to nothing.

    Each click connects anew: a daemon that has restarted refuses a client of the one before, until
    that takes control.
    """

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[Arm]],
        sight: Sight,
        clock: Callable[[], float],
    ) -> None:
        self.note = Note(clock)
        self._connect, self._sight = connect, sight

    def click(self, click: EpisodeClick, seen: float) -> None:
        self.note.clear()
        if not self._sight.vouches_for(seen):
            self.note.tell(f"{click.button.value} was ignored, because the page was out of date.")
            return
        try:
            with self._connect() as arm:
                # A second click, or one that another's start overtook, must not hit the next one.
                if (status := arm.episode()).number == click.number:
                    if offered(status)[click.button.value]:
                        _press(arm, click)
                elif click.button is not EpisodeButton.START:
                    self.note.tell(f"{click.button.value} was ignored: another episode had begun.")
        except NoDaemon:
            self.note.tell(f"The daemon did not answer {click.button.value}.")
        except ControlError as error:
            self.note.tell(error.message)


def _press(arm: Arm, click: EpisodeClick) -> None:
    if click.button is EpisodeButton.START:
        arm.start_episode(click.task or None)
    elif click.button is EpisodeButton.MARK:
        arm.mark_episode()
    elif click.button is EpisodeButton.DISCARD:
        arm.discard_episode(wait=False)
    else:
        arm.end_episode(click.button is EpisodeButton.SUCCESS, wait=False)
