"""What a `Pilot` and a `Hand` have in common. It knows nothing of browsers or threads."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum

from controlsvc.errors import ControlError
from controlsvc.view.note import Note


class Button(Enum):
    # The whole robot's.
    TAKE = "Take control"
    RELEASE = "Release control"
    TAKE_OVER = "Take over"
    CLEAR = "Clear fault"
    ENABLE = "Enable"
    HOME = "Home"
    REST = "Rest"
    DISABLE = "Disable"
    # The answers to whether an arm that would fall is to be disabled.
    CANCEL = "Cancel"
    DROP = "Disable anyway"
    # Each group's. JOG stands for all that make a step.
    JOG = "Jog"
    FREEDRIVE = "Freedrive"
    HOLD = "Hold"
    CLOSE = "Close gripper"
    OPEN = "Open gripper"
    # A `Hand` has these two, and none of those above.
    CLUTCH = "Clutch"
    UNCLUTCH = "Follow again"


Offer = dict[Button, bool]  # each button with whether it can be pressed


class Driving(ABC):
    """Another thread reads the attributes, so each is replaced whole.

    Attributes:
        places: the page's grid of the whole robot's buttons. Those in one place take turns.
        buttons, group_buttons: those that are on offer now.
        question: what CANCEL and DROP answer, or "".
    """

    places: tuple[tuple[Button, ...], ...] = ()

    def __init__(self, clock: Callable[[], float]) -> None:
        self.buttons: Offer = {}
        self.group_buttons: dict[str, Offer] = {}
        self.question = ""
        self._note, self._clock = Note(clock), clock

    @property
    def note(self) -> str:
        """Why the last thing that the user did came to nothing, or ""."""
        return self._note.text

    @property
    def in_control(self) -> bool:
        return False

    @abstractmethod
    def end_drags(self) -> None: ...

    def _drop_drags(self) -> None:
        self.end_drags()
        self._note.tell("The drag was dropped, because the page was out of date.")

    def _ignore_click(self, label: str) -> None:
        self._note.tell(f"{label} was ignored, because the page was out of date.")

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except ControlError as error:
            self._fail(error)

    @abstractmethod
    def _fail(self, error: ControlError) -> None: ...
