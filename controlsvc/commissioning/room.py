"""Keeps the motions that the commands plan well clear of the robot's shapes."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from controlsvc.collision.probe import Probe
from controlsvc.config.schema import Group, Robot
from controlsvc.errors import InvalidInput
from controlsvc.figure_eight import PHASE_RATE, SETTLE_S, FigureEight
from controlsvc.names import AXES
from controlsvc.pose import Array
from controlsvc.robot import build_model

_SHARE = 0.6  # of the clearance that a pair has to begin with
_DEMO_ROOM = 0.02  # [m]
_SHRINKING = 0.8 ** np.arange(12)


class Room:
    """Tells whether all pairs are `ample` [m] apart, or else not much closer than at `start`."""

    def __init__(self, robot: Robot, start: Array, ample: float) -> None:
        self._probe = Probe(robot)
        now = self._probe.distances(start)
        least = np.minimum(now - 1e-4, robot.settings.shapes.margin_m)
        self._needed = np.maximum(np.minimum(now - (1 - _SHARE) * abs(now), ample), least)

    def __call__(self, q: Array) -> bool:
        """`q` is (n,) or (m, n), for the whole robot."""
        return bool((self._probe.distances(q) >= self._needed).all())


def demo_share(robot: Robot, groups: Sequence[Group], q: Array) -> float:
    """Of their usual size, the largest figure-eights that `groups` can draw from `q` (n,)."""
    room = Room(robot, q, _DEMO_ROOM)
    for share in _SHRINKING:
        with suppress(InvalidInput):  # a closed chain that cannot close along this lap
            if room(_lap(robot, groups, q, share)):
                break
    return float(share)


def _lap(robot: Robot, groups: Sequence[Group], q: Array, share: float) -> Array:
    """(m, n): about the postures that the robot goes through."""
    times = np.linspace(0.0, SETTLE_S + math.tau / PHASE_RATE, 60)
    postures = np.tile(q, (len(times), 1))
    for group in groups:
        model, own = build_model(robot.alone(group)), q[list(group.joints)]
        path = FigureEight(model.pose(own), 0.0, share * (group.control.demo_scale or 1.0))
        rows = np.isin(AXES, group.control.axes or AXES)
        for posture, time in zip(postures, times, strict=True):
            here, goal = model.pose(own), path.at(time).pose
            way = np.r_[goal.position - here.position, (goal @ here.inverse()).rotation_vector]
            own = own + np.linalg.lstsq(model.jacobian(own)[rows], way[rows], rcond=0.01)[0]
            posture[list(group.joints)] = own
    return postures
