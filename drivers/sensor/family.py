"""The two ends of a force sensor's protocol, and finding a family of them by its name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from controlsvc.config.table import Table
from controlsvc.driver import SensorStatus
from controlsvc.errors import DriverError, shown
from controlsvc.text import choices

from ..bus.host import Host, Port

_GROUP = "controlsvc.sensor_families"
_Options = TypeVar("_Options", bound=Table)


class Reading(NamedTuple):
    wrench: Sequence[float]  # (6,) [N, N m] in the sensor's axes
    status: SensorStatus


class Sensor(ABC, Generic[_Options]):
    """The host's end. Any method may raise OSError; only `prepare` may wait.

    `place` is what the robot file gives under the key `reached_by`.
    """

    reached_by: ClassVar[Literal["device", "address"]]
    options_table: ClassVar[type[Table]] = Table

    def __init__(self, place: str, options: _Options, host: Host) -> None:
        """Raise ValueError, with the remedy, for a `place` that cannot be one. Open nothing."""
        self.place, self.options, self.host = place, options, host

    def prepare(self) -> None:
        """Learn what must be known before the first `connect`, within a deadline."""

    @abstractmethod
    def connect(self) -> Port: ...

    @abstractmethod
    def start(self, port: Port) -> Iterator[None]:
        """Make it stream, and yield wherever that takes waiting. The caller keeps the deadline."""

    @abstractmethod
    def newest(self, port: Port) -> Reading | None:
        """Take in a bounded amount of what has arrived. None if no new measurement is in it."""

    def stop(self, port: Port) -> None:
        """End the stream, if a sensor that nobody reads should not go on."""


class EmulatedSensor(ABC):
    """The sensor's end. It reads no clock, and returns what it sends."""

    @abstractmethod
    def hear(self, data: bytes) -> bytes: ...

    @property
    @abstractmethod
    def period(self) -> float:
        """[s] between its measurements."""

    @abstractmethod
    def measure(self, now: float, reading: Reading) -> bytes: ...

    def page(self, path: str) -> bytes | None:
        """What its web server has at `path`."""
        return None


@dataclass(frozen=True)
class SensorFamily:
    """What an entry point of the group `controlsvc.sensor_families` names."""

    sensor: type[Sensor[Any]]
    emulated: type[EmulatedSensor]


def sensor_family_names() -> list[str]:
    return sorted(entry_points(group=_GROUP).names)


def find_sensor_family(name: str) -> SensorFamily:
    if name not in (names := sensor_family_names()):
        raise DriverError(
            f"No sensor family {shown(name)} is installed. {choices(name, names)}",
            code="unknown_family",
        )
    try:
        family: SensorFamily = entry_points(group=_GROUP)[name].load()
    except (ImportError, AttributeError) as error:
        raise DriverError(
            f"The sensor family {name} cannot be loaded: {error}. Install its package again.",
            code="unknown_family",
        ) from None
    return family
