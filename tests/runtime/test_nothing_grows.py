"""What the loop relies on: no kernel loads once a drive is open, and no garbage needs collecting.

It runs in a process of its own, since other tests have loaded every kernel in this one.
"""

import gc
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from msgspec.structs import replace
from numba.core.dispatcher import Dispatcher

from controlsvc import Pose
from controlsvc.driver import DriverOptions
from controlsvc.errors import Refused
from controlsvc.protocol.parsing import COMMANDS
from controlsvc.robot import load_robot
from controlsvc.runtime.warm_up import warming_up
from controlsvc.shapes import Box, Plane, Sphere
from controlsvc.testing import Lockstep
from controlsvc_drivers.emulated import EmulatedDriver

UP = Pose(position=[0, 0, 0.01])


def send_every_command(robot):
    arm = robot.group("left")
    robot.enable()
    robot.move_home(2.0)
    pose = arm.move_joints(arm.describe().home).pose
    arm.move_to(UP, relative_to="tool", stop_force=10)
    arm.servo(pose, np.zeros(6), np.zeros(6), arm.now() + 0.1)
    arm.sleep(0.05)
    arm.servo(pose, wrench=[0, 0, -1, 0, 0, 0], force_axes=["z"])
    arm.sleep(0.05)
    arm.servo_twist([0, 0.01, 0, 0, 0, 0], frame="tool")
    arm.sleep(0.05)
    arm.servo_chunk([arm.now() + 0.1], [pose], [0.02])
    arm.sleep(2.0)  # until it holds
    q = arm.state().q
    arm.follow_trajectory(np.linspace(0, 0.5, 200), [q] * 200)
    arm.move_through([UP @ pose, pose])
    arm.servo_joints(q, 0 * q, 0 * q, arm.now() + 0.1)
    arm.sleep(0.05)
    arm.servo_joint_chunk([arm.now() + 0.1], [q], [0.02])
    arm.sleep(0.05)
    arm.servo_torque(0 * q)
    arm.servo_extra_torque(0 * q)
    arm.sleep(0.3)
    arm.set_axes("x y z")
    arm.set_posture(q)
    elbow = arm.add_task("link3")
    elbow.move_to(elbow.state().pose)
    elbow.remove()
    box = robot.grasp("left", "right", 3.0)
    box.move_to(UP, relative_to="base")
    box.release()
    arm.set_axes("x y z rx ry rz")
    arm.set_posture(None)
    arm.gripper(0.03)
    arm.set_held_object([Box([0, 0, 0], [0.02] * 3)])
    arm.allow_contact("left_held", "table")
    here, there = arm.state().q, arm.state().q + np.eye(6)[0]
    robot.set_obstacles(
        [Sphere([0.4, 0.53, 0.25], 0.05), Plane([-1, 0, 0], [1, 0, 0], velocity=[1, 0, 0])]
    )
    with suppress(Refused):
        arm.move_joints(there)
    arm.move_joints(there, 2.0, detour=True)
    robot.set_obstacles([])
    arm.move_joints(here, 2.0)
    arm.set_impedance([200, 200, 200, 2, 2, 2])
    arm.set_law("full")
    arm.set_joint_impedance(None)
    with suppress(Refused):  # it has no sensor
        arm.tare()
    arm.weigh(empty=True)
    arm.weigh()
    arm.set_payload(0.0)
    arm.set_tool(Pose())
    arm.set_gravity([0, 0, -9.81])
    for scale in None, 1.0:
        robot.teleoperate("left", "right", scale=scale, relative=True)
        arm.drag(arm.state().pose)
        arm.clutch()
        arm.clutch(False)
    with suppress(Refused):  # it has no base
        arm.follow_tool("right")
    arm.freedrive()
    arm.stop()
    with suppress(Refused):
        arm.disable()
    robot.driver.faults.silence("left_joint1")
    arm.sleep(0.1)
    robot.driver.faults.mend()
    arm.sleep(0.1)
    arm.clear_fault()
    arm.enable()
    robot.move_joints(robot.describe().rest)
    arm.disable(force=True)


def send_the_commands_of_a_base(robot):
    base, arm = robot.group("base"), robot.group("arm")
    robot.enable()
    robot.move_home(2.0)
    base.move_to(Pose(position=[0.02, 0, 0]), relative_to="base")
    base.servo_joints(base.state().q)
    base.follow_tool("arm")
    arm.move_to(Pose(position=[0.1, 0, 0]), relative_to="base")
    base.servo_twist([0.5, 0, 0, 0, 0, 0], "world")
    robot.sleep(0.2)
    robot.driver.faults.silence("rear_left_rolling")
    robot.sleep(0.1)
    robot.driver.faults.mend()
    robot.sleep(0.1)
    robot.clear_fault()
    robot.enable()
    robot.move_home(2.0, rest=True)
    robot.disable(force=True)


def loaded_kernels():
    return sum(len(x.overloads) for x in gc.get_objects() if isinstance(x, Dispatcher))


def main(name):
    robot = load_robot(name)
    if not robot.wheels:
        left, right = robot.named_groups
        right = replace(right, control=replace(right.control, follow_payload=True))
        robot = replace(robot, named_groups=(left, right))
    send = send_the_commands_of_a_base if robot.wheels else send_every_command
    with warming_up(robot):
        pass
    arm = Lockstep(robot, EmulatedDriver(robot, DriverOptions(lockstep=True)))
    before, submit, ops = loaded_kernels(), arm.controller.submit, set()

    def noting(number, command):
        ops.add(command.__struct_config__.tag)
        submit(number, command)

    arm.controller.submit = noting
    send(arm)  # msgspec makes a little garbage when it first meets a type
    assert robot.wheels or ops == set(COMMANDS)
    gc.collect()
    gc.disable()
    send(arm)
    arm.shut_down(park=True)
    arm.sleep(0.1)
    assert gc.collect() == 0
    assert loaded_kernels() == before > 0


@pytest.mark.parametrize("name", ["yam_bimanual", "yam_mobile"])
def test_no_command_loads_a_kernel_or_makes_a_reference_cycle(name):
    command = [sys.executable, "-m", "tests.runtime.test_nothing_grows", name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    main(sys.argv[1])
