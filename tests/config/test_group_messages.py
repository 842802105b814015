"""A bad robot file with groups is refused with its cause and a remedy."""

import math
import shutil

import pytest
import tomli
import tomlkit

from controlsvc import ControlError
from controlsvc.robot import load_robot, shipped_robots
from tests.config.test_groups import LEFT, RIGHT
from tests.config.test_messages import message_for, slots


def refusal(path, **options):
    with pytest.raises(ControlError) as caught:
        load_robot(path, **options)
    return caught.value.message


def groups(count, robot):
    return "".join(f'[groups.g{i}]\nrobot = "{robot}"\n' for i in range(count))


@pytest.mark.parametrize(
    ("old", "new", "fact", "remedy"),
    [
        ("[groups.left]", "[group.left]", "[group]", "Did you mean groups?"),
        ("[groups.left]", "[groups.Left]", "[groups.Left]", "lower-case letters"),
        ("[groups.left]", f"[groups.{'a' * 25}]", "aaa]", "up to 24"),
        ("[groups.left]", "[groups.right_reference]", "right_reference_pose", "Rename it"),
        ("robot = ", "robt = ", "groups.helper.robt", "Did you mean robot?"),
        ('tool = "left_hand"', "", "[groups.left]", 'or tool = "LINK"'),
        ('"left_hand"', '"left_hnd"', "groups.left.tool", "Did you mean left_hand?"),
        ('"left_hand"', '"chest"', "is in group right too", "another branch"),
        ('"left_hand"', '"right_lower"', "is in group right too", "another branch"),
        ('"left_hand"', '"base"', "No moving joint", "further out"),
        ('"../robot_format_1"', '"yamm"', 'groups.helper.robot = "yamm"', "Did you mean yam?"),
        ('"../robot_format_1"', '"torso.urdf"', "groups.helper.robot", "controlsvc init"),
        ('"../robot_format_1"', '"yam_bimanual"', "do not nest", "Copy its groups"),
        ('"../robot_format_1"', '"."', "cannot include itself", "the file of one arm"),
        ("shoulder.max_torque", "shoulder.max_torqe", "helper.joints.shoulder.max_torqe", "mean"),
        ("joints.shoulder.", "joints.sholder.", "[groups.helper.joints.sholder]", "shoulder?"),
        ("helper_shoulder]", "helper_sholder]", "[joints.helper_sholder]", "helper_shoulder?"),
        ("gripper.max_force_n = 5.0", "home = [0, 3, 0]", "groups.helper.home[1] = 3", "limits"),
        ("gripper.max_force_n = 5.0", "gravity = [0, 0, 9]", "helper.gravity", "whole robot's"),
        ('variant = "left side"', "rate_hz = 100", "groups.left.rate_hz", "top level"),
        ('variant = "left side"', "home = [0, 0, 0]", "groups.right.home[0]", "both the same"),
        ('variant = "left side"', "home = [0, 0]", "groups.left.home", "3 values, not 2"),
        ('"left side"', r'"left\u001b"', "groups.left.variant", "control characters"),
        (", max_force_n = 10.0", "", "groups.left.gripper.max_force_n is missing", "Add it"),
        ("urdf = ", 'tool = "chest"\nurdf = ', '  tool = "chest"', "its group's table"),
        ("rest = ", "# ", "groups.left.rest is missing", "brakes = true"),
        ("0.7, 0.8]", "0.7]", "  control.unknown_friction", "8 values, not 7"),
        ("[control]", "[control]\nbandwidth_rad_s = 99", "  control.bandwidth_rad_s", "500 Hz"),
        ("[1.0, 0.0, 0.0, 0.0]", "[2.0, 0.0, 0.0, 0.0]", "[groups.helper.base]", "quat_xyzw"),
    ],
)
def test_mistake_gets_its_key_and_a_remedy(grouped, old, new, fact, remedy):
    message = message_for(grouped, old, new)
    assert fact in message
    assert remedy in message


@pytest.mark.parametrize(
    ("old", "new"), [("coulomb", "colomb"), ("= 6.0", "= nan"), ("0.5,", "3,")]
)
def test_mistake_in_an_included_file_names_that_file(grouped, old, new):
    included = grouped.parents[1] / "robot_format_1" / "robot.toml"
    included.write_text(included.read_text().replace(old, new, 1))
    assert refusal(grouped) == refusal(included)


def test_file_that_includes_itself_through_others(written):
    first = written('[groups.x]\nrobot = "b.toml"', "a.toml")
    written(f'{LEFT}[groups.y]\nrobot = "c.toml"', "b.toml")
    written('[groups.z]\nrobot = "a.toml"', "c.toml")
    message = refusal(first)
    assert "cannot include itself" in message
    assert message.count(" includes ") == 3


def test_the_33rd_joint_is_refused_before_the_ninth_group(written, sample):
    assert "[groups.g5]\n    With this group there are 36 joints" in refusal(
        written(groups(2000, "yam"))
    )
    assert "33 joints, and at most 32" in refusal(written(groups(11, "sample")))
    assert "9 groups, and at most 8" in refusal(written(groups(9, "sample")))
    full = groups(2, "panda") + groups(3, "puma560").replace(".g", ".h")
    assert len(load_robot(written(full)).joints) == 32


def test_branches_count_toward_the_32_joints(grouped):
    grouped.write_text(grouped.read_text() + groups(4, "openarm"))
    assert "[groups.g3]\n    With this group there are 36 joints" in refusal(grouped)


def test_clashing_ids(written):
    message = refusal(written(LEFT + LEFT.replace("left", "right")))
    assert 'groups.right.buses.arm.device = "can0"' in message
    assert "'left_joint1' and 'right_joint1' both have id 1. Give each bus its own" in message
    assert len(message.splitlines()) == 3
    message = refusal(written(f"{LEFT}{RIGHT}gripper.drive.id = 6"))
    assert "groups.right.gripper.drive.id = 6\n    On this bus, 'right_joint6' has" in message


def test_clashing_names(grouped, written, sample):
    urdf = grouped.with_name("torso.urdf")
    urdf.write_text(urdf.read_text().replace("left_elbow", "helper_elbow"))
    assert "joint 'helper_elbow' has the name of one in this file's URDF" in refusal(grouped)
    pair = '[groups.a]\nrobot = "sample"\n{}\n[groups.a_upper]\nrobot = "sample"\n{}'
    buses = 'buses.upper_can.device = "can0"', 'buses.can.device = "can1"'
    assert "bus 'a_upper_can' has the name of another" in refusal(written(pair.format(*buses)))
    urdf = sample.with_name("arm.urdf")
    urdf.write_text(urdf.read_text().replace('"camera"', '"arm"'))
    message = refusal(written(pair.format("", "")))
    assert "link 'a_upper_arm' has the name of one in group a. Rename the group" in message


def test_an_arm_whose_file_has_a_tilted_gravity_must_be_mounted_so(written, tmp_path):
    own = shutil.copytree(shipped_robots()["yam"].parent, tmp_path / "hung") / "robot.toml"
    own.write_text("gravity = [0, 0, 9.81]\n" + own.read_text())
    text = '[groups.a]\nrobot = "hung"\n'
    assert "Turn base.quat_xyzw" in refusal(written(text))
    robot = load_robot(written(f"{text}base.quat_xyzw = [1, 0, 0, 0]"))
    assert robot.settings.gravity == (0, 0, -9.81)


def test_axes_that_a_base_turns_must_be_given_again(written, sample):
    sample.write_text(sample.read_text().replace('"y", ', ""))
    text = '[groups.a]\nrobot = "sample"\nbase.quat_xyzw = [0, 0, 0.7071, 0.7071]\n'
    assert "groups.a.control.axes is missing" in refusal(written(text))
    assert load_robot(written(f'{text}control.axes = ["y", "z"]')).groups[0].control.axes[0] == "y"


def test_one_tool_for_all_groups_is_refused():
    assert "set `tool` in the group's table" in refusal("yam_bimanual", tool="left_tool")


@pytest.mark.parametrize("value", ["", "\0", -1, math.nan, True, [], [{}], {}, {"robot": 1}])
def test_an_odd_value_in_any_place_loads_or_is_refused_by_name(grouped, value):
    text, changed = grouped.read_text(), grouped.with_name("changed.toml")
    for place in range(len(list(slots(tomli.loads(text))))):
        values = tomli.loads(text)
        table, key = list(slots(values))[place]
        if isinstance(key, int) and key > 0:
            continue
        table[key] = value
        changed.write_text(tomlkit.dumps(values))
        try:
            outcome = load_robot(changed).source
        except ControlError as error:
            outcome = error.message
        assert str(changed) in outcome or "torso.urdf" in outcome
