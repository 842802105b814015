"""The `emulated` driver: the production drivers, talking to emulated drives."""

import time
from typing import Literal

import numpy as np
from msgspec.structs import replace

from controlsvc.config.driven import driven_robot
from controlsvc.config.schema import Robot
from controlsvc.driver import DriveCommand, Driver, DriverInfo, DriverOptions, Sample

from .emulation.faults import Faults
from .emulation.lockstep import LockstepHost
from .emulation.process import EmulatorProcess
from .emulation.rig import Rig
from .hardware import HardwareDriver
from .hardware.wiring import Wiring
from .plant import Flaws, Plant, flaws_of

__all__ = ["EmulatedDriver"]

_LONGEST_EXCUSE = 1.0  # [s] of the emulators' silence that is taken for a stall of their process


class EmulatedDriver(Driver):
    """In lockstep the emulators run in this process, and outlast `close`; live, in their own.

    Args:
        engine: the physics that they move. With `options.scene` it is MuJoCo's.
        flaws: how the arm differs from its description; by default as `options.plant` says.
        truth: the arm as it really is, where signs, offsets or drives are not those of `robot`.

    Attributes, in lockstep only:
        rig: its `drives`, `buses` and `grippers` by name, and the first gripper's `fingers`.
        plant: the true state of the arm.
        sensors: the force sensors by name, as the `sim` driver has them.
        inputs: the leaders and handles by name, likewise.
        faults: makes things go wrong.
    """

    takes_scene = True
    rig: Rig
    plant: Plant
    faults: Faults

    def __init__(
        self,
        robot: Robot,
        options: DriverOptions,
        *,
        engine: Literal["sim", "mujoco"] = "sim",
        flaws: Flaws | None = None,
        truth: Robot | None = None,
    ) -> None:
        super().__init__(driven_robot(robot), replace(options, devices={}))
        self._wiring = Wiring(robot)
        self._has_inputs = bool(robot.inputs)
        truth = truth or robot
        engine = engine if options.scene is None else "mujoco"
        self._arm = (truth, engine, flaws or flaws_of(truth, options.plant))
        self._hardware: HardwareDriver | None = None
        self.process: EmulatorProcess | None = None
        self._origin: float | None = None
        if options.lockstep:
            self.rig = Rig(*self._arm, scene=options.scene)
            self.plant = self.rig.plant
            self.sensors = {name: box.gauge for name, box in self.rig.sensors.items()}
            self.inputs = self.rig.inputs
            self.faults = Faults(self.rig)

    def open(self) -> DriverInfo:
        self._origin = None
        if self.options.lockstep:
            host = LockstepHost(self.rig)
            options = replace(self.options, devices=host.sensor_places)
            self._hardware = HardwareDriver(self.robot, options, host)
            return self._hardware.open()
        self._wiring.check_budgets()  # before the wait for a process
        self.process = EmulatorProcess(*self._arm, self.options.scene)
        try:
            options = replace(self.options, devices=self.process.devices)
            self._hardware = HardwareDriver(self.robot, options)
            return self._hardware.open()
        except BaseException:
            self.close()
            raise

    def read(self, now: float, sample: Sample) -> None:
        assert self._hardware is not None
        if self.process is None:
            if self._origin is None:
                self._origin = self.rig.now - now
            self.rig.advance(now + self._origin)
        self._hardware.read(now, sample)
        if self.process is not None:
            self._excuse_stall(self.process.served_until, sample)

    def write(self, now: float, command: DriveCommand) -> None:
        assert self._hardware is not None
        if self.process is None and self._origin is not None:
            self.rig.advance(now + self._origin)
        self._hardware.write(now, command)

    def close(self) -> None:
        if self._hardware is not None:
            self._hardware.close()
        if self.process is not None:
            self.process.close()
            self.process = None

    def _excuse_stall(self, served_until: float, sample: Sample) -> None:
        """Count no request that the emulators' process has had no time to answer.

        Real drives do not wait for a processor. The joints' `age` still tells the truth.
        """
        behind = time.monotonic() - served_until
        if behind < _LONGEST_EXCUSE:
            excused = int(behind * self.robot.settings.rate_hz)
            np.maximum(sample.unanswered - excused, 0, out=sample.unanswered)
            if self.robot.settings.sensors:
                np.maximum(sample.wrench_ages - behind, 0.0, out=sample.wrench_ages)
            if self._has_inputs:
                np.maximum(sample.input_ages - behind, 0.0, out=sample.input_ages)
