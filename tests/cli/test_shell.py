"""The shell commands, against one real daemon."""

import dataclasses
import json
import os
import pty
import signal
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from rich.console import Console

from controlsvc import Client, Pose
from controlsvc.cli._dashboard import dashboard
from controlsvc.client import session
from tests.cli.shell import controlsvc
from tests.manual import page
from tests.service.live import cause_fault, take_home, until

COMMAND = [sys.executable, "-m", "controlsvc"]


@pytest.fixture(autouse=True)
def arm(daemon, monkeypatch):
    """A client that watches an arm which holds at home, and which nobody controls."""
    monkeypatch.setenv("CONTROLSVC_ENDPOINT", daemon.endpoint)
    with Client(daemon.endpoint) as arm:
        take_home(arm)
        arm.release()
        yield arm


def test_each_command_lets_go_so_that_the_next_need_not_wait(arm):
    assert controlsvc("disable", "--json").json["mode"] == "disabled"
    assert "wrong_mode" in controlsvc("home", status=4).err
    assert controlsvc("enable", "--json").json["mode"] == "hold"
    assert arm.daemon().lease_holder is None
    assert controlsvc("stop", "--json").json["stopped"]
    assert "stopped" in controlsvc("move", "--by", 0, 0, 0.01, status=4).err
    controlsvc("enable")
    assert not arm.state().stopped


def test_move_takes_a_distance_a_position_or_joint_angles(arm):
    start = arm.state().reference_pose

    def moved(*arguments):
        state = controlsvc("move", *arguments, "--json").json
        assert state["move"]["status"] == "arrived"
        return Pose(**state["pose"])

    lower = moved("--by", 0, "-1e-2", -0.02)
    assert lower.position - start.position == pytest.approx([0, -0.01, -0.02], abs=0.001)
    # The tool points down.
    turned = moved("--by", "0 0 -0.02", 0, 0, 0.1, "--frame", "tool")
    assert turned.position - lower.position == pytest.approx([0, 0, 0.02], abs=0.001)
    assert (lower.inverse() @ turned).rotation_vector == pytest.approx([0, 0, 0.1], abs=0.01)
    back = moved("--to", *start.position)
    assert (back.distance_to(start), back.angle_to(turned)) == pytest.approx((0, 0), abs=0.005)
    assert moved("--to", *start.position, *start.quat_xyzw).angle_to(start) < 0.01

    home = np.array(arm.describe().home)
    moved("--joints", *(home - 0.03))
    assert arm.state().q == pytest.approx(home - 0.03, abs=0.005)
    assert "Arrived" in controlsvc("home").out
    assert arm.state().q == pytest.approx(home, abs=0.005)


def test_a_bad_move_says_why_and_nothing_moves(arm):
    before = arm.state()
    for arguments, status, words in [
        ("0 0 0.1", 2, "Give one of --to"),
        ("--to --by 0 0 0.1", 2, "Give one of --to"),
        ("--by 0 0.1", 2, "2 numbers do not fit"),
        ("--by 0 0,05", 2, "decimal point"),
        ("--by 0 0 5cm", 2, "'5cm' is neither"),
        ("--by 0 0 0.1 --sped 0.01", 2, "'--sped' is neither"),
        ("--by 0 0 nan", 2, "not_finite"),
        ("--by 0 0 0.1 --speed 0", 2, "speed must be above 0"),
        ("--to 0.3 0 0.4 --frame tool", 2, "--by only"),
        ("--to 0.3 0 0.4 0 0 90 0", 2, "bad_quaternion"),
        ("--to 0.3 0 -0.2", 4, "outside_limits"),
        ("--joints 0 0", 4, "7 numbers"),
        ("--joints 0 -45 0 -135 0 90 45", 4, "outside_limits"),
    ]:
        assert words in controlsvc("move", *arguments.split(), status=status).words, arguments
    assert arm.state().move == before.move
    assert arm.state().pose.distance_to(before.pose) < 0.001


def test_another_clients_control_is_respected_but_anyone_may_stop(arm):
    arm.take_control()
    assert "--take-over" in controlsvc("home", status=4).words
    assert "control: a client" in controlsvc("status").words
    controlsvc("stop")
    assert arm.state().stopped
    assert not controlsvc("enable", "--take-over", "--json").json["stopped"]


def test_ctrl_c_during_a_move_stops_the_arm(arm):
    with subprocess.Popen([*COMMAND, "move", "--by", "0", "0.2", "0", "--speed=0.01"]) as move:
        until(lambda: arm.state().mode == "cartesian", "the move")
        move.send_signal(signal.SIGINT)
        assert move.wait(30) == 130
    assert arm.state().stopped
    assert arm.state().move.status == "stopped"


def test_status_fails_with_the_remedy_until_the_fault_is_cleared(daemon, arm):
    report = controlsvc("status", "--json").json
    assert report["q"] == pytest.approx(report["robot"]["home"], abs=0.005)
    assert report["daemon"]["pid"] == daemon.process.pid
    assert "no fault" in controlsvc("clear-fault").out
    cause_fault(daemon, arm)
    arm.release()
    assert arm.state().fault.remedy in controlsvc("status", status=1).words
    assert "Cleared missed_ticks" in controlsvc("clear-fault").out
    assert "stopped until enable" in controlsvc("status").words


def test_watch_prints_a_line_of_json_an_update_and_takes_no_control(arm):
    arm.take_control()
    lines = controlsvc("watch", "--json", "--count=3", "--rate=50").out.splitlines()
    ticks = [json.loads(line)["tick"] for line in lines]
    assert ticks[0] < ticks[1] < ticks[2]
    arm.gripper(0.04)
    arm.state()  # which would raise if the lease had gone


def test_watch_redraws_a_terminal_until_ctrl_c():
    ours, theirs = pty.openpty()
    options = {"stdout": theirs, "env": os.environ | {"TERM": "xterm", "COLUMNS": "80"}}
    with subprocess.Popen([*COMMAND, "watch"], **options) as watch, open(ours, "rb", 0) as screen:
        os.close(theirs)
        seen = b""
        while seen.count(b"joint7") < 3:
            seen += screen.read(4096)
        watch.send_signal(signal.SIGINT)
        while b"\x1b[?25h" not in seen:  # the cursor is back
            seen += screen.read(4096)
        assert watch.wait(30) == 130
    assert b"\x1b[1A" in seen


def test_the_dashboard_gives_the_least_clearance_and_its_pair(arm):
    def shown(*nearest):
        states = [
            dataclasses.replace(arm.state(), clearance=distance, clearance_pair=pair)
            for distance, pair in nearest
        ]
        console = Console(width=80)
        with console.capture() as capture:
            console.print(dashboard(arm.describe(), arm.daemon(), states))
        return capture.get()

    text = shown((0.0123, ("[red]hand", "obstacle3")), (0.2, ("link1", "table")))
    assert "12.3 mm, [red]hand to obstacle3" in text
    assert "Clearance" not in shown((None, None))


def test_the_dashboard_fits_80_columns_and_keeps_names_as_text(arm):
    robot = msgspec.structs.replace(arm.describe(), name="[red]a\x1b[2Jb")
    state = dataclasses.replace(
        arm.state(),
        temperature=np.full(7, 61.0),
        qd=np.full(7, np.nan),
        drive_errors={"joint2": "overvoltage"},
        buses={"can": {"lost": 3}},
    )
    earlier = dataclasses.replace(state, lateness=9.0, limits=("torque:joint4",))
    console = Console(width=80)
    with console.capture() as capture:
        console.print(dashboard(robot, arm.daemon(), [earlier, state]))
    text = capture.get()
    for words in ("[red]a?[2Jb", " 61 ", "overvoltage", "3 lost", "torque:joint4", "9000000 µs"):
        assert words in text
    assert "…" not in text


def test_without_a_daemon_every_command_exits_with_3(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "PATIENCE_S", 0.02)
    for command in ("status", "watch", "enable", "disable", "stop", "clear-fault", "home"):
        result = controlsvc(command, f"--endpoint=ipc://{tmp_path}/none", status=3)
        assert "controlsvc run" in result.err


def test_the_manuals_session_runs(arm):
    session = page("start.md", "Move an arm").partition("```sh\n")[2].partition("```")[0]
    for line in session.splitlines():
        controlsvc(*line.split()[1:])
    assert arm.state().mode == "disabled"
