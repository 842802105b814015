"""Who drives the followers: the leaders, coupled in the daemon, or a stream of actions."""

from collections.abc import Mapping
from typing import Any

from controlsvc import ControlError, State
from controlsvc.client.arm import POLL_PERIOD_S, Arm
from controlsvc_lerobot.leading import LeaderOptions, Pair, find_pairs
from controlsvc_lerobot.naming import Naming, NamingOptions, Target, Values
from controlsvc_lerobot.parts import asked_of, reference_of, sound_state, state_of, width_of
from controlsvc_lerobot.streaming import StreamOptions, Streams

_APPROACH_PATIENCE_S = 10.0  # then the follower goes on approaching, and LeRobot goes on too


class Station:
    """What LeRobot's robot and teleoperator share.

    LeRobot never says who is in charge: it hands the robot an action, whoever made it. So one that
    the leaders have just given means that they lead, and any other is streamed.
    """

    def __init__(self, robot: Arm) -> None:
        self._robot = robot
        self._leading: LeaderOptions | None = None
        self._is_coupled = self._leaders_held = self._policy_drove = False
        self._offered: Values | None = None
        # Made when first needed, since LeRobot may connect the teleoperator before the robot.
        self._made_streams: Streams | None = None
        self._found_pairs: list[Pair] | None = None

    @property
    def naming(self) -> Naming:
        return self._streams.naming

    def set_followers(self, naming: NamingOptions, streaming: StreamOptions) -> None:
        self._made_streams, self._found_pairs = Streams(self._robot, naming, streaming), None

    def set_leaders(self, options: LeaderOptions | None) -> None:
        self._leading, self._found_pairs = options, None

    def observe(self) -> Values:
        state = self._state()
        values: Values = {}
        for group, keys in self.naming.arms.items():
            own = state_of(state, group)
            values |= keys.observation(own.q, own.qd, own.external_torque, width_of(own))
        return values

    def act(self, action: Mapping[str, Any]) -> Values:
        """Have the followers carry out `action`, and return it as it was limited."""
        offered, self._offered = self._offered, None
        values, state = self.naming.numbers(action), self._state()
        if values == offered:
            if not self._is_coupled:
                self._couple()
            return values
        if offered is None and not self._is_coupled:
            for pair in self._pairs:
                pair.hold(state)  # LeRobot frees a leader for the policy's turn, with no hand on it
        try:
            targets = self._streams.send(values, state)
        except BaseException:
            self._uncouple_if_ended()
            raise
        self._is_coupled = False
        if offered is None:  # else it is the leaders' own, which a processor has changed
            self._policy_drove = True
            if self._leading is not None and self._leading.mirror:
                for pair in self._pairs:
                    pair.drive(targets[pair.follower], state)
        return self._as_action(targets)

    def leaders_action(self) -> Values:
        """What the leaders ask. It moves no follower; handing it to `act` couples them."""
        state, targets = self._state(), {}
        for group in self.naming.arms:
            own = state_of(state, group)
            targets[group] = Target(
                asked_of(own) if own.coupling else reference_of(own), own.asked_width
            )
        if not self._is_coupled:
            for pair in self._pairs:
                if not self._leaders_held:
                    pair.free(state)
                if pair.can_be_driven if self._leaders_held else not self._keeps_offset:
                    targets[pair.follower] = pair.posture(state)
        self._offered = self._as_action(targets)
        return dict(self._offered)

    def hold_leaders(self) -> None:
        """End the coupling. Followers hold, and so do powered leaders."""
        state = self._state()
        self._is_coupled, self._leaders_held, self._offered = False, True, None
        for pair in self._pairs:
            pair.hold(state)

    def free_leaders(self) -> None:
        state, self._leaders_held = self._state(), False
        for pair in self._pairs:
            pair.free(state)

    def drive_leaders(self, action: Mapping[str, Any]) -> None:
        """Take powered leaders a step toward `action`. Coupled ones have their feedback already."""
        if self._is_coupled:
            return
        values, state = self.naming.numbers(action), self._state()
        present = {group: state_of(state, group).q for group in self.naming.arms}
        targets = {g: keys.target(values, present[g]) for g, keys in self.naming.arms.items()}
        self._leaders_held, self._offered = True, None
        for pair in self._pairs:
            pair.drive(targets[pair.follower], state)

    def uncouple(self) -> None:
        """As `hold_leaders`, but only if they lead."""
        if self._is_coupled:
            self.hold_leaders()

    @property
    def _streams(self) -> Streams:
        if self._made_streams is None:
            self._made_streams = Streams(self._robot, NamingOptions(), StreamOptions())
        return self._made_streams

    @property
    def _pairs(self) -> list[Pair]:
        if self._found_pairs is None and self._leading is not None:
            self._found_pairs = find_pairs(self._robot, self.naming.arms, self._leading)
        return self._found_pairs or []

    @property
    def _keeps_offset(self) -> bool:
        """An operator who takes over from a policy finds the follower where it was left."""
        options = self._leading or LeaderOptions()
        return self._policy_drove or options.relative or options.scale is not None

    def _couple(self) -> None:
        self._streams.forget()
        try:
            for pair in self._pairs:
                pair.couple(self._keeps_offset)
        except ControlError:
            self.hold_leaders()  # or one pair would go on alone
            self._leaders_held = False
            raise
        self._is_coupled, self._leaders_held = True, False
        deadline = self._robot.now() + _APPROACH_PATIENCE_S
        while self._robot.now() < deadline and "approaching" in self._phases(self._state()):
            self._robot.sleep(4 * POLL_PERIOD_S)

    def _uncouple_if_ended(self) -> None:
        """An approach that fails has ended the coupling; a refusal has not."""
        self._is_coupled = self._is_coupled and None not in self._phases(self._robot.state())

    def _state(self) -> State:
        state = sound_state(self._robot)
        if self._is_coupled and None in self._phases(state):
            self._is_coupled = False
            raise ControlError(
                "The daemon ended the coupling, and the arms hold. Its log says why.",
                code="coupling_ended",
            )
        return state

    def _phases(self, state: State) -> list[str | None]:
        couplings = (state_of(state, pair.follower).coupling for pair in self._pairs)
        return [coupling.phase if coupling else None for coupling in couplings]

    def _as_action(self, targets: Mapping[str | None, Target]) -> Values:
        values: Values = {}
        for group, keys in self.naming.arms.items():
            values |= keys.action(*targets[group])
        return values
