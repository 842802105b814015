"""One seeded episode of hostile commands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.hostile.others import (
    JOINTS,
    SHAPES,
    TASKS,
    TORQUES,
    WEIGHINGS,
    clear_shapes,
    grasps,
)
from benchmarks.hostile.poses import POSES, Kind
from benchmarks.scenarios import Side, Trial, shipped, sides, with_gears
from controlsvc import ControlError
from controlsvc.pose import Array

MOTIONS = (*POSES, *JOINTS, *TORQUES, *TASKS)
KINDS = (*MOTIONS, *SHAPES, *WEIGHINGS)
SECONDS = 3.0


class Outcome(NamedTuple):
    beyond_limit_rad: float  # negative: the least room that was left
    speed_ratio: float  # of a joint or the tool, to its limit
    torque_ratio: float
    below_table_m: float
    trouble: str  # a fault, or why the arm did not get home

    @property
    def is_safe(self) -> bool:
        within = self.beyond_limit_rad <= 0 and self.speed_ratio <= 1.05 and self.torque_ratio <= 1
        return within and self.below_table_m < 0.002 and not self.trouble


def episode(name: str, seed: int, choice: Sequence[Kind] = KINDS, geared: bool = False) -> Outcome:
    """For each arm, two kinds of commands in a row. The law is random, and every other seed is on
    the rough plant. On the `geared` one, those have their gears declared."""
    random = np.random.default_rng(seed)
    if geared:
        robot = with_gears(shipped(name), load_friction=0.25) if seed % 2 else shipped(name)
        trial = Trial(robot, "geared", "sim", joint_stops=False).at_home()
    else:
        trial = Trial(name, "rough" if seed % 2 else "exact", joint_stops=False).at_home()
    each, arms = trial.robot.per_joint, sides(trial)
    trial.set_law(random.choice(["full", "full", "block", "impedance"]).item())
    plant, command = trial.plant, trial.controller.command
    seen = trial.watch(lambda: np.concatenate((plant.link_q, plant.link_qd, command.torque)))
    trouble = ""
    try:
        for kinds in random.choice(len(choice), (2, len(arms))):
            chosen = [(choice[kind], arm) for kind, arm in zip(kinds, arms, strict=True)]
            if len(arms) > 1 and (pair := [each for each in chosen if each[0] is grasps]):
                chosen = pair[:1]  # it takes both arms
            sends = [kind(arm, random) for kind, arm in chosen]
            rate_hz = random.choice([10.0, 50.0, 200.0])
            trial.stream(SECONDS / 2, lambda sends=sends: [send() for send in sends], rate_hz)
            if len(chosen) < len(arms):
                trial.grasp(*trial.describe().groups, squeeze=1.0).release()
        if choice is not POSES:  # the others may leave soft springs on
            trial.set_joint_impedance(None)
        clear_shapes(trial)
        trial.move_home(speed=1.5)
    except ControlError as error:
        trouble = str(trial.state().fault or error)
    q, qd, torque = np.split(np.array(seen), 3, axis=1)
    every = max(round(0.005 / trial.period), 1)
    speed, below = np.max([_of_tool(arm, q[::every], qd[::every]) for arm in arms], axis=0)
    return Outcome(
        float(np.max([q - each("upper"), each("lower") - q])),
        float(max((np.abs(qd) / each("max_velocity")).max(), speed)),
        float((np.abs(torque) / each("max_torque")).max()),  # NaN fails `is_safe` too
        float(below),
        trouble,
    )


def _of_tool(arm: Side, q: Array, qd: Array) -> tuple[float, float]:
    """Its top speed, of its limit, and its depth [m] below a level table, from (ticks, n) rows."""
    q, qd, limits = q[:, arm.joints], qd[:, arm.joints], arm.robot.settings.limits
    twists = np.array([arm.model.jacobian(at) @ rate for at, rate in zip(q, qd, strict=True)])
    most = limits.tool_speed_m_s, limits.tool_speed_rad_s
    speed = (np.linalg.norm(twists.reshape(-1, 2, 3), axis=2) / most).max()
    lowest = min(arm.model.pose(at).position[2] for at in q[::2]) - arm.robot.base.position[2]
    return speed, limits.table.point[2] - lowest if limits.table else -np.inf
