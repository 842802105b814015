"""The mechanics of an emulated gripper: a rotor with friction, between two stops."""

from controlsvc.config.hardware import GripperSettings

from ..family import Shaft
from ..hardware.gripper import Jaws
from ..plant.gripping import MovingFingers, Rotor

# Round figures for a small geared drive, before any further gearing.
_INERTIA = 0.005
_VISCOUS = 0.02
_COULOMB = 0.02


class Fingers:
    """They start closed."""

    def __init__(self, settings: GripperSettings, shaft: Shaft) -> None:
        self.obstacle_width = settings.min_width_m  # [m] of a rigid thing between them
        self._jaws = Jaws(settings)
        self._shaft = shaft
        shaft.position = self._jaws.closed

    @property
    def width(self) -> float:
        return self._jaws.width(self._shaft.position)

    @width.setter
    def width(self, width: float) -> None:
        self._shaft.position = self._jaws.position(width)

    @property
    def force(self) -> float:
        """[N] with which the drive squeezes."""
        return -self._shaft.torque / self._jaws.torque_a_newton

    def advance(self, seconds: float) -> None:
        shaft, scale = self._shaft, self._jaws.gain_scale
        torque, target, speed, stiffness, damping = shaft.law or (0.0,) * 5
        torque += stiffness * (target - shaft.position) + damping * (speed - shaft.velocity)
        shaft.torque = min(max(torque, -shaft.max_torque), shaft.max_torque)
        # Implicit in the gains, so that none makes the step unstable.
        inertia = scale * _INERTIA + (scale * _VISCOUS + damping + stiffness * seconds) * seconds
        free = (
            shaft.velocity + seconds * (shaft.torque - scale * _VISCOUS * shaft.velocity) / inertia
        )
        friction = seconds * scale * _COULOMB / inertia
        shaft.velocity = free - min(max(free, -friction), friction)
        shaft.position += seconds * shaft.velocity
        stopped = min(max(self.width, self.obstacle_width), self._jaws.settings.max_width_m)
        if stopped != self.width:
            self.width, shaft.velocity = stopped, 0.0


class _FingersInScene(Fingers):
    """The same rotor, moved by the plant along with its fingers and whatever they meet."""

    def __init__(self, settings: GripperSettings, shaft: Shaft, fingers: MovingFingers) -> None:
        super().__init__(settings, shaft)
        self._fingers, jaws = fingers, self._jaws
        self._gain = 1 / (jaws.torque_a_newton * jaws.metres_a_radian)  # from the shaft's to N/m
        fingers.width = settings.min_width_m
        fingers.rotor = Rotor(
            mass=_INERTIA * jaws.gain_scale * self._gain,
            viscous=_VISCOUS * jaws.gain_scale * self._gain,
            coulomb=_COULOMB * jaws.gain_scale / abs(jaws.torque_a_newton),
        )

    @property
    def width(self) -> float:
        return self._fingers.width

    @width.setter
    def width(self, width: float) -> None:
        self._fingers.width, self._shaft.position = width, self._jaws.position(width)

    def advance(self, seconds: float) -> None:
        shaft, jaws, fingers = self._shaft, self._jaws, self._fingers
        shaft.position = jaws.position(fingers.width)
        shaft.velocity = fingers.speed / jaws.metres_a_radian
        torque, target, speed, stiffness, damping = shaft.law or (0.0,) * 5
        torque += stiffness * (target - shaft.position) + damping * (speed - shaft.velocity)
        shaft.torque = min(max(torque, -shaft.max_torque), shaft.max_torque)
        resistance = (damping + stiffness * seconds) * self._gain
        fingers.push(shaft.torque / jaws.torque_a_newton, resistance)


def make_fingers(settings: GripperSettings, shaft: Shaft, moving: MovingFingers | None) -> Fingers:
    """On the plant's `moving` fingers, where it has any."""
    return Fingers(settings, shaft) if moving is None else _FingersInScene(settings, shaft, moving)
