"""Damiao drives on one bus: one request and one reply for each, in each tick.

A drive that is not commanded is polled. One that answers no poll is told to switch off instead,
once it is known to be off.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from controlsvc.errors import DriverError

from ..family import BusSettings, Chain, Drive, Exchange, Found, Frame, Steps, Traffic
from . import codec
from .codec import MODELS, Register, Scales
from .options import DamiaoOptions

_Drive: TypeAlias = Drive[DamiaoOptions]

_MOSFET_LIMIT = 120.0  # [°C], which no register holds
_RANGES = (Register.POSITION_RANGE, Register.VELOCITY_RANGE, Register.TORQUE_RANGE)
_PATIENCE = 0.1  # [s] for a request that the firmware may not know
_SCAN_TRIES = 50
_LONGEST_WAIT = 2.0  # [s] for a drive's own timeout to run out


class _Unit:
    def __init__(self, drive: _Drive) -> None:
        self.drive = drive
        self.scales = Scales(*drive.options.figures[:3])
        self.poll = codec.poll(drive.id)  # or what stands in for it
        self.answers_polls = True
        # Other software may just stop sending at its end, as i2rt's does. That is no fault.
        self.found_timed_out = True  # until it gives any other status
        # The drive and the codec both truncate. Half a step more takes out the bias either way,
        # and makes a drive at rest read as zero.
        self.half_position = self.scales.position.step / 2
        self.half_velocity = self.scales.velocity.step / 2
        self.half_torque = self.scales.torque.step / 2
        self.neutral = self.scales.encode_command(0.0, 0.0, 0.0, 0.0, 0.0)


class DamiaoChain(Chain[DamiaoOptions]):
    options = DamiaoOptions
    media = ("can", "canfd")
    fd_timing = "sample-point 0.75 dsample-point 0.75 dsjw 2"  # Enactic's, for the OpenArm
    ids = range(1, 16)  # a larger one spills into the status
    errors = codec.ERRORS

    def __init__(self, bus: BusSettings, drives: Sequence[_Drive], period: float) -> None:
        super().__init__(bus, drives, period)
        self._ids = {drive.id for drive in drives}
        self._units: dict[int, _Unit] = {}  # by reply id
        for drive in drives:
            reply_id = drive.options.reply_id_of(drive.id)
            if reply_id in self._units or reply_id & 0xFF in self._ids:
                raise ValueError(
                    f"Give {drive.name} another reply_id than {reply_id:#x}. Each drive needs its "
                    "own, and a drive obeys any frame whose low byte is its id."
                )
            self._units[reply_id] = _Unit(drive)
            figures = drive.options.figures
            drive.max_torque = figures.torque_range
            drive.max_stiffness, drive.max_damping = codec.STIFFNESS.high, codec.DAMPING.high
            # Its position counts on, and the frame keeps the low 16 bits of the code.
            drive.wrap, drive.turn = (
                (1 << 16) * self._units[reply_id].scales.position.step,
                math.tau,
            )
            drive.velocity_range = figures.velocity_range

    def traffic(self) -> Traffic:
        frames = [(0, 8)] * len(self.drives)
        return Traffic(frames, frames)

    def cycle(self) -> None:
        for unit in self._units.values():
            drive = unit.drive
            if drive.law is not None:
                torque, position, velocity, stiffness, damping = drive.law_within(
                    drive.law, unit.scales.position.high
                )
                data = unit.scales.encode_command(
                    torque + unit.half_torque,
                    position + unit.half_position,
                    velocity + unit.half_velocity,
                    stiffness,
                    damping,
                )
                self.send(drive.id, data)
            elif drive.busy:
                continue
            else:
                self.send(*unit.poll)
            self.expect(drive)

    def receive(self, identifier: int, data: bytes) -> bool:
        unit = self._units.get(identifier)
        if unit is None:
            return False
        drive = unit.drive
        if drive.awaited is not None and drive.deliver(data[:4], data):
            return True
        if len(data) != 8 or data[0] & 0x0F != drive.id:
            return False
        status = data[0] >> 4
        if not status and not data[1] and data[2] in (codec.READ, codec.WRITE, codec.POLL):
            # A late register reply, unless the drive really stands at the end of its range.
            at_end = drive.position - drive.shift < 0.99 * unit.scales.position.low
            if not at_end:
                return False
        if status != codec.TIMED_OUT:
            unit.found_timed_out = False
        failed = status > codec.ENABLED and not unit.found_timed_out
        drive.note(status == codec.ENABLED, status if failed else 0)
        drive.temperature = data[6] if data[6] > data[7] else data[7]
        position, velocity, torque = unit.scales.decode_state(data)
        drive.report(
            position + unit.half_position, velocity + unit.half_velocity, torque + unit.half_torque
        )
        return True

    def foreign(self, identifier: int, data: bytes) -> bool:
        if identifier == codec.PARAMETERS:
            return len(data) >= 4 and data[0] in self._ids
        return identifier < codec.PARAMETERS and identifier & 0xFF in self._ids

    def refresh(self, drive: _Drive) -> Steps[None]:
        deadline = self.now + _PATIENCE
        while drive.measured_at == -math.inf:
            if self.now > deadline:
                return (yield from self._do_without_polls(self._unit(drive)))
            yield
        yield from super().refresh(drive)

    def check(self, drive: _Drive) -> Steps[None]:
        figures = drive.options.figures
        gear = yield from self._register(drive, codec.read_register(drive.id, Register.GEAR_RATIO))
        if not math.isclose(gear, figures.gear_ratio, rel_tol=0.02):
            raise self.mismatch(
                drive,
                f"has a gear ratio of {gear:g}, and a {drive.options.model} has "
                f"{figures.gear_ratio:g}",
                f"Correct {drive.key}.options.model",
            )
        for register, expected in zip(_RANGES, figures[:3], strict=True):
            found = yield from self._register(drive, codec.read_register(drive.id, register))
            if not math.isclose(found, expected, rel_tol=1e-4):
                name = register.name.lower()
                raise self.mismatch(
                    drive,
                    f"has a {name.replace('_', ' ')} of {found:g}, not {expected:g}",
                    f"If the model is right, set {drive.key}.options.{name} to {found:g}",
                )
        mode = yield from self._register(drive, codec.read_register(drive.id, Register.MODE))
        if mode != codec.MIT_MODE:
            raise self.mismatch(
                drive,
                f"is in mode {mode}, and would ignore torque commands",
                "Store MIT mode in it with `controlsvc check --configure`",
            )
        coil = codec.read_register(drive.id, Register.COIL_TEMPERATURE_LIMIT)
        drive.weakens_at = min((yield from self._register(drive, coil)), _MOSFET_LIMIT)
        counts = round(self.bus.timeout_s / codec.TIMEOUT_UNIT)
        found = yield from self._register(drive, codec.read_register(drive.id, Register.TIMEOUT))
        drive.note_timeout(int(found), counts)
        yield from self._register(drive, codec.write_register(drive.id, Register.TIMEOUT, counts))
        armed = yield from self._register(drive, codec.read_register(drive.id, Register.TIMEOUT))
        if armed != counts:
            raise self.mismatch(drive, "did not accept its CAN timeout", "Update its firmware")

    def restore_timeout(self, drive: _Drive, timeout: int) -> Steps[None]:
        yield from self._register(drive, codec.write_register(drive.id, Register.TIMEOUT, timeout))

    def configure(self, drive: _Drive) -> Steps[list[str]]:
        mode = yield from self._register(drive, codec.read_register(drive.id, Register.MODE))
        if mode == codec.MIT_MODE:
            return []
        wanted = codec.write_register(drive.id, Register.MODE, codec.MIT_MODE)
        yield from self._register(drive, wanted)
        save = codec.save(drive.id)
        yield from self.ask(drive, save, save[1], "save its settings")
        written_by = self.now + 0.05  # it answers first, then writes
        yield from self.until(drive, lambda: self.now > written_by, "answer after saving")
        return [f"mode: {mode} to {codec.MIT_MODE} (MIT)"]

    def enable(self, drive: _Drive) -> Steps[None]:
        unit = self._unit(drive)
        if unit.found_timed_out:  # cleared only now, as the drive may be damping a fall
            frame = codec.special(drive.id, codec.CLEAR)
            yield from self.wait(
                drive, lambda: not unit.found_timed_out, "clear its timeout", frame
            )
        frame, while_off = codec.special(drive.id, codec.ENABLE), unit.poll
        if not unit.answers_polls:
            unit.poll = drive.id, unit.neutral
        try:
            yield from self.until(drive, lambda: drive.powered, "switch on", frame)
        finally:
            unit.poll = while_off

    def disable(self, drive: _Drive) -> Steps[None]:
        frame = codec.special(drive.id, codec.DISABLE)
        yield from self.until(drive, lambda: not drive.powered, "switch off", frame)

    def clear(self, drive: _Drive) -> Steps[None]:
        frame = codec.special(drive.id, codec.CLEAR)
        yield from self.until(drive, lambda: not drive.error, "clear its error", frame)

    def _unit(self, drive: _Drive) -> _Unit:
        return self._units[drive.options.reply_id_of(drive.id)]

    def _do_without_polls(self, unit: _Unit) -> Steps[None]:
        """Get a first reading by other means, none of which drops an arm that is being held."""
        drive = unit.drive
        request = codec.read_register(drive.id, Register.TIMEOUT)
        timeout = (yield from self._register(drive, request, "answer")) * codec.TIMEOUT_UNIT
        if 0 < timeout <= _LONGEST_WAIT:
            off_by = self.now + timeout + _PATIENCE
            while self.now < off_by:
                drive.busy = True  # nothing is sent that could feed it
                yield
        else:
            mode = yield from self._register(drive, codec.read_register(drive.id, Register.MODE))
            frame = codec.for_another_mode(drive.id, mode, unit.neutral)
            try:
                yield from self.until(drive, lambda: True, "answer", frame, seconds=2 * _PATIENCE)
            except DriverError:
                raise self.mismatch(
                    drive,
                    "answers no poll and has no short timeout, so it may be holding the arm up",
                    f"Store a CAN timeout of at most {_LONGEST_WAIT:g} s in it with the maker's "
                    "tool, or update its firmware",
                ) from None
            if drive.powered:
                return
        unit.answers_polls, unit.poll = False, codec.special(drive.id, codec.DISABLE)
        yield from super().refresh(drive)

    def _register(self, drive: _Drive, request: Frame, what: str = "") -> Steps[float]:
        what = what or f"give register {request[1][3]}, as firmware from version 13 on does"
        reply = yield from self.ask(drive, request, request[1][:4], what)
        return codec.register_value(reply.ljust(8, b"\0"))

    @classmethod
    def scan(cls, exchange: Exchange) -> list[Found]:
        heard: list[Frame] = []  # a late reply comes with a later exchange

        def answers(drive: int, register: Register) -> list[tuple[int, float]]:
            request = codec.read_register(drive, register)
            return [
                (identifier, codec.register_value(data))
                for identifier, data in heard
                if len(data) == 8 and data[:4] == request[1][:4] and identifier != request[0]
            ]

        def read(drive: int, register: Register) -> float:
            for _ in range(_SCAN_TRIES):
                heard.extend(exchange([codec.read_register(drive, register)]))
                if values := answers(drive, register):
                    return values[0][1]
            raise DriverError(
                f"Drive {drive} has stopped answering. Check its cable, and scan again."
            )

        found = []
        for drive in range(1, 33):
            heard.extend(exchange([codec.read_register(drive, Register.GEAR_RATIO)]))
        heard.extend(exchange([]))
        for drive in range(1, 33):
            if not (gears := answers(drive, Register.GEAR_RATIO)):
                continue
            (reply_id, gear), *twins = gears
            others = (*_RANGES, Register.MODE, Register.FIRMWARE)
            *ranges, mode, version = (read(drive, register) for register in others)
            firmware = int(version).to_bytes(4, "little").decode("ascii", "replace")
            options = {**_likeliest(gear, ranges, firmware), "reply_id": reply_id}
            notes = [options.get("model", f"gear ratio {gear:g}"), f"firmware {firmware!r}"]
            notes += ["MIT mode" if mode == codec.MIT_MODE else f"mode {mode}, not MIT"]
            notes += ["SEVERAL DRIVES HAVE THIS ID"] * bool(twins)
            found.append(Found(drive, ", ".join(notes), options))
        return found


def _likeliest(gear: float, ranges: list[float], firmware: str) -> dict[str, Any]:
    """The options of the model with this gear that agrees best with the rest."""

    def differing(name: str) -> dict[str, float]:
        return {
            register.name.lower(): round(found, 4)
            for register, found, usual in zip(_RANGES, ranges, MODELS[name][:3], strict=True)
            if not math.isclose(found, usual, rel_tol=1e-4)
        }

    names = [n for n, model in MODELS.items() if math.isclose(gear, model.gear_ratio, rel_tol=0.02)]
    if not names:
        return {}
    name = min(names, key=lambda n: (MODELS[n].firmware != firmware[:2], len(differing(n))))
    return {"model": name, **differing(name)}
