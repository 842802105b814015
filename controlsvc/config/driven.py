"""A robot on a rolling base, in its two forms: the controller's has the base's coordinates as its
first joints, and the drivers' has the wheels' motors in their place."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace

from controlsvc.config.schema import Joint, Robot


def driven_robot(robot: Robot) -> Robot:
    """`robot` as drivers see it. Without a base, or if it is that already, it is itself.

    Its URDF still has the coordinates, so a model is built from `rolling_robot` of it.
    """
    return with_base_joints(robot, robot.wheels)


def rolling_robot(robot: Robot) -> Robot:
    """The inverse of `driven_robot`."""
    return with_base_joints(robot, robot.coordinates)


def with_base_joints(robot: Robot, new: Sequence[Joint]) -> Robot:
    """With the joints of the first group, which is the base, exchanged for `new`."""
    if robot.settings.base is None or robot.joints[0].name == new[0].name:
        return robot
    base, *arms = robot.named_groups
    old, whole = len(base.joints), robot.settings
    joints = (*new, *robot.joints[old:])
    groups = [replace(g, joints=tuple(i - old + len(new) for i in g.joints)) for g in arms]

    def relisted(table: Any) -> Any:
        """Each list of one figure a joint. A new joint gets its own, the usual, or the next's."""
        usual = asdict(type(table)()) if hasattr(table, "mass_scale") else {}
        lists = {}
        for key, figures in asdict(table).items():
            if isinstance(figures, tuple):
                other = 0.0 if key.startswith("motor_") else usual.get(key) or figures[old]
                lists[key] = (*(getattr(j, key, other) or 0.0 for j in new), *figures[old:])
        return replace(table, **lists)

    simulation = replace(
        whole.simulation,
        rough=relisted(whole.simulation.rough),
        geared=relisted(whole.simulation.geared),
        before_fit=whole.simulation.before_fit and relisted(whole.simulation.before_fit),
    )
    settings = replace(
        whole,
        home=tuple(joint.home for joint in joints),
        rest=tuple(joint.rest for joint in joints),
        simulation=simulation,
    )
    base = replace(base, joints=tuple(range(len(new))))
    return replace(robot, settings=settings, joints=joints, named_groups=(base, *groups))
