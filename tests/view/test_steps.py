"""Steps and drags where the arm cannot simply follow: near singular poses, and past limits."""

import numpy as np
import pytest

from benchmarks.scenarios import Trial
from controlsvc import Pose
from controlsvc.view.driving import Button
from tests.view.session import Leased, Session


def page_at(robot, q=None):
    """A page in control of an arm at `q`, and a list of the fastest joint's true speeds."""
    arm, speeds = Leased(robot), [0.0]
    arm.reset(arm.describe().home if q is None else q)
    page = Session(arm)
    page.press(Button.TAKE)
    page.run(0.2)
    arm.on_tick.append(lambda: speeds.append(np.abs(arm.plant.qd).max()))
    return page, speeds


def yam_with_wrist(angle):
    """Its fourth and sixth axes are one at 90°."""
    return page_at("yam", [0, 1, 1, -0.3, np.radians(angle), 0])


@pytest.mark.parametrize("wrist", [84, 88])
def test_a_step_that_would_swing_the_wrist_is_refused(wrist):
    page, speeds = yam_with_wrist(wrist)
    page.jog("base", 3, step=2)
    page.run(0.5)
    assert "would swing joint4" in page.pilot.note
    assert max(speeds) < 0.01
    assert page.pilot.group_buttons[""][Button.JOG]


@pytest.mark.parametrize(("wrist", "axis", "step"), [(70, 3, 2), (84, 3, 1), (0, 2, 2)])
def test_a_step_of_the_tool_is_slowed_for_its_fastest_joint(wrist, axis, step):
    page, speeds = yam_with_wrist(wrist)
    page.jog("base", axis, step=step)
    page.run(1.5)
    assert page.arm.state().move.status == "arrived"
    assert 0.3 < max(speeds) < 0.6


def test_a_step_is_judged_at_the_controlled_point():
    page, speeds = yam_with_wrist(0)
    page.arm.set_tool(Pose(position=[0, 0, 0.2]))
    page.run(0.2)
    page.jog("tool", 4, step=2)
    page.run(1.5)
    assert 0.3 < max(speeds) < 0.6


def test_a_drag_slows_for_a_wrist_that_has_to_swing():
    page, speeds = yam_with_wrist(75)
    start = page.arm.state().reference_pose
    turned = Pose.from_rotation_vector(rotation_vector=[0.3, 0, 0]) @ start
    goal = Pose(position=start.position, quat_xyzw=turned.quat_xyzw)
    for phase in ("start", "update", "end"):
        page.pilot.drag(phase, goal, page.sight.seen)
    page.run(2.5)
    assert page.arm.state().pose.angle_to(goal) < 0.01
    assert max(speeds) < 1.8


@pytest.mark.parametrize(("robot", "axis"), [("delta", 5), ("open_manipulator_x", 3)])
def test_a_turn_that_the_joints_cannot_make_says_so(robot, axis):
    page, _ = page_at(robot)
    page.jog("base", axis, step=2)
    page.run(0.3)
    assert "cannot move the tool that way" in page.pilot.note
    start = page.arm.state().pose.position
    page.jog("base", 1)
    page.run(1.0)
    assert page.arm.state().pose.position - start == pytest.approx([0, 0.01, 0], abs=5e-4)


def test_a_joint_past_its_limit_comes_back_by_steps_and_goes_no_further():
    class Stopless(Leased, Trial):
        pass

    arm = Stopless("yam", driver="sim", joint_stops=False)
    arm.plant.q[:] = 0, 1, 1, -0.3, arm.describe().joint_limits.upper[4] + 0.04, 0
    arm.sleep(0.01)
    arm.enable()
    page = Session(arm)
    page.press(Button.TAKE)
    page.run(0.5)
    for sign, turned in ((1, 0), (-1, -0.2)):
        start = arm.plant.q[4]
        page.jog("joint", 4, sign, step=0)
        page.run(1.0)
        assert np.degrees(arm.plant.q[4] - start) == pytest.approx(turned, abs=0.05)
