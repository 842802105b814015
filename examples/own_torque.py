"""Run a control law of your own, and then add a torque on top of the built-in one.

python examples/own_torque.py             a simulated Panda
python examples/own_torque.py ENDPOINT    a daemon's arm
"""

import sys

import numpy as np

from controlsvc import Client, Model

PERIOD_S = 0.005
STIFFNESS_N_M, DAMPING_N_S_M = 200.0, 40.0
LIFT_M, LIFT_N = 0.03, 4.0


def run(arm, model):
    arm.enable()
    home = arm.move_home()
    goal = home.pose.position + np.array([0, 0, LIFT_M])

    # A spring on the tool's position. Gravity is taken care of, and so is every limit.
    for _ in range(round(3.0 / PERIOD_S)):
        state = arm.state()
        force = STIFFNESS_N_M * (goal - state.pose.position) - DAMPING_N_S_M * state.twist[:3]
        damping = model.mass_matrix(state.q) @ (-3.0 * state.qd)
        arm.servo_torque(model.jacobian(state.q)[:3].T @ force + damping)
        arm.sleep(PERIOD_S)
    arm.sleep(0.5)  # without a new torque, the arm holds
    print(f"Lifted by {1e3 * (arm.state().pose.position - home.pose.position)[2]:.0f} mm.")

    # A learned residual would go here. The built-in spring gives way to it, as to a hand.
    arm.set_impedance([STIFFNESS_N_M] * 3 + [3.0] * 3)
    before = arm.state().pose
    for _ in range(round(2.0 / PERIOD_S)):
        arm.servo_extra_torque(model.jacobian(arm.state().q)[2] * LIFT_N)
        arm.sleep(PERIOD_S)
    print(f"{LIFT_N:g} N more gave {1e3 * arm.state().pose.distance_to(before):.0f} mm.")
    arm.sleep(1.0)
    arm.set_law("full")


if __name__ == "__main__":
    if sys.argv[1:]:
        with Client(sys.argv[1]) as arm:
            own = arm.urdf()
            run(arm, Model.from_urdf(own.urdf, arm.describe().tool, armature=own.armature))
    else:
        from controlsvc.robot import build_model
        from controlsvc.testing import Lockstep

        with Lockstep("panda") as arm:
            run(arm, build_model(arm.robot))
