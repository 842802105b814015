"""LeRobot's own commands, as the manual gives them, against a live emulated daemon.

`make test-lerobot` runs this. LeRobot is in an environment of its own, so nothing here imports it.
"""

import json
import os
import pty
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from controlsvc import Client, Pose
from controlsvc.records import read_episode
from tests.service.live import ROOT, running, stall, until

HERE = Path(__file__).parent
BIN = ROOT / ".venv-lerobot" / "bin"
SECTION = "".join(
    (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for page, heading in [("teleoperate.md", "6. Into LeRobot"), ("policy.md", "With LeRobot")]
)
COMMANDS = {
    line.split()[0]: line
    for block in re.findall(r"```\w*\n(.*?)```", SECTION, re.DOTALL)
    for line in block.replace("\\\n", "").splitlines()
}
ESCAPE = "\x1b"
PATIENCE_S = 200.0


class Lab:
    """A daemon, and a terminal beside it with LeRobot's environment."""

    def __init__(self, folder, daemon):
        self.folder, self.daemon, self.robot = folder, daemon, Client(daemon.endpoint)
        self._env = {name: text for name, text in os.environ.items() if "DISPLAY" not in name} | {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "PYTHONPATH": str(HERE / "stand_ins"),
            "CONTROLSVC_ENDPOINT": daemon.endpoint,
            "HF_HUB_OFFLINE": "1",
            "HF_HOME": str(folder / "hub"),
            "OMP_NUM_THREADS": "1",
        }

    @property
    def printed(self):
        return (self.folder / "printed").read_text()

    @contextmanager
    def started(self, command, status=0):
        """Yields a function that types a key, and waits until the command has printed a text."""
        keyboard, terminal = pty.openpty()
        with open(self.folder / "printed", "w") as out:
            streams = {"stdin": terminal, "stdout": out, "stderr": out}
            process = subprocess.Popen(
                f"exec {command}", shell=True, cwd=self.folder, env=self._env, **streams
            )

        def press(key, awaited=""):
            before = self.printed.count(awaited) if key and awaited else 0
            os.write(keyboard, key.encode())
            ended = process.poll
            until(
                lambda: self.printed.count(awaited) > before or ended() is not None,
                repr(awaited),
                PATIENCE_S,
            )
            assert self.printed.count(awaited) > before, self.printed[-3000:]

        try:
            yield press
            assert process.wait(PATIENCE_S) == status, self.printed[-3000:]
        finally:
            process.kill()
            process.wait()
            os.close(keyboard)
            os.close(terminal)

    def run(self, command, status=0):
        with self.started(command, status):
            pass
        return self.printed

    def dataset(self, root):
        printed = self.run(f"python {HERE / 'read_dataset.py'} {root}")
        return json.loads(printed.splitlines()[-1])

    def go_home(self):
        self.robot.take_control(force=True)
        if self.robot.state().fault:
            self.robot.clear_fault()
        self.robot.enable()
        self.robot.move_home()
        self.robot.release()

    def wait_until_coupled(self):
        def is_coupled():
            coupling = self.robot.state().group("follower").coupling
            return coupling and coupling.phase == "coupled"

        until(is_coupled, "the coupling", PATIENCE_S)

    @contextmanager
    def episode(self):
        """Yields a list, which afterwards has the daemon's own record of the block."""
        found = []
        self.robot.start_episode("watch LeRobot")
        try:
            yield found
        finally:
            self.robot.end_episode()
        found.append(read_episode(max((self.folder / "demos").glob("episode_*.mcap"))))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    arguments = COMMANDS["controlsvc"].partition("#")[0].split()[2:]
    with running(folder, *arguments, "--episodes", folder / "demos") as daemon:
        lab = Lab(folder, daemon)
        with lab.robot:
            yield lab


@pytest.fixture(scope="module")
def recorded(lab):
    """One episode of 8 s, which the operator ends with the key q."""
    lab.go_home()
    with lab.started(COMMANDS["lerobot-record"]) as press:
        press("", "Recording episode 0")
        lab.wait_until_coupled()
        time.sleep(8.0)
        press("q")
    return lab.dataset("datasets/cube")


def joints(dataset, feature):
    return np.radians(np.array(dataset[feature])[:, :6])


def rms(errors):
    """[mrad] of the worst joint."""
    return 1000 * np.sqrt(np.mean(np.square(errors), axis=0)).max()


def ticks_of(episode, op, group):
    """Where in `episode` the commands of one kind to one group arrived."""
    sent = (r for r in episode.record.requests if r.command.get("group") == group)
    return np.searchsorted(episode["tick"], [r.tick for r in sent if r.command["op"] == op])


def test_the_page_has_no_command_that_is_not_run():
    run = {"controlsvc", "controlsvc-to-lerobot", "lerobot-record", "lerobot-replay"}
    assert set(COMMANDS) == run | {"lerobot-rollout", "pip"}
    assert COMMANDS["pip"] == "pip install . ./integrations/lerobot"  # by tools/test-lerobot


def test_teleoperate_leaves_the_coupling_to_the_daemon(lab):
    lab.go_home()
    with lab.episode() as found:
        lab.run("lerobot-teleoperate --robot.type=controlsvc --teleop.type=controlsvc "
                "--teleop.feedback=0.5 --teleop_time_s=3")  # fmt: skip
    (episode,) = found
    leader, follower = episode.column("q", "leader"), episode.column("q", "follower")
    assert np.ptp(follower[:, 0]) > 0.2
    assert np.abs(leader - follower).max() < 0.05
    coupled = [r.command for r in episode.record.requests if r.command["op"] == "teleoperate"]
    assert [command["feedback"] for command in coupled] == [0.5]
    assert len(ticks_of(episode, "servo_joints", "follower")) <= 1  # which ends it


def test_record_stores_joints_actions_and_images(recorded):
    names = [f"joint_{i}.pos" for i in range(1, 7)] + ["gripper.pos"]
    assert recorded["features"]["action"]["names"] == names
    assert recorded["features"]["observation.state"]["names"] == names
    assert recorded["colours"] == {"observation.images.top": pytest.approx([1, 0, 0], abs=0.05)}
    assert np.ptp(joints(recorded, "action")[:, 0]) > 0.2
    assert rms(joints(recorded, "action") - joints(recorded, "observation.state")) < 20


def test_replay_repeats_the_recorded_joints_within_10_mrad(lab, recorded):
    with lab.episode() as found:
        lab.run(COMMANDS["lerobot-replay"])
    (episode,) = found
    wanted, q = joints(recorded, "observation.state"), episode.column("q", "follower")
    sent = ticks_of(episode, "gripper", "follower")  # one a frame
    assert len(sent) == len(wanted) > 100
    # A stream runs from action to action, so it reaches each as the next arrives.
    error, unshifted = rms(q[sent[1:]] - wanted[:-1]), rms(q[sent] - wanted)
    speed = np.abs(np.diff(wanted, axis=0)).max() * recorded["fps"]
    print(f"{len(sent)} frames, at up to {speed:.2f} rad/s. Worst joint: {error:.1f} mrad RMS;")
    print(f"{unshifted:.1f} mrad without allowing for the stream's lag of one frame.")
    assert error < 10


def test_an_operator_takes_over_from_a_policy_and_hands_back(lab, recorded):
    policy = re.search(r"--policy.path=(\S+)", COMMANDS["lerobot-rollout"])[1]
    lab.run(f"python {HERE / 'make_policy.py'} datasets/cube {policy}")
    lab.go_home()

    def wait_for_policy():
        until(lambda: lab.robot.state().group("follower").mode == "joint", "the policy", 60)
        time.sleep(3.0)

    with lab.episode() as found, lab.started(COMMANDS["lerobot-rollout"]) as press:
        press("", "recording started")
        wait_for_policy()
        press(" ", "Smooth handover")
        press("\t", "Entering correction mode")
        lab.wait_until_coupled()
        time.sleep(2.5)
        press("\t", "Correction 1 saved")
        press(" ", "Resuming autonomous mode")
        wait_for_policy()
        press(ESCAPE)
    (episode,) = found
    (taken,) = [r.tick for r in episode.record.requests if r.command["op"] == "teleoperate"]
    at = np.searchsorted(episode["tick"], taken)
    leader, follower = episode.column("q", "leader"), episode.column("q", "follower")
    assert np.abs(leader[at] - follower[at]).max() < 0.03
    assert np.ptp(follower[at : at + 10], axis=0).max() < 0.005
    corrections = lab.dataset("datasets/corrections")
    assert np.all(corrections["intervention"])
    assert np.ptp(joints(corrections, "observation.state")[:, 0]) > 0.1


def test_a_recording_is_resumed_with_a_task_in_inner_quotes(lab, recorded):
    lab.go_home()
    shutil.copytree(lab.folder / "datasets/cube", lab.folder / "datasets/resumed")
    command = COMMANDS["lerobot-record"].replace("datasets/cube", "datasets/resumed")
    command = command.replace('"Pick up the cube"', """'"Würfel: bin #2"'""")
    lab.run(f"{command} --resume=true --dataset.num_episodes=1 --dataset.episode_time_s=1")
    resumed = lab.dataset("datasets/resumed")
    assert resumed["tasks"] == ["Pick up the cube", "Würfel: bin #2"]
    assert set(resumed["episode_index"]) == {0, 1}


def test_a_fault_ends_the_recording(lab):
    lab.go_home()
    command = COMMANDS["lerobot-record"].replace("datasets/cube", "datasets/faulted")
    with lab.started(command, status=1):
        lab.wait_until_coupled()
        time.sleep(1.0)
        stall(lab.daemon, 1.0)
    assert "ControlError: missed_ticks" in lab.printed


def test_converted_episodes_have_the_features_of_recorded_ones(lab, recorded):
    lab.go_home()
    for path in (lab.folder / "demos").glob("*.mcap"):
        path.unlink()
    robot, leader = lab.robot, lab.robot.group("leader")
    robot.teleoperate("leader", "follower")
    lab.wait_until_coupled()
    start, ends = leader.state().pose, []
    for task, shift, success in [("left", 0.1, True), ("failed", 0, False), ("right", -0.1, None)]:
        robot.start_episode(task)
        for _ in range(45):
            leader.drag(Pose(position=[0, shift, 0]) @ start)
            time.sleep(1 / 30)
        robot.end_episode(success=success)
        ends.append(robot.state().group("follower").q)
    robot.start_episode("discarded")
    robot.discard_episode()
    robot.release()

    assert "no images" in lab.run(COMMANDS["controlsvc-to-lerobot"])
    converted = lab.dataset("datasets/converted")
    assert converted["tasks"] == ["left", "right"]
    del (features := dict(recorded["features"]))["observation.images.top"]
    assert converted["features"] == features
    assert (converted["robot"], converted["fps"]) == (recorded["robot"], recorded["fps"])
    last = np.searchsorted(converted["episode_index"], [1, 2]) - 1
    for feature in ("action", "observation.state"):
        assert joints(converted, feature)[last] == pytest.approx(np.array(ends[::2]), abs=0.03)
    assert "exists" in lab.run(COMMANDS["controlsvc-to-lerobot"], status=2)
