"""Bota Systems' serial sensors, such as the SensONE and the Rokubi."""

from ..sensor import SensorFamily
from .driver import BotaSensor
from .emulator import EmulatedBota

FAMILY = SensorFamily(BotaSensor, EmulatedBota)
