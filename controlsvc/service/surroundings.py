"""The obstacles and held shapes that the loop has, kept for watchers: too many for the state."""

from controlsvc.protocol.commands import ClientCommand, SetHeldObject, SetObstacles
from controlsvc.protocol.description import Surroundings
from controlsvc.shapes import Shape


class KnownSurroundings:
    """`only_group` is the one that a command means if it names none."""

    def __init__(self, only_group: str) -> None:
        self._only_group = only_group
        self._obstacles: tuple[Shape, ...] = ()
        self._set_at = 0.0
        self._held: dict[str, tuple[Shape, ...]] = {}

    def accepted(self, command: ClientCommand, now: float) -> None:
        if isinstance(command, SetObstacles):
            self._obstacles, self._set_at = command.obstacles, now
        elif isinstance(command, SetHeldObject):
            self._held[command.group or self._only_group] = command.shapes

    def at(self, now: float) -> Surroundings:
        age = now - self._set_at if self._obstacles else 0.0
        return Surroundings(obstacles=self._obstacles, obstacles_age=age, held=self._held)
