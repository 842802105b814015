"""The `[simulation]` table: what only simulated plants read."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec.structs import asdict, replace

from controlsvc.config.links import LinkSettings
from controlsvc.config.table import NonNegative, Positive, Table, Vector3

MAX_SURFACES = 8

PlantName: TypeAlias = Literal["exact", "rough", "geared"]

PerJoint = NonNegative | tuple[NonNegative, ...]  # one figure for all joints, or one each
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Play = Annotated[float, msgspec.Meta(ge=0, le=0.1)]
Scale = Annotated[float, msgspec.Meta(ge=0.01, le=100)]


class RoughSettings(Table, frozen=True, kw_only=True):
    """`[simulation.rough]`: how `--plant rough` differs from the robot file."""

    mass_scale: Scale = 1.1
    armature_scale: Scale = 1.0
    coulomb: PerJoint | None = None  # None: as declared, or a share of max_torque if none is
    viscous: PerJoint | None = None
    backlash: Play = 0.0
    position_step: PerJoint = 0.00038
    velocity_step: PerJoint = 0.015


class GearedSettings(Table, frozen=True, kw_only=True):
    """`[simulation.geared]`: what `--plant geared` adds to the rough plant. None is typical."""

    backlash: Play | tuple[Play, ...] | None = None
    gear_stiffness: PerJoint | None = None
    gear_damping: Share = 0.03
    load_friction: Share | tuple[Share, ...] | None = None
    load_friction_stribeck: Share | tuple[Share, ...] | None = None
    load_friction_speed: Positive | tuple[Positive, ...] | None = None
    load_friction_exponent: Scale | tuple[Scale, ...] | None = None
    load_friction_motor_share: Share | tuple[Share, ...] | None = None
    torque_gain: Scale | tuple[Scale, ...] | None = None
    cogging: PerJoint | None = None
    cogging_pitch: Positive | tuple[Positive, ...] | None = None
    delay_periods: Annotated[int, msgspec.Meta(ge=0, le=100)] = 1


class BeforeFit(Table, frozen=True, kw_only=True):
    """`[simulation.before_fit]`: the file's figures before `identify` fitted a simulated arm.

    The rough and geared plants start from these, so they stay the arm that was measured.
    """

    armature: tuple[NonNegative, ...]
    coulomb: tuple[NonNegative, ...]
    viscous: tuple[NonNegative, ...]
    links: dict[str, LinkSettings] = {}
    # What `[[transmissions]]` said of each joint's drive, if anything.
    motor_armature: PerJoint = 0.0
    motor_coulomb: PerJoint = 0.0
    motor_viscous: PerJoint = 0.0


class Surface(Table, frozen=True, kw_only=True):
    """`[[simulation.surfaces]]`: a rigid, endless plane that the tool's origin cannot pass.

    It goes through `point` [m], and `normal` points to the free side; both are in base axes.
    """

    point: Vector3
    normal: Vector3 = (0.0, 0.0, 1.0)
    friction: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0.0

    def __post_init__(self) -> None:
        if math.hypot(*self.normal) < 1e-6:
            raise ValueError("normal has no length. Point it to the free side: [0, 0, 1] is up.")

    @property
    def unit_normal(self) -> tuple[float, ...]:
        return tuple(part / math.hypot(*self.normal) for part in self.normal)


class SimulationSettings(Table, frozen=True, kw_only=True):
    rough: RoughSettings = RoughSettings()
    geared: GearedSettings = GearedSettings()
    before_fit: BeforeFit | None = None
    surfaces: Annotated[tuple[Surface, ...], msgspec.Meta(max_length=MAX_SURFACES)] = ()

    def of_joints(self, indices: Sequence[int]) -> "SimulationSettings":
        """With each list of one figure a joint cut down to the joints `indices`."""

        def cut(table: Any) -> Any:
            lists = {key: v for key, v in asdict(table).items() if isinstance(v, tuple)}
            return replace(table, **{key: tuple(v[i] for i in indices) for key, v in lists.items()})

        before_fit = self.before_fit and cut(self.before_fit)
        return replace(self, rough=cut(self.rough), geared=cut(self.geared), before_fit=before_fit)
