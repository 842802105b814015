"""H, b and the bodies of a tree: joints whose motions are coupled, and no others."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Array3, JointMatrix, Layout, PerJoint, Rows
from controlsvc.mechanics.dynamics import bias_forces, gravity_torque, mass_matrix
from controlsvc.mechanics.kinematics import place
from controlsvc.mechanics.linalg import ldl_factor
from controlsvc.mechanics.records import BodyRecord, LinkRecord
from controlsvc.mechanics.vectors import Vector, load
from controlsvc.pose import Array


class Dynamics(Layout):
    first: int  # of the robot's joints, which the tree has `count` of in a row
    count: int
    gravity: Array3
    # Of the links. The encoders are `windup` ahead, across the gears.
    q: PerJoint
    qd: PerJoint
    windup: PerJoint
    windup_rate: PerJoint
    has_rotors: bool
    rotors: JointMatrix  # the inertia of coupled joints' motors
    # Written by update_dynamics.
    bias: PerJoint
    mass: JointMatrix
    mass_factor: JointMatrix
    bodies: Annotated[Rows[BodyRecord], JOINTS]
    links: Annotated[Rows[LinkRecord], JOINTS]


@kernel
def update_dynamics(dynamics: Dynamics) -> None:
    """Compute H and b at `q` and `qd`. A singular H makes b NaN."""
    count = dynamics.count
    links, bodies = dynamics.links[:count], dynamics.bodies[:count]
    place(links, bodies, dynamics.q)
    mass_matrix(links, bodies, dynamics.mass)
    for i in range(count if dynamics.has_rotors else 0):
        for j in range(count):
            dynamics.mass[i, j] += dynamics.rotors[i, j]
    bias_forces(links, bodies, dynamics.qd, load(dynamics.gravity), dynamics.bias)
    if not ldl_factor(dynamics.mass, count, dynamics.mass_factor):
        dynamics.bias[0] = np.nan


@kernel
def weigh(dynamics: Dynamics, gravity: Vector, out: Array) -> None:
    """Write the torque that holds the tree up against `gravity` into `out` (n,)."""
    links, bodies = dynamics.links[: dynamics.count], dynamics.bodies[: dynamics.count]
    place(links, bodies, dynamics.q)
    gravity_torque(links, bodies, gravity, out)


@kernel
def factor_locked(dynamics: Dynamics, locked: NDArray[np.bool_], out: Array) -> None:
    """Write the factor of H with the `locked` (n,) joints infinitely heavy."""
    for i in range(dynamics.count):
        for j in range(i + 1):
            out[i, j] = 0.0 if i != j and (locked[i] or locked[j]) else dynamics.mass[i, j]
    ldl_factor(out, dynamics.count, out)
    for i in range(dynamics.count):
        if locked[i]:
            out[i, i] = 0.0
