"""The findings of `controlsvc check`, one function an area."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.driver import Driver
from controlsvc.errors import ControlError
from controlsvc.robot import build_model, driven_robot, rolling_robot
from controlsvc.runtime.realtime import Metronome, enter_realtime
from controlsvc.text import fixed
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.hardware.gripper import calibrate_command
from controlsvc_drivers.hardware.places import gripper_name
from controlsvc_drivers.hardware.selection import expected_arms
from controlsvc_drivers.hardware.wiring import Wiring

_LISTEN_FOR = 0.5  # [s]
_CLEAR_LATER = "Mend the cause; `controlsvc clear-fault` clears it once the daemon runs."
_UNPROVEN = "No drive tells which arm it is in. `controlsvc calibrate --no-write` finds out."
_GRIPPER_SLACK = 0.1  # of its travel
_LEADER_SLACK = 0.2  # [rad] beyond its follower's limits
_OLDEST_INPUT = 0.1  # [s]
_MOST_LOST = 0.01  # of the requests
_LATEST = 0.25  # of a period, for 99 wake-ups in 100


class Finding(NamedTuple):
    area: str
    status: Literal["ok", "warning", "failed"]
    message: str
    remedy: str = ""  # where the message does not hold it


def file(robot: Robot) -> Iterator[Finding]:
    settings = robot.settings
    summary = f"{settings.name}: {len(robot.joints)} joints at {settings.rate_hz:g} Hz"
    yield Finding("file", "ok", summary)
    for warning in robot.warnings:
        yield Finding("file", "warning", warning)


def model(robot: Robot) -> Iterator[Finding]:
    robot = rolling_robot(robot)
    try:
        built = build_model(robot)
    except ControlError as error:
        yield Finding("model", "failed", error.message)
        return
    holding = np.abs(built.gravity_torque(robot.per_joint("home")))
    shares = holding / robot.per_joint("rated_torque")
    worst = int(shares.argmax())
    joint = robot.joints[worst]
    message = f"holding home takes {shares[worst]:.0%} of {joint.name}'s rated torque"
    if shares[worst] <= 1:
        yield Finding("model", "ok", message)
    else:
        status: Literal["warning", "failed"]
        status = "failed" if holding[worst] > joint.max_torque else "warning"
        remedy = "Choose a home nearer the base, or correct the masses, payload and rated_torque."
        yield Finding("model", status, message, remedy)


def buses(robot: Robot, devices: dict[str, str]) -> Iterator[Finding]:
    if not any(joint.drive for joint in driven_robot(robot).joints):
        remedy = "For a real arm, add [buses.NAME] and each joint's drive: see docs/bring-up.md."
        yield Finding("buses", "warning", "it has no drives, so it can only be simulated", remedy)
        return
    try:
        wiring = Wiring(robot, devices)
        wiring.check_budgets()
    except ControlError as error:
        yield Finding("buses", "failed", error.message)
        return
    for sentence in expected_arms(robot, devices):
        yield Finding("buses", "ok", sentence, _UNPROVEN)
    for name, chain in wiring.chains.items():
        budget, handle = wiring.budget(name), " and a handle" * (name in wiring.handles)
        yield Finding(
            "buses",
            "ok",
            f"{name}: {len(chain.drives)} drives{handle} take {budget.cycle_s * 1e3:.2f} ms a "
            f"tick, {budget.load:.0%} of it; up to {budget.max_rate_hz} Hz fits",
        )


def drives(driver: Driver) -> Iterator[Finding]:
    """Runs the start-up checks of an unopened driver, then listens to its drives."""
    try:
        with Bench(driver) as bench:
            bench.run(_LISTEN_FOR)
    except ControlError as error:
        yield from (Finding("drives", "failed", line) for line in error.message.splitlines())
        return
    sample, robot = bench.sample, driver.robot
    for index, (joint, reported) in enumerate(zip(robot.joints, bench.errors, strict=True)):
        state = f"{joint.name} is at {sample.q[index]:.3f} and {sample.temperature[index]:.0f} °C"
        if reported:
            yield Finding("drives", "warning", f"{state}, and reports {reported}", _CLEAR_LATER)
        else:
            yield Finding("drives", "ok", state)
    for row in range(len(robot.groups)):
        yield from _gripper(bench, row)
    for row in range(len(robot.inputs)):
        yield _input(bench, row)
    lost, errors, received = (bench.count(name) for name in ("lost", "errors", "received"))
    message = f"{received} frames came in {_LISTEN_FOR:g} s, with {lost} late and {errors} errors"
    if errors or lost > _MOST_LOST * len(robot.joints) * _LISTEN_FOR / bench.period:
        remedy = "Check the termination and the cable, or lower rate_hz for a slow adapter."
        yield Finding("drives", "warning", message, remedy)
    else:
        yield Finding("drives", "ok", message)


def _gripper(bench: Bench, row: int) -> Iterator[Finding]:
    group = bench.robot.groups[row]
    if (settings := group.gripper) is None or settings.drive is None:
        return
    width, error = bench.sample.grippers[row, 0], int(bench.sample.gripper_errors[row])
    name, slack = (
        gripper_name(group),
        _GRIPPER_SLACK * (settings.max_width_m - settings.min_width_m),
    )
    opening = f"The {name} is {fixed(width * 1e3, 0)} mm open"
    if error:
        message = f"The {name} reports {bench.info.error_names.get(error, error)}"
        yield Finding("drives", "warning", message, _CLEAR_LATER)
    elif settings.find_closed:
        yield Finding("drives", "ok", f"The {name} answers, and finds its zero when first used")
    elif not settings.min_width_m - slack <= width <= settings.max_width_m + slack:
        remedy = f"If it is not, run `{calibrate_command(group)}`."
        yield Finding("drives", "warning", f"{opening}, which is outside its travel", remedy)
    else:
        yield Finding("drives", "ok", opening)


def _input(bench: Bench, row: int) -> Finding:
    each, sample = bench.robot.inputs[row], bench.sample
    if not sample.input_ages[row] < _OLDEST_INPUT:
        message = f"{each.name} answered at first, but has no sound reading now"
        return Finding("inputs", "warning", message, "Check its power and its cables.")
    parts = [f"trigger {sample.input_triggers[row]:.0%} squeezed"] * each.has_trigger
    if each.group is not None:
        states = ("down" if sample.input_buttons[row] >> bit & 1 else "up" for bit in (0, 1))
        parts.append(f"buttons {' and '.join(states)}")
        return Finding("inputs", "ok", f"{each.name}: {', '.join(parts)}")
    q = sample.input_q[row, : each.joint_count]
    message = ", ".join([f"{each.name}: at {' '.join(fixed(x, 2) for x in q)}", *parts])
    joints = (bench.robot.joints[index] for index in bench.robot.follower_of(each.name).joints)
    for joint, angle in zip(joints, q, strict=True):
        if not joint.lower - _LEADER_SLACK <= angle <= joint.upper + _LEADER_SLACK:
            remedy = f"If it is not, run `controlsvc calibrate --leader {each.name}`."
            return Finding("inputs", "warning", f"{message}; {joint.name} is out of range", remedy)
    return Finding("inputs", "ok", message)


def machine(robot: Robot, seconds: float) -> Iterator[Finding]:
    rate = robot.settings.rate_hz
    # In a child, since the real-time set-up lasts for a process's life.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        missing, lateness, missed = child.submit(_measure_lateness, rate, seconds).result()
    for sentence in missing:
        yield Finding("machine", "warning", sentence)
    if not missing:
        yield Finding("machine", "ok", "real-time priority and locked memory are allowed")
    if "PREEMPT_RT" not in os.uname().version:
        remedy = "For the least jitter install one, as with: apt install linux-image-rt-amd64"
        yield Finding("machine", "warning", "the kernel is not a real-time one", remedy)
    governors = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cpufreq/scaling_governor")
    if any(path.read_text().strip() != "performance" for path in governors):
        remedy = "Run: cpupower frequency-set --governor performance"
        yield Finding("machine", "warning", "the processors change their speed", remedy)

    median, tail, worst = np.percentile(lateness, [50, 99, 100])
    message = (
        f"wake-ups at {rate:g} Hz were late by {median * 1e6:.0f} µs (median), {tail * 1e6:.0f} µs "
        f"(99%) and {worst * 1e6:.0f} µs (worst); {missed} ticks were missed"
    )
    timeout = min((bus.timeout_s for bus in robot.settings.buses.values()), default=np.inf)
    if worst > timeout / 2:
        remedy = f"A stall of {timeout:g} s (timeout_s) drops the arm. Mend the warnings above."
        yield Finding("machine", "failed", message, remedy)
    elif missed or tail > _LATEST / rate:
        remedy = "Mend the warnings above, close other programs, or lower rate_hz."
        yield Finding("machine", "warning", message, remedy)
    else:
        yield Finding("machine", "ok", message)


def _measure_lateness(rate: float, seconds: float) -> tuple[tuple[str, ...], list[float], int]:
    lateness = [0.0] * max(round(rate * seconds), 1)
    missing = enter_realtime()
    metronome = Metronome(rate)
    for tick in range(len(lateness)):
        metronome.wait()
        lateness[tick] = metronome.lateness
    return missing, lateness, metronome.missed
