"""The shapes of obstacles, and of what a gripper holds. See docs/reference/collisions.md.

Lengths are metres. An obstacle is given in the robot's frame, and may have a `velocity` [m/s].
Any sequence of numbers will do for a vector; the command that takes a shape checks it.
"""

from typing import TYPE_CHECKING, TypeAlias

import msgspec

__all__ = ["Box", "Capsule", "Plane", "Sphere"]

COASTING_S = 0.5  # for which an obstacle keeps its velocity

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    _Vector: TypeAlias = ArrayLike
    _Quaternion: TypeAlias = ArrayLike
else:
    _Vector, _Quaternion = tuple[float, float, float], tuple[float, float, float, float]


class _Shape(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="shape",
):
    velocity: _Vector | None = None


class Sphere(_Shape, frozen=True, tag="sphere"):
    center: _Vector
    radius: float


class Capsule(_Shape, frozen=True, tag="capsule"):
    """All within `radius` of the line from `start` to `end`."""

    start: _Vector
    end: _Vector
    radius: float


class Box(_Shape, frozen=True, tag="box"):
    """`size` has its whole edges, along its own axes."""

    center: _Vector
    size: _Vector
    quat_xyzw: _Quaternion = (0.0, 0.0, 0.0, 1.0)


class Plane(_Shape, frozen=True, tag="plane"):
    """All behind the plane through `point`. `normal` points to the free side."""

    point: _Vector
    normal: _Vector = (0.0, 0.0, 1.0)


Shape: TypeAlias = Sphere | Capsule | Box | Plane
