"""The operational-space law itself, against Pinocchio's dynamics."""

import numpy as np
import pytest

from benchmarks.law import contenders
from benchmarks.reference import Reference
from benchmarks.scenarios import altered
from controlsvc.control.dynamics import update_dynamics
from controlsvc.control.laws.cartesian import accelerate_blockwise, accelerate_tool
from controlsvc.control.task import decouple_tasks, place_task, task_inertia
from controlsvc.driver import DriverInfo
from controlsvc.runtime.assembly import assemble


class Law:
    def __init__(self, robot):
        self.robot = robot = altered(robot)
        self.count = count = len(robot.joints)
        nothing = (0.0,) * count
        built = assemble(robot, DriverInfo(max_stiffness=nothing, max_damping=nothing))
        self.dynamics, self.effort = built.trees[0].dynamics, built.trees[0].effort
        self.tasks, self.rows = (
            [group.task for group in built.groups],
            built.core.tasks.array[: len(built.groups)],
        )
        self.dynamics.gravity = robot.settings.gravity
        self.truth = Reference(robot.urdf, robot.joint_names, robot.per_joint("armature"))

    def at(self, q, qd):
        self.q, self.qd = self.dynamics.q, self.dynamics.qd = q, qd
        dynamics = self.dynamics.array[0]
        update_dynamics(dynamics)
        for task in self.rows:
            place_task(task, dynamics)
        decouple_tasks(self.rows, -1, dynamics["mass_factor"])

    def near_home(self, random):
        for _ in range(20):
            offset, qd = random.uniform(-1, 1, (2, self.count))
            self.at(self.robot.per_joint("home") + 0.15 * offset, qd)
            yield

    def torque(self, acceleration, posture=0.0, block=False):
        """`acceleration` has six numbers for each tool."""
        effort = self.effort
        effort.acceleration, effort.support = posture, self.dynamics.bias
        for task, parts in zip(self.rows, np.reshape(acceleration, (-1, 2, 3)), strict=True):
            wanted = tuple(map(tuple, parts.astype(float)))
            if block:
                accelerate_blockwise(effort.array[0], task, wanted)
            else:
                accelerate_tool(task, wanted, effort.acceleration)
        return effort.support + self.dynamics.mass @ effort.acceleration

    def outcome(self, torque):
        """The accelerations of the joints and of the tool."""
        qdd = self.truth.forward_dynamics(self.q, self.qd, torque)
        return qdd, self.truth.acceleration(self.q, self.qd, qdd, self.robot.settings.tool)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["panda", "puma560", "openarm", "yam"])
def test_each_task_axis_is_a_decoupled_unit_mass(name, random):
    law = Law(name)
    for _ in law.near_home(random):
        wanted = random.normal(size=6)
        assert law.outcome(law.torque(wanted))[1] == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("block", [False, True])
def test_the_posture_torque_moves_the_joints_and_not_the_tool(block, random):
    law = Law("panda")
    for _ in law.near_home(random):
        wanted, posture = random.normal(size=6), 5 * random.normal(size=7)
        without = law.outcome(law.torque(wanted, block=block))
        with_posture = law.outcome(law.torque(wanted, posture, block))
        assert np.abs(with_posture[0] - without[0]).max() > 1e-3
        assert np.abs(with_posture[1] - without[1]).max() < 1e-9


def test_block_inertia_inverts_position_and_rotation_apart(random):
    law, inertia = Law("panda"), np.zeros((6, 6))
    for _ in law.near_home(random):
        mobility = law.truth.inverse_operational_inertia(law.q, "tool")
        mobility[:3, 3:] = mobility[3:, :3] = 0.0
        task_inertia(law.rows[0], True, inertia)
        assert inertia == pytest.approx(np.linalg.inv(mobility), abs=1e-9)


def test_a_four_joint_arm_decouples_position_and_pitch(random):
    law = Law("open_manipulator_x")
    for _ in law.near_home(random):
        wanted = random.normal(size=6)
        missed = law.outcome(law.torque(wanted))[1] - wanted
        pitch_axis = law.truth.pose(law.q, law.robot.settings.tool)[:3, 1]
        assert (*missed[:3], missed[3:] @ pitch_axis) == pytest.approx(np.zeros(4), abs=1e-9)


def test_the_torque_is_bounded_and_continuous_through_a_wrist_singularity():
    law, torques = Law("puma560"), []
    q = law.robot.per_joint("home")
    for q[4] in np.linspace(-0.6, 0.6, 2401):
        law.at(q, np.zeros(6))
        torques.append(law.torque(np.ones(6)) - law.dynamics.bias)
    assert np.abs(torques).max() < 3 * np.abs(torques[0]).max()
    assert np.abs(np.diff(torques, axis=0)).max() < 0.01 * np.abs(torques).max()


def test_the_benchmarks_peers_give_our_torque():
    laws = contenders()
    for peer in "on_pinocchio", "on_mujoco":
        assert laws[peer]() == pytest.approx(laws["ours"](), rel=1e-9)
