"""One connection to each daemon for the whole process, since a daemon has one lease."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os import getenv

from controlsvc import Client, ControlError
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.protocol.endpoint import parse_endpoint
from controlsvc_lerobot.parts import raise_fault
from controlsvc_lerobot.station import Station


@dataclass(kw_only=True)
class DaemonOptions:
    # Where the daemon listens, for robot and teleoperator alike; by default $CONTROLSVC_ENDPOINT.
    endpoint: str = field(default_factory=lambda: getenv("CONTROLSVC_ENDPOINT") or DEFAULT_ENDPOINT)
    # The path of a key, if the daemon runs with --keys; by default $CONTROLSVC_KEY.
    key: str | None = field(default_factory=lambda: getenv("CONTROLSVC_KEY") or None)


@dataclass
class _Shared:
    client: Client
    station: Station
    users: int = 0


_connections: dict[str, _Shared] = {}


@contextmanager
def shared_station(daemon: DaemonOptions) -> Iterator[Station]:
    """The daemon's station. The first user enables the arms, and the last leaves them holding."""
    address = str(parse_endpoint(daemon.endpoint))
    if address not in _connections:
        client = Client(address, key=daemon.key)
        try:
            raise_fault(client.state())
            client.enable()
        except BaseException:
            client.close()
            raise
        _connections[address] = _Shared(client, Station(client))
    shared = _connections[address]
    shared.users += 1
    try:
        yield shared.station
    finally:
        shared.users -= 1
        if shared.users:
            with suppress(ControlError):  # whatever is wrong has ended the coupling too
                shared.station.uncouple()
        else:
            del _connections[address]
            shared.client.close()
