"""The files of episodes. Only `work` touches the disk, so it belongs in a thread of its own."""

import errno
import os
import shutil
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import IO, Literal

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.errors import InvalidInput, Refused, shown
from controlsvc.records import episode_notes as notes
from controlsvc.records.writer import RecordWriter
from controlsvc.service.recorder import Entry, write_entries

ROOM_TO_START = 100_000_000  # [bytes]: a minute or two
ROOM_TO_GO_ON = 20_000_000  # below this an episode is closed, while its ending and index still fit

_BATCH = 200  # jobs between two looks at the room


@dataclass(eq=False)
class Take:
    """One episode as both threads see it."""

    number: int
    task: str
    started: datetime
    first_time: float  # [s] on the controller's clock
    # Set by whoever records.
    duration: float = 0.0
    marks: int = 0
    lost_ticks: int = 0
    asked_ending: str | None = None
    success: bool | None = None
    fault: str | None = None
    discarded: bool = False
    told_during: int | None = None  # the episode with which `failure` is old news
    # Set by `work`.
    stored_duration: float = 0.0
    failure: Refused | None = None  # that ended it
    stuck: Refused | None = None  # why it could not be discarded
    exists: bool = True
    closed: bool = False
    moved: bool = False

    @property
    def ending(self) -> str | None:
        return self.failure.code if self.failure else self.asked_ending


Job = Entry | notes.Mark | Literal["open", "close", "discard"]


def prepare_folder(folder: str | os.PathLike[str]) -> Path:
    """Make `folder` if need be, and return its whole path. Raises InvalidInput."""
    path = Path(folder).absolute()
    try:
        (path / notes.DISCARDED).mkdir(parents=True, exist_ok=True)
        if not all(os.access(each, os.R_OK | os.W_OK) for each in (path, path / notes.DISCARDED)):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise InvalidInput(
            f"Cannot keep episodes in {shown(str(path), 200)}: {error.strerror}. Name a folder "
            "that this user may write to."
        ) from None
    return path


class EpisodeFiles:
    """Does the `jobs` that one other thread appends, in order.

    `shortage` says why no episode should start now, as of the last `work`.
    """

    def __init__(self, folder: Path, robot: Robot, drives: DriverInfo) -> None:
        self.folder, self._setup = folder, (robot, drives)
        self.jobs: deque[tuple[Take, Job]] = deque()
        self.shortage: Refused | None = None
        names = [*os.listdir(folder), *os.listdir(folder / notes.DISCARDED)]
        self.highest_number = max((notes.number_in(name) or 0 for name in names), default=0)
        self._open: tuple[Take, IO[bytes], RecordWriter] | None = None
        self._look_at_room()

    def path(self, take: Take, discarded: bool = False) -> Path:
        return self.folder / (notes.DISCARDED if discarded else "") / notes.file_name(take.number)

    def work(self) -> None:
        """Do all jobs. An error of the disk becomes its episode's `failure`."""
        self._look_at_room()
        while self.jobs:
            batch = [self.jobs.popleft() for _ in range(min(len(self.jobs), _BATCH))]
            for (take, _), run in groupby(batch, lambda each: (each[0], type(each[1]))):
                jobs = [job for _, job in run]
                if entries := [job for job in jobs if isinstance(job, Entry)]:
                    self._do(take, entries)
                for job in jobs:
                    if not isinstance(job, Entry):
                        self._do(take, job)
            self._look_at_room()

    def _do(self, take: Take, job: list[Entry] | notes.Mark | str) -> None:
        try:
            if job == "discard":
                self._discard(take)
            elif job == "open":
                self._begin(take)
            elif self._open is not None and self._open[0] is take:
                _, file, writer = self._open
                if isinstance(job, list):
                    write_entries(writer, job)
                    take.stored_duration = writer.time - take.first_time
                elif isinstance(job, notes.Mark):
                    writer.write_note(job)
                else:
                    writer.flush()  # a file that has its ending has all its ticks
                    ending = str(take.ending), take.success, take.fault
                    writer.write_note(notes.End(*ending, take.stored_duration, take.lost_ticks))
                    writer.finish()
                    os.fsync(file.fileno())  # a network's disk may tell only now that it is full
                    file.close()
                    self._open, take.closed = None, True
        except OSError as error:
            self._abandon(take, error)

    def _begin(self, take: Take) -> None:
        take.exists = False
        while any(os.path.lexists(self.path(take, aside)) for aside in (False, True)):
            take.number += 1  # someone else has put files here
        file = self.path(take).open("xb")
        try:
            start = notes.Start(notes.FORMAT_VERSION, take.number, take.task, take.started)
            now = take.first_time + time.time() - take.started.timestamp()
            writer = RecordWriter(file, *self._setup, start, now_ns=round(1e9 * now))
            self._open, take.exists = (take, file, writer), True
        except OSError:
            with suppress(OSError):
                file.close()
            self.path(take).unlink()  # it holds no tick
            raise

    def _abandon(self, take: Take, error: OSError) -> None:
        """Leave the file as a kill would: an index after a failed write would point astray."""
        if self._open is not None:
            with suppress(OSError):
                self._open[1].close()
        self._open = None
        kept = "What was written before is kept." if take.exists else "It has no file."
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        take.failure = Refused(
            f"Episode {take.number} could not be written: {error.strerror}. {kept} "
            f"{'Make room in' if full else 'Check the disk of'} {self._shown_folder()}, and start "
            "another.",
            code="disk_full" if full else "disk_error",
        )
        take.closed = True

    def _discard(self, take: Take) -> None:
        try:
            if take.exists:
                (target := self.path(take, discarded=True)).parent.mkdir(exist_ok=True)
                if os.path.lexists(target):
                    raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
                self.path(take).rename(target)
            take.moved = True
        except OSError as error:
            take.stuck = Refused(
                f"Episode {take.number} could not be moved into `{notes.DISCARDED}`: "
                f"{error.strerror}. Look in {self._shown_folder()}.",
                code="not_discarded",
            )
            take.discarded = False

    def _look_at_room(self) -> None:
        try:
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            self.shortage = Refused(
                f"Episodes cannot be kept in {self._shown_folder()}: {error.strerror}. Put the "
                "folder or its disk back.",
                code="disk_error",
            )
            if self._open is not None:
                self._abandon(self._open[0], error)
            return
        self.shortage = None if free >= ROOM_TO_START else self._short_of_room(free)
        if free < ROOM_TO_GO_ON and self._open is not None:
            take = self._open[0]
            take.failure = Refused(
                f"Episode {take.number} was cut short: the disk is full. What was written is "
                f"kept. Make room in {self._shown_folder()}, and start another.",
                code="disk_full",
            )
            self._do(take, "close")

    def _short_of_room(self, free: int) -> Refused:
        return Refused(
            f"The disk is nearly full: {free // 10**6} MB are free, and an episode starts only "
            f"with {ROOM_TO_START // 10**6}. Make room in {self._shown_folder()}.",
            code="disk_full",
        )

    def _shown_folder(self) -> str:
        return shown(str(self.folder), 200)
