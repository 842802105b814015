"""A gripper's fingers: the links beyond an arm's last joint that have joints of their own."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from controlsvc.config.schema import Robot
from controlsvc.mechanics.description import Description, Joint
from controlsvc.pose import Array, Pose

_POSES = 100  # of a finger, over all its travel
_CUBE = np.array(list(product((-1, 1), repeat=3)))
_WIDTHS_AGREE = 0.2  # as a share of the gripper's travel


class Finger(NamedTuple):
    """All in the frame that its link has with the gripper's joints parked [m]."""

    swept: Array  # (n, 3, 3) triangles around all that it can fill
    closed: Array | None = None  # its own triangles at width 0, if it slides with the width
    opening: tuple[float, float, float] = (0.0, 0.0, 0.0)


def find_fingers(
    robot: Robot, description: Description, triangles: Mapping[str, Array]
) -> dict[str, Finger]:
    """Of the links that `triangles` has."""
    fingers = {}
    for group in robot.groups:
        ways = dict(_ways(robot, description, triangles, robot.joint_names[group.joints[-1]]))
        for link, way in ways.items():
            fingers[link] = Finger(_swept(description, way, triangles[link]))
        if group.gripper:
            widths = group.gripper.min_width_m, group.gripper.max_width_m
            for link, (shift, opening) in _slides(description, ways, triangles, *widths).items():
                x, y, z = opening.round(4).tolist()
                fingers[link] = Finger(fingers[link].swept, triangles[link] + shift, (x, y, z))
    return fingers


def _ways(
    robot: Robot, description: Description, links: Iterable[str], last: str
) -> Iterator[tuple[str, list[Joint]]]:
    """Each finger beyond the joint `last`, with the joints from its first moving one to it."""
    for link in links:
        way = description.joints_to(link)
        driven = [i for i, joint in enumerate(way) if joint.name in robot.joint_names]
        if driven and way[driven[-1]].name == last:
            loose = [i for i, joint in enumerate(way) if joint.moves and i > driven[-1]]
            if loose:
                yield link, way[loose[0] :]


def _pose(description: Description, way: list[Joint], positions: Mapping[str, float]) -> Pose:
    steps = (joint.child_pose(description.position_of(joint, positions)) for joint in way)
    return reduce(Pose.__matmul__, steps)


def _travels(description: Description, way: list[Joint]) -> dict[str, tuple[float, float]]:
    """The range of each joint that moves the finger, or that one of those mimics."""
    leaders = [description.leader_of(joint) or joint for joint in way if joint.moves]
    most = {joint.name: 0.5 if joint.prismatic else np.pi for joint in leaders}
    return {
        j.name: j.range if np.isfinite(j.range).all() else (-most[j.name], most[j.name])
        for j in leaders
    }


def _swept(description: Description, way: list[Joint], triangles: Array) -> Array:
    travels = _travels(description, way)
    count = max(2, round(_POSES ** (1 / len(travels))))
    corners, parked = _hull(triangles.reshape(-1, 3))[0], _pose(description, way, {}).inverse()
    places = []
    for positions in product(*(np.linspace(*ends, count) for ends in travels.values())):
        pose = parked @ _pose(description, way, dict(zip(travels, positions, strict=True)))
        places.append(corners @ pose.rotation.T + pose.position)
    # Between two poses a point moves on an arc, which bulges out of their hull.
    step = sum(
        np.ptp(travels[(description.leader_of(joint) or joint).name]) / (count - 1)
        for joint in way
        if joint.moves and not joint.prismatic
    )
    reach = np.linalg.norm(corners, axis=1).max()
    reach += sum(np.linalg.norm(joint.origin.position) for joint in way[1:])
    bulge = reach * (1 - np.cos(min(step / 2, np.pi) / np.sqrt(len(travels)))) + 1e-6
    return _hull((_hull(np.vstack(places))[0][:, None] + bulge * _CUBE).reshape(-1, 3))[1]


def _hull(points: Array) -> tuple[Array, Array]:
    """Its corners and its triangles. A flat part has one too."""
    padded = np.vstack([points, points[0] + 1e-6 * _CUBE])
    hull = ConvexHull(padded, qhull_options="QJ")
    return padded[hull.vertices], padded[hull.simplices]


def _slides(
    description: Description,
    ways: Mapping[str, list[Joint]],
    triangles: Mapping[str, Array],
    narrowest: float,
    widest: float,
) -> dict[str, tuple[Array, Array]]:
    """For the links of two opposed, sliding fingers: their shift to width 0, and their opening.

    Empty for any other gripper, and where the joints' travel is not that of the widths.
    """
    moving = [[joint for joint in way if joint.moves] for way in ways.values()]
    if not all(len(joints) == 1 and joints[0].prismatic for joints in moving):
        return {}
    poses, shifts, centers = description.link_poses({}), {}, {}
    for link, way in ways.items():
        ((leader, ends),) = _travels(description, way).items()
        parked = _pose(description, way, {}).inverse()
        shifts[link] = np.array(
            [(parked @ _pose(description, way, {leader: x})).position for x in ends]
        )
        middle = triangles[link].mean(axis=(0, 1)) + shifts[link].mean(axis=0)
        centers[link] = poses[link].rotation @ middle + poses[link].position
    sides = {way[0].name: link for link, way in ways.items()}
    if len(sides) != 2:
        return {}
    travel = sum(np.linalg.norm(np.diff(shifts[link], axis=0)) for link in sides.values())
    if abs(travel - (widest - narrowest)) > _WIDTHS_AGREE * travel:
        return {}
    slides = {}
    for link, way in ways.items():
        own = sides[way[0].name]
        (other,) = set(sides.values()) - {own}
        outward = (centers[own] - centers[other]) @ poses[link].rotation
        closed, opened = shifts[link][np.argsort(shifts[link] @ outward)]
        opening = (opened - closed) / (widest - narrowest)
        slides[link] = closed - narrowest * opening, opening
    return slides
