"""The package's log on standard error, for a terminal or for journald."""

import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from controlsvc.errors import escaped_lines

_SYSLOG_LEVELS = {logging.INFO: 6, logging.WARNING: 4}  # and 3 for errors
_MAX_WAITING_LINES = 1000


class _Formatter(logging.Formatter):
    """No text in an entry acts on a terminal, or passes for another entry."""

    def format(self, record: logging.LogRecord) -> str:
        return escaped_lines(super().format(record)).replace("\n", "\n    ")


class _JournalFormatter(_Formatter):
    """journald adds the time itself, and reads a level from the start of each line."""

    def format(self, record: logging.LogRecord) -> str:
        level = _SYSLOG_LEVELS.get(record.levelno, 3)
        return "\n".join(f"<{level}>{line}" for line in super().format(record).splitlines())


class _BackgroundHandler(logging.Handler):
    """A terminal or a pipe that takes no more text costs lines of the log, never the gateway."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | None] = queue.Queue(_MAX_WAITING_LINES)
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def close(self) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(None)
        self._writer.join(1.0)
        super().close()

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(2, f"{line}\n".encode(errors="backslashreplace"))


@contextmanager
def logging_to_stderr(quiet: bool) -> Iterator[None]:
    """Log the package's events; if `quiet`, only its errors."""
    stream = os.fstat(2)
    handler = _BackgroundHandler()
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler.setFormatter(_JournalFormatter())
    else:
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)-7s %(message)s", "%X"))
    logger = logging.getLogger("controlsvc")
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
