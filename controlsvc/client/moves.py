"""An arm's methods for moves, which the controller plans and carries to their end."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from numpy.typing import ArrayLike

from controlsvc.client.building import command_of
from controlsvc.client.primitives import POLL_PERIOD_S, Primitives, trouble
from controlsvc.errors import ControlError, MoveFailed, Refused
from controlsvc.pose import Pose
from controlsvc.protocol.commands import ClientCommand, FollowTrajectory, Frame
from controlsvc.protocol.description import continuous_joints
from controlsvc.protocol.state import State
from controlsvc.turns import nearest_turn

_MOVE_ENDINGS = {
    "replaced": "Another command replaced the move",
    "stopped": "The move was stopped",
    "faulted": "A fault ended the move",
    "timed_out": "The move timed out",
    "blocked": "A limit, the arm's reach or an obstacle blocked the move",
    "slipped": "The object slipped from the grasp",
}


class MoveMethods(Primitives):
    @abstractmethod
    def group(self, name: str) -> "MoveMethods": ...

    @abstractmethod
    def stop(self) -> None: ...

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
        pose = robot.rest if rest else robot.home
        goal = nearest_turn(pose, self.state().q, continuous_joints(robot))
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

    def weigh(self, *, empty: bool = False) -> float:
        """Find the payload, set it and return its mass [kg]. Raises MoveFailed if it cannot.

        The tool rises by up to 4 cm and returns, in about a second. Unless the robot file is
        identified, first weigh the `empty` hand, from which the arm learns its model's error.
        """
        return self._move(command_of("weigh", empty=empty), wait=True).payload_mass or 0.0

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
                raise MoveFailed(f"{ending}. {trouble(state)}", code=status)
            self.sleep(POLL_PERIOD_S)

    @contextmanager
    def _stopping_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(ControlError):
                self.stop()
            raise
