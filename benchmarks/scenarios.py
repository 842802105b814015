"""Trials in lockstep that the benchmarks report and the tests assert on."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from controlsvc import Model, Pose
from controlsvc.config.parts import of_group
from controlsvc.config.simulation import PlantName
from controlsvc.driver import Driver, DriverOptions
from controlsvc.figure_eight import FigureEight, TrackingError
from controlsvc.pose import Array
from controlsvc.robot import Robot, build_model, load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.emulated import EmulatedDriver
from controlsvc_drivers.mujoco import MujocoDriver
from controlsvc_drivers.plant import Surface, flaws_of
from controlsvc_drivers.sim import SimDriver

shipped = cache(load_robot)


def altered(robot: Robot | str, **tables: Any) -> Robot:
    """`robot` with other settings: a dict changes keys of that table, and `joints` every joint."""
    robot = shipped(robot) if isinstance(robot, str) else robot
    each = tables.pop("joints", {})
    changes = {
        name: replace(getattr(robot.settings, name), **value) if isinstance(value, dict) else value
        for name, value in tables.items()
    }
    joints = tuple(replace(joint, **each) for joint in robot.joints)
    return replace(robot, settings=replace(robot.settings, **changes), joints=joints)


def with_gears(robot: Robot, share: float = 0.85, **figures: float) -> Robot:
    """`robot` with that `share` of the geared plant's play and stiffness declared."""
    true = flaws_of(robot, "geared")
    joints = tuple(
        replace(joint, backlash=share * play, gear_stiffness=share * stiffness, **figures)
        for joint, play, stiffness in zip(
            robot.joints, true.backlash, true.gear_stiffness, strict=True
        )
    )
    return replace(robot, joints=joints)


class Trial(Lockstep):
    """A lockstep arm on MuJoCo, unless `driver` is "sim", that can be asked for the truth."""

    def __init__(
        self,
        robot: Robot | str = "panda",
        plant: PlantName = "exact",
        driver: str = "mujoco",
        **flaws: Any,
    ) -> None:
        robot = altered(robot)
        arguments = robot, DriverOptions(lockstep=True)
        chosen = replace(flaws_of(robot, plant), **flaws)
        made: Driver
        if driver == "emulated":
            made = EmulatedDriver(*arguments, engine="mujoco", flaws=chosen)
        else:
            made = (SimDriver if driver == "sim" else MujocoDriver)(*arguments, flaws=chosen)
        super().__init__(robot, made)
        self.model: Model = build_model(robot)

    def at_home(self) -> "Trial":
        self.enable()
        self.move_joints(self.robot.per_joint("home"), speed=1.5)
        self.sleep(0.3)
        return self

    def true_pose(self) -> Pose:
        return self.model.pose(self.plant.q + self.plant.play)

    def true_twist(self) -> Array:
        return self.model.jacobian(self.plant.link_q) @ self.plant.link_qd

    def watch(self, measure: Callable[[], Any], every: int = 1) -> list[Any]:
        """A list that grows by `measure()` after every so many ticks from now on."""
        values: list[Any] = []
        ticks = self.controller.record["tick"]
        self.on_tick.append(lambda: ticks[0] % every or values.append(measure()))
        return values

    def stream(self, seconds: float, send: Callable[[], object], rate_hz: float = 100.0) -> None:
        """Call `send` at `rate_hz`, as nearly as the ticks allow."""
        began = self.now()
        for sent in range(1, round(seconds * rate_hz) + 1):
            send()
            self.step(round((began + sent / rate_hz - self.now()) / self.period))


class Side:
    """One group of a trial, with an arm's commands; or all of a trial that has no groups."""

    def __init__(self, trial: Trial, index: int = 0) -> None:
        self.trial, self.index, self._group = trial, index, trial.robot.groups[index]
        self.robot, self.joints = trial.robot.alone(self._group), list(self._group.joints)
        self.model: Model = build_model(self.robot)
        self.tool, self.prefix = trial.plant.tools[index], of_group(self._group, "")
        self._arm = trial.group(self._group.name) if self._group.name else trial

    def __getattr__(self, name: str) -> Any:
        return getattr(self._arm if hasattr(self._arm, name) else self.trial, name)

    @property
    def q(self) -> Array:
        return self.trial.plant.q[self.joints]

    def true_pose(self) -> Pose:
        return self.model.pose(self.q + self.trial.plant.play[self.joints])


def sides(trial: Trial) -> list[Side]:
    return [Side(trial, index) for index in range(len(trial.robot.groups))]


def shifted(pose: Pose, by: Any = (0, 0, 0), turn: Any = (0, 0, 0)) -> Pose:
    """`pose` moved and turned along the base axes."""
    turned = Pose.from_rotation_vector(rotation_vector=turn) @ pose
    return Pose(position=pose.position + by, quat_xyzw=turned.quat_xyzw)


def figure_eight(arm: Trial, rate_hz: float = 250.0, parts: int = 4) -> TrackingError:
    """The error over one lap at full speed. `parts` of pose, twist, acceleration, time are sent."""
    scale = arm.robot.settings.control.demo_scale
    path = FigureEight(arm.state().reference_pose, arm.now(), scale, duration=5.0)
    states = arm.watch(arm.state, every=max(round(0.004 / arm.period), 1))
    rate_hz = min(rate_hz, 1.0 / arm.period)
    arm.stream(5.0, lambda: arm.servo(*path.at(arm.now())[:parts]), rate_hz)
    arm.on_tick.pop()
    return path.error(states, arm.robot.settings.control.axes)


class Settling(NamedTuple):
    error_m: float  # the largest in the last second
    travel_m: float  # in that second: an arm that hunts keeps moving


def steps(arm: Trial) -> Settling:
    """The worst of 5 cm steps forward, sideways, up and back, each given 2.5 s."""
    start, errors, travels = arm.state().reference_pose, [], []
    for offset in (*(0.05 * np.eye(3)), np.zeros(3)):
        goal = shifted(start, offset)
        arm.stream(1.5, lambda goal=goal: arm.servo(goal), 20.0)
        path = arm.watch(lambda: arm.true_pose().position, every=round(0.02 / arm.period))
        arm.stream(1.0, lambda goal=goal: arm.servo(goal), 20.0)
        arm.on_tick.pop()
        errors.append(np.linalg.norm(path - goal.position, axis=1).max())
        travels.append(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
    return Settling(float(max(errors)), float(max(travels)))


class WallPush(NamedTuple):
    force_n: float  # the largest from 2 s on
    speed_m_s: float  # the largest once the wall is gone


def push_into_wall(arm: Trial, normal: Any, seconds: float = 30.0) -> WallPush:
    """Hold a target 5 cm inside a stiff wall that is 1 cm away, then take the wall away."""
    start, normal = arm.state().reference_pose, np.array(normal, dtype=float)
    arm.plant.surfaces = [Surface(point=tuple(start.position - 0.01 * normal), normal=(*normal,))]
    goal = shifted(start, -0.06 * normal)
    arm.stream(2.0, lambda: arm.servo(goal), 10.0)
    forces = arm.watch(lambda: np.linalg.norm(arm.plant.contact_force), every=5)
    arm.stream(seconds - 2.0, lambda: arm.servo(goal), 10.0)
    arm.on_tick.pop()
    arm.plant.surfaces = []
    speeds = arm.watch(lambda: np.linalg.norm(arm.true_twist()[:3]))
    arm.stream(1.0, lambda: arm.servo(goal), 10.0)
    arm.on_tick.pop()
    return WallPush(float(max(forces)), float(max(speeds)))


class Wipe(NamedTuple):
    force_error_n: float  # the largest while sliding
    path_error_m: float


def press_and_slide(arm: Trial, friction: float = 0.3) -> Wipe:
    """Press down with 10 N and slide 10 cm, on a table that is 5 mm lower than expected."""
    start = arm.state().reference_pose
    arm.plant.surfaces = [Surface(point=tuple(start.position - (0, 0, 0.005)), friction=friction)]
    push = {"wrench": (0, 0, -10, 0, 0, 0), "force_axes": ("z",)}
    arm.stream(2.0, lambda: arm.servo(start, **push))  # it nears the table at about 1 cm/s
    began = arm.now()

    def slid() -> tuple[Pose, Array]:
        phase = np.pi * min((arm.now() - began) / 2.0, 1.0)
        twist = np.array((0, 0.025 * np.pi * np.sin(phase), 0, 0, 0, 0))
        return shifted(start, (0, 0.05 * (1 - np.cos(phase)), 0)), twist

    def errors() -> tuple[float, float]:
        off = arm.true_pose().position - slid()[0].position
        return abs(arm.plant.contact_force[2] - 10.0), float(np.hypot(*off[:2]))

    seen = arm.watch(errors, every=2)
    arm.stream(2.0, lambda: arm.servo(*slid(), time=arm.now(), **push))
    arm.on_tick.pop()
    return Wipe(*np.max(seen, axis=0).tolist())


def lose_replies(arm: Trial) -> float:
    """[m] that the tool strays, from 0.2 m/s, in 5 s in which the drives hear but are not heard."""
    arm.stream(0.2, lambda: arm.servo_twist((0, 0.14, -0.14, 0, 0, 0)))
    start = arm.true_pose()
    for name in arm.robot.joint_names:
        arm.driver.faults.drop(name, np.inf)
    strayed = arm.watch(lambda: arm.true_pose().distance_to(start), every=5)
    arm.sleep(5.0)
    return float(max(strayed))


def lower(arm: Trial) -> float:
    """The tool's top speed [m/s] from a shutdown until a second after the drives are off."""
    speeds = arm.watch(lambda: np.linalg.norm(arm.true_twist()[:3]), every=2)
    arm.shut_down()
    deadline = arm.now() + 35.0
    while not arm.finished and arm.now() < deadline:
        arm.sleep(0.1)
    arm.sleep(1.0)
    return float(max(speeds))
