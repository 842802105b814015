"""A tab that drags a leader, with the real controller on the virtual clock."""

import numpy as np
import pytest

from controlsvc import Pose
from controlsvc.testing import Lockstep
from controlsvc.view.driving import Button
from controlsvc.view.hand import Hand
from tests.view.session import STALLS, Session, tools


@pytest.fixture
def page():
    robot = Lockstep("yam_teleop")
    robot.enable()
    robot.move_home()
    robot.teleoperate("leader", "follower")
    page = Session(robot)
    page.pilot = Hand(robot, robot.state, page.sight, robot.now)
    page.run(1)
    return page


def pull(page, distance, group="leader"):
    goal = Pose(position=[0, distance, 0]) @ page.arm.state().group(group).pose
    for phase in "start", "update", "end":
        page.pilot.drag(phase, goal, page.sight.seen, group)


def test_the_leader_goes_to_its_handle_slowly_and_the_follower_has_none(page):
    path = [tools(page.arm)]
    page.arm.on_tick.append(lambda: path.append(tools(page.arm)))
    assert (page.pilot.has_handle("leader"), page.pilot.has_handle("follower")) == (True, False)
    pull(page, 0.15)
    pull(page, -0.15, "follower")
    page.run(2)
    assert path[-1] - path[0] == pytest.approx(np.array([[0, 0.15, 0]] * 2), abs=0.01)
    assert np.linalg.norm(np.diff(path, axis=0), axis=2).max() / page.arm.period < 0.25
    assert page.arm.state().group("follower").coupling.phase == "coupled"
    assert page.pilot.handle_pose("leader").position == pytest.approx(path[-1][0], abs=0.002)


def test_a_leader_that_is_held_still_does_not_ring(page):
    page.pilot.drag("start", Pose(), page.sight.seen, "leader")
    goal = Pose(position=[0, 0.05, 0]) @ page.arm.state().group("leader").pose
    page.pilot.drag("update", goal, page.sight.seen, "leader")
    page.run(1.5)
    speeds = []
    page.arm.on_tick.append(lambda: speeds.append(np.abs(page.arm.plant.qd).max()))
    page.run(0.2)
    assert page.arm.state().fault is None
    assert max(speeds) < 0.02


def test_with_the_clutch_only_the_leader_moves_and_a_late_click_does_not_end_that(page):
    start = tools(page.arm)
    page.press(Button.CLUTCH)
    pull(page, 0.05)
    page.run(1)
    assert (tools(page.arm) - start)[:, 1] == pytest.approx([0.05, 0], abs=0.005)
    page.pilot.click(Button.UNCLUTCH, page.sight.seen - 2)
    page.run(0.1)
    assert page.pilot.buttons == {Button.CLUTCH: False, Button.UNCLUTCH: True}
    page.press(Button.UNCLUTCH)
    assert page.pilot.buttons == {Button.CLUTCH: True, Button.UNCLUTCH: False}


@pytest.mark.parametrize("ending", ["stall", "stop"])
def test_a_drag_that_is_cut_off_stays_cut_off(page, ending):
    start = tools(page.arm)
    if ending == "stall":
        page.delays = STALLS[2]
        page.run(0.8)
    pull(page, 0.4)
    page.run(0.2)
    if ending == "stop":
        page.arm.stop()
    page.run(0.5)
    assert not page.pilot.has_handle("leader")
    page.delays = {}
    page.arm.enable()
    page.arm.teleoperate("leader", "follower")
    page.run(2)
    assert page.pilot.has_handle("leader")
    assert 0.01 < (tools(page.arm) - start)[0, 1] < 0.2
