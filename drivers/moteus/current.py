"""How much current a drive needs for a torque, and how much its heat leaves it."""

import math
from typing import NamedTuple

_TORQUE_KV = 1.5 / math.sqrt(3) * 60 / math.tau  # the firmware's torque constant, times Kv


def kv_of(v_per_hz: float) -> float:
    """The Kv that gives the torque constant of firmware before February 2025."""
    return _TORQUE_KV / (0.78 * v_per_hz / math.pi)


class Motor(NamedTuple):
    """The drive's own model of its motor, under the names of its `motor` settings."""

    Kv: float
    rotation_current_cutoff_A: float  # above it the iron saturates
    rotation_current_scale: float
    rotation_torque_scale: float

    def current(self, torque: float) -> float:
        """[A] for `torque` [N m] at the rotor."""
        linear = torque * self.Kv / _TORQUE_KV
        cutoff = self.rotation_current_cutoff_A
        if linear <= cutoff:
            return linear
        doublings = (torque - cutoff * _TORQUE_KV / self.Kv) / self.rotation_torque_scale
        return cutoff + (2 ** min(doublings, 60.0) - 1) / self.rotation_current_scale


class Derating(NamedTuple):
    """The current limit falls along a line, from one temperature [°C] and current [A] to another.

    It ends at the fault, usually below zero, so the torque is gone some degrees before that.
    """

    start: float
    max_current: float
    fault: float
    end_current: float

    def hottest_for(self, current: float) -> float:
        """[°C] up to which the drive gives `current` [A], or all that it has."""
        if current <= self.end_current or self.max_current <= self.end_current:
            return self.fault
        spare = max(self.max_current - current, 0.0) / (self.max_current - self.end_current)
        return min(self.start + spare * (self.fault - self.start), self.fault)
