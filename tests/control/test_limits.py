"""Limits hold whatever is asked, on MuJoCo with its joint stops off."""

import numpy as np
import pytest

from benchmarks.hostile.episode import episode
from benchmarks.hostile.poses import POSES
from benchmarks.scenarios import Trial, altered, shifted, shipped
from controlsvc.config.control import TablePlane, Workspace
from controlsvc.errors import Refused
from controlsvc.robot import shipped_robots


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", sorted(shipped_robots().keys() - {"yam_mobile"}))  # tests/rolling
def test_hostile_setpoints_break_no_limit(name, seed):
    outcome = episode(name, seed, POSES)
    assert outcome.is_safe, outcome


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("yam", 19),
        ("yam", 948),
        ("openarm", 72),
        ("openarm", 152),
        ("openarm_left", 171),
        ("puma560", 827),
        ("panda", 304),
    ],
)
def test_episodes_in_which_a_joint_sticks_or_the_way_home_scrapes_the_table(name, seed):
    assert episode(name, seed, POSES).is_safe


def chatter(arm, torques):
    """The RMS second difference of the worst joint's torque, as a share of its limit."""
    wiggle = np.sqrt(np.mean(np.diff(torques, 2, axis=0) ** 2, axis=0))
    return (wiggle / arm.robot.per_joint("max_torque")).max()


@pytest.mark.parametrize("name", sorted(shipped_robots()))
def test_a_target_30_cm_beyond_reach_gives_no_chatter_and_the_arm_comes_back(name):
    robot = shipped(name).alone(shipped(name).groups[-1])
    arm = Trial(altered(robot, limits={"radius_m": None}), joint_stops=False).at_home()
    start, random = arm.state().pose, np.random.default_rng(0)
    lower, upper = arm.robot.per_joint("lower"), arm.robot.per_joint("upper")
    reach = max(
        arm.model.pose(q).position[0] for q in random.uniform(lower, upper, (2000, len(lower)))
    )
    goal = shifted(start, (reach + 0.3 - start.position[0], 0, 0))
    arm.stream(3.0, lambda: arm.servo(goal), 20)
    torques = arm.watch(arm.controller.command.torque.copy)
    arm.stream(1.0, lambda: arm.servo(goal), 20)
    assert chatter(arm, torques) < 5e-3
    assert np.abs(arm.plant.qd).max() < 0.3
    arm.stream(3.0, lambda: arm.servo(start), 20)
    assert arm.true_pose().distance_to(start) < 2e-3


@pytest.mark.parametrize("miss", [0.0, 0.02])
def test_a_pass_through_a_wrist_singularity_gives_no_chatter(miss):
    arm = Trial("puma560", joint_stops=False).at_home()
    home, start = arm.robot.per_joint("home"), arm.state().pose
    beyond = shifted(arm.model.pose(home * (1, 1, 1, 1, -1, 1)), turn=(miss, 0, miss))
    torques = arm.watch(arm.controller.command.torque.copy)
    for goal in beyond, start:
        arm.stream(3.0, lambda goal=goal: arm.servo(goal), 20)
        assert arm.true_pose().distance_to(goal) < 2e-3
    assert arm.true_pose().angle_to(start) < 0.01
    assert chatter(arm, torques) < 5e-3


def test_a_joint_move_that_turns_the_tool_too_fast_is_slowed_without_chatter():
    arm = Trial(altered("yam", shapes={"links": {}}), driver="sim").at_home()  # it grazes the table
    arm.move_joints((0.2, 0.8, 0.8, -0.65, 0.6, 0.0))
    arm.set_joint_impedance([10] * 6)
    spins = arm.watch(lambda: np.linalg.norm(arm.true_twist()[3:]))
    torques = arm.watch(arm.controller.command.torque.copy)
    arm.move_joints((0.1, 1.9, 0.6, -1.1, -0.6, 0.1), speed=2.7)
    assert max(spins) == pytest.approx(arm.robot.settings.limits.tool_speed_rad_s, rel=0.07)
    assert chatter(arm, torques) < 0.02


def test_the_tool_slides_along_the_table_and_into_the_workspace_corner():
    box = Workspace(lower=(0.1, -0.2, 0.0), upper=(0.6, 0.2, 0.8))
    limits = {"workspace": box, "table": TablePlane(point=(0, 0, 0.4))}
    arm = Trial(altered("panda", limits=limits, shapes={"links": {}})).at_home()  # walls alone
    start = arm.state().pose
    goal = shifted(start, (0.1, 0.5, -0.5))
    path = arm.watch(lambda: arm.true_pose().position, every=5)
    arm.stream(2.0, lambda: arm.servo(goal), 20)
    assert path[-1] == pytest.approx((goal.position[0], 0.2, 0.4), abs=1e-3)
    assert (np.max(path, axis=0)[1], np.min(path, axis=0)[2]) == pytest.approx((0.2, 0.4), abs=1e-3)
    assert set(arm.state().limits) == {"table", "workspace"}
    with pytest.raises(Refused, match=r"limits\.workspace"):
        arm.move_to(goal)
    assert arm.move_to(start).limits == ()


def test_a_tool_that_starts_below_the_table_stays_and_can_only_rise():
    arm = Trial(altered("panda", limits={"table": TablePlane(point=(0, 0, 0.55))}))
    start = arm.state().pose
    arm.enable()
    arm.stream(1.0, lambda: arm.servo(shifted(start, (0, 0, -0.1))), 20)
    assert arm.true_pose().distance_to(start) < 2e-3
    arm.move_to(shifted(start, (0, 0, 0.1)))
    arm.stream(1.5, lambda: arm.servo(start), 20)
    assert arm.true_pose().position[2] == pytest.approx(0.55, abs=1e-3)


def test_a_joint_that_starts_beyond_its_limit_stays_and_can_be_driven_back():
    arm = Trial(joint_stops=False)
    outside = arm.plant.q[6] = arm.robot.joints[6].upper + 0.1
    arm.step()
    arm.enable()
    arm.sleep(0.5)
    assert arm.plant.q[6] == pytest.approx(outside, abs=3e-3)
    assert arm.move_joints(arm.robot.per_joint("home"), speed=2.0).move.status == "arrived"


def test_a_hand_cannot_guide_a_joint_past_its_limit_or_its_speed():
    arm = Trial(joint_stops=False).at_home()
    joint = arm.robot.joints[6]
    arm.freedrive()
    seen = arm.watch(lambda: (arm.plant.q[6], arm.plant.qd[6]))
    arm.plant.external_torque[6] = 2.0
    arm.sleep(2.5)
    assert (np.max(seen, axis=0) < (joint.upper, 1.05 * joint.max_velocity)).all()
    assert arm.state().limits == ("position:joint7",)


def test_joint_targets_are_checked():
    arm = Trial(driver="sim").at_home()
    for q, code in ((np.zeros(6), "wrong_length"), (np.full(7, 3.5), "outside_limits")):
        with pytest.raises(Refused) as refusal:
            arm.move_joints(q)
        assert (refusal.value.code, arm.state().mode) == (code, "hold")


def test_a_stop_ends_the_elbows_way_back_to_its_posture():
    arm = Trial("panda", driver="sim").at_home()
    arm.stream(1.2, lambda: arm.servo_twist((0, 0.4, 0, 0, 0, 0)))
    arm.stop()
    arm.sleep(0.4)
    q = arm.plant.q.copy()
    arm.sleep(3.0)
    assert arm.plant.q == pytest.approx(q, abs=0.015)
