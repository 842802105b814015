"""Begins and ends a grasp, in which two tools carry one object."""

import math

import numpy as np

from controlsvc.control.group import Activity, Source
from controlsvc.control.laws.grasp import SLIP
from controlsvc.errors import Refused
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Hold
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.added import TaskMover
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.requests.forces import checked_press
from controlsvc.runtime.supervisor import Supervisor

_LONGEST_CLOSING, _NARROWEST = 0.1, 0.02  # [m]
_OPENING = 0.005  # [m] by which each tool backs off
_DEADBAND = 0.7  # of the tolerance of a move
_FORCE_AXES = np.repeat((1.0, 0.0), 3)


@handles(commands.Grasp)
def grasp(supervisor: Supervisor, first: str, second: str, squeeze: float) -> None:
    """For two that already hold something, it changes the squeeze."""
    whole = supervisor.whole
    hands = [whole.mover_named(name) for name in (first, second)]
    held = next((task for task in whole.added.in_use if {*task.carriers} == {*hands}), None)
    for hand in hands:
        hand.check_mode(Event.CARTESIAN)
        if held is None:
            hand.check_hands_free()
    width, axis = _line_between(*hands)
    for hand in hands:
        checked_press(whole.robot, hand.group, np.pad(squeeze * axis, (0, 3)), _FORCE_AXES, None)
    if held is None:
        _check_opposed(hands, width)
        held = whole.added.vacancy(hands[0].group)
        _set_up(held, hands, axis)
        whole.added.add(held, hands)
        # The wrists give a little under what they exert on each other, and would hunt for less.
        held.group.control.tuning.deadband = _DEADBAND * held.group.settings.control.arrival_m
    closing = SLIP if held.has_held else _LONGEST_CLOSING
    held.grasp.width, held.grasp.narrowest = width, max(width - closing, _NARROWEST)
    held.grasp.squeeze, held.grasp.gripped_for, held.grasp.hold = squeeze, 0.0, Hold.CLOSING


def let_go(first: Mover, second: Mover) -> None:
    """Part two tools that hold. Where they stayed, their hold would keep up the squeeze."""
    _, axis = _line_between(first, second)
    first.group.control.target.position -= _OPENING * axis
    second.group.control.target.position += _OPENING * axis


def _line_between(first: Mover, second: Mover) -> tuple[float, Array]:
    way = second.group.task.position - first.group.task.position
    return (width := math.hypot(*way)), way / max(width, 1e-9)


def _check_opposed(hands: list[Mover], width: float) -> None:
    if width < 1.5 * _NARROWEST:
        raise Refused(
            f"The tools are {1e3 * width:.0f} mm apart; a grasp needs {1.5e3 * _NARROWEST:g}. "
            "Put them on either side of the object first.",
            code="cannot_grasp",
        )
    for hand in hands:
        if not hand.group.task.axes[:3].all():
            raise Refused(
                f"The tool of {hand.group.settings.name} leaves x, y or z free, so it cannot "
                "carry. Send set_axes first.",
                code="cannot_grasp",
            )


def _set_up(held: TaskMover, hands: list[Mover], axis: Array) -> None:
    """The object's frame begins with the base's axes."""
    terms, held.grasp.axis, held.grasp.force = held.group.task, axis, 0.0
    terms.count, terms.axes[:], terms.all_axes = hands[0].group.task.count, 1.0, True
    terms.mobility = terms.inertia = np.eye(6)  # the tools tell what is out of reach
    terms.jacobian[:] = terms.inverse[:] = 0.0
    for side, hand in enumerate(hands):
        group = hand.group
        hand.halt(MoveStatus.REPLACED)
        hand.end_motion(MoveStatus.REPLACED)
        hand.steering.begin(Activity.CARTESIAN, Source.GRASP)
        hand.claim_shared_joints()
        held.grasp.rotations[side], group.tree.effort.switched = group.task.rotation, True
