"""Streams and chunks of joint positions, judged by the true plant."""

import numpy as np
import pytest

from benchmarks import commands
from benchmarks.scenarios import Trial, shifted
from controlsvc_drivers.plant import Surface
from tests.runtime import arms
from tests.runtime.truth import holding
from tests.service.live import fails_with


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("openarm", "emulated")])
def test_a_timed_spline_is_tracked_within_2_mrad_in_every_joint(name, driver):
    assert commands.streamed_spline(holding(name, driver), seed=1).max() < 0.002


def test_positions_alone_lag_by_one_interval_with_a_continuous_velocity():
    following = commands.positions_alone(holding("yam", "emulated"), seed=1)
    assert 0.9 < following.lag <= 1.1
    assert following.largest_step <= 1.0


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("yam", "emulated")])
def test_late_chunks_keep_the_tool_within_half_a_millimetre(name, driver):
    arm = holding(name, driver)
    limits = arm.watch(lambda: arm.state().limits, every=10)
    assert commands.late_chunks(arm, seed=1) < 0.0005
    assert not any("too_fast" in each for each in limits)


def test_a_step_keeps_the_limits_and_does_not_overshoot():
    arm = Trial().at_home()
    goal, each = arm.state().q + 0.8 * np.eye(7)[0], arm.robot.per_joint
    seen = arm.watch(lambda: (arm.plant.q[0], arm.plant.qd[0]))
    arm.stream(1.5, lambda: arm.servo_joints(goal), 30.0)
    q, qd = np.array(seen).T
    assert q[-1] == pytest.approx(goal[0], abs=0.001)
    assert q.max() < goal[0] + 0.001
    assert qd.max() < each("max_velocity")[0]
    assert np.abs(np.diff(qd[::10])).max() / 0.01 < 1.05 * each("max_acceleration")[0]


@pytest.mark.parametrize("with_velocity", [False, True])
def test_the_arm_brakes_and_holds_when_the_setpoints_stop(with_velocity):
    arm = Trial().at_home()
    start, began, qd = arm.state().q, arm.now(), 0.5 * np.eye(7)[0]

    def send():
        arm.servo_joints(start + qd * (arm.now() - began), qd if with_velocity else None)

    arm.stream(1.0, send, 50.0)
    assert (arm.state().mode, arm.plant.qd[0]) == ("joint", pytest.approx(0.5, abs=0.01))
    arm.sleep(1.2)
    assert arm.plant.q[0] - start[0] == pytest.approx(0.505, abs=0.025)
    assert (arm.state().mode, abs(arm.plant.qd).max() < 1e-3) == ("hold", True)


def test_streamed_joints_are_springs_if_asked():
    arm = Trial().at_home()
    goal = arm.state().q + 0.1
    arm.set_joint_impedance([50.0, 50, 50, 50, 10, 10, 10])
    arm.plant.external_torque[0] = 5.0
    arm.stream(3.0, lambda: arm.servo_joints(goal), 30.0)
    assert arm.plant.q - goal == pytest.approx(0.1 * np.eye(7)[0], abs=0.003)


def test_a_joint_waits_at_a_limit_and_the_state_says_so_but_degrees_are_refused():
    arm = Trial(joint_stops=False).at_home()
    goal, upper = arm.state().q.copy(), arm.robot.per_joint("upper")[6]
    goal[6] = upper + 0.5
    arm.stream(2.5, lambda: arm.servo_joints(goal), 30.0)
    assert arm.plant.q[6] == pytest.approx(upper - 0.02, abs=0.002)
    assert arm.state().limits == ("position:joint7",)
    with fails_with("outside_limits"):
        arm.servo_joints(np.degrees(arm.state().q))


def test_the_reference_waits_for_an_arm_that_is_held():
    arm = Trial().at_home()
    start, arm.plant.held = arm.state().q, True
    arm.stream(1.0, lambda: arm.servo_joints(start + np.eye(7)[0]), 30.0)
    assert arm.controller.assembly.trees[0].joint_reference.q[0] - start[0] < 0.25
    arm.sleep(1.5)
    arm.plant.held = False
    arm.sleep(1.0)
    assert arm.plant.q == pytest.approx(start, abs=0.03)


def test_a_stream_into_a_wall_does_not_fold_the_wrist_and_can_back_out():
    arm = holding("openarm", "emulated")
    start, began = arm.state().q, arm.now()
    joint = np.abs(arm.model.jacobian(start)[1]).argmax()
    way = arm.model.jacobian(start)[:3, joint] / np.linalg.norm(
        arm.model.jacobian(start)[:3, joint]
    )
    arm.plant.surfaces = [
        Surface(point=tuple(arm.true_pose().position + 0.01 * way), normal=tuple(-way))
    ]
    arm.stream(
        4.0, lambda: arm.servo_joints(start + np.eye(7)[joint] * 0.2 * (arm.now() - began)), 50.0
    )
    assert (arm.state().fault, abs(arm.plant.q[5] - start[5]) < 0.45) == (None, True)
    arm.stream(1.5, lambda: arm.servo_joints(start), 50.0)
    assert arm.plant.q == pytest.approx(start, abs=0.005)


@pytest.mark.parametrize("of_joints", [False, True])
@pytest.mark.parametrize(("seconds", "too_fast"), [(0.08, True), (1.0, False)])
def test_a_chunk_that_is_too_fast_says_so(of_joints, seconds, too_fast):
    arm = Trial().at_home()
    state, times = arm.state(), arm.now() + seconds * np.arange(1, 4)
    if of_joints:
        arm.servo_joint_chunk(times, state.q + np.outer([0.3, -0.3, 0], np.eye(7)[0]))
    else:
        arm.servo_chunk(times, [shifted(state.pose, (0, y, 0)) for y in (0.1, -0.1, 0)])
    limits = arm.watch(lambda: "too_fast" in arm.state().limits, every=100)  # as a policy polls
    arm.sleep(3 * seconds + 1.5)
    assert (any(limits), limits[-1]) == (too_fast, False)


def test_a_chunk_moves_the_gripper_too():
    arm = Trial("yam").at_home()
    arm.servo_joint_chunk(arm.now() + np.array([0.5, 1.2]), [arm.state().q] * 2, [0.06, 0.02])
    arm.sleep(1.4)
    assert arm.state().gripper.width == pytest.approx(0.02, abs=0.001)


def test_poses_and_joints_may_take_turns_without_a_jump():
    arm = Trial().at_home()
    home, pose = arm.state().q, arm.state().pose
    speeds = arm.watch(lambda: arm.true_twist()[:3])
    for _ in range(3):
        arm.stream(0.15, lambda: arm.servo_joints(home + 0.2))
        arm.stream(0.15, lambda: arm.servo(pose))
    assert np.linalg.norm(np.diff(speeds, axis=0), axis=1).max() < 0.02  # [m/s] in a tick
    arm.stream(1.0, lambda: arm.servo(pose))
    assert arm.true_pose().distance_to(pose) < 0.001


def test_all_groups_stream_at_once_or_each_alone():
    robot = Trial("yam_bimanual").at_home()
    home, way = robot.state().q, np.linspace(-0.1, 0.1, 12)
    robot.stream(0.8, lambda: robot.servo_joints(home + way), 50.0)
    assert robot.plant.q == pytest.approx(home + way, abs=0.003)
    robot.stream(0.8, lambda: robot.group("right").servo_joints(home[6:]), 50.0)
    assert robot.plant.q == pytest.approx(home + way * (np.arange(12) < 6), abs=0.003)
    with fails_with("missing_group"):
        robot.servo_joint_chunk([robot.now() + 1], [home], [0.01])


def test_slides_and_endless_joints_stream(tmp_path):
    arm = arms.enabled(tmp_path, 'urdf = "robot.urdf"\nbrakes = true', *arms.SCARA)
    goal = np.array([0.3, 0.5, -0.5, 8.0])
    arm.stream(6.0, lambda: arm.servo_joints(goal), 20.0)
    assert arm.plant.q == pytest.approx(goal, abs=0.002)
