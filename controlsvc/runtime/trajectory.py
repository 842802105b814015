"""Runs a timed path of joints. Whatever slows it, the groups stay on the path, and in step."""

import math
from collections.abc import Sequence

import numpy as np

from controlsvc.control.references.trajectory import LOOKAHEAD, Playback, play
from controlsvc.errors import Refused
from controlsvc.layout import JOINTS
from controlsvc.pose import Array
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.foresight import Foresight
from controlsvc.runtime.paths import JointPath, JointSet
from controlsvc.runtime.upload import Upload

# As `joint_lever` counts.
_NEAR_START, _AT_REST = 0.004, 0.05  # [m, m/s]
_LONGEST_LEAD = 0.01  # [m] over a stiff arm, beyond which the clock waits for it
_JOINING_TIME, _JOINING_SHARE = 0.3, 0.1  # [s] at least; of the acceleration limit at most


class Trajectory(JointSet):
    """Of all joints of `groups`. `paths` has each group's part."""

    def __init__(
        self, assembly: Assembly, groups: Sequence[GroupView], foresight: Foresight
    ) -> None:
        super().__init__(assembly, groups)
        self.upload = Upload(assembly, groups, self.joints, foresight)
        self.paths = [TrajectoryPath(self, group) for group in groups]
        self.stopping = False
        self._clock = clock = Playback(sizes={JOINTS: len(self.joints)})
        self.state, clock.joints = clock.state[:3], len(self.joints)
        clock.max_acceleration = assembly.robot.per_joint("max_acceleration")[self.joints]
        self._robot, self._tick = assembly.robot, assembly.core.record
        self._points, self._rate, self._played_at = np.zeros((0, 0)), 1.0, 0.0

    @property
    def at_rest(self) -> bool:
        return not self._clock.rate

    def start(self, points: Array) -> None:
        """Begin with the `points` of `upload`, from the references. Raises Refused."""
        clock, first = self._clock, points[0, 1 : len(self.joints) + 1]
        start, (arm, lower, upper) = np.zeros((2, 3, len(first)))
        for path in self.paths:
            tree, own, columns = path.tree, path.own, path.columns
            path.read_reference(start)
            arm[columns] = tree.dynamics.q[own]
            lower[columns], upper[columns] = tree.range.lower[own], tree.range.upper[own]
        self._check_start(first, start, arm)
        self.upload.keep()
        clock.offset, clock.lower, clock.upper = start[0] - first, lower, upper
        easing = np.abs(clock.offset) / (_JOINING_SHARE * clock.max_acceleration)
        clock.joining = max(_JOINING_TIME, math.sqrt(6.0 * easing.max()))
        # A path that is timed right at a limit would lean on its barrier, and be bent by it.
        clock.rate = self._rate = 1.0 / max(self.upload.haste, 1.0)
        clock.time = clock.elapsed = 0.0
        self._points, self._played_at, self.stopping = points, self._tick.time, False
        self.goal = points[-1, 1 : len(first) + 1]
        self.duration = max((float(points[-1, 0]) + LOOKAHEAD) / self._rate, clock.joining)

    def advance(self, _: float) -> float:
        clock, now = self._clock, self._tick.time
        if now > self._played_at:  # once a tick, however many groups ask
            waits = self.stopping
            for group in self.groups:
                control = group.control
                waits |= control.gap > _LONGEST_LEAD and (
                    control.push_share < 1 or not control.spring
                )
            waits &= self.stopping or clock.time < self._points[-1, 0]
            play(clock.array, self._points, 0.0 if waits else self._rate, now - self._played_at)
            self._played_at = now
        return clock.time / self._rate

    def _check_start(self, first: Array, reference: Array, arm: Array) -> None:
        levers = self.levers
        away = levers * np.minimum(np.abs(first - reference[0]), np.abs(first - arm))
        if away[i := int(away.argmax())] > _NEAR_START:
            raise Refused(
                f"Point 0 has {self._robot.joints[self.joints[i]].name} at {first[i]:.4g}, but it "
                f"is at {arm[i]:.4g}; the limit for a start is {_NEAR_START / levers[i]:g} away. "
                "Plan from state().q, or go to point 0 with move_joints first.",
                code="wrong_start",
            )
        if (speeds := levers * np.abs(reference[1]))[i := int(speeds.argmax())] > _AT_REST:
            raise Refused(
                f"Point 0 starts from rest, but {self._robot.joints[self.joints[i]].name} is "
                "moving. Wait until the arm holds.",
                code="wrong_start",
            )


class TrajectoryPath(JointPath):
    def __init__(self, trajectory: Trajectory, group: GroupView) -> None:
        super().__init__(trajectory, group)
        self.trajectory = trajectory
