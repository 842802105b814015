"""`controlsvc gripper`: against a real daemon, and in lockstep where the fingers meet trouble."""

from contextlib import nullcontext

import pytest

from controlsvc import Client
from controlsvc.cli import gripper as command
from controlsvc.testing import Lockstep
from tests.cli.shell import controlsvc
from tests.service.live import running


@pytest.fixture
def connect(monkeypatch):
    """Makes an enabled lockstep robot, which the command takes for its daemon."""

    def connect(*arguments):
        robot = Lockstep(*arguments)
        robot.takeovers = []
        robot.take_control = lambda force: robot.takeovers.append(force)
        monkeypatch.setattr(command, "Client", lambda *_, **__: nullcontext(robot))
        robot.enable()
        return robot

    return connect


def test_a_daemons_gripper_moves_once_enabled_and_free(tmp_path, monkeypatch):
    with running(tmp_path, "panda") as daemon, Client(daemon.endpoint) as arm:
        monkeypatch.setenv("CONTROLSVC_ENDPOINT", daemon.endpoint)
        error = controlsvc("gripper", "close", status=4).err
        assert error.startswith("wrong_mode")
        assert "enable" in error
        arm.enable()
        assert "--take-over" in controlsvc("gripper", "close", status=4).err
        words = controlsvc("gripper", 0.06, "--take-over").words
        assert "Arrived. The fingers are 0.0600 m apart, with a force of 0.0 N." in words
        assert controlsvc("gripper", "open", "--json").json["gripper"]["width"] == 0.08
        controlsvc("stop")
        error = controlsvc("gripper", "close", status=4).err
        assert error.startswith("stopped")
        assert "enable" in error


@pytest.mark.parametrize("robot", ["yam", "openarm", "open_manipulator_x"])
def test_the_fingers_stop_on_an_object_and_keep_their_grip(connect, robot):
    arm = connect(robot, "emulated")
    fingers = arm.driver.rig.fingers
    assert "Arrived" in controlsvc("gripper", "open").out
    assert fingers.width == pytest.approx(arm.describe().gripper.max_width_m, abs=0.002)
    fingers.obstacle_width = 0.05
    words = controlsvc("gripper", "close", "--force", 8).words
    assert "Stopped on something. The fingers are 0.05" in words
    arm.end_lease()
    arm.sleep(1.5)
    assert (fingers.width, fingers.force) == pytest.approx((0.05, 8.0), rel=0.05)


@pytest.mark.parametrize(("word", "width"), [("close", 0.0), ("0.03", 0.03)])
def test_it_waits_for_a_gripper_that_first_looks_for_its_closed_position(connect, word, width):
    fingers = connect("yam", "emulated").driver.rig.fingers
    fingers.width = 0.04
    state = controlsvc("gripper", word, "--json").json
    assert [fingers.width, state["gripper"]["width"]] == pytest.approx([width] * 2, abs=0.001)


def test_it_moves_only_the_group_that_is_named(connect):
    robot = connect("yam_bimanual")
    assert "--group" in controlsvc("gripper", "close", status=2).err
    assert "unknown_group" in controlsvc("gripper", "close", "--group=lfet", status=2).err
    assert not robot.takeovers
    state = controlsvc("gripper", 0.05, "--group=right", "--force=1e9", "--json").json
    assert state["gripper"]["width"] == 0.05
    assert [each.width for each in robot.driver.grippers] == [0.096, 0.05]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nan", "not_finite"),
        ("inf", "not_finite"),
        ("-0.01", "in metres"),
        ("shut", "not open, close or a width"),
        ("0,03", "decimal point"),
        ("30", "for 30 mm, give 0.03"),
        ("0.076", "0.02 to 0.075 m"),
        ("0", "open or close"),
        ("close --force 0", "above 0"),
        ("close --force -5", "above 0"),
        ("close --force nan", "not_finite"),
    ],
)
def test_bad_input_is_refused_before_control_is_taken(connect, arguments, words):
    arm = connect("open_manipulator_x")
    assert words in controlsvc("gripper", *arguments.split(), "--take-over", status=2).err
    arm.sleep(0.1)
    assert (arm.takeovers, arm.state().gripper.width) == ([], 0.075)


def test_a_robot_without_a_gripper_is_told_so(connect):
    arm = connect("puma560")
    assert controlsvc("gripper", "open", status=4).err.startswith("no_gripper")
    assert not arm.takeovers


def test_a_grippers_error_fails_the_command_until_it_is_cleared(connect):
    arm = connect("openarm", "emulated")
    faults, soon = arm.driver.faults, arm.state().tick + 20
    arm.on_tick.append(lambda: arm.state().tick == soon and faults.silence("gripper"))
    for _ in range(2):  # under way, and from the start
        error = controlsvc("gripper", "open", status=1).err
        assert "gripper_error" in error
        assert "clear-fault" in error
    assert len(arm.takeovers) == 1
    faults.mend()
    arm.clear_fault()
    arm.sleep(0.5)
    assert "Arrived" in controlsvc("gripper", "open").out


def test_a_fault_of_the_arm_ends_the_wait(connect):
    arm = connect("openarm", "emulated")
    arm.driver.faults.silence("joint3")
    assert "faulted: The arm faulted. drive_silent" in controlsvc("gripper", "open", status=1).err


def test_fingers_that_never_rest_time_out_and_slack_ones_fail(connect):
    arm = connect("yam")
    fingers = arm.driver.grippers[0]
    fingers.move = lambda *_: None
    assert "exert no force" in controlsvc("gripper", "close", status=1).err
    arm.on_tick.append(lambda: setattr(fingers, "width", arm.now() % 1 / 20))
    assert "timed_out" in controlsvc("gripper", "close", status=1).err
