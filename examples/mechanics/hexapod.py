"""A platform on six legs sways and tilts: the lengths and forces that its legs need.

python examples/mechanics/hexapod.py [PLOT.png]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from controlsvc import Pose
from controlsvc.mechanics import inverse_kinematics
from controlsvc.robot import build_model, load_robot

hexapod = build_model(load_robot(Path(__file__).parents[1] / "robots/closed/hexapod.toml"))


def main(path="hexapod.png"):
    phases, lengths, forces, misses = np.linspace(0, 2 * np.pi, 60), [], [], []
    q = hexapod.assembled
    for phase in phases:
        cos, sin = np.cos(phase), np.sin(phase)
        goal = Pose.from_rotation_vector(
            position=(0.08 * cos, 0.08 * sin, 0.55), rotation_vector=(0.2 * sin, -0.2 * cos, 0)
        )
        q = inverse_kinematics(hexapod, goal, start=q)
        lengths.append(q)
        forces.append(hexapod.gravity_torque(q))
        misses.append(hexapod.pose(q).distance_to(goal))  # the forward kinematics
    print(f"Forward and inverse kinematics agree to {max(misses):.1e} m.")

    figure, (length, force) = plt.subplots(2, sharex=True, layout="constrained")
    length.plot(phases, lengths, label=hexapod.joint_names)
    length.set(ylabel="length [m]")
    length.legend(ncols=3)
    force.plot(phases, forces)
    force.set(xlabel="phase [rad]", ylabel="force that holds it still [N]")
    figure.savefig(path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
