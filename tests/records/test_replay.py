import os
import signal
import struct

import msgspec
import numpy as np
import pytest
from mcap.reader import make_reader

from controlsvc import Client, Pose
from controlsvc.errors import Refused
from controlsvc.link.tick import TICK
from controlsvc.protocol.commands import LoopCommand
from controlsvc.records import load_record
from controlsvc.records.reader import open_record
from controlsvc.records.writer import RecordWriter
from tests.cli.shell import controlsvc
from tests.records.recording import recorded
from tests.service.live import cause_fault, running, stall, take_home

UP = Pose(position=[0, 0, 0.01])


def test_a_live_run_with_mode_changes_a_fault_and_missed_ticks_replays_bit_for_bit(tmp_path):
    path = tmp_path / "live.mcap"
    with (
        running(tmp_path, "panda", "--plant=rough", "--record", path) as daemon,
        Client(daemon.endpoint) as arm,
    ):
        with pytest.raises(Refused):
            arm.freedrive()
        start = take_home(arm).pose
        stall(daemon, 0.02)
        for _ in range(30):
            arm.servo_twist([0, 0.05, 0, 0, 0, 0])
            arm.sleep(0.005)
        arm.servo_chunk(arm.now() + np.array([0.2, 0.4]), [start, start], [0.02, 0.04])
        arm.sleep(0.1)
        arm.set_payload(0.01)
        arm.freedrive()
        arm.release()
        cause_fault(daemon, arm)
        arm.clear_fault()
        arm.enable()
        arm.set_law("impedance")
        arm.move_to(UP, wait=False, relative_to="tool")
        arm.sleep(0.1)

    record = load_record(path)
    modes = record.labels["mode"]
    assert {modes[mode] for mode in record["mode"]} == set(modes.values()) - {"lowering", "torque"}
    assert record["fault_count"][-1] > 0
    assert record["missed_ticks"][-1] > 0.25 * record.description.rate_hz
    result = controlsvc("replay", path, "--json").json
    assert (result["ticks"], result["ending"]) == (len(record), "end")
    assert (result["identical"], result["torque_difference"]) == (True, 0)

    (black_box, *_) = tmp_path.glob("controlsvc/black-box/*.mcap")
    controlsvc("plot", black_box, "-o", tmp_path / "fault.png")


def test_a_killed_daemons_record_lacks_under_a_second_and_replays(tmp_path):
    path = tmp_path / "killed.mcap"
    with running(tmp_path, "panda", "--record", path) as daemon:
        with Client(daemon.endpoint) as arm:
            arm.enable()
            arm.sleep(1.4)
            last = arm.state().time
        daemon.process.kill()
        os.kill(daemon.loop_pid, signal.SIGKILL)
    assert last - load_record(path)["time"][-1] < 1.0
    assert controlsvc("replay", path, "--json").json["ending"] == "cut"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The path of a record through emulated drives that ends in a lowering, and its ticks."""
    path = tmp_path_factory.mktemp("records") / "run.mcap"
    with recorded(path, "yam", "emulated") as arm:
        arm.enable()
        arm.move_joints(arm.describe().home, wait=False)
        arm.sleep(1.5)
        arm.shut_down()
        arm.sleep(1.0)
        assert arm.state().mode == "lowering"
    return path, np.frombuffer(b"".join(arm.ticks), TICK)


def rewritten(original, path, ticks, change_request=lambda command: command):
    """A sound record with the robot and the requests of `original`, but these ticks."""
    with open_record(original) as reader:
        setup = reader.setup()
    with RecordWriter(open(path, "wb"), setup.robot, setup.drives) as writer:
        for number, _, command in load_record(original).requests:
            writer.write_request(number, msgspec.convert(change_request(command), LoopCommand))
        writer.write_ticks(ticks.tobytes())
    return path


def test_a_copy_of_a_record_passes(run, tmp_path):
    assert "bit-identical" in controlsvc("replay", rewritten(run[0], tmp_path / "a", run[1])).out


@pytest.mark.parametrize(
    "change", [lambda x: np.nextafter(x, np.inf), lambda x: x + 0.5, lambda x: np.nan]
)
def test_one_changed_torque_is_found_even_in_its_last_bit(run, tmp_path, change):
    ticks = run[1].copy()
    torque = ticks["command"]["torque"][299]
    was, torque[2] = torque[2], change(torque[2])
    path = rewritten(run[0], tmp_path / "changed", ticks)
    result = controlsvc("replay", path, "--json", status=1).json
    assert result["first_difference"] == {"tick": 300, "fields": ["command_torque"]}
    assert (result["torque_tick"], result["torque_joint"]) == (300, "joint3")
    assert result["torque_difference"] == (None if np.isnan(torque[2]) else torque[2] - was)
    assert "on 'joint3' at tick 300" in controlsvc("replay", path, status=1).words


def test_a_changed_reading_or_command_changes_the_torques(run, tmp_path):
    ticks = run[1].copy()
    ticks["sample"]["q"][299, 1] += 1e-6
    reading = rewritten(run[0], tmp_path / "reading", ticks)
    result = controlsvc("replay", reading, "--json", status=1).json
    assert result["first_difference"]["tick"] == 300
    assert result["torque_difference"] > 0

    def slower(command):
        return command | {"speed": 0.1} if "q" in command else command

    command = rewritten(run[0], tmp_path / "command", run[1], slower)
    assert controlsvc("replay", command, "--json", status=1).json["torque_difference"] > 0.01


def test_what_hides_a_part_of_the_run_is_no_pass(run, tmp_path):
    gap = rewritten(run[0], tmp_path / "gap", np.delete(run[1], 199))
    assert "199 ticks. The next was not recorded" in controlsvc("replay", gap, status=1).words
    late = rewritten(run[0], tmp_path / "late", run[1][100:])
    assert "not_from_start" in controlsvc("replay", late, status=2).err

    with run[0].open("rb") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[2]
    whole, path = run[0].read_bytes(), tmp_path / "damaged"
    middle, length = (
        chunk.chunk_start_offset + chunk.chunk_length // 2,
        chunk.chunk_start_offset + 1,
    )
    for place, patch in ((middle, b"\xff" * 8), (length, struct.pack("<Q", len(whole)))):
        path.write_bytes(whole[:place] + patch + whole[place + 8 :])
        assert "damaged" in controlsvc("replay", path, status=1).words


def test_a_record_that_a_kill_cut_short_passes_and_says_so(run, tmp_path):
    whole, path = run[0].read_bytes(), tmp_path / "cut"
    for share in (0.4, 0.6, 0.8):
        path.write_bytes(whole[: int(share * len(whole))])
        assert "cut short" in controlsvc("replay", path).words
