import functools

import pytest

from controlsvc.testing import Lockstep
from tests.rolling.robots import FILES, as_new


@functools.cache
def _made(kind, driver, plant):
    return Lockstep(FILES[kind], driver, plant=plant)


@pytest.fixture
def at_home():
    """Gives a robot that holds at home. Each is made once, and reset."""

    def at_home(kind="casters", driver="sim", plant="exact"):
        return as_new(_made(kind, driver, plant))

    return at_home
