"""A task's rows: which frames, which of their axes, and how far they are from a goal."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from controlsvc.errors import InvalidInput, shown
from controlsvc.mechanics.arguments import as_amount
from controlsvc.mechanics.vectors import quaternion_to_matrix, rotation_between
from controlsvc.names import AXES
from controlsvc.pose import Array, Pose

Axes: TypeAlias = str | Sequence[str] | None
"""Some of AXES, as a list or as one string with spaces between. None is all six."""

Frames: TypeAlias = str | Sequence[str | None] | None
"""A link's name, None for the tool, or a list of those, whose rows are then stacked."""


def frame_list(frames: Frames) -> list[str | None]:
    names = [frames] if isinstance(frames, str) or not isinstance(frames, Iterable) else [*frames]
    if not names:
        raise InvalidInput("frame is an empty list. Name a frame, or leave it out for the tool.")
    return names


def task_rows(axes: Axes, frame_count: int = 1) -> list[int]:
    """The rows that `axes` picks, in the order given, from six to a frame."""
    given = AXES if axes is None else axes.split() if isinstance(axes, str) else axes
    names = list(given) if isinstance(given, Iterable) else []
    if not names or any(name not in AXES for name in names) or len(set(names)) < len(names):
        raise InvalidInput(f"axes must be some of {' '.join(AXES)}, each once, not {shown(axes)}.")
    return [6 * frame + AXES.index(name) for frame in range(frame_count) for name in names]


def row_scales(length_scale: float, frame_count: int = 1) -> Array:
    """Factors that make the rows of twists alike: `length_scale` [m] counts as much as 1 rad."""
    per_metre = 1 / as_amount("length_scale", length_scale)
    return np.array([per_metre, per_metre, per_metre, 1.0, 1.0, 1.0] * frame_count)


def pose_error(start: Pose, goal: Pose) -> Array:
    """(6,): the displacement [m] and the rotation vector [rad], in world axes, to the goal."""
    turn = rotation_between(*(quaternion_to_matrix(tuple(p.quat_xyzw)) for p in (start, goal)))
    return np.concatenate([goal.position - start.position, turn])
