"""What a step of Reach-v0 costs, beside a hand-written loop on release 0.1.0; and a reset.

All is processor time, on the YAM with the `sim` driver and the exact plant. The peer is taken from
this repository's history, and runs in a process of its own, in turns with ours.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

from benchmarks._by_hand import STEPS, actions, by_hand
from benchmarks._live import main
from controlsvc.testing import Lockstep

ROOT = Path(__file__).parents[1]
PEER = "2ab8e13"


def unpacked_peer():
    folder = ROOT / "build" / PEER  # it stays, so that its kernels are compiled once
    if not folder.exists():
        archive = subprocess.run(
            ["git", "archive", PEER], cwd=ROOT, capture_output=True, check=True
        )
        folder.mkdir(parents=True)
        subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
        for name in "drivers", "robots":
            (folder / f"controlsvc_{name}").symlink_to(name)
    return folder


def seconds(call):
    began = time.process_time()
    call()
    return time.process_time() - began


def median_ms(call, times):
    return 1e3 * float(np.median([seconds(call) for _ in range(times)]))


def steps(rounds):
    """[µs] a step, as the median over `rounds`."""
    env, folder = gymnasium.make("controlsvc.gym:Reach-v0", robot="yam"), unpacked_peer()
    env.reset(seed=0)
    arm, shares, today = env.unwrapped.arm, actions(), by_hand()
    still = Lockstep("yam", fast=True)
    still.reset(still.describe().home)
    still.servo(still.state().pose)

    def stepped():
        for action in shares:
            env.step(action)
        assert arm.state().mode == "cartesian"

    def held():
        """As many ticks of a mere hold, in one call: what no environment could go below."""
        still.step(round(env.unwrapped.period / still.period) * STEPS)

    script = ROOT / "benchmarks/_by_hand.py"
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    options["env"] = os.environ | {"PYTHONPATH": str(folder)}
    with subprocess.Popen([sys.executable, script], **options) as peer:
        assert Path(peer.stdout.readline().strip()).is_relative_to(folder)

        def released():
            print(file=peer.stdin)
            return float(peer.stdout.readline())

        turns = [[released(), *map(seconds, (stepped, today, held))] for _ in range(rounds + 1)]
    medians = (1e6 * np.median(turns[1:], axis=0) / STEPS).tolist()
    figures = dict(
        zip(("peer_us", "ours_us", "by_hand_today_us", "ticks_us"), medians, strict=True)
    )
    return figures | {"speedup": figures["peer_us"] / figures["ours_us"]}


def resets(times):
    """[ms] by the kind of arm."""
    figures = {}
    for name, driver, scene in (
        ("sim", "sim", None),
        ("scene", "mujoco", "table.xml"),
        ("emulated", "emulated", None),
    ):
        arm = Lockstep("yam", driver, scene=scene)
        home = arm.describe().home
        arm.reset(home)
        snapshot = arm.snapshot()
        calls = {
            "new": lambda driver=driver, scene=scene: Lockstep("yam", driver, scene=scene),
            "reset": lambda arm=arm, home=home: arm.reset(home),
            "reset_with_seed": lambda arm=arm, home=home: arm.reset(home, 1),
            "snapshot": arm.snapshot,
            "restore": lambda arm=arm, snapshot=snapshot: arm.restore(snapshot),
        }
        figures[name] = {key: median_ms(call, times) for key, call in calls.items()}
    return figures


def measure(quick):
    return {"step": steps(5 if quick else 25), "reset_ms": resets(3 if quick else 11)}


if __name__ == "__main__":
    main(measure)
