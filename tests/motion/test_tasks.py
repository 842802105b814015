"""Axes, postures and the tasks of links."""

import numpy as np
import pytest

from benchmarks import commands
from benchmarks.hostile.episode import MOTIONS, episode
from benchmarks.hostile.others import JOINTS, TASKS
from benchmarks.scenarios import Trial, shifted
from controlsvc import Pose
from controlsvc.errors import MoveFailed
from tests.runtime.truth import Watch, holding
from tests.service.live import fails_with


def elbow_of(arm):
    return arm.model.pose(arm.plant.q, "link4")


def swung(arm, angle):
    """The posture that has the same tool pose, `angle` along the self-motion."""
    q = arm.state().q
    for _ in range(400):
        spare = np.linalg.svd(arm.model.jacobian(q))[2][-1]
        q = q + angle / 400 * spare * np.sign(spare[2])
    return q


def test_the_elbow_moves_10_cm_and_the_tool_under_a_tenth_of_a_millimetre():
    result = commands.elbow(Trial().at_home(), "link4")
    assert (result.moved_m, result.tool_m < 1e-4) == (pytest.approx(0.1, abs=0.001), True)


@pytest.mark.parametrize("way", [(0, 1, 0), (0, -1, -1), (0, 0, 0.3), (-5, 0, 0)])
def test_a_task_that_conflicts_fades_out_without_a_jump_and_spares_the_tool(way):
    arm = Trial().at_home()
    elbow, watch = arm.add_task("link4"), Watch(arm)
    goal, torques = shifted(elbow.state().pose, way), arm.watch(arm.plant.applied_torque.copy)
    arm.stream(3.0, lambda: elbow.servo(goal), 20.0)
    assert "reach" in elbow.state().limits
    elbow.remove()
    arm.sleep(0.3)
    assert (watch.strayed < 1e-4, watch.speed < 0.6) == (True, True)
    assert np.abs(np.diff(torques, axis=0)).max() < 0.95  # the gate would cut a jump to 1


@pytest.mark.parametrize("wait", [True, False])
def test_ctrl_c_during_a_tasks_move_stops_the_arm(wait, monkeypatch):
    arm = Trial().at_home()
    elbow = arm.add_task("link4", "y")
    goal = shifted(elbow.state().pose, (0, 0.1, 0))

    def interrupt(_):
        raise KeyboardInterrupt

    def move():
        elbow.move_to(goal, speed=0.05, wait=wait)
        elbow.wait_for_move()

    start = elbow_of(arm)
    with monkeypatch.context() as patch:
        patch.setattr(arm, "sleep", interrupt)
        with pytest.raises(KeyboardInterrupt):
            move()
    arm.sleep(1.0)
    assert (arm.state().stopped, elbow_of(arm).distance_to(start) < 0.001) == (True, True)


def test_a_link_stops_short_of_a_joints_limit_and_spares_the_tool():
    arm = Trial("openarm", joint_stops=False).at_home()
    elbow, watch = arm.add_task("link4"), Watch(arm)
    goal = shifted(elbow.state().pose, (0, 0.5, 0))
    arm.stream(3.0, lambda: elbow.servo(goal), 20.0)
    each = arm.robot.per_joint
    assert 0.02 < np.min([arm.plant.q - each("lower"), each("upper") - arm.plant.q]) < 0.06
    assert watch.strayed < 0.0005


def test_a_move_to_a_point_off_the_elbows_circle_is_blocked_by_reach():
    arm = Trial().at_home()
    elbow = arm.add_task("link4")
    with pytest.raises(MoveFailed, match="out of reach"):
        elbow.move_to(Pose(position=[0, 0.1, 0]), relative_to="base")
    assert elbow.state().pose.distance_to(elbow_of(arm)) < 1e-4


@pytest.mark.parametrize("first", [0, 1])
def test_of_two_tasks_that_conflict_the_earlier_wins(first):
    arm = Trial().at_home()
    start, ways = elbow_of(arm), [0.08, -0.08]
    tasks = [arm.add_task("link4", "y"), arm.add_task("link4", "y")][:: -1 if first else 1]
    arm.stream(
        2.0,
        lambda: [t.servo(shifted(start, (0, y, 0))) for t, y in zip(tasks, ways, strict=True)],
        20.0,
    )
    assert elbow_of(arm).position[1] - start.position[1] == pytest.approx(ways[first], abs=0.001)
    tasks[first].remove()
    arm.stream(2.0, lambda: tasks[1 - first].servo(shifted(start, (0, ways[1 - first], 0))), 20.0)
    assert elbow_of(arm).position[1] - start.position[1] == pytest.approx(-ways[first], abs=0.001)


def test_a_link_keeps_its_place_while_the_tool_moves_and_rests_in_joint_space():
    arm = Trial().at_home()
    elbow = arm.add_task("link4", "y")
    arm.move_to(Pose(position=[0, 0.15, 0]), relative_to="base")
    assert abs(elbow_of(arm).position[1]) < 0.001
    elbow.move_to(Pose(position=[0, 0.1, 0]), 0.02, wait=False, relative_to="base")
    assert (arm.state().mode, elbow.state().mode) == ("cartesian", "cartesian")
    arm.move_joints(np.array(arm.describe().home) + 0.4 * np.eye(7)[0])
    assert elbow.state().move.status == "replaced"
    there = elbow_of(arm)
    arm.set_law("full")
    arm.sleep(0.5)
    assert elbow_of(arm).distance_to(there) < 0.001


def test_a_stop_brakes_a_link_and_the_end_of_the_lease_removes_it():
    arm = Trial().at_home()
    elbow = arm.add_task("link4", "y")
    elbow.move_to(Pose(position=[0, 0.2, 0]), wait=False, relative_to="base")
    arm.sleep(0.3)
    arm.stop()
    arm.sleep(0.6)
    assert (elbow.state().move.status, np.abs(arm.plant.qd).max() < 0.005) == ("stopped", True)
    with fails_with("stopped"):
        elbow.servo(Pose())
    there = elbow_of(arm)
    arm.end_lease()
    arm.sleep(1.0)
    assert (arm.state().tasks, elbow_of(arm).distance_to(there) < 0.001) == ({}, True)
    for call in elbow.state, lambda: elbow.servo(Pose()):
        with fails_with("unknown_task"):
            call()
    elbow.remove()


def test_links_are_found_by_name_and_their_number_is_bounded():
    robot = Trial("yam_bimanual").at_home()
    right = robot.group("right")
    for link in "left_link3", "base", "elbow":
        with fails_with("unknown_frame"):
            right.add_task(link)
    tasks = [right.add_task(link) for link in ("link3", "right_link3", "link2", "link4")]
    assert tasks[0].state().task.link == tasks[1].state().task.link == "right_link3"
    assert tasks[0].state().pose.distance_to(robot.model.pose(robot.plant.q, "right_link3")) < 1e-3
    with fails_with("too_many_tasks"):
        right.add_task("link5")


def test_freed_axes_give_way_and_are_held_where_they_are_once_taken_back():
    arm = Trial().at_home()
    start = arm.true_pose()
    arm.set_law("full")
    arm.set_axes("x y z")
    arm.plant.external_wrench[5] = 1.0
    arm.sleep(0.1)
    arm.plant.external_wrench[5] = 0.0
    arm.set_posture(arm.state().q + 0.5 * np.eye(7)[6])
    arm.sleep(3.0)
    turned = arm.true_pose()
    assert (turned.angle_to(start) > 0.4, turned.distance_to(start) < 0.001) == (True, True)
    arm.set_axes(["x", "y", "z", "rx", "ry", "rz"])
    arm.set_posture(arm.describe().home)
    arm.sleep(1.0)
    assert arm.true_pose().angle_to(turned) < 0.002


def test_no_more_axes_than_joints():
    with fails_with("invalid_value"):
        Trial("open_manipulator_x").set_axes("x y z rx ry")


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("openarm", "emulated")])
def test_a_posture_is_reached_against_friction_while_the_tool_stays(name, driver):
    arm = holding(name, driver)
    goal, watch = swung(arm, 0.4), Watch(arm)
    arm.set_posture(goal)
    arm.sleep(3.5)
    assert (np.abs(arm.plant.q - goal).max() < 0.01, watch.strayed < 0.001) == (True, True)


def test_a_posture_moves_no_stopped_arm_but_outlasts_the_stop_and_a_joint_move():
    arm = Trial().at_home()
    home, goal = arm.state().q, swung(arm, 0.4)
    arm.stop()
    arm.set_posture(goal)
    arm.sleep(0.5)
    assert arm.plant.q == pytest.approx(home, abs=1e-4)
    arm.enable()
    pose = arm.move_home().pose
    arm.stream(3.0, lambda: arm.servo(pose), 20.0)
    assert arm.plant.q == pytest.approx(goal, abs=0.005)


@pytest.mark.parametrize("ending", [Trial.end_lease, Trial.shut_down, Trial.disable])
def test_a_posture_pulls_no_more_once_its_client_is_gone(ending):
    arm = Trial().at_home()
    arm.set_posture(swung(arm, 1.0))
    arm.sleep(0.2)
    before = arm.plant.q.copy()
    ending(arm)
    arm.sleep(1.0)
    if ending is Trial.end_lease:
        arm.move_to(Pose(position=[0, 0, 0.001]), relative_to="base")
        arm.sleep(1.0)
    assert arm.plant.q == pytest.approx(before, abs=0.04)


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        *(("openarm", 6160196), ("panda", 6160294), ("openarm_left", 6160365)),  # links' tasks
        *(("panda", 7640002), ("panda", 7640632)),  # joint streams, with the arm stretched
    ],
)
def test_episodes_that_once_outran_the_torque_rate_limit(name, seed):
    outcome = episode(name, seed, MOTIONS)
    assert outcome.is_safe, outcome


def test_an_episode_that_is_known_to_pass_a_limit_breaks_no_other_bound():
    outcome = episode("openarm_bimanual", 1092840, MOTIONS)  # docs/performance.md tells of it
    assert outcome.beyond_limit_rad < 0.005
    assert outcome._replace(beyond_limit_rad=0.0).is_safe, outcome


@pytest.mark.parametrize("kind", [*JOINTS, *TASKS])
@pytest.mark.parametrize("name", ["panda", "yam_bimanual"])
def test_every_hostile_kind_breaks_no_limit(name, kind):
    outcome = episode(name, 1, [kind])
    assert outcome.is_safe, outcome
