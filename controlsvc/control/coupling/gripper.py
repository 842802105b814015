"""The follower's gripper takes up its leader's width without dropping what it holds."""

import math

from controlsvc.control.algebra import clamp
from controlsvc.control.coupling.pair import Grip
from controlsvc.jit import kernel
from controlsvc.pose import Array

_CROSSING = 1.0  # [s] for all of its travel, on its way to the leader's width
_NEAR, HOLDING = 0.08, 0.15  # of its travel; of its force


@kernel
def lead_gripper(
    grip: Grip,
    wanted: Array,
    width: float,
    travel: float,
    fingers: Array,
    relative: bool,
    dt: float,
) -> None:
    """Take the `wanted` width and force (2,) toward `width` [m]. `fingers` (2,) has the present.

    Until the two have met, one that holds something does not open, and a `relative` one waits.
    """
    way = width - wanted[0]
    if not math.isfinite(way):
        return
    if not grip.met:
        holds, near = abs(fingers[1]) > HOLDING * wanted[1], _NEAR * travel
        waits = (holds and way > 0.0) or (relative and abs(way) > near)
        step = 0.0 if waits else travel * dt / _CROSSING
        # A trigger that has squeezed what is held, or has come near and turned back, has taken it.
        taken = holds and (
            0.0 < way < fingers[0] - wanted[0] - near or 0.0 < grip.way <= near < way
        )
        grip.met = abs(way) <= step or way * grip.way < 0.0 or taken
        grip.way, way = way, clamp(way, -step, step)
    wanted[0] += way
