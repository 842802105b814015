"""The torques that a robot's figures predict for a motion."""

from dataclasses import dataclass

import numpy as np

from controlsvc.commissioning.shafts import Shafts, shafts_of
from controlsvc.commissioning.smoothing import Motion
from controlsvc.config.schema import Robot
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics import ClosedChain, Model
from controlsvc.mechanics.dynamics import inverse_dynamics
from controlsvc.mechanics.kinematics import place
from controlsvc.mechanics.linkage import Closure, Linkage, close_loops, move_members, reduce_torques
from controlsvc.mechanics.records import BODY, BodyRecord, LinkRecord, Table
from controlsvc.mechanics.vectors import Vector
from controlsvc.pose import Array
from controlsvc.robot import build_model


@dataclass(frozen=True)
class HeldOut:
    """The motion that a fit did not see: (points, n) each, and NaN where a joint may stick."""

    time: Array  # (points,)
    measured: Array
    before: Array  # as the robot file predicts it
    after: Array  # as the new figures do


def predicted_torques(robot: Robot, motion: Motion) -> Array:
    """(points, n), which hold where a joint slips."""
    model, shafts = build_model(robot), shafts_of(robot)
    twist = compliances(robot) * link_torques(model, motion.q, motion.qd, motion.qdd)
    load = link_torques(model, motion.q - twist, motion.qd, motion.qdd)
    return drive_torques(load, motion, shafts, shafts.figures, robot.per_joint("load_friction"))


def compliances(robot: Robot) -> Array:
    """(n,) [rad/(N m)]: zero for a rigid gear."""
    return np.array([1 / (joint.gear_stiffness or np.inf) for joint in robot.joints])


def drive_torques(
    load: Array, motion: Motion, shafts: Shafts, figures: Array, load_friction: Array
) -> Array:
    """(points, n): the links' `load`, with the shafts' `figures` (3, m) and the gears' loss."""
    own = (figures[:, None] * shafts.terms(motion.qd, motion.qdd)).sum(axis=0)
    torques: Array = load + own @ shafts.ratios + load_friction * np.abs(load) * np.sign(motion.qd)
    return torques


def link_torques(
    model: Model, q: Array, qd: Array, qdd: Array, links: Table | None = None
) -> Array:
    """(points, n): what the gears carry, without armature. `links` take the place of the model's.

    Where a chain's loops cannot close, it is taken to be where they last could.
    """
    links, out = model.link_records() if links is None else links.copy(), np.empty(q.shape)
    links["armature"] = 0.0
    q, qd, qdd = map(np.ascontiguousarray, (q, qd, qdd))
    along = links, np.empty(len(links), BODY), q, qd, qdd, model.gravity, out
    if isinstance(model, ClosedChain):
        linkage, closure = model.linkage_records(range(len(links)))
        _reduced_dynamics_along(linkage.array[0], closure.array[0], *along)
    else:
        _inverse_dynamics_along(*along)
    return out


@kernel
def _inverse_dynamics_along(
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    q: Array,
    qd: Array,
    qdd: Array,
    gravity: Vector,
    out: Array,
) -> None:
    for point in range(len(q)):
        place(links, bodies, q[point])
        inverse_dynamics(links, bodies, qd[point], qdd[point], gravity, out[point])


@kernel
def _reduced_dynamics_along(
    linkage: Linkage,
    closure: Closure,
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    q: Array,
    qd: Array,
    qdd: Array,
    gravity: Vector,
    out: Array,
) -> None:
    for point in range(len(q)):
        close_loops(linkage, links, bodies, q[point], closure)
        place(links, bodies, closure.q)
        move_members(linkage, links, bodies, closure, qd[point])
        for i in range(len(links)):
            for k in range(linkage.count):
                closure.drift[i] += closure.rates[i, k] * qdd[point, k]
        inverse_dynamics(links, bodies, closure.qd, closure.drift, gravity, linkage.torques)
        reduce_torques(linkage, closure, out[point])
