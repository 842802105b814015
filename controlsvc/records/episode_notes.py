"""What makes a record an episode: MCAP metadata at its start, at each mark and at its end."""

from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar, TypeVar

import msgspec
from mcap.records import Metadata

FORMAT_VERSION = 1  # a new field needs no new version, but a default
DISCARDED = "discarded"  # a folder beside the episodes


class Note(msgspec.Struct, frozen=True):
    """Stored as one metadata record called `NAME`, with each field's value as JSON."""

    NAME: ClassVar[str]

    def stored(self) -> dict[str, str]:
        fields = msgspec.structs.asdict(self)
        return {name: msgspec.json.encode(value).decode() for name, value in fields.items()}


class Start(Note, frozen=True):
    NAME = "controlsvc_episode"
    format: int
    number: int
    task: str
    started: datetime


class Mark(Note, frozen=True):
    """A moment of an episode."""

    NAME = "controlsvc_episode_mark"
    time: float  # [s] after its first tick
    tick: int
    label: str


class End(Note, frozen=True):
    NAME = "controlsvc_episode_end"
    ending: str
    success: bool | None
    fault: str | None
    duration: float
    lost_ticks: int


_Note = TypeVar("_Note", bound=Note)


def notes_of(kind: type[_Note], metadata: Iterable[Metadata]) -> list[_Note]:
    """Those of one kind, in order. Raises msgspec's errors."""
    return [
        msgspec.convert({key: msgspec.json.decode(text) for key, text in each.items()}, kind)
        for each in (record.metadata for record in metadata if record.name == kind.NAME)
    ]


def file_name(number: int) -> str:
    return f"episode_{number:06}.mcap"


def number_in(name: str) -> int | None:
    """The inverse of `file_name`; None for any other name, such as an indexed copy's."""
    digits = name.removeprefix("episode_").removesuffix(".mcap")
    return int(digits) if digits.isdecimal() and file_name(int(digits)) == name else None
