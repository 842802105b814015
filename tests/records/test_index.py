import errno

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from rosbags.rosbag2 import Reader, ReaderError

from controlsvc.records import load_record
from controlsvc.records.reader import open_record
from controlsvc.records.replay import replay
from tests.cli.shell import controlsvc, run
from tests.records.recording import recorded
from tests.release.pins import FIRST


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The bytes of a record."""
    path = tmp_path_factory.mktemp("records") / "run.mcap"
    with recorded(path) as arm:
        arm.enable()
        arm.move_joints(arm.describe().home, wait=False)
        arm.sleep(2.0)
    return path.read_bytes()


@pytest.fixture
def cut(whole, tmp_path):
    path = tmp_path / "cut.mcap"
    path.write_bytes(whole[: len(whole) * 2 // 3])
    return path


def indexed_messages(path):
    with Reader(path) as reader:
        assert reader.storage.chunks
        return [(channel.topic, stamp, data) for channel, stamp, data in reader.messages()]


def assert_same_contents(path, copy):
    first, second = load_record(path), load_record(copy)
    for name in "description", "labels", "requests", "gaps", "complete":
        assert getattr(first, name) == getattr(second, name)
    assert all(second[name].tobytes() == array.tobytes() for name, array in first.arrays.items())
    with open_record(path) as before, open_record(copy) as after:
        assert (before.setup(), before.version) == (after.setup(), after.version)


def test_a_cut_record_gets_an_index_and_keeps_every_whole_message(whole, cut, tmp_path):
    before, copy = cut.read_bytes(), tmp_path / "cut.indexed.mcap"
    with pytest.raises(ReaderError):
        indexed_messages(cut)
    words = controlsvc("index", cut).words
    assert f"Copied {len(load_record(cut)):,} ticks, up to where the record was cut" in words
    assert cut.read_bytes() == before
    (tmp_path / "whole.mcap").write_bytes(whole)
    kept, truth = indexed_messages(copy), indexed_messages(tmp_path / "whole.mcap")
    assert len(truth) > len(kept) > 300
    assert kept == truth[: len(kept)]
    assert_same_contents(cut, copy)
    with Reader(copy) as first, Reader(tmp_path / "whole.mcap") as second:
        assert [c.ext for c in first.connections] == [c.ext for c in second.connections]
    controlsvc("index", copy, "-o", tmp_path / "again.mcap")
    result = replay(tmp_path / "again.mcap")
    assert (result.identical, result.ending) == (True, "cut")


def test_a_copy_does_not_hide_that_the_original_was_damaged(whole, tmp_path):
    path, middle = tmp_path / "run.mcap", len(whole) // 2
    path.write_bytes(whole[:middle] + b"\xff" * 8 + whole[middle + 8 :])
    assert "keep it" in controlsvc("index", path, status=1).words
    assert_same_contents(path, tmp_path / "run.indexed.mcap")
    assert replay(tmp_path / "run.indexed.mcap").ending == "damage"


def test_wherever_a_record_breaks_its_copy_is_sound_or_absent(whole, tmp_path):
    path, copies = tmp_path / "run.mcap", 0
    for place in [*np.random.default_rng(0).integers(len(whole), size=6).tolist(), 0, 100]:
        path.write_bytes(whole[:place])
        copy = tmp_path / f"{place}.mcap"
        assert run("index", path, "-o", copy).status == (0 if copy.exists() else 2)
        if copy.exists():
            copies += 1
            with copy.open("rb") as file:
                topics = [c.topic for _, c, _ in make_reader(file, True).iter_messages()]
            assert topics.count("/ticks") == len(load_record(path))
    assert 0 < copies <= 6


def test_the_first_releases_record_can_be_copied_for_rosbags(tmp_path):
    controlsvc("index", FIRST.folder / "run.mcap", "-o", tmp_path / "copy.mcap")
    assert_same_contents(FIRST.folder / "run.mcap", tmp_path / "copy.mcap")
    assert indexed_messages(tmp_path / "copy.mcap")


def test_nothing_is_overwritten(cut, tmp_path):
    before = cut.read_bytes()
    (tmp_path / "link").symlink_to(cut)
    for output in cut, tmp_path / "link", tmp_path / "missing" / "copy.mcap":
        assert "does not exist yet" in controlsvc("index", cut, "-o", output, status=2).words
    assert cut.read_bytes() == before
    assert (tmp_path / "link").exists()


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(errno.ENOSPC, "Disk full"), 2), (KeyboardInterrupt, 130)]
)
def test_a_copy_that_fails_is_removed(cut, tmp_path, monkeypatch, error, status):
    def fail(_):
        raise error

    monkeypatch.setattr(Writer, "finish", fail)
    controlsvc("index", cut, status=status)
    assert list(tmp_path.iterdir()) == [cut]
