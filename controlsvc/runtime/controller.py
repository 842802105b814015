"""The deterministic tick. It reads no clock and does no I/O, so it runs live, in lockstep and in
replay alike: time, a sample and requests go in, and a drive command and a record come out."""

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.control.barriers.program import Solver
from controlsvc.driver import DriveCommand, DriverInfo, Sample
from controlsvc.link.faults import FaultCode
from controlsvc.link.requests import Packer
from controlsvc.link.wheels import for_coordinates
from controlsvc.protocol.commands import LoopCommand
from controlsvc.runtime import intake
from controlsvc.runtime.assembly import assemble
from controlsvc.runtime.requests import Dispatcher
from controlsvc.runtime.requests.tuning import set_up_springs
from controlsvc.runtime.rolling.base import RollingBase
from controlsvc.runtime.supervisor import Supervisor
from controlsvc.runtime.tick import plan, send, sense
from controlsvc.runtime.wrists import Wrists


class Controller:
    """Each tick: fill `sample`, `submit` any requests, `tick`, then send `command`.

    `record` is a (1,) array of TICK, of which `sample` and `command` are views. It is reused.
    On a rolling base they are the drives' own instead, with the wheels for the coordinates.
    """

    def __init__(self, robot: Robot, drives: DriverInfo) -> None:
        self.assembly = assembly = assemble(robot, for_coordinates(drives, robot))
        self._cores, self.record = assembly.core.array, assembly.core.record.array
        self.sample = Sample(len(robot.joints), assembly.core.record.sample.array)
        self.command = DriveCommand(len(robot.joints), assembly.core.record.command.array)
        self._solvers = [Solver(tree.barriers) for tree in assembly.trees]
        self.rolling = rolling = RollingBase(assembly, drives) if robot.wheels else None
        if rolling is not None:
            self.sample, self.command = rolling.sample, rolling.command
        self.supervisor, self._packer = Supervisor(assembly, rolling), Packer(robot)
        self.requests = Dispatcher(self.supervisor)
        self._wrists = Wrists(assembly) if robot.settings.sensors else None
        self._settle_at_home()
        set_up_springs(assembly)

    def submit(self, number: int, command: LoopCommand) -> None:
        """Act on request `number` from the next tick on, or raise Refused and change nothing.

        A daemon packs it in the gateway instead, and its loop uses `requests`.
        """
        self.assembly.core.record.last_request = number
        packed = self._packer.pack(number, command)
        self.requests.row[: len(packed)] = packed
        self.requests.take()

    def tick(self, time: float, missed_ticks: int) -> None:
        """`time` [s] rises from any origin; `missed_ticks` counts since the start."""
        if self.rolling is None:
            alarm = sense(self._cores, time, missed_ticks)
        else:
            self.rolling.read(time)
            sense(self._cores, time, missed_ticks)
            alarm = self.rolling.watch()
        self.supervisor.step(alarm if self._wrists is None else self._wrists.feel())
        self.act()

    def excuse_jump(self) -> None:
        """A simulated arm was put somewhere else, so the next reading is no lie."""
        for tree in self.assembly.trees:
            tree.readings.excused[:] = True
        if self.rolling is not None:
            self.rolling.excuse_jump()

    def fail(self) -> None:
        """After an exception in `submit` or `tick`: latch a fault, and command a hold."""
        self.supervisor.safety.latch(FaultCode.INTERNAL_ERROR)
        self.act()

    def act(self) -> None:
        """The rest of a tick, after the supervisor's step."""
        self.finish(plan(self._cores))

    def finish(self, unsolved: int) -> None:
        """The rest of a tick, after a `plan` that has returned `unsolved`."""
        if unsolved:
            for tree, solver in enumerate(self._solvers):
                if unsolved >> tree & 1:
                    solver.solve()
        send(self._cores)
        if self.rolling is not None:
            self.rolling.write()
        if self._wrists is not None:
            self._wrists.report()

    def _settle_at_home(self) -> None:
        """Fill in the model's terms, so that a request before the first tick finds some."""
        self.assembly.core.record.sample.q = self.assembly.robot.per_joint("home")
        for tree in range(len(self.assembly.trees)):
            intake.change_model(self._cores, tree)
        sense(self._cores, 0.0, 0)
        self.act()
        self.assembly.core.record.tick = 0
        for each in self.assembly.trees:
            each.readings.measured_at[:] = -np.inf
