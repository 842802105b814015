"""The true state of simulated and emulated inputs, which a test sets in place of a hand."""

import math

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.driver import Sample
from controlsvc.pose import Array


class SimulatedInput:
    """A leader or a handle. It stays as it is put.

    Attributes:
        q: a leader's joints [rad], as its follower counts them; at first the follower's home.
        trigger: from 0, released, to 1.
        buttons: a handle's two, true while pressed.
        silent: it answers nothing.
    """

    def __init__(self, robot: Robot, row: int) -> None:
        self._row, self._input = row, robot.inputs[row]
        is_leader = self._input.group is None
        joints = list(robot.follower_of(self._input.name).joints) if is_leader else []
        self.q: Array = np.take(robot.per_joint("home"), joints).astype(float)
        self.trigger = 0.0
        self.buttons = [False, False]
        self.silent = False
        self._measured_at = -math.inf

    @property
    def squeeze(self) -> float:
        """`trigger`, between its stops."""
        return min(max(self.trigger, 0.0), 1.0) * self._input.has_trigger

    @property
    def button_bits(self) -> int:
        has_buttons = self._input.group is not None
        return (bool(self.buttons[0]) | bool(self.buttons[1]) << 1) * has_buttons

    def read(self, now: float, sample: Sample) -> None:
        """As a device without delay or rounding would be read."""
        row = self._row
        if not self.silent:
            self._measured_at = now
            sample.input_q[row, : self._input.joint_count] = self.q
            sample.input_triggers[row], sample.input_buttons[row] = self.squeeze, self.button_bits
        sample.input_ages[row] = now - self._measured_at


def simulated_inputs(robot: Robot) -> dict[str, SimulatedInput]:
    return {each.name: SimulatedInput(robot, row) for row, each in enumerate(robot.inputs)}
