"""Episodes in the gateway, beside a disk that stalls; and in a real daemon, which is killed."""

import json
import os
import resource
import signal
import threading

import numpy as np
import pytest

from controlsvc import Client
from controlsvc.link.tick import Tick
from controlsvc.protocol.episodes import DiscardEpisode, EndEpisode, StartEpisode
from controlsvc.records import list_episodes, read_episode
from controlsvc.records.writer import RecordWriter
from controlsvc.service import recorder
from controlsvc.service.episode_files import prepare_folder
from controlsvc.service.episodes import Episodes, written_in_background
from controlsvc.service.recorder import Entry
from tests.records.test_episodes import ODD_TEXT, run
from tests.service.live import fails_with, running, until
from tests.service.test_gateway import OPERATOR, POLICY, WATCHER, Bench
from tests.service.test_recorder import DRIVES, ROBOT


@pytest.fixture
def episodes(tmp_path):
    made = Episodes(prepare_folder(tmp_path), ROBOT, DRIVES)
    feed(made, [1])
    return made


def feed(episodes, numbers):
    tick = Tick()
    for number in numbers:
        tick.tick, tick.time = number, number / 100
        episodes.add(Entry([], tick.bytes.tobytes()), tick)


def test_an_episode_needs_no_lease_but_an_operator_who_means_this_moment(episodes):
    bench = Bench(episodes)
    assert bench.call(OPERATOR, "start_episode", task="wait")["lease"] is None
    assert bench.call(POLICY, "enable")["lease"]
    for op in "start_episode", "end_episode", "mark_episode", "discard_episode":
        assert bench.call(WATCHER, op)["error"] == "watch_only"
        assert bench.call(OPERATOR, op, boot_id="earlier")["error"] == "stale_boot"
        assert bench.call(OPERATOR, op, expires=bench.now - 1)["error"] == "expired"
        assert bench.call(OPERATOR, op, path="elsewhere")["error"] == "unknown_field"
    assert bench.call(WATCHER, "set_episode_task", task="")["error"] == "watch_only"
    assert bench.call(WATCHER, "episode")["episode"]["running"]
    assert bench.call(OPERATOR, "end_episode", success=False)["episode"]["ending"] == "ended"
    assert (bench.gateway.lease.holder, len(bench.loop)) == (POLICY, 1)
    assert Bench().call(OPERATOR, "episode")["error"] == "no_episode_folder"


def test_a_stalled_disk_holds_nobody_up_and_what_it_loses_is_said(episodes, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "RECORD_BACKLOG_S", 1.0)
    stalled, awake, flush = threading.Event(), threading.Event(), RecordWriter.flush

    def slowly(writer):
        stalled.set()
        assert awake.wait(30)
        flush(writer)

    monkeypatch.setattr(RecordWriter, "flush", slowly)
    bench = Bench(episodes)
    with written_in_background(episodes):
        bench.call(OPERATOR, "start_episode")
        assert stalled.wait(30)
        feed(episodes, range(2, 52))
        assert episodes.wire()["trouble_code"] == "disk_slow"
        feed(episodes, range(52, 302))
        assert bench.call(POLICY, "stop")["ok"]
        status = bench.call(OPERATOR, "end_episode")["episode"]
        assert (status["trouble_code"], status["lost_ticks"]) == ("ticks_lost", 200)
        assert not status["saved"]
        for op in [StartEpisode(), DiscardEpisode()] * 3:
            episodes.perform(op)
        assert bench.call(OPERATOR, "start_episode")["error"] == "disk_slow"
        awake.set()
    assert "disk_slow" in caplog.text
    assert "ticks_lost" in caplog.text
    (info,) = list_episodes(episodes.files.folder)
    assert (info.lost_ticks, read_episode(info)["tick"].tolist()) == (200, [*range(1, 102)])
    assert len(list_episodes(episodes.files.folder / "discarded")) == 3


def test_ticks_that_never_reached_the_gateway_count_as_lost(episodes):
    episodes.perform(StartEpisode())
    feed(episodes, [2, 3, 9, 10])
    assert episodes.perform(EndEpisode()).trouble_code == "ticks_lost"
    episodes.files.work()
    episode = read_episode(episodes.status().path)
    assert (episode.lost_ticks, episode.record.gaps) == (5, ((4, 5),))


def test_a_failure_is_told_although_the_next_episode_has_begun(episodes):
    for op in StartEpisode(), EndEpisode(), StartEpisode():
        episodes.perform(op)
    episodes.files.folder.rename(episodes.files.folder.with_suffix(".away"))
    jobs = [episodes.files.jobs.pop() for _ in range(2)]  # the second episode's
    episodes.files.work()
    episodes.files.jobs.extend(reversed(jobs))
    episodes.files.folder.with_suffix(".away").rename(episodes.files.folder)
    episodes.files.work()
    status = episodes.status()
    assert (status.number, status.running) == (2, True)
    assert status.trouble.startswith("Episode 1 could not be written")
    episodes.perform(EndEpisode())
    assert episodes.perform(StartEpisode()).trouble is None


def test_a_shell_records_while_another_has_the_lease_and_a_full_disk_passes(tmp_path, capsys):
    folder = tmp_path / "demos"

    def shell(*arguments):
        capsys.readouterr()
        return run("episode", *arguments, "--endpoint", daemon.endpoint), capsys.readouterr()

    with running(tmp_path, "yam", "--episodes", folder) as daemon, Client(daemon.endpoint) as arm:
        arm.enable()
        code, printed = shell("start", ODD_TEXT)
        assert code == 0
        assert "\x1b" not in printed.out
        assert shell("start")[0] == 4
        assert shell("mark", "grasped")[0] == 0
        status = json.loads(shell("end", "--success", "--json")[1].out)
        episode = read_episode(status["path"])
        assert (episode.task, episode.success, len(episode.marks)) == (ODD_TEXT, True, 1)
        assert "success" in shell("list")[1].out
        assert "discarded" in shell("discard")[1].out

        # The kernel itself refuses the gateway's writes, from some point of the file on.
        unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50_000, unlimited[1]))
        arm.start_episode("too large")
        with arm.subscribe(newest_only=True) as states:
            until(lambda: next(states).episode.trouble_code == "disk_error")
        with fails_with("disk_error"):
            arm.end_episode(True)
        assert "File too large" in shell("status")[1].err
        assert (arm.state().mode, arm.daemon().lease_holder) == ("hold", "a client")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert shell("task", "left running")[0] == 0
        assert arm.start_episode().trouble is None
    told = [(each.number, each.task, each.ending) for each in list_episodes(folder)]
    assert told == [(2, "too large", "cut"), (3, "left running", "shutdown")]
    assert len(read_episode(list_episodes(folder)[0])) > 0
    log = (tmp_path / "log").read_text(encoding="utf-8")
    assert "File too large" in log
    assert "\x1b" not in log


@pytest.mark.parametrize(("victim", "ending"), [("gateway", "cut"), ("loop", "loop_died")])
def test_a_kill_loses_at_most_the_last_second(tmp_path, victim, ending):
    with running(tmp_path, "yam", "--episodes", tmp_path) as daemon, Client(daemon.endpoint) as arm:
        path = arm.start_episode("wait").path
        arm.mark_episode("early")
        # If this machine holds up the writing, the daemon says that more would be lost.
        seen = until(lambda: (s := arm.episode()).duration > 2.4 and not s.trouble and s)
        os.kill(daemon.process.pid if victim == "gateway" else daemon.loop_pid, signal.SIGKILL)
        daemon.process.wait(30)
    episode = read_episode(path)
    assert (episode.task, episode.ending, episode.cut_short) == ("wait", ending, True)
    assert episode.duration >= seen.duration - (1.0 if victim == "gateway" else 0.0)
    assert np.all(np.diff(episode["tick"]) == 1)
    assert [mark.label for mark in episode.marks] == ["early"]
