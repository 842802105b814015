"""The host's end of RDT. It changes nothing in the box, and does not zero it."""

import ipaddress
import re
from collections.abc import Iterator

from ..bus.host import Host, Port
from ..sensor import Reading, Sensor, Table
from . import codec

_ASK_AGAIN = 0.1  # [s]: the request can be lost
_MOST_RECORDS = 512  # in a tick: more than a socket holds by default


class AtiSensor(Sensor[Table]):
    """`place` is IP, IP:RDT_PORT or IP:RDT_PORT:HTTP_PORT."""

    reached_by = "address"

    def __init__(self, place: str, options: Table, host: Host) -> None:
        super().__init__(place, options, host)
        parts = re.fullmatch(r"([\d.]+)(?::(\d{1,5}))?(?::(\d{1,5}))?", place, re.ASCII)
        try:
            ip = ipaddress.IPv4Address(parts[1] if parts else "")
        except ValueError:
            parts = None
        ports = (int(parts[2] or codec.RDT_PORT), int(parts[3] or codec.HTTP_PORT)) if parts else ()
        if not ports or ip.is_unspecified or not all(0 < port < 65536 for port in ports):
            raise ValueError(
                "Give the box's IPv4 address in numbers: IP, or IP:RDT_PORT:HTTP_PORT."
            )
        self._stream, self._web = ((str(ip), port) for port in ports)
        self._scale = codec.Scale(0.0, 0.0)
        self._count: int | None = None  # the box's, of the newest measurement

    def prepare(self) -> None:
        self._scale = codec.parse_scale(self.host.get_page(self._web, codec.SETTINGS_PAGE))

    def connect(self) -> Port:
        return self.host.open_datagrams(self._stream)

    def start(self, port: Port) -> Iterator[None]:
        self._count = None
        while True:
            port.write(codec.request(codec.STREAM))
            again = self.host.clock() + _ASK_AGAIN
            while self.host.clock() < again:
                yield
                if self.newest(port) is not None:
                    return

    def newest(self, port: Port) -> Reading | None:
        found = None
        for _ in range(_MOST_RECORDS):
            if not (datagram := port.read()):
                break
            if len(datagram) == codec.RECORD.size:
                record = codec.RECORD.unpack(datagram)
                # Not one that was overtaken, nor a measurement that a stalled box sends again.
                if self._count is None or 0 < (record[1] - self._count) % 2**32 < 2**31:
                    found, self._count = record, record[1]
        if found is None:
            return None
        force, moment = self._scale
        wrench = [n * force for n in found[3:6]] + [n * moment for n in found[6:]]
        return Reading(wrench, codec.status_of(found[2]))

    def stop(self, port: Port) -> None:
        port.write(codec.request(codec.STOP))
