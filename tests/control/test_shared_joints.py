"""Two tools on one torso: Talos's upper body, as `init` describes it, on MuJoCo."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.reference import EXAMPLES, error
from benchmarks.scenarios import Trial, shifted, sides
from controlsvc import Pose
from controlsvc.errors import Refused
from controlsvc.figure_eight import FigureEight
from controlsvc.robot import load_robot
from tests.cli.shell import controlsvc
from tests.control.test_law import Law

TORSO = np.r_[1.0, 0.5, np.zeros(7)]


@pytest.fixture(scope="module")
def talos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talos")
    controlsvc("init", next(EXAMPLES.rglob("talos_reduced.urdf")), "-o", folder)
    return load_robot(folder, rate_hz=1000)


@pytest.fixture
def robot(talos):
    return Trial(talos).at_home()


def strays(arm):
    start = arm.true_pose()
    return arm.watch(lambda: arm.true_pose().distance_to(start), every=4)


def test_the_stacked_inertia_is_pinocchios(talos):
    law, tools = Law(talos), [group.tool for group in talos.groups]
    for _ in law.near_home(np.random.default_rng(0)):
        inverse = np.vstack([task.inverse for task in law.tasks])
        expected = np.linalg.inv(law.truth.inverse_operational_inertia(law.q, *tools))
        assert error(inverse @ law.dynamics.mass @ inverse.T, expected) < 1e-10


def test_all_twelve_axes_are_decoupled_unit_masses_whatever_the_posture_does(talos):
    law, random = Law(talos), np.random.default_rng(1)
    for _ in law.near_home(random):
        wanted = random.normal(size=12)
        qdd, _ = law.outcome(law.torque(wanted, 5 * random.normal(size=16)))
        got = [law.truth.acceleration(law.q, law.qd, qdd, group.tool) for group in talos.groups]
        assert np.ravel(got) == pytest.approx(wanted, abs=1e-9)


def test_both_tools_track_at_once(robot):
    paths = {}
    for arm in sides(robot):
        scale = arm.robot.settings.control.demo_scale
        paths[arm] = FigureEight(arm.state().reference_pose, robot.now(), scale, 5.0)

    def errors():
        return [arm.true_pose().distance_to(p.at(robot.now()).pose) for arm, p in paths.items()]

    seen, torso = robot.watch(errors, every=4), robot.watch(robot.plant.q[:2].copy)
    robot.stream(5.0, lambda: [arm.servo(*p.at(robot.now())) for arm, p in paths.items()], 250)
    assert np.max(seen) < 0.2e-3
    assert np.ptp(torso, axis=0).max() > 0.005  # it takes part


@pytest.mark.parametrize("mover", [0, 1])
@pytest.mark.parametrize("how", ["tool", "joints", "hand"])
def test_moving_one_leaves_the_other_tool_where_it_is(robot, mover, how):
    moved, other = sides(robot)[:: -1 if mover else 1]
    own, seen = strays(moved), strays(other)
    if how == "tool":
        moved.move_to(Pose(position=(0.05, 0, 0.1)), relative_to="base")
    elif how == "joints":
        moved.move_joints(moved.q + 0.15 * TORSO)
    else:
        moved.freedrive()
        moved.tool.external_wrench[2] = 3.0
        robot.sleep(0.4)
    assert (max(own) > 0.02, max(seen) < 0.2e-3) == (True, True), (max(own), max(seen))
    assert other.state().mode == "hold"


def test_a_stream_goes_on_while_the_other_group_moves_the_torso(robot):
    left, right = sides(robot)
    goal, q = shifted(right.true_pose(), (0, 0, 0.03)), left.q + 0.15 * TORSO
    left.move_joints(q, 0.2, wait=False)
    robot.stream(1.5, lambda: right.servo(goal))
    assert (left.state().move.status, right.state().mode) == ("arrived", "cartesian")
    assert left.q == pytest.approx(q, abs=0.002)
    assert right.true_pose().distance_to(goal) < 0.2e-3


def test_of_two_moves_that_name_the_torso_the_later_stands(robot):
    left, right = sides(robot)
    left.move_joints(left.q + 0.2 * TORSO, wait=False)
    robot.sleep(0.2)
    q = right.q - 0.1 * TORSO
    right.move_joints(q)
    assert left.state().move.status == "replaced"
    assert right.q == pytest.approx(q, abs=0.005)


@pytest.mark.parametrize("plant", ["exact", "rough"])
def test_tools_that_are_pulled_apart_keep_every_limit(talos, plant):
    # With the URDF's 78 N m the torso cannot bear both arms stretched out, and falls forward.
    torso = (replace(j, max_torque=200.0, max_torque_rate=1e4) for j in talos.joints[:2])
    talos = replace(talos, joints=(*torso, *talos.joints[2:]))
    robot = Trial(talos, plant, joint_stops=False).at_home()
    left, right = sides(robot)
    seen, each = robot.watch(lambda: np.r_[robot.plant.q, robot.plant.qd]), talos.per_joint
    goals = shifted(left.true_pose(), (1.5, 0.5, 0)), shifted(right.true_pose(), (1.5, -1, 0.5))
    robot.stream(4.0, lambda: (left.servo(goals[0]), right.servo(goals[1])), 50)
    robot.sleep(0.5)
    robot.move_home()
    q, qd = np.split(np.array(seen), 2, axis=1)
    assert ((each("lower") < q) & (q < each("upper"))).all()
    assert (np.abs(qd) / each("max_velocity")).max() < 1.05


def test_an_idle_tool_gives_way_to_a_joint_move_and_then_stays_where_it_was_taken(robot):
    left, right = sides(robot)
    pitch, start = robot.watch(lambda: robot.plant.q[1], every=4), right.true_pose()
    left.move_joints(np.r_[1.2, left.q[1:]])
    assert np.ptp(pitch) < 0.005
    assert right.true_pose().distance_to(start) > 0.02  # its joints have met their limits
    robot.sleep(0.5)
    q = robot.plant.q.copy()
    left.move_to(Pose(position=(0, 0, 0.001)), relative_to="base")
    robot.sleep(2.0)
    assert robot.plant.q == pytest.approx(q, abs=0.02)


def test_no_law_moves_the_torso_of_a_robot_that_is_stopped(robot):
    left, _ = sides(robot)
    left.move_joints(np.r_[-1.2, left.q[1:]])
    robot.stop()
    robot.sleep(0.5)
    q = robot.plant.q.copy()
    left.set_law("full")
    robot.sleep(2.0)
    assert robot.plant.q[:2] == pytest.approx(q[:2], abs=0.002)
    assert robot.plant.q == pytest.approx(q, abs=0.005)


@pytest.mark.parametrize("hit", [0, 1])
def test_a_contact_of_either_hand_ends_the_parking_of_the_torso(robot, hit):
    hand = sides(robot)[hit]
    robot.move_joints(np.r_[1.2, robot.plant.q[1:]])
    robot.shut_down(park=True)
    robot.sleep(1.0)
    assert robot.state().mode == "joint"
    way = hand.model.jacobian(hand.q)[:3, 0]
    cap = robot.controller.assembly.groups[hit].control.tuning.contact_force
    hand.tool.external_wrench[:3] = 0.6 * cap * way / np.linalg.norm(way)
    robot.sleep(0.7)
    assert (hand.state().move.status, robot.state().mode != "joint") == ("contact", True)
    assert robot.plant.q[0] > 0.7


def test_a_hand_that_guides_one_arm_does_not_hide_a_reversed_encoder_in_the_other(talos):
    robot = Trial(talos, driver="sim").at_home()
    left, right = sides(robot)
    joint, read, seen = right.joints[5], robot.driver.read, strays(right)
    pivot = robot.plant.q[joint]

    def reversed_read(now, sample):
        read(now, sample)
        sample.q[joint], sample.qd[joint] = 2 * pivot - sample.q[joint], -sample.qd[joint]

    robot.driver.read = reversed_read
    left.freedrive()
    right.move_to(Pose(position=(0.1, 0, 0.1)), relative_to="base", wait=False)
    robot.sleep(1.0)
    assert (robot.state().fault.code, max(seen) < 0.03) == ("encoder_reversed", True)


def test_two_streams_of_a_shared_torso_are_refused_and_one_for_all_is_followed(robot):
    (left, right), home = sides(robot), robot.state().q
    left.servo_joints(left.q)
    with pytest.raises(Refused, match="one stream for all joints"):
        right.servo_joints(right.q)
    robot.stream(1.5, lambda: robot.servo_joints(home + 0.05), 50.0)
    assert robot.plant.q == pytest.approx(home + 0.05, abs=0.003)
