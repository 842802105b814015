"""The slow tour of postures on which `identify` measures an arm."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from controlsvc.client.arm import Arm
from controlsvc.commissioning.allowed import Allowed
from controlsvc.commissioning.shafts import joint_units
from controlsvc.config.control import max_bandwidth
from controlsvc.config.schema import Group, Robot
from controlsvc.control.laws.damping import stable_share
from controlsvc.errors import ControlError, MoveFailed, Refused, shown
from controlsvc.pose import Array
from controlsvc.protocol.state import State, fault_text
from controlsvc.robot import build_model
from controlsvc.turns import nearest_turn

SLOW_SHARE = 1 / 3  # of the top speed: a second speed tells viscous from Coulomb friction

_LIMIT_MARGIN = 0.1  # [rad]
_LEAST_TRAVEL = 0.25  # of a joint's span, on each leg, so that every joint keeps slipping
_ATTEMPTS = 200
_CHECK_STEP = 0.15  # [rad] between the postures that are checked along a move
_GEAR_CHANGES = (0.25, 0.5, 0.75)  # shares of a leg, where speeding up or down shows inertia
_STEADY = (0.5,)  # of the top speed, on the way to and from the tour
_STAIR = 0.12  # [rad]: half of it is how far stairs leave the line that was checked
_SAMPLE_PERIOD_S = 0.004
_SPRING_BANDWIDTH = 30.0  # [rad/s] at most
_FARTHEST_SHORT = 0.25  # [rad]: a wrong model leaves less than this; an obstacle, more


@dataclass(frozen=True)
class Tour:
    """Straight joint moves through `postures` (legs + 1, n), of which the first is home."""

    group: Group  # that makes them; n counts its joints
    shared: int  # of its first joints are another group's too, and stay at home
    postures: Array
    unit: Array  # (n,): what counts as a radian for each joint
    speed: float  # [rad/s]
    stiffness: Array | None  # (n,) [N m/rad] of springs that draw the joints along, if any
    tool_box: Array  # (2, 3) [m]: the corners of what the tool's origin sweeps

    def beginning_near(self, q: Array, robot: Robot) -> "Tour":
        """The same tour, with each continuous joint in the turn that it has in `q` (n,)."""
        continuous = robot.alone(self.group).per_joint("continuous")
        home = nearest_turn(self.postures[0], q, continuous)
        return replace(self, postures=self.postures + (home - self.postures[0]))

    def top_speed(self, start: Array, goal: Array) -> float:
        """The `speed` for `move_joints`, at which no joint exceeds the tour's."""
        travel = np.abs(goal - start) + 1e-12
        return float(self.speed * travel.max() / (travel / self.unit).max())

    @property
    def seconds(self) -> float:
        travel = np.abs(np.diff(self.postures, axis=0) / self.unit).max(axis=1)
        return float(np.sum(travel / self.speed * (1 + 1 / SLOW_SHARE) / 2 + 0.2))


@dataclass(frozen=True)
class Leg:
    """What was measured on a move, or in a log: `time` (k,), and `q` and `torque` (k, n)."""

    time: Array
    q: Array
    torque: Array
    link_q: Array | None = None  # (k, n) from encoders beyond the gears; NaN where there is none


def plan_tour(
    whole: Robot,
    group: Group | None = None,
    q: Array | None = None,
    *,
    span: float,
    speed: float,
    legs: int,
) -> Tour:
    """A tour within `span` [rad] of home and within the robot's limits; the same at every call.

    Args:
        group: the one that moves; by default the first.
        q: the whole robot's joint positions, at which the other groups hold; by default home.
    """
    group = group or whole.groups[0]
    robot, shared = whole.alone(group), whole.shared_joints(group)
    home = robot.per_joint("home")
    allowed = Allowed(whole, group, whole.per_joint("home") if q is None else q)
    unit = joint_units(robot)
    lower, upper = robot.per_joint("lower"), robot.per_joint("upper")
    margin = np.minimum(
        max(_LIMIT_MARGIN, robot.settings.limits.joint_margin_rad) * unit, (upper - lower) / 4
    )
    low = np.minimum(np.maximum(home - span * unit, lower + margin), home)
    high = np.maximum(np.minimum(home + span * unit, upper - margin), home)
    low[:shared] = high[:shared] = home[:shared]
    random, postures, swept = np.random.default_rng(0), [home], [allowed.places(home)[-1]]
    for _ in range(legs):
        here = postures[-1]
        for attempt in range(_ATTEMPTS):
            least = _LEAST_TRAVEL * (high - low) * (1 - attempt / _ATTEMPTS)
            goal = _draw(random, low, high, here, least)
            # The way home is checked too, so that the tour can end after any leg.
            line, back = (_line(goal, end, unit) for end in (here, home))
            if all(map(allowed, line)) and all(map(allowed, back)):
                postures.append(goal)
                swept += [allowed.places(q)[-1] for q in (*line, *back)]
                break
        else:
            raise ControlError(
                "No tour around home keeps clear and within the limits. Choose a smaller "
                "--span, or a home with more room.",
                code="no_room",
            )
    speed = min(speed, float((robot.per_joint("max_velocity") / unit).min()) / 2)
    box = np.array([np.min(swept, axis=0), np.max(swept, axis=0)])
    springs = _springs(robot, postures, unit)
    return Tour(group, shared, np.array(postures), unit, speed, springs, box)


def _springs(robot: Robot, postures: list[Array], unit: Array) -> Array | None:
    """(n,): about the stiffest springs that are stable in all `postures`; None if too soft.

    The usual tracking leans on the model and bounds what it adds to it, so with a bad model it
    stalls. A spring only sags, and the fit does not mind where the arm really went.
    """
    model, damping = build_model(robot), robot.per_joint("drive_damping")
    bandwidth = min(max_bandwidth(robot.settings.rate_hz), _SPRING_BANDWIDTH)
    masses = [model.mass_matrix(q) for q in postures]
    mobility = np.linalg.inv(masses + np.diag(2 * damping / bandwidth)).diagonal(axis1=1, axis2=2)
    shape: Array = 1 / mobility.max(axis=0)
    share = min(stable_share(shape, np.eye(len(shape)), m, damping, bandwidth) for m in masses)
    stiffness = 0.9 * share * shape
    gravity = np.abs([model.gravity_torque(q) for q in postures]).max(axis=0)
    likely_error = 0.15 * gravity + 0.02 * robot.per_joint("max_torque")
    return stiffness if (likely_error / stiffness < _FARTHEST_SHORT * unit).all() else None


def _line(start: Array, end: Array, unit: Array) -> Array:
    count = 1 + int(np.abs((end - start) / unit).max() / _CHECK_STEP)
    return np.linspace(start, end, count, endpoint=False)


def _draw(random: np.random.Generator, low: Array, high: Array, here: Array, least: Array) -> Array:
    """A posture between `low` and `high` in which each joint is at least `least` from `here`."""
    below, above = (here - least - low).clip(min=0), (high - here - least).clip(min=0)
    along = random.uniform(0, below + above)
    posture: Array = np.where(along < below, low + along, high - (along - below))
    return posture


def run_tour(arm: Arm, tour: Tour, report: Callable[[str], None]) -> list[Leg]:
    """Take the enabled arm to home, along the tour and home again."""
    count, legs, sprung = len(tour.postures) - 1, [], tour.stiffness is not None
    for number, goal in enumerate((*tour.postures, tour.postures[0])):
        measured = 1 <= number <= count
        report(f"Measuring, leg {number} of {count}" if measured else "Moving to home")
        shares = (SLOW_SHARE, 1.0) * 2 if number % 2 else (1.0, SLOW_SHARE) * 2
        move = partial(reach, arm, tour, goal, shares if measured else _STEADY)
        try:
            legs.append(move())
        except MoveFailed as error:
            if not (sprung and error.code == "blocked"):
                raise
            # The usual tracking opposes friction besides.
            sprung = False
            reach(arm, tour, arm.state().q)  # slacken the springs first
            arm.set_joint_impedance(None)
            legs.append(move())
    return legs[1:-1]


@contextmanager
def on_springs(arm: Arm, tour: Tour) -> Iterator[None]:
    """Make the joints the tour's springs for a while. Any error meanwhile stops the arm."""
    # The daemon judges stability in the present posture, and by the damping that its drives have.
    for share in (1.0, 0.5, 0.25, 0.1, 0.03):
        try:
            arm.set_joint_impedance(None if tour.stiffness is None else share * tour.stiffness)
            break
        except Refused as error:
            if error.code != "gain_too_high":
                raise
    try:
        yield
    except BaseException:
        with suppress(ControlError):
            arm.stop()
        raise
    finally:
        with suppress(ControlError):
            arm.set_joint_impedance(None)


def reach(arm: Arm, tour: Tour, goal: Array, shares: tuple[float, ...] = _STEADY) -> Leg:
    """`travel`, and if friction stalls it, go the rest of the way in stairs.

    The arm pushes no harder than the contact cap allows. As it stretches, the unknown friction of
    two joints that turn together can use that up; so then neighbours take turns.
    """
    states = [arm.state()]
    try:
        _travel(arm, tour, goal, shares, states)
    except MoveFailed as error:
        move = states[-1].move
        if error.code != "blocked" or move is None or move.cause == "no_way":
            raise
        start = states[-1].q
        stairs = 2 * math.ceil(np.abs((goal - start) / tour.unit).max() / _STAIR)
        for stair, ahead in enumerate((*np.linspace(start, goal, stairs + 1)[1:], goal)):
            moves = np.arange(len(goal)) % 2 == stair % 2
            try:
                _travel(arm, tour, np.where(moves, ahead, states[-1].q), _STEADY, states)
            except Refused as refusal:  # the way is clear, but a stair's corner need not be
                if refusal.code != "would_collide":
                    raise
                _travel(arm, tour, ahead, _STEADY, states)
    return _leg(states)


def _travel(
    arm: Arm, tour: Tour, goal: Array, shares: tuple[float, ...], states: list[State]
) -> None:
    """Move to `goal`, at each share of the tour's speed in turn, and add to `states`.

    It does not wait for a precise arrival, which the model that is to be mended may not allow.
    """
    start = states[-1].q
    way = (goal - start) / tour.unit
    for share, until in zip(shares, (*_GEAR_CHANGES[: len(shares) - 1], None), strict=True):
        speed = share * tour.top_speed(start, goal)
        move = arm.move_joints(goal, speed, wait=False, detour=True).move
        assert move is not None
        while True:
            arm.sleep(_SAMPLE_PERIOD_S)
            states.append(state := arm.state())
            done = (state.q - start) / tour.unit @ way
            if _has_ended(state, move.id) or (until is not None and done >= until * (way @ way)):
                break
    short = np.abs((goal - states[-1].q) / tour.unit)
    if short.max() > _FARTHEST_SHORT:
        joint = arm.describe().joint_names[int(short.argmax())]
        raise MoveFailed(
            f"{shown(joint)} stopped far short of its goal. Clear the arm's way. If it is clear, "
            "the joints are too soft for the model's errors: give the robot file a guess at the "
            "payload and at each joint's armature and load_friction, and raise "
            "control.unknown_friction.",
            code="blocked",
        )


def _leg(states: list[State]) -> Leg:
    time, first = np.unique([state.time for state in states], return_index=True)
    return Leg(
        time,
        np.array([states[i].q for i in first]),
        np.array([states[i].tau_measured for i in first]),
    )


def _has_ended(state: State, move_id: int) -> bool:
    if state.fault is not None:
        fault = state.fault
        raise MoveFailed(fault_text(fault), code="faulted")
    move = state.move
    if move is None or move.id != move_id or move.status in ("stopped", "replaced"):
        raise MoveFailed("The arm was stopped, or given another command.", code="stopped")
    return move.status != "moving" or move.progress >= 1.0
