"""Decides when many ticks can be run at once, and finishes one that needs Python."""

import numpy as np

from controlsvc.runtime.controller import Controller
from controlsvc.testing.burst_kernel import (
    ALARM,
    GEARED_PLANT,
    LONGEST_BURST,
    PLANT,
    TICK,
    run_ticks,
)
from controlsvc_drivers.sim import SimDriver
from controlsvc_drivers.simulated import GRIPPER_SPEED


class Bursts:
    def __init__(self, controller: Controller, driver: SimDriver, period: float) -> None:
        self._controller, self._driver, self._period = controller, driver, period
        self._cores, self._scratch = (
            controller.assembly.core.array,
            np.zeros((2, LONGEST_BURST + 1)),
        )
        TICK.provide()
        self._geared: bool | None = None  # of the plant whose kernel is provided

    def run(self, after: int, most: int, missed: int) -> int:
        """Run up to `most` ticks `after` so many periods. Returns how many, which may be none."""
        controller, driver, period = self._controller, self._driver, self._period
        count, own = min(most, LONGEST_BURST), vars(driver)
        if not (after + count) * period < controller.supervisor.idle_until:
            return 0
        if "read" in own or "write" in own:  # a test has put something between the two
            return 0
        if (lent := driver.lend(after * period)) is None:
            return 0
        timing = self._scratch, after, count, missed, period, GRIPPER_SPEED
        arrays = driver.plant.arrays()
        if (geared := arrays[1] is not None) is not self._geared:
            (GEARED_PLANT if geared else PLANT).provide()
            self._geared = geared
        ran, left = run_ticks(self._cores, lent, *arrays, *timing)
        driver.take_back(after + ran)
        if left == ALARM:
            controller.supervisor.step(True)
            controller.act()
        elif left:
            controller.finish(left)
        if left:
            driver.write((after + ran) * period, controller.command)
        return ran
