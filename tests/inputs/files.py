"""Robots with leaders that are only read, and with handles."""

from pathlib import Path

import tomli

from controlsvc.robot import load_robot
from tests.drivers.arms import own_copy

ROOT = Path(__file__).parents[2]
YAM_GELLO = ROOT / "examples/robots/yam_gello.toml"
OPENARM_TELEOP = ROOT / "examples/robots/openarm_teleop.toml"
SAMPLE = ROOT / "tests/samples/robot_inputs_1/robot.toml"
GELLO = tomli.loads(YAM_GELLO.read_text())["leaders"]["gello"]


def lone_yam_with_gello(folder, **keys):
    """It has no groups."""
    return own_copy("yam", folder, {"leaders.gello": GELLO | keys})


def lone_yam_with_handle(folder, changes=None):
    return own_copy("yam", folder, {"gripper": None, "handle": {}} | (changes or {}))


def two_yams_with_gellos(folder):
    """Both arms are one file, which has the leader."""
    lone_yam_with_gello(folder)
    path = folder / "two.toml"
    path.write_text(
        'format = 1\nname = "two"\n'
        '[groups.left]\nrobot = "./yam"\nbase.position = [0, 0.4, 0]\n'
        '[groups.right]\nrobot = "./yam"\nbase.position = [0, -0.4, 0]\n'
        'buses.arm.device = "can1"\nleaders.gello.device = "/dev/ttyUSB1"\n'
    )
    return load_robot(path)
