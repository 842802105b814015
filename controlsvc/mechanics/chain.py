"""The joints that lead to a tool, with all else lumped into their links. It needs no numba."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from controlsvc.errors import ModelError, shown
from controlsvc.mechanics.description import Description, Joint, Link
from controlsvc.mechanics.mjcf import CROOKED_TIE
from controlsvc.mechanics.records import BASE
from controlsvc.pose import Pose

_GRIPPER_JOINT = re.compile("finger|grip|jaw|thumb|knuckle", re.IGNORECASE)
_TOOL_NAMES = ("tcp", "tool", "end_?effector|eef?", "flange")  # the likeliest first
_TOOL_SITES = ("pinch", "grasp", "grip", "attach")
_PASSIVE_FRICTION = "friction or damping, which is left out of a joint without a drive"
# Exporters round tensors, so a moment is wrong only beyond this share of the largest, and a floor.
_MOMENT_TOLERANCE, _MOMENT_FLOOR = 1e-3, 1e-7


class Chain:
    """The moving joints from the root to `tool`, and on to any `branches`, which make it a tree.

    Attributes:
        tool: the link named, or else `default_tool`.
        members: the moving joints, parents first: the tool's, then those that each branch adds.
            Those of any loop that they are on count as the tool's.
        joints: the members that have a drive. Without loops and mimics, all do.
        loops, followers: what closes the chain: pairs of frames, and members that mimic another.
        parents: for each member, the index of the one before it, or BASE.
        frames: for every link's name, the index of the member that carries it (or BASE) and its
            pose in that joint's child link (or in the root). Joints off the chain are parked.
        bodies: for each member, all that it carries rigidly, as one link in its child's frame.
        warnings: sentences on what looks like a placeholder or an impossible body.
    """

    def __init__(
        self, description: Description, tool: str | None = None, branches: Iterable[str] = ()
    ) -> None:
        self.description = description
        self.tool = default_tool(description) if tool is None else tool
        self.branches = tuple(branches)
        paths = [_members_for(description, tip) for tip in (self.tool, *self.branches)]
        self.members = tuple({joint.name: joint for path in paths for joint in path}.values())
        index = {joint.name: i for i, joint in enumerate(self.members)}
        on_loops = {loop: description.joints_on(loop) for loop in description.loops}
        self.loops = tuple(loop for loop, joints in on_loops.items() if joints[0].name in index)
        self.followers = tuple(_followers(description, self.members))
        passive = {joint.name for loop in self.loops for joint in on_loops[loop] if joint.passive}
        passive.update(joint.name for joint in self.followers)
        self.joints = tuple(joint for joint in self.members if joint.name not in passive)
        if self.loops and not self.joints:
            raise ModelError(
                f"No joint on the {self.loops[0]} has a drive. Say which are driven: "
                "in a robot file, give each a [joints.NAME] table.",
                code="too_few_drives",
            )
        if not self.joints:
            raise ModelError(
                f"No moving joint leads to link {shown(self.tool)}. Name a tool further out."
            )
        for joint in self.members:
            harmless = "" if joint in self.followers else CROOKED_TIE
            if joint.mjcf and joint.mjcf.refusal not in ("", harmless):
                fact = f"Joint {shown(joint.name)} leads to {shown(self.tool)}"
                raise ModelError(f"{fact}, but cannot be controlled. {joint.mjcf.refusal}")
        self.frames = {description.root: (BASE, Pose())}
        for joint in description.joints.values():
            if joint.name in index:
                self.frames[joint.child] = index[joint.name], Pose()
            else:
                carrier, pose = self.frames[joint.parent]
                step = joint.child_pose(description.position_of(joint, {}))
                self.frames[joint.child] = carrier, pose @ step
        self.parents = tuple(self.frames[joint.parent][0] for joint in self.members)
        parts: dict[int, list[tuple[Link, Pose]]] = {}
        for name, (carrier, pose) in self.frames.items():
            parts.setdefault(carrier, []).append((description.links[name], pose))
        self.bodies = tuple(merged(joint.child, parts[i]) for i, joint in enumerate(self.members))
        self.warnings = (
            *self._check_mimics(),
            *self._check_bodies(),
            *self._placeholders(),
            *self._left_out(),
        )

    @property
    def is_closed(self) -> bool:
        return bool(self.loops or self.followers)

    def first_leader(self, joint: Joint) -> tuple[Joint, float]:
        """The member that `joint` follows in the end, which may be itself, and the ratio to it."""
        ratio = 1.0
        for _ in self.followers:  # which may go round in a ring
            if joint in self.followers and joint.mimic:
                ratio *= joint.mimic.multiplier
                joint = self.description.joints[joint.mimic.joint]
        return joint, ratio

    def _check_mimics(self) -> Iterator[str]:
        names = {joint.name for joint in self.members}
        for joint in self.description.joints.values():
            if not (leader := self.description.leader_of(joint)):
                continue
            fact = f"Joint {shown(joint.name)} mimics {shown(leader.name)}"
            if joint.name in names and leader.name not in names:
                yield f"{fact}, but is treated as a joint with a drive of its own."
            elif leader.name in names and joint.name not in names:
                yield f"{fact}, but is treated as fixed, as it does not lead to the tool."

    def _check_bodies(self) -> Iterator[str]:
        if not any(body.mass or body.inertia.any() for body in self.bodies):
            raise ModelError(
                f"No link from {shown(self.bodies[0].name)} to {shown(self.tool)} has a mass. "
                "Torque control needs an <inertial> in each link that moves."
            )
        for body in self.bodies:
            least, middle, most = np.linalg.eigvalsh(body.inertia)
            slack = _MOMENT_TOLERANCE * abs(most) + _MOMENT_FLOOR
            fact = (
                f"Link {shown(body.name)}, with what is fixed to it, has principal moments "
                f"{least:.3g}, {middle:.3g} and {most:.3g} kg m²"
            )
            if least < -slack:
                raise ModelError(f"{fact}. None can be negative: correct its <inertia>.")
            if least + middle < most - slack:
                yield f"{fact}. No real body has one above the sum of the others."

    def _left_out(self) -> Iterator[str]:
        names: dict[str, list[str]] = {}
        for joint in self.members:
            if (mjcf := joint.mjcf) and mjcf.warning:
                names.setdefault(mjcf.warning, []).append(joint.name)
            if mjcf and (mjcf.coulomb or mjcf.viscous) and joint not in self.joints:
                names.setdefault(_PASSIVE_FRICTION, []).append(joint.name)
        for warning, joints in names.items():
            yield f"The MJCF gives {shown(joints, 200)} {warning}."

    def _placeholders(self) -> Iterator[str]:
        links = [self.description.links[joint.child] for joint in self.joints]
        if unit := [link.name for link in links if np.allclose(link.inertia, np.eye(3))]:
            yield f"The inertia of {shown(unit)} is 1 kg m², which looks like a placeholder."
        if len(links) < 4 or self.loops:  # so few can well be alike, and so can legs
            return
        if len({link.mass for link in links}) == 1 and links[0].mass:
            yield f"Every link has mass {links[0].mass:g} kg, which looks like a placeholder."
        efforts = {joint.max_torque for joint in self.joints}
        if len(efforts) == 1 and (effort := efforts.pop()) and np.log10(effort) % 1 == 0:
            yield f"Every joint has effort {effort:g}, which looks like a placeholder."


def default_tool(description: Description) -> str:
    """The frame at the end of the robot's one arm, short of any fingers; or ModelError."""
    moving = [joint for joint in description.joints.values() if joint.moves]
    if not moving:
        raise ModelError("The robot has no moving joint.")
    fingers = finger_joints(description)
    paths = [_moving_joints(description, joint.child) for joint in moving]
    paths = [path for path in paths if not any(joint.name in fingers for joint in path)] or paths
    depth = max(map(len, paths))
    longest = [path for path in paths if len(path) == depth]
    shared = [joints[0] for joints in zip(*longest, strict=True) if joints[0] is joints[-1]]
    forked = 2 * len(shared) <= depth
    last = longest[0][-1] if forked else shared[-1]
    members = _members_for(description, last.child)
    if forked and not all(path[-1] in members for path in longest):
        raise ModelError(
            f"The robot has several arms, which end at {shown([p[-1].child for p in longest], 200)}"
            ". Name the tool frame, or give `controlsvc init` a --tool for each arm.",
            code="unknown_frame",
        )
    # In a closed chain, the deepest link may be a mere rod.
    closed = len(members) > len(_moving_joints(description, last.child))
    tools = [tool_on(description, joint.child) for joint in (last, *members * closed)]
    return _named_as_tool(description, tools[::-1]) or tools[0]


def finger_joints(description: Description) -> set[str]:
    """The moving joints that are named like a gripper's, or that mimic one beside them."""
    moving = [joint for joint in description.joints.values() if joint.moves]
    fingers = {joint.name for joint in moving if _GRIPPER_JOINT.search(joint.name)}
    of_the_arm = set()  # leaders of a linkage that has more of the arm beyond it
    for joint in moving:
        if leader := description.leader_of(joint):
            if not _carries(description, leader, joint):
                fingers |= {joint.name, leader.name}
            elif any(j.moves and not j.mimic for j in description.joints_below(joint.child)):
                of_the_arm.add(leader.name)
    return fingers - {name for name in of_the_arm if not _GRIPPER_JOINT.search(name)}


def tool_on(description: Description, last: str) -> str:
    """The likeliest tool among the frames fixed to link `last`."""
    rigid, parents = [last], set()
    closing = {frame for loop in description.loops for frame in (loop.first, loop.second)}
    for joint in description.joints_below(last):
        if not joint.moves and joint.parent in rigid:
            rigid.append(joint.child)
            # A frame that is there only to close a loop is no end of the arm.
            only_closes = joint.child in closing and not (joint.mjcf and joint.mjcf.site)
            parents.add(joint.child if only_closes else joint.parent)
    ends = [name for name in rigid if name not in parents]
    return _named_as_tool(description, rigid) or (ends[0] if len(ends) == 1 else last)


def _named_as_tool(description: Description, names: list[str]) -> str | None:
    """Among equals, the last."""
    for pattern in _TOOL_NAMES:
        for name in reversed(names):
            if re.search(f"(?<![a-z])({pattern})(?![a-z])", name.lower()):
                return name
    sites = {joint.child for joint in description.joints.values() if joint.mjcf and joint.mjcf.site}
    for word in _TOOL_SITES:
        for name in reversed(names):
            if name in sites and word in name.lower():
                return name
    return None


def _moving_joints(description: Description, link: str) -> list[Joint]:
    return [joint for joint in description.joints_to(link) if joint.moves]


def _members_for(description: Description, tip: str) -> list[Joint]:
    """The joints that lead to `tip`, and those that loops and mimics move with them."""
    path = _moving_joints(description, tip)
    names, count = {joint.name for joint in path}, 0
    closed = any(_followers(description, path))
    while len(names) > count:
        count, ends = len(names), list[str]()
        for loop in description.loops:
            if any(joint.name in names for joint in description.joints_on(loop)):
                closed, ends = True, [*ends, loop.first, loop.second]
        for joint in description.joints.values() if closed else ():
            if (leader := description.leader_of(joint)) and names & {joint.name, leader.name}:
                ends += joint.child, leader.child
        names.update(joint.name for end in ends for joint in _moving_joints(description, end))
    return [joint for joint in description.joints.values() if joint.name in names]


def _followers(description: Description, joints: Sequence[Joint]) -> Iterator[Joint]:
    names = {joint.name for joint in joints}
    for joint in joints:
        if (leader := description.leader_of(joint)) and leader.name in names:
            yield joint


def _carries(description: Description, inner: Joint, outer: Joint) -> bool:
    return any(joint is inner for joint in description.joints_to(outer.child))


def merged(name: str, parts: list[tuple[Link, Pose]]) -> Link:
    """Links as one rigid body, in the frame that their poses are given in."""
    masses = np.array([link.mass for link, _ in parts])
    centers = np.array([pose.position + pose.rotation @ link.center for link, pose in parts])
    mass = float(masses.sum())
    center = masses @ centers / mass if mass else np.zeros(3)
    spread = (centers - center).T * masses @ (centers - center)
    inertia = np.trace(spread) * np.eye(3) - spread
    for link, pose in parts:
        inertia += pose.rotation @ link.inertia @ pose.rotation.T
    return Link(name, mass=mass, center=center, inertia=(inertia + inertia.T) / 2)
