"""Which ticks belong to an episode, and what ends it. Nothing here waits for a disk."""

import logging
import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.errors import Refused, shown
from controlsvc.link.tick import Tick
from controlsvc.protocol import episodes as ops
from controlsvc.protocol.episodes import MAX_EPISODE_S, MAX_MARKS, EpisodeOp, EpisodeStatus
from controlsvc.records.episode_notes import Mark
from controlsvc.service import recorder
from controlsvc.service.button import Button, Press
from controlsvc.service.episode_files import EpisodeFiles, Take
from controlsvc.service.recorder import Entry

MAX_UNSAVED = 4  # episodes that wait for the disk
SLOW_S = 0.4  # of ticks that wait; with those that a writer holds, a kill then loses over a second

_BUTTON = 0b10  # of a handle's; the other is the clutch
_BOTH_HANDS_S = 0.3  # presses on two handles within this time are one

_log = logging.getLogger(__name__)


class Episodes:
    """Takes every tick, and the ops. Someone must keep calling `files.work`."""

    def __init__(self, folder: Path, robot: Robot, drives: DriverInfo) -> None:
        self.files = EpisodeFiles(folder, robot, drives)
        self._rate = robot.settings.rate_hz
        self._takes: deque[Take] = deque(maxlen=MAX_UNSAVED)
        self._next_task = ""
        self._newest: tuple[Entry, int, float] | None = None  # with its tick and time
        self._faults = 0
        self._buttons = [Button() for _ in robot.inputs]
        self._pressed_at = -math.inf
        self._shut = False
        self._logged: tuple[str, bool] | None = None

    @property
    def running(self) -> Take | None:
        return self._takes[-1] if self._takes and self._takes[-1].ending is None else None

    def add(self, entry: Entry, tick: Tick) -> None:
        """Take the next tick, both as it is stored and as it is read."""
        before, self._newest = self._newest, (entry, tick.tick, tick.time)
        faults, self._faults = self._faults, tick.fault.count
        if before is not None and (take := self.running):
            take.duration = tick.time - take.first_time
            take.lost_ticks += tick.tick - before[1] - 1
            if len(self.files.jobs) < recorder.RECORD_BACKLOG_S * self._rate:
                self.files.jobs.append((take, entry))
            else:
                take.lost_ticks += 1
            if self._faults > faults:
                take.fault = tick.fault.code.name.lower() if tick.fault.code else None
                self.end("fault")
            elif take.duration >= MAX_EPISODE_S:
                self.end("too_long")
        for row, button in enumerate(self._buttons):
            down = bool(tick.sample.input_buttons.item(row) & _BUTTON)
            if press := button.read(tick.time, down, tick.sample.input_ages.item(row)):
                self._press(press, tick.time)
        self.log_trouble()

    def perform(self, op: EpisodeOp) -> EpisodeStatus:
        """Raises Refused."""
        match op:
            case ops.StartEpisode():
                self._start(self._next_task if op.task is None else op.task)
            case ops.EndEpisode():
                self._required().success = op.success
                self.end("ended")
            case ops.MarkEpisode():
                self._mark(op.label)
            case ops.DiscardEpisode():
                self._discard()
            case ops.SetEpisodeTask():
                self._next_task = op.task
        return self.status()

    def end(self, ending: str) -> None:
        """End the running episode, if there is one."""
        if take := self.running:
            take.asked_ending = ending
            self.files.jobs.append((take, "close"))
            _log.info("Episode %d is over after %.1f s: %s.", take.number, take.duration, ending)

    def shut(self, ending: str) -> None:
        """As `end`, and start no more."""
        self.end(ending)
        self._shut = True

    def log_trouble(self) -> None:
        """Once for each kind, however its figures change."""
        news = None
        if trouble := self._trouble():
            news = trouble.code, any(trouble is take.failure for take in self._takes)
            if news != self._logged:
                _log.error("%s: %s", trouble.code, trouble.message)
        self._logged = news

    def wire(self) -> dict[str, Any]:
        """The published state's `episode`."""
        wire: dict[str, Any] = {"running": False}
        if self._takes:
            take = self._takes[-1]
            ending = take.ending
            duration = take.stored_duration if take.failure else take.duration
            wire = {"running": not ending, "number": take.number, "duration": duration}
            wire["ending"] = "discarded" if take.discarded else ending
        if trouble := self._trouble():
            wire["trouble"], wire["trouble_code"] = trouble.message, trouble.code
        return wire

    def status(self) -> EpisodeStatus:
        fields: dict[str, Any] = {"folder": _text(self.files.folder), "next_task": self._next_task}
        if self._takes:
            take = self._takes[-1]
            fields["saved"] = take.closed and take.discarded == take.moved  # before what it vouches
            if take.exists or not take.closed:
                fields["path"] = _text(self.files.path(take, take.discarded))
            for name in "task", "success", "marks", "lost_ticks":
                fields[name] = getattr(take, name)
        return EpisodeStatus(**fields, **self.wire())

    def _press(self, press: Press, time: float) -> None:
        if 0 <= time - self._pressed_at < _BOTH_HANDS_S:
            return
        self._pressed_at = time
        try:
            if press == "long":
                self._discard()
            elif self.running:
                self.end("ended")
            else:
                self._start(self._next_task)
        except Refused as refusal:
            _log.warning("The handle's button did nothing. %s", refusal.message)

    def _start(self, task: str) -> None:
        if self._shut or self._newest is None:
            raise Refused("The daemon is shutting down.", code="shutting_down")
        if take := self.running:
            raise Refused(
                f"Episode {take.number} is running. End or discard it first.",
                code="episode_running",
            )
        if shortage := self.files.shortage:
            raise Refused(shortage.message, code=shortage.code)
        if len(self._takes) == MAX_UNSAVED and not self._takes[0].closed:
            raise Refused(
                f"{MAX_UNSAVED} episodes are still being written. Wait for the disk.",
                code="disk_slow",
            )
        entry, _, time = self._newest
        number = 1 + max([self.files.highest_number, *(take.number for take in self._takes)])
        self._takes.append(take := Take(number, task, datetime.now(timezone.utc), time))
        self.files.jobs.extend([(take, "open"), (take, entry)])
        self._next_task = task
        _log.info("Episode %d begins: %s.", number, shown(task))

    def _mark(self, label: str) -> None:
        take = self._required()
        if take.marks >= MAX_MARKS:
            raise Refused(
                f"Episode {take.number} has {MAX_MARKS} marks, which is the limit. Start another.",
                code="too_many_marks",
            )
        take.marks += 1
        tick = self._newest[1] if self._newest else 0
        self.files.jobs.append((take, Mark(take.duration, tick, label)))

    def _discard(self) -> None:
        if not self._takes or self._takes[-1].discarded:
            raise Refused(
                "There is no episode to discard: only the latest since the daemon's start can be, "
                "once. Move an earlier one's file by hand.",
                code="no_episode",
            )
        self.end("discarded")
        take = self._takes[-1]
        take.discarded, take.stuck = True, None
        self.files.jobs.append((take, "discard"))
        _log.info("Episode %d is discarded.", take.number)

    def _required(self) -> Take:
        """The running episode; or else Refused, with what became of the last."""
        if take := self.running:
            return take
        last = ""
        if self._takes:
            take = self._takes[-1]
            if take.failure and not take.discarded:
                raise Refused(take.failure.message, code=take.failure.code)
            last = f" Episode {take.number} is over: {take.ending}"
            last += f", {take.fault}." if take.fault else "."
        raise Refused(f"No episode is running.{last} Start one first.", code="no_episode")

    def _trouble(self) -> Refused | None:
        """The worst that whoever records should know."""
        latest = self._takes[-1] if self._takes else None
        if latest and latest.stuck:
            return latest.stuck
        number = latest.number if latest else None
        for take in reversed(self._takes):
            # With a slow disk, an episode can fail after the next has begun.
            if take.failure and not take.discarded and take.told_during in (None, number):
                take.told_during = number
                return take.failure
        if trouble := self.files.shortage:
            return trouble
        if latest and latest.lost_ticks and not latest.discarded:
            return Refused(
                f"Episode {latest.number} lacks {latest.lost_ticks} ticks, as the disk or this "
                "machine was too slow. Discard it, and use a faster disk or a lower --rate.",
                code="ticks_lost",
            )
        if (behind := len(self.files.jobs) / self._rate) > SLOW_S:
            return Refused(
                f"The disk is {behind:.1f} s behind, which a kill would lose. Beyond "
                f"{recorder.RECORD_BACKLOG_S:g} s, ticks are dropped. Use a faster disk.",
                code="disk_slow",
            )
        return None


@contextmanager
def written_in_background(episodes: Episodes) -> Iterator[None]:
    """Have a thread do the files' work. The block's end is that of a running episode."""
    closing = threading.Event()

    def work() -> None:
        while not closing.wait(recorder.WRITE_PERIOD_S):
            episodes.files.work()
        episodes.files.work()

    thread = threading.Thread(target=work, name="episodes", daemon=True)
    thread.start()
    try:
        yield
    finally:
        episodes.shut("shutdown")
        closing.set()
        thread.join(recorder.CLOSE_TIMEOUT_S)
        episodes.log_trouble()
        if thread.is_alive():
            _log.error("The disk is too slow to wait for: the last episode is left cut short.")


def _text(path: Path) -> str:
    """A path that can be sent, even if its name is not UTF-8."""
    return str(path).encode(errors="backslashreplace").decode()
