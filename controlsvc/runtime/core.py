"""All that a tick works on, as one preallocated record."""

from typing import Annotated

from controlsvc.collision.geometry import Geometry
from controlsvc.collision.survey import Lookout
from controlsvc.control.added import FIRST_ADDED, AddedTasks
from controlsvc.control.group import GroupControl
from controlsvc.control.task import Task
from controlsvc.control.tree import Tree
from controlsvc.layout import ADDED, GROUPS, Array3, Layout, Rows
from controlsvc.link.tick import Tick
from controlsvc.runtime.gate import Gate, GripperGate
from controlsvc.runtime.monitors import Alarm, Timing, TreeMonitors


class Core(Layout):
    record: Tick
    dt: float
    tree_count: int
    starting: bool  # the drives are still coming on
    gravity: Array3  # as declared; `remodel` puts it into the trees
    alarm: Alarm
    timing: Timing
    # One of each for a tree.
    trees: Annotated[Rows[Tree], GROUPS]
    gates: Annotated[Rows[Gate], GROUPS]
    monitors: Annotated[Rows[TreeMonitors], GROUPS]
    lookouts: Annotated[Rows[Lookout], GROUPS]
    geometry: Geometry
    added: AddedTasks
    gripper_gates: Annotated[Rows[GripperGate], GROUPS]
    # One of each for a group, and then for an added task.
    tasks: Annotated[Rows[Task], FIRST_ADDED + ADDED]
    groups: Annotated[Rows[GroupControl], FIRST_ADDED + ADDED]
