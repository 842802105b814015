"""The commands that change a law or a gain. None makes the torque step."""

import math

import numpy as np

from controlsvc.control.group import Activity
from controlsvc.control.laws.damping import stable_share
from controlsvc.control.tree import Tree
from controlsvc.errors import Refused, RobotFileError
from controlsvc.names import Law, LawName, Mode
from controlsvc.pose import Array
from controlsvc.protocol import commands
from controlsvc.runtime.assembly import Assembly
from controlsvc.runtime.modes import Event
from controlsvc.runtime.mover import Mover
from controlsvc.runtime.requests.dispatch import handles
from controlsvc.runtime.supervisor import Supervisor

MIN_BANDWIDTH = 2.0  # [rad/s]
MIN_DAMPING_RATIO, MAX_DAMPING_RATIO = 0.05, 2.0
_DEFAULT_STIFFNESS_SHARE = 0.25  # of the stiffest spring that is stable at home
_IMMOBILE = 1e-4  # of the Jacobian: a delta turns its tool only by what its file has rounded


def set_up_springs(assembly: Assembly) -> None:
    """Give each tool the file's stiffness or a default, once the terms at home are known."""
    for group in assembly.groups:
        tree, jacobian, name = group.tree, group.task.jacobian, group.settings.name
        if group.settings.control.stiffness is None:
            parts = np.eye(2).repeat(3, axis=1)  # linear, then angular
            parts *= np.abs(jacobian).reshape(2, -1).max(axis=1)[:, None] > _IMMOBILE
            stiffest = [_stable_share(tree, part, jacobian) for part in parts]
            stiffness = _DEFAULT_STIFFNESS_SHARE * np.nan_to_num(stiffest, posinf=0.0) @ parts
        else:
            stiffness = np.array(group.settings.control.stiffness)
        if (share := _stable_share(tree, stiffness, jacobian)) < 1.0:
            key = f"{assembly.robot.source}: {name and f'groups.{name}.'}control"
            raise RobotFileError(f"{key}.{_too_stiff(tree, stiffness, share)}")
        group.control.tuning.stiffness = stiffness


@handles(commands.SetLaw)
def set_law(
    supervisor: Supervisor, movers: list[Mover], law: LawName, bandwidth: float | None
) -> None:
    for mover in movers:
        mover.check(Event.TUNE)
    if bandwidth is not None:
        most, rate = (
            movers[0].group.tree.tuning.max_bandwidth,
            supervisor.whole.robot.settings.rate_hz,
        )
        if bandwidth > most:
            raise Refused(
                f"A bandwidth of {bandwidth:g} rad/s is unstable at {rate:g} Hz. "
                f"The largest allowed is {_down(most):g}.",
                code="gain_too_high",
            )
        check_range("bandwidth", bandwidth, MIN_BANDWIDTH, most, "rad/s")
    for mover in movers:
        tuning = mover.group.control.tuning
        tuning.asked_bandwidth = bandwidth or tuning.asked_bandwidth
        _use(mover, Law[law.upper()])


@handles(commands.SetImpedance)
def set_impedance(_: Supervisor, mover: Mover, stiffness: Array, damping_ratio: float) -> None:
    mover.check(Event.TUNE)
    check_range("damping_ratio", damping_ratio, MIN_DAMPING_RATIO, MAX_DAMPING_RATIO, "")
    tree, tuning = mover.group.tree, mover.group.control.tuning
    if (share := _stable_share(tree, stiffness, mover.group.task.jacobian)) < 1.0:
        raise Refused(_too_stiff(tree, stiffness, share), code="gain_too_high")
    tuning.stiffness, tuning.damping_ratio = stiffness, damping_ratio
    _use(mover, Law.IMPEDANCE)


@handles(commands.SetJointImpedance)
def set_joint_impedance(
    supervisor: Supervisor, movers: list[Mover], stiffness: Array | None, damping_ratio: float
) -> None:
    for mover in movers:
        mover.check(Event.TUNE)
    if stiffness is not None:
        joints = supervisor.whole.plan_of(movers).joints
        wanted: list[tuple[Tree, list[int], Array]] = []
        share = 1.0
        check_range("damping_ratio", damping_ratio, MIN_DAMPING_RATIO, MAX_DAMPING_RATIO, "")
        for tree in supervisor.whole.trees:
            first, count = tree.dynamics.first, tree.dynamics.count
            given = [column for column, joint in enumerate(joints) if 0 <= joint - first < count]
            if own := [joints[column] - first for column in given]:
                share = min(share, _stable_share(tree, stiffness[given], np.eye(count)[own]))
                wanted.append((tree, own, stiffness[given]))
        if share < 1.0:
            raise Refused(_too_stiff(wanted[0][0], stiffness, share), code="gain_too_high")
        for tree, own, values in wanted:
            tree.tuning.joint_stiffness[own] = values
    for mover in movers:
        control = mover.group.control
        control.joint_spring, control.tuning.joint_damping_ratio = (
            stiffness is not None,
            damping_ratio,
        )
        _switch(mover, Activity.JOINT, control.joint_spring)


def _use(mover: Mover, law: Law) -> None:
    mover.group.control.law = law
    _switch(mover, Activity.CARTESIAN, spring=law is Law.IMPEDANCE)


def _switch(mover: Mover, space: Activity, spring: bool) -> None:
    """An arm that holds takes up the new law at once, in that law's space."""
    group, tick = mover.group, mover.group.core.record
    if mover.mode is Mode.HOLD and not mover.is_grasping:
        mover.hold_in(space, spring)
    group.tree.effort.switched = bool(tick.command.power[0])


def _stable_share(tree: Tree, stiffness: Array, jacobian: Array) -> float:
    mass, tuning = tree.dynamics.mass, tree.tuning
    return stable_share(stiffness, jacobian, mass, tuning.drive_damping, tuning.max_bandwidth)


def _too_stiff(tree: Tree, stiffness: Array, share: float) -> str:
    allowed = ", ".join(f"{_down(value):g}" for value in share * stiffness)
    return (
        f"stiffness is more than {1.0 / tree.tuning.period:g} Hz can carry in this "
        f"posture. The largest allowed in these proportions is [{allowed}]."
    )


def check_range(name: str, value: float, least: float, most: float, unit: str) -> None:
    if not least <= value <= most:
        raise Refused(
            f"{name} is {value:g} {unit}".rstrip() + f"; give {least:g} to {_down(most):g}.",
            code="invalid_value",
        )


def _down(value: float) -> float:
    """`value` to three digits, rounded down, so that a limit that is quoted is itself allowed."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 2) if value > 0.0 else 1.0
    return math.floor(value / unit) * unit
