"""Plants and simulated drivers with several groups: two arms apart, and two on a torso."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.reference import Reference
from controlsvc.driver import make_driver
from controlsvc.robot import build_model, load_robot
from controlsvc_drivers.bench import Bench
from controlsvc_drivers.plant import Flaws, Payload, Surface, flaws_of, make_plant
from tests.drivers.arms import LOCKSTEP, torso_robot

LEFT, RIGHT = slice(6), slice(6, 12)  # of two YAMs


@pytest.fixture(scope="module")
def pair():
    return load_robot("yam_bimanual")


def holding(engine, robot, flaws=None):
    plant = make_plant(engine, robot, flaws or Flaws())
    plant.q[:], plant.powered = robot.per_joint("home"), True
    plant.torque[:] = build_model(robot).gravity_torque(plant.q)
    return plant


def tool_jacobian(robot, group, q):
    """(6, n), of the group's tool with its offset."""
    jacobian, joints = np.zeros((6, len(q))), list(group.joints)
    jacobian[:, joints] = build_model(robot.alone(group)).jacobian(q[joints])
    return jacobian


def tool_position(robot, group, q):
    return build_model(robot.alone(group)).pose(q[list(group.joints)]).position


def test_a_tree_accelerates_as_pinocchio_says_under_a_wrench_on_each_tool(engine, tmp_path):
    robot, rng = torso_robot(tmp_path), np.random.default_rng(1)
    plant = holding(engine, robot)
    plant.qd[:], plant.torque[:] = rng.uniform(-1, 1, (2, 11))
    torque, before = plant.torque.copy(), plant.qd.copy()
    for tool, group in zip(plant.tools, robot.groups, strict=True):
        tool.external_wrench[:] = rng.uniform(-3, 3, 6)
        torque += tool.external_wrench @ tool_jacobian(robot, group, plant.q)
    reference = Reference(robot.urdf, robot.joint_names, armature=0.02)
    expected = reference.forward_dynamics(plant.q, plant.qd, torque)
    plant.advance(1e-6)
    assert_allclose((plant.qd - before) / 1e-6, expected, atol=1e-3)


def test_a_payload_weighs_on_its_own_tool(engine, tmp_path):
    robot = torso_robot(tmp_path)
    plant = holding(engine, robot)
    plant.tools[2].payload = Payload(mass_kg=0.5, center_m=robot.groups[2].tool_offset.position)
    plant.tools[2].external_wrench[2] = 0.5 * 9.81
    plant.advance(0.2)
    assert np.abs(plant.qd).max() < 1e-9
    assert (plant.payload, plant.external_wrench.any()) == (Payload(), False)


def test_two_arms_apart_move_as_each_does_alone(engine, pair):
    plants = [
        holding(engine, robot, flaws_of(robot, "rough"))
        for robot in (pair, load_robot("yam"), load_robot("yam"))
    ]
    tools = zip(plants[0].tools, plants[1:], (0.2, 0.4), strict=True)
    for tool, alone, mass in tools:
        tool.payload = alone.payload = Payload(mass_kg=mass)
        tool.external_wrench = alone.external_wrench = (10 * mass, 2, 0, 0, 0, 0.1)
    for plant in plants:
        plant.advance(0.3)
    assert np.abs(plants[1].q - plants[2].q).max() > 0.05
    assert_allclose(plants[0].q, [*plants[1].q, *plants[2].q], atol=1e-7)


def test_a_surface_bears_every_tool_of_a_tree_with_the_force_that_presses_it(engine, tmp_path):
    robot = torso_robot(tmp_path)
    plant, model = holding(engine, robot, Flaws(viscous=0.5)), build_model(robot)
    left, _, right = robot.groups
    height = min(tool_position(robot, group, plant.q)[2] for group in (left, right)) - 0.002
    plant.surfaces = [Surface(point=(0, 0, height), friction=0.5)]
    plant.tools[0].external_wrench[:3], plant.tools[2].external_wrench[:3] = (1, 0, -8), (0, 0, -3)
    for _ in range(1000):
        plant.torque[:] = model.gravity_torque(plant.q)
        plant.advance(0.002)
    for group in left, right:
        assert tool_position(robot, group, plant.q)[2] == pytest.approx(height, abs=1e-5)
    forces = [tool.contact_force for tool in plant.tools]
    assert_allclose(forces, [(-1, 0, 8), (0, 0, 0), (0, 0, 3)], atol=0.02)


@pytest.mark.parametrize("upset", ["pushed", "powered", "lifted"])
def test_an_unpowered_arm_lies_at_rest_whatever_the_other_does(engine, pair, upset):
    plant = make_plant(engine, pair, Flaws(coulomb=0))
    plant.q[[1, 7]] = plant.q[[2, 8]] = 0.1  # off their stops, so that they could fall
    plant.torque[:] = 2.0
    if upset == "pushed":
        plant.tools[1].external_wrench[1] = 5
    elif upset == "powered":
        plant.power_joints([False] * 6 + [True] * 6)
    else:
        plant.q[RIGHT] = pair.per_joint("home")[RIGHT]
    before = plant.q.copy()
    plant.advance(0.2)
    assert np.abs(plant.q - before)[RIGHT].max() > 0.05
    assert_allclose(plant.q[LEFT], before[LEFT], atol=0)
    assert not np.any([plant.qd[LEFT], plant.applied_torque[LEFT]])


def test_a_braked_arm_rides_on_a_moving_torso_as_one_body(engine, tmp_path):
    robot = torso_robot(tmp_path)
    plant, moving = holding(engine, robot), list(robot.groups[0].joints)
    plant.power_joints([i in moving for i in range(11)])
    plant.torque[:] += 1.0
    reference = Reference(robot.urdf, robot.joint_names, armature=0.02)
    mass = reference.mass_matrix(plant.q)[np.ix_(moving, moving)]
    plant.advance(1e-5)
    assert_allclose(plant.qd[moving] / 1e-5, np.linalg.solve(mass, np.ones(5)), atol=1e-3)
    plant.advance(0.2)
    assert_allclose(plant.q[5:], robot.per_joint("home")[5:], atol=0)


def test_backlash_follows_each_joint_of_a_tree(tmp_path):
    robot = torso_robot(tmp_path)
    plant = holding("mujoco", robot, Flaws(backlash=0.01))
    plant.position[:], plant.stiffness[:], plant.damping[:] = plant.q, 200, 2
    ways = np.array([1, 1, -1, 1, 1, 1, 1, 1, -1, 1, 1])
    plant.external_torque[:] = 0.5 * ways
    plant.advance(1)
    assert_allclose(plant.play, 0.005 * ways, atol=1e-4)


def test_each_group_has_a_simulated_gripper_of_its_own(engine, pair):
    bench = Bench(driver := make_driver(engine, pair, LOCKSTEP))
    driver.plant.held, driver.grippers[1].object_width = True, 0.03
    bench.enable()
    bench.command.grippers[:2] = (0.01, 5.0), (0.0, 8.0)
    bench.run(1.0)
    assert_allclose(bench.sample.grippers[:3], [(0.01, 0), (0.03, 8), (0, 0)])
