"""From a GELLO's servos, which know their angles only within a turn, to its follower's joints."""

import math
from collections.abc import Sequence

from controlsvc.config.inputs import LeaderSettings, TriggerSettings
from controlsvc.config.schema import Joint

# A coupling looks for leaps too, in the readings of any leader, and allows less speed.
_FASTEST_HAND = 30.0  # [rad/s] that a hand turns a joint
_LEAP = 0.1  # [rad] in a step, beyond what that explains
_OVERSHOOT = 0.5  # [rad] past the follower's limit, up to which the turn is never in doubt


class JointAngles:
    """`q` goes on without a step where a servo's count wraps, or starts anew after a power cut."""

    def __init__(self, settings: LeaderSettings, follower: Sequence[Joint]) -> None:
        self.q = [_likeliest(joint) for joint in follower]
        self._mapping = list(zip(follower, settings.signs, settings.offsets_rad, strict=True))

    def follow(self, angles: Sequence[float], seconds: float) -> bool:
        """Take the servos' `angles` [rad], `seconds` after the last. False if `q` has leapt."""
        smooth = True
        for index, (joint, sign, offset) in enumerate(self._mapping):
            step = math.remainder(sign * (angles[index] - offset) - self.q[index], math.tau)
            q = self.q[index] + step
            if not joint.lower - _OVERSHOOT <= q <= joint.upper + _OVERSHOOT:
                other = q - math.tau * round((q - _likeliest(joint)) / math.tau)
                if joint.lower <= other <= joint.upper:  # it has been turned right round
                    q, smooth = other, False
            smooth &= abs(step) <= _LEAP + _FASTEST_HAND * seconds
            self.q[index] = q
        return smooth


def squeeze_of(trigger: TriggerSettings, angle: float) -> float:
    """From 0, released, to 1, for its servo's `angle` [rad] in any turn."""
    travel = trigger.closed_rad - trigger.open_rad
    from_middle = math.remainder(angle - trigger.open_rad - travel / 2, math.tau)
    return min(max(0.5 + from_middle / travel, 0.0), 1.0)


def _likeliest(joint: Joint) -> float:
    """The middle of the turn in which a joint is first looked for."""
    if joint.upper - joint.lower <= math.tau:
        return (joint.lower + joint.upper) / 2
    return min(max(joint.home, joint.lower + math.pi), joint.upper - math.pi)
