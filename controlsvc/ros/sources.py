"""Who may command now: one source for each arm and gripper, and no twist that was interrupted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from controlsvc.errors import InvalidInput, Refused

SILENCE_S = 0.5  # that ends a stream, and with it a source's turn
PAUSE_S = 1.0  # that lets an interrupted stream of twists begin again
_LONGEST_STEP_S = 0.1

Device: TypeAlias = tuple[Literal["arm", "gripper"], str]  # and its group


class Source(NamedTuple):
    topic: str
    publisher: int


@dataclass
class _Turn:
    source: Source
    heard: float
    stamp: float


class Turns:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._turns: dict[Device, _Turn] = {}

    def continues(self, source: Source, devices: Iterable[Device]) -> bool:
        """Whether `source` already has all of `devices`. Raises Refused if another has one."""
        now, continues = self._clock(), True
        for device in devices:
            turn = self._turns.get(device)
            if turn is None or now - turn.heard > SILENCE_S:
                continues = False
            elif turn.source != source:
                kind, group = device
                raise Refused(
                    f"Another publisher, on {turn.source.topic}, commands the {kind}"
                    f"{group and ' of '}{group}. End it: its turn lasts until it has been silent "
                    f"for {SILENCE_S:g} s.",
                    code="other_source",
                )
        return continues

    def check_order(self, source: Source, stamp: float, devices: Iterable[Device]) -> None:
        """Raises InvalidInput if a later setpoint has overtaken this one, as through a relay."""
        for turn in filter(None, map(self._turns.get, devices)):
            under_way = turn.source == source and self._clock() - turn.heard <= SILENCE_S
            if under_way and 0 < stamp < turn.stamp:
                raise InvalidInput(
                    f"header.stamp is {turn.stamp - stamp:.3g} s before that of the last setpoint. "
                    "Send them in the order of their stamps.",
                    code="bad_time",
                )

    def give(self, source: Source, stamp: float, devices: Iterable[Device]) -> None:
        self._turns |= dict.fromkeys(devices, _Turn(source, self._clock(), stamp))

    def end_all(self) -> None:
        self._turns.clear()


class TwistGuard:
    """A twist has no distance to check. So that a joystick which was held in vain does not move
    the arm once the way is free, its stream must then come to zero or pause."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._aged = clock, clock()
        self._silences: dict[Source, float] = {}
        self._flowing: set[Source] = set()

    def admits(self, source: Source, moves: bool) -> bool:
        """Whether this twist may act. Its stream counts as interrupted until `acted`."""
        admitted = not moves or source in self._flowing or source not in self._silences
        self._silences[source] = 0.0
        self._flowing.discard(source)
        return admitted

    def acted(self, source: Source) -> None:
        self._flowing.add(source)

    def interrupt_all(self) -> None:
        self._flowing.clear()

    def age(self) -> None:
        """Time in which the bridge was not listening is no pause."""
        now = self._clock()
        step, self._aged = min(now - self._aged, _LONGEST_STEP_S), now
        silences = ((source, silence + step) for source, silence in self._silences.items())
        self._silences = {source: silence for source, silence in silences if silence < PAUSE_S}
        self._flowing &= self._silences.keys()
