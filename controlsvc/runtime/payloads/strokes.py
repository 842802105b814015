"""The torque of each joint over one stretch of its travel, out and back.

It is averaged over the way, not over time: so it counts only while the joint slides, and what
depends on the position alone is the same both ways.
"""

import numpy as np

from controlsvc.control.tree import Tree
from controlsvc.pose import Array
from controlsvc.runtime.payloads.scale import Mask

_EDGES = np.array([0.25, 0.55, 0.85])[:, None]  # of the travel: the stretch, in two halves
_SMOOTHING = 0.02  # [s]
_COVERED = 0.7  # of the stretch


class Strokes:
    """`travel` (n,) is zero for a joint that stays. Arrays by joint are the tree's."""

    def __init__(self, tree: Tree, travel: Array) -> None:
        self._unexplained, self._fed = tree.observer.unexplained, tree.effort.feedforward
        self._q, self._start = tree.dynamics.q, tree.dynamics.q.copy()
        self._scale = np.divide(1.0, travel, out=np.zeros_like(travel), where=travel != 0.0)
        self.progress = np.zeros_like(travel)  # 0 to 1 of the travel
        self._torque = self._fed - tree.observer.residual
        self._within = _EDGES[:2] + self.progress
        self._work, self._way = np.zeros((2, 2, 2, len(travel)))  # by stroke, half and joint

    def take(self, stroke: int, dt: float) -> None:
        """Call once a tick, with 0 on the way out and 1 on the way back."""
        share = dt / (dt + _SMOOTHING)
        self._torque += share * (self._fed - self._unexplained - self._torque)
        self.progress += share * ((self._q - self._start) * self._scale - self.progress)
        within = np.minimum(np.maximum(self.progress, _EDGES[:2]), _EDGES[1:])
        step, self._within = within - self._within, within
        self._way[stroke] += step
        self._work[stroke] += step * self._torque

    def beyond(self, stroke: int) -> Array:
        """(n,): how far each joint is past the stretch; negative if it has yet to be."""
        return np.asarray(_EDGES[0] - self.progress if stroke else self.progress - _EDGES[2])

    def covered(self, stroke: int) -> Mask:
        """(n,): whether each joint has slid far enough."""
        return np.asarray(abs(self._way[stroke].sum(axis=0)) > _COVERED * np.ptp(_EDGES))

    def torques(self) -> Array:
        """(2, n) beyond the model's: out, and back."""
        return _mean(self._work.sum(axis=1), self._way.sum(axis=1))

    def slopes(self) -> Array:
        """(2, n): what the far half of the stretch took beyond the near one, out and back."""
        halves = _mean(self._work, self._way)
        return np.asarray(halves[:, 1] - halves[:, 0])


def _mean(work: Array, way: Array) -> Array:
    return np.asarray(np.divide(work, way, out=np.zeros_like(work), where=abs(way) > 1e-6))
