"""Commands from ROS, as `rosbags` codes them, against the real controller on a virtual clock."""

import logging
import math

import msgspec
import numpy as np
import pytest

from controlsvc import Pose
from controlsvc.errors import Refused
from controlsvc.protocol.description import RobotModel
from controlsvc.ros.commands import Commander
from controlsvc.ros.node import Received
from controlsvc.ros.refusals import Refusals
from controlsvc.ros.robot import RosRobot
from controlsvc.testing import Lockstep
from tests.ros import peer as ros

JOINTS, TRAJECTORY = "robot_joint_commands", "joint_trajectory"
NAMES = [f"joint{i}" for i in range(1, 7)]
NOW = 1_800_000_000


@pytest.fixture(autouse=True)
def ros_time_stands_still(monkeypatch):
    monkeypatch.setattr(ros, "time_ns", lambda: NOW * 10**9)


class Leased(Lockstep):
    held = False

    def take_control(self):
        self.held = True

    def release(self):
        self.held = False
        self.end_lease()


class Codes(list):
    def add(self, topic, error):
        self.append(error.code)


def ros_robot(arm, frame_prefix=""):
    shapes = msgspec.to_builtins(arm.robot.settings.shapes.links)
    model = RobotModel(urdf=arm.robot.urdf, source="", armature=(), shapes=shapes)
    return RosRobot(arm.describe(), model, frame_prefix)


class Rig:
    def __init__(self, robot):
        self.arm = arm = Leased(robot)
        arm.enable()
        arm.move_home()
        self.home, self.start, self.refused = arm.plant.q.copy(), arm.state(), Codes()
        self.commander = Commander(arm, ros_robot(arm), self.refused)

    def send(self, *messages, sent_ago=0.0):
        """One step of 20 ms. Each message is its topic, itself, and perhaps its publisher."""
        batch = []
        for topic, message, *publisher in messages:
            decoded = self.commander.topics[topic].deserialize(ros.encoded(message))
            batch.append(Received(topic, decoded, sum(publisher), NOW - sent_ago, NOW))
        self.commander.step(self.commander.state(), batch)
        self.arm.sleep(0.02)

    def stream(self, seconds, *messages):
        for _ in range(round(seconds / 0.02)):
            self.send(*messages)

    def moved(self):
        """[rad] that each true joint is from home."""
        return self.arm.plant.q - self.home

    def shift(self):
        return self.arm.state().pose.position - self.start.pose.position


@pytest.fixture
def yam():
    return Rig("yam")


@pytest.fixture
def pair():
    return Rig("yam_bimanual")


def at_tool(rig, offset=(0, 0, 0), frame="base", **options):
    pose = rig.start.pose
    return ros.pose(frame, pose.position + offset, pose.quat_xyzw, **options)


BAD = {
    "no names": ("bad_joints", lambda r: (JOINTS, ros.joint_state([], []))),
    "unknown": ("bad_joints", lambda r: (JOINTS, ros.joint_state([*NAMES, "x"], [*r.home, 0]))),
    "twice": ("bad_joints", lambda r: (JOINTS, ros.joint_state([*NAMES, "joint1"], [*r.home, 0]))),
    "partial": ("bad_joints", lambda r: (JOINTS, ros.joint_state(NAMES[:5], r.home[:5] + 0.05))),
    "no positions": ("wrong_length", lambda r: (JOINTS, ros.joint_state(NAMES, []))),
    "NaN": ("not_finite", lambda r: (JOINTS, ros.joint_state(NAMES, [*r.home[:5], math.nan]))),
    "initial zeros": ("wrong_start", lambda r: (JOINTS, ros.joint_state(NAMES, [0] * 6))),
    "just too far": ("wrong_start", lambda r: (JOINTS, ros.joint_state(NAMES, r.home + 0.11))),
    "old": ("bad_time", lambda r: (JOINTS, ros.joint_state(NAMES, r.home + 0.05, age=0.55))),
    "early": ("bad_time", lambda r: (JOINTS, ros.joint_state(NAMES, r.home + 0.05, age=-0.55))),
    "gripper in rad": (
        "outside_limits",
        lambda r: (JOINTS, ros.joint_state([*NAMES, "gripper"], [*(r.home + 0.05), 0.8])),
    ),
    "two widths": (
        "bad_joints",
        lambda r: (JOINTS, ros.joint_state(["tool_finger1_joint", "gripper"], [0.04, 0.01])),
    ),
    "twist in mm/s": ("too_fast", lambda r: ("target_twist", ros.twist("base", [0, 0, 50]))),
    "twist in deg/s": (
        "too_fast",
        lambda r: ("target_twist", ros.twist("base", [0, 0, 0], [0, 0, 10])),
    ),
    "distant pose": ("wrong_start", lambda r: ("target_pose", at_tool(r, [0, 0, 0.055]))),
    "turned pose": (
        "wrong_start",
        lambda r: ("target_pose", ros.pose("base", r.start.pose.position, [0, 0, 0, 1])),
    ),
    "no quaternion": (
        "bad_quaternion",
        lambda r: ("target_pose", ros.pose("base", r.start.pose.position, [0, 0, 0, 0])),
    ),
    "NaN pose": ("not_finite", lambda r: ("target_pose", at_tool(r, [0, 0, math.nan]))),
    "old pose": ("bad_time", lambda r: ("target_pose", at_tool(r, [0, 0, 0.03], age=3))),
    "no frame": ("wrong_frame", lambda r: ("target_pose", at_tool(r, [0, 0, 0.03], ""))),
    "moving frame": ("wrong_frame", lambda r: ("target_pose", at_tool(r, [0, 0, 0.03], "tool"))),
    "twist's frame": ("wrong_frame", lambda r: ("target_twist", ros.twist("map", [0, 0, 0.1]))),
    "old twist": ("bad_time", lambda r: ("target_twist", ros.twist("base", [0, 0, 0.1], age=1))),
    "endless twist": ("not_finite", lambda r: ("target_twist", ros.twist("base", [math.inf] * 3))),
    "old path": ("bad_time", lambda r: path([2], [r.home + 0.1], age=1)),
    "path for later": ("bad_time", lambda r: path([2], [r.home + 0.1], age=-2.1)),
    "distant path": ("wrong_start", lambda r: path([0, 2], [r.home + 0.1, r.home])),
    "hasty path": ("too_fast", lambda r: path([0.1], [r.home + 0.5])),
    "backward path": ("invalid_value", lambda r: path([2, 1], [r.home + 0.1, r.home])),
    "timeless path": ("wrong_length", lambda r: path([0], [r.home + 0.1])),
    "ragged path": ("wrong_length", lambda r: path([1, 2], [r.home + 0.1, r.home[:5]])),
    "some speeds": ("wrong_length", lambda r: path([1, 2], [r.home + 0.1] * 2, [[0] * 6, []])),
    "NaN path": ("not_finite", lambda r: path([1, 2], [r.home + 0.1, r.home * math.nan])),
    "gripper path": (
        "bad_joints",
        lambda r: (TRAJECTORY, ros.trajectory([*NAMES, "gripper"], [2], [[*(r.home + 0.1), 0]])),
    ),
}


def path(*columns, **options):
    return TRAJECTORY, ros.trajectory(NAMES, *columns, **options)


def test_a_bad_command_is_refused_with_its_code_and_nothing_moves(yam):
    for name, (code, make) in BAD.items():
        yam.refused.clear()
        yam.stream(0.2, make(yam))
        assert yam.refused == [code] * 10, name
        assert abs(yam.moved()).max() < 1e-3, name


def test_a_command_without_a_stamp_is_as_old_as_its_sending(yam):
    command = JOINTS, ros.joint_state(NAMES, yam.home + 0.05, age=None)
    yam.send(command, sent_ago=0.55)
    assert (yam.refused, yam.arm.held) == (["bad_time"], False)
    yam.send(command, sent_ago=0.45)
    assert (yam.refused, yam.arm.held) == (["bad_time"], True)


def test_joints_follow_by_name_and_after_a_silence_must_begin_near_again(yam):
    order, way = [3, 0, 5, 1, 4, 2], np.array([0.5, -0.1, 0.2, 0.3, -0.4, 0.6])

    def command(share):
        return JOINTS, ros.joint_state(np.take(NAMES, order), (yam.home + share * way)[order])

    for share in np.linspace(0.15, 1, 50):
        yam.send(command(share))
    yam.stream(0.5, command(1))
    assert yam.moved() == pytest.approx(way, abs=0.003)
    assert not yam.refused

    yam.stream(0.56)
    yam.stream(0.2, command(0))
    assert set(yam.refused) == {"wrong_start"}
    assert yam.moved() == pytest.approx(way, abs=0.003)


def test_a_stream_that_leaps_is_not_followed(yam):
    for near, far in (
        [(JOINTS, ros.joint_state(NAMES, q)) for q in (yam.home, np.zeros(6))],
        [("target_pose", at_tool(yam, [0, y, 0])) for y in (0, 0.26)],
    ):
        yam.refused.clear()
        yam.stream(0.2, near)
        yam.stream(1, far)
        assert yam.refused == ["wrong_start"] * 50
        assert abs(yam.moved()).max() < 1e-3


def test_a_publisher_that_dies_leaves_the_arm_holding_and_the_lease_free(yam):
    yam.stream(0.5, ("target_twist", ros.twist("base", [0, 0, 0.1])))
    last = yam.shift()[2]
    assert last > 0.03
    yam.stream(0.9)
    assert yam.arm.held
    yam.stream(0.2)
    assert (yam.arm.held, yam.arm.state().mode) == (False, "hold")
    assert yam.shift()[2] - last < 0.015


def test_a_lease_that_outlived_a_silent_daemon_is_let_go(yam):
    yam.send(("target_pose", at_tool(yam)))
    yam.commander.forget()
    assert yam.arm.held
    yam.stream(1.1)
    assert not yam.arm.held


def test_empty_trajectories_cannot_flood_the_log(yam, caplog):
    yam.stream(0.2, path([], []))
    yam.arm.disable(force=True)
    yam.stream(0.2, path([], []))
    assert len(caplog.messages) == 1


def test_one_source_has_the_arm_at_a_time_and_another_may_have_the_gripper(yam):
    first = "target_pose", at_tool(yam, [0, 0, 0.03]), 1
    second = "target_pose", at_tool(yam, [0, 0, -0.01]), 2
    fingers = JOINTS, ros.joint_state(["gripper"], [0.04]), 3
    yam.stream(1, first, second, (*path([2], [yam.home]), 4), fingers)
    assert yam.refused == ["other_source"] * 100
    assert yam.shift() == pytest.approx([0, 0, 0.03], abs=0.001)
    assert yam.arm.state().gripper.width == pytest.approx(0.04, abs=0.002)
    yam.stream(1.5, second)
    assert yam.shift() == pytest.approx([0, 0, -0.01], abs=0.001)


def test_of_setpoints_that_piled_up_only_the_newest_counts(yam):
    stale, fresh = (("target_pose", at_tool(yam, [0, 0, 0.02], age=age)) for age in (2, 0))
    yam.stream(0.6, stale, stale, fresh)
    assert not yam.refused
    assert yam.shift()[2] == pytest.approx(0.02, abs=0.001)


def test_setpoints_that_piled_up_under_different_names_keep_their_order(yam):
    first, last = ((JOINTS, ros.joint_state(["gripper"], [width])) for width in (0.01, 0.02))
    yam.send(first, (JOINTS, ros.joint_state([*NAMES, "gripper"], [*yam.home, 0.08])), last)
    yam.stream(1.5)
    assert yam.arm.state().gripper.width == pytest.approx(0.02, abs=0.002)


def test_a_setpoint_that_a_later_one_has_overtaken_is_refused(yam):
    for make in (
        lambda way, age: (JOINTS, ros.joint_state(NAMES, yam.home + 0.05 * way, age=age)),
        lambda way, age: ("target_pose", at_tool(yam, [0, 0, 0.03 * way], age=age)),
        lambda way, age: ("target_twist", ros.twist("base", [0, 0, 0.1 * way], age=age)),
    ):
        yam.refused.clear()
        yam.send(make(0, age=0))
        yam.send(make(1, age=0.01))
        yam.send(make(0, age=None))
        yam.stream(0.6)
        assert yam.refused == ["bad_time"]
        assert abs(yam.moved()).max() < 1e-3


def test_a_stream_that_was_too_fast_must_come_to_zero(yam):
    for speed in 0, 3, 1.5, 0.5, 0, 0.01:
        yam.send(("target_twist", ros.twist("base", [0, 0, speed])))
    assert yam.refused == ["too_fast", "wrong_start", "wrong_start"]


def test_a_lone_point_is_reached_on_time_from_its_stamp_and_nothing_cuts_in(yam):
    yam.send(path([2], [yam.home + 0.2], age=-1))
    yam.stream(0.9)
    assert abs(yam.moved()).max() < 0.002
    yam.stream(1.08, ("target_twist", ros.twist("base", [0, 0, 0.1])), path([1], [yam.home]))
    assert yam.moved() == pytest.approx([0.1] * 6, abs=0.01)
    assert set(yam.refused) == {"other_source"}
    assert yam.arm.held
    yam.stream(1.5)
    assert yam.moved() == pytest.approx([0.2] * 6, abs=0.002)
    assert not yam.arm.held


def test_a_trajectorys_velocities_go_with_their_names(yam):
    speeds = np.array([0.3, 0, 0, 0, 0, 0])
    qs, qds = [yam.home, yam.home], [speeds[::-1], np.zeros(6)]
    yam.send((TRAJECTORY, ros.trajectory(NAMES[::-1], [1, 2], np.fliplr(qs), qds)))
    yam.stream(0.98)
    assert yam.arm.plant.qd == pytest.approx(speeds, abs=0.04)


def test_an_empty_trajectory_from_anyone_stops_the_arm_until_a_person_enables_it(yam, caplog):
    yam.send(path([4], [yam.home + 0.3]))
    yam.stream(1)
    yam.send((*path([], [], age=100), 7))
    yam.stream(1, path([4], [yam.home]))
    assert 0.03 < yam.moved()[0] < 0.1
    assert (set(yam.refused), yam.arm.held) == ({"stopped"}, False)
    assert "The trajectory ended: stopped" in caplog.text


def test_after_a_fault_neither_a_held_joystick_nor_a_plan_that_ran_on_moves_the_arm(yam):
    joystick = "target_twist", ros.twist("base", [0, 0, 0.05]), 1
    yam.stream(0.3, joystick)
    yam.arm.stall(500)
    yam.stream(2, joystick)
    assert yam.arm.state().fault.code == "missed_ticks"
    assert (set(yam.refused), yam.arm.held) == ({"wrong_mode"}, False)

    yam.arm.clear_fault()
    yam.arm.enable()
    yam.arm.sleep(2)  # in which the bridge hears nothing
    yam.refused.clear()
    height = yam.shift()[2]
    yam.stream(1.5, joystick, (JOINTS, ros.joint_state(NAMES, yam.home + 0.3), 2))
    assert yam.refused == ["wrong_start"] * 150
    assert yam.shift()[2] == pytest.approx(height, abs=0.001)

    yam.send(("target_twist", ros.twist("base", [0, 0, 0]), 1))
    yam.stream(0.5, joystick)
    assert yam.shift()[2] > height + 0.01


def test_a_twist_in_the_tools_link_is_along_that_link_whatever_frame_is_controlled(yam):
    yam.arm.set_tool(Pose.from_rotation_vector(rotation_vector=[1.0, 0, 0]))
    yam.stream(0.5, ("target_twist", ros.twist("tool", [0, 0, -0.06])))
    direction = yam.shift() / np.linalg.norm(yam.shift())
    assert direction == pytest.approx(-yam.start.pose.rotation[:, 2], abs=0.02)


def test_a_finger_joint_of_the_urdf_commands_the_width(yam):
    names = [name for name in ros_robot(yam.arm).drawing.joint_names if "finger" in name]
    yam.stream(1.5, (JOINTS, ros.joint_state([*names, *NAMES], [0.03, 0.03, *yam.home])))
    assert yam.arm.state().gripper.width == pytest.approx(0.06, abs=0.002)
    yam.stream(1, (JOINTS, ros.joint_state([*names, "gripper"], [0.02, 0.02, 0.04])))
    assert yam.arm.state().gripper.width == pytest.approx(0.04, abs=0.002)


def test_two_arms_take_commands_apart_or_together(pair, caplog):
    caplog.set_level(logging.INFO)
    left, right = ([f"{side}_{name}" for name in NAMES] for side in ("left", "right"))
    tool = pair.start.group("right").pose
    in_own_base = tool.position + np.array([0, 0.305, 0.03])
    pair.send((TRAJECTORY, ros.trajectory(left, [1], [pair.home[:6] + 0.1])))
    pair.stream(
        1.5,
        ("right/target_pose", ros.pose("right_base", in_own_base, tool.quat_xyzw), 1),
        (JOINTS, ros.joint_state(["right_gripper"], [0.05]), 2),
    )
    state = pair.arm.state()
    assert not pair.refused
    assert pair.moved()[:6] == pytest.approx([0.1] * 6, abs=0.002)
    assert state.group("right").pose.position - tool.position == pytest.approx(
        [0, 0, 0.03], abs=0.001
    )
    assert state.group("right").gripper.width == pytest.approx(0.05, abs=0.002)
    assert state.group("left").gripper.width == pair.start.group("left").gripper.width

    both = TRAJECTORY, ros.trajectory(right + left, [1.5], [np.roll(pair.home, 6)])
    pair.send(both, (JOINTS, ros.joint_state([*left, right[0]], pair.arm.plant.q[:7])))
    assert sorted(pair.refused) == ["bad_joints", "other_source"]
    pair.stream(1.2)
    pair.send(both)
    pair.stream(2)
    assert abs(pair.moved()).max() < 0.002
    assert not pair.arm.held
    assert caplog.messages[1::2] == ["The trajectory ended: arrived"] * 2


def test_a_flood_of_refusals_makes_a_few_lines_that_count_them_all(caplog):
    now = 0.0
    refusals = Refusals(lambda: now)
    with caplog.at_level(logging.WARNING):
        for i in range(20_000):
            now = i / 1000
            if i < 12_000:
                refusals.add("target_pose", Refused(f"No\n{i}.", code="wrong_frame"))
            if i == 500:
                refusals.add("target_pose", Refused("Late.", code="bad_time"))
            refusals.flush()
    assert caplog.messages == [
        "Refused on target_pose: wrong_frame: No\\n0.",
        "Refused on target_pose: bad_time: Late.",
        "Refused 5000 more on target_pose: wrong_frame: No\\n5000.",
        "Refused 5000 more on target_pose: wrong_frame: No\\n10000.",
        "Refused 1999 more on target_pose: wrong_frame: No\\n11999.",
    ]


@pytest.mark.parametrize(("frame", "way"), [("odom", [1, 0]), ("base_body", [0, 1])])
def test_a_rolling_base_takes_a_twist_in_the_world_or_in_its_own_axes(frame, way):
    rig = Rig("yam_mobile")
    rig.arm.reset([0.0, 0.0, math.pi / 2, *rig.arm.describe().home[3:]])
    rig.stream(1.0, ("base/target_twist", ros.twist(frame, [0.2, 0, 0])))
    assert not rig.refused
    assert rig.arm.plant.base_velocity[:2] == pytest.approx(0.2 * np.array(way), abs=0.01)
