"""Turns a `Chain` into the records that kernels take."""

import numpy as np

from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.records import (
    FRAME,
    LINK,
    LinkRecord,
    Table,
)
from controlsvc.pose import Pose


def pack(chain: Chain, tool_offset: Pose, base: Pose) -> tuple[Table, dict[str | None, Table]]:
    """The LINK array, and a (1,) FRAME for each link's name and, under None, for the tool."""
    turns = [_z_onto(joint.axis) for joint in chain.members]
    # From each joint's child link to the frame that kernels use; the last is for BASE.
    into_kernel = [*(turn.inverse() for turn in turns), base]
    links = np.zeros(len(chain.members), LINK)
    for i, (joint, body, turn) in enumerate(zip(chain.members, chain.bodies, turns, strict=True)):
        link = LinkRecord(links[i, None])
        parent, mount = chain.frames[joint.parent]
        origin = into_kernel[parent] @ mount @ joint.origin @ turn
        link.parent, link.prismatic = parent, joint.prismatic
        link.position, link.rotation = origin.position, origin.rotation
        link.mass, link.center = body.mass, body.center @ turn.rotation
        link.inertia = turn.rotation.T @ body.inertia @ turn.rotation
    tool_link, tool_pose = chain.frames[chain.tool]
    frames: dict[str | None, Table] = {}
    for name, (index, pose) in (
        *chain.frames.items(),
        (None, (tool_link, tool_pose @ tool_offset)),
    ):
        local = into_kernel[index] @ pose
        frames[name] = np.array([(index, local.position, local.rotation)], FRAME)
    return links, frames


def _z_onto(axis: tuple[float, ...]) -> Pose:
    """A rotation that takes z to a unit `axis`."""
    x, y, z = axis
    quaternion = np.array((-y, x, 0, 1 + z) if z >= 0 else (1 - z, 0, x, -y))
    return Pose(quat_xyzw=quaternion / np.linalg.norm(quaternion))
