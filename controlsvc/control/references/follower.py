"""The reference: it chases the target within speed, acceleration and jerk limits.

A target that is exact, within the limits and where the reference is anyway passes unfiltered.
"""

from controlsvc.control.algebra import (
    approach_speed,
    clamp6,
    clamp_length,
    displacement,
    placement,
    sub6,
)
from controlsvc.control.references.motion import Motion, copy_motion, extrapolate
from controlsvc.control.task import Task, on_task_axes
from controlsvc.control.tuning import ToolTuning
from controlsvc.control.walls import Walls, slow_at_walls
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import load6, store6
from controlsvc.mechanics.vectors import ZERO, Vector, add, dot, load, norm, scale, sub

_BRAKING_SHARE = 0.6  # of the acceleration limit; the rest covers the jerk limit's delay
_SNAP_TIME = 0.002  # [s]: a gap that the acceleration limit opens in this time is no jump
TARGET_BRAKING = 0.7  # of the acceleration limit, so that the reference can keep up
# A stream that stops is finished if its last point is this near, beyond this much more travel.
_FINISHING_REACH, _FINISHING_TIME = 0.05, 0.15  # [m, s]


@kernel
def follow(
    reference: Motion,
    target: Motion,
    exact: bool,
    task: Task,
    walls: Walls,
    leash: tuple[float, float],
    tuning: ToolTuning,
    dt: float,
) -> None:
    """Move `reference` on by `dt`, and choose the acceleration that it has from now.

    Further than `leash` [m, rad] ahead of the arm it slows, and soon waits.
    """
    speed, most, gain = tuning.speed, tuning.acceleration, tuning.follow_gain
    change = sub6(load6(target.twist), load6(reference.twist))
    extrapolate(reference, dt, reference)
    store6(reference.twist, clamp6(load6(reference.twist), speed[0], speed[1]))
    error = displacement(placement(reference), placement(target))
    twist, ahead = load6(target.twist), load6(target.acceleration)
    free = (
        add(twist[0], closing(error[0], gain, most[0])),
        add(twist[1], closing(error[1], gain, most[1])),
    )
    lead = on_task_axes(task, displacement(placement(task), placement(reference)))
    linear = leashed(free[0], lead[0], leash[0], speed[0], gain)
    linear = slow_at_walls(walls, load(reference.position), linear)
    angular = leashed(free[1], lead[1], leash[1], speed[1], gain)
    if (
        exact
        and linear == free[0]
        and angular == free[1]
        and is_smooth(error[0], change[0], ahead[0], most[0], dt)
        and is_smooth(error[1], change[1], ahead[1], most[1], dt)
    ):
        copy_motion(target, reference)
        return
    # A velocity that was held back has nothing to do with the target's acceleration.
    ahead = ahead[0] if linear == free[0] else ZERO, ahead[1] if angular == free[1] else ZERO
    lag, before = sub6((linear, angular), load6(reference.twist)), load6(reference.acceleration)
    acceleration = (
        accelerate(before[0], ahead[0], lag[0], gain, most[0], tuning.jerk[0], dt),
        accelerate(before[1], ahead[1], lag[1], gain, most[1], tuning.jerk[1], dt),
    )
    store6(reference.acceleration, acceleration)


@kernel
def is_worth_finishing(distance: float, speed: float) -> bool:
    """Whether a reference goes on to the last point of a stream that has stopped [m, m/s]."""
    return distance <= _FINISHING_REACH + _FINISHING_TIME * speed


@kernel
def closing(error: Vector, gain: float, most: float) -> Vector:
    """The velocity that closes `error` with an acceleration well within `most`."""
    distance = norm(error)
    if distance == 0.0:
        return ZERO
    return scale(error, approach_speed(distance, gain, _BRAKING_SHARE * most)[0] / distance)


@kernel
def leashed(velocity: Vector, lead: Vector, leash: float, speed: float, gain: float) -> Vector:
    """`velocity` within `speed`, and slowed to wait for an arm that is `lead` behind."""
    velocity, distance = clamp_length(velocity, speed), norm(lead)
    if distance <= leash:
        return velocity
    excess = dot(velocity, lead) / distance - max(speed - gain * (distance - leash), 0.0)
    return sub(velocity, scale(lead, excess / distance)) if excess > 0.0 else velocity


@kernel
def is_smooth(error: Vector, change: Vector, acceleration: Vector, most: float, dt: float) -> bool:
    return (
        norm(acceleration) <= most
        and norm(change) <= most * dt
        and norm(error) <= most * max(dt, _SNAP_TIME) ** 2
    )


@kernel
def accelerate(
    before: Vector, ahead: Vector, lag: Vector, gain: float, most: float, jerk: float, dt: float
) -> Vector:
    rate = min(4.0 * gain, 1.0 / dt)  # four times the position gain is critical damping
    wanted = clamp_length(add(clamp_length(ahead, most), closing(lag, rate, jerk)), most)
    return add(before, clamp_length(sub(wanted, before), jerk * dt))
