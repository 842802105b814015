"""Each family's arm under the real controller. `pytest -sv` prints the manual's figures."""

import math
from pathlib import Path

import numpy as np
import pytest

from controlsvc.robot import build_model
from controlsvc.testing import Lockstep
from tests.drivers.arms import abandon, holding_at_home, laws

EXAMPLES = Path(__file__).parents[2] / "examples" / "robots"
ARMS = {"damiao": "yam", "dynamixel": "open_manipulator_x"}
# The lone arms: tests/inputs and tests/teleoperation run those that have leaders.
ARMS |= {p.stem: p for p in sorted(EXAMPLES.glob("*.toml")) if "[groups." not in p.read_text()}
SPRUNG = ("damiao", "robstride", "moteus")


@pytest.fixture(params=ARMS)
def family(request):
    return request.param


@pytest.fixture
def arm(family):
    return holding_at_home(ARMS[family])


def travel(arm, advance, seconds):
    """How far the tool strays [m], and its highest speed [m/s]."""
    model, points = build_model(arm.robot), []
    for _ in range(round(seconds / 0.02)):
        points.append(model.pose(arm.plant.q).position)
        advance(0.02)
    distance = np.linalg.norm(np.subtract(points, points[0]), axis=1).max()
    speed = np.linalg.norm(np.diff(points, axis=0), axis=1).max() / 0.02
    print(f" {distance:.3f} m, {speed:.2f} m/s")
    return distance, speed


@pytest.mark.parametrize("family", [name for name in ARMS if name not in ("damiao", "dynamixel")])
def test_an_example_arm_rises_from_rest_moves_and_returns(family):
    with Lockstep(ARMS[family], "emulated") as arm:
        arm.enable()
        assert arm.plant.q == pytest.approx(arm.robot.per_joint("rest"), abs=0.05)
        arm.move_joints(arm.robot.per_joint("home"))
        assert arm.plant.q == pytest.approx(arm.robot.per_joint("home"), abs=0.02)
        arm.move_joints(arm.robot.per_joint("rest"))
        arm.disable()
        arm.sleep(0.3)
        assert not any(laws(arm))
        assert (arm.state().fault, arm.state().buses["arm"]["lost"]) == (None, 0)


def test_a_signal_lowers_the_arm_slowly(arm):
    arm.shut_down()
    distance, speed = travel(arm, arm.sleep, 1.0)
    assert distance > 0.01
    assert speed < 0.5


def test_a_dead_loop_drops_the_arm_and_only_moteus_brakes_it(arm, family):
    distance, _ = travel(arm, lambda seconds: abandon(arm.driver, seconds), 1.0)
    assert distance > 0.1
    assert all(laws(arm)) if family == "moteus" else not any(laws(arm))


def test_a_drive_that_fails_drops_its_joint(arm):
    arm.driver.faults.trip("joint3")
    faults = []
    arm.on_tick.append(lambda: faults or faults.extend(filter(None, [arm.state().fault])))
    assert travel(arm, arm.sleep, 1.0)[0] > 0.05
    assert (faults[0].code, faults[0].joint) == ("drive_error", "joint3")
    assert laws(arm)[2] is None


def test_a_drive_that_is_not_heard_holds_its_joint_only_if_it_has_a_spring(arm, family):
    arm.driver.faults.drop("joint3", math.inf)
    arm.sleep(0.1)
    arm.plant.external_torque[2] = 0.1 * arm.robot.joints[2].max_torque
    distance, _ = travel(arm, arm.sleep, 1.0)
    assert distance < 0.02 if family in SPRUNG else distance > 0.05
