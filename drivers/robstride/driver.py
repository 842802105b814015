"""RobStride drives on one bus: one request and one reply for each, in each tick.

No request only asks for the state. A DISABLE does so for a drive that is known to be off. Any
other is asked by writing back the torque limit that it has, which changes nothing.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

from ..family import EXTENDED, BusSettings, Chain, Drive, Exchange, Found, Frame, Steps, Traffic
from . import codec
from .codec import MODELS, Parameter, Scales
from .options import RobStrideOptions

_Drive: TypeAlias = Drive[RobStrideOptions]

_FROM_DRIVES = (codec.STATE, codec.FAULT_REPORT)
# No source shows how these give their versions, so each may seem to be what is listed.
_MAY_SEEM = {"RS05": (None,), "RS06": (None,), "EL05": (None, "RS05")}
_STILL, _APART = 0.001, 0.0025  # [rad] between two readings of a position


class _Unit:
    def __init__(self, drive: _Drive) -> None:
        self.drive = drive
        self.scales = Scales(drive.options.figures)
        self.neutral = self.scales.command(drive.id, 0.0, 0.0, 0.0, 0.0, 0.0)
        self.disable = codec.request(codec.DISABLE, drive.id)
        self.probe = codec.read(drive.id, Parameter.TORQUE_LIMIT)  # until that is known
        self.poll: Frame | None = None  # in place of the probe, while the drive is to be off
        self.reported_error = 0  # by a fault report, which may come only once
        self.gain_factor = 1.0
        self.unique_ids: set[bytes] = set()


class RobStrideChain(Chain[RobStrideOptions]):
    options = RobStrideOptions
    ids = range(1, 128)
    errors = codec.ERRORS

    def __init__(self, bus: BusSettings, drives: Sequence[_Drive], period: float) -> None:
        super().__init__(bus, drives, period)
        self._units = {drive.id: _Unit(drive) for drive in drives}
        self._enabled_at = -math.inf
        for drive in drives:
            figures = drive.options.figures
            drive.max_stiffness, drive.max_damping = figures.max_stiffness, figures.max_damping
            drive.weakens_at = figures.trip_temperature
            drive.wrap, drive.velocity_range = 2 * figures.position_range, figures.velocity_range
            drive.absolute = figures.output_encoder
            drive.turn = math.tau if figures.output_encoder else None

    def traffic(self) -> Traffic:
        frames = [(EXTENDED, 8)] * len(self.drives)
        return Traffic(frames, frames)

    def cycle(self) -> None:
        for id, unit in self._units.items():
            drive = unit.drive
            if drive.law is not None:
                law = drive.law_within(drive.law, unit.scales.position.high)
                gains = law[3] / unit.gain_factor, law[4] / unit.gain_factor
                self.send(*unit.scales.command(id, law[0], law[1], law[2], *gains))
            elif drive.busy:
                continue
            else:
                self.send(*(unit.poll or unit.probe))
            self.expect(drive)
        for unit in self._units.values():
            # A drive that has gone off may leave commands unanswered.
            if unit.drive.unanswered > 2 and unit.drive.law is not None:
                self.send(*unit.probe)

    def receive(self, identifier: int, data: bytes) -> bool:
        kind, field, target = codec.split(identifier)
        swapped = kind == codec.FAULT_REPORT and field & 0xFF == codec.HOST
        unit = self._units.get(target if swapped else field & 0xFF)
        if unit is None or len(data) != 8:
            return False
        drive = unit.drive
        if kind == codec.STATE and data.startswith(codec.VERSION_PREFIX):
            drive.deliver("version", tuple(data[3:7]))
        elif kind == codec.STATE:
            mode, error = codec.decode_status(field)
            drive.note(mode == codec.RUNNING, unit.reported_error or error)
            position, velocity, torque, drive.temperature = unit.scales.decode_state(data)
            drive.report(position, velocity, torque)
        elif kind == codec.FAULT_REPORT:
            unit.reported_error = unit.reported_error or codec.decode_fault_report(data)
        elif kind == codec.READ and target == codec.HOST:
            parameter, value = codec.decode_parameter(data)
            known = not field >> 8  # else the value is a zero that means nothing
            if parameter == Parameter.TORQUE_LIMIT and known and 0 <= value < math.inf:
                unit.probe = codec.write(drive.id, parameter, value)
            drive.deliver(parameter, value if known else None)
        elif kind == codec.IDENTIFY and target not in self._units:
            if drive.deliver("id", data) or len(unit.unique_ids) == 1:
                unit.unique_ids.add(data)
        else:
            return kind == codec.PERIODIC_STATE  # of unknown age, so of no use
        return True

    def foreign(self, identifier: int, data: bytes) -> bool:
        kind, _, target = codec.split(identifier)
        return kind >= 0 and kind not in _FROM_DRIVES and target in self._units

    def check(self, drive: _Drive) -> Steps[None]:
        unit = self._units[drive.id]
        unit.poll = unit.disable
        unit.unique_ids.clear()
        yield from self.ask(drive, codec.request(codec.IDENTIFY, drive.id), "id", "answer")
        yield from self._check_model(unit)
        if len(unit.unique_ids) > 1:
            remedy = "Connect one at a time, and give each its own with the maker's tool"
            raise self.mismatch(drive, "shares its id with another drive", remedy)
        yield from self._check_position_range(unit)
        yield from self._set(drive, Parameter.RUN_MODE, codec.MIT_MODE)
        counts = round(self.bus.timeout_s / codec.TIMEOUT_UNIT)
        drive.note_timeout(int((yield from self._read(drive, Parameter.TIMEOUT))), counts)
        yield from self._set(drive, Parameter.TIMEOUT, counts)

    def restore_timeout(self, drive: _Drive, timeout: int) -> Steps[None]:
        yield from self._set(drive, Parameter.TIMEOUT, timeout)

    def enable(self, drive: _Drive) -> Steps[None]:
        unit = self._units[drive.id]
        # Whether a plain ENABLE ends a timeout, and whether it brings back the last command, is
        # not documented. So a neutral command goes before it, and another right behind it.
        yield from self.until(drive, lambda: True, "answer", codec.clear_fault(drive.id))
        unit.poll = None
        try:
            self.tell(drive, unit.neutral)
            yield
            while self._enabled_at == self.now:  # the queue has room for one more frame a tick
                yield
            self._enabled_at = self.now
            frames = codec.request(codec.ENABLE, drive.id), unit.neutral
            yield from self.until(drive, lambda: drive.powered, "switch on", *frames)
        finally:
            unit.poll = unit.disable

    def disable(self, drive: _Drive) -> Steps[None]:
        unit = self._units[drive.id]
        self.tell(drive, unit.neutral)
        yield
        yield from self.until(drive, lambda: not drive.powered, "switch off", unit.disable)

    def clear(self, drive: _Drive) -> Steps[None]:
        self._units[drive.id].reported_error = 0
        frame = codec.clear_fault(drive.id)
        yield from self.until(drive, lambda: not drive.error, "clear its fault", frame)

    def _check_model(self, unit: _Unit) -> Steps[None]:
        """No parameter holds the ranges, so these are the only signs of a wrong model."""
        drive, model = unit.drive, unit.drive.options.model
        what = "give its version, as current firmware does"
        version = yield from self.ask(drive, codec.ask_version(drive.id), "version", what)
        named, remedy = _model_of(version), f"Correct {drive.key}.options.model"
        if named != model and named not in _MAY_SEEM.get(model, ()):
            finding = f"has firmware {_dotted(version)}, for {named or 'no known model'}"
            raise self.mismatch(drive, f"{finding}, not {model}", remedy)
        old = version < codec.FIRST_WITH_TRUE_GAINS.get(model, ())
        unit.gain_factor = codec.OLD_GAIN_FACTOR if old else 1.0
        limit = yield from self._read(drive, Parameter.TORQUE_LIMIT)
        most = unit.scales.torque.high
        if not limit <= 1.001 * most:
            finding = f"has a torque limit of {limit:g} N m, and an {model} gives {most:g}"
            raise self.mismatch(drive, finding, remedy)
        drive.max_torque = limit

    def _check_position_range(self, unit: _Unit) -> Steps[None]:
        """A parameter has the position unscaled. It tells only for a still shaft, off its zero."""
        drive, assumed = unit.drive, unit.scales.position.high
        yield from self.refresh(drive)
        before = drive.position
        true = yield from self._read(drive, Parameter.POSITION)
        yield from self.refresh(drive)
        read = drive.position - drive.shift
        if abs(drive.position - before) < _STILL and abs(read - true) > _APART:
            for other in codec.POSITION_RANGES:
                if abs(read * other / assumed - true) < _STILL:
                    raise self.mismatch(
                        drive,
                        f"has a position range of {other:g}, not {assumed:g}",
                        f"Set {drive.key}.options.position_range to {other:g}",
                    )

    def _read(self, drive: _Drive, parameter: Parameter) -> Steps[float]:
        what = f"give parameter {parameter:#x}"
        value = yield from self.ask(drive, codec.read(drive.id, parameter), parameter, what)
        if value is None:
            raise self.mismatch(drive, f"has no {_named(parameter)}", "Update its firmware")
        return float(value)

    def _set(self, drive: _Drive, parameter: Parameter, value: int) -> Steps[None]:
        """In RAM. A write is answered with the state whether or not it took."""
        for _ in range(2):
            yield from self.until(
                drive, lambda: True, "answer", codec.write(drive.id, parameter, value)
            )
            if (yield from self._read(drive, parameter)) == value:
                return
        raise self.mismatch(drive, f"did not accept its {_named(parameter)}", "Update its firmware")

    @classmethod
    def scan(cls, exchange: Exchange) -> list[Found]:
        def ask(request: Frame, kind: int) -> list[tuple[int, bytes]]:
            replies = [(*codec.split(identifier), data) for identifier, data in exchange([request])]
            wanted = kind, request[0] & 0xFF, 8
            return [(f, data) for k, f, _, data in replies if (k, f & 0xFF, len(data)) == wanted]

        def version_if_off(id: int) -> bytes | None:
            for _, limit in ask(codec.read(id, Parameter.TORQUE_LIMIT), codec.READ)[:1]:
                states = ask(codec.request(codec.WRITE, id, limit), codec.STATE)
                if states and all(field >> 14 == codec.DISABLED for field, _ in states):
                    for _, data in ask(codec.ask_version(id), codec.STATE):
                        if data.startswith(codec.VERSION_PREFIX):
                            return data[3:7]
            return None

        found = []
        for id in cls.ids:
            drives = {data for _, data in ask(codec.request(codec.IDENTIFY, id), codec.IDENTIFY)}
            if len(drives) > 1:
                found.append(Found(id, "SEVERAL DRIVES HAVE THIS ID", {}))
            elif drives and (version := version_if_off(id)):
                model = _model_of(version)
                description = f"{model or 'unknown model'}, firmware {_dotted(version)}"
                found.append(Found(id, description, {"model": model} if model else {}))
            elif drives:
                found.append(Found(id, "switched on, or too old to give its version", {}))
        return found


def _model_of(version: Sequence[int]) -> str | None:
    if any(tuple(version[: len(start)]) == start for start in codec.EL05_VERSIONS):
        return "EL05"
    name = f"RS{version[1]:02}"
    return name if name in MODELS else None


def _dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def _named(parameter: Parameter) -> str:
    return f"{parameter.name.lower().replace('_', ' ')} (parameter {parameter:#x})"
