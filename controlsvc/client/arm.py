"""The commands that a program gives an arm, whether a daemon or a lockstep simulation runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from msgspec.structs import replace
from numpy.typing import ArrayLike

from controlsvc.client.building import axis_list, command_of
from controlsvc.client.episodes import EpisodeMethods
from controlsvc.client.tasks import Grasp, LinkTask
from controlsvc.errors import ControlError, MoveFailed, Refused
from controlsvc.names import LawName
from controlsvc.pose import Pose
from controlsvc.protocol.commands import (
    NO_SUCH_TASK,
    Axis,
    ClientCommand,
    FollowTrajectory,
    Frame,
    TwistFrame,
)
from controlsvc.protocol.description import Description, known_group
from controlsvc.protocol.episodes import EpisodeOp, EpisodeStatus
from controlsvc.protocol.state import AddedTask, State
from controlsvc.shapes import Shape
from controlsvc.turns import nearest_turn

POLL_PERIOD_S = 0.005
SWITCH_TIMEOUT_S = 5.0  # for drives to come on, go off or recover
_LOWERING_TIMEOUT_S = 30.0
_TARE_SETTLING_S = 0.25  # for the loop's mean of the readings to forget a contact or a move

_MOVE_ENDINGS = {
    "replaced": "Another command replaced the move",
    "stopped": "The move was stopped",
    "faulted": "A fault ended the move",
    "timed_out": "The move timed out",
    "blocked": "A limit, the arm's reach or an obstacle blocked the move",
    "slipped": "The object slipped from the grasp",
}


class Arm(EpisodeMethods, ABC):
    """SI units. Poses and twists are the tool frame's, in base axes, linear part first.

    A malformed argument raises InvalidInput, and a command that the controller turns down raises
    Refused; either way the arm carries on as before. The `servo` methods and `gripper` never
    wait, so their refusal is raised by the next call.
    """

    @abstractmethod
    def state(self) -> State:
        """The newest state. It reflects every command that has been waited for."""

    @abstractmethod
    def describe(self) -> Description:
        """The robot: its joints, limits, and home and rest poses."""

    @abstractmethod
    def now(self) -> float:
        """[s] on the controller's clock, which `State.time` and all timestamps use."""

    @abstractmethod
    def sleep(self, seconds: float) -> None:
        """Let `seconds` pass on the controller's clock."""

    @abstractmethod
    def _request(self, command: ClientCommand) -> int:
        """Send `command` and return its request number once a tick has run it, or raise Refused."""

    @abstractmethod
    def _post(self, command: ClientCommand) -> None:
        """Send `command` without waiting."""

    def group(self, name: str) -> "Arm":
        """One group of a robot that has several, with every method of a single arm.

        `enable`, `disable`, `stop`, `clear_fault`, `set_gravity`, `grasp` and `teleoperate` are the
        whole robot's.
        """
        return _Group(self, known_group(name, self.describe().groups))

    def enable(self) -> None:
        """Power the drives and wait until the arm holds. After `stop`, allow motion again."""
        self._request(command_of("enable"))
        state = self._wait_until(lambda s: s.fault is not None or s.mode != "disabled")
        if state.fault is not None or state.mode == "disabled":
            raise Refused(f"The arm did not come on. {_trouble(state)}", code="enable_failed")

    def disable(self, force: bool = False) -> None:
        """Switch the drives off. Refused where the arm would fall, unless `force` is set."""
        self._request(command_of("disable", force=force))
        state = self._wait_until(_is_off)
        if state.mode == "lowering":
            state = self._wait_until(_is_off, _LOWERING_TIMEOUT_S)
        if not _is_off(state):
            raise Refused(f"The drives did not go off. {_trouble(state)}", code="disable_failed")

    def stop(self) -> None:
        """Brake and hold, whoever is in control. Motion is refused until `enable`."""
        self._request(command_of("stop"))

    def clear_fault(self) -> None:
        """Recover the drives and wait until the fault is gone. Never moves the arm."""
        self._request(command_of("clear_fault"))
        state = self._wait_until(lambda s: s.fault is None)
        if state.fault is not None:
            raise Refused(f"The fault's cause remains. {_trouble(state)}", code="fault_remains")

    def move_to(
        self,
        pose: Pose,
        speed: float | None = None,
        timeout: float | None = None,
        wait: bool = True,
        *,
        relative_to: Frame | None = None,
        stop_force: float | None = None,
    ) -> State:
        """Move the tool along a straight line, and return the state at the end.

        Raises MoveFailed unless it arrives. Ctrl-C while waiting stops the arm.

        Args:
            speed: [m/s]; by default the robot file's.
            timeout: [s]; by default the planned time and a margin.
            wait: if False, return once the move has begun; see `wait_for_move`.
            relative_to: `pose` is a displacement along the "base" or the "tool" axes.
            stop_force: [N] of contact that ends the move well, with `move.status` "contact".
                Where friction hides so little, `move.stop_force` tells what is used instead.
        """
        guards = {"relative_to": relative_to, "stop_force": stop_force}
        command = command_of("move_to", pose=pose, speed=speed, timeout=timeout, **guards)
        return self._move(command, wait)

    def move_joints(
        self,
        q: ArrayLike,
        speed: float | None = None,
        timeout: float | None = None,
        wait: bool = True,
        *,
        detour: bool = False,
    ) -> State:
        """As `move_to`, to the joint positions `q` (n,); `speed` is the fastest joint's.

        With `detour`, the arm looks for another way if the straight one would collide.
        """
        command = command_of("move_joints", q=q, speed=speed, timeout=timeout, detour=detour)
        return self._move(command, wait)

    def move_through(
        self,
        poses: Sequence[Pose],
        speed: float | None = None,
        blend: float = 0.01,
        wait: bool = True,
    ) -> State:
        """As `move_to`, from each of up to 128 `poses` to the next without stopping.

        The way leaves the straight lines only within `blend` [m] of a corner.
        """
        return self._move(command_of("move_through", poses=poses, speed=speed, blend=blend), wait)

    def follow_trajectory(
        self, times: ArrayLike, qs: ArrayLike, qds: ArrayLike | None = None, wait: bool = True
    ) -> State:
        """As `move_joints`, along a planner's path of 2 to 10,000 points. A stop brakes along it.

        It must begin where the arm rests, end at rest and keep every limit, or else it is refused
        whole, with the point and the limit.

        Args:
            times: (m,) [s] from its start, rising.
            qs, qds: (m, n) positions and velocities. Those are derived if they are not given.
        """
        whole = cast(FollowTrajectory, command_of("follow_trajectory", times=times, qs=qs, qds=qds))
        *earlier, last = whole.pieces()
        for piece in earlier:
            self._post(piece)
        return self._move(last, wait)

    def move_home(self, speed: float | None = None, *, rest: bool = False) -> State:
        """`move_joints` to the home or the `rest` pose, by a detour if need be.

        Continuous joints go the shorter way. A rolling base stays, and its arms go one by one.
        """
        robot = self.describe()
        if robot.rolling is not None:
            if not robot.arms:
                raise Refused(
                    "A base has no home. Use move_to or move_joints.", code="not_for_base"
                )
            for name in robot.arms:
                self.group(name).move_home(speed, rest=rest)
            return self.state()
        ends = zip(robot.joint_limits.lower, robot.joint_limits.upper, robot.prismatic, strict=True)
        continuous = [lower is None and upper is None and not slide for lower, upper, slide in ends]
        goal = nearest_turn(robot.rest if rest else robot.home, self.state().q, continuous)
        try:  # straight first, which a daemon of an earlier release takes too
            return self.move_joints(goal, speed)
        except Refused as refusal:
            if refusal.code != "would_collide":
                raise
        except MoveFailed:  # a way that grazes a shape is accepted, and may end at its barrier
            move = self.state().move
            if move is None or move.cause != "limit":
                raise
        return self.move_joints(goal, speed, detour=True)

    def wait_for_move(self) -> State:
        """Wait for a move begun with `wait=False`, as `move_to` does; or for every group's."""
        with self._stopping_on_interrupt():
            state = self.state()
            if not state.groups:
                return state if state.move is None else self._finish_move(state.move.id)
            failures = []
            for name in state.groups:
                try:
                    self.group(name).wait_for_move()
                except MoveFailed as failure:
                    failures.append(failure)
            if failures:
                raise failures[0]
            return self.state()

    def servo(
        self,
        pose: Pose,
        twist: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        time: float | None = None,
        *,
        relative_to: Frame | None = None,
        wrench: ArrayLike | None = None,
        force_axes: Sequence[Axis] = (),
        task_quat_xyzw: ArrayLike | None = None,
    ) -> None:
        """Send one setpoint of a stream of 10 to 1000 a second. The arm brakes when they stop.

        Args:
            twist, acceleration: (6,), at `pose`. Giving them removes the lag.
            time: [s] on the clock of `now`, when the tool should be at `pose`.
            relative_to: `pose` is a displacement from the last, along the "base" or "tool" axes.
            wrench: (6,) that the tool exerts along `force_axes`, in the task frame's axes.
            force_axes: any of "x", "y", "z", "rx", "ry", "rz". The other axes track `pose`.
            task_quat_xyzw: (4,), the task frame's axes; the base's by default.
        """
        command = command_of(
            "servo",
            pose=pose,
            twist=twist,
            acceleration=acceleration,
            time=time,
            relative_to=relative_to,
            wrench=wrench,
            force_axes=force_axes,
            task_quat_xyzw=task_quat_xyzw,
        )
        self._post(command)

    def servo_twist(self, twist: ArrayLike, frame: TwistFrame = "base") -> None:
        """Send one velocity (6,) of a stream, along the "base" or the "tool" axes.

        For a rolling base both are its own axes, and "world" those of its odometry.
        """
        self._post(command_of("servo_twist", twist=twist, frame=frame))

    def servo_chunk(
        self, times: ArrayLike, poses: Sequence[Pose], gripper_widths: ArrayLike | None = None
    ) -> None:
        """Send poses for rising `times` on the clock of `now`, in place of the chunk before."""
        self._post(
            command_of("servo_chunk", times=times, poses=poses, gripper_widths=gripper_widths)
        )

    def servo_joints(
        self,
        q: ArrayLike,
        qd: ArrayLike | None = None,
        qdd: ArrayLike | None = None,
        time: float | None = None,
    ) -> None:
        """As `servo`, for joint positions `q` (n,). A joint waits at a limit that `q` is beyond."""
        self._post(command_of("servo_joints", q=q, qd=qd, qdd=qdd, time=time))

    def servo_joint_chunk(
        self, times: ArrayLike, qs: ArrayLike, gripper_widths: ArrayLike | None = None
    ) -> None:
        """As `servo_chunk`, for joint positions `qs` (m, n)."""
        self._post(
            command_of("servo_joint_chunk", times=times, qs=qs, gripper_widths=gripper_widths)
        )

    def servo_torque(self, tau: ArrayLike) -> None:
        """Send one torque (n,) [N m] of your own law, which is added to gravity's.

        Every limit still holds. It expires after 50 ms or three send intervals, and 200 ms at
        most; the arm then holds.
        """
        self._post(command_of("servo_torque", tau=tau))

    def servo_extra_torque(self, tau: ArrayLike) -> None:
        """Send one torque (n,) [N m] on top of whichever law runs. It expires likewise."""
        self._post(command_of("servo_extra_torque", tau=tau))

    def gripper(self, width: float, force: float | None = None) -> None:
        """Open or close to `width` [m], with at most `force` [N]; by default the robot's cap."""
        self._post(command_of("gripper", width=width, force=force))

    def freedrive(self) -> None:
        """Carry the arm's weight and let a hand guide it, until the next motion command."""
        self._request(command_of("freedrive"))

    def set_law(self, law: LawName, bandwidth: float | None = None) -> None:
        """Choose the Cartesian law, and the `bandwidth` [rad/s] of "full" and "block"."""
        self._request(command_of("set_law", law=law, bandwidth=bandwidth))

    def set_impedance(self, stiffness: ArrayLike, damping_ratio: float = 1.0) -> None:
        """Make the tool a spring of `stiffness` (6,) [N/m, N m/rad] along the base axes."""
        self._request(command_of("set_impedance", stiffness=stiffness, damping_ratio=damping_ratio))

    def set_joint_impedance(self, stiffness: ArrayLike | None, damping_ratio: float = 1.0) -> None:
        """Make joint moves springs of `stiffness` (n,) [N m/rad]; None is stiff tracking."""
        fields = {"stiffness": stiffness, "damping_ratio": damping_ratio}
        self._request(command_of("set_joint_impedance", **fields))

    def set_payload(self, mass: float, center: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        """Declare a point `mass` [kg] at `center` (3,) [m] in the URDF's tool frame."""
        self._request(command_of("set_payload", mass=mass, center=center))

    def tare(self) -> None:
        """Renew the force sensor's offsets, in a quarter of a second.

        The tool must be at rest and touch nothing. Its weight stays accounted for in every pose.
        """
        self.sleep(_TARE_SETTLING_S)
        self._request(command_of("tare"))

    def weigh(self, *, empty: bool = False) -> float:
        """Find the payload, set it and return its mass [kg]. Raises MoveFailed if it cannot.

        The tool rises by up to 4 cm and returns, in about a second. Unless the robot file is
        identified, first weigh the `empty` hand, from which the arm learns its model's error.
        """
        return self._move(command_of("weigh", empty=empty), wait=True).payload_mass or 0.0

    def set_tool(self, pose: Pose) -> None:
        """Control the frame at `pose` in the URDF's tool frame."""
        self._request(command_of("set_tool", pose=pose))

    def set_gravity(self, gravity: ArrayLike) -> None:
        """Declare `gravity` (3,) [m/s²] in base axes."""
        self._request(command_of("set_gravity", gravity=gravity))

    def set_obstacles(self, obstacles: Sequence[Shape], wait: bool = True) -> None:
        """Keep the whole robot clear of up to 64 `controlsvc.shapes`, in place of those before.

        One with a velocity moves on for half a second at most, so send it again and again.
        """
        send = self._request if wait else self._post
        send(command_of("set_obstacles", obstacles=obstacles))

    def set_held_object(self, shapes: Sequence[Shape]) -> None:
        """Keep up to four `shapes` clear too, which are fixed in the URDF's tool frame."""
        self._request(command_of("set_held_object", shapes=shapes))

    def allow_contact(self, first: str, second: str, allowed: bool = True) -> None:
        """Let two parts touch, until the lease ends or they are no longer `allowed` to.

        A part is a link, "fingers", "held", "table", "obstacle0" and so on, or "obstacles".
        """
        self._request(command_of("allow_contact", first=first, second=second, allowed=allowed))

    def set_axes(self, axes: str | Sequence[Axis]) -> None:
        """Control only these axes of the tool, such as "x y z"; "rx ry rz" are about its own."""
        self._request(command_of("set_axes", axes=axis_list(axes)))

    def set_posture(self, q: ArrayLike | None) -> None:
        """Draw the joints toward `q` (n,), as far as the tasks leave them free. None ends that."""
        self._request(command_of("set_posture", q=q))

    def add_task(self, link: str, axes: str | Sequence[Axis] = "x y z") -> LinkTask:
        """Control the frame of `link` too, with what the tool and earlier tasks leave free."""
        number = self._request(command_of("add_task", link=link, axes=axis_list(axes)))
        return LinkTask(TaskView(self._whole(), number))

    def grasp(self, first: str, second: str, squeeze: float = 10.0) -> Grasp:
        """Have the tools of two groups close on what is between them, each with `squeeze` [N].

        It waits until `state().task.hold` of the result is "holding" or "empty". For two that
        already hold something it changes the squeeze.
        """
        command = command_of("grasp", first=first, second=second, squeeze=squeeze)
        robot, pair = self._whole(), {first, second}

        def grasps(state: State) -> Iterator[AddedTask]:
            tasks = (own.task for own in state.tasks.values())
            return (task for task in tasks if task and {*task.groups} == pair)

        with self._stopping_on_interrupt():
            self._request(command)
            state = robot._wait_until(lambda s: all(t.hold != "closing" for t in grasps(s)))
        if (task := next(grasps(state), None)) is None:
            raise Refused(f"The grasp ended as it began. {_trouble(state)}", code="cannot_grasp")
        return Grasp(TaskView(robot, task.id))

    def teleoperate(
        self,
        leader: str,
        follower: str | None = None,
        feedback: float | None = None,
        scale: float | None = None,
        *,
        relative: bool = False,
    ) -> None:
        """Have the group `follower` follow `leader`, until `stop` or a motion command to either.

        The follower first approaches slowly. For a pair that is coupled it changes the feedback.

        Args:
            leader: a group, or a leader that is only read.
            feedback: the share, up to 1, of the follower's contact that is felt; 0.3 by default.
            scale: couple tool to tool, with the leader's travel times this; else joint to joint.
            relative: keep the gap between the two, so that nothing moves. Tools always do.
        """
        how = {"feedback": feedback, "scale": scale, "relative": relative}
        self._request(command_of("teleoperate", leader=leader, follower=follower, **how))

    def clutch(self, pressed: bool = True) -> None:
        """Have this group's follower, or every one, hold while its leader is free; or go on."""
        self._request(command_of("clutch", pressed=pressed))

    def drag(self, pose: Pose) -> None:
        """Send one setpoint of a virtual hand, which pulls a leader's tool toward `pose`."""
        self._post(command_of("drag", pose=pose))

    def follow_tool(self, arm: str) -> None:
        """Have this rolling base go with the tool of the group `arm`, wherever that is sent.

        Any other command to the base ends it, as do `stop`, a fault and the lease's end.
        """
        self._request(command_of("follow_tool", arm=arm))

    def _whole(self) -> "Arm":
        """The robot that this is a part of."""
        return self

    def _move(self, command: ClientCommand, wait: bool) -> State:
        with self._stopping_on_interrupt():
            number = self._request(command)
            return self._finish_move(number) if wait else self.state()

    def _finish_move(self, number: int) -> State:
        # The controller times the move out, and `state` raises if the controller is gone.
        while True:
            state = self.state()
            move = state.move
            status = move.status if move is not None and move.id == number else "replaced"
            if status in ("arrived", "contact"):
                return state
            if status != "moving":
                if status == "blocked" and move is not None and move.message:
                    raise MoveFailed(f"The move was blocked. {move.message}", code=status)
                ending = _MOVE_ENDINGS.get(status, "The move did not arrive")
                raise MoveFailed(f"{ending}. {_trouble(state)}", code=status)
            self.sleep(POLL_PERIOD_S)

    def _wait_until(self, reached: Callable[[State], bool], seconds: float | None = None) -> State:
        """The first state that is `reached`, or the last before the time is up."""
        deadline = self.now() + (seconds or SWITCH_TIMEOUT_S)
        while not reached(state := self.state()) and self.now() < deadline:
            self.sleep(POLL_PERIOD_S)
        return state

    @contextmanager
    def _stopping_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(ControlError):
                self.stop()
            raise


class _Part(Arm):
    """Commands a part of `robot`, by giving each command the fields `whom`."""

    def __init__(self, robot: Arm, **whom: object) -> None:
        self._robot, self._whom = robot, whom

    def group(self, name: str) -> Arm:
        return self._robot.group(name)

    def describe(self) -> Description:
        return self._robot.describe()

    def now(self) -> float:
        return self._robot.now()

    def sleep(self, seconds: float) -> None:
        self._robot.sleep(seconds)

    def enable(self) -> None:
        self._robot.enable()

    def disable(self, force: bool = False) -> None:
        self._robot.disable(force)

    def _request(self, command: ClientCommand) -> int:
        return self._robot._request(replace(command, **self._whom))

    def _post(self, command: ClientCommand) -> None:
        self._robot._post(replace(command, **self._whom))

    def _perform_episode_op(self, op: EpisodeOp) -> EpisodeStatus:
        return self._robot._perform_episode_op(op)

    def _whole(self) -> Arm:
        return self._robot


class _Group(_Part):
    def __init__(self, robot: Arm, name: str) -> None:
        super().__init__(robot, group=name)
        self._name = name

    def state(self) -> State:
        return self._robot.state().group(self._name)

    def describe(self) -> Description:
        return self._robot.describe().group(self._name)


class TaskView(_Part):
    """The frame of an added task as an arm, for its handle to command."""

    def __init__(self, robot: Arm, number: int) -> None:
        super().__init__(robot, task=number)
        self._number = number

    def state(self) -> State:
        state = self._robot.state()
        if self._number not in state.tasks:
            raise Refused(f"{NO_SUCH_TASK} {_trouble(state)}", code="unknown_task")
        return state.tasks[self._number]

    def remove(self) -> None:
        self._robot._request(command_of("remove_task", task=self._number))

    def _finish_move(self, number: int) -> State:
        try:
            return super()._finish_move(number)
        except Refused as refusal:
            if refusal.code != "unknown_task":
                raise
            code = "stopped" if self._robot.state().fault is None else "faulted"
            raise MoveFailed(refusal.message, code=code) from None


def _is_off(state: State) -> bool:
    return state.mode in ("disabled", "fault") and not any(state.powered)


def _trouble(state: State) -> str:
    if state.fault is not None:
        return f"{state.fault.code}: {state.fault.message} {state.fault.remedy}"
    limits = f", at these limits: {', '.join(state.limits)}" if state.limits else ""
    return f"The arm is in mode {state.mode}{limits}."
