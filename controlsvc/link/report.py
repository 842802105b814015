"""From the record of a tick to the state that clients are told."""

import cmath
import math
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import partial
from typing import Any

from numpy.typing import NDArray

from controlsvc.config.parts import part_names
from controlsvc.config.schema import Robot
from controlsvc.driver import BUS_COUNTERS, DriverInfo, Sample, SensorStatus
from controlsvc.layout import Layout
from controlsvc.link.causes import explain_blockage
from controlsvc.link.faults import explain
from controlsvc.link.tick import (
    CouplingRecord,
    GroupRecord,
    MoveRecord,
    MoveStatus,
    TaskRecord,
    Tick,
    sizes_of,
)
from controlsvc.names import JOINT_LIMITS, Limit, Mode
from controlsvc.protocol.state import AS_AXIS, AS_POSE, NEVER, GroupFigures, RobotFigures, State

Wire = dict[str, Any]

_OF_FRAMES = "mode", "pose", "twist", "reference_pose", "reference_twist"
_SENSOR_STATUSES = {status.value: status.name.lower() for status in SensorStatus}
_UNDER_NO_COMMAND = Mode.DISABLED, Mode.FAULT, Mode.LOWERING


class Reporter:
    """Turns TICK records into states, through views that are made once. `tick` is the latest."""

    def __init__(self, robot: Robot, drives: DriverInfo) -> None:
        self._robot, self._drives, self._names = robot, drives, robot.joint_names
        self.tick = tick = Tick(sizes=sizes_of(robot))
        self._rows = Sample(len(robot.joints) + len(robot.wheels), tick.sample.array)
        self._names += tuple(motor.name for motor in robot.wheels)
        self._groups, self._records = robot.groups, list(tick.groups)
        self._parts, self._sensors = part_names(robot), [*robot.settings.sensors]
        self._inputs = robot.inputs
        self._leaders = [g.name for g in robot.groups] + [each.name for each in robot.inputs]
        self._figures = _readers(RobotFigures, tick) | {
            "tau_commanded": tick.command.torque.tolist,
            "tau_measured": tick.sample.torque.tolist,
            "temperature": tick.sample.temperature.tolist,
            "powered": tick.sample.powered.tolist,
        }
        self._group_figures = [_readers(GroupFigures, record) for record in self._records]
        self._added = [(record, _readers(GroupFigures, record.frame)) for record in tick.added]

    def wire(self, record: NDArray[Any] | bytes) -> Wire:
        """The published map for a (1,) array of TICK, or for the bytes of it that are in use."""
        given, tick = record if isinstance(record, bytes) else record.tobytes(), self.tick
        tick.bytes[: len(given)] = given
        groups = [self._group(index) for index in range(len(self._groups))]
        tasks = [self._task(*each, groups) for each in self._added if each[0].id]
        wire = {name: read() for name, read in self._figures.items()} | groups[0]
        wire["fault"] = self._fault()
        if (nearest := tick.clearance).distance < math.inf:
            wire["clearance"], wire["clearance_points"] = nearest.distance, nearest.points.tolist()
            wire["clearance_pair"] = [self._parts[part] for part in nearest.parts.tolist()]
        if tasks:
            wire["tasks"] = tasks
        if self._inputs:
            wire["inputs"] = {each.name: self._input(row) for row, each in enumerate(self._inputs)}
        if self._robot.wheels:
            wire["odometry"], wire["rolling"] = tick.rolling.odometry.tolist(), self._rolling()
        errors = zip(self._names, self._rows.error.tolist(), strict=True)
        wire["drive_errors"] = {
            name: self._error_name(error)
            for name, error in [*errors][len(self._robot.coordinates) :]
            if error
        }
        wire["buses"] = {
            name: dict(zip(BUS_COUNTERS, tick.sample.bus_counters[row].tolist(), strict=True))
            for row, name in enumerate(self._drives.bus_names)
        }
        if self._robot.named_groups:
            wire["mode"], wire["move"] = tick.mode.name.lower(), self._latest_move()
            wire["limits"] = self._limits(tick.limits, self._records, by_group=len(groups) > 1)
            wire["groups"] = {
                group.name: own | {"joints": group.joints}
                for group, own in zip(self._groups, groups, strict=True)
            }
        return wire

    def state(self, record: NDArray[Any]) -> State:
        """What a client would see of a (1,) array of TICK."""
        return State.from_wire(self.wire(record))

    def _group(self, index: int) -> Wire:
        record, wire = self._records[index], {n: f() for n, f in self._group_figures[index].items()}
        wire["move"] = self._move(record.move)
        wire["limits"] = self._limits(record.limits, [record])
        wire["gripper"] = self._gripper(index) if self._groups[index].gripper else None
        wire["asked_width"] = wire["gripper"] and wire["asked_width"]
        wire["coupling"] = self._coupling(record.coupling) if record.coupling.phase else None
        if self._robot.wheels:
            wire["pose_on_base"] = _on_base(record.pose, self.tick.rolling.odometry)
        if self._sensors:
            wire["sensor"] = self._sensor(self._robot.sensor_row(self._groups[index]))
        return wire

    def _task(
        self, record: TaskRecord, figures: dict[str, Callable[[], Any]], groups: list[Wire]
    ) -> Wire:
        """While it moves, its `groups` do not merely hold."""
        wire, carriers = {name: figures[name]() for name in _OF_FRAMES}, record.groups.tolist()
        wire["move"] = self._move(record.frame.move)
        wire["limits"] = self._limits(record.frame.limits, (self._records[i] for i in carriers))
        for group in (groups[index] for index in carriers):
            group["mode"] = wire["mode"] if group["mode"] == "hold" else group["mode"]
        if self.tick.mode in _UNDER_NO_COMMAND:
            wire["mode"] = self.tick.mode.name.lower()
        names = [name for index in dict.fromkeys(carriers) if (name := self._groups[index].name)]
        wire["task"] = task = {"id": record.id, "groups": names}
        if len(names) > 1:
            task |= {"hold": record.hold.name.lower(), "width": record.width}
            task["squeeze"] = record.squeeze
        else:
            task["link"] = record.link.tobytes().rstrip(b"\0").decode(errors="ignore")
        return wire

    def _latest_move(self) -> Wire | None:
        """Of one that several groups make: under way while any is, and then as the worst ended."""
        moves = (record.move for record in self._records)
        return self._move(max(moves, key=lambda m: (m.id, m.status is MoveStatus.MOVING, m.status)))

    def _move(self, move: MoveRecord) -> Wire | None:
        if not move.status:
            return None
        wire: Wire = {"id": move.id, "status": move.status.name.lower(), "progress": move.progress}
        if move.stop_force:
            wire["stop_force"] = move.stop_force
        if move.cause:
            wire["cause"] = move.cause.name.lower()
            wire["short_m"], wire["short_rad"] = move.short.tolist()
            wire["message"] = explain_blockage(move, self._robot)
        return wire

    def _fault(self) -> Wire | None:
        fault = self.tick.fault
        if not fault.code:
            return None
        joint, value, limit = fault.joint, fault.value, fault.limit
        groups = [
            g.name for i, g in enumerate(self._groups) if i == fault.group or joint in g.joints
        ]
        group = groups[0] if len(groups) == 1 else ""
        group = self._groups[0].name if joint >= len(self._robot.joints) else group
        message, remedy = explain(fault.code, joint, value, limit, self._robot, self._drives, group)
        return {
            "code": fault.code.name.lower(),
            "joint": self._names[joint] if joint >= 0 else None,
            "value": value,
            "limit": limit,
            "time": fault.time,
            "message": message,
            "remedy": remedy,
            **({"group": group} if group else {}),
        }

    def _limits(
        self, limits: NDArray[Any], groups: Iterable[GroupRecord], by_group: bool = False
    ) -> list[str]:
        active: list[str] = []
        for index, bits in enumerate(limits.tolist()):
            if not bits:
                continue
            kind = Limit(index).name.lower()
            if index == Limit.CLEARANCE:
                pairs = (pair for group in groups for pair in group.kept_apart.tolist())
                named = (f"{kind}:{self._parts[a]}:{self._parts[b]}" for a, b in pairs if a >= 0)
                active += dict.fromkeys(named)
            elif index in JOINT_LIMITS or by_group:
                names = self._names if index in JOINT_LIMITS else [g.name for g in self._groups]
                active += (f"{kind}:{name}" for i, name in enumerate(names) if bits >> i & 1)
            else:
                active.append(kind)
        return active

    def _gripper(self, index: int) -> Wire:
        width, force = self.tick.sample.grippers[index].tolist()
        error = self.tick.sample.gripper_errors.item(index)
        return {"width": width, "force": force, "error": self._error_name(error) if error else None}

    def _sensor(self, row: int | None) -> Wire | None:
        if row is None:
            return None
        sample = self.tick.sample
        return {
            "name": self._sensors[row],
            "reading": sample.wrenches[row].tolist(),
            "age": sample.wrench_ages.item(row),
            "status": _SENSOR_STATUSES.get(sample.wrench_statuses.item(row), "invalid"),
        }

    def _coupling(self, coupling: CouplingRecord) -> Wire:
        return {
            "leader": self._leaders[coupling.leader],
            "follower": self._leaders[coupling.follower] or None,
            "phase": coupling.phase.name.lower(),
            "feedback": coupling.feedback,
            "scale": coupling.scale or None,
            "gap": coupling.gap,
        }

    def _rolling(self) -> Wire:
        base, rows = self.tick.rolling, self._rows
        wheels = {
            motor.name: {
                "q": rows.q.item(row),
                "qd": rows.qd.item(row),
                "tau_measured": rows.torque.item(row),
                "temperature": rows.temperature.item(row),
                "powered": rows.powered.item(row),
            }
            for row, motor in enumerate(self._robot.wheels, len(self._robot.joints))
        }
        return {
            "twist": base.twist.tolist(),
            "slip": base.slip,
            "following": self._groups[base.followed].name if base.followed else None,
            "braked": base.braked,
            "wheels": wheels,
        }

    def _input(self, row: int) -> Wire:
        sample, device = self.tick.sample, self._inputs[row]
        buttons, age = sample.input_buttons.item(row), sample.input_ages.item(row)
        return {
            "q": sample.input_q[row, : device.joint_count].tolist(),
            "trigger": sample.input_triggers.item(row) if device.has_trigger else None,
            "buttons": [bool(buttons & 1), bool(buttons & 2)],
            "age": age if age < NEVER else NEVER,
        }

    def _error_name(self, error: int) -> str:
        return self._drives.error_names.get(error, f"error {error}")


def _readers(figures: type[Layout], record: Layout) -> dict[str, Callable[[], Any]]:
    """What gives each of `figures`' fields in `record`, as it goes on the wire."""
    readers: dict[str, Callable[[], Any]] = {}
    for name, field in figures.fields.items():
        if AS_POSE in field.notes:
            readers[name] = partial(_pose, getattr(record, name))
        elif AS_AXIS in field.notes:
            readers[name] = partial(_axis, getattr(record, name))
        elif field.shape:
            readers[name] = getattr(record, name).tolist
        elif issubclass(field.kind, IntEnum):
            names = [member.name.lower() for member in field.kind]
            readers[name] = partial(_label, names, record.array[name])
        else:
            readers[name] = record.array[name].item
    return readers


def _pose(numbers: NDArray[Any]) -> Wire:
    values = numbers.tolist()
    return {"position": values[:3], "quat_xyzw": values[3:]}


def _on_base(pose: NDArray[Any], odometry: NDArray[Any]) -> Wire:
    (px, py, pz, x, y, z, w), (ox, oy, yaw) = pose.tolist(), odometry.tolist()
    turn = cmath.exp(-0.5j * yaw) if math.isfinite(yaw) else 1.0
    place, xy, wz = complex(px - ox, py - oy) * turn**2, complex(x, y) * turn, complex(w, z) * turn
    quaternion = [xy.real, xy.imag, wz.imag, wz.real]
    return {"position": [place.real, place.imag, pz], "quat_xyzw": quaternion}


def _axis(numbers: NDArray[Any]) -> list[float] | None:
    values: list[float] = numbers.tolist()
    return values if any(values) else None


def _label(names: list[str], number: NDArray[Any]) -> str:
    return names[int(number.item())]
