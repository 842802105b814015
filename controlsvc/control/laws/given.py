"""The law of an arm that leads or follows another. It needs both arms, so `control/coupling/` works
it out before the tick's `plan`, which takes it from here."""

from controlsvc.control.group import GroupControl
from controlsvc.control.laws.effort import Effort
from controlsvc.jit import kernel
from controlsvc.layout import Layout, PerJoint


class GivenLaw(Layout):
    """Of a tree that is one group. The arrays mean what those of `Effort` and the group do, but
    that `support` includes any friction to be fed forward."""

    active: bool
    support: PerJoint
    push: PerJoint
    acceleration: PerJoint
    velocity: PerJoint
    damping: PerJoint  # inside the drives


@kernel
def given_law(effort: Effort, group: GroupControl, given: GivenLaw, count: int) -> None:
    for i in range(count):
        effort.support[i] += given.support[i]
        effort.acceleration[i] = effort.planned[i] = given.acceleration[i]
        effort.velocity[i], group.push[i] = given.velocity[i], given.push[i]
