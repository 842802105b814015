"""Couples a leader and its follower."""

from controlsvc.errors import Refused, shown
from controlsvc.names import Phase
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.coupling import Coupling
from controlsvc.runtime.goals import unpacked
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.supervisor import Supervisor
from controlsvc.runtime.whole_robot import WholeRobot

_USUAL_FEEDBACK = 0.3


@handles(commands.Teleoperate)
def teleoperate(
    supervisor: Supervisor,
    leader: str,
    follower: str | None,
    feedback: float | None,
    scale: float | None,
    relative: bool,
) -> None:
    whole, couplings = supervisor.whole, supervisor.couplings
    (leading, row), following = _leader(whole, leader), _follower(whole, follower)
    _check_fit(whole, leading, row, following, feedback, scale)
    members, relative = [following, *filter(None, [leading])], relative or scale is not None
    for mover, event in zip(members, (Event.JOINT, Event.FREEDRIVE), strict=False):
        mover.check(event)
    coupling, present = couplings.of_follower(following), couplings.of(following)
    pair = coupling.pair
    same = present is coupling and (coupling.leader, pair.input) == (leading, row)
    if same and feedback is None:
        feedback = pair.feedback
    if same and scale in (None, pair.mapping.scale) and relative <= pair.relative:
        pair.feedback = feedback or 0.0
        return
    _check_alike(whole, leading, following, scale)
    clutched = same and pair.phase is Phase.CLUTCHED
    coupling.check(leading, row, relative)
    if leading in whole.followers:
        whole.followers[leading].before_floating()
    for other in [*couplings.active]:
        if {*other.members} & {*members} or other.pair.input == row >= 0:
            couplings.end(other)
    if feedback is None:
        feedback = _USUAL_FEEDBACK if leading else 0.0
    coupling.begin(leading, row, feedback, scale or 0.0, relative)
    coupling.clutch(clutched)
    couplings.active.append(coupling)


@handles(commands.Clutch)
def clutch(supervisor: Supervisor, movers: list[Mover], pressed: bool) -> None:
    chosen = [*dict.fromkeys(filter(None, map(supervisor.couplings.of, movers)))]
    if not chosen:
        raise Refused("No arm is coupled. Send teleoperate first.", code="not_coupled")
    for coupling in () if pressed else chosen:
        coupling.check_release()
    for coupling in chosen:
        coupling.clutch(pressed)


@handles(commands.Drag)
def drag(supervisor: Supervisor, mover: Mover, pose: Array) -> None:
    coupling: Coupling | None = supervisor.couplings.of(mover)
    if coupling is None or coupling.leader is not mover:
        raise Refused(
            "Only a leader can be dragged. Send teleoperate first, or move this arm with servo.",
            code="not_coupled",
        )
    goal = unpacked(pose)
    coupling.drag(goal.position, goal.rotation)


def _leader(whole: WholeRobot, name: str) -> tuple[Mover | None, int]:
    """Its group, if it is one; and the row of its input or its handle, or -1."""
    inputs = whole.robot.inputs
    for row, device in enumerate(inputs):
        if device.group is None and device.name == name:
            return None, row
    for index, mover in enumerate(whole.movers):
        if mover.group.settings.name == name:
            return mover, next((row for row, each in enumerate(inputs) if each.group == index), -1)
    names = [group.name for group in whole.robot.named_groups]
    names += [device.name for device in inputs if device.group is None]
    remedy = f"Choose from {', '.join(names)}." if names else "Give it [groups] or [leaders]."
    raise Refused(f"This robot has no leader {shown(name)}. {remedy}", code="unknown_group")


def _follower(whole: WholeRobot, name: str | None) -> Mover:
    if name is not None:
        return whole.mover_named(name)
    if len(whole.movers) > 1:
        names = ", ".join(group.name for group in whole.robot.named_groups)
        raise Refused(f"Name the follower: one of {names}.", code="missing_group")
    return whole.movers[0]


def _check_fit(
    whole: WholeRobot,
    leader: Mover | None,
    row: int,
    follower: Mover,
    feedback: float | None,
    scale: float | None,
) -> None:
    trouble, count = None, len(follower.group.joints)
    if leader is follower:
        trouble = "An arm cannot lead itself. Name another as the follower."
    elif follower.siblings or (leader and leader.siblings):
        trouble = "A group that shares joints with another cannot be coupled. Stream to it instead."
    elif leader is None and (feedback or scale is not None):
        trouble = "A leader that is only read has no drives and no tool. Give no feedback or scale."
    elif leader is None and whole.robot.inputs[row].joint_count != count:
        trouble = (
            f"The leader has {whole.robot.inputs[row].joint_count} joints, and the follower "
            f"{count}. Give it one for each of the follower's."
        )
    if trouble:
        raise Refused(trouble, code="cannot_couple")


def _check_alike(
    whole: WholeRobot, leader: Mover | None, follower: Mover, scale: float | None
) -> None:
    def kinds(mover: Mover) -> list[bool]:
        return [whole.robot.joints[i].prismatic for i in mover.group.settings.joints]

    if leader and scale is None and kinds(leader) != kinds(follower):
        raise Refused(
            "The two arms have unlike joints. Give a scale, to couple them tool to tool.",
            code="cannot_couple",
        )
