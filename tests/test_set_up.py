"""tools/set-up on made-up machines, whose programs are stubs that note how they are called."""

import shutil
import subprocess

import pytest

from tests.service.live import ROOT

REAL = ["bash", "dirname", "env", "grep", "readlink", "ln", "touch", "rm", "mkdir", "cp"]
PYTHON = """
case "$*" in
*"< (3, 11)"*) exit {too_old};;
*"< (3, 10)"*) exit 0;;
*version_info*) echo 3.12;;
*ensurepip*) [ -e "$MACHINE/bin/python3.12-venv" ];;
*ruckig*) exit 1;;
*OSMesa*) [ -e "$MACHINE/bin/libosmesa6" ];;
*executable_path*) echo "$MACHINE/offered/chromium";;
"-m venv"*) [ "$3" != --clear ] || rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python;;
-m*) echo "$*" >>"$MACHINE/log";;
esac
"""
APT_GET = """
echo "apt-get $*" >>"$MACHINE/log"
for word; do [ ! -e "$MACHINE/offered/$word" ] || cp "$MACHINE/offered/$word" "$MACHINE/bin"; done
[[ $* != *gcc* ]] || cp "$MACHINE/bin/gcc" "$MACHINE/bin/cc"
[[ $* != *systemd* ]] || cp "$MACHINE/bin/systemd" "$MACHINE/bin/systemd-analyze"
"""


class Machine:
    """A fresh Debian, as root, until a test changes it."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("bin", "offered", "project/tools"):
            (folder / name).mkdir(parents=True)
        for name in ("log", "project/pyproject.toml", "project/constraints.txt"):
            (folder / name).touch()
        shutil.copy(ROOT / "tools/set-up", folder / "project/tools")
        for name in REAL:
            (folder / "bin" / name).symlink_to(shutil.which(name))
        for name in ("make", "gcc", "systemd", "chromium", "python3.12-venv", "libosmesa6"):
            self.stub(f"offered/{name}")
        self.stub("offered/python3", PYTHON.format(too_old=0))
        self.stub("bin/id", "echo 0")
        self.stub("bin/uname", '[ "$1" = -s ] && echo Linux || echo x86_64')
        self.stub("bin/apt-get", APT_GET)
        self.stub("bin/apt-cache", 'echo "Package: $2"')

    def stub(self, name, body=""):
        (self.folder / name).write_text(f"#!{shutil.which('bash')}\n{body}\n")
        (self.folder / name).chmod(0o755)

    def set_up(self, *arguments, status=0):
        """What it ran that changes the machine; or, if it should fail, what it said."""
        env = {"PATH": str(self.folder / "bin"), "MACHINE": str(self.folder)}
        command = [self.folder / "project/tools/set-up", *arguments]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=30)
        assert result.returncode == status, result.stderr
        ran = (self.folder / "log").read_text()
        (self.folder / "log").write_text("")
        return result.stderr if status else ran

    @property
    def browser(self):
        return (self.folder / "project/.venv/bin/chromium").resolve().relative_to(self.folder)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "a machine")


def test_a_fresh_debian_gets_everything_once(machine):
    ran = machine.set_up()
    for wanted in ("python3.12-venv", "make", "gcc", "systemd", "chromium", "--editable .[dev]"):
        assert wanted in ran
    assert "libosmesa6" in ran
    assert str(machine.browser) == "bin/chromium"
    assert machine.set_up() == ""


def test_the_demo_installs_nothing_that_only_tests_need(machine):
    ran = machine.set_up("base")
    assert ran.endswith("--editable .\n")
    assert not any(word in ran for word in ("gcc", "systemd", "chromium"))


def test_the_demo_takes_python_3_10_and_the_tests_then_replace_it(machine):
    machine.stub("bin/python3", PYTHON.format(too_old=1))
    machine.stub("offered/python3.11", PYTHON.format(too_old=0))
    assert "python3.11" not in machine.set_up("base")
    assert machine.set_up("base") == ""
    assert "python3.11" in machine.set_up("dev")
    installed = machine.folder / "project/.venv/bin/python"
    assert installed.read_text() == (machine.folder / "offered/python3.11").read_text()
    assert machine.set_up("base") == ""


def test_ubuntu_gets_a_newer_python_and_no_snap(machine):
    machine.stub("bin/python3", PYTHON.format(too_old=1))
    machine.stub("offered/python3.11", PYTHON.format(too_old=0))
    machine.stub("bin/chromium-browser", "# runs /snap/bin/chromium")
    machine.stub("bin/apt-cache", '[ "$2" = chromium ] || echo "Package: $2"')
    ran = machine.set_up()
    assert "python3.11" in ran
    assert [line for line in ran.splitlines() if "chromium" in line] == [
        "-m playwright install --with-deps --no-shell chromium"
    ]
    assert str(machine.browser) == "offered/chromium"
    assert machine.set_up() == ""


def test_an_arm_computer_gets_what_ruckig_is_built_with(machine):
    machine.stub("bin/uname", '[ "$1" = -s ] && echo Linux || echo aarch64')
    assert "g++ make python3.12-dev" in machine.set_up("base")


def test_a_user_goes_through_sudo_or_is_told_the_command(machine):
    machine.stub("bin/id", "echo 1000")
    machine.stub("bin/python3", PYTHON.format(too_old=0))
    assert "apt-get install python3.12-venv make gcc" in machine.set_up(status=1)
    machine.stub("bin/sudo", 'echo -n "sudo " >>"$MACHINE/log"; "$@"')
    ran = machine.set_up().splitlines()
    assert [line.split()[0] for line in ran] == ["sudo", "sudo", "-m"]


def test_without_apt_it_lists_all_that_is_lacking(machine):
    (machine.folder / "bin/apt-get").unlink()
    assert "Python 3.11 or later" in machine.set_up(status=1)
    machine.stub("bin/python3", PYTHON.format(too_old=0))
    said = machine.set_up(status=1)
    assert all(word in said for word in ("venv", "C compiler", "systemd-analyze", "Chromium"))
    assert "apt" not in said
