"""One follower's coupling to a leader: engaging it, its clutch, and its ending."""

import math

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.control.coupling.gripper import HOLDING
from controlsvc.control.coupling.lead import LONGEST_SILENCE
from controlsvc.control.coupling.pair import Pair
from controlsvc.control.coupling.rules import tune_spring
from controlsvc.control.group import Activity
from controlsvc.control.tuning import LEVER
from controlsvc.errors import Refused
from controlsvc.link.faults import FaultCode
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Phase
from controlsvc.pose import Array, Pose
from controlsvc.runtime.coupled_tick import couple
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.whole_robot import WholeRobot
from controlsvc.turns import nearest_turn

_LARGEST_GAP = 0.8  # [rad]
_DOUBT = 0.12, 0.04  # of a joint's load: in a file as it is drawn, and in one that is identified
_WARY = 4.0  # times a tool's threshold for a weak direction: a hand cannot feel one coming
_DEBOUNCE, _DRAG_LIFE = 0.25, 0.25  # [s]


class Coupling:
    """`leader` is None for one that is only read."""

    def __init__(self, whole: WholeRobot, follower: Mover, masses: list[Array]) -> None:
        self.follower, self.pair = follower, Pair()
        self.leader: Mover | None = None
        self._robot: Robot = whole.robot
        self._cores, self._tick, self._masses = whole.core.array, whole.tick, masses
        self._joints = [whole.robot.joints[i] for i in follower.group.settings.joints]
        self._pressed, self._toggled = True, -math.inf

    @property
    def members(self) -> tuple[Mover, ...]:
        return (self.follower,) if self.leader is None else (self.follower, self.leader)

    @property
    def is_whole(self) -> bool:
        """Nothing else has taken either arm."""
        leader = self.leader or self.follower
        return self.follower.is_coupled and leader.is_coupled

    def check(self, leader: Mover | None, row: int, relative: bool) -> None:
        """Raise Refused unless `begin` may follow. `row` is of the leader's input, or -1."""
        if row >= 0 and not self._tick.sample.input_ages[row] <= LONGEST_SILENCE:
            raise Refused(
                f"{self._robot.inputs[row].name} gives no reading. Check its power and cable.",
                code="leader_silent",
            )
        if not relative:
            self._check_gap(self._leaders_joints(leader, row))

    def begin(
        self, leader: Mover | None, row: int, feedback: float, scale: float, relative: bool
    ) -> None:
        pair, own = self.pair, self.follower.group
        pair.array[...] = 0
        self.leader, self._pressed = leader, True  # a button that is down has yet to come up
        pair.follower, pair.follower_tree, pair.input = own.index, own.in_tree, row
        pair.leader = pair.leader_tree = -1
        pair.feedback, pair.mapping.scale, pair.relative = feedback, scale, relative
        pair.feel.bearable, pair.feel.drag_until = 1.0, -math.inf
        tune_spring(pair.following.spring, own.tree.tuning, self._masses[own.in_tree])
        self._take_follower()
        if leader is None:
            reading = self._leaders_joints(None, row)
            pair.lead.reading[: len(reading)] = pair.lead.filtered.q[: len(reading)] = reading
            pair.lead.reading_age = pair.lead.usual_age = self._tick.sample.input_ages[row]
        else:
            self._free(leader)
        led = self._robot.inputs[row].has_trigger if row >= 0 else leader and _has_gripper(leader)
        pair.grip.led = bool(led) and _has_gripper(self.follower)
        if pair.grip.led and not own.control.gripper[1]:
            most = own.core.gripper_gates[own.index].max_force
            own.control.gripper[:] = self._tick.sample.grippers[own.index, 0], most
        self._engage()
        for member in self.members:
            record = member.group.record.coupling
            record.leader = pair.leader if leader else len(self._robot.groups) + row
            record.follower, record.scale = own.index, scale

    def step(self) -> FaultCode | None:
        """Call once a tick while it `is_whole`."""
        pair = self.pair
        if pair.input >= 0:
            self._watch_button(bool(self._tick.sample.input_buttons.item(pair.input) & 1))
        fault = couple(self._cores, pair.array)
        return FaultCode(fault) if fault else None

    def end(self) -> None:
        """An arm that nothing else has taken holds."""
        self.pair.phase = Phase.NONE
        for member in self.members:
            member.group.record.coupling.array[...] = 0
            if member.is_coupled:
                member.halt(MoveStatus.STOPPED)

    def check_release(self) -> None:
        if self.pair.phase is Phase.CLUTCHED:
            self.check(self.leader, self.pair.input, self.pair.relative)

    def clutch(self, pressed: bool) -> None:
        """To release it, first `check_release`."""
        if pressed == (self.pair.phase is Phase.CLUTCHED):
            return
        if pressed:
            self.pair.phase = Phase.CLUTCHED
            self._ask_no_more()
        else:
            self._engage()

    def drag(self, position: Array, rotation: Array) -> None:
        feel = self.pair.feel
        feel.drag.position, feel.drag.rotation = position, rotation
        feel.drag_until = self._tick.time + _DRAG_LIFE

    def _take_follower(self) -> None:
        """What its law has been bearing becomes a stretch of the spring, so it does not sag."""
        tree, steering = self.follower.group.tree, self.follower.steering
        if steering.held_back:
            steering.give_up()
        self.follower.couple(Activity.JOINT, Event.JOINT)
        borne = self.follower.group.control.push_share * tree.observer.cancelled
        tree.joint_reference.q -= borne / self.pair.following.spring.stiffness[: len(borne)]

    def _free(self, leader: Mover) -> None:
        pair, feel, group = self.pair, self.pair.feel, leader.group
        dynamics, count = group.tree.dynamics, group.tree.dynamics.count
        pair.leader, pair.leader_tree = group.index, group.in_tree
        tune_spring(feel.spring, group.tree.tuning, self._masses[group.in_tree])
        fitted = group.links.keys() & self._robot.settings.links  # one alone is a handle's figures
        feel.doubt = _DOUBT[2 * len(fitted) > count]
        allowed = np.maximum(feel.doubt * np.abs(dynamics.bias), group.tree.tuning.friction.dry)
        borne = group.tree.observer.cancelled
        feel.load = math.hypot(*group.task.inverse[:3] @ (borne - borne.clip(-allowed, allowed)))
        feel.last_q[:count], feel.acceleration.last[:count] = dynamics.q, dynamics.qd
        if not pair.mapping.scale:
            shares = feel.spring.damping[:count] / pair.following.spring.damping[:count]
            feel.bearable = min(float(shares.min()), 1.0)
        leader.couple(Activity.FREEDRIVE, Event.FREEDRIVE)
        wanted, fingers = group.control.gripper, self._tick.sample.grippers[group.index]
        if abs(fingers[1]) <= HOLDING * wanted[1]:
            wanted[1] = 0.0  # for a hand to move it

    def _ask_no_more(self) -> None:
        """Put the target on the reference, and that no further ahead than makes the arm push."""
        tree, control = self.follower.group.tree, self.follower.group.control
        if self.pair.phase is not Phase.NONE and self.follower.steering.held_back:
            short = self.pair.following.short[: len(self._joints)]
            tree.joint_reference.q = tree.dynamics.q + control.push_share * short
        tree.joint_target = tree.joint_reference
        self.pair.mapping.closing[:] = 0.0

    def _engage(self) -> None:
        """Map the leader, as it is, to the follower's reference, so that nothing jumps."""
        pair, mapping, own = self.pair, self.pair.mapping, self.follower.group
        count, there = len(self._joints), own.tree.joint_reference.q
        self._ask_no_more()
        pair.phase, pair.grip.met, pair.grip.way = Phase.COUPLED, False, 0.0
        pair.feel.fresh = True
        mapping.acceleration.array[...], mapping.closing_speed = 0, 0.0
        mapping.acceleration.last[:count] = own.tree.joint_reference.qd
        if mapping.scale and self.leader:
            tool, ahead = self.leader.group.task, own.task.jacobian @ (there - own.tree.dynamics.q)
            turn = Pose.from_rotation_vector(rotation_vector=ahead[3:]).rotation
            mapping.tool = own.task
            mapping.tool.weak *= _WARY
            mapping.origin = own.task.position + ahead[:3] - mapping.scale * tool.position
            mapping.turn, mapping.posture[:count] = (
                tool.rotation.T @ turn @ own.task.rotation,
                there,
            )
            return
        q = self._leaders_joints(self.leader, pair.input)
        mapping.kept[:count] = (there if pair.relative else self._nearest(q)) - q
        mapping.closing[:count] = there - q - mapping.kept[:count]
        pair.phase = Phase.COUPLED if pair.relative else Phase.APPROACHING

    def _watch_button(self, pressed: bool) -> None:
        fresh, self._pressed = pressed and not self._pressed, pressed
        if fresh and self._tick.time > self._toggled + _DEBOUNCE:
            try:
                self.check_release()
            except Refused:  # the state tells the gap
                return
            self.clutch(self.pair.phase is not Phase.CLUTCHED)
        if pressed:
            self._toggled = self._tick.time

    def _leaders_joints(self, leader: Mover | None, row: int) -> Array:
        if leader is None:
            return self._tick.sample.input_q[row, : len(self._joints)]
        return leader.group.tree.dynamics.q

    def _nearest(self, q: Array) -> Array:
        """The leader's `q`, with continuous joints in the turn that the follower's are in."""
        continuous = [joint.continuous for joint in self._joints]
        return nearest_turn(q, self.follower.group.tree.dynamics.q, continuous)

    def _check_gap(self, q: Array) -> None:
        tree = self.follower.group.tree
        gaps = self._nearest(q) - tree.dynamics.q
        sizes = np.nan_to_num(np.abs(gaps) * tree.tuning.joint_lever / LEVER, nan=math.inf)
        if sizes[i := int(sizes.argmax())] > _LARGEST_GAP:
            joint = self._joints[i]
            unit, most = (
                "m" if joint.prismatic else "rad",
                _LARGEST_GAP * LEVER / tree.tuning.joint_lever[i],
            )
            raise Refused(
                f"The leader would move {joint.name} by {gaps[i]:+.2f} {unit}, and {most:.2g} is "
                "allowed. Bring it nearer to the follower's posture, or couple them relatively.",
                code="gap_too_large",
            )


def _has_gripper(mover: Mover) -> bool:
    return mover.group.settings.gripper is not None
