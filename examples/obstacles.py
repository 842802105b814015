"""Hold the tool still while a ball drifts at the elbow, and then try to move through a pole.

python examples/obstacles.py             a simulated Panda
python examples/obstacles.py ENDPOINT    a daemon's Panda
"""

import sys

import numpy as np

from controlsvc import Client, ControlError, Pose
from controlsvc.shapes import Capsule, Sphere

BALL, DRIFT = np.array([-0.17, 0.25, 0.61]), np.array([0.0, -0.1, 0.0])  # [m, m/s]


def dodge(arm):
    arm.enable()
    start, began = arm.move_home(), arm.now()
    while (elapsed := arm.now() - began) < 2.0:
        arm.set_obstacles([Sphere(BALL + elapsed * DRIFT, 0.05, velocity=DRIFT)], wait=False)
        arm.servo(start.reference_pose)
        arm.sleep(0.01)
    state = arm.state()
    print(f"{' and '.join(state.clearance_pair)} are {1e3 * state.clearance:.1f} mm apart.")
    print(f"The first joint turned by {state.q[0] - start.q[0]:.2f} rad,", end=" ")
    print(f"and the tool moved {1e3 * state.pose.distance_to(start.pose):.1f} mm.")

    arm.set_obstacles([Capsule([0.5, 0, 0], [0.5, 0, 0.6], 0.02)])
    try:
        arm.move_to(Pose(position=[0.3, 0, 0]), relative_to="base")
    except ControlError as refusal:
        print(refusal.message)
    arm.set_obstacles([])
    arm.move_home()


if __name__ == "__main__":
    from controlsvc.testing import Lockstep

    with Client(sys.argv[1]) if sys.argv[1:] else Lockstep("panda") as arm:
        dodge(arm)
