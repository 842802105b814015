"""examples/acme, as someone else's package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "acme"


def test_the_example_package_installs_and_passes_both_contracts(tmp_path):
    source, site, tests = (tmp_path / name for name in ("source", "site", "tests"))
    shutil.copytree(EXAMPLE, source)
    tests.mkdir()
    for path in source.glob("test_*.py"):  # apart as well, so that only what is installed is found
        shutil.copy(path, tests)

    def run(*arguments):
        command, env = [sys.executable, "-m", *arguments], os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(command, capture_output=True, text=True, cwd=tests, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", f"-t{site}", source)
    report = run("pytest", "-v", "-p", "no:cacheprovider")
    assert len(re.findall(r"TestAcme::.* PASSED", report)) > 40
    assert len(re.findall(r"TestAcmeSim::.* PASSED", report)) > 8
