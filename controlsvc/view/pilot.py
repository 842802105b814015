"""What one tab's clicks and drags do to the arm. It knows nothing of browsers or threads."""

import math
from collections.abc import Callable
from enum import Enum

from controlsvc.client import Client
from controlsvc.client.arm import Arm
from controlsvc.errors import ControlError
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State
from controlsvc.view.drag import Drag
from controlsvc.view.driving import Driving
from controlsvc.view.sight import Sight

_MOVABLE = ("hold", "cartesian")
_BLIND_LEASE_S = 1.0  # that a blind page keeps control, so that one slow frame does not cost it
_DOUBLE_CLICK_S = 0.7
_NOTE_S = 20.0  # that a note lies over the scene, once the page can be trusted
# These leave the lease with this tab; after anything else it may be gone.
_HARMLESS = ("stopped", "wrong_mode", "fault_remains", "enable_failed")


class Button(Enum):
    """From top to bottom. They fill three rows, and Enable never shares its own."""

    TAKE = "Take control"
    RELEASE = "Release control"
    TAKE_OVER = "Take over"
    CLEAR = "Clear fault"
    ENABLE = "Enable"
    # A `Hand` has these two, and none of those above.
    CLUTCH = "Clutch"
    UNCLUTCH = "Follow again"


class Pilot(Driving):
    """Each tab is a client of its own, so the daemon's lease decides. `seen` is `Sight.seen` as it
    was when the click or the drag arrived.

    Attributes:
        buttons: those to show, each with whether it can be pressed.
    """

    def __init__(
        self,
        connect: Callable[[], Client],
        robot: Description,
        sight: Sight,
        clock: Callable[[], float],
    ) -> None:
        super().__init__(clock)
        self.buttons: dict[Button, bool] = {}
        self._connect, self._robot, self._sight = connect, robot, sight
        self._arm: Client | None = None  # while in control
        self._state: State | None = None  # likewise
        self._groups: dict[str, Arm] = {}  # of `_arm`; a robot that names none is under ""
        self._drags: dict[str, Drag] = {}  # one that was let go of goes on while the next is made
        self._contested = False  # another client had the lease
        self._sighted_at = -math.inf
        # New buttons that take the old ones' places wait out a double click.
        self._swapped_at = self._drawn_at = -math.inf

    @property
    def movable(self) -> bool:
        state = self._state
        if state is None or state.stopped:
            return False
        ready = all(each.mode in _MOVABLE for each in (state, *state.groups.values()))
        return ready and not self._sight.trouble()

    def has_handle(self, group: str) -> bool:
        return self.movable

    def handle_pose(self, group: str = "") -> Pose | None:
        """Where a group's handle belongs, unless the user has put it somewhere."""
        if self._state is None or group in self._drags:
            return None
        return self._state.groups.get(group, self._state).reference_pose

    def click(self, button: Button, seen: float) -> None:
        if button is not Button.RELEASE and not self._sight.vouches_for(seen):
            self._ignore_click(button.value)
        elif self.buttons.get(button):
            self.note = ""
            self._attempt(lambda: self._press(button))
            self._offer_buttons()

    def drag(self, phase: str, pose: Pose, seen: float, group: str = "") -> None:
        """`phase` is "start", "update" or "end". A drag that has been cut off stays cut off."""
        drag, state = self._drags.get(group), self._state
        if not self._sight.vouches_for(seen):
            if self._drags or phase == "start":
                self._drop_drags()
        elif phase == "start" and state is not None and self.movable:
            robot = self._robot.by_group.get(group, self._robot)
            drag = self._drags[group] = drag or Drag(robot, state.groups.get(group, state))
            self.note, drag.held = "", True
        elif drag and phase == "update":
            drag.goal = pose
        elif drag:
            drag.held = False

    def end_drags(self) -> None:
        self._drags.clear()

    def stop(self) -> None:
        """Repeat a stop in its turn: on its own quick way it may have overtaken an Enable."""
        self.end_drags()
        if self._arm is not None:
            self._attempt(self._arm.stop)

    def step(self) -> None:
        """Call 10 times a second or more."""
        if self._arm is not None:
            self._attempt(self._read_state)
        now = self._clock()
        if self._sight.trouble():
            self._noted_at = now
            if self._drags:
                self._drop_drags()
            if self._arm is not None and now > self._sighted_at + _BLIND_LEASE_S:
                self.let_go()
                self._tell("Control was released, because the page was out of date.")
        else:
            self._sighted_at = now
            if now > self._noted_at + _NOTE_S:
                self.note = ""
        self._attempt(self._steer)
        self._offer_buttons()

    def let_go(self) -> None:
        if self._arm is not None:
            self._arm.close()
        self._arm = self._state = None
        self.end_drags()

    def _press(self, button: Button) -> None:
        if self._arm is None:
            self._arm, self._contested = self._connect(), False
            named = {name: self._arm.group(name) for name in self._robot.groups}
            self._groups = named or {"": self._arm}
            self._arm.take_control(force=button is Button.TAKE_OVER)
        elif button is Button.ENABLE:
            self._arm.enable()
        elif button is Button.CLEAR:
            self._arm.clear_fault()
        else:
            self.let_go()
        self._read_state()

    def _read_state(self) -> None:
        self._state = None if self._arm is None else self._arm.state()

    def _steer(self) -> None:
        if self._state is None or not self.movable:
            self.end_drags()
            return
        for group, drag in list(self._drags.items()):
            twist = drag.step(self._state.groups.get(group, self._state))
            if twist is None:
                del self._drags[group]
            else:
                self._groups[group].servo_twist(twist)

    def _fail(self, error: ControlError) -> None:
        super()._fail(error)
        self._contested = error.code == "lease_held"
        if error.code not in _HARMLESS:
            self.let_go()

    def _offer_buttons(self) -> None:
        state, now = self._state, self._clock()
        if not self.buttons and not self._sight.vouches_for(self._sight.seen):
            return  # the page is still loading
        if self.buttons and (Button.TAKE in self.buttons) != (state is None):
            self._swapped_at = now
        if self._sight.seen <= self._swapped_at:
            self._drawn_at = now  # or later
        ready = now > self._drawn_at + _DOUBLE_CLICK_S
        if state is None:
            self.buttons = {Button.TAKE: ready}
            if self._contested:
                self.buttons[Button.TAKE_OVER] = ready
        else:
            self.buttons = {Button.RELEASE: ready, Button.CLEAR: ready and state.fault is not None}
            if state.fault is None and (state.stopped or state.mode not in _MOVABLE):
                self.buttons[Button.ENABLE] = True
