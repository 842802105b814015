"""What the page says about the arm: the panel's facts, and the warnings over the scene."""

import math
from collections.abc import Mapping
from html import escape

from controlsvc.pose import Array
from controlsvc.protocol.description import DaemonInfo, Description
from controlsvc.protocol.state import State
from controlsvc.text import fixed

_RED, _AMBER, _GREEN, _GREY = "#d92d34", "#b86e00", "#1f8a4c", "#6b7280"
_MODE_COLORS = {"disabled": _GREY, "fault": _RED, "lowering": _AMBER}


def readout(
    robot: Description, daemon: DaemonInfo, state: State, masses: Mapping[str, Array]
) -> str:
    """HTML, in which a daemon's words are escaped. `masses` [kg] are each group's ellipsoid's."""
    rows = [_row("Control", daemon.lease_holder or "free")]
    for name, own in (state.groups or {"": state}).items():
        if name:
            title = f"<b>{escape(name)}</b>{_mode(own, f'{name} Mode')}"
            rows.append(f'<tr><td colspan="2">{title}</td></tr>')
        facts = {
            "Tool": " ".join(fixed(value, 3) for value in own.pose.position) + " m",
            "Error": f"{1e3 * own.pose.distance_to(own.reference_pose):.2f} mm",
            "Force": f"{math.hypot(*own.external_wrench[:3]):.1f} N",
            "Λ": " ".join(f"{mass:.1f}" if mass < 1e4 else "∞" for mass in masses[name]) + " kg",
        }
        if (coupling := own.coupling) and coupling.leader != name:
            facts["Follows"] = f"{coupling.leader}: {coupling.phase}"
            facts["Gap"] = f"{fixed(coupling.gap, 3)} rad"
        rows += (_row(label, text, name) for label, text in facts.items())
    if nearest := clearance(state):
        rows.append(_row("Clearance", nearest))
    rows.append(_row("Limits", ", ".join(state.limits) or "none active"))
    rows.append(_row("Missed", f"{state.missed_ticks} ticks"))
    heading = f"<b>{escape(robot.name)}</b> on {escape(daemon.driver)}{_mode(state, 'Mode')}"
    width = "width:100%;" if state.groups else ""
    table = f'<table style="{width}font-variant-numeric:tabular-nums">{"".join(rows)}</table>'
    return f'<div style="padding:0.2em 0.9em 0.6em;font-size:0.85em">{heading}{table}</div>'


def clearance(state: State) -> str:
    """The nearest pair as plain text, or ""."""
    if state.clearance is None or state.clearance_pair is None:
        return ""
    return f"{fixed(1e3 * state.clearance, 0)} mm, {' to '.join(state.clearance_pair)}"


def _row(label: str, text: str, group: str = "") -> str:
    fact, indent = (f"{group} {label}", "padding-left:0.8em;") if group else (label, "")
    return (
        f'<tr><td style="color:{_GREY};{indent}padding-right:1em">{label}</td>'
        f'<td data-fact="{escape(fact)}">{escape(text)}</td></tr>'
    )


def _mode(state: State, fact: str) -> str:
    mode = "hold, stopped" if state.stopped and state.mode == "hold" else state.mode
    color = _MODE_COLORS.get(state.mode, _AMBER if state.stopped else _GREEN)
    return f'<b data-fact="{escape(fact)}" style="float:right;color:{color}">{escape(mode)}</b>'


def alarms(state: State) -> list[str]:
    """What is wrong, as plain text."""
    fault, errors = state.fault, dict(state.drive_errors)
    found = [f"{fault.code}: {fault.message} {fault.remedy}"] if fault else []
    for name, own in (state.groups or {"": state}).items():
        if own.gripper and own.gripper.error:
            errors[f"the gripper of {name}" if name else "the gripper"] = own.gripper.error
    if errors:
        found.append("Drive errors: " + ", ".join(f"{e} in {name}" for name, e in errors.items()))
    return found


def cautions(state: State) -> list[str]:
    """What holds the arm back or is about to move it, as plain text."""
    found = []
    if state.mode == "lowering":
        found.append("The arm is being lowered. Keep clear.")
    elif state.stopped and state.fault is None:
        found.append("Stopped. Motion is refused until the arm is enabled.")
    if state.limits:
        found.append(f"Active limits: {', '.join(state.limits)}")
    return found
