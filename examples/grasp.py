"""Two arms squeeze a box between their tools, lift it, and set it down.

python examples/grasp.py             two simulated YAMs, and a block of foam
python examples/grasp.py ENDPOINT    a daemon's groups `left` and `right`, with a box between them
"""

import sys

import numpy as np

from controlsvc import Client, Pose

BOX_WIDTH_M, CLEARANCE_M, SQUEEZE_N, LIFT_M = 0.4, 0.01, 8.0, 0.05


def run(robot):
    robot.enable()
    state = robot.move_home()
    apart = state.group("left").pose.distance_to(state.group("right").pose)
    inward = (apart - BOX_WIDTH_M) / 2 - CLEARANCE_M  # the grasp itself closes the rest
    for name, y in ("left", -inward), ("right", inward):
        robot.group(name).move_to(Pose(position=[0, y, 0]), wait=False, relative_to="base")
    robot.wait_for_move()

    box = robot.grasp("left", "right", squeeze=SQUEEZE_N)
    held = box.state().task
    if held.hold != "holding":
        box.release()
        sys.exit("There is nothing between the tools.")
    print(f"Holding something {held.width:.3f} m wide.")
    for z in LIFT_M, -LIFT_M:
        box.move_to(Pose(position=[0, 0, z]), speed=0.1, relative_to="base")
    box.release()
    robot.sleep(0.5)


def simulation():
    from controlsvc.testing import Lockstep

    robot = Lockstep("yam_bimanual")

    def resist():
        state = robot.state()
        way = state.group("left").pose.position - state.group("right").pose.position
        force = 2000.0 * max(BOX_WIDTH_M / np.linalg.norm(way) - 1, 0) * way
        left, right = robot.plant.tools
        left.external_wrench[:3], right.external_wrench[:3] = force, -force

    robot.on_tick.append(resist)
    return robot


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as robot:
        run(robot)
