"""The records of a lockstep run: one from its start and one from each reset; and episodes."""

import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.link.tick import Tick
from controlsvc.protocol.commands import LoopCommand
from controlsvc.protocol.episodes import EpisodeOp, EpisodeStatus
from controlsvc.records.writer import RecordWriter
from controlsvc.service.episode_files import prepare_folder
from controlsvc.service.episodes import Episodes
from controlsvc.service.recorder import Entry, create_record_file

_TICKS_A_WRITE = 20


class Records:
    """`writer` is that of `path`, and then of run-2.mcap, run-3.mcap and so on beside it."""

    def __init__(self, path: str | os.PathLike[str], robot: Robot, drives: DriverInfo) -> None:
        self._first = self._path = Path(path).absolute()
        self._setup, self._number = (robot, drives), 1
        self._begin(create_record_file(self._path))

    def begin_next(self, discard: bool) -> None:
        """With `discard`, in place of the present one. Raises InvalidInput and changes nothing."""
        if discard:
            self.close()
            self._path.unlink()
            file = create_record_file(self._path)
        else:
            path = self._first.with_stem(f"{self._first.stem}-{self._number + 1}")
            file = create_record_file(path)
            self.close()
            self._path, self._number = path, self._number + 1
        self._begin(file)

    def _begin(self, file: IO[bytes]) -> None:
        self.writer = RecordWriter(file, *self._setup, now_ns=0)
        # Also if it is forgotten, or its last ticks and its index would be lost.
        self.close = weakref.finalize(self, _close, self.writer.close, os.getpid())


def _close(close: Callable[[], None], owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave it to its parent
        close()


class LockstepEpisodes(Episodes):
    """The daemon's episodes without its thread: virtual time waits for the disk."""

    def __init__(
        self, folder: str | os.PathLike[str], robot: Robot, drives: DriverInfo, arm: object
    ) -> None:
        super().__init__(prepare_folder(folder), robot, drives)
        self.requests: list[tuple[int, LoopCommand]] = []  # since the last tick
        self.close = weakref.finalize(arm, _close, self._shut_for_good, os.getpid())

    def add_tick(self, tick: Tick) -> None:
        entry, self.requests = Entry(self.requests, tick.bytes.tobytes()), []
        self.add(entry, tick)
        if tick.tick % _TICKS_A_WRITE == 0 or (self.files.jobs and not self.running):
            self.files.work()

    def perform(self, op: EpisodeOp) -> EpisodeStatus:
        self.files.work()
        super().perform(op)
        self.files.work()
        return self.status()

    def interrupt(self, ending: str) -> None:
        self.end(ending)
        self.files.work()
        self.requests = []

    def _shut_for_good(self) -> None:
        self.shut("shutdown")
        self.files.work()
