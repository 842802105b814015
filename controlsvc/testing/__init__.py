"""Runs the real controller against a simulated arm on a virtual clock, for tests and learning.

with Lockstep("panda", "mujoco") as arm:
    arm.enable()
    arm.move_to(goal)
    assert arm.state().pose.distance_to(goal) < 1e-3
"""

from controlsvc.testing.lockstep import Lockstep
from controlsvc.testing.snapshots import Snapshot
from controlsvc_drivers.plant import Spread

__all__ = ["Lockstep", "Snapshot", "Spread"]
