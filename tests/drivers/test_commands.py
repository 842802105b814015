"""`scan`, `check`, `calibrate`, `emulate`, the emulated demo and `pytest --hil`."""

import gc
import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import tomli

from controlsvc.driver import DriverOptions
from controlsvc.errors import DriverError
from controlsvc.robot import load_robot
from controlsvc_drivers.contract import Bench, with_drive
from controlsvc_drivers.damiao.codec import Register
from controlsvc_drivers.hardware import HardwareDriver
from controlsvc_drivers.hardware.calibration import calibrate, without_limits
from tests.cli.shell import run
from tests.drivers.arms import PATIENT, damiao_arm, edited, emulated, own_copy, served
from tests.service.live import until

CONTROLSVC = [sys.executable, "-m", "controlsvc"]


@pytest.fixture
def arm(tmp_path):
    return damiao_arm(tmp_path, bus={"timeout_s": 2.0})


def calibrated(robot, truth, follow=np.copyto):
    driver = emulated(without_limits(robot), truth=truth)
    driver.plant.held = True
    found = calibrate(robot, driver, lambda step: follow(driver.plant.q, step.q))
    assert not any(d.flash_writes or d.shaft.law for d in driver.rig.drives.values())
    return found


@pytest.mark.parametrize("name", ["yam", "open_manipulator_x"])
def test_calibration_finds_hidden_signs_and_offsets(name):
    robot = load_robot(name)
    truth = with_drive(with_drive(robot, "joint2", sign=-1, offset=2.9), "joint3", offset=-0.7)
    found = calibrated(robot, truth)
    assert [c.sign for c in found] == [joint.drive.sign for joint in truth.joints]
    assert [c.offset for c in found] == pytest.approx(
        [joint.drive.offset for joint in truth.joints], abs=1e-3
    )


def test_calibration_sees_through_a_differential(arm):
    coupled = edited(
        arm, {"transmissions": [{"joints": ["elbow", "wrist"], "matrix": [[1, 1], [1, -1]]}]}
    )
    found = calibrated(coupled, with_drive(coupled, "wrist", sign=-1, offset=0.3))
    assert [c.sign for c in found] == [1, -1, -1]
    assert [c.offset for c in found] == pytest.approx([0, 0.25, 0.3], abs=1e-3)


def test_calibration_names_swapped_ids(arm):
    swapped = with_drive(with_drive(arm, "elbow", id=3), "wrist", id=2)
    with pytest.raises(DriverError, match=r"elbow .* hardly moved, but wrist .* did"):
        calibrated(arm, swapped)


def test_calibration_says_which_way_to_turn_in_the_base_frames_terms():
    robot, told = load_robot("yam"), []
    driver = emulated(without_limits(robot))
    driver.plant.held = True
    calibrate(
        robot, driver, lambda step: told.append(step.text) or np.copyto(driver.plant.q, step.q)
    )
    assert "joint1 by about 23 degrees, counter-clockwise as seen from +z" in told[1]
    assert "as seen from -y, so that the tool sets off toward +z" in told[3]  # the forearm lifts


def test_calibrate_writes_the_file_once_the_user_agrees(arm, monkeypatch):
    arm = edited(arm, {"joints.elbow.drive.gear_ratio": 10.0, "joints.elbow.drive.homing": "rest"})
    rest = arm.per_joint("rest")
    postures = iter([rest, *(rest + np.diag([-0.4, 0.4, -0.4]))])
    with served(with_drive(arm, "wrist", sign=-1, offset=0.6)) as server:
        server.rig.plant.held = True

        class User:
            def readline(self):
                for q in np.linspace(server.rig.plant.q, next(postures, rest), 20):
                    server.rig.plant.q[:] = q
                    time.sleep(0.015)
                return "yes\n"

        monkeypatch.setattr(sys, "stdin", User())
        code, _, told = run("calibrate", arm.source, "--bus", f"arm={server.devices['arm']}")
    drives = [joint.drive for joint in load_robot(arm.source).joints]
    assert (code, [drive.sign for drive in drives]) == (0, [1, -1, -1])
    assert "The sign of wrist is not the file's." in " ".join(told.split())
    assert drives[2].offset == pytest.approx(0.6, abs=1e-3)


def test_scan_prints_tables_that_a_robot_file_takes(arm):
    with served(arm) as server:
        code, output, _ = run("scan", server.devices["arm"], "--family", "damiao")
    tables = [tomli.loads(line)["drive"] for line in output.splitlines() if "drive =" in line]
    assert (code, [table["id"] for table in tables]) == (0, [1, 2, 3])
    emulated(edited(arm, {"joints.elbow.drive": tables[1]})).open()


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["scan", "can0", "--family", "damio"], 5, "Did you mean damiao"),
        (["scan", "can0", "--family", "damiao", "--bitrate", "0"], 2, "bit rate"),
        (["check", "yam", "--rate", "1000", "--seconds", "0"], 1, "370"),
        (["check", "no_such_arm", "--json"], 1, '"area":"file","status":"failed"'),
        (["check", "panda", "--seconds", "0"], 0, "only be simulated"),
        (["calibrate", "yam"], 2, "Work on a copy"),
        (["calibrate", "yam", "--pose", "0,1"], 2, "--pose"),
        (["emulate", "open_manipulator_x", "--bus", "arm=vcan0"], 2, "pseudo-terminal"),
    ],
)
def test_what_cannot_work_is_explained(arguments, code, words):
    ending, out, err = run(*arguments)
    output = out or err
    assert (ending, words in output) == (code, True), output


def test_check_fails_a_drive_in_the_wrong_mode_and_stores_another_only_if_asked(arm, monkeypatch):
    with served(arm) as server:
        elbow = server.rig.drives["elbow"]
        elbow.registers[Register.MODE] = 2
        check = ["check", arm.source, "--bus", f"arm={server.devices['arm']}", "--json"]
        code, output, _ = run(*check, "--seconds", "0")
        assert (code, "--configure" in output) == (1, True)
        monkeypatch.setattr(sys, "stdin", io.StringIO("no\n"))
        assert (run(*check, "--configure")[0], elbow.flash_writes) == (1, 0)
        _, output, _ = run(*check, "--configure", "--yes", "--seconds", "0.1")
    findings = json.loads(output)["findings"]
    assert elbow.flash[Register.MODE] == 1
    assert {finding["area"] for finding in findings} == {
        "file",
        "model",
        "buses",
        "drives",
        "machine",
    }
    assert "failed" not in [f["status"] for f in findings if f["area"] != "machine"]
    assert "wake-ups at 200 Hz" in findings[-1]["message"]


@contextmanager
def emulating(robot, *flags):
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    command = [*CONTROLSVC, "emulate", robot.source, "--json", *flags]
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process, json.loads(process.stdout.readline())["buses"]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_pytest_hil_runs_the_contract_against_emulate_and_moves_only_if_asked(arm, tmp_path):
    with emulating(arm, "--events", "--faults") as (process, buses):

        def hil(*flags):
            command = [
                sys.executable,
                "-m",
                "pytest",
                "--hil",
                arm.source,
                "-p",
                "no:cacheprovider",
            ]
            command += ["--hil-bus", f"arm={buses['arm']}", *flags]
            return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout

        assert "5 passed, 5 skipped" in (output := hil()), output
        assert "1 passed" in (output := hil("--hil-motion", "-k", "its_own_way")), output
        process.stdin.write("drop elbow many\nheat elbow 61\n")
        process.stdin.flush()
        assert process.stderr.readline() == "Write: drop DRIVE COUNT\n"
        with Bench(HardwareDriver(arm, DriverOptions(devices=buses))) as bench:
            assert bench.sample.temperature.tolist() == [30, 61, 30]
        process.stdin.close()
        events = [json.loads(line) for line in process.stdout]
    assert [event["on"] for event in events if event["drive"] == "elbow"] == [True, False]


def test_serving_emulators_leave_little_for_a_garbage_collection_to_stall_them_on(arm):
    assert len(gc.get_objects()) > 100_000
    with served(arm) as server:
        until(lambda: server.served_until, "the first round")
        assert len(gc.get_objects()) < 5_000


def test_the_emulators_end_when_the_loop_is_killed(arm):
    script = (
        "import sys, time\n"
        "from controlsvc.driver import DriverOptions, make_driver\n"
        "from controlsvc.robot import load_robot\n"
        "driver = make_driver('emulated', load_robot(sys.argv[1]), DriverOptions())\n"
        "driver.open()\n"
        "print(driver.process.pid, flush=True)\n"
        "time.sleep(60)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, arm.source], stdout=subprocess.PIPE
    ) as loop:
        status = Path(f"/proc/{int(loop.stdout.readline())}/status")
        assert "python" in status.read_text()
        os.kill(loop.pid, signal.SIGKILL)

    def running():
        try:
            return "zombie" not in status.read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 10
    while running() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not running()


def test_the_demo_runs_on_emulated_drives_in_real_time(tmp_path):
    robot = own_copy("yam", tmp_path, PATIENT)
    command = [
        *CONTROLSVC,
        "demo",
        robot.source,
        "--driver",
        "emulated",
        "--duration",
        "4",
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["driver"] == "emulated"
    assert report["position_rms_m"] < 0.05  # a stall of this machine counts in it
