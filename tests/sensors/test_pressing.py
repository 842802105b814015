"""Pressing with a force sensor, judged by the true force: when it is right, fails and lies."""

import math
from contextlib import suppress

import numpy as np
import pytest

from benchmarks.force import (
    PUSH,
    Table,
    press_and_slide,
    ready,
    speed_of,
    with_sensor,
    with_true_gears,
)
from benchmarks.scenarios import Trial, altered, shifted
from controlsvc import Client
from controlsvc.config.sensors import SimulatedSensorSettings
from controlsvc.errors import Refused
from controlsvc_drivers.plant import Payload
from tests.sensors.files import WRIST, yam_file
from tests.service.live import fails_with, running, until

CAP = altered("yam").settings.limits.contact_force_n


class Pressing:
    """A YAM that has pressed on a table for a second."""

    def __init__(self, driver="sim", stiffness=5000.0, plant="rough", **keys):
        self.arm = arm = Trial(with_sensor("yam", **keys), plant, driver).at_home()
        arm.tare()
        self.sensor, self.start = arm.driver.sensors["wrist"], arm.state().reference_pose
        self.table = Table(arm, stiffness)
        self.go_on(1.0)

    def go_on(self, seconds, push=PUSH):
        """The true forces meanwhile. After a fault the client's setpoints are refused."""

        def send():
            with suppress(Refused):
                self.arm.servo(self.start, **push)

        forces = self.arm.watch(self.table.force)
        self.arm.stream(seconds, send, 50.0)
        self.arm.on_tick.pop()
        return np.array(forces)

    @property
    def fault(self):
        return (fault := self.arm.state().fault) and fault.code


@pytest.mark.parametrize(
    ("family", "fail", "code"),
    [
        ("ati", lambda faults: faults.silence_sensor("wrist"), "sensor_stale"),
        ("bota", lambda faults: faults.silence_sensor("wrist"), "sensor_stale"),
        ("ati", lambda faults: faults.shift_sensor("wrist", 600.0), "sensor_saturated"),
        ("bota", lambda faults: faults.spoil_sensor("wrist"), "sensor_invalid"),
    ],
)
def test_a_sensor_that_fails_ends_the_push_until_it_is_mended(family, fail, code):
    press = Pressing("emulated", family=family)
    arm = press.arm
    assert press.table.force() == pytest.approx(10.0, abs=1.0)
    fail(arm.driver.faults)
    assert press.go_on(0.08).max() < 12.0
    assert press.fault == code
    assert press.go_on(1.0)[-1] < 5.0
    arm.driver.faults.mend()
    arm.clear_fault()
    arm.enable()
    assert press.go_on(1.0)[-1] == pytest.approx(10.0, abs=1.0)


def test_the_fault_cannot_be_cleared_while_the_sensor_is_silent():
    press = Pressing()
    press.sensor.silent = True
    press.go_on(0.1)
    with fails_with("fault_remains"):
        press.arm.clear_fault()
    with fails_with("fault_remains"):
        press.arm.tare()


def frozen(reading):
    return lambda _: reading


EITHER = None, "sensor_implausible"  # about as much as a YAM's friction could explain
# From the reading in free air and the one in the press, what it tells from then on.
LIES = {
    "frozen in free air": (lambda free, _: frozen(free), "sensor_stale"),
    "no number": (lambda *_: frozen(np.full(6, np.nan)), "sensor_invalid"),
    "sign flipped": (lambda free, _: lambda w: 2 * free - w, "sensor_implausible"),
    "wrong frame": (lambda *_: lambda w: w[[1, 2, 0, 4, 5, 3]], EITHER),
    "offset jumps up": (lambda free, now: lambda w: w + 4 * (now - free), "sensor_implausible"),
    "offset jumps down": (lambda free, now: lambda w: w - 4 * (now - free), "sensor_implausible"),
    "half as sensitive": (lambda free, _: lambda w: (w + free) / 2, None),
}


@pytest.mark.parametrize("stiffness", [2000.0, math.inf])
@pytest.mark.parametrize("lie", LIES)
def test_the_contact_cap_holds_whatever_the_sensor_says(lie, stiffness):
    press, (make, code) = Pressing(stiffness=stiffness), LIES[lie]
    now, tilt = (
        np.array(press.arm.state().sensor.reading),
        press.arm.model.pose(press.arm.plant.q, "link6").rotation,
    )
    free = now - np.concatenate(((0, 0, 10.0) @ tilt, np.zeros(3)))
    press.sensor.lie = make(free, now)
    speeds = press.arm.watch(lambda: speed_of(press.arm))
    # Over 20 ms: on a rigid surface, a touch at any speed is an impulse.
    assert np.convolve(press.go_on(1.5), np.full(5, 0.2)).max() < CAP
    assert max(speeds) < 0.3
    assert press.fault in (code if code is EITHER else [code])


# The aim is 0.5 N on both. docs/performance.md says why the rigid one misses it.
@pytest.mark.parametrize(("stiffness", "rms_n"), [(2000.0, 0.5), (math.inf, 1.0)])
def test_the_force_is_true_through_gears_that_rub(stiffness, rms_n):
    slide = press_and_slide(ready("yam", "ati"), stiffness, (0.06, -0.08, 0.0))
    assert slide.rms_n < rms_n


def test_a_sensor_that_goes_on_feeling_a_surface_does_not_throw_the_tool():
    press = Pressing()
    reading, noise = np.array(press.arm.state().sensor.reading), np.random.default_rng(0)
    press.sensor.lie = lambda _: reading + noise.normal(0.0, 0.01, 6)
    press.table.remove()
    speeds = press.arm.watch(lambda: speed_of(press.arm))
    press.go_on(1.0)
    assert (max(speeds) < 0.35, max(speeds[50:]) < 0.2) == (True, True)


@pytest.mark.parametrize(("name", "plant"), [("openarm", "geared"), ("yam", "rough")])
def test_an_offset_above_the_wanted_force_does_not_carry_the_tool_off(name, plant):
    arm = Trial(with_sensor(with_true_gears(name) if plant == "geared" else name), plant, "sim")
    arm.at_home()
    arm.plant.payload = Payload(mass_kg=0.6)
    arm.sleep(1.0)
    arm.tare()  # with a part in the hand, which is then put away
    arm.plant.payload = Payload()
    arm.sleep(1.0)
    start, heights = arm.true_pose(), arm.watch(lambda: arm.true_pose().position[2], every=5)
    with pytest.raises(Refused):
        arm.stream(2.0, lambda: arm.servo(start, wrench=(0, 0, -3, 0, 0, 0), force_axes=("z",)))
    arm.sleep(0.5)
    assert arm.state().fault.code == "sensor_implausible"
    assert max(heights) - start.position[2] < 0.04


@pytest.mark.parametrize("force", [2.0, 4.0, 6.0, 13.0])
def test_a_sound_sensor_is_believed_at_any_force(force):
    arm = Trial(with_sensor(with_true_gears("yam")), "geared", "sim").at_home()
    arm.tare()
    start, table = arm.state().reference_pose, Table(arm, 5000.0)
    arm.stream(2.5, lambda: arm.servo(start, wrench=(0, 0, -force, 0, 0, 0), force_axes=("z",)))
    assert table.force() == pytest.approx(force, abs=0.5)


def test_a_load_that_rattles_on_the_gears_is_no_contact():
    arm = Trial(with_sensor(with_true_gears("openarm")), "geared", "emulated").at_home()
    arm.tare()
    arm.plant.payload = Payload(mass_kg=1.5)
    arm.set_payload(1.5)
    arm.sleep(1.0)

    def guarded(rise, speed):
        goal = shifted(arm.state().reference_pose, (0, 0, rise))
        return arm.move_to(goal, speed, stop_force=2).move.status

    assert {guarded(rise, speed) for speed in (0.02, 0.05) for rise in (0.03, -0.03)} == {"arrived"}
    table = Table(arm, 5000.0)
    assert (guarded(-0.03, 0.02), table.force() < 10.0) == ("contact", True)


def test_a_sensor_that_lags_far_does_not_make_the_tool_hammer():
    late = SimulatedSensorSettings(delay_s=0.1)
    press = Pressing(stiffness=math.inf, simulation=late)
    press.go_on(2.0)
    assert (abs(press.go_on(1.0) - 10.0).max() < 2.0, press.fault) == (True, None)


def test_a_slow_loop_neither_blames_the_sensor_nor_breaks_the_cap():
    press = Pressing("emulated", math.inf)
    forces = press.arm.watch(press.table.force)
    for _ in range(30):
        with suppress(Refused):
            press.arm.servo(press.start, **PUSH)
        press.arm.stall(17)
    assert (max(forces) < CAP, press.fault) == (True, "missed_ticks")
    press.arm.clear_fault()


def test_the_push_ends_when_the_client_dies():
    press = Pressing(stiffness=math.inf)
    press.arm.end_lease()
    forces = press.arm.watch(press.table.force)
    press.arm.sleep(1.0)
    assert (max(forces) < 11.0, forces[-1] < 5.0, press.fault) == (True, True, None)


@pytest.mark.parametrize("family", ["ati", "bota"])
def test_a_daemon_reads_an_emulated_sensor(tmp_path, family):
    keys = f'family = "{family}"\nsimulation.offsets = [0, 5, 0, 0, 0, 0]\nmax_age_s = 0.25'
    path = yam_file(tmp_path, WRIST + keys)
    with running(tmp_path, path, "--driver", "emulated") as daemon, Client(daemon.endpoint) as arm:
        until(lambda: np.linalg.norm(arm.state().external_wrench) > 4.0, "the offset")
        arm.tare()
        until(lambda: np.linalg.norm(arm.state().external_wrench) < 0.5, "the tare")
        assert (arm.state().sensor.status, arm.state().fault) == ("sound", None)
