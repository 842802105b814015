"""Groups as branches of one URDF, which may share the joints nearest to its root."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import asdict, replace

from controlsvc import defaults
from controlsvc.config.checking import FileProblems, Problem, check_table, file_error
from controlsvc.config.corrections import corrected
from controlsvc.config.groups import Branch, Values, only, overlaid, placed, ungripped, without
from controlsvc.config.schema import GROUP_TABLES, Group, Joint, Robot, RobotFile
from controlsvc.config.table import MAX_GROUPS, MAX_JOINTS
from controlsvc.errors import shown
from controlsvc.loading import from_mjcf, problems
from controlsvc.loading.arm import as_declared, filled_control, filled_joint
from controlsvc.loading.inputs import with_inputs
from controlsvc.loading.loops import assembled_at_home, check_closed
from controlsvc.loading.problems import refuse
from controlsvc.loading.sensors import with_sensors
from controlsvc.mechanics import Description, read_urdf
from controlsvc.mechanics.chain import Chain
from controlsvc.text import choices


@dataclasses.dataclass(frozen=True)
class _Arm:
    """A branch, seen as a robot of one arm."""

    name: str
    branch: Branch
    settings: RobotFile
    chain: Chain
    indices: tuple[int, ...]  # of its joints, among the robot's
    shared: int  # how many of the first ones are another group's too

    @property
    def own(self) -> list[int]:
        return list(self.indices[self.shared :])

    def own_chain(self, home: Mapping[int, float]) -> Chain:
        """With the shared joints fixed at `home`. Defaults must not count on them: others may."""
        description, joints = self.chain.description, dict(self.chain.description.joints)
        for index, joint in zip(self.indices[: self.shared], self.chain.joints, strict=False):
            origin = joint.child_pose(home[index])
            joints[joint.name] = dataclasses.replace(joint, kind="fixed", origin=origin)
        links, loops = description.links.values(), self.chain.loops
        return Chain(Description(links, joints.values(), loops=loops), self.chain.tool)


def resolve_branches(values: Values, source: str, urdf: bytes, *, braked: bool) -> Robot:
    """The robot whose groups all name a tool in `urdf`. Unless `braked`, each needs a `rest`."""
    # What the top level's tables lack, the groups may give.
    top = without(values, *GROUP_TABLES) | only(values, "control")
    settings = check_table(source, "", top, RobotFile)
    branches = {name: _branch(source, name, values) for name in settings.groups}
    description = read_urdf(urdf)
    refuse(source, problems.name_problems(settings, description))
    refuse(source, _tool_problems(branches, description))
    tools = [branch.tool for branch in branches.values()]
    tree = Chain(as_declared(description, settings), tools[0], tools[1:])
    refuse(source, problems.count_problems(settings, tree), problems.gravity_problems(settings))
    if tree.is_closed:
        check_closed(tree)
    joints = [filled_joint(settings, tree, index) for index in range(len(tree.joints))]
    refuse(source, problems.limit_problems(settings, joints))
    arms = [_arm(name, branches, settings, tree) for name in branches]
    for arm in arms:
        found = _arm_problems(arm, joints, braked or settings.rest is not None)
        refuse(source, (placed(problem, arm.name, values) for problem in found))
    warnings = [warning for arm in arms for warning in arm.chain.warnings]
    joints = _posed(source, settings, arms, joints, warnings)
    # A linkage may have lowered its own margin, and others' do not bind it.
    margin = min(arm.settings.limits.singularity_margin_rad for arm in arms)
    settings = assembled_at_home(settings, tree, joints, margin, source)
    groups = tuple(_group(arm, joints, warnings) for arm in arms)
    settings = replace(
        from_mjcf.with_drive_figures(settings, joints),
        tool=groups[0].tool,
        tool_offset=groups[0].tool_offset,
        home=tuple(joint.home for joint in joints),
        rest=tuple(joint.rest for joint in joints),
    )
    robot = Robot(
        settings=settings,
        source=source,
        urdf=urdf,
        joints=tuple(joints),
        named_groups=groups,
        warnings=tuple(dict.fromkeys(warnings)),
    )
    return with_inputs(with_sensors(robot, tree.description))


def too_many_joints(group: str, count: int) -> Problem:
    remedy = (
        f"With this group there are {count} joints, and at most {MAX_JOINTS} can be controlled. "
        "Leave a group out, or name a nearer tool."
    )
    return Problem(f"groups.{group}", {}, remedy)


def _branch(source: str, name: str, values: Values) -> Branch:
    table = overlaid(only(values, "variant", *GROUP_TABLES), values["groups"][name])
    try:
        return check_table(source, "", ungripped(table), Branch)
    except FileProblems as error:
        raise file_error(source, *(placed(p, name, values) for p in error.problems)) from None


def _tool_problems(branches: Mapping[str, Branch], description: Description) -> Iterator[Problem]:
    paths: dict[str, list[str]] = {}
    users: Counter[str] = Counter()
    for name, branch in branches.items():
        if branch.tool not in description.links:
            remedy = f"The URDF has no such link. {choices(branch.tool, description.links)}"
            yield Problem(f"groups.{name}.tool", branch.tool, remedy)
            continue
        paths[name] = [joint.name for joint in description.joints_to(branch.tool) if joint.moves]
        users.update(paths[name])
        if len(users) > MAX_JOINTS:
            yield too_many_joints(name, len(users))
            return
    if len(branches) > MAX_GROUPS:
        remedy = f"There are {len(branches)} groups, and at most {MAX_GROUPS} can be controlled."
        yield Problem("groups", {}, f"{remedy} Leave some out.")
        return
    roots = {name: path[0] for name, path in paths.items() if path}
    for (before, left), (name, root) in pairwise(roots.items()):
        first = next(other for other in roots if roots[other] == root)
        if root != left and first != name:
            remedy = f"It shares joints with {first}. List them together, without {before} between."
            yield Problem(f"groups.{name}", {}, remedy)
    for name, path in paths.items():
        if not path:
            remedy = "No moving joint leads to this link. Name a tool further out."
            yield Problem(f"groups.{name}.tool", branches[name].tool, remedy)
        elif users[path[-1]] > 1:
            other = next(other for other in paths if other != name and path[-1] in paths[other])
            remedy = (
                f"Every joint that leads to it is in group {other} too, and a group needs one of "
                "its own. Name a tool on another branch, or remove the group."
            )
            yield Problem(f"groups.{name}.tool", branches[name].tool, remedy)


def _arm(name: str, branches: Mapping[str, Branch], settings: RobotFile, tree: Chain) -> _Arm:
    branch, others = branches[name], without(branches, name).values()
    taken = {joint.name for other in others for joint in tree.description.joints_to(other.tool)}
    chain, order = Chain(tree.description, branch.tool), [joint.name for joint in tree.joints]
    indices = tuple(order.index(joint.name) for joint in chain.joints)
    friction = settings.control.unknown_friction
    own = settings.groups[name].get("control", {})
    if isinstance(friction, tuple) and "unknown_friction" not in own:
        control = replace(branch.control, unknown_friction=tuple(friction[i] for i in indices))
        branch = replace(branch, control=control)
    settings = replace(settings, **without(asdict(branch), "base"))
    shared = sum(joint.name in taken for joint in chain.joints)
    return _Arm(name, branch, settings, chain, indices, shared)


def _arm_problems(arm: _Arm, joints: Sequence[Joint], can_rest: bool) -> Iterator[Problem]:
    settings, path = arm.settings, [joints[i] for i in arm.indices]
    lists = {"home": settings.home, "rest": settings.rest}
    friction = {"control.unknown_friction": settings.control.unknown_friction}
    miscounted = list(problems.length_problems(lists | friction, [joint.name for joint in path]))
    yield from miscounted or problems.limit_problems(settings, path)
    yield from problems.variant_problems(settings.variant)
    yield from problems.control_problems(settings.control, len(path), settings.rate_hz)
    if not can_rest:
        yield from problems.rest_problems(settings)


def _posed(
    source: str,
    settings: RobotFile,
    arms: Sequence[_Arm],
    joints: Sequence[Joint],
    warnings: list[str],
) -> list[Joint]:
    """`joints` with their home and rest positions."""
    home, rest = (_given(source, pose, settings, arms, joints) for pose in ("home", "rest"))
    rest = home | rest
    ranges = np.array([(joint.lower, joint.upper) for joint in joints])
    for arm in arms:
        homeless = [index for index in arm.indices if index not in home]
        if keyframe := from_mjcf.keyframe_home(arm.chain, [joints[i] for i in homeless], warnings):
            home |= dict(zip(homeless, keyframe, strict=True))
    for arm in arms:
        for index in arm.indices[: arm.shared]:  # what suits one arm would turn the others away
            home.setdefault(index, defaults.neutral_position(*ranges[index]))
        if arm.own[0] not in home:
            posture = defaults.roomy_posture(arm.own_chain(home), ranges[arm.own], arm.settings)
            home |= dict(zip(arm.own, posture, strict=True))
    for index, joint in enumerate(joints):
        if index not in rest and joint.drive and joint.drive.homing == "rest":
            remedy = f"Give it: the drive of {shown(joint.name)} is homed at that pose."
            raise file_error(source, Problem("rest", None, remedy))
    return [replace(j, home=home[i], rest=rest.get(i, home[i])) for i, j in enumerate(joints)]


def _given(
    source: str, pose: str, settings: RobotFile, arms: Sequence[_Arm], joints: Sequence[Joint]
) -> dict[int, float]:
    """The positions that the file gives for `pose`, by joint: a group's, or else the robot's."""
    given: dict[int, tuple[float, str]] = {}
    for arm in arms:
        for place, value in enumerate(getattr(arm.branch, pose) or ()):
            first, other = given.setdefault(arm.indices[place], (value, arm.name))
            if value != first:
                remedy = (
                    f"Group {other} shares {shown(joints[arm.indices[place]].name)}, "
                    f"and gives {first:.10g}. Give both the same."
                )
                raise file_error(
                    source, Problem(f"groups.{arm.name}.{pose}[{place}]", value, remedy)
                )
    whole = dict(enumerate(getattr(settings, pose) or ()))
    return whole | {index: value for index, (value, _) in given.items()}


def _group(arm: _Arm, joints: Sequence[Joint], warnings: list[str]) -> Group:
    found: list[str] = []
    settings = corrected(arm.settings, found)
    warnings += (f"Group {arm.name}: {warning}" for warning in found)
    chain = arm.own_chain({index: joint.home for index, joint in enumerate(joints)})
    control = filled_control(settings, chain, [joints[i] for i in arm.own])
    tables = only(asdict(replace(settings, control=control)), "tool", "variant", *GROUP_TABLES)
    return Group(name=arm.name, joints=arm.indices, base=arm.branch.base, **tables)
