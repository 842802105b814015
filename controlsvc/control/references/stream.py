"""Turns setpoints that arrive at their own rate into a target for every tick, for a tool or joints.

The stream is a short list of knots. Between two the target is a cubic; after the last it is
extrapolated, until the stream expires. The target may jump: `follower` smooths it.
"""

from typing import Annotated

from controlsvc.control.algebra import clamp, clamp_length
from controlsvc.control.references.knots import (
    Knot,
    Space,
    copy_knot,
    part_of,
    set_part,
    set_rates,
    shift,
    way,
)
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint, Rows
from controlsvc.mechanics.vectors import ZERO, Vector, add, dot, norm, scale, sub

MAX_KNOTS = 2560  # 1000 setpoints a second, 2 s ahead
LONGEST_INTERVAL = 0.1  # [s]: streams send at 10 Hz or faster
LONGEST_EXTRAPOLATION = 0.25  # [s] past a setpoint's own time, however late it came
RESTART_AFTER = 0.3  # [s] of silence, after which earlier setpoints say nothing of the motion
_SAME_TIME = 1e-5  # [s]
_SMOOTHING = 0.025  # [s], of the acceleration that untimed setpoints imply


class Stream(Layout):
    incoming: Knot
    present: Knot  # in, where a setpoint is approached from; out, the target
    first: int  # the knots before this one are past
    count: int
    expiry: float
    timed: bool  # the knots' times are the client's own, so the target is exact
    coasts: bool  # on expiry brake where it is, instead of ending at the last knot
    # What the setpoints so far tell.
    received: int
    arrival: float
    interval: float  # [s] between arrivals, smoothed
    previous: Knot  # its velocity is the client's, or the slope up to it
    previous_step: float
    slope: PerJoint  # scratch
    knots: Annotated[Rows[Knot], MAX_KNOTS]


@kernel
def take_setpoint(
    stream: Stream, space: Space, has_time: bool, has_velocity: bool, has_acceleration: bool
) -> None:
    """Add `stream.incoming`, which came just after `stream.present`, filling in what it lacks."""
    new, previous, now = stream.incoming, stream.previous, stream.present.time
    note_arrival(stream, now, space.period)
    if not has_time:
        # A bare setpoint is reached one interval late, so the target runs from one to the next.
        new.time = now + (0.5 * space.period if has_velocity else stream.interval)
    step = new.time - previous.time if has_time else stream.interval
    known = stream.received > 1 and step > _SAME_TIME
    curves = not has_velocity and _find_slopes(stream, space, step, known)
    for p in range(space.parts):
        velocity, given = part_of(space, new.velocity, p), part_of(space, new.acceleration, p)
        slope, derived, implied, most = velocity, ZERO, ZERO, space.acceleration[p]
        if not has_velocity:
            slope = part_of(space, stream.slope, p)
            velocity, derived = _derive(stream, space, p, step, curves, has_time)
            implied = derived
        elif known:
            implied = scale(sub(slope, part_of(space, previous.velocity, p)), 1.0 / step)
            implied = implied if norm(implied) <= most else ZERO
        acceleration = clamp_length(given if has_acceleration else implied, most)
        set_rates(space, new, p, clamp_length(velocity, space.speed[p]), acceleration)
        set_rates(space, previous, p, slope, derived)
        shift(space, new, p, ZERO, previous)
    previous.time, stream.previous_step = new.time, step
    _append(stream, space, has_time and new.time > now + space.period)
    stream.timed, stream.coasts = has_time, has_velocity
    if has_time:
        stream.expiry = min(
            stream.expiry + max(new.time - now, 0.0), new.time + LONGEST_EXTRAPOLATION
        )


@kernel
def take_chunk(stream: Stream, space: Space, count: int) -> None:
    """Follow knots 1 to `count`, whose times and places are written, and stop at the last."""
    knots = stream.knots
    stream.first, stream.count = 1, count + 1
    if knots[1].time > stream.present.time:
        _depart(space, stream.present, knots[1], knots[0])
        stream.first = 0
    for i in range(1, count + 1):
        before, after = knots[max(i - 1, stream.first)], knots[min(i + 1, count)]
        for p in range(space.parts):
            velocity = ZERO
            if i < count:
                velocity = scale(way(space, before, after, p), 1.0 / (after.time - before.time))
            set_rates(space, knots[i], p, velocity, ZERO)
    stream.expiry, stream.received = knots[count].time, 0
    stream.arrival = stream.expiry
    stream.timed, stream.coasts = True, False


@kernel
def stream_target(stream: Stream, space: Space, now: float) -> bool:
    """Write the target at `now` into `stream.present`. False once the stream has expired: that is
    then its last knot, at rest."""
    knots, out = stream.knots, stream.present
    if now > stream.expiry:
        copy_knot(space, knots[stream.count - 1], out)
        for p in range(space.parts):
            set_rates(space, out, p, ZERO, ZERO)
        return False
    while stream.first + 1 < stream.count and knots[stream.first + 1].time <= now:
        stream.first += 1
    start = knots[stream.first]
    elapsed = now - start.time
    for p in range(space.parts):
        first, acceleration = part_of(space, start.velocity, p), ZERO
        if stream.first + 1 < stream.count:
            end = knots[stream.first + 1]
            span = end.time - start.time
            mean = scale(way(space, start, end, p), 1.0 / span)
            last = part_of(space, end.velocity, p)
            travel, velocity, acceleration = cubic(first, mean, last, span, elapsed)
        else:
            acceleration = part_of(space, start.acceleration, p)
            travel = scale(add(first, scale(acceleration, 0.5 * elapsed)), elapsed)
            velocity = add(first, scale(acceleration, elapsed))
        shift(space, start, p, travel, out)
        set_rates(space, out, p, velocity, acceleration)
    return True


@kernel
def note_arrival(stream: Stream, now: float, period: float) -> None:
    """Learn the send interval, and let the stream live for two more."""
    gap = now - stream.arrival
    if stream.received == 0 or gap > RESTART_AFTER:
        stream.received, stream.interval = 0, LONGEST_INTERVAL
    else:
        stream.interval += (gap - stream.interval) / min(stream.received, 8)
        stream.interval = clamp(stream.interval, 0.1 * period, LONGEST_INTERVAL)
    stream.received += 1
    stream.arrival = now
    stream.expiry = now + 2.0 * max(stream.interval, period)


@kernel
def cubic(
    first: Vector, mean: Vector, last: Vector, span: float, t: float
) -> tuple[Vector, Vector, Vector]:
    """Travel, velocity and acceleration at `t`, from the first, mean and last velocity."""
    third = scale(sub(add(first, last), scale(mean, 2.0)), 1.0 / (span * span))
    square = sub(scale(sub(mean, first), 1.0 / span), scale(third, span))
    return (
        scale(add(first, scale(add(square, scale(third, t)), t)), t),
        add(first, scale(add(scale(square, 2.0), scale(third, 3.0 * t)), t)),
        add(scale(square, 2.0), scale(third, 6.0 * t)),
    )


@kernel
def _append(stream: Stream, space: Space, ahead: bool) -> None:
    """A setpoint that is `ahead` queues behind those before it; any other replaces them all."""
    knots, new, first, end = stream.knots, stream.incoming, 0, 0
    if ahead and stream.received > 1 and stream.timed and stream.first + 1 < stream.count:
        first, end = stream.first, stream.count
        while end > first and knots[end - 1].time >= new.time:
            end -= 1
    if end == MAX_KNOTS:
        for i in range(first, end):
            copy_knot(space, knots[i], knots[i - first])
        first, end = 0, min(end - first, MAX_KNOTS - 1)
    if end == first:
        first, end = 0, int(ahead)
        if ahead:
            _depart(space, stream.present, new, knots[0])
    copy_knot(space, new, knots[end])
    stream.first, stream.count = first, end + 1


@kernel
def _depart(space: Space, present: Knot, first: Knot, out: Knot) -> None:
    """Write the knot from which `first` is approached. A cubic that sets off at over three times
    its mean velocity swings past its end, and a long one by far: the follower brakes instead."""
    copy_knot(space, present, out)
    for p in range(space.parts):
        reach = 3.0 * norm(way(space, present, first, p)) + space.swing[p]
        most = reach / (first.time - present.time)
        set_part(space, out.velocity, p, clamp_length(part_of(space, present.velocity, p), most))


@kernel
def _find_slopes(stream: Stream, space: Space, step: float, known: bool) -> bool:
    """Write the slope up to the new setpoint. Returns whether the limits allow its curvature."""
    curves = known and stream.received > 2
    for p in range(space.parts):
        slope = ZERO
        if known:
            slope = scale(way(space, stream.previous, stream.incoming, p), 1.0 / step)
        set_part(space, stream.slope, p, slope)
        curves = curves and norm(_curvature(stream, space, p, step)) <= space.acceleration[p]
    return curves


@kernel
def _curvature(stream: Stream, space: Space, p: int, step: float) -> Vector:
    change = sub(part_of(space, stream.slope, p), part_of(space, stream.previous.velocity, p))
    return scale(change, 2.0 / (step + stream.previous_step))


@kernel
def _derive(
    stream: Stream, space: Space, p: int, step: float, curves: bool, timed: bool
) -> tuple[Vector, Vector]:
    """The velocity and the acceleration of part `p` of the new setpoint, from the slopes."""
    slope, before = part_of(space, stream.slope, p), part_of(space, stream.previous.velocity, p)
    velocity = slope if curves and timed else scale(slope, _trust(slope, before))
    if stream.received <= 2 or step <= _SAME_TIME:
        return velocity, ZERO
    change = _curvature(stream, space, p, step) if curves else ZERO
    if not timed:  # the setpoints may be steps, and the sender's jitter is in them
        change = scale(change, min(_trust(slope, before), _trust(before, slope)))
        recent = part_of(space, stream.previous.acceleration, p)
        change = add(recent, scale(sub(change, recent), min(step / _SMOOTHING, 1.0)))
    return add(velocity, scale(change, 0.5 * step)), change


@kernel
def _trust(slope: Vector, other: Vector) -> float:
    """How much of `slope` its neighbour bears out: all on a smooth path, none at a step."""
    square = dot(slope, slope)
    return clamp(2.0 * dot(slope, other) / square, 0.0, 1.0) if square else 0.0
