import re
from pathlib import Path

import msgspec
import pytest

from controlsvc.config.control import ControlSettings, LimitSettings
from controlsvc.runtime.reactions import REACTIONS
from controlsvc.testing import Lockstep
from tests.manual import programs

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("integrations/*/*.md")]),
]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    linked = {PAGES[0]}
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)
            linked.add(target)
    assert linked >= set(PAGES)


@pytest.mark.parametrize(
    ("page", "table"), [("reference/robot-file", ControlSettings), ("safety", LimitSettings)]
)
def test_every_key_is_explained(page, table):
    for field in msgspec.structs.fields(table):
        assert re.search(rf"^\|.*`{field.name}[`.]", text(f"docs/{page}.md"), re.MULTILINE)


def test_every_faults_reaction_is_explained():
    assert [f for f in REACTIONS if f"`{f.name.lower()}`" not in text("docs/safety.md")] == []


def test_the_manual_is_short():
    assert sum(len(text(page).split()) for page in [PAGES[0], *ROOT.glob("docs/**/*.md")]) < 32_000


def test_every_page_that_the_source_names_exists():
    folders = ["benchmarks", "controlsvc", "deploy", "drivers", "examples", "robots", "tools"]
    named = {
        name
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix in ("", ".py", ".sh", ".toml")
        for name in re.findall(r"\bdocs/[\w/-]+\.md", text(path))
    }
    assert len(named) > 10
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readmes_program_lifts_both_tools(monkeypatch):
    robot, at_home = Lockstep("yam_bimanual"), Lockstep("yam_bimanual")
    monkeypatch.setattr("controlsvc.Client", lambda: robot)
    exec(programs("../README.md")[0], {})
    at_home.enable()
    start, end = at_home.move_home(), robot.state()
    for side in "left", "right":
        rise = end.group(side).pose.position - start.group(side).pose.position
        assert rise == pytest.approx([0, 0, 0.1], abs=0.002)


def test_the_first_test_moves_the_tool():
    names = {}
    exec(programs("start.md")[0], names)
    start, end = (arm.state().pose.position[2] for arm in (Lockstep("panda"), names["arm"]))
    assert end - start == pytest.approx(-0.05, abs=0.002)


def test_the_page_on_teleoperation_couples_a_pair(capsys):
    exec(programs("teleoperate.md")[0], {})
    assert capsys.readouterr().out == "coupled\n"


def test_the_page_on_force_gives_gains_that_a_yam_carries():
    arm = Lockstep("yam")
    arm.enable()
    arm.move_home()
    exec(programs("force.md", "Make it soft")[0], {"arm": arm})
    assert arm.state().law == "full"


def test_no_install_command_looks_for_our_name_on_an_index():
    """It is on none, so such a command finds nothing, or a stranger's package."""
    sources = [
        path
        for folder in ("controlsvc", "drivers", "examples", "deploy", "tools", "integrations")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix in ("", ".py", ".sh", ".md")
    ]
    command = re.compile(r"\b(?:pip[x3]? install|uv (?:add|tool install)|poetry add)\b([^`#\n]*)")
    by_name = re.compile(r"""(?<![\w/.$-])(lerobot\S*)?controlsvc(?![\w/-]|(\[.*?\])? @ git\+)""")
    assert by_name.search(" 'controlsvc[view]'")
    assert not by_name.search(" 'controlsvc[view] @ git+https://example.org/controlsvc.git'")
    found = [(path.name, rest) for path in PAGES + sources for rest in command.findall(text(path))]
    assert len(found) > 10
    assert [(name, rest) for name, rest in found if by_name.search(rest)] == []
