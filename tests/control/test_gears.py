"""The controller on gears that twist, rattle and rub, judged at the true tool."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.gears import chatter, drift, go_somewhere, identified, lap, varied
from benchmarks.hostile.episode import episode
from benchmarks.scenarios import (
    Trial,
    altered,
    press_and_slide,
    push_into_wall,
    shifted,
    shipped,
    steps,
    with_gears,
)
from controlsvc.config.hardware import TransmissionSettings
from controlsvc.config.schema import MOST_BACKLASH, MOST_TWIST
from controlsvc.errors import MoveFailed, RobotFileError
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.service.limit_log import LimitLog
from controlsvc_drivers.plant import Payload

ARMS = "yam", "openarm"


def tuned(name, share=0.85, driver="sim"):
    return Trial(with_gears(identified(name, "sim"), share), "geared", driver).at_home()


@pytest.mark.parametrize("share", [0.85, 1.15])
@pytest.mark.parametrize("name", ARMS)
def test_an_identified_arm_tracks_and_settles_within_a_millimetre(name, share):
    arm = tuned(name, share, "emulated")
    error, off, shaking = lap(arm)
    assert (error < 0.001, off < 0.0006, shaking < 0.1) == (True, True, True), (error, off, shaking)
    assert steps(arm).error_m < 0.001
    assert "ringing" not in arm.state().limits


@pytest.mark.parametrize(("stiffness", "delay"), [(1 / 3, 0), (1, 0), (3, 0), (1, 2)])
@pytest.mark.parametrize("name", ARMS)
def test_an_arm_that_rings_lowers_its_gains_and_says_so(name, stiffness, delay):
    arm = varied(name, stiffness, delay, "sim").at_home()
    lap(arm)
    assert lap(arm).chatter_nm < 0.2  # it is 4 at the tuned gains
    assert (arm.state().limits, arm.state().fault) == (("ringing",), None)


def test_an_arm_whose_drives_cannot_damp_calms_down_too():
    arm = Trial("panda", "geared", "sim").at_home()
    lap(arm)
    assert lap(arm).chatter_nm < 2 * lap(Trial("panda", "rough", "sim").at_home()).chatter_nm
    assert arm.state().fault is None


def test_ringing_is_logged_once(caplog):
    log = LimitLog()
    for minute in range(3):
        log.note(["ringing:left"], 61.0 * minute)
    assert len(caplog.records) == 1


@pytest.mark.parametrize("name", [*ARMS, "open_manipulator_x", "panda"])
def test_shaken_setpoints_are_no_ringing(name):
    arm, random = Trial(name, "rough", "sim").at_home(), np.random.default_rng(0)
    start = arm.state().reference_pose
    arm.stream(3.0, lambda: arm.servo(shifted(start, random.normal(size=3) * 0.005)), 50.0)
    assert "ringing" not in arm.state().limits


def test_the_state_is_the_links_under_a_load_that_was_not_declared():
    arm = Trial(with_gears(shipped("openarm"), 1.0), "exact", "sim").at_home()
    arm.plant.payload = Payload(mass_kg=0.8)
    arm.sleep(3.0)
    true, state = arm.true_pose(), arm.state()
    assert arm.model.pose(arm.plant.q).distance_to(true) > 0.002
    assert state.pose.distance_to(true) < 0.0005
    assert state.pose.distance_to(arm.model.pose(state.q)) < 1e-9


def test_sending_back_the_joints_that_were_read_leaves_the_arm_where_it_is():
    arm = tuned("yam")
    arm.sleep(1.0)
    start = arm.true_pose()
    for _ in range(10):
        arm.move_joints(arm.state().q)
    assert arm.true_pose().distance_to(start) < 0.002


@pytest.mark.parametrize("name", ARMS)
def test_the_contact_cap_holds_and_a_freed_tool_is_not_thrown(name):
    cap = shipped(name).settings.limits.contact_force_n
    for make in tuned, lambda name: varied(name, 1, 0, "sim").at_home():
        for normal in (0, 0, 1), (-1, 0, 0), (0, 1, 0):
            lap(arm := make(name))  # an arm that has rung learns its friction
            force, speed = push_into_wall(arm, normal, 4.0)
            assert force < cap
            assert speed < 0.42


def test_an_arm_that_a_wall_holds_back_does_not_go_on_hopping():
    lap(arm := varied("openarm", 1, 0, "sim").at_home())
    release = arm.controller.assembly.trees[0].releases[0]
    eased = arm.watch(lambda: release.eased if arm.plant.surfaces else 0.0)
    push_into_wall(arm, (0, 0, 1), 8.0)
    assert not any(eased[-round(4.0 / arm.period) :])


def test_an_arm_is_calm_on_its_limits():
    arm = tuned("yam")
    below = shifted(arm.state().reference_pose, (0, 0, -0.8))
    arm.stream(2.0, lambda: arm.servo(below))
    assert chatter(arm, 1.0, lambda: arm.servo(below)) < 0.1
    assert "table" in arm.state().limits
    assert arm.true_pose().position[2] > -0.002


def test_a_saturated_torque_does_not_shake_a_geared_arm_in_freedrive():
    outcome = episode("yam", 14, geared=True)  # it once reached twice the tool's speed limit
    assert (outcome.trouble, outcome.speed_ratio < 1.25) == ("", True), outcome


def test_ringing_is_heard_beneath_an_extra_torque():
    arm = Trial("yam", "geared", "sim")
    arm.enable()
    arm.move_joints(arm.robot.per_joint("home"), 1.5, wait=False)
    assert "ringing" not in arm.state().limits
    arm.stream(2.0, lambda: arm.servo_extra_torque(np.full(6, 0.01)), 50.0)
    assert ("ringing" in arm.state().limits, arm.state().fault) == (True, None)


def test_a_shaken_extra_torque_is_no_ringing():
    arm, random = Trial("yam", "rough", "sim").at_home(), np.random.default_rng(0)
    arm.stream(3.0, lambda: arm.servo_extra_torque(random.normal(size=6)), 50.0)
    assert "ringing" not in arm.state().limits


@pytest.mark.parametrize(
    "figure",
    ["gear_stiffness = 2.25", "gear_stiffness = 0.65", "gear_stiffness = 39.3", "backlash = 0.1"],
)
def test_a_figure_in_other_units_is_refused(tmp_path, figure):
    path = shutil.copytree(shipped_robots()["yam"].parent, tmp_path / "yam") / "robot.toml"
    path.write_text(path.read_text().replace("[joints.joint2]", f"[joints.joint2]\n{figure}"))
    with pytest.raises(RobotFileError, match=rf"(?s)joints.joint2.{figure.split()[0]}.*rad"):
        load_robot(path)


def test_the_worst_figures_that_are_taken_do_not_swing_the_arm():
    robot = altered("yam", joints={"backlash": MOST_BACKLASH})
    soft = (replace(each, gear_stiffness=each.max_torque / MOST_TWIST) for each in robot.joints)
    arm = Trial(replace(robot, joints=tuple(soft)), "geared", "sim")
    with suppress(MoveFailed):  # so wrong a model may keep it from arriving
        arm.at_home()
    arm.sleep(1.0)
    speeds = arm.watch(lambda: np.linalg.norm(arm.true_twist()[:3]), every=5)
    arm.sleep(2.0)
    assert (max(speeds) < 0.1, arm.state().fault) == (True, None), max(speeds)


@pytest.mark.parametrize("flaws", [{"load_friction": 0.18}, {"mass_scale": 1.2}])
def test_other_gears_can_be_identified(flaws):
    assert identified("yam", "sim", **flaws).per_joint("load_friction")[1] > 0.1


def test_a_press_overcomes_the_gears_friction():
    assert press_and_slide(tuned("yam", driver="emulated")).force_error_n < 3.0


def test_an_identified_arm_stays_where_it_is_let_go():
    arm, random = (
        Trial(identified("yam", "sim"), "geared", "sim").at_home(),
        np.random.default_rng(0),
    )
    for _ in range(6):
        go_somewhere(arm, random, 0.7)
        assert drift(arm, 2.0) < 0.005


def test_the_motors_of_coupled_joints_count_in_the_model():
    coupled = TransmissionSettings(
        joints=("joint5", "joint6"),
        matrix=((1.0, 1.0), (1.0, -1.0)),
        armature=(0.02, 0.005),
        coulomb=(0.1, 0.03),
        viscous=(0.2, 0.05),
    )
    felt = []
    for told in coupled, replace(coupled, armature=(), coulomb=(), viscous=()):
        figures = {
            f"motor_{key}": (0, 0, 0, 0, *getattr(coupled, key))
            for key in ("armature", "coulomb", "viscous")
        }
        arm = Trial(altered("yam", transmissions=(told,)), "exact", "sim", **figures).at_home()
        seen = arm.watch(lambda arm=arm: arm.state().external_torque[4:])
        arm.move_joints(arm.state().q + np.array([0, 0, 0, 0, 1.0, 0.3]), speed=2.0)
        felt.append(np.median(np.abs(seen), axis=0).max())
    assert felt[0] < 0.02 < 0.2 < felt[1], felt


def test_a_wrist_that_is_tapped_in_freedrive_comes_to_rest():
    arm = Trial("openarm", "geared", "sim").at_home()
    arm.freedrive()
    for push, seconds in (0.0, 1.0), (8.0, 0.1), (0.0, 3.0):
        arm.plant.external_wrench = 0.0, push, 0.0, 0.0, 0.0, 0.0
        arm.sleep(seconds)
    speeds = arm.watch(lambda: np.abs(arm.plant.qd).max())
    arm.sleep(0.5)
    assert max(speeds) < 0.02
