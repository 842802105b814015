"""The tables of docs/performance.md: a simulated hand on the leader, through the emulated drives.

python -m benchmarks.teleoperation [SEED] [ROBOT ...]

Lockstep on MuJoCo, so they repeat. The seed draws the posture, and the directions of the swings
and of the walls. The hand is 1 kg on 1,000 N/m; a loose one is 0.3 kg on 100 N/m.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.accuracy import table
from benchmarks.gears import identify_copy
from benchmarks.teleoperation import peer
from benchmarks.teleoperation.rig import FIRM, LOOSE, Rig, pair_of
from benchmarks.teleoperation.trials import come_to_rest, press, swing
from controlsvc.config.simulation import PlantName
from controlsvc.errors import MoveFailed
from controlsvc.robot import Robot

_PLANTS: tuple[PlantName, ...] = "rough", "geared"
_SPAN = 0.15  # [rad] of the postures
_PRESS = 15.0  # [N] times the feedback, to which the hand's spring is stretched


def cases(names: list[str]) -> Iterator[tuple[tuple[str, ...], Robot, PlantName]]:
    for name in names:
        for plant in _PLANTS:
            yield (f"`{name}`", plant, "shipped"), pair_of(name), plant
            with TemporaryDirectory() as folder:
                fitted = pair_of(str(identify_copy(name, Path(folder), plant)))
            yield (f"`{name}`", plant, "identified"), fitted, plant


def posed(robot: Robot, plant: PlantName, seed: int, delay: int = 0) -> tuple[Rig, np.ndarray]:
    """A rig in the seed's posture, and three directions at right angles."""
    rig, random = Rig(robot, plant, delay=delay), np.random.default_rng(seed)
    with suppress(MoveFailed):  # friction may hold a joint short of the posture
        rig.move_joints(
            rig.state().q + np.tile(random.uniform(-1, 1, len(rig.leader.joints)), 2) * _SPAN
        )
    away = rig.leader.true_pose().position - rig.follower.true_pose().position
    while True:  # walls are endless, and must face the leader too
        directions = np.linalg.qr(random.normal(size=(3, 3)))[0]
        if np.abs(directions @ away).min() > 0.5:
            return rig, directions * np.sign(directions @ away)[:, None]


def free_air(robot: Robot, plant: PlantName, seed: int) -> tuple[str, ...]:
    errors, forces = [], []
    for makers in False, True:
        rig, directions = posed(robot, plant, seed)
        peer.take_over(rig) if makers else rig.couple(0.3)
        error, force, travel = np.transpose([swing(rig, way) for way in directions])
        errors.append(f"{1e3 * np.sqrt(np.mean(error**2)):.1f}")
        forces.append(np.sqrt(np.mean(force**2) / np.mean(travel**2)) * 0.04 / np.sqrt(2.0))
    return " / ".join(errors), f"{forces[0]:.1f} / {forces[1]:.1f}", f"{forces[0] / forces[1]:.2f}"


def walls(robot: Robot, plant: PlantName, seed: int) -> tuple[str, ...]:
    cells, ringing, moving = [], [], []
    for feedback, grip, delay in (0.3, FIRM, 0), (1.0, FIRM, 0), (1.0, FIRM, 2), (1.0, LOOSE, 2):
        rig, directions = posed(robot, plant, seed, delay)
        swing(rig.couple(feedback), directions[0], 0.02, 2.0)  # as it is in use, not just engaged
        start, forces = rig.snapshot(), []
        for normal in directions:
            pressed, hand = press(rig, normal, grip, _PRESS * feedback * (2.0 - feedback))
            forces.append((pressed.felt_n, feedback * pressed.contact_n))
            ringing.append(pressed.ringing_m)
            moving.append(come_to_rest(rig, hand)[1] if rig.state().fault is None else np.inf)
            rig.plant.surfaces = []
            rig.restore(start)
        if not delay:
            felt, due = np.transpose(forces)
            cells.append(f"{felt.sum() / due.sum():.2f}, {np.abs(felt - due).max():.1f} N")
    return *cells, f"{1e3 * max(ringing):.1f}", f"{1e3 * max(moving):.1f}"


def main(seed: str = "1", *names: str) -> None:
    heads = ["Robot", "Plant", "File", "Error [mrad]", "Hand [N]", "Ratio"]
    heads += ["Felt at 0.3", "Felt at 1", "Swing, held [mm]", "Let go [mm]"]
    rows = (
        (*label, *free_air(robot, plant, int(seed)), *walls(robot, plant, int(seed)))
        for label, robot, plant in cases([*names] or ["yam", "openarm"])
    )
    table(heads, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
