"""ATI's Net F/T sensors, over their Raw Data Transfer protocol (RDT) on UDP."""

from ..sensor import SensorFamily
from .driver import AtiSensor
from .emulator import EmulatedAti

FAMILY = SensorFamily(AtiSensor, EmulatedAti)
