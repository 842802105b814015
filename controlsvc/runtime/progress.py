"""Follows a move from tick to tick, and decides how it ends."""

import math
from collections.abc import Iterator

import numpy as np

from controlsvc.control.group import Activity
from controlsvc.link.tick import Cause, MoveStatus
from controlsvc.names import Limit
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.blockage import diagnose
from controlsvc.runtime.guard import Guard, SensorGuard
from controlsvc.runtime.paths import MovePath
from controlsvc.runtime.steering import Steering

ARRIVAL_RATE = 10.0  # [1/s]: an arm that has arrived is slower than this times the tolerance
_SPRING_TOLERANCE = 20.0  # times the usual one: a soft spring stops short of its target
_NOTING = 0.05  # [s] between notes of the force on a tool that moves freely
_CREEPING = 0.002  # [m/s]
_PATIENCE = 1.0  # [s] without getting nearer, until a move is blocked
# [m] behind its plan from which an arm can count as blocked. It takes a lag to build up a force.
_USUAL_LAG, _LONGEST_LAG = 0.02, 0.06
_STUCK = 0.8  # of the plan's travel, by which that lag has grown
_TIMEOUT_FACTOR, _TIMEOUT_MARGIN = 2.0, 10.0  # of the planned time; [s]


class MoveWatch:
    def __init__(self, steering: Steering) -> None:
        self._steering, self._group = steering, steering.group
        self._move, self._tolerance = (
            self._group.record.move,
            self._group.settings.control.arrival_m,
        )

    def start(self, path: MovePath, timeout: float | None, force: float | None) -> Iterator[None]:
        """Report the move as begun, and return what runs it: one step a tick.

        A contact of `force` [N] ends it early, as does `timeout` [s].
        """
        self.begin()
        self._move.stop_force = force or 0.0
        return self._run(path, self._group.control.reference.time, timeout, force)

    def begin(self) -> None:
        """Report a move as begun by the present request."""
        self._move.array.fill(0)
        self._move.id, self._move.status = self._group.core.record.last_request, MoveStatus.MOVING

    def end(self, status: MoveStatus) -> None:
        """End the move with `status`, if one is under way."""
        if self._move.status is MoveStatus.MOVING:
            self._move.status = status

    def _run(
        self, path: MovePath, began: float, timeout: float | None, force: float | None
    ) -> Iterator[None]:
        steering, group, move = self._steering, self._group, self._move
        control, tick, felt = group.control, group.core.record, group.task.external[:3]
        untouched = group.task.external.copy()
        tare = untouched - _stuck_wrench(group) if force else untouched
        nearest, neared_at, planned = math.inf, 0.0, False
        lag = _LagWatch(group, path, _LONGEST_LAG if force or control.spring else _USUAL_LAG)
        # A move of the joints may touch with any link, which only the joints feel.
        sensed = group.task.wrist.sound and path.activity is Activity.CARTESIAN
        guard = (SensorGuard if sensed else Guard)(group, force) if force else None
        limits, lately = group.record.limits, np.zeros_like(group.record.limits)
        in_motion = newer = felt.copy()
        noted_at, wanted, velocity = 0.0, control.reference.twist[:3], group.task.twist[:3]
        while True:
            elapsed = tick.time - began
            done, duration = path.advance(elapsed), path.duration
            if math.isnan(done):
                diagnose(group, path, lately, untouched[:3], in_motion)
                move.cause = Cause.NO_WAY
                steering.give_up()
                return self.end(MoveStatus.BLOCKED)
            move.progress = done / duration if done < duration else 1.0
            if elapsed > noted_at + _NOTING:
                noted_at = elapsed
                if velocity @ wanted > 0.5 * wanted @ wanted + _CREEPING**2:
                    in_motion, newer = newer, felt.copy()
            if guard is not None:
                touches, move.stop_force = guard.touches(), guard.threshold
                if touches:
                    steering.rest_on_contact(tare)
                    return self.end(MoveStatus.CONTACT)
            if planned:  # since the last tick, whose `remaining` is then to the goal itself
                tolerance = self._tolerance * (_SPRING_TOLERANCE if control.spring else 1.0)
                if control.remaining < tolerance and control.speed < ARRIVAL_RATE * self._tolerance:
                    steering.stay()
                    return self.end(MoveStatus.ARRIVED)
                if control.remaining < nearest - 0.5 * self._tolerance:
                    nearest, neared_at, lately[:] = control.remaining, elapsed, 0
                elif limits[Limit.SLOW_LOOP]:  # at lowered gains the last millimetre takes long
                    neared_at = elapsed
                lately |= limits
                if limits[Limit.CLEARANCE]:
                    move.parts = group.record.kept_apart[0]
                blocked = elapsed > neared_at + _PATIENCE
            else:
                blocked = lag.is_stuck(elapsed, done)
            if blocked:
                diagnose(group, path, lately, untouched[:3], in_motion)
                steering.give_up()
                return self.end(MoveStatus.BLOCKED)
            if elapsed > (timeout or _TIMEOUT_FACTOR * duration + _TIMEOUT_MARGIN):
                steering.brake()
                return self.end(MoveStatus.TIMED_OUT)
            planned = done >= duration
            yield


def _stuck_wrench(group: GroupView) -> Array:
    """(6,): as much of the tool's external wrench as its gears' friction can hold at rest."""
    friction = group.tree.tuning.friction
    sticking = friction.dry * (friction.load_share > 0.0)
    return np.asarray(group.task.inverse @ group.tree.observer.external.clip(-sticking, sticking))


class _LagWatch:
    """Tells when a plan runs on without the arm, which would leap after it once free; or
    waits for it in vain."""

    def __init__(self, group: GroupView, path: MovePath, allowed: float) -> None:
        self._control, self._pace = group.control, group.tree.pace
        self._path, self._allowed = path, allowed
        self._limits = group.record.limits
        self._since, self._lag, self._plan = 0.0, 0.0, path.planned_position()
        self._done = 0.0
        self._limited = False  # along its own limits the arm slides, and often gets round them

    def is_stuck(self, elapsed: float, done: float) -> bool:
        own = self._limits[: Limit.CONTACT_FORCE].any() or self._limits[Limit.CLEARANCE]
        self._limited |= bool(own or self._pace.weight < 1.0)
        if elapsed < self._since + _PATIENCE:
            return False
        lag, plan = self._control.remaining, self._path.planned_position()
        growing = lag - self._lag > _STUCK * float(abs(plan - self._plan).max())
        stuck = growing and lag > self._allowed and not self._limited
        stuck |= done == self._done and self._pace.weight == 1.0
        self._done = done
        self._since, self._lag, self._plan, self._limited = elapsed, lag, plan, False
        return stuck
