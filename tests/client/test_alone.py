"""A machine that only commands has numpy, pyzmq and msgspec, and no other package."""

import subprocess
import sys
from importlib.metadata import distribution

from tests.service.live import ROOT, running

PROGRAM = """
import sys
from importlib.util import find_spec
sys.path.append(sys.argv[1])
assert not any(map(find_spec, ["numba", "scipy", "bs4", "typing_extensions"]))

from controlsvc import Client, ControlError, Pose
from controlsvc.shapes import Sphere

with Client(sys.argv[2]) as arm:
    arm.enable()
    arm.set_obstacles([Sphere(center=[2, 2, 2], radius=0.1)])
    start = arm.state().pose
    arm.move_to(Pose(position=[0, 0, 0.03]), relative_to="base")
    print(round(arm.state().pose.distance_to(start), 2), len(arm.describe().joint_names))
    try:
        arm.group("left")
    except ControlError as error:
        print(error.code)
"""


def test_a_client_with_three_packages_moves_the_arm(tmp_path):
    packages = tmp_path / "packages"
    packages.mkdir()
    (packages / "controlsvc").symlink_to(ROOT / "controlsvc")
    for package in map(distribution, ["numpy", "pyzmq", "msgspec"]):
        for folder in {file.parts[0] for file in package.files} - {".."}:
            (packages / folder).symlink_to(package.locate_file(folder))
    with running(tmp_path, "panda") as daemon:
        command = [sys.executable, "-I", "-S", "-c", PROGRAM, packages, daemon.endpoint]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stdout.split() == ["0.03", "7", "unknown_group"], result.stderr
