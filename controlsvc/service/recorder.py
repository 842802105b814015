"""The record of a run. A thread does the writing, so no disk holds up a client."""

import logging
import threading
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.errors import InvalidInput, shown
from controlsvc.link.tick import TICK
from controlsvc.protocol.commands import LoopCommand
from controlsvc.records.writer import RecordWriter

RECORD_BACKLOG_S = 30.0  # of ticks that wait for a slow disk; later ones become a gap
WRITE_PERIOD_S = 0.05
CLOSE_TIMEOUT_S = 10.0


_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """One tick, and the requests that went to the loop before it came."""

    requests: list[tuple[int, LoopCommand]]
    record: bytes  # those that are in use


def create_record_file(path: Path) -> IO[bytes]:
    """A new file. Raises InvalidInput rather than overwrite one."""
    try:
        return path.open("xb")
    except OSError as error:
        raise InvalidInput(
            f"Cannot record to {shown(str(path), 200)}: {error.strerror}. Name a file that does "
            "not exist yet, in a folder that this user may write to."
        ) from None


class Recording:
    """Stores every entry in `file`, until it is closed or the disk fails."""

    def __init__(self, file: IO[bytes], robot: Robot, drives: DriverInfo) -> None:
        self._backlog: deque[Entry] = deque()
        self._capacity = int(RECORD_BACKLOG_S * robot.settings.rate_hz)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(file, robot, drives), daemon=True)
        self._thread.start()

    def add(self, entry: Entry) -> None:
        if len(self._backlog) < self._capacity:
            self._backlog.append(entry)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _work(self, file: IO[bytes], robot: Robot, drives: DriverInfo) -> None:
        backlog = self._backlog
        try:
            with file, RecordWriter(file, robot, drives) as writer:
                while not self._closing.wait(WRITE_PERIOD_S) or backlog:
                    write_entries(writer, [backlog.popleft() for _ in range(len(backlog))])
        except OSError as error:
            _log.error("The record ends here, and control goes on: %s.", error.strerror)
            self._capacity = 0
            backlog.clear()


def write_entries(writer: RecordWriter, entries: Iterable[Entry]) -> None:
    records = []
    for requests, record in entries:
        for number, command in requests:
            writer.write_request(number, command)
        records.append(record.ljust(TICK.itemsize, b"\0"))
    writer.write_ticks(b"".join(records))
