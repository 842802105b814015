"""LeRobot's loops, on the virtual clock, and the true plant under them."""

from dataclasses import fields

import numpy as np

from controlsvc_lerobot.leading import LeaderOptions
from controlsvc_lerobot.naming import NamingOptions
from controlsvc_lerobot.station import Station
from controlsvc_lerobot.streaming import StreamOptions

FPS = 30


def station_of(robot, leaders=False, **options):
    naming, streaming, leading = (
        kind(**{f.name: options.pop(f.name) for f in fields(kind) if f.name in options})
        for kind in (NamingOptions, StreamOptions, LeaderOptions)
    )
    assert not options
    station = Station(robot)
    station.set_leaders(leading if leaders else None)
    station.set_followers(naming, streaming)
    return station


def run(robot, seconds, frame):
    """Call `frame(time)` 30 times a second. As in LeRobot, one that takes long delays the rest."""
    due = robot.now()
    for number in range(round(seconds * FPS)):
        frame(number / FPS)
        due = max(due + 1 / FPS, robot.now())
        robot.step(round((due - robot.now()) / robot.period))


def positions(station):
    return {key: value for key, value in station.observe().items() if key.endswith(".pos")}


def turned(action, **degrees):
    return action | {f"{name}.pos": action[f"{name}.pos"] + by for name, by in degrees.items()}


class Motion:
    """The true motion of some `joints` from now on."""

    def __init__(self, robot, joints=slice(None)):
        self._seen = [(robot.plant.q[joints].copy(), robot.plant.qd[joints].copy())]
        robot.on_tick.append(
            lambda: self._seen.append((robot.plant.q[joints].copy(), robot.plant.qd[joints].copy()))
        )

    @property
    def travel(self):
        return np.abs([q - self._seen[0][0] for q, _ in self._seen]).max()

    @property
    def speed(self):
        return np.abs([qd for _, qd in self._seen]).max()
