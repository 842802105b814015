"""Put a square peg into a hole with 0.5 mm of play a side, whose place is known to 2 mm.

python examples/insert_peg.py             a simulated YAM
python examples/insert_peg.py ENDPOINT    a daemon's: controlsvc run yam --scene peg.xml
"""

import sys

from controlsvc import Client, Pose

PEG = Pose(position=[0.3, 0.08, 0.035])  # its centre
HOLE = Pose(position=[0.3015, -0.0812, 0.0])  # its bottom, as a camera might see it: 1.9 mm off
GRIP_HEIGHT_M, HOLE_DEPTH_M = 0.06, 0.03  # from the peg's foot, and from the table
PLAY_M = 0.0005
OPEN_M, GRIP_N = 0.05, 25.0
SOFT_RAD_S, FIRM_RAD_S = 10.0, 18.0  # the tool's stiffness goes with the square of these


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


def lower(arm, hole, start, end, speed):
    """Stream the way down between two heights [m]. False if the peg is stopped."""
    began = arm.now()
    while (height := start - speed * (arm.now() - began)) > end:
        arm.servo(above(hole, height), twist=[0, 0, -speed, 0, 0, 0])
        arm.sleep(0.01)
        if arm.state().pose.position[2] > height + 0.003:
            return False
    return True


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
    arm.move_to(above(hole, mouth + 0.001), speed=0.05)

    # A soft tool lets the chamfer push the peg aside. Slowly, as the blow grows with the speed.
    arm.set_law("full", bandwidth=SOFT_RAD_S)
    entered = lower(arm, hole, mouth + 0.001, mouth - 0.007, speed=0.004)
    # The peg now lies against a wall, so the hole's middle is a little further that way.
    pushed = (hole.inverse() @ arm.state().pose).position[:2]
    found = hole @ Pose(position=[*(pushed + pushed.clip(-PLAY_M, PLAY_M)), 0])
    seated = entered and lower(arm, found, mouth - 0.007, GRIP_HEIGHT_M - 0.001, speed=0.01)
    if seated:
        grip(arm, OPEN_M)
    arm.set_law("full", bandwidth=FIRM_RAD_S)
    arm.move_to(above(hole, mouth + 0.03), speed=0.1)
    if not seated:
        sys.exit("The peg did not go in.")
    print(f"The peg is in. The hole was {1e3 * found.distance_to(hole):.1f} mm from the aim.")
    arm.move_home()


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("yam", scene="peg.xml")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as arm:
        insert_peg(arm)
