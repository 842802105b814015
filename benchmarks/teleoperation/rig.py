"""Two arms far apart, and a hand on the first."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from benchmarks.scenarios import Side, Trial
from controlsvc import Pose
from controlsvc.config.schema import Payload
from controlsvc.config.simulation import PlantName
from controlsvc.pose import Array
from controlsvc.robot import Robot, load_robot
from controlsvc_drivers.plant import flaws_of

_LIFT = np.array([0.0, 0.0, 9.81])
# About the tool's own axis the hand's mass has no inertia, and a firmer wrist that acts only once a
# tick would shake the last link.
_ROLL_SHARE = 0.1


class Grip(NamedTuple):
    """A mass on a damped spring."""

    mass: float  # [kg]
    stiffness: float  # [N/m]
    damping: float  # [N s/m]
    wrist: tuple[float, float] = 10.0, 0.15  # [N m/rad], [N m s/rad]


FIRM, USUAL, LOOSE = (
    Grip(1.0, 1000.0, 25.0, (20.0, 0.25)),
    Grip(0.5, 400.0, 12.0),
    Grip(0.3, 100.0, 4.0, (3, 0.06)),
)


@cache
def pair_of(leader: str, follower: str | None = None) -> Robot:
    """Of two robots' names or files. They stand far apart."""
    rate = min(load_robot(arm).settings.rate_hz for arm in (leader, follower or leader))
    with TemporaryDirectory() as folder:
        path = Path(folder, "robot.toml")
        path.write_text(
            'format = 1\nname = "pair"\n'
            f"rate_hz = {rate}\n"
            f"[groups.leader]\nrobot = {json.dumps(leader)}\nbase.position = [-2.0, 2.0, 1.0]\n"
            'buses.arm.device = "can0"\n'
            f"[groups.follower]\nrobot = {json.dumps(follower or leader)}\n"
            'buses.arm.device = "can1"\n'
        )
        return load_robot(path)


class Hand:
    """Holds a tool, and means it to be `way(seconds since it took hold)` (3,) [m] from there.

    `forces` has, for every tick, what it exerts on the handle [N], without its own weight.
    """

    def __init__(self, side: Side, grip: Grip) -> None:
        self.way: Callable[[float], Any] = lambda _: np.zeros(3)
        self.turn: Callable[[float], Any] = lambda _: np.zeros(3)
        self.forces: list[Array] = []
        self._side, self._grip, self._bare = side, grip, side.tool.payload
        self._start, self._began = side.true_pose(), side.trial.now()
        self._meant, self._velocity, self._pull = self._start.position, np.zeros(3), np.zeros(3)
        side.tool.payload = Payload(mass_kg=self._bare.mass_kg + grip.mass)
        side.trial.on_tick.append(self._act)
        self._act()

    def follow(self, way: Callable[[float], Any]) -> None:
        """From now on, and from where it now means the tool to be."""
        before, began = self._meant - self._start.position, self._side.trial.now() - self._began
        self.way = lambda seconds: before + way(seconds - began)

    def let_go(self) -> None:
        self._side.trial.on_tick.remove(self._act)
        self._side.tool.payload, self._side.tool.external_wrench = self._bare, np.zeros(6)

    def _act(self) -> None:
        side, grip, trial = self._side, self._grip, self._side.trial
        pose, seconds = side.true_pose(), trial.now() - self._began
        q, qd = trial.plant.link_q[side.joints], trial.plant.link_qd[side.joints]
        twist, meant = side.model.jacobian(q) @ qd, self._start.position + self.way(seconds)
        self.forces.append(self._pull - grip.mass * (twist[:3] - self._velocity) / trial.period)
        lag = (meant - self._meant) / trial.period - twist[:3]
        self._pull = grip.stiffness * (meant - pose.position) + grip.damping * lag
        self._meant, self._velocity = meant, twist[:3]
        turned = Pose.from_rotation_vector(rotation_vector=self.turn(seconds)) @ self._start
        twisted = (turned @ pose.inverse()).rotation_vector
        moment, axis = grip.wrist[0] * twisted - grip.wrist[1] * twist[3:], pose.rotation[:, 2]
        moment -= (1.0 - _ROLL_SHARE) * (moment @ axis) * axis
        side.tool.external_wrench = np.r_[self._pull + grip.mass * _LIFT, moment]


class Rig(Trial):
    """At home, with `delay` more periods between the loop and every drive."""

    def __init__(
        self,
        robot: Robot,
        plant: PlantName = "rough",
        driver: str = "emulated",
        delay: int = 0,
        **flaws: Any,
    ) -> None:
        super().__init__(
            robot,
            plant,
            driver,
            delay_periods=flaws_of(robot, plant).delay_periods + delay,
            **flaws,
        )
        self.leader, self.follower = Side(self, 0), Side(self, 1)
        self.at_home()
        if len(self.leader.joints) == len(self.follower.joints) == 6:  # a YAM's is near its radius
            self.move_joints(np.tile([0.0, 1.1, 1.0, -0.5, 0.0, 0.0], 2))

    def couple(self, feedback: float, **how: Any) -> "Rig":
        self.teleoperate(self.robot.groups[0].name, self.robot.groups[1].name, feedback, **how)
        self.sleep(0.5)
        return self

    def gaps(self) -> Array:
        """(n,) [rad] from the follower's true links to the leader's."""
        links = self.plant.link_q
        return links[self.leader.joints] - links[self.follower.joints]
