"""A closed chain in the tick, judged on MuJoCo's own loop closures."""

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose

from benchmarks.closed_chains import hostile
from benchmarks.closed_chains.cycle import cycle_error
from benchmarks.closed_chains.truth import off_branch, tool_position
from benchmarks.scenarios import Trial, shifted, shipped
from controlsvc import Pose
from controlsvc.config.links import LinkSettings
from controlsvc.errors import MoveFailed, Refused
from controlsvc.records import load_record
from controlsvc.records.replay import replay
from controlsvc.robot import build_model, load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Flaws, Payload, Surface, make_plant
from tests.closed_chains.five_bar import IN_LINE, SAMPLE, copied, edited, five_bar, sag


@pytest.mark.parametrize(("plant", "most"), [("exact", 0.5e-3), ("rough", 1.5e-3)])
def test_the_delta_keeps_to_the_pick_and_place_cycle(plant, most):
    assert cycle_error(plant, seed=11) < most


@pytest.mark.parametrize("name", hostile.ROBOTS)
def test_both_engines_move_a_chain_alike(name):
    robot, moved = hostile.robot_of(name), []
    for engine in "sim", "mujoco":
        plant = make_plant(engine, robot, Flaws())
        plant.powered, plant.external_wrench = True, (3, -2, 1, 0.1, 0, 0.2)
        plant.torque[:] = np.linspace(-0.02, 0.03, len(plant.q)) * robot.per_joint("max_torque")
        plant.advance(0.08)
        moved.append(plant.q - robot.per_joint("home"))
    assert_allclose(*moved, atol=0.005 * np.abs(moved[0]).max())
    assert np.abs(moved[0]).max() > 0.01


@pytest.mark.parametrize("plant", ["exact", "rough", "geared"])
def test_a_move_puts_the_true_tool_where_it_was_sent(plant):
    trial = Trial("delta", plant).at_home()
    goal = shifted(trial.state().pose, (0.3, -0.2, 0.1))
    trial.move_to(goal, 1.0)
    most = 0.008 if plant == "geared" else 0.001  # whose gears are not declared
    assert np.linalg.norm(tool_position(trial) - goal.position) < most


def test_the_observer_feels_a_push_on_the_platform():
    trial = Trial("delta").at_home()
    trial.plant.external_wrench = (20, -10, 15, 0, 0, 0)
    trial.sleep(0.5)
    assert_allclose(trial.state().external_wrench[:3], (20, -10, 15), atol=0.2)


def test_a_load_is_weighed_and_then_carried_in_freedrive():
    """Its own parts weigh as a load does, so their masses must be known, as after `identify`."""
    with pytest.raises(Refused, match="identify"):
        Trial("delta").at_home().weigh()
    known = replace(shipped("delta").settings, links={"platform": LinkSettings(mass_kg=2.916)})
    trial = Trial(replace(shipped("delta"), settings=known)).at_home()
    trial.plant.payload = Payload(mass_kg=2.0)
    trial.weigh()
    assert trial.state().payload_mass == pytest.approx(2.0, abs=0.1)
    start = tool_position(trial)
    trial.freedrive()
    trial.sleep(0.3)
    assert np.linalg.norm(tool_position(trial) - start) < 0.005


@pytest.mark.parametrize("driver", ["sim", "mujoco"])
def test_it_presses_with_the_force_that_is_asked(driver):
    trial = Trial("delta", driver=driver).at_home()
    here = trial.state().pose
    trial.plant.surfaces = [Surface(point=(0.0, 0.0, here.position[2] - 0.002))]
    trial.stream(1.5, lambda: trial.servo(here, wrench=(0, 0, -30, 0, 0, 0), force_axes=("z",)))
    assert trial.plant.contact_force[2] == pytest.approx(30, abs=1.5)


def test_a_move_across_a_singularity_is_blocked_by_name_and_can_be_left():
    trial = Trial(five_bar()).at_home()
    sags = trial.watch(lambda: sag(trial))
    with pytest.raises(MoveFailed, match="limit singularity"):
        trial.move_joints([1.3, 1.3], 4.0)
    assert min(sags) > 0.02
    away = np.linalg.norm(IN_LINE - trial.plant.q)
    assert away == pytest.approx(trial.robot.settings.limits.singularity_margin_rad, abs=0.03)
    trial.move_home()


def test_without_the_barrier_the_same_command_would_cross():
    trial = Trial(five_bar()).at_home()
    trial.controller.assembly.trees[0].linkage_limits.margin = -1.0
    sags = trial.watch(lambda: sag(trial))
    trial.stream(0.6, lambda: trial.state().fault or trial.servo_joints([1.3, 1.3]))
    assert min(sags) < 0.0


def test_a_trajectory_through_a_singularity_is_refused_and_nothing_moves():
    arm = Lockstep(five_bar())
    arm.enable()
    home = arm.state().q
    with pytest.raises(Refused) as refusal:
        arm.follow_trajectory([0.0, 30.0], [home, [1.3, 1.3]])
    assert refusal.value.code == "loop_open"
    arm.sleep(0.2)
    assert_allclose(arm.plant.q, home, atol=1e-4)
    arm.follow_trajectory([0.0, 1.0], [home, [0.2, 0.7]])


def test_a_passive_joint_is_kept_in_its_range():
    trial = Trial("delta", joint_stops=False).at_home()
    swing = trial.plant.data.joint("passive2")
    assert trial.model.members[2].name == "swing1a"
    seen = trial.watch(lambda: abs(swing.qpos[0]))
    trial.controller.assembly.trees[0].linkage_limits.ends[2] = -0.3, 0.3
    goal = shifted(trial.state().pose, (0, 0.6, 0.2))
    trial.stream(1.0, lambda: trial.servo(goal))
    assert 0.295 < max(seen) < 0.305
    assert any(limit.startswith("position:") for limit in trial.state().limits)


def test_readings_at_which_the_loop_cannot_close_are_a_fault_until_they_can():
    arm = Lockstep(five_bar())
    arm.plant.q[:] = 1.3, 1.3
    arm.step(2)
    state = arm.state()
    assert state.fault.code == "loop_open"
    assert np.isfinite(state.pose.matrix).all()
    with pytest.raises(Refused):
        arm.enable()
    arm.plant.q[:] = 0.3, 0.5
    arm.step(2)
    arm.clear_fault()
    arm.enable()
    assert arm.state().pose.distance_to(Trial(five_bar()).model.pose([0.3, 0.5])) < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_hostile_episodes_cross_no_singularity(seed):
    assert hostile.episode(seed).is_safe


def test_the_judge_sees_the_other_branch(tmp_path):
    flipped = load_robot(edited(tmp_path, "elbow = 1.3", "elbow = 2.9"))
    trial = Trial(flipped).at_home()
    assert off_branch(trial) < 1e-3
    trial.model = Trial(five_bar()).model
    assert off_branch(trial) > 0.5


@pytest.mark.parametrize("driver", ["sim", "emulated"])
def test_a_record_replays_bit_for_bit(tmp_path, driver):
    with Lockstep("delta", driver, plant="rough", record=tmp_path / "run.mcap") as arm:
        arm.enable()
        arm.move_to(Pose(position=(0.1, 0, 0.05)), 1.0, relative_to="base")
        last = arm.state().pose.position
    assert_allclose(load_record(tmp_path / "run.mcap")["pose"][-1, :3], last, atol=1e-4)
    assert replay(tmp_path / "run.mcap").identical


def test_two_closed_chains_beside_an_arm_are_one_robot(tmp_path):
    path = tmp_path / "robot.toml"
    path.write_text(
        f'format = 1\nname = "three"\n[groups.a]\nrobot = "{SAMPLE}"\n'
        '[groups.arm]\nrobot = "{}"\nbase.position = [3, 0, 0]\n'.format(
            SAMPLE.parents[2] / "examples/robots/closed/parallelogram.toml"
        )
        + f'[groups.b]\nrobot = "{SAMPLE}"\nbase.position = [1, 0, 0]\n',
        encoding="utf-8",
    )
    trial = Trial(load_robot(path)).at_home()
    goals = [shifted(trial.group(name).state().pose, (0, 0.03, 0.02)) for name in ("a", "arm", "b")]
    for index, (name, goal) in enumerate(zip(("a", "arm", "b"), goals, strict=True)):
        trial.group(name).move_to(goal)
        tool_position(trial)
        assert_allclose(trial.plant.data.body(f"tool{index}").xpos, goal.position, atol=1e-3)


def test_a_chain_that_is_lowered_into_a_singularity_sinks_and_is_not_thrown(tmp_path):
    changes = {("brakes",): False, ("rest",): [0.45, 0.45], ("gravity",): [0, 0, 9.81]}
    for name in "left", "right":
        changes |= {("joints", name, "hold_stiffness"): 50.0, ("joints", name, "hold_damping"): 3.0}
    arm, seen = Lockstep(copied(tmp_path, changes), "mujoco"), []
    arm.reset([0.8, 0.8])
    arm.on_tick.append(lambda: seen.append(np.abs([arm.plant.qd, arm.plant.applied_torque]).max(1)))
    arm.shut_down()
    arm.sleep(1.5)
    assert arm.state().fault.code == "loop_open"
    speed, torque = np.max(seen, axis=0)
    assert speed < 2.0
    assert torque < 10.0


def test_a_chain_that_is_forced_into_a_singularity_goes_on_its_brakes_before_it():
    trial = Trial(five_bar()).at_home()
    sags = trial.watch(lambda: sag(trial))
    trial.move_joints([0.86, 0.86])
    trial.freedrive()
    trial.plant.external_torque[:] = 25.0  # more than the drives have
    trial.sleep(0.3)
    assert trial.state().fault.code == "loop_open"
    assert not trial.plant.powered
    assert min(sags) > 0.0


def test_a_chain_that_starts_within_the_margin_stays_and_the_margin_closes_behind_it():
    arm = Lockstep(five_bar(), "mujoco")
    arm.reset([0.885, 0.885])
    arm.sleep(0.5)
    assert_allclose(arm.plant.q, 0.885, atol=1e-3)
    arm.move_home()
    with pytest.raises(MoveFailed, match="limit singularity"):
        arm.move_joints([0.9, 0.9], 4.0)
    assert arm.plant.q.max() < 0.877


def test_a_passive_joint_that_starts_beyond_its_range_is_not_pushed_in():
    arm = Lockstep("delta", "mujoco")
    arm.plant.q[:] = start = 0.45, 0.2, 0.7
    arm.controller.assembly.trees[0].linkage_limits.ends[2] = -0.05, 0.05
    arm.step(2)
    assert abs(build_model(arm.robot).member_positions(start)[2]) > 0.1
    arm.enable()
    arm.sleep(0.5)
    assert_allclose(arm.plant.q, start, atol=1e-3)
    arm.move_home()
    with pytest.raises(MoveFailed, match="limit position"):
        arm.move_joints(start, 4.0)
