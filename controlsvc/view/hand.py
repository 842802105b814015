"""A tab as the hand on simulated leaders. It knows nothing of browsers or threads."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from controlsvc.client.arm import Arm
from controlsvc.errors import ControlError
from controlsvc.pose import Pose
from controlsvc.protocol.state import State
from controlsvc.view.drag import DRAG_SPEED, DRAG_TURN_RATE
from controlsvc.view.driving import Button, Driving
from controlsvc.view.sight import Sight

_LONGEST_STEP_S = 0.05  # so that a late step is no jump
_CRUISE = 0.8  # of the speeds, since an arm on a spring overshoots
_RAMP_S = 0.3  # from rest to cruising
_SETTLING_S = 0.5  # that the hand stays where the handle was let go


@dataclass
class _Pull:
    at: Pose  # the hand, which goes toward the handle at a bounded speed
    goal: Pose
    held: bool = True
    pace: float = 0.0  # the share of the speeds that it has reached
    still_s: float = 0.0

    def advance(self, seconds: float) -> None:
        way = self.goal.position - self.at.position
        turn = (self.goal @ self.at.inverse()).rotation_vector
        needs = max(math.hypot(*way) / DRAG_SPEED, math.hypot(*turn) / DRAG_TURN_RATE)
        self.pace = min(self.pace + seconds / _RAMP_S, _CRUISE) if needs > 1e-6 else 0.0
        share = min(self.pace * seconds / max(needs, 1e-9), 1.0)
        turned = Pose.from_rotation_vector(rotation_vector=share * turn) @ self.at
        self.at = Pose(position=self.at.position + share * way, quat_xyzw=turned.quat_xyzw)
        self.still_s = 0.0 if self.held or needs > seconds else self.still_s + seconds


class Hand(Driving):
    """Takes a `Pilot`'s place where `arm` is lent by the program that has coupled the arms.

    A coupling ends with its lease, so the tab must not take one of its own. It sends `drag`, which
    leaves the coupling as it is, and only for groups that lead.
    """

    places = (Button.CLUTCH,), (Button.UNCLUTCH,)

    def __init__(
        self, arm: Arm, state: Callable[[], State | None], sight: Sight, clock: Callable[[], float]
    ) -> None:
        super().__init__(clock)
        self._arm, self._newest, self._sight = arm, state, sight
        self._leaders: dict[str, State] = {}
        self._pulls: dict[str, tuple[Arm, _Pull]] = {}
        self._stepped_at = clock()

    def has_handle(self, group: str) -> bool:
        return group in self._leaders

    def handle_pose(self, group: str) -> Pose | None:
        """Where a group's handle belongs, unless the user has put it somewhere."""
        leader = self._leaders.get(group)
        return None if leader is None or group in self._pulls else leader.pose

    def click(self, button: Button, seen: float, group: str = "") -> None:
        if button not in self.buttons:
            return
        self._note.clear()
        if button is Button.CLUTCH or self._sight.vouches_for(seen):
            self._attempt(lambda: self._arm.clutch(button is Button.CLUTCH))
        else:
            self._ignore_click(button.value)

    def drag(self, phase: str, pose: Pose, seen: float, group: str) -> None:
        """As `Pilot.drag`."""
        if not self._sight.vouches_for(seen):
            if self._pulls or phase == "start":
                self._drop_drags()
        elif group in self._pulls:
            pull = self._pulls[group][1]
            pull.held = phase != "end"
            if phase == "update":
                pull.goal = pose
        elif phase == "start" and group in self._leaders:
            self._attempt(lambda: self._take_hold(group))

    def end_drags(self) -> None:
        self._pulls.clear()

    stop = let_go = end_drags  # the lease is the lender's

    def step(self) -> None:
        """Call 10 times a second or more."""
        now, blind = self._clock(), self._sight.trouble()
        seconds, self._stepped_at = min(now - self._stepped_at, _LONGEST_STEP_S), now
        if blind and self._pulls:
            self._drop_drags()
        self._note.review(bool(blind))
        state = None if blind else self._newest()
        groups = {} if state is None else state.groups or {"": state}
        couplings = {name: own.coupling for name, own in groups.items() if own.coupling}
        self._leaders = {name: groups[name] for name, c in couplings.items() if c.leader == name}
        clutched = [coupling.phase == "clutched" for coupling in couplings.values()]
        self.buttons = {Button.CLUTCH: not all(clutched), Button.UNCLUTCH: any(clutched)}
        self._attempt(lambda: self._pull(seconds))

    def _fail(self, error: ControlError) -> None:
        self.end_drags()
        self._note.tell(error.message, lambda: list(self._leaders))

    def _take_hold(self, group: str) -> None:
        self._note.clear()
        tool = self._leaders[group].pose
        self._pulls[group] = self._arm.group(group), _Pull(tool, tool)

    def _pull(self, seconds: float) -> None:
        for group, (leader, pull) in list(self._pulls.items()):
            pull.advance(seconds)
            if group in self._leaders and pull.still_s < _SETTLING_S:
                leader.drag(pull.at)
            else:
                del self._pulls[group]
