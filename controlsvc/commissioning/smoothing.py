"""Turns readings into positions, velocities, accelerations and torques to fit."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controlsvc.commissioning.excitation import Leg
from controlsvc.commissioning.shafts import Shafts
from controlsvc.pose import Array

SLIP_SPEED = 0.04  # [rad/s]: a slower shaft may stick, and then its friction is unknown
LEAST_POINTS = 20  # on each side of a difference, for it to be measured
MOST_POINTS = 6000  # of more, an even choice is kept

_WIDTH_S = 0.03  # the Gaussian's standard deviation, where readings come often enough
_STEPS = 15  # to a width, on the grid that the readings are put on
_REACH = 4 * _STEPS  # where the Gaussian is cut off
_SPACING = 20  # between the points kept; closer ones would repeat each other


@dataclass(frozen=True)
class Motion:
    """A point for each window in which something moves: (points, n) each, unless it says."""

    time: Array  # (points,)
    leg: NDArray[np.intp]  # (points,): which of the readings' legs it is from
    q: Array
    qd: Array
    qdd: Array
    torque: Array
    torque_rate: Array
    lag: Array  # of the link behind q; NaN where it is not measured
    # The joint, and each motor that turns it, moves one way throughout the window.
    slips: NDArray[np.bool_]

    def __getitem__(self, points: NDArray[Any]) -> "Motion":
        return Motion(*(getattr(self, field.name)[points] for field in fields(self)))

    def rms(self, torque: Array) -> Array:
        """(n,): of `torque` (points, n), where each joint slips."""
        rms: Array = np.sqrt((torque**2 * self.slips).sum(0) / self.slips.sum(0).clip(min=1))
        return rms


class Window:
    """A Gaussian for readings that come every `interval` [s]; by default, at a loop's rate.

    The same one smooths torque and motion, so the one lags the other by nothing.
    """

    def __init__(self, interval: float = 0.0) -> None:
        self.width = max(_WIDTH_S, 0.8 * interval)
        self.longest_gap = max(_WIDTH_S, 2.2 * interval)  # a window that holds a longer is dropped
        self.step = self.width / _STEPS
        self.offsets = np.arange(-_REACH, _REACH + 1) * self.step
        self.reach = float(self.offsets[-1])
        weights = np.exp(-0.5 * (self.offsets / self.width) ** 2)
        self.mean = weights / weights.sum()
        # A parabola, fitted with those weights, has the derivatives of the smoothed signal.
        powers = np.vander(self.offsets, 3, increasing=True) / (1, 1, 2)
        weighted = powers.T * self.mean
        _, self.slope, self.curvature = np.linalg.solve(weighted @ powers, weighted)

    def around(self, centres: Array, time: Array, values: Array) -> Array:
        """(centres, n, grid): `values` (k, n) in each window."""
        bins = np.flatnonzero(np.diff((time - time[0]) // self.step, prepend=-1))
        counts = np.diff(bins, append=len(time))
        # Readings that come faster than the grid are averaged, or their noise would alias.
        means = np.add.reduceat(values, bins) / counts[:, None]
        stamps = np.add.reduceat(time, bins) / counts
        return _resampled(centres[:, None] + self.offsets, stamps, means)


def smooth(legs: Sequence[Leg], shafts: Shafts, window: Window) -> Motion:
    """Rests and gaps give no points."""
    count = shafts.joint_count
    centres = [_centres(leg, shafts.unit[:count], window) for leg in legs]
    stride = -(-sum(map(len, centres)) // MOST_POINTS) or 1
    parts = []
    for number, (leg, every) in enumerate(zip(legs, centres, strict=True)):
        time = every[::stride]
        q, torque = (window.around(time, leg.time, values) for values in (leg.q, leg.torque))
        qd = q @ window.slope
        quarters = shafts.ratios @ np.diff(q[..., :: _REACH // 2]) / (window.reach / 2)
        onward = quarters * np.sign(qd @ shafts.ratios.T)[..., None]
        sticks = onward.min(axis=2) <= SLIP_SPEED * shafts.unit
        lag = np.full_like(leg.q, np.nan) if leg.link_q is None else leg.q - leg.link_q
        parts.append(
            Motion(
                time=time,
                leg=np.full(len(time), number),
                q=q @ window.mean,
                qd=qd,
                qdd=q @ window.curvature,
                torque=torque @ window.mean,
                torque_rate=torque @ window.slope,
                lag=window.around(time, leg.time, lag) @ window.mean,
                slips=~(sticks @ (shafts.ratios != 0)),
            )
        )
    columns = ([getattr(part, field.name) for part in parts] for field in fields(Motion))
    return Motion(*map(np.concatenate, columns))


def _centres(leg: Leg, unit: Array, window: Window) -> Array:
    """The times of the windows that have no gap in them, and some motion."""
    gaps = np.flatnonzero(np.diff(leg.time) > window.longest_gap)
    starts = leg.time[np.r_[0, gaps + 1]] + window.reach
    ends = leg.time[np.r_[gaps, -1]] - window.reach
    runs = np.column_stack([starts, ends])[starts < ends]
    spacing = _SPACING * window.step
    centres = np.concatenate([[], *(np.arange(start, end, spacing) for start, end in runs)])
    edges = _resampled(centres[:, None] + (-window.reach, window.reach), leg.time, leg.q)
    speed = np.abs(edges[..., 1] - edges[..., 0]) / (2 * window.reach)
    moving: Array = centres[(speed > SLIP_SPEED * unit).any(axis=1)]
    return moving


def _resampled(grid: Array, time: Array, values: Array) -> Array:
    return np.stack([np.interp(grid, time, column) for column in values.T], axis=1)
