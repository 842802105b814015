"""Put a square peg into a hole with 0.5 mm of play a side, whose place is known to 2 mm.

python examples/insert_peg.py             a simulated YAM
python examples/insert_peg.py ENDPOINT    a daemon's, as in: controlsvc run yam --scene peg.xml
"""

import sys

from controlsvc import Client, Pose

PEG = Pose(position=[0.3, 0.08, 0.035])  # its centre
HOLE = Pose(position=[0.3015, -0.0812, 0.0])  # its bottom, as a camera might see it: 1.9 mm off
GRIP_HEIGHT_M, HOLE_DEPTH_M = 0.06, 0.03  # from the peg's foot, and from the table
OPEN_M, GRIP_N, PUSH_N = 0.05, 25.0, 6.0


def above(thing, height):
    """The tool points down, `height` [m] over a thing."""
    return thing @ Pose(position=[0, 0, height], quat_xyzw=[0, 1, 0, 0])


def grip(arm, width):
    """Move the fingers, and wait until they have stopped."""
    arm.gripper(width, GRIP_N)
    before = float("inf")
    while True:
        arm.sleep(0.5)  # longer than a gripper pauses to find its zero
        if abs((now := arm.state().gripper.width) - before) < 1e-4:
            return
        before = now


def push_in(arm, seated):
    """Press down, and yield sideways, so that the hole's mouth guides the peg. True if it is in."""
    deadline = arm.now() + 10.0
    while arm.now() < deadline:
        arm.servo(seated, wrench=[0, 0, -PUSH_N, 0, 0, 0], force_axes=["x", "y", "z"])
        arm.sleep(0.01)
        if arm.state().pose.position[2] < seated.position[2] + 0.001:
            return True
    return False


def insert_peg(arm, peg=PEG, hole=HOLE):
    arm.enable()
    arm.move_home()
    grip(arm, OPEN_M)

    top = GRIP_HEIGHT_M - peg.position[2]
    arm.move_to(above(peg, top + 0.05))
    arm.move_to(above(peg, top), speed=0.1)
    grip(arm, 0.0)
    arm.move_to(above(peg, top + 0.05))

    mouth = GRIP_HEIGHT_M + HOLE_DEPTH_M
    arm.move_to(above(hole, mouth + 0.02))
    arm.move_to(above(hole, mouth + 0.002), speed=0.05)
    seated = push_in(arm, above(hole, GRIP_HEIGHT_M))
    off = arm.state().pose.position[:2] - hole.position[:2]

    grip(arm, OPEN_M)
    arm.move_to(Pose(position=[0, 0, 0.06]), relative_to="base")
    arm.move_home()
    if not seated:
        sys.exit("The peg did not go in.")
    print(f"The peg is in, {1e3 * off[0]:+.1f} and {1e3 * off[1]:+.1f} mm from where it was aimed.")


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("yam", scene="peg.xml")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as arm:
        insert_peg(arm)
