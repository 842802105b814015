"""Follow a leader's joint positions at 30 Hz, and then a joint-space policy's chunks.

python examples/joint_stream.py             a simulated YAM
python examples/joint_stream.py ENDPOINT    a daemon's arm
"""

import sys

import numpy as np

from controlsvc import Client

SWING_RAD, SWING_S = 0.2, 2.0
AHEAD_S = 0.05 * np.arange(1, 11)  # of a chunk's points, from the observation


def run(arm):
    arm.enable()
    home = arm.move_home().q

    def leader(seconds):
        """Stands in for a leader arm or a network: every joint swings out and back."""
        phase = 2 * np.pi * np.clip(seconds / SWING_S, 0, 1)
        return home + SWING_RAD * (1 - np.cos(phase)) / 2

    began = arm.now()
    while arm.now() < began + SWING_S + 0.2:
        arm.servo_joints(leader(arm.now() - began))  # reached one interval later
        arm.sleep(1 / 30)

    began = arm.now() + 0.1
    while (observed := arm.now()) < began + SWING_S:
        arm.sleep(0.1)  # as inference would take; the points that are past by then are dropped
        times = observed + AHEAD_S
        arm.servo_joint_chunk(times, [leader(time - began) for time in times])
        if "too_fast" in arm.state().limits:
            print("The chunk asks for more than the limits allow.")

    arm.sleep(0.5)
    print(f"Back within {1e3 * np.abs(arm.state().q - home).max():.1f} mrad of home.")


def simulation():
    from controlsvc.testing import Lockstep

    return Lockstep("yam")


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else simulation() as arm:
        run(arm)
