"""How well `weigh()` finds unknown loads on the geared plant: `python -m benchmarks.weighing`."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from benchmarks.gears import identified
from benchmarks.scenarios import Trial, with_gears
from controlsvc.errors import ControlError, MoveFailed
from controlsvc.pose import Array
from controlsvc.robot import Robot, load_robot
from controlsvc_drivers.plant import Payload

Random = np.random.Generator
HEAVIEST = {"yam": 1.0, "openarm": 2.5}  # [kg]
_SPREAD, _OFF_CENTRE = 0.45, 0.05  # [rad] of each joint from home; [m]
_LIFTABLE = 0.65  # of a joint's torque limit, which leaves the rest for friction


class Case(NamedTuple):
    mass: float  # [kg]
    found: float  # NaN if the weighing failed
    seconds: float
    trouble: str

    @property
    def error_ratio(self) -> float:
        """To the target: 50 g or 10 %, whichever is greater."""
        return abs(self.found - self.mass) / max(0.05, 0.1 * self.mass)


def other_gears(count: int, random: Random) -> dict[str, Any]:
    """Flaws of another form and size than the geared plant's."""
    return {
        "mass_scale": random.uniform(0.92, 1.15),
        "torque_gain": tuple(random.uniform(0.95, 1.05, count)),
        "load_friction": tuple(random.uniform(0.08, 0.25, count)),
        "load_friction_stribeck": random.uniform(0.0, 0.12),
        "load_friction_speed": random.uniform(0.05, 1.0),
        "load_friction_motor_share": random.uniform(0.0, 1.0),
        "cogging_pitch": random.uniform(0.01, 0.06),
        "backlash": random.uniform(0.001, 0.006),
    }


def _draw(arm: Trial, heaviest: float, random: Random) -> tuple[Array, Payload]:
    """A posture in which the tool is well clear of the table, and a load that it can lift."""
    each, limits = arm.robot.per_joint, arm.robot.settings.limits
    while True:
        q = each("home") + random.uniform(-_SPREAD, _SPREAD, len(each("home")))
        mass = heaviest * random.choice([0.0, 1.0, *random.random(6) ** 1.5])
        way = random.normal(size=3)
        center = way / np.linalg.norm(way) * random.uniform(0.0, _OFF_CENTRE)
        torques = arm.model.with_payload(mass, center).gravity_torque(q)
        position = arm.model.pose(q).position
        inside = (q > each("lower") + 0.1).all() and (q < each("upper") - 0.1).all()
        inside &= position[2] > 0.15 and np.linalg.norm(position) < (limits.radius_m or 9) - 0.01
        if inside and (abs(torques) < _LIFTABLE * each("max_torque")).all():
            return q, Payload(mass_kg=mass, center_m=tuple(center))


def weigh_loads(
    robot: Robot, driver: str, baseline: bool, count: int, seed: int, **flaws: Any
) -> Iterator[Case]:
    """Each load is put into the hand of a new arm, undeclared, a second before it is weighed.
    The `baseline` is one weighing of the empty hand, at home."""
    random = np.random.default_rng(seed)
    while count:
        arm = Trial(robot, "geared", driver, **flaws)
        q, load = _draw(arm, HEAVIEST[robot.settings.name], random)
        arm.enable()
        with suppress(MoveFailed):  # friction may keep it a millimetre short
            arm.move_home(1.5)
        if baseline:
            arm.weigh(empty=True)
        try:
            arm.move_joints(q, 1.0)
        except ControlError as error:
            if error.code == "would_collide":
                continue
        for share in np.linspace(0.1, 1.0, 10):
            arm.plant.payload = Payload(mass_kg=share * load.mass_kg, center_m=load.center_m)
            arm.sleep(0.03)
        arm.sleep(1.0)
        began, found, trouble = arm.now(), np.nan, ""
        try:
            found = arm.weigh()
        except ControlError as error:
            trouble = error.message
        count -= 1
        yield Case(load.mass_kg, found, arm.now() - began, trouble)


def summary(cases: list[Case]) -> str:
    weighed = [case for case in cases if not case.trouble]
    ratios = np.array([case.error_ratio for case in weighed])
    worst = weighed[int(ratios.argmax())]
    return (
        f"{(ratios <= 1).sum()} of {len(cases)} on target, {len(cases) - len(weighed)} failed; "
        f"median error {1e3 * np.median([abs(c.found - c.mass) for c in weighed]):.0f} g, worst "
        f"{worst.found:.3f} for {worst.mass:.3f} kg; {np.median([c.seconds for c in weighed]):.2f} "
        f"s, at most {max(c.seconds for c in weighed):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.weighing", description=__doc__)
    parser.add_argument("robots", nargs="*", default=list(HEAVIEST))
    parser.add_argument("--driver", default="emulated", choices=("emulated", "mujoco", "sim"))
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--other-gears", action="store_true", help="drawn from the seed")
    options = parser.parse_args()
    for name in options.robots:
        robot, random = load_robot(name), np.random.default_rng(options.seed)
        flaws = other_gears(len(robot.joints), random) if options.other_gears else {}
        fitted = identified(name, options.driver, **flaws)
        for label, file, baseline in (
            ("shipped, empty hand first", robot, True),
            ("identified", fitted, False),
            ("identified, gears declared", with_gears(fitted), False),
            ("shipped", robot, False),
        ):
            run = options.driver, baseline, options.cases, options.seed
            cases = list(weigh_loads(file, *run, **flaws))
            print(f"{name}, {label}: {summary(cases)}", flush=True)
            for case in (case for case in cases if case.trouble):
                print(f"  {case.mass:.3f} kg: {case.trouble}")


if __name__ == "__main__":
    main()
