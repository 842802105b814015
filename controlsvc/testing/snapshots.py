"""A moment of a lockstep run, to return to.

A move's progress is in generators, which nothing can copy. But the controller is deterministic: so
a snapshot of a move is the controller before it, and all that it was given since.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from controlsvc.driver import Driver
from controlsvc.errors import Refused
from controlsvc.protocol.commands import LoopCommand
from controlsvc.runtime.controller import Controller
from controlsvc.testing.memory import CannotRemember, Memory

LONGEST_JOURNAL = 60_000  # ticks and requests


class Counts(NamedTuple):
    periods: int
    missed: int
    requests: int


class Journal:
    """A controller as it was while it was not busy, and what it has been given since."""

    def __init__(
        self,
        controller: Controller,
        start: Memory | None = None,
        given: list[Callable[[], None]] | None = None,
    ) -> None:
        self._controller, self._given = controller, [*(given or ())]
        if start is None:
            movers = controller.supervisor.whole.steered
            restarts = {mover.motion: mover.stream_steps for mover in movers if mover.is_streaming}
            start = Memory(controller, restarts=restarts)
        self._start = start

    @property
    def is_needed(self) -> bool:
        return self._controller.supervisor.is_busy and len(self._given) < LONGEST_JOURNAL

    def copy(self) -> "Journal":
        return Journal(self._controller, self._start, self._given)

    def note_request(self, number: int, command: LoopCommand) -> None:
        self._given.append(partial(_submit, self._controller, number, command))

    def note_tick(self, time: float, missed: int, placed: bool) -> None:
        sample = self._controller.sample.bytes.tobytes()
        self._given.append(partial(_tick, self._controller, sample, time, missed, placed))

    def replay(self) -> None:
        self._start.restore()
        for give in self._given:
            give()


class Snapshot:
    """What `Lockstep.snapshot` returns. It serves only that arm, any number of times."""

    def __init__(
        self, controller: Controller, driver: Driver, counts: Counts, journal: Journal | None
    ) -> None:
        self._controller, self._counts = controller, counts
        if not controller.supervisor.is_busy:
            journal = None
        elif journal is None:
            raise Refused(
                "The arm is in a move that began before its first snapshot, or a fault is lowering "
                "it. Take a snapshot before the move too, or wait until the arm is still.",
                code="cannot_snapshot",
            )
        try:
            self._journal = Journal(controller) if journal is None else journal.copy()
            self._driver = Memory(driver, leaving=[controller.assembly.core.array])
        except CannotRemember as obstacle:
            raise Refused(
                f"The state of {obstacle} cannot be kept. If drives are being switched, wait until "
                "they are on or off; a driver of your own may hold only plain objects and arrays.",
                code="cannot_snapshot",
            ) from None


def restore(snapshot: Snapshot) -> tuple[Counts, Journal | None]:
    """Returns its counts, and the journal to go on with."""
    snapshot._driver.restore()
    snapshot._journal.replay()
    return snapshot._counts, snapshot._journal.copy() if snapshot._journal.is_needed else None


def is_of(snapshot: object, controller: Controller) -> bool:
    return isinstance(snapshot, Snapshot) and snapshot._controller is controller


def _submit(controller: Controller, number: int, command: LoopCommand) -> None:
    with suppress(Refused):
        controller.submit(number, command)


def _tick(controller: Controller, sample: bytes, time: float, missed: int, placed: bool) -> None:
    if placed:
        controller.excuse_jump()
    controller.sample.bytes[:] = sample
    controller.tick(time, missed)
