"""What a leader is to feel of its follower."""

from controlsvc.control.algebra import add_to_joints, clamp, within
from controlsvc.control.barriers.contact import allowed_share
from controlsvc.control.coupling.follower import FED, NUDGE, stretch
from controlsvc.control.coupling.pair import Feel, Following
from controlsvc.control.estimation.observer import read_velocity
from controlsvc.control.group import GroupControl
from controlsvc.control.task import Task, tool_wrench
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.mechanics.spatial import dot6, load6
from controlsvc.mechanics.vectors import scale

_LOST = 0.9  # of the follower's friction, that its spring spends before anything touches
_KEPT = 1.5  # times the spring's torque, beyond which a contact counts as over
_VELOCITY_LAG = 0.015  # [s]: as it is read, the two rotors would shake each other
_UNLOADED_SHARE = 0.7  # of the others' load friction, for a joint that no weight has shown it in
_LIMIT_SHARE = 0.8  # of the follower's spring, that is felt at a limit
_FIRMING, _SOFTENING = 0.1, 0.3  # [s] to that share, and back
_BEARING_TIME = 0.2  # [s]


@kernel
def reflect(
    feel: Feel, following: Following, tree: Tree, group: GroupControl, task: Task, dt: float
) -> None:
    """Write `feel.pull` and `feel.slip` from the follower. They count from its target, not its
    reference, and so tell of limits too."""
    spring, target, count = following.spring, tree.joint_target, tree.dynamics.count
    stretch(spring, tree, target.q, feel.pull)
    for i in range(count):
        feel.pull[i] *= spring.stiffness[i]
        change = read_velocity(tree.observer, tree.readings, i) - following.velocity[i]
        following.velocity[i] += dt / (dt + _VELOCITY_LAG) * change
        feel.slip[i] = spring.damping[i] * (target.qd[i] - following.velocity[i])
    share = allowed_share(task, feel.pull, group.tuning, tree.tuning)
    for i in range(count):
        fed = FED * tree.tuning.friction.dry[i]
        pull = share * feel.pull[i] + clamp(NUDGE * feel.pull[i], -fed, fed)
        lost = _LOST * friction_under(tree, i, pull)
        # A stuck joint passes on what it last did, until the spring has changed by its friction.
        passed = clamp(following.passed[i], pull - lost, pull + lost)
        feel.pull[i] = following.passed[i] = within(passed, _KEPT * pull)


@kernel
def reflect_to_tool(
    feel: Feel, following: Following, leader: Task, follower: Task, travel: float, dt: float
) -> None:
    """After `reflect`: make them the leader's torques for the same wrenches at its tool, and keep
    `feel.bearable` so low that no joint of it is damped harder than by its own gains."""
    pull, slip = tool_wrench(follower, feel.pull), tool_wrench(follower, feel.slip)
    feel.pull[:], feel.slip[:], bearable = 0.0, 0.0, 1.0
    add_to_joints(leader.jacobian, pull, leader.count, feel.pull)
    add_to_joints(leader.jacobian, slip, leader.count, feel.slip)
    for i in range(leader.count):
        motion, felt = load6(leader.jacobian[:, i]), 0.0
        asked = scale(motion[0], travel), motion[1]
        for j in range(follower.count):
            row = load6(follower.inverse[:, j])
            felt += following.spring.damping[j] * abs(dot6(row, motion) * dot6(row, asked))
        bearable = min(bearable, feel.spring.damping[i] / felt)
    feel.bearable = min(feel.bearable + dt / _BEARING_TIME, bearable)


@kernel
def weigh_feedback(feel: Feel, feedback: float, limited: bool, dt: float) -> None:
    """Write `feel.share`. A follower that is `limited` is felt firmly at any `feedback`."""
    change = dt / _FIRMING if limited else -dt / _SOFTENING
    feel.at_limit = clamp(feel.at_limit + change, 0.0, 1.0) if feedback else 0.0
    feel.share = min(feedback + feel.at_limit * max(_LIMIT_SHARE - feedback, 0.0), feel.bearable)


@kernel
def friction_under(tree: Tree, i: int, torque: float) -> float:
    """[N m]: the dry friction of joint `i` while it exerts `torque` besides bearing its links."""
    friction, weight = tree.tuning.friction, tree.dynamics.bias[i]
    share = friction.load_share[i]
    for j in range(tree.dynamics.count):
        share = max(share, _UNLOADED_SHARE * friction.load_share[j])
    dry = friction.dry[i] + share * (abs(weight + torque) - abs(weight))
    return float(max(dry, friction.unloaded[i]))
