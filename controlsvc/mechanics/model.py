"""The public model of an arm: H q̈ + b = τ + Jᵀf."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, cast, get_args

import numba
import numpy as np
from numpy import empty, ndarray  # looking these up in np would cost a twentieth of a Λ
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, shown
from controlsvc.mechanics import dynamics, kinematics, operational
from controlsvc.mechanics.arguments import as_amount
from controlsvc.mechanics.articulated import solve_mass
from controlsvc.mechanics.inertia_propagation import WORK_SHAPE, propagate_inertia
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.mechanism import Mechanism, Placed
from controlsvc.mechanics.operational_space import OperationalSpace
from controlsvc.mechanics.records import (
    ARTICULATED,
    BASE,
    BODY,
    Table,
)
from controlsvc.mechanics.task import Axes, Frames, frame_list, row_scales, task_rows
from controlsvc.mechanics.vectors import matrix_to_quaternion
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.text import choices

Method: TypeAlias = Literal["explicit", "unit_force", "force_propagation", "inertia_propagation"]

Wrenches: TypeAlias = ArrayLike | Mapping[str | None, ArrayLike]
"""(6,) [N, N m] ON the tool, at its origin and in world axes; or such wrenches by frame."""

_FLOAT = np.dtype(np.float64)


class Model(Mechanism):
    """The kinematics and dynamics of a chain or tree of joints. Immutable; results are new arrays.

    Units are SI. `q`, `qd`, `qdd` and `tau` are (n,), in the order of `joint_names`. Twists,
    accelerations and wrenches are (6,), linear part first, at a frame's origin and in world axes.
    `frame` is a link's name, or None for the tool.
    """

    def pose(self, q: ArrayLike, frame: str | None = None) -> Pose:
        position, rotation = kinematics.frame_pose(self._placed(q).bodies, self._frame(frame))
        return Pose(position=position, quat_xyzw=matrix_to_quaternion(rotation))

    def member_positions(self, q: ArrayLike) -> Array:
        """One for each of `members`."""
        return self._values("q", q).copy()

    def jacobian(self, q: ArrayLike, frame: Frames = None) -> Array:
        """J, (6, n); for a list of frames, theirs stacked."""
        return self._jacobian(self._placed(q), frame_list(frame))

    def twist(self, q: ArrayLike, qd: ArrayLike, frame: Frames = None) -> Array:
        """J q̇."""
        return self.jacobian(q, frame) @ self._values("qd", qd)

    def acceleration(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, frame: Frames = None
    ) -> Array:
        """J q̈ + J̇q̇: the classical acceleration, which is the spatial one plus (ω × v; 0)."""
        bodies = self._newton_euler(q, qd, qdd)[0].bodies
        motions = [kinematics.frame_motion(bodies, self._frame(f))[1] for f in frame_list(frame)]
        return np.ravel(motions)

    def bias_acceleration(self, q: ArrayLike, qd: ArrayLike, frame: Frames = None) -> Array:
        """J̇q̇."""
        return self.acceleration(q, qd, np.zeros(self._count), frame)

    def mass_matrix(self, q: ArrayLike) -> Array:
        """H, (n, n), with armature."""
        return self._mass_matrix(self._placed(q))

    def gravity_torque(self, q: ArrayLike) -> Array:
        """The torques that balance gravity."""
        out = np.empty(self._count)
        dynamics.gravity_torque(self._links, self._placed(q).bodies, self._gravity, out)
        return out

    def bias_forces(self, q: ArrayLike, qd: ArrayLike) -> Array:
        """b: the velocity and gravity terms, and those of the joints' springs and dampers."""
        return self.inverse_dynamics(q, qd, np.zeros(self._count))

    def generalized_forces(self, q: ArrayLike, external_wrench: Wrenches) -> Array:
        """Jᵀf: the load on the joints. Its negative holds the wrench."""
        return self._load(self._placed(q), external_wrench)

    def inverse_dynamics(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        """τ = H q̈ + b - Jᵀf."""
        placed, tau = self._newton_euler(q, qd, qdd)
        return tau if external_wrench is None else tau - self._load(placed, external_wrench)

    def forward_dynamics(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        """q̈ = H⁻¹(τ + Jᵀf - b), in O(n) unless the armature is coupled."""
        placed, bias = self._newton_euler(q, qd, None)
        out = self._values("tau", tau) - bias
        if external_wrench is not None:
            out += self._load(placed, external_wrench)
        if self._dense is None:
            solve_mass(self._links, placed.bodies, self._articulated(placed.bodies), out)
            return out
        factor = self._mass_matrix(placed)
        if not ldl_factor(factor, self._count, factor):
            self._refuse_singular()
        ldl_solve(factor, self._count, out)
        return out

    def joint_reactions(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        """(n, 6): the wrench that each link gets from its parent, at the link's origin."""
        bodies = self._newton_euler(q, qd, qdd)[0].bodies
        reactions: Array = bodies["force"].copy()
        for name, wrench in by_frame(external_wrench).items():
            frame = self._frame(name)
            wrench[3:] += np.cross(kinematics.frame_pose(bodies, frame)[0], wrench[:3])
            link = frame["link"]
            while link != BASE:
                reactions[link] -= wrench
                link = self._links["parent"][link]
        reactions[:, 3:] -= np.cross(bodies["position"], reactions[:, :3])
        return reactions

    def kinetic_energy(self, q: ArrayLike, qd: ArrayLike) -> float:
        """½ q̇ᵀH q̇ [J]."""
        qd = self._values("qd", qd)
        return float(qd @ self.mass_matrix(q) @ qd) / 2

    def potential_energy(self, q: ArrayLike) -> float:
        """[J] of the joints' springs, and of gravity, which counts from the world's origin."""
        stiffness, rest, _ = self._springs
        elastic = stiffness @ (self.member_positions(q) - rest) ** 2 / 2
        return float(elastic - self._placed(q).bodies["moment"].sum(axis=0) @ self._gravity)

    def operational_inertia(
        self, q: ArrayLike, method: Method | None = None, frame: Frames = None, axes: Axes = None
    ) -> Array:
        """Λ, the inertia felt along the task's axes; or RankLoss, which names the lost directions.

        The arguments are those of `operational_space`.
        """
        if method is None and frame is None and axes is None:
            # The common case, in one call: anything in doubt goes the long way, and is named there.
            if not (type(q) is ndarray and q.dtype is _FLOAT and q.ndim == 1):
                q = self._values("q", q)
            out = empty((6, 6))
            kernel, links, bodies, articulated, tool, shares = self._one_call or self._bind()
            if kernel and kernel(links, bodies, articulated, tool, shares, q, out):
                return out
        space = self.operational_space(q, method, frame, axes)
        space.require_full_rank()
        return space.inertia

    def operational_space(
        self,
        q: ArrayLike,
        method: Method | None = None,
        frame: Frames = None,
        axes: Axes = None,
        *,
        length_scale: float = 1.0,
        tolerance: float = 1e-12,
    ) -> OperationalSpace:
        """Λ⁻¹, Ω, Λ, J̄ and the null space, at any posture and for any joint count.

        Args:
            method: by default `force_propagation`, the fastest at every joint count; or
                `explicit`, where the armature is coupled or the chain closed.
            length_scale: the length [m] that counts as much as 1 rad when rank is judged.
            tolerance: a direction is lost if its share of Λ⁻¹ is below this.
        """
        frames, placed = frame_list(frame), self._placed(q)
        rows, scales = task_rows(axes, len(frames)), row_scales(length_scale, len(frames))
        jacobian, bodies = self._jacobian(placed, frames), placed.bodies
        response, inverse = np.empty_like(jacobian), np.empty((len(jacobian),) * 2)
        method = self._checked_method(method, len(frames))
        if method == "explicit":
            if not operational.explicit(self._mass_matrix(placed), jacobian, response, inverse):
                self._refuse_singular()
        elif method == "unit_force":
            articulated = self._articulated(bodies)
            operational.unit_force(self._links, bodies, articulated, jacobian, response, inverse)
        else:
            self._propagate_forces(bodies, frames, response, inverse)
        if method == "inertia_propagation":  # it gives no Ω, so that stays force propagation's
            root, work = np.empty((6, 6)), np.empty(WORK_SHAPE)
            articulated = np.empty(self._count, ARTICULATED)
            propagate_inertia(self._links, bodies, articulated, self._frame(frames[0]), work, root)
            inverse_root = np.linalg.inv(root)
            inverse = inverse_root @ inverse_root.T
        tolerance = as_amount("tolerance", tolerance)
        return OperationalSpace(jacobian, inverse, response.T, rows, scales, tolerance)

    @property
    def _dense(self) -> str | None:
        """What rules out the algorithms that run along the links, if anything does."""
        return None if self._coupling is None else "a coupled armature"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_one_call": ()}  # a copy binds its own arrays

    def _bind(self) -> tuple[Any, ...]:
        """`inertia_at` as compiled, or None where H is `_dense`, and its first arguments.

        It checks no types: numba's dispatch costs half as much as the sums. It holds the
        interpreter's lock, so threads can share its scratch.
        """
        records = np.empty(self._count, BODY), np.empty(self._count, ARTICULATED)
        bound = self._links, *records, self._frames[None], np.empty((6, self._count))
        any_vector = numba.types.Array(numba.float64, 1, "A", readonly=True)
        signature = *map(numba.typeof, bound), any_vector, numba.float64[:, ::1]
        compiled = cast(Any, operational.inertia_at).compile(signature)
        self._one_call = compiled if self._dense is None else None, *bound
        return self._one_call

    def _checked_method(self, method: Method | None, frame_count: int) -> Method:
        if method is None:
            return "force_propagation" if self._dense is None else "explicit"
        if method not in (known := get_args(Method)):
            raise InvalidInput(f"There is no method {shown(method)}. {choices(method, known)}")
        if self._dense is not None and method != "explicit":
            raise InvalidInput(f"{method} cannot take {self._dense}. Use explicit.")
        if method == "inertia_propagation" and frame_count > 1:
            raise InvalidInput(f"{method} takes one frame. Use force_propagation for several.")
        return method

    def _propagate_forces(
        self, bodies: Table, frames: list[str | None], response: Array, inverse: Array
    ) -> None:
        factored = self._links, bodies, self._articulated(bodies)
        for name, shares in zip(frames, response.reshape(-1, 6, self._count), strict=True):
            operational.propagate_forces(*factored, self._frame(name), shares)
        operational.sum_shares(factored[2], response, inverse)
        operational.shares_to_response(*factored, response)

    def _jacobian(self, placed: Placed, frames: list[str | None]) -> Array:
        out = np.empty((len(frames), 6, self._count))
        for name, rows in zip(frames, out, strict=True):
            kinematics.jacobian(self._links, placed.bodies, self._frame(name), rows)
        return out.reshape(-1, self._count)

    def _mass_matrix(self, placed: Placed) -> Array:
        out = np.empty((self._count, self._count))
        dynamics.mass_matrix(self._links, placed.bodies, out)
        return out if self._coupling is None else out + self._coupling

    def _newton_euler(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike | None
    ) -> tuple[Placed, Array]:
        """The bodies in motion, and H q̈ + b."""
        placed, qd, tau = self._placed(q), self._values("qd", qd), np.empty(self._count)
        qdd = np.zeros(self._count) if qdd is None else self._values("qdd", qdd)
        dynamics.inverse_dynamics(self._links, placed.bodies, qd, qdd, self._gravity, tau)
        stiffness, rest, damping = self._springs
        tau += stiffness * (np.asarray(q, np.float64) - rest) + damping * qd
        return placed, tau if self._coupling is None else tau + self._coupling @ qdd

    def _load(self, placed: Placed, external_wrench: Wrenches) -> Array:
        wrenches = by_frame(external_wrench)
        stacked: Array = np.ravel(list(wrenches.values()))
        return stacked @ self._jacobian(placed, list(wrenches))


def by_frame(wrenches: Wrenches | None) -> dict[str | None, Array]:
    if wrenches is None:
        return {}
    given = wrenches if isinstance(wrenches, Mapping) else {None: wrenches}
    return {name: as_vector("external_wrench", wrench, 6) for name, wrench in given.items()}
