"""H, b and the bodies of a tree: joints whose motions are coupled, and no others.

Everything else in the loop sees only the joints that have a drive. A closed chain has more members,
and is reduced to those here.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.jit import kernel
from controlsvc.layout import Array3, JointMatrix, Layout, PerJoint, Rows
from controlsvc.mechanics.dynamics import bias_forces, gravity_torque, mass_matrix
from controlsvc.mechanics.kinematics import jacobian, place, place_frames
from controlsvc.mechanics.linalg import ldl_factor
from controlsvc.mechanics.linkage import (
    LOOPS,
    MEMBERS,
    Closure,
    Linkage,
    close_loops,
    reduce_dynamics,
    reduce_jacobian,
    reduce_weight,
)
from controlsvc.mechanics.records import BodyRecord, FrameRecord, LinkRecord
from controlsvc.mechanics.vectors import Vector, load
from controlsvc.pose import Array


class Dynamics(Layout):
    first: int  # of the robot's joints, which the tree has `count` of in a row
    count: int
    members: int  # of `links` and `bodies`: more than `count` in a closed chain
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
    gapes: bool  # its loops cannot close at `q`, so the terms are those of where they last could
    bodies: Annotated[Rows[BodyRecord], MEMBERS]
    links: Annotated[Rows[LinkRecord], MEMBERS]
    # Of a closed chain.
    linkage: Linkage
    closure: Closure  # at `q`
    trial: Closure  # at the posture that was last tried


@kernel
def update_dynamics(dynamics: Dynamics) -> None:
    """Compute H and b at `q` and `qd`. A singular H makes b NaN."""
    count = dynamics.count
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    if is_closed(dynamics):
        _update_closed(dynamics)
    else:
        place(links, bodies, dynamics.q)
        mass_matrix(links, bodies, dynamics.mass)
        bias_forces(links, bodies, dynamics.qd, load(dynamics.gravity), dynamics.bias)
    for i in range(count if dynamics.has_rotors else 0):
        for j in range(count):
            dynamics.mass[i, j] += dynamics.rotors[i, j]
    if not ldl_factor(dynamics.mass, count, dynamics.mass_factor):
        dynamics.bias[0] = np.nan


@kernel
def weigh(dynamics: Dynamics, gravity: Vector, out: Array) -> None:
    """Write the torque that holds the tree up against `gravity` into `out` (n,)."""
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    place(links, bodies, dynamics.closure.q if is_closed(dynamics) else dynamics.q)
    weigh_as_placed(dynamics, gravity, out)


@kernel
def weigh_as_placed(dynamics: Dynamics, gravity: Vector, out: Array) -> None:
    """Likewise, after `update_dynamics`."""
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    if is_closed(dynamics):
        _weigh_closed(dynamics, gravity, out)
    else:
        gravity_torque(links, bodies, gravity, out)


@kernel
def frame_jacobian(dynamics: Dynamics, frame: FrameRecord, tried: bool, out: Array) -> None:
    """Write J into `out` (6, n): after `update_dynamics`, or if `tried`, after `try_posture`."""
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    if is_closed(dynamics):
        _jacobian_closed(dynamics, frame, tried, out)
    else:
        jacobian(links, bodies, frame, out)


@kernel
def try_posture(dynamics: Dynamics, q: Array, bodies: Rows[BodyRecord]) -> bool:
    """Place the frames of `bodies` for `q` (n,). False if loops cannot close on the way there."""
    if is_closed(dynamics):
        return _try_closed(dynamics, q, bodies)
    place_frames(dynamics.links[: dynamics.members], bodies, q)
    return True


@kernel
def is_closed(dynamics: Dynamics) -> bool:
    return dynamics.members > dynamics.count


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


@LOOPS.defer
@kernel
def _update_closed(dynamics: Dynamics) -> None:
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    linkage, closure, qd = dynamics.linkage, dynamics.closure, dynamics.qd
    dynamics.gapes = not close_loops(linkage, links, bodies, dynamics.q, closure)
    gravity = load(dynamics.gravity)
    reduce_dynamics(linkage, links, bodies, closure, qd, gravity, dynamics.mass, dynamics.bias)
    for i in range(dynamics.members):  # trials begin from here
        dynamics.trial.q[i] = closure.q[i]
        for k in range(dynamics.count):
            dynamics.trial.rates[i, k] = closure.rates[i, k]


@LOOPS.defer
@kernel
def _weigh_closed(dynamics: Dynamics, gravity: Vector, out: PerJoint) -> None:
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    reduce_weight(dynamics.linkage, links, bodies, dynamics.closure, gravity, out)


@LOOPS.defer
@kernel
def _jacobian_closed(dynamics: Dynamics, frame: FrameRecord, tried: bool, out: JointMatrix) -> None:
    links, bodies = dynamics.links[: dynamics.members], dynamics.bodies[: dynamics.members]
    closure = dynamics.trial if tried else dynamics.closure
    reduce_jacobian(dynamics.linkage, links, bodies, closure, frame, out)


@LOOPS.defer
@kernel
def _try_closed(dynamics: Dynamics, q: PerJoint, bodies: Rows[BodyRecord]) -> bool:
    links = dynamics.links[: dynamics.members]
    return close_loops(dynamics.linkage, links, bodies, q, dynamics.trial)
