"""The model of a mechanism with loops or mimic joints, in the joints that have a drive."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.mechanics import dynamics
from controlsvc.mechanics.assembling import assemble, first_closure, pack_linkage
from controlsvc.mechanics.description import Description, Loop
from controlsvc.mechanics.kinematics import frame_pose, jacobian, place
from controlsvc.mechanics.linkage import (
    FARTHEST,
    RADIANS_A_METRE,
    Closure,
    Linkage,
    close_loops,
    move_members,
    reduce_jacobian,
    reduce_mass,
    reduce_weight,
    singular_slope,
)
from controlsvc.mechanics.mechanism import Placed
from controlsvc.mechanics.model import Model, Wrenches, by_frame
from controlsvc.mechanics.records import BODY
from controlsvc.pose import Array

if TYPE_CHECKING:
    from typing_extensions import Self

_MOST_SEARCHES = 100  # of 100 rad each, for joints that turn without end only together
_MOMENTS_BORNE = {"ball": 0, "revolute": 2, "fixed": 3}  # about the first of x, y and z


class ClosedChain(Model):
    """A `Model` whose `q` has only the driven joints. The passive ones follow from those.

    `loops`, `driven` and `assembly` are as for `Description.closed_by`; the rest is as for `Model`.
    A posture is reached from the assembled one along a straight line in `q`, less a crank's whole
    turns, which keeps the assembly branch. Where the loops cannot close on the way, a method raises
    InvalidInput.
    """

    def __init__(
        self,
        description: Description,
        tool: str | None = None,
        *,
        loops: Iterable[Loop] = (),
        driven: Iterable[str] | None = None,
        assembly: Mapping[str, float] | None = None,
        **options: Any,
    ) -> None:
        if isinstance(description, Description):
            description = description.closed_by(loops, driven, assembly)
        super().__init__(description, tool, **options)

    @property
    def loops(self) -> tuple[Loop, ...]:
        return self._chain.loops

    @property
    def assembled(self) -> Array:
        """(n,): the `q` from which others are reached."""
        return np.array(self._closure["q"][0, self._driven])

    def assembled_at(self, q: ArrayLike) -> "Self":
        """This model on the same branch, reaching others from `q`: for a way that must bend."""
        model = self._copy()
        model._closure = np.array([self._placed(q).closure])
        return model

    def member_positions(self, q: ArrayLike) -> Array:
        return np.array(self._placed(q).closure["q"][: len(self._links)])

    def member_rates(self, q: ArrayLike) -> Array:
        """G, (N, n): the members' velocities are G q̇."""
        return self._rates(self._placed(q))

    def member_motion(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike
    ) -> tuple[Array, Array, Array]:
        """The members' positions, velocities and accelerations, each (N,)."""
        return self._motion(self._placed(q), qd, qdd)

    def singular_distance(self, q: ArrayLike) -> float:
        """About how far `q` is from a parallel singularity, where the chain could move with its
        drives held. It is in rad, of which a metre counts as 5, and the truer the nearer."""
        closed, slope = self._placed(q), np.zeros(self._count)
        singular_slope(closed.linkage, closed.links, closed.closure, slope)
        slope[self._links["prismatic"][self._driven]] /= RADIANS_A_METRE
        return 1.0 / size if (size := float(np.linalg.norm(slope))) else np.inf

    def within_limits(self, q: ArrayLike, singular_distance: float = 0.0) -> bool:
        """Whether the loops close at `q`, so far from a singularity, with every member in range."""
        q, (lower, upper) = self._values("q", q), np.array([j.range for j in self.members]).T
        try:
            members = self.member_positions(q)
        except InvalidInput:
            return False
        members[self._driven] = q
        in_range = bool(((lower <= members) & (members <= upper)).all())
        return in_range and self.singular_distance(q) >= singular_distance

    def gravity_torque(self, q: ArrayLike) -> Array:
        out = np.empty(self._count)
        reduce_weight(*self._placed(q), self._gravity, out)
        return out

    def loop_wrenches(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        """(k, 6): for each of `loops`, the wrench on its first frame from its second.

        What rigid links leave open, as the force across a planar loop, is the least that will do.
        """
        closed, count = self._placed(q), len(self._links)
        loads = self._member_torques(closed, qd, qdd)

        def tree_jacobian(frame: str | None) -> Array:
            rows = np.empty((6, count))
            jacobian(self._links, closed.bodies, self._frame(frame), rows)
            return rows

        for frame, wrench in by_frame(external_wrench).items():
            loads -= wrench @ tree_jacobian(frame)
        borne, rows = np.zeros((len(self.loops), 6, 6)), []
        for loop, directions in zip(self.loops, borne, strict=True):
            axes = np.array(frame_pose(closed.bodies, self._frame(loop.first))[1]).T
            directions[:3, :3], held = np.eye(3), _MOMENTS_BORNE[loop.kind]
            directions[3 : 3 + held, 3:] = axes[:held]
            rows.append(directions @ (tree_jacobian(loop.first) - tree_jacobian(loop.second)))
        linkage = closed.linkage
        for tie in linkage["ties"][: linkage["tie_count"]]:
            follower, leader = np.eye(count)[[tie["follower"], tie["leader"]]]
            rows.append(follower - tie["multiplier"] * leader)
        passive = linkage["passive"][: linkage["passive_count"]]
        sizes = np.linalg.lstsq(np.vstack(rows).T[passive], loads[passive], rcond=None)[0]
        return np.array(sizes[: 6 * len(borne)].reshape(-1, 1, 6) @ borne)[:, 0]

    def joint_reactions(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        raise InvalidInput("A closed chain's joints share their loads. Use loop_wrenches.")

    def linkage_records(self, members: range) -> tuple[Linkage, Closure]:
        """For the library's own kernels: those of `members`, which no loop leaves, as assembled."""
        linkage, links = (
            pack_linkage(self._chain, self._frames, members),
            self.link_records(members),
        )
        closure = first_closure(linkage, links, self._closure["q"][0, members])
        assert closure is not None
        return linkage, closure

    @property
    def _dense(self) -> str:
        return "a closed chain"

    def _check_kind(self) -> None:
        if not self._chain.is_closed:
            raise ModelError(
                f"No loop or mimic joint is on the way to {shown(self.tool)}. Use Model, or "
                "name a tool beyond the loops."
            )

    def _assemble(self) -> None:
        linkage = pack_linkage(self._chain, self._frames, range(len(self._links)))
        self._closure = assemble(self._chain, linkage, self._links, self._frames).array
        self._linkage = linkage.array
        moments = np.linalg.eigvalsh(self.mass_matrix(self.assembled))
        if not moments[0] > 1e-12 * moments[-1]:
            self._refuse_singular()

    def _placed(self, q: ArrayLike) -> Placed:
        """The records are copies, so threads share none."""
        q, bodies = self._values("q", q), np.empty(len(self._links), BODY)
        closed = Placed(self._linkage.copy()[0], self._links, bodies, self._closure.copy()[0])
        for _ in range(_MOST_SEARCHES):
            if close_loops(closed.linkage, self._links, bodies, q, closed.closure):
                place(self._links, bodies, closed.closure["q"])
                return closed
            if closed.closure["jammed"]:
                break
        goal, last = q.round(4).tolist(), closed.closure["q"][self._driven].round(4).tolist()
        if closed.closure["jammed"] and abs(q).max() <= FARTHEST:
            raise InvalidInput(
                f"The loops cannot close on the way to q = {goal}: the last posture was {last}. "
                "Choose one on this side of that singularity.",
                code="loop_open",
            )
        raise InvalidInput(
            f"q = {goal} is too far to follow the loops to. Take whole turns off it, or come "
            "nearer with assembled_at."
        )

    def _rates(self, closed: Placed) -> Array:
        return np.array(closed.closure["rates"][: len(self._links), : self._count])

    def _motion(self, closed: Placed, qd: ArrayLike, qdd: ArrayLike) -> tuple[Array, Array, Array]:
        move_members(*closed, self._values("qd", qd))
        q, rate, drift = (closed.closure[key][: len(self._links)] for key in ("q", "qd", "drift"))
        return q.copy(), rate.copy(), drift + self._rates(closed) @ self._values("qdd", qdd)

    def _jacobian(self, closed: Placed, frames: list[str | None]) -> Array:
        out = np.empty((len(frames), 6, self._count))
        for name, rows in zip(frames, out, strict=True):
            reduce_jacobian(*closed, self._frame(name), rows)
        return out.reshape(-1, self._count)

    def _mass_matrix(self, closed: Placed) -> Array:
        out = np.empty((self._count, self._count))
        reduce_mass(*closed, out)
        return (out + out.T) / 2 + (0.0 if self._coupling is None else self._coupling)

    def _newton_euler(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike | None
    ) -> tuple[Placed, Array]:
        closed, qdd = self._placed(q), np.zeros(self._count) if qdd is None else qdd
        return closed, self._member_torques(closed, qd, qdd) @ self._rates(closed)

    def _member_torques(self, closed: Placed, qd: ArrayLike, qdd: ArrayLike) -> Array:
        """(N,): what the members would need for this motion if the loops were cut."""
        position, rate, change = self._motion(closed, qd, qdd)
        torques, (stiffness, rest, damping) = np.empty(len(self._links)), self._springs
        dynamics.inverse_dynamics(self._links, closed.bodies, rate, change, self._gravity, torques)
        torques += stiffness * (position - rest) + damping * rate
        if self._coupling is not None:
            torques[self._driven] += self._coupling @ change[self._driven]
        return torques
