"""Loads the meshes that a URDF names, to draw them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trimesh

from controlsvc.loading.meshes import MeshPaths


class MeshFinder:
    """`source` is the path of the robot file, or of a bare URDF, on the daemon's machine."""

    def __init__(self, source: str, folders: Sequence[Path]) -> None:
        self.missing: list[str] = []
        self._paths = MeshPaths(source, folders)

    def load(self, name: str) -> list[trimesh.Trimesh]:
        """A mesh's parts, each with its own colour. Without any, `name` is added to `missing`."""
        parts = []
        if path := self._paths.find(name):
            with suppress(Exception):  # a mesh is only decoration, however its parser fails
                found = trimesh.load_scene(path).dump()
                parts = [part for part in found if isinstance(part, trimesh.Trimesh)]
        if not parts and name not in self.missing:
            self.missing.append(name)
        return parts
