"""`weigh` finds a load on joints that rub, and is fooled by nothing that it touches."""

import numpy as np
import pytest

from benchmarks.hostile.episode import episode
from benchmarks.hostile.others import WEIGHINGS
from benchmarks.scenarios import Trial, altered, shifted, shipped, steps, with_gears
from benchmarks.world.bounds import breaches
from benchmarks.world.episode import Plan, run
from controlsvc.config.control import Workspace
from controlsvc.errors import MoveFailed, Refused
from controlsvc.protocol.commands import Weigh
from controlsvc_drivers.plant import Payload, Surface

CAP = {"yam": 20.0, "openarm": 50.0}  # [N]


def ready(name, plant="geared", driver="sim"):
    arm = Trial(name, plant, driver).at_home()
    assert arm.weigh(empty=True) == 0.0
    return arm


def load(arm, mass, center=(0.0, 0.0, 0.0)):
    for share in np.linspace(0.2, 1.0, 5):
        arm.plant.payload = Payload(mass_kg=share * mass, center_m=center)
        arm.sleep(0.05)
    arm.sleep(1.0)


def height(arm):
    return arm.true_pose().position[2]


def surface(arm, above):
    point = arm.true_pose().position + np.array([0, 0, above])
    arm.plant.surfaces = [Surface(point=tuple(point), normal=(0, 0, -np.sign(above)))]
    return arm.watch(lambda: np.linalg.norm(arm.plant.contact_force))


@pytest.mark.parametrize(
    ("name", "mass", "driver"),
    [("yam", 0.0, "sim"), ("yam", 0.8, "sim"), ("yam", 0.3, "emulated"), ("openarm", 0.4, "sim")],
)
def test_a_load_is_found_in_another_posture_and_off_centre(name, mass, driver):
    arm = ready(name, driver=driver)
    arm.move_to(shifted(arm.state().pose, (-0.04, -0.05, 0.06)))
    load(arm, mass, (0.03, 0.0, -0.02))
    start, began = arm.true_pose(), arm.now()
    strayed = arm.watch(lambda: arm.true_pose().distance_to(start))
    assert arm.weigh() == pytest.approx(mass, abs=0.05, rel=0.1)
    assert (arm.now() - began < 1.4, max(strayed) < 0.045) == (True, True)
    assert arm.state().payload_mass == pytest.approx(mass, abs=0.05, rel=0.1)


def test_an_arm_that_has_sagged_weighs_its_load_and_then_carries_it():
    arm = ready("openarm")
    home = arm.true_pose()
    arm.plant.payload = Payload(mass_kg=1.9)  # 2 kg and their friction pass the wrist's limit
    arm.sleep(1.5)
    assert arm.true_pose().distance_to(home) > 0.03
    assert arm.weigh() == pytest.approx(1.9, rel=0.1)
    arm.move_home()
    assert abs(arm.plant.q - arm.robot.per_joint("home")).max() < 0.01


def test_a_load_that_the_wrist_can_hardly_lift_is_weighed_again_and_again():
    arm = ready("openarm")
    load(arm, 2.0)
    for _ in range(4):
        assert arm.weigh() == pytest.approx(2.0, rel=0.1)
        arm.sleep(0.5)


def test_a_sagged_arm_that_friction_holds_keeps_its_rough_figure_when_cut_short():
    arm = ready("openarm")
    load(arm, 2.0)
    arm._request(Weigh())
    arm.sleep(0.7)
    start, goal = height(arm), arm.state().reference_pose
    arm.stream(2.0, lambda: arm.servo(goal), 20.0)
    assert (abs(height(arm) - start) < 0.015, arm.state().payload_mass > 1.0) == (True, True)


def test_a_guess_that_friction_made_too_heavy_does_not_end_it():
    robot = with_gears(shipped("openarm"), 1.15, load_friction=0.2)
    flaws = {"mass_scale": 1.0, "load_friction": 0.2, "load_friction_motor_share": 1.0}
    flaws |= {"load_friction_stribeck": 0.05, "load_friction_speed": 0.1}
    arm = Trial(robot, "geared", "sim", **flaws).at_home()
    load(arm, 0.8)
    assert arm.weigh() == pytest.approx(0.8, rel=0.1)


def test_a_payload_that_was_put_away_is_found_to_be_gone():
    arm = ready("yam")
    load(arm, 0.6)
    arm.weigh()
    arm.plant.payload = Payload()
    arm.sleep(0.5)
    assert arm.weigh() < 0.05


def test_gears_that_stick_and_slip_are_not_taken_for_a_lost_payload():
    arm = ready("yam")
    load(arm, 0.6)
    arm.weigh()
    masses = arm.watch(lambda: arm.controller.assembly.groups[0].record.payload_mass)
    steps(arm)
    assert min(masses) > 0.5


def test_one_arm_of_two_weighs_while_the_other_holds():
    robot = Trial("yam_bimanual", "exact", "sim").at_home()
    robot.plant.tools[1].payload, first = Payload(mass_kg=0.4), robot.plant.q[:6].copy()
    name = robot.robot.groups[1].name
    moved = robot.watch(lambda: abs(robot.plant.q[:6] - first).max())
    robot.sleep(0.5)
    assert robot.group(name).weigh() == pytest.approx(0.4, abs=0.02)
    assert (robot.state().payload_mass, max(moved) < 1e-3) == (0.0, True)


def test_a_spring_is_a_spring_again_afterwards():
    arm = ready("yam", "exact")
    arm.set_law("impedance")
    arm.weigh()
    start, arm.plant.external_wrench[0] = arm.true_pose(), -4.0
    arm.sleep(1.0)
    assert arm.true_pose().distance_to(start) > 0.005
    assert arm.controller.assembly.groups[0].control.spring


@pytest.mark.parametrize("plant", ["exact", "geared"])
@pytest.mark.parametrize("gap", [0.001, 0.02])
def test_something_above_the_tool_ends_it_within_the_contact_cap(plant, gap):
    arm = ready("yam", plant)
    forces = surface(arm, gap)
    with pytest.raises(MoveFailed, match="touch"):
        arm.weigh()
    assert np.percentile(forces, 98) < CAP["yam"]
    assert (arm.state().payload_mass, arm.state().mode) == (0.0, "hold")


def test_what_the_tool_already_pushes_up_on_is_not_taken_for_a_weight():
    arm = ready("yam", "exact")
    forces, goal = surface(arm, 0.002), shifted(arm.state().pose, (0, 0, 0.05))
    arm.stream(1.5, lambda: arm.servo(goal))
    assert forces[-1] > 0.5 * CAP["yam"]
    forces.clear()
    with pytest.raises(MoveFailed):
        arm.weigh()
    assert (np.percentile(forces, 95) < CAP["yam"], arm.state().payload_mass) == (True, 0.0)


@pytest.mark.parametrize("hand", ["spring", "lets go", "lifts"])
def test_a_hand_on_the_tool_sets_no_payload(hand):
    arm = ready("yam", "exact")
    start, began = height(arm), arm.now()
    force = {
        "spring": lambda: 300.0 * (start - height(arm)),
        "lets go": lambda: -10.0 * (arm.now() < began + 0.5),
        "lifts": lambda: 5.0,
    }[hand]
    arm.on_tick.append(lambda: arm.plant.external_wrench.put(2, force()))
    with pytest.raises(MoveFailed, match="touch"):
        arm.weigh()
    assert arm.state().payload_mass == 0.0


def test_a_full_hand_is_not_taken_for_an_empty_one():
    arm = ready("openarm")
    load(arm, 1.0)
    with pytest.raises(MoveFailed):
        arm.weigh(empty=True)
    assert arm.weigh() == pytest.approx(1.0, rel=0.1)


def test_with_no_room_above_it_goes_down_and_with_none_below_it_is_refused():
    arm = ready("yam", "exact")
    tool = arm.state().pose.position
    for floor in 0.06, 0.01:
        box = Workspace(lower=(-1, -1, tool[2] - floor), upper=(1, 1, tool[2] + 0.01))
        walled = Trial(altered("yam", limits={"workspace": box}), driver="sim")
        walled.plant.q[:] = arm.plant.q
        walled.plant.held = True
        walled.enable()
        walled.plant.held = False
        load(walled, 0.3)
        if floor > 0.05:
            assert walled.weigh() == pytest.approx(0.3, abs=0.03)
        else:
            with pytest.raises(Refused, match="no room"):
                walled.weigh()


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda arm: arm.move_home(rest=True), "posture"),
        (lambda arm: arm.freedrive(), "freedrive"),
        (lambda arm: arm.stop(), "stopped"),
        (lambda arm: arm.set_joint_impedance([2.0] * 7), "springs"),
        (lambda arm: arm.move_joints(arm.plant.q + 0.1, wait=False), "move end"),
    ],
)
def test_it_is_refused_where_it_cannot_work(prepare, words):
    arm = Trial("openarm", "exact", "sim").at_home()
    prepare(arm)
    with pytest.raises(Refused, match=words):
        arm.weigh()


ENDINGS = {
    "stopped": lambda arm: arm.stop(),
    "replaced": lambda arm: arm.servo_twist(np.zeros(6)),
    "faulted": lambda arm: arm.controller.fail(),
}


@pytest.mark.parametrize("status", ENDINGS)
@pytest.mark.parametrize("mass", [0.6, 2.0])
def test_cut_short_it_leaves_the_arm_where_it_is(status, mass):
    """The lighter load's model is as before. The heavier one's must not be, or it would sag."""
    arm = ready("openarm", "rough")
    load(arm, mass)
    tuning = arm.controller.assembly.trees[0].tuning
    friction = tuning.unknown_friction.copy()
    arm._request(Weigh())
    arm.sleep(0.5)
    start = height(arm)
    ENDINGS[status](arm)
    arm.sleep(1.0)
    assert (arm.state().move.status, abs(height(arm) - start) < 0.015) == (status, True)
    assert (arm.state().payload_mass > 0.0) == (mass > 1.0)
    assert (tuning.unknown_friction == friction).all()


def test_a_declared_payload_ends_it_and_stays():
    arm = ready("yam", "exact")
    load(arm, 0.5)
    arm._request(Weigh())
    arm.sleep(0.4)
    arm.set_payload(0.45)
    arm.sleep(1.5)
    assert (arm.state().move.status, arm.state().payload_mass) == ("replaced", 0.45)


def test_it_finishes_without_its_client():
    arm = ready("yam", "exact")
    load(arm, 0.3)
    arm._request(Weigh())
    arm.end_lease()
    arm.sleep(1.5)
    assert (arm.state().mode, arm.state().payload_mass) == ("hold", pytest.approx(0.3, abs=0.02))


def test_a_slow_loop_sets_no_payload():
    arm = ready("yam", "exact")
    load(arm, 0.2)
    arm._request(Weigh())
    for _ in range(100):
        arm.stall(3)
    assert (arm.state().move.status in ("blocked", "faulted"), arm.state().payload_mass) == (
        True,
        0,
    )


@pytest.mark.parametrize("trouble", ["stalls", "frozen_position", "wrong_model", "undeclared_load"])
def test_it_keeps_the_bounds_while_the_world_goes_wrong(trouble):
    plan = Plan("yam", "rough", "weigh", (trouble,), interjects=False)
    assert breaches(plan, run(plan, 1)) == []


def test_hostile_weighings_break_no_limit():
    assert episode("yam", 1, WEIGHINGS, geared=True).is_safe
