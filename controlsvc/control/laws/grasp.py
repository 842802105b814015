"""Two tools that carry one object: an absolute task, the object's frame, and a relative one.

Each tool tracks its place on the object's reference. But that place follows the tools along the
line between them, where they exert the squeeze instead. What they exert on each other is never
taken for an error of the model: cancelling it would turn a millimetre of calibration into a crush.
"""

from typing import Annotated

from controlsvc.control.algebra import (
    clamp,
    store_placement,
    times6,
)
from controlsvc.control.group import GroupControl
from controlsvc.control.references.advance import advance_cartesian
from controlsvc.control.references.motion import Motion, copy_motion, set_motion
from controlsvc.control.task import Task, on_task_axes
from controlsvc.control.tuning import LEVER
from controlsvc.control.walls import borrow_walls
from controlsvc.jit import kernel
from controlsvc.layout import Array3, Layout
from controlsvc.mechanics.spatial import add6, load6, scale6, store6
from controlsvc.mechanics.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    cross,
    dot,
    load,
    load_matrix,
    multiply,
    norm,
    rotate,
    rotation_between,
    rotation_exp,
    scale,
    store,
    sub,
    transpose,
)
from controlsvc.names import Hold
from controlsvc.pose import Array

_CLOSING_SHARE, _SURGE_SHARE = 0.25, 0.8  # of the contact speed, for each tool
_FORCE_GAIN = 7.0  # [1/s], well below the observer's bandwidth
_TOUCH = 2.0  # [N]
# The most that the force exceeds what is felt.
_LEAD, _LEAD_SHARE = 5.0, 0.3  # [N], and of the squeeze
_GRIPPED, _GRIPPED_TIME = 0.8, 0.15  # of the squeeze; [s]
SLIP = 0.02  # [m] by which the tools may close once they hold
_SLACK = 0.005  # [m] from the object to its reference: a tool that is held back holds the other
_WRIST = 0.1  # [m]: tools that are nearer than this turn the object more by their wrists


class Grasp(Layout):
    squeeze: float  # [N] that each tool is to exert
    axis: Array3  # from the first tool to the second, in the object's frame
    rotations: Annotated[Array, 2, 3, 3]  # of the tools, likewise
    narrowest: float  # [m]
    hold: Hold
    gripped_for: float  # [s]
    force: float  # [N] that is commanded to that end
    width: float
    felt: float  # [N]: the squeeze, as estimated


@kernel
def place_object(grasp: Grasp, held: Task, expected: Matrix, first: Task, second: Task) -> None:
    """Write the object's frame, which is halfway between what each tool takes it to be.

    About an axis that a tool leaves free, that tool takes it to be turned as `expected`.
    """
    one, other = _as_seen(grasp, first, 0, expected), _as_seen(grasp, second, 1, expected)
    rotation = multiply(rotation_exp(scale(rotation_between(one, other), 0.5)), one)
    store_placement(held, (scale(add(load(first.position), load(second.position)), 0.5), rotation))
    twists = on_task_axes(first, load6(first.twist)), on_task_axes(second, load6(second.twist))
    store6(held.twist, scale6(add6(twists[0], twists[1]), 0.5))


@kernel
def carry(
    grasp: Grasp,
    control: GroupControl,
    held: Task,
    hands: tuple[GroupControl, GroupControl],
    tools: tuple[Task, Task],
    now: float,
    dt: float,
) -> None:
    """Move the object's reference on, and write both hands' references and presses."""
    place_object(grasp, held, load_matrix(control.reference.rotation), tools[0], tools[1])
    control.walls.count = 0
    for side in range(2):
        offset = sub(load(tools[side].position), load(held.position))
        borrow_walls(control.walls, hands[side].walls, offset)
    advance_cartesian(control, held, now, dt)
    _wait_for_object(control, held)
    control.push_share = min(hands[0].push_share, hands[1].push_share)
    control.out_of_reach = hands[0].out_of_reach or hands[1].out_of_reach

    reference = control.reference
    axis = rotate(load_matrix(reference.rotation), load(grasp.axis))
    grasp.width = dot(axis, sub(load(tools[1].position), load(tools[0].position)))
    closing = 0.5 * dot(axis, sub(load(tools[0].twist), load(tools[1].twist)))
    _find_internal(grasp, hands, tools, axis)
    speed = min(hands[0].tuning.contact_speed, hands[1].tuning.contact_speed)
    _judge(grasp, closing < 0.3 * _CLOSING_SHARE * speed, dt)
    half, force = 0.5 * grasp.narrowest, 0.0
    if grasp.hold != Hold.EMPTY:
        stiffness = min(_stiffness(hands[0], tools[0], axis), _stiffness(hands[1], tools[1], axis))
        half, force = 0.5 * grasp.width, _squeeze(grasp, closing, speed, stiffness, dt)
    for side in range(2):
        hand, inward = hands[side], scale(axis, 1.0 - 2.0 * side)
        _lead(hand.reference, reference, scale(inward, -half), load_matrix(grasp.rotations[side]))
        copy_motion(hand.reference, hand.target)
        store6(hand.press.carried, (scale(inward, force), ZERO))
        hand.settled = control.settled


@kernel
def _squeeze(grasp: Grasp, closing: float, speed: float, stiffness: float, dt: float) -> float:
    """The force [N] for each tool. It grows until the squeeze is felt, but no faster than keeps
    their `closing` to its share of the contact `speed`."""
    met = max(grasp.felt, 0.0)
    stiffness *= min(1.0 + met / _TOUCH, 3.0)  # on the object, it builds up sooner
    nearing = stiffness * (_CLOSING_SHARE * speed - closing)
    rate = min(_FORCE_GAIN * (grasp.squeeze - grasp.felt), nearing)
    lead = _LEAD + _LEAD_SHARE * grasp.squeeze
    # An object that is lost shows in the speed long before it does in the estimate.
    calm = clamp(2.0 * (1.0 - closing / (_SURGE_SHARE * speed)), 0.0, 1.0)
    most = min(met, grasp.squeeze) + lead
    grasp.force = clamp(grasp.force + rate * dt, -lead * calm, calm * most)
    return grasp.force


@kernel
def _stiffness(hand: GroupControl, tool: Task, axis: Vector) -> float:
    """[N/m] that the hand's law would have along `axis`."""
    return dot(axis, times6(tool.inertia, (axis, ZERO))[0]) * hand.tuning.bandwidth**2


@kernel
def _as_seen(grasp: Grasp, tool: Task, side: int, expected: Matrix) -> Matrix:
    seen = multiply(load_matrix(tool.rotation), transpose(load_matrix(grasp.rotations[side])))
    turn = on_task_axes(tool, (ZERO, rotation_between(expected, seen)))[1]
    return multiply(rotation_exp(turn), expected)


@kernel
def _wait_for_object(control: GroupControl, held: Task) -> None:
    reference, error = control.reference, load6(control.error)
    for part in range(2):
        distance, rows = norm(error[part]), slice(3 * part, 3 * part + 3)
        if distance * (LEVER if part else 1.0) > _SLACK:
            way = scale(error[part], 1.0 / distance)
            _limit_along(reference.twist[rows], way, max(dot(load(held.twist[rows]), way), 0.0))
            _limit_along(reference.acceleration[rows], way, 0.0)


@kernel
def _limit_along(vector: Array, way: Vector, most: float) -> None:
    store(vector, sub(load(vector), scale(way, max(dot(load(vector), way) - most, 0.0))))


@kernel
def _find_internal(
    grasp: Grasp, hands: tuple[GroupControl, GroupControl], tools: tuple[Task, Task], axis: Vector
) -> None:
    """Write the part of each tool's wrench that does nothing to the object's motion."""
    first, second = scale6(load6(tools[0].external), -1.0), scale6(load6(tools[1].external), -1.0)
    force, width = scale(sub(first[0], second[0]), 0.5), grasp.width
    moment = sub(add(first[1], second[1]), scale(cross(axis, force), width))
    # That net moment is exerted by a couple of forces where it can be, and else by the wrists.
    couple = scale(cross(axis, moment), width / (width * width + _WRIST * _WRIST))
    wrists = scale(add(moment, scale(cross(axis, couple), width)), 0.5)
    store6(hands[0].press.felt, (sub(force, couple), sub(first[1], wrists)))
    store6(hands[1].press.felt, (sub(couple, force), sub(second[1], wrists)))
    grasp.felt = dot(force, axis)


@kernel
def _judge(grasp: Grasp, still: bool, dt: float) -> None:
    gripped = still and grasp.felt > _GRIPPED * grasp.squeeze
    grasp.gripped_for = max(grasp.gripped_for + (dt if gripped else -dt), 0.0)
    if grasp.width <= grasp.narrowest:
        grasp.hold = Hold.EMPTY
    elif grasp.hold == Hold.CLOSING and grasp.gripped_for > _GRIPPED_TIME:
        grasp.hold, grasp.narrowest = Hold.HOLDING, max(grasp.narrowest, grasp.width - SLIP)


@kernel
def _lead(out: Motion, frame: Motion, offset: Vector, rotation: Matrix) -> None:
    """Write the motion of what is fixed in `frame`, at `offset` in base axes."""
    (velocity, spin), (linear, angular) = load6(frame.twist), load6(frame.acceleration)
    pose = add(load(frame.position), offset), multiply(load_matrix(frame.rotation), rotation)
    swing = cross(spin, offset)
    linear = add(add(linear, cross(angular, offset)), cross(spin, swing))
    set_motion(out, pose, (add(velocity, swing), spin), (linear, angular))
