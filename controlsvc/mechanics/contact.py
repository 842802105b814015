"""One chain whose tip is in contact: accelerations, contact forces, impacts and drift."""

from dataclasses import dataclass
from types import UnionType
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import ControlError, InvalidInput, shown
from controlsvc.mechanics.arguments import as_amount
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.operational_space import OperationalSpace
from controlsvc.mechanics.records import (
    Table,
)
from controlsvc.mechanics.surfaces import SURFACE, coulomb_force
from controlsvc.mechanics.task import pose_error, task_rows
from controlsvc.pose import Array, Pose, as_vector

_SINGULAR = 1e-11  # of Λ⁻¹
_TOUCHING = 1e-6  # [m]
_STILL = 1e-6  # [m/s]


class IndeterminateContact(ControlError):
    """The contact's forces are not unique, or none exist."""

    code = "indeterminate_contact"


class Contact:
    """A two-sided contact: Ψᵀa = `acceleration`, under the wrench f = `applied` + (Ψ + `drag`) λ.

    Args:
        constrained: Ψ, the k wrenches that the contact can exert. Axis names, as "x y z" for a
            ball joint; or (k, 6) rows; or None, for a rigid hold.
        applied: (6,), the known wrench along the free directions (class I).
        drag: (k, 6), the wrench along the free directions for each unit of λ (class II).
        acceleration: (k,); not zero where the surface is curved or accelerates.
    """

    def __init__(
        self,
        constrained: ArrayLike | None = None,
        *,
        applied: ArrayLike = (0,) * 6,
        drag: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
    ) -> None:
        given = np.array(constrained, dtype=object)
        if constrained is None or all(isinstance(entry, str) for entry in given.flat):
            self.constrained: Array = np.eye(6)[task_rows(given.tolist())]
        else:
            self.constrained = _rows("constrained", given)
        count = len(self.constrained)
        self.applied = as_vector("applied", applied, 6)
        self.drag = np.zeros((count, 6)) if drag is None else _rows("drag", drag)
        if len(self.drag) != count:
            raise InvalidInput(f"drag must have {count} rows, one for each that is constrained.")
        acceleration = np.zeros(count) if acceleration is None else acceleration
        self.acceleration = as_vector("acceleration", acceleration, count)

    @property
    def wrenches(self) -> Array:
        """T, (6, k): the wrench on the tip for each unit of λ."""
        return (self.constrained + self.drag).T

    def coupling(self, inverse_inertia: Array) -> Array | None:
        """A = ΨᵀΛ⁻¹T, (k, k); or None if it is singular."""
        coupling = self.constrained @ inverse_inertia @ self.wrenches
        lengths = np.linalg.norm(self.constrained, axis=1)
        least = np.linalg.svd(coupling / np.outer(lengths, lengths), compute_uv=False)[-1]
        return coupling if least > _SINGULAR * inverse_inertia.max() else None


class Surface:
    """A fixed, one-sided plane through `point` [m]; `normal` points to its free side.

    `friction` is Coulomb's coefficient, and `restitution` the share of its speed that the tip
    bounces back with.
    """

    def __init__(
        self,
        *,
        point: ArrayLike = (0, 0, 0),
        normal: ArrayLike = (0, 0, 1),
        friction: float = 0.0,
        restitution: float = 0.0,
    ) -> None:
        direction = as_vector("normal", normal, 3)
        self.point = as_vector("point", point, 3)
        self.normal = direction / as_amount("The normal's length", np.linalg.norm(direction))
        self.friction = as_amount("friction", friction, zero=True)
        self.restitution = _as_restitution(restitution)

    def record(self) -> Table:
        """(1,) SURFACE, for kernels."""
        figures = self.point, self.normal, self.friction, self.restitution, np.zeros(3)
        return np.array([figures], SURFACE)


@dataclass(frozen=True)
class ContactMotion:
    """A chain's `qdd`, its tip's `acceleration`, and the `wrench` ON the tip, in world axes.

    `multipliers` is λ: for a Surface, the normal force alone. A Contact's `state` is `held`.
    """

    qdd: Array
    acceleration: Array
    wrench: Array
    multipliers: Array
    state: Literal["held", "free", "sticking", "sliding"]


class OpenChain:
    """A chain's motion without its contact, and how a wrench on its tip would change that."""

    def __init__(
        self, model: Model, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, frame: str | None
    ) -> None:
        self.space = model.operational_space(q, frame=frame)
        self.qdd = model.forward_dynamics(q, qd, tau)
        self.acceleration = model.acceleration(q, qd, self.qdd, frame)
        self.twist = self.space.jacobian @ np.asarray(qd, np.float64)

    def shortfall(self, contact: Contact) -> Array:
        """(k,): the acceleration along the constraints that λ has to supply."""
        pushed = self.acceleration + self.space.inverse_inertia @ contact.applied
        return contact.acceleration - contact.constrained @ pushed

    def under(
        self,
        wrench: Array,
        multipliers: Array,
        state: Literal["held", "free", "sticking", "sliding"] = "held",
    ) -> ContactMotion:
        qdd = self.qdd + self.space.response @ wrench
        acceleration = self.acceleration + self.space.inverse_inertia @ wrench
        return ContactMotion(qdd, acceleration, wrench, multipliers, state)


def contact_dynamics(
    model: Model,
    q: ArrayLike,
    qd: ArrayLike,
    tau: ArrayLike,
    contact: Contact | Surface,
    frame: str | None = None,
) -> ContactMotion:
    """Forward dynamics with the frame's origin in contact, in O(n); or IndeterminateContact.

    On a Surface the tip slides, sticks or lifts off. It is free if it is over 1 µm above it, or
    leaving at over 1 µm/s. One that is still approaching needs `touch_down` first.
    """
    check_contact(contact, Contact | Surface)
    chain = OpenChain(model, q, qd, tau, frame)
    if isinstance(contact, Surface):
        gap = contact.normal @ (model.pose(q, frame).position - contact.point)
        return _on_surface(chain, contact, float(gap))
    multipliers = _multipliers(contact, chain.space, chain.shortfall(contact))
    return chain.under(contact.applied + contact.wrenches @ multipliers, multipliers)


def touch_down(
    model: Model,
    q: ArrayLike,
    qd: ArrayLike,
    contact: Contact | Surface,
    frame: str | None = None,
    restitution: float | None = None,
) -> Array:
    """q̇ after a frictionless impact, which reverses the constrained velocity and scales it.

    `restitution` is by default the Surface's, or 0. A tip that is leaving a Surface meets nothing.
    """
    twist = model.twist(q, qd, frame)
    before: Array = np.array(qd, np.float64)
    if isinstance(contact, Surface):
        if contact.normal @ twist[:3] >= 0:
            return before
        restitution = contact.restitution if restitution is None else restitution
    bounce = 1 + _as_restitution(restitution or 0.0)
    return before - _least_change(model, q, contact, frame, bounce * twist)


def remove_drift(
    model: Model,
    q: ArrayLike,
    qd: ArrayLike,
    contact: Contact,
    anchor: Pose,
    frame: str | None = None,
) -> tuple[Array, Array]:
    """The nearest q and q̇, by inertia, that keep the frame at `anchor` along the constraints."""
    for _ in range(2):
        error = pose_error(anchor, model.pose(q, frame))
        q = np.asarray(q, np.float64) - _least_change(model, q, contact, frame, error)
    return np.asarray(q), touch_down(model, q, qd, contact, frame)


def check_contact(contact: object, kind: type | UnionType) -> None:
    if not isinstance(contact, kind):
        raise InvalidInput(
            f"This contact cannot be used here: {shown(contact)}. Give one Contact, as "
            'Contact("z"); or, for a single chain, a Surface.'
        )


def _least_change(
    model: Model, q: ArrayLike, contact: Contact | Surface, frame: str | None, motion: Array
) -> Array:
    """The joint motion, least by inertia, that equals `motion` along the constraints."""
    check_contact(contact, Contact | Surface)
    rows = np.r_[contact.normal, 0, 0, 0] if isinstance(contact, Surface) else contact.constrained
    smooth, space = Contact(rows), model.operational_space(q, frame=frame)
    impulse = _multipliers(smooth, space, smooth.constrained @ motion)
    return space.response @ smooth.wrenches @ impulse


def _on_surface(chain: OpenChain, surface: Surface, gap: float) -> ContactMotion:
    normal, velocity = surface.normal, chain.twist[:3]
    free = chain.under(np.zeros(6), np.zeros(1), "free")
    if gap > _TOUCHING or normal @ velocity > _STILL or normal @ chain.acceleration[:3] >= 0:
        return free
    slip = velocity - normal * (normal @ velocity)
    if (speed := np.linalg.norm(slip)) > _STILL:
        drag = np.r_[-surface.friction * slip / speed, 0, 0, 0]
        contact = Contact(np.r_[normal, 0, 0, 0], drag=drag)
        pressure = _multipliers(contact, chain.space, chain.shortfall(contact))
        return chain.under(contact.wrenches @ pressure, pressure, "sliding")
    x, y, z = map(tuple, chain.space.inverse_inertia[:3, :3])
    force, sticks = coulomb_force(
        (x, y, z), tuple(chain.acceleration[:3]), tuple(normal), surface.friction
    )
    pressure = np.array([normal @ force])
    return chain.under(np.r_[force, 0, 0, 0], pressure, "sticking" if sticks else "sliding")


def _multipliers(contact: Contact, space: OperationalSpace, shortfall: Array) -> Array:
    """The λ of A λ = `shortfall`."""
    coupling = contact.coupling(space.inverse_inertia)
    if coupling is not None and np.linalg.det(coupling / abs(coupling).max()) > 0:
        return np.asarray(np.linalg.solve(coupling, shortfall), np.float64)
    if Contact(contact.constrained).coupling(space.inverse_inertia) is None:
        raise IndeterminateContact(
            "The contact's forces are not unique: the chain cannot move along some direction that "
            "is constrained. Constrain only the directions that it can move in."
        )
    raise IndeterminateContact(
        "Friction draws the tip into the surface as hard as the normal force pushes it out, so no "
        "finite force holds the contact (Painlevé's paradox). Lower the friction, or use "
        "simulate() with surfaces, which resolves it by an impulse.",
        code="contact_jams",
    )


def _rows(name: str, values: ArrayLike) -> Array:
    rows = np.atleast_2d(np.array(values, dtype=object))
    checked = np.array([as_vector(f"Each row of {name}", row, 6) for row in rows])
    if name == "constrained" and np.linalg.matrix_rank(checked) < len(checked):
        raise InvalidInput("The rows of constrained must be independent. Drop the repeated one.")
    return checked


def _as_restitution(value: float) -> float:
    if as_amount("restitution", value, zero=True) > 1:
        raise InvalidInput(f"restitution must be from 0 to 1, not {shown(value)}.")
    return float(value)
