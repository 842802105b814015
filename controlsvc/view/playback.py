"""A record in place of the arm, in one tab."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import viser

from controlsvc.errors import ControlError, InvalidInput
from controlsvc.view.feed import Feed
from controlsvc.view.marks import BLUE
from controlsvc.view.note import Note
from controlsvc.view.readout import recorded_readout
from controlsvc.view.recorded import Recorded, list_records
from controlsvc.view.scene import Scene, drawable
from controlsvc.view.server import node_names

_LISTING_S = 2.0
_PATH_POINTS = 2000


class Playback:
    """A tab's own nodes cover the shared ones of the same names, so other tabs still see the arm.

    Any thread may set `wanted_name` and `wanted_frame`. `step` only follows their last values.

    Attributes:
        names: of the records that can be opened.
        shown: for the page, while a record is being read or is open; else None.
    """

    def __init__(
        self,
        page: viser.ClientHandle,
        feed: Feed,
        places: Sequence[Path],
        mesh_folders: Sequence[Path],
        clock: Callable[[], float],
    ) -> None:
        self.wanted_name: str | None = None
        self.wanted_frame = 0
        self.names: list[str] = []
        self.shown: dict[str, Any] | None = None
        self.note = Note(clock)
        self._page, self._feed, self._clock = page, feed, clock
        self._places, self._mesh_folders = places, mesh_folders
        self._listed_at = -math.inf
        self._name: str | None = None
        self._open: tuple[Recorded, Scene] | None = None
        self._frame = -1
        self._nodes: set[str] = set()

    def step(self) -> None:
        if self._clock() > self._listed_at + _LISTING_S:
            self.names, self._listed_at = list(list_records(self._places)), self._clock()
        self.note.review()
        if (name := self.wanted_name) != self._name:
            self._close()
            if name is not None:
                self._try_to_open(name)
        if self._open is not None:
            self._show(*self._open)

    def _close(self) -> None:
        with self._page.atomic():
            for node in sorted(self._nodes):
                self._page.scene.remove_by_name(node)
        self._name = self._open = self.shown = None
        self._nodes = set()

    def _try_to_open(self, name: str) -> None:
        self.note.clear()
        try:
            if (path := list_records(self._places).get(name)) is None:
                raise InvalidInput("It is no longer on the list.")
            self.shown = {"name": name}
            record = Recorded(path, self._feed.robot, lambda: self.wanted_name == name)
        except ControlError as error:
            self.shown = None
            if self.wanted_name == name:
                self.wanted_name = None
                self.note.tell(f"The record cannot be opened. {error.message}")
            return
        before = node_names(self._page.scene)
        scene = Scene(self._page.scene, self._feed.robot, self._feed.model, self._mesh_folders)
        for group, marks in scene.marks.items():
            marks.hide_trail()  # it would join the places that were scrubbed to
            self._draw_path(f"{marks.layers['Trail'].name}/path", record, group, scene.size)
        self._nodes = node_names(self._page.scene) - before
        self._name, self._open, self._frame, self.wanted_frame = name, (record, scene), -1, 0

    def _draw_path(self, node: str, record: Recorded, group: str, size: float) -> None:
        points = record.path_of(group)[:: len(record.times) // _PATH_POINTS + 1]
        points = points[np.isfinite(points).all(axis=1)].astype(np.float32)
        segments = np.stack([points[:-1], points[1:]], axis=1)
        self._page.scene.add_line_segments(node, segments, BLUE, thickness=0.005 * size)

    def _show(self, record: Recorded, scene: Scene) -> None:
        frame = min(max(self.wanted_frame, 0), len(record.times) - 1)
        if frame == self._frame:
            return
        self._frame, state = frame, record.state(frame)
        readout: Mapping[str, Any] | None = None
        if state is not None and drawable(state):
            with self._page.atomic():
                scene.update(state)
            readout = recorded_readout(self._feed.robot, state, record.curves)
        time, length = float(record.times[frame]), float(record.times[-1])
        facts = {
            "Time": f"{time:.3f} s of {length:.3f} s{'' if record.complete else ', cut short'}",
            "Recorded task": record.task,
            "Recorded fault": record.fault(frame) if readout else "this tick cannot be drawn",
        }
        self.shown = {
            "name": self._name,
            "frames": len(record.times),
            "time": time,
            "length": length,
            "facts": {label: text for label, text in facts.items() if text},
            "readout": readout,
        }
