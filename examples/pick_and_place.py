"""Pick a 2 cm cube off the table that the arm stands on, and put it down elsewhere.

python examples/pick_and_place.py             a simulated YAM
python examples/pick_and_place.py ENDPOINT    a daemon's: controlsvc run yam --scene table.xml
"""

import sys

from controlsvc import Client, Pose

CUBE, GOAL = Pose(position=[0.3, 0.08, 0.01]), Pose(position=[0.3, -0.08, 0.01])  # its centre
SIDE_M, OPEN_M, FORCE_N = 0.02, 0.05, 10.0


def above(thing, height):
    """The tool points down, `height` [m] over a thing."""
    return thing @ Pose(position=[0, 0, height], quat_xyzw=[0, 1, 0, 0])


def grip(arm, width):
    """Move the fingers, and return their width once they have stopped."""
    arm.gripper(width, FORCE_N)
    before = float("inf")
    while True:
        arm.sleep(0.5)  # longer than a gripper pauses to find its zero
        if abs((now := arm.state().gripper.width) - before) < 1e-4:
            return now
        before = now


def pick_and_place(arm, cube=CUBE, goal=GOAL):
    arm.enable()
    arm.move_home()
    grip(arm, OPEN_M)

    arm.move_to(above(cube, 0.07))
    arm.move_to(above(cube, 0.004), speed=0.1)
    held = grip(arm, 0.0)
    arm.move_to(above(cube, 0.07))
    if held < SIDE_M / 2:
        sys.exit("There is no cube between the fingers.")
    print(f"Holding {1e3 * held:.1f} mm with {arm.state().gripper.force:.1f} N.")

    arm.move_to(above(goal, 0.07))
    arm.move_to(above(goal, 0.005), speed=0.1)
    grip(arm, OPEN_M)
    arm.move_to(above(goal, 0.07))
    arm.move_home()


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("yam", scene="table.xml")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as arm:
        pick_and_place(arm)
