"""A robot's leaders and handles, checked against its arms."""

from collections.abc import Iterator

from msgspec.structs import replace

from controlsvc.config.checking import Problem, subkey
from controlsvc.config.groups import name_problems
from controlsvc.config.schema import Robot
from controlsvc.layout import INPUTS
from controlsvc.loading.problems import length_problems, refuse
from controlsvc.text import choices


def with_inputs(robot: Robot) -> Robot:
    """`robot` with its inputs checked, and each leader's `follower` filled in if it has a name."""
    refuse(robot.source, _problems(robot))
    leaders = {
        name: replace(leader, follower=robot.follower_of(name).name or None)
        for name, leader in robot.settings.leaders.items()
    }
    return replace(robot, settings=replace(robot.settings, leaders=leaders))


def _problems(robot: Robot) -> Iterator[Problem]:
    if (count := len(robot.inputs)) > INPUTS.capacity:
        remedy = f"There are {count} leaders and handles, and at most {INPUTS.capacity} are read."
        yield Problem("leaders" if robot.settings.leaders else "groups", {}, remedy)
    for group in robot.groups:
        if group.handle is not None and group.gripper is not None:
            key = f"groups.{group.name}.handle" if group.name else "handle"
            remedy = (
                "A handle takes the gripper's place. Remove [gripper]; in a group that includes "
                "another file, write gripper = false."
            )
            yield Problem(key, {}, remedy)
    for name in robot.settings.leaders:
        yield from _leader_problems(robot, name)


def _leader_problems(robot: Robot, name: str) -> Iterator[Problem]:
    settings, key = robot.settings, subkey("leaders", name)
    leader, groups = settings.leaders[name], [group.name for group in robot.named_groups]
    yield from name_problems(key, name)
    handles = [each.name for each in robot.inputs if each.group is not None]
    if name in (*groups, *handles, *settings.buses, *settings.sensors):
        yield Problem(key, {}, "Give it a name that no group, handle, bus or sensor has.")
    if len(set(leader.servo_ids)) < len(leader.servo_ids):
        yield Problem(f"{key}.ids", leader.ids, "Give each servo its own id, the trigger's too.")
    if leader.follower is None and len(groups) > 1:
        remedy = f"Name the group that it is a copy of: one of {', '.join(groups)}."
        yield Problem(f"{key}.follower", None, remedy)
    elif leader.follower not in (None, *groups):
        offer = choices(leader.follower or "", groups) if groups else "Remove it."
        yield Problem(f"{key}.follower", leader.follower, f"There is no such group. {offer}")
    else:
        joints = [robot.joints[index] for index in robot.follower_of(name).joints]
        lists = {f"{key}.{k}": getattr(leader, k) for k in ("ids", "signs", "offsets_rad")}
        yield from length_problems(lists, [joint.name for joint in joints])
        if any(joint.prismatic for joint in joints):
            yield Problem(key, {}, "Its follower has a joint that slides, which no servo can copy.")
