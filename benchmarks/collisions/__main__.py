"""Seeded episodes of commands that aim at a collision, judged by the true geometry.

python -m benchmarks.collisions [EPISODES] [FIRST_SEED]

coal judges every 8 ms, leaving out solids that overlap at home and two wrists that are drawn
nested. Fingers may be up to 2 mm below the table.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.collisions.episode import Outcome, episode
from controlsvc.robot import shipped_robots

# The others have campaigns of their own.
NAMES = sorted(shipped_robots().keys() - {"delta", "yam_mobile", "yam_teleop"})


def robot_of(seed: int) -> str:
    return NAMES[seed // 2 % len(NAMES)]


def main(episodes: int = 1000, first_seed: int = 0) -> int:
    outcomes: dict[str, list[Outcome]] = {name: [] for name in NAMES}
    seeds = range(first_seed, first_seed + episodes)
    with ProcessPoolExecutor() as pool:
        for seed, outcome in zip(
            seeds, pool.map(episode, map(robot_of, seeds), seeds), strict=True
        ):
            outcomes[robot_of(seed)].append(outcome)
            if not outcome.is_safe:
                print(f"{robot_of(seed)}, seed {seed}: {outcome}", flush=True)
    print("| Robot | Safe | Met the barrier | Touched | Not home | Fingers below the table |")
    print("|---|---|---|---|---|---|")
    for name, results in outcomes.items():
        counts = [
            sum(bool(getattr(result, field)) for result in results)
            for field in ("is_safe", "met_barrier", "touched", "trouble")
        ]
        depth = 1e3 * max(0.0, *(result.finger_depth_m for result in results), 0.0)
        print(
            "| {} | {} of {} | {} | {} | {} | {:.1f} mm |".format(
                name, counts[0], len(results), *counts[1:], depth
            )
        )
    return int(not all(result.is_safe for results in outcomes.values() for result in results))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
