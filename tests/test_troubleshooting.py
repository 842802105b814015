"""The pages on commands, records and trouble keep up with the source."""

import ast
import re

from controlsvc.link.faults import FaultCode
from controlsvc.link.tick import MoveStatus
from controlsvc.records import load_record
from tests.manual import page
from tests.records.recording import recorded
from tests.sensors.files import WRIST, yam_file
from tests.service.live import ROOT

# The defaults of classes that are always raised with a code of their own.
NEVER_SEEN = {"error", "refused", "move_failed"}


def first_column(text):
    return set(re.findall(r"`([\w-]+)`", " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))))


def words(node):
    """The constant strings that an expression can give."""
    match node:
        case ast.Constant(str(text)):
            return {text}
        case ast.IfExp(_, body, orelse):
            return words(body) | words(orelse)
        case ast.Dict(_, values):
            return set().union(*map(words, values))
    return set()


def codes_in_source():
    codes = set()
    for path in (*ROOT.glob("controlsvc/**/*.py"), *ROOT.glob("drivers/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.keyword("code", value) | ast.Assign([ast.Name("code" | "_CODES")], value):
                    codes |= words(value)
    return codes - NEVER_SEEN


def test_every_code_has_a_row_and_every_row_a_code():
    faults = {fault.name.lower() for fault in FaultCode} - {"none"}
    assert first_column(page("safety.md", "Faults")) == faults

    endings = {status.name.lower() for status in MoveStatus}
    endings -= {"none", "moving", "arrived", "contact"}
    listed = first_column(page("troubleshooting.md", "Codes")) | faults

    assert listed == codes_in_source() | faults | endings


def test_every_command_is_on_the_commands_page():
    for path in ROOT.glob("controlsvc/cli/[!_]*.py"):
        assert f"`{path.stem.replace('_', '-')}`" in page("reference/commands.md")


def test_the_records_page_lists_every_field_and_its_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with recorded("run.mcap", yam_file(tmp_path, WRIST + 'family = "ati"'), "emulated") as arm:
        arm.enable()
        arm.sleep(0.1)
    text = page("reference/records.md")
    fields = first_column(text.partition("| Fields |")[2].partition("\n## ")[0])
    assert fields == set(load_record("run.mcap").arrays)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.split()[-1] in ("hold", "disabled")
