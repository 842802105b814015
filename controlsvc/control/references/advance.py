"""A group's references: the one in use moves on, and the other space's follows it."""

from controlsvc.control.algebra import (
    clamp6,
    displaced,
    displacement,
    placement,
    sub6,
    times6,
    to_task,
)
from controlsvc.control.barriers.contact import spring_reach
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.group import Activity, GroupControl, Source
from controlsvc.control.laws.press import PRESS_ENDS_AFTER, free_force_axes
from controlsvc.control.references.follower import TARGET_BRAKING, follow, is_worth_finishing
from controlsvc.control.references.joint_stream import advance_joint_stream
from controlsvc.control.references.knots import motion_from_knot
from controlsvc.control.references.motion import (
    JointMotion,
    brake,
    brake_joints,
    copy_motion,
    extrapolate,
    set_motion,
)
from controlsvc.control.references.moves import line_target
from controlsvc.control.references.stream import stream_target
from controlsvc.control.task import Task, add_joint_motion, on_task_axes
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import extent
from controlsvc.control.walls import inside_walls
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.spatial import ZERO6, Spatial, load6, store6
from controlsvc.mechanics.vectors import load, store
from controlsvc.pose import Array

_AT_REST = 0.001  # [m/s]
_NOTICEABLE_GAP, _LOST_SHARE = 0.001, 0.3  # [m]; of it
_CUTTING, _TOLD_FOR = 0.002, 0.25  # [m]; [s], so that a client that polls sees it too


@kernel
def advance_cartesian(group: GroupControl, task: Task, now: float, dt: float) -> None:
    """Move the target and the reference on, and write the tool's `error`."""
    reference = group.reference
    if group.source != Source.GRASP:
        _advance_reference(group, task, now, dt)
    here = placement(task)
    error = on_task_axes(task, displacement(here, placement(reference)))
    store6(group.error, error)
    group.remaining = extent(on_task_axes(task, displacement(here, placement(group.target))))
    group.speed = extent(on_task_axes(task, load6(task.twist)))
    group.gap, group.out_of_reach = extent(error), False
    if group.gap > _NOTICEABLE_GAP:
        lost = on_task_axes(task, sub6(error, times6(task.mobility, times6(task.inertia, error))))
        group.out_of_reach = extent(lost) > _LOST_SHARE * group.gap
    if group.source != Source.GRASP:  # then it is as settled as the object
        group.settled = is_settled(group, error)


@kernel
def is_settled(group: GroupControl, error: Spatial) -> bool:
    return extent(error) < group.tuning.deadband and extent(load6(group.reference.twist)) < _AT_REST


@kernel
def advance_joints(tree: Tree, group: GroupControl, task: Task, now: float, dt: float) -> None:
    """Move the joint reference on, unless a move has written it. Absent joints are not moved."""
    reference, dynamics, tuning = tree.joint_reference, tree.dynamics, tree.tuning
    q, qd = dynamics.q, dynamics.qd
    if group.source == Source.BRAKE:
        brake_joints(reference, group.owns, dynamics.count, tuning.joint_braking, dt)
    elif group.source == Source.STREAM and group.activity == Activity.JOINT:
        _note_cutting(group, advance_joint_stream(tree, group, task, now, dt), now)
    group.remaining = group.speed = fastest = 0.0
    for i in range(dynamics.count):
        if not group.owns[i]:
            continue
        if group.activity != Activity.JOINT or not tree.observer.present[i]:
            moving = qd[i] if group.activity != Activity.JOINT else 0.0
            reference.q[i], reference.qd[i], reference.qdd[i] = q[i], moving, 0.0
        lever = tuning.joint_lever[i]
        group.remaining = max(group.remaining, lever * abs(reference.q[i] - q[i]))
        group.speed = max(group.speed, lever * abs(qd[i]))
        fastest = max(fastest, lever * abs(reference.qd[i]))
    group.gap, group.out_of_reach = group.remaining, False
    group.settled = group.gap < 0.5 * group.tuning.deadband and fastest < _AT_REST


@kernel
def mirror(
    groups: Rows[GroupControl],
    tasks: Rows[Task],
    joints: JointMotion,
    dynamics: Dynamics,
    posture: Array,
) -> None:
    """Keep the reference that is not in use where a switch would carry on without a jump.

    Outside Cartesian space, the `posture` (n,) to keep in it is the present one.
    """
    q, qd, count = dynamics.q, dynamics.qd, dynamics.count
    for group in groups:
        for i in range(count):
            if group.owns[i] and group.activity == Activity.CARTESIAN:
                joints.q[i], joints.qd[i], joints.qdd[i] = (
                    q[i],
                    0.0 if group.settled else qd[i],
                    0.0,
                )
            elif group.owns[i]:
                posture[i] = joints.q[i]
    for g in range(len(groups)):
        if groups[g].activity == Activity.CARTESIAN:
            add_joint_motion(tasks[g], _near(groups[g], load6(groups[g].error)), joints.q)
    for g in range(len(groups)):
        group, task = groups[g], tasks[g]
        if group.activity != Activity.CARTESIAN:
            error = sub6(to_task(task.jacobian, joints.q, count), to_task(task.jacobian, q, count))
            pose = displaced(placement(task), _near(group, error))
            set_motion(group.reference, pose, to_task(task.jacobian, joints.qd, count), ZERO6)
            copy_motion(group.reference, group.target)


@kernel
def _near(group: GroupControl, error: Spatial) -> Spatial:
    return clamp6(error, group.tuning.max_error[0], group.tuning.max_error[1])


@kernel
def _advance_reference(group: GroupControl, task: Task, now: float, dt: float) -> None:
    tuning, reference, allowed = group.tuning, group.reference, group.allowed_target
    exact = _advance_target(group, now, dt)
    copy_motion(group.target, allowed)
    store(allowed.position, inside_walls(group.walls, load(allowed.position)))
    if group.press.count:
        free_force_axes(group.press, task, allowed)
    leash = spring_reach(tuning) if group.spring else (0.0, 0.0)
    follow(reference, allowed, exact, task, group.walls, leash, tuning, dt)
    if group.press.count:
        free_force_axes(group.press, task, reference)
    if exact and group.source == Source.STREAM:
        behind = displacement(placement(reference), placement(allowed))
        _note_cutting(group, extent(on_task_axes(task, behind)), now)


@kernel
def _note_cutting(group: GroupControl, behind: float, now: float) -> None:
    """The reference is `behind` [m] its timed target. It may also be waiting for the arm."""
    if behind > _CUTTING and group.push_share == 1.0 and not group.out_of_reach:
        group.too_fast_until = now + _TOLD_FOR


@kernel
def _advance_target(group: GroupControl, now: float, dt: float) -> bool:
    """Write the target for now, and return whether it is exact."""
    target, reference, stream = group.target, group.reference, group.stream
    if group.press.count and now - group.press.arrival > PRESS_ENDS_AFTER:
        group.press.count, group.source = 0, Source.BRAKE
        copy_motion(reference, target)
    if group.source == Source.MOVE:
        line_target(group.line, target)
        return True
    if group.source == Source.STREAM and stream_target(stream, group.tool_space, now):
        motion_from_knot(stream.present, target)
        return stream.timed
    if group.source == Source.STREAM and not stream.coasts:  # it has just ended at its last pose
        motion_from_knot(stream.present, target)
        stream.coasts = True
        further = extent(displacement(placement(reference), placement(target)))
        if not is_worth_finishing(further, extent(load6(reference.twist))):
            copy_motion(reference, target)
    if group.source == Source.TWIST:
        extrapolate(reference, dt, target)
        store6(target.twist, load6(stream.incoming.velocity) if now <= stream.expiry else ZERO6)
        store6(target.acceleration, ZERO6)
        return False
    most = group.tuning.acceleration
    brake(target, TARGET_BRAKING * most[0], TARGET_BRAKING * most[1], dt)
    return False
