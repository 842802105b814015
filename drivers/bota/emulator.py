"""A Bota sensor. It starts streaming slowly and uncalibrated, so that a host must set it up."""

import re

from ..sensor import EmulatedSensor, Reading, SensorStatus
from . import codec

_COMMAND = re.compile(rb"[CR]|c,\d,(?P<calibrated>\d),\d,\d|f,(?P<sinc>[1-9]\d{0,3}),\d,\d,\d")
_LONGEST_COMMAND = 16
_STATUS_BITS = {SensorStatus.SATURATED: codec.OVER_RANGE, SensorStatus.INVALID: codec.INVALID}


class EmulatedBota(EmulatedSensor):
    def __init__(self) -> None:
        self._heard, self._banner = b"", b"App Init\n"
        self._running, self._calibrated, self._sinc_length = True, False, 512

    @property
    def period(self) -> float:
        return self._sinc_length * codec.SINC_STEP

    def hear(self, data: bytes) -> bytes:
        heard, replies = self._heard + data, b""
        while command := _COMMAND.search(heard):
            heard = heard[command.end() :]
            if command[0] in (codec.CONFIGURE, codec.RUN):
                self._running = command[0] == codec.RUN
            elif self._running:
                continue
            elif command["sinc"]:
                self._sinc_length = int(command["sinc"])
            else:
                self._calibrated = command["calibrated"] == b"1"
            replies += codec.acknowledgement(command[0]) + b"\n"
        self._heard = heard[-_LONGEST_COMMAND:]
        return replies

    def measure(self, now: float, reading: Reading) -> bytes:
        if not self._running:
            return b""
        bits = _STATUS_BITS.get(reading.status, 0) | (0 if self._calibrated else codec.RAW)
        frame = codec.Frame(bits, tuple(reading.wrench), round(now * 1e6) % 2**32, 25.0)
        banner, self._banner = self._banner, b""
        return banner + codec.encode(frame)
