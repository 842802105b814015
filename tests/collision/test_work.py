"""With the barrier on, the arm can still do its work; and moves that would collide are refused."""

import re

import numpy as np
import pytest

from benchmarks.scenarios import Trial, altered, press_and_slide, shifted, shipped, sides
from controlsvc import Pose
from controlsvc.collision.probe import Probe
from controlsvc.commissioning.excitation import plan_tour
from controlsvc.commissioning.room import demo_share
from controlsvc.errors import MoveFailed, Refused
from controlsvc.robot import shipped_robots
from controlsvc.shapes import Box, Capsule, Plane, Sphere
from tests.collision.test_barrier import PLANTS, down, touches

POLE = Capsule((0.37, 0.2, 0.0), (0.37, 0.2, 0.35), 0.02)  # in the way of a YAM that turns left
TURNED = np.array([1.1, 1.3, 1.2, -0.5, 0.0, 0.0])


def refusal_of(arm, send):
    """It must leave the move that is under way alone."""
    move = arm.state().move
    with pytest.raises(Refused) as refusal:
        send()
    assert (refusal.value.code, arm.state().move) == ("would_collide", move)
    return refusal.value.message


@PLANTS
@pytest.mark.parametrize("name", sorted(shipped_robots().keys() - {"yam_mobile"}))  # tests/rolling
def test_it_folds_into_its_rest_pose_and_leaves_it(name, plant):
    arm = Trial(name, plant, "sim").at_home()
    arm.move_home(1.5, rest=True)
    arm.disable()
    arm.enable()
    assert arm.move_home(1.5).move.status == "arrived"


@PLANTS
def test_a_yam_brings_its_fingers_down_round_a_small_cube_and_wipes_its_table(plant):
    arm = Trial("yam", plant).at_home()
    arm.move_to(down(0.3, 0, 0.0105))
    assert arm.true_pose().position[2] == pytest.approx(0.0105, abs=0.001)
    assert press_and_slide(arm).path_error_m < 0.005
    assert arm.plant.contact_force[2] > 7.0
    arm.move_home()


def test_two_grippers_hand_over_a_pen():
    robot = Trial("yam_bimanual", "rough").at_home()
    left, right = sides(robot)
    found = touches(robot)
    left.set_held_object([Capsule((0, 0, -0.01), (0, 0, 0.12), 0.005)])
    for arm, sign in (left, 1), (right, -1):
        arm.move_joints([-0.1 * sign, 1.3, 1.0, 0.3, (np.pi / 2 - 0.1) * sign, 0])
    for arm in left, right:
        arm.move_to(
            Pose(position=(0, 0, abs(arm.state().pose.position[1]) - 0.055)), relative_to="tool"
        )
    assert left.true_pose().distance_to(right.true_pose()) == pytest.approx(0.11, abs=0.002)
    further = Pose(position=(0, 0, 0.08))
    assert "left_held" in refusal_of(right, lambda: right.move_to(further, relative_to="tool"))
    left.set_held_object([])
    right.set_held_object([Capsule((0, 0, -0.01), (0, 0, 0.12), 0.005)])
    right.move_home()
    assert not found


def test_what_is_held_is_kept_above_the_table():
    arm = Trial("yam", driver="sim").at_home()
    arm.move_to(down(0.3, 0, 0.15))
    arm.set_held_object([Box((0, 0, 0.04), (0.03, 0.03, 0.08))])
    arm.stream(2.0, lambda: arm.servo(down(0.3, 0, 0.02)))
    assert arm.true_pose().position[2] == pytest.approx(0.08, abs=0.001)
    assert "clearance:held:table" in arm.state().limits
    arm.set_held_object([])
    arm.move_to(down(0.3, 0, 0.02))


def test_a_contact_is_allowed_for_the_parts_named_until_the_lease_ends():
    arm = Trial("yam", driver="sim").at_home()
    arm.move_to(down(0.3, 0, 0.15))
    arm.set_obstacles([Sphere((1, 1, 1), 0.1), Box((0.3, 0, 0.025), (0.2, 0.2, 0.05))])
    arm.allow_contact("fingers", "obstacle0")
    assert "obstacle1" in refusal_of(arm, lambda: arm.move_to(down(0.3, 0, 0.05)))
    arm.allow_contact("obstacle1", "fingers")
    arm.move_to(down(0.3, 0, 0.05))
    refusal_of(arm, lambda: arm.move_to(down(0.3, 0, 0.015)))  # the palm may not
    arm.end_lease()
    arm.sleep(0.5)
    assert arm.true_pose().position[2] == pytest.approx(0.05, abs=0.001)  # and is not pushed out
    arm.move_to(down(0.3, 0, 0.15))
    refusal_of(arm, lambda: arm.move_to(down(0.3, 0, 0.05)))


def test_a_move_that_would_collide_is_refused_with_the_pair_and_the_place():
    arm = Trial("yam", driver="sim").at_home()
    home, goal = arm.state().q, shifted(arm.state().pose, (-0.03, 0.33, 0))
    arm.set_obstacles([POLE])
    times, way = np.linspace(0, 3, 300), (1 - np.cos(np.linspace(0, np.pi, 300))) / 2
    sends = {
        r"At \d+ % of the move": lambda: arm.move_joints(TURNED),
        r"At \d+ % of the move ": lambda: arm.move_to(goal),
        r"of the way to poses\[1\]": lambda: arm.move_through([arm.state().pose, goal]),
        r"At point \d+": lambda: arm.follow_trajectory(times, home + np.outer(way, TURNED - home)),
        r"At point [01]": lambda: arm.follow_trajectory([0, 3], [home, TURNED]),
    }
    for when, send in sends.items():
        message = refusal_of(arm, send)
        assert re.search(when, message)
        place = re.search(r"tool would meet obstacle0, at \[(.*?)\]", message)[1]
        assert np.fromstring(place, sep=",")[:2] == pytest.approx(POLE.start[:2], abs=0.04)
    assert arm.plant.q == pytest.approx(home, abs=1e-3)


def test_a_refusal_leaves_the_move_under_way_alone():
    arms = [Trial("yam", driver="sim").at_home() for _ in range(2)]
    for arm in arms:
        arm.set_obstacles([POLE])
        arm.move_to(down(0.3, 0, 0.15), wait=False)
    refusal_of(arms[0], lambda: arms[0].move_to(down(0.3, 0, 0.001)))
    refusal_of(arms[0], lambda: arms[0].move_joints(TURNED))
    assert (arms[0].wait_for_move().q == arms[1].wait_for_move().q).all()


def test_a_move_is_taken_if_the_elbow_can_dodge():
    arm = Trial(driver="sim").at_home()
    goal = shifted(arm.state().pose, (-0.15, 0.4, 0))
    free = Trial(driver="sim").at_home()
    free.move_to(goal)
    ball = [Sphere((-0.1, 0.2, 0.62), 0.06)]
    free.set_obstacles(ball)
    assert free.state().clearance < -0.01
    found = touches(arm, ball)
    arm.set_obstacles(ball)
    arm.move_to(goal)
    assert not found


def test_a_move_that_an_obstacle_comes_into_is_blocked_by_name():
    arm = Trial("yam", driver="sim").at_home()
    arm.move_to(down(0.3, 0, 0.05), wait=False)
    arm.set_obstacles([Box((0.3, 0, 0.05), (0.3, 0.3, 0.1))])
    with pytest.raises(MoveFailed, match="clearance:tool:obstacle0"):
        arm.wait_for_move()


@PLANTS
@pytest.mark.parametrize("ending", ["home", "park"])
def test_going_home_and_parking_find_a_way_round(ending, plant):
    arm = Trial("yam", plant).at_home()
    arm.move_joints(TURNED, 1.5)
    pole = Capsule((0.27, 0.17, 0), (0.27, 0.17, 0.5), 0.02)
    found = touches(arm, [pole])
    arm.set_obstacles([pole])
    goal = arm.robot.per_joint("home" if ending == "home" else "rest")
    refusal_of(arm, lambda: arm.move_joints(goal))
    if ending == "home":
        arm.move_home(1.5)
    else:
        arm.shut_down(park=True)
        arm._wait_until(lambda _: arm.finished, 60.0)
    assert arm.plant.q == pytest.approx(goal, abs=0.05)
    assert not found


def test_a_detour_leaves_an_arm_alone_that_is_there_already():
    robot = Trial("yam_bimanual", driver="sim").at_home()
    left, right = sides(robot)
    left.move_joints(TURNED, 1.5)
    robot.set_obstacles([Capsule((0.27, 0.475, 0), (0.27, 0.475, 0.5), 0.02)])
    refusal_of(robot, lambda: robot.move_joints(robot.describe().home))
    seen = robot.watch(lambda: right.q, 5)
    robot.move_home(1.5)
    assert np.ptp(seen, axis=0).max() < 0.002


def test_a_detour_that_finds_no_way_says_so_and_holds():
    arm = Trial("yam", driver="sim").at_home()
    q = arm.move_joints(TURNED * (2, 1, 1, 1, 1, 1), 1.5).q
    turn = Pose.from_rotation_vector(rotation_vector=(0, 0, 1.1))
    wall = Box(turn.rotation @ (0.6, 0, 0), (1, 0.02, 3), turn.quat_xyzw)
    arm.set_obstacles([wall, Plane((0, 0, 0.48), (0, 0, -1))])
    with pytest.raises(MoveFailed, match="No way was found"):
        arm.move_home()
    state = arm.state()
    assert (state.move.cause, state.mode) == ("no_way", "hold")
    assert state.q == pytest.approx(q, abs=0.005)


@pytest.mark.parametrize("name", sorted(shipped_robots().keys() - {"delta"}))  # it has no shapes
def test_the_tour_and_the_demo_keep_clear(name):
    robot = shipped(name)
    home, probe = robot.per_joint("home"), Probe(robot)
    tour = plan_tour(robot, robot.arms[0], span=1.5, speed=0.8, legs=12)
    postures = np.tile(home, (12 * 30, 1))
    legs = np.linspace(tour.postures[:-1], tour.postures[1:], 30)
    postures[:, tour.group.joints] = legs.reshape(len(postures), -1)
    assert probe.distances(postures).min() > 0.002
    assert demo_share(robot, robot.arms, home) == 1.0


def test_the_demo_shrinks_to_the_room_that_it_has():
    robot = altered(
        "yam", limits={"table": type(shipped("yam").settings.limits.table)(point=(0, 0, 0.21))}
    )
    assert 0.1 < demo_share(robot, robot.groups, robot.per_joint("home")) < 0.9
