"""Takes the push off a tool that has been held back, the moment that it comes free.

The force that has built up against an obstacle would else throw it after its reference.
"""

from controlsvc.control.group import Activity, GroupControl, Source, is_tracking
from controlsvc.control.task import Task
from controlsvc.jit import kernel
from controlsvc.layout import Layout
from controlsvc.mechanics.vectors import dot, load, norm, scale, sub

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
def eased_share(release: Release, group: GroupControl, task: Task, dt: float) -> float:
    """Of the group's push, that is to act."""
    stiff = is_tracking(group.activity) and not (group.spring or group.press.count)
    release.eased = max(release.eased - dt / _RETURN_TIME, 0.0)
    if not stiff or group.gap < _CAUGHT_UP:
        release.held_for, release.catching_up, release.doubt = 0.0, False, 0.0
    elif group.gap > _BEHIND or release.catching_up:
        way = sub(load(group.reference.position), load(task.position))
        way = scale(way, 1.0 / max(norm(way), 1e-9))
        speed, force = dot(load(task.twist), way), -dot(load(task.external), way)
        asked = dot(load(group.reference.twist), way) if _is_paced(group) else 0.0
        pressing = group.push_share < 1.0 or force > _PRESSING * group.tuning.contact_force
        if speed > _FREE + release.doubt and release.held_for > _HELD_TIME:
            release.held_for, release.catching_up, release.eased = 0.0, True, 1.0
            release.doubt = min(release.doubt + _FREE, _HASTY - _FREE)
        elif speed > max(_HASTY, _FREE + asked) and release.catching_up:
            release.eased = min(release.eased + dt / _EASING_TIME, 1.0)
        elif pressing and abs(speed) < _STILL and not release.eased:
            release.held_for = min(release.held_for + dt, 2.0 * _HELD_TIME)
        elif not pressing:
            release.held_for = max(release.held_for - dt, 0.0)
        release.catching_up &= release.eased > 0.0 or asked > _STILL
    return 1.0 - release.eased


@kernel
def _is_paced(group: GroupControl) -> bool:
    """Whether its reference goes no faster than planned, so that a tool may keep up with it.

    The others wait for a held tool, and then leap ahead with it as it comes free.
    """
    return group.activity == Activity.JOINT and group.source == Source.MOVE
