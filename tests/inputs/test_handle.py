"""The teaching handle on its arm's bus."""

import pytest

from controlsvc.config.inputs import HandleSettings
from controlsvc.driver import Sample
from controlsvc.errors import DriverError
from controlsvc.robot import load_robot
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.emulation.lockstep import LockstepHost
from controlsvc_drivers.hardware import HardwareDriver
from controlsvc_drivers.inputs.handle import POLL, Handle
from controlsvc_drivers.inputs.handle_emulator import EmulatedHandle
from tests.drivers.arms import LOCKSTEP, emulated
from tests.inputs.files import lone_yam_with_handle


@pytest.fixture
def driver():
    return emulated(load_robot("yam_teleop"))


# What PassiveEncoderReader of i2rt-robotics/i2rt at 5d47b35 makes of these reports.
@pytest.mark.parametrize(
    ("report", "trigger", "buttons"),
    [
        ("01 0000 0000 00", 0.0, 0),
        ("01 00e4 0010 01", 0.499639, 1),
        ("07 ff1c fff0 02", 0.499639, 2),
        ("01 0300 0000 03", 1.0, 3),
    ],
)
def test_a_report_means_what_it_does_to_the_makers_software(report, trigger, buttons):
    handle, sample = Handle("handle", "handle", 0, HandleSettings(), "arm"), Sample(6)
    assert POLL == (0x50E, b"\xff\x02")
    assert handle.receive(0x50F, bytes.fromhex(report))
    assert not handle.receive(0x50F, bytes(8))
    handle.read(0.0, sample)
    assert (sample.input_triggers[0], sample.input_buttons[0]) == (
        pytest.approx(trigger, abs=1e-6),
        buttons,
    )


@pytest.mark.parametrize("interface", ["socketcan", "slcan", "damiao_usb"])
def test_it_is_read_in_every_tick_and_costs_the_drives_no_reply(tmp_path, interface):
    driver = emulated(lone_yam_with_handle(tmp_path, {"buses.arm.interface": interface}))
    with Bench(driver) as bench:
        bench.enable()
        for tick in range(100):
            truth = driver.inputs["handle"]
            truth.trigger, truth.buttons = tick / 99, [tick % 2, tick % 3 == 0]
            bench.tick()
            assert bench.sample.input_triggers[0] == pytest.approx(tick / 99, abs=0.002)
            assert bench.sample.input_buttons[0] == tick % 2 + 2 * (tick % 3 == 0)
            assert bench.sample.input_ages[0] == pytest.approx(bench.period)
        assert [bench.count(name) for name in ("lost", "stray", "errors")] == [0, 0, 0]
    assert driver.rig.drives["handle"].flash_writes == 0


def test_a_missing_handle_is_named_at_the_start(driver):
    driver.faults.silence_input("leader_handle")
    words = r"leader_handle on bus leader_arm does not answer.*\[groups.leader.handle\]"
    with pytest.raises(DriverError, match=words) as raised:
        driver.open()
    assert raised.value.code == "input_unavailable"


def test_old_firmware_is_refused(driver):
    driver.rig.drives["leader_handle"].firmware = (2, 2, 9)
    with pytest.raises(DriverError, match=r"firmware 2\.2\.9. Update it to 2\.2\.12"):
        driver.open()


def test_a_second_encoder_on_the_bus_is_refused(driver):
    bus = driver.rig.buses["leader_arm"]
    second = EmulatedHandle(HandleSettings(), bus.settings, driver.inputs["leader_handle"])
    second.id = 2
    second.boot(0.0)
    bus.chain.drives.append(second)
    with pytest.raises(DriverError, match="2 encoders answer"):
        driver.open()


@pytest.mark.parametrize(
    ("address", "change"), [(25, "report frequency: 100 to 0"), (8, "ADC frequency: 100 to 255")]
)
def test_a_wrong_rate_is_refused_and_stored_only_on_request(driver, address, change):
    handle = driver.rig.drives["leader_handle"]
    handle.stored[address] = 100
    with pytest.raises(DriverError, match="--configure"):
        driver.open()
    assert handle.flash_writes == 0
    hardware = HardwareDriver(driver.robot, LOCKSTEP, LockstepHost(driver.rig))
    assert hardware.configure() == {"leader_handle": [change]}
    driver.open()
    assert handle.flash_writes == 1
