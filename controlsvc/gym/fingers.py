"""A gripper under actions from -1, closed, to 1, open."""

from controlsvc.client.arm import Arm

_OPEN = 0.002  # [m] short of the widest
_PAUSE_S, _STILL = 0.5, 1e-4  # longer than a gripper pauses to find its zero; [m]
_MOST_PAUSES = 20


class Fingers:
    """Of `arm`, which has one gripper. They squeeze with at most `force` [N]."""

    def __init__(self, arm: Arm, force: float) -> None:
        limits = arm.describe().gripper
        assert limits is not None
        self._arm, self._force = arm, min(force, limits.max_force_n)
        self._narrowest, self._widest = limits.min_width_m, limits.max_width_m
        self._sent: float | None = None

    def send(self, share: float) -> None:
        if share != self._sent:
            width = self._narrowest + (self._widest - self._narrowest) * (share + 1) / 2
            self._arm.gripper(width, self._force)
            self._sent = share

    def open(self) -> None:
        """Returns once they are open, or have stopped."""
        self._sent, before = None, float("inf")
        self.send(1.0)
        for _ in range(_MOST_PAUSES):
            gripper = self._arm.state().gripper
            assert gripper is not None
            if gripper.width > self._widest - _OPEN or abs(gripper.width - before) < _STILL:
                return
            before = gripper.width
            self._arm.sleep(_PAUSE_S)
