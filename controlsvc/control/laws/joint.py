"""The laws of joint space. Each drives the joints that its group owns."""

from controlsvc.control.algebra import add_product, clamp, to_task, within
from controlsvc.control.dynamics import Dynamics, weigh_as_placed
from controlsvc.control.group import GroupControl
from controlsvc.control.laws.damping import joint_mobility, modal_damping
from controlsvc.control.laws.effort import Effort
from controlsvc.control.references.motion import JointMotion
from controlsvc.control.task import Task
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.mechanics.vectors import load, norm
from controlsvc.pose import Array

_BANDWIDTH_SHARES = (1.0, 0.6, 0.3)  # by Gains
_FREEDRIVE_DAMPING = 2.0  # [1/s]
_LOWERING_SPEED = 0.3, 0.25  # [rad/s] of a joint, [m/s] of the tool


@kernel
def joint_law(
    effort: Effort,
    group: GroupControl,
    dynamics: Dynamics,
    reference: JointMotion,
    tuning: JointTuning,
) -> None:
    """Track `reference` at the group's bandwidth, or as a spring of the tuned stiffness."""
    count, q, qd, lag, stray = (
        dynamics.count,
        dynamics.q,
        dynamics.qd,
        effort.joints,
        effort.more_joints,
    )
    omega = _BANDWIDTH_SHARES[group.gains] * group.tuning.bandwidth
    closing_rate = _BANDWIDTH_SHARES[group.gains] * group.tuning.closing_rate
    for i in range(count):
        lag[i] = stray[i] = 0.0
        if not group.owns[i]:
            continue
        away, most = 0.0 if group.spring else reference.q[i] - q[i], tuning.max_joint_error[i]
        wanted = reference.qd[i] + 0.5 * omega * clamp(away, -most, most)  # as for a tool
        kept = within(qd[i], wanted)
        lag[i], stray[i] = reference.qd[i] - kept, kept - qd[i]
        # Friction is fed forward to catch up, but not near the goal, where it would hunt.
        effort.velocity[i] = wanted if abs(away) > most else reference.qd[i]
        effort.acceleration[i] = effort.planned[i] = reference.qdd[i]
        group.push[i] = tuning.drive_damping[i] * lag[i]
        effort.support[i] += tuning.drive_damping[i] * stray[i]
        if group.spring:
            group.push[i] += tuning.joint_stiffness[i] * (reference.q[i] - q[i])
            continue
        effort.short[i] = away
        error, most = clamp(away, -most, most), tuning.max_joint_correction[i]
        fastest = tuning.calm_closing[0] / tuning.joint_lever[i]
        group.push[i] += tuning.drive_damping[i] * clamp(closing_rate * error, -fastest, fastest)
        lag[i] = effort.pushed[i] = clamp(omega * (omega * error + 2.0 * lag[i]), -most, most)
        effort.acceleration[i] += clamp(2.0 * omega * stray[i], -2.0 * most, 2.0 * most)
    if group.spring:
        modes, ratio = effort.modes, group.tuning.joint_damping_ratio
        joint_mobility(modes, dynamics)
        fastest = min(tuning.max_bandwidth, tuning.calm_bandwidth)
        modal_damping(modes, tuning.joint_stiffness, count, ratio, fastest)
        add_product(modes.damping, lag, count, group.push)
        add_product(modes.damping, stray, count, effort.support)
    else:
        add_product(dynamics.mass, lag, count, group.push)


@kernel
def freedrive_law(effort: Effort, group: GroupControl, dynamics: Dynamics) -> None:
    """Damp just enough that the arm stays where it is let go."""
    for i in range(dynamics.count):
        if group.owns[i]:
            effort.acceleration[i] = -_FREEDRIVE_DAMPING * dynamics.qd[i]


@kernel
def gravity_law(effort: Effort, group: GroupControl, dynamics: Dynamics) -> None:
    """Carry the weight, and leave all else to the client's own law."""
    weigh_as_placed(dynamics, load(dynamics.gravity), effort.joints)
    for i in range(dynamics.count):
        if group.owns[i]:
            effort.support[i] += effort.joints[i] - dynamics.bias[i]


@kernel
def lowering_law(
    effort: Effort,
    tasks: Rows[Task],
    dynamics: Dynamics,
    residual: Array,
    rate: float,
    tuning: JointTuning,
) -> None:
    """Let each joint of a tree give way to its load, slowly. It never pushes: at rest the torque
    dies away.

    The load is measured, so the speed does not depend on the model's masses. `rate` [1/s] is
    the gain on that speed.
    """
    count, sinking, share = dynamics.count, effort.joints, 1.0
    for i in range(count):
        borne = effort.support[i] = dynamics.bias[i] - residual[i]
        damping = rate * dynamics.mass[i, i] + tuning.drive_damping[i]
        sinking[i] = clamp(-borne / damping, -_LOWERING_SPEED[0], _LOWERING_SPEED[0])
    for task in tasks:
        share = min(_LOWERING_SPEED[1] / norm(to_task(task.jacobian, sinking, count)[0]), share)
    for i in range(count):
        lag = share * sinking[i] - dynamics.qd[i]
        effort.support[i] += tuning.drive_damping[i] * lag
        effort.acceleration[i] = rate * lag
