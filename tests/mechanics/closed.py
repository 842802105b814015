"""The closed chains that ship, and postures of theirs."""

import functools
from pathlib import Path

import numpy as np

from controlsvc.robot import build_model, load_robot

FOLDER = Path(__file__).parents[2] / "examples/robots/closed"
EXAMPLES = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
ROBOTS = EXAMPLES | {"delta": "delta"}


@functools.cache
def closed(name):
    return build_model(load_robot(ROBOTS[name]))


def states(model, count=5):
    """q about the assembled one, q̇ and a third vector."""
    rng = np.random.default_rng(0)
    reach = np.array([0.04 if joint.prismatic else 0.35 for joint in model.joints])
    for _ in range(count):
        yield (
            model.assembled + rng.uniform(-reach, reach),
            *rng.normal(0, 4 * reach, (2, len(reach))),
        )
