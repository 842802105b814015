"""A default that is spelt out, in the file or in a request, is accepted and changes nothing."""

import shutil

import msgspec
import numpy as np
import pytest

from controlsvc import Client, ControlError, Pose
from controlsvc.config.files import update_robot_file
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.runtime.warm_up import warming_up
from controlsvc.service.launch import launch
from controlsvc.testing import Lockstep

WORKED_OUT = {
    ("control", "stiffness"): "stiffness",
    ("control", "bandwidth_rad_s"): "bandwidth",
    ("limits", "contact_force_n"): "contact_force",
    ("limits", "collision_force_n"): "collision_force",
}


def tuning(arm):
    return arm.controller.assembly.groups[0].control.tuning


def leaves(table, path=()):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        elif value is not None:
            yield (*path, key), value


def spelt_out(name, folder):
    """A copy of a shipped robot's file, with every default written into it."""
    path = shutil.copytree(shipped_robots()[name].parent, folder / name) / "robot.toml"
    arm = Lockstep(name)
    settings = msgspec.json.decode(msgspec.json.encode(arm.robot.settings))
    for joint in msgspec.to_builtins(arm.robot.joints):
        known = settings["joints"][joint["name"]]
        known |= {key: joint[key] for key in known if key != "drive"}
    settings["rest"] = list(arm.describe().rest)
    settings["control"]["axes"] = settings["control"]["axes"] or ["x", "y", "z", "rx", "ry", "rz"]
    figures = {
        key: np.array(getattr(tuning(arm), field)).tolist() for key, field in WORKED_OUT.items()
    }
    update_robot_file(path, dict(leaves(settings)) | figures)
    return path


def errand(arm, spell_out=lambda arm: None):
    spell_out(arm)
    arm.enable()
    arm.move_home(2.0)
    arm.set_law("impedance")
    return arm.move_to(Pose(position=(0, 0, 0.02)), relative_to="base").q


def request_defaults(arm):
    settings = arm.robot.settings
    arm.set_impedance(tuning(arm).stiffness, settings.control.damping_ratio)
    arm.set_law(settings.control.law, tuning(arm).bandwidth)
    arm.set_joint_impedance(None)
    arm.set_payload(settings.payload.mass_kg, settings.payload.center_m)
    arm.set_gravity(settings.gravity)
    arm.set_tool(settings.tool_offset.pose)


@pytest.mark.parametrize("name", [n for n in shipped_robots() if not load_robot(n).named_groups])
def test_defaults_in_the_file_or_in_requests_change_nothing(name, tmp_path):
    robot = load_robot(spelt_out(name, tmp_path))
    with warming_up(robot):  # as the daemon does before it knows its drives
        pass
    usual = errand(Lockstep(name))
    assert np.array_equal(errand(Lockstep(robot)), usual)
    assert errand(Lockstep(name), request_defaults) == pytest.approx(usual, abs=1e-9)


def test_the_daemon_takes_the_default_stiffness_and_names_one_that_is_too_high(tmp_path):
    path = spelt_out("yam", tmp_path)
    with launch(str(path)) as daemon, Client(daemon.endpoint) as arm:
        assert arm.state().mode == "disabled"
    update_robot_file(path, {("control", "stiffness"): [5000] * 6})
    with pytest.raises(ControlError, match="largest allowed"), launch(str(path)):
        pass
