"""A GELLO: Dynamixels that are only read. Nothing but Read and Sync Read is ever sent to them.

At the usual 57600 baud a round of readings takes many ticks. The next is asked for when it is
whole or overdue, and only whole rounds count.
"""

import math
from typing import NamedTuple

from controlsvc.config.hardware import BusSettings
from controlsvc.config.schema import Robot
from controlsvc.driver import Sample
from controlsvc.errors import DriverError, shown

from ..bus.host import Host
from ..bus.link import SerialLink
from ..bus.wire import frame_time
from ..dynamixel import codec, table
from .gello_angles import JointAngles, squeeze_of

_POSITION = table.PRESENT_POSITION
_HEALTH = table.Item(
    table.TORQUE_ENABLE.address, table.HARDWARE_ERROR.address + 1 - table.TORQUE_ENABLE.address
)
_LONGEST_DELAY = 254 * table.RETURN_DELAY_UNIT  # [s] before a servo answers
_ADAPTER_DELAY = 0.004  # [s] there and back, with room to spare
_DOUBTED_FOR = 0.2  # [s] after a leap, so that no coupling can miss it
_TRIES, _ANSWER_WITHIN = 10, 0.02  # [s]


class _Reading(NamedTuple):
    angles: list[float]  # [rad] of the servos, the trigger's last
    measured_at: float


class Gello:
    """The leader `name`, on `bus`. Times are on the host's clock."""

    def __init__(self, robot: Robot, name: str, bus: BusSettings, host: Host) -> None:
        self.name = name
        self._settings = settings = robot.settings.leaders[name]
        self._row = [each.name for each in robot.inputs].index(name)
        self._ids, self._link = settings.servo_ids, SerialLink(name, bus, host)
        follower = [robot.joints[index] for index in robot.follower_of(name).joints]
        self._joints, self._trigger = JointAngles(settings, follower), 0.0
        self._request = codec.sync_read(_POSITION.address, _POSITION.size, self._ids)
        self._asking_time = frame_time(bus, 0, len(self._request))
        reply_time = frame_time(bus, 0, codec.STATUS_OVERHEAD + _POSITION.size) + _LONGEST_DELAY
        self._patience = len(self._ids) * reply_time + _ADAPTER_DELAY
        self._quiet = reply_time + _ADAPTER_DELAY
        self._parser = codec.Parser()
        self._round: list[bytes] = []  # the replies so far, each with its error byte first
        self._heard_at = -math.inf  # when the last request reached the servos
        self._free_at = -math.inf  # by when all replies must have come
        self._answered = True
        self._asked_twice = False  # so that a second round may follow this one
        self._sound_from = -math.inf
        self.reading = _Reading([], -math.inf)

    def __str__(self) -> str:
        return f"The leader {shown(self.name)} at {shown(self._link.bus.device)}"

    def open(self) -> None:
        """Wait for the first reading, or raise DriverError."""
        self._link.open(burst=1)
        self._check_servos()
        host = self._link.host
        deadline = host.clock() + _TRIES * (self._asking_time + self._patience + _ANSWER_WITHIN)
        while not self.reading.angles:
            if host.clock() > deadline:
                raise self._unusable("answers no Sync Read", "Give each servo its own id")
            self.poll(host.clock())
            host.sleep(_ADAPTER_DELAY)
        self._sound_from = -math.inf  # the first reading is no leap

    def poll(self, now: float) -> None:
        """Take what has arrived, and ask again if the line is free. Never waits."""
        for id, _, reply in self._replies():
            self._free_at = max(self._free_at, now + self._quiet)
            if id == self._ids[0]:
                self._round.clear()
            if id == self._ids[len(self._round)] and len(reply) == 1 + _POSITION.size:
                self._round.append(reply)
            if len(self._round) == len(self._ids):
                self._take_round(now)
        if now > self._free_at or (self._answered and not self._asked_twice):
            self._round.clear()
            self._answered, self._asked_twice = False, not self._answered
            self._heard_at = now + self._asking_time
            self._free_at = self._heard_at + self._patience
            self._link.send([(0, self._request)])

    def read(self, now: float, sample: Sample) -> None:
        self.poll(now)
        row, q, measured_at = self._row, self._joints.q, self.reading.measured_at
        sample.input_q[row, : len(q)] = q
        sample.input_triggers[row] = self._trigger
        sound = measured_at >= self._sound_from
        sample.input_ages[row] = max(now - measured_at, 0.0) if sound else math.inf

    def recover(self) -> None:
        """Open the port again, if its adapter was unplugged."""
        if self._link.gone:
            self._link.reopen()

    def close(self) -> None:
        self._link.close()

    def _take_round(self, now: float) -> None:
        replies, self._round, self._answered = self._round, [], True
        if any(reply[0] for reply in replies):  # it may be that of an encoder
            self._sound_from = now + _DOUBTED_FOR
            return
        counts = (int.from_bytes(reply[1:], "little", signed=True) for reply in replies)
        angles = [count * table.RAD_A_COUNT for count in counts]
        if not self._joints.follow(angles, self._heard_at - self.reading.measured_at):
            self._sound_from = now + _DOUBTED_FOR
        if self._settings.trigger:
            self._trigger = squeeze_of(self._settings.trigger, angles[-1])
        self.reading = _Reading(angles, self._heard_at)

    def _replies(self) -> list[codec.Packet]:
        return [
            packet
            for _, chunk in self._link.receive()
            for packet in self._parser.feed(chunk)
            if packet.instruction == codec.STATUS
        ]

    def _check_servos(self) -> None:
        health = {id: self._ask_health(id) for id in self._ids}
        if silent := [str(id) for id, data in health.items() if not data]:
            raise self._unusable(
                f"has no answer from servo {', '.join(silent)} at {self._link.bus.bitrate} baud",
                "Check its power, its cables, and the ids and bitrate in the robot file",
            )
        for id, data in health.items():
            if errors := [text for bit, text in table.ERRORS.items() if data[-1] & bit]:
                finding = f"reports {' and '.join(errors)} in servo {id}"
                raise self._unusable(finding, "Mend that, then switch its power off and on")
            if data[0]:
                raise self._unusable(
                    f"has servo {id} switched on, so it may be an arm that holds itself up",
                    "If it is the leader, support it and switch its power off and on",
                )

    def _ask_health(self, id: int) -> bytes:
        """Its control table from Torque Enable to Hardware Error Status; empty if it is silent."""
        for _ in range(_TRIES):
            self._link.send([(0, codec.read(id, _HEALTH.address, _HEALTH.size))])
            self._link.host.sleep(_ANSWER_WITHIN)
            for packet in self._replies():
                if packet.id == id and len(packet.parameters) == 1 + _HEALTH.size:
                    return packet.parameters[1:]
        return b""

    def _unusable(self, finding: str, remedy: str) -> DriverError:
        return DriverError(f"{self} {finding}. {remedy}.", code="input_unavailable")
