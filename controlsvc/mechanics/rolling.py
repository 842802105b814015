"""Rolling bases: on driven wheels, and like a car. See docs/reference/mechanics.md."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.mechanics import wheels
from controlsvc.mechanics.vectors import Vector
from controlsvc.pose import Array, as_vector


class Odometry(NamedTuple):
    twist: Array  # (3,)
    slip: Array  # [m/s] by motor: what no motion of the base explains


class WheeledBase:
    """A base's wheels. Make one with `differential`, `omni`, `mecanum` or `casters`.

    Twists (vx, vy, ω) and wrenches are at the base's origin and in its axes. `angles` are all the
    motors' [rad]; only casters need them.
    """

    def __init__(self, record: wheels.Wheels) -> None:
        self._record, self._casters = record, record.motors[0].steers
        self.motor_count, self.holonomic = record.count, record.holonomic
        if not wheels.place_wheels(record.array[0], np.zeros(record.count)):
            raise ModelError(
                "These wheels leave the base free to move while their motors stand still. "
                "Add a wheel, or change their positions or headings."
            )

    @classmethod
    def differential(cls, track: float, radius: float) -> "WheeledBase":
        """The left wheel and the right, `track` [m] apart, with the origin between them."""
        record, half = wheels.Wheels(), _positive("track", track) / 2
        for side in half, -half:
            wheels.add_wheel(record, (0.0, side), _positive("radius", radius))
        return cls(record)

    @classmethod
    def omni(
        cls,
        positions: ArrayLike,
        headings: ArrayLike,
        radius: float,
        roller_angles: ArrayLike | None = None,
    ) -> "WheeledBase":
        """Wheels at `positions` (k, 2) [m] that roll along `headings` (k,) [rad].

        A roller angle is about z, from the heading to the axis of the roller on the floor.
        """
        record, places = wheels.Wheels(), _places(positions, wheels.MOTORS.capacity)
        count = len(places)
        turns = np.zeros(count) if roller_angles is None else roller_angles
        turns = as_vector("roller_angles", turns, count)
        if (np.abs(turns) > math.radians(89)).any():
            raise InvalidInput("A roller angle must be within 89° of zero, or it drives nothing.")
        headings = as_vector("headings", headings, count)
        for place, heading, turn in zip(places, headings, turns, strict=True):
            wheels.add_wheel(record, place, _positive("radius", radius), heading, turn)
        return cls(record)

    @classmethod
    def mecanum(cls, wheelbase: float, track: float, radius: float) -> "WheeledBase":
        """Front left, front right, rear left and rear right, whose upper rollers make an X."""
        x, y = _positive("wheelbase", wheelbase) / 2, _positive("track", track) / 2
        corners = np.array([(x, y), (x, -y), (-x, y), (-x, -y)])
        return cls.omni(corners, np.zeros(4), radius, np.radians([-45, 45, 45, -45]))

    @classmethod
    def casters(
        cls,
        positions: ArrayLike,
        radius: float,
        offset: float,
        sideways_offset: float = 0.0,
        coupling: float = 0.0,
    ) -> "WheeledBase":
        """Powered casters with their steering axes at `positions` (k, 2): steering, drive, ...

        A contact trails its axis by `offset` [m], and is `sideways_offset` to its left. A wheel
        turns in its fork by the drive's angle plus `coupling` times the steering's.
        """
        record = wheels.Wheels()
        sizes = _positive("radius", radius), _positive("offset", offset)
        rest = _number("sideways_offset", sideways_offset), _number("coupling", coupling)
        for place in _places(positions, wheels.MOTORS.capacity // 2):
            wheels.add_caster(record, place, *sizes, *rest)
        return cls(record)

    def matrix(self, angles: ArrayLike | None = None) -> Array:
        """C, (motors, 3)."""
        return np.array(self._placed(angles).array["motors"]["rate"][0, : self.motor_count])

    def rates(self, twist: ArrayLike, angles: ArrayLike | None = None) -> Array:
        """C v [rad/s]."""
        return np.asarray(self.matrix(angles) @ self._possible("twist", twist))

    def accelerations(
        self, twist: ArrayLike, twist_rate: ArrayLike, angles: ArrayLike | None = None
    ) -> Array:
        """C v̇ + Ċ v [rad/s²], where `twist_rate` is the derivative of the twist's three numbers."""
        bias = np.empty(self.motor_count)
        wheels.motor_bias(self._placed(angles).array[0], self._possible("twist", twist), bias)
        bias += self.matrix(angles) @ self._possible("twist_rate", twist_rate)
        return bias

    def odometry(self, rates: ArrayLike, angles: ArrayLike | None = None) -> Odometry:
        """The twist that leaves the least slip at the contacts, and that slip."""
        rates, slip = as_vector("rates", rates, self.motor_count), np.empty(self.motor_count)
        twist = wheels.fit_twist(self._placed(angles).array[0], rates, slip)
        return Odometry(np.array(twist), slip)

    def torques(self, wrench: ArrayLike, angles: ArrayLike | None = None) -> Array:
        """[N m] that put `wrench` on the base with the least forces at the contacts."""
        torques, wrench = np.empty(self.motor_count), self._possible("wrench", wrench)
        wheels.share_wrench(self._placed(angles).array[0], wrench, torques)
        return torques

    def _placed(self, angles: ArrayLike | None) -> wheels.Wheels:
        if not self._casters:
            return self._record
        if angles is None:
            raise InvalidInput("Casters need `angles`: the steering's and the drive's, in turn.")
        placed = wheels.Wheels(self._record.array.copy())
        if not wheels.place_wheels(placed.array[0], as_vector("angles", angles, self.motor_count)):
            raise InvalidInput("At these angles all contacts coincide, and nothing holds the yaw.")
        return placed

    def _possible(self, name: str, values: ArrayLike) -> Vector:
        x, y, turn = as_vector(name, values, 3).tolist()
        if y and not self.holonomic:
            raise InvalidInput(f"A differential base has no sideways {name}. Give 0, not {y:g}.")
        return x, y, turn


@dataclass(frozen=True)
class Car:
    """A base that steers its front wheels, with its origin in the middle of the rear axle [m].

    `speed` [m/s] is the origin's. `steering` [rad] is that of a wheel in the front axle's middle.
    """

    wheelbase: float
    track: float

    def __post_init__(self) -> None:
        _positive("wheelbase", self.wheelbase)
        _positive("track", self.track)

    def twist(self, speed: float, steering: float) -> Array:
        """(vx, 0, ω)."""
        return np.array([_number("speed", speed), 0.0, speed * self._curvature(steering)])

    def controls(self, twist: ArrayLike) -> tuple[float, float]:
        """The speed and the steering angle. At rest the angle is zero."""
        speed, sideways, turning = as_vector("twist", twist, 3).tolist()
        if sideways or (turning and not speed):
            raise InvalidInput("A car can neither move sideways nor turn on the spot.")
        return speed, math.atan(self.wheelbase * turning / speed) if speed else 0.0

    def ackermann_angles(self, steering: float) -> tuple[float, float]:
        """[rad] of the left front wheel and the right, at which neither slips."""
        curvature = self._curvature(steering)
        across, shift = self.wheelbase * curvature, self.track * curvature / 2
        return math.atan2(across, 1 - shift), math.atan2(across, 1 + shift)

    def _curvature(self, steering: float) -> float:
        if not abs(_number("steering", steering)) < math.pi / 2:
            raise InvalidInput(f"steering must be less than π/2 either way, not {steering:g}.")
        return math.tan(steering) / self.wheelbase


def pose_after(pose: ArrayLike, twist: ArrayLike, seconds: float) -> Array:
    """(x, y, yaw) of a base that keeps its `twist`, exactly. A unicycle's twist is (v, 0, ω)."""
    step = as_vector("twist", twist, 3) * _number("seconds", seconds)
    return np.array(wheels.pose_after(tuple(as_vector("pose", pose, 3)), tuple(step)))


def _number(name: str, value: float) -> float:
    if not (isinstance(value, int | float | np.number) and abs(value) < 1e300):
        raise InvalidInput(f"{name} must be a finite number, not {shown(value)}.")
    return float(value)


def _positive(name: str, value: float) -> float:
    if not _number(name, value) > 0:
        raise InvalidInput(f"{name} must be above 0, not {shown(value)}.")
    return float(value)


def _places(positions: ArrayLike, most: int) -> list[tuple[float, float]]:
    rows = np.array(positions, dtype=object)
    if not (rows.ndim == 2 and 0 < len(rows) <= most):
        raise InvalidInput(f"positions must be 1 to {most} pairs, not {shown(positions)}.")
    return [tuple(as_vector("Each of positions", row, 2)) for row in rows]
