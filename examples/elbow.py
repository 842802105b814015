"""Swing a 7-joint arm's elbow aside while its tool stays, and then back by a posture.

python examples/elbow.py             a simulated Panda
python examples/elbow.py ENDPOINT    a daemon's Panda
"""

import sys

from controlsvc import Client, Pose


def run(arm):
    arm.enable()
    home = arm.move_home()

    elbow = arm.add_task("link4", axes="x y z")  # below the tool's task
    start = elbow.state().pose
    aside = Pose(position=[0, 0.1, 0]) @ start
    for _ in range(40):  # one spare joint moves it on a circle, so it comes as near as it can
        elbow.servo(aside)
        arm.sleep(0.05)
    moved, strayed = elbow.state().pose.distance_to(start), arm.state().pose.distance_to(home.pose)
    print(f"The elbow moved {1e3 * moved:.0f} mm, and the tool {1e3 * strayed:.2f} mm.")
    elbow.remove()

    arm.set_axes("x y z")  # the tool may now turn
    arm.set_posture(home.q)  # what the tasks leave free is drawn toward this
    arm.sleep(2.5)
    arm.set_posture(None)
    arm.set_axes("x y z rx ry rz")


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("panda")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as arm:
        run(arm)
