"""Run a planner's timed path of the joints, and then draw a square through waypoints.

python examples/paths.py             a simulated Panda
python examples/paths.py ENDPOINT    a daemon's arm
"""

import sys

import numpy as np

from controlsvc import Client, Pose
from controlsvc.errors import Refused

CORNERS_M = [(0, 0.1, 0), (0, 0.1, 0.1), (0, 0, 0.1), (0, 0, 0)]


def plan(start, seconds):
    """Stands in for a planner: the first joint turns by 0.5 rad and comes back."""
    times = np.linspace(0, seconds, 500)
    qs = np.tile(start, (len(times), 1))
    qs[:, 0] += 0.25 * (1 - np.cos(2 * np.pi * times / seconds))
    return times, qs


def run(arm):
    arm.enable()
    start = arm.move_home().q
    try:
        arm.follow_trajectory(*plan(start, seconds=0.3))
    except Refused as refusal:  # it is checked whole, so the arm has not moved
        print(refusal)
    here = arm.follow_trajectory(*plan(start, seconds=3.0)).reference_pose

    state = arm.move_through([Pose(position=corner) @ here for corner in CORNERS_M], blend=0.01)
    print(f"The square closed within {1e3 * state.pose.distance_to(here):.2f} mm.")


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("panda")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as arm:
        run(arm)
