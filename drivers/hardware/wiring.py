"""From a robot file to drives on buses, with every check that needs no hardware."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from controlsvc.config.checking import Problem, check_table, file_error
from controlsvc.config.driven import driven_robot
from controlsvc.config.hardware import BusSettings, DriveSettings
from controlsvc.config.schema import Robot
from controlsvc.config.table import MAX_BUSES
from controlsvc.errors import DriverError, InvalidInput, shown
from controlsvc.text import choices
from controlsvc.transmission import Transmission

from ..bus.wire import MAKERS_ADAPTERS, cycle_time, medium_of
from ..family import Chain, Drive, Family
from ..family.registry import find_family
from ..inputs import handle
from .devices import INTERFACES, buses_in_use
from .inputs import handles_by_bus, leader_buses
from .places import bus_place, dotted, gripper_name, gripper_place, joint_place, transmission_key

MOST_LOAD = 0.7  # of a bus: the rest is for retries and for what drives send unasked

_MAX_STEP = 0.03  # [rad] of a joint between two readings, beyond what its speed explains
_MAX_SHAFT_STEP = math.pi / 2  # so that a whole turn stands out behind any gear
_FALL_SPEED, _SLIDE_FALL_SPEED = 15.0, 3.0  # [rad/s], [m/s] that a joint keeps up at the most
_GRIPPER_SPEED = 30.0  # [rad/s]
_MEDIA = {"can": "classic CAN", "canfd": "CAN FD", "serial": 'a serial line (interface "serial")'}


class Budget(NamedTuple):
    """How full a bus is."""

    cycle_s: float
    load: float  # at the robot's rate, from 0 to 1
    max_rate_hz: int


class Wiring:
    """A robot's drives, their chains by bus name, and its transmission. Opens nothing.

    Raises RobotFileError. `devices` replaces devices by bus name, as `--bus` does.
    `grippers` holds the drives of those that have one, by their group's index. `handles` are by
    the name of their bus, and `leaders` has each leader's line by its own name.
    """

    def __init__(self, robot: Robot, devices: Mapping[str, str] | None = None) -> None:
        if robot.simulation_only:
            raise DriverError(
                "A bare URDF says nothing of drives, so it can only be simulated. Write a robot "
                "file for it with `controlsvc init`.",
                code="simulation_only",
            )
        self.robot = robot = driven_robot(robot)
        self.period = 1 / robot.settings.rate_hz
        self.joints = [
            self._drive(joint.name, f"{dotted(joint_place(robot, joint.name))}.drive", joint.drive)
            for joint in robot.joints
        ]
        self.grippers: dict[int, Drive[Any]] = {}
        for index, group in enumerate(robot.groups):
            if group.gripper is not None and group.gripper.drive is not None:
                key = f"{dotted(gripper_place(group))}.drive"
                self.grippers[index] = self._drive(gripper_name(group), key, group.gripper.drive)
                self.grippers[index].gripper = True
        self.drives = [*self.joints, *self.grippers.values()]
        self.transmission = self._transmission()

        buses = buses_in_use(robot, devices or {})
        if len(buses) > MAX_BUSES:
            raise self._error("buses", buses, f"Use at most {MAX_BUSES} buses.")
        self.chains = {name: self._chain(name, bus) for name, bus in buses.items()}
        self.handles = handles_by_bus(robot, self.chains)
        self.leaders = leader_buses(robot, devices or {}, self.chains)
        speeds = np.where(robot.per_joint("prismatic"), _SLIDE_FALL_SPEED, _FALL_SPEED)
        for index, motor in enumerate(robot.wheels):
            self.joints[index].rolls = motor.name.endswith("_rolling")
            speeds[index] = max(speeds[index], motor.max_velocity)
        for drive, ratios in zip(self.joints, np.abs(self.transmission.ratios), strict=True):
            drive.max_step = min(_MAX_STEP * float(ratios.sum()), _MAX_SHAFT_STEP)
            drive.max_speed = float(ratios @ speeds)
        for drive in self.grippers.values():
            ratio = drive.settings.gear_ratio
            drive.max_step = min(_MAX_STEP * ratio, _MAX_SHAFT_STEP)
            drive.max_speed = _GRIPPER_SPEED * ratio

    def family(self, bus: str) -> Family:
        return find_family(self.chains[bus].drives[0].settings.family)

    def budget(self, bus: str) -> Budget:
        chain = self.chains[bus]
        cycle = cycle_time(chain.bus, chain.traffic())
        if bus in self.handles:
            cycle += cycle_time(chain.bus, handle.TRAFFIC)
        # The replies must be back by the next tick, however slow the adapter.
        shortest = max(cycle / MOST_LOAD, cycle + 2 * chain.bus.latency_s)
        return Budget(cycle, cycle / self.period, math.floor(1 / shortest))

    def check_budgets(self) -> None:
        for bus in self.chains:
            budget = self.budget(bus)
            if self.robot.settings.rate_hz > budget.max_rate_hz:
                raise DriverError(
                    f"A tick takes {budget.cycle_s * 1e3:.2f} ms on bus {shown(bus)}, which is "
                    f"{budget.load:.0%} of it at {self.robot.settings.rate_hz:g} Hz. Set rate_hz "
                    f"to {budget.max_rate_hz} or less, or spread the drives over more buses.",
                    code="bus_overloaded",
                )

    def _error(self, key: str, value: Any, remedy: str) -> Exception:
        return file_error(self.robot.source, Problem(key, value, remedy))

    def _drive(self, name: str, key: str, settings: DriveSettings | None) -> Drive[Any]:
        if settings is None:
            raise self._error(
                key, None, "Real and emulated drives need this table, with bus, family and id."
            )
        buses = self.robot.settings.buses
        if settings.bus not in buses:
            offer = choices(settings.bus, buses) if buses else "Add a [buses.NAME] table."
            raise self._error(f"{key}.bus", settings.bus, f"There is no such bus. {offer}")
        try:
            chain = find_family(settings.family).chain
        except DriverError as error:
            raise self._error(f"{key}.family", settings.family, error.message) from None
        if settings.id not in chain.ids:
            remedy = f"Give an id from {chain.ids[0]} to {chain.ids[-1]}."
            raise self._error(f"{key}.id", settings.id, remedy)
        options = check_table(self.robot.source, f"{key}.options", settings.options, chain.options)
        drive = Drive(name, key, settings, options)
        drive.bus_key = dotted(bus_place(self.robot, settings.bus))
        if cutoff := buses[settings.bus].velocity_filter_hz:
            drive.blend = 1 - math.exp(-math.tau * cutoff * self.period)
        return drive

    def _chain(self, name: str, bus: BusSettings) -> Chain[Any]:
        key = dotted(bus_place(self.robot, name))
        drives = [drive for drive in self.drives if drive.settings.bus == name]
        family = drives[0].settings.family
        for index, drive in enumerate(drives):
            if drive.settings.family != family:
                remedy = (
                    f"{drives[0].name} is a {family} drive on the same bus. Give each family its "
                    "own bus: one's frames can be commands to another."
                )
                raise self._error(f"{drive.key}.family", drive.settings.family, remedy)
            for other in drives[:index]:
                if other.id == drive.id:
                    remedy = f"{other.name} has this id too. Give each drive on a bus its own."
                    raise self._error(f"{drive.key}.id", drive.id, remedy)
        if bus.interface not in INTERFACES:
            remedy = f"There is no such interface. {choices(bus.interface, INTERFACES)}"
            raise self._error(f"{key}.interface", bus.interface, remedy)
        if bus.data_bitrate and bus.interface in ("serial", *MAKERS_ADAPTERS):
            remedy = f"Remove it: the interface {bus.interface} has no CAN FD."
            raise self._error(f"{key}.data_bitrate", bus.data_bitrate, remedy)
        if bus.interface == "robstride_usb" and family != "robstride":
            remedy = f"Use another adapter for {family} drives: this one is for RobStride's frames."
            raise self._error(f"{key}.interface", bus.interface, remedy)
        if bus.timeout_s < 4 * self.period:
            remedy = f"Give at least four ticks, {4 * self.period:g} s."
            raise self._error(f"{key}.timeout_s", bus.timeout_s, remedy)
        chain = find_family(family).chain
        if medium_of(bus) not in chain.media:
            needed = " or ".join(_MEDIA[medium] for medium in chain.media)
            remedy = f"{family} drives need {needed}. A bus is CAN FD if it has a data_bitrate."
            raise self._error(key, {}, remedy)
        try:
            return chain(bus, drives, self.period)
        except ValueError as error:
            raise self._error(key, {}, str(error)) from None

    def _transmission(self) -> Transmission:
        names = self.robot.joint_names
        coupling = np.eye(len(names))
        coupled: set[str] = set()
        for number, table in enumerate(self.robot.settings.transmissions):
            key = transmission_key(self.robot, number)
            for name in table.joints:
                if name not in names:
                    remedy = f"There is no joint {shown(name)}. {choices(name, names)}"
                    raise self._error(f"{key}.joints", table.joints, remedy)
                if name in coupled:
                    remedy = f"{name} is named twice. Put coupled joints in one transmission."
                    raise self._error(f"{key}.joints", table.joints, remedy)
                coupled.add(name)
            try:
                Transmission(table.matrix)
            except InvalidInput as error:
                raise self._error(f"{key}.matrix", table.matrix, error.message) from None
            rows = [names.index(name) for name in table.joints]
            coupling[np.ix_(rows, rows)] = table.matrix
        drives = [drive.settings for drive in self.joints]
        return Transmission(
            np.diag([drive.sign * drive.gear_ratio for drive in drives]) @ coupling,
            [drive.offset for drive in drives],
            [drive.torque_scale for drive in drives],
        )
