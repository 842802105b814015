import pytest

from controlsvc.view.driving import Button
from tests.view.session import Leased, Session


@pytest.fixture
def off():
    return Session(Leased("yam"))


@pytest.fixture
def driving(off):
    off.arm.enable()
    off.arm.move_joints(off.arm.describe().home)
    off.run(0.2)
    off.press(Button.TAKE)
    assert off.pilot.movable
    return off


@pytest.fixture
def pair():
    robot = Leased("yam_bimanual")
    robot.enable()
    robot.move_home()
    session = Session(robot)
    session.run(0.2)
    session.press(Button.TAKE)
    return session
