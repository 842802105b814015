"""The teaching handle's firmware, as far as i2rt's software shows it."""

from collections.abc import Iterable

from controlsvc.config.hardware import BusSettings
from controlsvc.config.inputs import HandleSettings

from ..family import EmulatedDrive, Frame, Shaft
from . import handle_codec as codec
from .simulated import SimulatedInput

_RATES = {rate.command: rate for rate in (codec.REPORT_RATE, codec.SAMPLE_RATE)}
_STORED_BYTES = 31


class EmulatedHandle(EmulatedDrive[HandleSettings]):
    """It reports the trigger and the buttons of `truth`. It comes set up to be polled."""

    def __init__(self, options: HandleSettings, bus: BusSettings, truth: SimulatedInput) -> None:
        super().__init__(1, options, bus, Shaft())
        self.firmware = (2, 2, 12)
        self.stored = bytearray(_STORED_BYTES)
        self.stored[codec.SAMPLE_RATE.high] = codec.UNWRITTEN
        self.stored[codec.SAMPLE_RATE.low] = 255
        self._truth = truth

    def boot(self, now: float) -> None:
        self._reported_at = now

    def trip(self, error: int | None) -> None:
        """It has no errors."""

    def tick(self, now: float) -> Iterable[Frame]:
        rate = self.stored[codec.REPORT_RATE.low]
        if self._truth.silent or (now - self._reported_at) * rate < 1:
            return ()
        self._reported_at = now
        return [self._report()]

    def receive(self, now: float, identifier: int, data: bytes) -> Iterable[Frame]:
        if identifier != codec.REQUEST or len(data) < 2 or self._truth.silent:
            return ()
        device, command, *arguments = data
        if device not in (self.id, codec.EVERY_DEVICE):
            return ()
        if command == codec.POLL:
            return [self._report()]
        if command == codec.VERSION:
            return [self._answer(command, *self.firmware)]
        if command == codec.READ_STORED and len(arguments) == 1 and arguments[0] < _STORED_BYTES:
            return [self._answer(command, self.stored[arguments[0]])]
        if (rate := _RATES.get(command)) and len(arguments) in (1, 2):
            self.stored[rate.high], self.stored[rate.low] = [0, *arguments][-2:]
            self.flash_writes += 1
        return ()

    def _report(self) -> Frame:
        count = round(self._truth.squeeze * self.options.travel_rad / codec.RAD_A_COUNT)
        return codec.REPORT, codec.REPORT_DATA.pack(self.id, count, 0, self._truth.button_bits)

    def _answer(self, command: int, *values: int) -> Frame:
        return codec.REQUEST, bytes([self.id, command | codec.ANSWER, *values])
