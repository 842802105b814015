"""Single keys from the terminal. No state of the terminal holds up the caller."""

import math
import os
import re
import select
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from controlsvc.cli._coupler import Key

_REPEAT_S = 0.7  # a key that comes again sooner is being held down
_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*|O)[@-~]")  # of an arrow, say: it ends in a letter
_KEYS = {key.value: key for key in Key} | {"\x1b": Key.STOP}


class Keyboard:
    """`descriptor` is a terminal's, or None for a keyboard on which nothing is ever typed."""

    def __init__(self, descriptor: int | None) -> None:
        self.descriptor = descriptor
        self._last: Key | None = None
        self._last_at = -math.inf

    def wait(self, seconds: float) -> Key | None:
        """The key that is pressed within `seconds`. A terminal that dies presses QUIT, once."""
        watched = [] if self.descriptor is None else [self.descriptor]
        if not select.select(watched, [], [], seconds)[0]:
            return None
        with suppress(OSError):
            if typed := os.read(watched[0], 65_536):
                return self.meaning(typed.decode(errors="replace"), time.monotonic())
        self.descriptor = None
        return Key.QUIT

    def meaning(self, typed: str, now: float) -> Key | None:
        """A stop always counts. Nothing else does if it was pasted, or repeats by itself."""
        keys = {_KEYS.get(letter) for letter in _SEQUENCE.sub("", typed).lower()}
        if Key.STOP in keys:
            return Key.STOP
        key = keys.pop() if len(keys) == 1 else None
        repeats = key is self._last and now < self._last_at + _REPEAT_S
        self._last, self._last_at = key, now
        return None if repeats else key


@contextmanager
def keyboard() -> Iterator[Keyboard]:
    """Standard input's, if that is a terminal. What was typed before is dropped."""
    if not os.isatty(0) or _is_in_background():
        yield Keyboard(None)
        return
    before = termios.tcgetattr(0)
    try:
        tty.setcbreak(0, termios.TCSANOW)
        termios.tcflush(0, termios.TCIFLUSH)
        settings = termios.tcgetattr(0)
        settings[tty.IFLAG] &= ~termios.IXON  # Ctrl-S would freeze the line at "coupled"
        settings[tty.CC][termios.VSUSP] = b"\0"  # and Ctrl-Z leave the arms on, without keys
        termios.tcsetattr(0, termios.TCSANOW, settings)
        yield Keyboard(0)
    finally:
        with suppress(termios.error):  # of a terminal that has died
            termios.tcflush(0, termios.TCIFLUSH)
            termios.tcsetattr(0, termios.TCSANOW, before)


def _is_in_background() -> bool:
    """Such a job is suspended once it touches its terminal."""
    with suppress(OSError):
        return os.tcgetpgrp(0) != os.getpgrp()
    return False
