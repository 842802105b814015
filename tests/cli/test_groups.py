"""The shell commands, against a real daemon with two arms."""

import json

import numpy as np
import pytest

from controlsvc import Client
from tests.cli.shell import controlsvc
from tests.service.live import running, take_home


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory.mktemp("daemon"), "yam_bimanual", "--driver=emulated") as daemon:
        yield daemon


@pytest.fixture(autouse=True)
def robot(daemon, monkeypatch):
    """A client that watches two arms which hold at home, and which nobody controls."""
    monkeypatch.setenv("CONTROLSVC_ENDPOINT", daemon.endpoint)
    monkeypatch.setenv("COLUMNS", "80")
    with Client(daemon.endpoint) as robot:
        take_home(robot)
        robot.release()
        yield robot


def places(robot):
    return np.array([own.pose.position for own in robot.state().groups.values()])


def test_json_tells_of_an_added_task(robot):
    task = robot.group("left").add_task("left_link3")
    (told,) = controlsvc("status", "--json").json["tasks"].values()
    assert told["pose"]["position"] == pytest.approx(task.state().pose.position, abs=0.003)
    task.remove()


def test_a_move_and_home_take_one_group_or_all(robot):
    start, home = places(robot), np.array(robot.describe().home)
    moved = controlsvc("move", "--by", 0, 0, -0.03, "--group", "right", "--json").json
    assert places(robot) - start == pytest.approx(np.array([[0, 0, 0], [0, 0, -0.03]]), abs=0.003)
    assert moved["pose"]["position"] == pytest.approx(places(robot)[1], abs=0.002)
    goal = start[0] + [0.02, 0, 0]
    controlsvc("move", "--to", *goal, "--group", "left")
    assert places(robot)[0] == pytest.approx(goal, abs=0.003)

    words = controlsvc("move", "--joints", *(home + 0.1)).words
    assert "The tool of left is at" in words
    assert "The tool of right is at" in words
    controlsvc("home", "--group=right")
    assert robot.state().q - home == pytest.approx([0.1] * 6 + [0] * 6, abs=0.02)
    controlsvc("move", "--joints", *(home[6:] - 0.1), "--group=right")
    assert robot.state().q - home == pytest.approx([0.1] * 6 + [-0.1] * 6, abs=0.02)
    controlsvc("home")
    assert robot.state().q == pytest.approx(home, abs=0.02)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("move --by 0 0 0.01 --take-over", ("missing_group", "'left', 'right'", "--group")),
        ("move --to 0.3 0 0.3 --group lfet --take-over", ("unknown_group", "left")),
        ("home --group= --take-over", ("unknown_group", "left", "right")),
        ("status --group Right", ("unknown_group", "right")),
        ("watch --group third --count 1", ("unknown_group", "left", "right")),
    ],
)
def test_a_missing_or_misspelt_group_is_refused_before_control_is_taken(robot, command, words):
    robot.take_control()
    error = controlsvc(*command.split(), status=2).err
    assert all(word in error for word in words), error
    robot.move_home()  # raises if the lease was taken


def test_status_and_watch_show_every_group_or_one(robot):
    state = controlsvc("status", "--json").json
    assert state["robot"]["groups"] == list(state["groups"]) == ["left", "right"]
    assert state["groups"]["right"]["pose"]["position"] == pytest.approx(
        places(robot)[1], abs=0.002
    )
    for command in ["status"], ["watch", "--count=1"]:
        both, right = controlsvc(*command).out, controlsvc(*command, "--group=right").out
        lines = [line.split() for line in both.splitlines() if line.strip()]
        assert set(robot.describe().joint_names) <= {line[0] for line in lines}
        tools = np.array([line[1:4] for line in lines if line[0] == "Tool"], dtype=float)
        assert tools == pytest.approx(places(robot), abs=0.002)
        assert both.count("Gripper") == both.count("Bus") == 2
        assert "…" not in both
        assert "(right)" in right
        assert "left_joint" not in right
        own = json.loads(controlsvc(*command, "--group=right", "--json").out)
        assert own["q"] == pytest.approx(robot.state().q[6:], abs=0.01)
