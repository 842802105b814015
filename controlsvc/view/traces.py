"""The curves in the plots. Each point is the peak of its stretch of time, so no spike is lost."""

import math
from collections.abc import Mapping

import numpy as np

from controlsvc.pose import Array
from controlsvc.protocol.state import State

POINTS, LIVE_S = 150, 15.0
Curves = dict[str, list[float | None]]  # "error" [mm] and "force" [N]; None where nothing is known


def error_and_force(state: State) -> tuple[float, float]:
    """[mm] of a tool from its target, and [N] on it."""
    error = 1e3 * state.pose.distance_to(state.reference_pose)
    return error, math.hypot(*state.external_wrench[:3])


def curves(times: Array, values: Array, start: float, seconds: float) -> Curves:
    """`values` (m, 2) are errors and forces at `times` (m,)."""
    peaks = np.full((POINTS, 2), math.nan)
    places = np.nan_to_num((times - start) * POINTS / max(seconds, 1e-9))
    np.fmax.at(peaks, places.clip(0, POINTS - 1).astype(int), values)
    return {
        name: [value if math.isfinite(value) else None for value in column.round(2).tolist()]
        for name, column in zip(("error", "force"), peaks.T, strict=True)
    }


class LiveTraces:
    """Of the last `LIVE_S`, by group."""

    def __init__(self) -> None:
        self._rows: dict[str, list[tuple[float, float, float]]] = {}

    def add(self, state: State) -> None:
        for name, own in (state.groups or {"": state}).items():
            rows = self._rows.get(name, ())
            # One from the future is an earlier daemon's.
            kept = [row for row in rows if state.time - LIVE_S < row[0] < state.time]
            self._rows[name] = [*kept, (state.time, *error_and_force(own))]

    def curves(self) -> Mapping[str, Curves]:
        found, width = {}, LIVE_S / POINTS
        for name, rows in self._rows.items():
            table = np.array(rows)
            end = width * math.ceil(table[-1, 0] / width)  # on a grid, or the peaks would flicker
            found[name] = curves(table[:, 0], table[:, 1:], end - LIVE_S, LIVE_S)
        return found
