"""A page and its pilot over a link that stalls, with the real controller on the virtual clock."""

import math
from collections import deque
from functools import partial

import numpy as np

from controlsvc import Pose
from controlsvc.drawing.members import model_of
from controlsvc.errors import Refused
from controlsvc.link.description import describe_model
from controlsvc.robot import build_model
from controlsvc.testing import Lockstep
from controlsvc.view.moves import Jog
from controlsvc.view.pilot import Pilot
from controlsvc.view.sight import Sight

STALLS = [{"up": math.inf}, {"down": math.inf}, {"up": math.inf, "down": math.inf}]


class Leased(Lockstep):
    """With what a `Client` has besides. `holder` is "tab", "other" or None."""

    holder = None

    def take_control(self, force):
        if self.holder == "other" and not force:
            raise Refused("Another has it.", code="lease_held")
        self.holder = "tab"

    def close(self):
        if self.holder == "tab":
            self.holder = None
            self.end_lease()


class Session:
    """A page, a link that keeps the order of messages, and a pilot.

    Attributes:
        delays: [s] that messages take, "up" from the page and "down" to it.
    """

    def __init__(self, arm):
        self.arm, self.frozen, self.delays = arm, "", {}
        self.sight = Sight(lambda: self.frozen, arm.now)
        self.model = model_of(arm.describe(), describe_model(arm.robot))
        self.pilot = Pilot(
            lambda: arm, arm.describe(), self.model, self.sight, arm.now, lambda: bool(arm.holder)
        )
        self._queues = {"up": deque(), "down": deque()}
        self.run(0.1)

    def run(self, seconds):
        for _ in range(round(seconds / 0.05)):
            self._send("down", partial(self._echo, self.arm.now()))
            for direction in ("down", "up"):
                queue = self._queues[direction]
                while queue and queue[0][0] + self.delays.get(direction, 0) <= self.arm.now():
                    queue.popleft()[1]()
            self.pilot.step()
            self.arm.sleep(0.05)

    def click(self, button, group=""):
        self._send("up", lambda: self.pilot.click(button, self.sight.seen, group))

    def jog(self, axes, axis, sign=1, step=1, group=""):
        jog = Jog(group=group, axes=axes, axis=axis, sign=sign, step=step)
        self._send("up", lambda: self.pilot.jog(jog, self.sight.seen))

    def press(self, button, group=""):
        """Click, and wait until the next button can be."""
        self.click(button, group)
        self.run(0.9)

    def drag(self, distance, phases=("start", "update", "end"), group=""):
        arm = self.arm.group(group) if group else self.arm
        goal = Pose(position=[0, distance, 0]) @ arm.state().reference_pose

        def arrive(phase):
            self.pilot.drag(phase, goal, self.sight.seen, group)

        for phase in phases:
            self._send("up", partial(arrive, phase))

    def _echo(self, time):
        self._send("up", lambda: self.sight.echoed(time))

    def _send(self, direction, arrive):
        self._queues[direction].append((self.arm.now(), arrive))


def tools(robot):
    """(2, 3): where they truly are."""
    model = build_model(robot.robot)
    return np.array([model.pose(robot.plant.q, g.tool).position for g in robot.robot.groups])
