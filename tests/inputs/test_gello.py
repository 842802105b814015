"""A GELLO on its own serial line, on emulated servos."""

import json
import math
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc.errors import DriverError
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.dynamixel import codec, table
from controlsvc_drivers.emulation.lockstep import LockstepHost
from controlsvc_drivers.hardware.leader_calibration import calibrate_leader
from tests.cli.shell import run
from tests.drivers.arms import PATIENT, edited, emulated, served
from tests.inputs.files import YAM_GELLO, lone_yam_with_gello, two_yams_with_gellos

COUNT = math.tau / 4096
TOO_OLD = 0.1  # [s] for a coupling


@pytest.fixture
def driver():
    return emulated(load_robot(YAM_GELLO))


def settled(driver):
    bench = Bench(driver)
    bench.run(0.1)
    return bench


def watched(bench, seconds, each_tick=lambda: None):
    """The first input's joints and age in each tick."""
    seen = []
    for _ in range(round(seconds / bench.period)):
        each_tick()
        bench.tick()
        seen.append([*bench.sample.input_q[0, :6], bench.sample.input_ages[0]])
    return np.array(seen)[:, :6], np.array(seen)[:, 6]


def turning(driver, joint, speed):
    def turn():
        driver.inputs["gello"].q[joint] += speed / driver.robot.settings.rate_hz

    return turn


def test_counts_mean_what_they_do_to_gello_software(driver):
    """The figures are those of its DynamixelRobot at fa0407b, with the example's settings."""
    for id, count in enumerate([200, 2300, 3500, 1800, 900, 2500, 4000], start=1):
        driver.rig.drives[f"gello_{id}"]._count = lambda count=count: count
    sample = settled(driver).sample
    theirs = [0.306791, 1.184234, 0.914257, 0.380425, -0.190217, 0.693362]
    assert_allclose(sample.input_q[0, :6], theirs, atol=1e-5)
    assert sample.input_triggers[0] == pytest.approx(1 - 0.432773, abs=1e-4)


def test_nothing_but_reads_ever_reaches_it():
    arm = Lockstep(YAM_GELLO, "emulated")
    faults, servos = arm.driver.faults, arm.driver.rig.buses["gello"].chain.drives
    arm.enable()
    for trouble in lambda: faults.unplug("gello"), lambda: faults.power_cycle("gello_2"):
        trouble()
        faults.drop("follower_joint2", 20)
        arm.sleep(0.2)
        assert arm.state().mode == "fault"
        faults.mend()
        arm.clear_fault()
        arm.sleep(0.6)
        assert arm.controller.sample.input_ages[0] < TOO_OLD
    faults.trip("gello_3")
    arm.disable()
    arm.enable()
    arm.shut_down(park=True)
    while not arm.finished:
        arm.step()
    arm.close()
    heard = servos[0].received
    assert 50 < len(heard) < heard.maxlen
    parser = codec.Parser()
    packets = parser.feed(b"".join(data for _, _, data in heard))
    assert len(packets) == len(heard)
    assert {packet.instruction for packet in packets} == {0x02, 0x82}  # Read and Sync Read
    assert [(s[table.TORQUE_ENABLE], s.flash_writes) for s in servos] == [(0, 0)] * 7


@pytest.mark.parametrize(("bitrate", "oldest"), [(57_600, 0.055), (1_000_000, 0.016)])
def test_it_follows_a_hand_and_says_how_old_that_is(tmp_path, bitrate, oldest):
    driver = emulated(lone_yam_with_gello(tmp_path, bitrate=bitrate))
    bench, start = settled(driver), driver.inputs["gello"].q[0]
    q, ages = watched(bench, 1.0, turning(driver, 0, -1.0))
    lag = q[:, 0] - (start - bench.period * np.arange(1, len(q) + 1))
    assert (lag <= ages + COUNT).all()
    assert ages.max() < oldest


@pytest.mark.parametrize("mishap", ["drop", "corrupt", "double", "reorder"])
@pytest.mark.parametrize("servo", ["gello_1", "gello_4", "gello_7"])
def test_one_bad_reply_ends_no_coupling(driver, mishap, servo):
    bench = settled(driver)
    getattr(driver.faults, mishap)(servo)
    q, ages = watched(bench, 0.3)
    assert ages.max() < TOO_OLD
    assert np.abs(q - driver.inputs["gello"].q).max() < COUNT


@pytest.mark.parametrize("seed", range(4))
def test_the_turn_is_found_wherever_it_is_powered_up(driver, seed):
    robot, truth = driver.robot, driver.inputs["gello"]
    truth.q[:] = np.random.default_rng(seed).uniform(
        robot.per_joint("lower"), robot.per_joint("upper")
    )
    truth.q[0], truth.trigger = (-2.6, 3.1)[seed % 2], seed / 3
    driver.rig.buses["gello"].chain.receive(0.0, 0, b"")
    driver.faults.power_cycle()
    driver.rig.advance(0.5)
    sample = settled(driver).sample
    assert all(0 <= driver.rig.drives[f"gello_{id}"]._count() < 4096 for id in range(1, 8))
    assert_allclose(sample.input_q[0, :6], truth.q, atol=COUNT)
    assert sample.input_triggers[0] == pytest.approx(seed / 3, abs=0.002)


@pytest.mark.parametrize("wraps", [False, True])
def test_a_joint_passes_count_0_without_a_step(driver, wraps):
    servo, driver.inputs["gello"].q[0] = driver.rig.drives["gello_1"], 0.3
    if wraps:
        servo._count = lambda count=servo._count: count() % 4096
    q, ages = watched(settled(driver), 0.6, turning(driver, 0, -1.0))
    assert q[-1, 0] < -0.2
    assert np.abs(np.diff(q[:, 0])).max() < 0.04
    assert ages.max() < TOO_OLD


def test_a_joint_that_is_turned_right_round_is_unsound_while_it_changes_its_turn(driver):
    q, ages = watched(settled(driver), math.tau / 4, turning(driver, 0, 4.0))
    (jump,) = np.flatnonzero(np.abs(np.diff(q[:, 0])) > 0.2)
    assert q[jump, 0] > driver.robot.joints[0].upper + 0.35
    assert np.isinf(ages[jump + 1 : jump + 40]).all()
    assert (ages[: jump + 1].max() < TOO_OLD, ages[-1] < TOO_OLD) == (True, True)
    assert q[-1, 0] == pytest.approx(0.0, abs=0.25)


def test_a_reading_that_jumps_as_no_hand_can_is_unsound(driver):
    bench = settled(driver)
    driver.inputs["gello"].q[3] += 1.5
    q, ages = watched(bench, 0.4)
    first = np.flatnonzero(q[:, 3] > q[0, 3] + 1)[0]
    assert np.isinf(ages[first : first + 40]).all()
    assert ages[-1] < TOO_OLD


def test_a_servos_error_makes_it_unsound(driver):
    bench = settled(driver)
    driver.faults.trip("gello_5", 0x08)
    assert np.isinf(watched(bench, 0.5)[1][20:]).all()


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (lambda d: d.faults.unplug("gello"), "gello.*/dev/ttyUSB0.*cannot be opened"),
        (lambda d: d.faults.silence_input("gello"), "servo 1, 2, 3, 4, 5, 6, 7 at 57600 baud"),
        (lambda d: d.faults.silence("gello_4"), "no answer from servo 4 at"),
        (lambda d: d.faults.trip("gello_5", 0x08), "an encoder error in servo 5"),
        (
            lambda d: d.rig.drives["gello_2"].__setitem__(table.TORQUE_ENABLE, 1),
            "servo 2 switched on",
        ),
    ],
)
def test_what_is_wrong_at_the_start_is_named(driver, trouble, words):
    trouble(driver)
    with pytest.raises(DriverError, match=words):
        driver.open()


def test_one_of_two_that_is_unplugged_troubles_nothing_else_and_returns_at_enable(tmp_path):
    arm = Lockstep(two_yams_with_gellos(tmp_path), "emulated")
    sample = arm.controller.sample
    arm.enable()
    arm.driver.faults.unplug("left_gello")
    arm.inputs["right_gello"].q[0] = 0.3
    arm.sleep(0.5)
    assert arm.state().mode == "hold"
    assert sample.input_ages[:2] == pytest.approx([0.55, 0.04], abs=0.03)
    assert sample.input_q[:2, 0] == pytest.approx([0.0, 0.3], abs=COUNT)
    arm.driver.faults.mend()
    arm.disable()
    arm.enable()
    arm.sleep(0.1)
    assert sample.input_ages[0] < TOO_OLD


TRUE = {
    "signs": [-1, 1, -1, 1, -1, -1],
    "offsets_rad": [1.5708, 0.0, 4.7124, 0.7, 3.1416, 0.0],
    "trigger": {"id": 7, "open_rad": 6.0, "closed_rad": 6.8},
}


def test_calibration_finds_the_true_figures_from_a_sloppy_hand(tmp_path):
    robot = lone_yam_with_gello(tmp_path / "a")
    rig = emulated(robot, truth=lone_yam_with_gello(tmp_path / "b", **TRUE)).rig
    truth, random = rig.inputs["gello"], np.random.default_rng(1)

    def follow(instruction):
        truth.q[:] = instruction.q + random.uniform(-0.06, 0.06, 6)
        truth.trigger = instruction.trigger

    found = calibrate_leader(robot, "gello", follow, host=LockstepHost(rig))
    assert found.signs == TRUE["signs"]
    assert found.offsets_rad[3] == pytest.approx(0.7, abs=0.06)
    assert np.delete(found.offsets_rad, 3).tolist() == np.delete(TRUE["offsets_rad"], 3).tolist()
    assert found.trigger == pytest.approx({"open_rad": 6.0, "closed_rad": 6.8}, abs=2 * COUNT)


def test_calibration_tells_of_ids_in_the_wrong_order(tmp_path):
    robot = lone_yam_with_gello(tmp_path / "a")
    rig = emulated(lone_yam_with_gello(tmp_path / "b", ids=[1, 3, 2, 4, 5, 6])).rig
    with pytest.raises(DriverError, match="Servo 2 hardly moved, but servo 3 did"):
        calibrate_leader(
            robot,
            "gello",
            lambda instruction: np.copyto(rig.inputs["gello"].q, instruction.q),
            host=LockstepHost(rig),
        )


def test_calibrate_writes_the_file_and_check_then_shows_the_leader(tmp_path, monkeypatch):
    robot = edited(lone_yam_with_gello(tmp_path / "a"), PATIENT)
    moves = np.diag([0.4, 0.4, 0.4, -0.4, 0.4, 0.4])
    steps = iter([(np.zeros(6), 0), *((move, 0) for move in moves), (np.zeros(6), 1)])
    with served(lone_yam_with_gello(tmp_path / "b", **TRUE)) as server:
        truth = server.rig.inputs["gello"]

        class User:
            def readline(self):
                truth.q[:], truth.trigger = next(steps)
                return "\n"

        monkeypatch.setattr(sys, "stdin", User())
        buses = [f"--bus={name}={device}" for name, device in server.devices.items()]
        calibration = run("calibrate", robot.source, "--leader=gello", "--yes", *buses)
        assert calibration.status == 0
        assert "The sign of servo" in calibration.words
        truth.q[:], truth.trigger = [0.5, 1, 1.5, -0.5, -1, 2], 0.25
        output = run("check", robot.source, "--seconds=0", "--json", *buses)[1]
    (found,) = [each for each in json.loads(output)["findings"] if each["area"] == "inputs"]
    assert found["message"] == "gello: at 0.50 1.00 1.50 -0.50 -1.00 2.00, trigger 25% squeezed"
