"""How a wheel that no other can contradict is found to be dead or reversed."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.wheels import place_wheels
from controlsvc.runtime.rolling.witness import question_wheels
from tests.safety.cart import DAMPING, Cart

TICK, RADIUS, TOLERANCE, JOINTS = 1 / 64, 1 / 8, 1 / 128, 5
WAYS = pytest.mark.parametrize("way", [-1.0, 1.0])


class Questioned(Cart):
    """Of 16 kg, so that 1 N m gives a wheel 1 m/s². The second is mounted the other way round."""

    def __init__(self, **kind):
        super().__init__(**kind)
        base, tuning = self.base, self.tree.tuning
        base.wheels.motors[0].weight, base.wheels.motors[1].weight = RADIUS, -RADIUS
        place_wheels(base.wheels, self.odometry.angles)
        self.tree.dynamics.mass[0, 0], tuning.max_torque = (
            16.0,
            (80.0, 7.0, 7.0)[: base.coordinates],
        )
        tuning.longest_step, tuning.reading_tolerance = 10.0, TOLERANCE
        base.joints, base.course.acceleration = JOINTS, (0.5, 9.0)
        self.state, self.traction, self.lie = base.witness, base.traction, base.odometry.lie

    def ask(self, dt=TICK, wanted=0.0, steered=True):
        """Whether a wheel is convicted. The base should go ahead at `wanted` [m/s]."""
        self.odometry.q += dt * self.odometry.qd
        question_wheels(self.base, self.tree, (wanted, 0.0, 0.0), steered, dt)
        return bool(self.lie.code)

    def ticks_until(self, happened, most=80, **asked):
        return next((n for n in range(1, most + 1) if self.ask(**asked) or happened()), None)

    def ticks_to_probe(self, **asked):
        return self.ticks_until(self.state.probe.any, **asked)

    def ticks_to_verdict(self, **asked):
        return self.ticks_until(lambda: False, **asked)

    def roll(self, speed, torque):
        """The second wheel reads `speed` [m/s] ahead, under a `torque` that pushes it ahead."""
        self.odometry.qd[1] = -speed / RADIUS
        self.traction.velocity[1] = self.odometry.qd[1] - torque / DAMPING
        return self

    @property
    def told(self):
        return self.lie.code, self.lie.joint, approx(self.lie.value), self.lie.limit


@WAYS
@pytest.mark.parametrize(
    ("torque", "seconds"), [(2.0, 0.2), (0.5625, 0.03 / 0.0625), (0.5, None), (0.1, None)]
)
def test_a_wheel_is_probed_once_it_has_stood_a_while_and_should_have_gained_3_cm_s(
    way, torque, seconds
):
    cart = Questioned()
    cart.traction.torque[1], cart.tuning.coulomb = way * torque, 0.5
    assert cart.ticks_to_probe() == (seconds and math.ceil(seconds / TICK) + 1)


@pytest.mark.parametrize(("torque", "dt"), [(1.0, 0.2), (0.12, 0.25)])
def test_just_that_time_and_just_that_speed_are_enough(torque, dt):
    cart = Questioned()
    cart.traction.torque[1] = torque
    assert cart.ticks_to_probe(dt=dt) == 2


def test_a_base_of_twice_the_mass_is_given_twice_as_long():
    cart = Questioned()
    cart.traction.torque[1], cart.tree.dynamics.mass[0, 0] = 0.0625, 32.0
    assert cart.ticks_to_probe() == math.ceil(2 * 0.03 / 0.0625 / TICK) + 1


def test_standing_at_ease_earns_no_credit():
    cart = Questioned()
    cart.tuning.coulomb = 0.5
    cart.ask(5.0)
    cart.traction.torque[1] = 1.0
    assert cart.ticks_to_probe() == math.ceil(0.03 / 0.5 / TICK) + 1


def test_a_stall_counts_as_the_longest_step():
    cart = Questioned()
    cart.traction.torque[1], cart.tree.tuning.longest_step = 2.0, 0.06
    assert cart.ticks_to_probe(dt=9.0) == 5


@pytest.mark.parametrize(("by_velocity", "torque"), [(False, 1.5), (True, 0.5)])
def test_the_torque_is_that_of_the_drives_damping_and_any_that_is_sent(by_velocity, torque):
    cart = Questioned(by_velocity=by_velocity)
    cart.traction.torque[1], cart.traction.velocity[1] = 1.0, 0.5 / DAMPING
    cart.ask(1.0), cart.ask(0.25)
    assert cart.state.probe.tolist() == [0, -torque - 3]


@WAYS
def test_a_probe_turns_the_torque_round_gently_in_a_quarter_second_and_a_dead_wheel_is_named(way):
    """To 60 % of the wheel's share of 80 N, which is 3 N m."""
    cart = Questioned()
    cart.traction.torque[1] = way
    cart.ask(0.5)
    for dt, torque in (0.125, 0.0), (0.125, -3.0), (0.3 - 0.25, -3.0):
        assert not cart.ask(dt)
        assert way + cart.state.probe[1] == approx(way * torque)
    assert cart.ask(1e-6)
    assert cart.told == (FaultCode.WHEEL_STUCK, JOINTS + 1, 0.5, 0.03)


@pytest.mark.parametrize("why", ["a count", "not steered"])
@pytest.mark.parametrize("torque", [2.0, 0.0625])
def test_all_begins_anew_after(why, torque):
    cart = Questioned()
    cart.traction.torque[1] = torque
    patience, first = cart.ticks_to_probe(), cart.state.probe[1]
    cart.ask(0.2)
    cart.odometry.q[1] += 1e-4 * (why == "a count")
    cart.ask(steered=why == "a count")
    assert not cart.state.probe.any()
    assert (cart.ticks_to_probe(), cart.state.probe[1]) == (patience, first)


def test_wheels_that_can_contradict_each_other_are_not_questioned():
    cart = Questioned(casters=True)
    cart.traction.torque = 2.0
    assert not cart.ticks_to_probe()


def seconds_to_lose(tolerances, memory, speed):
    """A steady loss that fades with the time constant `memory` tends to their product."""
    return -memory * math.log(1 - tolerances * TOLERANCE / (speed * memory))


@WAYS
@pytest.mark.parametrize("speed", [0.1, 0.3])
def test_a_wheel_that_runs_against_its_torque_may_lose_three_tolerances_in_about_0_3_s(way, speed):
    cart, dt = Questioned().roll(way * speed, -way * 0.3), 0.004
    ticks = cart.ticks_to_verdict(most=200, dt=dt)
    assert ticks * dt == approx(seconds_to_lose(3, 0.3, speed), rel=0.04)
    assert (cart.lie.code, cart.lie.joint) == (FaultCode.WHEEL_STUCK, JOINTS + 1)
    assert cart.lie.limit == TOLERANCE < cart.lie.value < 1.06 * TOLERANCE


@WAYS
@pytest.mark.parametrize(("speed", "torque"), [(0.07, -2.0), (1.0, 2.0), (1.0, -0.5)])
def test_yielding_slowly_is_no_lie_nor_going_with_the_torque_or_against_mere_friction(
    way, speed, torque
):
    cart = Questioned().roll(way * speed, way * torque)
    cart.tuning.coulomb = 0.5
    assert not cart.ticks_to_verdict()


def loop_that_reports(share, **kind):
    """Whose drive reports a `share` of the torque that its speed loop should be making."""
    cart = Questioned(**kind)
    cart.traction.reports_torque, cart.base.sample.torque[1] = 0b10, share * 3.0
    return cart.roll(1 / 256, -3.0)


@pytest.mark.parametrize("share", [0.49, -1.0])
def test_where_a_speed_loop_does_not_answer_it_may_lose_only_half_as_much_in_about_5_s(share):
    ticks = loop_that_reports(share, by_velocity=True).ticks_to_verdict(dt=0.1)
    assert ticks * 0.1 == approx(seconds_to_lose(1.5, 5.0, 1 / 256), abs=0.1)


@pytest.mark.parametrize(
    ("share", "by_velocity", "reporting"), [(0.5, True, 0b10), (0, False, 0b10), (0, True, 0b101)]
)
def test_that_takes_a_speed_loop_that_reports_under_half_its_torque(share, by_velocity, reporting):
    cart = loop_that_reports(share, by_velocity=by_velocity)
    cart.traction.reports_torque = reporting
    assert not cart.ticks_to_verdict(dt=0.1)


@pytest.mark.parametrize(("by_velocity", "tolerances"), [(False, 3.0), (True, 1.5)])
@pytest.mark.parametrize("before", ["going well", "a loss, and a pause in the steering"])
@pytest.mark.parametrize("more", [0.0, 1e-9])
def test_just_so_much_may_be_lost_whatever_came_before(by_velocity, tolerances, before, more):
    cart, speed = loop_that_reports(0.0, by_velocity=by_velocity), tolerances * TOLERANCE / TICK
    cart.roll(speed, 3.0 if before == "going well" else -3.0).ask()
    cart.roll(0.0, 0.0).ask(steered=before == "going well")
    assert cart.roll(speed + more, -3.0).ask() == bool(more)


def test_ground_that_is_made_good_is_no_longer_lost():
    cart = Questioned()
    for speed in np.tile([1.0, -1.0], 20):
        assert not cart.roll(speed, -0.1).ask(wanted=speed * (speed < 0))


@WAYS
@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize(("slowing", "lost"), [(0.5, 0.0), (0.35, 0.0), (0.25, 0.1)])
def test_braking_from_a_speed_that_was_asked_or_found_loses_only_what_lags_70_percent_of_the_limit(
    way, asked, slowing, lost
):
    """After a second, in which the limit would have taken 0.5 m/s."""
    cart = Questioned().roll(way, way * 1.0)
    cart.tree.tuning.reading_tolerance = 1.0
    cart.ask(0.5, wanted=way * asked, steered=asked)
    cart.roll(way * (1 - slowing / 2), -way).ask(0.5)
    cart.state.lost = 0.0
    cart.roll(way * (1 - slowing), -way).ask(0.5)
    assert cart.state.lost[1] == approx(lost * 0.5)


@WAYS
def test_a_speed_that_was_asked_the_other_way_excuses_nothing_and_adds_nothing(way):
    cart = Questioned()
    cart.roll(-way, -way).ask(steered=False)
    cart.roll(way * 0.5, -way).ask(wanted=-way)
    assert cart.state.lost[1] == approx(0.5 * TICK)
