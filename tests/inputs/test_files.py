"""`[handle]`, `[leaders.NAME]` and `gripper = false`; and the robot files that use them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc.collision.probe import Probe
from controlsvc.errors import RobotFileError
from controlsvc.link.description import describe
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.hardware.selection import narrowed
from controlsvc_drivers.hardware.wiring import Wiring
from tests.drivers.arms import own_copy
from tests.inputs.files import (
    GELLO,
    OPENARM_TELEOP,
    SAMPLE,
    YAM_GELLO,
    lone_yam_with_gello,
    lone_yam_with_handle,
    two_yams_with_gellos,
)


def described(description):
    return [(i.name, i.group, i.joint_count, i.has_trigger) for i in description.inputs]


def test_the_sample_of_format_1_opens():
    robot = load_robot(SAMPLE)
    assert described(describe(robot)) == [
        ("taught_handle", "taught", 0, True),
        ("led_spare", "led", 6, False),
        ("gello", "led", 6, True),
    ]
    assert [each.group for each in robot.inputs] == [0, None, None]
    assert described(describe(robot).group("taught")) == [("taught_handle", "taught", 0, True)]
    assert [group.gripper is None for group in robot.groups] == [True, False]
    assert robot.groups[0].handle.travel_rad == 0.5
    assert [bus.bitrate for bus in Wiring(robot).leaders.values()] == [57_600, 1_000_000]


def test_a_robot_without_groups_has_inputs_too(tmp_path):
    assert described(describe(lone_yam_with_gello(tmp_path / "a"))) == [("gello", None, 6, True)]
    assert described(describe(lone_yam_with_handle(tmp_path / "b"))) == [("handle", None, 0, True)]


def test_one_group_takes_only_its_own_inputs_along(tmp_path):
    pair = two_yams_with_gellos(tmp_path)
    devices = {"left.gello": "/dev/a", "right.gello": "/dev/b"}
    right, devices = narrowed(pair, pair.groups[1:], devices)
    assert {name: bus.device for name, bus in Wiring(right, devices).leaders.items()} == {
        "right_gello": "/dev/b"
    }
    pair = load_robot("yam_teleop")
    wirings = [Wiring(narrowed(pair, (group,), {})[0]) for group in pair.groups]
    assert [list(wiring.handles) for wiring in wirings] == [["leader_arm"], []]


def test_gripper_false_drops_the_top_levels_gripper_too(tmp_path):
    path = tmp_path / "robot.toml"
    path.write_text(SAMPLE.read_text() + "[gripper]\nmax_force_n = 20\n")
    taught, led = load_robot(path).groups
    assert (taught.gripper, led.gripper.max_force_n) == (None, 20)


SIX_MORE = "".join(
    f'[leaders.g{n}]\ndevice = "/dev/{n}"\nfollower = "led"\nids = [1]\nsigns = [1]\n'
    "offsets_rad = [0]\n"
    for n in range(6)
)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gripper = false", "", "groups.taught.handle.*write gripper = false"),
        ("gripper = false", "gripper = true", "groups.taught.gripper = true"),
        ('follower = "led"', "", "leaders.gello.follower is missing.*taught, led"),
        ('follower = "led"', 'follower = "lead"', "Did you mean led"),
        ("[1, -1, -1, -1, 1, 1]", "[1, -1]", "leaders.gello.signs.*Give 6 values"),
        ("[1, -1, -1, -1, 1, 1]", "[1, -1, 0, 1, 1, 1]", r"leaders.gello.signs\[2\]"),
        ("[11, 12, 13, 14, 15, 16]", "[11]", "groups.led.leaders.spare.ids.*Give 6 values"),
        ("id = 7", "id = 6", "its own id"),
        ("1.5708, 3.14159]", "90, 3.14159]", r"offsets_rad\[4\] = 90"),
        ("open_rad = 0.4418", "open_rad = 25.3", "in radians"),
        ("open_rad = 0.4418", "open_rad = -0.5967", "apart"),
        ("1_000_000", "9600", "one of 57600"),
        ("[leaders.gello]", "[leaders.led]", "a name that no group"),
        ("[leaders.gello]", "[leaders.taught_handle]", "a name that no group"),
        ("[leaders.gello]", '[leaders."my gello"]', "lower-case letters"),
        ("[leaders.gello]", SIX_MORE + "[leaders.gello]", "9 leaders and handles, and at most 4"),
        ("by-id/example", "by-id/spare", "leaders.gello.device.*led_spare. is on this device"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_under_its_key(tmp_path, old, new, words):
    path = tmp_path / "robot.toml"
    path.write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(RobotFileError, match=f"(?s){words}"):
        Wiring(load_robot(path))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"joints.joint6.drive.id": 14}, "Drive 14 on its bus would take its frames for commands"),
        ({"joints.joint2.drive.id": 15}, "Drive 15"),
        ({"buses.arm.data_bitrate": 5_000_000}, "classic CAN"),
    ],
)
def test_a_handle_is_kept_from_drives_that_it_could_move(tmp_path, changes, words):
    with pytest.raises(RobotFileError, match=words):
        Wiring(lone_yam_with_handle(tmp_path, changes))


def test_a_leader_cannot_be_on_the_line_of_an_arms_servos(tmp_path):
    four = {key: GELLO[key][:4] for key in ("ids", "signs", "offsets_rad")}
    robot = own_copy("open_manipulator_x", tmp_path, {"leaders.gello": GELLO | four})
    with pytest.raises(RobotFileError, match=r"Bus .arm. is on this device too"):
        Wiring(robot)
    assert Wiring(robot, {"gello": "/dev/ttyUSB1"}).leaders["gello"].device == "/dev/ttyUSB1"


def test_the_handles_frames_count_in_the_bus_load():
    wiring = Wiring(load_robot("yam_teleop"))
    # The worst lengths of standard frames with 8, 2 and 6 bytes are 135, 75 and 115 bits.
    assert wiring.budget("leader_arm").cycle_s == pytest.approx((12 * 135 + 75 + 115) * 1e-6)
    assert wiring.budget("leader_arm").max_rate_hz > 250


@pytest.mark.parametrize("path", [YAM_GELLO, OPENARM_TELEOP], ids=lambda path: path.stem)
def test_an_example_goes_home_on_emulated_drives(path):
    robot = Lockstep(path, "emulated")
    assert robot.robot.warnings == ()
    robot.enable()
    robot.move_home(1.0)
    assert_allclose(robot.plant.q, robot.robot.per_joint("home"), atol=0.02)


def test_the_openarms_are_on_the_makers_buses_and_each_stands_two_are_kept_apart():
    robot, pair = load_robot(OPENARM_TELEOP), load_robot("openarm_bimanual")
    wiring = Wiring(robot)
    assert {name: chain.bus.device for name, chain in wiring.chains.items()} == {
        "right_leader_arm": "can0",
        "left_leader_arm": "can1",
        "right_follower_arm": "can2",
        "left_follower_arm": "can3",
    }
    probes, random = (Probe(robot), Probe(pair)), np.random.default_rng(0)
    lower, upper = pair.per_joint("lower"), pair.per_joint("upper")
    clashes = 0
    for _ in range(200):
        leaders, followers = random.uniform(lower, upper, (2, 14))
        q = np.concatenate([leaders[:7], followers[:7], leaders[7:], followers[7:]])
        least = min(probes[1].distances(each).min() for each in (leaders, followers))
        assert probes[0].distances(q).min() == pytest.approx(least, abs=1e-9)
        clashes += least < 0
    assert clashes > 10
