"""The tables that map joints to drives on buses.

What depends on a drive family, or on several tables at once, is checked where the drives are
wired up, so that a robot file can be simulated without its families installed.
"""

from typing import Annotated, Any, Literal

import msgspec

from controlsvc.config.table import MAX_JOINTS, NonNegative, Number, Positive, Table

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*\Z")]
_Bitrate = Annotated[int, msgspec.Meta(ge=1000, le=20_000_000)]
_Ratio = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]


class BusSettings(Table, frozen=True, kw_only=True):
    """`[buses.NAME]`."""

    device: _Name  # a network interface, a serial port or a python-can channel
    interface: _Name = "socketcan"  # or slcan, serial, a maker's adapter, or any of python-can's
    bitrate: _Bitrate = 1_000_000
    data_bitrate: _Bitrate | None = None  # given, the bus is CAN FD with bit-rate switching
    adapter_baud: _Bitrate | None = None  # of a CAN adapter behind a true serial line
    latency_s: Annotated[float, msgspec.Meta(ge=0, le=0.01)] = 0.0  # of the adapter, each way
    timeout_s: Annotated[float, msgspec.Meta(ge=0.02, le=2)] = 0.2  # armed in the drives
    timeout_acknowledged: bool = False  # the user has set it in drives that cannot show it
    velocity_filter_hz: Positive | None = None  # a low-pass before the controller's own filter
    options: dict[str, str | int | float | bool] = {}  # further keywords of `can.Bus`


class DriveSettings(Table, frozen=True, kw_only=True):
    """`[joints.NAME.drive]`: q = offset + sign * (the drive's position) / gear_ratio."""

    bus: _Name
    family: _Name
    id: Annotated[int, msgspec.Meta(ge=0, le=0xFFFF)]
    sign: Literal[1, -1] = 1
    offset: Number = 0.0
    gear_ratio: _Ratio = 1.0  # beyond the shaft that the drive reports
    torque_scale: _Ratio = 1.0  # the torque delivered over the torque asked for
    # "rest": the encoder is not absolute, and the joint is at its rest pose at every start.
    homing: Literal["absolute", "rest"] = "absolute"
    options: dict[str, Any] = {}  # the family's own, which it checks


class TransmissionSettings(Table, frozen=True, kw_only=True):
    """`[[transmissions]]`: joints whose drives are coupled.

    Before its sign and gear ratio, the drive of `joints[i]` turns by `matrix[i][j]` for each unit
    that `joints[j]` moves. The other lists have a figure for each such drive, in those units, and
    add to what the joints declare.
    """

    joints: Annotated[tuple[str, ...], msgspec.Meta(min_length=2, max_length=MAX_JOINTS)]
    matrix: tuple[tuple[Number, ...], ...]
    armature: tuple[NonNegative, ...] = ()
    coulomb: tuple[NonNegative, ...] = ()
    viscous: tuple[NonNegative, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.joints)
        if len(self.matrix) != count or any(len(row) != count for row in self.matrix):
            raise ValueError(f"matrix must have {count} rows of {count} numbers, one a joint")
        for key in "armature", "coulomb", "viscous":
            if len(getattr(self, key)) not in (0, count):
                raise ValueError(f"{key} must have {count} numbers, one a drive")


class GripperSettings(Table, frozen=True, kw_only=True):
    """`[gripper]`. Angles and gains are those of its drive, after sign, offset and gear ratio."""

    max_width_m: Positive
    max_force_n: Positive
    min_width_m: NonNegative = 0.0
    closed_rad: Number = 0.0  # at min_width_m
    open_rad: Number = 1.0  # at max_width_m
    stiffness: Positive = 5.0  # [N m/rad] toward the wanted width, up to the wanted force
    damping: NonNegative = 0.1  # [N m s/rad]
    find_closed: bool = False  # it has no fixed zero: the first command closes it to find one
    drive: DriveSettings | None = None

    def __post_init__(self) -> None:
        if self.min_width_m >= self.max_width_m:
            raise ValueError("min_width_m must be less than max_width_m")
        if self.closed_rad == self.open_rad:
            raise ValueError("closed_rad and open_rad must differ")
