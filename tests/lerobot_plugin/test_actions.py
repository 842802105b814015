"""Keys, units and streams of the LeRobot plug-in, judged by the true plant."""

import math

import numpy as np
import pytest

from controlsvc import ControlError
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Surface
from controlsvc_lerobot.naming import Naming, NamingOptions
from tests.lerobot_plugin.loops import Motion, positions, run, station_of, turned
from tests.runtime.truth import holding
from tests.service.live import fails_with

YAM_KEYS = [f"joint_{i}.pos" for i in range(1, 7)] + ["gripper.pos"]


@pytest.fixture
def arm():
    return holding("yam", "emulated")


def test_two_openarms_have_the_keys_of_lerobots_own():
    options = NamingOptions(gripper_open=-60, use_velocity=True, use_external_torque=True)
    naming = Naming(Lockstep("openarm_bimanual").describe(), options)
    motors = [f"joint_{i}" for i in range(1, 8)] + ["gripper"]
    assert naming.action_keys == [f"{s}_{m}.pos" for s in ("left", "right") for m in motors]
    kinds = ["pos", "vel", "external_torque"]
    assert naming.observation_keys[:3] == [f"left_joint_1.{kind}" for kind in kinds]
    assert naming.arms["left"].action(np.zeros(7), 0.044)["left_gripper.pos"] == pytest.approx(-30)


@pytest.mark.parametrize(
    "options",
    [
        {"joint_names": ["a", "b"]},
        {"joint_names": list("aabcde")},
        {"joint_names": [*"abcde", "gripper"]},
        {"gripper_open": 0},
        {"groups": ["left"]},
        {"max_gap_deg": math.nan},
        {"approach_speed_deg_s": 0},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(ValueError, match=r"joint_names|gripper_open|group|max_gap_deg"):
        station_of(Lockstep("yam"), **options)


def test_an_action_is_in_degrees_and_percent_and_moves_its_own_arm():
    robot = holding("yam_bimanual", "sim", "exact")
    station, expected = station_of(robot), robot.plant.q + math.radians(10) * np.eye(12)[6]
    action = turned(positions(station), right_joint_1=10) | {"left_gripper.pos": 25}
    run(robot, 1.5, lambda _: station.act(action))
    assert robot.plant.q == pytest.approx(expected, abs=0.003)
    assert robot.state().group("left").gripper.width == pytest.approx(0.024, abs=0.001)
    assert station.observe() == pytest.approx(action, abs=1.0)


def test_a_leader_with_five_joints_leaves_the_sixth_where_it_is(arm):
    names = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "_", "wrist_roll"]
    station, expected = station_of(arm, joint_names=names), arm.plant.q + 0.2 * np.eye(6)[5]
    action = turned(positions(station), wrist_roll=math.degrees(0.2))
    run(arm, 1.0, lambda _: station.act(action))
    assert len(action) == 6
    assert arm.plant.q == pytest.approx(expected, abs=0.01)


def test_steps_30_times_a_second_become_a_smooth_motion(arm):
    station = station_of(arm)
    start, q = positions(station), arm.plant.q[0]
    seen = arm.watch(lambda: (arm.now(), arm.plant.q[0], arm.plant.qd[0]))
    began = arm.now()
    run(arm, 2.0, lambda t: station.act(turned(start, joint_1=15 * (1 - math.cos(math.pi * t)))))
    time, true_q, true_qd = np.array(seen)[25:].T
    phase, amplitude = math.pi * (time - began - 1 / 30), math.radians(15)
    assert true_q - q == pytest.approx(amplitude * (1 - np.cos(phase)), abs=0.01)
    assert true_qd == pytest.approx(amplitude * math.pi * np.sin(phase), abs=0.2)


@pytest.mark.parametrize("streamed_before", [0.0, 0.3])
def test_a_distant_action_is_approached_slowly(arm, streamed_before):
    station, q = station_of(arm), arm.plant.q[0]
    start = positions(station)
    run(arm, streamed_before, lambda _: station.act(start))
    motion = Motion(arm)
    station.act(turned(start, joint_1=40))
    assert arm.plant.q[0] - q == pytest.approx(math.radians(40), abs=0.005)
    assert motion.speed < 1.15 * math.radians(30)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda a: a | {"joint_2.pos": math.nan}, "joint_2.pos must be one finite number"),
        (lambda a: a | {"gripper.pos": None}, "gripper.pos must be one finite number"),
        (lambda a: a | {"joint_2.pos": np.zeros(2)}, "joint_2.pos must be one finite number"),
        (lambda a: {"delta_x": 1.0}, "lacks .*joint_1.pos.* unknown .*delta_x"),
        (lambda a: a | {"joint_7.pos": 0.0}, "unknown .*joint_7.pos"),
        (lambda a: {key: math.radians(value) for key, value in a.items()}, "in radians"),
        (lambda a: a | {"joint_3.pos": 2048}, "joint_3.pos is 2048, far beyond"),
        (lambda a: a | {"gripper.pos": -60}, "gripper_open"),
        (lambda a: turned(a, joint_1=100), "joint_1.pos is 100° from where the arm is"),
    ],
)
def test_a_bad_action_is_named_and_moves_nothing(spoil, complaint):
    arm = holding("yam", "sim", "exact")
    station, motion = station_of(arm), Motion(arm)
    action, requests = turned(positions(station), joint_5=0.5), arm.state().last_request
    assert list(action) == YAM_KEYS
    with pytest.raises(ControlError, match=complaint):
        station.act(spoil(action))
    arm.sleep(0.2)
    assert (arm.state().last_request, motion.travel < 1e-3) == (requests, True)


def test_a_bad_action_for_one_arm_does_not_move_the_other():
    robot = holding("yam_bimanual", "sim", "exact")
    station, motion = station_of(robot), Motion(robot)
    with fails_with("gap_too_large"):
        station.act(turned(positions(station), left_joint_1=0.5, right_joint_1=100))
    robot.sleep(0.2)
    assert motion.travel < 1e-3


def test_an_action_just_beyond_a_limit_is_returned_as_limited(arm):
    station = station_of(arm, approach_speed_deg_s=120, max_gap_deg=180)
    upper = math.degrees(arm.describe().joint_limits.upper[5])
    sent = station.act(positions(station) | {"joint_6.pos": upper + 5, "gripper.pos": 104})
    assert (sent["joint_6.pos"], sent["gripper.pos"]) == pytest.approx((upper, 100))


def test_an_approach_that_meets_an_obstacle_gives_up(arm):
    station, tool = station_of(arm), arm.true_pose().position
    arm.plant.surfaces = [Surface(point=(0, tool[1] + 0.02, 0), normal=(0, -1, 0))]
    with fails_with("blocked"):
        station.act(turned(positions(station), joint_1=60))


@pytest.mark.parametrize("ending", ["dies", "hangs"])
def test_the_arm_holds_when_the_actions_cease(arm, ending):
    station = station_of(arm)
    start = positions(station)
    run(arm, 0.5, lambda t: station.act(turned(start, joint_1=30 * t)))
    if ending == "dies":
        arm.end_lease()
    motion = Motion(arm)
    arm.sleep(1.5)
    assert (arm.state().mode, motion.travel < 0.06) == ("hold", True)


@pytest.mark.parametrize("code", ["faulted", "stopped"])
def test_a_fault_or_a_stop_is_raised_and_not_recorded_through(arm, code):
    station = station_of(arm)
    start = positions(station)
    run(arm, 0.3, lambda t: station.act(turned(start, joint_1=30 * t)))
    arm.stall(500) if code == "faulted" else arm.stop()
    for call in (station.observe, lambda: station.act(start)):
        with fails_with(code):
            call()
