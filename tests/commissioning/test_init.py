import shutil
import tempfile
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.reference import EXAMPLES
from benchmarks.scenarios import Trial, altered
from controlsvc import Pose
from controlsvc.collision.probe import Probe
from controlsvc.robot import load_robot, shipped_robots
from tests.cli.shell import controlsvc, run
from tests.runtime.arms import Z, enabled


@pytest.fixture
def urdf(tmp_path):
    return shutil.copy(shipped_robots()["yam"].with_suffix(".urdf"), tmp_path / "my arm.urdf")


def marked(urdf, old="", new=""):
    urdf.write_text(urdf.read_text().replace(old, new))
    out = controlsvc("init", urdf, "--json").json
    doubts = {doubt["key"]: doubt["reason"] for doubt in out["check"]}
    assert all(reason in urdf.with_name("robot.toml").read_text() for reason in doubts.values())
    return doubts


@pytest.mark.parametrize(
    "path",
    [
        "panda_description/urdf/panda.urdf",
        "kinova_description/robots/kinova.urdf",
        "so_arm_description/urdf/so101.urdf",
        "double_pendulum_description/urdf/double_pendulum.urdf",
    ],
)
def test_written_file_loads_from_anywhere_and_assumes_no_brakes(tmp_path, path):
    assert run("init", EXAMPLES / path, "-o", tmp_path / "new" / "arm.toml")[0] == 0
    robot, bare = load_robot(tmp_path / "new" / "arm.toml"), load_robot(EXAMPLES / path)
    assert robot.joint_names == bare.joint_names
    assert Probe(robot).distances(robot.per_joint("home")).min(initial=1) > 0.005
    assert not robot.settings.brakes
    assert not robot.simulation_only


PUBLIC_ARMS = [
    "panda",
    "ur3_robot",
    "ur5_robot",
    "ur10_robot",
    "kinova",
    "xarm7",
    "z1",
    "so100",
    "so101",
]


@cache
def starter(name, *options):
    with tempfile.TemporaryDirectory() as folder:
        controlsvc("init", example(name), "-o", folder, *options)
        return load_robot(folder)


def first_moves(arm):
    """Step 8 of docs/bring-up.md."""
    arm.enable()
    start = arm.move_home(1.0).reference_pose.position
    arm.move_to(Pose(position=(0, 0, 0.05)), relative_to="base")
    assert_allclose(arm.true_pose().position - start, (0, 0, 0.05), atol=0.002)
    arm.move_home(1.0, rest=True)
    arm.disable()


@pytest.mark.parametrize("name", PUBLIC_ARMS)
def test_written_file_moves_a_public_arm_against_friction_that_it_does_not_declare(name):
    arm = Trial(starter(name), "rough", "sim")
    assert_allclose(arm.plant.flaws.coulomb, 0.015 * arm.robot.per_joint("max_torque"))
    first_moves(arm)


@pytest.mark.parametrize("name", ["xarm7", "so101"])  # the lightest wrists
@pytest.mark.parametrize(("damped", "armature_scale"), [(True, 0.0), (False, 0.5)])
def test_guessed_armature_is_stable_on_a_lighter_arm_with_no_friction(name, damped, armature_scale):
    robot = altered(starter(name), joints={} if damped else {"drive_damping": 0})
    first_moves(Trial(robot, "rough", "sim", armature_scale=armature_scale, coulomb=0, viscous=0))


@pytest.mark.parametrize("name", ["so101", "openarm"])
def test_joint_move_that_the_tools_speed_limit_slows_keeps_to_its_way(name):
    robot = starter(name) if name in PUBLIC_ARMS else load_robot(name)
    arm, random = (
        Trial(altered(robot, limits={"table": None}), "rough", "sim"),
        np.random.default_rng(1),
    )
    path, limits = arm.at_home().watch(arm.plant.q.copy), arm.watch(lambda: arm.state().limits, 10)
    home, lower, upper = map(robot.per_joint, ("home", "lower", "upper"))
    for _ in range(8):
        goal = np.clip(home + random.uniform(-0.7, 0.7, len(home)), lower + 0.05, upper - 0.05)
        ends = np.sort([arm.plant.q, goal], axis=0)
        path.clear()
        arm.move_joints(goal, speed=2.0)
        assert_allclose(np.clip(path, *ends), path, atol=0.1)
    assert ("tool_speed",) in limits


def test_sound_urdf_leaves_only_poses_table_and_armature_to_check(urdf):
    assert list(marked(urdf)) == ["home", "rest", "limits.table.point", "joints.*.armature"]


@pytest.mark.parametrize(
    ("old", "new", "key", "reason"),
    [
        ('effort="27"', 'effort="0"', "joints.joint2.max_torque", "has no effort"),
        ('effort="27"', 'effort="1"', "joints.joint2.max_torque", "too little"),
        ('effort="27"', 'effort="1000"', "joints.joint2.max_torque", "placeholder"),
        ('velocity="5.445"', 'velocity="0"', "joints.joint1.max_velocity", "has no velocity"),
        ('upper="3.66519"', 'upper="0"', "joints.joint2.upper", "has no range"),
        ('ixx="0.000125996"', 'ixx="0.1"', "urdf", "'link1'"),
    ],
)
def test_placeholder_is_marked_and_no_absurd_torque_is_kept(urdf, old, new, key, reason):
    assert reason in marked(urdf, old, new)[key]
    assert 15 < load_robot(urdf.parent).joints[1].max_torque < 40


def test_efforts_of_a_level_arm_are_not_taken_for_placeholders(tmp_path):
    joints = ("revolute", Z, 0), ("revolute", Z, 0.5), ("revolute", Z, 0.5), ("prismatic", Z, 0.1)
    enabled(tmp_path, "brakes = true", *joints)
    run("init", tmp_path / "robot.urdf", "-o", tmp_path / "new.toml")
    assert_allclose(load_robot(tmp_path / "new.toml").per_joint("max_torque"), 100)


def test_odd_names_stay_names(urdf):
    marked(urdf, 'name="joint1"', 'name="a.b&quot;]&#10;[x 肩"')
    assert load_robot(urdf.parent).joint_names[0] == 'a.b"]\n[x 肩'


def test_existing_file_is_never_replaced(urdf):
    urdf.with_name("robot.toml").write_text("mine")
    code, _, error = run("init", urdf)
    assert (code, urdf.with_name("robot.toml").read_text()) == (2, "mine")
    assert "--output" in error


def test_unusable_urdf_is_named_and_nothing_is_written(urdf):
    urdf.write_text("<robot><link name='a'/>")
    code, _, error = run("init", urdf)
    assert code == 2
    assert "my arm.urdf" in error
    assert not urdf.with_name("robot.toml").exists()


def example(name):
    return next(EXAMPLES.rglob(f"{name}.urdf"))


@pytest.mark.parametrize(
    ("name", "tools", "joints"),
    [
        (
            "talos_reduced",
            {"left": "wrist_left_ft_tool_link", "right": "wrist_right_ft_tool_link"},
            16,
        ),
        ("baxter", {"left": "left_wrist", "right": "right_wrist"}, 14),
        ("pr2", {"left": "l_gripper_tool_frame", "right": "r_gripper_tool_frame"}, 15),
        ("tiago_dual", {"left": "hand_left_tool_link", "right": "hand_right_tool_link"}, 15),
        ("centauro", {"arm1": "arm1_6", "arm2": "arm2_6"}, 13),
        ("tiago", {"": "hand_tool_link"}, 8),
        ("anymal-kinova", {"": "j2s6s200_end_effector"}, 6),
    ],
)
def test_each_arm_gets_a_group_and_no_leg_head_or_finger_does(name, tools, joints):
    robot = starter(name, "--no-shapes")
    assert {group.name: group.tool for group in robot.groups} == tools
    assert len(robot.joints) == joints


def test_init_says_what_it_chose_and_left_out(tmp_path):
    _, out, _ = run("init", example("talos_reduced"), "-o", tmp_path)
    assert "left: 9 joints up to 'wrist_left_ft_tool_link', sharing 'torso_1_joint'" in out
    assert "'leg_right_6_joint'" in out.partition("Taken as fixed")[2]
    assert "Run `controlsvc shapes`" in out


def test_tools_choose_and_name_the_groups(tmp_path):
    tools = "--tool", "arm_right_7_link", "--tool", "head=head_2_link"
    out = controlsvc("init", example("talos_reduced"), "-o", tmp_path, *tools, "--json").json
    assert [len(group["joints"]) for group in out["groups"].values()] == [9, 4]
    assert [group.name for group in load_robot(tmp_path).groups] == ["right", "head"]


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        (["arm_left_7_link", "arm_rihgt_7_link"], "Did you mean arm_right_7_link?"),
        (["arm_left_7_link", "torso_2_link"], "needs one of its own"),
        (["a=arm_left_7_link", "a=arm_right_7_link"], "Two groups would be named 'a'"),
    ],
)
def test_tools_that_make_no_groups_are_refused(tmp_path, tools, words):
    options = [f"--tool={tool}" for tool in tools]
    code, _, error = run("init", example("talos_reduced"), "-o", tmp_path, *options)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert words in " ".join(error.split())
