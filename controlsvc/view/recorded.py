"""The records that a page may open, and one of them as states to draw."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array, Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import GripperState, State
from controlsvc.records.episode_notes import Start, notes_of
from controlsvc.records.reader import RecordReader, open_record
from controlsvc.view.traces import Curves, curves

MAX_LISTED = 200
MAX_FRAMES = 20_000  # of a longer record, every second tick is kept, or every fourth, and so on
_OF_THE_ROBOT = "time", "q", "mode", "stopped", "sample_gripper", "fault_code"
_OF_A_GROUP = "mode", "pose", "reference_pose", "external_wrench"


def list_records(places: Sequence[Path]) -> dict[str, Path]:
    """By name, the newest first: the files among `places`, and the MCAP files right in the folders.

    A page only ever names a key of this, never a path. Links in a folder are not followed.
    """
    found: list[tuple[float, Path]] = []
    for place in places:
        with suppress(OSError):
            if place.is_file():
                found.append((place.stat().st_mtime, place))
                continue
            for entry in os.scandir(place):
                with suppress(OSError):
                    if entry.name.endswith(".mcap") and entry.is_file(follow_symlinks=False):
                        found.append((entry.stat().st_mtime, Path(entry.path)))
    named: dict[str, Path] = {}
    for _, path in sorted(found, reverse=True)[:MAX_LISTED]:
        name = f"{path.absolute().parent.name}/{path.name}" if len(places) > 1 else path.name
        named.setdefault(os.fsencode(name).decode(errors="replace"), path)
    return named


class Recorded:
    """A record of `robot`, in bounded memory. Raises InvalidInput.

    Its own URDF is not used: that could name any file as a mesh.

    Args:
        wanted: asked while reading, which ends once it says no.

    Attributes:
        times: (frames,) [s] from the first tick.
        task: an episode's, or else "".
        curves: by group, over all ticks.
    """

    def __init__(
        self, path: Path, robot: Description, wanted: Callable[[], bool] = lambda: True
    ) -> None:
        self._robot, self._groups = robot, robot.by_group or {"": robot}
        self.task = ""
        with open_record(path) as reader:
            theirs = reader.description
            if _identity(theirs) != _identity(robot):
                raise InvalidInput(
                    f"It is of another robot, {shown(theirs.name)}. To see it, view that one in "
                    "simulation."
                )
            try:
                self._ticks, peaks = self._read(reader, wanted)
                self._labels, self.complete = reader.labels, reader.complete
                self.times: Array = self._ticks["time"] - self._ticks["time"][0]
                if not np.isfinite(self.times).all():
                    raise ValueError("its clock is no number")
                self.state(0)  # which fails here if the fields have other shapes
                self.curves: dict[str, Curves] = {
                    name: curves(self.times, peaks[:, i], 0.0, self.times[-1])
                    for i, name in enumerate(self._groups)
                }
            except (LookupError, TypeError, ValueError) as error:
                raise InvalidInput(f"It is damaged ({shown(str(error))}).") from None
            with suppress(ValueError):
                self.task = "".join(start.task for start in notes_of(Start, reader.metadata))

    def path_of(self, group: str) -> Array:
        """(frames, 3) [m]: where a tool was."""
        return np.asarray(self._ticks[_field(group, "pose")][:, :3])

    def fault(self, frame: int) -> str:
        code = self._ticks["fault_code"][frame]
        return self._label("fault_code", frame) if code else ""

    def state(self, frame: int) -> State | None:
        """All that the page shows; the other fields are blank. None if a figure is no number."""
        wrenches = [self._ticks[_field(name, "external_wrench")][frame] for name in self._groups]
        if not np.isfinite(wrenches).all():
            return None
        try:
            own = {name: self._state_of(name, i, frame) for i, name in enumerate(self._groups)}
        except InvalidInput:
            return None
        whole = {"q": self._ticks["q"][frame], "mode": self._label("mode", frame)}
        groups = {name: State(**fields) for name, fields in own.items() if name}
        return State(**next(iter(own.values())) | whole, groups=groups)

    def _read(self, reader: RecordReader, wanted: Callable[[], bool]) -> tuple[NDArray[Any], Array]:
        """The ticks that are kept, and (frames, groups, 2) the peaks from each up to the next."""
        own = [_field(group, name) for group in self._groups for name in _OF_A_GROUP]
        names = list(dict.fromkeys([*_OF_THE_ROBOT, *own]))
        dtype = np.dtype([(name, reader.dtype[name]) for name in names])
        ticks: list[NDArray[Any]] = []
        peaks: list[Array] = []
        read, kept, stride = 0, 0, 1
        for block in reader.blocks():
            if not wanted():
                raise InvalidInput("It was not read to its end.")
            values, first = self._errors_and_forces(block.ticks), -read % stride
            starts = np.arange(first, len(values), stride)
            if first and len(values):
                peaks[-1][-1] = np.fmax(peaks[-1][-1], np.fmax.reduce(values[:first]))
            if len(starts):
                ticks.append(block.ticks[names][starts].astype(dtype))
                peaks.append(np.fmax.reduceat(values, starts))
            read, kept = read + len(values), kept + len(starts)
            while kept > MAX_FRAMES:
                ticks = [np.concatenate(ticks)[::2]]
                peaks = [np.fmax.reduceat(np.concatenate(peaks), np.arange(0, kept, 2))]
                kept, stride = len(ticks[0]), 2 * stride
        return np.concatenate(ticks), np.concatenate(peaks)

    def _errors_and_forces(self, ticks: NDArray[Any]) -> Array:
        """(ticks, groups, 2) [mm, N]"""
        vectors = []
        for group in self._groups:
            pose, target, wrench = (ticks[_field(group, name)][:, :3] for name in _OF_A_GROUP[1:])
            vectors.append((1e3 * (pose - target), wrench))
        return np.asarray(np.linalg.norm(vectors, axis=-1).transpose(2, 0, 1))

    def _label(self, field: str, frame: int) -> str:
        return self._labels.get(field, {}).get(int(self._ticks[field][frame]), "unknown")

    def _state_of(self, group: str, index: int, frame: int) -> dict[str, Any]:
        tick, robot = self._ticks[frame], self._groups[group]
        q = tick["q"][[self._robot.joint_names.index(name) for name in robot.joint_names]]
        pose, target = (tick[_field(group, name)] for name in ("pose", "reference_pose"))
        width, force = tick["sample_gripper"][2 * index : 2 * index + 2].tolist()
        per_joint = "qd", "tau_commanded", "tau_measured", "external_torque", "temperature"
        return {
            "time": float(tick["time"]),
            "mode": self._label(_field(group, "mode"), frame),
            "stopped": bool(tick["stopped"]),
            "q": q,
            "pose": Pose(position=pose[:3], quat_xyzw=pose[3:]),
            "reference_pose": Pose(position=target[:3], quat_xyzw=target[3:]),
            "external_wrench": tick[_field(group, "external_wrench")],
            "gripper": robot.gripper and GripperState(width=width, force=force, error=None),
            **dict.fromkeys(per_joint, np.zeros_like(q)),
            **dict.fromkeys(("twist", "reference_twist"), np.zeros(6)),
            **dict.fromkeys(("tick", "missed_ticks", "lateness", "compute_time"), 0),
            **{"law": "", "fault": None, "move": None, "limits": (), "powered": ()},
            **{"tool_offset": Pose(), "drive_errors": {}, "buses": {}, "last_request": 0},
        }


def _field(group: str, name: str) -> str:
    return f"{group}_{name}" if group else name


def _identity(robot: Description) -> object:
    return robot.name, robot.joint_names, robot.groups
