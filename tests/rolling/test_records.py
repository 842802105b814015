"""A rolling robot is recorded, replayed, restored and drawn."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import rolling
from controlsvc import Pose
from controlsvc.drawing import Drawing
from controlsvc.protocol.description import RobotModel
from controlsvc.records import load_record
from controlsvc.records.replay import replay
from controlsvc.testing import Lockstep
from tests.rolling.robots import FILES, drive


@pytest.mark.parametrize(("kind", "driver"), [("casters", "emulated"), ("differential", "sim")])
def test_a_record_has_the_wheels_and_replays_exactly(tmp_path, kind, driver):
    path = tmp_path / "run.mcap"
    with Lockstep(FILES[kind], driver, plant="rough", record=path) as robot:
        robot.enable()
        drive(robot, (0.3, 0.0, 0.5), 0.8)
        rates, place = (
            robot.plant.qd[: len(robot.robot.wheels)].copy(),
            robot.plant.base_coordinates,
        )
        row = robot.state().tick - 1
        rolling.Liar(robot, 1, rolling.LIES["jumped"])
        robot.disable(force=True)
    record = load_record(path)
    assert_allclose(record["wheel_sample_qd"][row], rates, atol=0.3)
    assert_allclose(record["rolling_odometry"][row], place, atol=0.005)
    assert record["wheel_command_damping"][row].all()
    assert record["rolling_braked"][row + 5]
    assert replay(path).identical


def test_a_snapshot_in_a_whole_body_move_gives_the_same_numbers_again(at_home):
    robot, ends = at_home("casters", "mujoco"), []
    robot.snapshot()
    robot.group("base").follow_tool("arm")
    robot.group("arm").move_to(Pose(position=(0.4, 0.3, 0)), wait=False, relative_to="base")
    robot.sleep(0.7)
    snapshot = robot.snapshot()
    for _ in range(2):
        robot.sleep(0.7)
        ends.append([*robot.plant.base_coordinates, *robot.state().q])
        robot.restore(snapshot)
    assert ends[0] == ends[1]
    assert ends[0][0] > 0.1


def test_many_ticks_at_once_give_the_same_numbers():
    ends = []
    for fast in False, True:
        robot = Lockstep("yam_mobile", fast=fast)
        robot.enable()
        drive(robot, (0.3, 0.1, 0.0), 0.5)
        robot.sleep(1.0)
        ends.append(robot.plant.base_coordinates.tolist())
    assert ends[0] == ends[1]
    assert ends[0][0] > 0.1


def test_a_differential_base_is_drawn_where_it_is(at_home):
    robot = at_home("differential")
    drive(robot, (0.4, 0.0, 0.8), 2.0)
    drawing = Drawing(robot.describe(), RobotModel(urdf=robot.robot.urdf, source="", armature=()))
    state = robot.state()
    slide, turn = (
        Pose(position=pose[:3], quat_xyzw=pose[3:])
        for pose in drawing.poses(drawing.positions_of(state), state.odometry)[:2]
    )
    assert_allclose((slide @ turn).matrix, robot.plant.base_pose.matrix, atol=0.002)


@pytest.mark.parametrize("kind", ["casters", "differential"])
def test_the_demo_drives_only_a_holonomic_base(tmp_path, kind):
    path = tmp_path / "run.mcap"
    options = "demo", str(FILES[kind]), "--duration=4", "--json", f"--record={path}"
    done = subprocess.run([sys.executable, "-m", "controlsvc", *options], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["position_rms_m"] < 0.005
    furthest = np.abs(load_record(path)["rolling_odometry"]).max()
    assert furthest > 0.7 if kind == "casters" else furthest < 0.01
    again = replay(path)  # either process may have compiled, which changes last bits
    assert again.ticks > 1000
    assert again.torque_difference < 1e-8
