"""Jerk-limited moves, planned by ruckig. Waypoints are never used: they call a cloud service."""

from typing import Annotated

import numpy as np
import ruckig

from controlsvc.control.algebra import displaced, placement
from controlsvc.control.references.motion import Motion, set_motion
from controlsvc.errors import Refused
from controlsvc.jit import kernel
from controlsvc.layout import (
    Layout,
)
from controlsvc.mechanics.spatial import Spatial
from controlsvc.mechanics.vectors import load, load_matrix, unrotate
from controlsvc.pose import Array

RAMP_TIME = 0.1  # [s] that the jerk limit takes to reach full acceleration


class Line(Layout):
    """A move of the tool. It is planned in axes whose first lie along its translation and its
    rotation, so that from rest it is straight and its limits bound the true speeds."""

    start: Motion
    axes: Annotated[Array, 2, 3, 3]  # linear and angular; rows, in base axes
    state: Annotated[Array, 3, 6]  # position, velocity and acceleration along them


class Profile:
    """One move at a time, for a fixed number of axes, from any state to rest."""

    def __init__(self, axes: int) -> None:
        self._planner = ruckig.Ruckig(axes)
        self._input = ruckig.InputParameter(axes)
        self._input.synchronization = ruckig.Synchronization.Phase
        self._running, self._spare = ruckig.Trajectory(axes), ruckig.Trajectory(axes)
        self.duration = 0.0

    def plan(self, start: Array, goal: Array, speed: Array, acceleration: Array) -> None:
        """Plan from `start` (3, axes), a position and two derivatives; or refuse, and carry on."""
        wanted = self._input
        # Rounding noise would break the synchronisation that keeps the path straight.
        moving = np.where(np.abs(start[1:]) > 1e-6, start[1:], 0.0)
        wanted.current_position = start[0].tolist()
        wanted.current_velocity, wanted.current_acceleration = moving.tolist()
        wanted.target_position = np.where(np.abs(goal - start[0]) > 1e-9, goal, start[0]).tolist()
        wanted.max_velocity = speed.tolist()
        wanted.max_acceleration = acceleration.tolist()
        wanted.max_jerk = (acceleration / RAMP_TIME).tolist()
        try:
            planned = self._planner.calculate(wanted, self._spare) == ruckig.Result.Working
        except ruckig.RuckigError:
            planned = False
        if not planned:
            raise Refused(
                "No move there could be planned. Choose a nearer goal or a higher speed.",
                code="cannot_plan",
            )
        self._running, self._spare = self._spare, self._running
        self.duration = float(self._running.duration)

    def sample(self, elapsed: float, out: Array) -> None:
        """Write the state `elapsed` [s] into the move into `out` (3, axes)."""
        out[0], out[1], out[2] = self._running.at_time(min(elapsed, self.duration))


def axes_along(direction: Array) -> Array:
    """(3, 3): orthonormal rows, of which the first is along `direction` (3,)."""
    length = float(np.linalg.norm(direction))
    if length < 1e-9:
        return np.eye(3)
    # A reflection that swaps x with ±direction.
    sign = 1.0 if direction[0] >= 0 else -1.0
    normal = direction / length + (sign, 0.0, 0.0)
    return np.asarray(sign * (np.outer(normal, normal) / abs(normal[0]) - np.eye(3)))


@kernel
def line_target(line: Line, target: Motion) -> None:
    pose = displaced(placement(line.start), _in_base(line, 0))
    set_motion(target, pose, _in_base(line, 1), _in_base(line, 2))


@kernel
def _in_base(line: Line, order: int) -> Spatial:
    return (
        unrotate(load_matrix(line.axes[0]), load(line.state[order, :3])),
        unrotate(load_matrix(line.axes[1]), load(line.state[order, 3:])),
    )
