"""The faults of the whole robot: latching them, keeping to their reaction, and clearing them."""

from collections.abc import Iterator

import numpy as np

from controlsvc.control.estimation.readings import REVERSALS
from controlsvc.control.group import Activity, Gains
from controlsvc.control.tree import Tree
from controlsvc.errors import Refused
from controlsvc.link.faults import FaultCode
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Mode
from controlsvc.runtime.descent import Descent
from controlsvc.runtime.intake import trust_again
from controlsvc.runtime.modes import Event
from controlsvc.runtime.reactions import (
    REACTIONS,
    Latched,
    Reaction,
    lowering_time,
    stance_of,
    wants_brakes,
)
from controlsvc.runtime.whole_robot import WholeRobot

_RECOVERY = 4.5  # [s]


class Safety:
    def __init__(self, whole: WholeRobot, descent: Descent) -> None:
        self.latched: list[Latched] = []  # each reaction once a tree, since the last clearing
        self.clearing: Iterator[None] | None = None
        self._whole, self._descent, self._tick = whole, descent, whole.tick
        self._cause = whole.core.alarm.cause
        self._monitors = list(whole.core.monitors[: len(whole.trees)])
        self._tree_of = [t for t, tree in enumerate(whole.trees) for _ in tree.dynamics.q]
        self._tree_of += [0] * len(whole.robot.wheels)

    def take_alarm(self) -> None:
        """Latch every fault whose cause is present."""
        cause = self._cause
        self.latch(cause.code, cause.joint, cause.value, cause.limit, cause.group)
        for tree, monitors in enumerate(self._monitors):
            if raised := monitors.raised:
                for code, reaction in REACTIONS.items():
                    if raised >> code & 1:
                        self._add(reaction, tree, code, -1, 0.0, 0.0, -1)

    def latch(
        self,
        code: FaultCode,
        joint: int = -1,
        value: float = 0.0,
        limit: float = 0.0,
        group: int = -1,
    ) -> None:
        """Enter `fault`. The gravest is reported, but the robot reacts to all that are latched."""
        tree = self._tree_of[joint] if joint >= 0 else -1
        tree = self._whole.movers[group].group.in_tree if group >= 0 else tree
        self._add(REACTIONS[code], tree, code, joint, value, limit, group)

    def react(self) -> None:
        """Put every group into the stance of the latched faults. It runs at every tick."""
        whole = self._whole
        if not whole.power:
            return
        if wants_brakes(self.latched) and whole.robot.settings.brakes:
            return whole.switch_off()
        for mover in whole.movers:
            control, stance = mover.group.control, stance_of(self.latched, mover.group.in_tree)
            if stance.damped:
                mover.steering.begin(Activity.DAMP)
            elif control.activity is Activity.LOWER and self._descent.steps is not None:
                pass
            elif control.activity is not Activity.JOINT or control.gains is not stance.gains:
                mover.steering.hold_joints(stance.gains)
        if self._tick.time >= lowering_time(self.latched):
            self._descent.start()

    def clear(self) -> None:
        whole, reactions = self._whole, {fault.reaction for fault in self.latched}
        if self._tick.mode is not Mode.FAULT:
            return
        hot = REACTIONS.get(self._cause.code) is Reaction.LOWER
        if hot or (whole.power and (Reaction.LOWER in reactions or self._descent.steps)):
            raise Refused(
                "The drive is still too hot, or the arm is being lowered. Wait, then try again.",
                code="fault_remains",
            )
        reversal = any(np.isin(tree.readings.trust, REVERSALS).any() for tree in whole.trees)
        if whole.power and (Reaction.DAMP in reactions or reversal):
            raise Refused(
                "A hold could start a runaway. Support the arm, disable it with force, "
                "and mend the cause.",
                code="fault_remains",
            )
        if whole.power and len({*map(self._drives_of, whole.trees)}) > 1:
            if not whole.robot.settings.brakes:
                raise Refused(
                    "One arm is off or silent, and clearing would power it up. End the daemon, "
                    "which lowers the others; or support them and disable with force.",
                    code="fault_remains",
                )
            whole.switch_off()
        self.clearing = self._recover()

    def _drives_of(self, tree: Tree) -> str:
        joints = slice(tree.dynamics.first, tree.dynamics.first + tree.dynamics.count)
        heard = self._tick.sample.unanswered[joints] < tree.tuning.max_unanswered
        powered = self._tick.sample.powered[joints]
        return "on" if (heard & powered).any() else "off" if heard.any() else "silent"

    def _add(
        self,
        reaction: Reaction,
        tree: int,
        code: FaultCode,
        joint: int,
        value: float,
        limit: float,
        group: int,
    ) -> None:
        if any(f.reaction is reaction and f.tree in (tree, -1) for f in self.latched):
            return
        whole, tick, fault = self._whole, self._tick, self._tick.fault
        gravest = all(reaction.rank > other.reaction.rank for other in self.latched)
        self.latched.append(Latched(reaction, tree, tick.time))
        if gravest:
            fault.code, fault.joint, fault.group, fault.value = code, joint, group, value
            fault.limit, fault.time, fault.count = limit, tick.time, fault.count + 1
            self.clearing = None
            if lowering_time(self.latched) > tick.time:
                self._descent.cancel()
        if tick.mode is not Mode.FAULT:
            tick.stopped = True
            whole.enter(Event.FAULT)
            whole.end_motion(MoveStatus.FAULTED)
        if whole.core.starting and whole.can_switch_off():
            whole.switch_off()
        whole.core.starting = False
        if gravest or reaction is not Reaction.HOLD:
            self._hold_anew()
        self.react()

    def _hold_anew(self) -> None:
        """Brake from how each arm moves now: what the loop believes of that may have changed."""
        for mover in self._whole.movers:
            if mover.group.control.activity is Activity.JOINT:
                mover.steering.hold_joints(stance_of(self.latched, mover.group.in_tree).gains)

    def _recover(self) -> Iterator[None]:
        whole, sample, deadline = self._whole, self._tick.sample, self._tick.time + _RECOVERY
        self._tick.command.recoveries += 1
        if sum(trust_again(whole.core.array, tree) for tree in range(len(whole.trees))):
            yield
            self._hold_anew()
        while self._tick.time < deadline:
            if not sample.powered.any() and not sample.unanswered.any():
                whole.power_off()  # clearing is no way to power up an arm that is off
            yield
            if not self._cause.code:
                self.latched.clear()
                self._tick.fault.code = FaultCode.NONE
                whole.enter(Event.CLEARED)
                whole.hold_joints(Gains.TUNED)
                if not whole.power:
                    whole.switch_off()
                return
        fault, cause = self._tick.fault, self._cause  # tell what stands in the way now
        fault.code, fault.joint, fault.group = cause.code, cause.joint, cause.group
        fault.value, fault.limit = cause.value, cause.limit
