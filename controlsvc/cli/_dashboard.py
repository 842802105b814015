"""The arm's state as a screenful, for `status` and `watch`."""

import math
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from controlsvc.protocol.description import DaemonInfo, Description
from controlsvc.protocol.state import State, fault_text
from controlsvc.text import fixed

_BAR_CELLS = 9
_WARM, _HOT = 0.8, 0.95  # shares of a limit
_MODE_STYLES = {"disabled": "bold", "fault": "bold white on red", "lowering": "bold yellow"}


def dashboard(
    robot: Description, daemon: DaemonInfo, states: Sequence[State], group: str | None = None
) -> Group:
    """The last of `states`, which may be one `group`'s. Timing and clearance are their worst."""
    state = states[-1]
    heading = _text(f"{robot.name}{f' ({group})' if group else ''} on {daemon.driver}  ")
    heading += _mode(state)
    if state.stopped:
        heading += _text("  stopped until enable", "yellow")
    heading += _text(f"  control: {daemon.lease_holder or 'free'}")
    parts: list[Text | Table] = [heading]
    if fault := state.fault:
        parts.append(_text(fault_text(fault), "red"))
    facts = Table.grid(padding=(0, 2))
    for label, fact in _facts(robot, states):
        facts.add_row(_text(label, "bold"), fact)
    gap = 0 if robot.groups or group else 1  # groups' longer names must fit in 80 columns too
    return Group(*parts, _joints(robot, state, gap), facts)


def _joints(robot: Description, state: State, gap: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, gap, 0, 0), pad_edge=False)
    table.add_column("joint", overflow="fold")
    for title in ("position", "range", "speed", "torque", "of max", "external", "°C", "drive"):
        table.add_column(title, justify="left" if title in ("range", "drive") else "right")
    limits = robot.joint_limits
    for i, name in enumerate(robot.joint_names):
        load, heat = abs(state.tau_commanded[i]) / limits.max_torque[i], state.temperature[i]
        power = "on" if state.powered[i] else "off"
        table.add_row(
            _text(name),
            fixed(state.q[i], 4).rjust(8),
            _slider(state.q[i], limits.lower[i], limits.upper[i]),
            _graded(fixed(state.qd[i], 2).rjust(6), abs(state.qd[i]) / limits.max_velocity[i]),
            fixed(state.tau_commanded[i], 2).rjust(7),
            _graded(f"{load:.0%}", load),
            fixed(state.external_torque[i], 2),
            _graded(f"{heat:.0f}" if heat else "-", heat / limits.max_temperature_c[i]),
            _text("error", "red") if name in state.drive_errors else power,
        )
    return table


def _facts(robot: Description, states: Sequence[State]) -> Iterator[tuple[str, Text]]:
    state = states[-1]
    if not state.groups:
        yield from _tracking(state)
    for name, own in state.groups.items():
        yield name, _mode(own)
        yield from ((f"  {label}", fact) for label, fact in (*_tracking(own), *_doings(own)))
    lateness = 1e6 * max(each.lateness for each in states)
    compute_time = 1e6 * max(each.compute_time for each in states)
    limits = sorted({limit for each in states for limit in each.limits})
    yield "Limits", _text(", ".join(limits), "yellow") if limits else _text("none active")
    yield from _clearance(states)
    timing = f"{lateness:.0f} µs late, {compute_time:.0f} µs in a tick"
    yield "Timing", _text(f"{robot.rate_hz:g} Hz, {state.missed_ticks} missed; {timing}")
    for joint, error in state.drive_errors.items():
        yield joint, _text(error, "red")
    if not state.groups:
        yield from _doings(state)
    for name, counters in state.buses.items():
        yield f"Bus {name}", _text(", ".join(f"{n} {kind}" for kind, n in counters.items()))


def _clearance(states: Sequence[State]) -> Iterator[tuple[str, Text]]:
    """The least among `states`."""
    found = [
        (each.clearance, each.clearance_pair)
        for each in states
        if each.clearance is not None and each.clearance_pair
    ]
    if found:
        distance, pair = min(found)
        acts = any(name.startswith("clearance:") for each in states for name in each.limits)
        style = "red" if distance < 0 else "yellow" if acts else ""
        yield "Clearance", _text(f"{fixed(1e3 * distance, 1)} mm, {' to '.join(pair)}", style)


def _tracking(state: State) -> Iterator[tuple[str, Text]]:
    pose, target, wrench = state.pose, state.reference_pose, state.external_wrench
    yield "Tool", _text(f"{_row(pose.position, 4)} m, quaternion {_row(pose.quat_xyzw, 3)}")
    error = f"{1e3 * pose.distance_to(target):.2f} mm, {1e3 * pose.angle_to(target):.1f} mrad"
    yield "Error", _text(f"{error} ({state.law} law)")
    yield "External", _text(f"{_row(wrench[:3], 1)} N, {_row(wrench[3:], 2)} N m")


def _doings(state: State) -> Iterator[tuple[str, Text]]:
    if move := state.move:
        yield "Move", _text(f"{move.status}, {move.progress:.0%}")
    if gripper := state.gripper:
        reading = f"{1e3 * gripper.width:.1f} mm, {fixed(gripper.force, 1)} N"
        yield "Gripper", _text(f"{reading} {gripper.error or ''}", "red" if gripper.error else "")


def _mode(state: State) -> Text:
    return _text(state.mode, _MODE_STYLES.get(state.mode, "bold green"))


def _slider(q: float, lower: float | None, upper: float | None) -> Text:
    """Where a joint is between its ends."""
    if lower is None or upper is None or not math.isfinite(q):
        return Text("")
    share = min(max((q - lower) / (upper - lower), 0.0), 1.0)
    cell = round(share * (_BAR_CELLS - 1))
    return _graded("─" * cell + "●" + "─" * (_BAR_CELLS - 1 - cell), abs(2 * share - 1))


def _graded(text: str, share: float) -> Text:
    return Text(text, "red" if share >= _HOT else "yellow" if share >= _WARM else "")


def _row(values: Iterable[float], digits: int) -> str:
    return " ".join(fixed(value, digits) for value in values)


def _text(words: str, style: str = "") -> Text:
    """Names come from a robot file: neither markup nor a terminal's escapes may act."""
    return Text.assemble(("".join(c if c.isprintable() else "?" for c in words), style))
