"""The compiled part of the requests that need one. `g` is a group's index, and `t` a tree's."""

from controlsvc.control.added import FIRST_ADDED
from controlsvc.control.algebra import clamp6, placement, unpack_pose
from controlsvc.control.dynamics import update_dynamics, weigh
from controlsvc.control.estimation.readings import restore_trust
from controlsvc.control.estimation.remodelling import absorb, rebuild
from controlsvc.control.laws.grasp import place_object
from controlsvc.control.references.knots import Knot, knot_from_motion, place_knot
from controlsvc.control.references.motion import JointMotion, copy_motion, set_motion
from controlsvc.control.references.stream import note_arrival, take_chunk, take_setpoint
from controlsvc.control.task import place_task
from controlsvc.control.walls import inside_walls, wall_beyond
from controlsvc.jit import kernel
from controlsvc.layout import Indices, Rows
from controlsvc.mechanics.spatial import ZERO6, load6, store6
from controlsvc.mechanics.vectors import IDENTITY, load, store
from controlsvc.pose import Array
from controlsvc.runtime.core import Core


@kernel
def accept_setpoint(
    cores: Rows[Core],
    g: int,
    time: float,
    pose: Array,
    twist: Array,
    acceleration: Array,
    has_time: bool,
    has_twist: bool,
    has_acceleration: bool,
) -> None:
    """`pose` is (7,): a position and a quaternion."""
    group = cores[0].groups[g]
    stream, new = group.stream, group.stream.incoming
    _store_knot(new, time, pose)
    store6(new.velocity, load6(twist))
    store6(new.acceleration, load6(acceleration))
    knot_from_motion(group.target, stream.present)
    take_setpoint(stream, group.tool_space, has_time, has_twist, has_acceleration)


@kernel
def accept_twist(cores: Rows[Core], g: int, twist: Array) -> None:
    """It stays in `stream.incoming` until the stream expires."""
    stream, tuning = cores[0].groups[g].stream, cores[0].groups[g].tuning
    note_arrival(stream, cores[0].record.time, tuning.period)
    store6(stream.incoming.velocity, clamp6(load6(twist), tuning.speed[0], tuning.speed[1]))


@kernel
def accept_chunk(cores: Rows[Core], g: int, times: Array, poses: Array) -> None:
    group = cores[0].groups[g]
    for i in range(len(times)):
        _store_knot(group.stream.knots[i + 1], times[i], poses[i])
    knot_from_motion(group.reference, group.stream.present)
    take_chunk(group.stream, group.tool_space, len(times))


@kernel
def accept_joint_setpoint(
    cores: Rows[Core],
    t: int,
    g: int,
    own: Indices,
    columns: Indices,
    time: float,
    q: Array,
    qd: Array,
    qdd: Array,
    has_time: bool,
    has_qd: bool,
    has_qdd: bool,
) -> None:
    """The tree's joints `own` are in the `columns` of `q`, `qd` and `qdd`."""
    group = cores[0].groups[g]
    stream, new = group.stream, group.stream.incoming
    new.time = time
    for i, column in zip(own, columns):  # noqa: B905
        new.place[i], new.velocity[i], new.acceleration[i] = q[column], qd[column], qdd[column]
    _knot_from_joints(cores[0].trees[t].joint_target, cores[0].record.time, stream.present)
    take_setpoint(stream, group.joint_space, has_time, has_qd, has_qdd)


@kernel
def accept_joint_chunk(
    cores: Rows[Core], t: int, g: int, own: Indices, columns: Indices, times: Array, qs: Array
) -> None:
    group = cores[0].groups[g]
    for k in range(len(times)):
        knot = group.stream.knots[k + 1]
        knot.time = times[k]
        for i, column in zip(own, columns):  # noqa: B905
            knot.place[i] = qs[k, column]
    _knot_from_joints(cores[0].trees[t].joint_reference, cores[0].record.time, group.stream.present)
    take_chunk(group.stream, group.joint_space, len(times))


@kernel
def place_added(cores: Rows[Core], t: int, k: int) -> None:
    """Write where the frame of the added task `k` is, and have its reference brake from there."""
    core, own = cores[0], FIRST_ADDED + k
    each, control, task = core.added.each[k], core.groups[own], core.tasks[own]
    if each.is_grasp:
        place_object(
            each.grasp, task, IDENTITY, core.tasks[each.groups[0]], core.tasks[each.groups[1]]
        )
    else:
        update_dynamics(core.trees[t].dynamics)
        place_task(task, core.trees[t].dynamics)
    set_motion(control.reference, placement(task), load6(task.twist), ZERO6)
    control.reference.time = core.record.time
    copy_motion(control.reference, control.target)


@kernel
def change_model(cores: Rows[Core], t: int) -> None:
    """Put the carried payloads and the declared gravity into a tree, with no step in torque."""
    core, tree = cores[0], cores[0].trees[t]
    groups = core.groups[tree.first_group : tree.end_group]
    rebuild(tree, groups, core.gravity)
    tasks = core.tasks[tree.first_group : tree.end_group]
    absorb(tree, groups, tasks, core.record.command.power[0] != 0)


@kernel
def trust_again(cores: Rows[Core], t: int) -> bool:
    """Returns whether any joint's readings are believed again, which may move its estimate."""
    tree = cores[0].trees[t]
    return restore_trust(tree.readings, tree.dynamics.count, tree.tuning)


@kernel
def keep_inside(cores: Rows[Core], g: int, position: Array) -> int:
    """Move `position` (3,) to the nearest point that the walls allow. Returns the first wall
    that it was clearly beyond, or -1."""
    walls = cores[0].groups[g].walls
    beyond = wall_beyond(walls, load(position))
    store(position, inside_walls(walls, load(position)))
    return beyond


@kernel
def weigh_gravity(cores: Rows[Core], t: int, gravity: Array, out: Array) -> None:
    """Write the torque that holds a tree up against `gravity` (3,) into `out` (n,)."""
    weigh(cores[0].trees[t].dynamics, load(gravity), out)


@kernel
def first_outside(cores: Rows[Core], g: int, poses: Array) -> tuple[int, int]:
    """The first of `poses` (m, 7) that is clearly beyond a wall, and that wall; or else -1."""
    for k in range(len(poses)):
        wall = wall_beyond(cores[0].groups[g].walls, load(poses[k]))
        if wall >= 0:
            return k, wall
    return -1, -1


@kernel
def _knot_from_joints(motion: JointMotion, time: float, knot: Knot) -> None:
    knot.time = time
    for i in range(len(motion.q)):
        knot.place[i], knot.velocity[i] = motion.q[i], motion.qd[i]
        knot.acceleration[i] = motion.qdd[i]


@kernel
def _store_knot(knot: Knot, time: float, pose: Array) -> None:
    knot.time = time
    place_knot(knot, unpack_pose(pose))
