"""Records, as the page lists and opens them."""

import os

import numpy as np
import pytest

from controlsvc.errors import InvalidInput
from controlsvc.records import load_record
from controlsvc.view import recorded
from controlsvc.view.recorded import Recorded, list_records
from tests.release.pins import FIRST, RELEASES, WITH_LEADERS


def test_only_the_records_right_in_the_given_places_are_listed(tmp_path):
    folder = tmp_path / "runs"
    (folder / "deeper.mcap").mkdir(parents=True)
    names = "outside.mcap", "runs/old.mcap", "runs/new.mcap", "runs/key", "runs/deeper.mcap/a.mcap"
    for age, name in enumerate(names):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (age, age))
    (folder / "link.mcap").symlink_to(tmp_path / "outside.mcap")
    os.mkfifo(folder / "pipe.mcap")
    assert list(list_records([folder])) == ["new.mcap", "old.mcap"]
    both = list_records([folder, tmp_path / "outside.mcap", tmp_path / "gone"])
    assert list(both) == ["runs/new.mcap", "runs/old.mcap", f"{tmp_path.name}/outside.mcap"]
    assert list_records([]) == {}


@pytest.mark.parametrize("release", RELEASES, ids=str)
@pytest.mark.parametrize("most", [20_000, 20])
def test_each_frame_is_a_tick_and_thinning_loses_no_peak(release, most, monkeypatch):
    monkeypatch.setattr(recorded, "MAX_FRAMES", most)
    whole = load_record(path := release.folder / "run.mcap")
    opened, groups = Recorded(path, whole.description), whole.description.groups
    frames, prefix = len(opened.times), f"{groups[-1]}_" if groups else ""
    assert min(len(whole), most // 2) <= frames <= most
    stride = round(opened.times[1] * whole.description.rate_hz)
    assert len(whole["q"][::stride]) == frames
    for frame in (0, frames // 2, frames - 1):
        state, tick = opened.state(frame), frame * stride
        own = state.group(groups[-1]) if groups else state
        assert state.q.tolist() == whole["q"][tick].tolist()
        assert own.q.tolist() == whole["q"][tick, -6:].tolist()
        assert own.pose.position.tolist() == whole[f"{prefix}pose"][tick, :3].tolist()
        assert own.gripper.width == whole["sample_gripper"][tick, -2]
    peak = np.linalg.norm(whole[f"{prefix}external_wrench"][:, :3], axis=1).max()
    curve = opened.curves[groups[-1] if groups else ""]["force"]
    assert max(filter(None, curve)) == pytest.approx(peak, abs=0.006)


def test_a_cut_record_opens_and_a_bad_one_says_why(tmp_path):
    path = WITH_LEADERS.folder / "run.mcap"
    robot, data = load_record(path, ()).description, path.read_bytes()
    (tmp_path / "cut").write_bytes(data[: len(data) // 2])
    assert not Recorded(tmp_path / "cut", robot).complete
    (tmp_path / "text").write_text("a secret")
    for other, words in (tmp_path / "text", "not a controlsvc"), (FIRST.folder / "run.mcap", "yam"):
        with pytest.raises(InvalidInput, match=words) as caught:
            Recorded(other, robot)
        assert "secret" not in caught.value.message
    with pytest.raises(InvalidInput, match="not read to its end"):
        Recorded(path, robot, wanted=lambda: False)
