"""`--plant geared`: its figures, where they come from, and its delay."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.scenarios import altered, shipped
from controlsvc import Client, ControlError
from controlsvc.config.files import update_robot_file
from controlsvc.driver import DriverOptions
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.testing import Lockstep
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.emulated import EmulatedDriver
from controlsvc_drivers.plant import Flaws, flaws_of
from controlsvc_drivers.plant.flaws import flaw_per_joint
from controlsvc_drivers.sim import SimDriver
from tests.service.live import running

GEARED = ("simulation", "geared")


@pytest.fixture
def own_yam(tmp_path):
    return shutil.copytree(shipped_robots()["yam"].parent, tmp_path / "own") / "robot.toml"


def test_geared_plant_is_the_rough_one_with_every_flaw_of_a_gear():
    flaws = flaws_of(shipped("yam"), "geared")
    rated = np.array([9, 9, 9, 3, 3, 3])
    assert (flaws.mass_scale, flaws.position_step, flaws.delay_periods) == (1.1, 0.0003815, 1)
    assert_allclose(flaws.backlash, 0.003)
    assert_allclose(rated / flaws.gear_stiffness, 0.004)
    assert_allclose(flaws.cogging / rated, 0.005)
    assert (min(flaws.torque_gain), max(flaws.torque_gain)) == (0.95, 1.05)


@pytest.mark.parametrize("plant", ["rough", "geared"])
def test_declared_gears_do_not_reach_the_plant(plant):
    declared = {"backlash": 0.01, "gear_stiffness": 100.0, "load_friction": 0.5}

    def figures(robot):
        return [flaw_per_joint(robot, flaws_of(robot, plant), name) for name in declared]

    assert_allclose(figures(altered("yam", joints=declared)), figures(shipped("yam")))


def test_geared_plant_stays_the_arm_that_was_fitted(own_yam):
    def figures():
        robot = load_robot(own_yam)
        names = "armature", "coulomb", "viscous", "motor_armature", "motor_coulomb"
        return [flaw_per_joint(robot, flaws_of(robot, "geared"), name) for name in names]

    before = figures()
    kept = dict(zip(("armature", "coulomb", "viscous"), map(list, before), strict=False))
    wrist = {"joints": ["joint5", "joint6"], "matrix": [[1, 1], [1, -1]], "coulomb": [0.1, 0.2]}
    fitted = {("joints", "joint2", "coulomb"): 0.9, ("transmissions",): [wrist]}
    update_robot_file(own_yam, fitted)
    assert (figures()[1][1], figures()[4][5]) == (0.9, 0.2)
    update_robot_file(own_yam, {("simulation", "before_fit"): kept})
    assert_allclose(figures(), before)


def test_included_arms_keep_their_own_gears_unless_the_top_level_says(own_yam, tmp_path):
    own = {"backlash": [0.001] * 5 + [0.002], "cogging": 0.0, "delay_periods": 3}
    update_robot_file(own_yam, {GEARED: own})
    pair = tmp_path / "pair.toml"
    pair.write_text(
        'format = 1\nname = "pair"\n[simulation.geared]\ncogging = 0.5\n'
        '[groups.left]\nrobot = "own"\n[groups.right]\nrobot = "yam"\nbuses.arm.device = "can1"\n'
    )
    robot = load_robot(pair)
    flaws = flaws_of(robot, "geared")
    assert flaws.backlash == (0.001,) * 5 + (0.002,) + (0.003,) * 6
    assert (flaws.cogging, flaws.delay_periods) == (0.5, 3)
    right = flaws_of(robot.alone(robot.groups[1]), "geared")
    assert (right.backlash, right.torque_gain) == (flaws.backlash[6:], flaws.torque_gain[6:])


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("backlash", [0.001] * 2, "Give 6 values, not 2"),
        ("torque_gain", 0, "torque_gain"),
        ("delay_periods", -1, "delay_periods"),
        ("stiffness", 1, "gear_stiffness"),
    ],
)
def test_bad_key_of_the_table_is_refused(own_yam, key, value, words):
    own_yam.write_text(f"{own_yam.read_text()}\n[simulation.geared]\n{key} = {value}\n")
    with pytest.raises(ControlError, match=words):
        load_robot(own_yam)


@pytest.mark.parametrize("make", [SimDriver, EmulatedDriver])
def test_each_period_of_delay_holds_a_torque_back_by_a_period(make):
    def ticks_to_act(delay):
        flaws = Flaws(delay_periods=delay)
        with Bench(make(shipped("yam"), DriverOptions(lockstep=True), flaws=flaws)) as bench:
            bench.driver.plant.held = True
            bench.enable()
            bench.tick(10)
            bench.command.torque[0] = 2.0
            seconds = bench.until(lambda: bench.sample.torque[0] > 1.0)
            assert not bench.sample.unanswered.any()
            return round(seconds / bench.period)

    prompt = ticks_to_act(0)
    assert [ticks_to_act(1), ticks_to_act(3)] == [prompt + 1, prompt + 3]


def test_delayed_commands_take_effect_on_time_in_a_stall():
    flaws = Flaws(delay_periods=2)
    with Bench(SimDriver(shipped("panda"), DriverOptions(lockstep=True), flaws=flaws)) as bench:
        bench.command.power[0] = True
        bench.tick()
        bench.command.torque[0] = 5.0
        bench.tick()
        assert not bench.sample.powered.any()
        bench.wait(0.01)
        assert bench.sample.torque[0] == 5.0


@pytest.mark.parametrize(
    ("driver", "scene"), [("sim", None), ("mujoco", None), ("emulated", "table.xml")]
)
def test_lockstep_takes_the_geared_plant(driver, scene):
    with Lockstep("yam", driver, plant="geared", scene=scene) as arm:
        arm.enable()
        arm.sleep(0.1)
        assert arm.plant.powered
        assert np.abs(arm.plant.link_q - arm.state().q).max() > 0.002


def test_live_emulators_take_the_geared_plant(tmp_path):
    arguments = "yam", "--driver", "emulated", "--plant", "geared"
    with running(tmp_path, *arguments) as daemon, Client(daemon.endpoint) as arm:
        assert_allclose(arm.state().q, shipped("yam").per_joint("rest"), atol=1e-3)
