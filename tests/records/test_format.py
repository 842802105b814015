import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from mcap_ros2.decoder import DecoderFactory

from controlsvc.errors import InvalidInput, Refused
from controlsvc.link.tick import TICK
from controlsvc.records import Gap, layout, load_record
from controlsvc.records.reader import open_record
from tests.records.recording import recorded

SAMPLE = Path(__file__).parents[1] / "samples" / "record_format_1.mcap"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The path of a record with buses, a refusal and a gap; every tick that ran; the robot."""
    path = tmp_path_factory.mktemp("records") / "run.mcap"
    with recorded(path, "yam", "emulated", keep=lambda tick: not 200 <= tick < 210) as arm:
        with pytest.raises(Refused):
            arm.freedrive()
        arm.enable()
        arm.move_joints(arm.describe().home, wait=False)
        arm.sleep(3.0)
    return path, np.frombuffer(b"".join(arm.ticks), TICK), arm.robot


STORED_AS = {"grippers": "gripper", "gripper_errors": "gripper_error"}


def leaves(records, prefix=""):
    for name in records.dtype.names:
        if name == "groups":  # the only one's, but for what the whole robot has too
            own = leaves(records[name][:, 0])
            yield from (leaf for leaf in own if leaf[0] not in records.dtype.names)
        elif name == "added":  # these are not stored
            continue
        elif records.dtype[name].names:
            yield from leaves(records[name], f"{prefix}{name}_")
        else:
            yield prefix + STORED_AS.get(name, name), records[name].reshape(len(records), -1)


def test_every_field_of_every_tick_comes_back_exactly(run):
    path, ticks, _ = run
    record = load_record(path)
    kept = ticks[(ticks["tick"] < 200) | (ticks["tick"] >= 210)]
    for name, original in leaves(kept):
        if name.startswith(("sample_wrench", "sample_input", "rolling_")):  # it has no such part
            assert name not in record.arrays
            assert not original.any(), name
            continue
        loaded = record[name].reshape(len(record), -1)
        width = loaded.shape[1]
        assert loaded.tobytes() == original[:, :width].tobytes(), name
        assert not original[:, width:].any(), f"{name} was cut too short"
    assert record["q"].shape == (len(kept), 6)
    assert record.complete
    assert record.gaps == (Gap(200, 10),)
    assert record.labels["mode"][record["mode"][0]] == "disabled"


def test_requests_carry_their_number_and_the_tick_that_they_reached(run):
    path, ticks, robot = run
    requests = load_record(path).requests
    assert [request.command["op"] for request in requests] == ["freedrive", "enable", "move_joints"]
    assert requests[2].command["q"] == robot.per_joint("home").tolist()
    for number, tick, _ in requests:
        assert tick == ticks["tick"][ticks["last_request"] >= number][0]


def test_the_record_holds_the_whole_robot(run):
    path, _, robot = run
    with open_record(path) as reader:
        assert reader.setup().robot == robot
        assert reader.setup().drives.bus_names == tuple(robot.settings.buses)


def test_an_independent_ros_2_decoder_reads_every_channel_of_our_own(run):
    path = run[0]
    record = load_record(path)
    messages = {"/ticks": [], "/requests": [], "/gaps": []}
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for _, channel, _, message in reader.iter_decoded_messages(list(messages)):
            messages[channel.topic].append(message)
    for name, array in record.arrays.items():
        values = [getattr(message, name) for message in messages["/ticks"]]
        decoded = [list(value) if isinstance(value, bytes) else value for value in values]
        assert decoded == array.tolist(), name
    requests = [(m.number, m.tick, json.loads(m.command)) for m in messages["/requests"]]
    assert requests == list(record.requests)
    assert [(m.first_tick, m.count) for m in messages["/gaps"]] == [(200, 10)]


def test_a_file_that_was_never_closed_lacks_half_a_second_at_most(tmp_path):
    path = tmp_path / "run.mcap"
    with recorded(path) as arm:
        for _ in range(12):
            arm.sleep(0.13)
            record = load_record(path)
            assert not record.complete
            assert arm.now() - record["time"][-1] <= 0.5 + arm.period


def test_a_cut_or_damaged_file_gives_only_true_ticks_or_a_clear_error(run, tmp_path):
    whole, truth = run[0].read_bytes(), load_record(run[0], ["q"])
    path, lengths = tmp_path / "broken.mcap", set()
    for place in np.random.default_rng(0).integers(len(whole), size=30).tolist():
        for data in (whole[:place], whole[:place] + b"\xff" * 8 + whole[place + 8 :]):
            path.write_bytes(data)
            try:
                record = load_record(path, ["q"])
            except InvalidInput:
                continue
            assert np.array_equal(record["q"], truth["q"][: len(record)])
            assert not record.complete or len(record) == len(truth)
            lengths.add(len(record))
    assert len(lengths) > 3


def test_what_is_not_a_record_is_refused_with_its_cause(run, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("time,q\n0,1\n")
    foreign = Writer(str(tmp_path / "foreign"))
    foreign.start()
    foreign.finish()
    with monkeypatch.context() as patch:
        patch.setattr(layout, "FORMAT_VERSION", 2)
        with recorded(tmp_path / "later"):
            pass
    causes = dict.fromkeys(["empty", "text", "foreign"], "not a controlsvc record")
    causes |= {"missing": "No such file", ".": "directory", "later": "Upgrade controlsvc"}
    for name, cause in causes.items():
        with pytest.raises(InvalidInput, match=cause):
            load_record(tmp_path / name)
    with pytest.raises(InvalidInput, match=r"no field 'torque'.*command_torque"):
        load_record(run[0], ["torque"])


def test_format_1_stays_readable():
    record = load_record(SAMPLE)
    assert record.description.joint_names == ("joint1", "joint2", "joint3", "joint4")
    assert record["tick"].tolist() == [*range(1, 30), *range(33, 43)]
    assert record.gaps == (Gap(30, 3),)
    assert record.requests == ((1, 2, {"op": "enable"}),)
    assert record.labels["mode"][record["mode"][-1]] == "hold"
    assert zlib.crc32(record["command_torque"].tobytes()) == 1186757375
