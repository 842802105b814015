"""A whole robot's own geometry, which its shapes are to enclose."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from controlsvc.commissioning.shapes.field import Field
from controlsvc.commissioning.shapes.fingers import find_fingers
from controlsvc.commissioning.shapes.surface import Surface
from controlsvc.commissioning.shapes.triangles import GeometryReader
from controlsvc.config.schema import Joint, Robot
from controlsvc.errors import ModelError
from controlsvc.mechanics import Model
from controlsvc.pose import Array, Pose
from controlsvc.robot import build_description, build_model

STANDING = 0.01  # [m]: a base that ends this near to z = 0 stands on something


class RobotGeometry:
    """`surfaces` has every link with geometry; a finger's covers all its travel.

    Meshes are also looked for in `folders`. Raises ModelError unless all can be read.
    """

    def __init__(self, robot: Robot, folders: Sequence[Path] = ()) -> None:
        self.robot, self.description = robot, build_description(robot)
        links, joints = self.description.links, self.description.joints
        reader = GeometryReader(robot.source, folders)
        reader.check(links.values())
        ordered = [self.description.root, *(joint.child for joint in joints.values())]
        read = {name: reader.triangles(links[name]) for name in ordered}
        triangles = {name: own for name, own in read.items() if np.ptp(own, axis=1).any()}
        if not triangles:
            raise ModelError(
                "No link has a <collision> or a <visual>. Add them, or write the [shapes] table "
                "by hand: docs/reference/collisions.md shows how."
            )
        self.fingers = find_fingers(robot, self.description, triangles)
        triangles |= {name: finger.swept for name, finger in self.fingers.items()}
        self.surfaces = {name: Surface(own) for name, own in triangles.items()}
        self._filled: dict[str, Field] = {}
        self._parked = self.description.link_poses({})
        self._ways = {
            name: {j.name for j in self.description.joints_to(name)} & set(robot.joint_names)
            for name in links
        }

    def joints_between(self, first: str, second: str | None = None) -> list[Joint]:
        """Of those that the robot drives. `second` is by default the base."""
        names = self._ways[first] ^ self._ways[second or self.description.root]
        return [joint for joint in self.robot.joints if joint.name in names]

    def lowest(self, link: str) -> float:
        """The least z [m] of a link that is fixed to the base."""
        pose = self._parked[link]
        return float((self.surfaces[link].triangles @ pose.rotation[2]).min() + pose.position[2])

    def filled(self, link: str) -> Field:
        """A link's own room, and what its neighbours fill at every posture."""
        if link not in self._filled:
            self._filled[link] = self._with_neighbours(link)
        return self._filled[link]

    def _with_neighbours(self, link: str) -> Field:
        field = self.surfaces[link].field
        if not self.joints_between(link) and abs(self.lowest(link)) < STANDING:
            field = field.floored(self._parked[link])
        for other, surface in self.surfaces.items():
            between, poses = self.joints_between(link, other), [self._parked]
            if other == link or other in self.fingers or len(between) > 1:
                continue
            for joint in between:
                ends = (-np.pi, np.pi) if joint.continuous else (joint.lower, joint.upper)
                poses = [
                    self.description.link_poses({joint.name: x}) for x in np.linspace(*ends, 10)
                ]
            field = field.joined(surface.field, (p[other].inverse() @ p[link] for p in poses))
        return field

    def relative_pose(self, q: Array, link: str, frame: str) -> Pose:
        return self._model.pose(q, frame).inverse() @ self._model.pose(q, link)

    def gaps(self, first: str, second: str | None, postures: Array) -> Array:
        """(m,) [m] between two links, next to 0 where they cross; or else above the table."""
        if second is None:
            return np.array([self._height(q, first) for q in postures])
        first, second = sorted((first, second), key=lambda link: self.surfaces[link].size)
        return np.array([self.facing(q, first, second)[0].min() for q in postures])

    def facing(self, q: Array, link: str, other: str, depth: float = 0.0) -> tuple[Array, ...]:
        """Points of `link` that are nearest to `other`, or up to `depth` [m] farther.

        Gives (n,) gaps [m], and the (n, 3) points midway across them, in `other`'s frame.
        """
        pose, surface = self.relative_pose(q, link, other), self.surfaces[other]
        placed = self.surfaces[link].outline @ pose.rotation.T + pose.position
        rough = surface.field.outside(placed)
        near = np.flatnonzero(rough <= rough.min() + max(depth, surface.field.cell))
        near = near[:: len(near) // 40 + 1] if depth else near[np.argsort(rough[near])[:150]]
        gaps, nearest = surface.tree.query(placed[near])
        return gaps, (placed[near] + surface.points[nearest]) / 2

    @cached_property
    def _model(self) -> Model:
        return build_model(self.robot)

    def _height(self, q: Array, link: str) -> float:
        last, least = self.robot.joints.index(self.joints_between(link)[-1]), np.inf
        for group in self.robot.groups:
            if last in group.joints and (table := group.limits.table):
                pose = group.base.pose.inverse() @ self._model.pose(q, link)
                up = np.divide(table.normal, np.linalg.norm(table.normal))
                lowest = (self.surfaces[link].points @ (up @ pose.rotation)).min()
                least = min(least, lowest + up @ (pose.position - table.point))
        return float(least)
