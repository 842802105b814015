"""A scene is found, read as MuJoCo reads it, and kept apart from the robot."""

import json
import subprocess
import sys

import numpy as np
import pytest

from controlsvc import Pose
from controlsvc.driver import DriverOptions, make_driver
from controlsvc.errors import InvalidInput
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Payload, Surface
from tests.cli import shell
from tests.manual import programs
from tests.scenes.building import hold, plant_in, scene_file
from tests.service.live import fails_with

WORKSHOP = """
<compiler angle="degree" inertiafromgeom="true" boundmass="0.5" fusestatic="true"/>
<option gravity="0 0 3" integrator="RK4" timestep="0.01"><flag frictionloss="disable"/></option>
<default><joint damping="3" armature="1"/><geom density="5000"/><general gear="7"/></default>
<size memory="16K"/>
<include file="parts/door.xml"/>
<actuator><position name="opener" joint="drive0" kp="50" gear="1"/></actuator>
<tendon><fixed name="cord" frictionloss="0.01"><joint joint="drive0" coef="1"/></fixed></tendon>
<keyframe>
  <key name="ajar" qpos="0.2  2 2 2 1 0 0 0" ctrl="0.2"/>
  <key name="shut" qpos="0  2 2 2 1 0 0 0"/>
</keyframe>
"""
DOOR = """<mujoco>
<asset><mesh name="leaf" file="leaf.obj"/></asset>
<worldbody><body name="base" pos="1 1 0" euler="0 0 90">
  <joint name="drive0" range="0 45"/><geom type="mesh" mesh="leaf"/>
</body></worldbody></mujoco>"""
LEAF = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
BALL = '<body name="ball" pos="2 2 0"><freejoint/><geom size="0.1"/></body>'


@pytest.fixture
def workshop(tmp_path):
    """It has names of the robot's, and settings that would change the robot if they leaked."""
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/door.xml").write_text(DOOR)
    (tmp_path / "parts/leaf.obj").write_text(LEAF)
    return scene_file(tmp_path, BALL, WORKSHOP)


def test_includes_assets_degrees_keyframes_and_actuators_work(workshop):
    plant = plant_in(workshop)
    door = plant.scene.body("base")
    assert door.pose.rotation_vector == pytest.approx([0, 0, np.pi / 2 + 0.2])
    plant.data.actuator("opener").ctrl = 2.0
    plant.advance(2.0)
    assert plant.data.joint("drive0").qpos == pytest.approx(np.pi / 4, abs=0.02)
    assert plant.model.joint("drive0").damping == 3
    plant.scene.reset("shut")
    assert door.pose.rotation_vector == pytest.approx([0, 0, np.pi / 2])
    assert plant.scene.body("robot/base").pose == Pose()
    with pytest.raises(InvalidInput, match="Did you mean ajar"):
        plant.scene.reset("a jar")


@pytest.mark.parametrize(
    ("robot", "flaws"), [("yam", {}), ("yam_bimanual", {"backlash": 0.01}), ("panda", {})]
)
def test_a_robot_that_touches_nothing_moves_as_without_a_scene(workshop, robot, flaws):
    ends = []
    for scene in None, workshop:
        plant = plant_in(scene, robot, **flaws)
        plant.q[:] = home = plant.robot.per_joint("home")
        plant.payload = Payload(mass_kg=0.2)
        hold(plant, home + 0.2)
        for _ in range(100):
            plant.advance(0.002)
        ends.append([*plant.q, *plant.qd, *plant.applied_torque])
    assert ends[1] == pytest.approx(ends[0], abs=1e-4)
    assert abs(plant.q - home).min() > 0.05


def test_surfaces_and_payloads_work_in_a_scene_and_keep_its_state(workshop):
    with Lockstep("panda", scene=workshop) as arm:
        plant, scene = arm.plant, arm.plant.scene
        arm.enable()
        arm.gripper(0.03)
        plant.data.actuator("opener").ctrl = 0.5
        arm.sleep(0.6)

        def snapshot():
            bodies = [scene.body(name) for name in ("ball", "base", *scene.fingers)]
            return np.hstack([plant.data.ctrl[0], *([*b.pose.position, *b.twist] for b in bodies)])

        before = snapshot()
        plant.surfaces = [Surface(point=arm.state().pose.position, friction=0.3)]
        plant.payload = Payload(mass_kg=0.2)
        assert snapshot() == pytest.approx(before, abs=1e-12)
        plant.external_wrench[0] = 0.2
        arm.sleep(0.5)
        assert plant.contact_force[2] == pytest.approx(2, abs=0.3)
        assert plant.contact_force[0] < -0.01
        assert not scene.contacts(scene.links)


@pytest.mark.parametrize("robot", sorted(shipped_robots().keys() - {"delta", "yam_mobile"}))
def test_every_shipped_robot_stands_at_the_table_without_touching(robot):
    plant = plant_in("table.xml", robot)
    for posture in "home", "rest":
        plant.q[:] = plant.robot.per_joint(posture)
        assert 0 < plant.scene.distance(plant.scene.links, plant.scene.bodies) < 1
    assert len(plant.grippers) == sum(bool(group.gripper) for group in plant.robot.groups)


def test_a_file_of_the_users_comes_before_a_shipped_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cube" in plant_in("table.xml").scene.bodies
    scene_file(tmp_path, BALL).rename("table.xml")
    assert plant_in("table.xml").scene.bodies == ("world", "ball")


@pytest.mark.filterwarnings("ignore:.*settotalmass")
@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "peg.xml, table.xml"),
        ("", "MuJoCo can load"),
        ("<mujoco><worldbody>", "MuJoCo can load"),
        ("<mujoco><include file='gone.xml'/></mujoco>", "gone.xml"),
        ("<mujoco><worldbody><geom sise='1'/></worldbody></mujoco>", "sise"),
        ("<mujoco><compiler settotalmass='1'/></mujoco>", "would scale the robot"),
        (
            "<mujoco><worldbody><geom name='rock' size='.2' pos='0 0 .2'/></worldbody></mujoco>",
            "'rock' .* inside the robot",
        ),
    ],
)
def test_a_missing_or_broken_scene_is_a_clear_error(tmp_path, text, said):
    path = tmp_path / "scene.xml"
    if text is not None:
        path.write_text(text)
    with pytest.raises(InvalidInput, match=said) as caught:
        plant_in(path)
    assert caught.value.code == "bad_scene"


def test_a_driver_without_scenes_refuses_one():
    yam = load_robot("yam")
    with fails_with("bad_scene"):
        Lockstep(yam, "sim", scene="table.xml")
    with fails_with("bad_scene"):
        Lockstep(yam, make_driver("mujoco", yam, DriverOptions(lockstep=True)), scene="table.xml")
    with fails_with("bad_scene"):
        make_driver("hardware", yam, DriverOptions(scene="table.xml"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("emulate yam --engine sim --scene table.xml", "Choose mujoco"),
        ("emulate yam --scene tabel.xml", "no scene 'tabel.xml'"),
        ("demo yam --driver sim --scene table.xml", "mujoco or emulated"),
        ("demo yam --driver emulated --scene tabel.xml", "no scene 'tabel.xml'"),
    ],
)
def test_the_commands_pass_on_what_is_wrong(arguments, said):
    result = shell.run(*arguments.split())
    assert result.status
    assert "bad_scene: " in result.words
    assert said in result.words


def test_emulate_serves_a_robot_in_a_scene():
    command = [sys.executable, "-m", "controlsvc", "emulate", "yam", "--scene=peg.xml"]
    result = subprocess.run([*command, "--json", "--faults"], input=b"", capture_output=True)
    assert result.returncode == 0, result.stderr
    assert list(json.loads(result.stdout)["buses"]) == ["arm"]


def test_the_manuals_example_runs():
    exec(programs("reference/simulation.md", "Scenes")[0], {})
