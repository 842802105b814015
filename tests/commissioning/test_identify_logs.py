"""`identify --from`, on logs whose torques come from Pinocchio."""

from dataclasses import replace

import numpy as np
import pytest
import tomli
from numpy.testing import assert_allclose

from controlsvc.commissioning import logs
from controlsvc.commissioning.excitation import plan_tour
from controlsvc.commissioning.identification import measure
from controlsvc.config.files import update_robot_file
from controlsvc.robot import build_model, load_robot
from tests.cli.shell import controlsvc, run
from tests.commissioning.logged import ARMATURE, COULOMB, ROBOT, VISCOUS, link_torques, logged
from tests.commissioning.rig import copy_of
from tests.records.recording import recorded

TIME = np.arange(0, 30, 0.01)
PLAIN = logged(TIME)
JOINT = np.eye(6)
SIZES = np.array([1, 1, 1, 0.3, 0.3, 0.3])
ANYWHERE = np.random.default_rng(1).uniform(*map(ROBOT.per_joint, ("lower", "upper")), (100, 6))
WRIST = """
[[transmissions]]  # a differential
joints = ["joint5", "joint6"]
matrix = [[1, 1], [1, -1]]  # as drawn
"""
MOTORS = (JOINT[4] + JOINT[5], 0.12, 0.05, 0.006), (JOINT[4] - JOINT[5], 0.2, 0.02, 0.01)


@pytest.fixture
def path(tmp_path):
    return copy_of("yam", tmp_path)


def fitted(path, readings, *options, **layout):
    log = path.with_name("log.csv")
    log.write_text(readings.text(**layout))
    result = controlsvc("identify", path, "--from", log, "--json", *options).json
    assert result["written"]
    return load_robot(path)


def gravity(robot):
    return np.array(list(map(build_model(robot).gravity_torque, ANYWHERE)))


def test_a_log_gives_friction_and_gravity_to_a_file_without_drives(path):
    drives = {("joints", name, "drive"): None for name in ROBOT.joint_names}
    update_robot_file(path, drives | {("gripper",): None, ("buses",): None})
    robot = fitted(path, PLAIN)
    assert_allclose(robot.per_joint("coulomb"), COULOMB, rtol=0.08)
    assert_allclose(robot.per_joint("viscous"), VISCOUS, atol=0.02)
    assert_allclose(robot.per_joint("armature")[:3], ARMATURE[:3], rtol=0.2)
    assert_allclose(robot.per_joint("load_friction")[1:5], 0.2, atol=0.015)
    assert_allclose(gravity(robot), link_torques(ANYWHERE), atol=0.05)
    assert [joint.gear_stiffness for joint in robot.joints] == [None] * 6


@pytest.mark.parametrize(
    "time",
    [
        np.arange(0, 40, 0.1),
        np.arange(0, 12, 0.0007),
        np.cumsum(np.random.default_rng(0).exponential(0.02, 2000)),
        TIME[TIME % 3 > 0.4],
    ],
    ids=["10 Hz", "1.4 kHz", "uneven", "gaps"],
)
def test_any_rate_will_do(path, time):
    robot = fitted(path, replace(logged(time), time=time + 1.7e9))
    assert_allclose(robot.per_joint("load_friction")[1:4], 0.2, atol=0.02)
    assert_allclose(gravity(robot), link_torques(ANYWHERE), atol=0.1)


def test_rests_a_days_gap_and_a_knock_do_not_bias_the_fit(path):
    rows = np.r_[0:1500, np.full(20_000, 1500), 1500:3000]
    time = 0.01 * np.arange(len(rows)) + 86_400 * (rows > 2200)
    log = replace(PLAIN.rows(rows), time=time)
    log.torque[1500:21_500] += 0.3  # held by stiction
    log.torque[100:140, 1:3] += 4.0
    assert_allclose(gravity(fitted(path, log)), link_torques(ANYWHERE), atol=0.1)


def test_a_continuous_joint_may_wrap_but_not_be_in_degrees(path):
    urdf = path.with_name("robot.urdf")
    urdf.write_text(
        urdf.read_text().replace('"joint1" type="revolute"', '"joint1" type="continuous"')
    )
    (log := path.with_name("log.csv")).write_text(PLAIN.times(q=1 + 56.3 * JOINT[0]).text())
    assert (
        "rad/s. Give positions in rad"
        in controlsvc("identify", path, "--from", log, status=2).words
    )
    wrapped = replace(PLAIN, q=np.where(JOINT[0], PLAIN.q % (2 * np.pi), PLAIN.q))
    assert fitted(path, wrapped).joints[0].coulomb == pytest.approx(COULOMB[0], rel=0.05)


def test_drives_of_unequal_gains_leave_no_posture_that_friction_cannot_hold(path):
    gain = np.array([1, 1.05, 0.95, 1, 1, 1])
    (log := path.with_name("log.csv")).write_text(logged(TIME, gain=gain).text())
    words = controlsvc("identify", path, "--from", log).words
    assert "torque_scale of joint2 by 0.95, joint3 by 1.05" in words
    needed = gain * link_torques(ANYWHERE)
    assert (np.abs(gravity(load_robot(path)) - needed) < COULOMB + 0.2 * np.abs(needed)).all()


def test_gears_that_the_motion_cannot_show_stay_as_declared(path):
    declared = {"backlash": 0.003, "gear_stiffness": 2500.0}
    update_robot_file(path, {("joints", "joint2", key): value for key, value in declared.items()})
    update_robot_file(path, {("joints", "joint3", "load_friction"): 0.3})
    log = path.with_name("log.csv")
    log.write_text(logged(TIME, stiffness=4000, play=0.002, load_friction=0).text())
    assert "hang a weight on its link" in controlsvc("identify", path, "--from", log).words
    joints = tomli.loads(path.read_text())["joints"]
    assert joints["joint2"].items() > declared.items()
    assert not {*declared, "load_friction"} & {*joints["joint4"]}
    assert joints["joint3"]["load_friction"] == 0


def test_soft_gears_show_in_the_torques(path):
    robot = fitted(path, logged(TIME, stiffness=400 * SIZES))
    assert_allclose(robot.per_joint("gear_stiffness")[1:4], 400 * SIZES[1:4], rtol=0.25)
    assert robot.joints[0].gear_stiffness is None  # no weight twists it
    assert_allclose(gravity(robot), link_torques(ANYWHERE), atol=0.08)


def test_encoders_beyond_the_gears_show_stiffness_and_play(path):
    log = logged(TIME, stiffness=2000 * SIZES, play=0.003)
    fitted(path, log)  # so that the gears are the only news
    log.link_q[:, 2] += np.random.default_rng(0).normal(0, 0.02, len(TIME))
    robot = fitted(path, replace(log, link_q=log.link_q + 0.01), parts=("q", "torque", "link_q"))
    stiffness, play = robot.per_joint("gear_stiffness"), robot.per_joint("backlash")
    assert_allclose(stiffness[[1, 3, 4]], [2000, 600, 600], rtol=0.08)
    assert play[4] == pytest.approx(0.003, rel=0.1)
    assert (np.isnan(stiffness[2]), play[2]) == (True, 0)


def test_coupled_motors_get_their_own_figures(path):
    log = logged(TIME, motors=MOTORS)
    (csv := path.with_name("log.csv")).write_text(log.text())
    assert "[[transmissions]]" in controlsvc("identify", path, "--from", csv, status=1).words
    path.write_text(path.read_text() + WRIST)
    robot = fitted(path, log)
    (table,) = robot.settings.transmissions
    assert_allclose(table.coulomb, [0.12, 0.2], rtol=0.05)
    # No motion tells the joints' own viscous friction from as much in both motors.
    assert_allclose(table.viscous, np.array([0.05, 0.02]) + VISCOUS[4:].mean() / 2, atol=0.01)
    assert_allclose(robot.per_joint("coulomb"), COULOMB, rtol=0.1)
    assert WRIST in path.read_text()


def test_a_motor_that_turns_one_joint_takes_over_that_joints_figures(path):
    path.write_text(path.read_text() + WRIST.replace("[[1, 1], [1, -1]]", "[[2, 0], [1, -1]]"))
    robot = fitted(path, logged(TIME, motors=MOTORS[1:]))
    assert robot.joints[4].coulomb == 0
    assert_allclose(robot.settings.transmissions[0].coulomb, [COULOMB[4] / 2, 0.2], rtol=0.1)


def test_an_included_arms_motors_go_into_its_group(path):
    path.write_text(included := path.read_text() + WRIST)
    pair = path.with_name("pair.toml")
    pair.write_text(
        'format = 1\nname = "pair"\n[groups.left]\nrobot = "robot.toml"\n[groups.right]\n'
        'robot = "robot.toml"\nbase.position = [0, -1, 0]\nbuses.arm.device = "can1"\n'
    )
    robot = fitted(pair, logged(TIME, motors=MOTORS), "--group=right", prefix="right_")
    left, right = robot.settings.transmissions
    assert (left.coulomb, path.read_text()) == ((), included)
    assert_allclose(right.coulomb, [0.12, 0.2], rtol=0.05)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (PLAIN.times(q=180 / np.pi), "not degrees"),
        (PLAIN.times(time=1000), "not milliseconds"),
        (PLAIN.times(time=0), "with all its decimals"),
        (PLAIN.times(time=0.01), "time in seconds"),
        (PLAIN.times(torque=1000), "thousandths"),
        (PLAIN.times(torque=0.4), "not currents"),
        (PLAIN.times(torque=1 + JOINT[4]), "'joint5' is too large"),
        (PLAIN.times(torque=1 - JOINT[0]), "'joint1' never changes"),
        (PLAIN.times(torque=1 - 2 * JOINT[5]), "'joint6' fit far better with the sign of its torq"),
        (PLAIN.times(q=1 - 2 * JOINT[0]), "'joint1' fit far better with the sign"),
        (PLAIN.times(q=1 - 2 * JOINT[3], torque=1 - 2 * JOINT[3]), "position and torque flipped"),
        (PLAIN.rows(TIME < 0.2), "no joint moves"),
        (PLAIN.times(q=1 - JOINT[2]), "'joint3' moves by 0,"),
        (replace(PLAIN, q=np.sort(PLAIN.q, axis=0)), "one way or the other"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_log_that_would_mislead_is_refused_with_the_cause(path, log, words):
    before, csv = path.read_bytes(), path.with_name("log.csv")
    csv.write_text(log.text())
    result = run("identify", path, "--from", csv)
    assert result.status in (1, 2)
    assert words in result.words
    assert path.read_bytes() == before


def test_a_record_is_fitted_though_it_is_cut_short_and_only_for_its_robot(tmp_path):
    path, record = copy_of("open_manipulator_x", tmp_path), tmp_path / "run.mcap"
    robot = load_robot(path)
    with recorded(record, path, plant="rough") as arm:
        arm.sleep(1.0)  # with the drives off
        measure(arm, robot, plan_tour(robot, span=0.7, speed=0.8, legs=8), lambda _: None)
    record.write_bytes(record.read_bytes()[: record.stat().st_size * 9 // 10])
    assert "cut short" in controlsvc("identify", path, "--from", record).words
    found, given = (
        build_model(r).gravity_torque([1, 0.3, -0.4, 0.5]) for r in (load_robot(path), robot)
    )
    assert_allclose(found, 1.1 * given, atol=0.02)
    other = controlsvc("identify", "yam", "--no-write", "--from", record, status=2)
    assert "has no joint 'joint5'" in other.words


def test_the_plot_has_each_joint_and_a_name_stays_text(path):
    update_robot_file(path, {("name",): r"$\nope$ <b>"})
    fitted(path, PLAIN, "--plot", image := path.with_name("fit.svg"))
    drawn = image.read_text()
    assert r"$\nope$ &lt;b&gt;" in drawn
    assert all(f"{name}: off by" in drawn for name in ROBOT.joint_names)
    assert "--plot takes" in controlsvc("identify", path, "--plot", path, status=2).words


def test_limits_on_size_are_named(path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_CSV_BYTES", 1 << 20)
    (log := path.with_name("log.csv")).write_bytes(b"0" * (2 << 20))
    assert "over 1 MiB" in controlsvc("identify", path, "--from", log, status=2).words
