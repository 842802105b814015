"""Planned moves: of a tool along a line or through waypoints, and of one group's joints or all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from controlsvc.control.group import Activity
from controlsvc.control.references.moves import Profile, axes_along
from controlsvc.control.references.route import Route, follow_route, plan_route
from controlsvc.control.tuning import LEVER
from controlsvc.pose import Array, Pose
from controlsvc.protocol.checks import MAX_MAGNITUDE
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.goals import along_task, pose_of, unpacked, way_between

_ACCELERATION_SHARE = 0.4  # of the limit; a move is unhurried
_JOINT_SPEED_SHARES = 0.3, 0.9  # of each joint's limit: by default, and at the most
_LEVERS = np.repeat((1.0, LEVER), 3)
_TURN_FOR_EACH_METRE = 4.0  # [rad]: a move's turning speed, from its speed


class MovePath(Protocol):
    """One group's part in a move."""

    activity: Activity

    @property
    def duration(self) -> float:
        """[s], as planned."""

    def advance(self, elapsed: float) -> float:
        """Write the group's target, `elapsed` [s] into the move. Returns how much of its
        `duration` is done, which is less if it has waited; NaN if it has found no way."""

    def planned_position(self) -> Array:
        """[m] along each of the move's axes; angles count with their lever."""

    def way_left(self) -> tuple[Array, Array]:
        """From the arm to the goal: the tool's way (6,), and that of the tree's joints."""


class _ToolPath:
    activity = Activity.CARTESIAN

    def __init__(self, group: GroupView) -> None:
        self.duration, self._goal = 0.0, Pose()
        self._control, self._task, self._line = group.control, group.task, group.control.line

    def way_left(self) -> tuple[Array, Array]:
        way = along_task(self._task, way_between(pose_of(self._task), self._goal))
        return way, way @ self._task.inverse

    def _limits(self, speed: float) -> tuple[Array, Array]:
        """The speeds and the accelerations of a move at `speed` [m/s]: linear, then angular."""
        tuning = self._control.tuning
        speeds = np.minimum((speed, _TURN_FOR_EACH_METRE * speed), 0.999 * tuning.speed)
        return speeds, _ACCELERATION_SHARE * tuning.acceleration


class LinePath(_ToolPath):
    def __init__(self, group: GroupView) -> None:
        super().__init__(group)
        self._profile, self._state = Profile(6), self._line.state

    def plan(self, goal: Pose, speed: float) -> None:
        """A straight move from the reference, at `speed` [m/s]. Raises Refused."""
        reference, line = self._control.reference, self._line
        way = way_between(pose_of(reference), goal)
        axes = np.array([axes_along(way[:3]), axes_along(way[3:])])
        motion = np.array([way, reference.twist, reference.acceleration])
        along = np.einsum("pij,kpj->kpi", axes, motion.reshape(3, 2, 3)).reshape(3, 6)
        distance, along[0] = along[0].copy(), 0.0
        speeds, accelerations = self._limits(speed)
        self._profile.plan(along, distance, speeds.repeat(3), accelerations.repeat(3))
        line.start, line.axes, self._goal = reference, axes, goal
        self.duration = self._profile.duration

    def advance(self, elapsed: float) -> float:
        self._profile.sample(elapsed, self._state)
        return elapsed

    def planned_position(self) -> Array:
        return np.asarray(self._state[0] * _LEVERS)


class RoutePath(_ToolPath):
    def __init__(self, group: GroupView) -> None:
        super().__init__(group)
        self._route = Route()
        self._start = self._route.corners[0]

    def plan(self, poses: Array, speed: float, blend: float) -> None:
        """From the reference through `poses` (m, 7), rounded within `blend` [m] of each."""
        reference, turns = self._control.reference, bool(self._task.axes[3:].any())
        self._start.position, self._start.rotation = reference.position, reference.rotation
        plan_route(self._route.array, poses, turns, *self._limits(speed), blend)
        self._line.axes, self._line.state[0] = np.eye(3), 0.0
        self._goal, self.duration = unpacked(poses[-1]), self._route.duration

    def advance(self, elapsed: float) -> float:
        follow_route(self._route.array, self._line.array, elapsed)
        return elapsed

    def planned_position(self) -> Array:
        return np.array([self._route.travelled])


class JointSet(ABC):
    """All joints of `groups`, as the columns of a command, and a motion of them to `goal`.

    `state` (3, columns) has its present position, velocity and acceleration.
    """

    def __init__(self, assembly: Assembly, groups: Sequence[GroupView]) -> None:
        self.joints = joints = sorted(
            {joint for group in groups for joint in group.settings.joints}
        )
        self.goal, self.state = np.zeros(len(joints)), np.zeros((3, len(joints)))
        self.groups, self.duration = groups, 0.0
        lower, upper = assembly.ends[:, joints].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.middle, self.half_range = (lower + upper) / 2, (upper - lower) / 2
        self.levers = np.concatenate([tree.tuning.joint_lever for tree in assembly.trees])[joints]

    @abstractmethod
    def advance(self, elapsed: float) -> float:
        """Write `state`; see `MovePath.advance`."""


class JointPlan(JointSet):
    """A straight move. `paths` has each group's part."""

    def __init__(self, assembly: Assembly, groups: Sequence[GroupView]) -> None:
        super().__init__(assembly, groups)
        self.paths = [JointPath(self, group) for group in groups]
        self._profile = Profile(len(self.joints))
        self._max_velocity = assembly.robot.per_joint("max_velocity")[self.joints]
        self._max_acceleration = assembly.robot.per_joint("max_acceleration")[self.joints]

    def reachable(self, goal: Array) -> Array:
        """A move to a goal within the limits' margin ends at that."""
        goal = goal.copy()
        for path in self.paths:
            own, columns, ends = path.own, path.columns, path.tree.range
            goal[columns] = np.clip(goal[columns], ends.lower[own], ends.upper[own])
        return goal

    def plan(self, goal: Array, speed: Array | float | None) -> None:
        """From the references to a `reachable` goal. Raises Refused."""
        (usual, most), fastest = _JOINT_SPEED_SHARES, self._max_velocity
        start = np.zeros_like(self.state)
        for path in self.paths:
            path.read_reference(start)
        speeds = usual * fastest if speed is None else np.minimum(most * fastest, speed)
        self._profile.plan(start, goal, speeds, _ACCELERATION_SHARE * self._max_acceleration)
        self.goal, self.state[:], self.duration = goal, start, self._profile.duration

    def advance(self, elapsed: float) -> float:
        self._profile.sample(elapsed, self.state)
        return elapsed


class JointPath:
    """A group's part in a `JointSet`: its joints `own`, of its tree's, are in `columns`.

    `leads` is 1 for each that no group before it has, and else 0.
    """

    activity = Activity.JOINT

    def __init__(self, plan: JointSet, group: GroupView) -> None:
        self._plan, self.tree, self._task = plan, group.tree, group.task
        self.own = np.array(group.joints)
        self.columns = np.searchsorted(plan.joints, group.settings.joints)
        earlier = [
            j for each in plan.groups if each.index < group.index for j in each.settings.joints
        ]
        self.leads = 1.0 - np.isin(group.settings.joints, earlier)
        self._reference = group.tree.joint_reference.array.view(np.float64).reshape(3, -1)

    @property
    def duration(self) -> float:
        return self._plan.duration

    def read_reference(self, out: Array) -> None:
        """Write its joints' columns of `out` (3, columns)."""
        out[:, self.columns] = self._reference[:, self.own]

    def advance(self, elapsed: float) -> float:
        done = self._plan.advance(elapsed)
        self._reference[:, self.own] = self._plan.state.take(self.columns, axis=1)
        return done

    def planned_position(self) -> Array:
        return np.asarray(self._reference[0, self.own] * self.tree.tuning.joint_lever[self.own])

    def way_left(self) -> tuple[Array, Array]:
        travel = np.zeros(self._task.count)
        travel[self.own] = self._plan.goal[self.columns] - self.tree.dynamics.q[self.own]
        return self._task.jacobian @ travel, travel
