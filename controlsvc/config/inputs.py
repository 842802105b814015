"""The tables of the devices that are only read: `[handle]` and `[leaders.NAME]`."""

import math
from typing import Annotated, Literal

import msgspec

from controlsvc.config.table import Table
from controlsvc.layout import INPUT_JOINTS

LEAST_TRIGGER_TRAVEL = 0.05  # [rad]

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*\Z")]
_ServoId = Annotated[int, msgspec.Meta(ge=0, le=252)]
_Angle = Annotated[float, msgspec.Meta(ge=-30, le=30)]  # which turns most degrees away


class HandleSettings(Table, frozen=True, kw_only=True):
    """`[handle]`: i2rt's teaching handle, on the bus of the arm's last joint."""

    travel_rad: Annotated[float, msgspec.Meta(ge=LEAST_TRIGGER_TRAVEL, le=3)] = 0.7  # its trigger's


class TriggerSettings(Table, frozen=True, kw_only=True):
    """`[leaders.NAME.trigger]`. The angles are its servo's own, and whole turns do not matter."""

    id: _ServoId
    open_rad: _Angle  # released
    closed_rad: _Angle  # squeezed

    def __post_init__(self) -> None:
        if not LEAST_TRIGGER_TRAVEL <= abs(self.closed_rad - self.open_rad) <= math.pi:
            raise ValueError(
                f"Give open_rad and closed_rad in radians, from {LEAST_TRIGGER_TRAVEL} to 3.14 "
                "apart."
            )


class LeaderSettings(Table, frozen=True, kw_only=True):
    """`[leaders.NAME]`: a GELLO, which is a small copy of an arm with Dynamixels for encoders.

    q = sign * (the servo's angle - offset), where count 0 is the angle 0. That is how
    wuphilipp/gello_software has it, so that its figures can be copied.
    """

    device: _Name  # a serial port
    bitrate: Literal[57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000] = 57_600
    follower: _Name | None = None  # the group that it is a copy of; needed if there are several
    ids: Annotated[tuple[_ServoId, ...], msgspec.Meta(min_length=1, max_length=INPUT_JOINTS)]
    signs: tuple[Literal[1, -1], ...]
    offsets_rad: tuple[_Angle, ...]
    trigger: TriggerSettings | None = None

    @property
    def servo_ids(self) -> tuple[int, ...]:
        """Those of the joints, and then the trigger's."""
        return (*self.ids, self.trigger.id) if self.trigger else self.ids
