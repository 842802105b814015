"""The `[shapes]` table: simple solids that enclose each link, in that link's frame [m]."""

from typing import Annotated

import msgspec

from controlsvc.config.table import Quaternion, Table
from controlsvc.pose import check_quaternion

MAX_SHAPES = 160  # of the whole robot

_Place = Annotated[float, msgspec.Meta(ge=-100, le=100)]
_Length = Annotated[float, msgspec.Meta(gt=0, le=100)]
_Point = tuple[_Place, _Place, _Place]


class LinkShape(Table, frozen=True, kw_only=True):
    touch: bool = False  # a finger: it may come down onto the table
    opening: _Point = (0.0, 0.0, 0.0)  # how far it moves for each metre of the gripper's width


class LinkSphere(LinkShape, frozen=True, kw_only=True):
    center: _Point
    radius: _Length


class LinkCapsule(LinkShape, frozen=True, kw_only=True):
    """All within `radius` of the line from `start` to `end`."""

    start: _Point
    end: _Point
    radius: _Length


class LinkBox(LinkShape, frozen=True, kw_only=True):
    center: _Point
    size: tuple[_Length, _Length, _Length]  # whole edges, along its own axes
    quat_xyzw: Quaternion = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        check_quaternion("quat_xyzw", self.quat_xyzw)


class LinkShapes(Table, frozen=True, kw_only=True):
    """`[shapes.links.NAME]`. Links on one rigid body, or one joint apart, are never checked."""

    spheres: tuple[LinkSphere, ...] = ()
    capsules: tuple[LinkCapsule, ...] = ()
    boxes: tuple[LinkBox, ...] = ()
    ignore: tuple[str, ...] = ()  # other links that need no check against this one
    ignore_table: bool = False

    @property
    def each(self) -> tuple[LinkSphere | LinkCapsule | LinkBox, ...]:
        return *self.spheres, *self.capsules, *self.boxes


class ShapeSettings(Table, frozen=True, kw_only=True):
    """`[shapes]`."""

    margin_m: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.005  # kept between shapes
    links: dict[str, LinkShapes] = {}
