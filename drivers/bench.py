"""A driver ticked without a controller, for tests and for tools that only read."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from controlsvc.driver import BUS_COUNTERS, DriveCommand, Driver, Sample

if TYPE_CHECKING:
    from typing_extensions import Self


class Bench:
    """Opens `driver` and ticks it: in real time, or on a virtual clock if it is in lockstep.

    Change `command` between ticks, or set `each_tick` to a function that does.
    """

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.robot = driver.robot
        self.period = 1 / self.robot.settings.rate_hz
        self.sample = Sample(len(self.robot.joints))
        self.command = DriveCommand(len(self.robot.joints))
        self.each_tick: Callable[[], None] = lambda: None
        self.info = driver.open()
        self.now = 1000.0 if driver.options.lockstep else time.monotonic()
        driver.read(self.now, self.sample)

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self.command.power[0] = False
            if self.sample.powered.any():
                self.run(0.2)
        finally:
            self.driver.close()

    def tick(self, count: int = 1) -> None:
        """Write the command, let a period pass, and read the sample."""
        for _ in range(count):
            self.each_tick()
            self.driver.write(self.now, self.command)
            self.wait(self.period)

    def wait(self, seconds: float) -> None:
        """Let time pass without a write, as in a stall, and read the sample."""
        self.now += seconds
        if not self.driver.options.lockstep:
            time.sleep(max(self.now - time.monotonic(), 0.8 * seconds))
            self.now = time.monotonic()
        self.driver.read(self.now, self.sample)

    def run(self, seconds: float) -> None:
        self.tick(round(seconds / self.period))

    def until(self, holds: Callable[[], Any], seconds: float = 4.0) -> float:
        """Tick until `holds()`, and return how long that took. Fails after `seconds`."""
        began = self.now
        for _ in range(round(seconds / self.period)):
            if holds():
                return self.now - began
            self.tick()
        raise AssertionError(
            f"Not within {seconds} s. Powered: {self.sample.powered}; errors: {self.errors}; "
            f"unanswered: {self.sample.unanswered}"
        )

    def enable(self) -> None:
        self.command.power[0] = True
        self.until(self.sample.powered.all)

    def recover(self) -> None:
        """Ask for one recovery, and tick until all is well."""
        sample = self.sample
        self.command.recoveries[0] += 1
        self.until(
            lambda: (
                (sample.powered == self.command.power[0]).all()
                and not (sample.error.any() or (sample.unanswered > 1).any())
            )
        )

    @property
    def errors(self) -> list[str | None]:
        """Each joint's error by name."""
        names = self.info.error_names
        return [names.get(code, str(code)) if code else None for code in self.sample.error.tolist()]

    def count(self, counter: str) -> int:
        """One of BUS_COUNTERS, summed over the buses."""
        return int(self.sample.bus_counters[:, BUS_COUNTERS.index(counter)].sum())
