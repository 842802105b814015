"""Carries out commands from ROS, and holds the lease for as long as they come."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from cyclonedds.idl import IdlStruct

from controlsvc.client import Client
from controlsvc.errors import ControlError, InvalidInput, NoDaemon, Refused
from controlsvc.pose import Array, Pose, as_vector
from controlsvc.protocol.commands import TwistFrame
from controlsvc.protocol.state import State
from controlsvc.ros import checks
from controlsvc.ros import messages as ros
from controlsvc.ros.node import Received
from controlsvc.ros.refusals import Refusals
from controlsvc.ros.robot import RosRobot
from controlsvc.ros.sources import PAUSE_S, Device, Source, Turns, TwistGuard

IDLE_S = 1.0  # without a command, after which the lease is let go
_LEASE_LOST = "lease_held", "lease_taken", "stale_lease", "stale_boot"

_log = logging.getLogger(__name__)

_Handler = Callable[[Received, State], None]


class Commander:
    """It never enables the arm, clears a fault or takes control from another client.

    Attributes:
        topics: the type of each that it takes commands from.
    """

    def __init__(self, client: Client, robot: RosRobot, refusals: Refusals) -> None:
        self._client, self._robot, self._refusals = client, robot, refusals
        self._arms = {"": client, **{name: client.group(name) for name in robot.groups if name}}
        self._turns, self._twists = Turns(client.now), TwistGuard(client.now)
        self._in_control = False
        self._wanted_lease: float | None = None  # when; it may be held from then until a release
        self._posted: set[str] = set()  # the topics whose setpoints the daemon may yet refuse
        self._runs: dict[str, int] = {}  # by group, the number of a trajectory under way
        self._joint_setpoints: dict[str, float] = {}
        self._pose_setpoints: dict[str, Pose] = {}

        routes: dict[str, tuple[type[IdlStruct], _Handler]] = {
            "joint_trajectory": (ros.JointTrajectory, self._trajectory),
            "robot_joint_commands": (ros.JointState, self._joints),
        }
        for group in robot.groups:
            routes[robot.topic(group, "target_pose")] = ros.PoseStamped, partial(self._pose, group)
            twist = partial(self._twist, group)
            routes[robot.topic(group, "target_twist")] = ros.TwistStamped, twist
        self._handlers = {topic: handler for topic, (_, handler) in routes.items()}
        self.topics = {topic: kind for topic, (kind, _) in routes.items()}

    def state(self) -> State:
        """The newest. Asking for it also brings the daemon's refusal of an earlier setpoint."""
        posted, self._posted = self._posted, set()
        try:
            return self._client.state()
        except Refused as refusal:
            self._refused(", ".join(sorted(posted)) or "the lease", refusal)
            return self._client.state()

    def step(self, state: State, batch: Sequence[Received]) -> None:
        """Carry out or refuse each of `batch`. Of a stream's setpoints, only the newest counts."""
        self._follow_runs(state)
        self._twists.age()
        if self._wanted_lease is not None:
            idle = not self._runs and self._client.now() - self._wanted_lease > IDLE_S
            if idle or _hindrance(state):  # at once then, or nobody could enable the arm
                self._let_go()
        newest = {_stream_of(received) or index: index for index, received in enumerate(batch)}
        for received in sorted((batch[i] for i in sorted(newest.values())), key=_takes_long):
            try:
                if isinstance(received.message, InvalidInput):
                    raise received.message
                self._handlers[received.topic](received, state)
            except NoDaemon:
                raise
            except ControlError as error:
                self._refused(received.topic, error)

    def forget(self) -> None:
        """The daemon or the lease may be gone, so every stream must begin anew."""
        self._in_control = False
        self._turns.end_all()
        self._twists.interrupt_all()

    def close(self) -> None:
        """Stop a trajectory under way, which nothing in ROS could stop any more."""
        with suppress(ControlError):
            if self._runs:
                self._follow_runs(self.state())
            if self._runs:
                self._client.stop()
                _log.warning("Stopped the trajectory. `controlsvc enable` allows motion again.")

    def _trajectory(self, received: Received, state: State) -> None:
        message: ros.JointTrajectory = received.message
        if not message.points:
            if not _hindrance(state):
                self._client.stop()
                _log.warning("An empty trajectory stopped the arm, until `controlsvc enable`.")
            return
        lead = checks.lead_of(received, checks.MAX_START_DELAY_S)
        named = self._robot.match(message.joint_names)
        if named.group is None or named.grippers:
            raise InvalidInput(
                "A trajectory cannot move a gripper. Send that on robot_joint_commands.",
                code="bad_joints",
            )
        times, qs, qds = checks.path_of(message, named.columns, _of(state, named.group).q)
        self._continues(received, state, self._arms_of(named.group))
        self._hold_lease()
        begun = self._arms[named.group].follow_trajectory(times + lead, qs, qds, wait=False)
        if begun.move is not None:
            self._runs |= {group: begun.move.id for _, group in self._arms_of(named.group)}
        _log.info("Began a trajectory of %d points and %.2f s.", len(message.points), times[-1])

    def _joints(self, received: Received, state: State) -> None:
        message: ros.JointState = received.message
        checks.lead_of(received)
        named = self._robot.match(message.name)
        positions = as_vector("position", message.position, len(message.name))
        widths: dict[str, float] = {}
        for joint, column in named.grippers:
            if limits := self._robot.groups[joint.group].gripper:
                name = message.name[column]
                width = checks.width_of(name, positions[column], joint, limits)
                checks.check_same_width(name, width, widths.setdefault(joint.group, width))
        arms = [] if named.group is None else self._arms_of(named.group)
        grippers: list[Device] = [("gripper", group) for group in widths]
        self._turns.check_order(*_signed(received), arms + grippers)
        self._continues(received, state, grippers)
        if named.group is not None:
            self._servo_joints(named.group, positions[named.columns], received, state)
        self._hold_lease()
        for group, width in widths.items():
            self._arms[group].gripper(width)
        self._streamed(received, arms + grippers)

    def _servo_joints(self, group: str, q: Array, received: Received, state: State) -> None:
        robot = self._robot.groups[group] if group else self._robot.description
        if self._continues(received, state, self._arms_of(group)):
            before = np.array([self._joint_setpoints[name] for name in robot.joint_names])
            checks.check_joints_near(q, before, robot, first=False)
        else:
            checks.check_joints_near(q, _of(state, group).q, robot, first=True)
        self._hold_lease()
        self._arms[group].servo_joints(q)
        self._joint_setpoints.update(zip(robot.joint_names, q.tolist(), strict=True))

    def _pose(self, group: str, received: Received, state: State) -> None:
        message: ros.PoseStamped = received.message
        checks.lead_of(received)
        turn = message.pose.orientation
        quaternion = turn.x, turn.y, turn.z, turn.w
        given = Pose(position=ros.xyz(message.pose.position), quat_xyzw=quaternion)
        goal = self._robot.fixed_frame(message.header.frame_id) @ given
        self._turns.check_order(*_signed(received), self._arms_of(group))
        if self._continues(received, state, self._arms_of(group)):
            checks.check_tool_near(goal, self._pose_setpoints[group], first=False)
        else:
            checks.check_tool_near(goal, _of(state, group).pose, first=True)
        self._hold_lease()
        self._arms[group].servo(goal)
        self._pose_setpoints[group] = goal
        self._streamed(received, self._arms_of(group))

    def _twist(self, group: str, received: Received, state: State) -> None:
        message: ros.TwistStamped = received.message
        checks.lead_of(received)
        parts = ros.xyz(message.twist.linear) + ros.xyz(message.twist.angular)
        given = as_vector("twist", parts, 6)
        tool = self._robot.frame(self._robot.groups[group].tool)
        if along_tool := message.header.frame_id == tool:
            axes = _of(state, group).tool_offset.rotation.T
        else:
            axes = self._robot.fixed_frame(message.header.frame_id, tool).rotation
        source, stamp = _signed(received)
        self._turns.check_order(source, stamp, self._arms_of(group))
        admitted = self._twists.admits(source, moves=bool(given.any()))
        checks.check_speed(given, self._robot.groups[group])
        self._continues(received, state, self._arms_of(group))
        if not admitted:
            raise Refused(
                f"This stream was interrupted. Send a twist of zero, or pause for {PAUSE_S:g} s.",
                code="wrong_start",
            )
        self._hold_lease()
        twist = np.ravel(given.reshape(2, 3) @ axes.T)
        fixed: TwistFrame = "world" if self._robot.groups[group].rolling else "base"
        self._arms[group].servo_twist(twist, "tool" if along_tool else fixed)
        self._twists.acted(source)
        self._streamed(received, self._arms_of(group))

    def _arms_of(self, group: str) -> list[Device]:
        return [("arm", each) for each in ([group] if group else self._robot.groups)]

    def _continues(self, received: Received, state: State, devices: list[Device]) -> bool:
        """Whether the command continues a stream. Raises Refused unless `devices` may be moved."""
        if hindrance := _hindrance(state):
            raise hindrance
        continues = self._turns.continues(Source(received.topic, received.publisher), devices)
        for kind, group in devices:
            move = _of(state, group).move
            if kind == "arm" and (group in self._runs or (move and move.status == "moving")):
                raise Refused(
                    "A trajectory or a move is under way. Wait for its end, or stop it with an "
                    "empty trajectory.",
                    code="other_source",
                )
        return continues

    def _streamed(self, received: Received, devices: list[Device]) -> None:
        self._turns.give(*_signed(received), devices)
        self._posted.add(received.topic)

    def _hold_lease(self) -> None:
        self._wanted_lease = self._client.now()
        if not self._in_control:
            self._client.take_control()
            self._in_control = True

    def _let_go(self) -> None:
        self.forget()
        with suppress(Refused):  # it was lost already
            self._client.release()
        self._wanted_lease = None

    def _refused(self, topic: str, error: ControlError) -> None:
        self._refusals.add(topic, error)
        if error.code in _LEASE_LOST and self._in_control:
            self.forget()

    def _follow_runs(self, state: State) -> None:
        endings = {}
        for group, number in list(self._runs.items()):
            move = _of(state, group).move
            if move is None or move.id != number:
                endings[number] = "replaced"
            elif move.status != "moving":
                endings[number] = f"{move.status}. {move.message}" if move.message else move.status
            else:
                continue
            del self._runs[group]
        for ending in endings.values():
            level = logging.INFO if ending == "arrived" else logging.WARNING
            _log.log(level, "The trajectory ended: %s", ending)


def _of(state: State, group: str) -> State:
    return state.group(group) if group else state


def _signed(received: Received) -> tuple[Source, float]:
    """Its source, and its stamp [s], which is zero if it has none."""
    return Source(received.topic, received.publisher), ros.seconds_of(received.message.header.stamp)


def _stream_of(received: Received) -> tuple[object, ...] | None:
    """What its setpoints have in common; None for any other message."""
    if isinstance(received.message, ros.JointState):
        return received.topic, received.publisher, *received.message.name
    if isinstance(received.message, ros.PoseStamped | ros.TwistStamped):
        return received.topic, received.publisher
    return None


def _takes_long(received: Received) -> bool:
    """Setpoints would grow old behind it."""
    return isinstance(received.message, ros.JointTrajectory) and bool(received.message.points)


def _hindrance(state: State) -> Refused | None:
    """Why only a person can let the arm move."""
    if state.fault is not None:
        remedy = "Run `controlsvc clear-fault` and `controlsvc enable`."
        return Refused(f"The arm has the fault {state.fault.code}. {remedy}", code="wrong_mode")
    if state.mode in ("disabled", "lowering"):
        return Refused(f"The arm is {state.mode}. Run `controlsvc enable`.", code="wrong_mode")
    if state.stopped:
        return Refused("The arm was stopped. Run `controlsvc enable`.", code="stopped")
    return None
