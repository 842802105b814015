"""All that the loop knows and remembers of a rolling base."""

import math
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.walls import Walls
from controlsvc.driver import DriveCommand, Sample
from controlsvc.jit import kernel
from controlsvc.layout import GROUPS, Array2, Array3, Layout, Matrix3, Rows
from controlsvc.link.tick import FaultRecord
from controlsvc.mechanics.vectors import Vector
from controlsvc.mechanics.wheels import MOTORS, Wheels
from controlsvc.pose import Array

PerMotor: TypeAlias = Annotated[Array, MOTORS]


class MotorTuning(Layout):
    max_velocity: PerMotor
    max_torque: PerMotor
    max_torque_rate: PerMotor
    rated_torque: PerMotor
    max_temperature_c: PerMotor
    armature: PerMotor
    coulomb: PerMotor
    viscous: PerMotor
    drive_damping: PerMotor
    max_acceleration: PerMotor  # of a speed loop's setpoint, besides what a caster's swing takes
    braking: PerMotor  # the damping that stops a base which is out of control
    braking_in_drive: PerMotor  # as much of that as the drive can apply


class Odometry(Layout):
    pose: Array3  # x, y and yaw
    travel: float
    twist: Array3  # in the base's axes
    time: float  # of those, and of the motors' `angles`
    angles: PerMotor
    # Each motor's newest reading that is believed.
    q: PerMotor
    qd: PerMotor
    measured_at: PerMotor  # -inf where the next need not follow from it
    strikes: Annotated[NDArray[np.int64], MOTORS]  # readings in a row that were passed over
    # [m] at the contacts, lately.
    drift: PerMotor  # that its velocity has told, and its position has not
    rolled: PerMotor
    top_speed: PerMotor
    slip: PerMotor  # that no motion of the base explains
    left_behind: PerMotor  # by the reference, since its position last changed
    too_fast_for: float
    lie: FaultRecord  # until the faults are cleared
    recoveries: int


class Traction(Layout):
    torque: PerMotor  # as last sent
    velocity: PerMotor
    twist: Array3  # under `command = "velocity"`: the planned accelerations, summed
    exerted: Array3  # scratch
    mean_square_torque: PerMotor
    braked: bool
    stopping_time: float  # [s] that is left of a ramp to rest
    speed_when_braked: PerMotor
    braked_at: PerMotor  # its position as last seen while it is braked
    unmoved: PerMotor  # [m] that its velocity has told since that changed
    freed: int  # a bit for each motor whose reading would make its damping a drive
    powered_until: float  # for braking, once the arms are to be off
    reports_torque: int  # a bit for each drive that has been seen to
    entry_speed: PerMotor  # [m/s] that was last asked of it, before it was braked
    slowed: PerMotor  # [m/s] since then, by the torque that its drive reports
    jolted: PerMotor  # [m/s] of that, lately, which came faster than any braking does
    on_trial: int  # a bit for each drive that has only braked so far


class Witness(Layout):
    last_q: PerMotor
    standing_for: PerMotor  # [s] since that changed
    unseen: PerMotor  # [m/s] that its torque would have given it meanwhile
    probing_for: PerMotor
    probe: PerMotor  # the torque that is added, to have its reading change
    full_probe: PerMotor
    slowest: PerMotor  # of the rates that were lately asked
    fastest: PerMotor
    lost: PerMotor  # [m] against its torque, lately
    unfelt: PerMotor  # the part of that which its drive has not resisted


class Course(Layout):
    """Where the base is being taken."""

    speed: Array2  # linear, then angular
    acceleration: Array2
    in_world: bool  # a client's twist is along the world's axes
    # Of a tool that it follows.
    followed: int  # the group
    anchored: bool
    anchor: Array3  # where that belongs, in the base's frame
    attitude: Matrix3
    reference: Array3  # of the coordinates, as last written


class Base(Layout):
    sample: Sample  # the drives' own
    command: DriveCommand
    coordinates: int
    joints: int  # of the robot, with the coordinates
    by_velocity: bool
    has_brakes: bool  # the arms
    wheels: Wheels
    tuning: MotorTuning
    odometry: Odometry
    traction: Traction
    witness: Witness
    course: Course
    trouble: FaultRecord  # why it cannot be controlled now, if so
    walls: Annotated[Rows[Walls], GROUPS]  # each arm's, in the base's frame
    mounts: Annotated[Array, 2, 3, 3]  # of a differential base's two links, at no yaw
    # Scratch.
    first: PerMotor
    second: PerMotor
    third: PerMotor


@kernel
def is_redundant(base: Base) -> bool:
    """Whether its wheels can contradict each other, and brake it without one of them."""
    return base.wheels.count > base.coordinates


@kernel
def turned(v: Vector, angle: float) -> Vector:
    """`v` turned about z."""
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * v[0] - sin * v[1], sin * v[0] + cos * v[1], v[2]


@kernel
def in_own_axes(base: Base, values: Array, yaw: float) -> Vector:
    """The twist or the wrench that the coordinates' `values` stand for."""
    if base.wheels.holonomic:
        return turned((values[0], values[1], values[2]), -yaw)
    return values[0], 0.0, values[1]


@kernel
def store_coordinates(base: Base, own: Vector, yaw: float, out: Array) -> None:
    """The inverse of `in_own_axes`."""
    if base.wheels.holonomic:
        out[0], out[1], out[2] = turned(own, yaw)
    else:
        out[0], out[1] = own[0], own[2]
