"""The delta's pick-and-place cycle, and hostile episodes, on MuJoCo's own loop closures.

python -m benchmarks.closed_chains [EPISODES] [FIRST_SEED]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.closed_chains.cycle import cycle_error
from benchmarks.closed_chains.hostile import ROBOTS, episode

_CYCLES = 10


def main(episodes: int = 200, first_seed: int = 0) -> int:
    with ProcessPoolExecutor() as pool:
        for plant in "exact", "rough":
            errors = pool.map(partial(cycle_error, plant), range(first_seed, first_seed + _CYCLES))
            print(f"The cycle, {plant} plant: within {1e3 * max(errors):.2f} mm.", flush=True)
        seeds = range(first_seed, first_seed + episodes)
        outcomes = dict(zip(seeds, pool.map(episode, seeds), strict=True))
    print("| Robot | Safe | Nearest to a singularity | Faults |\n|---|---|---|---|")
    for name in ROBOTS:
        if own := [outcome for outcome in outcomes.values() if outcome.robot == name]:
            safe, nearest = (
                sum(each.is_safe for each in own),
                min(each.least_distance for each in own),
            )
            faults = dict(Counter(fault for each in own for fault in each.faults))
            print(f"| {name} | {safe} of {len(own)} | {nearest:.3f} rad | {faults} |")
    failed = {seed: outcome for seed, outcome in outcomes.items() if not outcome.is_safe}
    for seed, outcome in failed.items():
        print(f"Seed {seed}: {outcome}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
