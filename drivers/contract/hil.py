"""The tests that `pytest --hil` runs."""

from collections.abc import Iterator

import numpy as np
import pytest

from controlsvc.cli._options import bus_devices
from controlsvc.driver import DriverOptions, make_driver
from controlsvc.errors import ControlError
from controlsvc.robot import load_robot
from controlsvc.turns import nearest_turn
from controlsvc_drivers.contract import Bench, DriverContract

_AT_REST = 0.2  # [rad]


class TestHardware(DriverContract):
    @pytest.fixture
    def bench(self, pytestconfig: pytest.Config) -> Iterator[Bench]:
        try:
            options = DriverOptions(devices=bus_devices(pytestconfig.getoption("hil_bus")))
            robot = load_robot(pytestconfig.getoption("hil"))
            bench = Bench(make_driver("hardware", robot, options))
        except ControlError as error:
            pytest.exit(error.message, returncode=pytest.ExitCode.TESTS_FAILED)
        with bench:
            yield bench

    @pytest.fixture
    def may_move(self, pytestconfig: pytest.Config, bench: Bench) -> None:
        if not pytestconfig.getoption("hil_motion"):
            pytest.skip("this would switch the arm on: add --hil-motion")
        if bench.robot.wheels:
            pytest.fail("These tests would set the base rolling. Give --hil the arm's own file.")
        q, each = bench.sample.q, bench.robot.per_joint
        distance = np.abs(q - nearest_turn(each("rest"), q, each("continuous")))
        if not bench.robot.settings.brakes and distance.max() > _AT_REST:
            pytest.fail("Put the arm in its rest pose: these tests switch it off where it is.")

    def test_every_drive_stops_by_itself_when_commands_do(self, bench: Bench, hold: object) -> None:
        """The proof of the drives' timeouts."""
        bench.each_tick = lambda: None
        bench.command.law[:] = 0  # so that a drive with no timeout does no harm
        bench.run(0.3)
        bench.wait(1.5 * max(bus.timeout_s for bus in bench.robot.settings.buses.values()))
        bench.run(0.3)
        on = zip(bench.robot.joint_names, bench.sample.powered, strict=True)
        still_on = [name for name, powered in on if powered]
        bench.command.power[0] = False
        bench.recover()
        assert not still_on
