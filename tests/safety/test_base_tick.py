"""What a tick makes of a rolling base's drives, and when it lets them be driven, braked or off."""

from types import SimpleNamespace as Stub

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.spatial.transform import Rotation

from controlsvc.collision.geometry import Geometry
from controlsvc.control.estimation.readings import Trust
from controlsvc.control.group import Activity, GroupControl, Source
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.layout import GROUPS, JOINTS
from controlsvc.link.faults import FaultCode as Code
from controlsvc.link.tick import Tick
from controlsvc.mechanics.wheels import MOTORS, add_wheel, place_wheels
from controlsvc.names import Limit
from controlsvc.runtime.gate import Gate
from controlsvc.runtime.monitors import Alarm, TreeMonitors
from controlsvc.runtime.rolling import tick
from controlsvc.runtime.rolling.record import Base

PERIOD, NOW, RADIUS, ARM = 0.01, 8.0, 0.125, 2
KINDS = pytest.mark.parametrize("omni", [False, True])
READINGS = "q", "qd", "torque", "age", "temperature", "unanswered", "error", "powered"
COMMANDS = "torque", "position", "velocity", "stiffness", "damping"


class Mobile:
    """A sound base in control, on two plain wheels or four omni wheels, with an arm of two joints.

    The tick's rows are the coordinates, the arm and the motors; the drives' are motors and arm.
    """

    def __init__(self, omni=False):
        self.count, self.motors = count, motors = (3, 4) if omni else (2, 2)
        self.joints = joints = count + ARM
        self.base = base = Base(sizes={MOTORS: motors, JOINTS: motors + ARM, GROUPS: 3})
        self.tree = tree = Tree(sizes={JOINTS: joints})
        self.record = record = Tick(sizes={JOINTS: joints + motors, GROUPS: 3})
        self.gate, self.monitors, self.alarm = Gate(sizes={JOINTS: joints}), TreeMonitors(), Alarm()
        self.groups, self.tasks = [GroupControl() for _ in range(3)], [Task() for _ in range(3)]
        self.core = Stub(
            **{"record": record, "alarm": self.alarm, "groups": self.groups, "tasks": self.tasks},
            **{"trees": [tree], "gates": [self.gate], "monitors": [self.monitors]},
            **{"geometry": Geometry(), "gravity": np.array([0.0, 0.0, -9.8]), "dt": PERIOD},
        )
        for angle in np.arange(motors) * 2 * np.pi / motors:
            place = 0.25 * np.sin(angle), -0.25 * np.cos(angle)
            add_wheel(base.wheels, place, RADIUS, angle * omni, 0.0 if omni else None)
        place_wheels(base.wheels, base.odometry.angles)
        base.coordinates, base.joints, base.sample.powered = count, joints, True
        base.tuning.rated_torque, base.tuning.max_temperature_c = 3.0, 80.0
        tree.tuning.period, tree.tuning.max_velocity, tree.tuning.max_unanswered = PERIOD, 0.5, 5
        tree.end_group, tree.observer.present, self.gate.not_finite = 3, True, -1
        tree.effort.activity = self.groups[0].activity = Activity.JOINT
        record.time, base.odometry.time, record.command.power = NOW, NOW, True
        self.odometry, self.traction, self.cause = base.odometry, base.traction, self.alarm.cause

    def run(self, step, *more):
        return step([self.core], [self.base], *more)

    def read(self):
        """The trouble that is found."""
        self.run(tick.read_wheels, NOW)
        return told(self.base.trouble)


def told(fault):
    return (fault.code, fault.joint, approx(fault.value), fault.limit) if fault.code else None


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """What the steps that have tests of their own were last given, after the base."""
    calls = {}

    def note(name, result=None):
        def noted(base, *given):
            calls[name] = given
            return result

        monkeypatch.setattr(tick, name, noted)

    for name in "update_odometry", "question_wheels", "brake_wheels", "release_wheels":
        note(name)
    note("advance_course"), note("twist_for_tool", (1.0, 2.0, 3.0)), note("drive_wheels", True)
    return calls


def turn(yaw):
    return Rotation.from_rotvec([0, 0, yaw]).as_matrix()


@KINDS
def test_every_reading_and_command_reaches_its_own_row(omni):
    robot = Mobile(omni)
    own, record = robot.base, robot.record
    rows = np.r_[robot.joints + np.arange(robot.motors), robot.count + np.arange(ARM)]
    for k, name in enumerate(READINGS):
        getattr(own.sample, name)[:] = np.arange(len(rows)) + 10 * k + 1
    for k, name in enumerate(COMMANDS):
        getattr(record.command, name)[:] = np.arange(len(record.command.torque)) + 10 * k + 1
        getattr(own.command, name)[:] = -np.arange(len(rows)) - 10 * k - 1
    robot.read(), robot.run(tick.write_wheels)
    for name in READINGS:
        assert getattr(record.sample, name)[rows].tolist() == getattr(own.sample, name).tolist()
    for name in COMMANDS:
        sent = getattr(own.command, name)
        assert getattr(record.command, name)[rows].tolist() == sent.tolist()
        assert np.sign(sent).tolist() == [-1] * robot.motors + [1] * ARM


@KINDS
@pytest.mark.parametrize(("since", "age"), [(0.25, 0.25), (np.inf, 1e3)])
def test_the_coordinates_read_as_joints_do_by_the_odometry(omni, since, age):
    robot = Mobile(omni)
    sample, odometry, count = robot.record.sample, robot.odometry, robot.count
    odometry.pose, odometry.travel, odometry.twist = (1.0, 2.0, 0.7), 5.0, (0.1, 0.2, 0.3)
    odometry.time = NOW - since
    sample.torque = sample.temperature = sample.unanswered = sample.error = 7
    assert not robot.read()
    assert sample.q[:count].tolist() == ([1, 2, 0.7] if omni else [5, 0.7])
    assert sample.qd[:count] == approx(turn(0.7) @ odometry.twist if omni else [0.1, 0.3])
    assert [set(getattr(sample, name)[:count]) for name in READINGS[2:]] == [
        {value} for value in (0, age, 0, 0, 0, True)
    ]
    robot.base.sample.powered[0] = False
    robot.read()
    assert not sample.powered[:count].any()


@pytest.mark.parametrize(("present", "held"), [(True, False), (False, False), (True, True)])
def test_a_wheel_is_expected_to_roll_only_in_control_and_clear_of_obstacles(calls, present, held):
    robot = Mobile(omni=True)
    robot.tree.joint_reference.qd[:3], robot.tree.dynamics.q[2] = (0.1, 0.2, 0.3), 0.7
    robot.tree.observer.present[0], robot.record.limits[Limit.CLEARANCE] = present, held
    robot.read()
    expected = turn(-0.7) @ (0.1, 0.2, 0.3) * (present and not held)
    assert calls["update_odometry"][:3] == (NOW, present, approx(expected))


def test_a_lie_takes_the_base_out_of_control_and_the_arms_model_until_the_faults_are_cleared():
    robot = Mobile()
    lie, sample = robot.odometry.lie, robot.record.sample
    robot.odometry.twist, robot.tree.readings.trust[0] = 0.1, Trust.NEITHER
    for _ in range(2):
        lie.code, lie.joint, lie.value, lie.limit = Code.WHEEL_STUCK, 5, 2.0, 1.0
        robot.traction.freed, robot.traction.braked = 0b10, True
        assert robot.read() == (Code.WHEEL_STUCK, 5, 2, 1)
        assert (sample.error[:2].tolist(), sample.qd[:2].tolist()) == ([1, 1], [0, 0])
        robot.record.command.recoveries += 1
        robot.tree.readings.trust[0] = Trust.BOTH
        assert (robot.read(), robot.traction.freed, robot.traction.braked) == (None, 0, False)


@pytest.mark.parametrize("coordinate", [0, 1])
def test_a_coordinate_that_the_core_distrusts_is_a_bad_reading(coordinate):
    robot = Mobile()
    readings = robot.tree.readings
    readings.trust[[coordinate, 2]], readings.discord, readings.tolerance = Trust.NEITHER, 0.3, 0.1
    assert robot.read() == (Code.BAD_READING, coordinate, 0.3, 0.1)


@pytest.mark.parametrize(
    ("fields", "sound", "bad", "code", "value", "limit"),
    [
        (["unanswered"], 4, 5, Code.DRIVE_SILENT, 5, 5),
        (["error"], 0, 1, Code.DRIVE_ERROR, 1, 0),
        (["q"], 1e6, np.nan, Code.NOT_FINITE, 0, 0),
        (["qd"], 1e6, np.inf, Code.NOT_FINITE, 0, 0),
        (["age"], 1e6, np.nan, Code.NOT_FINITE, 0, 0),
        (["q", "qd", "age"], 1e6, 7e307, Code.NOT_FINITE, 0, 0),
    ],
)
def test_the_first_wheel_whose_drive_fails_is_named(fields, sound, bad, code, value, limit):
    robot = Mobile()
    for failed in [0], [1], [0, 1], [2, 3]:
        for field in fields:
            getattr(robot.base.sample, field)[:] = np.where(np.isin(range(4), failed), bad, sound)
        with np.errstate(over="ignore"):
            found = robot.read()
        assert found == ((code, robot.joints + failed[0], value, limit) if failed[0] < 2 else None)


@pytest.mark.parametrize("way", [-1.0, 1.0])
@pytest.mark.parametrize(
    ("ratios", "named"),
    [((1.5, 1.3, 0), 0), ((1.3, 1.5, 1.4), 1), ((1.5, 1.5, 1.5), 0), ((0, 1, 1.26), 2)],
)
def test_a_quarter_over_a_speed_limit_for_over_40_ms_is_too_fast(way, ratios, named):
    robot, limits = Mobile(omni=True), np.array([4.0, 0.5, 2.0])
    robot.tree.tuning.max_velocity[:3], robot.tree.tuning.period = limits, 0.02
    for shares in ratios, ratios, 1.25, ratios, ratios:
        robot.odometry.twist = way * limits * shares
        assert not robot.read()
    found = Code.BASE_OVERSPEED, named, ratios[named] * limits[named], limits[named]
    assert robot.read() == found
    robot.odometry.twist *= 2
    assert robot.read() == found


def test_a_base_that_is_out_of_control_may_be_pushed_at_any_speed():
    robot = Mobile()
    robot.odometry.twist, robot.tree.observer.present[0], robot.tree.tuning.period = 9.0, False, 1.0
    assert not robot.read()


@KINDS
def test_the_rotors_add_their_kinetic_energy(omni):
    robot, twist = Mobile(omni), np.array([0.3, -0.2 * omni, 0.6])
    count, rotors = robot.count, robot.tree.dynamics.rotors
    robot.base.tuning.armature = armature = np.arange(robot.motors) + 2.0
    robot.odometry.pose, rotors[:] = (1.0, 2.0, 0.7), 9.0
    robot.read()
    qd = turn(0.7) @ twist if omni else twist[::2]
    rates = np.array([motor.rate for motor in robot.base.wheels.motors]) @ twist
    assert qd @ rotors[:count, :count] @ qd == approx(armature @ rates**2)


def test_a_differential_bases_slide_lies_along_its_heading_and_feels_the_curve():
    robot, mounts = Mobile(), Rotation.from_rotvec([[0.1, 0.2, 0.3], [0.5, -0.4, 0.2]]).as_matrix()
    odometry, robot.base.mounts = robot.odometry, mounts
    odometry.pose, odometry.travel, odometry.twist = (1.0, 2.0, 0.7), 5.0, (0.4, 0.0, 0.3)
    robot.read()
    ahead, left, _ = turn(0.7).T
    for links in robot.tree.dynamics.links, robot.core.geometry.links:
        assert links[0].position + 5.0 * ahead == approx([1, 2, 0])
        assert links[0].rotation == approx(turn(0.7) @ mounts[0])
        assert links[1].rotation @ turn(0.7) == approx(mounts[1])  # the hinge adds the yaw again
    assert robot.tree.dynamics.gravity == approx(robot.core.gravity - 0.4 * 0.3 * left)


@pytest.mark.parametrize("joint", [1, 2])
def test_the_cores_alarm_about_a_coordinate_becomes_the_wheels_own(joint):
    robot = Mobile()
    trouble, cause, others = (
        robot.base.trouble,
        robot.cause,
        1 << Code.COLLISION | 1 << Code.RUNAWAY,
    )
    assert not robot.run(tick.watch_base)
    trouble.code, trouble.joint, trouble.value, trouble.limit = Code.WHEEL_STUCK, 5, 2.0, 1.0
    cause.code, cause.joint, robot.monitors.raised = (
        Code.DRIVE_ERROR,
        joint,
        others | 1 << Code.DRIVE_ERROR,
    )
    assert robot.run(tick.watch_base)
    if joint < robot.count:
        assert (told(cause), robot.monitors.raised) == ((Code.WHEEL_STUCK, 5, 2, 1), others)
    else:
        assert told(cause) == (Code.DRIVE_ERROR, joint, 0, 0)


@pytest.mark.parametrize(
    ("code", "joint", "off", "named"),
    [(Code.DRIVE_OFF, 0, 0, 4), (Code.DRIVE_OFF, 1, 1, 5), (Code.DRIVE_OFF, 2, 1, 2),
     (Code.OVERSPEED, 0, 1, 0)],
)  # fmt: skip
def test_the_wheel_that_is_off_is_named(code, joint, off, named):
    robot = Mobile()
    robot.cause.code, robot.cause.joint, robot.base.sample.powered[off] = code, joint, False
    robot.run(tick.watch_base)
    assert told(robot.cause) == (code, named, 0, 0)


def test_a_steady_torque_heats_a_wheels_winding_with_a_time_constant_of_a_minute():
    robot = Mobile()
    robot.traction.torque[1], robot.core.dt = -4.5, 0.2
    ticks = next(n for n in range(1, 400) if robot.run(tick.watch_base))
    assert ticks * 0.2 == approx(-60 * np.log(1 - (3 / 4.5) ** 2), abs=0.2)


@pytest.mark.parametrize(
    ("torque", "temperature", "found"),
    [(3.0, 80, None), (3.1, 99, (Code.OVERLOAD, 5, 3.1, 3)), (3.0, 81, (Code.OVERHEAT, 5, 81, 80))],
)
@pytest.mark.parametrize("other", [Code.COLLISION, Code.RUNAWAY])
def test_only_a_runaway_is_graver_than_a_hot_wheel(torque, temperature, found, other):
    robot = Mobile()
    robot.traction.torque[1], robot.base.sample.temperature[1] = torque, temperature
    robot.core.dt, robot.cause.code, robot.monitors.raised = 1e3, other, 1 << other
    robot.run(tick.watch_base), robot.run(tick.watch_base)
    assert told(robot.cause) == (found if found and other != Code.RUNAWAY else (other, 0, 0, 0))
    assert robot.monitors.raised == 1 << other | 1 << (found[0] if found else other)


@KINDS
def test_an_arms_walls_ride_on_the_base(omni):
    robot = Mobile(omni)
    body, task, walls, own = robot.tasks[0], robot.tasks[2], robot.groups[2].walls, robot.base.walls
    body.position, body.rotation, body.twist = (1, 2, 0), turn(np.pi / 2), (0.1, 0.2, 0, 0, 0, 0.5)
    task.position, task.drift, robot.tree.dynamics.gravity = (1, 2.4, 1), 1.0, (0.3, 0, -9.8)
    walls.count, own[2].each[0].normal, own[2].each[0].origin = 1, (1, 0, 0), (0.2, 0, 0.3)
    robot.run(tick.watch_base)
    assert (*walls.each[0].normal, *walls.each[0].origin) == approx((0, 1, 0, 1, 2.2, 0.3))
    assert walls.velocity == approx([0.1 - 0.5 * 0.4, 0.2, 0])
    assert task.drift[:3] == approx([1 if omni else 0.7, 1, 1])  # a curve is no true gravity


@pytest.mark.parametrize("in_world", [False, True])
@pytest.mark.parametrize("live", [False, True])
def test_a_clients_twist_is_followed_until_it_expires(calls, in_world, live):
    robot = Mobile(omni=True)
    own, course = robot.groups[0], robot.base.course
    own.source, course.in_world, course.followed = Source.TWIST, in_world, 2
    own.stream.incoming.velocity[:6], own.stream.expiry = range(1, 7), NOW if live else NOW - 1e-9
    robot.tree.joint_reference.q[2], robot.record.rolling.followed = 0.7, 2
    robot.run(tick.steer_base)
    wanted = turn(-0.7 * in_world) @ (1, 2, 6) * live
    assert calls == {"advance_course": (robot.tree, approx(wanted), not in_world, PERIOD)}
    assert robot.record.rolling.followed == 0


def test_a_base_follows_a_tool_only_while_that_is_its_source(calls):
    robot = Mobile()
    robot.base.course.followed = 2
    robot.run(tick.steer_base)
    assert not calls
    robot.groups[0].source = Source.FOLLOW
    robot.run(tick.steer_base)
    assert calls["twist_for_tool"] == (robot.groups[0], robot.groups[2])
    assert calls["advance_course"] == (robot.tree, (1, 2, 3), False, PERIOD)
    assert robot.record.rolling.followed == 2


@pytest.mark.parametrize(
    ("arm", "wall", "lost"),
    [
        ({"out_of_reach": True}, {}, True),
        ({"gap": 0.01}, {}, False),
        ({"gap": 0.011}, {}, True),
        ({"gap": 0.1, "spring": True}, {}, False),
        ({"gap": 0.11, "spring": True}, {}, True),
        ({}, {"touched": True}, True),
        ({}, {"touched": True, "table": True}, False),
        ({"out_of_reach": True, "activity": Activity.JOINT}, {}, False),
    ],
)
def test_a_pose_is_given_up_once_the_moving_base_has_taken_it_out_of_reach(arm, wall, lost):
    robot = Mobile()
    for group in robot.groups:
        group.activity, group.walls.count = Activity.CARTESIAN, 2
        for record, fields in (group, arm), (group.walls.each[0], wall):
            for name, value in fields.items():
                setattr(record, name, value)
    for robot.tree.dynamics.qd, moving in ((0.005, 0.005, 9, 9), False), ((-0.006, 0, 0, 0), True):
        assert robot.run(tick.steer_base) == 0b110 * (lost and moving)
    robot.groups[0].source, robot.base.course.followed = Source.FOLLOW, 1
    assert robot.run(tick.steer_base) == 0b100 * lost


def write(robot, calls):
    """What is done with the wheels."""
    calls.clear()
    robot.base.command.power = robot.record.command.power
    robot.run(tick.write_wheels)
    return [name.removesuffix("_wheels") for name in calls if name != "question_wheels"]


@pytest.mark.parametrize("trouble", [None, "damped", "not finite", 0, 1, "arm", "refused"])
def test_the_wheels_are_driven_only_while_all_is_well_and_else_braked(calls, monkeypatch, trouble):
    robot = Mobile()
    if trouble == "damped":
        robot.tree.effort.activity = Activity.DAMP
    elif trouble == "not finite":
        robot.gate.not_finite = 0
    elif trouble == "refused":
        monkeypatch.setattr(tick, "drive_wheels", lambda *_: False)
    elif trouble is not None:
        robot.tree.observer.present[2 if trouble == "arm" else trouble] = False
    assert write(robot, calls) == ["drive" if trouble in (None, "arm") else "brake"]


@pytest.mark.parametrize("but", [None, "by hand", "braked", "off"])
def test_the_wheels_are_questioned_only_while_they_are_steered(calls, but):
    robot = Mobile(omni=True)
    robot.tree.joint_reference.qd[:3], robot.tree.dynamics.q[2] = (0.1, 0.2, 0.3), 0.7
    robot.groups[0].activity = Activity.FREEDRIVE if but == "by hand" else Activity.JOINT
    robot.traction.braked, robot.record.command.power = but == "braked", but != "off"
    write(robot, calls)
    wanted = approx(turn(-0.7) @ (0.1, 0.2, 0.3))
    assert calls["question_wheels"] == (robot.tree, wanted, but is None, PERIOD)


@pytest.mark.parametrize("brakes", [False, True])
@pytest.mark.parametrize("until", ["it stands", "1.5 s"])
def test_drives_that_are_to_go_off_brake_a_rolling_base_first_but_never_come_on_again(
    calls, brakes, until
):
    robot = Mobile(omni=True)
    sent, robot.base.has_brakes = robot.base.command, brakes
    robot.odometry.qd, robot.gate.sent, robot.tree.tuning.hold_damping = 1.0, range(5), range(5, 10)
    write(robot, calls)
    robot.record.command.power, robot.record.time = False, NOW + 1.49
    assert (write(robot, calls), sent.power[0]) == (["brake"], True)
    assert sent.torque[4:].tolist() == [3 * brakes, 4 * brakes]
    assert sent.damping.tolist() == [0, 0, 0, 0, 8, 9]
    robot.odometry.qd, robot.record.time = (
        (0, NOW + 1.49) if until == "it stands" else (1, NOW + 1.5)
    )
    for _ in range(2):
        assert (write(robot, calls), sent.power[0]) == (["release"], False)
        robot.odometry.qd = 1.0


@pytest.mark.parametrize("source", [Source.FOLLOW, Source.TWIST])
def test_a_base_that_follows_a_tool_keeps_its_own_reference(calls, source):
    robot = Mobile()
    robot.groups[0].source, robot.base.course.reference = source, (1, 2, 3)
    write(robot, calls)
    for kept in robot.record.q_asked, robot.record.q_reference, robot.tree.joint_reference.q:
        assert kept[:3].tolist() == ([1, 2, 0] if source is Source.FOLLOW else [0, 0, 0])


@pytest.mark.parametrize(("braked", "rolling"), [(False, True), (True, False), (True, True)])
def test_the_record_tells_how_the_base_fares(calls, braked, rolling):
    robot = Mobile(omni=True)
    record, out, torques = robot.record, robot.record.rolling, np.array([1.0, 2.0, -3.0, 5.0])
    record.groups[0].pose[:3], record.q[:3], robot.base.sample.torque[:4] = (
        (1, 2, 3),
        (9, 9, 0.7),
        torques,
    )
    robot.odometry.twist, robot.odometry.slip = (0.1, 0.2, 0.3), (0.01, -0.03, 0.02, 0.0)
    robot.traction.braked, robot.odometry.qd = braked, rolling
    write(robot, calls)
    assert (*out.odometry, *out.twist, out.slip) == (1, 2, 0.7, 0.1, 0.2, 0.3, 0.03)
    assert (out.braked, out.coasting) == (braked, braked and rolling)
    push = np.array([1.0 + 3.0, 2.0 - 5.0, 0.25 * torques.sum()]) / RADIUS
    assert record.sample.torque[:3] == approx(turn(0.7) @ push)
