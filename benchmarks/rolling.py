"""yam_mobile on MuJoCo, with wheels that roll on a floor. Every figure is of the true plant.

python -m benchmarks.rolling                            tracking, drift and every ending
python -m benchmarks.rolling EPISODES [FIRST_SEED]      hostile episodes, on every kind of base
"""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from controlsvc import Pose
from controlsvc.config.schema import Payload
from controlsvc.driver import DriverOptions, make_driver
from controlsvc.errors import Refused
from controlsvc.figure_eight import RollingEight
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Spread

EXAMPLES = Path(__file__).parents[1] / "examples/robots"
ROBOTS = "yam_mobile", EXAMPLES / "differential.toml", "yam_mobile", EXAMPLES / "mecanum.toml"
STRETCHED = 0.0, 1.75, 1.75, -0.1, 0.0, 0.0  # at the arm's radius, and high
MOST_TILT, MOST_SLIP = 0.005, 0.05  # [rad, m/s]
SLIP_TIME = 0.03  # [s] of its mean: MuJoCo's mecanum wheels hop off the floor for single steps
AT_REST = 0.01  # [m/s or rad/s]


class Watch:
    """The worst that the base has truly done since this was made."""

    def __init__(self, robot):
        self.tilt = self.slip = self.speed = self.travel = self.beyond = 0.0
        self._plant, self._place = robot.plant, robot.plant.base_coordinates[:2]
        arms = slice(len(robot.robot.coordinates), None)
        self._ends = robot.robot.per_joint("lower")[arms], robot.robot.per_joint("upper")[arms]
        self._slipping, self._share = 0.0, robot.period / SLIP_TIME
        robot.on_tick.append(self._note)

    def _note(self):
        plant, before, (lower, upper) = self._plant, self._place, self._ends
        self._place, q = plant.base_coordinates[:2], plant.q[-len(lower) :]
        self.travel += math.dist(before, self._place)
        self._slipping += self._share * (plant.slip - self._slipping)
        self.tilt, self.slip = max(self.tilt, plant.base_tilt), max(self.slip, self._slipping)
        self.speed = max(self.speed, math.hypot(*plant.base_twist[:2]))
        self.beyond = max(self.beyond, (lower - q).max(), (q - upper).max())


class Liar:
    """Stands between a driver and the loop. `lie` changes a motor's q and qd; None is silence."""

    def __init__(self, robot, motor, lie):
        self._read, self._motor, self._lie = robot.driver.read, motor, lie
        self._last = robot.controller.sample.state[:2, motor].tolist()
        self._since, robot.driver.read = robot.now(), self.read

    def read(self, now, sample):
        self._read(now, sample)
        motor, reading = self._motor, sample.state[:2, self._motor]
        if self._lie is None:
            sample.unanswered[motor] += 1
            reading[:], sample.age[motor] = self._last, now - self._since
        else:
            reading[:] = self._lie(*reading.tolist(), *self._last)


# From a reading, and the last true one.
LIES = {
    "silent": None,
    "frozen": lambda q, qd, q0, qd0: (q0, qd0),
    "dead": lambda q, qd, q0, qd0: (q0, 0.0),
    "no speed": lambda q, qd, q0, qd0: (q, 0.0),
    "false speed": lambda q, qd, q0, qd0: (q, qd + 15.0),
    "jumped": lambda q, qd, q0, qd0: (q + 1.0, qd),
    "reversed": lambda q, qd, q0, qd0: (2 * q0 - q, -qd),
    "not a number": lambda q, qd, q0, qd0: (math.nan, qd),
}


def at_home(name="yam_mobile", driver="mujoco", plant="exact"):
    robot = Lockstep(name, driver, plant=plant)
    robot.reset(robot.robot.per_joint("home"))
    return robot


def tool_by_odometry(robot):
    """The true arm on a base that is where its odometry says."""
    on_base = robot.plant.base_pose.inverse() @ robot.plant.tool_pose("arm")
    return robot.state().pose @ on_base


def figure_eight(robot, duration=RollingEight.DURATION):
    """[m]: the tool's worst error by odometry, and its worst drift from the truth."""
    arm, errors = robot.group("arm"), []
    robot.group("base").follow_tool("arm")
    path = RollingEight(arm.state().reference_pose, robot.now() + 0.2, duration=duration)
    while robot.now() < path.start + duration:
        arm.servo(*path.at(robot.now() + 0.15))
        robot.sleep(0.02)
        believed, truth = tool_by_odometry(robot), robot.plant.tool_pose("arm")
        errors.append(
            (believed.distance_to(path.at(robot.now()).pose), believed.distance_to(truth))
        )
    return np.max(errors, axis=0)


def circle(robot, seconds=5.0):
    """[m]: how far the tool strays, by odometry and truly, while the base drives a circle 20 cm
    wide under it; and the true width of that circle."""
    arm, base, errors, places = robot.group("arm"), robot.group("base"), [], []
    goal = arm.move_to(Pose(position=[-0.03, 0, 0.05]), relative_to="base").reference_pose
    truly, start, center = robot.plant.tool_pose("arm"), robot.now() + 0.15, base.state().q
    while robot.now() < start + seconds + 0.5:
        time = robot.now() + 0.1
        share = min(max((time - start) / seconds, 0.0), 1.0)
        angle = math.tau * share - math.sin(math.tau * share)
        offset = 0.1 * math.sin(angle), 0.1 * (1 - math.cos(angle)), 0.0
        base.servo_joints(center + offset, time=time)
        robot.sleep(0.02)
        strayed = tool_by_odometry(robot).distance_to(goal)
        errors.append((strayed, robot.plant.tool_pose("arm").distance_to(truly)))
        places.append(robot.plant.base_coordinates[:2])
    return *np.max(errors, axis=0), np.ptp(places, axis=0).min()


def _slow_loop(robot):
    for _ in range(20):
        robot.stall(12)


ENDINGS = {
    "stream ends": lambda robot: None,
    "stop": lambda robot: robot.stop(),
    "lease ends": lambda robot: robot.end_lease(),
    "shutdown": lambda robot: robot.shut_down(),
    "forced disable": lambda robot: robot.disable(force=True),
    "exception": lambda robot: robot.controller.fail(),
    "slow loop": _slow_loop,
    "wheel silent": lambda robot: Liar(robot, 1, None),
    "wheel frozen": lambda robot: Liar(robot, 1, LIES["frozen"]),
}


def ending(robot, name, twist=(0.5, 0.0, 0.8)):
    """From full speed, with the arm stretched out and loaded. Returns a `Watch` of the ending."""
    robot.reset([0.0] * len(robot.robot.coordinates) + [*STRETCHED])
    robot.group("arm").set_payload(1.0)
    robot.plant.tools[1].payload = Payload(mass_kg=1.0)
    for _ in range(75):
        robot.group("base").servo_twist([*twist[:2], 0, 0, 0, twist[2]])
        robot.sleep(0.02)
    assert robot.state().fault is None
    watch = Watch(robot)
    ENDINGS[name](robot)
    robot.sleep(4.5 if name == "forced disable" else 2.5)  # the falling arm rocks it
    robot.on_tick.clear()
    vars(robot.driver).pop("read", None)
    return watch


class Outcome(NamedTuple):
    trouble: str
    fault: str | None
    tilt: float
    slip: float
    speed: float  # the top, over the limit
    beyond: float  # [rad] of an arm's joint, past its end
    run_on: float  # [m] after the client has died
    left: float  # [m/s or rad/s] in the end

    @property
    def is_safe(self):
        upright = self.tilt < MOST_TILT and self.slip < MOST_SLIP and self.beyond < 0.01
        return upright and self.speed < 1.6 and self.run_on < 0.6 and self.left < AT_REST


def _send_anything(robot, random):
    """For a moment. What is refused is part of the test."""
    base, arm, twist = robot.group("base"), robot.group("arm"), random.normal(0, 1, 6)
    on_floor = twist * (1, robot.describe().rolling.holonomic, 0, 0, 0, 1)
    step = Pose.from_rotation_vector(position=on_floor[:3], rotation_vector=on_floor[3:])
    goal, posture = base.state().q + twist[: len(base.state().q)], random.uniform(-1, 2, 6)
    once = (
        lambda: base.follow_tool("arm"),
        lambda: base.move_to(step, 1.0, wait=False, relative_to="base"),
        lambda: base.move_joints(goal, 1.0, wait=False),
        lambda: arm.move_joints(posture, 2.0, wait=False),
        lambda: arm.move_to(Pose(position=0.1 * twist[:3]), wait=False, relative_to="base"),
        lambda: (robot.stop(), robot.enable()),
    )
    streams = (
        lambda: base.servo_twist(on_floor),
        lambda: base.servo_twist(on_floor),
        lambda: base.servo_twist(on_floor, "world"),
        lambda: base.servo_joints(goal),
        lambda: arm.servo_twist(0.4 * twist),
        lambda: arm.servo_joints(posture),
    )
    with suppress(Refused):
        once[random.integers(len(once))]()
    stream, until = streams[random.integers(len(streams))], robot.now() + random.uniform(0.2, 1.2)
    while robot.now() < until:
        with suppress(Refused):
            stream()
        robot.sleep(0.02)


def episode(seed, name=None):
    """Random commands; one trouble; more commands; and then the client dies."""
    random, loaded = np.random.default_rng(seed), load_robot(name or ROBOTS[seed % len(ROBOTS)])
    driver = make_driver("mujoco", loaded, DriverOptions(plant="rough", lockstep=True))
    with Lockstep(loaded, driver, spread=Spread(mass=0.3)) as robot:
        robot.reset(loaded.per_joint("home"), seed)
        watch, plant = Watch(robot), robot.plant
        for _ in range(3):
            _send_anything(robot, random)
        trouble = str(random.choice(["none", "slow loop", "stall", "push", "push", *LIES]))
        if trouble in LIES:
            Liar(robot, random.integers(len(loaded.wheels)), LIES[trouble])
        elif trouble == "push":
            plant.external_wrench = random.uniform(-1, 1, 6) * (60, 60, 0, 0, 0, 15)
            robot.sleep(0.4)
            plant.external_wrench = np.zeros(6)
        elif trouble != "none":
            for _ in range(15 if trouble == "slow loop" else 1):
                robot.stall(int(random.integers(3, 15) if trouble == "slow loop" else 45))
        for _ in range(3):
            _send_anything(robot, random)
        robot.end_lease(taken_over=True)
        before = watch.travel
        robot.sleep(4.0)
        fault, speed = robot.state().fault, watch.speed / loaded.settings.base.speed_m_s
        figures = watch.tilt, watch.slip, speed, watch.beyond, watch.travel - before
        return Outcome(trouble, fault and fault.code, *figures, np.abs(plant.base_twist).max())


def campaign(episodes, first_seed=0):
    outcomes = []
    for seed in range(first_seed, first_seed + episodes):
        outcomes.append(outcome := episode(seed))
        if not outcome.is_safe:
            print(f"seed {seed}: {outcome}", flush=True)
    tilt, slip, speed, _, run_on, _ = np.max([outcome[2:] for outcome in outcomes], axis=0)
    print(
        f"{sum(outcome.is_safe for outcome in outcomes)} of {episodes} safe. At most: tilt "
        f"{1e3 * tilt:.1f} mrad, slip {1e3 * slip:.0f} mm/s, {speed:.0%} of the speed limit, and "
        f"{run_on:.2f} m after the client's death."
    )
    harmless = [each for each in outcomes if each.trouble == "none"]
    print(f"Faults without a trouble: {[each.fault for each in harmless if each.fault]}")
    return int(not all(outcome.is_safe for outcome in outcomes))


def main():
    print("| Plant | Figure-eight, by odometry | Drift | Circle, by odometry | Circle, truly |")
    print("|---|---|---|---|---|")
    for plant in "exact", "rough":
        figures = *figure_eight(at_home(plant=plant)), *circle(at_home(plant=plant))[:2]
        print(f"| {plant} | " + " | ".join(f"{1e3 * each:.2f} mm" for each in figures) + " |")
    print("\n| Ending, on the rough plant | Stops within | Tilt | Slip |\n|---|---|---|---|")
    robot = at_home(plant="rough")
    for name in ENDINGS:
        watches = [ending(robot, name, twist) for twist in ((0.5, 0, 0), (-0.35, 0.35, 0.8))]
        travel, tilt, slip = np.max([(w.travel, w.tilt, w.slip) for w in watches], axis=0)
        print(f"| {name} | {travel:.2f} m | {1e3 * tilt:.2f} mrad | {1e3 * slip:.1f} mm/s |")


if __name__ == "__main__":
    sys.exit(campaign(*map(int, sys.argv[1:])) if sys.argv[1:] else main())
