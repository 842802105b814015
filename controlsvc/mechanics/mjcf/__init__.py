"""Reads MJCF, MuJoCo's format, into a `Description`, by way of MuJoCo's own compiler."""

import json
import os
import shlex
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from controlsvc.errors import ModelError
from controlsvc.mechanics.description import Description

FREE_JOINT = "It is a free joint, and the arm's base must be fixed. Remove it."
"""The refusal that a free joint carries, and that `FloatingBase` knows it by."""
CROOKED_TIE = (
    "Only one <equality> may tie it to another joint, and by a straight line: the last three of "
    "polycoef must be zero. Change that, or name a tool before it."
)
"""The refusal that holds only where the joint's leader moves too."""


def read_mjcf(path: Path, text: str) -> Description:
    """The robot in `text`, which is the file at `path`; or ModelError.

    Its meshes are named from the file's folder.
    """
    try:
        import mujoco
    except ModuleNotFoundError as error:
        if error.name != "mujoco":
            raise
        raise ModelError(
            f"This is MJCF, and reading it needs MuJoCo. Install it: {_install_command()}",
            code="missing_extra",
        ) from None
    from controlsvc.mechanics.mjcf.bodies import describe

    # MuJoCo reads only UTF-8, and only under a name that ends in .xml.
    alias = f"{os.path.abspath(path)}.utf-8.xml"
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # its own writes a log file where we stand
    try:
        spec = mujoco.MjSpec.from_file(alias, include={alias: text.encode()})
        return describe(spec, spec.compile(), path.resolve().parent)
    except UnicodeError:
        raise ModelError(
            "A name in this MJCF's path, or in a file that it includes, is not UTF-8. "
            "Rename it, or save that file as UTF-8."
        ) from None
    except (ValueError, mujoco.FatalError) as error:
        raise _refusal(str(error).replace(alias, path.name)) from None
    finally:
        mujoco.set_mju_user_warning(handler)


def _refusal(message: str) -> ModelError:
    reason = "; ".join(filter(None, (line.strip(" .:") for line in message.splitlines())))
    remedy = "Correct that, in this file or one that it includes."
    if "Error opening file" in reason:
        remedy = (
            "Put that file there, or correct its path, which starts at this file's folder; "
            "a mesh's starts at <compiler meshdir>."
        )
    elif "XML_ERROR" in reason:
        remedy = "Make it valid XML. A file that it includes must be UTF-8."
    return ModelError(f"MuJoCo cannot load this MJCF: {reason[:600]}. {remedy}")


def _install_command() -> str:
    """By the folder that controlsvc was installed from, if that is still there."""
    wanted = ["mujoco"]
    for installed in metadata.distributions(name="controlsvc"):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        folder = unquote(origin.get("url", "").removeprefix("file://"))
        if os.path.isdir(folder):
            wanted = ["-e"] * origin.get("dir_info", {}).get("editable", 0) + [f"{folder}[mujoco]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
