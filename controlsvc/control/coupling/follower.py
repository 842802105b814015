"""The follower's law: the model drives it along the leader's motion, and a spring does the rest.

In free air the spring is slack, so the leader, which feels only the spring, is light. Nothing
integrates: at a contact the spring's force is the contact's, and the leader has it without the lag
of an estimate.
"""

import math

from controlsvc.control.algebra import approach_speed, clamp, within
from controlsvc.control.barriers.contact import JOINT_PUSH_SHARE
from controlsvc.control.coupling.pair import Following, Spring
from controlsvc.control.group import GroupControl
from controlsvc.control.references.joint_stream import share_of_speed, speed_toward_end
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import LEVER
from controlsvc.jit import kernel
from controlsvc.pose import Array

FED, NUDGE = 0.8, 0.6  # of its friction at most; of the spring's torque, toward that
_SLIDING, _SLIDING_LAG = 0.1, 0.02  # [rad/s] from which all is fed; [s]
_HASTE = 2.0  # of a joint's acceleration limit, as under a client's torque
_CATCHING_UP = 1.0  # [rad/s] on top of the leader's speed, after something has held it back


@kernel
def follower_law(state: Following, tree: Tree, group: GroupControl, task: Task, dt: float) -> None:
    """Move the reference on toward `tree.joint_target`, and write `tree.given`."""
    given, reference, dynamics = tree.given, tree.joint_reference, tree.dynamics
    spring, friction = state.spring, tree.tuning.friction
    _advance(tree, group, task, spring.rate, min(dt, 2.0 * tree.tuning.period))
    stretch(spring, tree, reference.q, state.short)
    for i in range(dynamics.count):
        qd, short, led = dynamics.qd[i], state.short[i], reference.qd[i]
        wanted, pull = led + spring.rate * short, spring.stiffness[i] * short
        state.wanted_velocity[i] += dt / (dt + _SLIDING_LAG) * (led - state.wanted_velocity[i])
        fed = FED * friction.dry[i]
        sliding = fed * clamp(state.wanted_velocity[i] / _SLIDING, -1.0, 1.0)
        rubbing = clamp(sliding + NUDGE * pull, -fed, fed)
        friction.led[i] = rubbing / fed if friction.load_share[i] and fed else 0.0
        rubbing += friction.viscous[i] * led
        # Only motion beyond what is wanted is damped in full: the rest could press on an obstacle.
        kept = within(qd, wanted)
        given.push[i] = pull + spring.damping[i] * (led - kept)
        given.support[i] = spring.damping[i] * (kept - qd) + rubbing
        given.acceleration[i], given.damping[i] = reference.qdd[i], spring.in_drive[i]
        given.velocity[i] = wanted if abs(short) > tree.tuning.max_joint_error[i] else led


@kernel
def stretch(spring: Spring, tree: Tree, goal: Array, out: Array) -> None:
    """Write the way to `goal` (n,) into `out`, no longer than the contact cap lets it count."""
    excess = 1.0
    for i in range(tree.dynamics.count):
        out[i] = goal[i] - tree.dynamics.q[i]
        most = JOINT_PUSH_SHARE * tree.tuning.max_torque[i]
        excess = max(excess, abs(out[i]) * spring.stiffness[i] / most)
    for i in range(tree.dynamics.count):
        out[i] /= excess


@kernel
def _advance(tree: Tree, group: GroupControl, task: Task, rate: float, dt: float) -> None:
    """Within the limits the reference is the target: a stream's filter would undamp the pair."""
    reference, target, tuning = tree.joint_reference, tree.joint_target, tree.tuning
    count, wanted, group.beyond_ends = tree.dynamics.count, tree.effort.joints, 0
    for i in range(count):
        q = reference.q[i] = reference.q[i] + reference.qd[i] * dt
        lower, upper, fastest = tree.range.lower[i], tree.range.upper[i], group.joint_space.speed[i]
        goal = clamp(target.q[i], lower, upper)
        inside = goal == target.q[i]
        closing = approach_speed(abs(goal - q), rate, tuning.joint_braking[i])[0]
        closing = min(closing, _CATCHING_UP * LEVER / tuning.joint_lever[i])
        free = (target.qd[i] if inside else 0.0) + math.copysign(closing, goal - q)
        falling, rising = speed_toward_end(tree, i, q - lower), speed_toward_end(tree, i, upper - q)
        wanted[i] = clamp(free, -min(falling, fastest), min(rising, fastest))
        reference.qdd[i] = target.qdd[i] if inside and wanted[i] == free else 0.0
        group.beyond_ends |= int(not inside) << i
    share = share_of_speed(tree, group, task, wanted)
    for i in range(count):
        most = tuning.max_acceleration[i]
        step = _HASTE * most * dt
        reference.qd[i] += clamp(share * wanted[i] - reference.qd[i], -step, step)
        reference.qdd[i] = share**4 * clamp(reference.qdd[i], -most, most)  # gone at a limit
