"""What a page may ask of its tab."""

import msgspec

from controlsvc.view.driving import Button
from controlsvc.view.episodes import EpisodeClick
from controlsvc.view.moves import Jog

MAX_LENGTH = 8000  # characters: a task of the greatest length, all of it escaped


class Click(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    button: Button
    group: str = ""


class OpenRecord(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    name: str | None  # None goes back to the arm


class Scrub(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    frame: int


class Sent(msgspec.Struct, frozen=True, kw_only=True):
    action: Click | Jog | EpisodeClick | OpenRecord | Scrub
    seen: float  # the time in the beat that was on the screen


def parse(text: str) -> Sent | None:
    """None for what the page does not send."""
    try:
        return msgspec.json.decode(text, type=Sent) if len(text) <= MAX_LENGTH else None
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        return None
