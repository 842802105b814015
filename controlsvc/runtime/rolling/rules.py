"""Works out, from the robot, what the loop knows of its base."""

import math

import numpy as np

from controlsvc.config.driven import driven_robot
from controlsvc.config.footing import RESERVE, contact_rows
from controlsvc.driver import DriverInfo
from controlsvc.errors import RobotFileError
from controlsvc.mechanics.wheels import add_caster, add_wheel
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.rolling.record import Base, MotorTuning
from controlsvc.runtime.rolling.tick import OVERSPEED_RATIO

_BRAKING = 1.5  # times the acceleration limit


def set_up_base(base: Base, assembly: Assembly, drives: DriverInfo) -> None:
    """Fill in `base`, and fit the core to it. `drives` are the motors and the arms' joints."""
    robot, tree, settings = assembly.robot, assembly.trees[0], assembly.robot.settings.base
    assert settings is not None
    base.coordinates = count = len(robot.coordinates)
    base.joints, base.has_brakes = len(robot.joints), robot.settings.brakes
    base.by_velocity = settings.command == "velocity"
    for wheel in settings.wheels.values():
        place, radius, heading = wheel.position, wheel.radius_m, wheel.heading_rad
        if wheel.offset_m is None:
            add_wheel(base.wheels, place, radius, heading, settings.roller_angle(wheel))
        else:
            offsets = wheel.offset_m, wheel.sideways_offset_m
            add_caster(base.wheels, place, radius, *offsets, wheel.coupling, heading)
    _tune_motors(base, assembly, drives)
    base.course.speed[:] = settings.speed_m_s, settings.speed_rad_s
    base.course.acceleration[:] = settings.acceleration_m_s2, settings.acceleration_rad_s2
    base.odometry.time = base.odometry.measured_at[:] = base.traction.powered_until = -np.inf
    base.mounts[:] = [link.rotation for link in tree.dynamics.links[:2]]

    tree.dynamics.has_rotors = True
    tree.tuning.joint_braking[:count] = _BRAKING * tree.tuning.max_acceleration[:count]
    assembly.core.geometry.near_rest[:count] = np.inf
    own, *arms = (group.control for group in assembly.groups)
    own.walls.braking = min(arm.walls.braking for arm in arms)  # the tree's shapes count on it
    for index, arm in enumerate(arms, 1):
        arm.walls.carriers = count
        base.walls[index].bytes[:] = arm.walls.bytes


def _tune_motors(base: Base, assembly: Assembly, drives: DriverInfo) -> None:
    robot, tuning, settings = assembly.robot, base.tuning, assembly.robot.settings.base
    assert settings is not None
    own, driven = slice(len(robot.wheels)), driven_robot(robot)
    for figure in MotorTuning.fields.keys() - {"braking", "braking_in_drive"}:
        getattr(tuning, figure)[own] = driven.per_joint(figure)[own]
    tuning.max_temperature_c[own] = drives.temperature_limits(driven)[own]
    for motor, most in zip(robot.wheels, drives.max_damping, strict=False):
        if base.by_velocity and motor.drive_damping > most:
            raise RobotFileError(
                f'{robot.source}: under base.command = "velocity", {motor.name} needs a '
                f"drive_damping of {motor.drive_damping:g}, and its drive takes {most:g} at most. "
                'Lower it, or give command = "torque".'
            )
    tuning.drive_damping[own] = np.minimum(tuning.drive_damping[own], drives.max_damping[own])
    # The same at every contact, and so much that at the greatest speeds it exerts the most force.
    leverage = np.square(np.vstack(contact_rows(settings))).sum(axis=0)
    force, speed = np.array([(j.max_torque, j.max_velocity) for j in robot.coordinates]).T
    damping = (force / (OVERSPEED_RATIO * speed * leverage)).min()
    weights = np.array([motor.weight for motor in base.wheels.motors[own]])
    reach = max(math.hypot(*wheel.position) for wheel in settings.wheels.values())
    hardest = RESERVE * (settings.acceleration_m_s2 + reach * settings.acceleration_rad_s2)
    tuning.max_acceleration[own] = hardest / weights
    tuning.braking[own] = damping * weights**2
    tuning.braking_in_drive[own] = np.minimum(tuning.braking[own], drives.max_damping[own])
