"""`control.follow_payload`: carries what the gripper has picked up, with no motion of its own.

Only a joint that slides tells its load, so nothing is learnt from what is fixed. A hand that
weighs on the tool as it is lifted cannot be told from a load. So the weight that is carried this
way is taken off the contact cap, and the arm is not left to float with it, until the client
declares or weighs it.
"""

import math

import numpy as np

from controlsvc.control.barriers.contact import PUSH_SHARE
from controlsvc.control.group import Activity
from controlsvc.control.tuning import LEVER
from controlsvc.errors import Refused
from controlsvc.link.tick import MoveStatus
from controlsvc.names import Mode
from controlsvc.pose import Array
from controlsvc.runtime.goals import unpacked
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.payloads.declaring import added_by, carry, heaviest, overload
from controlsvc.runtime.payloads.scale import Levers, Mask, Scale

_SPAN = 0.1  # [s] over which torques are averaged
_MOVED, _SLID = 0.001, 0.002 * LEVER  # [m] in a span: of the tool; of a joint, by its lever
_PULLING = 0.0, 0.5, 1.0, 1.3  # [s]: a pull grows, stays and fades. Cut off, it would be a blow
_PULLED = 0.7  # of a joint's torque limit
_LOOSE = 0.012  # [m]: further than gears give when the tool is held
_SHUT, _LET_GO = 0.002, 0.004  # [m] of the fingers
_HANDOVER, _LIFTING = 2.0, 1.5  # [s] after closing, and of rising, in which a load may grow
_HEAVIEST, _WITH_PUSH = 0.55, 0.9  # of the contact cap: a followed weight, and with the law's push
_UNSURE = 0.08  # of a sliding joint's load
_MEMORY = 0.75  # of earlier spans, with each new one
_LEAST_CHANGE = 0.05  # of the mass
_LEARNING, _RATIOS = 0.2, (0.4, 1.8)
_STEERED = Mode.HOLD, Mode.CARTESIAN, Mode.JOINT
_TRACKING = Activity.CARTESIAN, Activity.JOINT


class Follower:
    def __init__(self, mover: Mover, scale: Scale) -> None:
        self._mover, self._scale, self._usable = mover, scale, scale.usable
        self._group = group = mover.group
        self._control, self._tree, self._tick = group.control, group.tree, group.core.record
        self._payload = group.control.payload
        self._fingers = self._tick.sample.grippers[group.index]
        self._cap = group.control.tuning.contact_force
        self._fed = group.tree.effort.feedforward
        self._unexplained = group.tree.observer.unexplained
        # Of the present span.
        self._sum, self._ticks, self._began = np.zeros(group.task.count), 0, -math.inf
        self._q, self._position, self._width = np.zeros(group.task.count), np.zeros(3), math.inf
        self._way, self._carried, self._closing = np.zeros(group.task.count), 0.0, False
        # What a joint takes over its load, in lowering and in lifting.
        share = float(group.tree.tuning.friction.load_share.max())
        self._ratios = np.array([1.0 - share, 1.0 + share])
        # Of the present grip.
        self._grip: float | None = None  # its width, as the fingers last pressed
        self._first_width = 0.0
        self._claimed = False  # the client has set the mass
        self._capped_for = self._payload.fitted.mass
        self._gripped_at = self._pulled_for = self._lifted_for = 0.0
        self._heaviest = self._certainty = 0.0
        self._gripped_where, self._loose = np.zeros(3), False
        self._estimate = np.zeros(4)  # the mass, and its centre
        self._followed: float | None = None  # the mass, unless the client has set another

    def step(self) -> None:
        """Call once a tick."""
        if self._grip is not None:
            self._watch_fingers(self._grip)
        if self._followed is not None and self._payload.carried.mass != self._capped_for:
            self._share_cap()  # it has been found lost, or back
        self._sum += self._fed
        self._sum -= self._unexplained
        self._ticks += 1
        if self._tick.time >= self._began + _SPAN:
            self._end_span()
            self._sum[:], self._ticks, self._began = 0.0, 0, self._tick.time
            self._q[:], self._position[:] = self._tree.dynamics.q, self._group.task.position
            self._width, self._carried = self._fingers.item(0), self._payload.carried.mass

    def give_way(self) -> None:
        """The client has set the payload, which is its own for the rest of this grip."""
        self._claimed = self._grip is not None or self._is_closing()
        self._followed, self._control.tuning.contact_force = None, self._cap

    def before_floating(self) -> None:
        """Raise Refused if a weight that may not be there would lift an arm that no law holds."""
        fitted, mass = self._payload.fitted, self._payload.carried.mass
        if self._followed is None:
            return
        if mass > fitted.mass:
            raise Refused(
                f"The payload of {mass:.2f} kg is only followed. If it is not there, the arm "
                "would fly up. Send weigh or set_payload first.",
                code="payload_unsure",
            )
        if self._payload.doubted:  # or a hand that guides the arm down would bring it back
            self._carry(fitted.mass, fitted.center)

    def _watch_fingers(self, grip: float) -> None:
        """A soft object gives, and springs back, while it is still held."""
        width = self._fingers.item(0)
        if self._is_pressing():
            self._grip = width
        elif width > grip + _LET_GO or (self._is_shut() and width < self._first_width - _LET_GO):
            self._let_go()

    def _let_go(self) -> None:
        fitted, self._grip = self._payload.fitted, None
        self.give_way()
        self._claimed = False
        if self._mover.follows_steps:
            self._mover.halt(MoveStatus.STOPPED)
        carry(self._group, fitted.mass, fitted.center)

    def _end_span(self) -> None:
        control, payload, tree = self._control, self._payload, self._tree
        closed, self._closing = self._closing, self._is_closing()
        closed &= self._closing and abs(self._fingers[0] - self._width) < 0.1 * _SHUT
        self._claimed &= self._closing or self._grip is not None
        if closed and self._grip is None:
            self._grip = self._first_width = self._fingers.item(0)
            self._gripped_at = self._tick.time
            self._pulled_for = self._lifted_for = self._heaviest = self._certainty = 0.0
            self._gripped_where[:], self._loose = self._group.task.position, False
            undeclared = payload.declared.mass == payload.fitted.mass and not self._claimed
            self._followed = payload.fitted.mass if undeclared else None
        if self._mover.follows_steps:
            return
        if self._followed is not None and payload.declared.mass != self._followed:
            self.give_way()  # to the rough figure of a weighing that failed
        if payload.doubted:  # it has fallen, or met a table
            self._certainty = 0.0
        self._loose |= (
            math.fabs((self._group.task.position - self._gripped_where) @ self._up) > _LOOSE
        )
        moved = (tree.dynamics.q - self._q) * tree.tuning.joint_lever
        way = np.sign(moved) * (abs(moved) > _SLID)
        sliding, self._way = (way * self._way > 0.0) & self._usable, way
        steered = self._mover.mode in _STEERED and control.activity in _TRACKING
        steered &= tree.pace.weight == 1.0 and not (control.press.count or self._mover.is_grasping)
        if steered and sliding.any() and payload.carried.mass == self._carried:
            self._take_in(sliding, (tree.dynamics.q - self._q) / (self._tick.time - self._began))
        if self._followed is not None and not self._loose:
            self._try_lifting(steered)
        elif self._followed is not None and steered:
            self._lift_again()

    def _try_lifting(self, steered: bool) -> None:
        """A load that is too heavy for the law looks fixed. Pull harder for a moment, to see."""
        control, fitted, up = self._control, self._payload.fitted, self._up
        wanted = (control.reference.position - self._gripped_where) @ up > 0.5 * _LOOSE
        pulling = wanted and (self._pulled_for > 0.0 or control.push_share < 1.0)
        self._pulled_for = self._pulled_for + _SPAN if pulling else 0.0
        if self._payload.doubted:  # what was stuck has come free
            self._pulled_for = _PULLING[-1]
        share = steered * float(np.interp(self._pulled_for, _PULLING, (0.0, 1.0, 1.0, 0.0)))
        tool = unpacked(self._group.record.tool_offset).position
        hardest = heaviest(self._group, tool, _PULLED) - fitted.mass if share else 0.0
        mass = fitted.mass + share * min(max(hardest, 0.0), self._most)
        if mass != self._followed:
            self._carry(mass, tool if mass > fitted.mass else fitted.center)

    def _lift_again(self) -> None:
        """A load that was set down may have passed for lost, or for lighter than it is."""
        control, position, up = self._control, self._group.task.position, self._up
        wanted = (control.reference.position - position) @ up > _LOOSE
        stuck = control.push_share < 1.0 and (position - self._position) @ up < _MOVED
        if wanted and stuck and (mass := self._payload.carried.mass) < self._heaviest:
            self._certainty = 0.0
            mass = min(mass + self._most * _SPAN / _PULLING[1], self._heaviest)
            self._carry(mass, self._estimate[1:])

    @property
    def _up(self) -> Array:
        gravity = self._group.core.gravity
        return -gravity / (math.hypot(*gravity) + 1e-9)

    @property
    def _most(self) -> float:
        """[kg] that may be followed."""
        return _HEAVIEST * self._cap / max(math.hypot(*self._group.core.gravity), 1.0)

    def _is_closing(self) -> bool:
        return self._is_pressing() or bool(self._control.gripper[1] and self._is_shut())

    def _is_pressing(self) -> bool:
        wanted, force = self._control.gripper
        return bool(force and wanted < self._fingers[0] - _SHUT)

    def _is_shut(self) -> bool:
        narrowest = self._group.core.gripper_gates[self._group.index].narrowest
        return bool(self._fingers[0] < narrowest + _SHUT)

    def _take_in(self, sliding: Mask, qd: Array) -> None:
        carried, friction = self._payload.carried, self._tree.tuning.friction
        levers = self._scale.levers()
        known = levers.links.sum(axis=1) + self._scale.lifting(levers, carried.mass, carried.center)
        torques = known + self._sum / self._ticks
        torques -= friction.unloaded * self._way + friction.viscous * qd
        lifts = (torques * self._way > 0.0).astype(int)
        if self._grip is None and self._control.push_share == 1.0:
            for lifting in 0, 1:
                self._learn_ratio(lifting, sliding & (lifts == lifting), known, torques)
        elif self._followed is not None:
            self._follow(levers, sliding, torques / self._ratios[lifts])

    def _learn_ratio(self, lifting: int, joints: Mask, known: Array, torques: Array) -> None:
        """From the open hand. Under a light load, other friction would pass for a great share."""
        known, torques, small = known[joints], torques[joints], self._tree.tuning.breakaway.max()
        error = known @ (torques - self._ratios[lifting] * known) / (known @ known + small**2)
        self._ratios[lifting] = np.clip(self._ratios[lifting] + _LEARNING * error, *_RATIOS)

    def _follow(self, levers: Levers, sliding: Mask, loads: Array) -> None:
        group, tuning, fitted = self._group, self._tree.tuning, self._payload.fitted
        up, most = self._up, self._most
        rise = float((group.task.position - self._position) @ up)
        handover = self._tick.time < self._gripped_at + _HANDOVER
        # On the way down the load may be resting on something.
        if not (self._loose and (rise > _MOVED or (handover and rise < -_MOVED))):
            return
        lifted = float((self._control.reference.position - self._gripped_where) @ up) > _LOOSE
        self._lifted_for += _SPAN * lifted
        noise = np.where(sliding, _UNSURE * abs(loads) + 0.2 * tuning.breakaway, np.inf)
        weight = self._scale.weigh(levers, loads - levers.links.sum(axis=1), noise, learnt=False)
        if not (weight.doubt < 0.3 * most and weight.misfit < 4.0):
            return
        self._certainty = _MEMORY * self._certainty + weight.doubt**-2
        seen = np.array([weight.mass, *weight.center])
        self._estimate += (seen - self._estimate) * weight.doubt**-2 / self._certainty
        if handover or (lifted and self._lifted_for < _LIFTING):
            self._heaviest = max(self._heaviest, min(self._estimate[0], fitted.mass + most))
        mass, center = max(min(self._estimate[0], self._heaviest), fitted.mass), self._estimate[1:]
        changed = abs(mass - self._payload.carried.mass) > _LEAST_CHANGE * max(mass, 0.3 * most)
        if changed:
            self._carry(mass, center if mass > fitted.mass else fitted.center)

    def _carry(self, mass: float, center: Array) -> None:
        if overload(self._group, added_by(self._group, mass, center)):
            return
        carry(self._group, mass, center)
        self._followed = mass
        self._share_cap()

    def _share_cap(self) -> None:
        self._capped_for = mass = self._payload.carried.mass
        weight = (mass - self._payload.fitted.mass) * math.hypot(*self._group.core.gravity)
        left = (_WITH_PUSH * self._cap - weight) / PUSH_SHARE
        self._control.tuning.contact_force = min(self._cap, left)
