"""The `sim` driver: an arm simulated with controlsvc's own dynamics."""

from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from controlsvc.layout import GROUPS, JOINTS
from controlsvc.pose import Array

from .plant.built_in import BuiltInPlant
from .plant.ideal_drives import MOST_WAITING, NARROWEST, IdealDrives
from .simulated import SimulatedDriver, Waiting

__all__ = ["SimDriver"]


class _Lent(NamedTuple):
    """`drives`, and views of it that are made once."""

    drives: IdealDrives
    fingers: list[Array]
    laws: list[Array]
    grips: list[Array]


class SimDriver(SimulatedDriver):
    engine = "sim"
    plant: BuiltInPlant

    def lend(self, now: float) -> NDArray[Any] | None:
        """Its state after the tick at `now`, as a (1,) array of IdealDrives, for a kernel to go
        on with until `take_back`. None unless all is steady: on, on time, and left alone."""
        waiting, plant = self._waiting, self.plant
        steady = self._time == now and len(waiting) == self._delay_periods + 1 <= MOST_WAITING
        if not (steady and waiting[0].due > now + self._period / 2 and self._reported_power):
            return None
        if self.sensors or self.inputs or self.was_placed() or not plant.is_driven:
            return None
        drives, fingers, laws, grips = self._lent
        for k, each in enumerate(waiting):
            if not each.power:
                return None
            laws[k][...], grips[k][...] = each.law, each.grips
        for row, gripper in zip(fingers, self.grippers):  # noqa: B905
            row[0], row[1], row[2] = gripper.width, gripper.force, gripper.object_width
        drives.waiting, drives.grips[...] = len(waiting), self._grips
        return drives.array

    def take_back(self, tick: int) -> None:
        """The kernel has read at `tick` periods, and may have written then."""
        (drives, fingers, laws, grips), period, delay = (
            self._lent,
            self._period,
            self._delay_periods,
        )
        self._time, self._grips = tick * period, drives.grips.tolist()
        self._waiting.clear()
        for k in range(drives.waiting):
            due = (tick - delay + k) * period + (1 + delay) * period
            self._waiting.append(Waiting(due, laws[k].copy(), True, grips[k].tolist()))
        for row, gripper in zip(fingers, self.grippers):  # noqa: B905
            gripper.width, gripper.force = row.item(0), row.item(1)
        self._last_q = self.plant.note_advance()

    @cached_property
    def _lent(self) -> _Lent:
        joints, groups = len(self.robot.joints), self.robot.groups
        drives = IdealDrives(sizes={JOINTS: joints, GROUPS: len(groups)})
        drives.joints, drives.groups = joints, len(groups)
        drives.quantised, drives.steps = self._quantised, self._steps
        for row, group in zip(drives.fingers, groups, strict=True):
            if gripper := group.gripper:
                row[NARROWEST:] = gripper.min_width_m, gripper.max_width_m, gripper.max_force_n
        return _Lent(drives, [*drives.fingers], [*drives.waiting_laws], [*drives.waiting_grips])
