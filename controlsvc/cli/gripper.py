"""Open or close the gripper, or set its width."""

import math
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import progress
from controlsvc.cli._shell import TakeOverOption, part, report, take_control
from controlsvc.client import Client
from controlsvc.client.arm import Arm
from controlsvc.client.primitives import POLL_PERIOD_S
from controlsvc.errors import InvalidInput, MoveFailed, Refused, shown
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.protocol.description import GripperLimits
from controlsvc.protocol.state import GripperState, State, fault_text
from controlsvc.text import fixed

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # so that -0.5 is refused as a width

_TIMEOUT_S = 15.0
# A gripper that looks for its closed position reads any width until it has rested there for 0.3 s.
# So even fingers that seem to have arrived must keep still for longer.
_STILL_S = 0.5
_STILL, _NEAR = 0.005, 0.02  # of the travel
_SLACK = 0.01  # of the force


def command(
    width: Annotated[
        str, typer.Argument(metavar="WIDTH", help="open, close, or the fingers' gap in metres.")
    ],
    force: Annotated[
        float | None,
        typer.Option(metavar="NEWTONS", help="At most, and by default, the gripper's greatest."),
    ] = None,
    group: shared.GroupOption = None,
    take_over: TakeOverOption = False,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    json: shared.JsonOption = False,
) -> None:
    """Move the enabled arm's fingers, and wait until they arrive or stop on something.

    \b
    controlsvc gripper open
    controlsvc gripper close --force 10
    controlsvc gripper 0.03 --group left

    The grip stays after the command has ended, even by Ctrl-C.
    """
    wanted = width if width in ("open", "close") else _metres(width)
    if force is not None and not 0 < force < math.inf:
        raise InvalidInput(
            f"--force takes newtons above 0, not {force:g}. Leave it out for the greatest.",
            code="invalid_value" if math.isfinite(force) else "not_finite",
        )
    with Client(endpoint, key=key) as robot:
        arm = part(robot, group)
        shared.require_group(group, robot.describe().groups)
        if (limits := arm.describe().gripper) is None:
            raise Refused(
                f"{'This robot' if group is None else f'The group {group}'} has no gripper. "
                "Describe one under [gripper] in the robot file.",
                code="no_gripper",
            )
        goal, force = _goal(wanted, limits), min(force or math.inf, limits.max_force_n)
        _fingers(arm.state())  # or one with an error would set off whenever it is mended
        take_control(robot, take_over)  # only now, since a takeover brakes the arm
        arm.gripper(goal, force)
        travel = limits.max_width_m - limits.min_width_m
        state = arm.state()  # which raises the refusal, if there is one
        with progress("Moving the fingers"):
            state = _wait_until_still(arm, state, _STILL * travel)
    fingers = _fingers(state)
    arrived = abs(fingers.width - goal) <= _NEAR * travel
    if not arrived and abs(fingers.force) < _SLACK * force:
        raise MoveFailed(
            f"The fingers stay {fixed(fingers.width, 4)} m apart, and exert no force. Check the "
            "gripper's drive in the robot file, and its supply.",
            code="gripper_error",
        )
    ending = "Arrived" if arrived else "Stopped on something"
    reading = f"{fixed(fingers.width, 4)} m apart, with a force of {fixed(fingers.force, 1)} N"
    report(state, json, f"{ending}. The fingers are {reading}.")


def _metres(word: str) -> float:
    try:
        width = float(word)
    except ValueError:
        hint = "Use a decimal point." if "," in word else "See `controlsvc gripper --help`."
        raise InvalidInput(f"{shown(word)} is not open, close or a width. {hint}") from None
    if not 0 <= width < math.inf:
        raise InvalidInput(
            f"{shown(word)} is no width. Give open, close, or the fingers' gap in metres.",
            code="invalid_value" if math.isfinite(width) else "not_finite",
        )
    return width


def _goal(wanted: str | float, limits: GripperLimits) -> float:
    """The daemon would take the nearest width that there is, and so open wide for "30"."""
    least, most = limits.min_width_m, limits.max_width_m
    if isinstance(wanted, str):
        return most if wanted == "open" else least
    if least <= wanted <= most:
        return wanted
    remedy = "Give a width between them, or open or close."
    if wanted > most and least <= wanted / 1000 <= most:
        remedy = f"Widths are in metres: for {wanted:g} mm, give {wanted / 1000:g}."
    raise InvalidInput(f"The gripper spans {least:g} to {most:g} m, not {wanted:g} m. {remedy}")


def _fingers(state: State) -> GripperState:
    assert state.gripper is not None
    if state.gripper.error:
        raise MoveFailed(
            f"The gripper's drive reports {state.gripper.error}. Mend that, then run "
            "`controlsvc clear-fault`.",
            code="gripper_error",
        )
    return state.gripper


def _wait_until_still(arm: Arm, state: State, within: float) -> State:
    deadline, since = arm.now() + _TIMEOUT_S, state
    while state.time - since.time < _STILL_S:
        if arm.now() > deadline:
            width = fixed(_fingers(state).width, 4)
            raise MoveFailed(
                f"After {_TIMEOUT_S:g} s the fingers still move, at {width} "
                "m, and they carry on. Give more --force, or follow them with `controlsvc watch`.",
                code="timed_out",
            )
        arm.sleep(POLL_PERIOD_S)
        state = arm.state()
        if fault := state.fault:
            raise MoveFailed(f"The arm faulted. {fault_text(fault)}", code="faulted")
        if abs(_fingers(state).width - _fingers(since).width) > within:
            since = state
    return state
