"""Leaders: which follower each has, what it asks, and how a powered one is moved."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from controlsvc import State
from controlsvc.client.arm import Arm
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array
from controlsvc_lerobot.naming import Group, Target, side_of
from controlsvc_lerobot.parts import arm_of, reference_of, state_of, width_of

_LEADER_SPEED = 1.0  # [rad/s or m/s] at most while it is driven, for a hand is near
_LONGEST_STEP_S = 0.1
_PAUSE_S = 0.5


@dataclass(kw_only=True)
class LeaderOptions:
    # Each leader's follower, as {LEADER: FOLLOWER}. By default they are paired by their names.
    pairs: dict[str, str] | None = None
    # The share of the follower's contact that the hand feels, 0 to 1. By default the daemon's.
    feedback: float | None = None
    # Couple tool to tool, at this scale, in place of joint to joint.
    scale: float | None = None
    # Keep the offset that leader and follower have at the start, so that nothing moves then.
    relative: bool = False
    # While a policy drives, a powered leader moves with its follower.
    mirror: bool = False


class Pair:
    """A leader, which is a group or is only read, and its follower."""

    def __init__(self, robot: Arm, leader: str, follower: Group, options: LeaderOptions) -> None:
        self.leader, self.follower = leader, follower
        self._robot, self._options = robot, options
        self._following = arm_of(robot, follower)
        self._gripper = self._following.describe().gripper
        self._powered = robot.group(leader) if leader in robot.describe().groups else None
        self._driven_to: Array | None = None
        self._driven_at = 0.0

    @property
    def can_be_driven(self) -> bool:
        """Whether the leader has drives, and its follower's joints."""
        return self._powered is not None and self._options.scale is None

    def couple(self, relative: bool) -> None:
        options, self._driven_to = self._options, None
        self._robot.teleoperate(
            self.leader, self.follower, options.feedback, options.scale, relative=relative
        )

    def hold(self, state: State) -> None:
        """End the coupling, if there is one. A powered leader holds."""
        if (own := state_of(state, self.follower)).coupling is not None:
            self._following.servo_joints(reference_of(own))
        elif self._powered is not None and state.group(self.leader).mode == "freedrive":
            self._powered.servo_joints(state.group(self.leader).q)

    def free(self, state: State) -> None:
        """Let a hand move a powered leader."""
        if self._powered is not None and state.group(self.leader).mode != "freedrive":
            self._powered.freedrive()
        self._driven_to = None

    def drive(self, target: Target, state: State) -> None:
        """Take the leader a step toward its follower's `target`."""
        if self._powered is None or not self.can_be_driven:
            return
        own, now = state.group(self.leader), self._robot.now()
        if self._driven_to is None or now - self._driven_at > _PAUSE_S:
            self._driven_to, self._driven_at = own.q, now
        step = _LEADER_SPEED * min(now - self._driven_at, _LONGEST_STEP_S)
        self._driven_to = self._driven_to + np.clip(target.q - self._driven_to, -step, step)
        self._driven_at = now
        self._powered.servo_joints(self._driven_to)
        if target.width is not None and own.gripper is not None:
            self._powered.gripper(target.width)

    def posture(self, state: State) -> Target:
        """Where the leader is, as a target for its follower."""
        follower = state_of(state, self.follower)
        if self._powered is None:
            read = state.inputs[self.leader]
            q, trigger, width = np.array(read.q), read.trigger, None
        else:
            own, handle = state.group(self.leader), state.inputs.get(f"{self.leader}_handle")
            q, trigger, width = own.q, handle.trigger if handle else None, width_of(own)
        if len(q) != len(follower.q):
            raise InvalidInput(
                f"{self.leader} has {len(q)} joints, and its follower {len(follower.q)}. Couple "
                "their tools instead, with --teleop.scale=1."
            )
        if trigger is not None and self._gripper is not None:
            closed, wide = self._gripper.min_width_m, self._gripper.max_width_m
            width = wide - trigger * (wide - closed)
        return Target(q, follower.asked_width if width is None else width)


def find_pairs(robot: Arm, followers: Collection[Group], options: LeaderOptions) -> list[Pair]:
    """The pairs that `options` name, or else those whose names match, as left_gello and left."""
    groups, state = robot.describe().groups, robot.state()
    leaders = [name for name in groups if name not in followers]
    leaders += [name for name, read in state.inputs.items() if read.q]
    pairs: dict[str, Group]
    if options.pairs:
        pairs = {lead: follower if groups else None for lead, follower in options.pairs.items()}
    elif len(leaders) == len(followers) == 1:
        pairs = dict(zip(leaders, followers, strict=True))
    else:
        pairs = {
            lead: follower
            for follower in followers
            for lead in leaders
            if follower and {*side_of(follower).split("_")} <= {*lead.split("_")}
        }
    led = set(pairs.values())
    if not (0 < len(led) == len(pairs) and set(pairs) <= set(leaders) and led <= set(followers)):
        raise InvalidInput(
            f"Cannot pair {shown(options.pairs or 'by name')}: the leaders are {shown(leaders)}, "
            f"and the followers {shown([name for name in followers if name])}. Give one of each, "
            "as in --teleop.pairs='{LEADER: FOLLOWER}', and choose followers with --robot.groups."
        )
    return [Pair(robot, leader, follower, options) for leader, follower in pairs.items()]
