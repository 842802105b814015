"""An MJCF stands wherever a URDF does, and gives defaults that a robot file overrides."""

import shutil
import sys

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose

from controlsvc.robot import Robot, build_description, build_model, load_robot
from controlsvc.testing import Lockstep
from controlsvc.view.meshes import MeshFinder
from tests.cli.shell import controlsvc
from tests.mechanics.mjcf import ARM, HOME, JOINTS, write_arm, write_scene

ARMATURE = [0.2 + 40**2 * 1e-4, 0.2, 0.02, 0.02, 0.02, 0.02]
VISCOUS = [0.3 + 40**2 * 1e-3, 0.3, 0.3, 0.3, 0.3, 0.3]
FILE = 'urdf = "model/{}.xml"\nbrakes = true\njoints.joint5.max_torque = 4\n'
PAIR = """<mujoco><option gravity="0 1 -9"/>
  <asset><model name="arm" file="arm.xml"/></asset>
  <worldbody>
    <frame pos="0 1 0"><attach model="arm" body="shoulder" prefix="left/"/></frame>
    <frame pos="0 -1 0"><attach model="arm" body="shoulder" prefix="right/"/></frame>
  </worldbody>
</mujoco>"""


def assert_has_the_files_figures(robot, arms=1):
    assert_allclose(robot.per_joint("armature"), ARMATURE * arms)
    assert_allclose(robot.per_joint("viscous"), VISCOUS * arms)
    assert_allclose(robot.per_joint("coulomb"), 0.1)
    assert_allclose(robot.per_joint("home"), HOME * arms)


def test_a_bare_file_gives_its_figures(tmp_path):
    robot = load_robot(write_scene(tmp_path / "model"))
    assert_has_the_files_figures(robot)
    assert (robot.joint_names, robot.settings.gravity) == (JOINTS, (1, 2, -9))
    assert robot.per_joint("max_torque")[[0, 1, 2, 3, 5]].tolist() == [40, 50, 25, 80, 6]
    assert robot.simulation_only
    assert robot.settings.name == "model"  # the folder's, as every model comes with a scene.xml
    assert "['joint5'] is a guess: the MJCF gives none" in robot.warnings[-1]


def test_a_guessed_torque_limit_overcomes_the_files_friction(tmp_path):
    sticky = ARM.replace("<joint axis", '<joint damping="20" frictionloss="5" axis')
    joint = load_robot(write_arm(tmp_path, sticky)).joints[4]
    assert joint.max_torque > 5 + 20 * joint.max_velocity


def test_the_robot_file_overrides_even_with_the_usual_defaults(tmp_path, written):
    write_scene(tmp_path / "model")
    assert_has_the_files_figures(load_robot(written(FILE.format("scene"))))
    own = """gravity = [0, 0, -9.81]
        home = [0, 0, 0, 0, 0, 0]
        joints.lift = {armature = 0, coulomb = 0.7}"""
    robot = load_robot(written(FILE.format("scene") + own))
    lift = robot.joints[1]
    assert (lift.armature, lift.coulomb, lift.viscous, lift.home) == (0, 0.7, 0.3, 0)
    assert robot.settings.joints["lift"].viscous == 0.3
    assert robot.settings.gravity == (0, 0, -9.81)


def test_a_keyframe_beyond_the_limits_is_not_home(tmp_path, written):
    write_arm(tmp_path / "model")
    robot = load_robot(written(FILE.format("arm") + "joints.elbow.upper = 1.0"))
    assert robot.joints[2].home < 1.0
    assert "home is not used: 'elbow'" in robot.warnings[-1]


@pytest.mark.parametrize(
    "option", ['<option gravity="0 0 0"/>', '<option><flag gravity="disable"/></option>']
)
def test_only_a_robot_file_turns_gravity_off(tmp_path, written, option):
    write_arm(tmp_path / "model", ARM.replace("<asset>", option + "<asset>"))
    robot = load_robot(written(FILE.format("arm")))
    assert robot.settings.gravity == (0, 0, -9.81)
    assert "turns gravity off" in robot.warnings[-1]
    robot = load_robot(written(FILE.format("arm") + "gravity = [0, 0, 0]"))
    assert robot.settings.gravity == (0, 0, 0)
    assert not any("gravity" in warning for warning in robot.warnings)


def test_a_loaded_robot_needs_neither_its_files_nor_mujoco(tmp_path, monkeypatch):
    robot = load_robot(write_arm(tmp_path / "model"))
    stored, mass = msgspec.msgpack.encode(robot), build_model(robot).mass_matrix(HOME)
    shutil.rmtree(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "mujoco", None)
    again = msgspec.msgpack.decode(stored, type=Robot)
    assert (build_model(again).mass_matrix(HOME) == mass).all()


def test_included_arms_keep_their_figures_and_meshes(tmp_path, written):
    write_arm(tmp_path / "one" / "model")
    written(FILE.format("arm"), "one/robot.toml")
    groups = '[groups.a]\nrobot = "one"\n[groups.b]\nrobot = "one"\nbase.position = [0, 1, 0]\n'
    robot = load_robot(written(groups))
    assert_has_the_files_figures(robot, arms=2)
    (visual,) = build_description(robot).links["b_forearm"].visuals
    assert MeshFinder(robot.source, ()).load(visual.mesh)
    robot = load_robot(written(groups + "joints.lift.armature = 0\n[joints.a_pan]\nviscous = 0"))
    assert robot.per_joint("armature")[[1, 7]].tolist() == [0.2, 0]
    assert robot.per_joint("viscous")[[0, 6]].tolist() == [0, pytest.approx(VISCOUS[0])]


def test_a_file_without_joints_is_a_stand_for_included_arms(tmp_path, written):
    (tmp_path / "stand.xml").write_text(
        """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 -0.5"><geom type="box" size="1 1 0.5"/></body></worldbody></mujoco>"""
    )
    robot = load_robot(written('urdf = "stand.xml"\n[groups.a]\nrobot = "yam"'))
    (box,) = build_description(robot).links["world"].collisions
    assert (box.size, box.origin.position.tolist()) == ((2, 2, 1), [0, 0, -0.5])


def test_init_finds_both_arms_of_one_file(tmp_path):
    write_arm(tmp_path)
    (tmp_path / "pair.xml").write_text(PAIR)
    groups = controlsvc("init", tmp_path / "pair.xml", "--json").json["groups"]
    assert groups["right"]["tool"] == "right/attachment_site"
    robot = load_robot(tmp_path)
    assert_has_the_files_figures(robot, arms=2)
    assert robot.settings.gravity == (0, 1, -9)


def test_init_keeps_the_files_figures_and_the_viewer_finds_its_meshes(tmp_path):
    controlsvc("init", write_scene(tmp_path / "model"), "-o", tmp_path / "mine" / "robot.toml")
    robot = load_robot(tmp_path / "mine")
    assert_has_the_files_figures(robot)
    assert robot.settings.gravity == (1, 2, -9)
    (visual,) = build_description(robot).links["forearm"].visuals
    assert MeshFinder(robot.source, ()).load(visual.mesh)


@pytest.mark.parametrize("driver", ["sim", "mujoco"])
def test_the_arm_goes_where_it_is_sent(tmp_path, driver):
    goal = np.add(HOME, [0.3, -0.2, 0.2, 0.04, 0.3, -0.3])
    with Lockstep(write_scene(tmp_path), driver) as arm:
        arm.enable()
        arm.move_joints(goal)
        assert_allclose(arm.state().q, goal, atol=0.01)


def test_equations_are_derived_with_the_armature(tmp_path):
    rod = """<mujoco><worldbody><body><joint axis="0 1 0" armature="0.25"/>
        <inertial pos="0.5 0 0" mass="2" diaginertia="0.125 0.125 0.125"/>
        </body></worldbody></mujoco>"""
    assert "0.875" in controlsvc("equations", write_arm(tmp_path, rod)).out
