"""The deterministic tick. It reads no clock and does no I/O, so it runs live, in lockstep and in
replay alike: time, a sample and requests go in, and a drive command and a record come out."""

import numpy as np
from msgspec.structs import replace

from controlsvc.collision.changes import put_held, put_obstacles
from controlsvc.collision.search import Search, search_on
from controlsvc.config.control import ControlSettings
from controlsvc.config.schema import Robot
from controlsvc.control.barriers.program import Solver
from controlsvc.control.references.moves import Line
from controlsvc.control.references.route import Route, follow_route, plan_route
from controlsvc.control.references.trajectory import Playback, derive_velocities, play
from controlsvc.driver import DriveCommand, DriverInfo, Sample
from controlsvc.link.faults import FaultCode
from controlsvc.link.requests import Packer
from controlsvc.link.wheels import driven_rows, for_coordinates
from controlsvc.mechanics.records import FrameRecord
from controlsvc.protocol.commands import LoopCommand
from controlsvc.runtime import intake, rehearsal
from controlsvc.runtime.assembly import assemble
from controlsvc.runtime.inspection import Inspection, inspect_motion, inspect_points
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


def compile_kernels(robot: Robot) -> None:
    """Compile or load every kernel that a tick or a request can call, before a drive is opened."""
    nothing = (0.0,) * len(driven_rows(robot))
    if robot.settings.base is not None:
        settings = replace(robot.settings, base=replace(robot.settings.base, command="torque"))
        robot = replace(robot, settings=settings)
    # Only the real drives can tell whether the file's stiffness is stable.
    groups = tuple(replace(group, control=ControlSettings()) for group in robot.named_groups)
    settings = replace(robot.settings, control=ControlSettings())
    robot = replace(robot, settings=settings, named_groups=groups)
    controller = Controller(robot, DriverInfo(max_stiffness=nothing, max_damping=nothing))
    cores, one, none = controller._cores, np.ones(1), np.zeros(0, np.int64)
    intake.accept_setpoint(cores, 0, 0.0, np.ones(7), np.ones(6), np.ones(6), False, False, False)
    intake.accept_twist(cores, 0, np.zeros(6))
    intake.accept_chunk(cores, 0, np.ones(2), np.ones((2, 7)))
    intake.accept_joint_setpoint(cores, 0, 0, none, none, 0.0, one, one, one, False, False, False)
    intake.accept_joint_chunk(cores, 0, 0, none, none, one, np.ones((2, 2)))
    intake.first_outside(cores, 0, np.ones((2, 7)))
    intake.place_added(cores, 0, 0)
    route, points, inspection = Route().array, np.eye(2), Inspection().array
    plan_route(route, np.ones((2, 7)), False, np.ones(2), np.ones(2), 0.0)
    follow_route(route, Line().array, 0.0)
    derive_velocities(points, 0, 0, 0)
    inspect_points(inspection, points, 0)
    inspect_motion(inspection, cores, points, 0, 0)
    play(Playback().array, points, 0.0, 1.0)
    intake.trust_again(cores, 0)
    if controller._wrists is not None:
        controller._wrists.feel()
    if controller.rolling is None:
        controller.supervisor.couplings.compile()
    else:
        controller.tick(0.0, 0)
    if robot.settings.shapes.links:
        _compile_for_shapes(controller)
    intake.keep_inside(cores, 0, np.zeros(3))
    intake.weigh_gravity(cores, 0, np.zeros(3), np.zeros(len(nothing)))


def _compile_for_shapes(controller: Controller) -> None:
    cores, geometries = controller._cores, controller.assembly.core.geometry.array
    no_rows, frame = np.ones((0, 2)), FrameRecord().array
    put_obstacles(geometries, no_rows, frame, 0.0)
    put_held(geometries, 0, no_rows, frame)
    run = controller.supervisor.whole.foresight.run.array
    rehearsal.begin_rehearsal(run, cores)
    rehearsal.joints_collide(run, cores)
    rehearsal.trajectory_collides(run, cores, np.zeros(0, np.int64), no_rows, 0, 0)
    rehearsal.tool_collides(run, cores, no_rows)
    search_on(Search().array, geometries)
