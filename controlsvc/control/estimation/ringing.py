"""Notices that the loop's own feedback keeps a joint swinging, faster than any task moves.

A torque that a client shakes moves the arm as the model says. One that rings is answered by a
rotor alone, which the model takes for a load that swings in step.
"""

import math

from controlsvc.control.estimation.observer import Observer
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint

_MEAN_TIME = 0.015  # [s]: slower changes are no swing
_LONGEST_SWING = 0.04  # [s], from one side to the other
_SWINGS, _FORGOTTEN = 8.0, 15.0  # in a row that are ringing; less so many a second
_VIOLENT = 5.0  # times the least swing, that counts twice
_UNEXPLAINED = 0.12  # of the torque's swing, by which the residual must swing
_PAUSE = 0.3  # [s] for an arm to calm down


class Ringing(Layout):
    least: PerJoint  # [N m] of a swing that counts
    mean_torque: PerJoint
    mean_residual: PerJoint
    extra: PerJoint  # the client's part of the torque
    side: PerJoint  # -1 or 1
    lasted: PerJoint  # [s] on that side
    # The greatest there.
    torque: PerJoint
    residual: PerJoint
    swings: PerJoint
    deaf_for: float  # [s]


@kernel
def rings(
    state: Ringing, observer: Observer, count: int, steering: bool, tuning: JointTuning, dt: float
) -> bool:
    """`steering`: the torque is that of our own tracking laws, but for `state.extra`."""
    share, found = dt / (dt + _MEAN_TIME), False
    state.deaf_for = max(state.deaf_for - dt, 0.0)
    listening = steering and not state.deaf_for and dt <= tuning.longest_step
    for i in range(count):
        torque = observer.last.torque[i] - state.extra[i] - state.mean_torque[i]
        residual = observer.residual[i] - state.mean_residual[i]
        if not math.isfinite(torque + residual):
            continue
        state.mean_torque[i] += share * torque
        state.mean_residual[i] += share * residual
        state.swings[i] = max(state.swings[i] - _FORGOTTEN * dt, 0.0) if listening else 0.0
        state.lasted[i] += dt
        least = state.least[i] * (_VIOLENT if state.extra[i] else 1.0)
        if abs(torque) > least and torque * state.side[i] <= 0.0:
            fed_back = state.residual[i] > _UNEXPLAINED * state.torque[i]
            if fed_back and state.lasted[i] < _LONGEST_SWING:
                state.swings[i] += 2.0 if state.torque[i] > _VIOLENT * state.least[i] else 1.0
            state.side[i] = math.copysign(1.0, torque)
            state.lasted[i] = state.torque[i] = state.residual[i] = 0.0
        state.torque[i] = max(state.torque[i], abs(torque))
        state.residual[i] = max(state.residual[i], abs(residual))
        found |= state.swings[i] > _SWINGS
    if found:
        state.deaf_for = _PAUSE
    return found
