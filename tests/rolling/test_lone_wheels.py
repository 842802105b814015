"""Bases with no more motors than coordinates, where no wheel can contradict another."""

from contextlib import suppress

import pytest

from benchmarks import rolling
from controlsvc.errors import Refused
from tests.rolling.robots import as_new, drive, edited

_FRICTION = "armature = 0.004", "armature = 0.004, coulomb = 0.08"
_EDITS = {
    "differential by velocity": ("differential",),
    "differential by torque": ("differential", '"velocity"', '"torque"', "g = 4.0", "g = 0.1"),
    "omni": ("omni", _FRICTION[0], _FRICTION[1] + ", drive_damping = 0.1"),
    "omni whose drives cannot damp": ("omni", *_FRICTION),
}
DAMPED = pytest.mark.parametrize("kind", [*_EDITS][:3])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    robots = {}

    def made(kind):
        if kind not in robots:
            path = edited(tmp_path_factory.mktemp("base"), *_EDITS[kind])
            robots[kind] = rolling.at_home(path, plant="rough")
        return as_new(robots[kind])

    return made


def after_lie(robot, lie, twist):
    """The client stops just after the first wheel has begun to lie."""
    drive(robot, twist, 1.0)
    watch = rolling.Watch(robot)
    rolling.Liar(robot, 0, rolling.LIES[lie])
    with suppress(Refused):
        drive(robot, twist, 0.1)
    robot.sleep(3.0)
    return watch


@DAMPED
@pytest.mark.parametrize("lie", ["dead", "reversed"])
def test_a_wheel_that_lies_at_a_crawl_is_named_and_the_base_comes_to_rest(made, kind, lie):
    robot = made(kind)
    watch, fault = after_lie(robot, lie, (0.03, 0.0, 0.0)), robot.state().fault
    assert (fault.code, fault.joint) == ("wheel_stuck", "left_rolling")
    assert watch.travel < 0.2
    assert watch.slip < rolling.MOST_SLIP
    assert abs(robot.plant.base_twist).max() < rolling.AT_REST


@DAMPED
def test_a_drive_whose_reading_lies_still_brakes(made, kind):
    robot = made(kind)
    assert after_lie(robot, "false speed", (0.35, 0.0, 0.2)).travel < 0.2
    assert abs(robot.plant.base_twist).max() < rolling.AT_REST


# [rad/s]. Either would go on at 8. The first gains its speed before the lie is found, and coasts.
@pytest.mark.parametrize(("offset", "left"), [(-8.0, 7.0), (8.0, 0.1)])
def test_a_drive_that_believes_its_own_false_speed_is_soon_left_free(made, offset, left):
    robot = made("differential by velocity")
    drive(robot, (0.2, 0.0, 0.0), 0.8)
    write, watch = robot.driver.write, rolling.Watch(robot)

    def write_as_believed(now, command):
        command.velocity[0] -= offset
        write(now, command)

    rolling.Liar(robot, 0, lambda q, qd, *_: (q, qd + offset))
    robot.driver.write = write_as_believed
    robot.sleep(1.0)
    del robot.driver.write
    assert robot.controller.command.damping[:2].tolist() == [0.0, 4.0]
    assert watch.speed < 0.4
    assert abs(robot.plant.qd[0]) < left


def test_a_speed_that_is_stale_is_not_braked_against(made):
    robot = made("omni whose drives cannot damp")
    assert after_lie(robot, "not a number", (0.35, 0.0, 0.2)).speed < 0.37


@DAMPED
@pytest.mark.parametrize("force", [5.0, 20.0, 40.0])
def test_a_steady_load_is_borne_with_no_fault(made, kind, force):
    robot = made(kind)
    watch = rolling.Watch(robot)
    robot.plant.external_wrench = force, 0, 0, 0, 0, 0.1 * force
    robot.sleep(2.0)
    robot.plant.external_wrench = [0.0] * 6
    assert robot.state().fault is None
    assert watch.travel < (0.003 if force < 40 else 0.03)  # the contact cap lets that one creep


@DAMPED
def test_a_slow_loop_brakes_it_and_blames_no_wheel(made, kind):
    robot = made(kind)
    drive(robot, (0.5, 0.0, 0.5), 1.2)
    watch = rolling.Watch(robot)
    rolling.ENDINGS["slow loop"](robot)
    robot.sleep(1.0)
    assert robot.state().fault.code == "missed_ticks"
    assert watch.travel < 0.3
