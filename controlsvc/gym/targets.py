"""From actions in [-1, 1] to a stream of setpoints that can neither jump nor run off from the arm.

The arithmetic is on lists: for so few numbers, numpy takes several times as long.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import sub, truediv

import numpy as np

from controlsvc.client.arm import Arm
from controlsvc.pose import Pose, unchecked_pose
from controlsvc.protocol.state import State

_LEAD_S = 0.2  # of full speed by which a target may lead the arm: more than a stream's usual lag
_OVERDRAWN = 1.25  # times that lead
_FELT = 0.2  # of the greatest force along any axis
_WIDEST_TURN = math.pi / 2  # [rad] about each axis, from the start


class Target(ABC):
    """A point in a box, which moves by at most `speeds` for each `period` [s] along each axis."""

    def __init__(self, speeds: Sequence[float], period: float, relative: bool) -> None:
        self.size = len(speeds)
        self._steps = [speed * period for speed in speeds]
        self._leads = [speed * max(_LEAD_S, 3 * period) for speed in speeds]
        self._relative = relative
        self._lower: Sequence[float] = ()
        self._upper: Sequence[float] = ()
        self._place: list[float] = []
        self._actual: list[float] = []
        self._pushed: list[float] = []  # how it is resisted, while that has bent it far aside

    def begin(self, state: State) -> None:
        """Start an episode from `state`."""
        self.anchor(state)

    def anchor(self, state: State) -> None:
        """Go on from where the arm is."""
        self._place = self._actual = self._measure(state)
        self._pushed = []

    def observe(self, state: State) -> list[float]:
        """Take in where the arm is, and return how far the target leads it."""
        self._actual = self._measure(state)
        leads = [*map(sub, self._place, self._actual)]
        bent = max(map(abs, map(truediv, leads, self._leads))) > _OVERDRAWN
        self._pushed = self._forces(state) if bent else []
        return leads

    def is_far(self, state: State) -> bool:
        """Whether the arm is further from the target than any action puts it."""
        axes = zip(self._place, self._measure(state), self._leads, strict=True)
        return any(abs(place - actual) > _OVERDRAWN * lead for place, actual, lead in axes)

    def send(self, action: Sequence[float]) -> None:
        moved, axes = [], (self._place, self._actual, self._steps, self._leads)
        for share, low, high, place, actual, step, lead in zip(  # noqa: B905
            action, self._lower, self._upper, *axes
        ):
            wish = place + share * step if self._relative else low + (high - low) * (share + 1) / 2
            # No action adds to a lead that is used up. But nor is the target dragged after an arm
            # that sags or is pushed, which would then never come back.
            least = max(place - step, min(place, actual - lead))
            most = min(place + step, max(place, actual + lead))
            moved.append(min(max(min(max(wish, low), high), least), most))
        if self._pushed:  # one axis could go on winding up, as long as another gives way
            felt = _FELT * max(map(abs, self._pushed))
            for i, force in enumerate(self._pushed):
                if abs(force) > felt and force * (moved[i] - self._place[i]) < 0:
                    moved[i] = self._place[i]
        self._servo(moved)
        self._place = moved

    @abstractmethod
    def _measure(self, state: State) -> list[float]: ...

    @abstractmethod
    def _forces(self, state: State) -> list[float]:
        """Of the surroundings, along each axis."""

    @abstractmethod
    def _servo(self, place: list[float]) -> None: ...


class JointTarget(Target):
    """Of all joints, within their limits. One without any has a turn around its home."""

    def __init__(self, arm: Arm, speed: float, turn_speed: float, period: float, relative: bool):
        robot, self._arm = arm.describe(), arm
        limits = robot.joint_limits
        speeds = [
            min(speed if slides else turn_speed, most)
            for slides, most in zip(robot.prismatic, limits.max_velocity, strict=True)
        ]
        super().__init__(speeds, period, relative)
        self._limits = limits

    def begin(self, state: State) -> None:
        super().begin(state)
        ends = list(zip(self._limits.lower, self._limits.upper, self._place, strict=True))
        self._lower = [q - math.pi if lower is None else lower for lower, _, q in ends]
        self._upper = [q + math.pi if upper is None else upper for _, upper, q in ends]

    def _measure(self, state: State) -> list[float]:
        q: list[float] = state.q.tolist()
        return q

    def _forces(self, state: State) -> list[float]:
        return [*state.external_torque]

    def _servo(self, place: list[float]) -> None:
        self._arm.servo_joints(place)


class ToolTarget(Target):
    """Of the tool of `group`: its position, within `span` (3,) [m] of the start; and if it
    `turns`, its rotation vector from the start. Both are in base axes."""

    def __init__(
        self,
        arm: Arm,
        group: str | None,
        span: Sequence[float],
        speed: float,
        turn_speed: float,
        turns: bool,
        period: float,
        relative: bool,
    ) -> None:
        turning = [turn_speed] * 3 if turns else []
        super().__init__([speed] * 3 + turning, period, relative)
        self._arm, self._group = arm if group is None else arm.group(group), group
        self._span, self._turns = [*span, *[_WIDEST_TURN] * len(turning)], turns
        self._start = self._from_start = Pose()
        self._turn_step, self._turn_lead = turn_speed * period, turn_speed * _LEAD_S
        self._askew: list[float] = []  # what it has yet to turn back, if no action turns it

    def begin(self, state: State) -> None:
        self._start = Pose(quat_xyzw=self._own(state).pose.quat_xyzw)
        self._from_start = self._start.inverse()
        super().begin(state)
        self._lower = [at - span for at, span in zip(self._place, self._span, strict=True)]
        self._upper = [at + span for at, span in zip(self._place, self._span, strict=True)]

    def anchor(self, state: State) -> None:
        super().anchor(state)
        self._askew = [] if self._turns else self._turn_of(self._own(state).pose)

    def is_far(self, state: State) -> bool:
        angle = 0.0 if self._turns else self._own(state).pose.angle_to(self._start)
        return angle > self._turn_lead + math.hypot(*self._askew) or super().is_far(state)

    def _turn_of(self, pose: Pose) -> list[float]:
        turn: list[float] = (pose @ self._from_start).rotation_vector.tolist()
        return turn

    def _own(self, state: State) -> State:
        return state if self._group is None else state.groups[self._group]

    def _forces(self, state: State) -> list[float]:
        return [*self._own(state).external_wrench[: self.size]]

    def _measure(self, state: State) -> list[float]:
        pose = self._own(state).pose
        place: list[float] = pose.position.tolist()
        return place + self._turn_of(pose) if self._turns else place

    def _servo(self, place: list[float]) -> None:
        if self._askew:
            angle, step = math.hypot(*self._askew), self._turn_step
            self._askew = [part * (1 - step / angle) for part in self._askew if angle > step]
        turned = self._start
        if turn := place[3:] or self._askew:
            turned = Pose.from_rotation_vector(rotation_vector=turn) @ turned
        self._arm.servo(unchecked_pose(np.array(place[:3]), turned.quat_xyzw))  # which checks it
