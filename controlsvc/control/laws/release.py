"""Takes the push off a tool that has been held back, the moment that it comes free.

The force that has built up against an obstacle would else throw it after its reference.
"""

from controlsvc.control.group import Activity, GroupControl, Source, is_tracking
from controlsvc.control.task import Task
from controlsvc.jit import kernel
from controlsvc.layout import Layout
from controlsvc.mechanics.vectors import Vector, dot, load, norm, scale, sub
from controlsvc.pose import Array

_BEHIND, _CAUGHT_UP = 0.015, 0.005  # [m] from the reference
_PRESSING = 0.25  # of the contact cap
_HELD_TIME = 0.15  # [s]
_STILL, _FREE, _HASTY = 0.015, 0.05, 0.15  # [m/s] toward the reference
_EASING_TIME, _RETURN_TIME = 0.05, 0.3  # [s] for all of the push to go, and to come back


class Release(Layout):
    held_for: float  # [s]
    catching_up: bool
    doubt: float  # [m/s] more that count as free, since a gear that winds up has seemed so
    eased: float  # the share of the push that is left out


@kernel
def eased_share(
    release: Release, group: GroupControl, task: Task, streamed: Array, dt: float
) -> float:
    """Of the group's push, that is to act. `streamed` (n,) is the joint target's velocity."""
    stiff = is_tracking(group.activity) and not (group.spring or group.press.count)
    release.eased = max(release.eased - dt / _RETURN_TIME, 0.0)
    if not stiff or group.gap < _CAUGHT_UP:
        release.held_for, release.catching_up, release.doubt = 0.0, False, 0.0
    elif group.gap > _BEHIND or release.catching_up:
        way = sub(load(group.reference.position), load(task.position))
        way = scale(way, 1.0 / max(norm(way), 1e-9))
        speed, force = dot(load(task.twist), way), -dot(load(task.external), way)
        pressing = group.push_share < 1.0 or force > _PRESSING * group.tuning.contact_force
        if speed > _FREE + release.doubt and release.held_for > _HELD_TIME:
            release.held_for, release.catching_up, release.eased = 0.0, True, 1.0
            release.doubt = min(release.doubt + _FREE, _HASTY - _FREE)
        elif release.catching_up and speed > _HASTY + _asked_speed(group, task, streamed, way):
            release.eased = min(release.eased + dt / _EASING_TIME, 1.0)
        elif pressing and abs(speed) < _STILL and not release.eased:
            release.held_for = min(release.held_for + dt, 2.0 * _HELD_TIME)
        elif not pressing:
            release.held_for = max(release.held_for - dt, 0.0)
        release.catching_up &= release.eased > 0.0
    return 1.0 - release.eased


@kernel
def _asked_speed(group: GroupControl, task: Task, streamed: Array, way: Vector) -> float:
    """[m/s] of the target along `way`. A tool that only keeps pace with that is not thrown.

    A stream's reference would not do: it waits for a held tool, and leaps ahead with a freed one.
    """
    speed = dot(load(group.target.twist), way)
    if group.activity == Activity.JOINT and group.source == Source.STREAM:
        speed = 0.0
        for i in range(task.count):
            speed += group.owns[i] * streamed[i] * dot(load(task.jacobian[:, i]), way)
    return max(speed, 0.0)
