"""The couplings' part of a tick, between `sense` and `plan`. Only a robot that can have one
compiles it."""

from controlsvc.control.algebra import clamp, placement
from controlsvc.control.coupling.follower import follower_law
from controlsvc.control.coupling.gripper import lead_gripper
from controlsvc.control.coupling.lead import has_leapt, is_silent, sight_arm, track_readings
from controlsvc.control.coupling.leader import leader_law
from controlsvc.control.coupling.pair import Pair
from controlsvc.control.coupling.reflection import reflect, reflect_to_tool, weigh_feedback
from controlsvc.control.coupling.target import ask_acceleration, ask_joints, ask_rest, ask_tool
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.link.faults import FaultCode
from controlsvc.names import Limit, Phase
from controlsvc.pose import Array
from controlsvc.runtime.core import Core
from controlsvc.runtime.recording import store_pose

_FELT_LIMITS = Limit.POSITION.value, Limit.WORKSPACE.value, Limit.TABLE.value, Limit.CLEARANCE.value


@kernel
def couple(cores: Rows[Core], pairs: Rows[Pair]) -> int:
    """Write the laws of the pair `pairs[0]`. Returns a FaultCode, and then has written nothing."""
    core, pair = cores[0], pairs[0]
    if pair.input >= 0:
        fault = _take_input(core, pair)
        if fault:
            return fault
    if pair.leader >= 0:
        sight_arm(pair.lead, core.trees[pair.leader_tree], core.record.time)
    tree, group = core.trees[pair.follower_tree], core.groups[pair.follower]
    _ask(core, pair)
    follower_law(pair.following, tree, group, core.tasks[pair.follower], core.dt)
    if pair.leader >= 0:
        _lead(core, pair)
    if pair.grip.led and pair.phase != Phase.CLUTCHED:
        _lead_gripper(core, pair)
    _record(core, pair)
    return 0


@kernel
def _take_input(core: Core, pair: Pair) -> int:
    sample, tree = core.record.sample, core.trees[pair.follower_tree]
    age, reading = float(sample.input_ages[pair.input]), sample.input_q[pair.input]
    if is_silent(pair.lead, age, tree.tuning.period, core.dt):
        return FaultCode.LEADER_SILENT.value
    if pair.leader < 0:
        if has_leapt(pair.lead, reading, age, tree.dynamics.count, tree.tuning, core.dt):
            return FaultCode.LEADER_JUMPED.value
        track_readings(pair.lead, reading, age, tree.dynamics.count, tree.tuning.period, core.dt)
    pair.lead.reading_age = age
    return 0


@kernel
def _ask(core: Core, pair: Pair) -> None:
    """Write the follower's `joint_target`."""
    tree, task, mapping = core.trees[pair.follower_tree], core.tasks[pair.follower], pair.mapping
    if pair.phase == Phase.CLUTCHED:
        ask_rest(mapping, tree, core.groups[pair.follower], task, core.dt)
        return
    if mapping.scale:
        estimate, walls = core.trees[pair.leader_tree].dynamics.q, core.groups[pair.follower].walls
        ask_tool(mapping, tree, task, walls, pair.lead, core.tasks[pair.leader], estimate)
    elif not ask_joints(mapping, tree, task, pair.lead, core.dt):
        pair.phase = Phase.COUPLED
    ask_acceleration(mapping, tree, core.dt)


@kernel
def _lead(core: Core, pair: Pair) -> None:
    feel, follower, leader = pair.feel, core.tasks[pair.follower], core.tasks[pair.leader]
    tree, group = core.trees[pair.follower_tree], core.groups[pair.follower]
    reflect(feel, pair.following, tree, group, follower, core.dt)
    if pair.mapping.scale:
        reflect_to_tool(feel, pair.following, leader, follower, pair.mapping.scale, core.dt)
    limits, limited = core.record.groups[pair.follower].limits, False
    for limit in _FELT_LIMITS:
        limited |= limits[limit] != 0
    feedback = 0.0 if pair.phase == Phase.CLUTCHED else pair.feedback
    weigh_feedback(feel, feedback, limited, core.dt)
    leader_law(feel, pair.lead, core.trees[pair.leader_tree], leader, core.record.time, core.dt)


@kernel
def _lead_gripper(core: Core, pair: Pair) -> None:
    sample, gate = core.record.sample, core.gripper_gates[pair.follower]
    wanted, travel = core.groups[pair.follower].gripper, gate.widest - gate.narrowest
    if pair.input >= 0:
        opening = 1.0 - sample.input_triggers[pair.input]
    else:
        own = core.gripper_gates[pair.leader]
        opening = (sample.grippers[pair.leader, 0] - own.narrowest) / (own.widest - own.narrowest)
    width, fingers = (
        gate.narrowest + clamp(opening, 0.0, 1.0) * travel,
        sample.grippers[pair.follower],
    )
    lead_gripper(pair.grip, wanted, width, travel, fingers, pair.relative, core.dt)


@kernel
def _record(core: Core, pair: Pair) -> None:
    tree, mapping = core.trees[pair.follower_tree], pair.mapping
    position, rotation = placement(mapping.asked)
    store_pose(core.record.groups[pair.follower].asked_pose, position, rotation)
    gap = _gap(tree.joint_target.q, mapping.closing, -1.0, tree.dynamics.q, tree.dynamics.count)
    if pair.phase == Phase.CLUTCHED and not pair.relative:
        gap = _gap(pair.lead.q, mapping.kept, 1.0, tree.dynamics.q, tree.dynamics.count)
    for group in pair.follower, pair.leader:
        if group >= 0:
            coupling = core.record.groups[group].coupling
            coupling.phase, coupling.gap = pair.phase, gap
            coupling.feedback = min(pair.feedback, pair.feel.bearable)


@kernel
def _gap(asked: Array, offset: Array, sign: float, q: Array, count: int) -> float:
    gap = 0.0
    for i in range(count):
        gap = max(gap, abs(asked[i] + sign * offset[i] - q[i]))
    return gap
