from pathlib import Path

import numpy as np
import pytest

from benchmarks import records as benchmark
from controlsvc.cli import _images
from controlsvc.records import load_record, plot
from tests.cli.shell import controlsvc
from tests.records.recording import recorded

SAMPLE = Path(__file__).parents[1] / "samples" / "record_format_1.mcap"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The path of a record with a gap and a stall's fault, and the state at its end."""
    path = tmp_path_factory.mktemp("records") / "run.mcap"
    with recorded(path, "panda", keep=lambda tick: not 100 <= tick < 150, plant="rough") as arm:
        arm.enable()
        arm.move_joints(np.add(arm.describe().home, 0.2), speed=0.2, wait=False)
        arm.sleep(0.5)
        arm.stall(200)
        arm.sleep(0.1)
    return path, arm.state()


def test_the_figure_shows_what_the_state_said(run):
    path, state = run
    figure = plot.draw(load_record(path, plot.fields(load_record(path).description)))
    panels = {panel.get_ylabel(): panel for panel in figure.axes}

    def ends(label):
        return [line.get_ydata()[-1] for line in panels[label].lines]

    assert ends("Tool position [m]")[:6:2] == pytest.approx(state.pose.position)
    errors = state.pose.distance_to(state.reference_pose), state.pose.angle_to(state.reference_pose)
    assert ends("Tracking error")[:2] == pytest.approx(1e3 * np.array(errors), rel=1e-4)
    assert ends("Torque [N m]")[1:14:2] == pytest.approx(state.tau_commanded)
    assert ends("External force [N]")[:3] == pytest.approx(state.external_wrench[:3])
    texts = {text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text"))}
    assert {"missed_ticks", "missed ticks: 200", "not recorded", "joint7", "fault"} <= texts


def test_groups_are_drawn_side_by_side_or_one_alone(tmp_path):
    path = tmp_path / "pair.mcap"
    with recorded(path, "yam_bimanual") as robot:
        robot.enable()
        robot.group("right").move_joints(robot.describe().group("right").home, wait=False)
        robot.sleep(0.5)
    record, state = load_record(path, plot.fields(robot.describe())), robot.state()
    for group, names in (None, ["left", "right"]), ("right", ["right"]):
        columns = np.reshape(plot.draw(record, group=group).axes, (6, -1)).T
        for name, (modes, position, _, torque, *_) in zip(names, columns, strict=True):
            own = state.group(name)
            assert modes.get_title("left") == name
            assert ("joint" in [t.get_text() for t in modes.get_legend().texts]) == (
                name == "right"
            )
            ends = [[line.get_ydata()[-1] for line in panel.lines] for panel in (position, torque)]
            assert ends[0][::2] == pytest.approx(own.pose.position)
            assert ends[1][1::2] == pytest.approx(own.tau_commanded)
    image = tmp_path / "pair.svg"
    assert "right" in controlsvc("plot", path, "-o", image, "--group=rihgt", status=2).err
    controlsvc("plot", path, "-o", image, "--group=left")
    assert "left_joint6" in image.read_text()
    assert "right_joint" not in image.read_text()


@pytest.mark.parametrize("length", [3001, 4500, 600_007])
def test_no_spike_hides_in_a_long_line(length):
    time = np.arange(length, dtype=float)
    for place in (0, length // 3, length - 1):
        values = np.zeros(length)
        values[[place, place - 1, place - 2]] = 5, -7, np.nan
        times, kept = plot.envelope(time, values)
        assert len(kept) <= 3000
        assert (times[np.nanargmax(kept)], np.nanmax(kept), np.nanmin(kept)) == (place, 5, -7)
        assert (np.diff(times) >= 0).all()


def test_the_image_is_named_after_the_record_or_as_asked(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert controlsvc("plot", SAMPLE).out == "record_format_1.png\n"
    assert Path("record_format_1.png").read_bytes().startswith(b"\x89PNG")
    controlsvc("plot", run[0], "--start=0.3", "--end=0.4", "-o", "part.svg")
    assert "panda: 10" in Path("part.svg").read_text()


def test_bad_input_says_why_and_writes_nothing(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments, words in [
        (["none.mcap"], "No such file"),
        ([__file__], "not a controlsvc record"),
        ([run[0], "-o", run[0]], "--output takes"),
        ([run[0], "-o", "none/plot.png"], "Cannot write"),
        ([run[0], "--group=left"], "It has no groups"),
        ([run[0], "--start=9"], "runs from 0 to 0.8"),
        ([run[0], "--end=nan"], "runs from 0 to 0.8"),
    ]:
        assert words in controlsvc("plot", *arguments, status=2).words
    monkeypatch.setattr(_images, "find_spec", lambda _: None)
    assert "[plot]" in controlsvc("plot", run[0], status=1).words
    assert not list(tmp_path.iterdir())


def test_the_benchmarks_record_is_as_long_as_it_says(tmp_path):
    benchmark.write_record(tmp_path / "long.mcap", seconds=1.0, simulated_s=0.25)
    record = load_record(tmp_path / "long.mcap")
    assert record["tick"].tolist() == list(range(1, 1001))
    assert np.diff(record["time"]) == pytest.approx(0.001)
    assert len(record.requests) == 1000
