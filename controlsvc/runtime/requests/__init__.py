"""The handlers of the commands. Each checks its command in full before it acts."""

from controlsvc.runtime.requests import (
    grasp,
    gravity,
    grippers,
    joints,
    model,
    motion,
    power,
    sensors,
    shapes,
    tasks,
    teleoperation,
    tuning,
)
from controlsvc.runtime.requests.dispatch import Dispatcher

__all__ = [
    "Dispatcher",
    "grasp",
    "gravity",
    "grippers",
    "joints",
    "model",
    "motion",
    "power",
    "sensors",
    "shapes",
    "tasks",
    "teleoperation",
    "tuning",
]
