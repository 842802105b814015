"""What a family of force sensors is written with. See docs/reference/writing-a-driver.md."""

from controlsvc.config.table import Table
from controlsvc.driver import SensorStatus

from .family import EmulatedSensor, Reading, Sensor, SensorFamily

__all__ = ["EmulatedSensor", "Reading", "Sensor", "SensorFamily", "SensorStatus", "Table"]
