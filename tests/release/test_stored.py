"""The releases' records load whole, and replay."""

import zlib

import pytest

from controlsvc.records import load_record, read_episode
from controlsvc.records.replay import replay
from controlsvc.runtime.controller import Controller
from tests.cli.shell import controlsvc
from tests.release.pins import FIRST, SAMPLES, WITH_GROUPS, WITH_LEADERS, WITH_TASKS

# The release that made each, its name in the pins, its path, and how far and to what it replays.
RECORDS = {
    "sample": (FIRST, "sample", SAMPLES / "record_format_1.mcap", 29, "gap"),
    "one_arm": (FIRST, "run", FIRST.folder / "run.mcap", 128, "end"),
    "two_arms": (WITH_GROUPS, "run", WITH_GROUPS.folder / "run.mcap", 117, "end"),
    "tasks": (WITH_TASKS, "run", WITH_TASKS.folder / "run.mcap", 146, "end"),
    "leaders": (WITH_LEADERS, "run", WITH_LEADERS.folder / "run.mcap", 790, "end"),
}


def contents(record):
    """Every array's type, shape and checksum, and all else that a record holds."""
    arrays = {
        name: f"{array.dtype} {array.shape} {zlib.crc32(array.tobytes())}"
        for name, array in record.arrays.items()
    }
    return arrays | {
        name: repr(getattr(record, name)) for name in ("labels", "gaps", "requests", "complete")
    }


@pytest.mark.parametrize("name", RECORDS)
def test_a_released_record_loads_as_the_release_loaded_it(name):
    release, key, path, *_ = RECORDS[name]
    assert contents(load_record(path)) == release.pinned("records")[key]


def test_a_released_episode_reads_as_the_release_read_it():
    episode = read_episode(WITH_LEADERS.folder / "episode.mcap")
    assert contents(episode.record) == WITH_LEADERS.pinned("records")["episode"]
    assert (episode.task, episode.success, episode.ending) == ("lift the handle", True, "ended")
    assert [mark.label for mark in episode.marks] == ["lifted"]
    assert list(episode.pairs) == [("leader", "follower")]


@pytest.mark.parametrize("name", RECORDS)
def test_a_released_record_replays(name, monkeypatch):
    """Its torques are the released controller's, which today's need not repeat."""
    release, _, path, ticks, ending = RECORDS[name]
    monkeypatch.setattr(Controller, "fail", lambda _: pytest.fail("The controller raised."))
    result = replay(path)
    assert (result.ticks, result.ending, result.recorded_by) == (ticks, ending, release.version)
    assert result.identical == (ending == "end" and result.first_difference is None)
    assert result.torque_difference < float("inf")
    words = controlsvc("replay", path, status=0 if result.identical else 1).words
    assert ("bit-identical" in words) == (result.first_difference is None)
