"""The signals that ask a command to end."""

import signal
from collections.abc import Callable


def on_signal(action: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, lambda *_: action())
    signal.signal(signal.SIGTERM, lambda *_: action())
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup means what it says
        signal.signal(signal.SIGHUP, lambda *_: action())


def interrupt() -> None:
    raise KeyboardInterrupt
