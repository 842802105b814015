"""The wheels' map, against published formulas and against the geometry of rolling."""

import numpy as np
import pytest

from controlsvc.errors import ControlError
from controlsvc.mechanics import Car, WheeledBase, pose_after, runge_kutta, wheels

# TidyBot++'s figures.
AXES = np.array([(1, -1), (1, 1), (-1, 1), (-1, -1)]) * (0.19015, 0.17015)
RADIUS, OFFSET, COUPLING = 0.0508, np.array([-0.014008, -0.003753]), 25 / 19 / 3
CASTERS = WheeledBase.casters(AXES, RADIUS, -OFFSET[0], OFFSET[1], COUPLING)
ANGLES = np.random.default_rng(0).uniform(-9, 9, 8)
TWIST = np.array([0.3, -0.2, 0.7])


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def rim_points(motion):
    """Where the points of the rims are that touch the floor while `motion` (3 + 8,) is zero."""
    points = []
    for axis, start, (steering, drive) in zip(
        AXES, ANGLES[::2], motion[3:].reshape(4, 2), strict=True
    ):
        in_fork = OFFSET - (RADIUS * np.sin(drive + COUPLING * steering), 0)
        points += [*motion[:2] + turn(motion[2]) @ (axis + turn(start + steering) @ in_fork)]
    return np.array(points)


RIM = np.transpose([rim_points(step) - rim_points(-step) for step in 1e-6 * np.eye(11)]) / 2e-6


def test_casters_roll_without_slip():
    assert RIM @ [*TWIST, *CASTERS.rates(TWIST, ANGLES)] == pytest.approx(np.zeros(8), abs=1e-8)


def test_odometry_leaves_the_least_slip_at_the_contacts():
    rates = np.random.default_rng(1).normal(size=8)
    twist, squares, *_ = np.linalg.lstsq(RIM[:, :3], -RIM[:, 3:] @ rates, rcond=None)
    found = CASTERS.odometry(rates, ANGLES)
    assert found.twist == pytest.approx(twist, abs=1e-9)
    assert found.slip @ found.slip == pytest.approx(squares[0])


def test_torques_give_the_wrench_with_the_least_contact_forces():
    wrench = (20.0, -5.0, 3.0)
    torques, forces = CASTERS.torques(wrench, ANGLES), np.linalg.pinv(RIM[:, :3].T) @ wrench
    assert torques == pytest.approx(-RIM[:, 3:].T @ forces, abs=1e-7)
    record = CASTERS._placed(ANGLES).array[0]
    assert wheels.base_wrench(record, torques) == pytest.approx(wrench)


def test_accelerations_are_the_derivative_of_the_rates():
    change, rates = np.array([1.0, 2.0, -3.0]), CASTERS.rates(TWIST, ANGLES)
    after, before = (CASTERS.rates(TWIST + t * change, ANGLES + t * rates) for t in (1e-7, -1e-7))
    assert CASTERS.accelerations(TWIST, change, ANGLES) == pytest.approx((after - before) / 2e-7)


def test_the_usual_formulas_hold():
    x, y, w = TWIST
    headings = np.radians([150, -90, 30])  # LeKiwi's
    places = 0.125 * np.transpose([np.sin(headings), -np.cos(headings)])
    lekiwi = (x * np.cos(headings) + y * np.sin(headings) + 0.125 * w) / 0.05
    assert WheeledBase.omni(places, headings, 0.05).rates(TWIST) == pytest.approx(lekiwi)
    mecanum = [x - y - 0.35 * w, x + y + 0.35 * w, x + y - 0.35 * w, x - y + 0.35 * w]
    assert WheeledBase.mecanum(0.4, 0.3, 1).rates(TWIST) == pytest.approx(mecanum)
    base = WheeledBase.differential(0.4, 0.1)
    assert base.rates((1, 0, 2)) == pytest.approx((6, 14))
    assert base.odometry((6, 14)).twist == pytest.approx((1, 0, 2))
    assert base.torques((10, 0, 1)) == pytest.approx((0.25, 0.75))


@pytest.mark.parametrize("twist", [TWIST, (1, 0, 0), (1, 0, 1e-12), (0, 0, -2)])
def test_the_pose_after_a_time_is_the_integral_of_the_twist(twist):
    pose = start = np.array([1.0, 2.0, 3.0])
    for _ in range(400):
        pose = runge_kutta(lambda _, p: np.r_[turn(p[2]) @ twist[:2], twist[2]], 0, pose, 0.01)
    assert pose_after(start, twist, 4) == pytest.approx(pose, abs=1e-9)


@pytest.mark.parametrize("speed", [2, -1])
@pytest.mark.parametrize("steering", [0, 0.4, -1.4])
def test_no_wheel_of_a_car_slips_sideways(speed, steering):
    car = Car(1.2, 0.8)
    x, _, w = twist = car.twist(speed, steering)
    assert car.controls(twist) == pytest.approx((speed, steering))
    for side, angle in zip(
        (0, 0.4, -0.4), (steering, *car.ackermann_angles(steering)), strict=True
    ):
        assert turn(-angle)[1] @ (x - w * side, w * 1.2) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: WheeledBase.differential(0.4, 0.1).rates((0, 1, 0)), "no sideways twist"),
        (lambda: WheeledBase.differential(0.4, 0), "radius must be above 0"),
        (lambda: WheeledBase.differential("wide", 1), "track must be a finite number"),
        (lambda: WheeledBase.omni(AXES, np.zeros(4), 0.05), "free to move"),
        (lambda: WheeledBase.omni(AXES, range(4), 0.05, [np.pi / 2] * 4), "roller angle"),
        (lambda: WheeledBase.casters(AXES[:1], 0.05, 0.02), "free to move"),
        (lambda: WheeledBase.casters(np.ones((9, 2)), 0.05, 0.02), "1 to 8 pairs"),
        (lambda: WheeledBase.casters(AXES, 0.05, 0), "offset must be above 0"),
        (lambda: CASTERS.rates(TWIST), "need `angles`"),
        (lambda: CASTERS.odometry([np.nan] * 8, ANGLES), "finite"),
        (lambda: Car(1, 1).controls((0, 0, 1)), "on the spot"),
        (lambda: Car(1, 1).twist(1, 2), "π/2"),
    ],
)
def test_what_cannot_be_is_refused_by_name(call, words):
    with pytest.raises(ControlError, match=words):
        call()
