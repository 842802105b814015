"""A mechanism as plain data, read from a file or written in Python. Nothing here needs numba."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import ModelError, shown
from controlsvc.names import LoopKind
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.text import choices

MAX_LINKS = 2000
JOINT_KINDS = ("revolute", "continuous", "prismatic", "fixed")
_SAME_PLACE = Pose()


@dataclass(frozen=True, kw_only=True)
class Visual:
    """A shape to draw or to collide, at `origin` in its link's frame.

    `size` [m] is x, y, z for a box; radius, length (along z) for a cylinder; the radius for a
    sphere; and the three scale factors for a mesh, whose file is named but never opened.
    """

    shape: Literal["box", "cylinder", "sphere", "mesh"]
    size: tuple[float, ...]
    origin: Pose = _SAME_PLACE
    mesh: str | None = None
    rgba: tuple[float, ...] | None = None


class Link:
    """A rigid body: `mass` [kg] at `center` (3,) [m] in its frame.

    `inertia` [kg m²] is about the centre and in the frame's axes: (3, 3), or its diagonal.
    """

    def __init__(
        self,
        name: str,
        *,
        mass: float = 0.0,
        center: ArrayLike = (0, 0, 0),
        inertia: ArrayLike = (0, 0, 0),
        visuals: Iterable[Visual] = (),
        collisions: Iterable[Visual] = (),
    ) -> None:
        what = f"Link {shown(name)}"
        if not (isinstance(mass, int | float | np.number) and 0 <= mass < math.inf):
            raise ModelError(f"{what} has mass {shown(mass)}. Give zero or more.")
        rows = np.array(inertia, dtype=object)
        if rows.shape == (3, 3):
            tensor = as_vector(f"{what}: inertia", rows.ravel(), 9).reshape(3, 3)
        else:
            tensor = np.diag(as_vector(f"{what}: inertia, unless it is 3 by 3,", inertia, 3))
        if abs(tensor - tensor.T).max() > 1e-9 * abs(tensor).max():
            raise ModelError(f"{what} has an inertia that is not symmetric.")
        self.name = name
        self.mass = float(mass)
        self.center: Array = as_vector(f"{what}: center", center, 3)
        self.inertia: Array = (tensor + tensor.T) / 2
        self.visuals, self.collisions = tuple(visuals), tuple(collisions)


@dataclass(frozen=True)
class Mimic:
    """This joint's position is `multiplier` times that of `joint`, plus `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Loop:
    """The frames of two links, which must meet.

    As a `ball` their origins do; as `revolute` their z axes too; and as `fixed` all their axes.
    """

    first: str
    second: str
    kind: LoopKind = "ball"

    def __post_init__(self) -> None:
        if self.kind not in (known := get_args(LoopKind)):
            raise ModelError(
                f"The {self} is of kind {shown(self.kind)}. Use {', '.join(known)}; a slider can "
                "be written as a prismatic joint and a fixed loop."
            )

    def __str__(self) -> str:
        return f"loop between {shown(self.first)} and {shown(self.second)}"


@dataclass(frozen=True, kw_only=True)
class FromMjcf:
    """What an MJCF says of a joint that URDF has no word for. Units are the robot file's."""

    armature: float = 0.0
    coulomb: float = 0.0
    viscous: float = 0.0
    home: float | None = None
    site: bool = False  # the joint only places a site
    refusal: str = ""  # sentences on why it cannot lead to a tool, and what to do
    warning: str = ""  # what it has that is not modelled, for when it leads to one


@dataclass(frozen=True)
class Joint:
    """Joins link `child` to link `parent`; at q = 0 the child's frame is at `origin`.

    `axis` is in the child's frame. A limit that is not filled in is None. A continuous joint's
    range is -inf to inf. The spring and damper exert stiffness (spring_rest - q) - damping q̇.
    On a loop, a `passive` joint has no drive, and each is about at `assembled` when all are closed.
    """

    name: str
    kind: str
    _: KW_ONLY
    parent: str
    child: str
    origin: Pose = _SAME_PLACE
    axis: tuple[float, ...] = (0.0, 0.0, 1.0)
    lower: float | None = None
    upper: float | None = None
    max_velocity: float | None = None
    max_torque: float | None = None
    mimic: Mimic | None = None
    stiffness: float = 0.0
    spring_rest: float = 0.0
    damping: float = 0.0
    mjcf: FromMjcf | None = None
    passive: bool = False
    assembled: float | None = None

    def __post_init__(self) -> None:
        what = f"Joint {shown(self.name)}"
        if self.kind not in JOINT_KINDS:
            raise ModelError(
                f"{what} is of type {shown(self.kind)}. Use {', '.join(JOINT_KINDS)}; "
                "a floating or planar joint can be written as a chain of those."
            )
        if not isinstance(self.origin, Pose):
            raise ModelError(f"{what} has origin {shown(self.origin)}. Give a Pose(position=...).")
        if self.kind == "fixed":
            return
        axis = as_vector(f"{what}: axis", self.axis, 3)
        length = math.hypot(*axis)
        if length < 1e-9:
            raise ModelError(f"{what} moves but its axis is zero. Give a direction, as 0 0 1.")
        object.__setattr__(self, "axis", tuple((axis / length).tolist()))
        if self.kind == "continuous":
            object.__setattr__(self, "lower", -math.inf)
            object.__setattr__(self, "upper", math.inf)
        if not self.range[0] <= self.range[1]:
            raise ModelError(f"{what} has lower {self.lower} above upper {self.upper}. Swap them.")
        as_vector(f"{what}: spring and damper", (self.stiffness, self.spring_rest, self.damping), 3)
        for figure, value in (
            ("velocity limit", self.max_velocity),
            ("effort limit", self.max_torque),
            ("damping", self.damping),
        ):
            if value is not None and not value >= 0:
                raise ModelError(f"{what} has {figure} {value}. Give its size, without a sign.")

    @property
    def moves(self) -> bool:
        return self.kind != "fixed"

    @property
    def prismatic(self) -> bool:
        return self.kind == "prismatic"

    @property
    def range(self) -> tuple[float, float]:
        """Lower and upper, infinite where not filled in."""
        return (
            -math.inf if self.lower is None else self.lower,
            math.inf if self.upper is None else self.upper,
        )

    def child_pose(self, position: float) -> Pose:
        """The child's frame in the parent's."""
        if not (self.moves and position):
            return self.origin
        motion = position * np.array(self.axis)
        if self.prismatic:
            return self.origin @ Pose(position=motion)
        return self.origin @ Pose.from_rotation_vector(rotation_vector=motion)


class Description:
    """Links and joints that form one tree, and the `loops` that close it.

    `links` and `joints` map names to them; `joints` is in depth-first order from `root`.
    `gravity` [m/s²] is in the root's axes, and None unless the file gives it, as an MJCF does.
    """

    def __init__(
        self,
        links: Iterable[Link],
        joints: Iterable[Joint],
        name: str = "robot",
        *,
        gravity: tuple[float, float, float] | None = None,
        loops: Iterable[Loop] = (),
    ) -> None:
        self.name, self.gravity, self.loops = name, gravity, tuple(loops)
        self.links: dict[str, Link] = {}
        for link in links:
            if link.name in self.links:
                raise ModelError(f"Link {shown(link.name)} is defined twice. Rename or drop one.")
            if len(self.links) == MAX_LINKS:
                raise ModelError(f"The robot has over {MAX_LINKS} links, the most that are read.")
            self.links[link.name] = link
        if not self.links:
            raise ModelError("The robot has no links.")
        self._joint_to: dict[str, Joint] = {}
        self._joints_from: dict[str, list[Joint]] = {name: [] for name in self.links}
        names = set()
        for joint in joints:
            if joint.name in names:
                raise ModelError(f"Joint {shown(joint.name)} is defined twice. Rename or drop one.")
            names.add(joint.name)
            self._connect(joint)
        roots = [name for name in self.links if name not in self._joint_to]
        if len(roots) > 1:
            raise ModelError(
                f"Links {shown(roots[0])} and {shown(roots[1])} are both the child of no joint. "
                "Join one to the other, with a fixed joint if it does not move."
            )
        self.joints = {joint.name: joint for root in roots for joint in self.joints_below(root)}
        if looped := names - self.joints.keys():
            raise ModelError(
                f"Joint {shown(min(looped))} is on or behind a loop. Links must form a tree."
            )
        self.root = roots[0]
        for loop in self.loops:
            if not self.joints_on(loop):
                raise ModelError(f"No moving joint is on the {loop}. Name other frames.")

    def closed_by(
        self,
        loops: Iterable[Loop] = (),
        driven: Iterable[str] | None = None,
        assembly: Mapping[str, float] | None = None,
    ) -> "Description":
        """This with more `loops`. Of the joints on any loop, only those in `driven` have a drive.

        `assembly` has joints' rough positions in one closed posture, which chooses the branch.
        """
        joints, loops = dict(self.joints), (*self.loops, *loops)
        names, assembly = None if driven is None else [*driven], assembly or {}
        for name in (*(names or ()), *assembly):
            if name not in joints or not joints[name].moves:
                offer = choices(name, [joint.name for joint in joints.values() if joint.moves])
                raise ModelError(f"The robot has no moving joint {shown(name)}. {offer}")
        for name, position in assembly.items():
            (number,) = as_vector(f"assembly of {shown(name)}", [position], 1).tolist()
            joints[name] = replace(joints[name], assembled=number)
        if names is not None:
            for name in {joint.name for loop in loops for joint in self.joints_on(loop)}:
                joints[name] = replace(joints[name], passive=name not in names)
        links, gravity = self.links.values(), self.gravity
        return Description(links, joints.values(), self.name, gravity=gravity, loops=loops)

    def joints_on(self, loop: Loop) -> list[Joint]:
        """The moving joints between its two frames."""
        first, second = self.joints_to(loop.first), self.joints_to(loop.second)
        common = {joint.name for joint in first} & {joint.name for joint in second}
        return [joint for joint in (*first, *second) if joint.moves and joint.name not in common]

    def joints_below(self, link: str) -> list[Joint]:
        """Every joint that `link` carries, depth first."""
        found, waiting = [], self._joints_from[link][::-1]
        while waiting:
            found.append(waiting.pop())
            waiting += self._joints_from[found[-1].child][::-1]
        return found

    def joints_to(self, link: str) -> list[Joint]:
        """The joints from the root to `link`, fixed ones included."""
        if link not in self.links:
            raise ModelError(
                f"The robot has no link {shown(link)}. {choices(link, self.links)}",
                code="unknown_frame",
            )
        path = []
        while link != self.root:
            path.append(self._joint_to[link])
            link = path[-1].parent
        return path[::-1]

    def position_of(self, joint: Joint, given: Mapping[str, float]) -> float:
        """A joint's position: as given, or after the joint that it mimics, or parked.

        A parked joint is at zero, or at the limit nearest to zero.
        """
        leader = self.leader_of(joint)
        if joint.mimic and leader and joint.name not in given:
            return joint.mimic.multiplier * _parked(leader, given) + joint.mimic.offset
        return _parked(joint, given)

    def leader_of(self, joint: Joint) -> Joint | None:
        """The moving joint that this one mimics, if there is one."""
        leader = self.joints.get(joint.mimic.joint) if joint.mimic and joint.moves else None
        return leader if leader and leader.moves and leader is not joint else None

    def link_poses(self, positions: Mapping[str, float]) -> dict[str, Pose]:
        """Every link's pose in the root, from the positions of any joints, by name."""
        poses = {self.root: Pose()}
        for joint in self.joints.values():
            step = joint.child_pose(self.position_of(joint, positions))
            poses[joint.child] = poses[joint.parent] @ step
        return poses

    def _connect(self, joint: Joint) -> None:
        for link in (joint.parent, joint.child):
            if link not in self.links:
                raise ModelError(
                    f"Joint {shown(joint.name)} names link {shown(link)}, which is not defined. "
                    + choices(link, self.links)
                )
        if other := self._joint_to.get(joint.child):
            raise ModelError(
                f"Link {shown(joint.child)} is the child of both {shown(other.name)} and "
                f"{shown(joint.name)}. Links must form a tree: drop one of the two joints."
            )
        self._joint_to[joint.child] = joint
        self._joints_from[joint.parent].append(joint)


def _parked(joint: Joint, given: Mapping[str, float]) -> float:
    lower, upper = joint.range
    return given.get(joint.name, min(max(0.0, lower), upper))
