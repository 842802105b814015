"""Tasks: frames whose motion is controlled, and their terms J, J̇q̇, Λ and J̄.

The tasks of a tree are a list in strict priority. Each gets what those before it leave: their
dynamically consistent null space. Where they do not conflict, that is the stacked Λ.
"""

from typing import Annotated

import numpy as np

from controlsvc.control.algebra import add_to_joints, store_placement, sub6, times6, to_task
from controlsvc.control.dynamics import Dynamics, frame_jacobian
from controlsvc.control.estimation.wrist import Wrist
from controlsvc.jit import kernel
from controlsvc.layout import JOINTS, Array3, Array6, Layout, Matrix3, Matrix6, Rows
from controlsvc.mechanics.kinematics import frame_motion, frame_pose
from controlsvc.mechanics.linalg import ldl_factor, symmetric_eigen
from controlsvc.mechanics.records import FrameRecord
from controlsvc.mechanics.spatial import Spatial, dot6, load6, scale6, store6
from controlsvc.mechanics.vectors import ZERO, load_matrix, norm, rotate, scale, store
from controlsvc.pose import Array

_IDENTITY = np.eye(6)


class Task(Layout):
    frame: FrameRecord
    count: int  # of the tree's joints
    axes: Array6  # 1 where the task has the axis: base x y z, then about the frame's
    all_axes: bool
    finds_free_axis: bool  # five joints: the turn that they cannot make is the free one
    weak: float  # the eigenvalue of Λ⁻¹ below which a direction fades out
    # Written by place_task.
    position: Array3
    rotation: Matrix3
    twist: Array6
    drift: Array6  # J̇q̇
    jacobian: Annotated[Array, 6, JOINTS]
    # Written by decouple_tasks.
    turning: Matrix3  # projects a turn, in base axes, on the task's axes
    free_axis: Array3  # of that free turn, in base axes; zero for other arms
    response: Annotated[Array, 6, JOINTS]  # J H⁻¹, while the tasks before it hold
    mobility: Matrix6  # Λ⁻¹ = J H⁻¹ Jᵀ, likewise
    inertia: Matrix6  # Λ; zero along the axes that the task leaves free
    inverse: Annotated[Array, 6, JOINTS]  # J̄ᵀ: a row moves one axis, and no other of any task
    external: Array6  # the wrench on the frame, as the joints feel it
    wrist: Wrist  # and as a force sensor does
    # Scratch.
    matrix: Matrix6
    factor: Matrix6
    values: Array6


@kernel
def place_task(task: Task, dynamics: Dynamics) -> None:
    """Write where the frame is and how it moves, after `update_dynamics`."""
    bodies = dynamics.bodies[: dynamics.members]
    store_placement(task, frame_pose(bodies, task.frame))
    frame_jacobian(dynamics, task.frame, False, task.jacobian)
    twist, drift = frame_motion(bodies, task.frame)
    store6(task.twist, twist)
    store6(task.drift, drift)


@kernel
def decouple_tasks(tasks: Rows[Task], chosen: int, mass_factor: Array) -> None:
    """Write Λ and J̄ of the tasks that have their bit in `chosen`, for the H of `mass_factor`."""
    for k in range(len(tasks)):
        if not chosen >> k & 1:
            continue
        mobilise(tasks[k], tasks[:k], chosen, mass_factor)
        invert(tasks[k])
        for j in range(k):
            if chosen >> j & 1:
                _spare(tasks[j], tasks[k])


@kernel
def mobilise(task: Task, higher: Rows[Task], chosen: int, mass_factor: Array) -> None:
    """Write `task.response`, while those of `higher` that have their bit in `chosen` hold."""
    _solve_six(mass_factor, task.count, task.jacobian, task.response)
    for j in range(len(higher)):
        if chosen >> j & 1:
            give_way(task, higher[j])


@kernel
def invert(task: Task) -> None:
    """From `task.response`, write Λ⁻¹, Λ and J̄."""
    for row in range(6):
        store6(task.mobility[row], to_task(task.jacobian, task.response[row], task.count))
    if not task.all_axes:
        _update_turning(task)
    task_inertia(task, False, task.inertia)
    for i in range(task.count):
        store6(task.inverse[:, i], times6(task.inertia, load6(task.response[:, i])))


@kernel
def give_way(task: Task, higher: Task) -> None:
    """Take out of `task.response` what would move `higher`."""
    for row in range(6):
        wrench = times6(higher.inertia, to_task(higher.response, task.jacobian[row], task.count))
        add_to_joints(higher.response, scale6(wrench, -1.0), task.count, task.response[row])


@kernel
def _spare(task: Task, lower: Task) -> None:
    """Add to `task.inverse` what undoes its effect on `lower`, as far as that can be done."""
    for row in range(6):
        moved = to_task(lower.jacobian, task.inverse[row], task.count)
        add_joint_motion(lower, scale6(moved, -1.0), task.inverse[row])


@kernel
def task_inertia(task: Task, block: bool, out: Array) -> None:
    """Write Λ on the task's axes into `out` (6, 6); with `block`, position and rotation apart."""
    matrix = task.matrix
    for i in range(6):
        for j in range(6):
            matrix[i, j] = 0.0 if block and (i < 3) != (j < 3) else task.mobility[i, j]
    if task.all_axes:
        _faded_inverse(task, out)
    else:
        # The free axes get an eigenvalue that is not weak, and are projected out again after.
        for i in range(6):
            matrix[i, i] -= 2.0 * task.weak
        _project(task, matrix)
        for i in range(6):
            matrix[i, i] += 2.0 * task.weak
        _faded_inverse(task, out)
        _project(task, out)


@kernel
def on_task_axes(task: Task, v: Spatial) -> Spatial:
    """`v`, in base axes, less its parts along the axes that the task leaves free."""
    if task.all_axes:
        return v
    (x, y, z), axes = v[0], task.axes
    return (x * axes[0], y * axes[1], z * axes[2]), rotate(load_matrix(task.turning), v[1])


@kernel
def add_joint_motion(task: Task, motion: Spatial, out: Array) -> None:
    """Add J̄ `motion` to `out` (n,): the joint motion of least energy that moves the tool so."""
    add_to_joints(task.inverse, motion, task.count, out)


@kernel
def tool_wrench(task: Task, torque: Array) -> Spatial:
    """J̄ᵀ `torque`: the wrench at the tool that would move it as `torque` (n,) does."""
    return to_task(task.inverse, torque, task.count)


@kernel
def _update_turning(task: Task) -> None:
    rotation, free = task.rotation, ZERO
    if task.finds_free_axis:
        for i in range(6):
            store6(task.matrix[i], load6(task.mobility[i]))
        symmetric_eigen(task.matrix, 6, task.values, task.factor)
        lost = 0
        for i in range(6):
            lost = i if task.values[i] < task.values[lost] else lost
        free = load6(task.factor[lost])[1]  # the moment of the wrench that the joints do not feel
        free = scale(free, 1.0 / max(norm(free), 1e-9))
    store(task.free_axis, free)
    for i in range(3):
        for j in range(3):
            total = -free[i] * free[j]
            for k in range(3):
                if task.axes[3 + k] or task.finds_free_axis:
                    total += rotation[i, k] * rotation[j, k]
            task.turning[i, j] = total


@kernel
def _faded_inverse(task: Task, out: Array) -> None:
    """Invert `task.matrix`. Eigenvalues below `task.weak` are faded out along a smooth step.

    A floor on them would keep pushing along a lost direction, and chatter out of reach.
    """
    matrix, factor = task.matrix, task.factor
    if ldl_factor(matrix, 6, factor):
        _solve_six(factor, 6, _IDENTITY, out)
        square = 0.0
        for i in range(6):
            square += dot6(load6(out[i]), load6(out[i]))
        if square * task.weak**2 < 1.0:  # no eigenvalue of the inverse exceeds its norm
            return
    values, vectors = task.values, factor
    symmetric_eigen(matrix, 6, values, vectors)
    for k in range(6):
        share = max(values[k] / task.weak, 0.0)
        values[k] = 1.0 / values[k] if share >= 1.0 else share * (3.0 - 2.0 * share) / task.weak
    for i in range(6):
        for j in range(6):
            total = 0.0
            for k in range(6):
                total += vectors[k, i] * values[k] * vectors[k, j]
            out[i, j] = total


@kernel
def _project(task: Task, matrix: Array) -> None:
    """Replace a symmetric M with P M P, where P is `on_task_axes`."""
    for _ in range(2):
        for i in range(6):
            store6(matrix[i], on_task_axes(task, load6(matrix[i])))
        for i in range(6):
            for j in range(i):
                matrix[i, j], matrix[j, i] = matrix[j, i], matrix[i, j]


@kernel
def _solve_six(factor: Array, size: int, rows: Array, out: Array) -> None:
    """`ldl_solve` on the rows of `rows` (6, size), side by side: alone, each waits on itself."""
    for i in range(size):
        entries = load6(rows[:, i])
        for k in range(i):
            entries = sub6(entries, scale6(load6(out[:, k]), factor[i, k]))
        store6(out[:, i], entries)
    for i in range(size - 1, -1, -1):
        entries = scale6(load6(out[:, i]), factor[i, i])
        for k in range(i + 1, size):
            entries = sub6(entries, scale6(load6(out[:, k]), factor[k, i]))
        store6(out[:, i], entries)
