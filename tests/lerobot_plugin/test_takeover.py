"""Leaders and policies take turns, called in the order of LeRobot 0.6.1's own loops."""

import math

import numpy as np
import pytest

from controlsvc import Pose
from controlsvc.errors import InvalidInput
from controlsvc.testing import Lockstep
from controlsvc_lerobot.leading import LeaderOptions, find_pairs
from controlsvc_lerobot.naming import Naming, NamingOptions
from tests.lerobot_plugin.loops import Motion, positions, run, station_of, turned
from tests.runtime.truth import holding
from tests.service.live import ROOT, fails_with

EXAMPLES = ROOT / "examples/robots"
LEADER, FOLLOWER = slice(0, 6), slice(-6, None)


@pytest.fixture
def robot():
    return holding("yam_teleop", "emulated")


@pytest.fixture
def gello():
    return holding(str(EXAMPLES / "yam_gello.toml"), "emulated")


def lead(robot, station, seconds, hand=lambda time: None):
    """The loop of lerobot-record, and of a correction. Returns the last action."""
    actions = []

    def frame(time):
        station.observe()
        actions.append(station.leaders_action())
        station.act(actions[-1])
        hand(time)

    run(robot, seconds, frame)
    return actions[-1]


def dragging(robot, sideways):
    leader = robot.group("leader")
    start = leader.state().pose
    return lambda time: leader.drag(Pose(position=[0, sideways * min(time, 1.0), 0]) @ start)


def run_policy(robot, station, degrees):
    """It turns joint 1 in 1.5 s, from where it finds it. Returns the last action."""
    start = positions(station)

    def frame(time):
        share = (1 - math.cos(math.pi * min(time / 1.5, 1.0))) / 2
        station.act(turned(start, joint_1=degrees * share))

    run(robot, 1.7, frame)
    return turned(start, joint_1=degrees)


def pause(robot, station, last):
    """As LeRobot's `teleop_smooth_move_to`, and then the frames of a pause."""
    station.hold_leaders()
    start = station.leaders_action()

    def frame(time):
        station.drive_leaders({key: x + (last[key] - x) * time / 2 for key, x in start.items()})

    run(robot, 2.0 + 1 / 30, frame)
    run(robot, 0.3, lambda _: station.act(last))


def coupling_of(robot):
    return robot.state().group("follower").coupling


def test_the_daemon_couples_and_actions_neither_fight_nor_end_it(robot):
    station = station_of(robot, leaders=True, feedback=0.6)
    lead(robot, station, 0.1)
    requests = robot.state().last_request
    robot.driver.inputs["leader_handle"].trigger = 0.75
    action = lead(robot, station, 2.0, dragging(robot, 0.1))
    assert robot.state().last_request == requests + 60  # the hand's alone
    assert (coupling_of(robot).phase, coupling_of(robot).feedback) == ("coupled", 0.6)
    assert robot.plant.q[0] > 0.15
    assert np.radians(list(action.values())[:6]) == pytest.approx(robot.plant.q[LEADER], abs=0.005)
    assert robot.plant.q[FOLLOWER] == pytest.approx(robot.plant.q[LEADER], abs=0.01)
    assert action["gripper.pos"] == pytest.approx(25, abs=1)


def test_asking_the_leader_moves_no_follower(gello):
    station, motion = station_of(gello, leaders=True), Motion(gello)
    gello.driver.inputs["gello"].q[0] = 0.5
    run(gello, 0.5, lambda _: station.leaders_action())
    assert station.leaders_action()["joint_1.pos"] == pytest.approx(math.degrees(0.5), abs=0.2)
    assert motion.travel < 0.002


def test_the_first_frame_waits_for_the_approach_and_a_large_gap_is_refused(gello):
    station, motion = station_of(gello, leaders=True), Motion(gello)
    leader = gello.driver.inputs["gello"]
    leader.q[0] = 1.0
    gello.sleep(0.3)
    with fails_with("gap_too_large"):
        lead(gello, station, 0.1)
    assert motion.travel < 0.002
    leader.q[0] = 0.5
    gello.sleep(0.3)
    station.act(station.leaders_action())
    assert gello.plant.q[0] == pytest.approx(0.5, abs=0.05)


def test_a_powered_leader_takes_over_and_hands_back_without_a_jump(robot):
    station = station_of(robot, leaders=True)
    last, leader = run_policy(robot, station, 40), Motion(robot, LEADER)
    pause(robot, station, last)
    assert robot.plant.q[LEADER] == pytest.approx(robot.plant.q[FOLLOWER], abs=0.01)
    assert leader.speed < 0.6

    taking_over = Motion(robot, FOLLOWER)
    station.free_leaders()
    lead(robot, station, 0.5)  # with no hand on it yet
    print(f"taking over: {1000 * taking_over.travel:.1f} mrad")
    assert taking_over.travel < 0.01
    last = lead(robot, station, 1.5, dragging(robot, -0.1))
    assert taking_over.travel > 0.1

    handing_back = Motion(robot, FOLLOWER)
    station.hold_leaders()
    robot.sleep(2.0)  # LeRobot saves the correction
    assert coupling_of(robot) is None
    run(robot, 0.3, lambda _: station.act(last))
    station.free_leaders()
    let_go = Motion(robot, LEADER)
    run_policy(robot, station, 0)
    assert let_go.travel < 0.01
    print(f"handing back: {1000 * handing_back.travel:.1f} mrad")
    assert handing_back.travel < 0.01


def test_a_gello_takes_over_from_wherever_it_lies(gello):
    station, leader = station_of(gello, leaders=True), gello.driver.inputs["gello"]
    pause(gello, station, run_policy(gello, station, 60))
    taking_over = Motion(gello)
    station.free_leaders()
    lead(gello, station, 0.5)
    print(f"taking over: {1000 * taking_over.travel:.1f} mrad")
    assert taking_over.travel < 0.005

    last = lead(gello, station, 1.5, lambda time: leader.q.put(0, -0.2 * min(time, 1.0)))
    assert gello.plant.q[0] == pytest.approx(math.radians(60) - 0.2, abs=0.01)
    assert last["joint_1.pos"] == pytest.approx(60 - math.degrees(0.2), abs=0.5)

    handing_back = Motion(gello)
    station.hold_leaders()
    run(gello, 1.0, lambda time: leader.q.put(0, -0.2 - 0.5 * time))  # it is put down
    run(gello, 0.3, lambda _: station.act(last))
    run_policy(gello, station, 0)
    print(f"handing back: {1000 * handing_back.travel:.1f} mrad")
    assert handing_back.travel < 0.01


@pytest.mark.parametrize(
    ("name", "device"), [("yam_teleop", "leader_handle"), (EXAMPLES / "yam_gello.toml", "gello")]
)
def test_what_the_policy_holds_is_kept_until_the_trigger_has_taken_it(name, device):
    robot = holding(str(name), "sim", "exact")
    station, gripper = station_of(robot, leaders=True), robot.driver.grippers[-1]
    gripper.object_width, grasp = 0.04, positions(station) | {"gripper.pos": 30.0}
    run(robot, 0.8, lambda _: station.act(grasp))
    forces = []
    robot.on_tick.append(lambda: forces.append(gripper.force))
    pause(robot, station, grasp)
    for _ in range(2):  # a correction, and a pause after it
        station.free_leaders()
        last = lead(robot, station, 0.5)
        assert last["gripper.pos"] == pytest.approx(30)  # the dataset gets no opening either
        station.hold_leaders()
        run(robot, 0.2, lambda _, last=last: station.act(last))
    station.free_leaders()
    lead(robot, station, 0.1)
    robot.inputs[device].trigger = 1.0
    assert lead(robot, station, 0.3)["gripper.pos"] == pytest.approx(0, abs=1)
    assert min(forces) > 0
    robot.inputs[device].trigger = 0.0
    lead(robot, station, 0.8)
    assert gripper.width == pytest.approx(0.096, abs=0.001)


def test_a_mirroring_leader_is_ready_at_any_moment(robot):
    station = station_of(robot, leaders=True, mirror=True)
    run_policy(robot, station, 30)
    assert robot.plant.q[0] == pytest.approx(math.radians(30), abs=0.01)
    taking_over = Motion(robot, FOLLOWER)
    lead(robot, station, 0.5)  # with no hand on it yet
    print(f"taking over: {1000 * taking_over.travel:.1f} mrad")
    assert (coupling_of(robot).phase, taking_over.travel < 0.01) == ("coupled", True)


def test_a_policy_that_disagrees_gets_the_arm_back_slowly(robot):
    station = station_of(robot, leaders=True)
    action = turned(lead(robot, station, 0.2), joint_1=-12)
    motion = Motion(robot, FOLLOWER)
    run(robot, 0.2, lambda _: station.act(action))
    assert coupling_of(robot) is None
    assert motion.travel == pytest.approx(math.radians(12), abs=0.01)
    assert motion.speed < 1.15 * math.radians(30)


def test_a_refused_action_leaves_the_leader_leading(robot):
    station = station_of(robot, leaders=True)
    with fails_with("gap_too_large"):
        station.act(turned(lead(robot, station, 0.2), joint_1=120))
    lead(robot, station, 0.1)
    assert coupling_of(robot).phase == "coupled"


def test_an_action_that_a_processor_has_changed_is_streamed(gello):
    station, leader = station_of(gello, leaders=True), gello.driver.inputs["gello"]

    def frame(time):
        leader.q[0] = 0.4 * min(time, 1.0)
        action = station.leaders_action()
        station.act(action | {"joint_1.pos": action["joint_1.pos"] / 2 + 0.01})

    run(gello, 1.5, frame)
    assert gello.plant.q[0] == pytest.approx(0.2, abs=0.01)


def test_a_silent_leader_is_raised(gello):
    station = station_of(gello, leaders=True)
    lead(gello, station, 0.2)
    gello.driver.inputs["gello"].silent = True
    with fails_with("faulted"):
        lead(gello, station, 0.5)


def test_a_coupling_that_ends_unasked_is_raised(robot):
    station = station_of(robot, leaders=True)
    lead(robot, station, 0.2)
    robot.end_lease()
    with fails_with("coupling_ended"):
        lead(robot, station, 0.1)


def test_two_pairs_are_found_by_their_names_and_both_follow():
    robot = holding(str(EXAMPLES / "openarm_teleop.toml"), "sim", "exact")
    naming = Naming(robot.describe(), NamingOptions())
    assert naming.action_keys[::8] == ["left_joint_1.pos", "right_joint_1.pos"]
    lead(robot, station_of(robot, leaders=True), 0.1)
    leaders = [robot.state().group(name).coupling.leader for name in naming.arms]
    assert leaders == ["left_leader", "right_leader"]


@pytest.mark.parametrize(
    ("name", "follower", "pairs"), [("yam", None, None), ("yam_teleop", "follower", {"a": "b"})]
)
def test_a_missing_leader_is_explained(name, follower, pairs):
    with pytest.raises(InvalidInput, match=r"--teleop\.pairs"):
        find_pairs(Lockstep(name), [follower], LeaderOptions(pairs=pairs))
