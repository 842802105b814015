"""Actions, some 30 a second, as joint streams that never begin with a jump."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from controlsvc import ControlError, State
from controlsvc.client.arm import Arm
from controlsvc.errors import InvalidInput, Refused
from controlsvc.pose import Array
from controlsvc_lerobot.naming import Group, Naming, NamingOptions, Target, Values
from controlsvc_lerobot.parts import arm_of, reference_of, sound_state, state_of

# An action further [rad] than these from the one before is approached slowly.
_FROM_REST = 0.02
_AFTER_APPROACH = 0.1  # a leader has moved on meanwhile
_IN_STREAM = 0.25

_PAUSE_S = 0.5  # without an action, after which the arm has come to rest
_APPROACH_PERIOD_S = 0.02
_SETTLING_S = 0.15

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class StreamOptions:
    # An action that is further than this from the arm, in any joint, is refused.
    max_gap_deg: float = 90.0
    # The top speed at which a nearer one is approached.
    approach_speed_deg_s: float = 30.0


class Streams:
    """The joint streams of all arms that `naming` covers. The daemon smooths and limits them."""

    def __init__(self, robot: Arm, naming: NamingOptions, options: StreamOptions) -> None:
        if not (options.max_gap_deg > 0 and 1 <= options.approach_speed_deg_s <= 180):
            raise InvalidInput("max_gap_deg must be above 0, and approach_speed_deg_s 1 to 180.")
        self._robot, self._options = robot, options
        self.naming = Naming(robot.describe(), naming)
        self._arms = {group: arm_of(robot, group) for group in self.naming.arms}
        self._last: dict[Group, Array] = {}
        self._last_time, self._allowed = -math.inf, _FROM_REST

    def send(self, action: Values, state: State) -> dict[Group, Target]:
        """Stream `action`, and return it as limited. It waits while a distant one is approached.

        If it is refused, nothing has been sent to any arm.
        """
        if self._robot.now() - self._last_time > _PAUSE_S:
            self._last = {group: reference_of(state_of(state, group)) for group in self._arms}
            self._allowed = _FROM_REST
        arms = self.naming.arms.items()
        targets = {group: keys.target(action, self._last[group]) for group, keys in arms}
        gap = max(keys.gap(targets[group].q, self._last[group])[0] for group, keys in arms)
        is_distant = gap > self._allowed
        if is_distant:
            for group, target in targets.items():
                self._check_approach(group, action, target)
            self._approach(targets, gap)
        for group, target in targets.items():
            self._arms[group].servo_joints(target.q)
            if target.width is not None:
                self._arms[group].gripper(target.width)
        self._last = {group: target.q for group, target in targets.items()}
        self._last_time = self._robot.now()
        self._allowed = _AFTER_APPROACH if is_distant else _IN_STREAM
        return targets

    def forget(self) -> None:
        """Something else moves the arms, so the next action counts from where they then are."""
        self._last_time = -math.inf

    def _check_approach(self, group: Group, action: Values, target: Target) -> None:
        keys, last = self.naming.arms[group], self._last[group]
        gap, joint = keys.gap(target.q, last)
        far = f"{keys.key(joint)} is {math.degrees(gap):.0f}° from where the arm is"
        if gap > _IN_STREAM and keys.gap(keys.read_as_si(action, last), last)[0] < gap / 2:
            raise InvalidInput(f"{far}, and the action seems to be in radians. Give degrees.")
        if math.degrees(gap) > self._options.max_gap_deg:
            raise Refused(
                f"{far}. Bring the two together, as with `controlsvc home`; or, if the way is "
                f"free, raise --robot.max_gap_deg from {self._options.max_gap_deg:g}.",
                code="gap_too_large",
            )

    def _approach(self, targets: dict[Group, Target], gap: float) -> None:
        # A stream, not a move: a target may press on the table, and a move there is refused.
        seconds = math.pi / 2 * math.degrees(gap) / self._options.approach_speed_deg_s
        log.info("The action is %.0f° away. Approaching for %.1f s.", math.degrees(gap), seconds)
        self.forget()
        done = 0.0
        while done < seconds + _SETTLING_S:
            share = (1 - np.cos(math.pi * min(done / seconds, 1.0))) / 2
            for group, start in self._last.items():
                self._arms[group].servo_joints(start + share * (targets[group].q - start))
            self._robot.sleep(_APPROACH_PERIOD_S)
            done += _APPROACH_PERIOD_S  # counted, not clocked: a stall is not made up for
            self._check_following(share, targets)

    def _check_following(self, share: float, targets: dict[Group, Target]) -> None:
        state = sound_state(self._robot)
        for group, start in self._last.items():
            keys, own = self.naming.arms[group], state_of(state, group)
            behind, joint = keys.gap(start + share * (targets[group].q - start), own.q)
            if behind > _IN_STREAM:
                self._arms[group].servo_joints(reference_of(own))
                raise ControlError(
                    f"{keys.key(joint)} is held back on its way to the action, by "
                    f"{', '.join(own.limits) or 'an obstacle'}. Clear the way, or start nearer.",
                    code="blocked",
                )
