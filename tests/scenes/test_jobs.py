"""The shipped jobs succeed, and their judge knows a failure."""

import pytest

from benchmarks.scenes import cube_run, peg_run
from controlsvc import Pose
from examples.insert_peg import insert_peg
from examples.pick_and_place import pick_and_place

SET_UPS = [(1, "mujoco", "exact"), (2, "emulated", "rough")]


@pytest.mark.parametrize("set_up", SET_UPS)
def test_the_cube_is_picked_and_placed(set_up):
    assert cube_run(*set_up).trouble == ""


@pytest.mark.parametrize("set_up", SET_UPS)
def test_the_peg_is_guided_into_a_hole_that_is_not_where_it_was_told(set_up):
    outcome = peg_run(*set_up)
    assert outcome.trouble == ""
    assert 0.5 < outcome.sideways_n < 10


def test_a_cube_that_is_not_there_is_missed():
    def beside(arm, cube, goal):
        pick_and_place(arm, cube @ Pose(position=[0.06, 0, 0]), goal)

    assert "no cube" in cube_run(1, job=beside).trouble


def test_a_peg_aimed_beyond_the_chamfer_stays_out():
    def beside(arm, peg, hole):
        insert_peg(arm, peg, hole @ Pose(position=[0.008, 0, 0]))

    outcome = peg_run(1, job=beside)
    assert "did not go in" in outcome.trouble
    assert outcome.miss_m > 0.03
