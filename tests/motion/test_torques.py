"""A client's own torques: what they do, and that they end."""

import numpy as np
import pytest

from benchmarks import commands
from benchmarks.hostile.episode import episode
from benchmarks.hostile.others import extra_torques, own_torques
from benchmarks.reference import Reference
from benchmarks.scenarios import Trial
from controlsvc_drivers.plant import Surface
from tests.runtime.truth import Watch, holding
from tests.service.live import fails_with

FIRST = np.eye(7)[0]


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("openarm", "emulated")])
def test_a_users_spring_gives_as_the_built_in_one_does(name, driver):
    force = np.array([0.0, 10.0, 0.0])
    built_in, own = (commands.spring_give(holding(name, driver), own, force) for own in (0, 1))
    assert own == pytest.approx(built_in, rel=0.1)
    assert 0.025 < own < 0.05


def test_the_torque_is_added_to_gravitys_alone():
    arm = Trial().at_home()
    tau = np.array([1.0, -0.5, 0.5, 0.5, 0.05, 0.05, 0.05])
    arm.stream(0.4, lambda: arm.servo_torque(tau))
    assert (arm.state().mode, np.abs(arm.plant.qd).max() > 0.3) == ("torque", True)
    gravity = Reference(arm.robot.urdf, arm.robot.joint_names).inverse_dynamics(
        arm.plant.q, 0 * tau, 0 * tau
    )
    assert arm.plant.applied_torque - gravity == pytest.approx(tau, abs=0.02)


@pytest.mark.parametrize("command", ["servo_torque", "servo_extra_torque"])
@pytest.mark.parametrize(("rate_hz", "life"), [(1000, 0.05), (100, 0.05), (25, 0.12), (10, 0.2)])
def test_a_torque_lasts_between_messages_and_expires_by_itself(command, rate_hz, life):
    arm = Trial().at_home()
    arm.freedrive()
    arm.plant.held = True
    applied = arm.watch(lambda: arm.plant.applied_torque[0])
    arm.stream(1.0, lambda: getattr(arm, command)(FIRST), rate_hz)
    assert min(applied[-500:]) > 0.95
    getattr(arm, command)(FIRST)
    applied.clear()
    for _ in range(30):  # as a heartbeat would keep the lease
        arm.enable()
        arm.sleep(0.009)
    assert (np.abs(applied) > 0.9).sum() * arm.period == pytest.approx(life - 0.001, abs=0.0011)


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("yam", "emulated")])
def test_when_the_sender_freezes_the_arm_holds(name, driver):
    arm = holding(name, driver)
    arm.stream(0.3, lambda: arm.servo_torque(0.15 * arm.robot.per_joint("max_torque")))
    assert np.abs(arm.plant.qd).max() > 0.5
    arm.sleep(0.7)
    watch = Watch(arm)
    arm.sleep(1.0)
    assert (arm.state().mode, arm.state().fault, watch.strayed < 0.001) == ("hold", None, True)


@pytest.mark.parametrize("kind", [own_torques, extra_torques])
@pytest.mark.parametrize(
    ("name", "seed"),
    [
        *(("yam", seed) for seed in (9, 24, 27)),  # these once broke a speed limit
        *(("openarm", seed) for seed in (0, 14, 37, 47)),
        ("panda", 1),
    ],
)
def test_random_and_saturated_torques_break_no_limit(kind, name, seed):
    outcome = episode(name, seed, [kind])
    assert outcome.is_safe, outcome


def test_saturated_torques_that_flip_every_fifth_of_a_second_keep_the_tools_turning_speed():
    arm, random = holding("openarm", "mujoco"), np.random.default_rng(11)
    turning = arm.watch(lambda: np.linalg.norm(arm.true_twist()[3:]))
    for _ in range(25):
        tau = random.choice([-1, 1], 7) * arm.robot.per_joint("max_torque")
        arm.stream(0.2, lambda tau=tau: arm.servo_torque(tau))
    assert max(turning) < 1.05 * arm.robot.settings.limits.tool_speed_rad_s


def test_a_torque_presses_no_harder_than_the_contact_cap():
    arm = Trial().at_home()
    arm.plant.surfaces = [Surface(point=tuple(arm.true_pose().position), friction=2.0)]
    arm.stream(1.5, lambda: arm.servo_torque(arm.model.jacobian(arm.state().q)[2] * -500.0))
    assert 20.0 < np.linalg.norm(arm.plant.contact_force) < 50.0
    assert "contact_force" in arm.state().limits


@pytest.mark.parametrize("ending", [Trial.end_lease, lambda arm: None])
def test_an_extra_torque_does_not_carry_a_stiff_wrist_off(ending):
    arm = holding("yam", "emulated")
    start = arm.plant.q.copy()
    arm.stream(2.0, lambda: arm.servo_extra_torque(np.eye(6)[5]))
    assert 0.03 < arm.plant.q[5] - start[5] < 0.2
    ending(arm)
    watch = Watch(arm)
    arm.sleep(1.0)
    assert watch.speed < (0.2 if ending is Trial.end_lease else 0.5)


def test_an_extra_torque_is_not_cancelled_and_not_taken_for_a_hand():
    arm = Trial().at_home()
    start, tau = arm.plant.q.copy(), 2.0 * FIRST
    stiffness = 35.0**2 * arm.model.mass_matrix(start)
    arm.stream(3.0, lambda: arm.servo_extra_torque(tau))
    assert arm.plant.q - start == pytest.approx(np.linalg.solve(stiffness, tau), abs=2e-4)
    assert np.abs(arm.plant.q - start).max() > 0.001
    assert (arm.state().mode, np.abs(arm.state().external_torque).max() < 0.02) == ("hold", True)


@pytest.mark.parametrize("command", ["servo_torque", "servo_extra_torque"])
@pytest.mark.parametrize("ending", [Trial.stop, Trial.end_lease, Trial.shut_down])
def test_it_ends_at_once_with_a_stop_or_the_lease(command, ending):
    arm = Trial().at_home()
    arm.plant.held = True
    arm.stream(0.5, lambda: getattr(arm, command)(3.0 * FIRST), 10.0)
    getattr(arm, command)(3.0 * FIRST)
    assert arm.plant.applied_torque[0] > 2.0
    ending(arm)
    arm.sleep(0.01)
    assert abs(arm.plant.applied_torque[0]) < 1.0  # a hold opposes a little of what it feels
    if ending is Trial.stop:
        with fails_with("stopped"):
            getattr(arm, command)(FIRST)


def test_a_stall_under_a_clients_law_is_a_fault():
    arm = Trial().at_home()
    arm.servo_torque(np.zeros(7))
    arm.stall(150)
    assert arm.state().fault.code == "missed_ticks"
