"""A quadruped stands, and takes a shove from the side. Its figures are made up.

python examples/mechanics/standing.py [PLOT.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from controlsvc import Pose
from controlsvc.mechanics import (
    Description,
    FloatingBase,
    Foot,
    Joint,
    Link,
    stance_dynamics,
    stance_torques,
)

HIPS = {"fl": (0.2, 0.13), "fr": (0.2, -0.13), "hl": (-0.2, 0.13), "hr": (-0.2, -0.13)}
LENGTH, BEND, FRICTION = 0.2, 0.8, 0.5  # of a thigh and of a shank [m]; [rad]
DURATION, STEP = 1.5, 0.002


def quadruped():
    links, joints = [Link("trunk", mass=7, inertia=(0.03, 0.11, 0.13))], []
    rod, down = {"center": (0, 0, -LENGTH / 2)}, Pose(position=(0, 0, -LENGTH))
    for leg, (x, y) in HIPS.items():
        hip, thigh, shank, foot = (f"{leg}_{part}" for part in ("hip", "thigh", "shank", "foot"))
        links += [
            Link(hip, mass=0.5, inertia=(5e-4, 5e-4, 5e-4)),
            Link(thigh, mass=0.8, inertia=(3e-3, 3e-3, 4e-4), **rod),
            Link(shank, mass=0.2, inertia=(7e-4, 7e-4, 2e-5), **rod),
            Link(foot),
        ]
        for child, parent, origin, axis in (
            (hip, "trunk", Pose(position=(x, y, 0)), (1, 0, 0)),
            (thigh, hip, Pose(), (0, 1, 0)),
            (shank, thigh, down, (0, 1, 0)),
        ):
            place = {"parent": parent, "child": child, "origin": origin}
            joints.append(Joint(child, "continuous", axis=axis, max_torque=20, **place))
        joints.append(Joint(foot, "fixed", parent=shank, child=foot, origin=down))
    return Description(links, joints, "quadruped")


robot = FloatingBase(quadruped(), armature=0.01)
feet = [Foot(f"{leg}_foot", friction=FRICTION) for leg in HIPS]
home = Pose(position=(0, 0, 2 * LENGTH * np.cos(BEND)))
start = robot.configuration(home, [0, BEND, -2 * BEND] * 4)


def torques(q, qd):
    """A spring and a damper bring the trunk home, as far as the feet allow."""
    trunk = robot.pose(q)
    error = np.r_[home.position - trunk.position, (home @ trunk.inverse()).rotation_vector]
    return stance_torques(robot, q, qd, feet, {"trunk": 100 * error - 20 * qd[:6]}).tau


def shove(time):
    """The wrench on the trunk, of which the controller knows nothing."""
    return np.array([0, 40.0 * (0.2 <= time < 0.3), 0, 0, 0, 0])


def main(path="standing.png"):
    times, rows = np.arange(0, DURATION, STEP), []
    q, qd = start, np.zeros(18)
    for time in times:
        motion = stance_dynamics(robot, q, qd, torques(q, qd), feet, {"trunk": shove(time)})
        rows.append([q[1], *(wrench[2] for wrench in motion.wrenches.values())])
        qd = qd + STEP * motion.qdd
        q = robot.integrate(q, STEP * qd)
    log = np.array(rows)
    print(f"The trunk gave {log[:, 0].max():.4f} m, and ended {abs(log[-1, 0]):.4f} m from home.")
    print(f"No foot bore under {log[:, 1:].min():.1f} N.")

    figure, (sway, force) = plt.subplots(2, sharex=True, layout="constrained")
    sway.plot(times, log[:, 0])
    sway.set(ylabel="the trunk's sway [m]")
    force.plot(times, log[:, 1:], label=list(HIPS))
    force.set(xlabel="time [s]", ylabel="upward force on the foot [N]")
    force.legend()
    figure.savefig(path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
