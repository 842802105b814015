"""Motions, forces and impedances carried between joints and task, both ways, at one posture."""

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput
from controlsvc.mechanics.arguments import as_matrix
from controlsvc.mechanics.closed_chain import ClosedChain
from controlsvc.mechanics.joint_vector import joint_values
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.operational_space import RankLoss
from controlsvc.mechanics.records import FrameRecord, LinkRecord
from controlsvc.mechanics.task import Axes, Frames, frame_list, row_scales, task_rows
from controlsvc.pose import Array, Pose, as_vector

_SINGULAR = 1e-13


class Transforms:
    """A task of m rows at posture `q`: the chosen `axes` of one frame, or of several.

    An impedance is a stiffness, damping or inertia, and an admittance is the inverse of one. Give
    either as a matrix, as its diagonal, or as one number. A map that does not exist at this
    posture raises RankLoss.
    """

    def __init__(self, model: Model, q: ArrayLike, frame: Frames = None, axes: Axes = None) -> None:
        self._model, self._frames = model, frame_list(frame)
        self._q = joint_values("q", q, "position", model.joint_names)
        self._rows = task_rows(axes, len(self._frames))
        self._full_jacobian = model.jacobian(q, frame)
        self.jacobian: Array = self._full_jacobian[self._rows]

    def tool_velocity(self, qd: ArrayLike) -> Array:
        return self._model.twist(self._q, qd, self._frames)[self._rows]

    def joint_velocity(self, twist: ArrayLike, weights: ArrayLike = 1.0) -> Array:
        """The q̇ of least q̇ᵀW q̇ that gives `twist` (m,), or else comes nearest to it."""
        return self._inverse(weights) @ self._task_vector("twist", twist)

    def tool_acceleration(self, qd: ArrayLike, qdd: ArrayLike) -> Array:
        return self._model.acceleration(self._q, qd, qdd, self._frames)[self._rows]

    def joint_acceleration(
        self, qd: ArrayLike, acceleration: ArrayLike, weights: ArrayLike = 1.0
    ) -> Array:
        """The q̈ of least q̈ᵀW q̈ that gives `acceleration` (m,), or else comes nearest to it."""
        bias = self.tool_acceleration(qd, np.zeros_like(self._q))
        return self._inverse(weights) @ (self._task_vector("acceleration", acceleration) - bias)

    def joint_force(self, wrench: ArrayLike) -> Array:
        """The τ with which the tool exerts `wrench` (m,), gravity apart."""
        return self._task_vector("wrench", wrench) @ self.jacobian

    def tool_force(self, tau: ArrayLike, weights: ArrayLike = 1.0) -> Array:
        """The wrench that the tool exerts under τ. With H as weights, that of a redundant arm."""
        return joint_values("tau", tau, "force", self._model.joint_names) @ self._inverse(weights)

    def joint_impedance(self, tool_impedance: ArrayLike, null_space: ArrayLike = 0.0) -> Array:
        """JᵀZ J, plus the joint impedance `null_space` on the motions that leave the task still."""
        null = np.eye(len(self._q)) - self._inverse(1.0) @ self.jacobian
        felt = self.jacobian.T @ self._task_matrix("tool_impedance", tool_impedance) @ self.jacobian
        return felt + null.T @ self._joint_matrix("null_space", null_space) @ null

    def tool_impedance(self, joint_impedance: ArrayLike) -> Array:
        """(J Z⁻¹Jᵀ)⁻¹."""
        admittance = _inverted(self._joint_matrix("joint_impedance", joint_impedance), "joints")
        return _inverted(self.tool_admittance(admittance), "task")

    def tool_admittance(self, joint_admittance: ArrayLike) -> Array:
        """J Y Jᵀ."""
        given = self._joint_matrix("joint_admittance", joint_admittance)
        return self.jacobian @ given @ self.jacobian.T

    def joint_admittance(self, tool_admittance: ArrayLike, null_space: ArrayLike = 0.0) -> Array:
        """The inverse of `joint_impedance`. A redundant arm needs a `null_space` impedance."""
        impedance = _inverted(self._task_matrix("tool_admittance", tool_admittance), "task")
        return _inverted(self.joint_impedance(impedance, null_space), "joints")

    def geometric_stiffness(self, external_wrench: ArrayLike) -> Array:
        """∂(Jᵀf)/∂q, (n, n), for a wrench (m,) on the tool that stays fixed in world axes."""
        wrenches = np.zeros(len(self._full_jacobian))
        wrenches[self._rows] = self._task_vector("external_wrench", external_wrench)
        closed = isinstance(self._model, ClosedChain)
        total = self._curvature(wrenches) if closed else np.zeros((len(self._q),) * 2)
        jacobians = self._full_jacobian.reshape(-1, 2, 3, len(self._q))
        for (force, moment), (linear, angular) in zip(
            wrenches.reshape(-1, 2, 3), jacobians, strict=True
        ):
            twist = angular.T @ np.cross(moment, angular.T).T
            if closed:  # what is not symmetric comes from turning alone, whatever the mechanism
                total += twist / 2
            else:
                pull = np.triu(np.cross(force, angular.T) @ linear)
                total += pull + np.triu(pull, 1).T + np.tril(twist, -1)
        return total

    def gravity_stiffness(self) -> Array:
        """∂(gravity torque)/∂q, (n, n). Add it to the joints' stiffness if nothing cancels it."""
        total, links = np.zeros((len(self._q),) * 2), self._model.link_records()
        for i, joint in enumerate(self._model.members):
            # A link's weight is a force fixed in world axes, plus the moment of its lever.
            link = LinkRecord(links[i, None])
            frame = FrameRecord(np.array([self._model.frame_record(joint.child)]))
            rotation = self._model.pose(self._q, joint.child).rotation
            lever = rotation @ ((link.center - frame.position) @ frame.rotation)
            weight = link.mass * np.array(self._model.gravity)
            at_origin = Transforms(self._model, self._q, joint.child)
            turns = at_origin.jacobian[3:].T
            total -= at_origin.geometric_stiffness(np.r_[weight, np.cross(lever, weight)])
            total -= turns @ np.cross(np.cross(turns, lever), weight).T  # the lever turns too
        return total

    def tool_stiffness(self, joint_stiffness: ArrayLike, external_wrench: ArrayLike) -> Array:
        """The stiffness felt at a tool that bears a wrench. Without one, use `tool_impedance`."""
        given = self._joint_matrix("joint_stiffness", joint_stiffness)
        return self.tool_impedance(given - self.geometric_stiffness(external_wrench))

    def joint_stiffness(
        self, tool_stiffness: ArrayLike, external_wrench: ArrayLike, null_space: ArrayLike = 0.0
    ) -> Array:
        """The joint stiffness that gives `tool_stiffness` while the tool bears a wrench."""
        unloaded = self.joint_impedance(tool_stiffness, null_space)
        return unloaded + self.geometric_stiffness(external_wrench)

    def singular_values(self, length_scale: float = 1.0) -> Array:
        """J's min(m, n), largest first, with `length_scale` [m] counting as much as 1 rad.

        The last is the distance from singularity, and their product the manipulability.
        """
        rows = row_scales(length_scale, len(self._frames))[self._rows]
        columns = [length_scale if joint.prismatic else 1.0 for joint in self._model.joints]
        scaled = self.jacobian * np.outer(rows, columns)
        return np.asarray(np.linalg.svd(scaled, compute_uv=False), np.float64)

    def is_singular(self, threshold: float = 1e-6, length_scale: float = 1.0) -> bool:
        return bool(self.singular_values(length_scale)[-1] < threshold)

    def _curvature(self, wrenches: Array) -> Array:
        """The symmetric part of ∂(Jᵀf)/∂q, from its quadratic form, which is fᵀJ̇q̇."""
        units = np.eye(len(self._q))
        forms = np.zeros_like(units)
        for i, j in zip(*np.triu_indices(len(units)), strict=True):
            drift = self._model.bias_acceleration(self._q, units[i] + units[j], self._frames)
            forms[i, j] = forms[j, i] = wrenches @ drift
        alone = forms.diagonal() / 4
        return np.asarray(forms - alone - alone[:, None]) / 2

    def _inverse(self, weights: ArrayLike) -> Array:
        try:
            root = np.linalg.inv(np.linalg.cholesky(self._joint_matrix("weights", weights))).T
        except np.linalg.LinAlgError:
            raise InvalidInput("weights must be above zero, or positive definite.") from None
        return np.asarray(root @ np.linalg.pinv(self.jacobian @ root, rcond=1e-12), np.float64)

    def _task_vector(self, name: str, values: ArrayLike) -> Array:
        return as_vector(name, values, len(self._rows))

    def _task_matrix(self, name: str, values: ArrayLike) -> Array:
        return as_matrix(name, values, len(self._rows))

    def _joint_matrix(self, name: str, values: ArrayLike) -> Array:
        return as_matrix(name, values, len(self._q))


def impedance_at(impedance: ArrayLike, frame: Pose) -> Array:
    """A (6, 6) impedance, at the origin and in the axes of `frame`.

    `frame` is a pose relative to the point, and in the axes, that the impedance is given in.
    """
    back = np.kron(np.eye(2), frame.rotation)  # takes a twist from the new frame to the old
    back[:3, 3:] = np.cross(frame.position, frame.rotation.T).T
    return np.asarray(back.T @ as_matrix("impedance", impedance, 6) @ back, np.float64)


def _inverted(matrix: Array, side: str) -> Array:
    _, values, directions = np.linalg.svd(matrix)
    lost = values <= _SINGULAR * values[0]
    if lost.any():
        rank = int((~lost).sum())
        raise RankLoss(
            f"The matrix of the {side} has rank {rank} of {len(matrix)}, and so no inverse. That "
            "means a singular posture, too many axes, a free null space, or buckling under load.",
            rank,
            directions[lost],
        )
    return np.asarray(np.linalg.inv(matrix), np.float64)
