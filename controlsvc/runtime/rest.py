"""The pose in which a robot can lie without torque, and how near it the robot is."""

import numpy as np

from controlsvc.pose import Array
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.progress import ARRIVAL_RATE
from controlsvc.turns import nearest_turn

_TOLERANCE = 0.1  # [rad] of any joint, within which the drives may go off
_METRES_A_RADIAN = 0.05  # a slide falls freely, so it gets far less room than a hinge
_STILL_SPEED = 0.1  # [rad/s]
_PARKING_SPEED = 0.3, 0.06  # [rad/s, m/s]
_ARRIVAL_ROOM = 2.0  # times a move's tolerances, as the arm still settles after it has arrived


class RestPose:
    def __init__(self, assembly: Assembly) -> None:
        robot, tunings = assembly.robot, [tree.tuning for tree in assembly.trees]
        prismatic = robot.per_joint("prismatic").astype(bool)
        lower, upper, lever = np.hstack([(t.lower, t.upper, t.joint_lever) for t in tunings])
        arrival = max(group.control.arrival_m for group in robot.groups)
        self.parking_speeds: Array = np.where(prismatic, _PARKING_SPEED[1], _PARKING_SPEED[0])
        self._q = robot.per_joint("rest")
        self._continuous, self._base = robot.per_joint("continuous"), slice(len(robot.coordinates))
        self._units = np.where(prismatic, _METRES_A_RADIAN, 1.0)
        # No move enters the margin of a joint's limits, so it ends this far from a rest in there.
        short = self._q.clip(lower, upper) - self._q
        slack = _ARRIVAL_ROOM * arrival / lever
        self._least_offset = np.minimum(short - slack, -_TOLERANCE * self._units)
        self._most_offset = np.maximum(short + slack, _TOLERANCE * self._units)
        self._most_speed = np.maximum(ARRIVAL_RATE * slack, _STILL_SPEED * self._units)

    def nearest(self, q: Array) -> Array:
        """(n,): the rest pose, with each continuous joint in the turn that it has in `q`.

        A rolling base rests wherever it is.
        """
        rest = nearest_turn(self._q, q, self._continuous)
        rest[self._base] = q[self._base]
        return rest

    def is_near(self, q: Array) -> bool:
        """Whether the arm may be left to fall from `q`."""
        return self.in_radians(q - self.nearest(q)) <= _TOLERANCE

    def is_still(self, qd: Array) -> bool:
        return self.in_radians(qd) < _STILL_SPEED

    def is_reached(self, q: Array, qd: Array) -> bool:
        """Whether the arm is as near and as still as a move to the rest pose leaves it."""
        offset = q - self.nearest(q)
        there = (self._least_offset <= offset) & (offset <= self._most_offset)
        return bool((there & (np.abs(qd) < self._most_speed)).all())

    def in_radians(self, travel: Array) -> float:
        """The largest of the joints' `travel` (n,), or of their speeds."""
        return float(np.abs(travel / self._units).max())
