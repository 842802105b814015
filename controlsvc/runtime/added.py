"""Keeps the list of the tasks that clients have added, and runs each like a group of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from controlsvc.control.added import FIRST_ADDED
from controlsvc.control.group import Activity, Source
from controlsvc.control.tuning_rules import tune_tool_space
from controlsvc.errors import Refused
from controlsvc.layout import ADDED, JOINTS
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Hold, Mode
from controlsvc.runtime.assembly import Assembly, GroupView
from controlsvc.runtime.intake import place_added
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover

_SHARE = 0.5  # of the tool's limits on speed, acceleration and jerk


class TaskMover(Mover):
    """Of the added task in `place`. `carriers` are the movers of the groups that move its frame."""

    def __init__(
        self, assembly: Assembly, place: int, group: GroupView, changed: Callable[[], None]
    ) -> None:
        core, index, sizes = assembly.core, FIRST_ADDED + place, {JOINTS: group.task.count}
        self.place, self.entry = place, core.added.each[place]
        self.record = core.record.added[place]
        control, task = core.groups[index].cut(sizes), core.tasks[index].cut(sizes)
        view = replace(group, index=index, control=control, task=task, record=self.record.frame)
        super().__init__(view, changed)
        self.carriers: Sequence[Mover] = ()
        self.grasp = self.entry.grasp
        self.has_held = False  # an object, and has not lost it since

    def check(self, event: Event) -> None:
        for carrier in self.carriers:
            carrier.check_mode(event)

    def claim_shared_joints(self) -> None:
        for carrier in self.carriers:
            carrier.hold_tool()

    def stop_closing(self) -> None:
        """A grasp that does not yet hold anything stays as wide as it is. A hand may be in it."""
        grasp = self.grasp
        if self.entry.is_grasp and grasp.hold is Hold.CLOSING:
            if self.has_held:
                grasp.squeeze = min(grasp.squeeze, max(grasp.felt, 0.0))
            else:
                grasp.hold, grasp.narrowest = Hold.EMPTY, grasp.width

    def begin(self, carriers: Sequence[Mover]) -> None:
        """Hold the frame where it is, once its `task` and `entry` are written."""
        group, control = self.group, self.group.control
        self.carriers, self.mode, self.has_held = carriers, Mode.HOLD, False
        control.tuning = carriers[0].group.control.tuning
        tunings = [carrier.group.control.tuning for carrier in carriers]
        for name in "speed", "acceleration", "jerk":
            getattr(control.tuning, name)[:] = _SHARE * getattr(tunings[0], name).clip(
                max=getattr(tunings[-1], name)
            )
        tune_tool_space(control.tool_space, control.tuning)
        control.activity, control.source, control.walls.count = Activity.CARTESIAN, Source.BRAKE, 0
        control.push_share, control.gap, control.out_of_reach = 1.0, 0.0, False
        self.record.array.fill(0)
        self.record.id, group.record.mode = group.core.record.last_request, Mode.HOLD
        self.record.groups[:] = self.entry.groups[:] = (
            carriers[0].group.index,
            carriers[-1].group.index,
        )
        self.entry.is_grasp = len(carriers) > 1
        place_added(group.core.array, group.in_tree, self.place)
        self.claim_shared_joints()


class AddedTasks:
    """`in_use` is in the order of priority."""

    def __init__(self, assembly: Assembly, changed: Callable[[], None]) -> None:
        self.in_use: list[TaskMover] = []
        self._list, self._changed = assembly.core.added, changed
        self._movers = [  # made now, since nothing in the loop may grow
            [TaskMover(assembly, place, group, changed) for place in range(ADDED)]
            for group in assembly.groups
        ]

    def find(self, number: int) -> TaskMover | None:
        return next((task for task in self.in_use if task.record.id == number), None)

    def vacancy(self, group: GroupView) -> TaskMover:
        """One that is not in use. Raises Refused."""
        taken = [task.place for task in self.in_use]
        for task in self._movers[group.index]:
            if task.place not in taken:
                return task
        raise Refused(
            f"The robot has {ADDED} added tasks and grasps, which is the most. Remove one first.",
            code="too_many_tasks",
        )

    def add(self, task: TaskMover, carriers: Sequence[Mover]) -> None:
        task.begin(carriers)
        self.in_use.append(task)
        self._renumber()

    def remove(self, task: TaskMover) -> None:
        """Its carriers stay as they are."""
        task.halt(MoveStatus.STOPPED)
        task.record.id = 0
        self.in_use.remove(task)
        self._renumber()
        for carrier in task.carriers:
            carrier.group.tree.effort.switched |= carrier.mode is not Mode.FAULT
            if carrier.is_grasping and task.entry.is_grasp:
                carrier.steering.give_up()
            if not carrier.group.control.has_posture:
                carrier.steering.keep_posture()

    def remove_links(self) -> None:
        for task in [task for task in self.in_use if not task.entry.is_grasp]:
            self.remove(task)

    def step(self) -> None:
        """Run each one tick on, after whatever may have taken its carriers away."""
        for task in [*self.in_use]:
            if task.entry.is_grasp:
                if not all(carrier.is_grasping for carrier in task.carriers):
                    self.remove(task)
                    continue
                hold, moves = task.grasp.hold, task.group.control.source is Source.MOVE
                if moves and task.has_held and hold is Hold.EMPTY:
                    task.halt(MoveStatus.SLIPPED)
                task.has_held = task.has_held if hold is Hold.CLOSING else hold is Hold.HOLDING
            elif task.mode is not Mode.HOLD and not task.carriers[0].has_tool:
                task.halt(MoveStatus.REPLACED)
            if task.motion is not None and next(task.motion, True):
                task.motion = None

    def _renumber(self) -> None:
        self._list.count = count = len(self.in_use)
        self._list.order[:count] = [task.place for task in self.in_use]
        self._changed()
