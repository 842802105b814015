"""From the torques that carry an arm to the point mass in its hand.

An error of the model looks much like a payload. So both are fitted together, each within what is
to be expected of it, and a weighing of the empty hand narrows down the model's part.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controlsvc.config.schema import Robot
from controlsvc.mechanics.records import BASE, Table
from controlsvc.pose import Array
from controlsvc.runtime.assembly import GroupView
from controlsvc.runtime.goals import unpacked

# Standard deviations, for a file as it is drawn and for one that is identified.
_ALL_MASSES = 0.1, 0.01
_EACH_MASS = 0.03, 0.01
_HAND_CENTER = 0.005, 0.002  # [m]
_GAIN_ON_ARM = 1.0, 0.2  # of a drive's error: identified masses have taken it in
_GAIN = 0.04  # of the torque that a drive delivers
_OFF_CENTRE, _FURTHEST = 0.05, 0.25  # [m] of a load from the tool: as a rule, and at the most
_FORGETTING = 0.05  # of what earlier weighings of the empty hand have told

Mask = NDArray[np.bool_]


class Levers(NamedTuple):
    """How weight loads the tree's n joints in one posture."""

    links: Array  # (n, k): the torque that carries each of the group's links
    hand: Array  # (n, 3): for each metre that the last link's centre is off
    load: Array  # (n, 4): for a kilogram at the tool, and for each kg m from there


class Weight(NamedTuple):
    mass: float  # [kg]; noise can make it negative
    center: Array  # (3,) [m] in the URDF's tool frame
    doubt: float  # [kg], a standard deviation
    misfit: float  # of the torques, in standard deviations


class Scale:
    """Torques are (n,), beyond what the model takes for the arm with no payload at all.

    A joint whose `noise` is infinite is left out.
    """

    def __init__(self, group: GroupView, robot: Robot) -> None:
        self._group, self.identified = group, bool(group.links.keys() & robot.settings.links)
        identified = self.identified
        dynamics, last = group.tree.dynamics, group.task.frame.link
        self._own = np.array([*(i for i in group.members if i != last), last])
        self._bears = np.zeros((dynamics.members, len(self._own)), bool)
        for column, link in enumerate(self._own.tolist()):
            while link != BASE:
                self._bears[link, column], link = True, dynamics.links[link].parent
        count, closed = dynamics.count, dynamics.members > dynamics.count
        self._rates = dynamics.closure.rates[: dynamics.members] if closed else np.eye(count)
        others = [j for other in robot.groups if other != group.settings for j in other.joints]
        joints = group.tree.dynamics.first + np.arange(count)
        self.usable = group.control.spans & ~np.isin(joints, others)  # they carry no other tool
        links = len(self._own)
        self._expected = np.zeros((links + 3 + count,) * 2)
        self._expected[:links, :links] = _ALL_MASSES[identified] ** 2
        each = _EACH_MASS[identified], _HAND_CENTER[identified], _GAIN
        self._expected += np.diag(np.repeat(each, (links, 3, count)) ** 2)
        # The errors of each link's mass, of the last one's centre and of each drive's torque.
        self._errors, self._spread = np.zeros(len(self._expected)), self._expected.copy()
        own = [dynamics.links[i] for i in self._own[:-1].tolist()]
        own.append(group.control.payload.bare_link)
        self._masses = np.array([link.mass for link in own])
        self._centers = np.array([link.center for link in own])
        self._bodies: Table = group.tree.dynamics.array["bodies"][0]

    def levers(self) -> Levers:
        """Of the present posture."""
        group, task = self._group, self._group.task
        bodies, (x, y, z) = self._bodies[self._own], -group.core.gravity
        at_tool = task.jacobian[:3].T @ (x, y, z)
        off_tool = task.jacobian[3:].T @ ((0, z, -y), (-z, 0, x), (y, -x, 0))
        turned = (bodies["rotation"] @ self._centers[:, :, None])[:, :, 0]
        axes, centers = self._bodies["axis"][: len(self._bears)], bodies["position"] + turned
        moments = centers @ ((0, -z, y), (z, 0, -x), (-y, x, 0))
        lifts = (axes[:, :3] @ (x, y, z))[:, None] + axes[:, 3:] @ moments.T
        links = self._rates.T @ (lifts * self._masses * self._bears)
        flange = bodies["rotation"][-1] @ group.control.payload.flange.rotation
        off_tool = off_tool @ flange
        return Levers(links, self._masses[-1] * off_tool, np.column_stack((at_tool, off_tool)))

    def lifting(self, levers: Levers, mass: float, center: Array) -> Array:
        """(n,): the torque that carries this payload."""
        return mass * (levers.load[:, 0] + levers.load[:, 1:] @ (center - self._tool))

    def weigh(self, levers: Levers, torques: Array, noise: Array, learnt: bool = True) -> Weight:
        """Unless the model's error is to be taken as `learnt`, the `torques` are free of it."""
        used = np.isfinite(noise)
        load, guess = levers.load[used], np.zeros(4)
        for _ in range(3):  # a drive's error, and a centre's, count for more under a greater mass
            errors = self._effects(levers, levers.load @ guess)[used]
            left = torques[used] - learnt * errors @ self._errors
            spread = learnt * errors @ self._spread @ errors.T + np.diag(noise[used] ** 2)
            moment = (_OFF_CENTRE * guess[0]) ** 2
            spread += moment * load[:, 1:] @ load[:, 1:].T
            weighted = np.linalg.solve(spread, np.column_stack((load[:, 0], left)))
            certainty = float(load[:, 0] @ weighted[:, 0]) + 1e-9
            guess[0] = mass = float(load[:, 0] @ weighted[:, 1]) / certainty
            unexplained = weighted[:, 1] - mass * weighted[:, 0]
            guess[1:] = moment * unexplained @ load[:, 1:]
        offset = guess[1:] / mass if mass > 0.0 else np.zeros(3)
        offset *= _FURTHEST / max(math.hypot(*offset), _FURTHEST)
        misfit = math.sqrt(max(float(left @ unexplained), 0.0))
        return Weight(mass, self._tool + offset, certainty**-0.5, misfit)

    def learn(self, levers: Levers, torques: Array, noise: Array, most_misfit: float) -> bool:
        """Take the `torques` of an empty hand for the model's error, if they can be that."""
        used = np.isfinite(noise)
        errors, left = self._effects(levers, 0.0)[used], torques[used]
        own = np.diag(noise[used] ** 2)
        if left @ np.linalg.solve(errors @ self._expected @ errors.T + own, left) > most_misfit**2:
            return False
        self._spread += _FORGETTING * (self._expected - self._spread)
        seen = errors @ self._spread
        gain = np.linalg.solve(seen @ errors.T + own, seen).T
        self._errors += gain @ (left - errors @ self._errors)
        self._spread -= gain @ seen
        return True

    @property
    def _tool(self) -> Array:
        return unpacked(self._group.record.tool_offset).position

    def _effects(self, levers: Levers, payload: Array | float) -> Array:
        """(n, errors): the torque of each of the model's errors, under the `payload`'s."""
        driven = _GAIN_ON_ARM[self.identified] * levers.links.sum(axis=1) + payload
        return np.hstack((levers.links, levers.hand, np.diag(driven)))
