"""LeRobot imports this package, which registers a robot and a teleoperator of type controlsvc."""

from lerobot_robot_controlsvc.robot import ControlsvcRobot, ControlsvcRobotConfig
from lerobot_robot_controlsvc.teleoperator import ControlsvcLeader, ControlsvcLeaderConfig

__all__ = ["ControlsvcLeader", "ControlsvcLeaderConfig", "ControlsvcRobot", "ControlsvcRobotConfig"]
