"""The follower's law: the model drives it along the leader's motion, and a spring does the rest.

In free air the spring is slack, so the leader, which feels only the spring, is light. Nothing
integrates: at a contact the spring's force is the contact's, and the leader has it without the lag
of an estimate.
"""

import math

from controlsvc.control.algebra import approach_speed, clamp
from controlsvc.control.barriers.contact import JOINT_PUSH_SHARE, allowed_share
from controlsvc.control.coupling.pair import Pair, Spring
from controlsvc.control.estimation.gears import LEAD
from controlsvc.control.group import GroupControl
from controlsvc.control.references.joint_stream import share_of_speed, speed_toward_end
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import JointTuning
from controlsvc.jit import kernel
from controlsvc.pose import Array

_HASTE = 2.0  # of a joint's acceleration limit, as under a client's torque


@kernel
def follower_law(pair: Pair, tree: Tree, group: GroupControl, task: Task, dt: float) -> None:
    """Move the reference on toward `tree.joint_target`, and write `tree.given`."""
    given, reference, dynamics = tree.given, tree.joint_reference, tree.dynamics
    spring, short, tuning = pair.follower_spring, pair.joints, tree.tuning
    _advance(tree, group, task, spring.rate, min(dt, 2.0 * tuning.period))
    _stretch(spring, reference.q, dynamics.q, dynamics.count, tuning, short)
    for i in range(dynamics.count):
        qd, damping, friction = dynamics.qd[i], spring.damping[i], tuning.friction
        wanted = reference.qd[i] + spring.rate * short[i]
        # Only motion beyond what is wanted is damped in full: the rest could press on an obstacle.
        kept = clamp(qd, min(wanted, 0.0), max(wanted, 0.0))
        given.push[i] = spring.stiffness[i] * short[i] + damping * (reference.qd[i] - kept)
        pair.led_speed[i] += dt / (dt + pair.knobs[11]) * (reference.qd[i] - pair.led_speed[i])
        fed = pair.knobs[7] * friction.dry[i]
        led = (
            fed * pair.led_speed[i] / pair.knobs[8] + pair.knobs[9] * spring.stiffness[i] * short[i]
        )
        given.push[i] += clamp(led, -fed, fed)
        given.support[i] = damping * (kept - qd) + friction.viscous[i] * reference.qd[i]
        given.acceleration[i] = reference.qdd[i] * pair.knobs[10]
        # The gears' model would lead the drives' damping, which here feeds a swing of the pair.
        lead = tree.gears.modelled * LEAD * tuning.period * given.acceleration[i]
        given.support[i] -= tuning.drive_damping[i] * lead
        far = abs(short[i]) > tuning.max_joint_error[i]
        given.velocity[i] = wanted if far else reference.qd[i]


@kernel
def _advance(tree: Tree, group: GroupControl, task: Task, rate: float, dt: float) -> None:
    """Within the limits the reference is the target: any filter's lag would undamp the pair."""
    reference, target, tuning = tree.joint_reference, tree.joint_target, tree.tuning
    count, wanted, group.beyond_ends = tree.dynamics.count, tree.effort.joints, 0
    for i in range(count):
        q = reference.q[i] = reference.q[i] + reference.qd[i] * dt
        lower, upper, fastest = tree.range.lower[i], tree.range.upper[i], group.joint_space.speed[i]
        goal = clamp(target.q[i], lower, upper)
        group.beyond_ends |= int(goal != target.q[i]) << i
        closing = approach_speed(abs(goal - q), rate, tuning.joint_braking[i])[0]
        free = (target.qd[i] if goal == target.q[i] else 0.0) + math.copysign(closing, goal - q)
        falling, rising = speed_toward_end(tree, i, q - lower), speed_toward_end(tree, i, upper - q)
        wanted[i] = clamp(free, -min(falling, fastest), min(rising, fastest))
        reference.qdd[i] = target.qdd[i] if wanted[i] == free and goal == target.q[i] else 0.0
    share = share_of_speed(tree, group, task, wanted)
    for i in range(count):
        most = tuning.max_acceleration[i]
        step = _HASTE * most * dt
        reference.qd[i] += clamp(share * wanted[i] - reference.qd[i], -step, step)
        reference.qdd[i] = share**4 * clamp(reference.qdd[i], -most, most)


@kernel
def note_pull(pair: Pair, tree: Tree, group: GroupControl, task: Task, dt: float) -> None:
    """Write `pair.pull` and `pair.slip`. They count from the target, and so tell of limits too."""
    spring, target, dynamics = pair.follower_spring, tree.joint_target, tree.dynamics
    _stretch(spring, target.q, dynamics.q, dynamics.count, tree.tuning, pair.pull)
    for i in range(dynamics.count):
        pair.pull[i] *= spring.stiffness[i]
        fed = pair.knobs[7] * tree.tuning.friction.dry[i]
        pair.pull[i] += clamp(pair.knobs[9] * pair.pull[i], -fed, fed)
        qd = tree.readings.qd[i] - tree.observer.velocity_bias[i]
        pair.followed_speed[i] += dt / (dt + pair.knobs[12]) * (qd - pair.followed_speed[i])
        pair.slip[i] = spring.damping[i] * (target.qd[i] - pair.followed_speed[i])
    share = allowed_share(task, pair.pull, group.tuning, tree.tuning)
    for i in range(dynamics.count):
        pull = share * pair.pull[i]
        lost = pair.knobs[15] * friction_under(tree, i, pull)
        pair.pull[i] = pull - clamp(pull, -lost, lost)


@kernel
def friction_under(tree: Tree, i: int, torque: float) -> float:
    """[N m]: the dry friction of joint `i` while it exerts `torque` besides bearing its links."""
    friction, count, usual = tree.tuning.friction, tree.dynamics.count, 0.0
    for j in range(count):
        usual = max(usual, friction.load_share[j])
    share, weight = max(friction.load_share[i], 0.7 * usual), tree.dynamics.bias[i]
    return float(
        max(friction.dry[i] + share * (abs(weight + torque) - abs(weight)), friction.unloaded[i])
    )


@kernel
def _stretch(
    spring: Spring, goal: Array, q: Array, count: int, tuning: JointTuning, out: Array
) -> None:
    """Write the way from `q` to `goal` (n,), no longer than the contact cap lets it count."""
    excess = 1.0
    for i in range(count):
        out[i] = goal[i] - q[i]
        most = JOINT_PUSH_SHARE * tuning.max_torque[i]
        excess = max(excess, abs(out[i]) * spring.stiffness[i] / most)
    for i in range(count):
        out[i] /= excess
