"""From the reading of a wrist's force sensor to the wrench that acts on the tool from outside."""

import math

from controlsvc.control.algebra import sub6
from controlsvc.jit import kernel
from controlsvc.layout import Array3, Array6, Layout
from controlsvc.mechanics.records import FrameRecord
from controlsvc.mechanics.spatial import Spatial, add6, load6, scale6, store6
from controlsvc.mechanics.vectors import (
    Matrix,
    Vector,
    add,
    cross,
    load,
    rotate,
    scale,
    store,
    sub,
    unrotate,
)
from controlsvc.pose import Array

SETTLING_TIME = 0.04  # [s], the time constant of what a tare takes for the offsets
_SMOOTHING = 0.012  # [s]: the tool's acceleration comes from the encoders, and is rough


class Wrist(Layout):
    """Wrenches in base axes act on the tool, about its origin."""

    sound: bool  # there is a sensor, and the rest is from a reading that can be used
    frame: FrameRecord  # the sensor's
    sign: float
    mass: float  # that it carries, besides the payload
    center: Array3  # in its axes
    offsets: Array6  # as it reads them
    step: float  # [s] since the last tick
    pace: float  # 1, or less in a loop that is too slow for feedback
    # In base axes.
    touch: Array6  # the newest reading, less offsets and weight
    external: Array6  # smoothed, and less what the tool's acceleration takes
    residual: Array6  # all that the model does not explain, as the laws would oppose it
    velocity: Array3  # of the centre of mass
    # As it reads them.
    unloaded: Array6  # the reading less the weight, smoothed


@kernel
def take_wrench(
    wrist: Wrist,
    reading: Array,
    pose: tuple[Vector, Matrix],
    load_carried: tuple[float, Vector],
    tool: Vector,
    twist: Spatial,
    gravity: Vector,
) -> None:
    """Write the wrenches from `reading` (6,).

    Args:
        pose: the sensor's, in the base.
        load_carried: all the mass beyond it [kg], and the centre of that in the base.
        tool: the tool's origin, which moves at `twist`.
    """
    (origin, axes), (mass, center) = pose, load_carried
    weight, lever = scale(gravity, mass), sub(center, tool)
    weighed = unrotate(axes, weight), unrotate(axes, cross(sub(center, origin), weight))
    unloaded = sub6(load6(reading), scale6(weighed, wrist.sign))
    force, moment = scale6(sub6(unloaded, load6(wrist.offsets)), wrist.sign)
    force = rotate(axes, force)
    touch = force, add(rotate(axes, moment), cross(sub(origin, tool), force))
    velocity = add(twist[0], cross(twist[1], lever))
    before = load(wrist.velocity) if wrist.sound else velocity
    inertial = scale(sub(velocity, before), mass / wrist.step)
    step = wrist.step if wrist.sound else math.inf
    follow(wrist.external, add6(touch, (inertial, cross(lever, inertial))), step / _SMOOTHING)
    follow(wrist.unloaded, unloaded, step / SETTLING_TIME)
    store6(wrist.touch, touch)
    store(wrist.velocity, velocity)
    wrist.sound = True


@kernel
def follow(smoothed: Array, value: Spatial, time_constants: float) -> None:
    """Move `smoothed` (6,) toward `value`, as a first-order lag does in `time_constants`."""
    store6(smoothed, add6(value, scale6(sub6(load6(smoothed), value), math.exp(-time_constants))))
