"""One simulated YAM leads another, and the attempt is stored as an episode.

python examples/teleoperate.py [FOLDER]    by default, the episode is not kept
"""

import math
import sys
import tempfile

import numpy as np

from controlsvc import Pose
from controlsvc.records import read_episode
from controlsvc.testing import Lockstep

RADIUS_M, LAP_S = 0.05, 3.0


def run(robot):
    leader = robot.group("leader")
    robot.enable()
    robot.move_home()
    robot.teleoperate("leader", "follower", feedback=0.3)
    while leader.state().coupling.phase == "approaching":
        robot.sleep(0.01)

    robot.start_episode("draw a circle")
    start, began = leader.state().pose, robot.now()
    while (angle := math.tau * (robot.now() - began) / LAP_S) < math.tau:
        offset = RADIUS_M * np.array([0, math.sin(angle), 1 - math.cos(angle)])
        leader.drag(Pose(position=offset) @ start)  # in place of a hand
        robot.sleep(0.01)
    path = robot.end_episode(success=True).path
    robot.stop()  # which ends the coupling

    episode = read_episode(path)
    gap = episode.column("q", "leader") - episode.column("q", "follower")
    print(f"{episode.task}: {len(gap)} ticks, within {1e3 * np.abs(gap).max():.1f} mrad.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = sys.argv[1] if sys.argv[1:] else scratch
        with Lockstep("yam_teleop", episodes=folder) as robot:
            run(robot)
