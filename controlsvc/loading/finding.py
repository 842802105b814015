"""Where robot files and their URDFs are."""

import os
from importlib.resources import files
from pathlib import Path

from controlsvc.config.checking import Problem, file_error
from controlsvc.errors import RobotFileError, shown
from controlsvc.text import choices

URDF_SUFFIXES = (".urdf", ".xacro", ".xml", ".mjcf")


def shipped_robots() -> dict[str, Path]:
    """The robot file of each robot that comes with controlsvc, by name."""
    folder = Path(str(files("controlsvc_robots")))
    return {path.parent.name: path for path in sorted(folder.glob("*/robot.toml"))}


def find_robot(name_or_path: str | os.PathLike[str]) -> Path:
    text, shipped = os.fspath(name_or_path), shipped_robots()
    if text in shipped and (isinstance(name_or_path, str) or not os.path.exists(text)):
        return shipped[text]
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if text and os.path.isdir(path):
        if not os.path.isfile(path / "robot.toml"):
            raise RobotFileError(
                f"The folder {shown(text, 300)} has no robot.toml. "
                "Write one with: controlsvc init ARM.urdf"
            )
        return path / "robot.toml"
    if os.path.isfile(path):
        return path
    if os.sep in text or path.suffix:
        raise RobotFileError(f"There is no file {shown(text, 300)}. Check the path.")
    raise RobotFileError(
        f"There is no robot {shown(text)}. {choices(text, shipped)} "
        "Or give the path of a robot file, a URDF or an MJCF.",
        code="unknown_robot",
    )


def urdf_beside(path: Path, urdf: str) -> Path:
    found = beside(path, urdf)
    if not os.path.isfile(found):
        pattern = "*.xml" if found.suffix == ".xml" else "*.urdf"
        near = [other.name for other in sorted(path.resolve().parent.glob(pattern))]
        offer = f" {choices(found.name, near)}" if near else ""
        remedy = f"There is no such file. The path starts at the robot file's folder.{offer}"
        raise file_error(str(path), Problem("urdf", urdf, remedy))
    return found


def beside(path: Path, named: str) -> Path:
    """What the robot file at `path` means by the path `named`."""
    return path.resolve().parent / os.path.expanduser(named.replace("\\", "/"))
