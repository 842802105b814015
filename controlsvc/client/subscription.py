"""The states that the daemon publishes, one a tick."""

from typing import TYPE_CHECKING

import msgspec
import zmq

from controlsvc.client.transport import PATIENCE_S, make_socket
from controlsvc.errors import NoDaemon
from controlsvc.protocol.endpoint import Endpoint
from controlsvc.protocol.keys import ClientKey
from controlsvc.protocol.state import State

if TYPE_CHECKING:
    from typing_extensions import Self

BACKLOG = 20_000  # states that wait for a slow reader; later ones are dropped


class Subscription:
    """An endless iterator of states, for one thread. A jump in `tick` shows a dropped one."""

    def __init__(self, endpoint: Endpoint, key: ClientKey | None, newest_only: bool) -> None:
        self._endpoint = endpoint
        self._socket = make_socket(zmq.SUB, endpoint, key)
        self._socket.rcvhwm = BACKLOG
        self._socket.rcvtimeo = int(1000 * PATIENCE_S)
        self._socket.conflate = newest_only
        self._socket.subscribe(b"")
        self._socket.connect(str(endpoint))
        try:
            next(self)  # so that nothing that happens after this call is missed
        except NoDaemon:
            self.close()
            raise

    def __iter__(self) -> "Self":
        return self

    def __next__(self) -> State:
        try:
            frame = self._socket.recv()  # a poll would take a state aside, where it grows old
        except zmq.Again:
            raise NoDaemon(
                f"No state came from {self._endpoint} within {PATIENCE_S} s. Check that the "
                "daemon runs, and that a firewall or a tunnel passes this port too."
            ) from None
        return State.from_wire(msgspec.msgpack.decode(frame))

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
