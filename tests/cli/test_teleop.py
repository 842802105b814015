"""`controlsvc teleop` in a terminal, with real processes, and the steps of docs/teleoperate.md."""

import fcntl
import json
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import sys
import termios
from contextlib import contextmanager

import numpy as np
import pytest

from controlsvc import Client
from controlsvc.config.files import update_robot_file
from controlsvc.records import list_episodes, load_record
from tests.cli.shell import controlsvc
from tests.service.live import ROOT, running, until

COMMAND = sys.executable, "-m", "controlsvc"


class Terminal:
    """A command as a shell's foreground job."""

    def __init__(self, *arguments):
        self.ours, self.theirs = pty.openpty()
        self.settings, self.unread = termios.tcgetattr(self.theirs), ""
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs),
            env=os.environ | {"TERM": "xterm", "COLUMNS": "300"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )

    def read(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.unread += os.read(self.ours, 65_536).decode(errors="replace")
        return self.unread

    def expect(self, words):
        def shown():
            ended = self.process.poll() is not None
            assert words in self.read() or not ended, f"It ended before {words!r}."
            return words in self.unread

        try:
            until(shown, f"{words!r}", timeout=300)
        except AssertionError as failure:
            pytest.fail(f"{failure} The terminal ends with: {self.unread[-2000:]}")
        self.unread = self.unread.partition(words)[2]

    def press(self, key, then):
        os.write(self.ours, key.encode())
        self.expect(then)

    def quit(self, key):
        self.press(key, "The drives are off.")
        assert self.process.wait(30) == 0, self.read()
        assert termios.tcgetattr(self.theirs) == self.settings


@contextmanager
def in_terminal(*arguments):
    terminal = Terminal(*arguments)
    try:
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        for descriptor in filter(None, (terminal.ours, terminal.theirs)):
            os.close(descriptor)


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """Commands run in a folder whose robot.toml puts up with a busy machine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("CONTROLSVC_ENDPOINT", endpoint := f"ipc://{tmp_path}/daemon")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        monkeypatch.delenv(name, raising=False)
    patient(shutil.copy(ROOT / "robots/yam_teleop/robot.toml", tmp_path))
    return endpoint


def patient(path):
    changes = {("limits", "max_stall_s"): 0.5}
    changes["limits", "max_unanswered"] = 100  # `emulate` waits its turn, as no real drive does
    for group in "leader", "follower":
        changes["groups", group, "buses", "arm", "timeout_s"] = 2.0
    update_robot_file(path, changes)


@contextmanager
def emulated_buses():
    command = [*COMMAND, "emulate", "robot.toml", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as emulator:
        try:
            buses = json.loads(emulator.stdout.readline())["buses"]
            yield [f"--bus={name}={device}" for name, device in buses.items()]
        finally:
            emulator.terminate()


def test_the_pages_commands_lead_to_an_episode(endpoint):
    page = (ROOT / "docs/teleoperate.md").read_text("utf-8").partition("\n## 6")[0]
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    simulated, real, recording, listing, plotting = (shlex.split(line)[1:] for line in lines)
    with in_terminal(*simulated) as terminal:
        terminal.expect("Drag the leader at http://127.0.0.1:")
        terminal.expect("coupled")
        terminal.press("q", "Let go of the leader")
        terminal.quit(" ")
    assert recording[: len(real)] == real  # so one run does for both
    with emulated_buses() as buses, in_terminal(*recording, *buses) as terminal:
        terminal.expect("coupled")
        terminal.press("e", "recording episode 1")
        terminal.press("m", "Mark 1")
        terminal.press("s", "a success")
        terminal.quit("\x03")
    (episode,) = list_episodes("demos")
    assert (episode.task, episode.success) == ("put the cube in the bowl", True)
    assert "put the cube in the bowl" in controlsvc(*listing).words
    controlsvc(*plotting)
    assert os.path.getsize("episode_000001.png") > 10_000


def test_a_dead_terminal_parks_the_arms_and_switches_them_off(endpoint):
    with in_terminal("teleop", "robot.toml", "--no-view", "--record=run.mcap") as terminal:
        terminal.expect("coupled")
        os.close(terminal.ours)
        terminal.ours = None
        assert terminal.process.wait(60) == 0
    record = load_record("run.mcap", ["q", "sample_powered"])
    powered = record["sample_powered"].any(axis=1)
    assert not powered[-1]
    assert np.abs(record["q"]).max() > 1  # home
    assert np.abs(record["q"][powered][-1]).max() < 0.1  # rest


def test_it_joins_a_daemon_heeds_others_and_leaves_the_arms_holding(endpoint, tmp_path):
    with running(tmp_path, "robot.toml", "--endpoint", endpoint), Client(endpoint) as other:
        with in_terminal("teleop", "--no-view") as terminal:
            terminal.expect("coupled")
            other.take_control(force=True)
            terminal.expect("Press r")
            terminal.press("r", "under the control of")
            other.release()
            other.sleep(0.8)
            terminal.press("r", "coupled")
            termios.tcflow(terminal.theirs, termios.TCOOFF)  # as over a link that has stalled
            other.sleep(0.3)
            os.write(terminal.ours, b" ")
            until(lambda: other.state().stopped, "the stop")
        until(lambda: other.daemon().lease_holder is None, "the killed command's lease to lapse")

        command = [*COMMAND, "teleop", "--no-view", "--seconds=1.5"]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        assert result.stdout.splitlines()[-1].startswith("coupled")
        assert len(result.stdout.splitlines()) <= 2
        assert [own.mode for own in other.state().groups.values()] == ["hold", "hold"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("yam", "has no leader"),
        ("yam_bimanual", "Give --pair"),
        ("yam_teleop --feedback 2", "from 0 to 1"),
        ("yam_teleop --scale nan", "scale"),
        ("yam_teleop --seconds nan", "above 0"),
        ("yam_teleop --task x", "Add --episodes"),
        ("--driver hardware", "Name a ROBOT"),
    ],
)
def test_bad_options_are_refused_before_a_daemon_starts(arguments, said, monkeypatch):
    monkeypatch.setattr("controlsvc.cli.teleop.launch", None)
    monkeypatch.setattr("controlsvc.cli.teleop.on_signal", lambda _: None)
    assert said in controlsvc("teleop", *arguments.split(), status=2).words
