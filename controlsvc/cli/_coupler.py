"""What `teleop` does with the arms and at each key. It knows nothing of terminals or processes."""

import math
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from controlsvc.cli._pairs import Pair
from controlsvc.client import Client
from controlsvc.client.arm import Arm
from controlsvc.errors import MoveFailed, Refused
from controlsvc.protocol.description import Description, continuous_joints
from controlsvc.protocol.state import Coupling, State
from controlsvc.turns import nearest_turn

NEAR_RAD = 0.3  # a leader that was too far off is coupled once every joint is within this

_LEASE_LOST = "lease_taken", "stale_lease", "lease_held"
_OUTCOMES = {True: ", a success", False: ", a failure", None: ""}


class Key(Enum):
    STOP = " "
    RESUME = "r"
    CLUTCH = "c"
    QUIT = "q"
    START = "e"
    SUCCESS = "s"
    FAILURE = "f"
    MARK = "m"
    DISCARD = "d"


class Manner(NamedTuple):
    """As for `Arm.teleoperate`."""

    feedback: float | None = None
    scale: float | None = None
    relative: bool = False


class Misfit(NamedTuple):
    """The joint in which a leader is furthest from its follower [rad, or m if it slides]."""

    joint: str
    slides: bool
    leader_at: float
    follower_at: float


class Coupler:
    """Couples `pairs`, and after anything has parted them, does so again only at `Key.RESUME`.

    Attributes:
        state: as of the last `step`.
        held_by: why the arms hold and wait for that key, or "".
        has_coupled: whether all pairs have ever been coupled at once.
    """

    def __init__(
        self, arm: Arm, pairs: Sequence[Pair], manner: Manner, tell: Callable[[str], None]
    ) -> None:
        self.pairs, self.state = pairs, arm.state()
        self.held_by, self.has_coupled = "", False
        self._arm, self._robot, self._manner, self._tell = arm, arm.describe(), manner, tell
        self._engaged: set[Pair] = set()
        self._too_far: set[Pair] = set()
        self._episode_told = self._ended_episode()

    def begin(self, at_home: bool) -> None:
        """Power the drives, and with `at_home` move all arms there. Raises Refused."""
        self._arm.enable()
        try:
            if at_home:
                self._arm.move_home()
        except MoveFailed as failure:
            self._hold(failure.message)

    def step(self) -> None:
        """Call ten times a second or more."""
        self._read_state()
        if not self.held_by:
            try:
                self._couple()
            except Refused as refusal:
                self._arm.stop()  # or one pair would run on behind a line that says it holds
                self._hold(refusal.message)
        self._tell_of_episode()

    def press(self, key: Key) -> None:
        try:
            self._press(key)
        except Refused as refusal:
            self._tell(refusal.message)
            if refusal.code in _LEASE_LOST:
                self._hold(refusal.message)

    def finish(self) -> None:
        """End a running episode, which would otherwise go on to record the arms' parking."""
        self._read_state()
        if self.state.episode and self.state.episode.running:
            try:
                self._arm.end_episode()
            except Refused as refusal:
                self._tell(refusal.message)
            self._read_state()
        self._tell_of_episode()

    def coupling(self, pair: Pair) -> Coupling | None:
        return _own(self.state, pair.follower).coupling

    def misfit(self, pair: Pair) -> Misfit | None:
        """What to bring nearer, before the pair is coupled or its clutch released."""
        coupling, (_, scale, relative) = self.coupling(pair), self._manner
        clutched = coupling and coupling.phase == "clutched" and not (relative or scale)
        if not (clutched or pair in self._too_far):
            return None
        misfit = self._furthest(pair)
        return None if abs(misfit.leader_at - misfit.follower_at) < NEAR_RAD else misfit

    def _press(self, key: Key) -> None:
        arm = self._arm
        match key:
            case Key.STOP:
                arm.stop()
            case Key.RESUME if self.held_by:
                if isinstance(arm, Client):
                    arm.take_control()
                if arm.state().fault is not None:
                    arm.clear_fault()
                arm.enable()
                self.held_by = ""
            case Key.CLUTCH:
                couplings = filter(None, map(self.coupling, self.pairs))
                arm.clutch(not all(each.phase == "clutched" for each in couplings))
            case Key.START:
                arm.start_episode()
            case Key.SUCCESS | Key.FAILURE:  # without waiting for the disk, since a stop may come
                arm.end_episode(key is Key.SUCCESS, wait=False)
            case Key.MARK:
                self._tell(f"Mark {arm.mark_episode().marks}.")
            case Key.DISCARD:
                arm.discard_episode(wait=False)

    def _read_state(self) -> None:
        try:
            state = self.state = self._arm.state()
        except Refused as refusal:  # news of the lease, or of a drag that a stop has overtaken
            if refusal.code in _LEASE_LOST:
                self._hold(refusal.message)
            return
        if state.fault is not None:
            self._hold("There was a fault.")
        elif state.stopped:
            self._hold("Stopped.")
        elif not all(map(self.coupling, self._engaged)):
            self._arm.stop()
            self._hold("The coupling has ended, as after a pause of this program.")

    def _hold(self, reason: str) -> None:
        self.held_by = self.held_by or reason
        self._engaged.clear()
        self._too_far.clear()

    def _couple(self) -> None:
        for pair in self.pairs:
            if pair not in self._engaged and not self.misfit(pair):
                self._engage(pair)
        self.has_coupled |= len(self._engaged) == len(self.pairs)

    def _engage(self, pair: Pair) -> None:
        feedback, scale, relative = self._manner
        try:
            self._arm.teleoperate(*pair, feedback, scale, relative=relative)
        except Refused as refusal:
            if refusal.code != "gap_too_large":
                raise
            if pair.leader in self._robot.groups:
                self._arm.group(pair.leader).freedrive()
            self._too_far.add(pair)
        else:
            self._engaged.add(pair)
            self._too_far.discard(pair)

    def _furthest(self, pair: Pair) -> Misfit:
        state = self.state
        follower: Description = self._robot.by_group.get(pair.follower or "", self._robot)
        leading = np.array((state.inputs.get(pair.leader) or state.group(pair.leader)).q)
        goal = nearest_turn(_own(state, pair.follower).q, leading, continuous_joints(follower))
        i = int(np.nan_to_num(abs(goal - leading), nan=math.inf).argmax())
        names = self._robot.by_group.get(pair.leader, follower).joint_names
        return Misfit(names[i], follower.prismatic[i], leading[i], goal[i])

    def _ended_episode(self) -> tuple[int | None, str] | None:
        episode = self.state.episode
        return (episode.number, episode.ending) if episode and episode.ending else None

    def _tell_of_episode(self) -> None:
        """From the state, as a handle's button, a fault or another terminal may have ended it."""
        if (ended := self._ended_episode()) not in (None, self._episode_told):
            self._episode_told, status = ended, self._arm.episode()
            if status.ending:
                outcome = "" if status.ending == "discarded" else _OUTCOMES[status.success]
                self._tell(
                    f"Episode {status.number}, of {status.duration:.1f} s: "
                    f"{status.ending}{outcome}."
                )


def _own(state: State, group: str | None) -> State:
    return state if group is None else state.group(group)
