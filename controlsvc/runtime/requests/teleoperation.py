"""Couples a leader and its follower."""

from controlsvc.errors import Refused
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.supervisor import Supervisor


@handles(commands.Teleoperate)
def teleoperate(
    supervisor: Supervisor,
    leader: str,
    follower: str | None,
    feedback: float | None,
    scale: float | None,
    relative: bool,
) -> None:
    raise Refused("Arms cannot be coupled yet.", code="wrong_mode")


@handles(commands.Clutch)
def clutch(supervisor: Supervisor, movers: list[Mover], pressed: bool) -> None:
    raise Refused("No arm is coupled. Send teleoperate first.", code="wrong_mode")


@handles(commands.Drag)
def drag(supervisor: Supervisor, mover: Mover, pose: Array) -> None:
    raise Refused("No arm is coupled. Send teleoperate first.", code="wrong_mode")
