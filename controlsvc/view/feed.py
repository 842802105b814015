"""The daemon's states, for as long as they are new and of the robot that is drawn."""

import math
from collections.abc import Callable

import msgspec

from controlsvc.client import Client
from controlsvc.errors import ControlError
from controlsvc.protocol.episodes import EpisodeStatus
from controlsvc.protocol.state import State
from controlsvc.view.scene import drawable
from controlsvc.view.sight import MAX_AGE_S


class Feed:
    """One thread refreshes it; any may call `frozen`.

    Attributes:
        robot, model: as the daemon had them at the start.
        daemon, episode: as they were at `detailed_at`. `episode` is None without a folder.
        state: the newest, or None while no daemon with this robot answers.
    """

    def __init__(self, arm: Client, clock: Callable[[], float]) -> None:
        self._arm, self._clock = arm, clock
        self.robot, self.model = arm.describe(), arm.urdf()
        self.daemon, self.detailed_at = arm.daemon(), clock()
        self.episode: EpisodeStatus | None = None
        self.state: State | None = None
        self._tick, self._same_robot = -1, True
        self._heard_at = self._advanced_at = -math.inf
        self._trouble = ""

    def refresh(self) -> None:
        try:
            self.state = self._ask()
            self._trouble = "" if drawable(self.state) else "The arm's position cannot be read."
        except ControlError as error:
            self.state, self._trouble = None, error.message

    def refresh_details(self) -> None:
        """What is not in a state. Raises ControlError."""
        asked_at = self._clock()
        self.daemon, self.detailed_at = self._arm.daemon(), asked_at
        self.episode = self._arm.episode() if self.state and self.state.episode else None

    def is_leased(self) -> bool:
        return bool(self.daemon.lease_holder)

    def frozen(self) -> str:
        """Why the picture is out of date, or ""."""
        old = self._clock() - self._advanced_at > MAX_AGE_S
        reason = self._trouble or ("No new state has come from the daemon." if old else "")
        return reason and f"The picture is frozen. {reason}"

    def _ask(self) -> State:
        asked_at, state = self._clock(), self._arm.state()
        may_have_restarted = self._clock() - self._heard_at > MAX_AGE_S or state.tick < self._tick
        if may_have_restarted:
            robot = msgspec.structs.replace(self._arm.describe(), rate_hz=self.robot.rate_hz)
            model = self._arm.urdf()
            same_model = (model.urdf, model.shapes) == (self.model.urdf, self.model.shapes)
            self._same_robot = robot == self.robot and same_model
        if state.tick != self._tick:
            self._tick, self._advanced_at = state.tick, asked_at
        self._heard_at = self._clock()
        if not self._same_robot:
            raise ControlError("The daemon now has another robot. Start the viewer again.")
        return state
