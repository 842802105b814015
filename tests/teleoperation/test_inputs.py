"""A GELLO as the leader, and the teaching handle's trigger and button."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc.errors import Refused
from tests.inputs.files import YAM_GELLO
from tests.teleoperation.pairs import at_home, coupling, modes, top_speed, with_gello


@pytest.mark.parametrize(("driver", "most"), [("sim", 0.004), ("emulated", 0.025)])
def test_the_follower_goes_with_a_gello(driver, most):
    """The emulated one has the factory's 57600 baud, and so is read only 40 times a second."""
    arm, gello = with_gello(driver)
    home, began, gaps = gello.q.copy(), arm.now(), []

    def swing():
        gaps.append(arm.plant.link_q - gello.q)
        gello.q[:] = home - 0.1 * (1 - math.cos(math.tau * (arm.now() + arm.period - began)))

    arm.on_tick.append(swing)
    arm.sleep(3.0)
    assert (arm.state().fault, coupling(arm).feedback) == (None, 0.0)
    assert np.sqrt(np.mean(np.square(gaps), axis=0)).max() < most


@pytest.mark.parametrize("arguments", [{"feedback": 0.3}, {"scale": 1.0}])
def test_a_gello_cannot_give_feedback_or_a_tools_pose(arguments):
    with pytest.raises(Refused, match="only read"):
        at_home(YAM_GELLO).teleoperate("gello", "follower", **arguments)


@pytest.mark.parametrize("driver", ["sim", "emulated"])
def test_a_silent_gello_holds_the_arm_and_cannot_be_coupled(driver):
    arm, gello = with_gello(driver)
    gello.silent = True
    arm.sleep(0.15)
    assert (arm.state().fault.code, coupling(arm)) == ("leader_silent", None)
    arm.clear_fault()
    arm.enable()
    with pytest.raises(Refused, match="gello gives no reading"):
        arm.teleoperate("gello", "follower")


def test_a_gello_at_the_factorys_baud_rate_outlasts_a_stall_of_90_ms():
    arm, _ = with_gello("emulated")
    for phase in range(7):  # of its round of readings
        arm.step(100 + phase)
        arm.stall(22)
    arm.sleep(0.2)
    assert (arm.state().fault, coupling(arm).phase) == (None, "coupled")


@pytest.mark.parametrize("leap", [0.5, math.tau, math.nan])
def test_a_reading_that_leaps_is_not_followed(leap):
    arm, gello = with_gello()
    gello.q[1] += leap
    assert top_speed(arm, 0.5) < 0.02
    fault = arm.state().fault
    assert (fault.code, fault.joint) == ("leader_jumped", "follower_joint2")


def test_a_gello_that_is_swung_wildly_is_followed_within_the_limits():
    arm, gello = with_gello()
    home, began = gello.q.copy(), arm.now()
    arm.on_tick.append(lambda: np.copyto(gello.q, home + 1.5 * math.sin(8.0 * (arm.now() - began))))
    assert 1.5 < top_speed(arm, 3.0) < 3.0
    assert arm.state().fault is None


@pytest.fixture
def pair():
    robot = at_home("yam_teleop")
    return robot, robot.inputs["leader_handle"]


def width(robot):
    return robot.state().group("follower").gripper.width


def test_the_trigger_works_the_gripper(pair):
    robot, handle = pair
    robot.teleoperate("leader", "follower")
    for handle.trigger in 0.0, 0.75, 0.25:
        robot.sleep(2.0)
        assert width(robot) == pytest.approx(0.096 * (1 - handle.trigger), abs=0.001)


@pytest.mark.parametrize("relative", [False, True])
def test_what_the_gripper_holds_is_not_dropped_until_the_trigger_has_taken_it(pair, relative):
    robot, handle = pair
    robot.group("follower").gripper(0.09)
    robot.sleep(1.5)
    robot.driver.grippers[1].object_width = 0.04
    robot.group("follower").gripper(0.0)
    robot.sleep(1.5)
    robot.teleoperate("leader", "follower", relative=relative)
    for handle.trigger, expected in (0.0, 0.04), (0.8, 0.04), (0.0, 0.096):
        robot.sleep(1.5)
        assert width(robot) == pytest.approx(expected, abs=0.001)


def test_a_thin_object_is_not_let_go_while_the_trigger_comes_to_it(pair):
    robot, handle = pair
    robot.group("follower").gripper(0.02)
    robot.sleep(1.0)
    robot.driver.grippers[1].object_width = 0.002
    robot.group("follower").gripper(0.0)
    robot.sleep(1.0)
    robot.teleoperate("leader", "follower")
    for handle.trigger in np.linspace(0.0, 0.97, 200):
        robot.sleep(0.01)
        assert width(robot) < 0.0021
    handle.trigger = 0.5
    robot.sleep(1.0)
    assert width(robot) == pytest.approx(0.048, abs=0.001)


def test_the_handles_button_is_the_clutch_however_it_bounces(pair):
    robot, handle = pair
    robot.teleoperate("leader", "follower")
    for phase in "clutched", "coupled":
        robot.sleep(0.5)
        for handle.buttons in [(True, False), (False, False)] * 3:
            robot.sleep(0.02)
        robot.sleep(0.3)
        assert coupling(robot).phase == phase


def test_a_silent_handle_holds_both(pair):
    robot, handle = pair
    robot.teleoperate("leader", "follower")
    handle.silent = True
    robot.sleep(0.15)
    assert (robot.state().fault.code, modes(robot)) == ("leader_silent", ["fault", "fault"])
    assert_allclose(top_speed(robot, 0.5), 0.0, atol=0.02)
