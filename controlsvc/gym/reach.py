"""Bring the tool to a point."""

import math
from typing import Any

import numpy as np

from controlsvc.gym.env import ArmEnv, Observation, check_positive, unbounded
from controlsvc.pose import as_vector
from controlsvc.protocol.state import State

_NEAR, _SUCCESS = 0.1, 0.01  # [m]


class Reach(ArmEnv):
    """Each tool has a "goal", drawn within `goal_span` [m] of its start along each axis, or given
    as the option of that name.

    The reward is never negative, so that no fault pays for ending the episode.
    """

    def __init__(self, robot: Any = None, *, goal_span: float = 0.1, **settings: Any) -> None:
        check_positive(goal_span=goal_span)
        self._span = goal_span
        super().__init__(robot, **settings)
        self._goal = np.zeros(self.observation_space["position"].shape or ())
        self.observation_space["goal"] = unbounded(len(self._goal))

    def begin(self, state: State, options: dict[str, Any]) -> None:
        start = np.concatenate([tool.pose.position for tool in self.tools(state)])
        drawn = start + self.np_random.uniform(-self._span, self._span, len(start))
        self._goal = as_vector("goal", options.get("goal", drawn), len(start))

    def judge(self, state: State, observation: Observation) -> tuple[float, bool, dict[str, Any]]:
        observation["goal"] = self._goal.copy()
        way = (self._goal - observation["position"]).tolist()
        distance = max([math.hypot(*way[i : i + 3]) for i in range(0, len(way), 3)])
        info = {"distance": distance, "is_success": distance < _SUCCESS}
        return 1.0 - math.tanh(distance / _NEAR), False, info
