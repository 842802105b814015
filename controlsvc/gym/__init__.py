"""Gymnasium environments that run on a lockstep simulation and on a live daemon alike.

env = gymnasium.make("controlsvc.gym:Reach-v0", robot="yam")
"""

import gymnasium

from controlsvc.gym.env import ArmEnv
from controlsvc.gym.lift import Lift
from controlsvc.gym.reach import Reach

__all__ = ["ArmEnv", "Lift", "Reach"]

gymnasium.register("Reach-v0", "controlsvc.gym:Reach", max_episode_steps=50)
gymnasium.register("Lift-v0", "controlsvc.gym:Lift", max_episode_steps=200)
