"""What a driver sees of fingers that a plant moves."""

from typing import NamedTuple, Protocol


class Rotor(NamedTuple):
    """A gripper's drive, as it is felt across the fingers."""

    mass: float  # [kg]
    viscous: float = 0.0  # [N s/m]
    coulomb: float = 0.0  # [N]


class MovingFingers(Protocol):
    """`seek` and `push` are two kinds of drive. The latest call holds while the plant advances."""

    rotor: Rotor

    @property
    def width(self) -> float:
        """[m]. Assign to put the fingers there, at rest."""

    @width.setter
    def width(self, width: float) -> None: ...

    @property
    def speed(self) -> float:
        """[m/s] at which the width grows."""

    @property
    def force(self) -> float:
        """[N] with which the drive squeezes."""

    def seek(self, width: float, speed: float, force: float) -> None:
        """Go to `width` [m] at `speed` [m/s], with at most `force` [N]; with none, stay."""

    def push(self, force: float, resistance: float) -> None:
        """Open with `force` [N], less `resistance` [N s/m] times any gain in speed."""
