"""A whole emulated robot: buses, drives, and the plant that they move."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from controlsvc.config.schema import Robot

from ..family import Drive, EmulatedDrive, Shaft
from ..hardware.sensors import family_of
from ..hardware.wiring import Wiring
from ..inputs.gello_emulator import EmulatedGello
from ..inputs.handle_emulator import EmulatedHandle
from ..inputs.simulated import simulated_inputs
from ..plant import Flaws, make_plant
from ..plant.base import APPLIED, DAMPING, TORQUE, Q
from ..sensor.simulated import simulated_sensors
from .bus import EmulatedBus
from .fingers import Fingers, make_fingers
from .sensors import SensorBox

_TIMER_PERIOD = 0.001  # of the drives' timeouts
_SAME_TIME = 1e-9  # [s]
_LIMP = (0.0, 0.0, 0.0, 0.0, 0.0)

Lie: TypeAlias = Callable[[float, float], tuple[float, float]]
"""From a shaft's true position and velocity to those that its drive reports."""


class Rig:
    """The arm that `robot` describes, unpowered. It reads no clock: `advance` moves its time.

    `grippers` has the fingers of each group by its name, and `fingers` those of the first. The
    flaws' `delay_periods` pass between a joint's drive taking a command and acting on it.
    `inputs` has the true state of leaders and handles. A leader's line is among `buses`, under its
    name; its servos are among `drives`, as in `gello_3`, and so are handles.
    """

    def __init__(
        self,
        robot: Robot,
        engine: Literal["sim", "mujoco"],
        flaws: Flaws,
        devices: dict[str, str] | None = None,
        scene: str | None = None,
    ) -> None:
        wiring = Wiring(robot, devices)
        robot, self.now = wiring.robot, 0.0
        self.plant = make_plant(engine, robot, flaws, scene)
        self.plant.q[:] = robot.per_joint("rest")
        self.drives: dict[str, EmulatedDrive[Any]] = {}  # by joint's or gripper's name
        self.buses: dict[str, EmulatedBus] = {}
        self.unpowered: set[EmulatedDrive[Any]] = set()
        self.lies: dict[Shaft, Lie] = {}
        self.inputs = simulated_inputs(robot)
        emulated: dict[Drive[Any], EmulatedDrive[Any]] = {}
        for name, chain in wiring.chains.items():
            family = wiring.family(name)
            drives = {
                drive: family.emulated_drive(drive.id, drive.options, chain.bus, Shaft())
                for drive in chain.drives
            }
            self.buses[name] = EmulatedBus(chain.bus, family.emulated_chain([*drives.values()]))
            emulated |= drives
        self.drives |= {drive.name: emulator for drive, emulator in emulated.items()}
        self._plug_in_inputs(wiring)
        self.grippers: dict[str, Fingers] = {
            group.name: make_fingers(
                group.gripper,
                emulated[wiring.grippers[index]].shaft,
                self.plant.grippers.get(index),
            )
            for index, group in enumerate(robot.groups)
            if group.gripper is not None and index in wiring.grippers
        }
        self.fingers = self.grippers.get(robot.groups[0].name)
        self.sensors = {
            name: SensorBox(family_of(robot, name), gauge)
            for name, gauge in simulated_sensors(robot, self.plant).items()
        }
        self._shafts = [emulated[drive].shaft for drive in wiring.joints]
        self._transmission = wiring.transmission
        self._inputs = self.plant.table[TORQUE : DAMPING + 1]
        self._outputs = self.plant.table[Q : APPLIED + 1]
        self._brakes = robot.settings.brakes
        self._applied: list[Any] = []
        self._caps: list[float] = []
        self._delay = flaws.delay_periods / robot.settings.rate_hz
        self._delayed: deque[tuple[float, list[Any], list[float]]] = deque()  # when, laws, caps
        self._asked = self._in_force = self._commands()
        self._timers_at = 0.0
        self._read_shafts()
        for drive in self.drives.values():
            drive.boot(self.now)

    def advance(self, until: float) -> None:
        """Run the buses, the drives and the arm up to the time `until`."""
        while True:
            bus = min(self.buses.values(), key=lambda bus: bus.next_request)
            if bus.next_request > until and self.now >= until:
                return
            self._move_to(min(bus.next_request, self._timers_at + 2 * _TIMER_PERIOD, until))
            if bus.next_request <= self.now:
                bus.deliver()
            if self.now >= self._timers_at + _TIMER_PERIOD:
                self._run_timers()

    def _plug_in_inputs(self, wiring: Wiring) -> None:
        for name, handle in wiring.handles.items():
            bus = self.buses[name]
            emulator = EmulatedHandle(handle.settings, bus.settings, self.inputs[handle.name])
            self.drives[handle.name], bus.chain.drives = emulator, [*bus.chain.drives, emulator]
        for name, line in wiring.leaders.items():
            gello = EmulatedGello(wiring.robot.settings.leaders[name], line, self.inputs[name])
            self.buses[name] = EmulatedBus(line, gello)
            self.drives |= {f"{name}_{servo.id}": servo for servo in gello.drives}

    def _run_timers(self) -> None:
        for fingers in self.grippers.values():
            fingers.advance(self.now - self._timers_at)
        self._timers_at = self.now
        for box in self.sensors.values():
            box.tick(self.now)
        for bus in self.buses.values():
            bus.tick(self.now, [d for d in bus.chain.drives if d not in self.unpowered])

    def _move_to(self, time: float) -> None:
        if time <= self.now:
            return
        commands, delayed = self._commands(), self._delayed
        if not self._delay:
            self._in_force = commands
        elif commands != self._asked:
            self._asked = commands
            delayed.append((self.now + self._delay, *commands))
        while delayed and delayed[0][0] < time - _SAME_TIME:
            due, laws, caps = delayed.popleft()
            if due > self.now + _SAME_TIME:
                self._move_plant(due)
            self._in_force = laws, caps
        self._move_plant(time)
        self._read_shafts()

    def _commands(self) -> tuple[list[Any], list[float]]:
        """The law and the torque cap of each joint's drive."""
        shafts = self._shafts
        return [shaft.law for shaft in shafts], [min(shaft.max_torque, 1e9) for shaft in shafts]

    def _move_plant(self, time: float) -> None:
        self._apply_laws(*self._in_force)
        # In a step that only rounding has left, a rigid surface would exert any force at all.
        if (seconds := time - self.now) > _SAME_TIME:
            self.plant.advance(seconds)
            for box in self.sensors.values():
                box.gauge.bear(seconds)
        self.now = time

    def _apply_laws(self, laws: list[Any], caps: list[float]) -> None:
        plant, transmission = self.plant, self._transmission
        if laws == self._applied and caps == self._caps and not transmission.coupled:
            return
        self._applied = laws
        law = transmission.joint_law(np.array([law or _LIMP for law in laws]).T, plant.q, plant.qd)
        self._inputs[...] = law
        # Without brakes, a drive that is on and exerts nothing leaves a resting arm at rest.
        if len(plant.tools) > 1:
            plant.power_joints(laws if self._brakes else [law and any(law) for law in laws])
        else:  # the same, sooner
            plant.powered = all(laws) if self._brakes else any(any(law or ()) for law in laws)
        if caps != self._caps:
            self._caps = caps
            plant.torque_cap[:] = np.abs(transmission.ratios.T) @ (transmission.torque_scale * caps)

    def _read_shafts(self) -> None:
        state = self._transmission.drive_state(self._outputs)
        for shaft, values in zip(self._shafts, state.T.tolist(), strict=True):
            shaft.position, shaft.velocity, shaft.torque = values
        for shaft in self._shafts if self.lies else ():
            if lie := self.lies.get(shaft):
                shaft.position, shaft.velocity = lie(shaft.position, shaft.velocity)
