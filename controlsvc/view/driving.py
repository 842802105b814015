"""What a `Pilot` and a `Hand` have in common. It knows nothing of browsers or threads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from controlsvc.errors import ControlError


class Driving(ABC):
    """`note` says why the last thing that the user did came to nothing, or is empty."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.note, self._noted_at, self._clock = "", -math.inf, clock

    @abstractmethod
    def end_drags(self) -> None: ...

    def _drop_drags(self) -> None:
        self.end_drags()
        self._tell("The drag was dropped, because the page was out of date.")

    def _ignore_click(self, label: str) -> None:
        self._tell(f"{label} was ignored, because the page was out of date.")

    def _tell(self, note: str) -> None:
        self.note, self._noted_at = note, self._clock()

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except ControlError as error:
            self._fail(error)

    def _fail(self, error: ControlError) -> None:
        self.end_drags()
        self._tell(error.message)
