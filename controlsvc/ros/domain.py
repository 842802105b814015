"""Joining a DDS domain, on loopback alone unless an interface is named."""

import os
import socket
import stat
from contextlib import suppress
from xml.sax.saxutils import quoteattr

from cyclonedds.core import DDSException
from cyclonedds.domain import Domain

from controlsvc.errors import ControlError, InvalidInput, shown
from controlsvc.text import choices

LOOPBACK = "lo"

# Without multicast, each participant takes the first free pair of ports, and greets all the pairs.
# The greetings never cease, so that a node that starts later and greets nobody is still found.
_CONFIG = """
<CycloneDDS><Domain Id="any">
  <General>
    <Interfaces><NetworkInterface name={interface}/></Interfaces>
    <AllowMulticast>{multicast}</AllowMulticast>
  </General>
  <Discovery>
    <ParticipantIndex>auto</ParticipantIndex>
    <MaxAutoParticipantIndex>{last_index}</MaxAutoParticipantIndex>
    <SPDPInterval>2 s</SPDPInterval>
    <Peers>{peers}</Peers>
  </Discovery>
  <Internal><MaxSampleSize>32 MiB</MaxSampleSize></Internal>
</Domain></CycloneDDS>
"""
_LAST_INDEX = 60  # the highest domain, 232, has ports for no more


def join_domain(number: int, interface: str) -> Domain:
    """The domain, which lasts as long as the result. CYCLONEDDS_URI has no effect on it."""
    names = [name for _, name in socket.if_nameindex()]
    if interface not in names:
        raise InvalidInput(
            f"This machine has no interface {shown(interface)}. {choices(interface, names)}"
        )
    local = interface == LOOPBACK
    config = _CONFIG.format(
        interface=quoteattr(interface),
        multicast="false" if local else "true",
        last_index=_LAST_INDEX,
        peers='<Peer Address="127.0.0.1" PruneDelay="inf"/>' if local else "",
    )
    before = _sockets()
    try:
        domain = Domain(number, config)
        for descriptor in _sockets() - before:
            _confine(descriptor, interface)
    except (DDSException, OSError) as error:
        raise ControlError(
            f"Cannot join DDS domain {number} on {shown(interface)}: {error}. The interface must "
            f"be up with an IPv4 address, the domain have at most {_LAST_INDEX} other programs on "
            "this machine, and Linux be 5.7 or later.",
            code="dds_unavailable",
        ) from None
    return domain


def _confine(descriptor: int, interface: str) -> None:
    """Cyclone sends on one interface but listens on all, and has no setting against that."""
    with socket.socket(fileno=os.dup(descriptor)) as opened:
        if opened.type == socket.SOCK_DGRAM and opened.family == socket.AF_INET:
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())


def _sockets() -> set[int]:
    found = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # the listing's own is closed by now
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                found.add(descriptor)
    return found
