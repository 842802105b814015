"""Both plants, against closed-form answers and against each other."""

import math
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.reference import EXAMPLES
from controlsvc import ControlError
from controlsvc.robot import build_model, load_robot
from controlsvc_drivers.plant import Flaws, Payload, Surface, flaws_of, make_plant

SAMPLE = Path(__file__).parents[1] / "samples" / "robot_format_1"
robot_named = cache(load_robot)

# A 2 kg slider on a level rail: the one arm whose every motion has a closed form.
SLIDER = """<robot name="slider"><link name="base"/>
<link name="cart"><inertial><mass value="2"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="rail" type="prismatic"><parent link="base"/><child link="cart"/><axis xyz="1 0 0"/>
<limit lower="-1" upper="1" effort="100" velocity="1"/></joint></robot>"""


@pytest.fixture
def slider(engine, tmp_path):
    (tmp_path / "robot.urdf").write_text(SLIDER)
    (tmp_path / "robot.toml").write_text(
        'format = 1\nname = "slider"\nbrakes = true\nhome = [0]\n'
        "[joints.rail]\narmature = 0.5\nupper = 0.5"
    )
    return lambda **flaws: at_home(engine, load_robot(tmp_path), Flaws(**flaws))


def at_home(engine, robot, flaws):
    plant = make_plant(engine, robot, flaws)
    plant.q[:], plant.powered = robot.per_joint("home"), True
    return plant


@pytest.mark.parametrize(
    ("flaws", "inertia"), [({}, 2.5), ({"mass_scale": 1.5}, 3.5), ({"armature_scale": 2}, 3.0)]
)
def test_constant_force_gives_half_a_t_squared_in_steps_of_any_length(slider, flaws, inertia):
    plant = slider(**flaws)
    plant.torque[:] = 5
    for seconds in (0.0001, 0.0299, 0.0, 0.07, 0.4):
        plant.advance(seconds)
    assert plant.q[0] == pytest.approx(0.5 * 5 / inertia * 0.5**2, rel=1e-9)
    assert plant.applied_torque[0] == 5


def test_joint_sticks_below_coulomb_friction_without_creep_and_slips_above(slider):
    plant = slider(coulomb=2)
    plant.torque[:] = 1.98
    plant.advance(10)
    assert abs(plant.q[0]) < 1e-6
    plant.torque[:] = -2.5
    plant.advance(1)
    assert plant.qd[0] == pytest.approx(-0.2, rel=1e-3)
    plant.torque[:] = 0
    plant.advance(1)
    assert plant.q[0] == pytest.approx(-0.1 - 0.025, abs=1e-4)
    assert abs(plant.qd[0]) < 1e-9


def test_viscous_friction_decays_exponentially(slider):
    plant = slider(viscous=5)
    plant.qd[:] = 1
    plant.advance(0.5)
    assert plant.qd[0] == pytest.approx(math.exp(-1), rel=1e-3)


def test_drive_spring_keeps_its_period_and_its_energy(slider):
    plant = slider()
    plant.position[:], plant.stiffness[:] = 0.1, 250
    plant.advance(10.5 * 2 * math.pi / 10)
    assert plant.q[0] == pytest.approx(0.2, abs=1e-5)


def test_torque_cap_bounds_the_drives_whole_law(slider):
    plant = slider()
    plant.velocity[:], plant.damping[:], plant.torque_cap[:] = 0.5, 500, 5
    plant.advance(0.1)
    assert (plant.applied_torque[0], plant.qd[0]) == pytest.approx((5, 0.2))
    plant.advance(0.3)
    assert (plant.applied_torque[0], plant.qd[0]) == pytest.approx((0, 0.5), abs=1e-6)


def test_stop_is_at_the_urdfs_limit_does_not_bounce_and_lets_go(slider):
    plant = slider()
    plant.q[:], plant.qd[:] = 0.9, 1
    plant.advance(0.2)
    assert plant.q[0] == pytest.approx(1, abs=5e-3)
    plant.torque[:] = 50
    plant.advance(0.5)
    assert (plant.q[0], plant.qd[0]) == pytest.approx((1, 0), abs=1e-5)
    plant.torque[:] = -5
    plant.advance(0.5)
    assert plant.q[0] == pytest.approx(0.75, abs=1e-3)


def test_stops_can_be_taken_away(slider):
    plant = slider(joint_stops=False)
    plant.qd[:] = 1
    plant.advance(2)
    assert plant.q[0] == pytest.approx(2)


def test_external_forces_and_a_payload_act(slider):
    plant = slider()
    plant.payload = Payload(mass_kg=0.5)
    plant.external_wrench[0], plant.external_torque[0] = 2, 1
    plant.advance(0.5)
    assert plant.qd[0] == pytest.approx(0.5)


def test_drive_crosses_the_backlash_before_the_link_moves(slider, engine):
    if engine == "mujoco":
        with pytest.raises(ControlError, match="every joint an armature"):
            slider(backlash=0.01, armature_scale=0)
    plant = slider(backlash=0.01)
    plant.torque[:] = 0.1
    plant.advance(0.2)
    assert (plant.q[0], plant.play[0]) == pytest.approx((0.004, -0.004))
    plant.advance(0.8)
    assert (plant.qd[0], plant.play[0]) == pytest.approx((0.04, -0.005), rel=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        *("panda", "openarm", "yam", "open_manipulator_x", SAMPLE),
        EXAMPLES / "ur_description/urdf/ur5_robot.urdf",
    ],
    ids=lambda name: Path(name).name,
)
@pytest.mark.parametrize("kind", ["exact", "rough"])
def test_the_two_engines_move_an_arm_alike(name, kind):
    robot = robot_named(name)
    home = robot.per_joint("home")
    plants = [at_home(engine, robot, flaws_of(robot, kind)) for engine in ("sim", "mujoco")]
    for plant in plants:
        plant.torque[:] = build_model(robot).gravity_torque(home)
        # With no armature to take it from, MuJoCo's damping is only accurate to first order.
        plant.stiffness[:], plant.damping[:] = 10, 0.2 * robot.per_joint("armature").any()
        plant.external_wrench[:] = 1, -2, 1, 0.1, 0.1, -0.1
        for tick in range(500):
            plant.position[:] = home + 0.3 * np.sin(tick / 50 * (1 + np.arange(len(home)) / 9))
            plant.advance(0.001)
    assert np.abs(plants[0].q - home).max() > 0.05
    assert_allclose(plants[0].q, plants[1].q, atol=1e-3)


def test_stiffest_gains_on_a_light_wrist_settle(engine):
    plant = at_home(engine, robot_named("yam"), Flaws(armature_scale=0.5, coulomb=0))
    plant.position[:], plant.stiffness[:], plant.damping[:] = plant.q + 0.05, 500, 5
    plant.advance(3)
    assert np.abs(plant.qd).max() < 1e-5
    assert_allclose(
        plant.applied_torque, build_model(plant.robot).gravity_torque(plant.q), atol=1e-3
    )


@pytest.mark.parametrize("name", ["panda", "yam"])
def test_unpowered_arm_stays_on_its_brakes_or_at_rest_whatever_is_commanded(engine, name):
    plant = make_plant(engine, robot_named(name), Flaws())
    plant.torque[:] = 5
    plant.advance(1)
    assert_allclose(plant.q, plant.robot.per_joint("rest"), atol=0)
    assert not plant.applied_torque.any()


def test_unbraked_arm_falls_when_it_loses_power_unless_a_hand_holds_it(engine):
    plant = at_home(engine, robot_named("yam"), Flaws())
    model, home = build_model(plant.robot), plant.q.copy()
    plant.torque[:], plant.powered, plant.held = model.gravity_torque(home), False, True
    plant.advance(0.3)
    assert_allclose(plant.q, home, atol=0)
    plant.held = False
    plant.advance(0.3)
    assert model.pose(plant.q).position[2] < model.pose(home).position[2] - 0.15
    assert not plant.applied_torque.any()


def press(plant, force, ticks, sideways_speed=0.0):
    """Press down, while pulling along y if asked. Returns the tool's positions and the forces."""
    model = build_model(plant.robot)
    start, positions, forces = model.pose(plant.q), [], []
    plant.damping[:] = 0.05
    for tick in range(ticks):
        pose, jacobian = model.pose(plant.q), model.jacobian(plant.q)
        twist = jacobian @ plant.qd
        goal = start.position + np.array([0, sideways_speed * tick * 0.002, 0])
        pull = (goal - pose.position) * (1000, 1000 * bool(sideways_speed), 0) - 30 * twist[:3]
        turn = 5 * (start @ pose.inverse()).rotation_vector - 0.1 * twist[3:]
        plant.torque[:] = model.gravity_torque(plant.q) + jacobian.T @ [*(pull + force), *turn]
        plant.advance(0.002)
        positions.append(pose.position - start.position)
        forces.append(plant.contact_force.copy())
    return np.array(positions), np.array(forces)


@pytest.fixture
def above_table(engine):
    plant = at_home(engine, robot_named("yam"), Flaws(coulomb=0))
    tip = build_model(plant.robot).pose(plant.q).position
    plant.surfaces = [Surface(point=tuple(tip - [0, 0, 0.002]), normal=(0, 0, 3), friction=0.4)]
    return plant


def test_table_bears_the_tool_holds_it_within_the_cone_and_can_be_removed(above_table):
    positions, forces = press(above_table, (0, 3, -10), 500)
    assert positions[-1, 2] == pytest.approx(-0.002, abs=1e-6)
    assert_allclose(positions[-1], positions[250], atol=1e-6)
    assert_allclose(forces[-1, 1:], (-3, 10), atol=0.1)
    above_table.surfaces = []
    positions, forces = press(above_table, (0, 0, -10), 50)
    assert positions[-1, 2] < -0.005
    assert not forces.any()


def test_sliding_tool_feels_steady_coulomb_friction_and_lifts_off_freely(above_table):
    _, forces = press(above_table, (0, 0, -10), 500, sideways_speed=0.05)
    assert_allclose(forces[-100:], [(0, -4, 10)] * 100, atol=0.25)
    positions, forces = press(above_table, (0, 0, 2), 50)
    assert positions[-1, 2] > 0.001
    assert not forces[5:].any()


def test_rough_plant_is_the_files_or_else_a_share_of_the_torque_limits():
    assert flaws_of(robot_named("panda"), "exact") == Flaws()
    panda = flaws_of(robot_named("panda"), "rough")
    assert (panda.mass_scale, panda.coulomb[3:5], panda.position_step) == (1.1, (1, 0.4), 0.00038)
    assert not robot_named("panda").per_joint("coulomb").any()
    assert flaws_of(robot_named("yam"), "rough").coulomb is None
    bare = flaws_of(robot_named(EXAMPLES / "ur_description/urdf/ur5_robot.urdf"), "rough")
    assert bare.coulomb[0] == pytest.approx(0.015 * 150)


@pytest.mark.parametrize(
    "flaws", [Flaws(coulomb=(1, 2)), Flaws(viscous=-1), Flaws(mass_scale=math.nan)]
)
def test_impossible_flaws_are_refused(engine, flaws):
    with pytest.raises(ControlError, match=r"Flaws\."):
        make_plant(engine, robot_named("yam"), flaws)


def test_missing_mujoco_is_named_with_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    monkeypatch.delitem(sys.modules, "controlsvc_drivers.plant.on_mujoco", raising=False)
    with pytest.raises(ControlError, match=r"pip install '\.\[mujoco\]'"):
        make_plant("mujoco", robot_named("panda"), Flaws())
