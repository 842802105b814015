"""Runs the real controller against a simulated arm on a virtual clock, for tests.

with Lockstep("panda", "mujoco") as arm:
    arm.enable()
    arm.move_to(goal)
    assert arm.state().pose.distance_to(goal) < 1e-3
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from controlsvc.client.arm import Arm
from controlsvc.config.schema import Robot
from controlsvc.config.simulation import PlantName
from controlsvc.driver import Driver, DriverOptions, default_driver, make_driver
from controlsvc.errors import InvalidInput
from controlsvc.link.description import describe
from controlsvc.link.report import Reporter
from controlsvc.protocol.commands import LeaseEnded, LoopCommand, Shutdown
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State
from controlsvc.robot import load_robot
from controlsvc.runtime.controller import Controller

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Lockstep"]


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
    ) -> None:
        self.robot = robot if isinstance(robot, Robot) else load_robot(robot)
        if driver == "hardware":
            raise InvalidInput("Real drives cannot wait for a virtual clock. Use Client for them.")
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
            self.controller = Controller(self.robot, drives)
        except BaseException:
            driver.close()
            raise
        self._reporter = Reporter(self.robot, drives)
        self._periods = self._missed = self._requests = 0
        self.step()

    @property
    def plant(self) -> Any:
        """The simulated arm's true state, and what acts on it."""
        return self.driver.plant  # type: ignore[attr-defined]

    def step(self, ticks: int = 1) -> None:
        controller, read, write = self.controller, self.driver.read, self.driver.write
        for _ in range(ticks):
            self._periods += 1
            now = self._periods * self.period
            if self._was_placed():
                controller.excuse_jump()
            read(now, controller.sample)
            controller.tick(now, self._missed)
            write(now, controller.command)
            for call in self.on_tick:
                call()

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
        self._request(Shutdown(park=park))

    @property
    def finished(self) -> bool:
        return self.controller.assembly.core.record.finished

    def state(self) -> State:
        return self._reporter.state(self.controller.record)

    def describe(self) -> Description:
        return describe(self.robot, self._drives)

    def now(self) -> float:
        return self._periods * self.period

    def sleep(self, seconds: float) -> None:
        self.step(max(round(seconds / self.period), 1))

    def close(self) -> None:
        self.driver.close()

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
        self.controller.submit(self._requests, command)
