"""What the page says about the arm: the panel's facts, and the warnings over the scene.

All of it is plain text, which the page never takes for HTML.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from controlsvc.pose import Array, Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State, fault_text
from controlsvc.text import fixed
from controlsvc.view.traces import Curves, error_and_force

Readout = dict[str, Any]
NEAR_SHARE = 0.05  # of a joint's range, within which it is near a limit


def readout(
    robot: Description, state: State, masses: Mapping[str, Array], curves: Mapping[str, Curves]
) -> Readout:
    """`masses` [kg] are each group's ellipsoid's."""
    told = recorded_readout(robot, state, curves)
    for name, group in told["groups"].items():
        least, middle, most = (f"{mass:.1f}" if mass < 1e4 else "∞" for mass in masses[name])
        group["tool"]["Felt mass"] = f"least {least}, middle {middle}, most {most} kg"
    told["facts"] = {
        **({"Clearance": nearest} if (nearest := clearance(state)) else {}),
        **({"Base": _base(state.odometry)} if state.odometry is not None else {}),
        "Active limits": ", ".join(state.limits) or "none",
        "Missed ticks": str(state.missed_ticks),
    }
    return told


def recorded_readout(robot: Description, state: State, curves: Mapping[str, Curves]) -> Readout:
    """The part that a record has too."""
    groups = {
        name: _group(robot.by_group.get(name, robot), own, name) | {"curves": curves[name]}
        for name, own in (state.groups or {"": state}).items()
    }
    return {"mode": _mode(state), "groups": groups, "facts": {}}


def _base(odometry: Array) -> str:
    x, y, yaw = odometry.tolist()
    return f"x {x:.3f} m, y {y:.3f} m, yaw {math.degrees(yaw):.1f}°"


def _group(robot: Description, state: State, name: str) -> Readout:
    error, force = error_and_force(state)
    tool = {
        "Position": _labelled("xyz", 1e3 * state.pose.position, " mm"),
        "Orientation": _labelled(("roll", "pitch", "yaw"), roll_pitch_yaw(state.pose), "°"),
    }
    facts = {}
    if gripper := state.gripper:
        facts["Gripper"] = f"{fixed(1e3 * gripper.width, 1)} mm wide, {fixed(gripper.force, 1)} N"
    if (coupling := state.coupling) and coupling.leader != name:
        facts["Follows"] = f"{coupling.leader}: {coupling.phase}"
        facts["Gap"] = f"{fixed(math.degrees(coupling.gap), 1)}°"
    return {
        "mode": _mode(state),
        "joints": [_joint(robot, index, q) for index, q in enumerate(state.q.tolist())],
        "tool": tool,
        "facts": facts,
        "error": f"{error:.2f} mm",
        "force": f"{force:.1f} N",
    }


def _joint(robot: Description, index: int, q: float) -> Readout:
    """`place` runs from 0 at the lower limit to 1 at the upper."""
    scale, unit = (1e3, " mm") if robot.prismatic[index] else (math.degrees(1), "°")
    lower, upper = robot.joint_limits.lower[index], robot.joint_limits.upper[index]
    told: Readout = {
        "value": f"{fixed(scale * q, 1)}{unit}",
        "place": None,
        "near": False,
        "room": "no limit" if lower is None or upper is None else "",
    }
    if lower is not None and upper is not None and math.isfinite(q) and lower < upper:
        room, end = min((q - lower, "min"), (upper - q, "max"))
        told["place"] = round(min(max((q - lower) / (upper - lower), 0.0), 1.0), 3)
        told["near"] = room < NEAR_SHARE * (upper - lower)
        told["room"] = f"{fixed(scale * abs(room), 1)}{unit} {'past' if room < 0 else 'to'} {end}"
    return told


def roll_pitch_yaw(pose: Pose) -> list[float]:
    """[°] about the base's x, then its y, then its z, as in a URDF."""
    turn = pose.rotation
    level = math.hypot(turn[0, 0], turn[1, 0])
    if level < 1e-3:  # x is upright, so roll and yaw are one turn
        roll, yaw = 0.0, math.atan2(-turn[0, 1], turn[1, 1])
    else:
        roll, yaw = math.atan2(turn[2, 1], turn[2, 2]), math.atan2(turn[1, 0], turn[0, 0])
    angles = map(math.degrees, (roll, math.atan2(-turn[2, 0], level), yaw))
    return [angle + 360 * (angle < -179.95) for angle in angles]  # or a half turn would flicker


def _labelled(labels: Iterable[str], values: Iterable[float], unit: str) -> str:
    pairs = zip(labels, values, strict=True)
    return ", ".join(
        f"{label} {fixed(value, 1)}{unit}".replace(" ", "\xa0") for label, value in pairs
    )


def _mode(state: State) -> str:
    return "hold, stopped" if state.stopped and state.mode == "hold" else state.mode


def clearance(state: State) -> str:
    """The nearest pair, or ""."""
    if state.clearance is None or state.clearance_pair is None:
        return ""
    return f"{fixed(1e3 * state.clearance, 0)} mm, {' to '.join(state.clearance_pair)}"


def alarms(state: State) -> list[str]:
    """What is wrong."""
    fault, errors = state.fault, dict(state.drive_errors)
    found = [fault_text(fault)] if fault else []
    for name, own in (state.groups or {"": state}).items():
        if own.gripper and own.gripper.error:
            errors[f"the gripper of {name}" if name else "the gripper"] = own.gripper.error
    if errors:
        found.append("Drive errors: " + ", ".join(f"{e} in {name}" for name, e in errors.items()))
    if state.episode and state.episode.trouble:
        found.append(state.episode.trouble)
    return found


def cautions(state: State, has_pendant: bool = False, in_control: bool = False) -> list[str]:
    """What holds the arm back or is about to move it, and which of the page's buttons helps."""
    found = []
    press = "Press Enable" if in_control else "Press Take control and Enable"
    if state.mode == "lowering":
        found.append("The arm is being lowered. Keep clear.")
    elif state.mode == "disabled" and has_pendant:
        found.append(f"The drives are off. {press} to power them.")
    elif state.stopped and state.fault is None and state.mode != "disabled":
        remedy = press if has_pendant else "Whoever is in control must enable the arm"
        found.append(f"Stopped. {remedy} to allow motion.")
    for name, own in (state.groups or {"": state}).items():
        if own.mode == "freedrive" and in_control:
            found.append(f"A hand can move {name or 'the arm'} freely. Press Hold to end that.")
    if state.limits:
        found.append(f"Active limits: {', '.join(state.limits)}")
    return found
