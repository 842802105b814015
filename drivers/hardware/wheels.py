"""What a rolling base asks of its wheels' drives, beyond what any joint does."""

import math
from typing import Any

from controlsvc.config.schema import Joint
from controlsvc.errors import DriverError

from ..family import Drive
from .wiring import Wiring

_ODD_SHARE = 1e-3  # of a wrap, by which it may miss whole turns: makers round their ranges
_NEVER_REACHED = 1e5  # [rad] of a steering, one way


def check_wheels(wiring: Wiring) -> None:
    """Once the families' checks have told each drive's ranges. Raises DriverError."""
    base, problems = wiring.robot.settings.base, list[str]()
    by_velocity = base is not None and base.command == "velocity"
    for motor, drive in zip(wiring.robot.wheels, wiring.joints, strict=False):
        gain = _gain_problem(motor, drive) if by_velocity else ""
        problems += filter(None, (_speed_problem(motor, drive), _wrap_problem(drive), gain))
    if problems:
        raise DriverError("\n".join(problems), code="drive_mismatch")


def _speed_problem(motor: Joint, drive: Drive[Any]) -> str:
    most = drive.velocity_range / drive.settings.gear_ratio
    if motor.max_velocity <= most * 1.001:
        return ""
    return (
        f"{drive} reports speeds only up to {most:.3g} rad/s of its wheel. "
        f"Set {_table(drive)}.max_velocity to that or less."
    )


def _wrap_problem(drive: Drive[Any]) -> str:
    """How often a reading has wrapped is known only to the process that saw it."""
    if drive.rolls or not (drive.turn and drive.wrap and drive.wrap < _NEVER_REACHED):
        return ""
    if abs(math.remainder(drive.wrap, drive.turn)) <= _ODD_SHARE * drive.wrap:
        return ""
    return (
        f"{drive} steers without end, and its reading wraps every {drive.wrap / drive.turn:.3f} "
        "turns, so the next start would not know its zero. Store a position range of 3.1416 in "
        f"it with the maker's tool, and give that as {drive.key}.options.position_range."
    )


def _gain_problem(motor: Joint, drive: Drive[Any]) -> str:
    most = drive.max_damping * drive.settings.gear_ratio**2 * drive.settings.torque_scale
    if motor.drive_damping <= most * 1.001:
        return ""
    if not most:
        return f'{drive} is given only torques by its driver. Set base.command to "torque".'
    return (
        f"{drive} has a speed loop with a gain of up to {most:.3g} N m s/rad. "
        f"Set {_table(drive)}.drive_damping to that or less."
    )


def _table(drive: Drive[Any]) -> str:
    return drive.key.removesuffix(".drive")
