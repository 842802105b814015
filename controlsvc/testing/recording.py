"""The records of a lockstep run: one from its start, and one from each reset."""

import os
import weakref
from pathlib import Path
from typing import IO

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.records.writer import RecordWriter
from controlsvc.service.recorder import create_record_file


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
        self.close = weakref.finalize(self, _close, self.writer, os.getpid())


def _close(writer: RecordWriter, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave it to its parent
        writer.close()
