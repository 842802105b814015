"""Offline simulation of one model, free or in contact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import ControlError, InvalidInput
from controlsvc.mechanics.arguments import as_amount
from controlsvc.mechanics.closed_chain import ClosedChain
from controlsvc.mechanics.contact import (
    Contact,
    Surface,
    check_contact,
    contact_dynamics,
    remove_drift,
)
from controlsvc.mechanics.joint_vector import joint_values
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.surfaces import SURFACE, surface_force
from controlsvc.pose import Array, Pose

MAX_STEPS = 10_000_000
_DIVERGED = 1e6  # in q or q̇; a little further, one more step would overflow

Torque: TypeAlias = Callable[[float, Array, Array], ArrayLike]
"""From time, q and q̇ to τ. It may be called several times in a step, so it should keep no state."""

_Step: TypeAlias = Callable[[Model, float, Array, float], tuple[Array, Array]]


@dataclass(frozen=True)
class Trajectory:
    """`time` (k,) [s], `q` and `qd` (k, n), and the contact's `wrench` (k, 6) ON the tip."""

    time: Array
    q: Array
    qd: Array
    wrench: Array


def simulate(
    model: Model,
    q: ArrayLike,
    qd: ArrayLike,
    duration: float,
    *,
    step: float = 1e-3,
    torque: Torque | None = None,
    contact: Contact | Surface | Sequence[Surface] = (),
    frame: str | None = None,
) -> Trajectory:
    """The motion over `duration` [s], in equal steps of at most `step`.

    Free, or held by a Contact, it is integrated to fourth order; the constraints stay where they
    start. Against Surfaces it is stepped to first order, as the `sim` driver does, through
    touch-down, sticking, sliding and lift-off. A closed chain keeps its branch from step to step,
    and raises InvalidInput if it runs into a parallel singularity.
    """
    count = int(
        np.ceil(min(as_amount("duration", duration) / as_amount("step", step), 1e18) - 1e-9)
    )
    if count > MAX_STEPS:
        raise InvalidInput(f"That is over {MAX_STEPS} steps. Lengthen step, or shorten duration.")
    names = model.joint_names
    state = np.array(
        [joint_values("q", q, "position", names), joint_values("qd", qd, "velocity", names)]
    )
    law = torque or (lambda *_: np.zeros(len(names)))
    if isinstance(contact, Contact):
        advance = _held(law, contact, frame, model.pose(state[0], frame))
    elif surfaces := list(contact) if isinstance(contact, Sequence) else [contact]:
        advance = _against(law, surfaces, frame)
    else:
        advance = _free(law)
    times = np.linspace(0, duration, max(count, 1) + 1)
    states, wrenches = np.empty((len(times), *state.shape)), np.empty((len(times), 6))
    for i, time in enumerate(times.tolist()):
        states[i] = state
        if not abs(state).max() < _DIVERGED:
            raise ControlError(
                f"The simulation has diverged by {time:g} s. Shorten step, or soften the torque.",
                code="diverged",
            )
        if isinstance(model, ClosedChain):
            model = model.assembled_at(state[0])
        state, wrenches[i] = advance(model, time, state, float(times[1]))
    return Trajectory(times, states[:, 0], states[:, 1], wrenches)


def runge_kutta(
    rate: Callable[[float, Array], ArrayLike], time: float, state: Array, step: float
) -> Array:
    """The state one `step` on, by the classical fourth-order method. `rate` is its derivative."""
    first = np.asarray(rate(time, state))
    second = np.asarray(rate(time + step / 2, state + step / 2 * first))
    third = np.asarray(rate(time + step / 2, state + step / 2 * second))
    fourth = np.asarray(rate(time + step, state + step * third))
    return np.asarray(state + step / 6 * (first + 2 * second + 2 * third + fourth))


def _free(torque: Torque) -> _Step:
    def advance(model: Model, time: float, state: Array, step: float) -> tuple[Array, Array]:
        def rate(time: float, state: Array) -> ArrayLike:
            q, qd = state
            return [qd, model.forward_dynamics(q, qd, torque(time, q, qd))]

        return runge_kutta(rate, time, state, step), np.zeros(6)

    return advance


def _held(torque: Torque, contact: Contact, frame: str | None, anchor: Pose) -> _Step:
    if contact.acceleration.any():
        raise InvalidInput(
            "simulate() keeps a contact where it starts, so its acceleration must be zero. "
            "For one that moves, integrate contact_dynamics() with runge_kutta()."
        )

    def advance(model: Model, time: float, state: Array, step: float) -> tuple[Array, Array]:
        wrenches = []

        def rate(time: float, state: Array) -> ArrayLike:
            q, qd = state
            motion = contact_dynamics(model, q, qd, torque(time, q, qd), contact, frame)
            wrenches.append(motion.wrench)
            return [qd, motion.qdd]

        q, qd = runge_kutta(rate, time, state, step)
        return np.array(remove_drift(model, q, qd, contact, anchor, frame)), wrenches[0]

    return advance


def _against(torque: Torque, surfaces: list[Surface], frame: str | None) -> _Step:
    for surface in surfaces:
        check_contact(surface, Surface)
    records = np.concatenate([surface.record() for surface in surfaces], dtype=SURFACE)

    def advance(model: Model, time: float, state: Array, step: float) -> tuple[Array, Array]:
        q, qd = state
        space = model.operational_space(q, frame=frame, axes="x y z")
        free = qd + step * model.forward_dynamics(q, qd, torque(time, q, qd))
        x, y, z = map(tuple, space.inverse_inertia)
        position = tuple(model.pose(q, frame).position)
        velocities = tuple(space.jacobian @ qd), tuple(space.jacobian @ free)
        force = surface_force(records, position, *velocities, (x, y, z), step)
        qd = free + step * space.response @ force
        return np.array([q + step * qd, qd]), np.r_[force, 0, 0, 0]

    return advance
