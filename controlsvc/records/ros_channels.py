"""A record's standard channels, from which Foxglove, Lichtblick and RViz draw the robot."""

import math
from typing import Any

import numpy as np
from mcap.writer import Writer

from controlsvc.config.schema import Robot
from controlsvc.drawing import Drawing
from controlsvc.link.description import describe, describe_model
from controlsvc.records import ros_messages as ros

PERIOD_S = 0.02

# Reliable and transient-local, so that `ros2 bag play` keeps the one message for those who join
# later. The numbers are rmw's, as a bag of ROS 2 Humble has them; 0 is a default.
_LATCHED = """\
- history: 1
  depth: 1
  reliability: 1
  durability: 1
  deadline: {sec: 0, nsec: 0}
  lifespan: {sec: 0, nsec: 0}
  liveliness: 1
  liveliness_lease_duration: {sec: 0, nsec: 0}
  avoid_ros_namespace_conventions: false
"""


class RosChannels:
    """Adds the robot to `mcap` with the first tick, and then its joints every PERIOD_S."""

    def __init__(self, mcap: Writer, robot: Robot) -> None:
        model = describe_model(robot)
        self._mcap, self._drawing = mcap, Drawing(describe(robot), model)
        self._joints = len(robot.joints)
        self._half_tick = 0.5 / robot.settings.rate_hz
        self._drawn_at = -math.inf
        string, joint_state, tf_message = (
            mcap.register_schema(kind.name, "ros2msg", kind.definition.encode())
            for kind in (ros.STRING, ros.JOINT_STATE, ros.TF_MESSAGE)
        )
        usual, latched = ({"offered_qos_profiles": text} for text in ("", _LATCHED))
        self._description = mcap.register_channel("/robot_description", "cdr", string, latched)
        self._fixed = mcap.register_channel("/tf_static", "cdr", tf_message, latched)
        self._states = mcap.register_channel("/joint_states", "cdr", joint_state, usual)
        self._moving = mcap.register_channel("/tf", "cdr", tf_message, usual)

    def is_due(self, now: float) -> bool:
        return abs(now - self._drawn_at) >= PERIOD_S - self._half_tick

    def write(self, stamp_ns: int, tick: Any) -> None:
        """Add one TICK record."""
        drawing, sample = self._drawing, tick["sample"]
        messages = {}
        if self._drawn_at == -math.inf:
            fixed = list(zip(drawing.fixed_frames, drawing.fixed_poses, strict=True))
            messages[self._description] = ros.string(drawing.urdf)
            messages[self._fixed] = ros.tf_message(stamp_ns, fixed)
        self._drawn_at = float(tick["time"])
        q, qd, torque = (row[: self._joints] for row in (tick["q"], tick["qd"], sample["torque"]))
        positions = drawing.positions(q, sample["grippers"][:, 0].tolist())
        messages[self._states] = ros.joint_state(
            stamp_ns, drawing.joint_names, positions, drawing.padded(qd), drawing.padded(torque)
        )
        poses = drawing.poses(positions, tick["rolling"]["odometry"])
        sound = np.flatnonzero(np.isfinite(poses).all(axis=1)).tolist()  # tf2 refuses a NaN
        messages[self._moving] = ros.tf_message(
            stamp_ns, [(drawing.frames[i], poses[i]) for i in sound]
        )
        for channel, message in messages.items():
            self._mcap.add_message(channel, stamp_ns, message, stamp_ns)
