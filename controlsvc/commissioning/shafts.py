"""What has friction and inertia of its own: each joint, and each motor of a transmission."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.errors import InvalidInput, RobotFileError, shown
from controlsvc.pose import Array
from controlsvc.text import choices
from controlsvc.transmission import Transmission

SHAFT_FIGURES = ("coulomb", "viscous", "armature")
METRES_PER_RADIAN = 0.2  # turns a span or a speed into a prismatic joint's


@dataclass(frozen=True)
class Shafts:
    """The n joints, and then the motors of each `[[transmissions]]` in turn: m in all."""

    names: tuple[str, ...]  # a motor has its joint's
    ratios: Array  # (m, n): how far each turns for each unit that a joint moves
    figures: Array  # (3, m): the file's SHAFT_FIGURES
    unit: Array  # (m,): what counts as a radian

    @property
    def joint_count(self) -> int:
        return int(self.ratios.shape[1])

    @property
    def coupled(self) -> NDArray[np.bool_]:
        """(m,): which are the joints of a transmission."""
        joints = np.arange(len(self.names)) < self.joint_count
        return np.isin(self.names, self.names[self.joint_count :]) & joints

    def twins(self) -> list[tuple[int, int]]:
        """Each joint and motor that turn only together, so that no motion tells them apart."""
        motors = range(self.joint_count, len(self.names))
        moved = {motor: np.flatnonzero(self.ratios[motor]) for motor in motors}
        return [(int(joints[0]), motor) for motor, joints in moved.items() if len(joints) == 1]

    def terms(self, qd: Array, qdd: Array) -> Array:
        """(3, points, m): each shaft's own torque for a unit of each figure."""
        speed = qd @ self.ratios.T
        return np.array([np.sign(speed), speed, qdd @ self.ratios.T])


def joint_units(robot: Robot) -> Array:
    """(n,): what counts as a radian for each joint."""
    return np.where(robot.per_joint("prismatic"), METRES_PER_RADIAN, 1.0)


def shafts_of(robot: Robot) -> Shafts:
    """Of a robot of one group. Raises RobotFileError for a transmission that cannot be."""
    joints = robot.joint_names
    names, ratios = list(joints), [np.eye(len(joints))]
    figures = [np.array([robot.per_joint(figure) for figure in SHAFT_FIGURES])]
    for table in robot.settings.transmissions:
        where = f"The transmission of {shown(list(table.joints), 200)}"
        for name in table.joints:
            if name not in joints:
                raise RobotFileError(
                    f"{where} names {shown(name)}, which is no joint of this arm. "
                    f"{choices(name, joints)}"
                )
            if name in names[len(joints) :]:
                raise RobotFileError(
                    f"{shown(name)} is named twice. Put coupled joints in one transmission."
                )
            names.append(name)
        try:
            matrix = Transmission(table.matrix).ratios
        except InvalidInput as error:
            raise RobotFileError(f"{where}: {error.message}") from None
        ratios.append(matrix @ ratios[0][[joints.index(name) for name in table.joints]])
        none = (0.0,) * len(table.joints)
        figures.append(np.array([getattr(table, figure) or none for figure in SHAFT_FIGURES]))
    stacked = np.vstack(ratios)
    unit = np.abs(stacked * joint_units(robot)).max(axis=1)
    return Shafts(tuple(names), stacked, np.hstack(figures), unit)
