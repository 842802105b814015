"""The host's end of Bota's serial protocol. It saves nothing in the sensor."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from ..bus.host import Port
from ..sensor import Reading, Sensor, Table
from . import codec

_ASK_AGAIN = 0.5  # [s]: one that is starting up hears nothing
_MOST_READS = 8  # in a tick, of 4 kB each
_SEARCHED = 8 * codec.FRAME_SIZE  # of the newest bytes, so that noise costs little


class BotaOptions(Table, frozen=True, kw_only=True):
    # Of its filter: 64 gives 800 readings a second, and 512 gives 100 quieter ones.
    sinc_length: Annotated[int, msgspec.Meta(ge=51, le=512)] = 64


class BotaSensor(Sensor[BotaOptions]):
    reached_by = "device"
    options_table = BotaOptions
    _pending = b""
    _microseconds: int | None = None

    def connect(self) -> Port:
        return self.host.open_serial(self.place, codec.BAUD)

    def start(self, port: Port) -> Iterator[None]:
        filtering = codec.filter_command(self.options.sinc_length)
        for command in codec.CONFIGURE, codec.COMMUNICATION, filtering, codec.RUN:
            reply, heard, again = codec.acknowledgement(command), b"", 0.0
            while reply not in heard:
                if self.host.clock() >= again and port.write(command):
                    again = self.host.clock() + _ASK_AGAIN
                yield
                heard = heard[-len(reply) :] + port.read()
        self._pending, self._microseconds = b"", None

    def newest(self, port: Port) -> Reading | None:
        stream = self._pending
        for _ in range(_MOST_READS):
            if not (chunk := port.read()):
                break
            stream = (stream + chunk)[-_SEARCHED:]
        frame, self._pending = codec.last_frame(stream)
        if frame is None or frame.microseconds == self._microseconds:
            return None
        self._microseconds = frame.microseconds
        return Reading(frame.wrench, frame.status)
