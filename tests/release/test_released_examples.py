"""The examples as they were released, on today's code."""

import os
import pty
import re
import runpy
import subprocess
import sys

import pytest

from controlsvc import Client, testing
from tests.release.pins import releases_of
from tests.service.live import until


def every_version(examples):
    """(release, name, value) for each of a dict's examples, in each release that changed it."""
    return [
        pytest.param(release, name, value, id=f"{release}-{name}")
        for name, value in examples.items()
        for release in releases_of(name)
    ]


@pytest.fixture
def run(released, monkeypatch, capsys):
    """Runs an example in this process, and returns what it printed."""

    def run(name, *arguments):
        monkeypatch.setenv("MPLBACKEND", "agg")
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(released / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("release", "name", "words"),
    every_version(
        {
            "wipe_table.py": "z = 0.42",
            "teach_and_replay.py": "Replayed 0.2",
            "policy.py": "",
            "bimanual.py": "0.450 m apart",
            "joint_stream.py": "Back within",
            "paths.py": "The square closed within 0.",
            "own_torque.py": "Lifted by",
            "elbow.py": "The elbow moved 9",
            "grasp.py": "Holding something 0.39",
            "obstacles.py": "would meet obstacle0",
            "pick_and_place.py": "Holding 20.0 mm",
            "insert_peg.py": "The peg is in",
            "teleoperate.py": "draw a circle: 75",
        }
    ),
)
def test_a_simulated_example_runs_without_a_fault(run, monkeypatch, name, words):
    endings = []

    class Watched(testing.Lockstep):
        def close(self):
            endings.append(self.controller.record["fault"]["count"].item())
            super().close()

    monkeypatch.setattr(testing, "Lockstep", Watched)
    assert words in run(name)
    assert endings == [0]


@pytest.mark.parametrize(
    ("release", "name", "expected"),
    every_version(
        {
            "mechanics/pendulum.py": [0],
            "mechanics/falling_stick.py": [0],
            "mechanics/spring_cart.py": [0],
            "mechanics/two_arms.py": [0.15, 0.2],
        }
    ),
)
def test_a_mechanics_example_gives_its_result(run, tmp_path, name, expected):
    printed = run(name, tmp_path / "plot.png").splitlines()[0]
    figures = map(float, re.findall(r"\d[\d.e+-]*\d", printed))
    assert list(figures) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("release", releases_of("client.py"), ids=str)
def test_the_clients_example_moves_a_daemons_arm(run, daemon):
    assert "Back within 0." in run("client.py", daemon.endpoint)


@pytest.mark.parametrize("release", releases_of("raw_zeromq.py"), ids=str)
def test_the_plain_zeromq_example_moves_a_daemons_arm(released, daemon):
    command = [sys.executable, released / "examples/raw_zeromq.py", daemon.endpoint]
    assert "move_to: arrived" in subprocess.check_output(command, text=True, timeout=60)


@pytest.mark.parametrize("release", releases_of("jog.py"), ids=str)
def test_a_key_jogs_a_daemons_arm(released, daemon):
    ours, theirs = pty.openpty()
    command = [sys.executable, released / "examples/jog.py", daemon.endpoint]
    with (
        Client(daemon.endpoint) as arm,
        subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as jog,
    ):
        try:
            assert b"Hold a key" in jog.stdout.readline()
            goal = arm.state().pose.position[1] + 0.005
            until(lambda: os.write(ours, b"a") and arm.state().pose.position[1] > goal, "a jog")
            os.write(ours, b"q")
            assert jog.wait(30) == 0
        finally:
            jog.kill()
    os.close(ours)
    os.close(theirs)
