"""The environments, judged by the true plant."""

import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from controlsvc import Client, Pose
from controlsvc.client.arm import Arm
from controlsvc.errors import InvalidInput
from controlsvc.gym import ArmEnv, Lift, Reach
from controlsvc.robot import build_model, load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Surface
from examples import learn_to_reach
from tests.learning.runs import fingerprint
from tests.manual import programs
from tests.service.live import ROOT, fails_with, running, until

REACH, LIFT = "controlsvc.gym:Reach-v0", "controlsvc.gym:Lift-v0"
YAM = load_robot("yam")
MODEL, HOME = build_model(YAM), YAM.per_joint("home")
START = MODEL.pose(HOME)


class Daemonlike(Arm):
    """Only what every arm has, so an environment takes it for a live one."""

    def __init__(self, sim):
        self.sim = sim

    def state(self):
        return self.sim.state()

    def describe(self):
        return self.sim.describe()

    def now(self):
        return self.sim.now()

    def sleep(self, seconds):
        self.sim.sleep(seconds)

    def _request(self, command):
        return self.sim._request(command)

    def _post(self, command):
        self.sim._post(command)


def live(kind=ArmEnv, **settings):
    sim = Lockstep(YAM, plant="rough")
    env = kind(arm=Daemonlike(sim), **settings)
    env.reset(seed=0)
    return env, sim


def true_pose(sim):
    return MODEL.pose(sim.plant.link_q)


def repeat(env, action, steps):
    return [env.step(np.array(action, dtype=np.float32)) for _ in range(steps)][-1]


def watch(sim, measure):
    values = []
    sim.on_tick.append(lambda: values.append(measure()))
    return values


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings",
    [
        {"robot": "yam"},
        {"action": "joint", "gripper": True, "plant": "geared", "randomize": True},
        {"robot": "yam_bimanual", "action": "cartesian", "turn": True, "gripper": True},
        {"action": "joint_delta", "driver": "emulated"},
    ],
    ids=str,
)
def test_reach_passes_gymnasiums_checks(settings):
    with gymnasium.make(REACH, **settings) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize(("task", "mode"), [(REACH, "sync"), (REACH, "async"), (LIFT, "sync")])
def test_a_vector_of_environments_gives_what_each_does_alone(task, mode):
    settings = {"randomize": True, "max_episode_steps": 3}
    several = gymnasium.make_vec(task, 2, mode, **settings)
    actions = np.random.default_rng(0).uniform(-1, 1, (6, *several.action_space.shape))
    several.reset(seed=10)
    seen = [several.step(action)[0] for action in actions][-1]
    several.close()
    with gymnasium.make(task, **settings) as env:
        env.reset(seed=11)
        alone = [env.reset() if k == 3 else env.step(a) for k, a in enumerate(actions[:, 1])][-1][0]
    np.testing.assert_equal({key: rows[1] for key, rows in seen.items()}, alone)
    assert seen["q"][0].tolist() != seen["q"][1].tolist()


def test_each_kind_of_action_goes_where_it_says():
    def after(shares, steps, **settings):
        env = ArmEnv(**settings)
        env.reset()
        repeat(env, shares, steps)
        repeat(env, np.array(shares) * ("delta" not in settings["action"]), 15)
        return env.arm

    way = 10 * 0.048  # [s]
    arm = after([1, -0.5, 7], 10, action="cartesian_delta", speed=0.1)
    moved = true_pose(arm).position - START.position
    assert moved == pytest.approx(0.1 * way * np.array([1, -0.5, 1]), abs=0.001)
    assert true_pose(arm).angle_to(START) < 0.005

    arm = after([-1, 0.5, 0, 0, 0, 0.2, -0.5], 20, action="cartesian", turn=True, gripper=True)
    assert true_pose(arm).position - START.position == pytest.approx([-0.15, 0.075, 0], abs=0.001)
    turn = (true_pose(arm) @ START.inverse()).rotation_vector
    assert turn == pytest.approx([0, 0, 0.1 * np.pi], abs=0.005)
    assert arm.driver.grippers[0].width == pytest.approx(0.096 / 4)

    arm = after([0.5, 0, 0, 0, -1, 0], 10, action="joint_delta")
    assert arm.plant.q - HOME == pytest.approx([way / 2, 0, 0, 0, -way, 0], abs=0.002)

    lower, upper = YAM.per_joint("lower"), YAM.per_joint("upper")
    arm = after(2 * (HOME + 0.3 - lower) / (upper - lower) - 1, 10, action="joint")
    assert arm.plant.q == pytest.approx(HOME + 0.3, abs=0.002)


def test_two_arms_each_reach_their_own_goal():
    env = Reach("yam_bimanual")
    seen, info = env.reset(seed=4)
    assert not info["is_success"]
    for _ in range(30):
        seen, _, _, _, info = env.step((seen["goal"] - seen["position"] - seen["lead"]) / 0.012)
    robot = env.arm.robot
    true = [build_model(robot).pose(env.arm.plant.q, group.tool).position for group in robot.groups]
    assert np.concatenate(true) == pytest.approx(seen["goal"], abs=0.001)
    assert info["is_success"]


@pytest.mark.parametrize(("driver", "seed"), [("mujoco", 1), ("mujoco", 2), ("emulated", 3)])
def test_a_script_lifts_the_cube(driver, seed):
    with gymnasium.make(LIFT, driver=driver, plant="rough", randomize=True, grip_force=30) as env:
        seen, info = env.reset(seed=seed)
        cube, rewards = seen["cube"][:3], []
        for height, grip, steps in (0.06, 1, 12), (0.004, 1, 20), (0.004, -1, 25), (0.08, -1, 15):
            for _ in range(steps):
                way = cube + np.array([0, 0, height]) - seen["position"] - seen["lead"]
                seen, reward, *over, info = env.step(np.append(way / 0.024, grip))
                assert not any(over)
            rewards.append(reward)
        scene = env.unwrapped.arm.plant.scene
        assert scene.body("cube").pose.position[2] > 0.07
        assert scene.force("cube", scene.fingers)[2] == pytest.approx(0.02 * 9.81, rel=0.2)
        assert info["is_success"]
        assert rewards[0] < rewards[1] < 0.5 < 0.9 < rewards[3]
        assert seen["gripper"] == pytest.approx([0.02], abs=0.004)


@pytest.mark.parametrize("action", ["cartesian", "joint"])
def test_no_action_and_no_reset_makes_a_live_arm_jump(action):
    env, sim = live(action=action, turn_speed=0.5, speed=0.1)
    speeds = watch(sim, lambda: [abs(sim.plant.qd).max(), *MODEL.twist(sim.plant.q, sim.plant.qd)])
    far = np.zeros(env.action_space.shape)
    far[0], far[1:] = 1, 0 if action == "cartesian" else -0.25
    repeat(env, far, 40)
    assert true_pose(sim).distance_to(START) > 0.1
    fastest = np.abs(speeds).max(axis=0)
    # A stream catches up at first, while it learns its rate.
    assert fastest[1:4].max() < 2 * 0.1 if action == "cartesian" else fastest[0] < 2 * 0.5
    sim.sleep(0.5)
    speeds.clear()
    env.reset()
    assert sim.plant.q == pytest.approx(HOME, abs=0.01)
    assert np.abs(speeds)[:, 0].max() < 0.65


def test_a_bad_action_is_refused_and_sends_nothing():
    env, sim = live(gripper=True)
    before = fingerprint(sim)
    misshapen = np.zeros(3), np.zeros((1, 4)), 0.0, None, "left", {}, [0, 0, 0, [0]]
    for action in (*misshapen, np.array([0, 0, 0, np.nan]), [np.inf, 0, 0, 0]):
        with pytest.raises(InvalidInput, match="action"):
            env.step(action)
    assert fingerprint(sim) == before
    assert not env.step([0, 0, 0, 1])[2]


@pytest.mark.parametrize("cause", ["missed_ticks", "stopped"])
@pytest.mark.parametrize("between_steps", [False, True])
def test_a_fault_or_a_stop_ends_the_episode_and_no_reset_undoes_it(cause, between_steps):
    env, sim = live(Reach)
    repeat(env, [0, 1, 0], 5)

    def trouble():
        sim.on_tick.clear()
        sim.stop() if cause == "stopped" else sim.stall(100)

    trouble() if between_steps else sim.on_tick.append(trouble)
    _, _, terminated, _, info = env.step([0, 1, 0])
    assert (terminated, info["ended_by"]) == (True, cause)
    assert info["message"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0, 1, 0])
    with fails_with("not_ready"):
        env.reset()
    sim.sleep(1.0)
    assert true_pose(sim).distance_to(START) > 0.03
    sim.clear_fault()
    sim.enable()
    env.reset()
    assert true_pose(sim).distance_to(START) < 0.003


def test_a_reset_does_not_power_an_arm_that_somebody_switched_off():
    env, sim = live()
    sim.move_home(2.0, rest=True)
    sim.disable(force=True)
    assert env.step([0, 0, 1])[2]
    with fails_with("not_ready"):
        env.reset()
    assert not sim.plant.powered


def test_a_slow_policy_leaves_a_holding_arm_and_goes_on_from_where_that_is():
    env, sim = live()
    seen = repeat(env, [0, 1, 0], 5)[0]
    target = seen["position"] + seen["lead"]
    sim.sleep(2.0)
    assert sim.state().mode == "hold"
    assert true_pose(sim).position == pytest.approx(target, abs=0.003)
    sim.move_to(Pose(position=[0, -0.1, 0]), relative_to="base")
    there, began = true_pose(sim), sim.now()
    repeat(env, [0, 0, 0], 10)
    assert true_pose(sim).distance_to(there) < 0.002
    assert sim.now() - began == pytest.approx(10 * env.period)  # no steps are made up for

    began = sim.now()
    for _ in range(10):
        sim.sleep(0.016)
        env.step([0, 0, 0])
    assert sim.now() - began == pytest.approx(10 * env.period)


def guide_by_hand(sim):
    sim.freedrive()
    sim.plant.external_wrench = [0, 3, 0, 0, 0, 0]
    sim.sleep(0.4)
    sim.plant.external_wrench = np.zeros(6)
    sim.sleep(1.5)


def jog(twist):
    def by_joystick(sim):
        for share in [1] * 60 + [0] * 10:
            sim.servo_twist(share * np.array(twist))
            sim.sleep(0.02)

    return by_joystick


def lead_the_joints(sim):
    for share in np.minimum(np.arange(70) / 50, 1):
        sim.servo_joints(HOME + 0.3 * share)
        sim.sleep(0.02)


@pytest.mark.parametrize("action", ["cartesian_delta", "joint_delta"])
@pytest.mark.parametrize(
    "intervene", [guide_by_hand, jog([0, 0.1, 0, 0, 0, 0]), jog([0] * 5 + [0.5]), lead_the_joints]
)
def test_an_arm_that_was_led_away_between_steps_does_not_rush_back(action, intervene):
    env, sim = live(action=action, speed=0.05, turn_speed=0.2, span=1.0)
    still = np.zeros(env.action_space.shape)
    repeat(env, still, 3)
    intervene(sim)
    there = true_pose(sim)
    assert there.distance_to(START) > 0.05 or there.angle_to(START) > 0.3
    turning = watch(sim, lambda: np.linalg.norm(MODEL.twist(sim.plant.q, sim.plant.qd)[3:]))
    repeat(env, still, 30)
    assert true_pose(sim).distance_to(there) < 0.005
    assert max(turning) < 2 * 0.2
    # No action turns the tool, so it goes back to how it began.
    back = min(0.2 * 29 * env.period, there.angle_to(START)) if "cartesian" in action else 0
    assert there.angle_to(START) - true_pose(sim).angle_to(START) == pytest.approx(back, abs=0.03)


def test_a_step_after_a_restore_takes_one_period_from_where_the_arm_is():
    env = ArmEnv()
    env.reset()
    snapshot = env.lockstep.snapshot()
    repeat(env, [0, 1, 0], 10)
    began = env.lockstep.restore(snapshot).time
    repeat(env, [0, 0, 0], 10)
    assert env.lockstep.now() - began == pytest.approx(10 * env.period)
    assert true_pose(env.lockstep).distance_to(START) < 0.001


@pytest.mark.parametrize("action", ["cartesian_delta", "joint_delta"])
def test_deltas_do_not_wind_up_against_an_obstacle(action):
    env, sim = live(action=action, span=0.5, speed=0.1, turn_speed=0.25)
    sim.plant.surfaces = [Surface(point=START.position + np.array([0, 0.01, 0]), normal=(0, -1, 0))]
    push = np.eye(env.action_space.shape[0])[1 if action == "cartesian_delta" else 0]
    repeat(env, push, 80)  # which asks for 0.38 m
    assert 1.0 < -sim.plant.contact_force[1] < 22.0
    backing = repeat(env, -push, 16)[0]
    assert backing["position"][1] < 0.008
    repeat(env, push, 40)
    sim.plant.surfaces = []
    sides = watch(sim, lambda: true_pose(sim).position[1])
    repeat(env, 0 * push, 30)
    assert 0.015 < sides[-1] <= max(sides) < 0.045


@pytest.mark.parametrize("thinking", [0.004, 0.04])
def test_a_hand_does_not_drag_the_target_along(thinking):
    env, sim = live(speed=np.float32(0.05), rate_hz=np.int64(20))
    sim.set_impedance([100, 100, 100, 3, 3, 3])
    sim.set_law("impedance")
    env.step([0, 0, 0])
    sim.plant.external_wrench = [0, 6, 0, 0, 0, 0]
    for _ in range(30):
        sim.sleep(thinking)
        seen = env.step([0, 0, 0])[0]
    assert seen["lead"][1] < -0.03
    assert seen["position"] + seen["lead"] == pytest.approx(START.position, abs=0.003)


@pytest.mark.parametrize(
    ("kind", "settings", "said"),
    [
        (ArmEnv, {"action": "torque"}, "cartesian_delta"),
        (ArmEnv, {"rate_hz": 5}, "from 10"),
        (ArmEnv, {"speed": np.nan}, "speed"),
        (ArmEnv, {"span": [1, 2]}, "span"),
        (ArmEnv, {"key": "client.key"}, "endpoint"),
        (ArmEnv, {"spread": 0.1}, "Spread"),
        (ArmEnv, {"camera": "front"}, "scene"),
        (ArmEnv, {"robot": "puma560", "gripper": True}, "no gripper"),
        (ArmEnv, {"arm": True, "robot": "panda"}, "not 'panda'"),
        (ArmEnv, {"arm": True, "plant": "rough"}, "new simulation"),
        (ArmEnv, {"arm": True, "randomize": True}, "randomized"),
        (Lift, {"arm": True}, "live arm"),
        (Lift, {"robot": "yam_bimanual"}, "one arm"),
    ],
)
def test_what_cannot_work_is_refused_at_once(kind, settings, said):
    if "arm" in settings:
        settings = settings | {"arm": Daemonlike(Lockstep(YAM))}
    with pytest.raises(InvalidInput, match=said):
        kind(**settings)


def test_the_example_learns_a_policy_that_reaches_goals_on_a_live_emulated_arm(tmp_path):
    with gymnasium.make(REACH) as env:
        assert learn_to_reach.episode(env, np.zeros((3, 6)), 0)[1]["distance"] > 0.05
    weights = learn_to_reach.train()
    with running(tmp_path, "yam", "--driver", "emulated") as daemon:
        assert max(learn_to_reach.try_out(weights, 2, endpoint=daemon.endpoint)) < 0.01


DYING = """
import os, sys, gymnasium
env = gymnasium.make("controlsvc.gym:Reach-v0", robot="yam", endpoint=sys.argv[1])
env.reset()
for _ in range(5):
    seen = env.step([0, 1, 0])[0]
print((seen["position"] + seen["lead"])[1], "numba" in sys.modules, flush=True)
os._exit(0)
"""


def test_a_daemons_arm_holds_when_the_policy_dies_and_obeys_a_stop_and_a_takeover(tmp_path):
    with running(tmp_path, "yam") as daemon, Client(daemon.endpoint) as other:
        command = [sys.executable, "-c", DYING, daemon.endpoint]
        target, heavy = subprocess.check_output(command, text=True, timeout=120).split()
        until(lambda: other.state().mode == "hold" and not other.daemon().lease_holder)
        assert other.state().pose.position[1] == pytest.approx(float(target), abs=0.005)
        assert (float(target) > 0.03, heavy) == (True, "False")

        with gymnasium.make(REACH, endpoint=daemon.endpoint) as env:
            env.reset()
            env.step([0, 0, 1])
            other.stop()
            assert env.step([0, 0, 1])[4]["ended_by"] == "stopped"
            with fails_with("not_ready"):
                env.reset()
            env.unwrapped.arm.enable()
            env.reset()
            other.take_control(force=True)
            assert env.step([0, 0, 1])[4]["ended_by"] == "lease_taken"
            with fails_with("lease_taken"):
                env.reset()


def test_the_pages_programs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = programs("policy.md", "With Gymnasium")
    assert len(found) == 3
    for program in found:
        exec(program, {})


@pytest.mark.parametrize(("backend", "check"), [("osmesa", "sees"), ("disable", "cannot_see")])
def test_cameras(backend, check):
    """MuJoCo chooses its OpenGL when it is imported, so these need a process of their own."""
    program = f"from tests.learning.cameras import *; {check}()"
    options = {"cwd": ROOT, "env": os.environ | {"MUJOCO_GL": backend}, "text": True}
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, **options)
    assert result.returncode == 0, result.stderr


def test_a_robot_that_rolls_is_refused():
    with pytest.raises(InvalidInput, match="rolling base"):
        Reach("yam_mobile")
