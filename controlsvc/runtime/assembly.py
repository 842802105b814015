"""Builds the core of a robot, and the views of it that Python works with."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from controlsvc.collision.building import build_geometry
from controlsvc.config.schema import Group, Payload, Robot
from controlsvc.control.gear_rules import add_motors, tune_calming, tune_gears
from controlsvc.control.group import GroupControl
from controlsvc.control.task import Task
from controlsvc.control.task_axes import TaskAxes
from controlsvc.control.tree import Tree
from controlsvc.control.tuning_rules import (
    tune_joint_space,
    tune_joints,
    tune_linkage,
    tune_tool,
    tune_tool_space,
)
from controlsvc.control.walls import set_up_walls
from controlsvc.driver import DriverInfo
from controlsvc.layout import JOINTS
from controlsvc.link.tick import GroupRecord, sizes_of
from controlsvc.mechanics.closed_chain import ClosedChain
from controlsvc.mechanics.linkage import LOOPS
from controlsvc.mechanics.model import Model
from controlsvc.mechanics.records import BASE, FrameRecord
from controlsvc.names import AXES, Law
from controlsvc.pose import Array
from controlsvc.robot import build_model
from controlsvc.runtime.core import Core


@dataclass(frozen=True)
class GroupView:
    """One group's parts of the core. Joint arrays are cut to its tree, whose index is `in_tree`."""

    index: int
    settings: Group
    in_tree: int
    joints: list[int]  # its own, of the tree's
    members: list[int]  # likewise of the tree's links, which a closed chain has more of
    core: Core
    tree: Tree
    control: GroupControl
    task: Task
    record: GroupRecord
    axes: TaskAxes
    links: dict[str, FrameRecord]  # that its joints move


@dataclass(frozen=True)
class Assembly:
    robot: Robot
    core: Core
    trees: list[Tree]
    groups: list[GroupView]
    ends: Array  # (2, n): the position limits of the robot's joints
    home_masses: list[Array]  # each tree's H at home


def assemble(robot: Robot, drives: DriverInfo) -> Assembly:
    """The core of a disabled robot at home. It has no payload until `change_model`."""
    core, model = Core(sizes=sizes_of(robot)), build_model(robot)
    bare, home = _bare_model(robot), robot.per_joint("home")
    ends = np.array([robot.per_joint("lower"), robot.per_joint("upper")])
    built = Assembly(robot, core, [], [], ends, [])
    for number, (indices, joints) in enumerate(_trees_of(robot)):
        groups, count = [robot.groups[index] for index in indices], joints.stop - joints.start
        tree = core.trees[number].cut({JOINTS: count})
        tree.first_group, tree.end_group = indices.start, indices.stop
        dynamics, members = tree.dynamics, bare.members_moved_by(range(joints.start, joints.stop))
        dynamics.first, dynamics.count, dynamics.members = joints.start, count, len(members)
        dynamics.links[: len(members)] = bare.link_records(members)  # type: ignore[index]
        dynamics.linkage.driven[:count] = range(count)
        if isinstance(bare, ClosedChain) and len(members) > count:
            LOOPS.provide()
            dynamics.linkage, dynamics.closure = bare.linkage_records(members)
            dynamics.trial = dynamics.closure
            tune_linkage(tree.linkage_limits, groups, [bare.members[i] for i in members])
        dynamics.q = tree.observer.q = home[joints]
        mass = model.mass_matrix(home)[joints, joints]
        tune_joints(tree.tuning, robot, groups, joints, mass, drives)
        add_motors(tree, robot, joints)
        tune_gears(tree, robot, joints)
        tune_calming(tree, joints, mass, drives)
        tree.barriers.joints, tree.firm_until = count, -np.inf
        tree.pace.interval, tree.readings.measured_at[:] = tree.tuning.period, -np.inf
        core.gates[number].not_finite = -1
        built.trees.append(tree)
        built.home_masses.append(mass)
        names = [bare.members[i].name for i in members]
        built.groups.extend(_add_group(built, index, names) for index in indices)
    build_geometry(core.geometry, robot, model)
    for item in core.geometry.items[: core.geometry.first_table]:
        item.tree = sum(tree.dynamics.first <= item.link for tree in built.trees) - 1
    core.record.clearance.distance = np.inf
    core.tree_count, core.gravity[:] = len(built.trees), robot.settings.gravity
    core.timing.max_stall = min(group.limits.max_stall_s for group in robot.groups)
    core.record.fault.joint = core.record.fault.group = -1
    return built


def _bare_model(robot: Robot) -> Model:
    groups = tuple(replace(group, payload=Payload()) for group in robot.named_groups)
    settings = replace(robot.settings, payload=Payload())
    return build_model(replace(robot, settings=settings, named_groups=groups))


def _trees_of(robot: Robot) -> Iterator[tuple[range, slice]]:
    """Each run of groups that shares no joint with a later one, and its joints."""
    if robot.coordinates:  # which carry all
        yield range(len(robot.groups)), slice(0, len(robot.joints))
        return
    first_group = first_joint = end_joint = 0
    for index, group in enumerate(robot.groups):
        end_joint = max(end_joint, group.joints[-1] + 1)
        if all(later.joints[0] >= end_joint for later in robot.groups[index + 1 :]):
            yield range(first_group, index + 1), slice(first_joint, end_joint)
            first_group, first_joint = index + 1, end_joint


def _add_group(built: Assembly, index: int, in_order: list[str]) -> GroupView:
    """`in_order` names its tree's members."""
    robot, core, tree, group = built.robot, built.core, built.trees[-1], built.robot.groups[index]
    first, sizes, arm = tree.dynamics.first, {JOINTS: tree.dynamics.count}, robot.alone(group)
    model, joints = build_model(arm), [joint - first for joint in group.joints]
    others = {joint for other in robot.groups if other != group for joint in other.joints}
    axes = TaskAxes(arm, model, shared=len(others & {*group.joints}))
    control, task = core.groups[index].cut(sizes), core.tasks[index].cut(sizes)
    record, offset = core.record.groups[index], group.tool_offset.pose

    members = [in_order.index(joint.name) for joint in model.members]
    links = dict(_moving_links(model, members))
    task.frame = FrameRecord(np.array([model.frame_record()]))
    task.frame.link, task.count = links[group.tool].link, tree.dynamics.count
    axes.choose(task, np.isin(AXES, group.control.axes or AXES).astype(np.float64), offset)
    record.tool_offset[:] = *offset.position, *offset.quat_xyzw

    control.spans[joints], control.press.touched_at[:] = True, np.inf
    control.law = Law[group.control.law.upper()]
    tune_tool(control.tuning, arm, model)
    tune_tool_space(control.tool_space, control.tuning)
    tune_joint_space(control.joint_space, tree.tuning)
    set_up_walls(control.walls, group.limits, group.base.pose)
    control.walls.gain = 0.5 * tree.tuning.barrier_gain
    control.walls.braking = 0.6 * group.limits.tool_acceleration_m_s2

    payload = control.payload
    payload.bare_link, payload.flange = tree.dynamics.links[task.frame.link], links[group.tool]
    for mass in payload.declared, payload.fitted, payload.carried:
        mass.mass, mass.center[:] = group.payload.mass_kg, group.payload.center_m
    if gripper := group.gripper:
        gate = core.gripper_gates[index]
        gate.narrowest, gate.widest = gripper.min_width_m, gripper.max_width_m
        gate.max_force = gripper.max_force_n
    place = index, group, len(built.trees) - 1, joints, members
    return GroupView(*place, core, tree, control, task, record, axes, links)


def _moving_links(model: Model, members: list[int]) -> Iterator[tuple[str, FrameRecord]]:
    """Those of a group's `model`, as frames of the tree in which it has `members`."""
    for name in model.frame_names:
        frame = FrameRecord(np.array([model.frame_record(name)]))
        if frame.link != BASE:
            frame.link = members[frame.link]
            yield name, frame
