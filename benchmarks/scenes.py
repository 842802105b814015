"""The two examples that work in a scene, from random starts, judged on the scene's true bodies.

python -m benchmarks.scenes [--runs 20] [--first-seed 1000]
"""

import argparse
import contextlib
import io
import math
from itertools import product
from typing import NamedTuple

import numpy as np

from controlsvc import ControlError, Pose
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant.as_mjcf import MAX_STEP_S
from examples.insert_peg import insert_peg
from examples.pick_and_place import pick_and_place

PLACED_WITHIN_M = 0.003
SEATED_WITHIN_M = 0.001
MOST_SIDEWAYS_N = 10.0
HOLE_ERROR_M = (0.001, 0.002)  # at least twice the play, in any direction
TURN_ERROR_RAD = math.radians(1)
SEEN_WITHIN_M = 0.0005  # of where the cube or the peg is said to be, along each axis


class Outcome(NamedTuple):
    trouble: str  # empty for a success
    miss_m: float  # of the cube from its goal, or of the peg's foot from the hole's bottom
    sideways_n: float  # the greatest level force of the block on the peg, in any step


def _flat(position, turn):
    return Pose.from_rotation_vector(position=position, rotation_vector=(0, 0, turn))


def _somewhere(random, side, height):
    """On the table to the left or the right of the arm, and turned by up to 30° either way."""
    reach, bearing = random.uniform(0.24, 0.36), side * random.uniform(0.25, 0.8)
    position = reach * math.cos(bearing), reach * math.sin(bearing), height
    return _flat(position, random.uniform(-1, 1) * math.radians(30))


def _start(random, arm, name, height):
    """Put the arm near home and the body `name` on the table. Returns it as seen, and
    the side that is free.
    """
    side, home = random.choice([-1, 1]), arm.robot.per_joint("home")
    arm.enable()
    arm.move_joints(home + random.uniform(-0.3, 0.3, len(home)))
    arm.plant.scene.body(name).pose = pose = _somewhere(random, side, height)
    return pose @ Pose(position=[*random.uniform(-1, 1, 2) * SEEN_WITHIN_M, 0]), -side


def _attempt(arm, held, job, *arguments):
    """Run `job`. Returns what went wrong, which includes any touch but the fingers' on `held`."""
    scene, touched = arm.plant.scene, set()

    def watch():
        for contact in scene.contacts(scene.links):
            if not (contact.first in scene.fingers and contact.second == held):
                touched.add(f"{contact.first} touched {contact.second}")

    arm.on_tick.append(watch)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            job(arm, *arguments)
    except (ControlError, SystemExit) as error:
        return str(error)
    fault = arm.state().fault
    return fault.code if fault else ", ".join(sorted(touched))


def _sideways_forces(arm):
    """A list that grows at each tick, and during the insertion at each step: a blow is brief."""
    scene, advance, forces = arm.plant.scene, arm.plant.advance, [0.0]
    peg, hole = scene.body("peg"), scene.body("hole").pose

    def sideways():
        return math.hypot(*scene.force("peg", "hole")[:2])

    def by_steps(seconds):
        steps = math.ceil(seconds / MAX_STEP_S - 1e-6) or 1
        for _ in range(steps):
            advance(seconds / steps)
            forces.append(sideways())

    def choose():
        forces.append(sideways())
        working = arm.plant.grippers[0].width < 0.025 and peg.pose.distance_to(hole) < 0.067
        arm.plant.advance = by_steps if working else advance

    arm.on_tick.append(choose)
    return forces


def cube_run(seed, driver="mujoco", plant="exact", job=pick_and_place):
    random = np.random.default_rng(seed)
    with Lockstep("yam", driver, plant=plant, scene="table.xml") as arm:
        seen, side = _start(random, arm, "cube", 0.01)
        goal, cube, heights = _somewhere(random, side, 0.01), arm.plant.scene.body("cube"), [0.0]
        arm.on_tick.append(lambda: heights.append(cube.pose.position[2]))
        trouble = _attempt(arm, "cube", job, seen, goal)
        miss = cube.pose.distance_to(goal)
        if miss > PLACED_WITHIN_M or cube.pose.angle_to(goal) > 0.1:
            trouble = trouble or "misplaced"
        return Outcome(trouble or "not lifted" * int(max(heights) < 0.05), miss, 0.0)


def peg_run(seed, driver="mujoco", plant="exact", job=insert_peg):
    random = np.random.default_rng(seed)
    with Lockstep("yam", driver, plant=plant, scene="peg.xml") as arm:
        scene = arm.plant.scene
        seen, side = _start(random, arm, "peg", 0.035)
        scene.body("hole").pose = hole = _somewhere(random, side, 0.0)
        off, way = random.uniform(*HOLE_ERROR_M), random.uniform(0, math.tau)
        turn = random.uniform(-1, 1) * TURN_ERROR_RAD
        told = hole @ _flat((off * math.cos(way), off * math.sin(way), 0), turn)
        forces = _sideways_forces(arm)
        trouble = _attempt(arm, "peg", job, seen, told)
        miss = (scene.body("peg").pose @ Pose(position=(0, 0, -0.035))).distance_to(hole)
        trouble = trouble or "not seated" * (miss > SEATED_WITHIN_M)
        return Outcome(trouble or "forced" * (max(forces) >= MOST_SIDEWAYS_N), miss, max(forces))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scenes", description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--job", choices=["cube", "peg"], help="only this one")
    parser.add_argument("--driver", choices=["mujoco", "emulated"], help="only this one")
    parser.add_argument("--plant", choices=["exact", "rough", "geared"], help="only this one")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    runs = {"cube": cube_run, "peg": peg_run}
    chosen = {options.job, options.driver, options.plant} - {None}
    plants = [options.plant] if options.plant else ["exact", "rough"]
    for job, driver, plant in product(runs, ("mujoco", "emulated"), plants):
        if not chosen <= {job, driver, plant}:
            continue
        outcomes = [runs[job](seed, driver, plant) for seed in seeds]
        troubles, misses, forces = zip(*outcomes, strict=True)
        line = f"{job:4} {driver:8} {plant}  {troubles.count('')} of {len(seeds)}"
        line += f"  off by {1e3 * np.median(misses):.2f} mm, {1e3 * max(misses):.2f} at most"
        if job == "peg":
            line += f"  sideways {np.median(forces):.1f} N, {max(forces):.1f} at most"
        print(line, flush=True)
        for seed, trouble in zip(seeds, troubles, strict=True):
            if trouble:
                print(f"     seed {seed}: {trouble}")


if __name__ == "__main__":
    main()
