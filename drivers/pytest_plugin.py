"""`pytest --hil ROBOT.toml`: the driver contract, on real hardware, in place of all other tests.

pytest loads this wherever controlsvc is installed, so it imports nothing more. Its types are
in quotes for pytest 6, which ROS 2 Humble has and which lacks them.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("controlsvc", "hardware in the loop")
    group.addoption(
        "--hil", metavar="ROBOT", help="Test the real arm of this robot file, read-only."
    )
    group.addoption(
        "--hil-bus", metavar="NAME=DEVICE", action="append", help="Use another device for a bus."
    )
    group.addoption(
        "--hil-motion",
        action="store_true",
        help="Also switch the arm on at rest, move its last joint 0.04 rad, and let it time out.",
    )


def pytest_configure(config: "pytest.Config") -> None:
    if config.getoption("hil"):
        config.args = [str(Path(__file__).parent / "contract" / "hil.py")]
        config.option.importmode = "importlib"
