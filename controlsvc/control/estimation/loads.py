"""Weighs the torque that the model does not explain, and remembers it from before a lie."""

import math

import numpy as np

from controlsvc.control.algebra import clamp
from controlsvc.control.estimation.observer import Observer
from controlsvc.control.estimation.readings import CONTROLLED, Readings
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import (
    Layout,
    PerJoint,
    Rows,
)
from controlsvc.mechanics.vectors import ZERO, Vector, add, cross, dot, load, rotate, scale
from controlsvc.pose import Array

_SOUND_AGE = 0.5  # [s], and up to twice that: longer than a lie goes unnoticed
DRIVEN = 0.5  # of a joint's speed limit


class SoundLoads(Layout):
    residual: PerJoint
    next: PerJoint
    when_moved: PerJoint
    age: float


@kernel
def surprise(torque: float, i: int, tuning: JointTuning) -> float:
    """The square of an unexplained `torque` on joint `i`, beyond friction, over `breakaway`."""
    friction = tuning.coulomb[i]
    return float(((torque - clamp(torque, -friction, friction)) / tuning.breakaway[i]) ** 2)


@kernel
def surprise_after_push(
    torques: Array, tasks: Rows[Task], count: int, tuning: JointTuning
) -> float:
    """The summed `surprise` of what the force at a tool that fits `torques` (n,) best leaves."""
    least = np.inf
    for task in tasks:
        force, total = fit_push(torques, task.jacobian, count, tuning), 0.0
        for k in range(count):
            total += surprise(torques[k] - dot(load(task.jacobian[:3, k]), force), k, tuning)
        least = min(total, least)
    return least


@kernel
def fit_push(torques: Array, jacobian: Array, count: int, tuning: JointTuning) -> Vector:
    """The force at a tool that fits `torques` (n,) best."""
    x = y = z = pulled = ZERO
    for k in range(count):
        lever = scale(load(jacobian[:3, k]), 1.0 / tuning.breakaway[k])
        x, y = add(x, scale(lever, lever[0])), add(y, scale(lever, lever[1]))
        z = add(z, scale(lever, lever[2]))
        pulled = add(pulled, scale(lever, torques[k] / tuning.breakaway[k]))
    # Cramer's rule, with a little added for an arm that cannot feel every direction.
    little = 1e-6 * (x[0] + y[1] + z[2]) + 1e-12
    x, y, z = add(x, (little, 0.0, 0.0)), add(y, (0.0, little, 0.0)), add(z, (0.0, 0.0, little))
    force = rotate((cross(y, z), cross(z, x), cross(x, y)), pulled)
    return scale(force, 1.0 / dot(x, cross(y, z)))


@kernel
def keep_sound_loads(
    sound: SoundLoads,
    readings: Readings,
    observer: Observer,
    count: int,
    tuning: JointTuning,
    dt: float,
) -> bool:
    """Returns whether a joint was just caught lying. The load that it seemed to meet was none,
    so the observer then goes back to what the arm bore before."""
    caught = False
    sound.age += dt
    for i in range(count):
        if readings.caught[i]:
            frozen = readings.q_changed_at[i] < readings.measured_at[i]
            for k in range(count):
                borne = sound.when_moved[k] if frozen and k == i else sound.residual[k]
                # A load that is driving a joint fast is true, and must still be opposed.
                along = math.copysign(1.0, observer.residual[k] - borne) * readings.qd[k]
                if readings.trust[k] in CONTROLLED and along > DRIVEN * tuning.max_velocity[k]:
                    continue
                observer.residual[k] = observer.cancelled[k] = observer.usual[k] = borne
                observer.ripple[k] = 0.0
            readings.caught[i], caught = False, True
        elif readings.step[i] or not observer.present[i]:
            sound.when_moved[i] = sound.residual[i]
        if sound.age > _SOUND_AGE:
            # The usual load has no friction in it, but is slow to learn a new weight.
            borne, friction = observer.residual[i], tuning.coulomb[i]
            sound.residual[i] = sound.next[i]
            sound.next[i] = clamp(observer.usual[i], borne - friction, borne + friction)
    sound.age = 0.0 if sound.age > _SOUND_AGE else sound.age
    return caught
