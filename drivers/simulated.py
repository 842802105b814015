"""What the `sim` and `mujoco` drivers share: a plant behind ideal drives, one tick away."""

from collections import deque
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from controlsvc.config.driven import driven_robot
from controlsvc.config.hardware import GripperSettings
from controlsvc.config.schema import Robot
from controlsvc.driver import (
    DriveCommand,
    Driver,
    DriverInfo,
    DriverOptions,
    Sample,
)
from controlsvc.pose import Array

from .inputs.simulated import simulated_inputs
from .plant import Flaws, Plant, flaws_of, make_plant
from .plant.base import APPLIED, DAMPING, TORQUE, Q
from .plant.flaws import flaw_per_joint
from .plant.gripping import MovingFingers
from .sensor.simulated import simulated_sensors

GRIPPER_SPEED = 0.1  # [m/s]
LONGEST_STALL_S = 2.0  # time beyond this is not simulated, so a laptop can wake from sleep
_MAX_STIFFNESS, _MAX_DAMPING = 500.0, 5.0  # as on common quasi-direct drives


class IdealGripper:
    """Fingers without mass, which start open. Set `object_width` [m] to put something in them."""

    def __init__(self, settings: GripperSettings | None) -> None:
        self.object_width = 0.0
        self.width = settings.max_width_m if settings else 0.0  # [m]
        self.force = 0.0  # [N]
        self._settings = settings

    def move(self, seconds: float, wanted: float, force: float) -> None:
        """Toward the width `wanted` [m], with at most `force` [N]."""
        gripper, self.force = self._settings, 0.0
        if gripper is None or not force > 0:
            return
        narrowest = max(gripper.min_width_m, min(self.object_width, self.width))
        goal, step = min(max(wanted, narrowest), gripper.max_width_m), GRIPPER_SPEED * seconds
        self.width = min(max(goal, self.width - step), self.width + step)
        if self.width == narrowest > wanted:
            self.force = min(force, gripper.max_force_n)


class _GripperInScene(IdealGripper):
    """The same drive, on fingers that the plant moves."""

    def __init__(self, settings: GripperSettings | None, fingers: MovingFingers) -> None:
        super().__init__(settings)
        self._fingers = fingers

    def ask(self, wanted: float, force: float) -> None:
        assert self._settings is not None
        self._fingers.seek(wanted, GRIPPER_SPEED, min(force, self._settings.max_force_n))

    def move(self, seconds: float, wanted: float, force: float) -> None:
        self.width, self.force = self._fingers.width, self._fingers.force


class Waiting(NamedTuple):
    """A command on its way to the drives."""

    due: float
    law: Array
    power: bool
    grips: list[list[float]]


class SimulatedDriver(Driver):
    """Advances `plant` by the time between reads. A command takes effect one period after `write`,
    and the flaws' `delay_periods` later.

    `flaws` takes the place of those that `options.plant` names. `grippers` has one for each of
    `robot.groups`, and `object_width` is the first's. `sensors` has the force sensors by name,
    and `inputs` the leaders and handles.
    """

    engine: ClassVar[Literal["sim", "mujoco"]]

    def __init__(self, robot: Robot, options: DriverOptions, *, flaws: Flaws | None = None) -> None:
        robot = driven_robot(robot)
        super().__init__(robot, options)
        flaws = flaws_of(robot, options.plant) if flaws is None else flaws
        count = len(robot.joints)
        self.plant: Plant = make_plant(self.engine, robot, flaws, options.scene)
        self.grippers = tuple(
            _GripperInScene(group.gripper, fingers)
            if (fingers := self.plant.grippers.get(index))
            else IdealGripper(group.gripper)
            for index, group in enumerate(robot.groups)
        )
        self._in_scene = [
            (i, each) for i, each in enumerate(self.grippers) if isinstance(each, _GripperInScene)
        ]
        self.sensors = simulated_sensors(robot, self.plant)
        self.inputs = simulated_inputs(robot)
        self._period = 1.0 / robot.settings.rate_hz
        self._time: float | None = None  # up to which the plant has moved
        self._delay_periods = flaws.delay_periods
        self._waiting: deque[Waiting] = deque()
        self._reported_power = False
        self._grips = [[0.0, 0.0]] * len(self.grippers)
        self._command: DriveCommand | None = None
        self._grippers_moved = True
        self._inputs = self.plant.table[TORQUE : DAMPING + 1]
        self._outputs = self.plant.table[Q : APPLIED + 1]
        self._steps = np.array(
            [flaw_per_joint(robot, flaws, name) for name in ("position_step", "velocity_step")]
        )
        self._quantised = bool(self._steps.any())
        self._steps[self._steps == 0] = 2.0**-60  # a power of two this small changes nothing
        self._counts = np.zeros((2, count))
        self._sample: Sample | None = None
        self._last_q = b""

    @property
    def object_width(self) -> float:
        return self.grippers[0].object_width

    @object_width.setter
    def object_width(self, width: float) -> None:
        self.grippers[0].object_width = width

    def open(self) -> DriverInfo:
        stiffness, damping = [], []
        for joint in self.robot.joints:
            has_gains = joint.hold_stiffness > 0 or joint.drive_damping > 0
            stiffness.append(has_gains * max(_MAX_STIFFNESS, joint.hold_stiffness))
            damping.append(has_gains * max(_MAX_DAMPING, joint.hold_damping, joint.drive_damping))
        self._time = None
        return DriverInfo(max_stiffness=tuple(stiffness), max_damping=tuple(damping))

    def read(self, now: float, sample: Sample) -> None:
        self._catch_up(now)
        powered = self.plant.powered
        if sample is not self._sample or self._reported_power != powered:
            self._sample, self._reported_power = sample, powered
            self._motion = sample.state[:2]
            sample.powered[:], self._grippers_moved = powered, True
        sample.state[...] = self._outputs
        self._last_q = self.plant.q.tobytes()
        if self._quantised:
            np.divide(self._motion, self._steps, self._counts)
            np.multiply(np.rint(self._counts, self._counts), self._steps, self._motion)
        for sensor in self.sensors.values():
            sensor.read(now, sample)
        for device in self.inputs.values():
            device.read(now, sample)
        if self._grippers_moved:
            self._grippers_moved = False
            rows = sample.grippers
            for i, gripper in enumerate(self.grippers):
                rows[i, 0], rows[i, 1] = gripper.width, gripper.force

    def was_placed(self) -> bool:
        """Whether the plant's `q` was set from outside since the last read."""
        return self.plant.q.tobytes() != self._last_q

    def write(self, now: float, command: DriveCommand) -> None:
        if len(self._waiting) > self._delay_periods:
            self._catch_up(now)
        if len(self._waiting) > self._delay_periods:
            self._take_waiting()
        if command is not self._command:
            self._command, self._commanded_grips = command, command.grippers[: len(self.grippers)]
            self._commanded_power = command.power.data
        due = now + (1 + self._delay_periods) * self._period
        power, grips = bool(self._commanded_power[0]), self._commanded_grips.tolist()
        self._waiting.append(Waiting(due, command.law.copy(), power, grips))

    def close(self) -> None:
        """There is nothing to let go of."""

    def _catch_up(self, now: float) -> None:
        # A tick that comes about on time is the moment itself; only a stall splits the step.
        waiting = self._waiting
        while waiting and now > waiting[0].due + self._period / 2:
            self._advance_to(waiting[0].due)
            self._take_waiting()
        self._advance_to(now)
        if waiting and now > waiting[0].due - self._period / 2:
            self._take_waiting()

    def _take_waiting(self) -> None:
        _, self._inputs[...], power, self._grips = self._waiting.popleft()
        if power != self.plant.powered:
            self.plant.powered = power

    def _advance_to(self, now: float) -> None:
        if self._time is None:
            self._time = now
        elif now > self._time:
            elapsed, self._time = min(now - self._time, LONGEST_STALL_S), now
            for index, solid in self._in_scene:
                width, force = self._grips[index]
                solid.ask(width, force if self.plant.powered else 0.0)
            self.plant.advance(elapsed)
            for gripper, (width, force) in zip(self.grippers, self._grips):  # noqa: B905
                if force or gripper.force or self._in_scene:
                    gripper.move(elapsed, width, force if self.plant.powered else 0.0)
                    self._grippers_moved = True
