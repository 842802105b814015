"""Whether the declared payload is really in the hand.

A wrist that is lifted with the weight of a load that it has lost, and whose gains count that
load's inertia, is thrown within a few ticks. So the model carries the payload only while the
arm's torques bear it out, and otherwise the one that they do: the last, or the robot file's.
"""

from enum import IntEnum

from controlsvc.control.algebra import add_to_joints, to_task
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.loads import surprise
from controlsvc.control.estimation.observer import Observer
from controlsvc.control.estimation.readings import Readings
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import (
    Array3,
    Layout,
    PerJoint,
)
from controlsvc.mechanics.dynamics import add_point_mass
from controlsvc.mechanics.records import FrameRecord, LinkRecord
from controlsvc.mechanics.spatial import add6, load6
from controlsvc.mechanics.vectors import (
    ZERO,
    Vector,
    add,
    cross,
    dot,
    load,
    load_matrix,
    norm,
    rotate,
    scale,
    store,
    sub,
    unrotate,
)
from controlsvc.pose import Array

_SMOOTHING = 0.003  # [s]
_LOST_FIT = 0.15  # of the square of the unexplained torque, that a lost payload may leave
_SIGNIFICANT = 0.5  # that square, as `breakaway` counts
_FOUND_FIT, _FOUND_TIME = 0.5, 0.03  # likewise for one that is there after all; [s]
_RISING = 0.02  # [m/s]: a payload that is set down, or pressed on a table, does not rise


class Verdict(IntEnum):
    STAYS = 0
    FOUND = 1  # the declared payload is there after all
    LOST = 2  # the carried one has just left the hand


class PointMass(Layout):
    mass: float
    center: Array3  # in the URDF's tool frame


class PayloadWatch(Layout):
    bare_link: LinkRecord  # the tool's, without a payload
    flange: FrameRecord  # the URDF's tool frame
    declared: PointMass
    fitted: PointMass  # the robot file's, which is not dropped
    carried: PointMass  # by the model
    doubted: bool  # which is not the declared one
    found_for: float  # [s]
    # Smoothed alike.
    load: PerJoint  # unexplained
    share: PerJoint  # what the carried payload takes, beyond the other
    scratch: PerJoint


@kernel
def mount_payload(payload: PayloadWatch, dynamics: Dynamics) -> None:
    """Write the tool's link with the payload that the model is to carry."""
    carried, link = payload.carried, dynamics.links[payload.flange.link]
    add_point_mass(payload.bare_link, payload.flange, carried.mass, load(carried.center), link)
    payload.load[:] = 0.0
    payload.share[:] = 0.0
    payload.found_for = 0.0


@kernel
def check_payload(
    payload: PayloadWatch,
    dynamics: Dynamics,
    task: Task,
    readings: Readings,
    observer: Observer,
    tuning: JointTuning,
    explained_rise: float,
    dt: float,
) -> Verdict:
    """Weigh the carried payload against the other, and make that one `carried` if it fits.

    A hand that rises no faster than `explained_rise` [m/s] has lost nothing.
    """
    other, taken = payload.declared if payload.doubted else payload.fitted, payload.scratch
    if not (payload.doubted or payload.carried.mass > other.mass):
        return Verdict.STAYS
    taken[:] = 0.0
    rising = _add_inertial_load(payload, payload.carried, 1.0, dynamics, task, readings, taken)
    _add_inertial_load(payload, other, -1.0, dynamics, task, readings, taken)
    smoothing = dt / (dt + _SMOOTHING)
    sudden = sudden_if_other = whole = whole_if_other = 0.0
    for i in range(dynamics.count):
        if not (readings.heard[i] and observer.present[i]):
            return Verdict.STAYS
        payload.load[i] += smoothing * (observer.unexplained[i] - payload.load[i])
        payload.share[i] += smoothing * (taken[i] - payload.share[i])
        now, if_other = payload.load[i], payload.load[i] - payload.share[i]
        whole += surprise(now, i, tuning)
        whole_if_other += surprise(if_other, i, tuning)
        sudden += surprise(now - observer.usual[i], i, tuning)
        sudden_if_other += surprise(if_other - observer.usual[i], i, tuning)
    found = payload.doubted and whole_if_other < _FOUND_FIT * whole
    payload.found_for = payload.found_for + dt if found else 0.0
    lighter = other.mass < payload.carried.mass and rising > _RISING + explained_rise
    lost = lighter and sudden > _SIGNIFICANT and sudden_if_other < _LOST_FIT * sudden
    if not (lost or payload.found_for > _FOUND_TIME):
        return Verdict.STAYS
    payload.doubted, payload.carried.mass = not payload.doubted, other.mass
    store(payload.carried.center, load(other.center))
    return Verdict.LOST if lost else Verdict.FOUND


@kernel
def _add_inertial_load(
    payload: PayloadWatch,
    mass: PointMass,
    sign: float,
    dynamics: Dynamics,
    task: Task,
    readings: Readings,
    out: Array,
) -> float:
    """Add the torque that `mass` takes in the measured motion. Returns how fast it rises [m/s]."""
    offset, gravity = _offset(payload, mass, task), load(dynamics.gravity)
    linear, angular = add6(to_task(task.jacobian, readings.qdd, dynamics.count), load6(task.drift))
    velocity, spin = to_task(task.jacobian, readings.qd, dynamics.count)
    acceleration = add(add(linear, cross(angular, offset)), cross(spin, cross(spin, offset)))
    force = scale(sub(acceleration, gravity), sign * mass.mass)
    add_to_joints(task.jacobian, (force, cross(offset, force)), dynamics.count, out)
    return -dot(add(velocity, cross(spin, offset)), gravity) / max(norm(gravity), 1e-9)


@kernel
def _offset(payload: PayloadWatch, mass: PointMass, task: Task) -> Vector:
    """From the tool's origin to the centre of `mass`, in base axes."""
    flange, tool = payload.flange, task.frame
    center = add(load(flange.position), rotate(load_matrix(flange.rotation), load(mass.center)))
    in_tool = unrotate(load_matrix(tool.rotation), sub(center, load(tool.position)))
    return rotate(load_matrix(task.rotation), in_tool) if mass.mass else ZERO
