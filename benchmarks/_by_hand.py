"""The loop that a user would write in place of an environment. It runs on any release.

As a script it tells where its controlsvc is, and then times a round for each line that it reads.
"""

import sys
import time

import numpy as np

import controlsvc
from controlsvc.testing import Lockstep

STEPS = 200


def actions():
    """(STEPS, 3): loops of a few centimetres, which end where they began."""
    phases = np.linspace(0, 6 * np.pi, STEPS, endpoint=False)[:, None] + np.arange(3)
    return (0.3 * np.sin(phases)).astype(np.float32)


def by_hand():
    """A function that takes STEPS steps, through the targets that Reach-v0 makes of `actions`."""
    arm = Lockstep("yam")
    arm.enable()
    home, shares = arm.move_joints(arm.describe().home).pose, actions()

    def run():
        position = home.position
        for action in shares:
            position = position + 0.012 * action
            arm.servo(controlsvc.Pose(position=position, quat_xyzw=home.quat_xyzw))
            arm.sleep(0.05)
            state = arm.state()
        assert state.mode == "cartesian"

    return run


if __name__ == "__main__":
    run = by_hand()
    print(controlsvc.__file__, flush=True)
    for _ in sys.stdin:
        began = time.process_time()
        run()
        print(time.process_time() - began, flush=True)
