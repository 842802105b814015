"""The `[base]` table: a rolling base that carries the groups. See docs/reference/rolling-bases.md.

The base's frame has its origin on the floor, x forward and z up. A differential base has it midway
between its wheels.
"""

import re
from typing import Annotated, Any, Literal

import msgspec

from controlsvc.config.hardware import DriveSettings
from controlsvc.config.table import NonNegative, Positive, Table

BASE_GROUP = "base"
BODY_LINK = "base_body"
MAX_MOTORS = 16

_Place = Annotated[float, msgspec.Meta(ge=-5, le=5)]
_Length = Annotated[float, msgspec.Meta(ge=0.001, le=5)]
_Angle = Annotated[float, msgspec.Meta(ge=-7, le=7)]
_Limit = Annotated[float, msgspec.Meta(ge=0.01, le=10)]


class MotorSettings(Table, frozen=True, kw_only=True):
    """A wheel's `rolling` or `steering`. Figures are at the wheel, and mean what a joint's do."""

    max_velocity: Positive
    max_torque: Positive
    max_torque_rate: Positive | None = None
    rated_torque: Positive | None = None
    max_temperature_c: Positive = 75.0
    armature: NonNegative = 0.0  # with the wheel's own inertia about this axis
    coulomb: NonNegative = 0.0
    viscous: NonNegative = 0.0
    drive_damping: NonNegative = 0.0  # under `command = "velocity"`, the speed loop's gain
    drive: DriveSettings | None = None


class WheelSettings(Table, frozen=True, kw_only=True):
    """`[base.wheels.NAME]`. `mechanics.wheels` says what each figure of its geometry means."""

    position: tuple[_Place, _Place]  # of the contact; of a caster, its steering axis
    radius_m: _Length
    heading_rad: _Angle = 0.0  # that it rolls along; a caster, at a steering angle of zero
    roller_angle_rad: Annotated[float, msgspec.Meta(ge=-1.2, le=1.2)] | None = None  # mecanum
    offset_m: _Length | None = None  # by which a caster's contact trails its axis
    sideways_offset_m: _Place = 0.0
    coupling: Annotated[float, msgspec.Meta(ge=-10, le=10)] = 0.0
    steering: MotorSettings | None = None
    rolling: MotorSettings

    @property
    def motors(self) -> dict[str, MotorSettings]:
        """By key, in the order that `Robot.wheels` has them."""
        return ({"steering": self.steering} if self.steering else {}) | {"rolling": self.rolling}


class BaseSettings(Table, frozen=True, kw_only=True):
    """`[base]`. The body is all but the groups: its mass includes the wheels'."""

    kind: Literal["differential", "omni", "mecanum", "casters"]
    command: Literal["torque", "velocity"] = "torque"  # that the wheels' drives take
    mass_kg: Annotated[float, msgspec.Meta(ge=0.1, le=5000)]
    size_m: tuple[_Length, _Length, _Length]  # of a box about the z axis
    clearance_m: _Length = 0.05  # from the floor to that box
    center_m: tuple[_Place, _Place, _Place] | None = None  # of mass; None is the box's
    inertia_kg_m2: tuple[Positive, Positive, Positive] | None = None  # about it; likewise
    supports: Annotated[tuple[tuple[_Place, _Place], ...], msgspec.Meta(max_length=8)] = ()
    floor_friction: Annotated[float, msgspec.Meta(ge=0.05, le=2)] = 0.6
    load_kg: NonNegative = 1.0  # the most that each tool will carry, beyond its `payload`
    speed_m_s: _Limit = 0.5
    speed_rad_s: _Limit = 0.8
    acceleration_m_s2: _Limit = 0.5
    acceleration_rad_s2: _Limit = 1.5
    contact_force_n: Positive | None = None
    bandwidth_rad_s: Annotated[float, msgspec.Meta(ge=1, le=100)] = 10.0
    every_wheel: dict[str, Any] = {}  # keys that the wheels share; the loader copies them in
    wheels: dict[str, WheelSettings]

    @property
    def holonomic(self) -> bool:
        return self.kind != "differential"

    @property
    def coordinate_names(self) -> tuple[str, ...]:
        """The joints that stand for the base. `base_travel` is the signed length of its path."""
        return (*(("base_x", "base_y") if self.holonomic else ("base_travel",)), "base_yaw")

    @property
    def box_center(self) -> tuple[float, float, float]:
        return 0.0, 0.0, self.clearance_m + 0.5 * self.size_m[2]

    @property
    def center(self) -> tuple[float, float, float]:
        return self.center_m or self.box_center

    @property
    def inertia(self) -> tuple[float, float, float]:
        x, y, z = (self.mass_kg * edge**2 / 12 for edge in self.size_m)
        return self.inertia_kg_m2 or (y + z, x + z, x + y)

    def roller_angle(self, wheel: WheelSettings) -> float | None:
        """As `mechanics.wheels.add_wheel` takes it."""
        return 0.0 if self.kind == "omni" else wheel.roller_angle_rad

    def parked(self, urdf: bytes) -> bytes:
        """The robot's `urdf`, as the loader wrote it, with the base fixed at the origin."""
        names = "|".join(self.coordinate_names).encode()
        return re.sub(b'(<joint name="(?:%s)" type=")[a-z]+' % names, rb"\1fixed", urdf)
