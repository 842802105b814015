"""Keeps a robot's force sensors streaming, and puts their newest readings into the sample."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from controlsvc.config.checking import Problem, check_table, file_error
from controlsvc.config.schema import Robot
from controlsvc.driver import Sample, SensorStatus
from controlsvc.errors import DriverError, InvalidInput, shown

from ..bus.host import Host, Port
from ..sensor.family import Reading, Sensor, SensorFamily, find_sensor_family, sensor_family_names
from .places import dotted, sensor_place

_START_WITHIN = 4.0  # [s]: opening its port may restart a sensor
_PAUSE = 0.002  # [s]


def family_of(robot: Robot, name: str) -> SensorFamily:
    """That of the sensor `name`; or RobotFileError."""
    family, key = robot.settings.sensors[name].family, dotted(sensor_place(robot, name))
    remedy = f"Give one of {', '.join(sensor_family_names())}. Only a simulation needs none."
    try:
        if family is not None:
            return find_sensor_family(family)
    except DriverError as error:
        remedy = error.message
    raise file_error(robot.source, Problem(f"{key}.family", family, remedy))


class SensorSession:
    """One sensor, at the place that `devices` gives under its name, or else at its file's."""

    def __init__(self, robot: Robot, name: str, devices: Mapping[str, str], host: Host) -> None:
        self.name, self._host = name, host
        self._sensor = _unopened(robot, name, devices.get(name), host)
        self._max_age = robot.settings.sensors[name].max_age_s
        self._port: Port | None = None
        self._starting: Iterator[None] | None = None
        self._reading, self._arrived_at = Reading((0.0,) * 6, SensorStatus.NONE), 0.0

    def open(self) -> None:
        """Wait for its first reading, or raise DriverError."""
        try:
            self._sensor.prepare()
            self._connect()
            deadline = self._host.clock() + _START_WITHIN
            while not self._poll(self._host.clock()):
                if self._host.clock() > deadline:
                    raise OSError(f"no reading came within {_START_WITHIN:g} s")
                self._host.sleep(_PAUSE)
        except (OSError, ValueError) as error:
            self.close()
            raise DriverError(
                f"The force sensor {shown(self.name)} at {shown(self._sensor.place)} cannot be "
                f"read: {shown(str(error), 200)[1:-1]}. Check its power, its cable and its "
                f"{self._sensor.reached_by}, and that no other program reads it.",
                code="sensor_unavailable",
            ) from None

    def read(self, now: float, sample: Sample, row: int) -> None:
        """`now` is on the host's clock."""
        try:
            self._poll(now)
        except OSError:  # its readings grow old, which is the fault
            self._disconnect()
        sample.wrenches[row], sample.wrench_statuses[row] = self._reading
        sample.wrench_ages[row] = max(now - self._arrived_at, 0.0)

    def recover(self, now: float) -> None:
        """Begin again with one that has gone silent or wrong."""
        if now - self._arrived_at > self._max_age or self._reading.status is SensorStatus.INVALID:
            self._disconnect()
            with suppress(OSError, DriverError):
                self._connect()

    def close(self) -> None:
        if self._port is not None:
            with suppress(OSError):
                self._sensor.stop(self._port)
        self._disconnect()

    def _connect(self) -> None:
        self._port = self._sensor.connect()
        self._starting = self._sensor.start(self._port)

    def _disconnect(self) -> None:
        port, self._port, self._starting = self._port, None, None
        if port is not None:
            with suppress(OSError):
                port.close()

    def _poll(self, now: float) -> bool:
        """Returns whether a new reading came."""
        if self._starting is not None and next(self._starting, True):
            self._starting = None
        if self._port is None or self._starting is not None:
            return False
        if (reading := self._sensor.newest(self._port)) is not None:
            self._reading, self._arrived_at = reading, now
        return reading is not None


def _unopened(robot: Robot, name: str, given: str | None, host: Host) -> Sensor[Any]:
    settings, key = robot.settings.sensors[name], dotted(sensor_place(robot, name))
    kind = family_of(robot, name).sensor
    options = check_table(robot.source, f"{key}.options", settings.options, kind.options_table)
    place = given or getattr(settings, kind.reached_by)
    remedy = f"A sensor of the family {settings.family} needs it. There is no default."
    try:
        if place is not None:
            return kind(place, options, host)
    except ValueError as error:
        if given:
            raise InvalidInput(f"Sensor {shown(name)} cannot be {shown(given)}. {error}") from None
        remedy = str(error)
    raise file_error(robot.source, Problem(f"{key}.{kind.reached_by}", place, remedy))
