"""The pendant's buttons, judged on the true plant."""

import math
from contextlib import nullcontext

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from controlsvc import Pose
from controlsvc.errors import NoDaemon
from controlsvc.robot import build_model
from controlsvc.shapes import Sphere
from controlsvc.testing import Lockstep
from controlsvc.view.driving import Button
from controlsvc.view.episodes import EpisodeButton, EpisodeClick, EpisodeDesk
from controlsvc.view.moves import Jog
from controlsvc.view.pilot import Pilot
from controlsvc_drivers.plant import Surface
from tests.drivers.arms import torso_robot
from tests.view.session import STALLS, Leased, Session, tools


def true_pose(arm):
    return build_model(arm.robot).pose(arm.plant.q)


@pytest.mark.parametrize(("step", "degrees"), [(0, 0.2), (1, 1), (2, 5)])
def test_a_jog_turns_one_joint_by_one_step_slowly(driving, step, degrees):
    arm, speeds = driving.arm, []
    start = arm.plant.q.copy()
    arm.on_tick.append(lambda: speeds.append(np.abs(arm.plant.qd).max()))
    driving.jog("joint", 2, -1, step)
    driving.run(1.2)
    assert np.degrees(arm.plant.q - start) == pytest.approx([0, 0, -degrees, 0, 0, 0], abs=0.05)
    assert max(speeds) < 0.27


@pytest.mark.parametrize("axes", ["tool", "base"])
@pytest.mark.parametrize("axis", range(6))
def test_a_jog_takes_the_tool_one_step_along_or_about_one_axis(driving, axes, axis):
    start = true_pose(driving.arm)
    driving.jog(axes, axis)
    driving.run(1.0)
    end, frame = true_pose(driving.arm), start.rotation if axes == "tool" else np.eye(3)
    turn = Rotation.from_matrix(end.rotation @ start.rotation.T).as_rotvec(degrees=True)
    steps = [*(end.position - start.position) @ frame / 0.01, *turn @ frame]
    assert steps == pytest.approx(np.eye(6)[axis], abs=0.1)


@pytest.mark.parametrize("delivery", ["at once", "one by one", "over a slow link"])
def test_a_burst_of_clicks_is_one_step(driving, delivery):
    start, seen = driving.arm.plant.q[0], driving.sight.seen
    if delivery == "over a slow link":
        driving.delays = {"up": 0.2, "down": 0.2}
    for _ in range(18):
        if delivery == "one by one":  # by a browser that hung: the last come after the step's end
            driving.pilot.jog(Jog(axes="joint", axis=0, sign=1, step=1), seen)
            driving.run(0.05)
        else:
            driving.jog("joint", 0)
    driving.run(1.5)
    assert math.degrees(driving.arm.plant.q[0] - start) == pytest.approx(1, abs=0.05)
    driving.jog("joint", 0)
    driving.run(1.0)
    assert math.degrees(driving.arm.plant.q[0] - start) == pytest.approx(2, abs=0.05)


def test_once_the_clicking_ends_at_most_one_step_is_left(driving):
    for _ in range(40):
        driving.jog("joint", 0, step=2)
        driving.run(0.05)
    last = driving.arm.plant.q[0]
    driving.run(2.0)
    assert last > math.radians(10)
    assert 0 <= driving.arm.plant.q[0] - last < math.radians(5.05)


@pytest.mark.parametrize("delays", STALLS, ids=["up", "down", "both"])
def test_buttons_pressed_in_a_stall_do_nothing(driving, delays):
    start, width = driving.arm.plant.q.copy(), driving.arm.state().gripper.width
    driving.delays = delays
    driving.run(1.1)
    driving.jog("joint", 0, step=2)
    for button in (Button.REST, Button.FREEDRIVE, Button.CLOSE, Button.DISABLE):
        driving.click(button)
    driving.run(0.1)
    driving.delays = {}
    driving.run(1.0)
    state = driving.arm.state()
    assert driving.arm.plant.q == pytest.approx(start, abs=0.002)
    assert (state.mode, driving.pilot.question) == ("hold", "")
    assert state.gripper.width == pytest.approx(width, abs=1e-4)


@pytest.mark.parametrize("ending", ["stall", "frozen", "closed", "released"])
def test_a_move_does_not_outlast_its_page(driving, ending):
    driving.click(Button.REST)
    driving.run(0.3)
    assert np.abs(driving.arm.plant.qd).max() > 0.3
    if ending == "closed":
        driving.pilot.let_go()
    elif ending == "released":
        driving.click(Button.RELEASE)
    else:
        driving.delays, driving.frozen = (STALLS[2], "") if ending == "stall" else ({}, "Frozen.")
    driving.run(1.3 if ending == "stall" else 0.3)
    assert driving.arm.state().move.status == "stopped"
    assert np.abs(driving.arm.plant.qd).max() < 0.02


def test_a_jog_ends_at_a_joints_limit_and_keeps_control(driving):
    upper = driving.arm.describe().joint_limits.upper[4]
    driving.arm.move_joints([*driving.arm.plant.q[:4], upper - 0.1, 0])
    driving.run(0.2)
    for _ in range(3):
        driving.jog("joint", 4, step=2)
        driving.run(0.9)
    assert upper - 0.03 < driving.arm.plant.q[4] < upper
    assert (driving.arm.holder, driving.pilot.note) == ("tab", "")


def test_a_refused_jog_says_why_and_keeps_control(driving):
    start = true_pose(driving.arm)
    driving.arm.set_obstacles([Sphere((start @ Pose(position=[0, 0, 0.34])).position, 0.3)])
    for jog, words in ((("tool", 2), "would meet obstacle0"), (("joint", 6), "no such axis")):
        driving.jog(*jog, step=2)
        driving.run(0.5)
        assert words in driving.pilot.note
    assert driving.arm.holder == "tab"
    assert true_pose(driving.arm).distance_to(start) < 0.001


@pytest.mark.parametrize(("axes", "axis"), [("base", 1), ("joint", 0)])
def test_steps_against_a_wall_do_not_add_up_to_a_lunge(driving, axes, axis):
    arm = driving.arm
    wall = true_pose(arm).position + np.array([0, 0.005, 0])
    arm.plant.surfaces = [Surface(point=tuple(wall), normal=(0, -1, 0))]
    for _ in range(8):
        driving.jog(axes, axis, step=2)
        driving.run(0.1)
        while arm.state().mode in ("cartesian", "joint"):
            driving.run(0.1)
        driving.run(0.2)
    assert "did not arrive" in driving.pilot.note
    arm.plant.surfaces = []
    driving.run(1.0)
    assert true_pose(arm).position[1] - wall[1] < 0.03


def test_on_a_shared_torso_a_jog_finds_the_groups_own_joint(tmp_path):
    robot = Leased(torso_robot(tmp_path))
    robot.enable()
    robot.move_home()
    page = Session(robot)
    page.press(Button.TAKE)
    page.run(0.2)
    start = robot.plant.q.copy()
    for axis in (0, 4):
        page.jog("joint", axis, group="right")
        page.run(1.0)
    names = robot.describe().joint_names
    turned = dict(zip(names, np.degrees(robot.plant.q - start), strict=True))
    own = [turned[name] for name in ("waist", "back", "right1", "right2", "right3", "apart1")]
    assert own == pytest.approx([1, 0, 0, 0, 1, 0], abs=0.1)


def test_disable_asks_before_it_drops_an_arm(driving):
    pilot = driving.pilot
    for _ in range(3):
        for button in (Button.DROP, Button.DISABLE, Button.DISABLE, Button.DROP):
            driving.click(button)  # the last comes too soon to be an answer
        driving.run(0.9)
        assert "would fall" in pilot.question
        driving.press(Button.CANCEL)
        assert not pilot.question
    driving.press(Button.DISABLE)
    driving.run(15)
    driving.press(Button.DROP)  # the question has gone
    assert all(driving.arm.state().powered)
    driving.press(Button.DISABLE)
    driving.press(Button.DROP)
    assert not any(driving.arm.state().powered)


def test_both_arms_rest_are_disabled_unasked_and_go_home_again(pair):
    robot, speeds = pair.arm, []
    robot.on_tick.append(lambda: speeds.append(np.abs(robot.plant.qd).max()))
    pair.press(Button.REST)
    pair.run(3.5)
    assert max(speeds) < 0.43
    pair.press(Button.DISABLE)
    assert not any(robot.state().powered)
    pair.run(0.2)
    pair.press(Button.ENABLE)
    pair.press(Button.HOME)
    pair.run(3.5)
    assert robot.plant.q == pytest.approx(robot.describe().home, abs=0.005)


def test_each_group_has_its_own_jog_gripper_and_freedrive(pair):
    robot, start = pair.arm, tools(pair.arm)
    pair.jog("base", 2, step=2, group="right")
    pair.press(Button.CLOSE, "right")
    pair.run(1.0)
    assert tools(robot) - start == pytest.approx(np.array([[0, 0, 0], [0, 0, 0.05]]), abs=0.001)
    widths = [own.gripper.width for own in robot.state().groups.values()]
    assert widths == pytest.approx([0.096, 0], abs=0.002)
    pair.press(Button.OPEN, "right")
    pair.press(Button.FREEDRIVE, "left")
    assert robot.state().group("right").gripper.width > 0.09
    assert [own.mode for own in robot.state().groups.values()] == ["freedrive", "hold"]
    assert not pair.pilot.buttons[Button.HOME]


@pytest.mark.parametrize("ending", ["Hold", "stall"])
def test_freedrive_ends_where_the_hand_has_left_the_arm(driving, ending):
    arm, start = driving.arm, true_pose(driving.arm)
    driving.press(Button.FREEDRIVE)
    arm.plant.external_wrench = [0, 4, 0, 0, 0, 0]
    driving.run(0.5)
    arm.plant.external_wrench = np.zeros(6)
    driving.run(1.5)
    left = true_pose(arm)
    assert left.distance_to(start) > 0.03
    if ending == "Hold":
        driving.click(Button.HOLD)
    else:
        driving.delays = STALLS[2]
    driving.run(2.3)
    assert (arm.state().mode, arm.state().stopped) == ("hold", False)
    assert true_pose(arm).distance_to(left) < 0.005


def test_a_page_that_may_only_watch_has_no_buttons(off):
    off.pilot = Pilot(None, off.arm.describe(), off.model, off.sight, off.arm.now, bool)
    off.run(1.0)
    for button in Button:
        off.click(button)
    off.run(0.2)
    assert (off.pilot.places, off.pilot.buttons, off.arm.holder) == ((), {}, None)


def test_the_word_of_another_client_goes_when_that_one_does(off):
    off.arm.holder = "other"
    off.press(Button.TAKE)
    assert off.pilot.note
    assert Button.TAKE_OVER in off.pilot.buttons
    off.arm.holder = None
    off.run(0.1)
    assert (off.pilot.note, list(off.pilot.buttons)) == ("", [Button.TAKE])


def test_a_refusal_goes_with_its_cause(driving):
    driving.arm.stop()  # by another, so that the page still offers the button
    driving.pilot.click(Button.HOME, driving.sight.seen)
    driving.run(0.5)
    assert "was stopped" in driving.pilot.note
    driving.arm.enable()
    driving.run(0.1)
    assert not driving.pilot.note


def test_a_daemon_that_is_back_is_not_said_to_be_away(driving, monkeypatch):
    def silence():
        raise NoDaemon("No daemon answered. Start one.")

    with monkeypatch.context() as patch:
        patch.setattr(driving.arm, "state", silence)
        driving.pilot.step()
    driving.run(0.2)
    assert not driving.pilot.in_control
    assert driving.pilot.note.startswith("Control was lost")


def test_an_episodes_button_only_acts_on_the_episode_that_the_page_showed(tmp_path):
    with Lockstep("yam", episodes=tmp_path) as arm:
        page = Session(Leased("yam"))
        desk = EpisodeDesk(lambda: nullcontext(arm), page.sight, page.arm.now)

        def click(button, number, age=0.0):
            desk.click(EpisodeClick(button=button, number=number, task="a"), page.sight.seen - age)
            arm.sleep(0.02)
            return arm.episode()

        assert click(EpisodeButton.START, None, age=2).number is None
        assert [click(EpisodeButton.START, None).number for _ in range(2)] == [1, 1]
        assert not desk.note.text
        assert click(EpisodeButton.FAILURE, 1).success is False
        arm.start_episode()
        assert click(EpisodeButton.DISCARD, 1).running
        assert "another episode" in desk.note.text
        assert click(EpisodeButton.DISCARD, 2).ending == "discarded"
