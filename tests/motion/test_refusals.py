"""Bad input is refused by name, and the motion under way goes on as if nothing had been sent."""

import numpy as np
import pytest

from benchmarks.scenarios import Trial, shifted
from controlsvc import ControlError, Pose
from controlsvc.records.replay import replay
from controlsvc.shapes import Box, Plane, Sphere
from tests.records.recording import recorded

Q, NAN, SHORT = [0.0] * 7, [0.0, np.nan, *[0.0] * 5], [0.0] * 6
LOST = {"position": [0, np.nan, 0], "quat_xyzw": [0, 0, 0, 1]}
BALL = Sphere([1, 1, 1], 0.1)
LONG = np.linspace(1.0, 2.0, 300)
CASES = [
    ("servo_joints", (NAN,), "not_finite", "q"),
    ("servo_joints", (Q, NAN), "not_finite", "qd"),
    ("servo_joints", (Q, Q, SHORT), "wrong_length", "qdd"),
    ("servo_joints", (SHORT,), "wrong_length", "q must be 7"),
    ("servo_joints", ([],), "wrong_length", "q must be 7"),
    ("servo_joints", (Q, None, None, np.inf), "not_finite", "time"),
    ("servo_joints", (Q, None, None, -5.0), "bad_time", "time"),
    ("servo_joint_chunk", ([2, 3], [Q, NAN]), "not_finite", "qs[1]"),
    ("servo_joint_chunk", ([2, 3], [Q, SHORT]), "wrong_length", "qs[1]"),
    ("servo_joint_chunk", ([2, 3], [Q]), "wrong_length", "qs"),
    ("servo_joint_chunk", ([2, 3], [Q, Q], [0.1]), "wrong_length", "gripper_widths"),
    ("servo_joint_chunk", ([3, 2], [Q, Q]), "invalid_value", "times[1]"),
    ("servo_joint_chunk", (LONG, [Q] * 300), "wrong_length", "128"),
    ("servo_joint_chunk", ([], []), "wrong_length", "times"),
    ("follow_trajectory", (LONG, [Q] * 299 + [NAN]), "not_finite", "qs[299]"),
    ("follow_trajectory", ([*LONG[:-1], np.nan], [Q] * 300), "not_finite", "times[299]"),
    ("follow_trajectory", ([*LONG[:-1], 1.5], [Q] * 300), "invalid_value", "times[299]"),
    ("follow_trajectory", (LONG, [Q] * 299 + [SHORT]), "wrong_length", "qs[299]"),
    ("follow_trajectory", ([0, 1], [SHORT] * 2), "wrong_length", "qs[0] must be 7"),
    ("follow_trajectory", ([0, 1], [Q, Q], [Q]), "wrong_length", "qds"),
    ("follow_trajectory", ([-1, 1], [Q, Q]), "invalid_value", "times[0]"),
    ("follow_trajectory", ([0], [Q]), "wrong_length", "times"),
    ("follow_trajectory", (np.arange(10_001), [Q] * 10_001), "wrong_length", "10000"),
    ("move_through", ([Pose(), LOST],), "not_finite", "position"),
    ("move_through", ([],), "wrong_length", "poses"),
    ("move_through", ([Pose()], None, np.nan), "not_finite", "blend"),
    ("move_through", ([Pose()], None, -0.01), "invalid_value", "blend"),
    ("servo_torque", (NAN,), "not_finite", "tau"),
    ("servo_torque", (SHORT,), "wrong_length", "tau"),
    ("servo_extra_torque", (NAN,), "not_finite", "tau"),
    ("servo_extra_torque", ([Q],), "invalid_value", "tau"),
    ("set_posture", (NAN,), "not_finite", "q"),
    ("set_posture", (SHORT,), "wrong_length", "q"),
    ("set_posture", ([9.0] * 7,), "outside_limits", "joint1"),
    ("set_axes", ("x y w",), "invalid_value", "axes[2]"),
    ("set_axes", ("",), "invalid_value", "axes"),
    ("set_axes", ("x x",), "invalid_value", "axes"),
    ("add_task", ("link4", "up"), "invalid_value", "axes"),
    ("add_task", ("link\x1b[2J",), "unknown_frame", "link\\x1b"),
    ("add_task", ("x" * 5000,), "invalid_value", "link"),
    ("grasp", ("left", "right", np.nan), "not_finite", "squeeze"),
    ("grasp", ("left", "right"), "unknown_group", "left"),
    ("set_obstacles", ([Sphere([0, np.nan, 0], 0.1)],), "not_finite", "obstacles[0].center"),
    ("set_obstacles", ([BALL, Sphere([1, 1], 0.1)],), "wrong_length", "obstacles[1].center"),
    ("set_obstacles", ([Sphere([400, 0, 300], 100)],), "invalid_value", "within 100 m"),
    ("set_obstacles", ([Sphere([1, 1, 1], -0.1)],), "invalid_value", "obstacles[0].radius"),
    ("set_obstacles", ([Sphere([1, 1, 1], "big")],), "invalid_value", "obstacles[0].radius"),
    ("set_obstacles", ([Box([1, 1, 1], [0.1, 0, 0.1])],), "invalid_value", "obstacles[0].size"),
    ("set_obstacles", ([Box([1] * 3, [1] * 3, [0] * 4)],), "bad_quaternion", "[0].quat_xyzw"),
    ("set_obstacles", ([Plane([0, 0, 0], [0, 0, 0])],), "invalid_value", "obstacles[0].normal"),
    ("set_obstacles", ([Plane([0] * 3, velocity=[300, 0, 0])],), "invalid_value", "20 m/s"),
    ("set_obstacles", ([{"shape": "cone"}],), "invalid_value", "one of sphere, capsule, box"),
    ("set_obstacles", ([[0, 0, 0, 1]],), "invalid_value", "obstacles[0] must be a map"),
    ("set_obstacles", (BALL,), "invalid_value", "obstacles must be an array"),
    ("set_obstacles", ([BALL] * 65,), "wrong_length", "64"),
    ("set_held_object", ([BALL] * 5,), "wrong_length", "4"),
    ("set_held_object", ([Plane([0, 0, 0])],), "invalid_value", "shapes[0]"),
    ("allow_contact", ("finger", "table"), "unknown_frame", "Did you mean fingers"),
    ("allow_contact", ("tool", "obstacle64"), "unknown_frame", "obstacle64"),
    ("allow_contact", ("tool", ""), "invalid_value", "second"),
]


def moving():
    arm = Trial(driver="sim").at_home()
    arm.move_to(shifted(arm.state().pose, (0, 0.1, 0)), 0.1, wait=False)
    return arm


@pytest.mark.parametrize(("method", "arguments", "code", "name"), CASES, ids=range(len(CASES)))
def test_it_is_refused_by_name_and_the_old_target_stands(method, arguments, code, name):
    arm, undisturbed = moving(), moving()
    with pytest.raises(ControlError) as refusal:
        getattr(arm, method)(*arguments)
    assert (refusal.value.code, name in refusal.value.message) == (code, True), refusal.value
    for each in arm, undisturbed:
        each.sleep(0.2)
    assert (arm.plant.q.tolist(), arm.state().move) == (
        undisturbed.plant.q.tolist(),
        undisturbed.state().move,
    )


def test_a_record_of_every_new_command_replays_bit_for_bit(tmp_path):
    with recorded(tmp_path / "run.mcap", "yam_bimanual") as robot:
        robot.enable()
        home, left = robot.move_home(2.0).q, robot.group("left")
        robot.follow_trajectory(np.linspace(0, 1, 300), np.linspace(home, home + 0.05, 300))
        left.move_through([shifted(left.state().pose, (0, 0, 0.01))])
        left.set_axes("x y z")
        left.set_posture(home[:6])
        elbow = left.add_task("link3", "y")
        for send in (
            lambda: elbow.servo(Pose()),
            lambda: robot.servo_joints(home),
            lambda: robot.servo_joint_chunk([robot.now() + 0.2], [home]),
            lambda: robot.servo_torque(np.full(12, 0.1)),
            lambda: robot.servo_extra_torque(np.full(12, 0.1)),
            lambda: robot.grasp("left", "right", 2.0).release(),
            lambda: robot.set_obstacles([Box([0.4, 0, 0.3], [0.2] * 3, velocity=[0, 0.5, 0])]),
            lambda: left.set_held_object([Sphere([0, 0, 0.02], 0.03)]),
            lambda: robot.allow_contact("left_held", "obstacles"),
            lambda: robot.sleep(0.4),
        ):
            send()
            robot.sleep(0.03)
    result = replay(tmp_path / "run.mcap")
    assert (result.identical, result.ticks) == (True, len(robot.ticks))
