"""From a sample to what the loop knows of a tree and of itself."""

import math

from controlsvc.control.barriers.linkage import find_singularity
from controlsvc.control.dynamics import is_closed, update_dynamics
from controlsvc.control.estimation.blows import watch_for_blows
from controlsvc.control.estimation.jam import check_jams
from controlsvc.control.estimation.loads import keep_sound_loads
from controlsvc.control.estimation.observer import forget, observe, update_external
from controlsvc.control.estimation.pace import keep_pace
from controlsvc.control.estimation.readings import CONTROLLED, Trust, take_readings
from controlsvc.control.estimation.reversal import check_reversal, forget_reversal
from controlsvc.control.group import Activity, GroupControl, is_tracking
from controlsvc.control.task import Task, decouple_tasks, place_task, tool_wrench
from controlsvc.control.tree import Tree
from controlsvc.driver import Sample
from controlsvc.jit import kernel
from controlsvc.layout import Rows
from controlsvc.link.tick import Tick
from controlsvc.mechanics.spatial import dot6, load6, store6
from controlsvc.pose import Array
from controlsvc.runtime.gate import Gate

_SOFT = 0.25  # of `hold_stiffness`: the joint may be far from where its reading froze
_SUSPECT_SPEED = 0.08, 0.8  # of a joint's limit, for a reversed encoder; the latter in freedrive
_AT_REST = 0.001  # [m/s, rad/s]


@kernel
def estimate(
    tree: Tree,
    groups: Rows[GroupControl],
    tasks: Rows[Task],
    gate: Gate,
    record: Tick,
    gravity: Array,
    dt: float,
) -> None:
    """Update the state, the terms of the tree and its tasks, and what acts on them."""
    dynamics, observer, readings, tuning = tree.dynamics, tree.observer, tree.readings, tree.tuning
    now, power = record.time, record.command.power[0]
    _find_present(tree, record.sample, power)
    take_readings(readings, record.sample, now, observer.present, dynamics, tasks, tuning)
    _leave_out_liars(tree, gate, record.sample)
    _note_pace(tree, groups, now, dt)
    if gate.not_finite >= 0 or not power:
        forget(observer, dynamics, readings)
        tree.effort.step[:] = 0.0
    else:
        observe(observer, dynamics, readings, tuning, now, dt, tree.pace.bandwidth)
        if dt <= tuning.longest_step:
            watch_for_blows(tree, groups, tasks, gravity, now, dt)
    update_dynamics(dynamics)
    if is_closed(dynamics):
        find_singularity(tree.linkage_limits, dynamics, tuning, dt)
    update_external(observer, dynamics, tree.effort.feedforward, tuning, dt)
    for task in tasks:
        place_task(task, dynamics)
    decouple_tasks(tasks, (1 << len(tasks)) - 1, dynamics.mass_factor)
    for task in tasks:
        store6(task.external, tool_wrench(task, observer.external))
    for group in groups:
        for i in range(dynamics.count if group.press.count else 0):
            group.press.drive_damping[i] = tuning.drive_damping[i]


@kernel
def check_torques(
    tree: Tree, groups: Rows[GroupControl], tasks: Rows[Task], gate: Gate, record: Tick, dt: float
) -> None:
    """Check the readings against what the torques could have done."""
    dynamics, observer, readings, tuning = tree.dynamics, tree.observer, tree.readings, tree.tuning
    sample, command, wanted = record.sample, record.command, tree.effort.velocity
    tracking, yields, reversal = False, False, tree.reversal
    for group in groups:
        twist = load6(group.reference.twist)
        tracking |= is_tracking(group.activity) and dot6(twist, twist) > _AT_REST**2
        yields |= group.activity == Activity.CARTESIAN and (group.spring or group.press.count > 0)
    if command.power[0] and dt <= tuning.longest_step and groups[0].activity != Activity.DAMP:
        for i in range(dynamics.count):  # a hand or a client's law outruns what is wanted
            activity = tree.effort.activity[i]
            guided = activity == Activity.FREEDRIVE or activity == Activity.TORQUE
            guided |= tree.given.active  # and a wall folds a follower's wrist
            reversal.slowest[i] = _SUSPECT_SPEED[1] if guided else _SUSPECT_SPEED[0]
        check_reversal(
            reversal,
            readings,
            observer,
            dynamics,
            tasks,
            wanted,
            tree.effort.short,
            yields,
            tuning,
            record.time,
            dt,
        )
    else:
        forget_reversal(tree.reversal, readings, dynamics.count)
    check_jams(
        tree.jam, readings, observer, dynamics, tasks, sample, command, wanted, tracking, tuning, dt
    )
    if keep_sound_loads(tree.sound_loads, readings, observer, dynamics.count, tuning, dt):
        forget_reversal(tree.reversal, readings, dynamics.count)
        _leave_out_liars(tree, gate, sample)
        tree.misled = True


@kernel
def _find_present(tree: Tree, sample: Sample, power: bool) -> None:
    """Mark the joints that are powered and heard. A few lost replies are bridged."""
    for i in range(tree.dynamics.count):
        j = tree.dynamics.first + i
        tree.observer.present[i] = (
            power
            and sample.powered[j]
            and sample.error[j] == 0
            and sample.unanswered[j] < tree.tuning.max_unanswered
            and math.isfinite(sample.q[j] + sample.qd[j] + sample.age[j])
        )


@kernel
def _leave_out_liars(tree: Tree, gate: Gate, sample: Sample) -> None:
    for i in range(tree.dynamics.count):
        trust, j = tree.readings.trust[i], tree.dynamics.first + i
        sound = trust == Trust.BOTH or trust == Trust.POSITION
        # If its drive sees no more than we do, a spring at the frozen position does nothing.
        gate.withheld[i] = 0.0 if sound else 1.0 - _SOFT * tree.readings.frozen[i]
        tree.observer.present[i] &= trust in CONTROLLED
        gate.pinned[i] = sample.powered[j] and sample.error[j] != 0


@kernel
def _note_pace(tree: Tree, groups: Rows[GroupControl], now: float, dt: float) -> None:
    """A loop that ticks on time over old readings is as slow as they are."""
    tuning, oldest = tree.tuning, 0.0
    for i in range(tree.dynamics.count):
        if tree.observer.present[i]:
            oldest = max(oldest, now - tree.readings.measured_at[i])
    silence = oldest - dt if oldest - dt > tuning.longest_silence else 0.0
    needed, tuning.bandwidth = tuning.tuned_barrier_gain, 0.0
    for group in groups:
        tuning.bandwidth = max(tuning.bandwidth, group.tuning.bandwidth)
        needed = max(needed, tuning.max_bandwidth if group.spring else group.tuning.bandwidth)
    keep_pace(tree.pace, dt, min(silence, 10.0), needed)
    tree.blind = silence > 0.0
    tuning.barrier_gain = min(tuning.tuned_barrier_gain, 2.0 * tree.pace.bandwidth)
