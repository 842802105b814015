"""`control.follow_payload` carries what is picked up, and never pushes past the contact cap."""

from contextlib import suppress

import numpy as np
import pytest

from benchmarks.scenarios import Trial, altered, shifted
from controlsvc.errors import MoveFailed, Refused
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


def contact_cap(arm):
    return arm.controller.assembly.groups[0].control.tuning.contact_force


@pytest.mark.parametrize("send", ["freedrive", "servo_torque"])
def test_the_arm_is_not_left_to_float_on_a_weight_that_has_gone(send):
    arm = gripping("yam")
    arm.plant.external_wrench[2] = -5.0
    move(arm, 0.08)
    for force in np.linspace(5, 0, 10):
        arm.plant.external_wrench[2] = -force
        arm.sleep(0.05)
    floats = arm.freedrive if send == "freedrive" else lambda: arm.servo_torque(np.zeros(6))
    assert arm.state().payload_mass > 0.3
    with pytest.raises(Refused, match="only followed"):
        floats()
    assert arm.weigh() < 0.3
    floats()
    arm.sleep(0.01)
    assert arm.state().mode in ("freedrive", "torque")


def test_a_dropped_load_gives_the_cap_back_and_does_not_return_in_freedrive():
    arm = lifted("openarm", 1.4, "exact")
    arm.plant.payload = Payload()
    arm.sleep(0.5)
    assert (arm.state().payload_mass, contact_cap(arm)) == (0.0, CAP["openarm"])
    masses = arm.watch(lambda: arm.state().payload_mass, every=5)
    arm.freedrive()
    arm.plant.external_wrench[2] = -14.0
    arm.stream(0.1, arm.freedrive, 20.0)
    assert max(masses) == 0.0


@pytest.mark.parametrize("declared", [True, False])
def test_a_soft_load_is_carried_while_it_gives_and_springs_back(declared):
    arm = lifted("yam", 0.5, "exact")
    if declared:
        arm.set_payload(0.5)
    for width in *np.linspace(0.07, 0.055, 5), 0.065:
        arm.driver.object_width = width
        arm.sleep(0.1)
    assert arm.state().payload_mass == pytest.approx(0.5, rel=0.2)
    arm.gripper(0.072)
    arm.sleep(0.2)
    assert arm.state().payload_mass == 0.0


def test_a_mass_that_is_already_in_force_is_declared_all_the_same():
    arm = lifted("openarm", 2.0, "exact")
    state = arm.state()
    arm.set_payload(state.payload_mass, state.payload_center)
    assert contact_cap(arm) == CAP["openarm"]
    arm = gripping("yam", "exact")
    arm.set_payload(0.0)
    load(arm, 0.5)
    move(arm, 0.05)
    assert arm.state().payload_mass == 0.0


@pytest.mark.parametrize("plant", ["rough", "geared"])
def test_a_lid_that_comes_free_ends_the_pull(plant):
    arm = gripping("openarm", plant)
    surface(arm, 1e-4)
    start, goal = height(arm), shifted(arm.state().reference_pose, (0, 0, 0.03))
    arm.stream(0.55, lambda: arm.servo(goal), 20.0)
    assert arm.state().payload_mass > 1.0
    arm.plant.surfaces, heights = [], arm.watch(lambda: height(arm) - start, every=5)
    arm.stream(0.05, lambda: arm.servo(goal), 20.0)
    masses = arm.watch(lambda: arm.state().payload_mass, every=5)
    arm.stream(1.0, lambda: arm.servo(goal), 20.0)
    assert (max(masses) < 0.2, contact_cap(arm)) == (True, CAP["openarm"])
    assert max(heights) < 0.04


@pytest.mark.parametrize(("name", "mass"), [("yam", 0.6), ("openarm", 1.7)])
def test_a_load_leaves_the_table_in_a_brisk_move(name, mass):
    arm = gripping(name)
    surface(arm, -1e-4)
    load(arm, mass)
    arm.move_to(shifted(arm.state().reference_pose, (0, 0, 0.1)), 0.3)
    assert arm.state().payload_mass == pytest.approx(mass, rel=0.2)


def test_a_load_that_is_too_heavy_to_lift_is_no_collision():
    arm = lifted("openarm", 2.5)
    arm.sleep(1.0)
    assert (arm.state().move.status, arm.state().fault) == ("blocked", None)
    assert arm.state().payload_mass == 0.0
