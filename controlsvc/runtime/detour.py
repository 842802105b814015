"""A joint move that finds its own way round: it stops, searches, and goes from corner to corner."""

import math
from collections.abc import Sequence

import numpy as np

from controlsvc.collision.search import Search, Stage, search_on
from controlsvc.pose import Array
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.foresight import Foresight
from controlsvc.runtime.paths import JointPath, JointPlan, JointSet

_LONGEST_SEARCH = 10.0  # [s]
_SECONDS_A_LEG = 2.0  # as a guess, until it is planned
_WAITING = 0.005  # [m] from a corner, as `joint_lever` counts, beyond which the next leg waits


class Detour(JointSet):
    """`duration` is a guess until the last leg begins."""

    def __init__(
        self, assembly: Assembly, groups: Sequence[GroupView], foresight: Foresight
    ) -> None:
        super().__init__(assembly, groups)
        self.paths = [JointPath(self, group) for group in groups]
        self._leg, self._search = JointPlan(assembly, groups), Search()
        self._foresight, self._core = foresight, assembly.core
        self._speed: Array | float | None = None
        self._corner, self._leg_began, self._elapsed = 0, 0.0, -math.inf
        self._searching = False

    def start(self, goal: Array, speed: Array | float | None) -> None:
        """To a `goal` that is clear. Raises Refused."""
        here = np.zeros_like(self.state)
        for path in self.paths:
            here[0, path.columns] = path.tree.dynamics.q[path.own]
        self._leg.plan(self._leg.reachable(here[0]), speed)
        self.goal, self._speed, self.duration = goal, speed, math.inf
        self._corner, self._leg_began, self._elapsed, self._searching = 0, 0.0, -math.inf, False

    def advance(self, elapsed: float) -> float:
        """Returns NaN if there is no way."""
        search, since = self._search, elapsed - self._leg_began - self._leg.duration
        if elapsed > self._elapsed and since >= 0.0:  # once a tick, however many groups ask
            if not self._searching:
                self._begin_search()
            if search.stage < Stage.FOUND:
                search_on(search.array, self._core.geometry.array)
                search.stage = Stage.FAILED if since > _LONGEST_SEARCH else search.stage
            elif search.stage is Stage.FOUND and self._may_go_on(since):
                self._next_leg(elapsed)
        self._elapsed = elapsed
        self._leg.advance(elapsed - self._leg_began)
        self.state[:] = self._leg.state
        if not (self._corner and self._corner == search.length - 1):
            legs = search.length - 1 - self._corner if self._corner else 2
            self.duration = (
                max(elapsed, self._leg_began + self._leg.duration) + _SECONDS_A_LEG * legs
            )
        return math.nan if self._searching and search.stage is Stage.FAILED else elapsed

    def _begin_search(self) -> None:
        search, run, joints = self._search, self._foresight.run, self.joints
        self._foresight.begin(self.groups)
        search.preview, search.stage, search.draws = run.preview, Stage.GROWING, 0
        search.nodes[:, 0] = search.lower = search.upper = run.start
        search.nodes[1, 0, joints] = self.goal
        ends = search.nodes[:, 0][:, joints]
        search.lower[joints] = self._leg.reachable(ends.min(axis=0) - math.pi)
        search.upper[joints] = self._leg.reachable(ends.max(axis=0) + math.pi)
        for path in self.paths:  # an arm that is there already has no reason to move
            own = np.take(joints, path.columns)
            start, goal = search.nodes[:, 0][:, own]
            if (np.abs(goal - start) * self.levers[path.columns]).max() < _WAITING:
                search.lower[own], search.upper[own] = (
                    np.minimum(start, goal),
                    np.maximum(start, goal),
                )
        self._searching = True

    def _may_go_on(self, waited: float) -> bool:
        arrived = all(group.control.gap < _WAITING for group in self.groups)
        return self._corner < self._search.length - 1 and (arrived or waited > 0.5)

    def _next_leg(self, elapsed: float) -> None:
        self._corner, self._leg_began = self._corner + 1, elapsed
        corner = self._leg.reachable(self._search.way[self._corner, self.joints])
        self._leg.plan(corner, self._speed)
        self.duration = elapsed + self._leg.duration
