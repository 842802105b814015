"""The seconds before each fault. A thread does the writing, so no disk holds up a client."""

import logging
import os
import queue
import re
import threading
from collections import deque
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.records.writer import RecordWriter
from controlsvc.service.recorder import CLOSE_TIMEOUT_S, Entry, write_entries

BLACK_BOX_S = 5.0
MAX_BLACK_BOXES = 20
_BLACK_BOX_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z-\w+\.mcap")

_log = logging.getLogger(__name__)


def default_black_box_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "controlsvc", "black-box")


class BlackBox:
    """Keeps the last seconds in memory, and the newest few that were saved in `folder`."""

    def __init__(self, folder: Path, robot: Robot, drives: DriverInfo) -> None:
        self._folder, self._robot, self._drives = folder, robot, drives
        self._recent: deque[Entry] = deque(maxlen=int(BLACK_BOX_S * robot.settings.rate_hz) + 1)
        self._jobs: queue.Queue[tuple[str, list[Entry]] | None] = queue.Queue(maxsize=3)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, entry: Entry) -> None:
        self._recent.append(entry)

    def save(self, code: str) -> None:
        """Have what is in memory now saved, under the time and `code`."""
        stamp = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%S.%f")[:-3]
        try:
            self._jobs.put_nowait((f"{stamp}Z-{code}.mcap", list(self._recent)))
        except queue.Full:
            _log.error("No black box for %s: the disk is still busy with earlier ones.", code)

    def close(self) -> None:
        with suppress(queue.Full):
            self._jobs.put(None, timeout=CLOSE_TIMEOUT_S)
            self._thread.join(CLOSE_TIMEOUT_S)

    def _work(self) -> None:
        for name, entries in iter(self._jobs.get, None):
            try:
                self._store(self._folder / name, entries)
                _log.warning("The black box is in %s.", self._folder / name)
            except OSError as error:
                _log.error("No black box could be saved in %s: %s.", self._folder, error.strerror)
            entries.clear()  # or they would stay in memory until the next fault

    def _store(self, path: Path, entries: list[Entry]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        earlier = sorted(filter(_BLACK_BOX_NAME.fullmatch, os.listdir(self._folder)))
        file = path.open("xb")
        try:
            with file, RecordWriter(file, self._robot, self._drives) as writer:
                write_entries(writer, entries)
        except OSError:
            path.unlink()
            raise
        for name in earlier[: 1 - MAX_BLACK_BOXES]:
            (self._folder / name).unlink(missing_ok=True)
