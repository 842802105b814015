"""The ops on episodes. The gateway answers them itself, and the loop never hears of them."""

from typing import get_args

from controlsvc.errors import InvalidInput, Refused
from controlsvc.protocol.commands import Command
from controlsvc.protocol.state import EpisodeState

MAX_TASK_LENGTH = 1000  # characters
MAX_MARK_LENGTH = 200
MAX_MARKS = 1000  # of one episode
MAX_EPISODE_S = 3600.0  # one that was forgotten must not fill the disk


class EpisodeStatus(EpisodeState, frozen=True, kw_only=True):
    """With what is too long to publish at every tick."""

    folder: str  # on the daemon's machine, like `path`
    next_task: str  # for an episode that is started without one, as by a handle's button
    task: str | None = None
    path: str | None = None
    success: bool | None = None
    marks: int = 0
    lost_ticks: int = 0
    saved: bool = False  # the file is closed, and lies at `path`


class StartEpisode(Command, frozen=True, kw_only=True, tag="start_episode"):
    """Begin a record with the newest tick. Without a `task`, it has the last that was given."""

    task: str | None = None

    def _check(self) -> None:
        _check_text("task", self.task or "", MAX_TASK_LENGTH)


class EndEpisode(Command, frozen=True, kw_only=True, tag="end_episode"):
    success: bool | None = None


class MarkEpisode(Command, frozen=True, kw_only=True, tag="mark_episode"):
    label: str = ""

    def _check(self) -> None:
        _check_text("label", self.label, MAX_MARK_LENGTH)


class DiscardEpisode(Command, frozen=True, kw_only=True, tag="discard_episode"):
    """Set the running episode aside, or else the latest."""


class SetEpisodeTask(Command, frozen=True, kw_only=True, tag="set_episode_task"):
    """Give the task of the episodes to come."""

    task: str

    def _check(self) -> None:
        _check_text("task", self.task, MAX_TASK_LENGTH)


class GetEpisode(Command, frozen=True, kw_only=True, tag="episode"):
    """Only give the status, as each of these ops does."""


EpisodeOp = StartEpisode | EndEpisode | MarkEpisode | DiscardEpisode | SetEpisodeTask | GetEpisode

EPISODE_OPS: dict[str, type[EpisodeOp]] = {
    kind.__struct_config__.tag: kind for kind in get_args(EpisodeOp)
}


def not_recording() -> Refused:
    return Refused(
        "There is no folder for episodes. Start the daemon with --episodes FOLDER, or a Lockstep "
        "with episodes=FOLDER.",
        code="no_episode_folder",
    )


def _check_text(name: str, text: str, most: int) -> None:
    if len(text) > most:
        raise InvalidInput(f"{name} has {len(text)} characters; the limit is {most}. Shorten it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{name} holds bytes that are no text. Give it as UTF-8.") from None
