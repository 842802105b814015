"""What was kept of each release. README.md in its folder says how each file was made."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

SAMPLES = Path(__file__).parents[1] / "samples"


class Release(NamedTuple):
    version: str
    robot: str  # whose daemon gave the replies

    def __str__(self):
        return self.version

    @property
    def folder(self):
        return SAMPLES / f"release_{self.version}"

    @property
    def robot_source(self):
        """The file that was kept of its robot, or else the shipped name."""
        path = self.folder / "robot.toml"
        return path if path.exists() else self.robot

    def pinned(self, name):
        return json.loads((self.folder / f"{name}.json").read_text(encoding="utf-8"))

    def example(self, name):
        """Its source, or None if the release has none of that name."""
        with zipfile.ZipFile(self.folder / "programs.zip") as archive:
            path = zipfile.Path(archive, f"examples/{name}")
            return path.read_bytes() if path.exists() else None


RELEASES = FIRST, WITH_GROUPS, WITH_TASKS, WITH_LEADERS = (
    Release("0.1.0", "yam"),
    Release("0.2.0", "yam_bimanual"),
    Release("0.3.0", "yam_bimanual"),
    Release("0.4.0", "yam_led"),
)


def releases_of(example):
    """The releases that added or changed an example."""
    by_source = {release.example(example): release for release in reversed(RELEASES)}
    return [release for source, release in reversed(by_source.items()) if source]
