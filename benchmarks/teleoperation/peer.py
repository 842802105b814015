"""The makers' position-to-position law: each arm's drives are sent the other's measured motion.

The law and the OpenArm's gains are those of enactic/openarm_teleop at eb2d493. A YAM has the gains
of its maker's follower (i2rt-robotics/i2rt at 5d47b35) on both sides.
"""

import numpy as np

from benchmarks.teleoperation.rig import Rig

GAINS = {  # by the number of joints
    6: ((80, 80, 80, 10, 10, 10), (5, 5, 5, 1.5, 1.5, 1.5)),
    7: ((240, 240, 240, 240, 24, 31, 25), (3, 3, 3, 3, 0.2, 0.2, 0.2)),
}
_SLIDING = 0.05  # [rad/s]: sharper than the maker's, which leaves the hand more friction


def take_over(rig: Rig) -> None:
    """Run this law in place of the controller, with the same model and all of its friction."""
    sample, command = rig.controller.sample, rig.controller.command
    dry, viscous = rig.robot.per_joint("coulomb"), rig.robot.per_joint("viscous")
    loaded = rig.robot.per_joint("load_friction")
    other = [*rig.follower.joints, *rig.leader.joints]
    stiffness, damping = np.tile(GAINS[len(rig.leader.joints)], 2)

    def tick(*_: object) -> None:
        weight = rig.model.gravity_torque(sample.q)
        rubbing = (dry + loaded * np.abs(weight)) * np.tanh(sample.qd / _SLIDING)
        torque = weight + rubbing + viscous * sample.qd
        command.law[:] = torque, sample.q[other], sample.qd[other], stiffness, damping

    rig.controller.tick = tick  # type: ignore[method-assign, assignment]
