"""How long a torque that a client has sent stays in force. Nothing but the next one prolongs it."""

import math

from controlsvc.control.laws.torque import SentTorque
from controlsvc.control.references.stream import RESTART_AFTER
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView

_SHORTEST_LIFE, _LONGEST_LIFE, _INTERVALS = 0.05, 0.2, 3.0  # [s, s]; of the sender's


class TorqueStream:
    def __init__(self, group: GroupView, sent: SentTorque) -> None:
        self._sent, self._tick, self._own = sent, group.core.record, group.joints
        self._period = group.tree.tuning.period
        self._arrival, self._interval, self._gaps = -math.inf, 0.0, 0
        self.end()

    @property
    def is_live(self) -> bool:
        return self._tick.time < self._sent.expiry

    def take(self, torque: Array) -> None:
        """`torque` has an entry for each of the group's joints."""
        sent, now = self._sent, self._tick.time
        if (gap := now - self._arrival) > RESTART_AFTER:
            self._interval, self._gaps = 0.0, 0
        else:
            self._gaps = min(self._gaps + 1, 4)
            self._interval += (gap - self._interval) / self._gaps
        if not self.is_live:
            sent.applied[:] = 0.0
        life = min(max(_INTERVALS * self._interval, _SHORTEST_LIFE), _LONGEST_LIFE)
        sent.wanted[self._own], self._arrival = torque, now
        sent.expiry = now + max(
            life - 2.0 * self._period, 2.5 * self._period
        )  # a tick goes to the bus

    def end(self) -> None:
        self._sent.expiry = -math.inf
