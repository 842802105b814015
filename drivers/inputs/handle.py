"""A teaching handle, which shares its arm's bus and is polled after the drives in each tick."""

import math

from controlsvc.config.inputs import HandleSettings
from controlsvc.driver import Sample
from controlsvc.errors import DriverError

from ..bus.link import BusLink
from ..bus.wire import Traffic
from . import handle_codec as codec
from .handle_codec import Rate

POLL = codec.request(codec.POLL)
TRAFFIC = Traffic([(codec.REQUEST, len(POLL[1]))], [(codec.REPORT, codec.REPORT_DATA.size)])

_OLDEST = (2, 2, 12)  # firmware
_SETS_OWN_SAMPLE_RATE = (2, 4, 0)
_SAMPLE_RATE = 255  # [Hz]
_TRIES, _ANSWER_WITHIN, _STORED_WITHIN = 10, 0.03, 0.2  # [s]


class Handle:
    """The input `name`, whose place in the robot file is `key` and in samples `row`."""

    def __init__(self, name: str, key: str, row: int, settings: HandleSettings, bus: str) -> None:
        self.name, self.key, self.bus = name, key, bus
        self.asked_at = -math.inf
        self.settings, self._row = settings, row
        self._trigger, self._buttons, self._measured_at = 0.0, 0, -math.inf

    def __str__(self) -> str:
        return f"The {self.name} on bus {self.bus}"

    def receive(self, identifier: int, data: bytes) -> bool:
        """False if the frame is none of the handle's."""
        if identifier != codec.REPORT:
            return identifier in (codec.EVENT, codec.JOYSTICK)
        if (report := codec.decode_report(data)) is None:
            return False
        angle, self._buttons = report
        self._trigger = min(abs(angle) / self.settings.travel_rad, 1.0)  # it may turn either way
        self._measured_at = self.asked_at
        return True

    def read(self, now: float, sample: Sample) -> None:
        sample.input_triggers[self._row] = self._trigger
        sample.input_buttons[self._row] = self._buttons
        sample.input_ages[self._row] = max(now - self._measured_at, 0.0)

    def check(self, link: BusLink) -> None:
        """Before the loop starts. Raises DriverError, and stores nothing."""
        for rate, (found, needed) in self._to_store(link).items():
            raise DriverError(
                f"{self} has {rate.name} {found}, and needs {needed}. Store that in it with "
                "`controlsvc check --configure`.",
                code="drive_mismatch",
            )

    def configure(self, link: BusLink) -> list[str]:
        """Store what `check` demands. Returns the changes."""
        changes = self._to_store(link)
        for rate, (_, needed) in changes.items():
            link.send([codec.request(rate.command, needed)])
            link.host.sleep(_STORED_WITHIN)
        for rate in self._to_store(link):
            raise DriverError(
                f"{self} did not store its {rate.name}. Set it with i2rt's encoder_manager.",
                code="drive_mismatch",
            )
        return [f"{rate.name}: {old} to {new}" for rate, (old, new) in changes.items()]

    def _to_store(self, link: BusLink) -> dict[Rate, tuple[int, int]]:
        """Each rate that is wrong, as it is and as it must be."""
        version = tuple(self._ask(link, 3, codec.VERSION))
        if version < _OLDEST:
            found, oldest = (".".join(map(str, each)) for each in (version, _OLDEST))
            raise DriverError(
                f"{self} has firmware {found}. Update it to {oldest} or later with i2rt's tools.",
                code="drive_mismatch",
            )
        needed = {codec.REPORT_RATE: 0}  # reports that nobody asked for would crowd the drives
        if version < _SETS_OWN_SAMPLE_RATE:
            needed[codec.SAMPLE_RATE] = _SAMPLE_RATE
        rates = {rate: (self._stored(link, rate), value) for rate, value in needed.items()}
        return {rate: pair for rate, pair in rates.items() if pair[0] != pair[1]}

    def _stored(self, link: BusLink, rate: Rate) -> int:
        high, low = (self._ask(link, 1, codec.READ_STORED, at)[0] for at in (rate.high, rate.low))
        return low if high == codec.UNWRITTEN else high << 8 | low

    def _ask(self, link: BusLink, length: int, command: int, *arguments: int) -> bytes:
        """The first `length` bytes of the answer."""
        for _ in range(_TRIES):
            link.receive()  # an answer does not say what it is to
            link.send([codec.request(command, *arguments)])
            link.host.sleep(_ANSWER_WITHIN)
            answers = {
                data[0]: data[2 : 2 + length]
                for identifier, data in link.receive()
                if identifier == codec.REQUEST
                and len(data) >= 2 + length
                and data[1] == command | codec.ANSWER
            }
            if len(answers) > 1:
                raise DriverError(
                    f"{self} is not alone: {len(answers)} encoders answer. Unplug the others.",
                    code="drive_mismatch",
                )
            if answers:
                return answers.popitem()[1]
        raise DriverError(
            f"{self} does not answer. Check its cable, and that this bus is the arm's that has the "
            f"handle; or take [{self.key}] out of the robot file.",
            code="input_unavailable",
        )
