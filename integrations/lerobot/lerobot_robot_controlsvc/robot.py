"""The followers of a daemon, and LeRobot's cameras, as a LeRobot robot."""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lerobot.cameras import CameraConfig, make_cameras_from_configs
from lerobot.robots import Robot, RobotConfig

from controlsvc import Client
from controlsvc_lerobot.naming import Naming, NamingOptions, Values
from controlsvc_lerobot.sharing import DaemonOptions
from controlsvc_lerobot.station import Station
from controlsvc_lerobot.streaming import StreamOptions
from lerobot_robot_controlsvc.device import Device

log = logging.getLogger(__name__)


@RobotConfig.register_subclass("controlsvc")
@dataclass(kw_only=True)
class ControlsvcRobotConfig(RobotConfig, DaemonOptions, NamingOptions, StreamOptions):
    cameras: dict[str, CameraConfig] = field(default_factory=dict)


class ControlsvcRobot(Device, Robot):
    config_class = ControlsvcRobotConfig
    config: ControlsvcRobotConfig
    name = "controlsvc"

    def __init__(self, config: ControlsvcRobotConfig) -> None:
        super().__init__(config)
        self.config = config
        self.cameras = make_cameras_from_configs(config.cameras)

    @property
    def action_features(self) -> dict[str, type]:
        return dict.fromkeys(self._naming.action_keys, float)

    @property
    def observation_features(self) -> dict[str, Any]:
        features: dict[str, Any] = dict.fromkeys(self._naming.observation_keys, float)
        for name, camera in self.config.cameras.items():
            if getattr(camera, "use_rgb", True):
                features[name] = camera.height, camera.width, 3
            if getattr(camera, "use_depth", False):
                features[f"{name}_depth"] = camera.height, camera.width, 1
        return features

    def get_observation(self) -> dict[str, Any]:
        observation: dict[str, Any] = self._station.observe()
        for name, camera in self.cameras.items():
            if getattr(camera, "use_rgb", True):
                observation[name] = camera.read_latest()
            if getattr(camera, "use_depth", False):
                observation[f"{name}_depth"] = camera.read_latest_depth()
        return observation

    def send_action(self, action: dict[str, Any]) -> Values:
        return self._station.act(action)

    @cached_property
    def _naming(self) -> Naming:
        # LeRobot wants the features before it connects. Asking for them takes no lease.
        with Client(self.config.endpoint, key=self.config.key) as client:
            return Naming(client.describe(), self.config)

    def _join(self, station: Station, stack: ExitStack) -> None:
        station.set_followers(self.config, self.config)
        if self.cameras and os.geteuid() == 0:
            log.warning(
                "As root, LeRobot's default video encoder takes a priority above a control loop's. "
                "On the daemon's machine, record with --dataset.rgb_encoder.vcodec=h264."
            )
        for camera in self.cameras.values():
            camera.connect()
            stack.callback(camera.disconnect)
