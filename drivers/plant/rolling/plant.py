"""What every engine's rolling plant has: the truth about its base."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.config.schema import Robot
from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.robot import build_model, driven_robot
from controlsvc.text import choices

from ..base import DRIVEN, LIMP, Plant
from ..flaws import Flaws


class RollingPlant(Plant):
    """`q` has the wheels' motors and then the arms. The world's floor is z = 0.

    The base is the first group, so `external_wrench` pushes it: at its origin, and like every
    wrench in the world's axes. Surfaces stop the arms' tools, and not the base.
    """

    def __init__(self, robot: Robot, flaws: Flaws) -> None:
        assert robot.settings.base is not None
        self._base, self._motors = robot.settings.base, slice(len(robot.wheels))
        robot = driven_robot(robot)
        super().__init__(robot, flaws)
        self._arms = {arm.name: (arm, build_model(robot.alone(arm))) for arm in robot.arms}

    @property
    @abstractmethod
    def base_pose(self) -> Pose:
        """In the world."""

    @property
    @abstractmethod
    def base_coordinates(self) -> Array:
        """(3,): x, y and yaw, which counts whole turns."""

    @property
    @abstractmethod
    def base_velocity(self) -> Array:
        """(6,): at its origin and in the world's axes."""

    @property
    @abstractmethod
    def slip(self) -> float:
        """[m/s] of the wheel that slips most, in the directions in which it should grip."""

    @property
    def base_twist(self) -> Array:
        """(3,): vx, vy and ω, in its own axes."""
        (x, y, _), (_, _, turning) = self.base_velocity.reshape(2, 3) @ self.base_pose.rotation
        return np.array([x, y, turning])

    @property
    def base_tilt(self) -> float:
        """[rad] of its z axis from the vertical."""
        x, y, z = self.base_pose.rotation[:, 2]
        return math.atan2(math.hypot(x, y), z)

    def tool_pose(self, arm: str) -> Pose:
        """Where the tool of the group named `arm` truly is, in the world."""
        if arm not in self._arms:
            raise InvalidInput(f"There is no arm {shown(arm)}. {choices(arm, self._arms)}")
        group, model = self._arms[arm]
        return self.base_pose @ model.pose(self.link_q[list(group.joints)])

    def place_base(self, coordinates: ArrayLike) -> None:
        """Carry it to x, y and yaw, and leave it upright and at rest. No wheel turns."""
        self.qd[self._motors] = self._play_velocity[self._motors] = 0.0
        self._put_base(as_vector("coordinates", coordinates, 3))

    def in_world(self, pose: Pose, twist: Array) -> tuple[Pose, Array]:
        """The pose and the (6,) twist of a frame, from those relative to the base."""
        base, (speed, spin) = self.base_pose, self.base_velocity.reshape(2, 3)
        carried = speed + np.cross(spin, base.rotation @ pose.position), spin
        return base @ pose, (twist.reshape(2, 3) @ base.rotation.T + carried).ravel()

    def power_joints(self, on: Sequence[object]) -> None:
        # Wheels have no brakes, so one that is off does not keep the others from driving.
        super().power_joints(
            [any(on[self._motors])] * self._motors.stop + [*on[self._motors.stop :]]
        )

    def _read_flaws(self) -> None:
        super()._read_flaws()
        given, wheels = self.flaws.wheel_radius_scale, self._base.wheels.values()
        each = given if np.ndim(given) else [given] * len(wheels)
        scales = as_vector("Flaws.wheel_radius_scale", each, len(wheels))
        if (scales <= 0).any():
            raise InvalidInput(f"Flaws.wheel_radius_scale must be above 0, not {shown(given)}.")
        self._radii: list[float] = (scales * [wheel.radius_m for wheel in wheels]).tolist()

    def _find_free_limbs(self) -> bool:
        super()._find_free_limbs()
        if self._modes[0] != DRIVEN:
            self._modes[self._motors] = LIMP
        return True

    def _stand_still(self) -> None:
        super()._stand_still()
        self._put_base(self.base_coordinates)

    @abstractmethod
    def _put_base(self, coordinates: Array) -> None: ...
