"""Two OpenArms and a box that MuJoCo holds between them by friction alone."""

import numpy as np
import pytest

from benchmarks import commands
from benchmarks.box import BoxTrial, facing
from benchmarks.scenarios import Trial, altered, shifted
from controlsvc import Pose
from controlsvc.protocol.commands import Grasp
from tests.service.live import fails_with

UP = Pose(position=[0, 0, 0.05])


def apart(trial):
    first, second = trial.true_tools()
    return first.distance_to(second)


@pytest.mark.parametrize(
    ("plane", "error", "squeeze"),
    [("yz", (0, 0.003, 0), 10.0), ("xz", (0, -0.003, 0), 15.0), ("xy", (0.002, 0, 0.002), 20.0)],
)
def test_a_kilogram_is_carried_round_a_circle_with_one_base_3_mm_off(plane, error, squeeze):
    carry = commands.carry(BoxTrial(base_error=error), squeeze, plane)
    assert 0.8 * squeeze < carry.least_n < carry.most_n < 1.2 * squeeze
    assert carry.off_circle_m < 0.003


def test_the_tools_close_slowly_and_do_not_crush():
    trial = facing(BoxTrial())
    trial.put_box(clearance=0.02)
    seen = trial.watch(lambda: (apart(trial), trial.squeeze().max()), every=5)
    box = trial.grasp("right", "left", squeeze=12.0)
    trial.sleep(0.5)
    width, force = np.array(seen).T
    assert -np.diff(width[::5]).min() / 0.05 < 0.1
    assert force.max() < 1.2 * 12.0
    task = box.state().task
    assert (task.hold, task.groups) == ("holding", ("right", "left"))
    assert (task.width, task.squeeze) == (
        pytest.approx(width[-1], abs=0.001),
        pytest.approx(12, abs=1),
    )


def test_tools_that_already_press_ease_off_to_the_squeeze():
    trial = facing(BoxTrial())
    trial.put_box(clearance=0.0)
    for name, y in ("left", -0.004), ("right", 0.004):
        trial.group(name).move_to(Pose(position=[0, y, 0]), wait=False, relative_to="base")
    trial.sleep(0.8)
    assert trial.squeeze().mean() > 8.0
    trial.grasp("left", "right", squeeze=4.0)
    trial.sleep(0.8)
    assert trial.squeeze().mean() == pytest.approx(4.0, abs=1.5)


@pytest.mark.parametrize("ending", [Trial.stop, Trial.end_lease])
def test_a_stop_halts_tools_that_are_still_closing(ending):
    trial = facing(BoxTrial())
    trial.put_box(clearance=0.02)
    trial._request(Grasp(first="left", second="right", squeeze=19.0))
    trial.sleep(0.3)
    ending(trial)
    seen = trial.watch(lambda: (apart(trial), trial.squeeze().max()))
    trial.sleep(1.5)
    width, force = np.array(seen).T
    assert (np.ptp(width) < 0.002, force.max()) == (True, 0.0)


def test_a_box_that_slips_does_not_clap_the_hands():
    trial = BoxTrial()
    box = commands.grasping(trial, 15.0)
    box.move_to(UP, 0.02, wait=False, relative_to="base")
    widths = trial.watch(lambda: apart(trial))
    trial.take_box()
    with fails_with("slipped"):
        box.wait_for_move()
    trial.sleep(1.0)
    assert 0.015 < np.ptp(widths) < 0.025
    assert (box.state().task.hold, trial.state().fault) == ("empty", None)


def test_the_box_is_turned_with_the_squeeze_kept():
    trial = BoxTrial(base_error=(0, 0.003, 0))
    box = commands.grasping(trial, 15.0)
    start, forces = trial.box_pose(), trial.watch(lambda: trial.squeeze().mean())
    box.move_to(shifted(box.state().pose, turn=(0.2, 0.1, 0.2)), speed=0.1)
    assert trial.box_pose().angle_to(shifted(start, turn=(0.2, 0.1, 0.2))) < 0.02
    assert 12.0 < min(forces) < max(forces) < 18.0


@pytest.mark.parametrize("ending", [Trial.stop, lambda robot: robot.end_lease(taken_over=True)])
def test_the_box_is_kept_through_a_stop_and_a_new_client_can_release_it(ending):
    trial = BoxTrial()
    commands.grasping(trial, 15.0).move_to(UP, wait=False, relative_to="base")
    trial.sleep(0.2)
    ending(trial)
    trial.sleep(0.5)
    there = trial.box_pose()
    trial.sleep(1.0)
    assert (trial.state().mode, trial.box_pose().distance_to(there) < 0.002) == ("hold", True)
    trial.enable()
    left = trial.group("left")
    for refused in trial.move_home, left.freedrive, lambda: left.set_axes("x"):
        with fails_with("grasping"):
            refused()
    trial.set_law("impedance")
    box = trial.grasp("right", "left", squeeze=19.0)
    trial.sleep(0.5)
    assert trial.squeeze() == pytest.approx([19, 19], rel=0.1)
    box.release()
    trial.sleep(0.7)
    assert (trial.state().tasks, trial.box_pose().position[2] < 0) == ({}, True)
    trial.set_law("full")
    trial.move_home()


def test_a_wall_of_one_tool_stops_both():
    robot = Trial(altered("yam_bimanual")).at_home()
    box, groups = robot.grasp("left", "right", squeeze=3.0), robot.controller.assembly.groups
    table = groups[1].control.walls.each[0]
    assert table.table
    table.origin[2] = groups[1].task.position[2] - 0.03 + table.offset
    robot.step()
    start = box.state().pose
    with fails_with("outside_limits"):
        box.move_to(shifted(start, (0, 0, -0.1)))
    robot.stream(1.5, lambda: box.servo(shifted(start, (0, 0, -0.1))), 20.0)
    heights = [robot.state().group(name).pose.position[2] for name in ("left", "right")]
    assert heights == pytest.approx([start.position[2] - 0.03] * 2, abs=0.002)


def test_a_goal_out_of_reach_is_blocked_with_the_box_still_held():
    trial = BoxTrial()
    box = commands.grasping(trial, 18.0)
    with fails_with("blocked"):
        box.move_to(Pose(position=[0.3, 0, 0]), 0.1, relative_to="base")
    middle = np.mean([tool.position for tool in trial.true_tools()], axis=0)
    assert np.linalg.norm(trial.box_pose().position - middle) < 0.02


def test_a_fault_ends_the_grasp_and_its_move():
    robot = Trial("yam_bimanual").at_home()
    box = robot.grasp("left", "right", squeeze=3.0)
    assert box.state().task.hold == "empty"
    box.move_to(UP, 0.02, wait=False, relative_to="base")
    robot.on_tick.append(lambda: robot.on_tick.clear() or robot.stall(60))
    with fails_with("faulted"):
        box.wait_for_move()
    box.release()
    robot.clear_fault()
    robot.enable()
    robot.move_home()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("left", "left"), "invalid_value"),
        (("left", "middle"), "unknown_group"),
        (("left", "right", 500.0), "force_too_high"),
        (("left", "right", -1.0), "invalid_value"),
    ],
)
def test_a_grasp_that_makes_no_sense_is_refused(arguments, code):
    robot = Trial("yam_bimanual").at_home()
    with fails_with(code):
        robot.grasp(*arguments)
    assert robot.state().tasks == {}
