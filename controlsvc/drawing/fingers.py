"""Which of a URDF's joints a gripper moves, and which end of each is open."""

import math
from itertools import combinations
from typing import TypeAlias

import numpy as np

from controlsvc.mechanics.description import Description as Urdf
from controlsvc.mechanics.description import Joint, Link
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description

Travels: TypeAlias = dict[str, tuple[float, float]]
"""By joint: its position at the gripper's least width, and at its greatest."""


def hand_joints(urdf: Urdf, robot: Description, group: Description) -> list[Joint]:
    """Those beyond the group's last joint, fixed ones too, short of any other group's."""
    last = urdf.joints[group.joint_names[-1]].child
    links, joints = {last}, []
    for joint in urdf.joints_below(last):
        if joint.parent in links and joint.name not in robot.joint_names:
            links.add(joint.child)
            joints.append(joint)
    return joints


def finger_travels(urdf: Urdf, robot: Description, group: Description) -> Travels:
    """Of the finger joints that mimic none. Each goes from end to end of its limits."""
    moving = [joint for joint in hand_joints(urdf, robot, group) if joint.moves]
    leaders = [j for j in moving if not urdf.leader_of(j) and 0 < np.ptp(j.range) < math.inf]
    tips = [j.child for j in moving if not any(below.moves for below in urdf.joints_below(j.child))]
    middles = {joint.name: sum(joint.range) / 2 for joint in leaders}

    def spread(name: str, position: float) -> float:
        """[m] between the fingers in all; of a single jaw, from the tool."""
        poses = urdf.link_poses(middles | {name: position})
        points = [(poses[tip] @ _middle(urdf.links[tip])).position for tip in tips]
        points += [poses[group.tool].position] * (len(points) == 1)
        return round(sum(math.dist(a, b) for a, b in combinations(points, 2)), 9)

    travels = {}
    for joint in leaders:
        lower, upper = joint.range
        opens_upward = spread(joint.name, upper) >= spread(joint.name, lower)
        travels[joint.name] = (lower, upper) if opens_upward else (upper, lower)
    return travels


def _middle(link: Link) -> Pose:
    """As well as can be told without opening a mesh."""
    solids = link.collisions or link.visuals
    if link.center.any() or not solids:
        return Pose(position=link.center)
    return Pose(position=np.mean([solid.origin.position for solid in solids], axis=0))
