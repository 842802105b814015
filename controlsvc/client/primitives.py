"""What a daemon and a simulation each provide, and every method of an arm is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from controlsvc.protocol.commands import ClientCommand
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State, fault_text

POLL_PERIOD_S = 0.005
SWITCH_TIMEOUT_S = 5.0  # for drives to come on, go off or recover


class Primitives(ABC):
    @abstractmethod
    def state(self) -> State:
        """The newest state. It reflects every command that has been waited for."""

    @abstractmethod
    def describe(self) -> Description:
        """The robot: its joints, limits, and home and rest poses."""

    @abstractmethod
    def now(self) -> float:
        """[s] on the controller's clock, which `State.time` and all timestamps use."""

    @abstractmethod
    def sleep(self, seconds: float) -> None:
        """Let `seconds` pass on the controller's clock."""

    @abstractmethod
    def _request(self, command: ClientCommand) -> int:
        """Send `command` and return its request number once a tick has run it, or raise Refused."""

    @abstractmethod
    def _post(self, command: ClientCommand) -> None:
        """Send `command` without waiting."""

    def _wait_until(self, reached: Callable[[State], bool], seconds: float | None = None) -> State:
        """The first state that is `reached`, or the last before the time is up."""
        deadline = self.now() + (seconds or SWITCH_TIMEOUT_S)
        while not reached(state := self.state()) and self.now() < deadline:
            self.sleep(POLL_PERIOD_S)
        return state


def trouble(state: State) -> str:
    """Sentences on what may have kept the arm from doing as it was told."""
    if state.fault is not None:
        return fault_text(state.fault)
    limits = f", at these limits: {', '.join(state.limits)}" if state.limits else ""
    return f"The arm is in mode {state.mode}{limits}."
