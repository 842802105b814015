"""The `mujoco` driver: an arm simulated by MuJoCo, as a check on our own dynamics."""

from .simulated import SimulatedDriver

__all__ = ["MujocoDriver"]


class MujocoDriver(SimulatedDriver):
    engine = "mujoco"
    takes_scene = True
