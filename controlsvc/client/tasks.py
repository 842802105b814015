"""The handles of added tasks: a link's frame, and an object that two tools hold."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from controlsvc.pose import Pose
from controlsvc.protocol.commands import Frame
from controlsvc.protocol.state import State

if TYPE_CHECKING:
    from controlsvc.client.arm import TaskView


class _Handle:
    def __init__(self, view: "TaskView") -> None:
        self._view = view

    def state(self) -> State:
        """The robot's newest state, with this frame's pose, twist, reference, mode and move."""
        return self._view.state()

    def move_to(
        self,
        pose: Pose,
        speed: float | None = None,
        timeout: float | None = None,
        wait: bool = True,
        *,
        relative_to: Frame | None = None,
    ) -> State:
        """As `Arm.move_to`, for this frame."""
        return self._view.move_to(pose, speed, timeout, wait, relative_to=relative_to)

    def wait_for_move(self) -> State:
        """Wait for a move begun with `wait=False`."""
        return self._view.wait_for_move()

    def servo(
        self,
        pose: Pose,
        twist: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        time: float | None = None,
        *,
        relative_to: Frame | None = None,
    ) -> None:
        """As `Arm.servo`, for this frame."""
        self._view.servo(pose, twist, acceleration, time, relative_to=relative_to)


class LinkTask(_Handle):
    """A link's frame. It comes as near to its target as the tasks above it allow."""

    def remove(self) -> None:
        """End the task. The link stays where it is, unless a posture was chosen."""
        self._view.remove()


class Grasp(_Handle):
    """The frame of a held object: midway between the tools, and at first with the base's axes."""

    def release(self) -> None:
        """Stop squeezing, and part the tools by 1 cm. An object that nothing bears falls."""
        self._view.remove()
