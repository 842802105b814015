"""A robot file within its size limit costs little, and ends in a clear error or a robot."""

import pytest
import tomli

from controlsvc.config import files
from controlsvc.errors import RobotFileError
from controlsvc.robot import load_robot

HUGE = ["0x" + "f" * 9000, "0o" + "7" * 9000, "0b" + "1" * 30_000, "9" * 9000, "-" + "9" * 400]
PARTS = ["a", '"a"', '"é!"', "'#'", '"a.b"', r'"\""', '""', "'\"'", "\t1 "]


@pytest.mark.parametrize("number", HUGE, ids=lambda number: number[:4])
@pytest.mark.parametrize(
    "line", ["rate_hz = {}", "format = {}", "home = [0, {}]", "typo = {}", "a.b = [{{c = {}}}]"]
)
def test_a_huge_number_is_named_as_such(line, number):
    with pytest.raises(RobotFileError, match="over 64 bits") as caught:
        files.parse_settings("robot.toml", line.format(number))
    assert len(caught.value.message) < 200


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    "line", ["{} = 1", "[{}]", "[[{}]]", "x = {{{} = 1}}", 'x = ["""a"""", {{y = "#", {} = 1}}]']
)
def test_a_long_dotted_key_never_reaches_the_parser(line, part, monkeypatch):
    assert tomli.loads(line.format(".".join([part] * 3)))
    monkeypatch.setattr(tomli, "loads", lambda _: pytest.fail("It would take gigabytes."))
    with pytest.raises(RobotFileError, match="more than 16 levels"):
        files.parse_settings("robot.toml", line.format(".".join([part] * 20_000)))


@pytest.mark.parametrize("quotes", ['"{}"', "'{}'", '"""\n{}"""', "'''\n{}'''", '"x" # {}'])
def test_dots_in_text_and_comments_are_no_key(quotes):
    text = f'format = 1\nname = "x"\nurdf = {quotes.format("a." * 80)}\n'
    assert files.parse_settings("robot.toml", text).urdf == tomli.loads(text)["urdf"]


@pytest.mark.parametrize(
    "piece", ['"', "'", '"\\', '"""\\', "a.", ". ", "[", "{a=", "1", "1.", " "]
)
def test_a_file_full_of_one_thing_is_refused_briefly(piece):
    with pytest.raises(RobotFileError) as caught:
        files.parse_settings("robot.toml", "a = " + piece * (files.MAX_FILE_BYTES // len(piece)))
    assert len(caught.value.message) < 600


def test_only_the_problems_that_are_shown_are_looked_into(sample, monkeypatch):
    searches = []
    monkeypatch.setattr(
        "controlsvc.loading.problems.choices", lambda name, _: searches.append(name)
    )
    with sample.open("a") as file:
        file.writelines(f"[links.l{number}]\n" for number in range(10_000))
    with pytest.raises(RobotFileError, match="More follow"):
        load_robot(sample)
    assert len(searches) < 10
