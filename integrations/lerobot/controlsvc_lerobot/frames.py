"""An episode's ticks as the frames that recording through the plug-in would have given."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from controlsvc.errors import InvalidInput
from controlsvc.pose import Array
from controlsvc.records import Episode
from controlsvc_lerobot.naming import Group, Naming, Values

_LONGEST_HOLE_S = 0.1  # between two ticks


class ActionKind(str, Enum):
    ASKED = "asked"  # by the leader or the client, as lerobot-record stores it
    CARRIED_OUT = "carried-out"  # after the limits and the smoothing


class Frame(NamedTuple):
    observation: Values
    action: Values


def frames_of(episode: Episode, naming: Naming, fps: int, kind: ActionKind) -> list[Frame]:
    """The tick nearest to each frame's time. Raises InvalidInput if time is missing."""
    ticks = _ticks_of_frames(episode, fps)
    frames = [Frame({}, {}) for _ in ticks]
    for group, keys in naming.arms.items():
        q, qd, torque, asked, reference = (
            episode.column(field, group)
            for field in ("q", "qd", "external_torque", "q_asked", "q_reference")
        )
        width, asked_width, sent_width = _widths(episode, group)
        if kind is ActionKind.CARRIED_OUT:
            asked, asked_width = reference, sent_width
        for frame, i in zip(frames, ticks, strict=True):
            frame.observation.update(keys.observation(q[i], qd[i], torque[i], width[i]))
            frame.action.update(keys.action(asked[i], asked_width[i]))
    if not all(np.isfinite([*values.values()]).all() for frame in frames for values in frame):
        raise InvalidInput("it holds a reading that is no number")
    return frames


def _ticks_of_frames(episode: Episode, fps: int) -> list[int]:
    if len(episode) < 2:
        raise InvalidInput("it is empty")
    times = episode["time"] - episode["time"][0]
    if (hole := np.diff(times).max()) > _LONGEST_HOLE_S:
        raise InvalidInput(f"{hole:.2f} s of it are missing, and the arm would seem to jump")
    wanted = np.arange(int(times[-1] * fps) + 1) / fps
    return [round(place) for place in np.interp(wanted, times, np.arange(len(times)))]


def _widths(episode: Episode, group: Group) -> Iterator[Array]:
    """[m] a tick: as measured, as asked and as sent to the gripper."""
    index = 0 if group is None else episode.description.groups.index(group)
    measured, sent = (
        episode[field].reshape(len(episode), -1, 2)[:, index]
        for field in ("sample_gripper", "command_gripper")
    )
    yield measured[:, 0]
    yield episode.column("asked_width", group)
    yield np.where(sent[:, 1] > 0, sent[:, 0], measured[:, 0])  # no force: nothing was sent yet
