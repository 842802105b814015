"""What the hand feels and the follower does, on the emulated drives and the true plant."""

import numpy as np
import pytest

from benchmarks.scenarios import with_gears
from benchmarks.teleoperation import peer
from benchmarks.teleoperation.rig import FIRM, LOOSE, USUAL, Hand, Rig, pair_of
from benchmarks.teleoperation.trials import come_to_rest, eased, press, swing, watch_tools
from controlsvc.config.schema import Payload
from controlsvc.shapes import Plane
from tests.teleoperation.pairs import at_home, coupling, yams

ASIDE = 0, 1, 0


@pytest.mark.parametrize("plant", ["rough", "geared"])
def test_in_free_air_it_is_closer_and_lighter_than_the_makers_law(plant):
    ours = swing(yams(plant, "emulated").couple(0.3), ASIDE)
    peer.take_over(rig := yams(plant, "emulated"))
    makers = swing(rig, ASIDE)
    assert ours.error_rad < 0.01 < makers.error_rad
    assert ours.force_n / ours.travel_m < 0.5 * makers.force_n / makers.travel_m


def test_an_openarm_with_its_gears_declared_follows_within_10_mrad():
    rig = Rig(with_gears(pair_of("openarm")), "geared").couple(0.3)
    assert swing(rig, (1, 1, 1)).error_rad < 0.01


@pytest.mark.parametrize(("feedback", "force"), [(0.5, 12.0), (1.0, 15.0)])
def test_the_hand_feels_its_share_of_a_wall(feedback, force):
    pressed, _ = press(yams("rough", "emulated").couple(feedback), ASIDE, USUAL, force)
    assert pressed.contact_n > 5.0
    assert pressed.felt_n == pytest.approx(feedback * pressed.contact_n, rel=0.25)


def test_without_feedback_the_hand_feels_nothing_and_the_contact_is_capped():
    pressed, _ = press(yams("rough", "emulated").couple(0.0), ASIDE, LOOSE, 10.0)
    assert 8.0 < pressed.contact_n < 20.0
    assert abs(pressed.felt_n) < 2.0


@pytest.mark.parametrize("plant", ["rough", "geared"])
@pytest.mark.parametrize(("grip", "normal"), [(FIRM, (0, 0, 1)), (LOOSE, ASIDE)])
def test_nothing_rings_at_full_feedback_and_two_more_periods(plant, grip, normal):
    rig = yams(plant, "emulated", delay=2).couple(1.0)
    pressed, hand = press(rig, normal, grip, 20.0, speed=0.2)
    assert pressed.contact_n > 3.0
    assert pressed.ringing_m < 0.002
    went, moves = come_to_rest(rig, hand)
    assert went < 0.08
    assert moves < 0.002
    assert rig.state().fault is None


@pytest.mark.parametrize("plant", ["rough", "geared"])
def test_a_leader_that_is_let_go_in_mid_swing_comes_to_rest(plant):
    """Its masses are 10 % more than its file says."""
    rig = yams(plant, "emulated").couple(1.0)
    hand = Hand(rig.leader, USUAL)
    hand.follow(lambda t: np.array([0.0, 0.05, -0.06]) * eased(t, 0.6))
    rig.sleep(0.3)
    went, moves = come_to_rest(rig, hand)
    assert went < 0.12
    assert moves < 0.002


def test_the_shipped_leader_stays_although_its_file_has_its_handles_mass():
    robot = at_home("yam_teleop", plant="rough")
    start = robot.plant.q.copy()
    robot.teleoperate("leader", "follower")
    robot.sleep(4.0)
    assert np.abs(robot.plant.q - start).max() < 0.03


def test_a_load_in_the_followers_hand_is_felt_but_does_not_sink_the_pair():
    rig = yams().couple(1.0)
    start, rig.follower.tool.payload = rig.leader.true_pose(), Payload(mass_kg=0.6)
    rig.sleep(3.0)
    assert 0.005 < rig.leader.true_pose().distance_to(start) < 0.15
    assert np.ptp(watch_tools(rig, 1.0)[0], axis=0).max() < 0.001


def test_the_followers_limit_is_felt_firmly_at_a_low_feedback():
    rig = yams().couple(0.1)
    rig.set_obstacles([Plane(point=rig.follower.true_pose().position - (0, 0.12, 0), normal=ASIDE)])
    hand = Hand(rig.leader, USUAL)
    hand.follow(lambda t: np.array([0.0, -0.12, 0.0]) * eased(t, 1.5))
    rig.sleep(2.5)
    assert rig.state().clearance > 0.0
    assert np.linalg.norm(rig.follower.tool.contact_force) == 0.0
    assert -hand.forces[-1][1] > 6.0


@pytest.mark.parametrize(
    ("leader", "follower", "scale"),
    [("yam", "openarm", 0.5), ("openarm", "yam", 1.0), ("yam", "yam", 1.5)],
)
def test_unlike_arms_go_tool_to_tool(leader, follower, scale):
    rig = Rig(pair_of(leader, follower), "rough", "sim").couple(1.0, scale=scale)
    starts, hand = [arm.true_pose() for arm in (rig.leader, rig.follower)], Hand(rig.leader, FIRM)
    hand.turn = lambda t: np.array([0.0, 0.0, 0.2]) * eased(t, 1.0)
    hand.follow(lambda t: np.array([-0.04, 0.03, 0.02]) * eased(t, 1.0))
    rig.sleep(2.0)
    ends = [arm.true_pose() for arm in (rig.leader, rig.follower)]
    led, followed = (end.position - start.position for start, end in zip(starts, ends, strict=True))
    turns = [end @ start.inverse() for start, end in zip(starts, ends, strict=True)]
    assert np.linalg.norm(led) > 0.03
    assert np.linalg.norm(followed - scale * led) < 0.006
    assert turns[0].angle_to(turns[1]) < 0.03
    hand.let_go()
    pressed, hand = press(rig, ASIDE, USUAL, (0.08 / scale - 0.03) * USUAL.stiffness)
    assert pressed.contact_n > 8.0
    stiction = {"yam": 2.5, "openarm": 3.5}[leader]  # [N], with what holds its model's error
    assert pressed.felt_n == pytest.approx(coupling(rig).feedback * pressed.contact_n, abs=stiction)
    assert max(pressed.ringing_m, come_to_rest(rig, hand)[1]) < 0.002
