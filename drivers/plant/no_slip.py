"""Ties the built-in plant's wheels to the floor.

Its tree has the base's x, y and yaw, and then the wheels' motors, all free. The slip A q̇ gets a
very large inertia, and a force that takes it out within the step. So friction, caps and gears act
on a wheel as on any joint, and wheels that push against each other need no case of their own.
"""

import math
from typing import Annotated

from controlsvc.jit import kernel
from controlsvc.jit.extras import Extra
from controlsvc.layout import JointMatrix, Layout, PerJoint
from controlsvc.mechanics.wheels import MOTORS, Wheels, place_wheels
from controlsvc.pose import Array

ROLLING = Extra()
PLANAR = 3  # joints ahead of the wheels'
_ROWS, _COLUMNS = MOTORS.capacity + 1, PLANAR + MOTORS.capacity


class Footing(Layout):
    wheels: Wheels  # none, unless the tree is a rolling base's
    slip_mass: float  # [kg]
    # Scratch.
    q: Annotated[Array, _COLUMNS]
    rows: Annotated[Array, _ROWS, _COLUMNS]  # A: a row a motor, and then a differential base's own
    slip: Annotated[Array, _ROWS]


@ROLLING.defer
@kernel
def forbid_slip(
    footing: Footing, q: PerJoint, qd: PerJoint, step: float, mass: JointMatrix, force: PerJoint
) -> None:
    """Add to a step's `mass` and `force`. `q` is at its middle, and `qd` at its beginning."""
    columns, rows = PLANAR + footing.wheels.count, footing.rows
    for j in range(columns):
        footing.q[j] = q[j] + 0.5 * step * qd[j]
    find_slip(footing, footing.q, qd)  # as it would be at the step's end
    _find_rows(footing, q)
    for row in range(footing.wheels.count + 1):
        for i in range(columns):
            weighted = footing.slip_mass * rows[row, i]
            if weighted != 0.0:
                force[i] -= weighted * footing.slip[row] / step
                for j in range(columns):
                    mass[i, j] += weighted * rows[row, j]


@kernel
def find_slip(footing: Footing, q: Array, qd: Array) -> None:
    """Write `slip` [m/s]."""
    _find_rows(footing, q)
    for row in range(footing.wheels.count + 1):
        footing.slip[row] = 0.0
        for j in range(PLANAR + footing.wheels.count):
            footing.slip[row] += footing.rows[row, j] * qd[j]


@kernel
def _find_rows(footing: Footing, q: Array) -> None:
    wheels, cos, sin = footing.wheels, math.cos(q[2]), math.sin(q[2])
    place_wheels(wheels, q[PLANAR:])
    for i in range(wheels.count):
        motor, row = wheels.motors[i], footing.rows[i]
        x, y, turn = motor.contact[0], motor.contact[1], motor.contact[2]
        row[0], row[1], row[2] = cos * x - sin * y, sin * x + cos * y, turn
        row[PLANAR + i] = -motor.weight
        if i > 0:
            row[PLANAR + i - 1] = -motor.carry
    if not wheels.holonomic:
        footing.rows[wheels.count, 0], footing.rows[wheels.count, 1] = -sin, cos
