"""Episodes on the virtual clock: what is stored, what ends one, and what a bad disk does."""

import errno
import gc
import json
import re
import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from mcap.reader import make_reader

from controlsvc import ControlError, Pose
from controlsvc.cli import main
from controlsvc.records import episode_notes, list_episodes, load_record, read_episode
from controlsvc.records.replay import replay
from controlsvc.service import episodes
from controlsvc.testing import Lockstep
from tests.manual import programs
from tests.service.live import ROOT, fails_with

ODD_TEXT = '立方体を拾う 🤖 "../x" \x1b[2J\n\x00\u202e'


@pytest.fixture
def arm(tmp_path):
    with Lockstep("yam", episodes=tmp_path) as arm:
        arm.enable()
        yield arm


@pytest.fixture
def disk(monkeypatch):
    """Tells of `free` bytes, and fails every write to a new file while `error` is set."""
    disk = SimpleNamespace(free=10**12, error=None)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    plain = Path.open

    class Failing:
        def __init__(self, file):
            self._file = file

        def write(self, data):
            if disk.error:
                self._file.write(data[: len(data) // 2])
                raise OSError(disk.error, errno.errorcode[disk.error])
            return self._file.write(data)

        def __getattr__(self, name):
            return getattr(self._file, name)

    def opened(path, mode="r", *more, **named):
        file = plain(path, mode, *more, **named)
        return Failing(file) if mode == "xb" else file

    monkeypatch.setattr(Path, "open", opened)
    return disk


def attempt(arm, task="wait", seconds=0.05, success=None):
    arm.start_episode(task)
    arm.sleep(seconds)
    return arm.end_episode(success)


def run(*arguments):
    with pytest.raises(SystemExit) as ending:
        main([*map(str, arguments)])
    return ending.value.code


def test_an_episode_is_its_part_of_the_run_with_its_task_marks_and_outcome(tmp_path):
    with Lockstep("yam", plant="rough", episodes=tmp_path, record=tmp_path / "run.mcap") as arm:
        arm.enable()
        arm.sleep(0.1)
        first = arm.state()
        arm.start_episode(ODD_TEXT)
        arm.move_joints(arm.describe().home, wait=False)
        arm.sleep(0.2)
        marked = arm.state()
        arm.mark_episode(ODD_TEXT)
        arm.sleep(0.6)
        last = arm.state()
        status = arm.end_episode(success=np.True_)
        arm.sleep(0.1)
    assert (status.saved, status.path) == (True, str(tmp_path / "episode_000001.mcap"))
    episode, whole = read_episode(status.path), load_record(tmp_path / "run.mcap")
    for name, column in whole.arrays.items():
        np.testing.assert_array_equal(episode[name], column[first.tick - 1 : last.tick])
    assert [request.command["op"] for request in episode.record.requests] == ["move_joints"]
    for told in episode, *list_episodes(tmp_path):
        assert (told.number, told.task, told.success) == (1, ODD_TEXT, True)
        assert (told.ending, told.cut_short, told.lost_ticks) == ("ended", False, 0)
        assert told.duration == status.duration == last.time - first.time
        assert told.marks == (episode_notes.Mark(marked.time - first.time, marked.tick, ODD_TEXT),)
        assert abs(datetime.now(timezone.utc) - told.started) < timedelta(minutes=10)
    with open(status.path, "rb") as file:
        reader = make_reader(file)
        stored = {each.name: each.metadata for each in reader.iter_metadata()}
        stamp = reader.get_summary().statistics.message_start_time
    assert stamp / 1e9 == pytest.approx(episode.started.timestamp(), abs=0.5)
    assert json.loads(stored["controlsvc_episode"]["task"]) == ODD_TEXT


def test_numbers_go_on_after_a_restart_and_no_file_is_overwritten(arm, tmp_path):
    attempt(arm)
    attempt(arm)
    arm.discard_episode()
    with Lockstep("yam", episodes=tmp_path) as restarted:
        (tmp_path / "episode_000004.mcap").write_text("someone else's")
        assert [attempt(restarted).number for _ in range(2)] == [3, 5]
    assert attempt(arm).number == 6
    assert (tmp_path / "episode_000004.mcap").read_text() == "someone else's"
    endings = {each.number: each.ending for each in list_episodes(tmp_path)}
    assert endings == {1: "ended", 3: "ended", 4: "unreadable", 5: "ended", 6: "ended"}


def test_a_discard_sets_one_episode_aside_and_deletes_nothing(arm, tmp_path):
    with fails_with("no_episode"):
        arm.discard_episode()
    attempt(arm, "kept")
    attempt(arm, "ended", success=True)
    assert arm.discard_episode().path == str(tmp_path / "discarded" / "episode_000002.mcap")
    with fails_with("no_episode"):
        arm.discard_episode()
    arm.start_episode("running")
    arm.sleep(0.1)
    assert (arm.discard_episode().ending, arm.episode().running) == ("discarded", False)
    assert [each.task for each in list_episodes(tmp_path)] == ["kept"]
    aside = [
        (each.task, each.success, each.ending) for each in list_episodes(tmp_path / "discarded")
    ]
    assert aside == [("ended", True, "ended"), ("running", None, "discarded")]


def test_a_discard_that_would_overwrite_is_refused(arm, tmp_path):
    path = Path(attempt(arm).path)
    (tmp_path / "discarded" / path.name).write_text("someone else's")
    with fails_with("not_discarded"):
        arm.discard_episode()
    assert (arm.episode().path, read_episode(path).ending) == (str(path), "ended")


def test_a_start_without_a_task_has_the_last_one_given(arm):
    assert attempt(arm, None).task == ""
    attempt(arm, "stack")
    assert arm.start_episode().task == "stack"
    status = arm.set_episode_task("pour")
    assert (status.task, status.next_task) == ("stack", "pour")
    arm.end_episode()
    assert arm.start_episode().task == "pour"


def test_what_makes_no_sense_is_refused_and_the_episode_goes_on(arm):
    for call in arm.end_episode, arm.mark_episode:
        with fails_with("no_episode"):
            call()
    for task in "x" * 1001, "\udc80", 7:
        with fails_with("invalid_value"):
            arm.start_episode(task)
    arm.start_episode("🤖" * 1000)
    with fails_with("episode_running"):
        arm.start_episode("another")
    with fails_with("invalid_value"):
        arm.end_episode("yes")
    with fails_with("invalid_value"):
        arm.mark_episode("x" * 201)
    for _ in range(1000):
        arm.mark_episode("x" * 200)
    with fails_with("too_many_marks"):
        arm.mark_episode()
    episode = read_episode(arm.end_episode().path)
    assert (episode.task, len(episode.marks), len(episode)) == ("🤖" * 1000, 1000, 1)


def test_a_folder_must_be_given_and_be_usable(tmp_path):
    with fails_with("no_episode_folder"):
        Lockstep("yam").start_episode("wait")
    (tmp_path / "file").touch()
    with fails_with("invalid_value"):
        Lockstep("yam", episodes=tmp_path / "file")
    with fails_with("invalid_value"):
        list_episodes(tmp_path / "absent")


def test_a_fault_is_the_last_tick_but_a_stop_or_a_lost_lease_ends_nothing(arm, tmp_path):
    arm.start_episode("reach")
    arm.stop()
    arm.end_lease()
    arm.enable()
    arm.move_joints(arm.describe().home, wait=False)
    arm.sleep(0.2)
    assert arm.episode().running
    arm.stall(round(1.0 / arm.period))
    arm.sleep(0.1)
    with pytest.raises(ControlError, match="Episode 1 is over: fault, missed_ticks"):
        arm.end_episode(True)
    (info,) = list_episodes(tmp_path)
    assert (info.ending, info.fault, info.success) == ("fault", "missed_ticks", None)
    assert info.cut_short
    assert np.flatnonzero(read_episode(info)["fault_code"][::-1]).tolist() == [0]


def test_a_reset_a_shutdown_and_the_longest_time_end_an_episode(arm, tmp_path, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_EPISODE_S", 0.1)
    for interrupt in arm.reset, lambda: arm.sleep(0.2), arm.close:
        arm.start_episode("wait")
        arm.sleep(0.05)
        interrupt()
    told = [(each.ending, round(each.duration, 2)) for each in list_episodes(tmp_path)]
    assert told == [("reset", 0.05), ("too_long", 0.1), ("shutdown", 0.05)]
    with fails_with("shutting_down"):
        arm.start_episode("would never be closed")


def test_an_arm_that_nobody_closes_completes_its_episode(tmp_path):
    Lockstep("yam", episodes=tmp_path).start_episode("forgotten")
    gc.collect()
    assert [each.ending for each in list_episodes(tmp_path)] == ["shutdown"]


def test_a_start_is_refused_until_there_is_room(disk, arm, tmp_path, caplog):
    disk.free = 99_999_999
    with fails_with("disk_full"):
        arm.start_episode("wait")
    arm.sleep(0.1)
    assert arm.state().episode.trouble_code == "disk_full"
    assert caplog.text.count("99 MB are free") == 1
    assert not list_episodes(tmp_path)
    disk.free += 1
    assert attempt(arm).trouble is None


def test_a_disk_that_fills_closes_the_episode_while_it_can(disk, arm, tmp_path, caplog):
    arm.start_episode("wait")
    disk.free = 20_000_000
    arm.sleep(0.3)
    assert (arm.episode().running, arm.episode().trouble_code) == (True, "disk_full")
    disk.free -= 1
    arm.sleep(0.3)
    assert "Episode 1 was cut short" in caplog.text
    for call in arm.mark_episode, arm.end_episode:
        with fails_with("disk_full"):
            call()
    (info,) = list_episodes(tmp_path)
    assert (info.ending, info.duration) == ("disk_full", pytest.approx(0.3, abs=0.02))
    assert read_episode(info).record.complete


@pytest.mark.parametrize(
    ("error", "code"), [(errno.ENOSPC, "disk_full"), (errno.EIO, "disk_error")]
)
def test_a_failed_write_is_said_and_keeps_what_came_before(disk, arm, tmp_path, error, code):
    arm.start_episode("first")
    arm.sleep(0.7)
    disk.error = error
    arm.sleep(0.6)
    status = arm.episode()
    assert (status.running, status.ending, status.trouble_code) == (False, code, code)
    assert arm.state().mode == "hold"
    assert (arm.start_episode("no file").ending, arm.episode().path) == (code, None)
    disk.error = None
    arm.start_episode("lost at its end")
    disk.error = error
    with fails_with(code):
        arm.end_episode(True)
    disk.error = None
    assert attempt(arm, "again").trouble is None
    told = [(each.task, each.ending) for each in list_episodes(tmp_path)]
    assert told == [("first", "cut"), ("lost at its end", "cut"), ("again", "ended")]
    assert read_episode(status.path).duration >= 0.5


def test_a_folder_that_vanishes_is_said(arm, tmp_path):
    arm.start_episode("wait")
    shutil.rmtree(tmp_path)
    arm.sleep(0.1)
    assert arm.episode().ending == "disk_error"
    tmp_path.mkdir()
    attempt(arm)
    assert arm.discard_episode().saved


def test_a_groups_columns_are_its_own(tmp_path):
    with Lockstep("openarm_bimanual", episodes=tmp_path) as robot:
        robot.enable()
        right = robot.group("right")
        right.move_joints(right.describe().home, wait=False)
        right.gripper(0.03)
        episode, state = read_episode(attempt(right, seconds=0.3).path), right.state()
    np.testing.assert_array_equal(episode.column("q", "right")[-1], state.q)
    np.testing.assert_array_equal(episode.column("pose", "right")[-1, :3], state.pose.position)
    np.testing.assert_array_equal(episode.column("q_reference", "right")[-1], state.q_reference)
    gripper = [state.gripper.width, state.gripper.force]
    assert (episode.column("sample_gripper", "right")[-1].tolist(), episode.pairs) == (gripper, ())
    with fails_with("invalid_value"):
        episode.column("time", "right")
    with fails_with("unknown_group"):
        episode.column("q", "middle")


def test_plot_and_index_take_an_episode_and_replay_says_why_it_cannot(arm, tmp_path):
    arm.start_episode("wait")
    arm.sleep(0.2)
    arm.mark_episode("here")
    arm.sleep(0.5)
    cut = Path(shutil.copy(arm.episode().path, tmp_path / "cut.mcap"))
    path = Path(arm.end_episode(False).path)
    assert (
        run("plot", path, "-o", path.with_suffix(".png"))
        == run("index", path)
        == run("index", cut)
        == 0
    )
    assert path.with_suffix(".png").stat().st_size > 10_000
    copies = [read_episode(each.with_suffix(".indexed.mcap")) for each in (path, cut)]
    told = [(each.ending, each.success, each.marks[0].label) for each in copies]
    assert told == [("ended", False, "here"), ("cut", None, "here")]
    assert len(list_episodes(tmp_path)) == 1
    with pytest.raises(ControlError, match="is an episode, which begins in mid-run"):
        replay(path)


def test_wherever_a_file_is_cut_it_has_its_ending_only_with_all_its_ticks(arm, tmp_path):
    path = Path(attempt(arm, seconds=0.9, success=True).path)
    data, ticks, told = path.read_bytes(), len(read_episode(path)), set()
    for length in range(len(data), 0, -200):
        path.write_bytes(data[:length])
        (info,) = list_episodes(tmp_path)
        told.add(info.ending)
        assert info.ending != "ended" or len(read_episode(info, ())) == ticks
    assert told == {"ended", "cut", "unreadable"}


def test_damage_is_told_from_a_cut(arm):
    path = Path(attempt(arm, seconds=1.6, success=True).path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 20_000] = bytes([7]) * 20_000
    path.write_bytes(data)
    assert (read_episode(path).ending, read_episode(path).cut_short) == ("damage", True)


def test_a_plain_record_and_a_later_format_are_refused(arm, monkeypatch):
    with pytest.raises(ControlError, match="no episode"):
        read_episode(ROOT / "tests/samples/record_format_1.mcap")
    monkeypatch.setattr(episode_notes, "FORMAT_VERSION", 2)
    with pytest.raises(ControlError, match="Upgrade"):
        read_episode(attempt(arm).path)


def test_the_list_keeps_a_task_as_text(arm, tmp_path, capsys):
    attempt(arm, ODD_TEXT, success=False)
    assert run("episode", "list", tmp_path, "--json") == 0
    (told,) = json.loads(capsys.readouterr().out)["episodes"]
    assert (told["task"], told["success"]) == (ODD_TEXT, False)
    assert run("episode", "list", tmp_path) == 0
    printed = capsys.readouterr().out
    assert "failure" in printed
    assert not {"\x1b", "\x00", "\u202e"} & set(printed)


def test_the_pages_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with Lockstep("yam", episodes="demos") as arm:
        attempt(arm, "pick", success=True)
        attempt(arm, "drop", success=False)
    exec(programs("reference/records.md", "Episodes")[0], {})
    assert re.fullmatch(r"pick \(\d+, 6\) \[\]\n", capsys.readouterr().out)


def test_the_sample_of_format_1_opens():
    episode = read_episode(ROOT / "tests/samples/episode_format_1.mcap")
    assert (episode.number, episode.task, episode.success) == (1, "pick the cube, 立方体", True)
    assert (episode.ending, episode.duration) == ("ended", pytest.approx(0.04))
    assert [(mark.label, round(mark.time, 3)) for mark in episode.marks] == [("grasped", 0.02)]
    assert episode["q_asked"].shape == episode["external_torque"].shape == (11, 6)


def test_a_handle_records_a_coupled_pair_with_the_action_as_asked_and_as_carried_out(tmp_path):
    with Lockstep("yam_teleop", "emulated", episodes=tmp_path) as robot:
        handle, leader = robot.inputs["leader_handle"], robot.group("leader")
        robot.enable()
        follower = robot.group("follower")
        follower.gripper(follower.describe().gripper.max_width_m)
        robot.move_joints(robot.describe().home)
        robot.teleoperate("leader", "follower")
        robot.set_episode_task("lift")
        robot.sleep(0.5)

        def press():
            for down in True, False:
                handle.buttons[1] = down
                robot.sleep(0.1)

        press()
        handle.trigger, start = 1.0, leader.state().pose
        higher = np.add(start.position, [0, 0, 0.05])
        for _ in range(20):
            leader.drag(Pose(position=higher, quat_xyzw=start.quat_xyzw))
            robot.sleep(0.05)
        press()
    (episode,) = (read_episode(each) for each in list_episodes(tmp_path))
    assert (episode.task, episode.ending) == ("lift", "ended")
    assert episode.pairs == read_episode(episode, ()).pairs == (("leader", "follower"),)
    led, asked = episode.column("q", "leader"), episode.column("q_asked", "follower")
    assert np.ptp(led, axis=0).max() > 0.05
    np.testing.assert_allclose(asked, led, atol=0.005)
    for field in "q_reference", "q":
        np.testing.assert_allclose(episode.column(field, "follower")[-1], led[-1], atol=0.02)
    width = episode.column("asked_width", "follower")
    assert width[-1] < 0.005 < 0.05 < width[0]


def test_a_leader_that_is_only_read_is_named(tmp_path):
    with Lockstep(ROOT / "examples/robots/yam_gello.toml", episodes=tmp_path) as robot:
        robot.enable()
        follower = next(iter(robot.describe().groups), None)
        robot.teleoperate("gello", follower, relative=True)
        assert read_episode(attempt(robot).path).pairs == (("gello", follower),)
