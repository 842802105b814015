"""Each fault's cause as docs/safety.md gives it, from both sides of its threshold."""

import math

import numpy as np
import pytest

from controlsvc.control.estimation.readings import Trust
from controlsvc.control.group import GroupControl
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.layout import GROUPS, JOINTS
from controlsvc.link.faults import FaultCode as Code
from controlsvc.link.tick import Tick
from controlsvc.names import Mode
from controlsvc.runtime import monitors
from controlsvc.runtime.gate import Gate

PERIOD, FASTEST, STRONGEST, RATED = 0.012, 2.0, 10.0, 3.0
FIRST, GROUP = 2, 3


class Watch:
    """A sound tree of two joints, which are the robot's third and fourth, in its fourth group."""

    def __init__(self, period=PERIOD):
        two = {JOINTS: 2}
        self.tree, self.gate, self.group = Tree(sizes=two), Gate(sizes=two), GroupControl(sizes=two)
        self.state, self.alarm = monitors.TreeMonitors(sizes=two), monitors.Alarm()
        self.record, self.task = Tick(sizes={JOINTS: 5, GROUPS: 4}), Task()
        tree, tuning, self.sample = self.tree, self.tree.tuning, self.record.sample
        tree.first_group, tree.dynamics.first, tree.dynamics.count = GROUP, FIRST, 2
        tuning.period, tuning.max_velocity, tuning.max_torque = period, FASTEST, STRONGEST
        tuning.rated_torque, tuning.max_temperature_c, tuning.max_unanswered = RATED, 80.0, 5
        tuning.joint_lever, self.gate.not_finite = 0.5, -1
        self.group.tuning.collision_force, self.group.tuning.collision_torque_ratio = 40.0, 0.8
        tree.observer.present = tree.readings.heard = self.group.spans = True
        self.record.command.power, self.sample.powered[FIRST : FIRST + 2] = True, True
        self.sent = self.record.command.torque[FIRST:]
        self.own = self.record.groups[GROUP]
        self.own.mode = Mode.HOLD
        self.starting, self.before = False, []

    def tick(self, dt=None, rank=0):
        """The code of the alarm, after other trees have left one of `rank`."""
        self.alarm.rank, self.alarm.cause.code = rank, Code.NONE
        groups, tasks = [*self.before, self.group], [self.task] * 2
        records = self.state, self.alarm, self.tree, groups, tasks, self.gate
        monitors.watch_tree(*records, self.record, self.starting, dt or self.tree.tuning.period)
        return self.alarm.cause.code

    def ticks_to_alarm(self, most=12, dt=None):
        return next((count for count in range(1, most + 1) if self.tick(dt)), None)

    @property
    def told(self):
        cause = self.alarm.cause
        return cause.code, cause.joint, cause.group, pytest.approx(cause.value), cause.limit


def ticks_in(seconds, period=PERIOD):
    """To last longer than that."""
    return math.floor(seconds / period) + 1


def overspeed(watch, on=True):
    watch.tree.dynamics.qd[1] = -FASTEST * (1.26 if on else 1.25)


def infeasible(watch, on=True):
    watch.tree.barriers.broken = on


def saturated(watch, on=True):
    watch.gate.at_rate = 0b10 * on


def tool_collision(watch, on=True):
    watch.task.external[:3] = np.array([0, -24.0, 32.0]) * (1.01 if on else 1.0)


def joint_collision(watch, on=True):
    watch.tree.observer.external[1] = -8.1 if on else -8.0


LASTING = {
    overspeed: (0.1, Code.OVERSPEED, 3, -1, 2.52, FASTEST),
    infeasible: (0.5, Code.INFEASIBLE_LIMITS, -1, -1, 0.504, 0.5),
    saturated: (0.5, Code.TORQUE_RATE_SATURATED, 3, -1, 0.504, 0.5),
    tool_collision: (0.1, Code.COLLISION, -1, GROUP, 40.4, 40.0),
    joint_collision: (0.1, Code.COLLISION, 3, GROUP, 8.1, 8.0),
}


@pytest.mark.parametrize("cause", LASTING)
def test_a_cause_is_a_fault_once_it_has_lasted_and_only_while_it_does(cause):
    watch, (seconds, *told) = Watch(), LASTING[cause]
    cause(watch, on=False)
    assert not watch.ticks_to_alarm()
    cause(watch)
    assert watch.ticks_to_alarm(50) == ticks_in(seconds)
    assert (watch.told, watch.state.raised) == (tuple(told), 1 << told[0])
    watch.ticks_to_alarm(), watch.ticks_to_alarm()
    cause(watch, on=False)
    assert (watch.tick(), watch.state.raised) == (Code.NONE, 0)
    cause(watch)
    watch.tick(1e-6)
    assert watch.ticks_to_alarm(50) == (1 if cause is saturated else ticks_in(seconds))


@pytest.mark.parametrize("cause", LASTING)
def test_a_cause_that_has_lasted_just_its_time_is_no_fault_yet(cause):
    watch = Watch(period=1.0)
    cause(watch)
    assert not watch.tick(LASTING[cause][0])
    assert watch.tick(1e-6)


def test_a_reading_after_a_stall_counts_as_two_periods():
    overspeed(watch := Watch())
    assert watch.ticks_to_alarm(dt=1.0) == ticks_in(0.1, 2 * PERIOD)


def test_an_oscillation_that_leaves_the_rate_limit_at_each_turn_is_found():
    watch, codes = Watch(period=0.06), []
    for tick in range(20):
        saturated(watch, tick % 4 != 3)
        codes.append(watch.tick())
    assert codes.index(Code.TORQUE_RATE_SATURATED) == 14  # nine more on than off


def test_the_speed_of_a_joint_that_is_out_is_not_believed():
    overspeed(watch := Watch())
    watch.tree.observer.present[1] = False
    assert not watch.ticks_to_alarm()


@pytest.mark.parametrize("mode", Mode)
def test_contact_is_expected_only_in_freedrive_and_lowering(mode):
    tool_collision(watch := Watch(period=0.2))
    watch.own.mode, watch.tree.first_group, watch.before = mode, GROUP - 1, [GroupControl()]
    watch.before[0].tuning.collision_force = 100.0
    assert bool(watch.tick()) == (mode not in (Mode.FREEDRIVE, Mode.LOWERING))
    assert not watch.tick() or watch.alarm.cause.group == GROUP


def test_a_collision_is_the_tools_before_a_joints_and_only_of_the_groups_own_joints():
    joint_collision(watch := Watch(period=0.2))
    watch.group.spans[1] = False
    assert not watch.tick()
    watch.group.spans[1], watch.tree.observer.external[0] = True, 8.0
    tool_collision(watch, on=False)
    assert (watch.tick(), watch.alarm.cause.joint) == (Code.COLLISION, 3)
    tool_collision(watch)
    assert (watch.tick(), watch.alarm.cause.joint) == (Code.COLLISION, -1)


@pytest.mark.parametrize("trust", list(Trust)[1:])
@pytest.mark.parametrize("joints", [[0], [1], [0, 1]])
def test_a_reading_that_lies_is_told_by_its_kind_and_first_joint(trust, joints):
    watch = Watch()
    readings = watch.tree.readings
    readings.trust[joints], readings.discord, readings.tolerance = trust, 0.3, 0.1
    code = Code.ENCODER_REVERSED if "REVERSED" in trust.name else Code.BAD_READING
    watch.tick()
    code = Code.JOINT_STUCK if trust is Trust.STUCK else code
    assert watch.told == (code, FIRST + joints[0], -1, 0.3, 0.1)


@pytest.mark.parametrize("gapes", [False, True])
def test_an_open_or_singular_loop_is_a_fault_at_once_and_the_gravest(gapes):
    watch = Watch()
    watch.tree.dynamics.gapes, watch.tree.linkage_limits.singular = gapes, not gapes
    watch.gate.not_finite = 0
    watch.tick()
    assert watch.told == (Code.LOOP_OPEN, FIRST, -1, 0, 0)


def test_a_command_that_is_not_finite_is_a_fault_at_once():
    watch = Watch()
    for watch.gate.not_finite in 0, 1:
        watch.tick()
        assert watch.told == (Code.NOT_FINITE, FIRST + watch.gate.not_finite, -1, 0, 0)


@pytest.mark.parametrize(
    ("field", "sound", "bad", "code", "value", "limit"),
    [
        ("unanswered", 4, 5, Code.DRIVE_SILENT, 5, 5),
        ("error", 0, 1, Code.DRIVE_ERROR, 1, 0),
        ("q", 1e6, np.nan, Code.NOT_FINITE, 0, 0),
        ("qd", 1e6, np.inf, Code.NOT_FINITE, 0, 0),
        ("age", 1e6, np.nan, Code.NOT_FINITE, 0, 0),
        ("powered", True, False, Code.DRIVE_OFF, 0, 0),
        ("temperature", 80, 81, Code.OVERHEAT, 81, 80),
    ],
)
def test_each_of_the_trees_own_drives_is_watched(field, sound, bad, code, value, limit):
    watch = Watch()
    for joint in range(5):
        getattr(watch.sample, field)[:] = np.where(np.arange(5) == joint, bad, sound)
        assert bool(watch.tick()) == (joint in (2, 3))
        assert joint not in (2, 3) or watch.told == (code, joint, -1, value, limit)


def test_a_reading_whose_sum_overflows_is_not_finite():
    watch = Watch()
    watch.sample.q[FIRST] = watch.sample.qd[FIRST] = watch.sample.age[FIRST] = 7e307
    with np.errstate(over="ignore"):
        assert watch.tick() is Code.NOT_FINITE


@pytest.mark.parametrize(("power", "starting"), [(False, False), (True, True)])
def test_a_drive_may_be_off_until_it_has_been_switched_on(power, starting):
    watch = Watch()
    watch.sample.powered, watch.record.command.power, watch.starting = False, power, starting
    assert not watch.tick()


@pytest.mark.parametrize("ratio", [0.84, 0.86, 0.99, 1.5])
def test_a_steady_torque_heats_a_winding_with_a_time_constant_of_a_minute(ratio):
    watch = Watch()
    watch.sent[1] = -ratio * RATED
    if ratio > 1:
        seconds = -60 * math.log(1 - ratio**-2)
        assert watch.ticks_to_alarm(100, dt=0.6) * 0.6 == pytest.approx(seconds, abs=0.6)
    assert bool(watch.tick(1e3)) == (ratio > 1)
    assert watch.state.warm == 0b10 * (ratio > 0.85)
    assert ratio < 1 or watch.told == (Code.OVERLOAD, 3, -1, ratio * RATED, RATED)


def test_the_rated_torque_is_no_overload_and_each_warm_joint_is_told_while_it_is():
    watch = Watch()
    for watch.sent[:2], warm in (RATED, 0b11), (0.85 * RATED, 0):
        assert (watch.tick(60.0), watch.state.warm) == (Code.NONE, warm)


def run_away(watch, ratio, gain=0.01, torque=1.0, ticks=30, dt=None, way=-1.0):
    """The tick at which the second joint is found to, as it gains speed from `ratio` of its limit.
    `torque` is against its motion, beyond that which holds it up."""
    watch.tree.dynamics.bias[1], watch.sent[1] = 2 * way, 2 * way - way * torque
    for tick in range(1, ticks + 1):
        watch.tree.readings.qd[1] = way * FASTEST * (ratio + gain * tick)
        if watch.tick(dt) is Code.RUNAWAY:
            return tick
    return None


@pytest.mark.parametrize("way", [-1.0, 1.0])
def test_a_joint_that_gains_speed_against_its_brake_runs_away(way):
    watch = Watch()
    assert run_away(watch, 1.25, way=way) == ticks_in(0.1)
    assert watch.told == (Code.RUNAWAY, 3, -1, FASTEST * 1.34, FASTEST)
    assert not run_away(watch, 1.0, ticks=1)
    assert run_away(watch, 1.4, way=way) == ticks_in(0.1)


@pytest.mark.parametrize(
    ("motion", "tick"),
    [
        ({"ratio": 1.25, "gain": 0.0}, None),
        ({"ratio": 1.0, "gain": 0.008}, None),
        ({"ratio": 2.0, "torque": 0.0}, None),
        ({"ratio": 2.0, "torque": -0.1}, None),
        ({"ratio": 2.0, "gain": -0.02}, None),
        ({"ratio": 2.0, "dt": 1.0}, 5),  # a stall counts as two periods
        ({"ratio": 2.8}, 9),
        ({"ratio": 3.0, "gain": 0.0}, 9),
        ({"ratio": 3.0}, 3),  # one or two readings may be a glitch
    ],
)
def test_what_is_a_runaway_and_how_soon(motion, tick):
    assert run_away(Watch(), **motion) == tick


@pytest.mark.parametrize(
    ("ratio", "period", "dt", "tick"), [(2, 1, 0.1, 2), (3, 1 / 64, 5 / 256, 3)]
)
def test_a_runaway_that_has_lasted_just_its_time_is_none_yet(ratio, period, dt, tick):
    """That is 0.1 s, or two and a half periods at over three times the limit."""
    assert run_away(Watch(period), ratio, dt=dt) == tick


def test_a_joint_that_was_knocked_and_slows_is_no_runaway_in_a_quick_loop():
    assert not run_away(Watch(period=0.002), 2.5, gain=-0.005, ticks=60)


def test_a_jitter_of_the_speed_does_not_hide_a_runaway():
    watch = Watch(period=0.002)
    watch.sent[1] = -1.0
    for tick in range(51):
        watch.tree.readings.qd[1] = 3.0 + 0.02 * tick - 0.1 * (tick % 2)
        watch.tick()
    assert watch.alarm.cause.code is Code.RUNAWAY


@pytest.mark.parametrize("flag", ["present", "heard"])
def test_there_is_no_runaway_while_a_drive_is_out_or_on_an_old_reading(flag):
    watch = Watch()
    watch.tree.tuning.max_velocity[1] = 0.1
    if flag == "present":
        watch.tree.observer.present[0] = False
    else:
        watch.tree.readings.heard[1] = False
    assert not run_away(watch, 2.0)
    assert not run_away(watch, 2.0, way=1.0)


@pytest.mark.parametrize(("other", "runs"), [(-0.09, True), (-0.11, False)])
def test_a_joint_that_is_whipped_by_a_greater_load_elsewhere_is_no_runaway(other, runs):
    watch = Watch()
    watch.tree.tuning.joint_lever, watch.tree.observer.external = (0.25, 0.5), (other, 0.2)
    assert bool(run_away(watch, 2.0)) == runs


def test_of_all_trees_the_gravest_cause_is_the_alarm_and_none_is_forgotten():
    def lie(watch):
        watch.tree.readings.trust[0] = Trust.NEITHER

    def fail(watch):
        watch.sample.error[2] = 7

    def heat(watch):
        watch.sample.temperature[2] = 99

    def run(watch):
        watch.sent[1], watch.tree.readings.qd[1] = -1.0, 9.0

    causes = {tool_collision: Code.COLLISION, lie: Code.BAD_READING, fail: Code.DRIVE_ERROR}
    causes |= {heat: Code.OVERHEAT, run: Code.RUNAWAY}
    watches, ranks = [], []
    for cause, code in causes.items():
        watches.append(Watch(period=0.2))
        cause(watches[-1])
        assert watches[-1].tick(rank=max(ranks, default=0)) is code
        ranks.append(watches[-1].alarm.rank)
    assert ranks[0] > 0
    for watch, code, graver in zip(watches[:-1], causes.values(), ranks[1:], strict=False):
        watch.alarm.cause.group = -1
        assert watch.tick(rank=graver) is Code.NONE
        assert (watch.state.raised, watch.alarm.cause.group) == (1 << code, -1)
    for cause in causes:
        cause(watch)
    assert (watch.tick(), watch.state.raised) == (
        code.RUNAWAY,
        sum(1 << c for c in causes.values()),
    )


def timed(misses, mode=Mode.JOINT, blind=False, rank=0):
    """The alarm after ticks of 1/128 s, before each of which so many were missed."""
    timing, alarm, record = monitors.Timing(), monitors.Alarm(), Tick(sizes={GROUPS: 1})
    timing.max_stall, record.mode, alarm.rank = 12.5 / 128, mode, rank
    for missed in misses:
        record.missed_ticks += missed
        monitors.watch_timing(timing, alarm, record, blind, 1 / 128)
    return alarm.cause


@pytest.mark.parametrize(
    ("misses", "faults"),
    [
        ([13], False),
        ([14], True),
        ([0] * 50 + [14], True),  # good times earn no credit
        ([1, 0] * 200, False),  # a third of all ticks
        ([1, 1, 0] * 30, True),
    ],
)
def test_a_stall_or_over_a_third_of_the_ticks_missed_is_a_fault(misses, faults):
    assert bool(timed(misses).code) == faults


@pytest.mark.parametrize("mode", Mode)
def test_missed_ticks_are_a_fault_only_of_an_arm_that_moves(mode):
    moves = mode in (Mode.CARTESIAN, Mode.JOINT, Mode.FREEDRIVE, Mode.TORQUE)
    assert bool(timed([50], mode).code) == moves


def test_overdue_readings_count_as_a_stall_and_any_other_alarm_is_graver():
    assert not timed([0] * 12, blind=True).code
    cause = timed([0] * 13, blind=True)
    assert (cause.code, cause.joint) == (Code.MISSED_TICKS, -1)
    assert (cause.value, cause.limit) == (13 / 128, 12.5 / 128)
    assert not timed([50], rank=1).code
