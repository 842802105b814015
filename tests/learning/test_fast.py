"""`fast=True` changes no number."""

import copy
import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

from controlsvc import Pose
from controlsvc.testing import Lockstep, bursts
from controlsvc_drivers.plant import Surface
from tests.learning.runs import fingerprint, tools, wander


def eventful(arm):
    """A fingerprint after each of all that can come between ticks, or end a run of them."""
    tool, home = tools(arm)[0], arm.describe().home
    arm.reset(home, seed=3)
    arm.driver.object_width = 0.07
    yield wander(arm, 10)
    assert tool.state().gripper.force == 5.0
    arm.stall(2)
    yield wander(arm, 2)
    arm.sleep(5.0)  # the stream ends on the way
    yield fingerprint(arm), tool.state().mode
    arm.plant.surfaces = [Surface(point=tool.state().pose.position - [0, 0, 0.01], friction=0.3)]
    for _ in range(20):
        tool.servo_twist([0.05, 0, -0.1, 0, 0, 0])
        arm.sleep(0.03)
        yield fingerprint(arm)
    arm.plant.surfaces = []
    tool.servo_chunk([arm.now() + 0.2], [tool.state().pose], [0.09])
    arm.sleep(0.3)
    yield fingerprint(arm)
    arm.plant.q[0] += 0.002
    arm.sleep(0.1)
    arm.plant.held = True
    arm.sleep(0.1)
    arm.plant.held = False
    tool.move_to(Pose(position=[0, 0, 0.02]), relative_to="base", wait=False)
    arm.sleep(0.2)
    yield wander(arm, 2)
    arm.plant.external_torque[0] = 2 * arm.robot.joints[0].max_torque
    arm.sleep(0.4)
    yield fingerprint(arm), arm.state().fault.code
    arm.disable(force=True)
    yield fingerprint(arm)


@pytest.mark.parametrize(
    ("robot", "plant"),
    [("yam", "exact"), ("yam", "geared"), ("panda", "rough"), ("yam_bimanual", "rough")],
)
def test_many_ticks_a_call_give_the_numbers_of_one(robot, plant, monkeypatch):
    calls, run_ticks = [], bursts.run_ticks
    monkeypatch.setattr(bursts, "run_ticks", lambda *a: calls.append(run_ticks(*a)) or calls[-1])
    runs = (eventful(Lockstep(robot, plant=plant, fast=fast)) for fast in (False, True))
    for step, (slow, fast) in enumerate(zip(*runs, strict=True)):
        assert slow == fast, step
    endings = {np.sign(left) for _, left in calls}
    assert sum(ran for ran, _ in calls) > 1000
    assert endings >= {0, bursts.ALARM}
    assert 1 in endings or plant != "exact"  # the solver was needed


def test_hooks_still_see_every_tick():
    arm, seen = Lockstep("yam", fast=True), []
    arm.reset(arm.describe().home)
    arm.on_tick.append(lambda: seen.append("tick"))
    arm.step(5)
    arm.on_tick.clear()
    read = arm.driver.read
    arm.driver.read = lambda *a: seen.append("read") or read(*a)
    arm.step(5)
    assert seen == ["tick"] * 5 + ["read"] * 5


def test_a_state_is_that_of_its_own_tick_whenever_it_is_read():
    states = []
    for fast in False, True:
        arm = Lockstep("yam", fast=fast)
        arm.reset(arm.describe().home)
        wander(arm, 3)
        states.append(arm.state())
        wander(arm, 3)
    slow, fast = states
    for each in pickle.loads(pickle.dumps(fast)), copy.copy(fast), fast:
        np.testing.assert_equal(dataclasses.asdict(each), dataclasses.asdict(slow))


def test_a_plant_that_is_given_gears_runs_on():
    program = """
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import flaws_of
arm = Lockstep("yam", fast=True)
arm.reset(q=arm.describe().home)
arm.sleep(0.1)
arm.plant.vary(flaws_of(arm.robot, "geared"))
arm.sleep(0.1)
assert arm.plant.play.any()
"""
    subprocess.run([sys.executable, "-c", program], check=True)  # here both may be compiled already
