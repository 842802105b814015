"""What the commands do on a robot that rolls. Only one that names the base drives it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from controlsvc.control.group import Activity, Source
from controlsvc.errors import Refused
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Mode
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.protocol.commands import Frame, TwistFrame
from controlsvc.runtime.goals import check_within_range, goal_of, intended_pose
from controlsvc.runtime.intake import accept_twist
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.rolling.course import SHORTEST_LEAD
from controlsvc.runtime.rolling.record import Base
from controlsvc.runtime.supervisor import Supervisor

Handler = Callable[..., None]

_LEVEL = 1e-3  # [m, rad, m/s or rad/s] out of the floor's plane, that counts as none
_USUAL_SPEED, _MOST_SPEED = 0.5, 0.95  # of the limit, in a move
_ALONG_JOINTS = commands.ServoJoints, commands.ServoJointChunk, commands.FollowTrajectory
_FOR_ARMS = commands.SetLaw, commands.Freedrive, commands.Clutch  # if they name no group
_NEVER = {
    commands.SetGravity: "A base rolls on a level floor, and its gravity is the robot file's.",
    commands.Teleoperate: "An arm on a base cannot be coupled. Stream to it instead.",
}


def on_base(supervisor: Supervisor, op: Any, usual: Handler, bound: list[Handler]) -> list[Handler]:
    """The handlers of `op` for each group, and last for all, in place of those `bound`.

    `usual` is its handler with only the supervisor given.
    """
    (own, *arms), tag = supervisor.whole.movers, op.__struct_config__.tag
    holonomic, (first, *others, whole) = _base(supervisor).wheels.holonomic, bound
    if op in _NEVER:
        return [_refusal("not_for_base", f"{tag} is not for this robot. {_NEVER[op]}")] * len(bound)
    if op is commands.Grasp:
        return [partial(_if_parked, own, handler) for handler in bound]
    if not issubclass(op, commands.GroupCommand | commands.JointCommand):
        return bound
    if op is commands.AddTask:
        others = [partial(_if_parked, own, handler) for handler in others]
    elif op is commands.SetPayload:
        others = [partial(_if_stable, supervisor, *pair) for pair in zip(arms, others, strict=True)]

    if op in _FOR_ARMS:
        whole = partial(usual, arms)
    elif op in _ALONG_JOINTS and holonomic:
        whole = partial(_if_free, supervisor, whole)
    else:
        names = ", ".join(group.name for group in supervisor.whole.robot.groups)
        whole = _refusal("missing_group", f"On this robot {tag} is for one group: one of {names}.")

    pushable = op is commands.Freedrive and not _base(supervisor).by_velocity
    if op in _OF_THE_BASE:
        first = partial(_if_free, supervisor, partial(_OF_THE_BASE[op], supervisor, own))
    elif pushable or (op in _ALONG_JOINTS and holonomic):
        first = partial(_if_free, supervisor, first)
    else:
        offer = "servo_twist, move_joints, follow_tool" + ", move_to, servo_joints" * holonomic
        first = _refusal("not_for_base", f"This base does not take {tag}. Use {offer}.")
    return [first, *others, whole]


def _servo_twist(supervisor: Supervisor, mover: Mover, twist: Array, frame: TwistFrame) -> None:
    mover.check(Event.JOINT)
    base, (_, sideways, up, roll, pitch, _) = _base(supervisor), twist.tolist()
    if max(abs(up), abs(roll), abs(pitch)) > _LEVEL:
        raise _off_the_floor("twist", "vx, vy and the turn about z")
    if not base.wheels.holonomic and (frame == "world" or abs(sideways) > _LEVEL):
        raise _sideways("Give a twist in its own axes, with a vy of zero.")
    mover.follow_stream(Source.TWIST, Activity.JOINT)
    base.course.in_world = frame == "world"
    accept_twist(mover.group.core.array, 0, twist)


def _move_to(
    supervisor: Supervisor,
    mover: Mover,
    pose: Array,
    speed: float | None,
    timeout: float | None,
    relative_to: Frame | None,
    stop_force: float | None,
) -> None:
    mover.check(Event.JOINT)
    if not _base(supervisor).wheels.holonomic:
        raise _sideways("So it takes no pose. Use move_joints to turn, and then to travel.")
    if stop_force is not None:
        raise Refused("A base makes no guarded move. Leave out stop_force.", code="not_for_base")
    goal = goal_of(mover.group, pose, relative_to and "tool", intended_pose)
    (x, y, z), rotation = goal.position.tolist(), goal.rotation
    if max(abs(z), math.hypot(*rotation[:2, 2])) > _LEVEL or rotation[2, 2] < 0.0:
        raise _off_the_floor("pose", "a z of zero, and a turn about z alone")
    now = float(mover.group.tree.joint_reference.q[2])
    yaw = now + math.remainder(math.atan2(rotation[1, 0], rotation[0, 0]) - now, math.tau)
    _move_joints(supervisor, mover, np.array([x, y, yaw]), speed, timeout, False)


def _move_joints(
    supervisor: Supervisor,
    mover: Mover,
    q: Array,
    speed: float | None,
    timeout: float | None,
    detour: bool,
) -> None:
    """`speed` is along the floor. The turn takes a like share of its own limit."""
    mover.check(Event.JOINT)
    base, whole = _base(supervisor), supervisor.whole
    if detour:
        raise Refused(
            "A base finds no detour. Give the way in straight moves.", code="not_for_base"
        )
    check_within_range(whole.assembly, mover.group.joints, q)
    *way, turn = np.abs(q - mover.group.tree.joint_reference.q[: len(q)]).tolist()
    if not base.wheels.holonomic and min(way[0], turn) > 10 * _LEVEL:
        raise Refused(
            "A differential base moves along a line or turns on the spot. Change one coordinate "
            "at a time, or steer it with servo_twist.",
            code="not_for_base",
        )
    linear, angular = base.course.speed.tolist()
    share = _USUAL_SPEED if speed is None else min(speed / linear, _MOST_SPEED)
    along = max(way) / math.hypot(*way) if any(way) else 1.0
    speeds = share * np.array([*[along * linear] * len(way), angular])
    mover.follow_path(whole.plan_move([mover], q, speeds, False)[0], timeout)


def _follow_tool(supervisor: Supervisor, mover: Mover, arm: str) -> None:
    mover.check(Event.JOINT)
    base, leader = _base(supervisor), supervisor.whole.mover_named(arm)
    if leader is mover:
        raise Refused("The base follows the tool of an arm. Name one.", code="unknown_group")
    body = mover.group.task
    ahead = (leader.group.task.position - body.position) @ body.rotation[:, 0]
    if not base.wheels.holonomic and abs(ahead) < SHORTEST_LEAD:
        raise _sideways(f"Move the tool {SHORTEST_LEAD:g} m ahead of its axle, or more, first.")
    mover.enter(Event.JOINT)
    mover.steering.begin(Activity.JOINT, Source.FOLLOW)
    mover.end_motion(MoveStatus.REPLACED)
    base.course.followed, base.course.anchored = leader.group.index, False
    supervisor.whole.tick.rolling.followed = leader.group.index


_OF_THE_BASE: dict[type, Handler] = {
    commands.ServoTwist: _servo_twist,
    commands.MoveTo: _move_to,
    commands.MoveJoints: _move_joints,
    commands.FollowTool: _follow_tool,
}


def _if_free(supervisor: Supervisor, handler: Handler, *fields: object) -> None:
    if supervisor.whole.added.in_use:
        raise Refused(
            "A grasp or an added task keeps its place, so the base must too. End it first.",
            code="wrong_mode",
        )
    handler(*fields)


def _if_parked(base: Mover, handler: Handler, *fields: object) -> None:
    if base.mode in (Mode.JOINT, Mode.FREEDRIVE):
        raise Refused("The base is under way. Send stop and enable first.", code="wrong_mode")
    handler(*fields)


def _if_stable(
    supervisor: Supervisor, arm: Mover, handler: Handler, mass: float, center: Array
) -> None:
    settings = supervisor.whole.robot.settings.base
    assert settings is not None
    if mass > (most := arm.group.settings.payload.mass_kg + settings.load_kg):
        raise Refused(
            f"The base's limits keep it upright with up to {most:g} kg at this tool, not "
            f"{mass:g} kg. Raise base.load_kg in the robot file.",
            code="payload_too_heavy",
        )
    handler(mass, center)


def _base(supervisor: Supervisor) -> Base:
    assert supervisor.rolling is not None
    return supervisor.rolling.record


def _refusal(code: str, message: str) -> Handler:
    def refuse(*_: object) -> None:
        raise Refused(message, code=code)

    return refuse


def _sideways(remedy: str) -> Refused:
    return Refused(f"A differential base cannot move sideways. {remedy}", code="cannot_sidestep")


def _off_the_floor(what: str, wanted: str) -> Refused:
    message = f"This {what} would lift or tilt the base. Give only {wanted}."
    return Refused(message, code="not_for_base")
