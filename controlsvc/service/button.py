"""Presses of a teaching handle's button, from its level at each tick."""

import math
from typing import Literal

DEBOUNCE_S = 0.03
LONG_PRESS_S = 1.5
STALE_S = 0.25  # of a reading, or between two ticks: whole presses may have gone unseen

Press = Literal["short", "long"]


class Button:
    """A short press counts as it ends, and a long one while it is still held.

    A press counts only if it was seen from its start: a button that is stuck, or whose handle
    falls silent, does nothing.
    """

    def __init__(self) -> None:
        self._time = -math.inf
        self._level, self._level_since = False, math.inf
        self._armed = False  # it has been seen at rest
        self._pressed_at: float | None = None

    def read(self, time: float, down: bool, age: float) -> Press | None:
        """Take a tick's reading, which is `age` [s] old."""
        unbroken = age <= STALE_S and 0 < time - self._time <= STALE_S
        if not unbroken:
            self._armed, self._pressed_at = False, None
        if not unbroken or down != self._level:
            self._level, self._level_since = down, time
        self._time = time
        # By the reading's own time: one that is held for want of a newer proves nothing.
        if time - age - self._level_since < DEBOUNCE_S:
            return None
        if not down:
            self._armed, pressed_at, self._pressed_at = True, self._pressed_at, None
            return None if pressed_at is None else "short"
        if self._armed:
            self._armed, self._pressed_at = False, self._level_since
        if self._pressed_at is not None and time - self._pressed_at >= LONG_PRESS_S:
            self._pressed_at = None
            return "long"
        return None
