"""Refuses a move that would collide, before it begins."""

from collections.abc import Sequence

import numpy as np

from controlsvc.config.parts import part_names
from controlsvc.errors import Refused
from controlsvc.names import Law, Mode
from controlsvc.pose import Array
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.goals import is_followed
from controlsvc.runtime.rehearsal import (
    Rehearsal,
    begin_rehearsal,
    joints_collide,
    tool_collides,
    trajectory_collides,
)

_PARKED = 1e8  # [kg]: a rolling base stays where it is while an arm moves


class Foresight:
    """Each check raises Refused. For a robot without shapes none does."""

    def __init__(self, assembly: Assembly) -> None:
        self.run = Rehearsal()
        self._groups, self._core = assembly.groups, assembly.core
        self._names, self._task = part_names(assembly.robot), self.run.tasks[0]
        self._base = np.arange(len(assembly.robot.coordinates))
        self._bits = [sum(1 << joint for joint in group.settings.joints) for group in self._groups]

    def begin(self, groups: Sequence[GroupView], touching: bool = False) -> bool:
        """Prepare `run` for a motion of `groups`. Returns whether there is anything to check."""
        if not self._core.geometry.count:
            return False
        moved = unknown = 0
        for group in groups:
            moved |= self._bits[group.index]
        for group, bits in zip(self._groups, self._bits, strict=True):
            if bits & moved or group.record.mode is not Mode.HOLD:
                unknown |= bits & ~moved
        preview = self.run.preview
        preview.moved, preview.unknown, preview.touching = moved, unknown, touching
        begin_rehearsal(self.run.array, self._core.array)
        return True

    def check_joints(self, groups: Sequence[GroupView], joints: list[int], goal: Array) -> None:
        """A straight move of the robot's `joints`, which are those of `groups`."""
        if self.begin(groups):
            self.run.goal[joints] = goal
            if joints_collide(self.run.array, self._core.array):
                raise self.refusal(_along(self.run.preview.progress, "the move"))

    def check_goal(self) -> None:
        """Only the end of the move that `check_joints` was given."""
        self.run.start = self.run.goal
        if joints_collide(self.run.array, self._core.array):
            raise self.refusal(_along(1.0, "the move"))

    def check_tool(self, group: GroupView, poses: Array) -> None:
        """Straight moves through `poses` (m, 7). A spring may be sent into the table."""
        if group.index >= len(self._groups) or is_followed(group):  # these have only the barrier
            return
        if not self.begin([group], touching=group.control.law is Law.IMPEDANCE):
            return
        run = self.run
        run.dynamics, run.ends = group.tree.dynamics, group.tree.range
        run.dynamics.rotors[self._base, self._base] += _PARKED
        self._task.bytes[:] = group.task.bytes
        if tool_collides(run.array, self._core.array, poses):
            line = max(int(np.ceil(run.preview.progress)) - 1, 0)
            what = f"the way to poses[{line}]" if len(poses) > 1 else "the move"
            raise self.refusal(_along(run.preview.progress - line, what))

    def check_points(
        self, groups: Sequence[GroupView], joints: list[int], points: Array, first: int, end: int
    ) -> None:
        """Of a trajectory, from these points to their next."""
        run, core = self.run, self._core
        if self.begin(groups) and trajectory_collides(
            run.array, core.array, np.array(joints), points, first, end
        ):
            point = int(run.preview.progress)
            raise self.refusal(f"At point {point} ({points[point, 0]:.3f} s)")

    def refusal(self, when: str) -> Refused:
        preview, items = self.run.preview, self._core.geometry.items
        first, second = (self._names[items[i].part] for i in (preview.first, preview.second))
        return Refused(
            f"{when} {first} would meet {second}, at {(preview.point.round(3) + 0.0).tolist()}. "
            "Choose another goal or way; or use allow_contact, if they are meant to touch.",
            code="would_collide",
        )


def _along(share: float, what: str) -> str:
    return f"At the end of {what}" if share >= 1.0 else f"At {100 * share:.0f} % of {what}"
