"""Kernels for the map C from a rolling base's twist to the rates of its wheels' motors.

A twist is (vx, vy, ω) [m/s, rad/s] and a wrench (fx, fy, mz) [N, N m]: both at the base's origin
and in its axes, with z up. A positive rate rolls a wheel along its heading, and steers a caster
about z. Arrays by motor may be longer than `count`.

Each motor drives one direction of its wheel's contact with the floor. With P v the body's speeds
in those directions and W q̇ the motors', rolling is P v = W q̇, so C = W⁻¹P. Odometry and the
sharing of a wrench are least squares at the contacts, after R. Holmberg and O. Khatib (2000).
"""

import math
from typing import Annotated

from controlsvc.jit import kernel
from controlsvc.layout import Array2, Array3, Layout, Matrix3, Rows, Size
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.vectors import Vector, dot, load, scale, store, sub
from controlsvc.pose import Array

MOTORS = Size("motors", 16)


class MotorRecord(Layout):
    """A wheel's motor. A caster has two in a row: its steering, and then its drive."""

    steers: bool
    position: Array2  # of the contact; of a caster, its steering axis
    heading: float  # of the direction that it drives; of a caster, at a steering angle of zero
    offset: Array2  # from a caster's axis to its contact: along its heading, and to the left
    weight: float  # [m/rad] W's diagonal: the contact's speed for each rad/s. It may be negative
    carry: float  # [m/rad] of a caster's drive: likewise, for each rad/s of the motor before it
    # Written by place_wheels.
    contact: Array3  # its row of P
    rate: Array3  # its row of C


class Wheels(Layout):
    """A base's motors. Fill a new one with `add_wheel` and `add_caster`, which check nothing."""

    count: int
    holonomic: bool  # if not, the origin is on the wheels' axle, and vy and fy count for nothing
    motors: Annotated[Rows[MotorRecord], MOTORS]
    factor: Matrix3  # of PᵀP; written by place_wheels
    scratch: Array3


def add_wheel(
    wheels: Wheels,
    position: tuple[float, float],
    radius: float,
    heading: float = 0.0,
    roller_angle: float | None = None,
) -> None:
    """Append a wheel that does not steer.

    `roller_angle` [rad] is about z, from the heading to the axis of the roller on the floor: 0 for
    an omni wheel, -π/4 for a mecanum wheel at the front left, and None for a plain wheel.
    """
    motor, turn = wheels.motors[wheels.count], roller_angle or 0.0
    motor.position[:] = position
    motor.heading, motor.weight = heading + turn, radius * math.cos(turn)
    wheels.holonomic = roller_angle is not None
    wheels.count += 1


def add_caster(
    wheels: Wheels,
    position: tuple[float, float],
    radius: float,
    offset: float,
    sideways_offset: float = 0.0,
    coupling: float = 0.0,
    heading: float = 0.0,
) -> None:
    """Append a powered caster's steering and drive.

    The contact trails the steering axis by `offset` [m], and is `sideways_offset` to its left. The
    wheel turns in its fork by the drive's angle plus `coupling` times the steering's.
    """
    steering, drive = wheels.motors[wheels.count], wheels.motors[wheels.count + 1]
    for motor in steering, drive:
        motor.position[:], motor.offset[:] = position, (-offset, sideways_offset)
        motor.heading = heading
    steering.steers, steering.weight = True, offset
    drive.weight, drive.carry = radius, sideways_offset + radius * coupling
    wheels.holonomic = True
    wheels.count += 2


@kernel
def place_wheels(wheels: Wheels, angles: Array) -> bool:
    """Work out P and C at the motors' `angles`, of which only the steerings' count.

    The other kernels need this first. False if the motors leave some motion of the base free.
    """
    normal = wheels.factor
    normal[:] = 0.0
    for i in range(wheels.count):
        motor = wheels.motors[i]
        steered = i > 0 and wheels.motors[i - 1].steers
        heading = motor.heading + (angles[i] if motor.steers else angles[i - 1] if steered else 0.0)
        cos, sin = math.cos(heading), math.sin(heading)
        x = motor.position[0] + cos * motor.offset[0] - sin * motor.offset[1]
        y = motor.position[1] + sin * motor.offset[0] + cos * motor.offset[1]
        if motor.steers:  # it drives the contact across the wheel
            cos, sin = -sin, cos
        row = cos, sin if wheels.holonomic else 0.0, x * sin - y * cos
        own = sub(row, scale(load(wheels.motors[i - 1].rate), motor.carry)) if steered else row
        store(motor.contact, row)
        store(motor.rate, scale(own, 1.0 / motor.weight))
        for j in range(3):
            for k in range(3):
                normal[j, k] += row[j] * row[k]
    if not wheels.holonomic:
        normal[1, 1] = 1.0
    return ldl_factor(normal, 3, normal)


@kernel
def motor_bias(wheels: Wheels, twist: Vector, out: Array) -> None:
    """Write Ċ v [rad/s²]: the motors' accelerations while the twist, in the base's axes, stays."""
    out[: wheels.count] = 0.0
    for i in range(wheels.count - 1):
        steering, drive = wheels.motors[i], wheels.motors[i + 1]
        if steering.steers:
            turning = dot(load(steering.rate), twist)
            along = dot(load(drive.contact), twist) + twist[2] * steering.offset[1]
            across = dot(load(steering.contact), twist) - twist[2] * steering.offset[0]
            out[i] = -along * turning / steering.weight
            out[i + 1] = (across * turning - drive.carry * out[i]) / drive.weight


@kernel
def contact_speed(wheels: Wheels, rates: Array, i: int) -> float:
    """Row `i` of W q̇ [m/s]."""
    motor = wheels.motors[i]
    carried = motor.carry * rates[i - 1] if i > 0 and wheels.motors[i - 1].steers else 0.0
    speed: float = motor.weight * rates[i] + carried
    return speed


@kernel
def fit_twist(wheels: Wheels, rates: Array, misfit: Array) -> Vector:
    """The twist that best explains the motors' `rates`, and in `misfit` each contact's slip [m/s].

    It is linear: steps of the angles give a step of the base, best with the wheels placed halfway.
    """
    twist = wheels.scratch
    twist[:] = 0.0
    for i in range(wheels.count):
        speed = contact_speed(wheels, rates, i)
        for j in range(3):
            twist[j] += wheels.motors[i].contact[j] * speed
    ldl_solve(wheels.factor, 3, twist)
    for i in range(wheels.count):
        fitted = dot(load(wheels.motors[i].contact), load(twist))
        misfit[i] = contact_speed(wheels, rates, i) - fitted
    return load(twist)


@kernel
def share_wrench(wheels: Wheels, wrench: Vector, out: Array) -> None:
    """Write the torques [N m] that put `wrench` on the base with the least contact forces."""
    store(wheels.scratch, wrench)
    ldl_solve(wheels.factor, 3, wheels.scratch)
    for i in range(wheels.count):
        motor = wheels.motors[i]
        force = dot(load(motor.contact), load(wheels.scratch))
        out[i] = motor.weight * force
        if i > 0 and wheels.motors[i - 1].steers:
            out[i - 1] += motor.carry * force


@kernel
def base_wrench(wheels: Wheels, torques: Array) -> Vector:
    """Cᵀτ: the wrench that the motors' `torques` put on the base."""
    x = y = turn = 0.0
    for i in range(wheels.count):
        rate, torque = wheels.motors[i].rate, torques[i]
        x, y, turn = x + rate[0] * torque, y + rate[1] * torque, turn + rate[2] * torque
    return x, y, turn


@kernel
def pose_after(pose: Vector, step: Vector) -> Vector:
    """Where (x, y, yaw) is after a constant twist, given as its `step`: the twist times the time.

    It is exact, along an arc. The yaw is not wrapped.
    """
    half = 0.5 * step[2]
    chord = 1.0 if half == 0.0 else math.sin(half) / half
    cos, sin = chord * math.cos(pose[2] + half), chord * math.sin(pose[2] + half)
    x, y = cos * step[0] - sin * step[1], sin * step[0] + cos * step[1]
    return pose[0] + x, pose[1] + y, pose[2] + step[2]
