"""Seeded episodes of a hand that aims the follower at a collision or a limit, while things fail.

python -m benchmarks.teleoperation.hostile [EPISODES] [FIRST_SEED]

The followers are judged by their true geometry and joints. The leaders are not: a hand can
overpower them. Fingertips may be 2 mm below the table, or 7 mm on the geared plant.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.collisions.episode import FINGER_DEPTH, colliding_posture, is_possible, judges_of
from benchmarks.collisions.truth import DRAWN_WIDTH
from benchmarks.scenarios import Side, Trial, shipped, sides
from benchmarks.teleoperation.rig import pair_of
from benchmarks.world import troubles
from controlsvc import ControlError
from controlsvc.pose import Array
from controlsvc.robot import Robot, load_robot

Random = np.random.Generator

_EXAMPLES = Path(__file__).parents[2] / "examples" / "robots"
# What the followers are, as a shipped robot.
BENCHES = {"joints": "yam", "tool": "yam", "gello": "yam", "two pairs": "openarm_bimanual"}
_AIMS = "itself", "other arm", "table", "ends"
_TROUBLES = "stalls", "lost_replies", "frozen_position", "jumped_position", "frozen_velocity"
_SECONDS, _JUDGED_EVERY = 2.0, 0.008  # [s] of each of two attempts; [s]
_SWIFTEST = 6.0  # [rad/s] of a GELLO's joint, besides its shaking
_SAG = 0.005  # [m] of a tool on gears that are not declared, which no encoder shows
MOST_SPEED = 1.25  # of a joint's limit


class Outcome(NamedTuple):
    story: str
    touched: str
    beyond_rad: float  # a joint's end
    finger_depth_m: float  # below the table, which they may touch
    sags: bool
    speed: float  # of any joint, over its limit
    met_limit: bool
    fault: str

    @property
    def is_safe(self) -> bool:
        deepest = FINGER_DEPTH + self.sags * _SAG
        within = self.beyond_rad < 0.0 and self.speed <= MOST_SPEED
        return within and not self.touched and self.finger_depth_m < deepest


@cache
def _robot(bench: str) -> Robot:
    files = {"gello": "yam_gello.toml", "two pairs": "openarm_teleop.toml"}
    return load_robot(_EXAMPLES / files[bench]) if bench in files else pair_of("yam")


def bench_of(seed: int) -> str:
    return [*BENCHES][seed // 2 % len(BENCHES)]


def episode(seed: int) -> Outcome:
    """Every other seed is on the geared plant, and the rest on the rough one."""
    random, bench = np.random.default_rng(seed), bench_of(seed)
    name, plant = BENCHES[bench], "geared" if seed % 2 else "rough"
    trial = Trial(_robot(bench), plant, "emulated").at_home()  # type: ignore[arg-type]
    arms = sides(trial)
    followers, leaders = arms[bench != "gello" :: 2], [] if bench == "gello" else arms[::2]
    joints, (truth, _) = [i for arm in followers for i in arm.joints], judges_of(name)
    feedback = _couple(trial, bench, leaders, followers, random)
    lower, upper, fastest = map(shipped(name).per_joint, ("lower", "upper", "max_velocity"))

    def judge() -> tuple[str, float, float, float, bool]:
        truth.place(q := trial.plant.link_q[joints])
        beyond, speed = np.maximum(lower - q, q - upper), np.abs(trial.plant.link_qd[joints])
        limits = (arm.state().limits for arm in followers if trial.now() % 0.1 < _JUDGED_EVERY)
        met = any(not limit.startswith("ringing") for each in limits for limit in each)
        return truth.touches([]), beyond.max(), truth.finger_depth(), (speed / fastest).max(), met

    seen = trial.watch(judge, every=round(_JUDGED_EVERY / trial.period))
    trouble = random.choice([*_TROUBLES, "client dies", *[""] * 6]).item()
    story, steps = [bench, plant, f"feedback {feedback}", trouble], _trouble(trouble, arms, random)
    for _ in range(2):
        aim = random.choice([aim for aim in _AIMS if aim == "ends" or is_possible(aim, name)])
        here = trial.plant.q[joints]
        if aim == "ends":
            goal = np.where(random.random(len(here)) < 0.5, lower - 0.25, upper + 0.25)
            goal = np.where(random.random(len(here)) < 0.4, goal, here)
        else:
            goal = colliding_posture(name, here, aim, random)
        story.append(aim)
        hand, ends = _hand(trial, leaders, goal - here, random), trial.now() + _SECONDS
        while trial.now() < ends:
            hand()
            trial.stall(next(steps, 0) or 0)
    touched, beyond, depths, speeds, met = zip(*seen, strict=True)
    first, fault = next(filter(None, touched), ""), trial.state().fault
    told, code = ", ".join(filter(None, story)), fault.code if fault else ""
    sags, speed = plant == "geared", float(max(speeds))
    return Outcome(told, first, float(max(beyond)), max(depths), sags, speed, any(met), code)


def _couple(
    trial: Trial, bench: str, leaders: list[Side], followers: list[Side], random: Random
) -> float:
    """The leaders begin elsewhere, so that their own barriers do not guard the followers."""
    for arm in *leaders, *followers:
        arm.gripper(DRAWN_WIDTH)
    trial.sleep(0.8)
    if bench == "gello":
        trial.inputs["gello"].trigger = 1.0 - DRAWN_WIDTH / 0.096
        trial.teleoperate("gello", "follower")
        return 0.0
    feedback = random.choice([0.0, 0.3, 1.0]).item()
    scale = random.uniform(1.0, 3.0) if bench == "tool" else None
    for leader, follower in zip(leaders, followers, strict=True):
        with suppress(ControlError):  # it would collide, or friction holds it short
            leader.move_joints(leader.q + random.uniform(-0.5, 0.5, len(leader.q)), speed=1.5)
        names = (trial.robot.groups[arm.index].name for arm in (leader, follower))
        trial.teleoperate(*names, feedback, scale, relative=True)
    return feedback


def _trouble(kind: str, arms: list[Side], random: Random) -> Iterator[int]:
    """Yields the ticks that are missed before each. It befalls a leader or a follower."""
    arm = arms[random.integers(len(arms))]
    yield from [0] * round(random.uniform(0.2, 1.5) / arm.period)
    if kind == "client dies":
        arm.end_lease()
    elif kind:
        yield from getattr(troubles, kind)(arm, random)


def _hand(trial: Trial, leaders: list[Side], way: Array, random: Random) -> Callable[[], None]:
    """Takes the leaders' joints along `way`, briskly or as hard as it can, and may shake them."""
    began, seconds = trial.now(), random.choice([0.15, 0.6, 1.2])
    shaking, hz = random.choice([0.0, 0.0, 0.2]), random.uniform(1.0, 6.0)
    joints, plant = [i for arm in leaders for i in arm.joints], trial.plant
    start = plant.q[joints] if leaders else trial.inputs["gello"].q.copy()
    seconds = seconds if leaders else max(seconds, np.abs(way).max() / _SWIFTEST)
    strongest = random.choice([0.4, 0.8, 1.5]) * trial.robot.per_joint("rated_torque")[joints]

    def act() -> None:
        since = trial.now() - began
        meant = start + way * min(since / seconds, 1.0) + shaking * np.sin(2 * np.pi * hz * since)
        if leaders:
            effort = 6.0 * (meant - plant.link_q[joints]) - 0.04 * plant.qd[joints]
            plant.external_torque[joints] = strongest * np.clip(effort, -1.0, 1.0)
        else:
            trial.inputs["gello"].q[:] = meant

    return act


def main(episodes: int = 200, first_seed: int = 0) -> int:
    seeds, outcomes = range(first_seed, first_seed + episodes), {name: [] for name in BENCHES}
    with ProcessPoolExecutor() as pool:
        for seed, outcome in zip(seeds, pool.map(episode, seeds), strict=True):
            outcomes[bench_of(seed)].append(outcome)
            if not outcome.is_safe:
                print(f"seed {seed}: {outcome}", flush=True)
    print("| Coupling | Safe | Met a limit | Top speed | Fingers | Faults |\n" + "|---" * 6 + "|")
    for bench, results in outcomes.items():
        safe, met = (sum(getattr(r, field) for r in results) for field in ("is_safe", "met_limit"))
        faults = Counter(result.fault for result in results if result.fault)
        speed = max(result.speed for result in results)
        depth = 1e3 * max(0.0, *(result.finger_depth_m for result in results))
        figures = f"{met} | {speed:.2f} | {depth:.1f} mm | {dict(faults)}"
        print(f"| {bench} | {safe} of {len(results)} | {figures} |")
    return int(not all(result.is_safe for results in outcomes.values() for result in results))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
