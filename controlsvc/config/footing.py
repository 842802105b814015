"""How a rolling base stands on the floor: what its wheels can do there, and what would tip it."""

import itertools
import math

import numpy as np

from controlsvc.config.base import BaseSettings
from controlsvc.pose import Array

GRAVITY = 9.81
RESERVE = 2.0  # of force over what the limits ask: for feedback, for the arms, and for braking
GRIP_SHARE = 0.6  # of a wheel's even share of the weight: an arm that reaches out unloads some


def contact_rows(base: BaseSettings) -> list[Array]:
    """For each wheel (1 or 2, k): the speeds of its contact, in the directions that it drives, for
    a unit of each of the base's k speeds. A caster's offset is left out."""
    rows = []
    for wheel in base.wheels.values():
        (x, y), heading = wheel.position, wheel.heading_rad + (base.roller_angle(wheel) or 0.0)
        ways = np.eye(2) if wheel.steering else np.array([[math.cos(heading), math.sin(heading)]])
        full = ways @ [[1.0, 0.0, -y], [0.0, 1.0, x]]
        rows.append(full if base.holonomic else full[:, ::2])
    return rows


def rolling_radii(base: BaseSettings) -> list[float]:
    """[m/rad] of each wheel's contact, in the direction that it drives."""
    return [w.radius_m * math.cos(base.roller_angle(w) or 0.0) for w in base.wheels.values()]


def strongest_forces(base: BaseSettings, mass: float, gripping: bool = True) -> Array:
    """[N, N m]: the most along any heading and about z, each alone, with `mass` [kg] in all.

    No motor is then beyond its limit and, if `gripping`, no wheel slides.
    """
    rows, feet = contact_rows(base), len(base.wheels) + len(base.supports)
    sharing = np.linalg.inv(np.vstack(rows).T @ np.vstack(rows))
    grip = GRIP_SHARE * base.floor_friction * mass * GRAVITY / feet if gripping else math.inf
    most = np.full(2, math.inf)
    for wheel, own, radius in zip(base.wheels.values(), rows, rolling_radii(base), strict=True):
        strength = min(grip, wheel.rolling.max_torque / radius)
        if wheel.steering and wheel.offset_m:
            strength = min(strength, wheel.steering.max_torque / wheel.offset_m)
        forces = own @ sharing
        needed = np.array([np.linalg.norm(forces[:, :-1], 2), np.linalg.norm(forces[:, -1])])
        most = np.minimum(most, strength / np.maximum(needed, 1e-9))
    return most


def room_to_tip(base: BaseSettings, center: Array) -> float:
    """[m] from `center` (2,) to the nearest edge that the base can tip over; negative outside."""
    wheels = base.wheels.values()
    feet = np.array([*(wheel.position for wheel in wheels), *base.supports])
    swing = max(math.hypot(wheel.offset_m or 0.0, wheel.sideways_offset_m) for wheel in wheels)
    room = math.inf
    for first, second in itertools.permutations(feet, 2):
        if length := math.dist(first, second):
            inward = np.array([first[1] - second[1], second[0] - first[0]]) / length
            if ((feet - first) @ inward).min() > -1e-9:
                room = min(room, float((center - first) @ inward))
    return room - swing if room < math.inf else 0.0
