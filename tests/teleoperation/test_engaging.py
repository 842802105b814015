"""How a coupling begins, pauses and ends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.teleoperation.rig import USUAL, Hand, Rig, pair_of
from benchmarks.teleoperation.trials import eased, press
from controlsvc import Pose
from controlsvc.errors import ControlError, Refused
from controlsvc.protocol.commands import Shutdown
from controlsvc.records.replay import replay
from tests.inputs.files import YAM_GELLO
from tests.teleoperation.pairs import at_home, coupling, modes, top_speed, yams


@pytest.fixture
def rig():
    return yams()


def turn_leader(rig, angle):
    rig.leader.move_joints(rig.leader.q + np.eye(6)[0] * angle)


def carry(rig, way, seconds=1.0):
    hand = Hand(rig.leader, USUAL)
    hand.follow(lambda t: np.array(way) * eased(t, seconds))
    rig.sleep(seconds + 0.5)
    return hand


def test_the_follower_approaches_slowly_and_the_leader_stays(rig):
    turn_leader(rig, 0.7)
    before = rig.leader.q
    rig.teleoperate("leader", "follower")
    assert (coupling(rig).phase, coupling(rig).feedback) == ("approaching", 0.3)
    assert coupling(rig).gap == pytest.approx(0.7, abs=0.01)
    assert top_speed(rig, 3.5) < 0.35
    assert coupling(rig) == coupling(rig, "leader")
    assert (coupling(rig).phase, modes(rig)) == ("coupled", ["freedrive", "joint"])
    assert_allclose(rig.leader.q, before, atol=0.005)
    assert_allclose(rig.gaps(), 0.0, atol=0.005)


def test_a_gap_too_large_is_refused_unless_it_is_kept(rig):
    turn_leader(rig, 0.9)
    with pytest.raises(Refused, match=r"follower_joint1 by \+0.90 rad") as refusal:
        rig.teleoperate("leader", "follower")
    assert (refusal.value.code, modes(rig)) == ("gap_too_large", ["hold", "hold"])
    rig.teleoperate("leader", "follower", relative=True)
    assert top_speed(rig, 0.5) < 0.02
    carry(rig, (0.0, 0.05, 0.0))
    assert_allclose(rig.gaps(), 0.9 * np.eye(6)[0], atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"leader": "nobody", "follower": "follower"}, "unknown_group"),
        ({"leader": "leader", "follower": "nobody"}, "unknown_group"),
        ({"leader": "leader"}, "missing_group"),
        ({"leader": "leader", "follower": "leader"}, "invalid_value"),
        ({"leader": "leader", "follower": "follower", "feedback": 1.01}, "invalid_value"),
        ({"leader": "leader", "follower": "follower", "feedback": np.nan}, "not_finite"),
        ({"leader": "leader", "follower": "follower", "scale": 0.0}, "invalid_value"),
    ],
)
def test_a_bad_request_leaves_the_coupling_as_it_is(rig, arguments, code):
    rig.couple(0.5)
    with pytest.raises(ControlError) as refusal:
        rig.teleoperate(**arguments)
    rig.step()
    assert (refusal.value.code, coupling(rig).feedback) == (code, 0.5)


def test_unlike_arms_need_a_scale():
    rig = Rig(pair_of("yam", "openarm"), "exact", "sim")
    with pytest.raises(Refused, match="Give a scale"):
        rig.teleoperate("leader", "follower")


@pytest.mark.parametrize("how", [{}, {"relative": True}, {"scale": 0.5}])
def test_a_request_for_the_same_pair_changes_only_what_it_names(rig, how):
    rig.couple(0.3, **how).clutch()
    rig.teleoperate("leader", "follower", 0.6)
    assert (coupling(rig).phase, coupling(rig).scale) == ("clutched", how.get("scale"))
    rig.teleoperate("leader", "follower", scale=0.4)
    assert (coupling(rig).phase, coupling(rig).feedback, coupling(rig).scale) == (
        "clutched",
        0.6,
        0.4,
    )


def test_the_asked_pose_is_that_of_the_asked_joints_however_far_they_are(rig):
    press(rig.couple(0.0), (0, 1, 0), USUAL, 40.0)
    state = rig.follower.state()
    assert state.coupling.gap > 0.2
    assert state.asked_pose.distance_to(rig.follower.model.pose(state.q_asked)) < 1e-9


def test_roles_can_be_swapped_at_once(rig):
    rig.couple(0.3).teleoperate("follower", "leader")
    assert top_speed(rig, 0.5) < 0.05
    assert (modes(rig), coupling(rig).leader) == (["joint", "freedrive"], "follower")


def test_the_clutch_holds_the_follower_and_letting_it_out_approaches_again(rig):
    rig.couple(1.0).clutch()
    held = rig.follower.q
    hand = carry(rig, (0.0, 0.1, 0.0))
    assert_allclose(rig.follower.q, held, atol=0.002)
    assert np.linalg.norm(hand.forces[-1]) < 3.0
    assert coupling(rig).gap == pytest.approx(np.abs(rig.gaps()).max(), abs=0.005)
    rig.leader.clutch(False)
    assert top_speed(rig, 2.5, rig.follower.joints) < 0.35
    assert_allclose(rig.gaps(), 0.0, atol=0.005)


def test_the_clutch_stays_in_while_the_leader_is_far(rig):
    rig.couple(0.3).clutch()
    carry(rig, (-0.25, 0.35, 0.0), 2.0)
    with pytest.raises(Refused, match="Bring it nearer"):
        rig.clutch(False)
    assert coupling(rig).phase == "clutched"


def test_a_clutch_or_a_drag_needs_a_coupling(rig):
    for send in rig.clutch, lambda: rig.leader.drag(Pose()):
        with pytest.raises(Refused, match="teleoperate first"):
            send()
    with pytest.raises(Refused, match="Only a leader"):
        rig.couple(0.3).follower.drag(Pose())


ENDINGS = {
    "stop": lambda rig: rig.stop(),
    "the client dies": lambda rig: rig.end_lease(),
    "shutdown": lambda rig: rig._request(Shutdown(hold_s=5.0)),
    "the leader's drive is silent": lambda rig: rig.driver.faults.silence("leader_joint6"),
    "the follower's drive trips": lambda rig: rig.driver.faults.trip("follower_joint6"),
    "the loop stalls": lambda rig: rig.stall(40),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_both_hold_after_any_ending_in_mid_swing(ending):
    rig = yams("rough", "emulated").couple(0.3)
    hand = Hand(rig.leader, USUAL)
    hand.follow(lambda t: np.array([0.0, 0.1, 0.0]) * eased(t, 0.8))
    rig.sleep(0.4)
    ENDINGS[ending](rig)
    there = rig.follower.true_pose()
    rig.sleep(0.3)
    hand.let_go()
    rig.sleep(1.5)
    assert coupling(rig) is coupling(rig, "leader") is None
    assert {*modes(rig)} <= {"hold", "fault"}
    assert rig.follower.true_pose().distance_to(there) < 0.04
    assert top_speed(rig, 0.3) < 0.03


@pytest.mark.parametrize("name", ["leader", "follower"])
def test_a_motion_command_to_either_ends_it_and_the_other_holds(rig, name):
    moved, other = (rig.leader, rig.follower)[:: 1 if name == "leader" else -1]
    rig.couple(0.3)
    held = other.q
    moved.move_joints(moved.q + 0.2 * np.eye(6)[0])
    assert (coupling(rig), modes(rig)) == (None, ["hold", "hold"])
    assert_allclose(other.q, held, atol=0.003)


def test_a_stop_against_a_wall_does_not_press_harder(rig):
    pressed, _ = press(rig.couple(1.0), (0, 1, 0), USUAL, 7.0)
    rig.stop()
    rig.sleep(1.0)
    assert pressed.contact_n > 3.0
    assert np.linalg.norm(rig.follower.tool.contact_force) < pressed.contact_n + 1.0


def test_a_coupled_arm_keeps_its_tool_and_its_gripper_obeys_the_leaders(rig):
    rig.couple(0.3)
    for send in lambda: rig.leader.set_tool(Pose()), lambda: rig.follower.gripper(0.01):
        with pytest.raises(Refused, match="stop and enable first"):
            send()
    for width in 0.08, 0.02:
        rig.leader.gripper(width)
        rig.sleep(2.0)
        follower = rig.follower.state()
        assert_allclose([follower.gripper.width, follower.asked_width], width, atol=0.001)


def test_two_pairs_are_coupled_and_clutched_apart():
    robot = at_home(YAM_GELLO.with_name("openarm_teleop.toml"))
    for side in "left", "right":
        robot.teleoperate(f"{side}_leader", f"{side}_follower")
    robot.group("left_leader").clutch()
    before = robot.state()
    for _ in range(50):
        for name in "left_leader", "right_leader":
            robot.group(name).drag(Pose(position=(0.0, 0.0, 0.05)) @ before.group(name).pose)
        robot.sleep(0.02)
    risen = {
        name: own.pose.position[2] - before.group(name).pose.position[2]
        for name, own in robot.state().groups.items()
    }
    assert risen.pop("left_follower") == pytest.approx(0.0, abs=0.002)
    assert_allclose([*risen.values()], 0.05, atol=0.015)


def test_a_coupled_run_replays_and_is_restored_bit_for_bit(tmp_path):
    def drag(robot):
        for _ in range(10):
            robot.group("leader").drag(Pose(position=(0.0, 0.03, 0.0)) @ start)
            robot.sleep(0.02)
        return robot.state().q.tolist()

    with at_home("yam_teleop", record=tmp_path / "run.mcap") as robot:
        start = robot.state().group("leader").pose
        robot.teleoperate("leader", "follower")
        recorded = drag(robot)
    assert replay(tmp_path / "run.mcap").identical
    robot = at_home("yam_teleop")
    robot.teleoperate("leader", "follower")
    snapshot = robot.snapshot()
    assert drag(robot) == recorded
    robot.stop()
    robot.restore(snapshot)
    assert drag(robot) == recorded
