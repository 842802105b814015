"""A five-bar as release 0.5.0 stored it, and its geometry by hand."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.closed_chains.truth import tool_position
from controlsvc.config.files import update_robot_file
from controlsvc.robot import load_robot

SAMPLE = Path(__file__).parents[1] / "samples/robot_loops_1"
IN_LINE = 0.927  # [rad] of both motors, with the rods in line


def copied(folder, changes=None):
    path = shutil.copytree(SAMPLE, folder / "five_bar") / "robot.toml"
    if changes:
        update_robot_file(path, changes)
    return path


def edited(folder, old, new, file="robot.toml"):
    path = copied(folder)
    text = (path.parent / file).read_text(encoding="utf-8")
    assert old in text
    (path.parent / file).write_text(text.replace(old, new), encoding="utf-8")
    return path


def five_bar():
    return load_robot(SAMPLE)


def sag(trial):
    """[m] of MuJoCo's tool below the line between its elbows: zero at the singularity."""
    tool, data = tool_position(trial), trial.plant.data
    left, right = (data.joint(f"passive{i}").xanchor for i in (1, 3))
    way = (right - left) / np.linalg.norm(right - left)
    return float(np.cross(way, tool - left)[0] * -np.sign(way[1]))
