"""What a page says of something that came to nothing, for as long as that is true."""

import math
from collections.abc import Callable

_LIFE_S = 20.0
_UNREAD = object()


class Note:
    """`text` is empty again after `_LIFE_S` on a page that can be trusted, or sooner."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.text = ""
        self._clock, self._told_at = clock, -math.inf
        self._about: Callable[[], object] = tuple
        self._was: object = _UNREAD

    def tell(self, text: str, about: Callable[[], object] = tuple) -> None:
        """The text goes once `about` gives something else than at the next `review`."""
        self.text, self._told_at = text, self._clock()
        self._about, self._was = about, _UNREAD

    def clear(self) -> None:
        self.text = ""

    def review(self, blind: bool = False) -> None:
        now, fact = self._clock(), self._about()
        if blind:
            self._told_at = now
        if self._was is _UNREAD:
            self._was = fact
        if fact != self._was or now > self._told_at + _LIFE_S:
            self.clear()
