"""The arm behind a daemon."""

import os
import time
import weakref
from typing import TYPE_CHECKING

import msgspec

from controlsvc.client.arm import Arm
from controlsvc.client.session import Session
from controlsvc.client.subscription import Subscription
from controlsvc.errors import Refused
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.protocol.commands import ClientCommand
from controlsvc.protocol.description import DaemonInfo, Description, RobotModel, Surroundings
from controlsvc.protocol.endpoint import TcpEndpoint, parse_endpoint
from controlsvc.protocol.episodes import EpisodeOp, EpisodeStatus
from controlsvc.protocol.keys import ClientKey, load_key
from controlsvc.protocol.state import State

if TYPE_CHECKING:
    from typing_extensions import Self

_STATE_INTERVAL_S = 0.0005  # at least, so that polling flat out stays within the daemon's rate


class Client(Arm):
    """A connection to a daemon. Threads may share it.

    The first command takes control, and a background thread keeps it until `close`, which leaves
    the arm holding. A call raises NoDaemon within 2 s if the daemon is not there.

    Args:
        endpoint: tcp://HOST:PORT or ipc://PATH.
        key: the path of a key from `controlsvc keys`, if the daemon runs with --keys.
    """

    def __init__(
        self, endpoint: str = DEFAULT_ENDPOINT, *, key: str | os.PathLike[str] | None = None
    ) -> None:
        client_key = None if key is None else load_key(key, ClientKey)
        self._session = Session(parse_endpoint(endpoint), client_key)
        self._close = weakref.finalize(self, self._session.close)  # also when it is forgotten
        self._next_state = 0.0

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release control and hang up. Streams and freedrive end; a move finishes."""
        self._close()

    def state(self) -> State:
        self.sleep(self._next_state - time.monotonic())
        self._next_state = time.monotonic() + _STATE_INTERVAL_S
        return State.from_wire(self._session.ask({"op": "state"})["state"])

    def describe(self) -> Description:
        return msgspec.convert(self._session.ask({"op": "describe"})["robot"], Description)

    def daemon(self) -> DaemonInfo:
        """The daemon's version, driver and real-time set-up, and who is in control."""
        return msgspec.convert(self._session.ask({"op": "describe"})["daemon"], DaemonInfo)

    def urdf(self) -> RobotModel:
        """The daemon's URDF and armature, to build the same model here."""
        return msgspec.convert(self._session.ask({"op": "urdf"})["model"], RobotModel)

    def surroundings(self) -> Surroundings:
        """The obstacles and held shapes that any client has set."""
        try:
            reply = self._session.ask({"op": "surroundings"})
        except Refused as refusal:
            if refusal.code != "unknown_op":
                raise
            return Surroundings()  # an older daemon
        return msgspec.convert(reply["surroundings"], Surroundings)

    def subscribe(self, newest_only: bool = False) -> Subscription:
        """Every state from now on; or, with `newest_only`, the newest whenever you ask."""
        session = self._session
        endpoint = parse_endpoint(session.ask({"op": "describe"})["state_endpoint"])
        if isinstance(endpoint, TcpEndpoint) and isinstance(session.endpoint, TcpEndpoint):
            endpoint = TcpEndpoint(session.endpoint.host, endpoint.port)  # not 0.0.0.0
        return Subscription(endpoint, session.key, newest_only)

    def now(self) -> float:
        """[s] on the daemon's clock, to within half of the quickest recent round trip."""
        self._session.connect()
        return self._session.clock.at(time.monotonic())

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            time.sleep(seconds)

    def enable(self) -> None:
        """Power the drives and wait until the arm holds.

        Also the way to begin again after `stop`, a takeover or a restart of the daemon.
        """
        self.take_control()
        super().enable()

    def take_control(self, force: bool = False) -> None:
        """Take the lease without moving. With `force`, take it from its holder; the arm brakes."""
        self._session.start_over(bool(force))

    def release(self) -> None:
        """Give up control, but stay connected. Streams and freedrive end; a move finishes."""
        self._session.release()

    def _request(self, command: ClientCommand) -> int:
        return int(self._session.command(msgspec.to_builtins(command))["request"])

    def _post(self, command: ClientCommand) -> None:
        self._session.post(msgspec.to_builtins(command))

    def _perform_episode_op(self, op: EpisodeOp) -> EpisodeStatus:
        reply = self._session.tell(msgspec.to_builtins(op))
        return msgspec.convert(reply["episode"], EpisodeStatus)
