"""A GELLO's servos on the wire: the Dynamixel emulator's, with a hand in place of an arm."""

import math
from collections.abc import Iterable

from controlsvc.config.hardware import BusSettings
from controlsvc.config.inputs import LeaderSettings

from ..dynamixel import table
from ..dynamixel.emulator import EmulatedServo, EmulatedServos
from ..family import Frame, Shaft
from .simulated import SimulatedInput

_MODEL = table.DynamixelOptions(model="XL330-M288")
_FACTORY_RETURN_DELAY = 250


class EmulatedGello(EmulatedServos):
    """Servos as they leave the factory, but for their ids, wherever `truth` puts them."""

    def __init__(self, settings: LeaderSettings, bus: BusSettings, truth: SimulatedInput) -> None:
        super().__init__([EmulatedServo(id, _MODEL, bus, Shaft()) for id in settings.servo_ids])
        self._settings, self._truth = settings, truth
        for servo in self.drives:
            servo[table.OPERATING_MODE] = table.POSITION_MODE
            servo[table.RETURN_DELAY] = _FACTORY_RETURN_DELAY
        self._turn_shafts()

    def receive(
        self, now: float, identifier: int, data: bytes
    ) -> Iterable[tuple[EmulatedServo, Frame]]:
        self._turn_shafts()
        if self._truth.silent:
            return ()
        # Requests come together only if this process was late. Real servos have no backlog.
        return dict(super().receive(now, identifier, data)).items()

    def _turn_shafts(self) -> None:
        settings, truth = self._settings, self._truth
        joints = zip(truth.q, settings.signs, settings.offsets_rad, strict=True)
        angles = [offset + sign * q for q, sign, offset in joints]
        if trigger := settings.trigger:
            travel = trigger.closed_rad - trigger.open_rad
            angles.append(trigger.open_rad + truth.squeeze * travel)
        for servo, angle in zip(self.drives, angles, strict=True):
            servo.shaft.position = angle - math.pi  # a shaft's zero is the middle count
