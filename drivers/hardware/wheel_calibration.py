"""Finding the signs of a base's drives, and its casters' zeros, while someone turns the wheels."""

import math

import numpy as np

from controlsvc.config.base import WheelSettings
from controlsvc.config.schema import Group
from controlsvc.errors import DriverError
from controlsvc.pose import Array

from .posing import TRIES, Instruction, Posing

_SWIVEL, _ROLL = 0.5, math.pi / 2  # [rad] that is asked for
_ENOUGH = 0.25  # of that


def calibrate_wheels(posing: Posing, group: Group) -> tuple[Array, Array]:
    """(motors,) each: 1 or -1 as a drive turns as the file says, and its position [rad] at zero."""
    robot = posing.wiring.robot
    assert robot.settings.base is not None
    wheels, pose = robot.settings.base.wheels, robot.per_joint("rest")
    words = "Prop the base up, so that its wheels are free."
    if robot.settings.base.kind == "casters":
        ways = ", ".join(f"{name} toward {_way(wheel)}" for name, wheel in wheels.items())
        words += f" Swivel each caster exactly to where it would trail if its axis moved: {ways}."
    at_zero, flips = posing.ask(Instruction(words, pose.copy()), group), np.zeros(len(group.joints))
    for name, wheel in wheels.items():
        for key in reversed(wheel.motors):  # it rolls while it still has its heading
            index = robot.joint_names.index(f"{name}_{key}")
            pose[index] += _ROLL if key == "rolling" else _SWIVEL
            words = (
                f"Turn only the wheel {name} by about a quarter turn, so that its top moves "
                f"toward {_way(wheel)}."
                if key == "rolling"
                else f"Swivel only the caster {name} by about 30 degrees, counter-clockwise as "
                "seen from above."
            )
            flips[index] = _find_flip(posing, group, index, Instruction(words, pose.copy()))
    return flips, at_zero[: len(flips)]


def _find_flip(posing: Posing, group: Group, index: int, move: Instruction) -> float:
    """A wheel has no mark to go back to, so each move counts from where the last one ended."""
    drives, ratios = posing.wiring.joints, np.diag(posing.wiring.transmission.ratios)
    before, finding = posing.reading(group), ""
    for _ in range(TRIES):
        turned = posing.ask(move._replace(text=finding + move.text), group) - before
        shares = turned / (ratios * move.q[index])
        most = int(np.abs(shares[: len(group.joints)]).argmax())
        if abs(shares[index]) >= max(_ENOUGH, abs(shares[most]) / 2):
            return float(np.sign(shares[index]))
        other = f", but {drives[most]} did" if abs(shares[most]) >= _ENOUGH else ""
        finding = f"{drives[index]} hardly moved{other}. "
    raise DriverError(
        f"{finding}Check the ids and gear ratios in the robot file.", code="calibration_failed"
    )


def _way(wheel: WheelSettings) -> str:
    degrees = round(math.degrees(math.remainder(wheel.heading_rad, math.tau)))
    axes = {0: "+x", 90: "+y", -90: "-y", 180: "-x", -180: "-x"}
    return axes.get(degrees, f"{abs(degrees)} degrees {'left' if degrees > 0 else 'right'} of +x")
