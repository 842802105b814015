"""A state that costs little until more than a policy's usual fields are read."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.link.report import Reporter
from controlsvc.link.tick import Tick
from controlsvc.pose import unchecked_pose
from controlsvc.protocol.state import GripperState, State

_set = object.__setattr__  # a state is frozen


class LazyState(State):
    """Fields that are not set are those of the whole state, which is made at the first need."""

    __slots__ = ("_make", "_whole")
    _make: Callable[[], State]
    _whole: State

    def __getattr__(self, name: str) -> Any:
        if name == "_whole":
            _set(self, name, self._make())
            return self._whole
        if name not in self.__dataclass_fields__:
            raise AttributeError(f"A state has no field {name!r}.")
        return getattr(self._whole, name)


class LazyReporter:
    """For a robot without named groups."""

    def __init__(self, robot: Robot, tick: Tick, reporter: Reporter) -> None:
        self._tick, self._reporter, self._has_gripper = tick, reporter, robot.groups[0].gripper
        self._q, self._qd, self._pose = tick.q, tick.qd, tick.groups[0].pose
        self._gripper, self._errors = tick.sample.grippers[0], tick.sample.gripper_errors.data
        self._fault = tick.fault.array["code"].data

    def state(self) -> State:
        tick = self._tick
        if self._fault[0] or self._errors[0]:
            return self._reporter.state(tick.array)
        state, numbers = object.__new__(LazyState), self._pose.copy()
        pose = unchecked_pose(numbers[:3], numbers[3:])
        gripper = None
        if self._has_gripper:
            width, force = self._gripper.tolist()
            gripper = GripperState(width=width, force=force, error=None)
        _set(state, "_make", partial(self._whole, tick.bytes.tobytes()))
        _set(state, "time", tick.time)
        _set(state, "stopped", tick.stopped)
        _set(state, "fault", None)
        _set(state, "q", self._q.copy())
        _set(state, "qd", self._qd.copy())
        _set(state, "pose", pose)
        _set(state, "gripper", gripper)
        return state

    def _whole(self, record: bytes) -> State:
        return self._reporter.state(np.frombuffer(record, np.uint8))
