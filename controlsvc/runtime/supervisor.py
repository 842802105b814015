"""Switches the robot on and off, stops it and ends it; and runs all that takes many ticks.

Each of those is a generator that yields once a tick. A request can replace only the `sequence`.
"""

import math
from collections.abc import Iterator

from controlsvc.control.group import Source
from controlsvc.errors import Refused
from controlsvc.link.faults import FaultCode
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Mode
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.couplings import Couplings
from controlsvc.runtime.descent import Descent
from controlsvc.runtime.modes import Event
from controlsvc.runtime.rolling.base import RollingBase
from controlsvc.runtime.safety import Safety
from controlsvc.runtime.whole_robot import WholeRobot

# Deadlines [s].
_POWER_UP = 3.0
_POWER_DOWN = 0.5
_BRAKING = 2.0
_PARKING_CONTACT = 0.4  # of the contact cap
_ON_COURSE = MoveStatus.MOVING, MoveStatus.ARRIVED


class Supervisor:
    def __init__(self, assembly: Assembly, rolling: RollingBase | None = None) -> None:
        self.whole = whole = WholeRobot(assembly)
        self.rolling = rolling
        self.descent = Descent(whole)
        self.safety = Safety(whole, self.descent)
        self.couplings = Couplings(whole, self.safety)
        self.ending = False  # the daemon is shutting down
        self.probation: Iterator[None] | None = None  # of a model that has not yet held the arm
        self._sequence: Iterator[None] | None = None
        self._tick, self._movers, self._parking = whole.tick, whole.movers, False
        self._added, self._followers = whole.added, [*whole.followers.values()]

    def step(self, alarm: bool) -> None:
        """React to this tick's alarm, if there is one, and run everything one tick on."""
        safety, descent = self.safety, self.descent
        if alarm:
            safety.take_alarm()
        if safety.latched:
            safety.react()
        if self._sequence is not None and next(self._sequence, True):
            self._sequence = None
        if descent.steps is not None and next(descent.steps, True):
            descent.steps = None
        for mover in self._movers:
            if mover.motion is not None and next(mover.motion, True):
                mover.motion = None
        for follower in self._followers:
            follower.step()
        if safety.clearing is not None and next(safety.clearing, True):
            safety.clearing = None
        if self.probation is not None and next(self.probation, True):
            self.probation = None
        if self._added.in_use:
            self._added.step()
        if self.couplings.active:
            self.couplings.step()
        if self.rolling is not None:
            self.rolling.steer(self._movers)

    @property
    def is_busy(self) -> bool:
        """Whether anything but streams is under way."""
        moves = (
            mover.motion is not None and not mover.is_streaming for mover in self.whole.steered
        )
        return self._runs_steps() or any(moves)

    @property
    def idle_until(self) -> float:
        """[s]: the time before which `step` does nothing, without an alarm or a request."""
        each_tick = self._followers, self._added.in_use, self.couplings.active, self.rolling
        if self.safety.latched or any(each_tick) or self._runs_steps():
            return -math.inf
        return min([mover.idle_until for mover in self._movers])

    def _runs_steps(self) -> bool:
        return any((self._sequence, self.descent.steps, self.safety.clearing, self.probation))

    def enable(self) -> None:
        for mover in self._movers:
            mover.check(Event.ENABLE)
        self._tick.stopped = False
        if not self.whole.power:
            self._sequence = self._power_up()
        elif not self.whole.core.starting:
            self._sequence = None  # which calls off a disable that is still braking

    def disable(self, force: bool) -> None:
        whole = self.whole
        safe = force or whole.robot.settings.brakes or whole.rest.is_reached(whole.q, whole.qd)
        if whole.power and not safe:
            raise Refused(
                "The arm has no brakes and is not at rest in its rest pose, so it would fall. "
                "Move it there first, or hold it and disable with force.",
                code="would_fall",
            )
        if whole.power:
            self.safety.clearing = None
        if force or not whole.power or whole.core.starting:
            self._sequence = None
            self.descent.cancel()
            whole.end_motion(MoveStatus.STOPPED)
            whole.switch_off()
        else:
            whole.halt()
            self._tick.stopped, self._sequence = True, self._switch_off_when_still()

    def stop(self) -> None:
        again, self._tick.stopped = self._tick.stopped, True
        if self.ending:
            self._parking = False
        elif self._tick.mode is Mode.DISABLED:
            self.disable(force=True)
        else:
            self.whole.end_extras()
            for mover in self.whole.steered:
                if mover.mode is not Mode.HOLD or (mover.steering.held_back and not again):
                    mover.halt(MoveStatus.STOPPED)
                if not again:
                    mover.steering.keep_posture()

    def end_lease(self, taken_over: bool) -> None:
        self.whole.end_extras()
        # The next client could not know of these, and they would swing the arm under its commands.
        for mover in self._movers:
            mover.group.control.has_posture = False
        self._added.remove_links()
        self.whole.allowances.end()
        for mover in self.whole.steered:
            finishing = mover.group.control.source is Source.MOVE and not taken_over
            if self.rolling is not None:  # a base may have any distance to go
                finishing &= mover.group.index not in (0, self._tick.rolling.followed)
            if mover.mode is not Mode.HOLD and not finishing and not self.ending:
                mover.halt(MoveStatus.STOPPED)

    def shut_down(self, park: bool, hold_s: float) -> None:
        """The first request begins the ending; another only ends its parking."""
        self._parking = park and not self.ending
        if not self.ending:
            if self.whole.core.starting:
                self.disable(force=True)
            self.whole.halt()
            self.ending, self._sequence = True, self._end(hold_s)

    def _power_up(self) -> Iterator[None]:
        whole, powered = self.whole, self._tick.sample.powered
        if self.safety.latched:  # in the very tick of the request
            return
        whole.power_on()
        yield  # the sample of this tick is older than the request
        yield from whole.wait(_POWER_UP, lambda: powered.all() or not whole.core.starting)
        if whole.core.starting and powered.all():
            whole.core.starting = False
            whole.enter(Event.POWERED)
        elif whole.core.starting:
            self.safety.latch(FaultCode.DRIVE_OFF, int(powered.argmin()))

    def _switch_off_when_still(self) -> Iterator[None]:
        faults = self._tick.fault.count
        yield from self.whole.wait(_BRAKING, self.whole.is_still)
        if self._tick.fault.count == faults:  # else it may have been knocked off its rest
            self.descent.start()  # a limit's margin may keep it too high to drop

    def _end(self, hold_s: float) -> Iterator[None]:
        whole, fault = self.whole, self._tick.fault
        if whole.power:
            faults = fault.count
            yield from whole.wait(_BRAKING, whole.is_still)
            yield from whole.wait(hold_s, lambda: fault.count > faults)
            carrying = any(mover.is_grasping for mover in self._movers)
            if self._parking and self._tick.mode is Mode.HOLD and not carrying:
                yield from self._park()
        while whole.power:  # a fault may interrupt a descent
            yield from whole.wait(_BRAKING, whole.is_still) if self.safety.latched else ()
            self.descent.start()
            while self.descent.steps is not None:
                yield
        yield from whole.wait(_POWER_DOWN, lambda: not self._tick.sample.powered.any())
        self._tick.finished = True

    def _park(self) -> Iterator[None]:
        whole, rest = self.whole, self.whole.rest
        try:
            paths = whole.plan_move(self._movers, rest.nearest(whole.q), rest.parking_speeds, True)
        except Refused:  # something is in the rest pose, so the arm is lowered where it is
            return
        for mover, path in zip(self._movers, paths, strict=True):
            force = _PARKING_CONTACT * mover.group.control.tuning.contact_force
            mover.follow_path(path, None, force)
        moves = [mover.group.record.move for mover in self._movers]
        while self._parking and self._tick.mode is Mode.JOINT:
            yield
            self._parking &= all(move.status in _ON_COURSE for move in moves)
        if self._tick.mode is Mode.JOINT:
            whole.halt()
        yield from whole.wait(_BRAKING, whole.is_still)
