"""Seeded episodes of hostile commands on MuJoCo, with its joint stops off.

python -m benchmarks.hostile [EPISODES] [FIRST_SEED] [--geared]

--geared takes that plant in place of the exact and the rough one, on the built-in physics.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.hostile.episode import Outcome, episode
from controlsvc.robot import shipped_robots


def main(episodes: int = 1000, first_seed: int = 0, geared: bool = False) -> int:
    # The others have campaigns of their own.
    names = sorted(shipped_robots().keys() - {"delta", "yam_mobile", "yam_teleop"})
    outcomes: dict[str, list[Outcome]] = {name: [] for name in names}
    seeds = range(first_seed, first_seed + episodes)
    robots = [names[seed // 2 % len(names)] for seed in seeds]
    with ProcessPoolExecutor() as pool:
        for name, seed, outcome in zip(
            robots, seeds, pool.map(partial(episode, geared=geared), robots, seeds), strict=True
        ):
            outcomes[name].append(outcome)
            if not outcome.is_safe:
                print(f"{name}, seed {seed}: {outcome}", flush=True)
    print("| Robot | Safe | Least room to a limit | Top speed, of its limit | Below the table |")
    print("|---|---|---|---|---|")
    for name, results in outcomes.items():
        beyond, speed, _, below = np.max([result[:4] for result in results], axis=0)
        safe = f"{sum(result.is_safe for result in results)} of {len(results)}"
        under = max(below, 0.0) * 1e3
        print(f"| {name} | {safe} | {-beyond * 1e3:.1f} mrad | {speed:.1%} | {under:.1f} mm |")
    return int(not all(result.is_safe for results in outcomes.values() for result in results))


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "--geared"]
    sys.exit(main(*numbers, geared="--geared" in sys.argv))
