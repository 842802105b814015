"""The `hardware` driver."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from controlsvc.config.driven import driven_robot
from controlsvc.config.schema import Robot
from controlsvc.driver import DriveCommand, Driver, DriverInfo, DriverOptions, Sample
from controlsvc.errors import DriverError

from ..bus.host import Host
from ..family import Chain, Drive, Steps
from ..family.drive import HEAT_RESERVE
from ..inputs.gello import Gello
from .devices import by_bus_name
from .gripper import Gripper
from .homing import Homing
from .places import dotted, joint_place
from .sensors import SensorSession
from .session import BusSession, refuse_if_shared, run_on_all
from .switch import Switch
from .troubles import CODES_A_BUS, SILENT_AFTER, TROUBLE_NAMES, Trouble
from .wheels import check_wheels
from .wiring import Wiring

_NO_TORQUE = (0.0, 0.0, 0.0, 0.0, 0.0)


class HardwareDriver(Driver):
    """`write` sends to every drive and returns; the next `read` collects what they answered."""

    def __init__(self, robot: Robot, options: DriverOptions, host: Host | None = None) -> None:
        super().__init__(driven_robot(robot), options)
        self._host = host or Host()
        self._wire_up()

    def _wire_up(self) -> None:
        robot = self.robot
        self.wiring = wiring = Wiring(robot, self.options.devices)
        handles = {} if self.options.uncalibrated else wiring.handles
        self._sessions = [
            BusSession(name, chain, self._host, handles.get(name))
            for name, chain in wiring.chains.items()
        ]
        self._handles = [(each.handle, each.link) for each in self._sessions if each.handle]
        self._leaders: list[Gello] = []
        self._sensors: list[SensorSession] = []
        self._homing = Homing(wiring)
        # By the index of their group, which is their row in samples and commands.
        self._grippers = {i: Gripper(robot.groups[i], d) for i, d in wiring.grippers.items()}
        self._switches = [self._switch(drive) for drive in wiring.drives]
        self._state = np.zeros((3, len(wiring.joints)))  # on the drives' side
        self._q = self._qd = np.zeros(len(wiring.joints))
        self._views: tuple[Any, ...] = ()
        self._origin = 0.0  # of the loop's clock, on the host's
        self._power = False
        self._recoveries: int | None = None
        self._unsettled = True  # some drive is not simply on or simply off

    def open(self) -> DriverInfo:
        sensors = self._unopened_sensors()
        with self._connected():
            self._sensors = sensors
            for sensor in sensors:  # first, or the drives' readings would be old by the end
                sensor.open()
            self._open_inputs()
            run_on_all(self._sessions, self._host, _check)
            self.wiring.check_budgets()
            self._check_torque_ranges()
            check_wheels(self.wiring)
            self._place()
        for session in self._sessions:
            session.sent = session.received = session.stray = 0
            session.chain.lost = session.link.errors = 0
        return self._info()

    def configure(self) -> dict[str, list[str]]:
        """In place of `open`: store in the drives what its checks demand. Returns the changes."""
        with self._connected():
            changes = run_on_all(self._sessions, self._host, _configure)
            named = {drive.name: changes[drive] for drive in self.wiring.drives}
            named |= {handle.name: handle.configure(link) for handle, link in self._handles}
        self.close()
        return {name: lines for name, lines in named.items() if lines}

    def read(self, now: float, sample: Sample) -> None:
        if not self._views:
            self._origin = self._host.clock() - now
            self._q, self._qd = sample.q, sample.qd
            # An item of a memoryview is set in a third of the time that an array's takes.
            arrays = [*self._state, sample.age, sample.temperature, sample.unanswered]
            arrays += [sample.grippers, *sample.bus_counters]
            self._views = tuple(array.data for array in arrays)
        now += self._origin
        position, velocity, torque, age, temperature, unanswered, grips, *counters = self._views
        unsettled = self._unsettled
        for session, row in zip(self._sessions, counters, strict=False):
            session.collect()
            link = session.link
            row[0], row[1], row[2] = session.sent, session.received, session.chain.lost
            row[3], row[4] = session.stray, link.errors
            if link.gone or link.bus_off or session.intruded:
                unsettled = True
        for index, drive in enumerate(self.wiring.joints):
            position[index] = drive.position
            velocity[index] = drive.velocity
            torque[index] = drive.torque
            age[index] = now - drive.measured_at if now > drive.measured_at else 0.0
            temperature[index] = drive.temperature
            unanswered[index] = drive.unanswered
            if drive.commanded != drive.powered or drive.error or drive.jumped or drive.misread:
                unsettled = True
        transmission = self.wiring.transmission
        sample.state[:] = transmission.joint_state(self._state)
        if transmission.coupled:  # a joint's reading is as poor as the worst of its drives'
            read_by = transmission.inverse != 0
            sample.age[:] = (read_by * sample.age).max(axis=1)
            sample.unanswered[:] = (read_by * sample.unanswered).max(axis=1)
        for group, gripper in self._grippers.items():
            grips[group, 0], grips[group, 1] = gripper.state()
            drive = gripper.drive
            if drive.commanded != drive.powered or drive.error or drive.unanswered or drive.jumped:
                unsettled = True
        for number, sensor in enumerate(self._sensors):
            sensor.read(now, sample, number)
        for handle, _ in self._handles:
            handle.read(now, sample)
        for leader in self._leaders:
            leader.read(now, sample)
        self._unsettled = unsettled
        if unsettled:
            self._report_health(sample)

    def write(self, now: float, command: DriveCommand) -> None:
        now += self._origin
        for session in self._sessions:
            session.chain.begin_tick(now)
        power = command.power.item() and not self.options.uncalibrated
        recoveries = command.recoveries.item()
        switching = self._unsettled or power != self._power or recoveries != self._recoveries
        if switching:
            self._advance_switches(power, recoveries)

        laws = self.wiring.transmission.drive_law(command.law, self._q, self._qd).T.tolist()
        for drive, law in zip(self.wiring.joints, laws, strict=True):
            if drive.commanded:
                law[1] -= drive.shift
                if drive.misread:
                    law = drive.law_while_misread(law)
                drive.law = law if math.isfinite(sum(law)) else _NO_TORQUE
            else:
                drive.law = None
        grips = command.grippers
        for group, gripper in self._grippers.items():
            drive = gripper.drive
            width, force = grips.item(group, 0), grips.item(group, 1)
            drive.law = gripper.law(now, width, force) if drive.commanded else None

        for session in self._sessions:
            session.transmit()
        if switching:
            for drive in self.wiring.drives:
                drive.busy = False

    def close(self) -> None:
        try:
            self._restore_timeouts()
        finally:
            for drive in self.wiring.drives:
                drive.own_timeout = None
            for session in self._sessions:
                session.link.close()
            for sensor in self._sensors:
                sensor.close()
            for leader in self._leaders:
                leader.close()

    def _restore_timeouts(self) -> None:
        """Other software would be cut off by ours. An arm that is left on keeps them."""
        if any(drive.commanded for drive in self.wiring.drives):
            return
        sessions = [
            session
            for session in self._sessions
            if any(drive.own_timeout is not None for drive in session.chain.drives)
            and not session.trouble
        ]
        for session in sessions:
            session.collect()  # so that no old reply passes for the present
            for drive in session.chain.drives:
                drive.law = None
        with suppress(DriverError):  # a drive that does not answer keeps ours, the safe side
            run_on_all(sessions, self._host, _restore_timeout)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        self.close()
        self._wire_up()  # nothing of an earlier opening may be believed
        self.wiring.check_budgets()
        try:
            for session in self._sessions:
                session.open()
            refuse_if_shared(self._sessions, self._host)
            yield
        except BaseException:
            self.close()
            raise

    def _unopened_sensors(self) -> list[SensorSession]:
        robot, devices = self.robot, by_bus_name(self.robot, self.options.devices)
        names = () if self.options.uncalibrated else robot.settings.sensors
        return [SensorSession(robot, name, devices, self._host) for name in names]

    def _open_inputs(self) -> None:
        for handle, link in self._handles:
            handle.check(link)
        buses = {} if self.options.uncalibrated else self.wiring.leaders
        self._leaders = [Gello(self.robot, name, bus, self._host) for name, bus in buses.items()]
        for leader in self._leaders:
            leader.open()

    def _place(self) -> None:
        self._homing.place_at_rest()
        if self.options.uncalibrated:
            for gripper in self._grippers.values():
                gripper.take_as_read()
            return
        self._homing.place_by_limits()
        for gripper in self._grippers.values():
            gripper.place()

    def _switch(self, drive: Drive[Any]) -> Switch:
        chain = self.wiring.chains[drive.settings.bus]
        placer = next((g for g in self._grippers.values() if g.drive is drive), self._homing)
        return Switch(drive, chain, self._joints_ready, placer.place_again)

    def _joints_ready(self) -> bool:
        return all(switch.ready for switch in self._switches[: len(self.wiring.joints)])

    def _advance_switches(self, power: bool, recoveries: int) -> None:
        recovering = self._recoveries not in (None, recoveries)
        if recovering or (power and not self._power):
            for leader in self._leaders:
                leader.recover()
        if recovering:
            for sensor in self._sensors:
                sensor.recover(self._host.clock())
            for session, switches in self._by_session():
                trouble = session.trouble
                session.recover()
                for switch in switches:
                    # It stays in the samples until the drive is known to be well again.
                    switch.trouble = switch.trouble or trouble
                    switch.recover()
        self._power, self._recoveries = power, recoveries
        for switch in self._switches:
            switch.advance(power)
        self._unsettled = True  # until the next read has looked

    def _by_session(self) -> Iterator[tuple[BusSession, list[Switch]]]:
        for session in self._sessions:
            yield session, [switch for switch in self._switches if switch.chain is session.chain]

    def _report_health(self, sample: Sample) -> None:
        """Fill in `powered` and the errors, which change only while some drive is unsettled."""
        errors: dict[Switch, int] = {}
        for number, (session, switches) in enumerate(self._by_session(), start=1):
            for switch in switches:
                switch.observe()
                own = switch.drive.error and number * CODES_A_BUS + switch.drive.error
                errors[switch] = session.trouble or own or switch.trouble
        joints = self._switches[: len(self.wiring.joints)]
        sample.error[:] = [errors[switch] for switch in joints]
        sample.powered[:] = [switch.on for switch in joints]
        for group, switch in zip(self._grippers, self._switches[len(joints) :], strict=True):
            errors[switch] = errors[switch] or _gripper_trouble(switch)
            sample.gripper_errors[group] = errors[switch]
        self._unsettled = any(
            errors[switch]
            or switch.steps is not None
            or not switch.drive.commanded == switch.drive.powered == self._power
            for switch in self._switches
        )

    def _check_torque_ranges(self) -> None:
        transmission = self.wiring.transmission
        for joint, alone in zip(self.robot.joints, np.eye(len(self._q)), strict=True):
            needs = np.abs(transmission.drive_torque(alone * joint.max_torque)).tolist()
            for drive, need in zip(self.wiring.joints, needs, strict=True):
                if need > drive.max_torque * 1.001:
                    key = dotted(joint_place(self.robot, joint.name))
                    raise DriverError(
                        f"{drive} takes commands up to {drive.max_torque:.3g} N m, and "
                        f"{joint.name} may ask it for {need:.3g}. Set {key}"
                        f".max_torque to {joint.max_torque * drive.max_torque / need:.3g} or less.",
                        code="drive_mismatch",
                    )

    def _info(self) -> DriverInfo:
        def on_joints(gains: list[float]) -> tuple[float, ...]:
            return tuple(self.wiring.transmission.max_joint_gains(np.array(gains)).tolist())

        names = {int(code): name for code, name in TROUBLE_NAMES.items()}
        for number, chain in enumerate(self.wiring.chains.values(), start=1):
            names |= {number * CODES_A_BUS + code: name for code, name in chain.errors.items()}
        return DriverInfo(
            max_stiffness=on_joints([drive.max_stiffness for drive in self.wiring.joints]),
            max_damping=on_joints([drive.max_damping for drive in self.wiring.joints]),
            error_names=names,
            bus_names=tuple(self.wiring.chains),
            max_temperature_c=tuple(
                drive.weakens_at - HEAT_RESERVE if drive.weakens_at < math.inf else None
                for drive in self.wiring.joints
            ),
        )


def _gripper_trouble(switch: Switch) -> Trouble:
    """What a joint's `unanswered` and `powered` would tell."""
    if switch.drive.unanswered >= SILENT_AFTER:
        return Trouble.SILENT
    return Trouble.WENT_OFF if switch.latched else Trouble.NONE


def _find_off(chain: Chain[Any], drive: Drive[Any]) -> Steps[None]:
    yield from chain.refresh(drive)
    if drive.powered:
        raise DriverError(
            f"{drive} is already on, and may be holding the arm up. Support the arm, then switch "
            "its power off and on.",
            code="drive_already_on",
        )


def _check(chain: Chain[Any], drive: Drive[Any]) -> Steps[None]:
    yield from _find_off(chain, drive)
    yield from chain.check(drive)
    yield from chain.refresh(drive)


def _restore_timeout(chain: Chain[Any], drive: Drive[Any]) -> Steps[None]:
    if drive.own_timeout is not None:
        yield from _find_off(chain, drive)
        yield from chain.restore_timeout(drive, drive.own_timeout)


def _configure(chain: Chain[Any], drive: Drive[Any]) -> Steps[list[str]]:
    yield from _find_off(chain, drive)
    return (yield from chain.configure(drive))
