"""The force sensors' part of a tick. A robot that has none never runs it."""

import math
from typing import Annotated

import numpy as np

from controlsvc.control.algebra import sub6
from controlsvc.control.estimation.wrist import take_wrench
from controlsvc.control.group import GroupControl
from controlsvc.control.laws.force_loop import ForceGains
from controlsvc.control.laws.press import Press
from controlsvc.control.task import Task, tool_wrench
from controlsvc.control.tree import Tree
from controlsvc.control.tuning import LEVER
from controlsvc.driver import Sample, SensorStatus
from controlsvc.jit import kernel
from controlsvc.layout import SENSORS, Array6, Layout, Rows
from controlsvc.link.faults import FaultCode
from controlsvc.mechanics.kinematics import frame_pose
from controlsvc.mechanics.spatial import dot6, load6, scale6, store6
from controlsvc.mechanics.vectors import add, dot, load, norm, rotate, scale, sub
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.core import Core

_FROZEN_AGES = 4.0  # times `max_age`: no real gauge gives the same six numbers for so long
_ABSURD = 1e6  # [N, N m]
_DISCORD_TIME = 0.3  # [s]
_MOST_DISCORD = 0.75  # of the contact cap
_REVERSED = 0.25  # of that: a smaller force has no direction to speak of
_LONGEST_RETREAT = 0.01  # [m]
_GEAR_LOSS = 0.3  # of a joint's load, that its friction may hide


class SensorWatch(Layout):
    group: int
    tree: int
    max_age: float
    last: Array6  # reading
    unchanged_for: float  # [s]
    discordant_for: float  # [s]
    retreat: float  # [m] from a force that only the sensor feels


class SensorWatches(Layout):
    count: int
    each: Annotated[Rows[SensorWatch], SENSORS]


class Wrists:
    """Call `feel` after the tick's `sense`, and `report` after its `send`."""

    def __init__(self, assembly: Assembly) -> None:
        self._cores, self._watches = assembly.core.array, SensorWatches()
        self._outputs = []
        robot = assembly.robot
        for group in assembly.groups:
            if (row := robot.sensor_row(group.settings)) is None:
                continue
            sensor, watch = [*robot.settings.sensors.values()][row], self._watches.each[row]
            watch.group, watch.tree, watch.max_age = group.index, group.in_tree, sensor.max_age_s
            wrist, link = group.task.wrist, group.links[sensor.frame]
            wrist.frame.link = link.link
            wrist.frame.position = link.position + link.rotation @ sensor.position
            wrist.frame.rotation = link.rotation @ sensor.pose.rotation
            wrist.sign, wrist.offsets[:] = sensor.sign, sensor.offsets
            wrist.mass, wrist.center[:] = sensor.mass_kg or 0.0, sensor.center_m
            _tune(group.control.press.gains)
            self._outputs.append((wrist, group.record.external_wrench))
        self._watches.count = len(self._outputs)

    def feel(self) -> bool:
        """Take in the readings. Returns whether there is an alarm."""
        return feel(self._cores, self._watches.array)

    def report(self) -> None:
        """Where a sensor is sound, clients get its wrench in place of the joints' estimate."""
        for wrist, recorded in self._outputs:
            if wrist.sound:
                recorded[:] = wrist.external


def _tune(gains: ForceGains) -> None:
    gains.proportional, gains.smoothing, gains.integral = 0.6, 60.0, 25.0
    gains.tank, gains.swing = 0.01, 0.06


@kernel
def feel(cores: Rows[Core], watches: Rows[SensorWatches]) -> bool:
    core = cores[0]
    for row in range(watches[0].count):
        watch, sample = watches[0].each[row], core.record.sample
        tree, group, task = (
            core.trees[watch.tree],
            core.groups[watch.group],
            core.tasks[watch.group],
        )
        code, value, limit = _check_reading(watch, sample, row, core.dt)
        if code == FaultCode.NONE and math.isfinite(task.position[0] + task.twist[0]):
            _take_reading(tree, group, task, sample, row, core.dt)
            code, value, limit = _check_against_joints(watch, tree, group, task, core.dt)
            if _flees(watch, group.press, task, core.dt):
                code, value, limit = FaultCode.SENSOR_IMPLAUSIBLE, _discord(task), 0.0
        else:
            task.wrist.sound = False
        if code != FaultCode.NONE:
            _raise(core, watch, code, value, limit)
    return core.alarm.cause.code != 0


@kernel
def _raise(core: Core, watch: SensorWatch, code: FaultCode, value: float, limit: float) -> None:
    """Any other alarm of this tick is the one to be told."""
    cause = core.alarm.cause
    core.monitors[watch.tree].raised |= 1 << code.value
    if cause.code == 0:
        cause.code, cause.joint, cause.group = code, -1, watch.group
        cause.value, cause.limit = value, limit


@kernel
def _check_reading(
    watch: SensorWatch, sample: Sample, row: int, dt: float
) -> tuple[FaultCode, float, float]:
    """The fault that the reading is cause for, with its value and limit."""
    reading, status, same, size = sample.wrenches[row], sample.wrench_statuses[row], True, 0.0
    for i in range(6):
        same, size = same and reading[i] == watch.last[i], size + abs(reading[i])
        watch.last[i] = reading[i]
    watch.unchanged_for = watch.unchanged_for + dt if same else 0.0
    # What came in during a stall of the loop may be as old as the stall, which is not its fault.
    if status == SensorStatus.NONE.value or not sample.wrench_ages[row] - dt <= watch.max_age:
        return FaultCode.SENSOR_STALE, max(sample.wrench_ages[row], watch.max_age), watch.max_age
    if status == SensorStatus.SATURATED.value:
        return FaultCode.SENSOR_SATURATED, 0.0, 0.0
    if status != SensorStatus.SOUND.value or not size < _ABSURD:
        return FaultCode.SENSOR_INVALID, 0.0, 0.0
    if watch.unchanged_for > _FROZEN_AGES * watch.max_age:
        return FaultCode.SENSOR_STALE, watch.unchanged_for, watch.max_age
    return FaultCode.NONE, 0.0, 0.0


@kernel
def _take_reading(
    tree: Tree, group: GroupControl, task: Task, sample: Sample, row: int, dt: float
) -> None:
    wrist, payload, bodies = task.wrist, group.payload, tree.dynamics.bodies[:]
    pose, flange = frame_pose(bodies, wrist.frame), frame_pose(bodies, payload.flange)
    own = add(pose[0], rotate(pose[1], load(wrist.center)))
    held = add(flange[0], rotate(flange[1], load(payload.carried.center)))
    mass = wrist.mass + payload.carried.mass
    center = add(own, scale(sub(held, own), payload.carried.mass / max(mass, 1e-9)))
    wrist.step, wrist.pace = dt, tree.pace.weight
    ripple = tool_wrench(task, tree.observer.ripple)
    store6(wrist.residual, sub6(tool_wrench(task, tree.observer.residual), ripple))
    tool, twist, gravity = load(task.position), load6(task.twist), load(tree.dynamics.gravity)
    take_wrench(wrist, sample.wrenches[row], pose, (mass, center), tool, twist, gravity)


@kernel
def _check_against_joints(
    watch: SensorWatch, tree: Tree, group: GroupControl, task: Task, dt: float
) -> tuple[FaultCode, float, float]:
    """In a press, both must feel the same force, as far as friction lets the joints tell.

    At other times they need not: a hand may lean on the elbow.
    """
    sensed, felt = load(task.wrist.external), load(task.external)
    discord, square, pull = _discord(task), 0.0, 0.0
    for i in range(task.count):
        hidden = tree.tuning.breakaway[i] + _GEAR_LOSS * abs(tree.dynamics.bias[i])
        square += (hidden * norm(load(task.inverse[:3, i]))) ** 2
    allowed = min(math.sqrt(square), _MOST_DISCORD * group.tuning.contact_force)
    for k in range(group.press.count):
        along = dot(sensed, load(group.press.axes[k, :3]))
        pull = max(pull, along * np.sign(group.press.wrench[k]))
    if dot(sensed, felt) < 0.0 and pull > _REVERSED * allowed:
        allowed *= _REVERSED  # what is pressed on does not pull, but by a flipped sign
    discordant = group.press.count > 0 and group.press.exerts and discord > allowed
    step = min(dt, 2.0 * tree.tuning.period)
    watch.discordant_for = max(watch.discordant_for + (step if discordant else -step), 0.0)
    if watch.discordant_for > _DISCORD_TIME:
        watch.discordant_for = 0.0
        return FaultCode.SENSOR_IMPLAUSIBLE, discord, allowed
    return FaultCode.NONE, 0.0, 0.0


@kernel
def _flees(watch: SensorWatch, press: Press, task: Task, dt: float) -> bool:
    """Whether the press has pulled the tool back for too long from a force that does not ease.

    An offset above the wanted force does that, though it be too small to tell from friction.
    """
    excessive = False
    for k in range(press.count):
        loop, wanted = press.loops[k], abs(press.wrench[k])
        back = scale6(load6(press.axes[k]), -np.sign(press.wrench[k]))
        excessive |= wanted > 0.0 and loop.error < 0.0
        unfelt = dot6(back, load6(task.external)) < 0.5 * dot6(back, load6(task.wrist.external))
        if unfelt and loop.error < 0.0 and loop.touching * wanted + loop.aid < 0.0:
            lever = LEVER if norm(back[1]) > 0.5 else 1.0
            watch.retreat += lever * dot6(back, load6(task.twist)) * dt
    flees = watch.retreat > _LONGEST_RETREAT
    watch.retreat = max(watch.retreat, 0.0) if excessive and not flees else 0.0
    return flees


@kernel
def _discord(task: Task) -> float:
    """[N] between the sensor and the joints."""
    return norm(sub(load(task.wrist.external), load(task.external)))
