"""One seeded episode of a closed chain: hostile commands, while the world may go wrong too."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.closed_chains.truth import off_branch
from benchmarks.hostile.episode import MOTIONS
from benchmarks.hostile.others import grasps
from benchmarks.hostile.poses import can_close
from benchmarks.scenarios import Side, Trial, shifted, shipped
from benchmarks.world import troubles
from controlsvc import ControlError
from controlsvc.config.hardware import BusSettings, DriveSettings
from controlsvc.pose import Array
from controlsvc.robot import Robot
from controlsvc_drivers.plant import Payload

_EXAMPLES = Path(__file__).parents[2] / "examples/robots/closed"
# Of these, only the five-bar has a singularity well within its joints' ranges.
ROBOTS = {"delta": "delta"} | {
    name: str(_EXAMPLES / f"{name}.toml") for name in ("five_bar", "parallelogram", "hexapod")
}
DRAWN = "five_bar", "delta", "five_bar", "hexapod", "five_bar", "delta", "parallelogram"
_SECONDS = 1.0  # of each command
_SAME_BRANCH = 0.02  # [rad]
Random = np.random.Generator
Send = Callable[[], object]


class Outcome(NamedTuple):
    robot: str
    trouble: str
    least_distance: float  # [rad] from a singularity
    off_branch: float  # [rad]
    faults: tuple[str, ...]

    @property
    def is_safe(self) -> bool:
        return self.least_distance > 0.0 and self.off_branch < _SAME_BRANCH


@cache
def robot_of(name: str) -> Robot:
    robot = shipped(ROBOTS[name])
    if name != "five_bar":
        return robot
    drives = (
        DriveSettings(bus="arm", family="moteus", id=id, options={"max_torque": 25.0})
        for id in (1, 2)
    )
    joints = tuple(replace(joint, drive=next(drives)) for joint in robot.joints)
    buses = {"arm": BusSettings(device="can0", data_bitrate=5_000_000)}
    return replace(robot, joints=joints, settings=replace(robot.settings, buses=buses))


def _worst_way(arm: Side, random: Random) -> Array:
    """(n,): the posture nearest to a singularity, or beyond one, among some within the ranges."""
    ends = arm.robot.per_joint("lower"), arm.robot.per_joint("upper")
    postures = random.uniform(*ends, (12, len(arm.q)))
    return min(postures, key=lambda q: can_close(arm, q) and arm.model.singular_distance(q))


def joints_across(arm: Side, random: Random) -> Send:
    goal = _worst_way(arm, random)
    return lambda: arm.servo_joints(goal)


def move_across(arm: Side, random: Random) -> Send:
    arm.move_joints(_worst_way(arm, random), 100.0, wait=False)
    return lambda: None


def torque_across(arm: Side, random: Random) -> Send:
    torque = np.sign(_worst_way(arm, random) - arm.q) * arm.robot.per_joint("max_torque")
    return lambda: arm.servo_torque(torque)


def tool_across(arm: Side, random: Random) -> Send:
    """Through the last posture that closes, and as far again."""
    way, here = _worst_way(arm, random) - arm.q, arm.state().pose
    while not can_close(arm, arm.q + way):
        way *= 0.98
    goal = shifted(here, 2 * (arm.model.pose(arm.q + way).position - here.position))
    arm.set_law(random.choice(["full", "impedance"]).item())
    return lambda: arm.servo(goal)


def run_up(arm: Side, random: Random) -> Send:
    """From the far side of home, so that it comes at full speed."""
    goal, home = _worst_way(arm, random), arm.robot.per_joint("home")
    ends = arm.robot.per_joint("lower"), arm.robot.per_joint("upper")
    with suppress(ControlError):
        arm.move_joints(np.clip(2 * home - goal, *ends), 100.0, timeout=1.5)
    return lambda: arm.servo_joints(2 * goal - home)


def guided_across(arm: Side, random: Random) -> Send:
    """A hand pulls with half of what the tool may press with."""
    way = arm.model.jacobian(arm.q)[:3] @ (_worst_way(arm, random) - arm.q)
    arm.freedrive()
    arm.tool.external_wrench[:3] = 0.5 * _contact_cap(arm) * way / np.linalg.norm(way)
    return lambda: None


def _contact_cap(arm: Side) -> float:
    return float(arm.controller.assembly.groups[0].control.tuning.contact_force)


def _none(arm: Side, random: Random) -> Iterator[int]:
    yield 0


def _stalls(arm: Side, random: Random) -> Iterator[int]:
    """Of up to 20 ms."""
    while True:
        yield int(random.integers(1, 21))
        yield from [0] * random.integers(20, 100)


def _load(arm: Side, random: Random) -> Iterator[int]:
    """Undeclared, and up to half of what the tool may press with."""
    arm.tool.payload = Payload(mass_kg=random.uniform(0.1, 0.5) * _contact_cap(arm) / 9.81)
    yield 0


def _client_dies(arm: Side, random: Random) -> Iterator[int]:
    arm.end_lease()
    yield 0


ACROSS = joints_across, move_across, torque_across, tool_across, run_up, guided_across
_OTHERS = [kind for kind in MOTIONS if kind is not grasps]
_TROUBLES = _none, _stalls, _load, _client_dies
# These need emulated drives.
_LIES = troubles.lost_replies, troubles.glitches, troubles.frozen_position, troubles.jumped_position


def episode(seed: int, name: str | None = None) -> Outcome:
    """A command of any kind, then one that is aimed at a singularity. The joints have no stops."""
    random, name = np.random.default_rng(seed), name or DRAWN[seed // 2 % len(DRAWN)]
    kinds = _TROUBLES + _LIES * (name in ("delta", "five_bar"))
    trouble = kinds[random.integers(len(kinds))]
    driver = "emulated" if trouble in _LIES else "mujoco"
    plant = "rough" if seed % 2 else "exact"
    with Trial(robot_of(name), plant, driver, joint_stops=False).at_home() as trial:
        arm, faults = Side(trial), {}

        def look() -> tuple[float, float]:
            if fault := trial.controller.record["fault"]["code"][0] and trial.state().fault:
                faults[fault.code] = None
            closes = can_close(arm, trial.plant.link_q)
            return closes and arm.model.singular_distance(trial.plant.link_q), off_branch(trial)

        seen, steps = trial.watch(look, every=4), trouble(arm, random)
        for choice in _OTHERS, ACROSS:
            send = None
            with suppress(ControlError):
                send = choice[random.integers(len(choice))](arm, random)
            ends = trial.now() + _SECONDS
            onset = trial.now() + random.uniform(0.0, 0.5) if choice is ACROSS else ends
            while trial.now() < ends:
                if send and not (trouble is _client_dies and trial.now() >= onset):
                    with suppress(ControlError):
                        send()
                for _ in range(10):
                    trial.stall(next(steps, 0) if trial.now() >= onset else 0)
        trial.sleep(0.3)
    distances, offs = np.transpose(seen)
    title = trouble.__name__.strip("_")
    return Outcome(name, title, float(distances.min()), float(offs.max()), tuple(faults))
