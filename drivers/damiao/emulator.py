"""A Damiao drive's firmware, as its manuals and umeow0716/damiao_firmware describe it."""

import math
from collections.abc import Iterable

from ..family import BusSettings, EmulatedDrive, Frame, Shaft
from . import codec
from .codec import Register, Scales
from .options import DamiaoOptions

# By the code in its register; from 2 Mbit/s on, the data rate of CAN FD.
_BITRATES = [
    1000 * k for k in (125, 200, 250, 500, 1000, 2000, 2500, 3200, 4000, 5000, 8000, 10000)
]
_READ_ONLY = (Register.FIRMWARE, Register.GEAR_RATIO, Register.POSITION, Register.OUTPUT_POSITION)
_OVER_VOLTAGE, _UNDER_VOLTAGE, _OVER_CURRENT, _HOT_MOSFET, _HOT_COIL, _TIMED_OUT = range(8, 14)
_TRIPS_AFTER = {_OVER_VOLTAGE: 1.0, _UNDER_VOLTAGE: 0.25, _HOT_MOSFET: 0.4, _HOT_COIL: 0.4}
_NO_TORQUE = (0.0, 0.0, 0.0, 0.0, 0.0)


class EmulatedDamiao(EmulatedDrive[DamiaoOptions]):
    """`flash` holds its registers for good, and `registers` until the power goes."""

    # The maker's SDK polls, but i2rt's software never does, so a YAM's firmware may lack it.
    answers_polls = True
    answers_other_modes = True

    def __init__(self, id: int, options: DamiaoOptions, bus: BusSettings, shaft: Shaft) -> None:
        super().__init__(id, options, bus, shaft)
        figures = options.figures
        shaft.max_torque = figures.peak_torque
        self.supply_volts = 24.0
        self.mosfet_temperature = 30.0
        self.zero = 0.0  # the shaft's position where it reads 0
        rate = bus.data_bitrate or bus.bitrate
        self._bus_code = min(range(len(_BITRATES)), key=lambda code: abs(_BITRATES[code] - rate))
        self.flash: dict[int, float] = {
            Register.UNDER_VOLTAGE: 15.0,
            Register.COIL_TEMPERATURE_LIMIT: 100.0,
            Register.REPLY_ID: options.reply_id_of(id),
            Register.ID: id,
            Register.TIMEOUT: 0,
            Register.MODE: codec.MIT_MODE,
            Register.FIRMWARE: int.from_bytes(f"{figures.firmware}17".encode(), "little"),
            Register.GEAR_RATIO: figures.gear_ratio,
            Register.POSITION_RANGE: figures.position_range,
            Register.VELOCITY_RANGE: figures.velocity_range,
            Register.TORQUE_RANGE: figures.torque_range,
            Register.OVER_VOLTAGE: 32.0,
            Register.BITRATE: self._bus_code,
        }

    def boot(self, now: float) -> None:
        self.registers = dict(self.flash)
        self._adopt_registers()
        self._switch(codec.DISABLED)
        turns = round((self.shaft.position - self.zero) / math.tau)
        self._origin = self.zero + turns * math.tau
        self._fed_at = now
        self._bad_since: dict[int, float] = {}

    def trip(self, error: int | None) -> None:
        self._switch(error or _OVER_CURRENT)

    def tick(self, now: float) -> Iterable[Frame]:
        registers = self.registers
        timeout = registers[Register.TIMEOUT] * codec.TIMEOUT_UNIT
        if self.status == codec.ENABLED and 0 < timeout < now - self._fed_at:
            self._switch(_TIMED_OUT)
        conditions = (
            self.supply_volts > registers[Register.OVER_VOLTAGE],
            self.supply_volts < registers[Register.UNDER_VOLTAGE],
            self.mosfet_temperature > 120,
            self.temperature > registers[Register.COIL_TEMPERATURE_LIMIT],
        )
        if self._bad_since or any(conditions):
            for (error, delay), bad in zip(_TRIPS_AFTER.items(), conditions, strict=True):
                if not bad:
                    self._bad_since.pop(error, None)
                elif now - self._bad_since.setdefault(error, now) > delay:
                    self._switch(error)
        return ()

    def receive(self, now: float, identifier: int, data: bytes) -> Iterable[Frame]:
        if identifier != codec.PARAMETERS and (identifier & 0xFF != self.id or identifier > 0x7FF):
            return ()
        code = self.registers[Register.BITRATE]
        hears = code == self._bus_code or (code > 4 and self._bus_code == 4)
        heard = code == self._bus_code  # one set to FD obeys classic frames, and answers in FD
        if not hears:
            return ()
        reply_id = int(self.registers[Register.REPLY_ID])
        if identifier == codec.PARAMETERS:
            reply = self._parameters(data)
        else:
            reply = self._command(now, identifier >> 8, data)
        return [(reply_id, reply)] if reply and heard else ()

    def _command(self, now: float, mode_offset: int, data: bytes) -> bytes | None:
        if mode_offset != self.registers[Register.MODE] - 1 and not self.answers_other_modes:
            return None
        self._fed_at = now
        if data[:7] == codec.SPECIAL_PREFIX and codec.CLEAR <= data[-1] <= codec.SET_ZERO:
            self._special(data[7])
        elif (
            self.status == codec.ENABLED
            and self.registers[Register.MODE] == codec.MIT_MODE
            and mode_offset == 0
        ):
            torque, position, *rest = self._scales.decode_command(data[:8].ljust(8, b"\0"))
            self.shaft.law = (torque, position + self._origin, rest[0], rest[1], rest[2])
        return self._state()

    def _special(self, action: int) -> None:
        if action == codec.SET_ZERO:
            self.zero = self._origin = self.shaft.position
            self.flash_writes += 1
        elif action == codec.ENABLE and self.status == codec.DISABLED:
            self._switch(codec.ENABLED)
        elif action == codec.CLEAR or (action == codec.DISABLE and self.status == codec.ENABLED):
            self._switch(codec.DISABLED)

    def _parameters(self, data: bytes) -> bytes | None:
        if len(data) < 4:
            return None
        if data[0] == 0xAA and data[3] == 0x55 and self.status != codec.ENABLED:
            self.registers |= {Register.ID: data[1], Register.REPLY_ID: data[2]}
            self._adopt_registers()
            self._save()
            return None
        if data[0] != self.id or data[1]:
            return None
        action, register, drive = data[2], data[3], self.id
        if action == codec.POLL:
            return self._state() if self.answers_polls else None
        if action == codec.SAVE and self.status != codec.ENABLED:
            self._save()
            return codec.save(drive)[1]
        if action == codec.WRITE and len(data) == 8:
            self._write(register, codec.register_value(data))
        elif action != codec.READ:
            return None
        if register in (Register.POSITION, Register.OUTPUT_POSITION):
            return codec.register_data(drive, action, register, self.shaft.position - self._origin)
        return codec.register_data(drive, action, register, self.registers.get(register, 0))

    def _write(self, register: int, value: float) -> None:
        if register == Register.MODE:
            valid = 1 <= value <= 4
        elif register == Register.BITRATE:
            valid = value < len(_BITRATES)
        elif register in (Register.ID, Register.REPLY_ID):
            valid = value < codec.PARAMETERS
        else:
            valid = 0 < value < math.inf or (register == Register.TIMEOUT and value == 0)
        if valid and register in self.registers and register not in _READ_ONLY:
            self.registers[register] = value
            self._adopt_registers()
            if register == Register.MODE:
                self._switch(self.status)

    def _adopt_registers(self) -> None:
        self.id = int(self.registers[Register.ID]) & 0xFF
        self._scales = Scales(*(self.registers[register] for register in (21, 22, 23)))

    def _save(self) -> None:
        self.flash = dict(self.registers)
        self.flash_writes += 1

    def _switch(self, status: int) -> None:
        self.status = status
        self.shaft.law = _NO_TORQUE if status == codec.ENABLED else None

    def _state(self) -> bytes:
        shaft, scales = self.shaft, self._scales
        word = (
            (self.status << 4 | self.id) << 56
            | scales.position.wrapped_code(shaft.position - self._origin) << 40
            | scales.velocity.wrapped_code(shaft.velocity) << 28
            | scales.torque.wrapped_code(shaft.torque) << 16
            | (int(self.mosfet_temperature) & 0xFF) << 8
            | int(self.temperature) & 0xFF
        )
        return word.to_bytes(8, "big")
