"""A rolling base on the production drivers and emulated drives."""

import json
import math
import sys
import time
from importlib.metadata import entry_points

import numpy as np
import pytest

from controlsvc.driver import DriverOptions, make_driver
from controlsvc.errors import DriverError
from controlsvc.robot import driven_robot, load_robot
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.contract.robots import with_drive
from controlsvc_drivers.hardware.calibration import calibrate, without_limits
from tests.cli.shell import run
from tests.drivers.arms import emulated, served
from tests.drivers.bases import base_robot

_ODRIVE = {"torque_constant": 0.2, "current_limit_a": 20.0, "velocity_limit_turns_s": 20.0}
_CIA402 = {"nm_per_thousandth": 0.004, "counts_per_turn": 2**28, "velocity_unit": "mrpm"}
# Options, and the bus. All but the Damiao start with no absolute position.
FAMILIES = {
    "damiao": ({"model": "DM4310"}, {}),
    "robstride": ({"model": "RS01"}, {}),
    "odrive": ({"firmware": "0.6", **_ODRIVE}, {"timeout_acknowledged": True}),
    "moteus": ({"max_torque": 4.0}, {"data_bitrate": 5_000_000}),
    "cia402": (_CIA402, {}),
}


def on_drives(folder, kind, family, drive=None, **keys):
    options, bus = FAMILIES[family]
    drive = {"family": family, "options": options, **(drive or {})}
    return base_robot(folder, kind, drive=drive, bus=bus, **keys)


def swivel(bench, angle):
    """Turn the first motor by hand."""
    plant = bench.driver.plant
    plant.held = True
    for between in np.linspace(plant.q[0], angle, round(abs(angle - plant.q[0]) / 0.025)):
        plant.q[0] = between
        bench.tick()
    bench.tick(3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wheel_needs_no_homing_and_is_followed_through_its_wraps(tmp_path, family):
    robot = on_drives(tmp_path, "differential", family, motor={"viscous": 0.1})
    with Bench(driver := emulated(robot)) as bench:
        began = bench.sample.q[:2] - driver.plant.q[:2]
        bench.enable()
        bench.command.torque[:2] = 2.5, 2.3
        bench.run(3.0)
        bench.command.torque[:2] = 0.0
        driver.plant.held = True
        bench.run(0.05)
        assert not any(bench.errors)
        assert driver.plant.q[:2].min() > 52
        assert bench.sample.q[:2] - driver.plant.q[:2] == pytest.approx(began, abs=2e-3)


@pytest.mark.parametrize("family", ["damiao", "robstride"])
def test_a_wheel_that_lost_power_goes_on_from_where_it_was(tmp_path, family):
    with Bench(driver := emulated(on_drives(tmp_path, "differential", family))) as bench:
        swivel(bench, 14.0)
        before = bench.sample.q[0]
        driver.faults.power_cycle("a_rolling")
        bench.run(0.1)
        bench.enable()
        assert bench.sample.q[0] == pytest.approx(before, abs=1e-3)


def test_a_caster_keeps_its_zero_over_wraps_restarts_and_power_cycles():
    driver = emulated(load_robot("yam_mobile"))
    with Bench(driver) as bench:
        swivel(bench, 20.0)
        assert bench.sample.q[0] == pytest.approx(20.0, abs=1e-4)
    for _ in range(2):
        with Bench(driver) as bench:
            assert math.remainder(bench.sample.q[0] - 20.0, math.tau) == pytest.approx(0, abs=1e-3)
        driver.faults.power_cycle()


@pytest.mark.parametrize(
    ("family", "kind", "keys", "words"),
    [
        ("damiao", "casters", {}, r"wraps every 3\.979 turns.*wheels\.a\.steering\.drive\.options"),
        ("robstride", "casters", {}, r"a_steering .* has no absolute position"),
        ("damiao", "omni", {"drive": {"gear_ratio": 2.0}}, r"up to 15 .*a\.rolling\.max_velocity"),
        ("damiao", "omni", {"command": "velocity", "motor": {"drive_damping": 6}}, "up to 5 N m"),
        ("cia402", "omni", {"command": "velocity", "motor": {"drive_damping": 1}}, "only torques"),
    ],
)
def test_drives_that_cannot_serve_a_wheel_are_refused_by_name(tmp_path, family, kind, keys, words):
    with pytest.raises(DriverError, match=words):
        emulated(on_drives(tmp_path, kind, family, **keys)).open()


def test_a_driver_from_another_package_is_given_the_wheels_as_joints(monkeypatch):
    kind = type(entry_points(group="controlsvc.drivers")["hardware"])  # a backport may have its own
    monkeypatch.setattr(kind, "load", lambda _: lambda robot, options: robot.joint_names)
    names = make_driver("hardware", load_robot("yam_mobile"), DriverOptions())
    assert names[:2] == ("rear_left_steering", "rear_left_rolling")


def calibrated(robot, truth):
    driver = emulated(without_limits(robot), truth=truth)
    driver.plant.held = True
    return calibrate(robot, driver, lambda step: np.copyto(driver.plant.q, step.q))


def test_calibration_finds_the_signs_and_a_casters_zero_and_names_swapped_ids():
    robot = load_robot("yam_mobile")
    truth = with_drive(driven_robot(robot), "front_left_steering", sign=1, offset=2.0)
    truth = with_drive(with_drive(truth, "rear_left_rolling", sign=-1), "arm_joint2", offset=0.1)
    found, drives = calibrated(robot, truth), [joint.drive for joint in truth.joints]
    assert [each.sign for each in found] == [drive.sign for drive in drives]
    assert [each.offset for each in found] == pytest.approx([d.offset for d in drives], abs=1e-3)
    swapped = with_drive(with_drive(truth, "rear_left_rolling", id=4), "front_left_rolling", id=2)
    with pytest.raises(DriverError, match=r"rear_left_rolling .* but front_left_rolling .* did"):
        calibrated(robot, swapped)


def test_calibrate_writes_a_wheels_sign_into_its_table(tmp_path, monkeypatch):
    robot = on_drives(tmp_path, "differential", "damiao")
    turns = iter([None, 0, 1])
    with served(with_drive(driven_robot(robot), "b_rolling", sign=-1)) as server:
        server.rig.plant.held = True

        class User:
            def readline(self):
                wheel = next(turns, None)
                for _ in range(0 if wheel is None else 30):
                    server.rig.plant.q[wheel] += 0.025
                    time.sleep(0.008)
                return "yes\n"

        monkeypatch.setattr(sys, "stdin", User())
        bus = f"base={server.devices['base']}"
        assert run("calibrate", robot.source, "--group", "base", "--bus", bus).status == 0
    assert [motor.drive.sign for motor in load_robot(robot.source).wheels] == [1, -1]


@pytest.mark.parametrize("words", ["identify --group base --no-write", "shapes --dry-run"])
def test_commands_for_arms_refuse_a_base(words):
    done = run(*words.split(), "yam_mobile")
    assert done.status == 2
    assert "rolling base" in done[2]


@pytest.mark.parametrize("group", [[], ["--group", "base"], ["--group", "arm"]])
def test_check_finds_that_the_shipped_bases_buses_fit_its_rate(group):
    done = run("check", "yam_mobile", "--driver", "none", "--seconds", "0", "--json", *group)
    messages = " ".join(finding["message"] for finding in json.loads(done[1])["findings"])
    assert done.status == 0
    assert ("base: 8 drives" in messages) == ("arm" not in group)
    assert ("7 drives" in messages) == ("base" not in group)
