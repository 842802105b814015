"""`[sensors.NAME]` in robot files."""

import pytest

from controlsvc.driver import DriverOptions
from controlsvc.errors import RobotFileError
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.hardware import HardwareDriver
from tests.release.pins import SAMPLES
from tests.sensors.files import WRIST, two_yams_file, yam
from tests.service.live import fails_with


def test_the_sample_loads():
    robot = load_robot(SAMPLES / "robot_sensors_1")
    left, right = (robot.settings.sensors[name] for name in ("left_flange", "right_wrist"))
    assert (left.group, left.address, left.mass_kg, left.sign) == ("left", "192.0.2.1", 0.71, -1)
    assert (right.group, right.frame, right.options) == (
        "right",
        "right_link6",
        {"sinc_length": 128},
    )


def test_it_carries_its_link_and_all_beyond_unless_told_otherwise(tmp_path):
    turned = "position = [0.01, 0, 0]\nquat_xyzw = [0, 0, 1, 0]"
    sensor = yam(tmp_path, WRIST + turned).settings.sensors["wrist"]
    assert sensor.mass_kg == pytest.approx(0.692533)
    assert sensor.center_m == pytest.approx((-0.029412, 0.000199, 2.9e-05))


def test_an_included_arm_keeps_its_sensor_and_the_other_has_none(tmp_path):
    robot = load_robot(two_yams_file(tmp_path, "sensors.wrist.mass_kg = 0.5"))
    ((name, sensor),) = robot.settings.sensors.items()
    assert (name, sensor.frame, sensor.group) == ("left_wrist", "left_link6", "left")
    with Lockstep(robot) as arms:
        arms.sleep(0.2)
        left, right = (arms.group(name) for name in ("left", "right"))
        assert (left.state().sensor.name, right.state().sensor) == ("left_wrist", None)
        assert left.state().external_wrench[2] == pytest.approx(-9.81 * 0.1925, abs=0.1)
        with fails_with("no_sensor"):
            right.tare()
        arms.driver.sensors["left_wrist"].silent = True
        arms.sleep(0.1)
        assert arms.state().fault.group == "left"
        assert "sensors.left_wrist.max_age_s" in arms.state().fault.message


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ("[sensors.wrist]", "sensors.wrist.frame is missing"),
        ('[sensors.wrist]\nframe = "link7"', "no such link"),
        ('[sensors.wrist]\nframe = "link5"', "A joint moves between"),
        ('[sensors.arm]\nframe = "link6"', "which no bus has"),
        (WRIST + 'group = "left"', "Remove it"),
        (WRIST + "center_m = [0, 0, 40]", "Give metres"),
        (WRIST + "offsets = [0, 0, nan, 0, 0, 0]", "offsets"),
        (WRIST + 'device = "a"\naddress = "b"', "not both"),
        (WRIST + '[sensors.other]\nframe = "tool"', "at this tool too"),
    ],
)
def test_a_mistake_is_named_at_load(tmp_path, tables, words):
    with pytest.raises(RobotFileError, match=words):
        yam(tmp_path, tables)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "family is missing"),
        ('family = "atti"', "No sensor family"),
        ('family = "ati"', "address is missing"),
        ('family = "bota"\naddress = "127.0.0.1"', "device is missing"),
        ('family = "ati"\naddress = "localhost"', "in numbers"),
        ('family = "ati"\naddress = "127.0.0.1:70000"', "in numbers"),
        ('family = "bota"\ndevice = "x"\noptions.sinc_length = 1', "options.sinc_length"),
    ],
)
def test_a_real_sensor_needs_its_family_and_its_place_before_anything_is_opened(
    tmp_path, keys, words
):
    driver = HardwareDriver(yam(tmp_path, WRIST + keys), DriverOptions(), host=object())
    with pytest.raises(RobotFileError, match=words):
        driver.open()
