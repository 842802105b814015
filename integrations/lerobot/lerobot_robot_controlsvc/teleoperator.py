"""The leaders of a daemon as a LeRobot teleoperator."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from lerobot.teleoperators import Teleoperator, TeleoperatorConfig

from controlsvc import Client
from controlsvc_lerobot.leading import LeaderOptions
from controlsvc_lerobot.naming import Naming, NamingOptions, Values
from controlsvc_lerobot.sharing import DaemonOptions
from controlsvc_lerobot.station import Station
from lerobot_robot_controlsvc.device import Device


@TeleoperatorConfig.register_subclass("controlsvc")
@dataclass(kw_only=True)
class ControlsvcLeaderConfig(TeleoperatorConfig, DaemonOptions, LeaderOptions):
    pass


class ControlsvcLeader(Device, Teleoperator):
    """Its keys are those of the robot that is connected to the same daemon."""

    config_class = ControlsvcLeaderConfig
    config: ControlsvcLeaderConfig
    name = "controlsvc"

    def __init__(self, config: ControlsvcLeaderConfig) -> None:
        super().__init__(config)
        self.config = config

    @property
    def action_features(self) -> dict[str, type]:
        if self.is_connected:
            return dict.fromkeys(self._station.naming.action_keys, float)
        with Client(self.config.endpoint, key=self.config.key) as client:
            return dict.fromkeys(Naming(client.describe(), NamingOptions()).action_keys, float)

    @property
    def feedback_features(self) -> dict[str, type]:
        # Also of a leader without drives: only then does LeRobot's pause call `enable_torque`.
        return self.action_features

    def get_action(self) -> Values:
        return self._station.leaders_action()

    def send_feedback(self, feedback: dict[str, Any]) -> None:
        """Take a powered leader a step toward these positions, unless it is leading."""
        self._station.drive_leaders(feedback)

    def enable_torque(self) -> None:
        """End the coupling. Followers hold, and so do powered leaders."""
        self._station.hold_leaders()

    def disable_torque(self) -> None:
        """Let a hand move the leaders. They go on carrying their weight."""
        self._station.free_leaders()

    def _join(self, station: Station, stack: ExitStack) -> None:
        station.set_leaders(self.config)
        stack.callback(station.set_leaders, None)
