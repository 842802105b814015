"""Runs through a move on the robot's shapes alone, to see whether it would collide."""

import math
from typing import Annotated

from controlsvc.collision.geometry import Geometry, add_gradient
from controlsvc.collision.preview import (
    MOST_STEPS,
    STEP,
    Preview,
    begin_preview,
    collides,
    line_collides,
    travel,
    try_posture,
)
from controlsvc.control.algebra import (
    Placement,
    clamp,
    displaced,
    displacement,
    placement,
    to_task,
    unpack_pose,
)
from controlsvc.control.barriers.joint import JointRange
from controlsvc.control.dynamics import Dynamics, update_dynamics
from controlsvc.control.references.trajectory import sample_path
from controlsvc.control.task import Task, add_joint_motion, decouple_tasks, on_task_axes, place_task
from controlsvc.control.tuning import extent
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Indices, Layout, PerJoint, Rows
from controlsvc.mechanics.linalg import ldl_solve
from controlsvc.mechanics.spatial import scale6
from controlsvc.mechanics.vectors import load, scale
from controlsvc.pose import Array
from controlsvc.runtime.core import Core

_ON_THE_WAY, _AT_THE_END = 0.002, 0.0001  # [m] from a pose that counts as there
_LONGEST_LEAP, _LONGEST_DODGE = 0.5, 0.1  # [rad] in one iteration
_HOPELESS = 1.5  # [rad] that a dodge would take
_MOST_ITERATIONS = 4 * MOST_STEPS


class Rehearsal(Layout):
    preview: Preview
    start: PerJoint  # the robot's joints
    goal: PerJoint
    state: Annotated[Array, 4, JOINTS]
    # For a tool's path: copies of its tree's and its own.
    dynamics: Dynamics
    ends: JointRange
    tasks: Annotated[Rows[Task], 1]
    iterations: int
    gradient: PerJoint
    change: PerJoint


@kernel
def begin_rehearsal(rehearsals: Rows[Rehearsal], cores: Rows[Core]) -> None:
    """From where the robot is."""
    run, core = rehearsals[0], cores[0]
    for tree in core.trees[: core.tree_count]:
        for i in range(tree.dynamics.count):
            joint = tree.dynamics.first + i
            run.start[joint] = run.goal[joint] = run.preview.q[joint] = tree.dynamics.q[i]
    begin_preview(run.preview, core.geometry)


@kernel
def joints_collide(rehearsals: Rows[Rehearsal], cores: Rows[Core]) -> bool:
    """On the straight way from `start` to `goal`."""
    run = rehearsals[0]
    return line_collides(run.preview, cores[0].geometry, run.start, run.goal)


@kernel
def trajectory_collides(
    rehearsals: Rows[Rehearsal],
    cores: Rows[Core],
    joints: Indices,
    points: Array,
    first: int,
    end: int,
) -> bool:
    """From these points to their next. `progress` is then the nearest point's number."""
    run, geometry = rehearsals[0], cores[0].geometry
    preview, last = run.preview, len(points) - 1
    for k in range(first, end):
        after, way = points[min(k + 1, last)], 0.0
        for column, joint in enumerate(joints):
            speeds = abs(points[k, 1 + len(joints) + column]) + abs(after[1 + len(joints) + column])
            bulge = 0.25 * speeds * (after[0] - points[k, 0])
            way += geometry.levers[joint] * max(
                abs(after[1 + column] - points[k, 1 + column]), bulge
            )
        steps = max(min(math.ceil(way / STEP), MOST_STEPS // (end - first)), 1)
        for step in range(steps):
            time = points[k, 0] + (after[0] - points[k, 0]) * step / steps
            sample_path(points, len(joints), time, run.state)
            for column, joint in enumerate(joints):
                run.goal[joint] = points[k, 1 + column] if k == last else run.state[0, column]
            if k < last and travel(geometry, preview.q, run.goal) < 0.5 * STEP:
                continue
            preview.progress = k + (2 * step > steps)
            for joint in joints:
                preview.q[joint] = run.goal[joint]
            if try_posture(preview, geometry) and collides(preview, geometry, k == last):
                return True
    return False


@kernel
def tool_collides(rehearsals: Rows[Rehearsal], cores: Rows[Core], poses: Array) -> bool:
    """On straight lines through `poses` (m, 7), with spare joints dodging as the barrier would
    have them. `progress` counts the lines. Where the arm cannot follow, the rehearsal ends."""
    run, geometry = rehearsals[0], cores[0].geometry
    start, run.iterations = placement(run.tasks[0]), 0
    for k in range(len(poses)):
        way = displacement(start, unpack_pose(poses[k]))
        steps = max(math.ceil(extent(on_task_axes(run.tasks[0], way)) / STEP), 1)
        for step in range(1, steps + 1):
            target, at_end = displaced(start, scale6(way, step / steps)), step == steps
            at_end &= k == len(poses) - 1
            run.preview.progress = k + step / steps
            for _ in range(8):
                if not _reach(run, target, _AT_THE_END if at_end else _ON_THE_WAY):
                    return False
                if not (try_posture(run.preview, geometry) and _dodge(run, geometry)):
                    break
            if collides(run.preview, geometry, at_end):
                return True
        start = unpack_pose(poses[k])
    return False


@kernel
def _reach(run: Rehearsal, target: Placement, tolerance: float) -> bool:
    dynamics, task = run.dynamics, run.tasks[0]
    for _ in range(8):
        update_dynamics(dynamics)
        place_task(task, dynamics)
        decouple_tasks(run.tasks[:], 1, dynamics.mass_factor)
        error, run.iterations = displacement(placement(task), target), run.iterations + 1
        error = on_task_axes(task, error)
        if extent(error) < tolerance:
            for i in range(dynamics.count):
                run.preview.q[dynamics.first + i] = dynamics.q[i]
            return run.iterations < _MOST_ITERATIONS
        run.change[:] = 0.0
        add_joint_motion(task, error, run.change)
        if not _largest(run) < _LONGEST_LEAP:
            return False
        _shift(run, 1.0)
    return False


@kernel
def _dodge(run: Rehearsal, geometry: Geometry) -> bool:
    """Part the worst pair within the tool's null space, if that can be done."""
    preview, dynamics, task = run.preview, run.dynamics, run.tasks[0]
    links, bodies, point = geometry.links[:], geometry.bodies[:], load(preview.point)
    run.gradient[:] = 0.0
    for item, sign in (preview.first, -1.0), (preview.second, 1.0):
        way = scale(load(preview.direction), sign)
        add_gradient(links, bodies, geometry.items[item].link, point, way, run.gradient)
    for i in range(dynamics.count):
        run.change[i] = run.gradient[dynamics.first + i]
    ldl_solve(dynamics.mass_factor, dynamics.count, run.change)
    moved = on_task_axes(task, to_task(task.jacobian, run.change, dynamics.count))
    add_joint_motion(task, scale6(moved, -1.0), run.change)
    gained = 0.0
    for i in range(dynamics.count):
        gained += run.gradient[dynamics.first + i] * run.change[i]
    needed = (preview.shortfall + 0.001) / gained
    if not (gained > 1e-9 and needed * _largest(run) < _HOPELESS):
        return False
    _shift(run, min(needed, _LONGEST_DODGE / _largest(run)))
    return True


@kernel
def _shift(run: Rehearsal, share: float) -> None:
    q = run.dynamics.q
    for i in range(run.dynamics.count):
        q[i] = clamp(q[i] + share * run.change[i], run.ends.lower[i], run.ends.upper[i])


@kernel
def _largest(run: Rehearsal) -> float:
    largest = 0.0
    for change in run.change[: run.dynamics.count]:
        largest = max(largest, abs(change))
    return largest
