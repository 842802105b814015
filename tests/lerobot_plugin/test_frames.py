"""Episodes become the frames that LeRobot would have recorded."""

import numpy as np
import pytest

from controlsvc.errors import InvalidInput
from controlsvc.records import list_episodes, read_episode
from controlsvc.testing import Lockstep
from controlsvc_lerobot.frames import ActionKind, frames_of
from tests.lerobot_plugin.loops import positions, run, station_of, turned


def at_home(name, folder):
    robot = Lockstep(name, episodes=folder)
    robot.enable()
    robot.move_home(speed=1.5)
    return robot


def only_episode(folder):
    (info,) = list_episodes(folder)
    return read_episode(info)


@pytest.mark.parametrize(("name", "prefix"), [("yam", ""), ("yam_bimanual", "right_")])
def test_frames_are_what_the_robot_observed_and_was_asked(name, prefix, tmp_path):
    with at_home(name, tmp_path) as robot:
        station = station_of(robot, use_velocity=True, use_external_torque=True)
        start, observed, asked = positions(station), [], []

        def frame(time):
            observed.append(station.observe())
            robot.step(3)  # as a policy thinks
            step = {f"{prefix}joint_1": 10 * (time > 0.3)}
            asked.append(turned(start, **step) | {f"{prefix}gripper.pos": 40 + 20 * time})
            station.act(asked[-1])

        run(robot, 0.1, frame)
        del observed[:], asked[:-1]
        robot.start_episode("step")
        run(robot, 1.0, frame)
        robot.end_episode()
    episode, key = only_episode(tmp_path), f"{prefix}joint_1.pos"
    frames = frames_of(episode, station.naming, 30, ActionKind.ASKED)
    assert len(frames) == 30
    assert list(frames[0].observation) == list(observed[0])
    for frame, observation, action in zip(frames, observed, asked[:-1], strict=True):
        assert frame.observation[key] == pytest.approx(observation[key], abs=0.5)
        assert frame.action == pytest.approx(action, abs=1.0)
    assert frames[-1].observation == pytest.approx(observed[-1], abs=0.2)

    carried = frames_of(episode, station.naming, 30, ActionKind.CARRIED_OUT)
    assert np.diff([frame.action[key] for frame in frames]).max() == pytest.approx(10)
    assert 1 < np.diff([frame.action[key] for frame in carried]).max() < 4
    assert carried[-1].action == pytest.approx(asked[-1], abs=1.0)


def test_an_episode_with_a_hole_is_not_passed_off_as_whole(tmp_path):
    with at_home("yam", tmp_path) as robot:
        robot.start_episode("wait")
        robot.sleep(0.1)
        robot.stall(30)
        robot.sleep(0.1)
        robot.end_episode()
        naming = station_of(robot).naming
    with pytest.raises(InvalidInput, match=r"0\.12 s of it are missing"):
        frames_of(only_episode(tmp_path), naming, 30, ActionKind.ASKED)
