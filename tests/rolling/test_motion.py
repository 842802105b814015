"""What a base and its arm truly do under each command."""

import math
import re
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import rolling
from controlsvc import Pose
from controlsvc.errors import MoveFailed, Refused
from controlsvc.shapes import Box
from controlsvc.testing import Lockstep
from tests.rolling.robots import FILES, ROOT, drive, edited


def on_floor(x, y, yaw):
    return Pose.from_rotation_vector(position=(x, y, 0), rotation_vector=(0, 0, yaw))


@pytest.mark.parametrize("kind", FILES)
def test_a_twist_is_along_the_bases_own_axes_and_the_odometry_follows(at_home, kind):
    robot = at_home(kind, "mujoco")
    twist = -0.25, 0.2 * (kind != "differential"), 0.5
    drive(robot, twist, 2.0)
    state, arm = robot.state(), robot.robot.arms[0].name
    assert_allclose(robot.plant.base_twist, twist, atol=0.01)
    assert_allclose(state.rolling.twist, twist, atol=0.01)
    assert_allclose(state.odometry, robot.plant.base_coordinates, atol=0.003)
    truth = robot.plant.tool_pose(arm)
    assert state.group(arm).pose.distance_to(truth) < 0.003
    on_base = robot.plant.base_pose.inverse() @ truth
    assert_allclose(state.group(arm).pose_on_base.matrix, on_base.matrix, atol=1e-3)
    rates = [wheel.qd for wheel in state.rolling.wheels.values()]
    assert_allclose(rates, robot.plant.qd[: len(rates)], atol=1e-6)


def test_a_twist_in_the_world_goes_straight_while_it_turns_and_keeps_the_limits(at_home):
    robot, speeds = at_home(), []
    robot.on_tick.append(lambda: speeds.append(robot.plant.base_velocity[[0, 1, 5]]))
    drive(robot, (3.0, 4.0, 9.0), 2.0, "world")
    assert_allclose(speeds[-1], (0.3, 0.4, 0.8), atol=0.01)
    changes = (np.array(speeds[25:]) - speeds[:-25]) / (25 * robot.period)
    assert 0.75 < np.hypot(*changes.T[:2]).max() < 0.9
    assert 1.4 < changes[:, 2].max() < 1.7


def test_casters_that_take_only_speeds_reverse_and_stop(tmp_path):
    pairs = 'kind = "casters"', 'kind = "casters"\ncommand = "velocity"', "ping = 0.1", "ping = 0.5"
    robot, torques = rolling.at_home(edited(tmp_path, "casters", *pairs), plant="rough"), []
    robot.on_tick.append(lambda: torques.extend(robot.controller.command.torque[:8]))
    for twist in (0.4, 0.0, 0.0), (-0.4, 0.02, 0.3):
        drive(robot, twist, 2.0)
        assert_allclose(robot.plant.base_twist, twist, atol=0.02)
    robot.sleep(1.5)
    assert robot.state().fault is None
    assert abs(robot.plant.base_twist).max() < 0.003
    assert not any(torques)


def test_a_move_to_a_pose_goes_straight_and_turns_the_shorter_way(at_home):
    robot, places = at_home(), []
    robot.reset([1.0, 2.0, 3.0, *robot.describe().group("arm").home])
    robot.on_tick.append(lambda: places.append(robot.plant.base_coordinates))
    robot.group("base").move_to(on_floor(1.3, 2.6, -3.0), 0.4)
    assert_allclose(places[-1], (1.3, 2.6, math.tau - 3.0), atol=0.004)
    assert max(abs(y - 2 * x) for x, y, _ in places) < 0.01


def test_a_differential_base_travels_along_its_heading(at_home):
    robot = at_home("differential")
    for goal in (0.2, 0.0), (0.2, math.pi / 2), (0.5, math.pi / 2):
        robot.group("base").move_joints(goal, 0.5)
    assert_allclose(robot.plant.base_coordinates, (0.2, 0.3, math.pi / 2), atol=0.006)


def test_an_arm_on_a_differential_base_is_told_of_the_curve(at_home):
    robot = at_home("differential")
    still = robot.group("arm").state().external_torque
    drive(robot, (0.5, 0.0, 0.8), 2.5)
    # Untold, 0.4 m/s² to the side would be 0.25 N m on the first joint.
    assert robot.group("arm").state().tau_commanded[0] > 0.15
    assert abs(robot.group("arm").state().external_torque[0] - still[0]) < 0.05


def test_the_tool_draws_its_figure_eight_within_2_mm(at_home):
    robot = at_home("casters", "mujoco", "rough")
    error, drift = rolling.figure_eight(robot, duration=8)
    assert robot.plant.base_coordinates[1] > 0.7
    assert error < 0.002
    assert 0.0005 < drift < 0.01  # the rough plant's wheels are not as large as declared


def test_the_tool_holds_still_within_2_mm_while_the_base_circles(at_home):
    by_odometry, truly, width = rolling.circle(at_home("casters", "mujoco", "rough"))
    assert max(by_odometry, truly) < 0.002
    assert width == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("kind", ["casters", "differential"])
def test_the_base_takes_a_tools_long_way_but_not_its_small_ones(at_home, kind):
    robot = at_home(kind)
    arm, before = robot.group("arm"), robot.group("arm").state().pose_on_base
    robot.group("base").follow_tool("arm")
    arm.move_to(Pose(position=(0.02, 0.015, 0.1)), relative_to="base")
    assert abs(robot.plant.base_coordinates).max() < 0.002
    goal = arm.move_to(Pose(position=(1.0, 0.3, -0.1)), 0.4, relative_to="base").reference_pose
    robot.sleep(2.0)
    assert robot.plant.tool_pose("arm").distance_to(goal) < 0.002
    assert arm.state().pose_on_base.distance_to(before) < 0.035
    assert robot.state().rolling.following == "arm"


def test_the_base_turns_with_the_tool_and_does_not_chase_a_move_of_the_joints(at_home):
    robot = at_home()
    arm = robot.group("arm")
    robot.group("base").follow_tool("arm")
    arm.move_joints(arm.state().q + np.eye(6)[0] * 0.8, 2.0)
    assert abs(robot.plant.base_coordinates).max() < 0.002
    arm.move_to(on_floor(0, 0, 1.5), 0.1, relative_to="base")
    robot.sleep(2.0)
    assert robot.plant.base_coordinates[2] == pytest.approx(1.3, abs=0.05)


def test_a_pose_that_is_taken_out_of_reach_is_given_up(at_home):
    robot = at_home()
    arm = robot.group("arm")
    arm.move_to(Pose(position=(0, 0, 0.02)), relative_to="base")
    drive(robot, (-0.4, 0, 0), 2.0)
    riding = arm.state().pose_on_base
    drive(robot, (0.4, 0, 0), 2.5)
    assert arm.state().fault is None
    assert arm.state().pose_on_base.distance_to(riding) < 0.002
    assert math.dist(riding.position[:2], (0.1, 0.0)) < 0.555


def test_an_arms_radius_rides_on_the_base(at_home):
    robot = at_home()
    robot.reset([3.0, -2.0, 2.0, *robot.describe().group("arm").home])
    arm, outward = robot.group("arm"), np.array([math.cos(2.0), math.sin(2.0), 0.0])
    with pytest.raises(Refused, match="radius_m"):
        arm.move_to(Pose(position=0.3 * outward), relative_to="base")
    for _ in range(75):
        arm.servo_twist([*0.3 * outward, 0, 0, 0])
        robot.sleep(0.02)
    assert arm.state().pose_on_base.position[0] == pytest.approx(0.65, abs=0.003)
    assert_allclose(robot.plant.base_coordinates, (3.0, -2.0, 2.0), atol=0.002)


@pytest.mark.parametrize("kind", ["casters", "differential"])
def test_the_body_stops_short_of_an_obstacle(at_home, kind):
    robot = at_home(kind)
    drive(robot, (0, 0, 0.8), 1.9)
    robot.sleep(1.0)
    robot.group("base").move_joints([*robot.group("base").state().q[:-1], math.pi / 2], 0.5)
    robot.set_obstacles([Box((0, -1.1, 0.1), (2.0, 0.2, 0.2))])
    drive(robot, (-0.5, 0, 0), 3.5)
    back = robot.plant.base_coordinates[1] - robot.robot.settings.base.size_m[0] / 2
    assert -1.0 < back < -0.98
    assert robot.state().fault is None


def test_a_tool_that_leads_the_base_into_an_obstacle_is_blocked_with_no_fault(at_home):
    robot = at_home(plant="rough")
    robot.group("base").follow_tool("arm")
    robot.set_obstacles([Box((1.0, 0, 0.15), (0.2, 1.0, 0.3))])
    with pytest.raises(MoveFailed) as caught:
        robot.group("arm").move_to(Pose(position=(1.2, 0, 0)), relative_to="base")
    assert caught.value.code == "blocked"
    assert 0.88 < robot.plant.base_coordinates[0] + 0.26 < 0.9


def test_homing_parking_and_switching_off_leave_the_base_where_it_is(at_home):
    robot = at_home("omni")
    robot.reset([2.0, 1.0, 4.0, *robot.describe().home[3:]])
    robot.move_home(2.0, rest=True)
    robot.disable()
    robot.enable()
    robot.group("left").move_joints([0.0, 0.3, 0.3, 0.0, 0.0, 0.0], 2.0)
    robot.shut_down(park=True)
    robot.sleep(4.0)
    assert robot.finished
    assert_allclose(robot.plant.q[3:], 0.0, atol=0.05)
    assert_allclose(robot.plant.base_coordinates, (2.0, 1.0, 4.0), atol=0.005)


def test_a_base_in_freedrive_can_be_pushed_and_one_that_holds_cannot(at_home):
    robot = at_home()
    robot.plant.external_wrench = 20.0, 0, 0, 0, 0, 0
    robot.freedrive()  # the arms alone
    robot.sleep(1.0)
    assert abs(robot.plant.base_coordinates[0]) < 0.003
    robot.group("base").freedrive()
    robot.sleep(1.0)
    assert robot.plant.base_coordinates[0] > 0.08


@pytest.mark.parametrize(
    ("kind", "send", "code"),
    [
        ("differential", lambda b, r: b.servo_twist([0, 0.1, 0, 0, 0, 0]), "cannot_sidestep"),
        (
            "differential",
            lambda b, r: b.servo_twist([1, 0, 0, 0, 0, 0], "world"),
            "cannot_sidestep",
        ),
        ("differential", lambda b, r: b.move_to(on_floor(1, 0, 0)), "cannot_sidestep"),
        ("differential", lambda b, r: b.move_joints([1, 1]), "not_for_base"),
        ("differential", lambda b, r: b.freedrive(), "not_for_base"),
        ("differential", lambda b, r: r.servo_joints(r.state().q + 0.1), "missing_group"),
        ("casters", lambda b, r: b.servo_twist([0.1, 0, 0.1, 0, 0, 0]), "not_for_base"),
        ("casters", lambda b, r: b.move_to(Pose(position=(1, 0, 0.1))), "not_for_base"),
        ("casters", lambda b, r: b.move_joints([2000, 0, 0]), "outside_limits"),
        ("casters", lambda b, r: b.move_home(), "not_for_base"),
        ("casters", lambda b, r: b.servo_torque([50, 0, 0]), "not_for_base"),
        ("casters", lambda b, r: b.follow_tool("base"), "unknown_group"),
        ("casters", lambda b, r: r.group("arm").follow_tool("arm"), "not_a_base"),
        ("casters", lambda b, r: r.move_joints(r.state().q + 0.1), "missing_group"),
        ("casters", lambda b, r: r.set_gravity([0, 1, -9.8]), "not_for_base"),
        ("casters", lambda b, r: r.teleoperate("base", "arm"), "not_for_base"),
        ("casters", lambda b, r: r.group("arm").set_payload(1.2), "payload_too_heavy"),
        (
            "casters",
            lambda b, r: (r.group("arm").add_task("arm_link3"), b.follow_tool("arm")),
            "wrong_mode",
        ),
        (
            "casters",
            lambda b, r: (b.follow_tool("arm"), r.group("arm").add_task("arm_link3")),
            "wrong_mode",
        ),
    ],
)
def test_what_makes_no_sense_is_refused_and_moves_nothing(at_home, kind, send, code):
    robot = at_home(kind)
    with pytest.raises(Refused) as caught:
        send(robot.group("base"), robot)
    robot.sleep(0.2)
    assert caught.value.code == code
    assert abs(robot.plant.base_coordinates).max() < 1e-3


def test_the_example_ends_with_the_tool_at_its_goal():
    robot = Lockstep("yam_mobile")
    runpy.run_path(str(ROOT / "examples/fetch.py"))["run"](robot)
    assert robot.plant.base_coordinates[0] > 1.0
    assert (
        robot.plant.tool_pose("arm").distance_to(robot.group("arm").state().reference_pose) < 1e-3
    )


def test_the_pages_program_drives_the_base():
    names, page = {}, (ROOT / "docs/reference/rolling-bases.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert_allclose(names["state"].odometry, (1.0, 0.5, 0.0), atol=0.06)
