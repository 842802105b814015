"""What one tab's clicks and drags do to the arm. It knows nothing of browsers or threads."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from controlsvc.client import Client
from controlsvc.client.arm import Arm
from controlsvc.errors import ControlError, NoDaemon
from controlsvc.mechanics import Model
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import Move, State
from controlsvc.view.drag import Drag
from controlsvc.view.driving import Button, Driving, Offer
from controlsvc.view.moves import Jog, begin_jog, begin_move_home
from controlsvc.view.sight import Sight

_MOVABLE = ("hold", "cartesian")
_UNABLE = ("disabled", "fault", "lowering")
_BLIND_LEASE_S = 1.0  # that a blind page keeps control, so that one slow frame does not cost it
_DOUBLE_CLICK_S = 0.7
_QUESTION_S = 15.0
# These leave the lease with this tab; after anything else it may be gone.
_HARMLESS = (
    *("stopped", "wrong_mode", "fault_remains", "enable_failed", "disable_failed", "would_fall"),
    *("outside_limits", "would_collide", "too_fast", "grasping", "invalid_value"),
    "loop_open",
)
_ANOTHERS = ("lease_held", "lease_taken")
_ALWAYS = (Button.RELEASE, Button.HOLD, Button.CANCEL)  # harmless, however late
_FROM_REST = (Button.JOG, Button.HOME, Button.REST, Button.FREEDRIVE)
_WOULD_FALL = (
    "The arm has no brakes and is not in its rest pose, so it would fall. Press Cancel and Rest; "
    "or hold the arm, and press Disable anyway."
)


class Pilot(Driving):
    """Each tab is a client of its own, so the daemon's lease decides. `seen` is the time of the
    picture that a click or a drag was made on; see `Sight`.

    Args:
        connect: None for a page that may only watch.
        leased: whether any client has the lease.
    """

    def __init__(
        self,
        connect: Callable[[], Client] | None,
        robot: Description,
        model: Model,
        sight: Sight,
        clock: Callable[[], float],
        leased: Callable[[], bool],
    ) -> None:
        super().__init__(clock)
        if connect is not None:
            self.places = (
                *((Button.TAKE, Button.RELEASE), (Button.CLEAR, Button.TAKE_OVER)),
                *((Button.ENABLE,), (Button.HOME,), (Button.REST,), (Button.DISABLE,)),
            )
        self._connect, self._robot, self._sight, self._leased = connect, robot, sight, leased
        self._model = model
        self._arm: Client | None = None  # while in control
        self._state: State | None = None  # likewise
        self._groups: dict[str, Arm] = {}  # of `_arm`; a robot that names none is under ""
        self._drags: dict[str, Drag] = {}  # one that was let go of goes on while the next is made
        self._moves_after: int | None = None  # the request before this tab's move, until it ends
        self._contested = False  # another client had the lease
        self._sighted_at = self._busy_at = self._asked_at = -math.inf
        # New buttons that take the old ones' places wait out a double click.
        self._layout: tuple[bool, str] = False, ""
        self._swapped_at = self._drawn_at = -math.inf

    @property
    def in_control(self) -> bool:
        return self._state is not None

    @property
    def movable(self) -> bool:
        state = self._state
        if state is None or state.stopped or self._moves_after is not None:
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

    def click(self, button: Button, seen: float, group: str = "") -> None:
        if self._counts(button, seen, group):
            self._attempt(lambda: self._press(button, group))
            self._offer_buttons()

    def jog(self, jog: Jog, seen: float) -> None:
        def begin(state: State) -> None:
            begin_jog(self._groups[jog.group], self._model, self._robot, state, jog)

        if self._counts(Button.JOG, seen, jog.group):
            self._attempt(lambda: self._begin_move(begin))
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
            drag.held, self.question = True, ""
            self._note.clear()
            self._offer_buttons()
        elif drag and phase == "update":
            drag.goal = pose
        elif drag:
            drag.held = False

    def end_drags(self) -> None:
        self._drags.clear()

    def stop(self) -> None:
        """Repeat a stop in its turn: on its own quick way it may have overtaken an Enable."""
        self.end_drags()
        self.question = ""
        if self._arm is not None:
            self._attempt(self._arm.stop)

    def step(self) -> None:
        """Call 10 times a second or more."""
        if self._arm is not None:
            self._attempt(self._read_state)
        now, blind = self._clock(), bool(self._sight.trouble())
        if blind or now > self._asked_at + _QUESTION_S:
            self.question = ""
        if not blind:
            self._sighted_at = now
        elif self._drags:
            self._drop_drags()
        elif self._moves_after is not None:
            self._stop_move()
            self._note.tell("The move was stopped, because the page was out of date.")
        elif self._arm is not None and now > self._sighted_at + _BLIND_LEASE_S:
            self.let_go()
            self._note.tell("Control was released, because the page was out of date.")
        self._note.review(blind)
        self._attempt(self._steer)
        self._offer_buttons()

    def let_go(self) -> None:
        self._stop_move()
        if self._arm is not None:
            self._arm.close()
        self._arm = self._state = None
        self.question = ""
        self.end_drags()

    def _counts(self, button: Button, seen: float, group: str) -> bool:
        if button not in _ALWAYS and not self._sight.vouches_for(seen):
            self._ignore_click(button.value)
            return False
        offered = self.buttons | self.group_buttons.get(group, {})
        # Only a click on a picture of an arm at rest moves it, so clicks cannot queue up.
        if not offered.get(button) or (button in _FROM_REST and seen <= self._busy_at):
            return False
        self.question = ""
        self._note.clear()
        return True

    def _press(self, button: Button, group: str) -> None:
        arm, gripper = self._arm, self._robot.by_group.get(group, self._robot).gripper
        if arm is None:
            self._take_control(force=button is Button.TAKE_OVER)
        elif button is Button.RELEASE:
            self.let_go()
        elif button is Button.ENABLE:
            arm.enable()
        elif button is Button.CLEAR:
            arm.clear_fault()
        elif button in (Button.DISABLE, Button.DROP):
            self.end_drags()
            arm.disable(force=button is Button.DROP)
        elif button in (Button.HOME, Button.REST):
            rest = button is Button.REST
            self._begin_move(lambda state: begin_move_home(arm, self._robot, state, rest))
        elif button is Button.FREEDRIVE:
            self._groups[group].freedrive()
        elif button is Button.HOLD:  # a stop would be the whole robot's, and need an Enable
            self._groups[group].servo_twist(np.zeros(6))
        elif button in (Button.OPEN, Button.CLOSE) and gripper is not None:
            width = gripper.max_width_m if button is Button.OPEN else gripper.min_width_m
            self._groups[group].gripper(width)
        self._read_state()

    def _take_control(self, force: bool) -> None:
        assert self._connect is not None  # or no button is on offer
        self._arm, self._contested = self._connect(), False
        named = {name: self._arm.group(name) for name in self._robot.arms}
        self._groups = named or {"": self._arm}
        self._arm.take_control(force=force)

    def _begin_move(self, begin: Callable[[State], None]) -> None:
        if (state := self._state) is not None:
            self._moves_after, self._busy_at = state.last_request, self._clock()
            begin(state)
            self._read_state()

    def _stop_move(self) -> None:
        """The daemon would finish it, even without the lease."""
        if self._arm is not None and self._moves_after is not None:
            with suppress(ControlError):
                self._arm.stop()
        self._moves_after = None

    def _read_state(self) -> None:
        self._state = state = None if self._arm is None else self._arm.state()
        if state is None or self._moves_after is None:
            return
        moves = [move for move in _moves(state) if move.id > self._moves_after]
        if all(move.status != "moving" for move in moves):
            self._moves_after = None
            for move in moves:
                if move.status in ("blocked", "timed_out"):
                    text = f"The move did not arrive. {move.message or 'It took too long.'}"
                    self._note.tell(text, lambda: self._state and self._state.stopped)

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
        self.end_drags()
        self._contested = error.code in _ANOTHERS
        if self._contested:
            self._moves_after = None  # whatever moves now is the other's
            self._note.tell(error.message, self._leased)
        elif error.code == "would_fall":
            self.question, self._asked_at = _WOULD_FALL, self._clock()
        elif isinstance(error, NoDaemon):  # the frozen picture says more, while that is true
            self._note.tell("Control was lost, because the daemon did not answer.")
        else:
            self._note.tell(error.message, self._situation)
        if error.code not in _HARMLESS:
            self.let_go()

    def _situation(self) -> object:
        """What a refusal is about."""
        state = self._state
        return bool(self._sight.trouble()) if state is None else (state.mode, state.stopped)

    def _offer_buttons(self) -> None:
        state, now = self._state, self._clock()
        loading = not self.buttons and not self._sight.vouches_for(self._sight.seen)
        if loading or self._connect is None:
            return
        if (layout := (state is not None, self.question)) != self._layout:
            self._layout, self._swapped_at = layout, now
        if self._sight.seen <= self._swapped_at:
            self._drawn_at = now  # or later
        ready = now > self._drawn_at + _DOUBLE_CLICK_S
        if state is None:
            self._contested = self._contested and self._leased()
            self.buttons = {Button.TAKE: ready} | (
                {Button.TAKE_OVER: ready} if self._contested else {}
            )
            self.group_buttons = {}
            return
        groups = state.groups or {"": state}
        able = ready and not (state.stopped or state.mode in _UNABLE or self.question)
        busy = self._moves_after is not None or bool(self._drags)
        if busy or not able:
            self._busy_at = now
        holding = {name: able and not busy and own.mode == "hold" for name, own in groups.items()}
        self.group_buttons = {
            name: _group_offer(groups[name], able, holding[name]) for name in self._groups
        }
        self.buttons = {
            Button.RELEASE: ready,
            Button.CLEAR: ready and state.fault is not None,
            Button.ENABLE: state.fault is None and (state.stopped or state.mode == "disabled"),
            **dict.fromkeys((Button.HOME, Button.REST), all(holding.values())),
            Button.DISABLE: ready and any(state.powered) and not self.question,
            **({Button.CANCEL: True, Button.DROP: ready} if self.question else {}),
        }


def _group_offer(own: State, able: bool, holding: bool) -> Offer:
    return {
        **dict.fromkeys((Button.JOG, Button.FREEDRIVE), holding),
        Button.HOLD: own.mode == "freedrive",
        **dict.fromkeys((Button.OPEN, Button.CLOSE), able and own.gripper is not None),
    }


def _moves(state: State) -> list[Move]:
    return [own.move for own in (state.groups or {"": state}).values() if own.move]
