"""A robot as the tree of parts that a scene sees: its links, and its fingers."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from controlsvc.config.hardware import GripperSettings
from controlsvc.config.schema import Group, Robot
from controlsvc.config.shapes import LinkShapes
from controlsvc.loading.meshes import MeshPaths
from controlsvc.mechanics import Description, Joint
from controlsvc.mechanics.chain import Chain, finger_joints
from controlsvc.mechanics.records import BASE
from controlsvc.pose import Array, Pose
from controlsvc.robot import build_description

from .solids import Solid, drawn_solids, fixed_solids, solid_of


class Travel(NamedTuple):
    """A finger's joint is at `offset` + `ratio` × the width of the gripper of `group`."""

    group: int
    prismatic: bool
    axis: tuple[float, ...]
    offset: float
    ratio: float


@dataclass
class Part:
    name: str
    carrier: int  # the last of the robot's joints before it, or BASE
    parent: str | None  # the part that `pose` is in; None for the carrier's own frame
    pose: Pose = field(default_factory=Pose)
    solids: list[Solid] = field(default_factory=list)
    travel: Travel | None = None


class Parts:
    """`by_name` has parents first."""

    def __init__(self, robot: Robot) -> None:
        description, meshes = build_description(robot), MeshPaths(robot.source)
        self._chain = chain = Chain(
            description, robot.settings.tool, [g.tool for g in robot.groups]
        )
        self._shapes = robot.settings.shapes.links
        self.by_name = {}
        for name, (carrier, _) in chain.frames.items():
            solids = drawn_solids(description.links[name], meshes)
            solids = solids or fixed_solids(self._shapes.get(name, LinkShapes()))
            self.by_name[name] = Part(name, carrier, None, solids=solids)
        for joint in description.joints.values():
            if joint.name not in robot.joint_names:
                part = self.by_name[joint.child]
                part.parent = joint.parent
                part.pose = joint.child_pose(description.position_of(joint, {}))
        for index, group in enumerate(robot.groups):
            if group.gripper and not self._free_finger_joints(index, group, group.gripper):
                self._add_finger_shapes(index, group, group.gripper)

    @property
    def fingers(self) -> list[str]:
        """The parts that a gripper moves."""
        moved: list[str] = []
        for part in self.by_name.values():
            if part.travel or part.parent in moved:
                moved.append(part.name)
        return moved

    def is_turret(self, name: str) -> bool:
        """Whether one joint alone moves it."""
        carrier = self.by_name[name].carrier
        return carrier != BASE == self._chain.parents[carrier] and name not in self.fingers

    def neighbours(self) -> set[tuple[str, str]]:
        """The pairs on one rigid body, or one joint apart. A gripper counts as rigid."""
        before = dict(enumerate(self._chain.parents))
        return {
            (a.name, b.name)
            for a, b in combinations((part for part in self.by_name.values() if part.solids), 2)
            if a.carrier in (b.carrier, before.get(b.carrier)) or b.carrier == before.get(a.carrier)
        }

    def _free_finger_joints(self, index: int, group: Group, gripper: GripperSettings) -> bool:
        """Let the URDF's fingers go from end to end over the gripper's range. False if none."""
        description = self._chain.description
        named = finger_joints(description)
        candidates = [
            joint
            for joint in description.joints.values()
            if joint.name in named
            and (part := self.by_name[joint.child]).parent is not None
            and part.carrier == group.joints[-1]
        ]
        leaders = {
            joint.name: joint
            for joint in candidates
            if not description.leader_of(joint) and 0 < np.ptp(joint.range) < np.inf
        }
        joints = [j for j in candidates if (description.leader_of(j) or j).name in leaders]
        if not (tips := self._tips(description, joints)):
            return False
        middles = {name: float(np.mean(joint.range)) for name, joint in leaders.items()}
        closed, opened = {}, {}
        for name, joint in leaders.items():
            spreads = {end: self._spread(group, tips, middles | {name: end}) for end in joint.range}
            closed[name], opened[name] = sorted(spreads, key=spreads.__getitem__)
        for joint in joints:
            least, most = (description.position_of(joint, end) for end in (closed, opened))
            ratio = (most - least) / (gripper.max_width_m - gripper.min_width_m)
            offset, part = least - ratio * gripper.min_width_m, self.by_name[joint.child]
            part.pose = joint.origin
            part.travel = Travel(index, joint.prismatic, joint.axis, offset, ratio)
        return True

    def _tips(self, description: Description, joints: list[Joint]) -> list[Part]:
        """The solid parts that `joints` move, and that carry no other."""
        moved = {
            j.child for joint in joints for j in (joint, *description.joints_below(joint.child))
        }
        return [
            part
            for part in self.by_name.values()
            if part.name in moved
            and part.solids
            and not any(self.by_name[j.child].solids for j in description.joints_below(part.name))
        ]

    def _spread(self, group: Group, tips: list[Part], positions: dict[str, float]) -> float:
        """[m] between the fingers in all; of a single jaw, from the tool."""
        poses = self._chain.description.link_poses(positions)
        points = [
            (poses[tip.name] @ Pose(position=np.mean([s.center for s in tip.solids], 0))).position
            for tip in tips
        ]
        points += [poses[group.tool].position] * (len(points) == 1)
        return sum(float(np.linalg.norm(a - b)) for a, b in combinations(points, 2))

    def _add_finger_shapes(self, index: int, group: Group, gripper: GripperSettings) -> None:
        """Make a finger of each shape that has an `opening`, in place of one that is drawn."""
        for link in [p for p in self.by_name.values() if p.carrier == group.joints[-1]]:
            fingers: dict[tuple[float, ...], list[Solid]] = {}
            for shape in self._shapes.get(link.name, LinkShapes()).each:
                if any(shape.opening):
                    fingers.setdefault(shape.opening, []).append(solid_of(shape))
            for number, (opening, solids) in enumerate(fingers.items(), 1):
                way = np.array(opening) * gripper.max_width_m
                link.solids = [s for s in link.solids if not any(_draws(s, f, way) for f in solids)]
                ratio = float(np.linalg.norm(opening))
                travel = Travel(index, True, tuple(np.divide(opening, ratio)), 0.0, ratio)
                name = f"{link.name}/finger{number}"
                self.by_name[name] = Part(name, link.carrier, link.name, Pose(), solids, travel)


def _draws(solid: Solid, finger: Solid, way: Array) -> bool:
    """Whether `solid` stands for `finger`: it lies in its `way`, and is thinner than a palm."""
    if solid.kind == "mesh":
        return False
    away = solid.center - finger.center
    away = away - way * np.clip(away @ way / (way @ way), 0, 1)
    own, most = (np.abs(way @ each.pose.rotation) @ each.reach for each in (solid, finger))
    return bool(own <= 2 * most and (np.abs(away @ finger.pose.rotation) <= finger.reach).all())
