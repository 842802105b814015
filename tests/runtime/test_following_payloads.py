"""`control.follow_payload` carries what is picked up, and never pushes past the contact cap."""

from contextlib import suppress

import numpy as np
import pytest

from benchmarks.scenarios import Trial, altered, shifted
from controlsvc.errors import MoveFailed
from controlsvc_drivers.plant import Payload
from tests.runtime.test_weighing import CAP, height, load, surface


def gripping(name, plant="geared", follow=True):
    arm = Trial(altered(name, control={"follow_payload": follow}), plant, "sim").at_home()
    for rise in 0.05, -0.05:
        move(arm, rise)
    arm.driver.object_width = 0.07
    arm.gripper(0.0)
    arm.sleep(0.5)
    return arm


def move(arm, rise):
    with suppress(MoveFailed):
        arm.move_to(shifted(arm.state().reference_pose, (0, 0, rise)), 0.1)


def push(arm, rise, seconds=3.0):
    goal = shifted(arm.state().reference_pose, (0, 0, rise))
    arm.stream(seconds, lambda: arm.servo(goal), 20.0)


def lifted(name, mass, plant="geared"):
    arm = gripping(name, plant)
    surface(arm, -1e-4)
    load(arm, mass)
    arm.sleep(1.0)
    move(arm, 0.1)
    return arm


@pytest.mark.parametrize(("name", "mass"), [("yam", 0.5), ("openarm", 1.4)])
def test_a_load_is_carried_from_its_lifting_until_the_gripper_opens(name, mass):
    arm = lifted(name, mass)
    assert arm.state().payload_mass == pytest.approx(mass, rel=0.3)
    assert arm.state().move.status == "arrived"
    move(arm, -0.1)
    assert arm.state().payload_mass == pytest.approx(mass, rel=0.3)
    start = height(arm)
    arm.gripper(0.085)
    arm.sleep(0.02)
    arm.plant.payload = Payload()
    arm.sleep(1.0)
    assert (arm.state().payload_mass, abs(height(arm) - start) < 0.02) == (0.0, True)


@pytest.mark.parametrize("follow", [True, False])
def test_a_load_that_is_handed_over_sags_the_arm_only_without_it(follow):
    arm = gripping("openarm", follow=follow)
    start = height(arm)
    load(arm, 1.4)
    arm.sleep(1.5)
    assert (abs(height(arm) - start) < 0.01, arm.state().payload_mass > 1.0) == (follow, follow)


@pytest.mark.parametrize("plant", ["exact", "geared"])
def test_someone_who_leans_on_the_closed_gripper_is_no_payload(plant):
    arm = gripping("yam", plant)
    arm.sleep(2.0)
    masses = arm.watch(lambda: arm.state().payload_mass, every=10)
    for force in *np.linspace(0, 12, 5), *np.linspace(12, 0, 5):
        arm.plant.external_wrench[2] = -force
        arm.sleep(0.3)
    assert max(masses) == 0.0


def test_a_hand_that_passes_for_a_load_meets_no_more_than_the_cap():
    arm = gripping("yam", "exact")
    arm.plant.external_wrench[2] = -10.0
    move(arm, 0.08)
    assert arm.state().payload_mass > 0.7
    arm.plant.external_wrench[2], forces = 0.0, surface(arm, 1e-4)
    push(arm, 0.06)
    assert 0.6 * CAP["yam"] < max(forces[100:]) < CAP["yam"]


@pytest.mark.parametrize("plant", ["exact", "geared"])
def test_something_fixed_is_no_payload(plant):
    arm = gripping("yam", plant)
    forces = surface(arm, 1e-4)
    push(arm, 0.06)
    assert (max(forces[100:]) < CAP["yam"], arm.state().payload_mass) == (True, 0.0)


@pytest.mark.parametrize("plant", ["exact", "geared"])
def test_a_load_that_is_pressed_on_a_table_keeps_the_cap_and_is_carried_on(plant):
    arm = lifted("openarm", 1.4, plant)
    mass, forces = arm.state().payload_mass, surface(arm, -0.005)
    push(arm, -0.06)
    assert max(forces[500:]) < CAP["openarm"]
    push(arm, 0.12, 2.0)
    assert arm.state().payload_mass == pytest.approx(mass, rel=0.2)


@pytest.mark.parametrize("plant", ["exact", "geared"])
@pytest.mark.parametrize("width", [0.0, 0.07])
def test_a_load_that_drops_is_forgotten_whether_or_not_the_fingers_tell(plant, width):
    arm = lifted("openarm", 1.4, plant)
    start = height(arm)
    strayed = arm.watch(lambda: abs(height(arm) - start), every=5)
    arm.plant.payload, arm.driver.object_width = Payload(), width
    arm.sleep(1.5)
    assert (arm.state().payload_mass < 0.2, max(strayed) < 0.04) == (True, True)


def test_a_weighed_load_stays_as_weighed_and_has_the_whole_cap():
    arm = lifted("openarm", 2.0, "exact")
    tuning = arm.controller.assembly.groups[0].control.tuning
    assert tuning.contact_force < CAP["openarm"]
    mass = arm.weigh()
    move(arm, 0.05)
    assert (arm.state().payload_mass, tuning.contact_force) == (mass, CAP["openarm"])
