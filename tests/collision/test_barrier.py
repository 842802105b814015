"""The clearance barrier, judged by the true geometry in coal."""

from itertools import cycle

import daqp
import numpy as np
import pytest

from benchmarks.collisions.episode import FINGER_DEPTH, episode
from benchmarks.collisions.truth import DRAWN_WIDTH, Truth
from benchmarks.scenarios import Trial, altered, figure_eight, shifted, shipped, sides
from controlsvc import Pose
from controlsvc.collision.probe import Probe
from controlsvc.errors import Refused
from controlsvc.robot import build_model, shipped_robots
from controlsvc.shapes import Box, Capsule, Plane, Sphere

PLANTS = pytest.mark.parametrize("plant", ["exact", "rough"])


def bare(name):
    return altered(name, shapes={"links": {}})


def touches(arm, obstacles=()):
    """A list of what truly touches from now on, if anything does."""
    truth, found = Truth(shipped(arm.robot.settings.name)), []

    def look():
        truth.place(arm.plant.q)
        found.extend(filter(None, [truth.touches(list(obstacles))]))
        found.extend(["fingers through the table"] * int(truth.finger_depth() > FINGER_DEPTH))

    for side in sides(arm):
        side.gripper(DRAWN_WIDTH)
    arm.sleep(0.8)
    arm.watch(look, every=round(0.008 / arm.period))
    return found


def down(x, y, z):
    return Pose(position=[x, y, z], quat_xyzw=[0, 1, 0, 0])


@pytest.mark.parametrize("seed", range(2))
# The delta has no shapes, and tests/rolling has the base.
@pytest.mark.parametrize("name", sorted(shipped_robots().keys() - {"delta", "yam_mobile"}))
def test_an_episode_that_aims_at_a_collision(name, seed):
    outcome = episode(name, 100 * len(name) + seed)
    assert outcome.is_safe, outcome


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("yam_bimanual", 1230371),  # a joint at rest after a hard stop was taken for stuck
        ("yam_bimanual", 1230784),  # far gaps that closed fast crowded out one that was shut
        ("panda", 1230670),
        ("openarm", 7002938),  # after leaning on a barrier, the move home counted as a throw
        ("puma560", 7008097),
    ],
)
def test_an_episode_that_once_failed(name, seed):
    outcome = episode(name, seed)
    assert outcome.is_safe, outcome


@PLANTS
@pytest.mark.parametrize("goal", [down(0.07, 0, 0.03), down(0.3, 0, -0.1)], ids=["base", "table"])
def test_only_its_shapes_keep_a_yam_out_of_its_base_and_its_table(goal, plant):
    for robot, safe in (bare("yam"), False), ("yam", True):
        arm = Trial(robot, plant).at_home()
        found = touches(arm)
        arm.stream(3.0, lambda arm=arm: arm.servo(goal))
        state = arm.state()
        assert (not found, state.fault) == (safe, None)
    assert f"clearance:{':'.join(state.clearance_pair)}" in state.limits
    assert np.linalg.norm(np.diff(state.clearance_points, axis=0)) == pytest.approx(
        abs(state.clearance)
    )


@PLANTS
def test_the_tool_slides_along_what_it_meets(plant):
    arm = Trial("panda", plant).at_home()
    start = arm.state().pose
    wall = [Box(start.position + np.array([0.2, 0, -0.1]), (0.6, 0.8, 0.1))]
    found = touches(arm, wall)
    arm.set_obstacles(wall)
    arm.stream(3.0, lambda: arm.servo(shifted(start, (0.1, 0.15, -0.07))))
    assert not found
    assert (arm.true_pose().position - start.position)[:2] == pytest.approx([0.1, 0.15], abs=0.005)
    assert arm.state().clearance == pytest.approx(0.005, abs=0.002)


def test_the_elbow_gives_way_and_the_tool_stays():
    arm = Trial().at_home()
    start, elbow = arm.state().pose, arm.model.pose(arm.plant.q, "link4").position
    ball, began = [Sphere(elbow + np.array([0, 0.25, 0]), 0.05)], arm.now()
    found, strayed = touches(arm, ball), arm.watch(lambda: arm.true_pose().distance_to(start), 5)

    def send():
        center = elbow + np.array([0, 0.25 - 0.1 * (arm.now() - began), 0])
        ball[0] = Sphere(center, 0.05, velocity=[0, -0.1, 0])
        arm.set_obstacles(ball, wait=False)
        arm.servo(start)

    began = arm.now()
    arm.stream(2.0, send)
    assert not found
    assert elbow[1] - arm.model.pose(arm.plant.q, "link4").position[1] > 0.04
    assert max(strayed) < 0.001


@pytest.mark.parametrize("torque", [1.0, 0.55])
def test_it_brakes_in_time_for_the_torque_that_it_has(torque):
    """Falling toward a floor, with a load that leaves a weakened shoulder little to spare."""
    robot = shipped("panda")
    weak = altered(robot, payload={"mass_kg": 1.5}, joints={"max_torque": 87.0 * torque})
    arm = Trial(weak).at_home()
    arm.move_to(shifted(arm.state().pose, (0.25, 0, 0.1)))
    arm.set_obstacles([Plane((0, 0, 0.25))])
    speeds = arm.watch(lambda: -arm.true_twist()[2])
    heights = arm.watch(lambda: arm.true_pose().position[2])
    arm.stream(2.0, lambda: arm.servo_twist([0, 0, -1, 0, 0, 0]))
    assert max(speeds) > 0.5
    assert 0.25 + 0.012 < min(heights) < 0.25 + 0.02  # the fingers end 1 cm beyond the tool
    assert arm.state().fault is None


@PLANTS
def test_an_arm_that_starts_too_close_stays_put_and_may_move_away_but_no_closer(plant):
    arm = Trial("yam", plant).at_home()
    start = arm.true_pose()
    arm.set_obstacles([Plane(start.position - (0.02, 0, 0), (-1, 0, 0))])
    inside = arm.state().clearance
    arm.sleep(1.0)
    assert (inside < -0.02, arm.true_pose().distance_to(start) < 0.001) == (True, True)
    arm.stream(1.0, lambda: arm.servo(shifted(start, (0.05, 0, 0))))
    assert arm.state().clearance > inside - 0.003
    arm.move_to(shifted(start, (-0.08, 0, 0)))
    arm.stream(2.0, lambda: arm.servo(start))
    assert arm.state().clearance > 0.002


def test_an_obstacle_pushes_a_holding_arm_but_not_a_stopped_one():
    for stopped in False, True:
        arm = Trial("yam").at_home()
        start = arm.true_pose()
        if stopped:
            arm.stop()
        for y in np.arange(0.2, 0.0, -0.002):
            arm.set_obstacles(
                [Sphere(start.position + np.array([0, y, 0.02]), 0.05, velocity=[0, -0.2, 0])],
                wait=False,
            )
            arm.sleep(0.01)
        moved = arm.true_pose().distance_to(start)
        assert moved < 0.001 if stopped else moved > 0.05


@PLANTS
def test_no_obstacle_pushes_the_arm_through_its_table_or_a_limit(plant):
    arm = Trial("yam", plant, joint_stops=False).at_home()
    found, each = touches(arm), arm.robot.per_joint
    seen = arm.watch(lambda: np.r_[arm.plant.q, arm.plant.qd])
    for z in np.arange(0.6, -0.1, -0.003):
        arm.set_obstacles([Plane((0, 0, z), (0, 0, -1), velocity=(0, 0, -0.3))], wait=False)
        arm.sleep(0.01)
    q, qd = np.split(np.array(seen), 2, axis=1)
    assert arm.true_pose().position[2] < 0.2
    assert (found, arm.state().fault) == ([], None)
    assert ((each("lower") < q) & (q < each("upper")) & (abs(qd) < each("max_velocity"))).all()


@PLANTS
@pytest.mark.parametrize("change", ["order", "turn", "held"])
def test_an_arm_does_not_creep_into_what_is_described_anew_again_and_again(change, plant):
    arm = Trial("yam", plant, "sim").at_home()
    arm.move_to(down(0.3, 0, 0.2))
    box, far = Box((0.3, 0, 0.05), (0.3, 0.2, 0.1)), Sphere((1, 1, 1), 0.1)
    turned = Box(box.center, (0.2, 0.3, 0.1), (0, 0, 0.5**0.5, 0.5**0.5))
    frames = {"order": [[box, far], [far, box]], "turn": [[box], [turned]], "held": [[box]]}
    frames = cycle(frames[change])
    seen = arm.watch(lambda: arm.state().clearance, 5)

    def send():
        arm.set_obstacles(next(frames), wait=False)
        arm.servo(down(0.3, 0, 0.03))
        if change == "held":
            arm.set_held_object([Sphere((0, 0, 0.02), 0.02)])

    arm.stream(3.0, send)
    assert 0.001 < min(seen) < 0.006


def test_a_gap_that_the_joints_hardly_change_asks_nothing_of_them():
    """Its links turn against each other, and so seem to be closing it ever faster."""
    speeds = []
    for robot in "open_manipulator_x", bare("open_manipulator_x"):
        arm = Trial(robot, driver="sim").at_home()
        seen = arm.watch(lambda arm=arm: abs(arm.plant.qd).max())
        goal = arm.model.pose([0.126, -0.4587, -0.172, -0.3304])
        arm.stream(1.2, lambda arm=arm, goal=goal: arm.servo(goal))
        arm.move_home()
        arm.move_to(arm.model.pose([0.047, -1.4, -0.0041, -0.2802]), speed=0.5)
        speeds.append(max(seen))
    assert speeds[0] == pytest.approx(speeds[1], rel=0.02)


def test_daqp_gets_no_more_hard_rows_than_joints(monkeypatch):
    """With more it can write beyond its memory."""
    hard, solve = [], daqp.solve
    monkeypatch.setattr(
        daqp, "solve", lambda *p, **k: hard.append(sum(p[5] == 0)) or solve(*p, **k)
    )
    arm = Trial("yam", "rough", "sim").at_home()
    for z in np.arange(0.6, -0.1, -0.01):
        arm.set_obstacles([Plane((0, 0, z), (0, 0.5, -1), velocity=(0, 0, -1))], wait=False)
        arm.servo_torque(np.full(6, 20.0 * np.sign(np.sin(20 * z))))
        arm.sleep(0.01)
    assert set(hard) == {6}


def test_an_obstacle_that_is_not_sent_again_stops_after_half_a_second():
    arm = Trial("puma560", driver="sim").at_home()
    arm.set_obstacles([Plane((0, 0, 2), (0, 0, -1), velocity=(0, 0, -0.2))])
    arm.sleep(2.0)
    geometry = arm.controller.assembly.core.geometry
    assert geometry.items[geometry.first_obstacle].placed.center == pytest.approx([0, 0, 1.9])


@PLANTS
def test_an_arm_that_is_sent_into_the_other_leaves_that_where_it_is(plant):
    robot = Trial("yam_bimanual", plant).at_home()
    left, right = sides(robot)
    right.move_to(shifted(right.state().pose, (0, 0.2, 0)))
    found, held = touches(robot), right.true_pose()
    robot.stream(3.0, lambda: left.servo(shifted(held, (0, 0.03, 0))))
    assert not found
    assert right.true_pose().distance_to(held) < 0.001
    assert any(
        name.startswith("clearance:left_") and ":right_" in name for name in left.state().limits
    )
    assert left.state().clearance == robot.state().clearance < 0.01


def test_a_hand_cannot_guide_the_arm_into_an_obstacle():
    arm = Trial("yam", "rough").at_home()
    pole = [Capsule((0.35, 0.2, 0), (0.35, 0.2, 0.6), 0.02)]
    found = touches(arm, pole)
    arm.set_obstacles(pole)
    arm.freedrive()
    arm.plant.external_wrench[1] = 6.0
    arm.sleep(2.0)
    assert (found, arm.state().fault) == ([], None)
    assert any(limit.endswith(":obstacle0") for limit in arm.state().limits)


@pytest.mark.parametrize("name", ["panda", "yam", "openarm"])
def test_away_from_contact_tracking_is_the_same_to_the_bit(name):
    arms = [Trial(robot, "rough", "sim").at_home() for robot in (name, bare(name))]
    arms[0].set_obstacles([Box((1.2, 0, 0.5), (0.2, 1, 1))], wait=False)
    assert figure_eight(arms[0]) == figure_eight(arms[1])


def test_the_clearance_in_the_state_is_the_least_of_all_pairs():
    """The tick leaves out the pairs that cannot have come near. The probe measures them all."""
    robot, random = Trial("yam_bimanual", driver="sim").at_home(), np.random.default_rng(5)
    probe, trees, each = Probe(robot.robot), robot.controller.assembly.trees, robot.robot.per_joint

    def error():
        distances, state = (
            probe.distances(np.r_[trees[0].dynamics.q, trees[1].dynamics.q]),
            robot.state(),
        )
        own = distances[probe.pairs.index(state.clearance_pair)]
        return max(abs(distances.min() - state.clearance), abs(own - state.clearance))

    errors = robot.watch(error)
    for goal in random.uniform(each("lower"), each("upper"), (6, 12)):
        robot.stream(0.7, lambda goal=goal: robot.servo_joints(goal))
    assert max(errors) < 1e-9


def test_a_robot_without_shapes_has_no_clearance_and_takes_no_obstacles():
    arm = Trial(bare("yam"), driver="sim")
    arm.set_obstacles([])
    assert (arm.state().clearance, arm.state().clearance_pair) == (None, None)
    with pytest.raises(Refused, match="controlsvc shapes") as refusal:
        arm.set_obstacles([Sphere((1, 1, 1), 0.1)])
    assert refusal.value.code == "no_shapes"


def test_the_judge_follows_the_arm_and_each_new_obstacle():
    robot = shipped("yam")
    truth, home = Truth(robot), robot.per_joint("home")
    turned = home + np.eye(6)[0]
    ball = Sphere(build_model(robot).pose(turned).position, 0.03)
    truth.place(home)
    assert not truth.touches([ball])
    truth.place(turned)
    assert "Sphere" in truth.touches([ball])
    assert not truth.touches([Sphere((2.0, 0.0, 1.0), 0.03)])
