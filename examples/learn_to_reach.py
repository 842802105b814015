"""Train a linear policy on Reach-v0 by random search, and then try it on goals that it never saw.

python examples/learn_to_reach.py             on the production driver and emulated drives
python examples/learn_to_reach.py ENDPOINT    on a daemon's: controlsvc run yam --driver emulated
"""

import sys
import time

import gymnasium
import numpy as np

TASK = "controlsvc.gym:Reach-v0"
ROUNDS, DIRECTIONS, NOISE, STEP = 40, 6, 0.3, 0.4


def episode(env, weights, seed):
    """Returns the sum of its rewards, and its last info."""
    (seen, info), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        features = np.concatenate((seen["goal"] - seen["position"], seen["lead"])) / 0.05
        seen, reward, terminated, truncated, info = env.step(weights @ features)
        total, over = total + reward, terminated or truncated
    return total, info


def train(seed=0):
    """Try each random change both ways on the same episode, and go the way that paid."""
    random, weights = np.random.default_rng(seed), np.zeros((3, 6))
    with gymnasium.make(TASK, robot="yam", plant="rough", randomize=True) as env:
        for _ in range(ROUNDS):
            changes, totals = random.standard_normal((DIRECTIONS, *weights.shape)), []
            for change in NOISE * changes:
                same = int(random.integers(1000, 2**31))
                totals.append([episode(env, weights + way * change, same)[0] for way in (1, -1)])
            gains = np.array(totals) @ (1, -1) / (np.std(totals) + 1e-9)
            weights += STEP * np.tensordot(gains, changes, 1) / DIRECTIONS
    return weights


def try_out(weights, goals, **arm):
    """Returns how far [m] from each goal it ended."""
    distances = []
    with gymnasium.make(TASK, robot="yam", **arm) as env:
        for seed in range(goals):
            info = episode(env, weights, seed)[1]
            if "ended_by" in info:
                sys.exit(info["message"])
            distances.append(info["distance"])
            print(f"Goal {seed + 1}: {1e3 * distances[-1]:.1f} mm away.")
    return distances


if __name__ == "__main__":
    policy = train()
    print(f"Trained, after {time.process_time():.0f} s of processor time.")
    try_out(policy, 5, **{"endpoint": sys.argv[1]} if sys.argv[1:] else {"driver": "emulated"})
