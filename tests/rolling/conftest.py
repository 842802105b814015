import functools

import pytest

from controlsvc.testing import Lockstep
from tests.rolling.robots import FILES


@functools.cache
def _made(kind, driver, plant):
    return Lockstep(FILES[kind], driver, plant=plant)


@pytest.fixture
def at_home():
    """Gives a robot that holds at home. Each is made once, and reset."""

    def at_home(kind="casters", driver="sim", plant="exact"):
        robot = _made(kind, driver, plant)
        robot.on_tick.clear()
        vars(robot.driver).pop("read", None)
        robot.reset(robot.robot.per_joint("home"))
        return robot

    return at_home
