"""An arm on wheels: drive up, reach for a place that is far away, and back off under a still tool.

python examples/fetch.py             a simulated YAM on casters
python examples/fetch.py ENDPOINT    a daemon's groups `base` and `arm`; it drives about 1.5 m
"""

import sys

from controlsvc import Client, Pose


def run(robot):
    base, arm = robot.group("base"), robot.group("arm")
    robot.enable()
    robot.move_home()  # the arm alone: a base has no home

    # The arm holds its joints, so it rides along.
    base.move_to(Pose(position=[0.5, 0, 0]), relative_to="base")

    # Whole-body control: send the tool anywhere, and the base goes with it.
    base.follow_tool("arm")
    goal = arm.move_to(Pose(position=[0.6, 0.8, -0.1]), relative_to="base").reference_pose
    robot.sleep(1.0)

    # A twist ends the following. The arm now holds a pose, and keeps that in the world.
    until = robot.now() + 1.0
    while robot.now() < until:
        base.servo_twist([-0.05, 0.05, 0, 0, 0, 0.1])
        robot.sleep(0.02)
    robot.sleep(1.5)  # a stream that ends brakes

    state = arm.state()
    x, y, yaw = state.odometry
    print(f"The base is at {x:.2f} m, {y:.2f} m and {yaw:.2f} rad.")
    print(f"The tool is {1000 * state.pose.distance_to(goal):.1f} mm from its goal.")


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("yam_mobile")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as robot:
        run(robot)
