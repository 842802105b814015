"""The couplings' part of a tick, between `sense` and `plan`. Only a robot that can have one
compiles it."""

from controlsvc.control.algebra import clamp, placement
from controlsvc.control.coupling.follower import follower_law, note_pull
from controlsvc.control.coupling.leader import (
    bearable_share,
    leader_law,
    reflect_tool,
    weigh_feedback,
)
from controlsvc.control.coupling.pair import Pair
from controlsvc.control.coupling.source import LONGEST_SILENCE, has_leapt, sight_arm, track_source
from controlsvc.control.coupling.target import ask_joints, ask_rest, ask_tool, derive_acceleration
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.link.faults import FaultCode
from controlsvc.names import Limit, Phase
from controlsvc.pose import Array
from controlsvc.runtime.core import Core
from controlsvc.runtime.recording import store_pose

_FELT_LIMITS = Limit.POSITION.value, Limit.WORKSPACE.value, Limit.TABLE.value, Limit.CLEARANCE.value
_BEARING_TIME = 0.2  # [s]
_GRIPPER_TIME = 1.0  # [s] for all of its travel, on its way to the leader's width
_GRIPPER_NEAR, _HOLDING = 0.08, 0.15  # of its travel; of its force


@kernel
def couple(cores: Rows[Core], pairs: Rows[Pair]) -> int:
    """Write the laws of the pair `pairs[0]`. Returns a FaultCode, and then has written nothing."""
    core, pair = cores[0], pairs[0]
    if pair.input >= 0:
        fault = _take_input(core, pair)
        if fault:
            return fault
    if pair.leader >= 0:
        sight_arm(pair.source, core.trees[pair.leader_tree], core.record.time)
    tree, group = core.trees[pair.follower_tree], core.groups[pair.follower]
    _ask(core, pair)
    follower_law(pair, tree, group, core.tasks[pair.follower], core.dt)
    if pair.leader >= 0:
        _lead(core, pair)
    if pair.leads_gripper and pair.phase != Phase.CLUTCHED:
        _lead_gripper(core, pair)
    _record(core, pair)
    return 0


@kernel
def _take_input(core: Core, pair: Pair) -> int:
    sample, tree = core.record.sample, core.trees[pair.follower_tree]
    age, reading = sample.input_ages[pair.input], sample.input_q[pair.input]
    if not age <= LONGEST_SILENCE + core.dt:  # a stall is no silence
        return FaultCode.LEADER_SILENT.value
    if pair.leader < 0:
        if has_leapt(pair.source, reading, age, tree.dynamics.count, tree.tuning, core.dt):
            return FaultCode.LEADER_JUMPED.value
        track_source(pair.source, reading, age, tree.dynamics.count, tree.tuning.period, core.dt)
    return 0


@kernel
def _ask(core: Core, pair: Pair) -> None:
    """Write the follower's `joint_target`."""
    tree, task, mapping = core.trees[pair.follower_tree], core.tasks[pair.follower], pair.mapping
    if pair.phase == Phase.CLUTCHED:
        ask_rest(mapping, tree, task, core.groups[pair.follower].spans, core.dt)
        return
    if mapping.scale:
        estimate = core.trees[pair.leader_tree].dynamics.q
        ask_tool(mapping, tree, task, pair.source, core.tasks[pair.leader], estimate)
    elif not ask_joints(mapping, tree, task, pair.source, core.dt):
        pair.phase = Phase.COUPLED
    target, rough = tree.joint_target, mapping.rough_acceleration
    derive_acceleration(
        target.qd, mapping.last_velocity, rough, target.qdd, tree.dynamics.count, core.dt
    )


@kernel
def _lead(core: Core, pair: Pair) -> None:
    feel, follower, leader = pair.feel, core.tasks[pair.follower], core.tasks[pair.leader]
    note_pull(pair, core.trees[pair.follower_tree], core.groups[pair.follower], follower, core.dt)
    if pair.mapping.scale:
        change = bearable_share(pair, leader, follower) - feel.bearable
        feel.bearable += change * (min(core.dt / _BEARING_TIME, 1.0) if change > 0.0 else 1.0)
        reflect_tool(pair, leader, follower)
    limits, limited = core.record.groups[pair.follower].limits, False
    for limit in _FELT_LIMITS:
        limited |= limits[limit] != 0
    feedback = 0.0 if pair.phase == Phase.CLUTCHED else pair.feedback
    weigh_feedback(feel, feedback, limited, core.dt)
    leader_law(pair, core.trees[pair.leader_tree], leader, core.record.time, core.dt)


@kernel
def _lead_gripper(core: Core, pair: Pair) -> None:
    """Until the two have met, one that holds something does not open, and a relative one waits."""
    sample, gate = core.record.sample, core.gripper_gates[pair.follower]
    wanted, travel = core.groups[pair.follower].gripper, gate.widest - gate.narrowest
    if pair.input >= 0:
        opening = 1.0 - sample.input_triggers[pair.input]
    else:
        own = core.gripper_gates[pair.leader]
        opening = (sample.grippers[pair.leader, 0] - own.narrowest) / (own.widest - own.narrowest)
    way = gate.narrowest + clamp(opening, 0.0, 1.0) * travel - wanted[0]
    if not abs(way) <= 2.0 * travel:  # no number
        return
    if not pair.gripper_met:
        holds = abs(sample.grippers[pair.follower, 1]) > _HOLDING * wanted[1]
        waits = (pair.relative or (holds and way > 0.0)) and abs(way) > _GRIPPER_NEAR * travel
        step = 0.0 if waits else travel * core.dt / _GRIPPER_TIME
        pair.gripper_met = abs(way) <= step or way * pair.gripper_way < 0.0
        pair.gripper_way, way = way, clamp(way, -step, step)
    wanted[0] += way


@kernel
def _record(core: Core, pair: Pair) -> None:
    tree, out, mapping = (
        core.trees[pair.follower_tree],
        core.record.groups[pair.follower],
        pair.mapping,
    )
    position, rotation = placement(mapping.asked)
    store_pose(out.asked_pose, position, rotation)
    gap = _gap(tree.joint_target.q, mapping.closing, -1.0, tree.dynamics.q, tree.dynamics.count)
    if pair.phase == Phase.CLUTCHED and not pair.relative:
        gap = _gap(pair.source.q, mapping.kept, 1.0, tree.dynamics.q, tree.dynamics.count)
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
