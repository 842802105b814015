"""The arm that a program commands, on a daemon or in lockstep: its power, groups and tasks."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from controlsvc.client.building import axis_list, command_of
from controlsvc.client.episodes import EpisodeMethods
from controlsvc.client.moves import MoveMethods
from controlsvc.client.primitives import POLL_PERIOD_S as POLL_PERIOD_S  # for the LeRobot plug-in
from controlsvc.client.primitives import trouble
from controlsvc.client.settings import SettingMethods
from controlsvc.client.streams import StreamMethods
from controlsvc.client.tasks import Grasp, LinkTask
from controlsvc.errors import MoveFailed, Refused
from controlsvc.protocol.commands import NO_SUCH_TASK, Axis, ClientCommand
from controlsvc.protocol.description import Description, known_group
from controlsvc.protocol.episodes import EpisodeOp, EpisodeStatus
from controlsvc.protocol.state import AddedTask, State

_LOWERING_TIMEOUT_S = 30.0


class Arm(MoveMethods, StreamMethods, SettingMethods, EpisodeMethods):
    """SI units. Poses and twists are the tool frame's, in base axes, linear part first.

    A malformed argument raises InvalidInput, and a command that the controller turns down raises
    Refused; either way the arm carries on as before. The `servo` methods and `gripper` never
    wait, so their refusal is raised by the next call.
    """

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
            raise Refused(f"The arm did not come on. {trouble(state)}", code="enable_failed")

    def disable(self, force: bool = False) -> None:
        """Switch the drives off. Refused where the arm would fall, unless `force` is set."""
        self._request(command_of("disable", force=force))
        state = self._wait_until(_is_off)
        if state.mode == "lowering":
            state = self._wait_until(_is_off, _LOWERING_TIMEOUT_S)
        if not _is_off(state):
            raise Refused(f"The drives did not go off. {trouble(state)}", code="disable_failed")

    def stop(self) -> None:
        """Brake and hold, whoever is in control. Motion is refused until `enable`."""
        self._request(command_of("stop"))

    def clear_fault(self) -> None:
        """Recover the drives and wait until the fault is gone. Never moves the arm."""
        self._request(command_of("clear_fault"))
        state = self._wait_until(lambda s: s.fault is None)
        if state.fault is not None:
            raise Refused(f"The fault's cause remains. {trouble(state)}", code="fault_remains")

    def freedrive(self) -> None:
        """Carry the arm's weight and let a hand guide it, until the next motion command."""
        self._request(command_of("freedrive"))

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
            raise Refused(f"The grasp ended as it began. {trouble(state)}", code="cannot_grasp")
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

    def follow_tool(self, arm: str) -> None:
        """Have this rolling base go with the tool of the group `arm`, wherever that is sent.

        Any other command to the base ends it, as do `stop`, a fault and the lease's end.
        """
        self._request(command_of("follow_tool", arm=arm))

    def _whole(self) -> "Arm":
        """The robot that this is a part of."""
        return self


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
            raise Refused(f"{NO_SUCH_TASK} {trouble(state)}", code="unknown_task")
        return state.tasks[self._number]

    def stop(self) -> None:
        self._robot.stop()  # the command has no field for a task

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
