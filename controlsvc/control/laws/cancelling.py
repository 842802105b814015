"""How much of the torque that the model does not explain a group's law opposes."""

from controlsvc.control.algebra import add_to_joints, clamp
from controlsvc.control.barriers.contact import JOINT_PUSH_SHARE, PUSH_SHARE
from controlsvc.control.dynamics import Dynamics
from controlsvc.control.estimation.observer import Observer
from controlsvc.control.group import Gains, GroupControl, Source, is_tracking
from controlsvc.control.laws.effort import Effort
from controlsvc.control.laws.press import along_force_axes
from controlsvc.control.task import Task, tool_wrench
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.mechanics.vectors import dot, load, norm, scale
from controlsvc.pose import Array

_FULL_STRETCH = 0.05  # [m]
_PRESSING_SHARE = 0.9
_SLIDING = 0.03  # [rad/s]


@kernel
def cancel_residual(
    effort: Effort,
    group: GroupControl,
    task: Task,
    dynamics: Dynamics,
    observer: Observer,
    tuning: JointTuning,
) -> None:
    """Write `observer.cancelled` for the joints that the group owns, and add it to its push."""
    count, press, opposed = dynamics.count, group.press, effort.joints
    cancels = is_tracking(group.activity) and group.tuning.cancels_residual
    cancels = cancels and (press.count > 0 or not group.spring) and group.source != Source.COUPLED
    # At the target, cancelling more would only hunt against stiction.
    keeps = cancels and group.settled and not (effort.switched or (press.count and press.exerts))
    # What is felt along force axes is left out: opposing it would sustain any force at all.
    for i in range(count):
        opposed[i] = observer.residual[i] - observer.ripple[i] + effort.felt[i] if cancels else 0.0
    if cancels and group.spring:  # along the other axes a load is meant to stretch the spring
        resisted = along_force_axes(press, tool_wrench(task, opposed))
        for i in range(count):
            opposed[i] = 0.0
        add_to_joints(task.jacobian, resisted, count, opposed)
    elif cancels and not (keeps or press.count):  # in a press, sliding friction is no model error
        _cap(opposed, group, task, dynamics, tuning)
    elif cancels and not (keeps or task.wrist.sound):
        _spare_stuck_gears(opposed, effort, observer, tuning, count)
    for i in range(count):
        if group.owns[i]:
            observer.cancelled[i] = observer.cancelled[i] if keeps else opposed[i]
            group.push[i] -= observer.cancelled[i]


@kernel
def _spare_stuck_gears(
    opposed: Array, effort: Effort, observer: Observer, tuning: JointTuning, count: int
) -> None:
    """In a press, let `opposed` (n,) grow only slowly on a gear that sticks.

    What is wound up there is let go as the joint breaks free, and makes the tool hop.
    """
    for i in range(count):
        if tuning.friction.load_share[i]:
            stuck = 1.0 - min(abs(effort.mean_velocity[i]) / _SLIDING, 1.0)
            opposed[i] *= _PRESSING_SHARE
            opposed[i] += _PRESSING_SHARE * stuck * (observer.cancelled[i] - opposed[i])


@kernel
def _cap(
    opposed: Array, group: GroupControl, task: Task, dynamics: Dynamics, tuning: JointTuning
) -> None:
    """Bound `opposed` (n,) by what a model can miss by, or from nothing in a soft hold.

    Without the cap this would be an integrator, and wind up against a wall or a person. The cap
    grows like a spring with the gap to the reference, or a load above it would sink for ever.
    A weight at the tool is borne besides: that can only press upward, and within the contact cap.
    """
    soft, gravity = group.gains == Gains.SOFT, load(dynamics.gravity)
    slack = 0.0 if soft else group.tuning.max_error[0]
    stretch = clamp((group.gap - slack) / _FULL_STRETCH, 0.0, 1.0)
    down = scale(gravity, 1.0 / max(norm(gravity), 1e-9))
    weight = dot(tool_wrench(task, opposed)[0], down)
    weight = 0.0 if soft else clamp(weight, 0.0, PUSH_SHARE * group.tuning.contact_force)
    for i in range(dynamics.count):
        cap = 1.5 * tuning.coulomb[i] + tuning.unknown_friction[i]
        cap += tuning.load_error * abs(dynamics.bias[i]) + 2.0 * tuning.viscous[i] * abs(
            dynamics.qd[i]
        )
        cap = (0.0 if soft else cap) + stretch * JOINT_PUSH_SHARE * tuning.max_torque[i]
        borne = weight * dot(load(task.jacobian[:3, i]), down)
        opposed[i] = clamp(opposed[i], min(borne, 0.0) - cap, max(borne, 0.0) + cap)
