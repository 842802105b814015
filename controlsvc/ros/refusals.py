"""The log of refused commands, which no publisher can flood."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from controlsvc.errors import ControlError

QUIET_S = 5.0  # after a line, for its topic and code

_log = logging.getLogger(__name__)


@dataclass
class _Repeats:
    since: float
    count: int = 0
    newest: str = ""


class Refusals:
    """Logs a refusal at once, and then only counts those of its topic and code for a while.

    Attributes:
        total: how many there have been.
        latest: the last, as a sentence.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._repeats: dict[tuple[str, str], _Repeats] = {}
        self.total, self.latest = 0, ""

    def add(self, topic: str, error: ControlError) -> None:
        self.total += 1
        self.latest = f"{topic}: {error.code}: {error.message}"
        if repeats := self._repeats.get((topic, error.code)):
            repeats.count += 1
            repeats.newest = self.latest
        else:
            self._repeats[topic, error.code] = _Repeats(self._clock())
            _log.warning("Refused on %s", self.latest)

    def flush(self) -> None:
        """Log the counts that are due."""
        now = self._clock()
        for key, repeats in list(self._repeats.items()):
            if now - repeats.since < QUIET_S:
                continue
            if repeats.count:
                _log.warning("Refused %d more on %s", repeats.count, repeats.newest)
                self._repeats[key] = _Repeats(now)
            else:
                del self._repeats[key]
