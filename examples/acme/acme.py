"""A whole drive family, for an imaginary drive. See docs/reference/writing-a-driver.md.

To id 0x100 + n the drive takes an action byte and a float. It answers each on 0x200 + n with its
state; a timeout's answer comes on 0x300 + n.
"""

import math
import struct

from controlsvc_drivers.family import Chain, EmulatedDrive, Family, Found, Span, Table, Traffic

POLL, TORQUE, ON, OFF, CLEAR, TIMEOUT = range(6)
IS_OFF, IS_ON, TIMED_OUT, OVERLOADED = range(4)
POSITION, VELOCITY, EFFORT = Span(-20, 20, 16), Span(-30, 30, 16), Span(-10, 10, 16)
STATE = struct.Struct("<BBHHH")  # status, temperature, position, velocity, torque


def request(id, action, value=0.0):
    return 0x100 + id, struct.pack("<Bf", action, value)


class Options(Table, frozen=True, kw_only=True):
    max_torque: float = 10.0


class AcmeChain(Chain):
    options = Options
    ids = range(1, 32)
    errors = {TIMED_OUT: "a timeout", OVERLOADED: "overload"}

    def traffic(self):
        return Traffic([(0x100, 5)] * len(self.drives), [(0x200, 8)] * len(self.drives))

    def cycle(self):
        for drive in self.drives:
            if drive.law is not None:
                torque = min(max(drive.law[0], -drive.max_torque), drive.max_torque)
                self.send(*request(drive.id, TORQUE, torque))
            elif drive.busy:
                continue
            else:
                self.send(*request(drive.id, POLL))
            self.expect(drive)

    def receive(self, identifier, data):
        for drive in self.drives:
            if identifier == 0x300 + drive.id and len(data) == 4:
                return drive.deliver("timeout", struct.unpack("<f", data)[0])
            if identifier == 0x200 + drive.id and len(data) == STATE.size:
                status, drive.temperature, position, velocity, torque = STATE.unpack(data)
                drive.powered, drive.error = status == IS_ON, status if status > IS_ON else 0
                drive.report(
                    POSITION.value(position), VELOCITY.value(velocity), EFFORT.value(torque)
                )
                return True
        return False

    def foreign(self, identifier, data):
        return any(identifier == 0x100 + drive.id for drive in self.drives)

    def check(self, drive):
        drive.max_torque, drive.turn = drive.options.max_torque, math.tau
        frame = request(drive.id, TIMEOUT, self.bus.timeout_s)
        armed = yield from self.ask(drive, frame, "timeout", "arm its timeout")
        if not math.isclose(armed, self.bus.timeout_s, rel_tol=1e-3):
            raise self.mismatch(drive, "did not accept its timeout", "Update its firmware")

    def enable(self, drive):
        yield from self.until(drive, lambda: drive.powered, "switch on", request(drive.id, ON))

    def disable(self, drive):
        yield from self.until(drive, lambda: not drive.powered, "go off", request(drive.id, OFF))

    def clear(self, drive):
        yield from self.until(drive, lambda: not drive.error, "recover", request(drive.id, CLEAR))

    @classmethod
    def scan(cls, exchange):
        return [Found(id, "Acme", {}) for id in cls.ids if exchange([request(id, POLL)])]


class EmulatedAcme(EmulatedDrive):
    def boot(self, now):
        self.timeout, self.fed_at = math.inf, now
        self.switch(IS_OFF)

    def switch(self, status):
        self.status = status
        self.shaft.law = (0.0, 0.0, 0.0, 0.0, 0.0) if status == IS_ON else None

    def trip(self, error):
        self.switch(error or OVERLOADED)

    def tick(self, now):
        if self.status == IS_ON and now - self.fed_at > self.timeout:
            self.switch(TIMED_OUT)
        return []

    def receive(self, now, identifier, data):
        if identifier != 0x100 + self.id or len(data) != 5:
            return []
        (action, value), shaft, self.fed_at = struct.unpack("<Bf", data), self.shaft, now
        if action == TIMEOUT:
            self.timeout = value
            return [(0x300 + self.id, struct.pack("<f", value))]
        if action == TORQUE and self.status == IS_ON:
            shaft.law = (value, 0.0, 0.0, 0.0, 0.0)
        elif action == CLEAR or (action in (ON, OFF) and self.status <= IS_ON):
            self.switch(IS_ON if action == ON else IS_OFF)
        codes = (
            POSITION.code(shaft.position),
            VELOCITY.code(shaft.velocity),
            EFFORT.code(shaft.torque),
        )
        return [(0x200 + self.id, STATE.pack(self.status, int(self.temperature), *codes))]


FAMILY = Family(AcmeChain, EmulatedAcme)
