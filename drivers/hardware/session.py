"""A chain on its open bus, and the work on them that may wait: all before the loop starts."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from controlsvc.errors import DriverError, shown

from ..bus.host import Host
from ..bus.link import make_link
from ..family import Chain, Drive, Steps
from ..inputs.handle import POLL, Handle
from .troubles import Trouble

_Result = TypeVar("_Result")

_LISTEN_FOR = 0.15  # [s]: any controller that holds an arm sends more often
_SHORTEST_PAUSE = 0.002
_FOREIGN_FRAMES = 3  # in one window; fewer may be replies that an adapter garbled
_FOREIGN_WINDOW = 0.5


class BusSession:
    def __init__(self, name: str, chain: Chain[Any], host: Host, handle: Handle | None) -> None:
        self.chain = chain
        self.handle = handle
        self.link = make_link(name, chain.bus, host, chain.fd_timing)
        self.link.key = chain.drives[0].bus_key
        self.sent = self.received = self.stray = 0
        self.intruded = False
        self._foreign = 0
        self._foreign_since = 0.0

    @property
    def trouble(self) -> Trouble:
        if self.link.gone:
            return Trouble.BUS_GONE
        if self.link.bus_off:
            return Trouble.BUS_OFF
        return Trouble.SECOND_CONTROLLER if self.intruded else Trouble.NONE

    def open(self) -> None:
        self.link.open(burst=len(self.chain.traffic().sent) + (self.handle is not None))

    def collect(self) -> None:
        """Give the chain all that has arrived."""
        frames, receive, handle = self.link.receive(), self.chain.receive, self.handle
        self.received += len(frames)
        for identifier, data in frames:
            if not (receive(identifier, data) or (handle and handle.receive(identifier, data))):
                self._count_stray(identifier, data)

    def transmit(self) -> None:
        """End the chain's tick."""
        self.chain.cycle()
        if self.handle:
            self.chain.send(*POLL)
            self.handle.asked_at = self.chain.now
        sent = self.link.send(self.chain.outbox)
        self.sent += sent
        self.chain.blocked = not sent

    def recover(self) -> None:
        self.intruded = False
        if self.link.gone or self.link.bus_off or all(d.unanswered > 2 for d in self.chain.drives):
            self.link.reopen()

    def _count_stray(self, identifier: int, data: bytes) -> None:
        self.stray += 1
        if self.chain.foreign(identifier, data):
            if self.chain.now - self._foreign_since > _FOREIGN_WINDOW:
                self._foreign, self._foreign_since = 0, self.chain.now
            self._foreign += 1
            self.intruded |= self._foreign >= _FOREIGN_FRAMES


def refuse_if_shared(sessions: Sequence[BusSession], host: Host) -> None:
    """Listen without sending, and raise DriverError if someone else commands the drives."""
    host.sleep(0.02)
    for session in sessions:
        session.link.receive()  # an adapter may still hold replies to an earlier run
    for _ in range(10):
        host.sleep(_LISTEN_FOR / 10)
        for session in sessions:
            if any(session.chain.foreign(*frame) for frame in session.link.receive()):
                raise DriverError(
                    f"Another controller is talking to the drives on bus "
                    f"{shown(session.link.name)}. Support the arm, and stop that one first.",
                    code="bus_in_use",
                )


def run_on_all(
    sessions: Sequence[BusSession],
    host: Host,
    sequence: Callable[[Chain[Any], Drive[Any]], Steps[_Result]],
) -> dict[Drive[Any], _Result]:
    """Tick until `sequence` has ended on every drive. Raises one DriverError for all that fail."""
    drives = [(session.chain, drive) for session in sessions for drive in session.chain.drives]
    running = {drive: sequence(chain, drive) for chain, drive in drives}
    results: dict[Drive[Any], _Result] = {}
    failures: dict[Drive[Any], DriverError] = {}
    while running:
        now = host.clock()
        for session in sessions:
            session.chain.begin_tick(now)
        for drive, steps in list(running.items()):
            try:
                next(steps)
                continue
            except StopIteration as end:
                results[drive] = end.value
            except DriverError as error:
                failures[drive] = error
            del running[drive]
        for session in sessions:
            session.transmit()
        for _, drive in drives:
            drive.busy = False
        host.sleep(max(sessions[0].chain.period, _SHORTEST_PAUSE))
        for session in sessions:
            session.collect()
    if failures:
        errors = [failures[drive] for _, drive in drives if drive in failures]
        raise DriverError("\n".join(error.message for error in errors), code=errors[0].code)
    return results
