"""What docs/safety.md says follows a fault, on a robot whose arms only note their orders."""

from types import SimpleNamespace as Stub

import pytest

from controlsvc.control.estimation.readings import Trust
from controlsvc.control.group import Activity, Gains
from controlsvc.errors import Refused
from controlsvc.layout import GROUPS, JOINTS
from controlsvc.link.faults import FaultCode as Code
from controlsvc.link.tick import FaultRecord, MoveStatus, Tick
from controlsvc.names import Mode
from controlsvc.runtime import safety
from controlsvc.runtime.descent import Descent
from controlsvc.runtime.modes import next_mode
from controlsvc.runtime.whole_robot import WholeRobot

FIRM, SOFT = (Activity.JOINT, Gains.CAUTIOUS), (Activity.JOINT, Gains.SOFT)
DAMPED, OFF = Activity.DAMP, Activity.OFF
# From mild to grave.
HOLDS = (
    *(Code.OVERSPEED, Code.MISSED_TICKS, Code.INFEASIBLE_LIMITS, Code.TORQUE_RATE_SATURATED),
    *(Code.INTERNAL_ERROR, Code.WRONG_GRAVITY),
    *(Code.LEADER_SILENT, Code.LEADER_JUMPED),
)
YIELDS = Code.COLLISION, *(code for code in Code if code.name.startswith("SENSOR"))
DRIVES = Code.DRIVE_ERROR, Code.DRIVE_OFF, Code.DRIVE_SILENT, Code.NOT_FINITE
WHEELS = Code.WHEELS_DISAGREE, Code.WHEEL_STUCK, Code.BASE_OVERSPEED
LIES = Code.BAD_READING, Code.ENCODER_REVERSED, Code.JOINT_STUCK
HEAT = Code.OVERHEAT, Code.OVERLOAD
SINKS = Code.RUNAWAY, Code.LOOP_OPEN
GRADES = HOLDS + YIELDS, DRIVES + WHEELS + LIES, HEAT, SINKS


class Arm:
    def __init__(self, tree):
        self.activity, self.gains, self.gripper = Activity.CARTESIAN, Gains.TUNED, [0.0, 0.0]
        self.group, self.steering, self.holds = Stub(control=self, in_tree=tree), self, 0

    def begin(self, activity):
        self.activity = activity

    def hold_joints(self, gains):
        self.activity, self.gains, self.holds = Activity.JOINT, gains, self.holds + 1


class Robot(WholeRobot):
    """Two moving arms, of two joints each."""

    def __init__(self, brakes=False, at_rest=False, starting=False):
        self.robot, self.at_rest = Stub(settings=Stub(brakes=brakes), wheels=["wheel"]), at_rest
        self.tick, self.cause = Tick(sizes={JOINTS: 4, GROUPS: 1}), FaultRecord()
        self.movers, self.ended = [Arm(0), Arm(1)], []
        self.trees = [
            Stub(
                dynamics=Stub(first=first, count=2, q=[0.0, 0.0]),
                readings=Stub(trust=[Trust.BOTH] * 2),
                tuning=Stub(max_unanswered=5),
            )
            for first in (0, 2)
        ]
        monitors, alarm = [Stub(raised=0), Stub(raised=0)], Stub(cause=self.cause)
        self.core = Stub(alarm=alarm, monitors=monitors, starting=starting, array=self)
        self.tick.time, self.tick.mode = 10.0, Mode.CARTESIAN
        self.tick.command.power = self.tick.sample.powered = True
        self.descent = Descent(self)
        self.safety = safety.Safety(self, self.descent)

    def enter(self, event):
        self.tick.mode = next_mode(self.tick.mode, event)

    def end_motion(self, status):
        self.ended.append(status)

    def can_switch_off(self):
        return self.at_rest

    def latch(self, *codes, joint=0):
        for code in codes:
            self.safety.latch(code, joint)
        return self

    def run(self, seconds):
        self.tick.time += seconds
        self.safety.react()

    def clear(self):
        """How long it takes [s]."""
        began = self.tick.time
        self.safety.clear()
        for _ in self.safety.clearing:
            self.tick.time += 0.25
        return self.tick.time - began

    @property
    def stances(self):
        return [
            (arm.activity, arm.gains) if arm.activity is Activity.JOINT else arm.activity
            for arm in self.movers
        ]

    @property
    def told(self):
        fault = self.tick.fault
        return fault.code, fault.joint, fault.group, fault.value, fault.limit


@pytest.fixture(autouse=True)
def _trust_is_restored(monkeypatch):
    def trust_again(robot, tree):
        readings = robot.trees[tree].readings
        doubted, readings.trust = any(readings.trust), [Trust.BOTH] * 2
        return doubted

    monkeypatch.setattr(safety, "trust_again", trust_again)


@pytest.mark.parametrize("code", [code for grade in GRADES for code in grade])
def test_a_fault_stops_both_arms_in_the_stance_of_its_kind(code):
    robot = Robot()
    robot.safety.latch(code, 2, 1.5, 1.0)
    own = SOFT if code in YIELDS else DAMPED if code in SINKS else FIRM
    assert robot.stances == [FIRM, own]
    assert (robot.tick.mode, robot.tick.stopped) == (Mode.FAULT, True)
    assert robot.ended == [MoveStatus.FAULTED]
    assert (robot.told, robot.tick.fault.time) == ((code, 2, -1, 1.5, 1.0), 10.0)
    robot.run(1.75)
    assert not robot.descent.steps
    robot.run(0.25)
    assert bool(robot.descent.steps) == (code in HEAT)
    robot.run(1e6)
    assert bool(robot.descent.steps) == (code in HEAT)
    braked = Robot(brakes=True).latch(code)
    assert braked.power == (code not in LIES + SINKS)
    assert braked.power or braked.stances == [OFF, OFF]


@pytest.mark.parametrize(
    ("place", "stances"),
    [
        ({}, [SOFT, SOFT]),
        ({"joint": 0}, [SOFT, FIRM]),
        ({"group": 0}, [SOFT, FIRM]),
        ({"joint": 4}, [SOFT, FIRM]),  # a wheel, of the base that the first arm rides on
    ],
)
def test_a_fault_is_of_its_joints_arm_or_its_groups_or_else_of_all(place, stances):
    robot = Robot()
    robot.safety.latch(Code.COLLISION, **place)
    assert robot.stances == stances
    assert robot.told == (Code.COLLISION, place.get("joint", -1), place.get("group", -1), 0, 0)


@pytest.mark.parametrize("first", range(4))
def test_the_first_of_the_gravest_faults_is_shown(first):
    for earlier in GRADES[first][0], GRADES[first][-1]:
        for second, grade in enumerate(GRADES):
            for later in grade[0], grade[-1]:
                robot = Robot().latch(earlier).latch(later, joint=2)
                shown = (later, 2, 2) if second > first else (earlier, 0, 1)
                assert (*robot.told[:2], robot.tick.fault.count) == shown
                assert len(robot.ended) == 1


@pytest.mark.parametrize(
    ("codes", "stance", "holds_anew"),
    [
        ((Code.COLLISION, Code.OVERSPEED), SOFT, False),
        ((Code.OVERSPEED, Code.COLLISION), SOFT, True),
        ((Code.COLLISION, Code.DRIVE_OFF), FIRM, True),
        ((Code.DRIVE_OFF, Code.COLLISION), SOFT, True),
        ((Code.DRIVE_OFF, Code.BAD_READING), FIRM, True),
        ((Code.DRIVE_OFF, Code.DRIVE_ERROR), FIRM, False),
        ((Code.RUNAWAY, Code.COLLISION), DAMPED, False),
    ],
)
def test_the_arm_reacts_to_all_that_is_latched(codes, stance, holds_anew):
    robot = Robot().latch(codes[0])
    holds = robot.movers[0].holds
    robot.latch(codes[1]).run(0.5)
    assert (robot.stances[0], robot.movers[0].holds) == (stance, holds + holds_anew)


@pytest.mark.parametrize(
    ("first", "second", "count"), [(0, 1, 1), (-1, 2, 1), (2, 0, 2), (0, -1, 2)]
)
def test_a_cause_that_lasts_is_latched_once_an_arm(first, second, count):
    robot = Robot().latch(Code.COLLISION, joint=first).latch(Code.COLLISION, joint=second)
    assert len(robot.safety.latched) == count


def test_a_cautious_hold_brakes_anew_at_a_new_fault_and_is_kept_to():
    robot = Robot()
    robot.hold_joints(Gains.CAUTIOUS)
    assert robot.latch(Code.OVERSPEED).movers[0].holds == 2
    robot.movers[0].activity, robot.movers[1].gains = Activity.LOWER, Gains.TUNED
    robot.run(0.0)
    assert robot.stances == [FIRM, FIRM]


def test_an_alarm_latches_the_milder_causes_too():
    robot = Robot()
    cause = robot.cause
    cause.code, cause.joint, cause.group, cause.value, cause.limit = Code.DRIVE_OFF, 1, 0, 2.0, 3.0
    robot.core.monitors[1].raised = 1 << Code.COLLISION
    robot.safety.take_alarm()
    assert (robot.stances, robot.told) == ([FIRM, SOFT], (Code.DRIVE_OFF, 1, 0, 2, 3))
    robot.core.monitors[0].raised = 1 << Code.RUNAWAY
    robot.safety.take_alarm()
    assert (robot.stances, robot.told) == ([DAMPED, SOFT], (Code.RUNAWAY, -1, -1, 0, 0))


def test_a_fault_does_not_hold_an_arm_that_is_off():
    robot = Robot()
    robot.switch_off()
    assert robot.latch(Code.OVERSPEED).stances == [OFF, OFF]


@pytest.mark.parametrize("starting", [False, True])
@pytest.mark.parametrize("at_rest", [False, True])
def test_a_fault_while_the_drives_come_on_switches_off_an_arm_that_cannot_fall(starting, at_rest):
    robot = Robot(starting=starting, at_rest=at_rest).latch(Code.DRIVE_ERROR)
    assert (robot.power, robot.core.starting) == (not (starting and at_rest), False)


def test_a_new_fault_ends_a_lowering_but_for_that_of_a_hot_arm():
    robot = Robot()
    robot.descent.start()
    assert not robot.latch(Code.DRIVE_OFF).descent.steps
    robot.latch(Code.OVERHEAT).run(2.0)
    steps, robot.movers[1].activity = robot.descent.steps, Activity.LOWER
    robot.latch(Code.OVERLOAD, joint=2).latch(Code.RUNAWAY)
    assert (robot.stances, robot.descent.steps) == ([DAMPED, Activity.LOWER], steps)
    robot.movers[1].activity = Activity.CARTESIAN
    robot.run(0.0)
    assert robot.stances[1] == FIRM


def test_clearing_leaves_a_hold_at_the_tuned_gains():
    robot = Robot()
    robot.safety.clear()
    assert not robot.safety.clearing
    for count in 1, 2:
        assert robot.latch(Code.COLLISION).clear() == 0.25  # the cause is looked at again first
        assert robot.stances == [(Activity.JOINT, Gains.TUNED)] * 2
        assert (robot.tick.mode, robot.told[0], robot.safety.latched) == (Mode.HOLD, Code.NONE, [])
        assert robot.tick.command.recoveries[0] == count


def test_a_graver_fault_ends_a_clearing():
    robot = Robot().latch(Code.OVERSPEED)
    robot.safety.clear()
    assert not robot.latch(Code.DRIVE_OFF).safety.clearing


def test_a_cause_that_stays_is_told_and_readings_that_are_trusted_again_are_held_on():
    robot = Robot().latch(Code.BAD_READING)
    cause, holds, robot.trees[1].readings.trust[0] = robot.cause, robot.movers[0].holds, Trust.STUCK
    cause.code, cause.joint, cause.group, cause.value, cause.limit = Code.COLLISION, 3, 1, 2.0, 3.0
    steps = (robot.safety.clear(), robot.safety.clearing)[1]
    next(steps)
    assert robot.movers[0].holds == holds  # until a tick has read them
    assert len([robot.run(0.25) for _ in steps]) == 4.5 / 0.25
    assert (robot.tick.mode, robot.told) == (Mode.FAULT, (Code.COLLISION, 3, 1, 2, 3))
    assert (robot.stances, robot.movers[0].holds) == ([FIRM, FIRM], holds + 1)


# Why `clear_fault` is refused: the cause, and the remedy.
REFUSALS = {
    "hot or lowered": (
        "The drive is still too hot, or the arm is being lowered.",
        "Wait, then try again.",
    ),
    "runaway": (
        "A hold could start a runaway.",
        "Support the arm, disable it with force, and mend the cause.",
    ),
    "one is off": (
        "One arm is off or silent, and clearing would power it up.",
        "End the daemon, which lowers the others; or support them and disable with force.",
    ),
}


def assert_refused(robot, why):
    with pytest.raises(Refused) as refusal:
        robot.safety.clear()
    assert refusal.value.message == " ".join(REFUSALS[why])
    assert (refusal.value.code, robot.safety.clearing) == ("fault_remains", None)


@pytest.mark.parametrize(
    ("code", "trust", "lowering", "why"),
    [
        (Code.OVERHEAT, Trust.BOTH, False, "hot or lowered"),
        (Code.OVERSPEED, Trust.BOTH, True, "hot or lowered"),
        (Code.RUNAWAY, Trust.BOTH, False, "runaway"),
        (Code.ENCODER_REVERSED, Trust.REVERSED, False, "runaway"),
    ],
)
def test_no_request_ends_a_reaction_until_the_arm_is_off(code, trust, lowering, why):
    robot = Robot().latch(code)
    robot.trees[1].readings.trust[1], robot.descent.steps = trust, iter(()) if lowering else None
    assert_refused(robot, why)
    robot.switch_off()
    robot.cause.code = Code.OVERLOAD
    assert_refused(robot, "hot or lowered")
    robot.cause.code = Code.NONE
    robot.clear()
    assert (robot.tick.mode, robot.power, robot.stances) == (Mode.DISABLED, False, [OFF, OFF])


@pytest.mark.parametrize(
    ("powered", "unanswered", "refused", "stays_on"),
    [
        ((1, 0, 0, 1), (4, 0, 0, 0), False, True),
        ((1, 1, 0, 0), (0, 0, 0, 0), True, False),
        ((0, 0, 1, 1), (0, 0, 0, 0), True, False),
        ((1, 1, 1, 1), (0, 0, 5, 5), True, False),
        ((0, 0, 0, 0), (5, 5, 0, 0), True, False),
        ((0, 0, 0, 0), (0, 0, 0, 0), False, False),
        ((0, 0, 0, 0), (5, 5, 5, 5), False, True),  # they may be holding
    ],
)
def test_clearing_powers_no_arm_up(powered, unanswered, refused, stays_on):
    for brakes in False, True:
        robot = Robot(brakes).latch(Code.DRIVE_OFF)
        robot.tick.sample.powered, robot.tick.sample.unanswered = powered, unanswered
        if refused and not brakes:
            assert_refused(robot, "one is off")
            robot.switch_off()
        robot.clear()
        assert (robot.power, robot.tick.mode) == (
            stays_on,
            Mode.HOLD if stays_on else Mode.DISABLED,
        )
