"""The base's part of the controller."""

import numpy as np

from controlsvc.control.group import Activity
from controlsvc.driver import DriveCommand, DriverInfo, Sample
from controlsvc.link.wheels import driven_rows
from controlsvc.names import Mode
from controlsvc.pose import Array
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.rolling.record import Base
from controlsvc.runtime.rolling.rules import set_up_base
from controlsvc.runtime.rolling.tick import read_wheels, steer_base, watch_base, write_wheels

_READINGS = "q", "qd", "torque", "age", "temperature", "unanswered", "error", "powered"


class RollingBase:
    """`sample` and `command` are the drives' own: the wheels' motors, and then the arms."""

    def __init__(self, assembly: Assembly, drives: DriverInfo) -> None:
        self.record = record = Base()
        set_up_base(record, assembly, drives)
        self._rows, self._tick = driven_rows(assembly.robot), assembly.core.record
        self.sample = Sample(len(self._rows), record.sample.array)
        self.command = DriveCommand(len(self._rows), record.command.array)
        self._with_wheels = Sample(record.joints + record.wheels.count, self._tick.sample.array)
        self._arrays = assembly.core.array, record.array

    def read(self, time: float) -> None:
        """Before `sense`."""
        self._tick.sample.bytes[:] = self.sample.bytes
        read_wheels(*self._arrays, time)

    def watch(self) -> bool:
        """After `sense`. Returns whether there is an alarm."""
        return watch_base(*self._arrays)

    def steer(self, movers: list[Mover]) -> None:
        """An arm that holds a pose gives that up once it is out of reach, and rides along."""
        if lost := steer_base(*self._arrays):
            for mover in movers:
                if lost >> mover.group.index & 1 and mover.mode is Mode.HOLD:
                    mover.steering.begin(Activity.JOINT)
                    mover.steering.start_here()

    def write(self) -> None:
        """After `send`."""
        self.command.bytes[:] = self._tick.command.bytes
        write_wheels(*self._arrays)

    def recall(self) -> None:
        """Fill `sample` as the drives did, from a recorded one that has been put into the tick."""
        recorded = self._with_wheels
        self.sample.bytes[:] = recorded.bytes
        for name in _READINGS:
            getattr(self.sample, name)[:] = getattr(recorded, name)[self._rows]

    def excuse_jump(self) -> None:
        self.record.odometry.measured_at[:] = -np.inf

    def place(self, coordinates: Array) -> Array:
        """Have the odometry go on from `coordinates`. Returns its x, y and yaw."""
        odometry, holonomic = self.record.odometry, self.record.wheels.holonomic
        odometry.pose[:] = coordinates[0], coordinates[1] * holonomic, coordinates[-1]
        odometry.travel = coordinates[0]
        return odometry.pose.copy()
