"""Lift the cube of the table scene."""

import math
from typing import Any

import numpy as np

from controlsvc.errors import InvalidInput, MoveFailed, Refused
from controlsvc.gym.env import ArmEnv, Observation, unbounded
from controlsvc.pose import Pose
from controlsvc.protocol.state import State

_ABOVE = Pose(position=[0.3, 0.0, 0.11], quat_xyzw=[0, 1, 0, 0])  # the tool points down
_CUBE, _CUBE_SPAN = np.array([0.3, 0.0, 0.01]), np.array([0.04, 0.08, 0.0])  # [m]
_CUBE_TURN = 0.2  # [rad] either way, which fingers that do not turn can still grip
_NEAR, _LIFTED, _IN_HAND = 0.1, 0.05, 0.03  # [m]
_DEFAULTS: dict[str, Any] = {"scene": "table.xml", "gripper": True, "span": (0.1, 0.12, 0.1)}


class Lift(ArmEnv):
    """It observes the true "cube", a position and a quaternion, so it runs only in lockstep."""

    def __init__(self, robot: Any = None, **settings: Any) -> None:
        defaults = {**_DEFAULTS}
        if settings.get("arm") is not None or settings.get("endpoint") is not None:
            del defaults["scene"]
        super().__init__(robot, **defaults | settings)
        try:
            self._cube = self._find_cube()
            if self.start is None:
                self.start = self._above_the_table()
        except BaseException:
            self.close()
            raise
        self.observation_space["cube"] = unbounded(7)

    def begin(self, state: State, options: dict[str, Any]) -> None:
        position = _CUBE + self.np_random.uniform(-_CUBE_SPAN, _CUBE_SPAN)
        turn = [0.0, 0.0, self.np_random.uniform(-_CUBE_TURN, _CUBE_TURN)]
        self._cube.pose = Pose.from_rotation_vector(position=position, rotation_vector=turn)

    def judge(self, state: State, observation: Observation) -> tuple[float, bool, dict[str, Any]]:
        cube = self._cube.pose
        observation["cube"] = np.concatenate((cube.position, cube.quat_xyzw))
        distance, height = state.pose.distance_to(cube), float(cube.position[2] - _CUBE[2])
        lifted = min(max(height / _LIFTED, 0.0), 1.0) if distance < _IN_HAND else 0.0
        info = {"height": height, "is_success": lifted == 1.0}
        return (1.0 - math.tanh(distance / _NEAR) + lifted) / 2, False, info

    def _find_cube(self) -> Any:
        if not (self.lockstep and hasattr(self.lockstep.plant, "scene")):
            raise InvalidInput(
                "Lift reads the cube from a scene in lockstep, and no daemon tells where that is. "
                "For a live arm, subclass ArmEnv and find the cube with your own camera.",
                code="bad_scene",
            )
        if len(self.lockstep.robot.groups) > 1:
            raise InvalidInput("Lift is for a robot with one arm. For two, subclass ArmEnv.")
        return self.lockstep.plant.scene.body("cube")

    def _above_the_table(self) -> Any:
        assert self.lockstep is not None
        self.lockstep.reset(self.arm.describe().home)
        try:
            return self.arm.move_to(_ABOVE).q
        except (MoveFailed, Refused) as failure:
            raise InvalidInput(
                f"This robot cannot point down at the cube. {failure.message} "
                "Give a start of your own."
            ) from None
