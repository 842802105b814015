"""Fingers move with the gripper's drive, and hold by friction."""

import numpy as np
import pytest
from msgspec.structs import replace

from controlsvc import Pose
from controlsvc.config.hardware import GripperSettings
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from tests.scenes.building import plant_in, scene_file, with_shapes
from tests.scenes.test_bodies import STICK, drawn

BLOCK = """<body name="block" pos="2 0 0"><freejoint/>
  <geom type="box" size="0.008 0.015 0.008" mass="{mass}" friction="{friction}"/></body>"""
PAD = '<box size="0.04 0.01 0.02"/>'


def gripping(folder, driver, force, mass=0.05, friction=0.8, robot="yam", group=None):
    """An arm that has closed on a block of 30 mm, which was held there until then."""
    scene = scene_file(folder, BLOCK.format(mass=mass, friction=friction))
    whole = Lockstep(robot, driver, scene=scene)
    arm = whole.group(group) if group else whole
    whole.enable()
    whole.move_home()
    arm.gripper(0.04)
    arm.sleep(1.5)
    block, pose = whole.plant.scene.body("block"), arm.state().pose
    arm.gripper(0.0, force)
    for _ in range(round(1.0 / whole.period)):
        block.pose = pose
        whole.step()
    arm.sleep(0.5)
    return whole, block


@pytest.mark.parametrize(
    ("robot", "driver", "within"),
    [("yam", "mujoco", 0.01), ("panda", "mujoco", 0.01), ("yam", "emulated", 1.6)],
)
def test_the_fingers_press_with_the_force_asked_and_report_it(tmp_path, robot, driver, within):
    """An emulated drive loses 1.4 N to its own friction."""
    arm, block = gripping(tmp_path, driver, force=15.0, robot=robot)
    scene, state, held = arm.plant.scene, arm.state(), block.pose
    assert state.gripper.width == pytest.approx(0.03, abs=2e-4)
    assert state.gripper.force == pytest.approx(15, abs=min(within, 0.4))
    for finger in scene.fingers:
        pressure = sum(c.force @ c.normal for c in scene.contacts(finger, "block"))
        assert pressure == pytest.approx(15, abs=within)
    assert scene.force("block")[2] == pytest.approx(0.05 * 9.81, abs=0.02)
    in_hand = scene.body("tool").pose.inverse() @ held
    arm.move_to(Pose(position=[0, 0.1, 0.05]), relative_to="base")
    arm.sleep(2.0)
    assert (scene.body("tool").pose @ in_hand).distance_to(block.pose) < 1e-4
    arm.gripper(0.06)
    arm.sleep(0.6)
    assert block.twist[2] < -1


@pytest.mark.parametrize(("friction", "holds"), [(0.28, True), (0.21, False)])
def test_a_grip_holds_what_friction_can_and_no_more(tmp_path, friction, holds):
    """Two fingers of 10 N need a friction of 0.245 for half a kilogram."""
    arm, _ = gripping(tmp_path, "mujoco", force=10.0, mass=0.5, friction=friction)
    assert bool(arm.plant.scene.contacts("block")) == holds


def test_each_arm_has_its_own_fingers(tmp_path):
    robot, _ = gripping(tmp_path, "mujoco", force=10.0, robot="yam_bimanual", group="right")
    widths = [robot.state().group(name).gripper.width for name in ("left", "right")]
    assert widths == pytest.approx([0.096, 0.03], abs=2e-4)
    touching = {contact.first for contact in robot.plant.scene.contacts()}
    assert touching == {"right_tool/finger1", "right_tool/finger2"}


@pytest.mark.parametrize("driver", ["mujoco", "emulated"])
@pytest.mark.parametrize("name", ["yam", "open_manipulator_x"])
def test_empty_fingers_move_as_they_do_without_a_scene(tmp_path, name, driver):
    widths = []
    for scene in None, scene_file(tmp_path):
        with Lockstep(name, driver, scene=scene) as arm:
            arm.enable()
            for width in 0.06, 0.03:
                arm.gripper(width, 15.0)
                for _ in range(10):
                    arm.sleep(0.15)
                    widths.append(arm.state().gripper.width)
    assert widths[20:] == pytest.approx(widths[:20], abs=0.001)
    assert np.ptp(widths) > 0.02


def test_shapes_replace_the_drawn_fingers_but_not_the_palm(tmp_path):
    scene = scene_file(
        tmp_path, '<body name="probe" mocap="true" pos="2 0 0"><geom size=".001"/></body>'
    )
    yam = load_robot("yam")
    for robot, replaced in (yam, True), (with_shapes(yam), False):
        plant = plant_in(scene, robot)
        tool, probe = plant.scene.body("tool").pose, plant.scene.body("probe")
        probe.pose = tool @ Pose(position=[0, 0.015, 0])
        assert (plant.scene.distance("probe", plant.scene.links) > 0) == replaced
        probe.pose = tool @ Pose(position=[0, 0, -0.07])
        assert plant.scene.distance("probe", "tool") < 0
        assert bool(plant.grippers) == replaced


def finger(name, kind, at, axis, limits, pad, mimic=""):
    return f"""<joint name="{name}_finger" type="{kind}"><parent link="stick"/>
      <child link="{name}"/><origin xyz="{at}"/><axis xyz="{axis}"/>{mimic}
      <limit lower="{limits[0]}" upper="{limits[1]}" effort="5" velocity="1"/></joint>
      <link name="{name}">{drawn("collision", PAD, pad)}</link>"""


FOLLOWS = '<mimic joint="a_finger" multiplier="-1"/>'
HANDS = {
    "mimicking slides": finger("a", "prismatic", ".3 0 0", "0 1 0", (0, 0.04), "0 .005 0")
    + finger("b", "prismatic", ".3 0 0", "0 1 0", (-0.04, 0), "0 -.005 0", FOLLOWS),
    "separate slides": finger("a", "prismatic", ".3 .04 0", "0 -1 0", (0, 0.04), "0 .005 0")
    + finger("b", "prismatic", ".3 0 0", "0 1 0", (-0.04, 0), "0 -.005 0"),
    "hinges": finger("a", "revolute", ".1 0 0", "0 0 -1", (-0.2, 0), ".2 .005 0")
    + finger("b", "revolute", ".1 0 0", "0 0 -1", (0, 0.2), ".2 -.005 0", FOLLOWS),
}


@pytest.mark.parametrize("hand", HANDS)
def test_a_urdfs_own_fingers_open_the_right_way_and_squeeze(tmp_path, hand):
    urdf = tmp_path / "hand.urdf"
    urdf.write_text(STICK.format("").replace("</robot>", f"{HANDS[hand]}</robot>"))
    robot = load_robot(urdf, tool="stick")
    gripper = GripperSettings(max_width_m=0.08, max_force_n=20.0)
    robot = replace(robot, settings=replace(robot.settings, gripper=gripper))
    plant = plant_in(scene_file(tmp_path, '<geom name="bar" size=".015" pos=".3 0 0"/>'), robot)
    plant.q[:], scene, fingers = 0.0, plant.scene, plant.grippers[0]
    assert scene.fingers == ("a", "b")
    assert scene.distance("a", "bar") == pytest.approx(0.025, abs=3e-4)  # a hinge moves in an arc
    fingers.seek(0.0, speed=0.1, force=8.0)
    for _ in range(200):
        plant.advance(0.004)
    assert (fingers.width, fingers.force) == pytest.approx((0.03, 8), rel=0.005)
    assert scene.force("a")[1] == pytest.approx(8, rel=0.01)


def test_a_robot_from_an_mjcf_has_its_fingers_too(tmp_path):
    pad = '<geom type="box" size=".02 .005 .01" pos=".3 {} 0"/>'
    (tmp_path / "hand.xml").write_text(
        f"""<mujoco><worldbody><body name="stick"><joint name="turn" range="-90 90"/>
          <geom type="capsule" size=".01" fromto="0 0 0 .2 0 0"/>
          <body name="a"><joint name="a_finger" type="slide" axis="0 1 0" range="0 .04"/>
            {pad.format(0.005)}</body>
          <body name="b"><joint name="b_finger" type="slide" axis="0 -1 0" range="0 .04"/>
            {pad.format(-0.005)}</body>
        </body></worldbody></mujoco>"""
    )
    robot = load_robot(tmp_path / "hand.xml", tool="stick")
    gripper = GripperSettings(max_width_m=0.08, max_force_n=20.0)
    robot = replace(robot, settings=replace(robot.settings, gripper=gripper))
    plant = plant_in(scene_file(tmp_path, '<geom name="bar" size=".015" pos=".3 0 0"/>'), robot)
    plant.q[:] = 0.0
    assert plant.scene.distance(["a", "b"], "bar") == pytest.approx(0.025)
