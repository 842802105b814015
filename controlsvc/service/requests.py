"""Commands on their way to the loop, from the gateway's queue to their acknowledgement."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from controlsvc.errors import Refused
from controlsvc.protocol.commands import LeaseEnded, LoopCommand, Shutdown, Stop

MAX_WAITING = 1024

Callback = Callable[[int, Refused | None], None]
"""Takes a request's number, and its refusal if it has one."""


@dataclass(slots=True)
class _Request:
    command: LoopCommand
    sender: Hashable
    callbacks: list[Callback] = field(default_factory=list)
    number: int = 0
    refusal: Refused | None = None
    earlier: "_Request | None" = None  # the piece before, whose refusal is this one's too

    def finish(self) -> None:
        self.refusal = (self.earlier and self.earlier.refusal) or self.refusal
        for callback in self.callbacks:
            callback(self.number, self.refusal)


class RequestQueue:
    """Only `window` requests are with the loop at once. The rest wait where `stop` can drop them.

    `transmit` hands a numbered command to the loop, or returns False if the link is full.
    """

    def __init__(self, transmit: Callable[[int, LoopCommand], bool], window: int) -> None:
        self._transmit, self._window = transmit, window
        self._waiting: deque[_Request] = deque()
        self._sent: deque[_Request] = deque()
        self._number = 0

    def add(self, pieces: Sequence[LoopCommand], sender: Hashable, callback: Callback) -> None:
        """Queue a client's command, which is answered once for all its `pieces`. Raises Refused."""
        if len(self._waiting) >= MAX_WAITING:
            raise Refused(
                f"{MAX_WAITING} commands are already waiting for the loop. Send fewer.", code="busy"
            )
        request = None
        for piece in pieces:
            self._waiting.append(request := _Request(piece, sender, earlier=request))
        self._waiting[-1].callbacks.append(callback)
        self._forward()

    def interrupt(
        self,
        command: Stop | LeaseEnded | Shutdown,
        dropped: Refused | None,
        callback: Callback | None = None,
    ) -> None:
        """Queue a command that must get through. With `dropped`, refuse the clients' before it."""
        if dropped is not None:
            waiting, self._waiting = self._waiting, deque()
            for request in waiting:
                if isinstance(request.command, Stop | LeaseEnded | Shutdown):
                    self._waiting.append(request)
                else:
                    request.refusal = dropped
                    request.finish()
        # A flood of stops must not become a queue of them. A second Shutdown has its own meaning.
        equivalent = self._waiting if dropped is not None else islice(reversed(self._waiting), 1)
        twin = next((other for other in equivalent if other.command == command), None)
        if twin is None or isinstance(command, Shutdown):
            self._waiting.append(twin := _Request(command, None))
        if callback is not None:
            twin.callbacks.append(callback)
        self._forward()

    def after(self, sender: Hashable, action: Callable[[], None]) -> None:
        """Do `action` once all of `sender`'s commands are answered."""
        for request in chain(reversed(self._waiting), reversed(self._sent)):
            if request.sender == sender:
                request.callbacks.append(lambda *_: action())
                return
        action()

    def refuse(self, number: int, refusal: Refused) -> None:
        """Note the loop's refusal, to be told with the acknowledgement."""
        for request in self._sent:
            if request.number == number:
                request.refusal = refusal

    def acknowledge(self, last_request: int) -> None:
        """Answer the requests up to `last_request`, and send on those that wait."""
        while self._sent and self._sent[0].number <= last_request:
            self._sent.popleft().finish()
        self._forward()

    def abandon(self, refusal: Refused) -> None:
        """Answer everything, as the loop no longer will."""
        for requests in (self._sent, self._waiting):
            while requests:
                request = requests.popleft()
                request.refusal = refusal
                request.finish()

    def _forward(self) -> None:
        while self._waiting and len(self._sent) < self._window:
            request = self._waiting[0]
            if not self._transmit(self._number + 1, request.command):
                return
            request.number = self._number = self._number + 1
            self._sent.append(self._waiting.popleft())
