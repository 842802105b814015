"""The tasks that clients add at run time: a link's frame, or an object that two tools hold.

Each has a `GroupControl` and a `Task` after the robot's own, and so moves as a tool does.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.algebra import placement
from controlsvc.control.group import Activity, GroupControl, Source
from controlsvc.control.laws.grasp import Grasp, carry
from controlsvc.control.laws.link import link_law
from controlsvc.control.references.advance import advance_cartesian
from controlsvc.control.references.motion import copy_motion, set_motion
from controlsvc.control.task import Task, give_way, invert, mobilise, place_task
from controlsvc.control.tree import Tree
from controlsvc.jit import kernel
from controlsvc.layout import ADDED, GROUPS, Layout, Rows
from controlsvc.mechanics.spatial import ZERO6, load6

FIRST_ADDED = GROUPS.capacity  # the index of the first one's control and task


class AddedTask(Layout):
    is_grasp: bool
    groups: Annotated[NDArray[np.int64], 2]  # the link's, twice; or the two that hold the object
    grasp: Grasp


class AddedTasks(Layout):
    count: int
    order: Annotated[NDArray[np.int64], ADDED]  # the places in use, from the highest priority
    each: Annotated[Rows[AddedTask], ADDED]


@kernel
def carry_objects(
    added: AddedTasks, controls: Rows[GroupControl], tasks: Rows[Task], now: float, dt: float
) -> None:
    """Before the laws of any tree, since an object may join two."""
    for k in added.order[: added.count]:
        each, own = added.each[k], FIRST_ADDED + k
        first, second = each.groups[0], each.groups[1]
        hands, tools = (controls[first], controls[second]), (tasks[first], tasks[second])
        if each.is_grasp and hands[0].source == Source.GRASP and hands[1].source == Source.GRASP:
            carry(each.grasp, controls[own], tasks[own], hands, tools, now, dt)


@kernel
def steer_links(
    added: AddedTasks,
    tree: Tree,
    controls: Rows[GroupControl],
    tasks: Rows[Task],
    tools: int,
    now: float,
    dt: float,
) -> None:
    """After the laws of the `tools` of `tree`. A link's task rests while its tool's does."""
    first, end, steered = tree.first_group, tree.end_group, 0
    whole = tools == (1 << (end - first)) - 1
    factor = tree.dynamics.mass_factor if whole else tree.effort.locked_factor
    for k in added.order[: added.count]:
        g, own = added.each[k].groups[0], FIRST_ADDED + k
        control, task = controls[own], tasks[own]
        if added.each[k].is_grasp or not first <= g < end:
            continue
        place_task(task, tree.dynamics)
        if controls[g].activity != Activity.CARTESIAN:
            set_motion(control.reference, placement(task), load6(task.twist), ZERO6)
            copy_motion(control.reference, control.target)
            continue
        mobilise(task, tasks[first:end], tools, factor)
        for higher in added.order[: added.count]:
            if steered >> higher & 1:
                give_way(task, tasks[FIRST_ADDED + higher])
        invert(task)
        advance_cartesian(control, task, now, dt)
        link_law(tree, control, task)
        controls[g].settled &= control.settled
        steered |= 1 << k
