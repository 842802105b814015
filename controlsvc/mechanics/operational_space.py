"""How a mechanism answers forces at its task frames, at one posture."""

from functools import cached_property

import numpy as np

from controlsvc.errors import ControlError
from controlsvc.mechanics.arguments import as_amount
from controlsvc.names import AXES
from controlsvc.pose import Array


class RankLoss(ControlError):
    """Λ does not exist: the task cannot move along `lost_directions` (lost, rows)."""

    code = "rank_loss"

    def __init__(self, message: str, rank: int = 0, lost_directions: Array | None = None) -> None:
        super().__init__(message)
        self.rank, self.lost_directions = rank, lost_directions


class OperationalSpace:
    """The result of `Model.operational_space`, for a task of m rows.

    Where rank is lost, `inertia` and what follows from it are those of the motions that remain.

    Attributes:
        axes: the name of each row.
        jacobian: J, (m, n).
        inverse_inertia: Λ⁻¹ = J H⁻¹ Jᵀ, (m, m). It always exists.
        response: Ω = H⁻¹ Jᵀ, (n, m): the joint accelerations that unit task forces give.
    """

    def __init__(
        self,
        jacobian: Array,
        inverse_inertia: Array,
        response: Array,
        rows: list[int],
        scales: Array,
        tolerance: float,
    ) -> None:
        self.axes = tuple(AXES[row % 6] for row in rows)
        self.jacobian: Array = jacobian[rows]
        self.inverse_inertia: Array = inverse_inertia[rows][:, rows]
        self.response: Array = response[:, rows]
        self._scales = scales[rows]
        # Against all rows, or a task on lost axes alone would be measured against its rounding.
        self._floor = tolerance * (inverse_inertia.diagonal() * scales**2).max()

    @property
    def rank(self) -> int:
        return len(self._modes[0])

    @property
    def lost_directions(self) -> Array:
        """(m - rank, m): unit wrenches that the mechanism resists rigidly; each has fᵀJ = 0."""
        lost = self._modes[2]
        largest = np.take_along_axis(lost, abs(lost).argmax(axis=1)[:, None], axis=1)
        return np.array(lost * np.sign(largest) / np.linalg.norm(lost, axis=1, keepdims=True))

    @property
    def inertia(self) -> Array:
        """Λ, (m, m)."""
        values, kept, _ = self._modes
        root = kept / np.sqrt(values)[:, None]
        return root.T @ root

    @property
    def effective_mass(self) -> Array:
        """(m,) [kg or kg m²]: what a push along each axis alone meets; inf where it cannot move."""
        diagonal = self.inverse_inertia.diagonal()
        moves = diagonal * self._scales**2 > self._floor
        masses = np.full(len(diagonal), np.inf)
        masses[moves] = 1 / diagonal[moves]
        return masses

    @property
    def consistent_inverse(self) -> Array:
        """J̄ = Ω Λ, (n, m): J̄v is the joint velocity of least kinetic energy with twist v."""
        return self.response @ self.inertia

    @property
    def null_projector(self) -> Array:
        """𝒩ᵀ = 1 - JᵀJ̄ᵀ, (n, n): torques that have passed through it leave the task alone."""
        return np.eye(len(self.response)) - (self.consistent_inverse @ self.jacobian).T

    def damped_inertia(self, damping: float) -> Array:
        """(Λ⁻¹ + damping 1)⁻¹: bounded everywhere, but null-space torque leaks into the task."""
        size = len(self.axes)
        damped = self.inverse_inertia + as_amount("damping", damping) * np.eye(size)
        return np.asarray(np.linalg.inv(damped), np.float64)

    def require_full_rank(self) -> None:
        if self.rank == len(self.axes):
            return
        lost = (
            " ".join(f"{x:+.2f} {a}" for x, a in zip(row, self.axes, strict=True) if abs(x) > 0.005)
            for row in self.lost_directions
        )
        raise RankLoss(
            f"Λ does not exist here: the task has rank {self.rank} of {len(self.axes)} and cannot "
            f"move along {'; '.join(lost)}. Choose fewer axes, or use operational_space(), which "
            "gives the inertia of the motions that remain.",
            self.rank,
            self.lost_directions,
        )

    @cached_property
    def _modes(self) -> tuple[Array, Array, Array]:
        """The eigenvalues kept, their wrenches as rows, and the wrenches of those dropped."""
        scaled = self.inverse_inertia * np.outer(self._scales, self._scales)
        values, vectors = np.linalg.eigh(scaled)
        wrenches, kept = vectors.T * self._scales, values > self._floor
        return values[kept], wrenches[kept], wrenches[~kept]
