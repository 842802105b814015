"""LeRobot's keys and units for a robot's arms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array
from controlsvc.protocol.description import Description

Group = str | None  # None on a robot without groups
Values = dict[str, float]

LEFT_OUT = "_"  # in `joint_names`
_RAD_PER_M = 5.0  # to weigh a sliding joint against a turning one, as the daemon does
_FAR_OUT_RAD = 0.8  # beyond a limit; a policy may overshoot one, but not so far
_FAR_OUT_TRAVEL = 0.5  # of the gripper's


@dataclass(kw_only=True)
class NamingOptions:
    # The groups that LeRobot sees and moves. By default, all without "leader" in their names.
    groups: list[str] | None = None
    # In place of joint_1, joint_2 and so on. A joint named _ is left out, and stays where it is.
    joint_names: list[str] | None = None
    # gripper.pos when it is open; 0 is closed. LeRobot's OpenArm has -60.
    gripper_open: float = 100.0
    # Observe JOINT.vel too, in degrees a second.
    use_velocity: bool = False
    # Observe JOINT.external_torque too, in N m.
    use_external_torque: bool = False


class Target(NamedTuple):
    """What an action asks of one arm."""

    q: Array  # (n,) [rad or m]
    width: float | None  # [m]


class ArmKeys:
    """One arm's keys. Joints are in degrees or millimetres."""

    def __init__(self, arm: Description, prefix: str, options: NamingOptions) -> None:
        count = len(arm.joint_names)
        names = options.joint_names or [f"joint_{i + 1}" for i in range(count)]
        self._joints = {prefix + name: i for i, name in enumerate(names) if name != LEFT_OUT}
        repeated = len(self._joints) + names.count(LEFT_OUT) < len(names)
        if len(names) != count or repeated or "gripper" in names:
            raise InvalidInput(
                f"joint_names needs {count} different names, from base to tool and without the "
                f"gripper, not {shown(names)}. Give {LEFT_OUT} for a joint to leave out."
            )
        if not (math.isfinite(options.gripper_open) and options.gripper_open):
            raise InvalidInput("gripper_open must be a number other than 0, which is closed.")
        self._options, self._gripper = options, arm.gripper
        self._gripper_key = f"{prefix}gripper.pos"
        self._units = np.where(arm.prismatic, 1000.0, math.degrees(1.0))
        self._weights = np.where(arm.prismatic, _RAD_PER_M, 1.0)
        self._lower = np.array([-np.inf if x is None else x for x in arm.joint_limits.lower])
        self._upper = np.array([np.inf if x is None else x for x in arm.joint_limits.upper])
        self._names = [prefix + name for name in names]

    def action(self, q: Array, width: float | None) -> Values:
        values = {f"{key}.pos": float(q[i] * self._units[i]) for key, i in self._joints.items()}
        return values | self._gripper_value(width)

    def observation(self, q: Array, qd: Array, torque: Array, width: float | None) -> Values:
        kinds = {"pos": q * self._units}
        if self._options.use_velocity:
            kinds["vel"] = qd * self._units
        if self._options.use_external_torque:
            kinds["external_torque"] = torque
        values = {
            f"{key}.{kind}": float(figures[i])
            for key, i in self._joints.items()
            for kind, figures in kinds.items()
        }
        return values | self._gripper_value(width)

    def target(self, action: Values, present: Array) -> Target:
        """`action` in SI, within the limits. Joints that are left out stay at `present` (n,)."""
        q = self._positions(action, present, self._units)
        within = np.clip(q, self._lower, self._upper)
        beyond, i = self.gap(q, within)
        if beyond > _FAR_OUT_RAD:
            lower, upper = self._lower[i] * self._units[i], self._upper[i] * self._units[i]
            raise InvalidInput(
                f"{self.key(i)} is {q[i] * self._units[i]:.4g}, far beyond its limits of "
                f"{lower:.4g} to {upper:.4g}. Give degrees, or millimetres for a joint that slides."
            )
        return Target(within, self._width(action))

    def gap(self, first: Array, second: Array) -> tuple[float, int]:
        """The largest difference [rad] between two sets of joint positions, and its joint."""
        gaps = np.abs(first - second) * self._weights
        return float(gaps.max()), int(gaps.argmax())

    def read_as_si(self, action: Values, present: Array) -> Array:
        """The joints, had `action` been meant in radians and metres."""
        return self._positions(action, present, np.ones_like(present))

    def key(self, joint: int) -> str:
        return f"{self._names[joint]}.pos"

    def _positions(self, action: Values, present: Array, units: Array) -> Array:
        q = present.copy()
        for key, i in self._joints.items():
            q[i] = action[f"{key}.pos"] / units[i]
        return q

    def _gripper_value(self, width: float | None) -> Values:
        if self._gripper is None or width is None:
            return {}
        closed, wide = self._gripper.min_width_m, self._gripper.max_width_m
        opening = float(width - closed) / (wide - closed)
        return {self._gripper_key: opening * self._options.gripper_open}

    def _width(self, action: Values) -> float | None:
        if self._gripper is None:
            return None
        value, when_open = action[self._gripper_key], self._options.gripper_open
        opening = value / when_open
        if not -_FAR_OUT_TRAVEL <= opening <= 1 + _FAR_OUT_TRAVEL:
            raise InvalidInput(
                f"{self._gripper_key} is {value:.4g}, but runs from 0, closed, to {when_open:g}, "
                "open. Set --robot.gripper_open to what your leader or policy means by open."
            )
        closed, wide = self._gripper.min_width_m, self._gripper.max_width_m
        return closed + min(max(opening, 0.0), 1.0) * (wide - closed)


class Naming:
    """The keys of the `arms` that LeRobot sees. Several have prefixes, such as `left_`."""

    def __init__(self, robot: Description, options: NamingOptions) -> None:
        self.arms: dict[Group, ArmKeys] = {}
        self.action_keys: list[str] = []
        self.observation_keys: list[str] = []
        groups = _chosen_groups(robot, options.groups)
        for group in groups:
            arm = robot if group is None else robot.group(group)
            prefix = f"{side_of(group)}_" if group and len(groups) > 1 else ""
            self.arms[group] = keys = ArmKeys(arm, prefix, options)
            zeros = np.zeros(len(arm.joint_names))
            self.action_keys += keys.action(zeros, 0.0)
            self.observation_keys += keys.observation(zeros, zeros, zeros, 0.0)
        if len(set(self.action_keys)) < len(self.action_keys):
            raise InvalidInput(f"Two of the groups {shown(groups)} get one prefix. Rename one.")

    def numbers(self, action: Mapping[str, Any]) -> Values:
        """`action` as finite floats, from whatever `float` takes, such as a tensor of one."""
        missing = [key for key in self.action_keys if key not in action]
        # LeRobot's own leaders may add these to their positions.
        unknown = [
            key
            for key in action
            if key not in self.action_keys and not str(key).endswith((".vel", ".torque"))
        ]
        if missing or unknown:
            problems = [f"lacks {shown(missing)}"] * bool(missing)
            problems += [f"has the unknown {shown(unknown)}"] * bool(unknown)
            raise InvalidInput(
                f"The action {' and '.join(problems)}. This robot takes "
                f"{', '.join(self.action_keys)}. Name its joints as your leader or dataset does "
                "with --robot.joint_names, or map the action with a LeRobot processor."
            )
        return {key: _finite(key, action[key]) for key in self.action_keys}


def is_leader(group: str) -> bool:
    """By its name, as for `controlsvc teleop`: "leader2" is one too."""
    return "leader" in group


def side_of(name: str) -> str:
    """A name without its role: "left" for "left_follower" and for "leader_left"."""
    return "_".join(word for word in name.split("_") if word not in ("leader", "follower"))


def _chosen_groups(robot: Description, wanted: Sequence[str] | None) -> list[Group]:
    if not (wanted or robot.groups):
        return [None]
    groups = wanted or [name for name in robot.arms if not is_leader(name)]
    if any(robot.group(name).rolling for name in groups):
        raise InvalidInput("LeRobot cannot drive a rolling base. Leave it out of `groups`.")
    joints = [joint for name in groups for joint in robot.group(name).joint_names]
    if not groups or len(set(joints)) < len(joints):
        raise InvalidInput(
            f"LeRobot needs arms that share no joint, not {shown(list(groups))}. Choose from "
            f"{', '.join(robot.groups)} with the option `groups`."
        )
    return list(groups)


def _finite(key: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):  # the last is torch's
        number = math.nan
    if not math.isfinite(number):
        raise InvalidInput(f"{key} must be one finite number, not {shown(value)}.")
    return number
