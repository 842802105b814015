"""Finds the mesh files that a robot's description names."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from controlsvc.config.files import read_toml
from controlsvc.errors import RobotFileError

MAX_MESH_BYTES = 100 << 20
MESH_SUFFIXES = (".stl", ".dae", ".obj", ".ply", ".glb")


class MeshPaths:
    """Looks in `folders`, at and above the URDF if that is on this machine, and where ROS does.

    `source` is the path of the robot file, or of a bare URDF.
    """

    def __init__(self, source: str, folders: Sequence[Path] = ()) -> None:
        urdf = Path(source)
        if urdf.suffix == ".toml":
            with suppress(RobotFileError, ValueError):
                named = read_toml(urdf).get("urdf", "robot.urdf")
                urdf = urdf.parent / str(named)
        self._roots = [*folders, *urdf.resolve().parents]
        for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
            entries = os.environ.get(variable, "").split(os.pathsep)
            self._roots += (Path(entry, below) for entry in entries if entry)

    def find(self, name: str) -> Path | None:
        if not name.lower().endswith(MESH_SUFFIXES):
            return None
        relative = name.removeprefix("package://").removeprefix("file://")
        # A package's folder often has another name than the package.
        tails = (
            [relative, relative.partition("/")[2]] if name.startswith("package:") else [relative]
        )
        for path in (root / tail for root in self._roots for tail in tails):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= MAX_MESH_BYTES:
                    return path
        return None
