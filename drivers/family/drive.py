"""What the host knows of one drive."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Generic, TypeVar

from controlsvc.config.checking import subkey
from controlsvc.config.hardware import DriveSettings

Options = TypeVar("Options")

_LONG_ABSENCE = 1.0  # [s]: time enough to lose power, be moved, and start again
_WATCHED = 0.01  # [s]: in a gap this short, a joint cannot set off, go far and stop again
_LATE = 0.1  # [s] by which a reading may be older than it seems
_SPRING_BAND = 2  # times `max_step`

HEAT_RESERVE = 5.0  # [°C] that a drive may still gain while the arm is lowered


class Drive(Generic[Options]):
    """One drive. Its figures are in rad, rad/s and N m at the shaft that it reports.

    A family reads `id`, `name`, `options`, `gripper`, `law` and `busy`; it calls the methods up to
    `restarted`; and it sets the attributes under the two comments below. The rest is the
    machinery's.
    """

    def __init__(self, name: str, key: str, settings: DriveSettings, options: Options) -> None:
        self.name = name  # its joint's; or "gripper", or in a named group "left_gripper"
        self.key = key  # of its table in the robot file
        self.bus_key = subkey("buses", settings.bus)  # and of its bus's
        self.gripper = key == "gripper.drive"
        self.rolls = False  # it rolls a wheel, so only the steps of its position count
        self.settings = settings
        self.id = settings.id
        self.options = options
        # Torque, position, velocity, stiffness and damping, all finite, to send in this tick.
        # None while the drive is not to be commanded.
        self.law: Sequence[float] | None = None
        self.busy = False  # a sequence has sent it a frame in this tick

        # Set by the family before its `check` ends.
        self.max_torque = math.inf
        self.max_stiffness = 0.0
        self.max_damping = 0.0
        self.velocity_range = math.inf  # of its readings
        self.weakens_at = math.inf  # [°C] above which it cuts its torque, or switches off
        self.wrap: float | None = None  # the period of its reported position
        self.turn: float | None = None  # after a power cycle it knows its position modulo this
        self.absolute = True  # if not, the robot file must say where the joint starts

        # Set by the family from feedback, before it calls `report`.
        self.powered = False
        self.error = 0  # a key of the chain's `errors`, below 100000
        self.temperature = 0.0

        self.position = 0.0  # unwrapped: its reading plus `shift`
        self.velocity = 0.0  # filtered
        self.torque = 0.0
        self.shift = 0.0
        self.wraps = 0  # how often its reading has gone round
        self.jumped = False  # it may have come back from a silence or a power cycle elsewhere
        self.misread = False  # while it was on, its reading jumped as the joint cannot
        self.own_timeout: int | None = None  # what it had before ours, in its own units
        self.unanswered = 0
        self.asked_at = 0.0  # when the latest request reaches it
        self.measured_at = -math.inf
        self.commanded = False
        self.blend = 1.0  # the velocity filter's share for a new reading
        self.max_step = math.inf  # of the position between two readings at a standstill
        self.max_speed = math.inf  # that the joint could keep up while it is not heard
        self.awaited: Hashable = None
        self.answer: Any = None
        self._reading = math.nan
        self._suspect = math.nan
        self._suspect_possible = True
        self._made_up = 0.0  # the part of `shift` that hides the jumps of a misread drive
        self._noted = (False, 0)

    def __str__(self) -> str:
        return f"{self.name} (drive {self.id} on bus {self.settings.bus})"

    def note(self, powered: bool, error: int) -> None:
        """Set `powered` and `error` from a frame that comes in every tick, before `report`.

        One corrupt or overtaken frame must not end the commands that hold a joint up, so a change
        in a commanded drive counts when the next frame agrees.
        """
        noted = powered, error
        if noted == self._noted or not self.commanded or self.unanswered > 1:
            self.powered, self.error = noted
        self._noted = noted

    def report(self, position: float, velocity: float, torque: float) -> None:
        """Take a reading, which answers the latest request. One that cannot be true is ignored."""
        step = position - self._reading + 0.0 * (velocity + torque)  # NaN unless all are finite
        if not (-self.max_step <= step <= self.max_step or self._allow(position, velocity, torque)):
            return
        blend = self.blend
        if self.unanswered > 1:
            blend = 1.0
            absence = self.asked_at - self.measured_at
            if absence > _LONG_ABSENCE and not (self.powered or self.error):
                self.restarted()  # it may read as before, and be somewhere else
        self._reading = position
        self._suspect = math.nan
        self.position = position + self.shift
        self.velocity += blend * (velocity - self.velocity)
        self.torque = torque
        self.measured_at = self.asked_at
        self.unanswered = 0

    def law_within(self, law: Sequence[float], reach: float) -> Sequence[float]:
        """`law` for frames that say positions up to ±`reach`. Beyond, its spring is a torque."""
        torque, position, velocity, stiffness, damping = law
        if not (stiffness and (self.wraps or abs(position) > reach)):
            return law
        spring = stiffness * (position + self.shift - self.position)
        return torque + spring, position, velocity, 0.0, damping

    def deliver(self, key: Hashable, answer: Any) -> bool:
        """Hand `answer` to the `Chain.ask` that awaits `key`. False if none does."""
        if self.awaited is None or key != self.awaited:
            return False
        self.awaited, self.answer = None, answer
        return True

    def note_timeout(self, found: int, ours: int) -> None:
        """For `check`, before it arms `ours`: keep what the drive has, and notice a power cycle."""
        if self.own_timeout is None:
            self.own_timeout = found
        elif found != ours:
            self.own_timeout = found
            self.restarted()

    def restarted(self) -> None:
        """It has lost power, and with that its turns; or its position, unless it is `absolute`."""
        self.jumped |= not self.rolls and (bool(self.turn) or not self.absolute)

    def move_origin(self, distance: float) -> None:
        self.shift += distance
        self.position += distance

    def law_while_misread(self, law: Sequence[float]) -> Sequence[float]:
        """`law` with its spring as a torque: the drive's own would pull it across the jump.

        The reading may also run backward, so the spring acts only near its target.
        """
        torque, position, velocity, stiffness, damping = law
        stretch = position + self.shift - self.position
        if abs(stretch) <= _SPRING_BAND * self.max_step:
            torque += stiffness * stretch
        return torque, position, velocity, 0.0, damping

    def believe_if_back(self) -> None:
        """End `misread` if the reading has returned to where the joint has been followed."""
        if abs(self._made_up) <= self.max_step:
            self._believe()

    def _believe(self) -> None:
        self.move_origin(-self._made_up)
        self._made_up, self.misread = 0.0, False

    def _allow(self, position: float, velocity: float, torque: float) -> bool:
        """Whether a reading far from the last is to be taken. Keeps `position` continuous."""
        if not math.isfinite(position + velocity + torque):
            return False
        if math.isnan(self._reading):
            self.velocity = velocity
            return True
        step = position - self._reading
        wraps = round(step / self.wrap) if self.wrap else 0
        unwrapping = wraps * (self.wrap or 0.0)
        moved = step - unwrapping
        # A drive that derives its velocity from a position that jumped gives any speed at all.
        speed = min(max(abs(velocity), abs(self.velocity)), 4 * self.max_speed)
        gap = self.asked_at - self.measured_at
        elapsed = min(max(gap, 0.005), 0.05)
        reach = self.max_step + 2 * speed * elapsed
        if abs(moved) > reach:
            unseen = self.max_speed * (gap - _WATCHED) if gap > _WATCHED else 0.0
            possible = abs(moved) <= reach + unseen + min(speed * _LATE, math.pi / 2)
            if not possible and (turns := self._miscounted(moved, reach)):
                self.shift -= turns
            elif not self._confirmed(position, reach, possible):
                return False
            elif not self.powered:
                self._come_back(step)
                return True
            elif not (self._suspect_possible or self.gripper):  # whose force is capped regardless
                jump = moved - self.velocity * elapsed
                self.shift -= jump
                self._made_up -= jump
                self.misread = True
        self.wraps -= wraps
        self.shift -= unwrapping
        return True

    def _miscounted(self, moved: float, reach: float) -> float:
        """The whole turns [rad] to take out of an impossible step, or 0 if that is no cure.

        It is none where the drive has a spring: nothing tells which count that now goes by.
        """
        if not self.powered or (self.max_stiffness and not self.gripper):
            return 0.0
        rest = math.remainder(moved, self.turn or math.tau)
        return moved - rest if abs(rest) <= reach else 0.0

    def _confirmed(self, position: float, reach: float, possible: bool) -> bool:
        """Adapters without a checksum let corrupt readings through, so a jump needs a second."""
        if abs(position - self._suspect) <= reach:
            return True
        self._suspect, self._suspect_possible = position, possible
        return False

    def _come_back(self, step: float) -> None:
        """Take a jump while off for a power cycle. Where it last was is the best guess."""
        step -= self._made_up
        self._believe()
        self.jumped = not self.rolls
        if self.turn:
            odd = math.remainder(self.wraps * (self.wrap or 0.0), self.turn)  # it has forgotten
            self.shift -= odd + round((step - odd) / self.turn) * self.turn
        elif not self.absolute:
            self.shift -= step
        self.wraps = 0
