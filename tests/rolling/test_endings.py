"""However a motion ends, the true base brakes, and neither tips nor slides."""

import numpy as np
import pytest

from benchmarks import rolling
from controlsvc import Pose
from controlsvc.errors import Refused
from tests.rolling.robots import drive


def assert_braked(robot, watch, within):
    assert watch.tilt < rolling.MOST_TILT
    assert watch.slip < rolling.MOST_SLIP
    assert watch.travel < within
    assert abs(robot.plant.base_twist).max() < rolling.AT_REST


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("casters", name) for name in rolling.ENDINGS),
        *(("differential", name) for name in ("stop", "forced disable", "wheel silent")),
    ],
)
def test_from_full_speed_with_the_arm_stretched_out_and_loaded(at_home, kind, name):
    robot = at_home(kind, "mujoco", "rough")
    assert_braked(robot, rolling.ending(robot, name), within=0.3)


@pytest.mark.parametrize("follows", [False, True])
def test_no_move_drives_on_after_its_client_has_died(at_home, follows):
    robot, far = at_home(), Pose(position=(5.0, 0, 0))
    if follows:
        robot.group("base").follow_tool("arm")
    robot.group("arm" if follows else "base").move_to(far, 0.4, wait=False, relative_to="base")
    robot.sleep(1.5)
    watch = rolling.Watch(robot)
    robot.end_lease()
    robot.sleep(1.0)
    assert_braked(robot, watch, within=0.12)
    assert (robot.state().mode, robot.state().rolling.following) == ("hold", None)


@pytest.mark.parametrize("lie", rolling.LIES)
def test_a_wheel_that_lies_is_named_and_the_arm_holds(at_home, lie):
    robot = at_home()
    drive(robot, (0.4, 0.0, 0.0), 1.0)
    watch, posture = rolling.Watch(robot), robot.plant.q[8:].copy()
    rolling.Liar(robot, 3, rolling.LIES[lie])
    robot.sleep(2.0)
    state = robot.state()
    assert (state.fault.joint, state.fault.group) == ("front_left_rolling", "base")
    assert state.rolling.braked
    assert_braked(robot, watch, within=0.3)
    assert abs(robot.plant.q[8:] - posture).max() < 0.01


def test_a_differential_base_finds_a_dead_encoder_though_no_wheel_contradicts_it(at_home):
    robot = at_home("differential", "mujoco")
    watch = rolling.Watch(robot)
    rolling.Liar(robot, 0, rolling.LIES["dead"])
    with pytest.raises(Refused):
        drive(robot, (0.4, 0.0, 0.0), 2.0)
    robot.sleep(1.0)
    assert (robot.state().fault.code, robot.state().fault.joint) == ("wheel_stuck", "left_rolling")
    assert_braked(robot, watch, within=0.15)


def test_one_wild_reading_is_passed_over(at_home):
    robot = at_home()
    drive(robot, (0.4, 0.0, 0.0), 1.0)
    rolling.Liar(robot, 3, lambda q, qd, *_: (q + 6.0, 200.0))
    robot.step()
    del robot.driver.read
    drive(robot, (0.4, 0.0, 0.0), 0.5)
    assert robot.state().fault is None
    assert robot.state().odometry == pytest.approx(robot.plant.base_coordinates, abs=1e-3)


@pytest.mark.parametrize(
    ("mishap", "code"),
    [("silence", "drive_silent"), ("trip", "drive_error"), ("power_cycle", "drive_")],
)
def test_a_real_drives_failure_is_named_and_can_be_cleared(at_home, mishap, code):
    robot = at_home("casters", "emulated")
    drive(robot, (0.3, 0.3, 0.0), 1.0)
    watch = rolling.Watch(robot)
    getattr(robot.driver.faults, mishap)("rear_right_steering")
    robot.sleep(1.5)
    assert robot.state().fault.code.startswith(code)
    assert "rear_right_steering" in robot.state().fault.message
    assert_braked(robot, watch, within=0.25)
    robot.driver.faults.mend()
    robot.clear_fault()
    robot.enable()
    drive(robot, (0.0, -0.2, 0.0), 1.5)
    assert robot.plant.base_twist == pytest.approx((0.0, -0.2, 0.0), abs=0.02)


def test_a_hot_wheel_has_the_arm_lowered_and_the_drives_switched_off(at_home):
    robot = at_home()
    drive(robot, (0.3, 0.0, 0.0), 0.6)
    robot.controller.sample.temperature[1] = 90.0
    robot.sleep(25.0)
    state = robot.state()
    assert (state.fault.code, state.fault.joint) == ("overheat", "rear_left_rolling")
    assert "base.wheels.rear_left.rolling.max_temperature_c" in state.fault.message
    assert not any(state.powered)


def test_a_base_that_is_shoved_away_is_damped_and_the_arm_is_not_dropped(at_home):
    robot = at_home()
    robot.plant.external_wrench = 200.0, 0, 0, 0, 0, 0
    robot.sleep(0.35)
    robot.plant.external_wrench = np.zeros(6)
    robot.sleep(2.5)
    assert robot.state().fault.code == "base_overspeed"
    assert abs(robot.plant.base_twist).max() < rolling.AT_REST
    assert robot.plant.q[8:] == pytest.approx(robot.describe().home[3:], abs=0.2)  # it was jolted
    assert abs(robot.plant.qd[8:]).max() < 0.01


# In the last four, a differential base once went on turning after a lie.
@pytest.mark.parametrize("seed", [*range(4), 1033, 1053, 1089, 1097])
def test_hostile_episodes(seed):
    assert rolling.episode(seed).is_safe
