"""The `[sensors.NAME]` tables. What depends on a sensor's family is checked where it is opened."""

from typing import Annotated, Any, Literal

import msgspec

from controlsvc.config.table import NonNegative, Number, Positive, Quaternion, Table, Vector3
from controlsvc.pose import Pose, check_quaternion

Wrench = tuple[Number, Number, Number, Number, Number, Number]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*\Z")]
_NO_WRENCH = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class SimulatedSensorSettings(Table, frozen=True, kw_only=True):
    """`[sensors.NAME.simulation]`: the flaws of a simulated or emulated sensor.

    For moments, noise and drift are those of forces on a lever of 2 cm.
    """

    noise_n: Annotated[float, msgspec.Meta(ge=0.001, le=100)] = 0.05  # the standard deviation
    drift_n_s: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0.01
    delay_s: Annotated[float, msgspec.Meta(ge=0, le=0.2)] = 0.002
    offsets: Wrench = _NO_WRENCH  # the true ones, at the start
    range_n: Positive = 500.0
    range_nm: Positive = 20.0


class SensorSettings(Table, frozen=True, kw_only=True):
    """`[sensors.NAME]`: a force-torque sensor between a group's last joint and its tool.

    It reads `offsets` + `sign` * the load on what it carries, in its own axes and about its origin.
    """

    frame: _Name  # a link that is fixed to the tool
    position: Vector3 = (0.0, 0.0, 0.0)  # of the sensor, in that link
    quat_xyzw: Quaternion = (0.0, 0.0, 0.0, 1.0)
    group: _Name | None = None  # loading fills it in, on a robot that names groups
    family: _Name | None = None  # only real and emulated sensors need one
    device: _Name | None = None  # a serial port
    address: _Name | None = None  # on the network
    options: dict[str, Any] = {}  # the family's own, which it checks
    sign: Literal[1, -1] = 1
    # What it carries besides the payload. Loading fills in `frame` and all links beyond it.
    mass_kg: NonNegative | None = None
    center_m: Vector3 | None = None  # in the sensor's axes
    offsets: Wrench = _NO_WRENCH
    max_age_s: Annotated[float, msgspec.Meta(ge=0.005, le=0.25)] = 0.05
    simulation: SimulatedSensorSettings = SimulatedSensorSettings()

    def __post_init__(self) -> None:
        check_quaternion("quat_xyzw", self.quat_xyzw)
        if self.device is not None and self.address is not None:
            raise ValueError("Give a device or an address, not both.")

    @property
    def pose(self) -> Pose:
        """Of the sensor, in `frame`."""
        return Pose(position=self.position, quat_xyzw=self.quat_xyzw)
