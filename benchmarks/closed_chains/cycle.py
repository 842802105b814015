"""The trade's pick-and-place cycle: up 25 mm, across 305 mm, down 25 mm, and back."""

import numpy as np
from numpy.polynomial import Polynomial

from benchmarks.closed_chains.truth import tool_position
from benchmarks.scenarios import Trial
from controlsvc import Pose
from controlsvc.config.simulation import PlantName
from controlsvc.pose import Array

ACROSS_M, LIFT_M, CYCLE_S = 0.305, 0.025, 0.6
_LIFT_S, _STRAIGHT_S = 0.09, 0.02  # of a lift; and of it, before the tool begins to go across
_EASE = Polynomial([0, 0, 0, 10, -15, 6])
_CYCLES, _LEAD_S, _RATE_HZ = 4, 0.05, 200.0


def _eased(time: float, begins: float, lasts: float) -> Array:
    """(3,): the share of a stroke of least jerk that is done, and its two rates."""
    share = min(max((time - begins) / lasts, 0.0), 1.0)
    return np.array([_EASE.deriv(order)(share) / lasts**order for order in range(3)])


def offsets(time: float, heading: float) -> Array:
    """(3, 3): the tool's offset from the pick, its velocity and its acceleration."""
    half = CYCLE_S / 2
    stroke, within = divmod(min(max(time, 0.0), _CYCLES * CYCLE_S), half)
    across = _eased(within, _STRAIGHT_S, half - 2 * _STRAIGHT_S)
    across = (1, 0, 0) - across if stroke % 2 else across
    lift = _eased(within, 0.0, _LIFT_S) - _eased(within, half - _LIFT_S, _LIFT_S)
    way = ACROSS_M * np.array([np.cos(heading), np.sin(heading), 0.0])
    return np.outer(across, way) + np.outer(lift, (0.0, 0.0, LIFT_M))


def cycle_error(plant: PlantName, seed: int, driver: str = "mujoco") -> float:
    """[m]: the true tool's largest distance from where it should be at that time, over four cycles
    from rest, in a direction and at a place within 15 cm of home that `seed` draws."""
    random = np.random.default_rng(seed)
    with Trial("delta", plant, driver).at_home() as trial:
        heading, home = random.uniform(0, 2 * np.pi), trial.state().pose
        middle = home.position + random.uniform(-0.15, 0.15, 3) * (1, 1, 0.5)
        pick = middle - offsets(CYCLE_S / 2, heading)[0] / 2
        trial.move_to(Pose(position=pick, quat_xyzw=home.quat_xyzw))
        start = trial.now() + 0.2

        def send() -> None:
            time = trial.now() + _LEAD_S
            offset, velocity, acceleration = offsets(time - start, heading)
            pose = Pose(position=pick + offset, quat_xyzw=home.quat_xyzw)
            trial.servo(pose, np.pad(velocity, (0, 3)), np.pad(acceleration, (0, 3)), time)

        seen = trial.watch(lambda: (trial.now() - start, tool_position(trial)))
        trial.stream(_CYCLES * CYCLE_S + 0.4, send, _RATE_HZ)
        assert trial.state().fault is None, trial.state().fault
    misses = [at - pick - offsets(time, heading)[0] for time, at in seen if time >= 0.0]
    return float(np.linalg.norm(misses, axis=1).max())
