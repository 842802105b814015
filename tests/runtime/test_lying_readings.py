"""A reading that lies is found out, and one that is only poor is not."""

import math
from collections import deque
from contextlib import suppress

import numpy as np
import pytest

from benchmarks.scenarios import Trial, altered, figure_eight, with_gears
from controlsvc import ControlError, Pose
from controlsvc.errors import Refused
from controlsvc_drivers.plant import Payload, Surface
from tests.runtime.truth import ARMS, Watch, fault_of, holding


def lie(arm, joint, how):
    """From now on the driver reports `how(q, qd)`. Returns what ends that."""
    read = arm.driver.read

    def lying(now, sample):
        read(now, sample)
        sample.q[joint], sample.qd[joint] = how(sample.q[joint], sample.qd[joint])

    arm.driver.read = lying
    return lambda: setattr(arm.driver, "read", read)


def frozen(arm, joint):
    position = arm.controller.sample.q[joint]
    return lambda q, qd: (position, qd)


def try_to_move(arm, speed=0.1):
    with suppress(ControlError):
        arm.move_to(Pose(position=[0.04, 0.04, 0.04]), speed, relative_to="base")
    arm.sleep(1.5)


def try_to_turn(arm):
    with suppress(ControlError):
        arm.move_joints(arm.plant.q + 0.1, speed=0.2)
    arm.sleep(2.0)


def assert_caught(arm, code, joint):
    assert fault_of(arm) == (code, arm.robot.joint_names[joint])
    assert np.abs(arm.plant.qd).max() < 0.05
    assert any(arm.state().powered) != arm.robot.settings.brakes


@pytest.mark.parametrize(("name", "driver"), ARMS)
@pytest.mark.parametrize(("joint", "speed"), [(0, 0.01), (2, 0.25)])
def test_a_frozen_position_is_a_fault_before_it_is_3_cm_wrong(name, driver, joint, speed):
    arm = holding(name, driver)
    lie(arm, joint, frozen(arm, joint))
    errors = arm.watch(lambda: arm.true_pose().distance_to(arm.state().pose), every=4)
    try_to_move(arm, speed)
    assert_caught(arm, "bad_reading", joint)
    assert (max(errors) < 0.03, arm.state().move.status) == (True, "faulted")


def test_a_frozen_position_is_found_under_a_slow_hand():
    arm = holding("openarm", "sim", "exact")
    arm.set_impedance([100, 100, 100, 5, 5, 5])
    lie(arm, 3, frozen(arm, 3))
    watch = Watch(arm)
    while not fault_of(arm) and arm.now() < 15.0:
        arm.plant.external_wrench[2] += 0.02
        arm.sleep(0.02)
    assert (fault_of(arm), watch.strayed < 0.03) == (("bad_reading", "joint4"), True)


@pytest.mark.parametrize(("name", "driver"), ARMS)
def test_a_position_that_jumps_is_not_followed(name, driver):
    arm = holding(name, driver)
    watch, end = Watch(arm), lie(arm, 1, lambda q, qd: (q + math.tau, qd))
    arm.step(2)
    end()
    arm.sleep(0.2)
    assert fault_of(arm) is None  # a glitch is passed over
    end = lie(arm, 1, lambda q, qd: (q - 0.2, qd))
    arm.sleep(1.0)
    assert_caught(arm, "bad_reading", 1)
    with pytest.raises(Refused, match="bad_reading"):
        arm.clear_fault()
    end()
    arm.clear_fault()
    arm.enable()
    arm.sleep(0.5)
    assert watch.strayed < 0.005


@pytest.mark.parametrize(("name", "driver"), ARMS)
@pytest.mark.parametrize("how", [lambda q, qd: (q, 0.0), lambda q, qd: (q, qd + 9.0)])
def test_a_velocity_that_lies(name, driver, how):
    arm = holding(name, driver)
    watch = Watch(arm)
    lie(arm, 0, how)
    try_to_turn(arm)
    assert fault_of(arm) == ("bad_reading", "joint1")
    assert (watch.speed < 0.7, watch.strayed < 0.08) == (True, True)


@pytest.mark.parametrize(("name", "driver"), ARMS)
@pytest.mark.parametrize("joint", [0, 2, 3])
def test_a_reversed_encoder_is_found_at_low_speed_and_the_arm_holds(name, driver, joint):
    arm = holding(name, driver)
    watch, pivot = Watch(arm), arm.plant.q[joint]
    lie(arm, joint, lambda q, qd: (2 * pivot - q, -qd))
    try_to_turn(arm)
    assert_caught(arm, "encoder_reversed", joint)
    assert (watch.speed < 0.8, watch.strayed < 0.12) == (True, True)
    if not arm.robot.settings.brakes:
        with pytest.raises(Refused, match="disable it with force"):
            arm.clear_fault()


@pytest.mark.parametrize("name", ["yam", "openarm"])
@pytest.mark.parametrize("joint", [0, 2, 3])
def test_a_reversed_encoder_is_found_behind_gears_too(name, joint):
    arm = Trial(with_gears(altered(name), load_friction=0.25), "geared", "sim").at_home()
    watch, pivot = Watch(arm), arm.plant.q[joint]
    lie(arm, joint, lambda q, qd: (2 * pivot - q, -qd))
    try_to_turn(arm)
    assert fault_of(arm) == ("encoder_reversed", arm.robot.joint_names[joint])
    assert (watch.speed < 0.8, watch.strayed < 0.12) == (True, True), (watch.speed, watch.strayed)


@pytest.mark.parametrize(("name", "driver"), [*ARMS[:2], ARMS[3]])
def test_a_reading_that_is_frozen_whole_is_pushed_no_further(name, driver):
    arm = holding(name, driver)
    watch, position = Watch(arm), arm.controller.sample.q[0]
    lie(arm, 0, lambda q, qd: (position, 0.0))
    try_to_turn(arm)
    assert_caught(arm, "joint_stuck", 0)
    assert (watch.speed < 1.0, watch.strayed < 0.25) == (True, True)


@pytest.mark.parametrize(("name", "driver"), ARMS)
def test_a_driver_that_repeats_its_last_sample(name, driver):
    arm = holding(name, driver)
    watch, read, last = Watch(arm), arm.driver.read, arm.controller.sample.state.copy()

    def repeat(now, sample):
        read(now, sample)
        sample.state[:] = last

    arm.driver.read = repeat
    with suppress(ControlError):
        arm.move_joints(arm.plant.q + 0.1, speed=0.2)
    assert (arm.state().fault.code, watch.speed < 1.0) == ("joint_stuck", True)


def test_a_fault_is_not_cleared_while_a_frozen_velocity_tells_of_motion():
    arm = holding("openarm", "emulated")
    position = arm.controller.sample.q[3]
    lie(arm, 3, lambda q, qd: (position, 0.3))
    arm.sleep(1.0)
    watch = Watch(arm)
    with pytest.raises(Refused, match="bad_reading"):
        arm.clear_fault()
    assert watch.strayed < 0.002


@pytest.mark.parametrize("name", ["yam", "open_manipulator_x"])
def test_noisy_and_late_velocities_are_no_lie(name):
    arm, random, late = holding(name, "sim"), np.random.default_rng(0), deque([0.0] * 3, 3)

    def poor(q, qd):
        late.append(qd)
        return q, 0.95 * late[0] + 0.011 + random.normal(scale=0.03)

    lie(arm, 0, poor)
    figure_eight(arm)
    arm.sleep(5.0)
    assert fault_of(arm) is None


def test_the_tolerance_can_be_widened_for_a_coarse_encoder():
    faults = []
    for tolerance in 0.008, 0.04:
        arm = Trial(altered("yam", limits={"reading_tolerance_m": tolerance}), driver="sim")
        lie(arm.at_home(), 0, lambda q, qd: (round(q / 0.03) * 0.03, qd))
        with suppress(ControlError):
            arm.move_joints(arm.plant.q + 0.3, speed=0.2)
        faults.append(fault_of(arm))
    assert faults == [("bad_reading", "joint1"), None]


@pytest.mark.parametrize("way", [(0, 1, 0), (0.6, -0.8, 0), (0, 0, -1)])
def test_a_joint_that_a_wall_stops_is_not_stuck(way):
    arm, way = holding("open_manipulator_x", "emulated"), np.array(way, float)
    point = arm.true_pose().position + 0.001 * way
    arm.plant.surfaces = [Surface(point=tuple(point), normal=tuple(-way))]
    with pytest.raises(ControlError, match="blocked"):
        arm.move_to(Pose(position=0.035 * way), 0.02, relative_to="base")


@pytest.mark.parametrize(("name", "driver", "moment"), [(*ARMS[0], 1.0), (*ARMS[3], 3.0)])
@pytest.mark.parametrize("mode", ["full", "impedance", "freedrive"])
def test_a_hand_that_twists_the_tool_is_no_lie(name, driver, moment, mode):
    arm = holding(name, driver)
    arm.freedrive() if mode == "freedrive" else arm.set_law(mode)
    watch, axis = Watch(arm), arm.true_pose().rotation[:, 2]
    for share in *np.linspace(0, 1, 25), 0:
        arm.plant.external_wrench[3:] = share * moment * axis
        arm.sleep(0.02)
    arm.sleep(0.5)
    assert (fault_of(arm), watch.speed < 1.0) == (None, True)


@pytest.mark.parametrize("mass", [0.1, 0.3, 0.5])
def test_a_sudden_load_is_no_reversed_encoder(mass):
    arm = holding("yam", "sim", "exact")
    arm.plant.payload = Payload(mass_kg=mass)
    arm.sleep(1.0)
    assert fault_of(arm) is None
