"""Owns one group's mode, and runs its move or its stream as a generator that yields once a tick."""

import math
from collections.abc import Callable, Generator, Iterator

import numpy as np

from controlsvc.control.group import Activity, Source
from controlsvc.errors import Refused
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Law, Mode
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.modes import Event, next_mode
from controlsvc.runtime.paths import LinePath, MovePath, RoutePath
from controlsvc.runtime.progress import MoveWatch
from controlsvc.runtime.steering import Steering
from controlsvc.runtime.torques import TorqueStream
from controlsvc.runtime.trajectory import TrajectoryPath

Steps = Generator[None, None, MoveStatus]

_SILENCE = 1.0  # [s] after which a stream that has come to rest is over
_EVENTS = {
    Activity.CARTESIAN: Event.CARTESIAN,
    Activity.JOINT: Event.JOINT,
    Activity.TORQUE: Event.TORQUE,
}
_OF_THE_ARM = frozenset((*_EVENTS.values(), Event.FREEDRIVE))
_MOTION_EVENTS = _OF_THE_ARM | {Event.GRIP, Event.ASSIST}
_OF_JOINTS = Mode.JOINT, Mode.TORQUE
_STREAMS = Source.STREAM, Source.TWIST


class Mover:
    """`siblings` are those of the groups that it shares joints with."""

    def __init__(self, group: GroupView, changed: Callable[[], None]) -> None:
        self.group, self.steering, self.mode = group, Steering(group), Mode.DISABLED
        self.line, self.route = LinePath(group), RoutePath(group)
        self.torque = TorqueStream(group, group.control.sent_torque)
        self.extra_torque = TorqueStream(group, group.control.extra_torque)
        self.siblings: list[Mover] = []
        self.motion: Iterator[None] | None = None
        self.gripper_plan: tuple[Array, Array] | None = None  # a chunk's times and widths
        self._control, self._tick, self._changed = group.control, group.core.record, changed
        self._moves = MoveWatch(self.steering)
        self._timed: TrajectoryPath | None = None  # that it follows, or brakes along
        self._steps: Steps | None = None

    @property
    def is_grasping(self) -> bool:
        return self._control.source is Source.GRASP

    @property
    def is_coupled(self) -> bool:
        return self._control.source is Source.COUPLED

    @property
    def is_streaming_joints(self) -> bool:
        control = self._control
        positions = self.mode is Mode.JOINT and control.source is Source.STREAM
        return self.torque.is_live or (positions and self._tick.time <= control.stream.expiry)

    @property
    def is_streaming(self) -> bool:
        """Its `motion` is a stream's, which keeps nothing from one tick to the next."""
        return self.motion is not None and self._control.source in _STREAMS

    @property
    def idle_until(self) -> float:
        """[s]: the time before which its `motion` does nothing."""
        if self.motion is None:
            return math.inf
        if self.is_streaming and self.gripper_plan is None and self.mode is not Mode.TORQUE:
            return self._control.stream.expiry + _SILENCE
        return -math.inf

    @property
    def has_tool(self) -> bool:
        """Its law is in Cartesian space."""
        return self._control.activity is Activity.CARTESIAN

    def check(self, event: Event) -> None:
        """Raise Refused unless a client may cause `event` now."""
        self.check_mode(event)
        if self.is_grasping and (event in _OF_THE_ARM or event is Event.RETOOL):
            self.check_hands_free()
        if self.is_coupled and event is Event.RETOOL:
            raise Refused("This arm is coupled. Send stop and enable first.", code="wrong_mode")

    def check_mode(self, event: Event) -> None:
        next_mode(self.mode, event)
        if self._tick.stopped and event in _MOTION_EVENTS:
            raise Refused("The arm was stopped. Send enable to allow motion again.", code="stopped")

    def check_hands_free(self) -> None:
        if self.is_grasping:
            raise Refused(
                f"The tool of {self.group.settings.name} is in a grasp. Move the object, or "
                "release it; grasp with the same two groups gives you its handle again.",
                code="grasping",
            )

    def enter(self, event: Event) -> None:
        mode = next_mode(self.mode, event)
        if mode is not self.mode:
            self.settle_siblings()
        self.mode = self.group.record.mode = mode
        self._changed()

    def end_motion(self, status: MoveStatus) -> None:
        """Drop the move or the stream. A move that this cuts short ends with `status`."""
        self.end_steps()
        self.motion = self.gripper_plan = None
        self.torque.end()
        self._leave_trajectory()
        self._moves.end(status)

    def halt(self, status: MoveStatus) -> None:
        """Brake and hold, if the group is under a client's command. A grasp goes on."""
        self.enter(Event.HALT)
        if self.mode is not Mode.HOLD or self.is_grasping:
            return
        timed = self._timed if self._control.source is Source.MOVE else None
        self.end_motion(status)
        if self._control.activity is Activity.TORQUE:
            self.steering.catch()
        elif timed is not None and not self.steering.held_back:
            self._timed, self.motion = timed, self._brake_along(timed)
        else:
            self.steering.brake()

    def hold_in(self, space: Activity, spring: bool) -> None:
        """Have a group that holds do so in `space`, as a `spring` or stiffly."""
        # A soft spring may have let the arm be moved far. Only another spring pulls it back.
        if self._control.spring and (self._tick.stopped or not spring):
            self.steering.brake()
        if self._control.activity is not space:
            self.settle_siblings()
        self.steering.begin(space)

    def hold_tool(self) -> None:
        """End what it does in joint space, so that the tasks below its tool's can act."""
        if not self.has_tool:
            self.halt(MoveStatus.REPLACED)
            self.hold_in(Activity.CARTESIAN, self._control.law is Law.IMPEDANCE)
            self.steering.take_up_posture()
            self.claim_shared_joints()

    def follow_path(
        self, path: MovePath, timeout: float | None, force: float | None = None
    ) -> None:
        """Begin a move that has just been planned. A contact of `force` [N] ends it early."""
        self.end_steps()
        if self._timed is not path:
            self._leave_trajectory()
        self.torque.end()
        self.steering.begin(path.activity, Source.MOVE)
        self.enter(_EVENTS[path.activity])
        self._timed = path if isinstance(path, TrajectoryPath) else None
        self.motion, self.gripper_plan = self._move(self._moves.start(path, timeout, force)), None

    def follow_steps(self, steps: Steps) -> None:
        """Begin a move of the joints that `steps` leads, and says the end of. The group then holds
        in the space that it is in now. If the move is cut short, `steps` is closed."""
        had_tool = self.has_tool
        self.end_motion(MoveStatus.REPLACED)
        self.steering.begin(Activity.JOINT, Source.MOVE)
        self.enter(Event.JOINT)
        self._moves.begin()
        self._steps, self.motion = steps, self._follow(steps, had_tool)
        self.claim_shared_joints()

    @property
    def follows_steps(self) -> bool:
        return self._steps is not None

    def end_steps(self) -> None:
        if self._steps is not None:
            self._steps.close()
            self._steps = None

    def follow_stream(
        self, source: Source, activity: Activity = Activity.CARTESIAN, alone: bool = True
    ) -> None:
        """Unless it is `alone`, all groups begin to stream at once."""
        control = self._control
        if control.source is not source or control.activity is not activity:
            self.enter(_EVENTS[activity])
            self.steering.begin(activity, source)
            self.end_motion(MoveStatus.REPLACED)
            self.motion = self.stream_steps()
            if alone:
                self.claim_shared_joints()

    def stream_steps(self) -> Iterator[None]:
        return self._torques() if self._control.activity is Activity.TORQUE else self._stream()

    def freedrive(self) -> None:
        self.enter(Event.FREEDRIVE)
        self.steering.begin(Activity.FREEDRIVE)
        self.end_motion(MoveStatus.REPLACED)

    def couple(self, activity: Activity, event: Event) -> None:
        """Lead or follow another arm, under the law that their coupling gives."""
        self.enter(event)
        self.steering.begin(activity, Source.COUPLED)
        self.end_motion(MoveStatus.REPLACED)

    def claim_shared_joints(self) -> None:
        """Have the siblings that hold their joints hold their tools instead."""
        for sibling in self.siblings:
            control = sibling.group.control
            if sibling.mode in _OF_JOINTS and self.mode in _OF_JOINTS:
                sibling.halt(MoveStatus.REPLACED)
            holds_joints = sibling.mode is Mode.HOLD and control.activity is Activity.JOINT
            if holds_joints and not control.joint_spring:
                sibling.steering.begin(Activity.CARTESIAN)

    def settle_siblings(self) -> None:
        """Idle siblings that this group has dragged along stay where they are. Given the shared
        joints again, they would swing those back."""
        dragged = self.mode in _OF_JOINTS
        for sibling in self.siblings:
            control = sibling.group.control
            if sibling.mode is Mode.HOLD and sibling.has_tool and not sibling.is_grasping:
                if sibling.steering.held_back and (dragged or not control.spring):
                    sibling.steering.give_up()
                if dragged:
                    sibling.steering.keep_posture()

    def _move(self, watching: Iterator[None]) -> Iterator[None]:
        for _ in watching:
            if self._timed is not None and self._timed.trajectory.stopping:
                self.halt(MoveStatus.STOPPED)  # another group has left it
            yield
        if self.group.record.move.status is MoveStatus.ARRIVED:
            self._timed = None
        self._leave_trajectory()
        if self.mode is Mode.JOINT and self.group.record.move.status is not MoveStatus.ARRIVED:
            for sibling in self.siblings:  # or they would carry this group on
                if sibling.mode is Mode.JOINT:
                    sibling.halt(MoveStatus.STOPPED)
        self.enter(Event.HALT)

    def _follow(self, steps: Steps, had_tool: bool) -> Iterator[None]:
        self._moves.end((yield from steps))
        self._steps = None
        self.steering.stay()
        self.enter(Event.HALT)
        if had_tool:
            yield  # until the tool's reference has caught up with the joints'
            if not self._tick.stopped:
                self.hold_tool()

    def _leave_trajectory(self) -> None:
        if self._timed is not None:
            self._timed.trajectory.stopping, self._timed = True, None

    def _brake_along(self, path: TrajectoryPath) -> Iterator[None]:
        while self._control.source is Source.MOVE and not path.trajectory.at_rest:
            path.advance(0.0)
            yield
        self._timed = None
        if self._control.source is Source.MOVE:
            self.group.tree.joint_reference.qd[path.own] = 0.0
            self.steering.brake()

    def _torques(self) -> Iterator[None]:
        while self.torque.is_live:
            yield
        self.halt(MoveStatus.STOPPED)

    def _stream(self) -> Iterator[None]:
        tick, stream, twist = self._tick, self._control.stream, self._control.reference.twist
        while tick.time < stream.expiry + _SILENCE or np.abs(twist).max() > 0.001:
            if self.gripper_plan is not None:
                self._control.gripper[0] = np.interp(tick.time, *self.gripper_plan)
            yield
        if self.steering.held_back:  # or it would lunge once it is free
            self.steering.give_up()
        self.steering.stay()
        self.enter(Event.HALT)
