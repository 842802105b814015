"""All groups together: the robot's mode, its power, and what is done to every group at once."""

from collections.abc import Callable, Generator

import numpy as np

from controlsvc.control.group import Activity, Gains
from controlsvc.errors import InvalidInput, Refused
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Mode
from controlsvc.pose import Array
from controlsvc.protocol.description import known_group
from controlsvc.runtime.added import AddedTasks
from controlsvc.runtime.allowances import Allowances
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.detour import Detour
from controlsvc.runtime.foresight import Foresight
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.paths import JointPath, JointPlan
from controlsvc.runtime.payloads.following import Follower
from controlsvc.runtime.payloads.scale import Scale
from controlsvc.runtime.payloads.weighing import Weighing
from controlsvc.runtime.rest import RestPose
from controlsvc.runtime.trajectory import Trajectory


class WholeRobot:
    def __init__(self, assembly: Assembly) -> None:
        self.robot, self.core, self.trees = assembly.robot, assembly.core, assembly.trees
        self.assembly, self.tick = assembly, assembly.core.record
        self.movers = [Mover(group, self._note_mode) for group in assembly.groups]
        self.added, self.rest = AddedTasks(assembly, self._note_mode), RestPose(assembly)
        self.allowances = Allowances(self.robot, self.core.geometry)
        self.foresight = Foresight(assembly)
        # For each group alone, and last for all.
        sets = [[group] for group in assembly.groups] + [assembly.groups] * (len(self.movers) > 1)
        self._plans = [JointPlan(assembly, groups) for groups in sets]
        self._trajectories = [Trajectory(assembly, groups, self.foresight) for groups in sets]
        shaped = sets if self.core.geometry.count else []
        self._detours = [Detour(assembly, groups, self.foresight) for groups in shaped]
        for mover in self.movers:
            joints = {*mover.group.settings.joints}
            others = (other for other in self.movers if other is not mover)
            mover.siblings = [other for other in others if joints & {*other.group.settings.joints}]
        scales = [Scale(group, self.robot) for group in assembly.groups]
        self.followers = {
            mover: Follower(mover, scale)
            for mover, scale in zip(self.movers, scales, strict=True)
            if mover.group.settings.control.follow_payload and mover.group.settings.gripper
        }
        self.weighings = [
            Weighing(mover, self.plan_of([mover]), self.foresight, scale, self.followers.get(mover))
            for mover, scale in zip(self.movers, scales, strict=True)
        ]

    @property
    def power(self) -> bool:
        return bool(self.tick.command.power[0])

    @property
    def q(self) -> Array:
        return np.concatenate([tree.dynamics.q for tree in self.trees])

    @property
    def qd(self) -> Array:
        return np.concatenate([tree.dynamics.qd for tree in self.trees])

    @property
    def steered(self) -> list[Mover]:
        """The groups, and the added tasks."""
        return [*self.movers, *self.added.in_use]

    def mover_named(self, name: str) -> Mover:
        """Of a group that a command names in a field of its own. Raises Refused."""
        names = [group.name for group in self.robot.named_groups]
        try:
            return self.movers[names.index(known_group(name, names))]
        except InvalidInput as error:
            raise Refused(error.message, code=error.code) from None

    def plan_of(self, movers: list[Mover]) -> JointPlan:
        """`movers` are one group's, or all."""
        return self._plans[movers[0].group.index if len(movers) == 1 else -1]

    def plan_move(
        self, movers: list[Mover], q: Array, speed: Array | float | None, detour: bool
    ) -> list[JointPath]:
        """A path for each of `movers`, to `q`: straight, or else a `detour`. Raises Refused."""
        plan = self.plan_of(movers)
        goal = plan.reachable(q)
        try:
            self.foresight.check_joints(plan.groups, plan.joints, goal)
        except Refused:
            if not detour:
                raise
            self.foresight.check_goal()
            way = self._detours[self._plans.index(plan)]
            way.start(goal, speed)
            return way.paths
        plan.plan(goal, speed)
        return plan.paths

    def trajectory_of(self, movers: list[Mover]) -> Trajectory:
        return self._trajectories[movers[0].group.index if len(movers) == 1 else -1]

    def is_still(self) -> bool:
        return self.rest.is_still(self.qd) and not self.tick.rolling.coasting

    def can_switch_off(self) -> bool:
        return self.robot.settings.brakes or (self.rest.is_near(self.q) and self.is_still())

    def enter(self, event: Event) -> None:
        for mover in self.movers:
            mover.enter(event)

    def halt(self) -> None:
        self.end_extras()
        for mover in self.steered:
            mover.halt(MoveStatus.STOPPED)

    def end_extras(self) -> None:
        """End all that moves an arm beside its move or stream, even while its mode is `hold`."""
        for mover in self.movers:
            pushed = mover.extra_torque.is_live and mover.mode is Mode.HOLD
            mover.extra_torque.end()
            if pushed and mover.steering.held_back:  # or it would swing back
                mover.halt(MoveStatus.STOPPED)
            if mover.group.control.has_posture:
                mover.steering.keep_posture()
        for task in self.added.in_use:
            task.stop_closing()

    def end_motion(self, status: MoveStatus) -> None:
        for mover in self.movers:
            mover.end_motion(status)
        for task in self.added.in_use:
            task.halt(status)
        self.end_extras()

    def hold_joints(self, gains: Gains) -> None:
        for mover in self.movers:
            mover.steering.hold_joints(gains)

    def power_on(self) -> None:
        """Each joint is held where it is as its drive comes on."""
        self.tick.command.power[0] = self.core.starting = True
        self.hold_joints(Gains.TUNED)

    def power_off(self) -> None:
        self.tick.command.power[0] = self.core.starting = False
        for mover in self.movers:
            mover.group.control.gripper[1] = 0.0
            mover.steering.begin(Activity.OFF)

    def switch_off(self) -> None:
        self.power_off()
        self.enter(Event.OFF)

    def wait(
        self, seconds: float, done: Callable[[], object] = bool
    ) -> Generator[None, None, bool]:
        """Yield once a tick for `seconds`, or until `done`; returns whether it is."""
        deadline = self.tick.time + seconds
        while not done():
            if self.tick.time >= deadline:
                return False
            yield
        return True

    def _note_mode(self) -> None:
        modes = [mover.mode for mover in self.steered]
        self.tick.mode = next((mode for mode in modes if mode is not Mode.HOLD), Mode.HOLD)
