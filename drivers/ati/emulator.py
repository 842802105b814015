"""A Net F/T box. It counts in pounds and inches, so that a host which assumes SI shows."""

from ..sensor import EmulatedSensor, Reading, SensorStatus
from . import codec

_COUNTS, _RATE_HZ, _INTERNAL_HZ = 1_000_000, 1000, 7000
_PAGE = f"""<?xml version="1.0" encoding="utf-8"?>
<netft>
<prodname>Emulated Net F/T</prodname>
<cfgcpf>{_COUNTS}</cfgcpf><cfgcpt>{_COUNTS}</cfgcpt>
<scfgfu>lbf</scfgfu><scfgtu>lbf-in</scfgtu>
<comrdtrate>{_RATE_HZ}</comrdtrate>
</netft>
""".encode()
_A_COUNT = (codec.NEWTONS["lbf"] / _COUNTS,) * 3 + (codec.NEWTON_METRES["lbf-in"] / _COUNTS,) * 3
_STATUS_BITS = {
    SensorStatus.SATURATED: codec.ERROR | codec.SATURATION,
    SensorStatus.INVALID: codec.ERROR | codec.ANALOG_BOARD,
}


class EmulatedAti(EmulatedSensor):
    def __init__(self) -> None:
        self._sent, self._wanted = 0, 0.0
        self._counts = self._bias = [0] * 6

    @property
    def period(self) -> float:
        return 1.0 / _RATE_HZ

    def hear(self, data: bytes) -> bytes:
        if len(data) == codec.REQUEST.size:
            match codec.REQUEST.unpack(data):
                case codec.MARK, codec.STREAM, count:
                    self._sent, self._wanted = 0, count or float("inf")
                case codec.MARK, codec.STOP, _:
                    self._wanted = 0
                case codec.MARK, codec.ZERO, _:
                    self._bias = self._counts
        return b""

    def measure(self, now: float, reading: Reading) -> bytes:
        self._counts = [round(x / unit) for x, unit in zip(reading.wrench, _A_COUNT, strict=True)]
        if self._sent >= self._wanted:
            return b""
        self._sent += 1
        pairs = zip(self._counts, self._bias, strict=True)
        counts = (min(max(count - bias, -(2**31)), 2**31 - 1) for count, bias in pairs)
        numbers = self._sent % 2**32, round(now * _INTERNAL_HZ) % 2**32
        return codec.RECORD.pack(*numbers, _STATUS_BITS.get(reading.status, 0), *counts)

    def page(self, path: str) -> bytes | None:
        return _PAGE if path == codec.SETTINGS_PAGE else None
