"""No episode gets into a dataset, or is kept out of it, without a word."""

import io
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from mcap.reader import SeekingReader

from controlsvc.errors import InvalidInput
from controlsvc.records import EpisodeInfo
from controlsvc.testing import Lockstep
from controlsvc_lerobot.choosing import Conversion, choose, objection
from controlsvc_lerobot.naming import Naming, NamingOptions
from tests.service.live import ROOT


@pytest.mark.parametrize(
    ("ending", "success", "taken"),
    [
        ("ended", True, [True, True, True]),
        ("ended", None, [True, True, True]),
        ("ended", False, [True, False, True]),
        ("cut", None, [False, False, True]),
        ("unreadable", None, [False, False, False]),
    ],
)
def test_which_endings_are_taken(ending, success, taken):
    info = EpisodeInfo(path=Path("any"), number=1, ending=ending, success=success)
    conversions = Conversion(), Conversion(skip_failed=True), Conversion(keep_cut_short=True)
    assert [objection(info, each) is None for each in conversions] == taken


def chosen(folder, options=None, **conversion):
    told = []
    taken = choose(folder, options or NamingOptions(), Conversion(**conversion), told.append)
    return {each.task: each.frames for each in taken}, told


def record(robot, task, seconds=0.1, midway=lambda: None):
    robot.start_episode(task)
    robot.sleep(seconds / 2)
    midway()
    robot.sleep(seconds / 2)
    return Path(robot.end_episode(True).path)


@pytest.fixture
def robot(tmp_path):
    with Lockstep("yam", episodes=tmp_path) as robot:
        robot.enable()
        yield robot


def test_a_damaged_episode_with_a_sound_index_is_not_passed_off_as_whole(robot, tmp_path):
    data = bytearray((path := record(robot, "damaged", 3.0)).read_bytes())
    chunk = SeekingReader(io.BytesIO(data)).get_summary().chunk_indexes[3]
    middle = chunk.chunk_start_offset + chunk.chunk_length // 2
    data[middle : middle + 50] = bytes(50)
    path.write_bytes(data)
    taken, told = chosen(tmp_path)
    assert not taken
    assert "cut short (damage)" in told[0]
    assert 0 < len(chosen(tmp_path, keep_cut_short=True)[0]["damaged"]) < 80


def test_episodes_in_which_the_arm_did_not_obey_are_left_out(tmp_path):
    with Lockstep("yam", episodes=tmp_path) as robot:
        record(robot, "off")
        robot.enable()
        record(robot, "sound")
        record(robot, "stopped", midway=lambda: (robot.stop(), robot.sleep(0.1), robot.enable()))
        robot.servo_joints(robot.describe().home)
        robot.sleep(0.05)
        robot.stall(100)
        robot.sleep(0.1)
        record(robot, "begun after a fault")
    taken, told = chosen(tmp_path)
    assert list(taken) == ["sound"]
    assert ["stopped, faulted or off" in line for line in told] == [True, False, True, True]
    assert len(chosen(tmp_path, keep_cut_short=True)[0]) == 4


def test_a_discard_is_undone_by_moving_the_file_back(robot, tmp_path):
    robot.start_episode("regretted")
    robot.sleep(0.1)
    path = robot.discard_episode().path
    assert not chosen(tmp_path)[0]
    shutil.move(path, tmp_path)
    assert list(chosen(tmp_path)[0]) == ["regretted"]


def test_a_renamed_episode_and_one_without_a_task_are_told_of(robot, tmp_path):
    shutil.copy(record(robot, ""), tmp_path / "episode_000001 (2).mcap")
    assert chosen(tmp_path)[1] == [
        "episode_000001 (2).mcap: left out, as it is not named like episode_000001.mcap",
        "episode_000001.mcap: taken, but it has no task",
    ]


def test_an_episode_in_which_no_joint_positions_were_asked_is_told_of(tmp_path):
    with Lockstep("yam_teleop", episodes=tmp_path) as robot:
        robot.enable()
        robot.move_home(speed=1.5)
        follower = robot.group("follower")
        for task, begin in {
            "joints": lambda: robot.teleoperate("leader", "follower"),
            "tools": lambda: robot.teleoperate("leader", "follower", scale=0.5),
            "poses": lambda: follower.servo(follower.state().pose),
            "hand": follower.freedrive,
        }.items():
            begin()
            robot.sleep(0.02)
            record(robot, task)
    taken, told = chosen(tmp_path)
    assert len(taken) == 4
    warned = [line.split()[-1] for line, after in pairwise(told) if "merely where" in after]
    assert warned == ["poses", "hand"]  # coupled tools have joint targets too


def test_bad_options_are_not_blamed_on_an_episode(robot, tmp_path):
    record(robot, "sound")
    with pytest.raises(InvalidInput, match="joint_names needs 6"):
        chosen(tmp_path, NamingOptions(joint_names=["only"]))


def test_an_arm_that_leads_is_kept_out_of_the_dataset_whatever_its_name(tmp_path):
    with Lockstep("yam_bimanual", episodes=tmp_path) as robot:
        robot.enable()
        for pair in ("left", "right"), ("right", "left"):
            robot.teleoperate(*pair, relative=True)
            record(robot, f"{pair[0]} leads")
    taken, told = chosen(tmp_path)
    assert list(taken) == ["left leads"]
    assert len(taken["left leads"][0].action) == 7
    assert "right leads in it" in told[1]
    assert len(chosen(tmp_path, NamingOptions(groups=["left", "right"]))[0]) == 2


def test_a_numbered_leader_is_no_arm_for_a_policy(tmp_path):
    text = (ROOT / "robots/yam_teleop/robot.toml").read_text("utf-8")
    (path := tmp_path / "robot.toml").write_text(text.replace("groups.leader", "groups.leader1"))
    assert list(Naming(Lockstep(path).describe(), NamingOptions()).arms) == ["follower"]
