"""Tells a contact from the joints' own friction, for a move that is to stop on one.

Friction that the model lacks looks like a force against the motion. So it is learnt as the tool
gets under way, and a contact is a change from there. Until then the threshold is raised by as
much as friction could be.
"""

import math

import numpy as np

from controlsvc.control.barriers.contact import JOINT_PUSH_SHARE, PUSH_SHARE
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView

_LEARNING = 5.0  # time constants of the observer
_UNDER_WAY = 0.6  # of the reference's speed
_SLIDING = 0.05  # [rad/s], below which a joint's friction may have any value
_DRIFT_LENGTH = 0.15  # [m] over which the error of the model may double
_NOISE_MARGIN = 2.0
_UNSURE = 0.4  # of friction that is known, or was learnt
_RATTLE, _RATTLE_TIME = 3.0, 0.04  # [m/s², s]
_PUSH_RESERVE = 0.75  # of what the arm can press with; it would never reach a higher threshold


class SensorGuard:
    """The same for a tool with a force sensor, which friction does not mislead.

    A load that rattles on the gears does, for a moment. So a force must last, or exceed that too.
    """

    def __init__(self, group: GroupView, force: float) -> None:
        self.threshold, self._felt = force, group.task.wrist.external[:3]
        self._before: Array = self._felt.copy()
        self._lasting: Array = self._felt.copy()
        self._age = 0.0
        self._core, self._rattle = group.core, _RATTLE * group.control.payload.carried.mass

    def touches(self) -> bool:
        """Call once a tick."""
        self._age += self._core.dt
        self._lasting += (self._felt - self._lasting) * min(self._core.dt / _RATTLE_TIME, 1.0)
        if self._rattle and self._age < _RATTLE_TIME:  # one reading is no zero to go by
            self._before += (self._felt - self._before) * self._core.dt / self._age
            self._lasting[:] = self._before
        sudden = math.dist(self._felt, self._before) - self._rattle
        return max(sudden, math.dist(self._lasting, self._before)) >= self.threshold


class Guard:
    """`threshold` [N] is `force`, or more where the arm cannot resolve that."""

    def __init__(self, group: GroupView, force: float) -> None:
        tuning, task, spans = group.tree.tuning, group.task, group.control.spans
        self.threshold = self._force = force
        self._cap = PUSH_SHARE * group.control.tuning.contact_force
        self._torques, self._jacobian = JOINT_PUSH_SHARE * tuning.max_torque, task.jacobian[:3]
        self._core, self._felt = group.core, task.external[:3]
        self._velocity, self._wanted = task.twist[:3], group.control.reference.twist[:3]
        self._joint_velocity = group.tree.effort.velocity
        self._known, self._unknown = tuning.coulomb * spans, tuning.unknown_friction * spans
        forces = np.linalg.norm(task.inverse[:3], axis=0)
        self._any_way = float(forces @ (self._known + self._unknown))  # [N] that friction can seem
        self._free: Array = self._felt.copy()  # what is felt with nothing touched
        self._before: Array = self._felt.copy()
        self._direction, self._levers = np.zeros(3), np.zeros(task.count)
        self._learning = self._unlearnt = _LEARNING / tuning.observer_bandwidth
        self._least, self._most = math.inf, -math.inf

    def touches(self) -> bool:
        """Call once a tick."""
        speed, dt = math.hypot(*self._wanted), self._core.dt
        rates = np.abs(self._joint_velocity)
        if speed > 1e-4:
            self._direction = self._wanted / speed
            self._levers = rates / max(speed, 0.05 * rates.max())  # [N for each N m of friction]
        change = self._felt - self._free
        against, size = -float(change @ self._direction), math.hypot(*change)
        doubt = float(self._levers @ (self._known * np.where(rates < _SLIDING, 1.0, _UNSURE)))
        friction = float(self._levers @ (self._known + self._unknown))
        if learning := self._unlearnt > 0.0:
            # Friction that still opposes the last motion may turn round.
            turning = min(max(float(self._before @ self._direction), 0.0), friction)
            needed, sideways = self._force + friction + turning, self._any_way
        else:
            noise = _NOISE_MARGIN * (self._most - self._least)
            needed = max(self._force, noise + doubt + _UNSURE * self._error(friction))
            sideways = 2.0 * self._error(self._any_way)
        loads = float((np.abs(self._direction @ self._jacobian) / self._torques).max())
        helping = max(float((self._before if learning else self._free) @ self._direction), 0.0)
        highest = _PUSH_RESERVE / max(loads, 1.0 / self._cap) + helping
        self.threshold = max(self._force, min(needed, highest))
        if against >= self.threshold or size >= self.threshold + sideways:
            return True
        if float(self._velocity @ self._direction) > _UNDER_WAY * speed > 0.0:
            self._learn(change, size, speed, dt)
        return False

    def _error(self, friction: float) -> float:
        """[N] of friction that the model may lack: none, if nothing is felt in free air."""
        return min(math.hypot(*self._free), friction)

    def _learn(self, change: Array, size: float, speed: float, dt: float) -> None:
        if self._unlearnt <= 0.0:
            most = math.hypot(*self._free) * speed * dt / _DRIFT_LENGTH
            self._free += change * min(most / (size + 1e-12), 1.0)
            return
        self._unlearnt -= dt
        self._free += change * min(4.0 * dt / self._learning, 1.0)
        if self._unlearnt < 0.4 * self._learning:
            along = float(self._felt @ self._direction)
            self._least, self._most = min(self._least, along), max(self._most, along)
