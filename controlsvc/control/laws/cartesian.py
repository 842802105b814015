"""The laws of a tool, and the posture that is kept below all tools."""

from controlsvc.control.algebra import (
    add_product,
    add_to_joints,
    clamp,
    clamp6,
    sub6,
    times6,
    to_task,
)
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.group import Activity, GroupControl, Source
from controlsvc.control.laws.damping import modal_damping
from controlsvc.control.laws.effort import Effort
from controlsvc.control.laws.press import along_force_axes
from controlsvc.control.task import Task, add_joint_motion, task_inertia
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import ZERO6, Spatial, add6, load6, scale6
from controlsvc.mechanics.vectors import ZERO, Vector, dot, scale
from controlsvc.names import Law
from controlsvc.pose import Array

# Stronger corrections outrun a torque-rate limit, and the arm swings up instead of recovering.
_MAX_CORRECTION = 8.0, 40.0  # [m/s², rad/s²]
_POSTURE_SPEED = 0.5  # [rad/s]


@kernel
def posture_law(effort: Effort, dynamics: Dynamics, goal: Array, tuning: JointTuning) -> None:
    """Draw the joints of tools toward `goal` (n,). It runs first, and the tools overrule it."""
    velocity, damping, fastest = effort.velocity, tuning.posture_damping, _POSTURE_SPEED
    for i in range(dynamics.count):
        if effort.activity[i] == Activity.CARTESIAN:
            velocity[i] = 0.125 * damping * (goal[i] - dynamics.q[i])
            fastest = max(fastest, abs(velocity[i]))
    for i in range(dynamics.count):
        if effort.activity[i] == Activity.CARTESIAN:
            velocity[i] *= _POSTURE_SPEED / fastest
            effort.acceleration[i] = damping * (velocity[i] - dynamics.qd[i])


@kernel
def tool_law(
    effort: Effort,
    group: GroupControl,
    task: Task,
    dynamics: Dynamics,
    tuning: JointTuning,
    extra: Spatial,
) -> None:
    """Run the group's law, with the `extra` acceleration added."""
    missing = sub6(
        load6(group.reference.twist), to_task(task.jacobian, effort.velocity, task.count)
    )
    add_joint_motion(task, missing, effort.velocity)
    forward = add6(load6(group.reference.acceleration), extra)
    group.spring = group.law == Law.IMPEDANCE and group.source != Source.GRASP
    if group.spring:
        lag, closing = _impedance_law(effort, group, task, forward, tuning)
    else:
        lag, closing = _lambda_law(effort, group, task, dynamics, forward)
    if tuning.has_drive_damping:
        _stiffen_on_drives(effort, group, task, lag, closing, tuning)


@kernel
def accelerate_tool(task: Task, wanted: Spatial, acceleration: Array) -> None:
    """Change the joints' `acceleration` (n,) so that the tool has `wanted`, and no other tool's
    changes. With τ = H q̈ + b, that is τ = JᵀΛ(a − J̇q̇) + b + 𝒩ᵀτ₀."""
    present = add6(to_task(task.jacobian, acceleration, task.count), load6(task.drift))
    add_joint_motion(task, sub6(wanted, present), acceleration)


@kernel
def accelerate_blockwise(effort: Effort, task: Task, wanted: Spatial) -> None:
    """Likewise, as if position and rotation had inertias of their own.

    The null space still takes the full Λ, or the posture would move the tool.
    """
    task_inertia(task, True, effort.block_inertia)
    accelerate_tool(task, load6(task.drift), effort.acceleration)
    wrench = times6(effort.block_inertia, sub6(wanted, load6(task.drift)))
    add_to_joints(task.jacobian, wrench, task.count, effort.support)


@kernel
def damp_on_drives(effort: Effort, dynamics: Dynamics, tuning: JointTuning) -> None:
    """After all tools' laws: add the drives' damping of motion beyond what is wanted."""
    for i in range(dynamics.count):
        if effort.activity[i] == Activity.CARTESIAN:
            most = tuning.max_velocity[i]
            kept = clamp(effort.velocity[i] - effort.lagging[i], -most, most)
            effort.support[i] += tuning.drive_damping[i] * (kept - dynamics.qd[i])


@kernel
def _lambda_law(
    effort: Effort, group: GroupControl, task: Task, dynamics: Dynamics, forward: Spatial
) -> tuple[Spatial, Spatial]:
    """Make each task axis a critically damped unit mass.

    Like every law of a tool it returns how far that lags, and a twist that would close its gap.
    """
    omega, most, count = group.tuning.bandwidth, group.tuning.max_error, task.count
    error = clamp6(load6(group.error), most[0], most[1])
    closing = scale6(error, 0.5 * omega)
    twist = load6(group.reference.twist)
    lag, stray = velocity_error(task, twist, add6(twist, closing))
    linear, angular = _MAX_CORRECTION
    push = clamp6(scale6(add6(closing, lag), 2.0 * omega), linear, angular)
    wanted = add6(forward, clamp6(scale6(stray, -2.0 * omega), 2.0 * linear, 2.0 * angular))
    if group.law == Law.BLOCK and not (group.press.count or group.source == Source.GRASP):
        accelerate_blockwise(effort, task, wanted)
        add_to_joints(task.jacobian, times6(effort.block_inertia, push), count, group.push)
    else:
        accelerate_tool(task, wanted, effort.acceleration)
        for i in range(count):
            effort.joints[i] = 0.0
        add_joint_motion(task, push, effort.joints)
        add_product(dynamics.mass, effort.joints, count, group.push)
    return lag, scale6(error, group.tuning.closing_rate)


@kernel
def _impedance_law(
    effort: Effort, group: GroupControl, task: Task, forward: Spatial, tuning: JointTuning
) -> tuple[Spatial, Spatial]:
    """Make the tool a spring of the tuned stiffness, with its own inertia.

    Along the force axes of a press it is the damped mass of `_lambda_law` instead.
    """
    modes, press, k = effort.modes, group.press, group.tuning.stiffness
    for i in range(6):
        for j in range(6):
            modes.mobility[i, j] = task.mobility[i, j]
    fastest = min(tuning.max_bandwidth, tuning.calm_bandwidth)
    modal_damping(modes, k, 6, group.tuning.damping_ratio, fastest)
    (x, y, z), (rx, ry, rz) = load6(group.error)
    spring = (k[0] * x, k[1] * y, k[2] * z), (k[3] * rx, k[4] * ry, k[5] * rz)
    twist = load6(group.reference.twist)
    lag, stray = velocity_error(task, twist, twist)
    sliding = along_force_axes(press, stray)
    wanted = add6(forward, scale6(sliding, -2.0 * group.tuning.bandwidth))
    accelerate_tool(task, wanted, effort.acceleration)
    damping = times6(modes.damping, sub6(sliding, stray))
    damping = sub6(damping, along_force_axes(press, damping))
    add_to_joints(task.jacobian, damping, task.count, effort.support)
    spring = add6(spring, times6(modes.damping, lag))
    spring = sub6(spring, along_force_axes(press, spring))
    add_to_joints(task.jacobian, spring, task.count, group.push)
    return lag, ZERO6


@kernel
def velocity_error(task: Task, reference: Spatial, wanted: Spatial) -> tuple[Spatial, Spatial]:
    """How far the frame lags the `reference` twist, and how it moves besides.

    Catching up at `wanted` is no stray motion. Damped in full against a capped push, it creeps.
    """
    twist = load6(task.twist)
    kept = _part_of(wanted[0], twist[0]), _part_of(wanted[1], twist[1])
    return sub6(reference, kept), sub6(twist, kept)


@kernel
def _part_of(wanted: Vector, actual: Vector) -> Vector:
    square = dot(wanted, wanted)
    return scale(wanted, clamp(dot(wanted, actual) / square, 0.0, 1.0)) if square else ZERO


@kernel
def _stiffen_on_drives(
    effort: Effort,
    group: GroupControl,
    task: Task,
    lag: Spatial,
    closing: Spatial,
    tuning: JointTuning,
) -> None:
    """Add the drives' damping toward the wanted velocity, and the stiffness that it can carry.

    Gains scaled by Λ leave a light wrist too soft for its friction. Damping inside a drive has
    no delay, so it can be far higher, and with it the position gain: `closing` is that twist.
    """
    wanted = effort.joints
    for i in range(task.count):
        wanted[i] = 0.0
    add_joint_motion(task, lag, effort.lagging)
    closing = clamp6(closing, tuning.calm_closing[0], tuning.calm_closing[1])
    add_joint_motion(task, add6(lag, closing), wanted)
    for i in range(task.count):
        most = tuning.max_velocity[i]
        group.push[i] += tuning.drive_damping[i] * clamp(wanted[i], -most, most)
