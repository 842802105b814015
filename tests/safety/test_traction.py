"""What a rolling base's wheels are sent: in control, out of it, and off."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from controlsvc.layout import JOINTS
from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.wheels import MOTORS, add_wheel
from controlsvc.runtime.rolling import traction
from controlsvc.runtime.rolling.record import Base
from tests.safety.cart import DAMPING, PERIOD, RADIUS, TRACK, Cart

WAYS = pytest.mark.parametrize("way", [-1.0, 1.0])


def rolling(by_velocity=False):
    cart = Cart(casters=True, by_velocity=by_velocity)
    cart.tree.dynamics.q, cart.tree.dynamics.qd = (1.0, 2.0, 0.7), (0.3, -0.2, 0.6)
    cart.odometry.qd, cart.odometry.q = cart.rates() @ cart.tree.dynamics.qd, (1, 2, 3, 4)
    return cart


@pytest.mark.parametrize(("age", "counted"), [(0.004, 0.004), (1.0, 2 * PERIOD)])
def test_the_wheels_exert_the_force_where_they_will_be_in_a_period(age, counted):
    cart, force = rolling(), (30.0, -20.0, 5.0)
    cart.tree.barriers.acceleration, cart.tree.barriers.change = (1, 2, 3), (0.5, -1, 1)
    cart.base.traction.braked = True
    torques, rates = cart.drive(force, age=age), cart.rates(PERIOD, counted)
    assert rates.T @ torques == approx(force)
    planned = cart.tree.dynamics.qd + PERIOD * np.array([1.5, 1, 4])
    assert cart.command.velocity == approx(rates @ planned)
    assert (cart.command.position.tolist(), cart.command.stiffness.any()) == ([1, 2, 3, 4], False)
    assert (cart.command.damping.tolist(), cart.base.traction.braked) == ([DAMPING] * 4, False)


def test_the_motors_get_the_torque_that_their_rotors_need_at_a_steady_motion_of_the_base():
    cart, h = rolling(), 1e-7
    cart.tuning.armature, cart.tree.tuning.period = 0.3, h
    speeding_up = (cart.rates(h) - cart.rates(-h)) @ cart.tree.dynamics.qd / (2 * h)
    assert cart.drive() == approx(0.3 * speeding_up, rel=1e-4)


@WAYS
@pytest.mark.parametrize(("wanted", "share"), [(0.3, 0.8), (0.0025, 0.4)])
def test_most_of_the_dry_friction_is_fed_forward_the_way_that_is_wanted(way, wanted, share):
    cart = Cart()
    cart.base.wheels.motors[1].weight = -RADIUS  # it is mounted the other way round
    cart.tuning.coulomb, cart.tuning.viscous = 0.5, 0.03
    cart.tree.effort.velocity[0], cart.tree.dynamics.qd[0] = way * wanted, 0.2
    assert cart.drive() == approx((way * share * 0.5 + 0.03 * 0.2 / RADIUS) * np.array([1, -1]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nothing_is_written_unless_all_is_finite(bad):
    cart = Cart()
    cart.tuning.viscous[1], cart.tree.dynamics.qd[0] = bad, 0.1
    assert traction.drive_wheels(cart.base, cart.tree, np.zeros(2), 5.0, PERIOD) is False
    assert np.equal(cart.sent, 7).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("of_force", [False, True])
def test_a_speed_loop_is_ramped_down_from_the_last_sound_command(bad, of_force):
    cart, force = Cart(by_velocity=True), np.zeros(2)
    cart.base.traction.twist[0] = 0.4
    (force if of_force else cart.tree.barriers.acceleration)[0] = bad
    with np.errstate(invalid="ignore"):
        assert traction.drive_wheels(cart.base, cart.tree, force, 5.0, PERIOD) is False
    assert cart.base.traction.twist.tolist() == [0.4, 0.0, 0.0]
    assert not cart.tree.observer.last.torque.any()
    cart.brake()
    assert np.isfinite(cart.command.velocity).all()


def test_nor_if_a_torque_and_a_speed_overflow_in_their_sum():
    cart = Cart()
    for motor in cart.base.wheels.motors[:2]:
        motor.weight = 1e-300
    cart.tuning.viscous, cart.tree.dynamics.qd[0] = 1.0, 1e8
    with np.errstate(over="ignore"):
        assert traction.drive_wheels(cart.base, cart.tree, np.zeros(2), 5.0, PERIOD) is False


def test_nor_if_the_squares_of_the_speed_and_the_force_do():
    cart, huge = Cart(), 1.2e154
    cart.tree.dynamics.qd[0], force = huge, np.array([huge, 0.0])
    with np.errstate(over="ignore"):
        assert traction.drive_wheels(cart.base, cart.tree, force, 5.0, PERIOD) is False


@WAYS
def test_each_wheel_keeps_its_limits_on_torque_its_rate_and_speed_even_after_a_stall(way):
    cart = Cart()
    cart.tuning.max_torque, cart.tuning.max_torque_rate = (2.0, 9.0), 1 / PERIOD
    cart.tuning.max_velocity, cart.tree.dynamics.qd[0] = (3.0, 30.0), way
    for dt, torques in (PERIOD / 2, [0.5, 0.5]), (1.0, [1.5, 1.5]), (PERIOD, [2.0, 2.5]):
        assert way * cart.drive((way * 1e3, 0.0), dt) == approx(torques)
    assert way * cart.command.velocity == approx([3, 10])


def test_a_speed_loop_is_sent_the_lead_that_makes_the_force_and_no_torque():
    cart = Cart(by_velocity=True)
    assert not cart.drive((40.0, 0.0)).any()
    assert DAMPING * cart.command.velocity / RADIUS == approx([20, 20])


@pytest.mark.parametrize(("dt", "counted"), [(PERIOD, PERIOD), (1.0, 3 * PERIOD)])
def test_speed_loops_follow_the_plan_and_the_observer_is_told_what_their_lead_exerts(dt, counted):
    cart = Cart(by_velocity=True)
    cart.tree.barriers.acceleration, cart.tree.observer.last.torque = (2.0, 4.0), 1.0
    cart.base.traction.twist, cart.tree.dynamics.qd = (0.3, 9.0, 0.0), (0.1, 0.0)
    cart.drive(dt=dt)
    speed, turn = 0.3 + 2 * counted, 4 * counted
    assert cart.base.traction.twist == approx([speed, 0, turn])
    rates = np.array([[1, -TRACK / 2], [1, TRACK / 2]]) / RADIUS
    assert cart.command.velocity == approx(rates @ (speed, turn))
    lead = cart.command.velocity - rates @ (0.1 + 2 * PERIOD, 4 * PERIOD)
    assert cart.tree.observer.last.torque == approx(1 + rates.T @ (DAMPING * lead))


def test_a_base_that_turns_as_it_goes_straight_is_not_steered_off_its_line():
    cart = Cart(casters=True, by_velocity=True)
    cart.tree.dynamics.qd = cart.base.traction.twist = 0.3, -0.2, 0.6
    cart.drive()
    assert cart.command.velocity == approx(cart.rates(PERIOD) @ cart.tree.dynamics.qd, abs=1e-3)


@WAYS
@pytest.mark.parametrize("axis", range(3))
def test_a_base_that_is_held_back_presses_with_its_greatest_force_and_no_more(way, axis):
    cart, force = Cart(casters=True, by_velocity=True), 3.0 * np.eye(3)[axis]
    cart.tree.tuning.max_torque, cart.base.traction.twist[axis] = (50.0, 40.0, 10.0), way * 9
    cart.drive(force)
    pressed = cart.rates().T @ (DAMPING * cart.command.velocity)
    assert pressed[axis] == approx(way * (50, 50, 10)[axis])


@WAYS
def test_a_setpoint_keeps_its_acceleration_limit_but_for_twice_a_casters_swing(way):
    cart = rolling(by_velocity=True)
    cart.tuning.max_acceleration, cart.base.traction.velocity = 5.0, way * 1e3
    cart.drive()
    steps = np.abs(cart.command.velocity - way * 1e3)
    assert cart.base.third.min() < -1
    assert steps == approx((5 + 2 * np.abs(cart.base.third)) * PERIOD)


@WAYS
def test_a_base_out_of_control_is_only_damped_by_its_drives_and_for_the_rest_by_a_torque(way):
    cart = Cart()
    cart.drive((40.0, 0.0))
    cart.base.traction.velocity, cart.base.traction.twist = 1.0, 1.0
    cart.tuning.braking, cart.tuning.braking_in_drive, cart.tuning.max_torque = 3.0, 1.0, 5.0
    cart.odometry.qd = way * 2, way * 4
    assert cart.brake() == ([-4 * way, -5 * way], [1, 1])
    assert not cart.command.velocity.any()
    cart.base.sample.unanswered[0] = 1
    assert cart.brake() == ([0, -5 * way], [1, 1])


@pytest.mark.parametrize("twist", [(0.6, -0.8, 0.1), (0.1, 0.0, -2.0)])
def test_speed_loops_are_ramped_to_rest_at_the_braking_of_the_slower_motion(twist):
    cart = Cart(casters=True, by_velocity=True)
    cart.tree.tuning.joint_braking, cart.tuning.braking, cart.odometry.qd = (2.0, 9, 4.0), 5.0, 1.0
    cart.base.traction.twist, cart.base.traction.velocity = twist, 8.0
    for left in 0.6, 0.2, 0.0, 0.0:
        assert cart.brake(0.2) == ([0] * 4, [DAMPING] * 4)
        assert cart.command.velocity == approx([8 * left] * 4)
        assert cart.base.traction.twist == approx(left * np.array(twist))


def test_once_the_ramp_is_over_a_command_that_fails_leaves_no_speed_to_start_from():
    cart = Cart(by_velocity=True)
    cart.brake()
    cart.tuning.viscous, cart.tree.barriers.acceleration[0] = np.nan, 1.0
    assert not traction.drive_wheels(cart.base, cart.tree, np.zeros(2), 5.0, PERIOD)
    cart.brake()
    assert not cart.base.traction.twist.any()


@WAYS
@pytest.mark.parametrize("code", ["BAD_READING", "WHEELS_DISAGREE", "DRIVE_ERROR"])
def test_a_wheel_that_may_count_backward_is_left_free_for_good_once_braking_speeds_it_up(way, code):
    cart, suspect = Cart(casters=True), code != "DRIVE_ERROR"
    cart.base.trouble.code, cart.tuning.max_velocity = FaultCode[code], 20.0
    cart.tuning.braking, cart.tuning.braking_in_drive = 3.0, 1.0
    for speed, dampings in [
        *[(4.0, [1, 1, 1, 1]), (7.0, [1, 1, 1, 1]), (7.1, [1, 1 - suspect] * 2)],
        *[(1.0, [1, 1 - suspect] * 2), (20.1, [0, 0, 0, 0])],
    ]:
        cart.odometry.qd = way * speed
        assert cart.brake() == ([-2 * way * speed * each for each in dampings], dampings)


@WAYS
@pytest.mark.parametrize("unanswered", [0, 1])
def test_a_wheel_that_tells_a_centimetre_and_counts_none_is_left_free(way, unanswered):
    cart = Cart()
    cart.tuning.braking, cart.tuning.braking_in_drive = 3.0, 1.0
    cart.odometry.qd, cart.base.sample.unanswered[1] = way * 0.003 / (RADIUS * PERIOD), unanswered
    for counting in [False] * 3 + [True] + [False] * 3:
        assert cart.brake(counting=counting)[1] == [1, 1]
    assert cart.brake(counting=False) == ([0, 0], [0, unanswered])


@WAYS
@pytest.mark.parametrize(("slowing", "ticks"), [(-0.012, 4), (0.1, 6), (0.118, 2), (np.nan, 0)])
def test_a_lone_drive_that_lies_may_damp_while_it_only_takes_the_speed_away(way, slowing, ticks):
    cart = Cart()
    cart.tree.dynamics.mass[0, 0], cart.tree.tuning.max_unanswered = 40.0, 2
    cart.tree.dynamics.qd[0], cart.base.sample.torque = way * 0.38, (1.0, 0.0)
    cart.drive()  # in which only the first shows that it reports a torque
    cart.base.traction.freed, cart.tuning.braking_in_drive = 0b11, 1.0
    cart.tuning.max_acceleration = 0.11 / PERIOD / RADIUS
    cart.base.sample.torque = -way * slowing / PERIOD * 20.0 * RADIUS
    for _ in range(ticks):
        assert cart.brake() == ([0, 0], [1, 0])
    assert cart.brake() == ([0, 0], [0, 0])
    cart.base.sample.torque = way * slowing / PERIOD * 20.0 * RADIUS
    assert cart.brake() == ([0, 0], [0, 0])


@WAYS
@pytest.mark.parametrize(
    ("speed", "dt", "left"), [(0.3, 0.05, 0.2), (0.3, 1.0, 0.1), (0.1, 0.08, 0.0)]
)
def test_speed_loops_brake_for_all_of_a_slow_tick_but_not_past_rest(way, speed, dt, left):
    cart = Cart(by_velocity=True)
    cart.tree.barriers.acceleration[0], cart.tuning.max_acceleration = -2.0 * way, 2.0 / RADIUS
    cart.base.traction.twist[0] = cart.tree.dynamics.qd[0] = way * speed
    cart.base.traction.velocity = way * speed / RADIUS
    cart.drive(dt=dt)
    assert cart.command.velocity == approx([way * left / RADIUS] * 2)


@pytest.mark.parametrize(("planned", "limit"), [(-2.0, 1e12), (-3.0, 2.0 / RADIUS)])
def test_neither_the_plan_nor_the_gate_makes_up_for_over_a_tenth_of_a_second(planned, limit):
    cart = Cart(by_velocity=True)
    cart.tree.barriers.acceleration[0], cart.tuning.max_acceleration = planned, limit
    cart.base.traction.twist[0] = cart.tree.dynamics.qd[0] = 0.5
    cart.base.traction.velocity = 0.5 / RADIUS
    cart.drive(dt=1.0)
    assert cart.command.velocity == approx([0.3 / RADIUS] * 2)


def test_the_probe_of_a_standing_wheel_is_added_to_its_torque():
    cart = Cart()
    cart.base.witness.probe = 0.0, -0.3
    assert cart.drive((40.0, 0.0)) == approx([2.0, 1.7])


def on_trial(cart, mass=40.0):
    """Every wheel lies, at 0.38 m/s, and has a drive that reports its torque."""
    cart.tree.dynamics.mass[0, 0], cart.tree.tuning.max_unanswered = mass, 2
    cart.tree.dynamics.qd[0], cart.base.sample.torque = 0.38, 1.0
    cart.drive()
    cart.base.traction.freed, cart.tuning.braking_in_drive, cart.base.sample.torque = 0b1111, 1.0, 0
    return cart


def test_each_drive_is_tried_by_itself_and_anew_at_every_braking():
    cart = on_trial(Cart())
    for _ in range(2):
        cart.base.sample.torque = 0.0, 0.03 / PERIOD * 20.0 * RADIUS
        assert [cart.brake()[1] for _ in range(3)] == [[1, 1], [1, 0], [1, 0]]
        cart.base.sample.torque *= -1
        assert [cart.brake()[1] for _ in range(3)] == [[1, 0]] * 3
        cart.drive()


def test_a_drive_that_has_fallen_silent_cannot_clear_itself():
    cart = on_trial(Cart())
    cart.base.sample.unanswered = 1, 2
    assert cart.brake()[1] == [1, 0]


def test_a_base_with_motors_to_spare_needs_no_drive_that_lies():
    assert on_trial(Cart(casters=True)).brake()[1] == [0] * 4


def test_gentle_braking_earns_a_drive_no_jolt_whichever_way_it_is_mounted():
    cart = Cart()
    cart.base.wheels.motors[1].weight = -RADIUS
    on_trial(cart).tuning.max_acceleration = 0.05 / PERIOD / RADIUS
    assert [cart.brake()[1] for _ in range(5)] == [[1, 1]] * 5
    cart.base.sample.torque = np.array([-1, 1]) * 0.08 / PERIOD * 20.0 * RADIUS
    assert cart.brake()[1] == [0, 0]


def test_each_of_three_omni_wheels_has_two_thirds_of_the_mass_to_stop():
    cart = Cart()
    cart.base = base = Base(sizes={MOTORS: 3, JOINTS: 3})
    for angle in 0.0, np.pi * 2 / 3, np.pi * 4 / 3:
        add_wheel(base.wheels, (np.sin(angle), -np.cos(angle)), RADIUS, angle)
    base.coordinates, base.traction.on_trial, base.tuning.max_acceleration = 3, 1, 1e12
    cart.tree.dynamics.mass[0, 0], cart.tree.tuning.max_unanswered = 30.0, 2
    base.traction.entry_speed[0], base.sample.torque[0] = 0.4, -20.0 * RADIUS
    assert traction._is_braking(base, cart.tree, 0, 0.1)
    assert base.traction.slowed[0] == approx(0.1)  # 20 N for 0.1 s, on 20 kg


def test_with_the_drives_off_nothing_is_left_to_start_from():
    cart = rolling(by_velocity=True)
    state = cart.base.traction
    state.braked, state.twist, state.torque, state.velocity = True, 1.0, 1.0, 1.0
    traction.release_wheels(cart.base)
    assert not np.any(cart.sent)
    assert not any((state.braked, *state.twist, *state.torque, *state.velocity))


@pytest.mark.parametrize(
    ("speed", "unanswered", "freed", "rolls"),
    [(-0.021, 0, 0b01, True), (0.019, 0, 0, False), (1.0, 1, 0, False), (1.0, 0, 0b10, False)],
)
def test_a_base_rolls_while_a_wheel_that_is_believed_does(speed, unanswered, freed, rolls):
    cart = Cart()
    cart.odometry.qd[1], cart.base.traction.freed = speed / RADIUS, freed
    cart.base.sample.unanswered[1] = unanswered
    assert traction.is_rolling(cart.base) == rolls


def with_exact_wheels(cart):
    """Their radius is an eighth, by which any figure is scaled with no rounding."""
    for motor in cart.base.wheels.motors:
        motor.weight = 1 / 8
    return cart


def test_a_wheel_at_just_two_centimetres_a_second_is_at_rest():
    cart = with_exact_wheels(Cart())
    cart.odometry.qd = 8 * 0.02
    assert not traction.is_rolling(cart.base)


def test_a_wheel_that_has_told_just_a_centimetre_is_still_braked():
    cart = with_exact_wheels(Cart())
    cart.odometry.qd, cart.tuning.braking_in_drive = 8 * 0.01, 1.0
    assert [cart.brake(dt, counting=False)[1] for dt in (1.0, 1e-9)] == [[1, 1], [0, 0]]


@pytest.mark.parametrize(("gained", "hardest"), [(0.02, 0.0), (0.05, 1e12), (-0.05, 1e12)])
def test_a_drive_on_trial_that_just_reaches_a_bound_has_failed(gained, hardest):
    """In a second, from rest, with 1 kg to a wheel: a jolt, a gain, and a push past rest."""
    cart = on_trial(with_exact_wheels(Cart()), mass=2.0)
    cart.base.traction.velocity, cart.tuning.max_acceleration = 0.0, hardest
    cart.base.sample.torque = gained / 8, np.nextafter(gained, 0) / 8
    assert cart.brake(1.0)[1] == [0, 1]
