"""What the hand feels and the follower does, on the emulated drives and the true plant."""

import numpy as np
import pytest

from benchmarks.scenarios import altered, with_gears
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
    pressed, _ = press(rig := yams("rough", "emulated").couple(0.0), ASIDE, LOOSE, 10.0)
    assert rig.state().fault is None
    assert 8.0 < pressed.contact_n < 20.0
    assert abs(pressed.felt_n) < 2.0


@pytest.mark.parametrize("plant", ["rough", "geared"])
@pytest.mark.parametrize(("grip", "normal", "force"), [(FIRM, (0, 0, 1), 40), (LOOSE, ASIDE, 15)])
def test_nothing_rings_at_full_feedback_and_two_more_periods(plant, grip, normal, force):
    rig = yams(plant, "emulated", delay=2).couple(1.0)
    pressed, hand = press(rig, normal, grip, force, speed=0.2)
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


@pytest.mark.parametrize("name", ["yam", "openarm"])
def test_a_leader_with_half_the_declared_friction_does_not_drive_itself(name):
    declared = altered(pair_of(name), joints={"load_friction": 0.25})
    halved = {key: tuple(declared.per_joint(key) / 2) for key in ("coulomb", "viscous")}
    rig = Rig(declared, "exact", "sim", load_friction=0.125, **halved).couple(0.3)
    hand = Hand(rig.leader, USUAL)
    hand.follow(lambda t: np.array([0.0, 0.03, 0.03]) * eased(t, 0.5))
    rig.sleep(0.25)
    went, moves = come_to_rest(rig, hand)
    assert went < 0.25
    assert moves < 0.002


@pytest.mark.parametrize("name", ["yam", "openarm"])
def test_a_camera_on_the_leader_does_not_make_the_pair_fall(name):
    rig = Rig(pair_of(name), "rough", "sim")
    rig.leader.tool.payload = Payload(mass_kg=0.2)
    rig.sleep(1.5)
    start = rig.follower.true_pose()
    rig.couple(0.3).sleep(3.0)
    assert rig.follower.true_pose().distance_to(start) < 0.05


@pytest.mark.parametrize("how", [{"relative": True}, {"scale": 1.0}])
def test_a_loaded_follower_sinks_neither_on_engaging_nor_with_the_clutch(how):
    rig = Rig(pair_of("openarm"), "rough", "sim")
    rig.follower.tool.payload = Payload(mass_kg=1.0)
    rig.sleep(2.0)
    start = rig.follower.true_pose()
    rig.couple(0.3, **how)
    for pressed in [True, False] * 3:
        rig.clutch(pressed)
        rig.sleep(0.7)
    assert rig.follower.true_pose().distance_to(start) < 0.02


@pytest.mark.parametrize(("scale", "way"), [(2.0, (0.2, 0.0, 0.1)), (2.0, (0.15, 0.0, 0.2))])
@pytest.mark.parametrize("plant", ["rough", "geared"])
def test_a_tool_that_is_led_out_of_reach_comes_back_with_its_elbow_as_it_was(plant, scale, way):
    rig = yams(plant).couple(0.3, scale=scale)
    hand, before = Hand(rig.leader, USUAL), rig.follower.q
    for sign in 1.0, -1.0:
        hand.follow(lambda t, sign=sign: sign * np.array(way) * eased(t, 2.0))
        rig.sleep(4.0)
    assert rig.state().fault is None
    # Near full stretch, gears that are not identified rub harder than the contact cap may push.
    short = 0.15 if plant == "geared" else 0.01
    assert rig.follower.state().asked_pose.distance_to(rig.follower.true_pose()) < short
    assert np.abs(rig.follower.q - before).max() < 1.0  # flipped, it is 2 rad off


@pytest.mark.parametrize("joint", ["follower_joint1", "follower_joint2", "leader_joint1"])
def test_a_velocity_that_lies_does_not_run_the_follower_away(joint):
    rig = yams("rough", "emulated").couple(0.3)
    start = rig.follower.true_pose()
    rig.driver.faults.misread(joint, lambda q, qd: (q, qd + 1.0))
    rig.sleep(1.5)
    assert rig.state().fault.code == "bad_reading"
    assert rig.follower.true_pose().distance_to(start) < 0.2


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
    stiction = 3.5  # [N] of the leader, with what holds its model's error
    assert pressed.felt_n == pytest.approx(coupling(rig).feedback * pressed.contact_n, abs=stiction)
    assert max(pressed.ringing_m, come_to_rest(rig, hand)[1]) < 0.002
