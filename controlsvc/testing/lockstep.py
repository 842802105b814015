"""An arm with the client's commands, and the controller and its plant in this process."""

import os
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controlsvc.client.arm import Arm
from controlsvc.config.schema import Robot
from controlsvc.config.simulation import PlantName
from controlsvc.driver import Driver, DriverOptions, default_driver, make_driver
from controlsvc.errors import InvalidInput, Refused, shown
from controlsvc.link.description import describe
from controlsvc.link.report import Reporter
from controlsvc.pose import Array, as_vector
from controlsvc.protocol import commands
from controlsvc.protocol.commands import LeaseEnded, LoopCommand, Shutdown
from controlsvc.protocol.description import Description
from controlsvc.protocol.episodes import EpisodeOp, EpisodeStatus, not_recording
from controlsvc.protocol.state import State
from controlsvc.robot import load_robot
from controlsvc.runtime.controller import Controller
from controlsvc.testing import snapshots
from controlsvc.testing.bursts import Bursts
from controlsvc.testing.lazy_state import LazyReporter
from controlsvc.testing.memory import CannotRemember, Memory
from controlsvc.testing.recording import LockstepEpisodes, Records
from controlsvc.testing.snapshots import Counts, Journal, Snapshot
from controlsvc_drivers.inputs.simulated import SimulatedInput
from controlsvc_drivers.plant import Spread
from controlsvc_drivers.sim import SimDriver

if TYPE_CHECKING:
    from typing_extensions import Self

    from controlsvc_drivers.plant.scene.cameras import Cameras

_CARRYING_SPEED = 2.0  # [rad/s or m/s], at which drives do not lose count of their turns
_SETTLING_S = 0.1  # for drives' filters to forget that
_BEGIN_NO_MOVE = (
    *(commands.Servo, commands.ServoTwist, commands.ServoChunk, commands.ServoJoints),
    *(commands.ServoJointChunk, commands.ServoTorque, commands.ServoExtraTorque),
    *(commands.Gripper, commands.SetObstacles),
)
_USUAL_SPREAD = Spread()


class _Carried(NamedTuple):
    """An arm that hands have carried to `q`. It takes long, and episodes often begin alike."""

    q: list[float]
    periods: int
    memory: Memory


class _Unchosen(str):
    """A default that can be told from the same name, given on purpose."""


_SIM = _Unchosen("sim")


class Lockstep(Arm):
    """An arm with `Client`'s commands, but no daemon: time passes only in `sleep` and `step`,
    and while a command is waited for. Every run gives the same numbers.

    A refusal is raised at once, even by the commands that never wait.

    Args:
        robot: a shipped name, a robot file, a URDF, or a loaded robot.
        driver: "sim", "mujoco" or "emulated"; or an unopened driver made for lockstep.
        plant: "exact", "rough" or "geared", for a driver given by name.
        scene: an MJCF file, or a shipped one's name, to put the robot in; see `plant.scene`.
            It needs "emulated" or "mujoco", which is then the default.
        record: a new MCAP file for every tick, which `close` completes. Each `reset` begins
            another beside it: run-2.mcap after run.mcap, and so on.
        episodes: a folder for `start_episode` to record into. `reset` ends a running one, and
            `restore` is refused.
        spread: how much `reset` varies the plant, if it is given a seed.
        fast: give the same numbers sooner, for some seconds of compiling at the first use. On
            "sim", a hold or a stream runs many ticks a call, unless it records or has `on_tick`.

    Attributes:
        on_tick: functions that are called after every tick, to measure or to disturb the plant.
    """

    def __init__(
        self,
        robot: str | os.PathLike[str] | Robot,
        driver: str | Driver = _SIM,
        *,
        plant: PlantName = "exact",
        scene: str | os.PathLike[str] | None = None,
        record: str | os.PathLike[str] | None = None,
        episodes: str | os.PathLike[str] | None = None,
        spread: Spread = _USUAL_SPREAD,
        fast: bool = False,
    ) -> None:
        self.robot = robot if isinstance(robot, Robot) else load_robot(robot)
        if driver == "hardware":
            raise InvalidInput("Real drives cannot wait for a virtual clock. Use Client for them.")
        if not isinstance(spread, Spread):
            raise InvalidInput(
                f"spread must be a Spread, as Spread(mass=0.1), not {shown(spread)}."
            )
        if isinstance(driver, str):
            file = None if scene is None else os.fspath(scene)
            options = DriverOptions(plant=plant, lockstep=True, scene=file)
            name = default_driver(scene) if driver is _SIM else driver
            driver = make_driver(name, self.robot, options)
        elif scene is not None:
            raise InvalidInput(
                "This driver is already made. Give it the scene, as DriverOptions(scene=...).",
                code="bad_scene",
            )
        self.driver = driver
        self._was_placed: Callable[[], bool] = getattr(driver, "was_placed", bool)
        self.on_tick: list[Callable[[], object]] = []
        self.period = 1.0 / self.robot.settings.rate_hz
        self._drives = drives = driver.open()
        try:
            self.controller = controller = Controller(self.robot, drives)
            self._episodes = (
                None if episodes is None else LockstepEpisodes(episodes, self.robot, drives, self)
            )
            self._records = None if record is None else Records(record, self.robot, drives)
        except BaseException:
            driver.close()
            raise
        self._reporter = Reporter(self.robot, drives)
        self._spread, self._periods, self._missed, self._requests = spread, 0, 0, 0
        self._lazy = self._bursts = None
        if fast and not self.robot.named_groups and episodes is None:
            self._lazy = LazyReporter(self.robot, controller.assembly.core.record, self._reporter)
        if fast and type(driver) is SimDriver and not (record or episodes or self.robot.wheels):
            self._bursts = Bursts(controller, driver, self.period)
        self._cameras: Cameras | None = None
        self._journal: Journal | None = None
        self._journals_moves = False  # since the first snapshot, for which others need not pay
        self._carried: _Carried | None = None
        self._as_made: Memory | CannotRemember
        try:
            self._as_made = Memory((controller, driver))
        except CannotRemember as obstacle:
            self._as_made = obstacle.with_traceback(None)
        self.step()

    @property
    def plant(self) -> Any:
        """The simulated arm's true state, and what acts on it."""
        return self.driver.plant  # type: ignore[attr-defined]

    @property
    def inputs(self) -> Mapping[str, SimulatedInput]:
        """The simulated leaders and handles by name. Set `q`, `trigger`, `buttons` or `silent`."""
        return getattr(self.driver, "inputs", {})

    def step(self, ticks: int = 1) -> None:
        controller, read, write = self.controller, self.driver.read, self.driver.write
        bursts = None if self.on_tick else self._bursts
        while ticks > 0:
            if (
                bursts
                and not self._journal
                and (ran := bursts.run(self._periods, ticks, self._missed))
            ):
                self._periods, ticks = self._periods + ran, ticks - ran
                continue
            self._periods, ticks = self._periods + 1, ticks - 1
            now = self._periods * self.period
            if placed := self._was_placed():
                controller.excuse_jump()
            read(now, controller.sample)
            controller.tick(now, self._missed)
            write(now, controller.command)
            if self._records:
                self._records.writer.write_ticks(controller.record.tobytes())
            if self._episodes:
                self._episodes.add_tick(controller.assembly.core.record)
            if self._journal:
                self._journal.note_tick(now, self._missed, placed)
                self._journal = self._journal if self._journal.is_needed else None
            for call in self.on_tick:
                call()

    def reset(self, q: ArrayLike | None = None, seed: int | None = None) -> State:
        """Begin again exactly as a new one does, at time zero. Only `on_tick` is kept.

        Args:
            q: (n,) where the arm is put, and then enabled, so that it holds there.
            seed: draws the plant's figures by `spread`, and the force sensors' noise.
        """
        start = None if q is None else self._checked_start(q)
        if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
            raise InvalidInput(f"seed must be a whole number from 0, not {shown(seed)}.")
        if isinstance(self._as_made, CannotRemember):
            raise Refused(
                f"This driver cannot be reset: it holds {self._as_made}. Make a new Lockstep.",
                code="cannot_snapshot",
            )
        if self._records:
            self._records.begin_next(discard=self._periods == 1 and not self._requests)
        if self._episodes:
            self._episodes.interrupt("reset")
        watchers, self.on_tick = self.on_tick, []  # or they would see, and disturb, the placing
        journals, self._journals_moves = self._journals_moves, False
        try:
            self._start_over(self._as_made, start)
            if seed is not None:
                self.plant.vary(self._spread.draw(self.robot, self.plant.flaws, int(seed)))
                for sensor in getattr(self.driver, "sensors", {}).values():
                    sensor.reseed(int(seed))
            self.step()
            if start is not None:
                self.enable()
                self.plant.held = False
        finally:
            self.on_tick, self._journals_moves = watchers, journals
        return self.state()

    def snapshot(self) -> Snapshot:
        """All of the controller, the driver, the plant and its scene, for `restore`.

        Raises Refused while emulated drives are being switched or a fault lowers the arm, and
        during a move that began before this arm's first snapshot.
        """
        self._journals_moves, counts = True, Counts(self._periods, self._missed, self._requests)
        return Snapshot(self.controller, self.driver, counts, self._journal)

    def restore(self, snapshot: Snapshot) -> State:
        """Go back, or forth, to `snapshot`. The same commands then give the same numbers."""
        if not snapshots.is_of(snapshot, self.controller):
            raise InvalidInput(
                f"Give what this arm's own snapshot() returned, not {shown(snapshot)}."
            )
        if self._records or self._episodes:
            raise Refused(
                "A record cannot go back in time. Use reset, which begins another.",
                code="cannot_snapshot",
            )
        (self._periods, self._missed, self._requests), self._journal = snapshots.restore(snapshot)
        return self.state()

    def image(
        self, camera: str | None = None, width: int = 320, height: int = 240
    ) -> NDArray[np.uint8]:
        """(height, width, 3): what a <camera> of the scene sees now; by default its first."""
        if not hasattr(self.plant, "scene"):
            raise InvalidInput(
                'Only a scene can be drawn. Give one, as in scene="table.xml".', code="bad_scene"
            )
        if self._cameras is None:
            from controlsvc_drivers.plant.scene.cameras import Cameras  # MuJoCo is optional

            self._cameras = Cameras(self.plant)
        return self._cameras.image(camera, width, height)

    def stall(self, ticks: int) -> None:
        """Miss `ticks`, as a busy machine would, and run the one after."""
        self._periods += ticks
        self._missed += ticks
        self.step()

    def end_lease(self, taken_over: bool = False) -> None:
        """As when the client dies, or another takes control."""
        self._request(LeaseEnded(taken_over=taken_over))

    def shut_down(self, park: bool = False) -> None:
        """As on SIGTERM. `finished` turns true once the daemon would exit."""
        if self._episodes:
            self._episodes.interrupt("shutdown")
        self._request(Shutdown(park=park))

    @property
    def finished(self) -> bool:
        return self.controller.assembly.core.record.finished

    def state(self) -> State:
        if self._episodes:
            wire = self._reporter.wire(self.controller.record)
            return State.from_wire(wire | {"episode": self._episodes.wire()})
        return self._lazy.state() if self._lazy else self._reporter.state(self.controller.record)

    def describe(self) -> Description:
        return describe(self.robot, self._drives)

    def now(self) -> float:
        return self._periods * self.period

    def sleep(self, seconds: float) -> None:
        self.step(max(round(seconds / self.period), 1))

    def close(self) -> None:
        self.driver.close()
        cameras, records, self._cameras, self._records = self._cameras, self._records, None, None
        if self._episodes:
            self._episodes.close()
        if records:
            records.close()
        if cameras:
            cameras.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, command: LoopCommand) -> int:
        self._post(command)
        number = self._requests  # `on_tick` may send more
        self.step()
        return number

    def _post(self, command: LoopCommand) -> None:
        self._requests += 1
        if self._records:
            self._records.writer.write_request(self._requests, command)
        if self._episodes:
            self._episodes.requests.append((self._requests, command))
        if self._journals_moves and not (self._journal or isinstance(command, _BEGIN_NO_MOVE)):
            busy = self.controller.supervisor.is_busy
            self._journal = None if busy else Journal(self.controller)
        if self._journal:
            self._journal.note_request(self._requests, command)
        self.controller.submit(self._requests, command)

    def _perform_episode_op(self, op: EpisodeOp) -> EpisodeStatus:
        if self._episodes is None:
            raise not_recording()
        return self._episodes.perform(op)

    def _checked_start(self, q: ArrayLike) -> Array:
        start = as_vector("q", q, len(self.robot.joints))
        for joint, position in zip(self.robot.joints, start, strict=True):
            if not min(joint.lower, joint.rest) <= position <= max(joint.upper, joint.rest):
                raise InvalidInput(
                    f"q would put {joint.name} at {position:.4g}; its limits are "
                    f"{joint.lower:.4g} to {joint.upper:.4g}. Choose a position within them."
                )
        return start

    def _start_over(self, as_made: Memory, q: Array | None) -> None:
        """With `q`, hands then hold the arm there."""
        self._missed, self._requests, self._journal = 0, 0, None
        if q is not None and self._carried and self._carried.q == q.tolist() and not self._records:
            self._carried.memory.restore()
            self._periods = self._carried.periods
            return
        as_made.restore()
        self._periods = 0
        if q is not None:
            self.plant.held = True
            if (rolling := self.controller.rolling) is not None:
                count, motors = len(self.robot.coordinates), len(self.robot.wheels)
                self.plant.place_base(rolling.place(q[:count]))
                q = np.concatenate((self.plant.q[:motors], q[count:]))
            if hasattr(self.driver, "was_placed"):
                self.plant.q[:] = q
            else:  # its drives would take a jump for a restart
                self._carry_to(q)

    def _carry_to(self, q: Array) -> None:
        plant = self.plant
        ticks = int(np.abs(q - plant.q).max() / (_CARRYING_SPEED * self.period))
        for between in np.linspace(plant.q, q, ticks + 2):
            plant.q[:] = between
            self.step()
        self.sleep(_SETTLING_S)
        if hasattr(plant, "scene"):
            plant.scene.reset()  # the arm may have swept through it
        self._carried = _Carried(q.tolist(), self._periods, Memory((self.controller, self.driver)))
