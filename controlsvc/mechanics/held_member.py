"""Several chains that hold one rigid member. The cost is linear in their number."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.mechanics.arguments import as_amount, as_matrix
from controlsvc.mechanics.contact import (
    Contact,
    ContactMotion,
    IndeterminateContact,
    OpenChain,
    check_contact,
)
from controlsvc.mechanics.model import Model
from controlsvc.pose import Array, Pose, as_vector


@dataclass(frozen=True, kw_only=True)
class Member:
    """A free body. `pose` is that of its centre of mass, and `twist` is there, in world axes.

    `inertia` [kg m²] is in its own axes: (3, 3), or the diagonal.
    """

    mass: float
    inertia: ArrayLike
    pose: Pose
    twist: ArrayLike = (0,) * 6


@dataclass(frozen=True)
class Hold:
    """A chain's state, and its contact with the member; rigid by default.

    The contact's directions are in world axes, as they are now. They turn with the member.
    """

    model: Model
    q: ArrayLike
    qd: ArrayLike
    tau: ArrayLike
    contact: Contact = field(default_factory=Contact)
    frame: str | None = None


@dataclass(frozen=True)
class MemberMotion:
    """The `acceleration` (6,) of the member's centre, and the motion of each of its `chains`."""

    acceleration: Array
    chains: tuple[ContactMotion, ...]


def member_dynamics(
    member: Member,
    holds: Sequence[Hold],
    external_wrench: ArrayLike = (0,) * 6,
    gravity: ArrayLike | None = None,
) -> MemberMotion:
    """Forward dynamics of the chains and the member together; or IndeterminateContact.

    `external_wrench` acts on the member, at its centre. `gravity` is by default the first chain's.
    """
    mass, twist = as_amount("mass", member.mass, zero=True), as_vector("twist", member.twist, 6)
    if gravity is None:
        gravity = holds[0].model.gravity if holds else (0, 0, 0)
    tensor = member.pose.rotation @ as_matrix("inertia", member.inertia, 3) @ member.pose.rotation.T
    inertia = np.block([[mass * np.eye(3), np.zeros((3, 3))], [np.zeros((3, 3)), tensor]])
    load = as_vector("external_wrench", external_wrench, 6)
    load += np.r_[mass * as_vector("gravity", gravity, 3), -np.cross(twist[3:], tensor @ twist[3:])]

    # A chain that can move along all its constraints is felt as an inertia and a load.
    # For any other, λ cannot be eliminated, and stays an unknown beside the acceleration.
    holders = [_Holder(hold, member.pose.position, twist) for hold in holds]
    stiff = [holder for holder in holders if holder.solution is None]
    for holder in holders:
        load -= holder.shift.T @ holder.contact.applied
        if holder.solution is not None:
            inertia += holder.reaction @ holder.solution[:, :6]
            load -= holder.reaction @ holder.solution[:, 6]
    ends = np.cumsum([6, *(len(holder.shortfall) for holder in stiff)])
    spans = {id(holder): slice(*ends[i : i + 2]) for i, holder in enumerate(stiff)}
    system, right = np.zeros((ends[-1], ends[-1])), np.zeros(ends[-1])
    system[:6, :6], right[:6] = inertia, load
    for holder in stiff:
        span, contact = spans[id(holder)], holder.contact
        system[:6, span], system[span, :6] = holder.reaction, -contact.constrained @ holder.shift
        coupling = contact.constrained @ holder.chain.space.inverse_inertia @ contact.wrenches
        system[span, span], right[span] = coupling, holder.shortfall
    if np.linalg.matrix_rank(system, tol=1e-13 * np.linalg.norm(system, 2)) < len(system):
        raise IndeterminateContact(
            "The motion or the forces are not unique. Either two chains both resist the same "
            "direction rigidly (constrain it in one only), or the member has no inertia in a "
            "direction that no chain holds (give it some)."
        )
    unknowns = np.asarray(np.linalg.solve(system, right), np.float64)

    motions = []
    for holder in holders:
        if holder.solution is None:
            multipliers = unknowns[spans[id(holder)]]
        else:
            multipliers = holder.solution @ np.r_[unknowns[:6], 1.0]
        wrench = holder.contact.applied + holder.contact.wrenches @ multipliers
        motions.append(holder.chain.under(wrench, multipliers))
    return MemberMotion(unknowns[:6], tuple(motions))


class _Holder:
    """One chain's contact law, A λ = shortfall + Ψᵀ shift a₀, for a member's acceleration a₀."""

    def __init__(self, hold: Hold, center: Array, twist: Array) -> None:
        check_contact(hold.contact, Contact)
        self.contact = contact = hold.contact
        self.chain = OpenChain(hold.model, hold.q, hold.qd, hold.tau, hold.frame)
        self.shift = np.eye(6)  # takes a motion from the member's centre to the tip
        self.shift[:3, 3:] = np.cross(
            hold.model.pose(hold.q, hold.frame).position - center, np.eye(3)
        )
        self.reaction = self.shift.T @ contact.wrenches
        spin = twist[3:]
        carried = np.r_[np.cross(spin, self.chain.twist[:3] - twist[:3]), 0, 0, 0]
        sliding = self.chain.twist - self.shift @ twist
        turning = np.cross(spin, sliding.reshape(2, 3)).ravel()
        self.shortfall = self.chain.shortfall(contact) + contact.constrained @ (carried + turning)
        self.solution = None  # (k, 7): λ, from a₀ with a 1 appended
        if (coupling := contact.coupling(self.chain.space.inverse_inertia)) is not None:
            terms = np.column_stack([contact.constrained @ self.shift, self.shortfall])
            self.solution = np.linalg.solve(coupling, terms)
