"""The `[control]` and `[limits]` tables."""

import math
from typing import Annotated

import msgspec

from controlsvc.config.table import NonNegative, Positive, Table, Vector3
from controlsvc.names import Axis, LawName

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Stiffness = tuple[NonNegative, NonNegative, NonNegative, NonNegative, NonNegative, NonNegative]


def max_bandwidth(rate_hz: float) -> float:
    """[rad/s] that a loop can carry, given 2.5 periods and 1 ms from a reading to its torque."""
    return 0.2 / (2.5 / rate_hz + 0.001)


class ControlSettings(Table, frozen=True, kw_only=True):
    """`[control]`. docs/reference/robot-file.md explains each key."""

    law: LawName = "full"
    axes: Annotated[tuple[Axis, ...], msgspec.Meta(min_length=1)] | None = None
    bandwidth_rad_s: Positive | None = None
    stiffness: Stiffness | None = None
    damping_ratio: Annotated[float, msgspec.Meta(gt=0, le=2)] = 1.0
    friction_feedforward: Share = 0.7
    cancel_residual: bool = True
    unknown_friction: NonNegative | tuple[NonNegative, ...] = 0.0
    follow_payload: bool = False
    deadband_m: NonNegative = 0.0002
    arrival_m: Positive = 0.001
    move_speed_m_s: Positive = 0.25
    demo_scale: Positive | None = None  # by default as large, up to 1, as the joints allow

    def __post_init__(self) -> None:
        if self.axes is not None and len(set(self.axes)) != len(self.axes):
            raise ValueError("axes names an axis twice. Name each once.")


class Workspace(Table, frozen=True, kw_only=True):
    """`[limits.workspace]`: a box, along the base axes, that the tool's origin stays in [m]."""

    lower: Vector3
    upper: Vector3

    def __post_init__(self) -> None:
        if any(high - low < 0.001 for low, high in zip(self.lower, self.upper, strict=True)):
            raise ValueError("upper must exceed lower by 1 mm or more on each axis.")


class TablePlane(Table, frozen=True, kw_only=True):
    """`[limits.table]`: a plane through `point` [m]; the tool's origin stays on `normal`'s side."""

    point: Vector3
    normal: Vector3 = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        if math.hypot(*self.normal) < 1e-6:
            raise ValueError("normal has no length. Point it to the free side: [0, 0, 1] is up.")


class LimitSettings(Table, frozen=True, kw_only=True):
    """`[limits]`. docs/safety.md explains each key."""

    tool_speed_m_s: Positive = 1.0
    tool_acceleration_m_s2: Positive = 5.0
    tool_speed_rad_s: Positive = 2.5
    tool_acceleration_rad_s2: Positive = 15.0
    joint_margin_rad: NonNegative = 0.02
    singularity_margin_rad: Annotated[float, msgspec.Meta(ge=0.01, le=1)] = 0.08
    workspace: Workspace | None = None
    table: TablePlane | None = None
    radius_m: Positive | None = None
    contact_force_n: Positive | None = None
    contact_speed_m_s: Positive = 0.1
    collision_force_n: Positive | None = None
    collision_torque_ratio: Positive = 0.8
    max_unanswered: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 5
    max_stall_s: Positive = 0.1
    reading_tolerance_m: Positive = 0.008
