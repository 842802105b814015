import io
import threading

import numpy as np

from controlsvc.driver import DriverInfo
from controlsvc.link.tick import TICK
from controlsvc.protocol.commands import Enable
from controlsvc.records import load_record
from controlsvc.robot import load_robot
from controlsvc.service import recorder
from controlsvc.service.black_box import BlackBox
from controlsvc.service.recorder import Entry, Recording
from tests.service.live import until

ROBOT = load_robot("panda", rate_hz=100)
DRIVES = DriverInfo(max_stiffness=(0.0,) * 7, max_damping=(0.0,) * 7)


def entry(tick):
    record = np.zeros(1, TICK)
    record["tick"], record["time"], record["last_request"] = tick, tick / 100, tick
    return Entry([(tick, Enable())], record.tobytes())


def test_the_black_box_holds_the_five_seconds_before_it_was_saved(tmp_path):
    box = BlackBox(tmp_path, ROBOT, DRIVES)
    for tick in range(1, 1201):
        box.add(entry(tick))
        if tick == 1000:
            box.save("overspeed")
    box.close()
    (path,) = tmp_path.glob("*Z-overspeed.mcap")
    record = load_record(path)
    assert record["tick"].tolist() == list(range(500, 1001))
    assert len(record.requests) == 501


def test_only_the_newest_black_boxes_are_kept_and_no_other_file_is_touched(tmp_path):
    old = [f"200001{day:02}T000000.000Z-collision.mcap" for day in range(1, 31)]
    for name in (*old, "0 my run.mcap"):
        (tmp_path / name).touch()
    box = BlackBox(tmp_path, ROBOT, DRIVES)
    box.add(entry(1))
    box.save("overspeed")
    box.close()
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names[:-1] == ["0 my run.mcap", *old[-19:]]


def test_a_stalled_disk_makes_a_gap_and_holds_nobody_up(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "RECORD_BACKLOG_S", 1.0)
    awake = threading.Event()

    class Stalled(io.FileIO):
        def write(self, data):
            assert awake.wait(30)
            return super().write(data)

    path = tmp_path / "run.mcap"
    recording = Recording(io.BufferedWriter(Stalled(path, "x")), ROBOT, DRIVES)
    for tick in range(1, 301):
        recording.add(entry(tick))
    awake.set()
    until(lambda: not recording._backlog)
    recording.add(entry(301))
    recording.close()
    record = load_record(path)
    assert record["tick"].tolist() == [*range(1, 101), 301]
    assert len(record.gaps) == 1
