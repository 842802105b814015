"""Fills in a robot's `Geometry` from its file."""

import math

import numpy as np

from controlsvc.collision.distance import least_gap
from controlsvc.collision.geometry import (
    Excuse,
    Geometry,
    Item,
    is_checked,
    item_table,
    margin_of,
    pose_robot,
)
from controlsvc.collision.solids import carry, make_box, make_capsule, make_plane
from controlsvc.config.schema import Robot
from controlsvc.config.shapes import LinkBox, LinkCapsule, LinkSphere
from controlsvc.jit import kernel
from controlsvc.layout import HELD, OBSTACLES, Rows
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.records import BASE, FrameRecord
from controlsvc.mechanics.vectors import load, load_matrix, quaternion_to_matrix
from controlsvc.names import Kind
from controlsvc.pose import Array

_NEAR_REST = 0.35, 0.05  # [rad, m]
_ROOM_AT_REST = 0.003  # [m]: the way into the rest pose may pass a little closer than it ends


def build_geometry(geometry: Geometry, robot: Robot, model: Model) -> None:
    """`model` is the robot's. Without shapes, `geometry` stays empty."""
    settings, groups = robot.settings.shapes, robot.groups
    count = sum(len(shapes.each) for shapes in settings.links.values())
    if not count:
        return
    geometry.first_held, geometry.first_table = count, count + HELD * len(groups)
    geometry.count = geometry.first_obstacle = geometry.first_table + len(groups)
    geometry.margin, n = settings.margin_m, len(robot.joints)
    geometry.joint_count, geometry.links[:n] = n, model.link_records()  # type: ignore[index]
    geometry.rest[:n], geometry.turns[:n] = robot.per_joint("rest"), robot.per_joint("continuous")
    geometry.near_rest[:n] = np.take(_NEAR_REST, robot.per_joint("prismatic").astype(int))
    _add_items(geometry, robot, model)
    _excuse_pairs(geometry, robot)
    _bound_levers(geometry, robot)
    geometry.slack[: geometry.first_table, : geometry.count] = np.inf
    for end in "min_width_m", "max_width_m":
        geometry.widths[: len(groups)] = [getattr(group.gripper, end, 0.0) for group in groups]
        _make_room_at_rest(geometry.array)


def frame_of(model: Model, link: str) -> FrameRecord:
    return FrameRecord(np.array([model.frame_record(link)]))


@kernel
def shape_item(items: Rows[Item], numbers: Array, frames: Rows[FrameRecord]) -> None:
    """Make the first of `items` the solid of `numbers`, given in the first of `frames`.

    Those are its Kind; a start and an end, a centre and a size, or a point and a normal; and a
    capsule's radius, or a box's quaternion.
    """
    item, frame = items[0], frames[0]
    solid, first, second = item.placed, load(numbers[1:]), load(numbers[4:])
    if int(numbers[0]) == Kind.CAPSULE:
        make_capsule(solid, first, second, numbers[7])
    elif int(numbers[0]) == Kind.BOX:
        turn = quaternion_to_matrix((numbers[7], numbers[8], numbers[9], numbers[10]))
        make_box(solid, first, second, turn)
    else:
        make_plane(solid, first, second)
    carry(solid, load(frame.position), load_matrix(frame.rotation), item.local)


def _numbers(shape: LinkSphere | LinkCapsule | LinkBox) -> Array:
    if isinstance(shape, LinkBox):
        return np.array([Kind.BOX, *shape.center, *shape.size, *shape.quat_xyzw])
    ends = shape.center * 2 if isinstance(shape, LinkSphere) else shape.start + shape.end
    return np.array([Kind.CAPSULE, *ends, shape.radius])


def _add_items(geometry: Geometry, robot: Robot, model: Model) -> None:
    links, groups = robot.settings.shapes.links, robot.groups
    items = iter(geometry.items)
    for part, (name, shapes) in enumerate(links.items()):
        frame = frame_of(model, name)
        for shape, item in zip(shapes.each, items, strict=False):
            _mount(item, robot, part, frame.link)
            shape_item(item.array, _numbers(shape), frame.array)
            item.touch, item.opening = shape.touch, frame.rotation @ shape.opening
    for index, group in enumerate(groups):
        for _, item in zip(range(HELD), items, strict=False):
            _mount(item, robot, len(links) + index, group.joints[-1])
            item.touch = True
    table_part = len(links) + len(groups)
    for index, (group, item) in enumerate(zip(groups, items, strict=False)):
        _mount(item, robot, table_part, BASE)
        item.group, base = index, group.base.pose
        if table := group.limits.table:
            frame = FrameRecord()
            frame.position, frame.rotation = base.position, base.rotation
            shape_item(item.array, np.array([Kind.PLANE, *table.point, *table.normal]), frame.array)
            item.placed = item.local
    for index, item in zip(range(OBSTACLES), items, strict=False):
        _mount(item, robot, table_part + 1 + index, BASE)


def _mount(item: Item, robot: Robot, part: int, link: int) -> None:
    item.part, item.link, item.tree = part, link, -1
    for index, group in enumerate(robot.groups):
        if link in group.joints:
            item.group = index
            item.joints = sum(1 << i for i in group.joints[: group.joints.index(link) + 1])
            item.joints |= (1 << len(robot.coordinates)) - 1 if index else 0


def _bound_levers(geometry: Geometry, robot: Robot) -> None:
    for item in geometry.items[: geometry.first_held]:
        link, lever = item.link, math.hypot(*item.local.center) + item.local.reach
        while link != BASE:
            joint, record = robot.joints[link], geometry.links[link]
            geometry.levers[link] = 1.0 if joint.prismatic else max(geometry.levers[link], lever)
            slide = max(-joint.lower, joint.upper) if joint.prismatic else 0.0
            link, lever = record.parent, lever + math.hypot(*record.position) + slide


def _excuse_pairs(geometry: Geometry, robot: Robot) -> None:
    links, own = robot.settings.shapes.links, geometry.first_table
    items = item_table(geometry)
    parts, joints = items["part"], items["joints"]
    ignored, numbers = np.zeros((parts.max() + 1,) * 2, bool), {n: i for i, n in enumerate(links)}
    for part, shapes in enumerate(links.values()):
        ignored[part, [numbers[name] for name in shapes.ignore if name in numbers]] = True
        ignored[part, parts[own]] = shapes.ignore_table
    between = joints[:own, None] ^ joints  # a bit for each joint between two
    needless = (ignored | ignored.T)[np.ix_(parts[:own], parts)] | (between == 0)
    fixed, held = slice(geometry.first_held), slice(geometry.first_held, own)
    needless[fixed, fixed] |= (between & (between - 1) == 0)[fixed, fixed]  # one at most
    needless[fixed, held] |= items["touch"][fixed, None]  # any fingers may take what is held
    for index, group in enumerate(robot.groups):
        needless[:, own + index] |= ~np.isin(items["link"][:own], group.joints)
    geometry.excuses[:own, : len(items)] = needless * Excuse.NEEDLESS


@kernel
def _make_room_at_rest(geometries: Rows[Geometry]) -> None:
    geometry = geometries[0]
    pose_robot(geometry, geometry.rest)
    for i in range(geometry.first_held):
        for j in range(i + 1, geometry.count):
            if is_checked(geometry, i, j):
                distance = least_gap(geometry.items[i].placed, geometry.items[j].placed)[0]
                slack = margin_of(geometry, i, j) - distance + _ROOM_AT_REST
                geometry.rest_slack[i, j] = max(geometry.rest_slack[i, j], slack)
