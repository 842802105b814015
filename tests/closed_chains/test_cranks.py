"""Joints that turn without end, in a slider-crank whose stroke is known in closed form."""

import math

import numpy as np
import pytest

from controlsvc import ControlError
from controlsvc.errors import InvalidInput
from controlsvc.mechanics import ClosedChain, Description, Joint, Link, Loop
from controlsvc.mechanics.description import Mimic
from controlsvc.mechanics.urdf_writer import write_urdf
from controlsvc.pose import Pose
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep

CRANK, ROD = 0.05, 0.2  # [m]
FILE = """format = 1
name = "slider_crank"
urdf = "robot.urdf"
tool = "{tool}"
brakes = true
loops = [{{ frames = ["end", "slide"], kind = "ball" }}]
"""
TABLE = "[joints.{}]\narmature = 0.01\nmax_torque = 5.0\nmax_velocity = 5.0\n"
DRIVE = """drive = { bus = "arm", family = "moteus", id = 1, options = { max_torque = 6.0 } }
[buses]
arm = { device = "can0", data_bitrate = 5_000_000 }
"""


def joint(name, parent, x=0.0, kind="continuous", **more):
    more = {"axis": (0, 1, 0)} | more
    return Joint(name, kind, parent=parent, child=name, origin=Pose(position=(x, 0, 0)), **more)


def described(*joints):
    links = [Link(each.child, mass=0.2, inertia=(1e-4,) * 3) for each in joints]
    return Description([Link("base"), *links], joints)


def slider_crank(gearing=None):
    """With `gearing`, a motor turns the crank by that much of its own angle."""
    return described(
        *([joint("motor", "base")] if gearing else []),
        joint("crank", "base", mimic=gearing and Mimic("motor", gearing)),
        joint("rod", "crank", CRANK),
        joint("end", "rod", ROD, "fixed"),
        joint("slide", "base", CRANK + ROD, "prismatic", axis=(1, 0, 0), lower=-0.2, upper=0.1),
    )


def stroke(angle):
    return CRANK * math.cos(angle) + math.sqrt(ROD**2 - (CRANK * math.sin(angle)) ** 2)


def stored(folder, description, text):
    (folder / "robot.urdf").write_bytes(write_urdf(description))
    (folder / "robot.toml").write_text(text, encoding="utf-8")
    return folder / "robot.toml"


@pytest.mark.parametrize("gearing", [None, -0.3])
@pytest.mark.parametrize("angle", [2.0, 14.0, -777.0, 3e5, 2e7])
def test_a_crank_is_followed_over_any_number_of_turns(gearing, angle):
    options = {"loops": [Loop("end", "slide")], "driven": [] if gearing else ["crank"]}
    model = ClosedChain(slider_crank(gearing), "slide", **options)
    assert model.pose([angle]).position[0] == pytest.approx(
        stroke(angle * (gearing or 1)), abs=1e-7
    )


def test_a_position_that_has_lost_its_digits_is_not_blamed_on_a_singularity():
    model = ClosedChain(slider_crank(), "slide", loops=[Loop("end", "slide")], driven=["crank"])
    with pytest.raises(InvalidInput, match="too far"):
        model.pose([1e30])


def test_a_turntable_and_a_fast_follower_take_no_strides():
    arm = described(
        joint("table", "base"), joint("spindle", "table", 0.3, mimic=Mimic("table", 50))
    )
    assert ClosedChain(arm, "spindle").member_positions([1e5]) == pytest.approx([1e5, 5e6])


def test_two_cranks_that_only_turn_together_are_followed_too():
    leg = described(
        joint("a", "base"),
        joint("a_rod", "a", 0.1),
        joint("a_end", "a_rod", 0.2, "fixed"),
        joint("b", "base"),
        joint("b_rod", "b", 0.1),
        joint("b_end", "b_rod", 0.2, "fixed"),
    )
    assembly = {"a": -1, "a_rod": 1.4, "b": 1, "b_rod": -1.4}
    loops = [Loop("a_end", "b_end")]
    model = ClosedChain(leg, "a_end", loops=loops, driven="ab", assembly=assembly)
    reach = 0.1 * math.cos(1) + math.sqrt(0.2**2 - (0.1 * math.sin(1)) ** 2)
    expected = reach * np.array([math.cos(300), 0, -math.sin(300)])
    assert model.pose([299, 301]).position == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("driver", ["sim", "mujoco"])
def test_a_crank_may_start_many_turns_from_home_and_turn_on(tmp_path, driver):
    path = stored(tmp_path, slider_crank(), FILE.format(tool="slide") + TABLE.format("crank"))
    arm = Lockstep(path, driver)
    assert arm.reset([500.0]).fault is None
    arm.move_joints([507.0], 5.0)
    assert arm.state().pose.position[0] == pytest.approx(stroke(507.0), abs=1e-4)


def test_a_drive_that_could_lose_a_turn_that_matters_needs_limits(tmp_path):
    def load(gearing, limits=""):
        text = FILE.format(tool="slide") + TABLE.format("motor") + limits + DRIVE
        return load_robot(stored(tmp_path, slider_crank(gearing), text))

    with pytest.raises(ControlError, match="after a whole turn 'crank'"):
        load(0.3)
    assert load(0.3, "lower = -3.0\nupper = 3.0\n").joint_names == ("motor",)
    assert load(-2.0).joints[0].continuous


def test_a_tool_that_its_loop_holds_still_is_refused(tmp_path):
    """The shaft turns between a hinge and another that undoes it."""
    locked = described(
        joint("crank", "base"),
        joint("end", "crank"),
        joint("slide", "base", kind="fixed"),
    )
    text = FILE.format(tool="end").replace("ball", "fixed") + TABLE.format("crank")
    with pytest.raises(ControlError, match="hold the tool 'end' still"):
        load_robot(stored(tmp_path, locked, text))
