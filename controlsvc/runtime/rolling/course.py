"""Moves the base's reference on, toward the velocity of a client's twist or of a tool's need."""

import math

from controlsvc.control.algebra import approach_speed, clamp, clamp_length
from controlsvc.control.group import Activity, GroupControl
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    load,
    load_matrix,
    multiply,
    scale,
    store,
    store_matrix,
    sub,
    transpose,
)
from controlsvc.runtime.rolling.record import Base, in_own_axes, store_coordinates, turned

_VELOCITY_GAIN, _RAMP_TIME = 10.0, 0.05  # [1/s]; [s] to full acceleration
_LEASH = 0.02, 0.1  # [m, rad] of the reference, ahead of a base that something holds back
# Following a tool.
_DEAD_ZONE = 0.03, 0.2  # [m, rad]
_GAIN, _BRAKING_SHARE = 2.0, 0.5  # [1/s]; of the acceleration limit
_PULL, _PULL_TIME = 0.1, 0.3  # [m] at most, of a target that a wall holds back; [s] of its twist
SHORTEST_LEAD = 0.1  # [m] of a tool from a differential base's axle


@kernel
def advance_course(base: Base, tree: Tree, wanted: Vector, turning: bool, dt: float) -> None:
    """Ramp toward the twist `wanted`, in the base's axes. If `turning`, it turns with the base."""
    course, reference, q, last = (
        base.course,
        tree.joint_reference,
        tree.dynamics.q,
        base.coordinates - 1,
    )
    for i in range(base.coordinates):
        leash, most = _LEASH[int(i == last)], course.speed[int(i == last)]
        step = (reference.qd[i] + 0.5 * reference.qdd[i] * dt) * dt
        course.reference[i] = reference.q[i] = clamp(
            reference.q[i] + step, q[i] - leash, q[i] + leash
        )
        # A long stall must not carry it past the limit, unless it was there already.
        most = max(most, abs(reference.qd[i]))
        reference.qd[i] = clamp(reference.qd[i] + reference.qdd[i] * dt, -most, most)
    yaw, gain = reference.q[last], min(_VELOCITY_GAIN, 0.5 / dt)
    twist, before = in_own_axes(base, reference.qd, yaw), in_own_axes(base, reference.qdd, yaw)
    wanted = _within(wanted, course.speed[0], course.speed[1])
    asked = scale(sub(wanted, twist), gain)
    if turning and base.wheels.holonomic:
        asked = add(asked, (-twist[2] * wanted[1], twist[2] * wanted[0], 0.0))
    linear, angular = course.acceleration[0], course.acceleration[1]
    change, share = sub(_within(asked, linear, angular), before), dt / _RAMP_TIME
    acceleration = add(before, _within(change, share * linear, share * angular))
    store_coordinates(base, acceleration, yaw, reference.qdd)


@kernel
def twist_for_tool(base: Base, own: GroupControl, arm: GroupControl) -> Vector:
    """What keeps the reference of `arm`'s tool near its anchor. `own` is the base's group.

    It reads only references, so that no noise, contact or sag drives the base.
    """
    course, origin = base.course, load(own.reference.position)
    back = transpose(load_matrix(own.reference.rotation))
    yaw, tool = math.atan2(back[0][1], back[0][0]), arm.reference
    place = turned(sub(load(tool.position), origin), -yaw)
    attitude = multiply(back, load_matrix(tool.rotation))
    if arm.activity != Activity.CARTESIAN or not course.anchored:
        # In joint space the tool rides on the base, which would chase it for ever.
        store(course.anchor, place)
        store_matrix(course.attitude, attitude)
        course.anchored = True
        return ZERO
    anchor = load(course.anchor)
    x, y, _ = sub(add(place, turned(_pull(arm), -yaw)), anchor)
    distance, carried = math.hypot(x, y), turned(load(tool.twist), -yaw)
    closing, share = _beyond_dead_zone(base, distance, 0)
    x, y, _ = add(scale((x, y, 0.0), closing / max(distance, 1e-9)), scale(carried, share))
    if not base.wheels.holonomic:  # the anchor moves sideways only by a turn
        turn = y * anchor[0] / max(anchor[0] ** 2, SHORTEST_LEAD**2)
        turn = clamp(turn, -course.speed[1], course.speed[1])
        return x + turn * anchor[1], 0.0, turn
    angle = _turn_about_z(multiply(attitude, transpose(load_matrix(course.attitude))))
    closing, share = _beyond_dead_zone(base, abs(angle), 1)
    turn = math.copysign(closing, angle) + share * tool.twist[5]
    # Turning about the anchor takes speed, of which it may have half.
    most = min(course.speed[1], 0.5 * course.speed[0] / math.hypot(anchor[0], anchor[1]))
    turn = clamp(turn, -most, most)
    return x + turn * anchor[1], y - turn * anchor[0], turn


@kernel
def _beyond_dead_zone(base: Base, distance: float, part: int) -> tuple[float, float]:
    """The speed that closes `distance`, and the share of the tool's own that the base takes on."""
    excess = max(distance - _DEAD_ZONE[part], 0.0)
    speed = approach_speed(excess, _GAIN, _BRAKING_SHARE * base.course.acceleration[part])[0]
    return speed, min(excess / _DEAD_ZONE[part], 1.0)


@kernel
def _pull(arm: GroupControl) -> Vector:
    """From a reference that the base's own walls hold back, toward its target."""
    for i in range(arm.walls.count):
        if arm.walls.each[i].touched:
            way = sub(load(arm.target.position), load(arm.reference.position))
            lag = sub(load(arm.target.twist), load(arm.reference.twist))
            x, y, _ = add(way, scale(lag, _PULL_TIME))
            return clamp_length((x, y, 0.0), _PULL)
    return ZERO


@kernel
def _turn_about_z(rotation: Matrix) -> float:
    """[rad]. It fades out as the z axis is turned over, where it means nothing."""
    angle = math.atan2(rotation[1][0] - rotation[0][1], rotation[0][0] + rotation[1][1])
    return angle * clamp(1.0 + rotation[2][2], 0.0, 1.0)


@kernel
def _within(twist: Vector, linear: float, angular: float) -> Vector:
    x, y, _ = clamp_length((twist[0], twist[1], 0.0), linear)
    return x, y, clamp(twist[2], -angular, angular)
