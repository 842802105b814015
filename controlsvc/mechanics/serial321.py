"""Closed-form inverse kinematics for six-joint arms with a spherical wrist, such as the PUMA.

The canonical arm stands straight up at zero, with z up and y forward, and has the axes z, -x, -x,
z, -x, z. A model's own zeros, signs, base and tool are mapped onto it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.mechanics.joint_vector import joint_values
from controlsvc.mechanics.model import Model
from controlsvc.pose import Array, Pose

_MISFIT = 1e-4  # [m or rad]: URDFs write right angles as 1.5708
_ROUNDING = 1e-12  # [m]: nearer than this to the edge of reach is on it
_STRAIGHT = 1e-10  # [rad] of the wrist
_EXACT = 1e-10  # [m or rad]


class Configuration(NamedTuple):
    """Three signs. +1 is: the wrist forward of the first axis; elbow up; wrist flipped."""

    shoulder: int
    elbow: int
    wrist: int

    @property
    def name(self) -> str:
        words = ("backward", "forward"), ("elbow down", "elbow up"), ("no flip", "flip")
        return ", ".join(pair[sign > 0] for pair, sign in zip(words, self, strict=True))


@dataclass(frozen=True)
class Solution:
    """`q` (6,), its `configuration`, and which of shoulder, elbow and wrist are `singular`."""

    q: Array
    configuration: Configuration
    singular: tuple[str, ...]


class Serial321:
    """The solver for a model of this family, whose geometry it recognises; or ModelError.

    Attributes, all [m]: `shoulder_height`, `base_offset` (forward, to the second axis),
    `shoulder_offset` (sideways), `upper_arm`, `forearm` and `eccentricity` (of the forearm).
    """

    def __init__(self, model: Model) -> None:
        joints, self._model, zero = model.joints, model, np.zeros(6)
        if len(model.members) > len(joints):
            raise _not_serial321("it must not be a closed chain")
        if len(joints) != 6 or any(joint.prismatic for joint in joints):
            raise _not_serial321("it must have six joints that turn")
        axes = model.jacobian(zero)[3:].T
        points = np.array([model.pose(zero, joint.child).position for joint in joints])
        for i, j in ((0, 1), (2, 3), (3, 4), (4, 5)):
            if not (abs(axes[i] @ axes[j]) < _MISFIT and axes[i].any() and axes[j].any()):
                raise _not_serial321(f"axes {i + 1} and {j + 1} must be at right angles")
        if np.linalg.norm(np.cross(axes[1], axes[2])) > _MISFIT:
            raise _not_serial321("axes 2 and 3 must be parallel")
        wrist = _meeting_point(points[3:], axes[3:])

        up = axes[0] * _sign(axes[0][2])
        forward = np.cross(axes[1], up) / np.linalg.norm(np.cross(axes[1], up))
        self._base = np.eye(4)
        self._base[:3] = np.column_stack([np.cross(forward, up), forward, up, points[0]])
        turn = self._base[:3, :3]
        shoulder, elbow, wrist = (np.array([points[1], points[2], wrist]) - points[0]) @ turn
        axes = axes @ turn

        signs = np.array([_sign(axes[0][2]), 1, _sign(-axes[2][0]), 1, 1, 1])
        signs[3] = _sign(axes[3] @ (wrist - elbow))
        pitch = math.atan2(*(signs[3] * axes[3][1:]))  # of the forearm, from straight up
        _, self.eccentricity, self.forearm = ((wrist - elbow) @ _about_x(-pitch)).tolist()
        _, self.base_offset, self.shoulder_height = shoulder.tolist()
        self.shoulder_offset, self.upper_arm = float(wrist[0]), math.dist(elbow[1:], shoulder[1:])
        if min(self.upper_arm, math.hypot(self.forearm, self.eccentricity)) < _MISFIT:
            raise _not_serial321("its upper arm and forearm must have a length")
        lift = math.atan2(*(elbow - shoulder)[1:])
        fifth, sixth = axes[4:] @ _about_x(-pitch)
        signs[4] = _sign(-fifth[0])
        roll = math.atan2(-signs[4] * fifth[1], -signs[4] * fifth[0])
        sixth = sixth @ _about_z(roll)
        signs[5] = _sign(sixth[2] if abs(sixth[2]) > _MISFIT else sixth[1])
        bend = math.atan2(*(signs[5] * sixth[1:]))
        self._signs, self._zeros = signs, np.array([0, lift, pitch - lift, roll, bend, 0])
        self._tool = np.linalg.inv(self._wrist_pose(zero)) @ model.pose(zero).matrix
        self._tool_inverse = np.linalg.inv(self._tool)
        self._exact = abs(self._misfit(np.linspace(0.5, 2.5, 6)) - np.eye(4)).max() < _EXACT

    def solve(
        self,
        pose: Pose,
        near: ArrayLike | None = None,
        *,
        configuration: tuple[int, int, int] | None = None,
        within_limits: bool = False,
    ) -> list[Solution]:
        """Every solution, up to eight; none if the pose is out of reach. Angles are in (-π, π].

        Args:
            near: sorts the solutions, nearest first, and sets any angle that a singularity frees.
            configuration: only this one.
            within_limits: only those that whole turns can bring within the joints' limits, turned
                to lie nearest to `near`.
        """
        if not isinstance(pose, Pose):
            raise InvalidInput(f"pose must be a Pose, not {shown(pose)}.")
        labels = [Configuration(*signs) for signs in product((1, -1), repeat=3)]
        if configuration is not None:
            if tuple(configuration) not in labels:
                raise InvalidInput(
                    f"configuration must be three of ±1, not {shown(configuration)}."
                )
            labels = [Configuration(*configuration)]
        hint = np.zeros(6) if near is None else self._checked("near", near)
        solutions = list(self._solutions(pose.matrix @ self._tool_inverse, hint, labels))
        if within_limits:
            turned = (self._turned(solution, hint) for solution in solutions)
            solutions = [solution for solution in turned if solution]
        if near is not None:
            unwrap = np.asarray if within_limits else _wrapped
            solutions.sort(key=lambda solution: math.hypot(*unwrap(solution.q - hint)))
        return solutions

    def configuration(self, q: ArrayLike) -> Configuration:
        return Configuration(*map(_sign, self._margins(q)))

    def singularities(self, q: ArrayLike, threshold: float = 1e-6) -> tuple[str, ...]:
        """Those of shoulder [m], elbow and wrist [rad] that are within `threshold` of singular."""
        margins = zip(Configuration._fields, self._margins(q), strict=True)
        return tuple(name for name, margin in margins if abs(margin) < threshold)

    def _solutions(
        self, goal: Array, hint: Array, labels: list[Configuration]
    ) -> Iterator[Solution]:
        for label in labels:
            solution = self._branch(goal, hint, label)
            # The ideal arm is aimed off by as much as a model with rounded angles differs from it.
            for _ in range(0 if self._exact else 4):
                if solution:
                    aim = goal @ self._misfit(solution.q)
                    solution = self._branch(aim, hint, label) or solution
            # At a singularity two branches are one, which is listed under +1.
            if solution and (
                len(labels) == 1 or all(getattr(label, s) > 0 for s in solution.singular)
            ):
                yield solution

    def _branch(self, goal: Array, hint: Array, label: Configuration) -> Solution | None:
        """The solution for the wrist's pose `goal`, (4, 4) in the world."""
        turn, singular = self._base[:3, :3], []
        x, y, height = ((goal[:3, 3] - self._base[:3, 3]) @ turn).tolist()
        free = self._signs * hint + self._zeros
        radius, offset = math.hypot(x, y), self.shoulder_offset
        if radius < abs(offset) - _ROUNDING:
            return None
        reach = 0.0
        if radius > abs(offset) + _ROUNDING:
            reach = label.shoulder * math.sqrt((radius - offset) * (radius + offset))
        else:
            singular.append("shoulder")
        first = math.atan2(y, x) - math.atan2(reach, offset) if radius > 2 * _ROUNDING else free[0]

        ahead, above = reach - self.base_offset, height - self.shoulder_height
        upper, lower = self.upper_arm, math.hypot(self.forearm, self.eccentricity)
        span = math.hypot(ahead, above)
        slack, fold = upper + lower - span, span - abs(upper - lower)
        if min(slack, fold) < -_ROUNDING:
            return None
        if min(slack, fold) <= _ROUNDING:
            singular.append("elbow")
            slack, fold = (0.0, fold) if slack < fold else (slack, 0.0)
        # The law of cosines by its half angle, which keeps its digits when the arm is straight.
        sine, cosine = slack * (upper + lower + span), fold * (span + abs(upper - lower))
        bend = 2 * label.elbow * math.atan2(math.sqrt(sine), math.sqrt(cosine))
        third = bend - math.atan2(self.eccentricity, self.forearm)
        inner = math.atan2(lower * math.sin(bend), upper + lower * math.cos(bend))
        second = math.atan2(ahead, above) - inner if span > _ROUNDING else free[1]

        rest = (turn @ _about_z(first) @ _about_x(-second - third)).T @ goal[:3, :3]
        tilt = math.hypot(rest[0, 2], rest[1, 2])
        fourth = math.atan2(-label.wrist * rest[0, 2], label.wrist * rest[1, 2])
        if tilt < _STRAIGHT:
            singular.append("wrist")
            fourth, tilt = free[3], 0.0
        fifth = label.wrist * math.atan2(tilt, rest[2, 2])
        last = (_about_z(fourth) @ _about_x(-fifth)).T @ rest
        angles = np.array([first, second, third, fourth, fifth, math.atan2(last[1, 0], last[0, 0])])
        return Solution(_wrapped(self._signs * (angles - self._zeros)), label, tuple(singular))

    def _wrist_pose(self, q: Array) -> Array:
        """(4, 4): the ideal arm's last frame, at the wrist's centre, in the world."""
        first, second, third, fourth, fifth, sixth = self._signs * q + self._zeros
        upper, lower = _about_x(-second), _about_x(-second - third)
        center = upper[:, 2] * self.upper_arm + lower @ (0, self.eccentricity, self.forearm)
        center += self.shoulder_offset, self.base_offset, self.shoulder_height
        pose = np.eye(4)
        pose[:3, :3] = lower @ _about_z(fourth) @ _about_x(-fifth) @ _about_z(sixth)
        pose[:3, 3] = center
        pose[:3] = _about_z(first) @ pose[:3]
        return self._base @ pose

    def _misfit(self, q: Array) -> Array:
        """(4, 4): the ideal arm's wrist, in the frame of the model's."""
        actual = self._model.pose(q).matrix @ self._tool_inverse
        return np.asarray(np.linalg.solve(actual, self._wrist_pose(q)), np.float64)

    def _margins(self, q: ArrayLike) -> tuple[float, float, float]:
        """The three factors of det J. Their signs are the configuration."""
        _, second, third, _, fifth, _ = self._signs * self._checked("q", q) + self._zeros
        bend = third + math.atan2(self.eccentricity, self.forearm)
        lower = math.hypot(self.forearm, self.eccentricity) * math.sin(second + bend)
        reach = self.base_offset + self.upper_arm * math.sin(second) + lower
        return reach, math.sin(bend), math.sin(fifth)

    def _turned(self, solution: Solution, hint: Array) -> Solution | None:
        lower, upper = self._model.position_limits
        least = np.ceil((lower - solution.q - _EXACT) / math.tau)
        most = np.floor((upper - solution.q + _EXACT) / math.tau)
        if (least > most).any():
            return None
        turns = np.clip(np.round((hint - solution.q) / math.tau), least, most)
        q = np.clip(solution.q + math.tau * turns, lower, upper)
        return Solution(q, solution.configuration, solution.singular)

    def _checked(self, argument: str, q: ArrayLike) -> Array:
        return joint_values(argument, q, "position", self._model.joint_names)


def _meeting_point(points: Array, axes: Array) -> Array:
    across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
    point = np.linalg.solve(across.sum(axis=0), np.einsum("kij,kj->i", across, points))
    if abs(np.einsum("kij,kj->ki", across, point - points)).max() > _MISFIT:
        raise _not_serial321("axes 4, 5 and 6 must meet in a point")
    return np.asarray(point, np.float64)


def _not_serial321(rule: str) -> ModelError:
    return ModelError(
        f"This arm is not a Serial321: {rule}. Use inverse_kinematics(), which takes any arm.",
        code="not_serial321",
    )


def _about_x(angle: float) -> Array:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


def _about_z(angle: float) -> Array:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _sign(value: float) -> int:
    return 1 if value >= 0 else -1


def _wrapped(angles: Array) -> Array:
    return np.pi - (np.pi - angles) % math.tau
