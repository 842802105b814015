"""Numerical inverse kinematics for any chain, tree or closed chain, within the joints' limits."""

import math
import time
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import ControlError, InvalidInput, shown
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.arguments import as_amount, as_matrix
from controlsvc.mechanics.closed_chain import ClosedChain
from controlsvc.mechanics.joint_vector import joint_values
from controlsvc.mechanics.kinematics import frame_pose, jacobian, place_frames
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.records import (
    BODY,
    FRAME,
    BodyRecord,
    FrameRecord,
    LinkRecord,
)
from controlsvc.mechanics.spatial import store6
from controlsvc.mechanics.task import Axes, pose_error, task_rows
from controlsvc.mechanics.vectors import load, load_matrix, rotation_between, sub
from controlsvc.pose import Array, Pose

_FIRST_DAMPING, _LEAST_DAMPING = 1e-1, 1e-12
_PATIENCE = 8  # steps in which a try must cut its cost by a tenth


class Unreachable(ControlError):
    """No solution was found. `closest` (n,) is the best posture seen, by the task's weights."""

    code = "unreachable"

    def __init__(self, message: str, closest: Array | None = None) -> None:
        super().__init__(message)
        self.closest = closest


def inverse_kinematics(
    model: Model,
    target: Pose | Mapping[str | None, Pose],
    start: ArrayLike | None = None,
    *,
    axes: Axes = None,
    joint_weights: ArrayLike = 1.0,
    task_weights: ArrayLike = 1.0,
    tolerance: float = 1e-9,
    restarts: int = 100,
    max_steps: int = 5000,
    timeout: float | None = None,
) -> Array:
    """A q within the limits that puts the tool at `target`; or Unreachable. It is repeatable.

    Damped least squares, with a step that is linear in the joint count. A closed chain stays on
    its assembly branch, with its passive joints in their ranges too.

    Args:
        target: the tool's pose, or poses by frame.
        start: where to search from; by default the middle of the ranges, or `assembled`.
        axes: the world axes that count, as "x y z" to leave the orientation free.
        joint_weights: (n,), what it costs to move each joint. They settle redundancy.
        task_weights: one for each row of the task. They settle what gives, if not all can be met.
        tolerance: on every row [m or rad].
        restarts: further tries, from seeded random postures. With 0, the solution is one that a
            descent from `start` finds, so the arm does not change its configuration.
        max_steps, timeout: the most steps and seconds, over all tries.
    """
    kind = _ClosedSearch if isinstance(model, ClosedChain) else _Search
    search = kind(model, target, axes, joint_weights, task_weights)
    tolerance, steps_left = as_amount("tolerance", tolerance), as_amount("max_steps", max_steps)
    deadline = time.monotonic() + (math.inf if timeout is None else as_amount("timeout", timeout))
    # A joint without limits is drawn from one turn, or from 2π m.
    low = np.where(
        np.isfinite(search.lower), search.lower, np.minimum(search.upper, np.pi) - 2 * np.pi
    )
    high = np.where(np.isfinite(search.upper), search.upper, np.maximum(low + 2 * np.pi, np.pi))
    q = model.assembled if isinstance(model, ClosedChain) else (low + high) / 2
    if start is not None:
        q = joint_values("start", start, "position", model.joint_names)
    random, closest, least = np.random.default_rng(0), q, math.inf
    for _ in range(1 + int(as_amount("restarts", restarts, zero=True))):
        for q, error, cost in search.descend(q):  # noqa: B020
            if abs(error).max() <= tolerance:
                return q
            if cost < least:
                closest, least = q, cost
            steps_left -= 1
            if steps_left <= 0 or time.monotonic() > deadline:
                raise search.failure(closest, "max_steps" if steps_left <= 0 else "timeout")
        q = random.uniform(low, high)
    raise search.failure(closest, "restarts")


def is_reachable(model: Model, target: Pose | Mapping[str | None, Pose], axes: Axes = None) -> bool:
    """Whether `inverse_kinematics` finds a solution. True is proof; False is strong evidence."""
    try:
        inverse_kinematics(model, target, axes=axes, tolerance=1e-6)
    except Unreachable:
        return False
    return True


class _Search:
    def __init__(
        self,
        model: Model,
        target: Pose | Mapping[str | None, Pose],
        axes: Axes,
        joint_weights: ArrayLike,
        task_weights: ArrayLike,
    ) -> None:
        targets = target if isinstance(target, Mapping) else {None: target}
        if not targets or not all(isinstance(pose, Pose) for pose in targets.values()):
            raise InvalidInput(f"target must be a Pose, or Poses by frame, not {shown(target)}.")
        self.lower, self.upper = model.position_limits
        self._model, self._targets = model, targets
        self._links = model.link_records()
        self._bodies = np.empty(len(self._links), BODY)
        self._frames = np.array([model.frame_record(name) for name in targets], FRAME)
        self._goals = np.array([(0, p.position, p.rotation) for p in targets.values()], FRAME)
        self._rows = np.array(task_rows(axes, len(targets)))
        self._ease = 1 / _weights("joint_weights", joint_weights, len(model.joints))
        self._ease /= self._ease.max()
        self._urgency = np.sqrt(_weights("task_weights", task_weights, len(self._rows)))
        self._urgency /= self._urgency.max()

    def descend(self, q: Array) -> Iterator[tuple[Array, Array, float]]:
        """Levenberg and Marquardt's steps from `q`, each with error and cost, until they stall."""
        q, damping = np.clip(q, self.lower, self.upper), _FIRST_DAMPING
        error, slope, cost = self._evaluate(q)
        costs = [cost]
        while cost < (0.9 * costs[-1 - _PATIENCE] if len(costs) > _PATIENCE else math.inf):
            yield q, error, cost
            trial = self._step(q, error, slope, damping)
            outcome = self._evaluate(trial)
            if outcome[2] < cost:
                q, (error, slope, cost) = trial, outcome
                damping = max(damping / 5, _LEAST_DAMPING)
            else:
                damping *= 8
            costs.append(cost)

    def failure(self, closest: Array, limit: str) -> Unreachable:
        error, linear = self._evaluate(closest)[0], self._rows % 6 < 3
        return Unreachable(
            f"No posture within the limits was found for the target. The closest is off by "
            f"{math.hypot(*error[linear]):.3g} m and {math.hypot(*error[~linear]):.3g} rad. "
            f"The target may be out of reach; if not, raise {limit}.",
            closest,
        )

    def _evaluate(self, q: Array) -> tuple[Array, Array, float]:
        errors, jacobians = self._linearised(q)
        error, slope = errors.ravel()[self._rows], jacobians.reshape(-1, len(q))[self._rows]
        weighted = error * self._urgency
        return error, slope * self._urgency[:, None], float(weighted @ weighted)

    def _linearised(self, q: Array) -> tuple[Array, Array]:
        errors, jacobians = np.empty((len(self._goals), 6)), np.empty((len(self._goals), 6, len(q)))
        _linearise(self._links, self._bodies, self._frames, self._goals, q, errors, jacobians)
        return errors, jacobians

    def _step(self, q: Array, error: Array, slope: Array, damping: float) -> Array:
        """A joint that would pass a limit stops at it, and the others make up for that."""
        ease, base = self._ease.copy(), q.copy()
        while True:
            moves = slope * ease
            system = moves @ slope.T + damping * np.eye(len(error))
            wanted = (
                base + np.linalg.solve(system, error * self._urgency - slope @ (base - q)) @ moves
            )
            allowed = np.clip(wanted, self.lower, self.upper)
            stopped = (wanted < self.lower) | (wanted > self.upper)
            if not stopped.any():
                return np.asarray(allowed)
            base[stopped], ease[stopped] = allowed[stopped], 0.0


class _ClosedSearch(_Search):
    """A posture that does not close, or has a passive joint out of range, is infinitely far off."""

    def _linearised(self, q: Array) -> tuple[Array, Array]:
        model, targets = self._model, self._targets
        if not model.within_limits(q):
            return np.full(6 * len(targets), math.inf), np.zeros((6 * len(targets), len(q)))
        errors = [pose_error(model.pose(q, frame), goal) for frame, goal in targets.items()]
        return np.array(errors), model.jacobian(q, list(targets))


@kernel
def _linearise(
    links: Rows[LinkRecord],
    bodies: Rows[BodyRecord],
    frames: Rows[FrameRecord],
    goals: Rows[FrameRecord],
    q: Array,
    errors: Array,
    jacobians: Array,
) -> None:
    place_frames(links, bodies, q)
    for i in range(len(frames)):
        position, rotation = frame_pose(bodies, frames[i])
        turn = rotation_between(rotation, load_matrix(goals[i].rotation))
        store6(errors[i], (sub(load(goals[i].position), position), turn))
        jacobian(links, bodies, frames[i], jacobians[i])


def _weights(name: str, values: ArrayLike, count: int) -> Array:
    matrix = as_matrix(name, values, count)
    if np.count_nonzero(matrix) != count or not (matrix.diagonal() > 0).all():
        raise InvalidInput(f"{name} must be {count} numbers above zero, not {shown(values)}.")
    return matrix.diagonal().copy()
