"""Inputs in every simulated driver, in records, and across a reset."""

import numpy as np
import pytest

from controlsvc.driver import DriverOptions
from controlsvc.records import load_record
from controlsvc.records.replay import replay
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.emulated import EmulatedDriver
from tests.inputs.files import ROOT, SAMPLE, lone_yam_with_gello
from tests.manual import programs

POSE = [0.2, 1.1, 1.0, -0.3, 0.1, -0.2]


def work(arm):
    arm.inputs["gello"].q[:], arm.inputs["gello"].trigger = POSE, 0.75
    arm.inputs["taught_handle"].trigger, arm.inputs["taught_handle"].buttons[1] = 2.0, True
    arm.inputs["led_spare"].silent = True
    arm.sleep(0.3)


@pytest.mark.parametrize("driver", ["sim", "mujoco", "emulated"])
def test_what_a_hand_does_reaches_the_state_and_the_record(tmp_path, driver):
    with Lockstep(SAMPLE, driver, record=tmp_path / "run.mcap") as arm:
        arm.enable()
        arm.sleep(0.1)
        work(arm)
        state = arm.state()
    handle, spare, gello = (state.inputs[n] for n in ("taught_handle", "led_spare", "gello"))
    assert (*gello.q, gello.trigger) == pytest.approx((*POSE, 0.75), abs=0.002)
    assert (handle.q, handle.trigger, handle.buttons) == ((), pytest.approx(1), (False, True))
    assert (spare.trigger, spare.age) == (None, pytest.approx(0.33, abs=0.04))
    assert (max(gello.age, handle.age) < 0.02, state.mode) == (True, "hold")
    assert load_record(tmp_path / "run.mcap").description.inputs == arm.describe().inputs
    assert replay(tmp_path / "run.mcap").identical


@pytest.mark.parametrize("driver", ["sim", "emulated"])
def test_a_snapshot_and_a_reset_take_the_inputs_back(driver):
    arm = Lockstep(SAMPLE, driver)
    at_first = arm.state().inputs
    arm.enable()
    snapshot = arm.snapshot()
    work(arm)
    worked = arm.state().inputs
    arm.restore(snapshot)
    assert (arm.inputs["gello"].trigger, arm.inputs["led_spare"].silent) == (0.0, False)
    work(arm)
    assert arm.state().inputs == worked
    assert arm.reset().inputs == at_first != worked


def test_a_fast_lockstep_reads_its_inputs_too(tmp_path):
    arm = Lockstep(lone_yam_with_gello(tmp_path), fast=True)
    arm.enable()
    arm.sleep(0.1)
    arm.inputs["gello"].q[:] = POSE
    arm.sleep(0.1)
    assert list(arm.state().inputs["gello"].q) == POSE


def test_emulators_in_their_own_process_serve_them():
    robot = load_robot(SAMPLE, rate_hz=100)
    with Bench(EmulatedDriver(robot, DriverOptions())) as bench:
        bench.until(lambda: bench.sample.input_ages[:3].max() < 0.1)
        assert np.abs(bench.sample.input_q[1:3, :6] - robot.per_joint("home")[6:]).max() < 0.002


def test_the_pages_program_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(programs("teleoperate.md")[1], names)
    assert names["robot"].state().inputs["gello"].q[0] == pytest.approx(0.2, abs=0.002)
