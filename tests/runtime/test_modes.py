"""The mode table, and that changing mode does not move the arm."""

from itertools import permutations

import pytest

from benchmarks.scenarios import Trial, shifted
from controlsvc.errors import Refused
from controlsvc.names import Mode
from controlsvc.protocol.commands import Disable
from controlsvc.runtime.modes import Event, next_mode

# Where each event leads; - is refused.
TABLE = """
           DISABLED  HOLD       CARTESIAN  JOINT      FREEDRIVE  FAULT  LOWERING  TORQUE
ENABLE     DISABLED  HOLD       CARTESIAN  JOINT      FREEDRIVE  -      -         TORQUE
POWERED    HOLD      -          -          -          -          -      -         -
CARTESIAN  -         CARTESIAN  CARTESIAN  CARTESIAN  CARTESIAN  -      -         CARTESIAN
JOINT      -         JOINT      JOINT      JOINT      JOINT      -      -         JOINT
FREEDRIVE  -         FREEDRIVE  FREEDRIVE  FREEDRIVE  FREEDRIVE  -      -         FREEDRIVE
TORQUE     -         TORQUE     TORQUE     TORQUE     TORQUE     -      -         TORQUE
GRIP       -         HOLD       CARTESIAN  JOINT      FREEDRIVE  -      -         TORQUE
ASSIST     -         HOLD       CARTESIAN  JOINT      FREEDRIVE  -      -         TORQUE
TUNE       DISABLED  HOLD       CARTESIAN  JOINT      FREEDRIVE  FAULT  -         TORQUE
RETOOL     DISABLED  HOLD       -          -          FREEDRIVE  FAULT  -         -
HALT       DISABLED  HOLD       HOLD       HOLD       HOLD       FAULT  LOWERING  HOLD
FAULT      FAULT     FAULT      FAULT      FAULT      FAULT      FAULT  FAULT     FAULT
CLEAR      DISABLED  HOLD       CARTESIAN  JOINT      FREEDRIVE  FAULT  LOWERING  TORQUE
CLEARED    -         -          -          -          -          HOLD   -         -
LOWER      -         LOWERING   LOWERING   LOWERING   LOWERING   FAULT  LOWERING  LOWERING
OFF        DISABLED  DISABLED   DISABLED   DISABLED   DISABLED   FAULT  DISABLED  DISABLED
"""


def outcome(mode, event):
    try:
        return next_mode(mode, event).name
    except Refused as refusal:
        return "-" if refusal.code == "wrong_mode" else refusal.code


def test_every_event_in_every_mode():
    rows = [[event.name, *(outcome(mode, event) for mode in Mode)] for event in Event]
    expected = [line.split() for line in TABLE.strip().splitlines()]
    assert [[mode.name for mode in Mode], *rows] == expected


ENTRIES = {
    "hold": lambda arm: (arm.stop(), arm.enable()),
    "cartesian": lambda arm: arm.stream(0.05, lambda: arm.servo(arm.state().reference_pose)),
    "joint": lambda arm: arm.move_joints(arm.state().q),
    "joint stream": lambda arm: arm.stream(0.05, lambda: arm.servo_joints(arm.state().q)),
    "torque": lambda arm: arm.stream(0.05, lambda: arm.servo_torque(0 * arm.state().q)),
    "freedrive": lambda arm: arm.freedrive(),
    "impedance": lambda arm: (arm.stop(), arm.enable(), arm.set_law("impedance")),
    "block": lambda arm: (arm.stop(), arm.enable(), arm.set_law("block")),
}


@pytest.mark.parametrize(("name", "driver"), [("panda", "mujoco"), ("yam", "emulated")])
def test_from_rest_enabling_and_every_change_of_mode_move_the_tool_under_1_mm(name, driver):
    arm = Trial(name, driver=driver)
    path = arm.watch(arm.true_pose, every=5)

    def strayed(change):
        start = arm.true_pose()
        path.clear()
        change(arm)
        arm.sleep(0.2)
        return max(pose.distance_to(start) for pose in path)

    assert strayed(Trial.enable) < 1e-3
    arm.at_home()
    for pair in permutations(ENTRIES, 2):
        assert max(strayed(ENTRIES[entry]) for entry in pair) < 1e-3, pair


def test_enabling_leaves_no_transient_for_freedrive_to_coast_on():
    arm = Trial()
    start = arm.plant.q.copy()
    arm.enable()
    arm.freedrive()
    arm.sleep(1.0)
    assert arm.plant.q == pytest.approx(start, abs=1e-6)


def refusal_of(call, *arguments):
    with pytest.raises(Refused) as refusal:
        call(*arguments)
    return refusal.value


def test_motion_is_refused_until_enable_and_again_after_stop():
    arm = Trial(driver="sim")
    goal = shifted(arm.state().pose, (0, 0.3, 0))
    assert "Send enable first" in refusal_of(arm.servo, goal).message
    arm.enable()
    arm.move_to(goal, wait=False)
    arm.sleep(0.5)
    arm.stop()
    stopped_at = arm.true_pose()
    assert refusal_of(arm.servo, goal).code == "stopped"
    arm.sleep(1.0)
    assert arm.true_pose().distance_to(stopped_at) < 0.02
    arm.enable()
    assert arm.move_to(goal).move.status == "arrived"


def test_a_refusal_leaves_the_old_target_standing():
    arm = Trial(driver="sim").at_home()
    goal = shifted(arm.state().pose, (0, 0.1, 0))
    arm.move_to(goal, wait=False)
    assert refusal_of(arm.set_tool, goal).code == "wrong_mode"
    assert refusal_of(arm.move_to, shifted(goal, (0, 0, -5))).code == "outside_limits"
    assert arm.wait_for_move().pose.distance_to(goal) < 1e-3


def test_an_arm_without_brakes_is_disabled_only_at_rest_or_by_force():
    arm = Trial("yam", driver="sim").at_home()
    assert refusal_of(arm.disable).code == "would_fall"
    arm.move_joints(arm.robot.per_joint("rest"), speed=1.5)
    arm.disable()
    assert arm.state().mode == "disabled"
    arm.at_home().disable(force=True)
    arm.sleep(0.3)
    assert arm.true_twist()[2] < -0.1


def test_enable_calls_off_a_disable_that_is_still_braking():
    arm = Trial(driver="sim").at_home()
    arm.stream(0.3, lambda: arm.servo_twist((0, 0.5, 0, 0, 0, 0)))
    arm.controller.submit(0, Disable())
    arm.enable()
    arm.sleep(1.0)
    assert arm.state().mode == "hold"
