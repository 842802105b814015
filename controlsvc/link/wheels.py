"""Where a rolling base's motors are in a tick: in the rows after the robot's joints."""

from msgspec.structs import replace

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo


def driven_rows(robot: Robot) -> list[int]:
    """For each joint that a driver has, its row in the tick's sample and command."""
    count = len(robot.joints)
    return [*range(count, count + len(robot.wheels)), *range(len(robot.coordinates), count)]


def for_coordinates(drives: DriverInfo, robot: Robot) -> DriverInfo:
    """With the coordinates in place of the motors. They take only forces."""
    if not robot.wheels:
        return drives
    count, arms = len(robot.coordinates), slice(len(robot.wheels), None)
    hottest = drives.max_temperature_c
    return replace(
        drives,
        max_stiffness=(0.0,) * count + drives.max_stiffness[arms],
        max_damping=(0.0,) * count + drives.max_damping[arms],
        max_temperature_c=hottest and (None,) * count + hottest[arms],
    )
