"""What every engine's plant has: its state, its tools, and the rule for what lies still."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from controlsvc.config.schema import Payload, Robot
from controlsvc.config.simulation import MAX_SURFACES, Surface
from controlsvc.errors import InvalidInput
from controlsvc.mechanics import read_urdf
from controlsvc.pose import Array
from controlsvc.turns import nearest_turn

from .flaws import Flaws, flaw_per_joint
from .gears import gears_of
from .gripping import MovingFingers
from .limbs import limbs_of

REST_TOLERANCE = 0.15  # [rad] from the rest pose, within which an unpowered arm lies still
REST_TOLERANCE_M = 0.01
_NO_TIME = 1e-9  # [s]: over a step that only rounding has made, a contact's force has no bound

# The rows of Plant.table. One array is far cheaper to copy, or to hand to a kernel, than ten.
Q, QD, APPLIED, TORQUE, POSITION, VELOCITY, STIFFNESS, DAMPING, CAP, EXTERNAL = range(10)
PLAY, PLAY_VELOCITY = range(2)  # the links' state less their rotors'
CONTACT = 6  # a tool's row of forces holds its external wrench, and from here its contact force

# What a joint does in a step: it is held by its brake or by what it rests on, it falls, or it
# follows its drive.
STILL, LIMP, DRIVEN = range(3)


class Tool:
    """One group's tool. Forces act on it at its origin, and are in the robot's base axes."""

    def __init__(self, forces: Array, payload: Payload, rebuild: Callable[[], None]) -> None:
        self._wrench, self._contact = forces[:CONTACT], forces[CONTACT:]
        self._payload = payload
        self._rebuild = rebuild

    @property
    def external_wrench(self) -> Array:
        """(6,) [N, N m] of a hand on it."""
        return self._wrench

    @external_wrench.setter
    def external_wrench(self, wrench: ArrayLike) -> None:
        self._wrench[:] = wrench

    @property
    def contact_force(self) -> Array:
        """(3,) [N] of the surfaces on it."""
        return self._contact

    @property
    def payload(self) -> Payload:
        """What it truly carries, whatever the controller is told. Assign to change it."""
        return self._payload

    @payload.setter
    def payload(self, payload: Payload) -> None:
        self._payload = payload
        self._rebuild()


class Plant(ABC):
    """The true state of a robot and what acts on it. Arrays are (n,) and are changed in place.

    Each drive applies torque + stiffness (position - q) + damping (velocity - qd), evaluated
    continuously and bounded by `torque_cap`. `tools` has one for each of `robot.groups`;
    `payload`, `external_wrench` and `contact_force` are the first's.
    """

    def __init__(self, robot: Robot, flaws: Flaws) -> None:
        count = len(robot.joints)
        if flaws.links is not None:
            robot = replace(robot, settings=replace(robot.settings, links=flaws.links))
        self.robot = robot
        self.flaws = flaws
        self.table: Array = np.zeros((EXTERNAL + 1, count))
        self.q: Array = self.table[Q]  # at the drive, where the encoder is
        self.qd: Array = self.table[QD]
        self.torque: Array = self.table[TORQUE]
        self.position: Array = self.table[POSITION]
        self.velocity: Array = self.table[VELOCITY]
        self.stiffness: Array = self.table[STIFFNESS]
        self.damping: Array = self.table[DAMPING]
        self.torque_cap: Array = self.table[CAP]
        self.applied_torque: Array = self.table[APPLIED]  # what the drives last exerted
        self.external_torque: Array = self.table[EXTERNAL]  # a hand on the joints
        self._on_tools: Array = np.zeros((len(robot.groups), CONTACT + 3))
        self.tools = tuple(
            Tool(forces, group.payload, self._reload)
            for forces, group in zip(self._on_tools, robot.groups, strict=True)
        )
        self.contact_force: Array = self.tools[0].contact_force
        self.grippers: Mapping[int, MovingFingers] = {}  # by group, where the plant moves them
        self._plays: Array = np.zeros((PLAY_VELOCITY + 1, count))
        self._play, self._play_velocity = self._plays
        self.held = False  # hands hold the robot still, wherever q is put
        self.q[:] = robot.per_joint("home" if robot.settings.brakes else "rest")
        self.torque_cap[:] = np.inf

        self._read_flaws()
        self._last_q = np.full(count, np.nan).tobytes()  # as the plant itself left it
        self._was_held = False
        self._stops = _stops(robot) if flaws.joint_stops else np.tile([-np.inf, np.inf], (count, 1))
        self._rest, self._continuous = robot.per_joint("rest"), robot.per_joint("continuous")
        self._rest_tolerance = np.where(
            robot.per_joint("prismatic"), REST_TOLERANCE_M, REST_TOLERANCE
        )
        self._surfaces = robot.settings.simulation.surfaces
        self._limbs = limbs_of(robot)
        self._modes: NDArray[np.uint8] = np.full(count, STILL, np.uint8)
        self._limbs_on = [False] * len(self._limbs)
        self._powered = self._all_driven = False

    @property
    def play(self) -> Array:
        """(n,): the links are at q + play, by the gears' backlash and twist."""
        self._settle_if_placed()
        return self._play

    @property
    def link_q(self) -> Array:
        """(n,), a copy: where the links are, and so the true tool."""
        return self.q + self.play

    @property
    def link_qd(self) -> Array:
        """(n,), a copy: how fast the links move."""
        self._settle_if_placed()
        return self.qd + self._play_velocity

    @property
    def powered(self) -> bool:
        """Whether any drives are on. An arm that is off is on its brakes, lies at rest, or falls.

        Assign to switch all of them.
        """
        return self._powered

    @powered.setter
    def powered(self, powered: bool) -> None:
        if not (powered and self._all_driven):
            self._switch([bool(powered)] * len(self._limbs))

    def power_joints(self, on: Sequence[object]) -> None:
        """Switch each arm by the flags of its joints: with brakes it needs all, and else any."""
        enough = all if self.robot.settings.brakes else any
        self._switch([enough(on[i] for i in limb.joints) for limb in self._limbs])

    @property
    def surfaces(self) -> tuple[Surface, ...]:
        """The planes that no tool's origin can pass. Assign to add or remove them."""
        return self._surfaces

    @surfaces.setter
    def surfaces(self, surfaces: Iterable[Surface]) -> None:
        surfaces = tuple(surfaces)
        if len(surfaces) > MAX_SURFACES:
            raise InvalidInput(f"A plant takes up to {MAX_SURFACES} surfaces, not {len(surfaces)}.")
        self._surfaces = surfaces
        self._build()

    @property
    def payload(self) -> Payload:
        return self.tools[0].payload

    @payload.setter
    def payload(self, payload: Payload) -> None:
        self.tools[0].payload = payload

    @property
    def external_wrench(self) -> Array:
        return self.tools[0].external_wrench

    @external_wrench.setter
    def external_wrench(self, wrench: ArrayLike) -> None:
        self.tools[0].external_wrench = wrench

    def vary(self, flaws: Flaws) -> None:
        """Take `flaws` that differ from the present ones only as a `Spread` draws them."""
        self.flaws = flaws
        self._read_flaws()
        self._fit_engine()
        self._reload()

    def advance(self, seconds: float) -> None:
        """Move the robot on under the present inputs."""
        if not _NO_TIME < seconds < math.inf:
            return
        if self._gears is None:
            self._advance(seconds)
            return
        self._settle_if_placed()
        if self.held and not self._was_held:
            self._settle(np.ones(len(self.q), dtype=np.bool_))
        self._advance(seconds)
        self._last_q, self._was_held = self.q.tobytes(), self.held

    def _advance(self, seconds: float) -> None:
        if self.held:
            self._wait(seconds)
            self._stand_still()
            law = self.torque + self.stiffness * (self.position - self.q)
            law += self.damping * self.velocity
            law = law.clip(-self.torque_cap, self.torque_cap)
            self.applied_torque[:] = (self._modes == DRIVEN) * law
        elif self._all_driven or self._find_free_limbs():
            self._integrate(seconds)
        else:
            self._wait(seconds)
            self._stand_still()
            self.applied_torque[:] = 0.0

    def _read_flaws(self) -> None:
        robot, flaws = self.robot, self.flaws
        for name in ("mass_scale", "armature_scale"):
            flaw_per_joint(robot, flaws, name)
        self._armature = flaw_per_joint(robot, flaws, "armature") * flaws.armature_scale
        self._coulomb = flaw_per_joint(robot, flaws, "coulomb")
        self._viscous = flaw_per_joint(robot, flaws, "viscous")
        self._gears = gears_of(robot, flaws, self._armature, self._coulomb, self._viscous)

    def _gravity_torque(self, link_q: Array) -> Array:
        """(n,) [N m] that holds the links and the payloads at `link_q`. Only gears need it."""
        return np.zeros_like(link_q)

    def _wait(self, seconds: float) -> None:  # noqa: B027
        """Move on whatever else there is, while the robot is still."""

    def _stand_still(self) -> None:
        self.qd[:] = self._play_velocity[:] = self._on_tools[:, CONTACT:] = 0.0

    def _reload(self) -> None:
        self._build()
        self._settle((self._modes == STILL) | self.held)

    def _settle_if_placed(self) -> None:
        """Settle the gears of each arm whose `q` was set from outside."""
        if self._gears is None or self.q.tobytes() == self._last_q:
            return
        moved = self.q != np.frombuffer(self._last_q)
        placed = np.zeros_like(moved)
        for limb in self._limbs:
            placed[limb.joints] = moved[limb.chains].any()
        self._last_q = self.q.tobytes()
        self._settle(placed)

    def _settle(self, joints: NDArray[np.bool_]) -> None:
        """Let the links of `joints` hang on their gears, at rest."""
        if self._gears is None or not (joints.any() and np.isfinite(self.q).all()):
            return
        self._play[joints] = self._play_velocity[joints] = 0.0
        for _ in range(3):  # sagging changes the load a little
            load = self._gravity_torque(self.q + self._play)
            self._play[joints] = self._gears.resting_play(load)[joints]

    def _switch(self, limbs_on: list[bool]) -> None:
        if limbs_on != self._limbs_on:
            self._limbs_on, self._powered, self._all_driven = limbs_on, any(limbs_on), all(limbs_on)
            for limb, on in zip(self._limbs, limbs_on, strict=True):
                self._modes[limb.joints] = DRIVEN if on else STILL

    def _find_free_limbs(self) -> bool:
        """Decide which unpowered limbs fall and which lie still. True if any limb moves."""
        falls = [False] * len(self._limbs)
        if not self.robot.settings.brakes:
            away = self.q - nearest_turn(self._rest, self.q, self._continuous)
            upset = (np.abs(away) > self._rest_tolerance) | (self.external_torque != 0)
            joints, tools = upset.tolist(), self._on_tools[:, :CONTACT].tolist()
            falls = [
                any(joints[i] for i in limb.chains) or any(any(tools[i]) for i in limb.tools)
                for limb in self._limbs
            ]
        for limb, on, falling in zip(self._limbs, self._limbs_on, falls, strict=True):
            if not on:
                self._modes[limb.joints] = LIMP if falling else STILL
        return self._powered or any(falls)

    def _fit_engine(self) -> None:  # noqa: B027
        """Work out what `_build` needs of the flaws."""

    @abstractmethod
    def _build(self) -> None:
        """Make the engine's model from the robot, the flaws, the payloads and the surfaces."""

    @abstractmethod
    def _integrate(self, seconds: float) -> None:
        """Move the robot on, each joint as `_modes` says. One that is STILL has no velocity."""


def _stops(robot: Robot) -> Array:
    """(n, 2): the URDF's limits, as a file's narrower ones are kept by the controller alone."""
    in_urdf = read_urdf(robot.urdf).joints
    stops = []
    for joint in robot.joints:
        widest = in_urdf.get(joint.name, joint)  # a wheel is in no URDF
        ends = [joint.lower, joint.upper, widest.lower, widest.upper]
        known = [end for end in ends if end is not None]
        stops.append((min(known), max(known)))
    return np.array(stops)
