"""Writes a tree's part of the tick's record."""

import numpy as np
from numpy.typing import NDArray

from controlsvc.collision.survey import Lookout
from controlsvc.control.added import FIRST_ADDED, AddedTasks
from controlsvc.control.algebra import Placement, placement
from controlsvc.control.barriers.table import is_touched
from controlsvc.control.dynamics import try_posture
from controlsvc.control.group import Activity, GroupControl, Source
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.link.tick import GroupRecord, Tick
from controlsvc.mechanics.kinematics import frame_pose
from controlsvc.mechanics.spatial import load6, store6
from controlsvc.mechanics.vectors import (
    Matrix,
    Vector,
    load,
    load_matrix,
    matrix_to_quaternion,
    store,
)
from controlsvc.names import JOINT_LIMITS, Limit
from controlsvc.pose import Array
from controlsvc.runtime.gate import Gate

_OF_JOINTS = sum(1 << limit for limit in JOINT_LIMITS)


@kernel
def record_motion(record: Tick, tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task]) -> None:
    """Clients get the encoders' own positions, so that the filter cannot flatter the tracking."""
    dynamics, observer, readings = tree.dynamics, tree.observer, tree.readings
    first, bodies = dynamics.first, dynamics.bodies[: dynamics.members]
    for i in range(dynamics.count):
        heard = observer.present[i] and readings.heard[i]
        record.q[first + i] = dynamics.q[i] + (readings.q[i] - observer.q[i] if heard else 0.0)
        record.qd[first + i] = dynamics.qd[i]
        record.external_torque[first + i] = observer.external[i]
        record.q_asked[first + i] = record.q_reference[first + i] = tree.joint_reference.q[i]
    try_posture(dynamics, record.q[first:], bodies)
    for g in range(len(groups)):
        group, task, out = groups[g], tasks[g], record.groups[tree.first_group + g]
        _record_frame(out, group, task, frame_pose(bodies, task.frame), record.time)
        _record_asked(record, tree, group, tree.first_group + g)
        out.law = group.law
        store6(out.external_wrench, load6(task.external))
        store(out.free_axis, load(task.free_axis))
        out.payload_mass = group.payload.carried.mass
        store(out.payload_center, load(group.payload.carried.center))


@kernel
def record_pairs(record: Tick, tree: Tree, groups: Rows[GroupControl], lookout: Lookout) -> None:
    """Give each group the pairs that its joints keep apart."""
    first, clearance = tree.dynamics.first, Limit.CLEARANCE.value
    for g in range(len(groups)):
        pairs, count, spans = record.groups[tree.first_group + g].kept_apart, 0, groups[g].spans
        pairs[:] = -1
        for gap in lookout.approaches[: lookout.count]:
            own = spans[gap.link - first] or (gap.other_link >= 0 and spans[gap.other_link - first])
            new = own and count < len(pairs) and gap.entry >= 0
            for k in range(count):
                new &= pairs[k, 0] != gap.parts[0] or pairs[k, 1] != gap.parts[1]
            if new and is_touched(tree.barriers, gap.entry):
                pairs[count, 0], pairs[count, 1], count = gap.parts[0], gap.parts[1], count + 1
        bit = 1 << (tree.first_group + g)
        record.limits[clearance] = record.limits[clearance] & ~bit | (bit if count else 0)


@kernel
def record_limits(
    record: Tick, tree: Tree, groups: Rows[GroupControl], gate: Gate, warm: int
) -> None:
    """Add the limits that act outside the barriers' table, and give each group its own."""
    active, first = record.limits, tree.dynamics.first
    active[Limit.TORQUE.value] |= gate.at_torque << first
    active[Limit.TORQUE_RATE.value] |= gate.at_rate << first
    active[Limit.OVERLOAD.value] |= warm << first
    for g in range(len(groups)):
        group, bit, joints = groups[g], 1 << (tree.first_group + g), 0
        _note_own_limits(active, group, bit, record.time)
        active[Limit.POSITION.value] |= group.beyond_ends << first
        active[Limit.SLOW_LOOP.value] |= bit * (tree.pace.weight < 1.0) * record.command.power[0]
        active[Limit.RINGING.value] |= bit * tree.calming.rang
        active[Limit.PAYLOAD.value] |= bit * group.payload.doubted
        for i in range(tree.dynamics.count):
            joints |= group.spans[i] << (first + i)
        own = record.groups[tree.first_group + g].limits
        for limit in range(len(active)):
            own[limit] = active[limit] & (joints if _OF_JOINTS >> limit & 1 else bit)


@kernel
def record_added(
    record: Tick, added: AddedTasks, controls: Rows[GroupControl], tasks: Rows[Task]
) -> None:
    """After the groups. An added task has their limits beside its own."""
    for k in added.order[: added.count]:
        out, each, control = record.added[k], added.each[k], controls[FIRST_ADDED + k]
        task, first, second = tasks[FIRST_ADDED + k], each.groups[0], each.groups[1]
        _record_frame(out.frame, control, task, placement(task), record.time)
        out.hold, out.width, out.squeeze = each.grasp.hold, each.grasp.width, each.grasp.felt
        limits = out.frame.limits
        for i in range(len(limits)):
            limits[i] = record.groups[first].limits[i] | record.groups[second].limits[i]
        _note_own_limits(limits, control, 1 << first, record.time)


@kernel
def _record_asked(record: Tick, tree: Tree, group: GroupControl, index: int) -> None:
    """A coupling writes what its leader asks of the tool, since the target has forgotten that."""
    out, joints = record.groups[index], group.activity == Activity.JOINT
    follows = joints and group.source == Source.COUPLED
    if follows or (joints and group.source == Source.STREAM):
        for i in range(tree.dynamics.count):
            if group.owns[i]:
                record.q_asked[tree.dynamics.first + i] = tree.joint_target.q[i]
    if not follows:
        store_pose(out.asked_pose, load(group.target.position), load_matrix(group.target.rotation))
    out.asked_width = group.gripper[0] if group.gripper[1] else record.sample.grippers[index, 0]


@kernel
def _record_frame(
    out: GroupRecord, control: GroupControl, task: Task, pose: Placement, time: float
) -> None:
    reference = control.reference
    reference.time = control.target.time = time
    store_pose(out.pose, pose[0], pose[1])
    store_pose(out.reference_pose, load(reference.position), load_matrix(reference.rotation))
    store6(out.twist, load6(task.twist))
    store6(out.reference_twist, load6(reference.twist))


@kernel
def _note_own_limits(
    active: NDArray[np.uint32], control: GroupControl, bit: int, time: float
) -> None:
    active[Limit.CONTACT_FORCE.value] |= bit * (control.push_share < 1.0)
    active[Limit.REACH.value] |= bit * control.out_of_reach
    active[Limit.TOO_FAST.value] |= bit * (time < control.too_fast_until)
    for i in range(control.walls.count):
        wall = control.walls.each[i]
        active[Limit.TABLE.value if wall.table else Limit.WORKSPACE.value] |= bit * wall.touched


@kernel
def store_pose(out: Array, position: Vector, rotation: Matrix) -> None:
    store(out, position)
    out[3], out[4], out[5], out[6] = matrix_to_quaternion(rotation)
