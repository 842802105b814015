"""What `[[transmissions]]` say of their motors, in the order of the joints."""

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.pose import Array


def motor_figures(robot: Robot, key: str) -> Array:
    """(n,): the armature, coulomb or viscous of each joint's drive; 0 where none is given."""
    by_joint: dict[str, float] = {}
    for table in robot.settings.transmissions:
        by_joint.update(zip(table.joints, getattr(table, key), strict=False))
    return np.array([by_joint.get(name, 0.0) for name in robot.joint_names])
