"""The remedy for a SocketCAN interface that is not ready, and the files that set one up at boot."""

import configparser
import re
import shlex
from pathlib import Path

import pytest

from controlsvc.config.hardware import BusSettings
from controlsvc.driver import DriverOptions
from controlsvc.errors import DriverError
from controlsvc.robot import load_robot
from controlsvc_drivers.bus import host
from controlsvc_drivers.hardware import HardwareDriver
from controlsvc_drivers.hardware.scan import scan_bus
from tests.drivers.arms import emulated, moteus_arm

ROOT = Path(__file__).parents[2]
MOTEUS = ROOT / "examples/robots/moteus.toml"
CLASSIC = {"bitrate": "1000000"}
FD = CLASSIC | {"dbitrate": "5000000", "fd": "on"}
# From openarm-can-cli's can_configure, and from docs/platforms/socketcan.md in mjbots/moteus.
ENACTIC = FD | {"sample-point": "0.75", "dsample-point": "0.75", "dsjw": "2"}
MJBOTS = FD | {"sample-point": "0.666", "dsample-point": "0.666", "sjw": "10", "dsjw": "5"}


@pytest.fixture
def interface(tmp_path, monkeypatch):
    """Makes an entry in a stand-in for /sys/class/net. No socket is opened on it."""
    monkeypatch.setattr(host, "_INTERFACES", tmp_path)
    monkeypatch.setattr(host.socket, "if_nametoindex", lambda name: 1)
    monkeypatch.setattr(host.can, "Bus", None)

    def make(name="fake0", up=False, virtual=False):
        (folder := tmp_path / name).mkdir()
        (folder / "flags").write_text("0x81" if up else "0x80")
        (folder / "mtu").write_text("16")
        if not virtual:
            (folder / "device").mkdir()
        return name

    return make


def refusal(robot, device):
    with pytest.raises(DriverError) as caught:
        HardwareDriver(load_robot(robot), DriverOptions(devices={"arm": device})).open()
    assert caught.value.code == "bus_unavailable"
    return caught.value.message


def settings_in(command):
    words = command.partition(" type can ")[2].split()
    return dict(zip(words[::2], words[1::2], strict=True))


@pytest.mark.parametrize(
    ("robot", "expected"),
    [
        ("yam", CLASSIC),
        (ROOT / "examples/robots/robstride.toml", CLASSIC),
        ("openarm", ENACTIC),
        (MOTEUS, MJBOTS),
    ],
)
def test_a_link_that_is_down_is_told_the_makers_timing_and_no_restart(interface, robot, expected):
    message = refusal(robot, interface())
    assert "it is down" in message
    assert settings_in(message) == expected


def test_a_scan_on_a_link_in_the_wrong_mode_is_told_to_take_it_down_first(interface):
    bus = BusSettings(device=interface(up=True), data_bitrate=5_000_000)
    with pytest.raises(DriverError, match=r"not in CAN FD mode.*fake0 down && ") as caught:
        scan_bus(bus, "moteus")
    assert settings_in(caught.value.message) == MJBOTS


def test_a_virtual_link_is_told_no_timing_and_its_name_stays_one_word(interface):
    command = refusal("openarm", interface("a;b", virtual=True)).partition(" && ")[2]
    assert command == "sudo ip link set 'a;b' mtu 72 up"
    assert shlex.split(command)[4] == "a;b"


def test_a_silent_drive_on_can_fd_names_the_timing_that_it_needs(tmp_path):
    driver = emulated(moteus_arm(tmp_path))
    driver.faults.silence("elbow")
    with pytest.raises(DriverError, match=r"elbow .*sample-point 0\.666"):
        driver.open()


@pytest.mark.parametrize(
    ("block", "expected"),
    [("", CLASSIC | {"sample-point": "0.75"}), ("Damiao", ENACTIC), ("moteus", MJBOTS)],
)
def test_the_network_file_has_each_makers_timing_and_no_restart(block, expected):
    parts = (ROOT / "deploy/80-controlsvc-can.network").read_text().split("\n\n")
    chosen = [re.sub(r"(?m)^#(?=\w)", "", p) if block and block in p else p for p in parts]
    network = configparser.RawConfigParser(strict=False)  # as in systemd, the last value stands
    network.read_string("\n".join(chosen))
    names = {"bitrate": "bitrate", "databitrate": "dbitrate", "fdmode": "fd"}
    names |= {"samplepoint": "sample-point", "datasamplepoint": "dsample-point"}
    names |= {"syncjumpwidth": "sjw", "datasyncjumpwidth": "dsjw"}

    def as_for_ip(value):
        if value.endswith("%"):
            return f"{float(value[:-1]) / 100:g}"
        return value.replace("M", "000000").replace("yes", "on")

    assert {names[key]: as_for_ip(value) for key, value in network["CAN"].items()} == expected


@pytest.mark.parametrize(
    ("page", "expected"), [("damiao", [CLASSIC, ENACTIC]), ("moteus", [MJBOTS])]
)
def test_the_drives_pages_give_the_same_commands(page, expected):
    text = (ROOT / f"docs/reference/drives/{page}.md").read_text().replace("\\\n", "")
    commands = re.findall(r"sudo ip link set [^#\n]*", text)
    assert [settings_in(command) for command in commands] == expected
