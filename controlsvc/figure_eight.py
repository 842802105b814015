"""The figure-eight that the demo, the tests and the benchmarks follow, and its error measure."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from controlsvc.errors import InvalidInput
from controlsvc.names import AXES, Axis
from controlsvc.pose import Array, Pose
from controlsvc.protocol.state import State

HALF_WIDTH_M = 0.15
HALF_HEIGHT_M = 0.075
PHASE_RATE = math.pi  # [rad/s]: a lap takes 2 s
EASE_S = 1.0
SETTLE_S = 2.0  # errors count from here on


class Setpoint(NamedTuple):
    """The arguments of `servo`, in their order."""

    pose: Pose
    twist: Array
    acceleration: Array
    time: float


class TrackingError(NamedTuple):
    position_rms_m: float
    position_max_m: float
    orientation_rms_rad: float

    @classmethod
    def of(cls, misses: Sequence[Array]) -> "TrackingError":
        if not misses:
            raise InvalidInput(f"No state is from {SETTLE_S:g} s or more into the path.")
        distance, angle = np.linalg.norm(np.reshape(misses, (-1, 2, 3)), axis=2).T
        return cls(_rms(distance), float(distance.max()), _rms(angle))


@dataclass(frozen=True)
class FigureEight:
    """y = 0.15 sin φ and z = 0.075 sin 2φ [m] about `center`, times `scale`, without turning.

    φ̇ eases from 0 to π rad/s in the second after `start`. With a `duration` [s] it eases back
    to 0 in the last second; an odd duration ends at `center`.
    """

    center: Pose
    start: float
    scale: float = 1.0
    duration: float = math.inf

    _PHASE_RATE: ClassVar = PHASE_RATE
    _SWINGS: ClassVar = (1, HALF_WIDTH_M, 1), (2, HALF_HEIGHT_M, 2)  # an axis, a size and turns

    def at(self, time: float) -> Setpoint:
        """The setpoint for `time`, on the clock of `start`."""
        elapsed = time - self.start
        rising, falling = _eased_ramp(elapsed), _eased_ramp(elapsed - (self.duration - EASE_S))
        phases = zip(rising, falling, strict=True)
        phase, rate, change = (self._PHASE_RATE * (a - b) for a, b in phases)
        offset, twist, acceleration = np.zeros(3), np.zeros(6), np.zeros(6)
        for axis, size, turns in self._SWINGS:
            sine = self.scale * size * math.sin(turns * phase)
            cosine = self.scale * size * math.cos(turns * phase)
            offset[axis] = sine
            twist[axis] = cosine * turns * rate
            acceleration[axis] = cosine * turns * change - sine * (turns * rate) ** 2
        pose = Pose(position=self.center.position + offset, quat_xyzw=self.center.quat_xyzw)
        return Setpoint(pose, twist, acceleration, time)

    def error(self, states: Iterable[State], axes: Sequence[Axis] | None = None) -> TrackingError:
        """How far `states` are from the path, each at its own time, with no fitted shift.

        Only states at full speed count: from 2 s after the start until the path eases out. For
        an arm that controls only some `axes`, the others are left out; with five joints, the
        turn about each state's `free_axis`.
        """
        misses = (self.miss(state, axes) for state in states)
        return TrackingError.of([miss for miss in misses if miss is not None])

    def miss(self, state: State, axes: Sequence[Axis] | None = None) -> Array | None:
        """(6,): one state's part in `error`, or None if it does not count."""
        if not SETTLE_S <= state.time - self.start <= self.duration - EASE_S:
            return None
        return _task_error(state, self.at(state.time).pose, axes or AXES)


class RollingEight(FigureEight):
    """For a tool that a base follows: level, 2 m along y and 0.8 m along x. A lap takes 20 s."""

    DURATION: ClassVar = 21  # [s] of one lap, with the easing
    TOP_SPEED: ClassVar = 0.4  # [m/s]
    _PHASE_RATE: ClassVar = math.pi / 10
    _SWINGS: ClassVar = (1, 1.0, 1), (0, 0.4, 2)


def _task_error(state: State, wanted: Pose, axes: Sequence[Axis]) -> Array:
    """(6,): along the base's axes, then about the tool's own, as the controller's task has it."""
    pose = state.pose
    shift = wanted.position - pose.position
    turn = (Pose(quat_xyzw=pose.quat_xyzw * (-1, -1, -1, 1)) @ wanted).rotation_vector
    if len(axes) == 5 and state.free_axis is not None:
        free = state.free_axis @ pose.rotation
        return np.concatenate([shift, turn - (turn @ free) * free])
    return np.where(np.isin(AXES, axes), np.concatenate([shift, turn]), 0.0)


def _rms(values: Array) -> float:
    return math.sqrt(np.mean(np.square(values)))


def _eased_ramp(time: float) -> tuple[float, float, float]:
    """A ramp whose slope rises from 0 to 1 along half a cosine, and its two derivatives."""
    if time <= 0:
        return 0.0, 0.0, 0.0
    if time >= EASE_S:
        return time - EASE_S / 2, 1.0, 0.0
    rate = math.pi / EASE_S
    sine, cosine = math.sin(rate * time), math.cos(rate * time)
    return (time - sine / rate) / 2, (1 - cosine) / 2, rate * sine / 2
