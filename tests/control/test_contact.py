"""Force, impedance and hand guiding, on MuJoCo."""

import re

import numpy as np
import pytest

from benchmarks.scenarios import Trial, altered, press_and_slide, push_into_wall, shifted
from controlsvc import Pose
from controlsvc.errors import Refused
from controlsvc_drivers.plant import Payload, Surface

PRESS = {"wrench": (0, 0, -10, 0, 0, 0), "force_axes": ("z",)}


@pytest.fixture
def arm():
    return Trial().at_home()


def put_table(arm, below):
    arm.plant.surfaces = [Surface(point=tuple(arm.state().pose.position - (0, 0, below)))]


def test_the_external_wrench_is_estimated(arm):
    wrench = arm.plant.external_wrench[:] = (4.0, -3.0, 5.0, 0.3, 0.2, -0.4)
    arm.sleep(0.5)
    state = arm.state()
    assert state.external_wrench == pytest.approx(wrench, abs=0.02)
    assert state.external_torque == pytest.approx(wrench @ arm.model.jacobian(state.q), abs=0.02)


@pytest.mark.parametrize("normal", [(0, 0, 1), (-1, 0, 0)])
@pytest.mark.parametrize(("name", "cap_n"), [("panda", 50), ("yam", 20), ("openarm", 50)])
def test_a_target_inside_a_wall_does_not_wind_up(name, cap_n, normal):
    arm = Trial(name, "rough").at_home()
    push = push_into_wall(arm, normal, seconds=4.0)
    assert 2.0 < push.force_n < cap_n
    assert push.speed_m_s < arm.robot.settings.limits.tool_speed_m_s
    assert arm.state().fault is None


@pytest.mark.parametrize("seconds", [0.5, 0.7, 0.9])
def test_a_tool_that_slides_off_the_end_of_a_table_is_not_thrown(seconds):
    arm = Trial("panda", "rough").at_home()
    start, began = arm.state().reference_pose, arm.now() + 0.8
    arm.plant.surfaces = [Surface(point=tuple(start.position - (0, 0, 0.01)), friction=0.1)]

    def slide():
        arm.servo(shifted(start, (0, 0.2 * max(arm.now() - began, 0), -0.06)))

    arm.stream(0.8 + seconds, slide)
    arm.plant.surfaces = []
    sinking = arm.watch(lambda: -arm.true_twist()[2])
    arm.stream(0.4, slide)
    assert 0.02 < max(sinking) < 0.15


def test_pressing_while_sliding(arm):
    wipe = press_and_slide(arm)
    assert wipe.force_error_n < 0.5
    assert wipe.path_error_m < 1e-3


def test_the_force_follows_a_task_frame(arm):
    start = arm.state().pose
    tilt = Pose.from_rotation_vector(rotation_vector=(0.5, 0, 0))
    normal = tilt.rotation[:, 2]
    arm.plant.surfaces = [Surface(point=tuple(start.position - 0.002 * normal), normal=(*normal,))]
    arm.stream(1.5, lambda: arm.servo(start, **PRESS, task_quat_xyzw=tilt.quat_xyzw))
    assert arm.plant.contact_force == pytest.approx(10 * normal, abs=0.3)


@pytest.mark.parametrize(("name", "surge_m_s"), [("panda", 0.1), ("yam", 0.3)])
def test_speed_is_capped_when_contact_is_lost_though_a_light_arm_surges_first(name, surge_m_s):
    arm = Trial(name).at_home()
    start = arm.state().pose
    put_table(arm, 0.001)
    arm.stream(1.5, lambda: arm.servo(start, **PRESS))
    arm.plant.surfaces = []
    speeds = arm.watch(lambda: -arm.true_twist()[2])
    arm.stream(1.0, lambda: arm.servo(start, **PRESS))
    later = speeds[round(0.15 / arm.period) :]
    assert max(speeds) < surge_m_s
    assert 0.002 < np.mean(later) <= max(later) < arm.robot.settings.limits.contact_speed_m_s


@pytest.mark.parametrize("axes", [("z",), ("rx", "ry")])
def test_an_axis_with_no_force_stays_where_it_is(axes):
    arm = Trial("yam").at_home()
    start = arm.state().reference_pose
    arm.stream(3.0, lambda: arm.servo(start, wrench=np.zeros(6), force_axes=axes), 50)
    assert arm.true_pose().distance_to(start) < 0.002
    assert arm.true_pose().angle_to(start) < 0.02


def test_the_force_is_right_with_a_payload_taken_after_a_guarded_move_and_declared_late(arm):
    start = arm.state().pose
    put_table(arm, 0.005)
    touch = arm.move_to(shifted(start, (0, 0, -0.03)), speed=0.02, stop_force=5).pose
    arm.move_to(start)
    arm.plant.payload = Payload(mass_kg=0.5)
    arm.move_to(shifted(touch, (0, 0, 0.001)))
    arm.sleep(0.5)
    for declared in 0.0, 0.5:
        arm.set_payload(declared)
        arm.stream(1.0, lambda: arm.servo(touch, **PRESS))
        assert arm.plant.contact_force[2] == pytest.approx(10, abs=0.5)


def test_a_push_that_would_count_as_a_collision_or_comes_early_is_refused():
    arm = Trial("open_manipulator_x").at_home()
    with pytest.raises(Refused, match="joint3 nearly as a collision"):
        arm.servo(arm.state().pose, **PRESS)
    with pytest.raises(Refused, match=r"0\.2 s ahead"):
        arm.servo(arm.state().pose, time=arm.now() + 1.0, **PRESS)


def test_a_push_is_dropped_within_200_ms_of_the_last_setpoint(arm):
    start = arm.state().pose
    put_table(arm, 0.001)
    arm.stream(1.0, lambda: arm.servo(start, **PRESS))
    assert arm.plant.contact_force[2] == pytest.approx(10, abs=0.5)
    arm.sleep(0.19)
    forces = arm.watch(lambda: arm.plant.contact_force[2])
    arm.sleep(2.0)
    assert max(forces) < 1.5


def test_a_guarded_move_stops_on_contact(arm):
    start = arm.state().pose
    put_table(arm, 0.03)
    end = arm.move_to(shifted(start, (0, 0, -0.1)), speed=0.02, stop_force=5.0)
    arm.sleep(1.0)
    assert (end.move.status, arm.state().mode) == ("contact", "hold")
    assert start.position[2] - arm.true_pose().position[2] == pytest.approx(0.03, abs=0.002)
    assert arm.plant.contact_force[2] < 7.5


def test_a_push_after_a_guarded_move_follows_a_slope_with_the_force_asked_for(arm):
    start = arm.state().pose
    arm.plant.surfaces = [Surface(point=tuple(start.position - (0, 0, 0.01)), normal=(0, 0.03, 1))]
    arm.move_to(shifted(start, (0, 0, -0.1)), speed=0.03, stop_force=5.0)
    arm.stream(1.0, lambda: arm.servo(start, **PRESS))
    assert arm.plant.contact_force[2] == pytest.approx(10, abs=0.1)
    forces, began = arm.watch(lambda: arm.plant.contact_force[2]), arm.now()

    def slide():
        arm.servo(shifted(start, (0, 0.05 * (1 - np.cos(2 * (arm.now() - began))), 0)), **PRESS)

    arm.stream(3.0, slide)
    assert forces == pytest.approx(np.full(3000, 10), abs=1.0)


def test_a_force_beyond_the_cap_is_refused(arm):
    with pytest.raises(Refused, match=r"allows 35\.0 N") as refusal:
        arm.servo(arm.state().pose, wrench=(0, 0, -40, 0, 0, 0), force_axes=("z",))
    assert (refusal.value.code, arm.state().mode) == ("force_too_high", "hold")


@pytest.mark.parametrize("axis", range(6))
def test_measured_stiffness_is_the_one_commanded(arm, axis):
    stiffness = (300, 500, 800, 20, 30, 10)
    arm.set_impedance(stiffness)
    start, load = arm.true_pose(), 5.0 if axis < 3 else 0.5
    arm.plant.external_wrench[axis] = load
    arm.sleep(2.0)
    end = arm.true_pose()
    moved = (*(end.position - start.position), *(end @ start.inverse()).rotation_vector)
    assert load / moved[axis] == pytest.approx(stiffness[axis], rel=0.05)


def test_a_soft_spring_presses_in_proportion_however_deep_its_target(arm):
    put_table(arm, 0.0)
    arm.set_impedance((500, 500, 100, 30, 30, 30))
    goal = shifted(arm.state().pose, (0, 0, -0.15))
    arm.stream(2.0, lambda: arm.servo(goal), 20)
    assert arm.plant.contact_force[2] == pytest.approx(15.0, rel=0.05)


def test_joint_stiffness_is_the_one_commanded(arm):
    stiffness = np.array([100, 150, 100, 80, 30, 20, 10])
    arm.set_joint_impedance(stiffness)
    start = arm.plant.q.copy()
    arm.plant.external_torque[:] = 0.5
    arm.sleep(2.0)
    assert 0.5 / (arm.plant.q - start) == pytest.approx(stiffness, rel=0.05)


def test_changing_the_stiffness_under_load_and_way_makes_no_torque_step():
    arm = Trial(altered("panda", joints={"max_torque_rate": 1e6})).at_home()  # so none hides one
    arm.set_impedance((200, 200, 200, 10, 10, 10))
    arm.plant.external_wrench[2] = -8.0
    arm.move_to(shifted(arm.state().pose, (0, 0.3, 0)), speed=0.1, wait=False)
    arm.sleep(1.0)
    torques = arm.watch(arm.controller.command.torque.copy)
    arm.step()
    arm.set_impedance((1000, 1000, 1000, 40, 40, 40))
    arm.sleep(0.5)
    assert np.abs(np.diff(torques, axis=0)).max() < 0.3  # unfaded, it would be over 10 N m


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("yam", "emulated")])
def test_gains_beyond_the_rate_are_refused_with_the_largest_which_is_stable(name, driver):
    arm = Trial(name, driver=driver).at_home()
    with pytest.raises(Refused, match="largest allowed") as refusal:
        arm.set_law("full", bandwidth=500)
    arm.set_law("full", float(refusal.value.message.split()[-1].rstrip(".")))
    with pytest.raises(Refused, match="largest allowed") as refusal:
        arm.set_impedance((1e5, 1e5, 1e5, 1e3, 1e3, 1e3))
    arm.set_impedance([*map(float, re.search(r"\[(.*)\]", refusal.value.message)[1].split(","))])
    arm.plant.external_wrench[:3] = 5.0
    arm.sleep(0.1)
    arm.plant.external_wrench[:3] = 0.0
    arm.sleep(1.5)
    assert (refusal.value.code, arm.state().fault) == ("gain_too_high", None)
    assert np.abs(arm.plant.qd).max() < 0.01


def drift_in_freedrive(arm):
    arm.freedrive()
    start = arm.true_pose()
    arm.sleep(10.0)
    return arm.true_pose().distance_to(start)


@pytest.mark.parametrize("gravity", [(0, 0, -9.81), (-9.81, 0, 0)])
def test_freedrive_does_not_drift_on_the_floor_or_a_wall(gravity):
    assert drift_in_freedrive(Trial(altered("panda", gravity=gravity)).at_home()) < 1e-3


def test_freedrive_does_not_drift_with_a_declared_payload(arm):
    arm.plant.payload = Payload(mass_kg=0.5, center_m=(0.0, 0.02, 0.05))
    arm.sleep(1.0)
    arm.set_payload(0.5, (0.0, 0.02, 0.05))
    arm.sleep(1.0)
    assert np.abs(arm.state().external_wrench).max() < 0.01
    assert drift_in_freedrive(arm) < 1e-3


def test_declaring_gravity_takes_it_out_of_the_external_torque():
    arm = Trial(altered("panda", gravity=(0.5, 0, -9.8)))
    arm.set_gravity((0, 0, -9.81))
    arm.enable()
    arm.sleep(1.0)
    assert np.abs(arm.state().external_torque).max() > 1.0
    arm.set_gravity((0.5, 0, -9.8))
    arm.sleep(1.0)
    assert np.abs(arm.state().external_torque).max() < 0.01


def test_a_hand_guides_the_arm_and_it_stays_where_it_is_let_go(arm):
    start = arm.true_pose()
    arm.freedrive()
    arm.plant.external_wrench[1] = 3.0
    arm.sleep(0.5)
    arm.plant.external_wrench[1] = 0.0
    arm.sleep(3.0)
    assert arm.true_pose().position[1] - start.position[1] > 0.05
    assert np.abs(arm.plant.qd).max() < 0.01


@pytest.mark.parametrize(("mass", "center"), [(500, (0, 0, 0)), (3, (0, 1.5, 0))])
def test_a_payload_that_the_arm_could_not_lift_is_refused(arm, mass, center):
    with pytest.raises(Refused, match="kilograms") as refusal:
        arm.set_payload(mass, center)
    assert refusal.value.code == "payload_too_heavy"
