"""Weighs a tool's load: the joints lift it a little and let it down, so that friction cancels."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from controlsvc.errors import Refused
from controlsvc.link.tick import Cause, MoveStatus
from controlsvc.pose import Array
from controlsvc.runtime.foresight import Foresight
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.paths import JointPlan
from controlsvc.runtime.payloads.declaring import added_by, carry, heaviest, overload
from controlsvc.runtime.payloads.following import Follower
from controlsvc.runtime.payloads.room import MINOR_LEVER, SHORTEST_LEVER, choose_travel
from controlsvc.runtime.payloads.scale import Levers, Mask, Scale, Weight
from controlsvc.runtime.payloads.strokes import Strokes

_STROKE_TIME, _PATIENCE = 0.42, 0.6  # [s]; the latter for joints that lag
_MOST_DOUBT = 0.2  # of a load that weighs half the contact cap
_MOST_MISFIT, _FITTED_MISFIT = 5.0, 7.0  # standard deviations, which are small after identify
_USUAL_FRICTION, _HELD_AT_REST, _MOST_FRICTION = 0.25, 0.4, 0.6  # of a joint's load
# What a joint's two strokes may leave: of its friction, of its load, and of its rated torque.
_FRICTION_LEFT, _LOAD_LEFT, _RIPPLE = 0.02, 0.005, 0.0012
_SLOPE = 0.015, 0.04  # of its rated torque and its load, by which the halves of a stroke differ
_WORTH_A_GUESS, _SPARE = 0.1, 0.25  # of the contact cap, of which the law leaves the latter free
_DIP, _DIP_TIME, _SETTLING = 0.25, 0.12, 0.12  # of the travel; [s]
_SAG = 0.015  # [m]
_MOST_GUESSED = 0.9  # of a joint's torque limit
_RETURN_TIME, _LONGEST_STRAIN = 0.2, 0.15  # [s]
_STILL = 0.05  # [m/s]

_Steps = Generator[None, None, Cause]


class Weighing:
    """`plan` is the group's own."""

    def __init__(
        self,
        mover: Mover,
        plan: JointPlan,
        foresight: Foresight,
        scale: Scale,
        follower: Follower | None,
    ) -> None:
        self._mover, self._plan, self._foresight, self._scale = mover, plan, foresight, scale
        self._group = group = mover.group
        self._control, self._tree, self._tick = group.control, group.tree, group.core.record
        self._own, self._follower = np.array(group.joints), follower
        self._usable, self._usual_mass = (
            scale.usable,
            0.5 * group.control.tuning.contact_force / 9.81,
        )
        self._levers = scale.levers()  # halfway
        self._strained = np.zeros(len(self._usable))  # [s] of each joint at its torque limit

    def start(self, empty: bool) -> None:
        """Begin as a move of the joints, or raise Refused."""
        self._check_ready()
        self._levers = levers = self._scale.levers()
        self._check_shows(levers)
        travel = choose_travel(self._group, self._foresight, levers.load * self._usable[:, None])
        self._strained[:] = 0.0
        self._mover.follow_steps(self._run(travel, empty))

    def _check_ready(self) -> None:
        control = self._control
        if control.joint_spring:
            raise Refused(
                "Joints that are springs cannot weigh. Send set_joint_impedance(None) first.",
                code="cannot_weigh",
            )
        if self._tree.pace.weight < 1.0:
            raise Refused("The loop is too slow to weigh. Free the machine.", code="cannot_weigh")
        if control.press.count or math.hypot(*control.reference.twist[:3]) > _STILL:
            raise Refused(
                "The tool is moving or pressing. Let it come to rest in the air, then weigh.",
                code="cannot_weigh",
            )

    def _check_shows(self, levers: Levers) -> None:
        mass = self._usual_mass
        torques = mass * levers.load[:, 0]
        noise = self._noise(self._tree.dynamics.bias + torques, self._tree.tuning.breakaway)
        noise[~self._usable] = np.inf
        if not self._scale.weigh(levers, torques, noise).doubt < _MOST_DOUBT * mass:
            raise Refused(
                "A weight hardly loads the joints in this posture, beside what the model may miss "
                "by. Reach out to the side, or run `controlsvc identify`, then weigh.",
                code="cannot_weigh",
            )

    def _run(self, travel: Array, empty: bool) -> Generator[None, None, MoveStatus]:
        yield  # `start` has taken long enough for one tick
        group, payload, tuning = self._group, self._control.payload, self._tree.tuning
        earlier = payload.carried.mass, payload.carried.center.copy()
        declared, doubted = payload.declared.array.copy(), payload.doubted
        usual_friction, keeps = tuning.unknown_friction.copy(), False
        # Within the contact cap, the law may oppose whatever friction there is.
        tuning.unknown_friction += self._most_friction(self._tree.dynamics.bias) * self._usable
        try:
            # Given its old model back, an arm that had sagged would sink as far again.
            sagged = self._control.gap > _SAG
            keeps = (yield from self._take_up_load(travel, sagged)) and sagged
            start, strokes = self._tree.joint_reference.q.copy(), Strokes(self._tree, travel)
            cause = yield from self._stroke(strokes, 0, start + travel, travel)
            if cause and payload.doubted and not doubted:
                # The model's load was too heavy: it has thrown the tool up, and been dropped.
                if (guess := payload.declared).mass > earlier[0]:
                    carry(group, 0.5 * (guess.mass + earlier[0]), guess.center)
                yield from self._settle_at(start, travel, _RETURN_TIME)
                strokes = Strokes(self._tree, travel)
                cause = yield from self._stroke(strokes, 0, start + travel, travel)
            if not cause:
                cause = yield from self._stroke(strokes, 1, start, travel)
            cause = cause or self._conclude(strokes, travel, empty)
            keeps |= not cause
        finally:
            tuning.unknown_friction = usual_friction
            if not keeps and (payload.declared.array != declared).any():
                if not payload.doubted:
                    carry(group, *earlier)
                payload.declared.array[:], payload.doubted = declared, doubted or payload.doubted
        group.record.move.cause = cause
        if cause:
            self._mover.steering.give_up()
        elif self._follower:
            self._follower.give_way()
        return MoveStatus.BLOCKED if cause else MoveStatus.ARRIVED

    def _take_up_load(self, travel: Array, sagged: bool) -> Generator[None, None, bool]:
        """The law may push only so hard, and needs all of that against friction. So the model
        takes over what the arm bears. Returns whether that has proved to be a weight."""
        group, steering, felt = self._group, self._mover.steering, self._felt()
        earlier = self._control.payload.carried.mass
        cap = self._control.tuning.contact_force / math.hypot(*group.core.gravity)  # [kg]
        # At rest, friction may hold a good part of a load that the model already has right.
        differs = abs(felt.mass - earlier) > _WORTH_A_GUESS * cap + _HELD_AT_REST * earlier
        if differs:
            self._guess(felt.mass, felt.center)
        if steering.held_back:
            steering.start_here()
        if not differs or felt.mass - earlier < (_WORTH_A_GUESS if sagged else _SPARE) * cap:
            return False
        # Something above the tool would now meet more than the cap. Only a weight follows it down.
        dip = -_DIP * np.sign(self._levers.load[:, 0] @ travel) * travel
        yield from self._settle_at(self._tree.joint_reference.q + dip, dip, _DIP_TIME)
        least, levers = self._felt().mass, self._levers
        lifts = levers.load[:, 0] * self._usable
        rubbed = _USUAL_FRICTION * (least + levers.links.sum(axis=1) @ lifts / (lifts @ lifts))
        self._guess(least + min(rubbed, _SPARE * cap), felt.center)
        steering.start_here()
        return least > earlier + _WORTH_A_GUESS * cap

    def _guess(self, mass: float, center: Array) -> None:
        """Carry it, as far as the joints could."""
        most = heaviest(self._group, center, _MOST_GUESSED)
        carry(self._group, min(max(mass, 0.0), most), center)

    def _settle_at(self, goal: Array, travel: Array, seconds: float) -> Iterator[None]:
        self._head_for(goal, travel, seconds)
        began = self._tick.time
        while self._tick.time < began + seconds + _SETTLING:
            self._plan.paths[0].advance(self._tick.time - began)
            yield

    def _felt(self) -> Weight:
        """Roughly, since the joints may have any friction."""
        tree, scale, carried = self._tree, self._scale, self._control.payload.carried
        torques = tree.effort.feedforward - tree.observer.residual
        noise = np.where(self._usable, self._most_friction(tree.dynamics.bias + torques), np.inf)
        torques += scale.lifting(self._levers, carried.mass, carried.center)
        return scale.weigh(self._levers, torques, 0.2 * noise)

    def _head_for(self, goal: Array, travel: Array, seconds: float) -> None:
        speeds = np.maximum(abs(travel[self._own]), 0.5 * abs(travel).max()) / seconds
        self._plan.plan(self._plan.reachable(goal[self._own]), speeds)

    def _stroke(self, strokes: Strokes, stroke: int, goal: Array, travel: Array) -> _Steps:
        plan, control, tick, move = self._plan, self._control, self._tick, self._group.record.move
        self._head_for(goal, travel, _STROKE_TIME)
        lifts = abs(self._levers.load[:, 0]) * (travel != 0.0)
        needed = lifts > SHORTEST_LEVER * lifts.max()
        minor, first = lifts < MINOR_LEVER * lifts.max(), self._tree.dynamics.first
        began, doubted, halfway = tick.time, control.payload.doubted, bool(stroke)
        while (elapsed := tick.time - began) < plan.duration + _PATIENCE:
            if self._tree.pace.weight < 1.0:
                return Cause.SLOW_LOOP
            if control.payload.doubted != doubted or control.joint_spring:
                return Cause.UNSTEADY
            plan.paths[0].advance(elapsed)
            strokes.take(stroke, self._group.core.dt)
            move.progress = 0.5 * (stroke + min(elapsed / plan.duration, 1.0))
            self._spare_weak_joints(minor)
            needed &= self._strained == 0.0
            if not halfway and strokes.progress[needed].mean() > 0.5:
                self._levers, halfway = self._scale.levers(), True
            if elapsed > plan.duration and strokes.beyond(stroke)[needed].min() > 0.0:
                break
            yield
        short = needed & ~strokes.covered(stroke)
        move.joint = first + int((short * lifts).argmax())
        return Cause.HELD if short.any() else Cause.NONE

    def _spare_weak_joints(self, minor: Mask) -> None:
        """Leave a `minor` joint where its torque limit stops it, or it holds the others back."""
        tree, reference = self._tree, self._tree.joint_reference
        at_limit = minor & (abs(tree.effort.torque) >= tree.tuning.max_torque)
        self._strained += self._group.core.dt * at_limit
        if (spent := self._strained > _LONGEST_STRAIN).any():
            reference.q[spent] = tree.dynamics.q[spent]
            reference.qd[spent] = reference.qdd[spent] = 0.0

    def _conclude(self, strokes: Strokes, travel: Array, empty: bool) -> Cause:
        group, scale, levers = self._group, self._scale, self._levers
        payload = self._control.payload
        out, back = strokes.torques()
        torques, friction = 0.5 * (out + back), 0.5 * (out - back) * np.sign(travel)
        torques += scale.lifting(levers, payload.carried.mass, payload.carried.center)
        arm = levers.links.sum(axis=1)
        loads, slid = arm + torques, strokes.covered(0) & strokes.covered(1)
        # One joint that has jerked tells nothing. A contact at the tool would show in several.
        jerked = slid & (abs(strokes.slopes()).max(axis=0) > 2.0 * self._usual_slope(loads))
        slid &= ~jerked | (jerked.sum() > 1)
        noise = np.where(slid, self._noise(loads, friction), np.inf)
        # A gear that is as efficient either way loses more in lifting than it saves in lowering.
        grown = (friction - self._tree.tuning.friction.unloaded) / np.maximum(abs(loads), noise)
        efficiency = np.sqrt(1.0 - grown.clip(0.0, _MOST_FRICTION) ** 2)
        torques = efficiency * torques if scale.identified else efficiency * loads - arm
        if not self._is_steady(strokes, slid, friction, loads):
            return Cause.UNSTEADY
        if empty:
            torques -= scale.lifting(levers, payload.fitted.mass, payload.fitted.center)
            if not scale.learn(levers, torques, noise, _MOST_MISFIT):
                return Cause.UNSTEADY
            carry(group, payload.fitted.mass, payload.fitted.center)
            return Cause.NONE
        weight = scale.weigh(levers, torques, noise)
        most = _FITTED_MISFIT if scale.identified else _MOST_MISFIT
        if not (weight.misfit < most and weight.mass > -_MOST_MISFIT * weight.doubt):
            return Cause.UNSTEADY
        if not weight.doubt < 2.0 * _MOST_DOUBT * max(
            weight.mass, self._usual_mass
        ):  # too few joints slid
            return Cause.HELD
        mass = max(weight.mass, 0.0)
        if beyond := overload(group, added_by(group, mass, weight.center)):
            group.record.move.joint = beyond[0]
            group.record.move.load = mass * math.hypot(*group.core.gravity)
            return Cause.TOO_HEAVY
        carry(group, mass, weight.center)
        return Cause.NONE

    def _is_steady(self, strokes: Strokes, slid: Mask, friction: Array, loads: Array) -> bool:
        """A contact grows along the way, or comes and goes between the strokes like friction."""
        most, lifts = self._most_friction(loads), self._levers.load[:, 0] * slid
        growing = abs(strokes.slopes().mean(axis=0) @ lifts) > self._usual_slope(loads) @ abs(lifts)
        return not growing and bool(((friction < most) & (friction > -0.2 * most))[slid].all())

    def _usual_slope(self, loads: Array) -> Array:
        return np.asarray(_SLOPE[0] * self._tree.tuning.rated_torque + _SLOPE[1] * abs(loads))

    def _most_friction(self, loads: Array) -> Array:
        return np.asarray(self._tree.tuning.breakaway + _MOST_FRICTION * abs(loads))

    def _noise(self, loads: Array, friction: Array) -> Array:
        left = _FRICTION_LEFT * abs(friction) + _LOAD_LEFT * abs(loads)
        return np.asarray(left + _RIPPLE * self._tree.tuning.rated_torque)
