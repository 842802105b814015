"""Takes the tool to where the handle is, at a bounded speed.

It sends velocities. A stream of poses has to catch up whenever one is late, and the daemon does
that at the arm's full speed; a velocity that is late only makes the arm brake.

Motions here are (2, 3): the linear part and the angular, each divided by its cruising speed.
"""

import math

import numpy as np

from controlsvc.pose import Array, Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State

DRAG_SPEED, DRAG_TURN_RATE = 0.25, 1.0  # [m/s, rad/s] of the real tool, however fast the mouse is
_CRUISE = 0.8 * np.array([[DRAG_SPEED], [DRAG_TURN_RATE]])  # the arm overshoots its reference
_JOINT_RATE = 1.2  # [rad/s], measured, above which it slows
_TOLERATED = 1.02  # of cruising, measured, before it slows
_CLOSING_S = 0.2  # the time constant of the last stretch
_BRAKING_SHARE = 0.4  # of the tool's acceleration limit
_RAMP_S = 0.3  # from rest to cruising
_LONGEST_STEP_S = 0.05  # of the ramp, so that a late step is no jump
_GAP_S = 0.05  # of cruising, that an arm at a limit may fall behind its reference
_OFF_THE_LINE = 2.0  # times that
_NEAR_S = 0.001  # of cruising: 0.2 mm
_PATIENCE_S = 1.0  # without progress, after which the goal is out of reach
_PROGRESS_S = 0.025  # of cruising; near the goal, a tenth of the way will do


class Drag:
    """`goal` is the handle's pose, and `held` says that the mouse is still on it."""

    def __init__(self, robot: Description, state: State) -> None:
        self.goal, self.held = state.reference_pose, True
        accelerations = [robot.limits[f"tool_acceleration_{unit}_s2"] for unit in ("m", "rad")]
        self._braking_s = max(_CRUISE[:, 0] / accelerations) / _BRAKING_SHARE  # from cruising
        self._velocity, self._heading = np.zeros((2, 2, 3))
        self._first_gap = _lengths(_gap(state))
        self._steered = 2 if len(robot.joint_names) >= 6 else 1  # fewer leave some turn free
        self._time = self._progress_at = state.time
        self._marks = np.full(2, math.inf)  # the distances below which there has been progress

    def step(self, state: State) -> Array | None:
        """The twist (6,) to send now, in base axes; None once the drag is over."""
        rest = _between(state.reference_pose, self.goal)
        if self.held:
            self._marks[:], self._progress_at = math.inf, state.time
        elif self._is_over(_lengths(rest), state.time):
            return None
        way = max(_lengths(rest))
        wanted = rest / max(way, math.sqrt(way * self._braking_s / 2), _CLOSING_S)
        self._wait_for_arm(state, wanted)
        speed = max(_lengths(self._velocity))
        most = speed + min(state.time - self._time, _LONGEST_STEP_S) / _RAMP_S
        # An arm with few joints turns as it travels, and one at a limit swerves. Near a
        # singular pose, a slow tool takes fast joints.
        excess = max(*_lengths(state.twist.reshape(2, 3) / _CRUISE), *abs(state.qd) / _JOINT_RATE)
        if excess > _TOLERATED:
            most = speed / excess
        self._velocity = wanted * min(1.0, most / max(*_lengths(wanted), 1e-12))
        self._time = state.time
        return np.ravel(self._velocity * _CRUISE)

    def _wait_for_arm(self, state: State, velocity: Array) -> None:
        """Cut `velocity` for an arm that a limit holds back. Once free, it would close the gap to
        its reference in a rush."""
        gap = _gap(state)
        # Going on along a limit can drag the tool off the line. Then only the way back is open.
        grown = (_lengths(gap) - self._first_gap)[: self._steered].max() / _GAP_S
        if not state.limits or grown < _OFF_THE_LINE:
            self._heading = velocity.copy()
        elif np.vdot(velocity, self._heading) > 0.0:
            velocity *= max(1.0 + _OFF_THE_LINE - grown, 0.0)
        for part, ahead, length in zip(velocity, gap, _lengths(gap), strict=True):
            if state.limits and length > 0.0:
                room = max(1.0 - length / _GAP_S, 0.0)
                part -= max(part @ ahead / length - room, 0.0) * ahead / length

    def _is_over(self, rest: Array, now: float) -> bool:
        if (rest < self._marks).any():
            marks = rest - np.clip(0.1 * rest, _NEAR_S, _PROGRESS_S)
            self._marks, self._progress_at = np.minimum(marks, self._marks), now
        arrived = max(*rest, _CLOSING_S * max(_lengths(self._velocity)) / 2) < _NEAR_S
        return bool(arrived or now > self._progress_at + _PATIENCE_S)


def _gap(state: State) -> Array:
    return _between(state.pose, state.reference_pose)


def _between(start: Pose, end: Pose) -> Array:
    turn = (end @ start.inverse()).rotation_vector
    return np.asarray([end.position - start.position, turn] / _CRUISE)


def _lengths(motion: Array) -> Array:
    return np.asarray(np.linalg.norm(motion, axis=1))
