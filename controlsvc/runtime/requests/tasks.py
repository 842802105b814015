"""The commands that change what is controlled: the tool's axes, the posture, and added tasks."""

import numpy as np

from controlsvc.control.group import Source
from controlsvc.errors import Refused, shown
from controlsvc.names import Mode
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.goals import check_within_range, intended_pose, unpacked
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.requests.grasp import let_go
from controlsvc.runtime.supervisor import Supervisor
from controlsvc.text import choices


@handles(commands.SetAxes)
def set_axes(supervisor: Supervisor, mover: Mover, axes: Array) -> None:
    mover.check(Event.TUNE)
    mover.check_hands_free()
    group, control, task = mover.group, mover.group.control, mover.group.task
    if axes.sum() > len(group.joints):
        raise Refused(
            f"axes has {axes.sum():g} entries. Give no more than the {len(group.joints)} joints.",
            code="invalid_value",
        )
    if not task.all_axes:  # an axis that was free is held where it is
        pose = intended_pose(group)
        control.reference.position, control.reference.rotation = pose.position, pose.rotation
        if control.source is Source.BRAKE:
            control.target = control.reference
    group.axes.choose(task, axes, unpacked(group.record.tool_offset))
    group.tree.effort.switched = supervisor.whole.power
    if not control.has_posture:  # or the axes that are now free would go back to an old one
        mover.steering.keep_posture()


@handles(commands.SetPosture)
def set_posture(supervisor: Supervisor, movers: list[Mover], q: Array | None) -> None:
    whole = supervisor.whole
    for mover in movers:
        mover.check(Event.TUNE)
    plan = whole.plan_of(movers)
    if q is not None:
        check_within_range(whole.assembly, plan.joints, q)
    acts = q is not None and not whole.tick.stopped
    for mover, path in zip(movers, plan.paths, strict=True):
        mover.steering.choose_posture(None if q is None else q[path.columns])
        if acts and mover.mode in (Mode.HOLD, Mode.CARTESIAN):
            mover.hold_tool()
            mover.steering.take_up_posture()


@handles(commands.AddTask)
def add_task(supervisor: Supervisor, mover: Mover, link: str, axes: Array) -> None:
    mover.check_mode(Event.CARTESIAN)
    group, added = mover.group, supervisor.whole.added
    # The links of an arm from another file have its group's name in front.
    name = next((n for n in (link, f"{group.settings.name}_{link}") if n in group.links), None)
    if name is None:
        raise Refused(
            f"No link {shown(link)} moves with these joints. {choices(link, group.links)}",
            code="unknown_frame",
        )
    task = added.vacancy(group)
    terms = task.group.task
    terms.frame, terms.count, terms.weak = group.links[name], group.task.count, group.axes.least
    terms.axes, terms.all_axes = axes, bool(axes.all())
    added.add(task, [mover])
    text = name.encode()[: len(task.record.link)]
    task.record.link[: len(text)] = np.frombuffer(text, np.uint8)
    group.tree.effort.switched = True


@handles(commands.RemoveTask)
def remove_task(supervisor: Supervisor, task: int) -> None:
    """One that is gone already is no error, so that clean-up code need not ask."""
    added = supervisor.whole.added
    if (found := added.find(task)) is None:
        return
    if found.entry.is_grasp:
        found.check(Event.CARTESIAN)
    added.remove(found)
    if found.entry.is_grasp:
        let_go(*found.carriers)
