"""For docs/performance.md: the true tool on the geared plant, through the emulated drives.

python -m benchmarks.gears [SEED]

Lockstep on MuJoCo, so they repeat. The seed draws the postures.
"""

import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy import mm, table
from benchmarks.scenarios import Trial, press_and_slide, push_into_wall, shipped, steps, with_gears
from controlsvc.commissioning.excitation import plan_tour
from controlsvc.commissioning.identification import identify, measure
from controlsvc.config.simulation import PlantName
from controlsvc.errors import MoveFailed, Refused
from controlsvc.figure_eight import FigureEight
from controlsvc.robot import Robot, load_robot, shipped_robots
from controlsvc_drivers.plant import flaws_of

ARMS = "yam", "openarm"
_SAMPLING = 0.008  # [s]


class Lap(NamedTuple):
    error_m: float  # RMS, of the true tool
    estimate_error_m: float  # likewise, of `state.pose` from the true tool
    chatter_nm: float


def identify_copy(
    name: str, folder: Path, plant: PlantName = "geared", driver: str = "emulated", **flaws: Any
) -> Path:
    """A copy of the shipped file in `folder`, as `controlsvc identify` leaves it."""
    path = shutil.copytree(shipped_robots()[name].parent, folder / name) / "robot.toml"
    arm = Trial(load_robot(path), plant, driver, **flaws)
    tour = plan_tour(arm.robot, q=arm.state().q, span=0.7, speed=0.8, legs=24)
    legs = measure(arm, arm.robot, tour, lambda _: None)
    identify(arm.robot, tour, legs, payload=False).write(path)
    return path


@cache
def identified(name: str, driver: str = "emulated", **flaws: Any) -> Robot:
    with TemporaryDirectory() as folder:
        return load_robot(identify_copy(name, Path(folder), "geared", driver, **flaws))


def chatter(arm: Trial, seconds: float, send: Callable[[], object]) -> float:
    """[N m]: the mean size of the commanded torque's second difference, on the worst joint."""
    torques = arm.watch(arm.controller.command.torque.copy, round(_SAMPLING / arm.period))
    arm.stream(seconds, send, min(250.0, 1.0 / arm.period))
    arm.on_tick.pop()
    return float(np.abs(np.diff(torques, 2, axis=0)).mean(axis=0).max())


def lap(arm: Trial) -> Lap:
    """One lap of the figure-eight at full speed."""
    scale = arm.robot.settings.control.demo_scale
    path = FigureEight(arm.state().reference_pose, arm.now(), scale, duration=5.0)

    def send() -> None:
        arm.servo(*path.at(arm.now()))

    def misses() -> tuple[float, float]:
        true, state = arm.true_pose(), arm.state()
        return true.distance_to(path.at(state.time).pose), true.distance_to(state.pose)

    chatter(arm, 2.0, send)
    seen = arm.watch(misses, round(_SAMPLING / arm.period))
    shaking = chatter(arm, 2.0, send)
    arm.on_tick.pop()
    chatter(arm, 1.0, send)
    return Lap(*np.sqrt(np.mean(np.square(seen), axis=0)).tolist(), shaking)


def go_somewhere(arm: Trial, random: np.random.Generator, span: float) -> None:
    """To a posture within `span` [rad] of home that the arm may take."""
    home = arm.robot.per_joint("home")
    for _ in range(100):
        with suppress(Refused):
            arm.move_joints(home + random.uniform(-span, span, len(home)), speed=1.5)
            return
    raise AssertionError("No posture is clear.")


def drift(arm: Trial, seconds: float = 5.0) -> float:
    """[m] that the tool strays once it is let go in freedrive."""
    start = arm.true_pose()
    strayed = arm.watch(lambda: arm.true_pose().distance_to(start), every=10)
    arm.stream(seconds, arm.freedrive, 10.0)
    arm.on_tick.pop()
    return float(max(strayed))


def varied(name: str, stiffness: float, delay: int, driver: str = "emulated") -> Trial:
    """The shipped file, on gears `stiffness` times as stiff and with `delay` more periods."""
    usual = flaws_of(shipped(name), "geared")
    gears = tuple(stiffness * each for each in usual.gear_stiffness)
    late = usual.delay_periods + delay
    return Trial(name, "geared", driver, gear_stiffness=gears, delay_periods=late)


def _geared(robot: Robot) -> Trial:
    return Trial(robot, "geared", "emulated").at_home()


def accuracy():
    for name in ARMS:
        for label, robot in (
            ("shipped", shipped(name)),
            ("identified", identified(name)),
            ("and gears 15 % low", with_gears(identified(name), 0.85)),
            ("and gears 15 % high", with_gears(identified(name), 1.15)),
        ):
            error, off, shaking = lap(arm := _geared(robot))
            yield f"`{name}`", label, mm(error), mm(steps(arm).error_m), mm(off), f"{shaking:.3f}"


def calm():
    for name in (*ARMS, "open_manipulator_x", "panda", "puma560"):
        driver = "mujoco" if name in ("panda", "puma560") else "emulated"
        cases = (1 / 3, 0), (1, 0), (3, 0), (1, 2)
        arms = [Trial(name, "rough", driver), *(varied(name, *case, driver) for case in cases)]
        for arm in arms:
            lap(arm.at_home())
        yield f"`{name}`", *(f"{lap(arm).chatter_nm:.2f}" for arm in arms)


def contact(seed):
    for name in ARMS:
        robot, random, errors = with_gears(identified(name)), np.random.default_rng(seed), []
        for span in 0.0, 0.2, 0.2, 0.2, 0.2:
            go_somewhere(arm := _geared(robot), random, span)
            errors.append(f"{press_and_slide(arm).force_error_n:.1f}")
        normals = (0, 0, 1), (-1, 0, 0), (0, 1, 0)
        forces, speeds = np.transpose([push_into_wall(_geared(robot), n, 10.0) for n in normals])
        freed = ", ".join(f"{speed:.2f}" for speed in speeds)
        yield f"`{name}`", f"{', '.join(errors)} N", f"{forces.max():.1f} N", f"{freed} m/s"


def drifts(seed):
    for label, robot in ("identified", identified("yam")), ("shipped", shipped("yam")):
        arm, random, strayed = _geared(robot), np.random.default_rng(seed), []
        for _ in range(20):
            with suppress(MoveFailed):  # friction may hold a joint short of the posture
                go_somewhere(arm, random, 0.7)
            strayed.append(drift(arm))
        yield label, mm(np.median(strayed)), mm(max(strayed))


def main(seed: int = 1) -> None:
    heads = "Figure-eight, RMS", "After 5 cm steps", "`state.pose` is off by", "Chatter [N·m]"
    table(("Robot", "File", *heads), accuracy())
    table(
        ("Robot", "Rough", "A third as stiff", "Geared", "3× as stiff", "2 periods later"), calm()
    )
    table(("Robot", "Largest force error", "Against a wall", "Once it is gone"), contact(seed))
    table(("File", "Median drift", "Largest"), drifts(seed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
