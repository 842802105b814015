"""Deciding which turn each drive is on."""

import math
from typing import Any

import numpy as np

from controlsvc.errors import DriverError
from controlsvc.pose import Array

from ..family import Drive
from .wiring import Wiring

_MARGIN = 0.3  # [rad] beyond its limits that a joint may lie: stops are wider than working limits
_PRISMATIC_MARGIN = 0.03  # [m]
_ENDLESS = 4 * math.tau  # [rad] each way that an endless joint is searched: a coupling counts turns
_MOST_CHOICES = 200_000  # of turns in one group; more are not searched, and count as ambiguous
_OUTSIDE = (
    "Move it within them by hand. If it is within them, its sign or offset is wrong: run "
    "`controlsvc calibrate`."
)


class Homing:
    def __init__(self, wiring: Wiring) -> None:
        robot = wiring.robot
        self._drives = wiring.joints
        self._transmission = wiring.transmission
        self._rest = robot.per_joint("rest")
        self._lower = np.minimum(robot.per_joint("lower"), self._rest)
        self._upper = np.maximum(robot.per_joint("upper"), self._rest)
        self._prismatic = robot.per_joint("prismatic").astype(bool)
        self._margin = np.where(self._prismatic, _PRISMATIC_MARGIN, _MARGIN)
        coupled = [
            [robot.joint_names.index(name) for name in table.joints]
            for table in robot.settings.transmissions
        ]
        alone = set(range(len(self._drives))).difference(*coupled)
        alone -= {index for index, drive in enumerate(self._drives) if drive.rolls}
        self._groups = [*coupled, *([index] for index in sorted(alone))]

    def place_at_rest(self) -> None:
        """At the start, fix the origins of the drives that are homed at rest."""
        at_rest = self._transmission.drive_position(self._rest).tolist()
        for drive, position in zip(self._drives, at_rest, strict=True):
            if drive.settings.homing == "rest":
                distance = position - drive.position
                drive.move_origin(
                    round(distance / drive.turn) * drive.turn if drive.turn else distance
                )
            elif not (drive.absolute or drive.rolls):
                raise DriverError(
                    f"{drive} has no absolute position. Set {drive.key}.homing to "
                    '"rest", and put the arm in its rest pose before every start.',
                    code="position_unknown",
                )
            drive.jumped = False

    def place_by_limits(self) -> None:
        """Then those of the others. Raises DriverError rather than guess."""
        for group in self._groups:
            self._place(group)

    def place_again(self, drive: Drive[Any]) -> None:
        """After a jump, with the drive off. Raises DriverError if its position is lost."""
        if drive.settings.homing == "rest":
            raise DriverError(f"{drive} has lost its position.", code="position_unknown")
        index = self._drives.index(drive)
        self._place(next(group for group in self._groups if index in group))
        drive.jumped = False

    def _place(self, group: list[int]) -> None:
        """Shift the group's drives by whole turns, if all that fit the limits give one pose."""
        read = np.array([drive.position for drive in self._drives])
        as_read = self._transmission.joint_position(read)[group]
        lower, upper, margin = self._lower[group], self._upper[group], self._margin[group]
        shifts = self._shifts(group, as_read)
        q = as_read + shifts @ self._transmission.inverse[np.ix_(group, group)].T
        beyond = np.maximum(lower - q, q - upper)
        fits = (beyond <= margin).all(axis=1)
        if not fits.any():
            raise self._refusal(group, as_read, _OUTSIDE)
        # A hinge is in the same pose a whole turn on. A slide never is.
        apart = q[fits] - q[fits][0]
        apart -= np.where(self._prismatic[group], 0.0, np.round(apart / math.tau) * math.tau)
        if np.abs(apart).max() > 1e-9:
            raise self._refusal(group, as_read, self._ambiguity(group))
        within = (beyond <= 0).all(axis=1)
        best = within if within.any() else fits
        if not shifts[best].any(axis=1).all():
            return  # the reading may stand
        if (np.ptp(q[best], axis=0)[np.isfinite(upper - lower)] > math.pi).any():
            raise self._refusal(group, as_read, self._ambiguity(group))
        least = min(shifts[best].tolist(), key=lambda shift: math.hypot(*shift))
        for index, shift in zip(group, least, strict=True):
            self._drives[index].move_origin(shift)

    def _shifts(self, group: list[int], as_read: Array) -> Array:
        """(choices, drives) [rad]: every choice of whole turns that could fit the limits."""
        margin = self._margin[group]
        ends = np.array([self._lower[group] - margin, self._upper[group] + margin]) - as_read
        ends = np.nan_to_num(ends, neginf=-_ENDLESS, posinf=_ENDLESS)
        turned = self._transmission.ratios[np.ix_(group, group)] * ends[:, np.newaxis]
        lowest, highest = turned.min(axis=0).sum(axis=1), turned.max(axis=0).sum(axis=1)
        turns = [self._unknown_turn(self._drives[index]) for index in group]
        counts = [
            range(math.ceil(low / turn), math.floor(high / turn) + 1) if turn else range(1)
            for turn, low, high in zip(turns, lowest, highest, strict=True)
        ]
        if math.prod(count.stop - count.start for count in counts) > _MOST_CHOICES:
            raise self._refusal(group, as_read, self._ambiguity(group))
        shifts: Array = np.stack(np.meshgrid(*counts), axis=-1).reshape(-1, len(group)) * turns
        return shifts

    @staticmethod
    def _unknown_turn(drive: Drive[Any]) -> float:
        """[rad] of which its position may be any multiple off; 0 if it is certain."""
        return 0.0 if drive.commanded or drive.settings.homing == "rest" else drive.turn or 0.0

    def _ambiguity(self, group: list[int]) -> str:
        drives = [self._drives[index] for index in group]
        keys = " and ".join(f"{drive.key}.homing" for drive in drives if self._unknown_turn(drive))
        return (
            "More than one turn of a drive fits those, so the position is unknown. If the range "
            "is about one turn of the drive, move the joint nearer its middle. Otherwise set "
            f'{keys} to "rest", and put the arm in its rest pose before every start.'
        )

    def _refusal(self, group: list[int], q: Array, remedy: str) -> DriverError:
        readings = "; ".join(
            f"{self._drives[index]} reads {value:.2f}, with limits {self._lower[index]:.2f} to "
            f"{self._upper[index]:.2f}"
            for index, value in zip(group, q, strict=True)
        )
        return DriverError(f"{readings}. {remedy}", code="position_unknown")
