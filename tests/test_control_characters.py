"""Whatever a name holds, it opens and stays itself, and reaches logs and terminals as text."""

import logging
import os
import shutil
import unicodedata
import warnings

import pytest

from controlsvc import errors
from controlsvc.cli._output import console
from controlsvc.link.faults import FaultCode, explain
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.service.log import logging_to_stderr
from controlsvc.testing import Lockstep
from tests.cli.shell import controlsvc
from tests.records.recording import recorded

NAME = "j\x9b2J\r\t\x7f\x85\u202e\u2028\nFORGED"  # all that XML can carry
ESCAPES = "\x1b]0;title\x07\x1b[2J\x00\x08"


def assert_is_text(text):
    acting = [c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Cs") and c != "\n"]
    assert not acting, text
    assert "\nFORGED" not in text


@pytest.fixture(params=["yam", "open_manipulator_x"])
def robot(request, tmp_path):
    """The file of a shipped robot whose second joint is called NAME."""
    folder = shutil.copytree(shipped_robots()[request.param].parent, tmp_path / "arm")
    in_xml = "".join(f"&#{ord(c)};" for c in NAME)
    in_toml = "".join(f"\\u{ord(c):04x}" for c in NAME)
    urdf, file = folder / "robot.urdf", folder / "robot.toml"
    urdf.write_text(urdf.read_text().replace('"joint2"', f'"{in_xml}"'))
    file.write_text(file.read_text().replace("joints.joint2", f'joints."{in_toml}"'))
    return file


def test_the_name_stays_itself_in_data_and_is_spelt_out_in_messages(robot):
    with Lockstep(robot) as arm:
        assert arm.describe().joint_names[1] == NAME
        arm.enable()
        beyond = arm.state().q
        beyond[1] = 100
        with pytest.raises(errors.Refused, match=r"j\\x9b2J\\r") as caught:
            arm.move_joints(beyond)
        assert_is_text(str(caught.value))
        for fault in list(FaultCode)[1:]:
            assert_is_text(" ".join(explain(fault, 1, 1.0, 1.0, arm.robot, arm.driver.open())))


def test_commands_print_it_as_text(robot):
    for command in (["inspect"], ["check", "--driver=none"], ["inspect", "--json"]):
        result = controlsvc(*command, robot)
        assert_is_text(result.out + result.err)
    assert result.json["joints"][1]["name"] == NAME


def test_no_line_of_an_error_passes_for_another(monkeypatch):
    def refuse(*_, **__):
        raise errors.DriverError(f"{NAME} is silent.")

    monkeypatch.setattr("controlsvc.cli.inspect.load_robot", refuse)
    assert_is_text(controlsvc("inspect", "yam", status=5).err)


def test_init_writes_a_file_that_opens(robot, tmp_path):
    file = tmp_path / "new.toml"
    result = controlsvc("init", robot.with_suffix(".urdf"), "--tool=tool", "-o", file)
    assert_is_text(result.out + result.err)
    assert load_robot(file).joint_names[1] == NAME


def test_a_records_names_are_drawn_as_text(robot, tmp_path):
    with recorded(tmp_path / "run.mcap", robot) as arm:
        arm.step(5)
    with warnings.catch_warnings(action="error"):  # matplotlib quotes a glyph that it lacks
        controlsvc("plot", tmp_path / "run.mcap", "-o", tmp_path / "run.svg")
    assert_is_text((tmp_path / "run.svg").read_text())


@pytest.mark.parametrize("kind", [errors.DriverError, errors.ModelError, errors.Refused])
def test_any_errors_message_is_text(kind):
    error = kind(f"é {ESCAPES}\udc80")
    assert str(error) == error.message == r"é \x1b]0;title\x07\x1b[2J\x00\x08\udc80"


def test_whatever_a_command_prints_is_text(capsys):
    console.print(f"é {ESCAPES}")
    assert_is_text(capsys.readouterr().out)


@pytest.mark.parametrize("journal", [False, True])
def test_whatever_is_logged_is_text_and_passes_for_no_other_entry(capfd, monkeypatch, journal):
    if journal:
        stream = os.fstat(2)
        monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}")
    with logging_to_stderr(quiet=False):
        logging.getLogger("controlsvc.any").warning("%s", ESCAPES + NAME)
    logged = capfd.readouterr().err
    assert_is_text(logged.replace("<4>", ""))
    assert r"\x1b[2J" in logged
