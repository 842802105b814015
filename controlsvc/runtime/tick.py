"""The compiled steps of a tick. Only they see the whole core, as the (1,) array that costs least
to pass. Between them run what is rare or not compiled: a change of mode, and the solver."""

from controlsvc.control.added import carry_objects, steer_links
from controlsvc.control.barriers.program import build_program
from controlsvc.control.estimation.observer import remember_command
from controlsvc.control.laws.compose import finish_laws, run_laws, sum_torque
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.link.faults import FaultCode
from controlsvc.runtime.bracing import brace, close_limits, is_steered
from controlsvc.runtime.core import Core
from controlsvc.runtime.gate import pass_gate, pass_gripper
from controlsvc.runtime.gearing import mind_gears
from controlsvc.runtime.monitors import watch_timing, watch_tree
from controlsvc.runtime.recording import record_added, record_limits, record_motion, record_pairs
from controlsvc.runtime.sending import shape_command
from controlsvc.runtime.sensing import check_torques, estimate
from controlsvc.runtime.surroundings import look_around


@kernel
def sense(cores: Rows[Core], time: float, missed_ticks: int) -> bool:
    """Take in the sample and update the model's terms. Returns whether there is an alarm."""
    core = cores[0]
    record, period = core.record, core.trees[0].tuning.period
    core.dt = dt = max(time - record.time, 1e-6) if record.tick else period
    record.time, record.missed_ticks = time, missed_ticks
    core.alarm.cause.code, core.alarm.rank, blind = FaultCode.NONE, 0, False
    for t in range(core.tree_count):
        tree, gate = core.trees[t], core.gates[t]
        groups = core.groups[tree.first_group : tree.end_group]
        tasks = core.tasks[tree.first_group : tree.end_group]
        estimate(tree, groups, tasks, gate, record, core.gravity, dt)
        check_torques(tree, groups, tasks, gate, record, dt)
        watch_tree(
            core.monitors[t], core.alarm, tree, groups, tasks, gate, record, core.starting, dt
        )
        blind |= tree.blind
    watch_timing(core.timing, core.alarm, record, blind, period)
    return core.alarm.cause.code != 0


@kernel
def plan(cores: Rows[Core]) -> int:
    """Work out the wanted torque. Returns a bit for each tree whose program must be solved."""
    core, unsolved, now = cores[0], 0, cores[0].record.time
    if core.geometry.count:
        look_around(core)
    if core.added.count:
        carry_objects(core.added, core.groups[:], core.tasks[:], now, core.dt)
    for t in range(core.tree_count):
        tree, gate = core.trees[t], core.gates[t]
        groups = core.groups[tree.first_group : tree.end_group]
        tasks = core.tasks[tree.first_group : tree.end_group]
        close_limits(tree, groups, tasks)
        tools = run_laws(tree, groups, tasks, now, core.dt)
        if core.added.count:
            steer_links(core.added, tree, core.groups[:], core.tasks[:], tools, now, core.dt)
        finish_laws(tree, groups, tasks, now, core.dt)
        sum_torque(tree, groups, tasks, core.dt)
        brace(tree, gate, now, core.dt)
        lookout = core.lookouts[t]
        if is_steered(tree) and build_program(tree, groups, tasks, lookout, gate.least, gate.most):
            unsolved |= 1 << t
    return unsolved


@kernel
def send(cores: Rows[Core]) -> None:
    """Pass the torques and the grippers through the gate, and fill in the record."""
    core = cores[0]
    record, command = core.record, core.record.command
    record.tick += 1
    record.limits[:] = 0
    for t in range(core.tree_count):
        tree, gate = core.trees[t], core.gates[t]
        groups = core.groups[tree.first_group : tree.end_group]
        tasks = core.tasks[tree.first_group : tree.end_group]
        shape_command(tree, gate, record.limits)
        pass_gate(gate, tree.tuning, tree.dynamics, tree.observer.present, command)
        remember_command(tree.observer, command, tree.effort.feedforward, tree.dynamics)
        for g in range(tree.first_group, tree.end_group):
            wanted = core.groups[g].gripper
            pass_gripper(core.gripper_gates[g], wanted, command.power[0], command.grippers[g])
        record_motion(record, tree, groups, tasks)
        record_pairs(record, tree, groups, core.lookouts[t])
        record_limits(record, tree, groups, gate, core.monitors[t].warm)
        mind_gears(tree, groups, record.time, core.dt)
    if core.added.count:
        record_added(record, core.added, core.groups[:], core.tasks[:])
