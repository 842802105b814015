"""Finding each drive's sign and offset while someone moves the unpowered arm."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from controlsvc.config.driven import driven_robot
from controlsvc.config.schema import Group, Robot
from controlsvc.driver import Driver
from controlsvc.errors import DriverError
from controlsvc.pose import Array
from controlsvc.robot import build_model

from .by_hand import reading_only
from .identity import prove_variant, refuse_mirror_image
from .look_alikes import Lineup
from .places import Place, joint_place
from .posing import TRIES, Instruction, Posing
from .wheel_calibration import calibrate_wheels
from .wiring import Wiring

_TURN, _SLIDE = 0.4, 0.04  # [rad], [m]: how far a joint is asked to move
_ENOUGH = 0.25  # of that
_DIRECTIONS = (("-x", "+x"), ("-y", "+y"), ("-z", "+z"))


class Calibration(NamedTuple):
    """What was found for one joint's drive."""

    joint: str
    sign: int
    offset: float


def without_limits(robot: Robot) -> Robot:
    """`robot` with joints that may be anywhere, as for an arm to calibrate. Never switch it on."""
    robot = driven_robot(robot)
    joints = tuple(replace(joint, lower=-math.inf, upper=math.inf) for joint in robot.joints)
    return replace(robot, joints=joints, settings=replace(robot.settings, sensors={}))


def calibrate(
    robot: Robot, driver: Driver, follow: Callable[[Instruction], None], pose: Array | None = None
) -> list[Calibration]:
    """One group after another. No drive is switched on, and nothing is stored in any.

    Raises DriverError, with the code wrong_arm for another side or version, or swapped buses.

    Args:
        driver: unopened. It is opened as `uncalibrated`, and stays so.
        follow: returns once the instruction has been carried out.
        pose: a posture that the arm can be put in exactly; by default its rest pose. It is one of
            `driven_robot`, with a base's wheels at zero.
    """
    robot = driven_robot(robot)
    pose = robot.per_joint("rest") if pose is None else pose
    wiring = Wiring(robot, driver.options.devices)
    transmission, drives = wiring.transmission, wiring.joints
    old = np.array([drive.settings.sign for drive in drives])
    flips, origin = np.zeros((2, len(drives)))
    lineups = [Lineup(robot, group) for group in robot.arms]

    with reading_only(driver) as bench:
        posing = Posing(wiring, bench, follow)
        if wheels := len(robot.wheels):
            flips[:wheels], origin[:wheels] = calibrate_wheels(posing, robot.groups[0])
        for group, lineup in zip(robot.arms, lineups, strict=True):
            joints, at_pose = list(group.joints), _begin(posing, group, lineup, pose)
            for index in posing.joints_of(group):
                if not flips[index]:  # a shared joint is done with the first group that has it
                    flips[index] = _find_flip(posing, group, index, pose, at_pose)
                    origin[index] = at_pose[index]
            signs = (old * flips).astype(int)
            refuse_mirror_image(group, lineup, old[joints].tolist(), signs[joints].tolist())

    offsets = pose - transmission.inverse @ (flips * origin)
    offsets[[drive.rolls for drive in drives]] = 0.0
    signs = (old * flips).astype(int)
    return [
        Calibration(drive.name, int(sign), _tidy(offset, wiring, index))
        for index, (drive, sign, offset) in enumerate(zip(drives, signs, offsets, strict=True))
    ]


def file_changes(
    robot: Robot, found: list[Calibration], written: Mapping[str, Any], *, offsets: bool = True
) -> dict[Place, Any]:
    """For `update_robot_file`, on the robot's own file, whose values are `written`."""
    changes = {}
    for calibration in found:
        # A figure under an included joint's full name would win over one in its group's table.
        at_top = written.get("joints", {}).get(calibration.joint, {}).get("drive", {})
        for key in ("sign", "offset") if offsets else ("sign",):
            place = joint_place(robot, calibration.joint)
            place = ("joints", calibration.joint) if key in at_top else place
            changes[(*place, "drive", key)] = getattr(calibration, key)
    return changes


def _begin(posing: Posing, group: Group, lineup: Lineup, pose: Array) -> Array:
    """Make sure of the arm. Returns the drives' positions (n,) with the group in `pose`."""
    start = pose.copy()
    if lineup.probes:
        start[list(group.joints)] = lineup.start
    if (start != pose).any():
        posing.ask_pose(group, start, "roughly")
        prove_variant(posing, group, lineup, start)
        return posing.ask_pose(group, pose, "exactly")
    at_pose = posing.ask_pose(group, pose, "exactly")
    if lineup.probes:
        prove_variant(posing, group, lineup, pose)
    return at_pose


def _find_flip(posing: Posing, group: Group, index: int, pose: Array, at_pose: Array) -> float:
    """1 if drive `index` turns as the robot file says, and -1 if the other way."""
    robot, drives = posing.wiring.robot, posing.wiring.joints
    moves = trial_moves(robot, pose)
    expected = posing.wiring.transmission.ratios @ moves  # of drive i, when joint j makes its move
    joint, finding = int(np.abs(expected[index]).argmax()), ""
    for _ in range(TRIES):
        words = finding + describe_move(robot, pose, joint, moves[joint, joint])
        turned = posing.ask(Instruction(words, pose + moves[joint]), group) - at_pose
        shares = np.abs(turned) / np.abs(expected).max(axis=1)
        if shares[index] >= max(_ENOUGH, shares[posing.joints_of(group)].max() / 2):
            return float(np.sign(turned[index] * expected[index, joint]))
        other = f", but {drives[int(shares.argmax())]} did" if shares.max() >= _ENOUGH else ""
        finding = f"{drives[index]} hardly moved{other}. "
    posing.refuse_other_arm(group, index, shares / _ENOUGH)
    raise DriverError(
        f"{finding}Check the ids and gear ratios in the robot file.{posing.swap_hint(group)}",
        code="calibration_failed",
    )


def trial_moves(robot: Robot, pose: Array) -> Array:
    """(n, n): a row for each joint, which moves it alone from `pose` toward its further limit."""
    sizes = np.where(robot.per_joint("prismatic"), _SLIDE, _TURN)
    upward = robot.per_joint("upper") - pose >= pose - robot.per_joint("lower")
    return np.diag(np.where(upward, sizes, -sizes))


def describe_move(robot: Robot, pose: Array, joint: int, distance: float) -> str:
    """One joint's move, in terms that need no knowledge of its sign."""
    group = next(group for group in robot.groups if joint in group.joints)
    model, name = build_model(robot.alone(group)), robot.joints[joint].name
    q, index = pose[list(group.joints)], group.joints.index(joint)
    linear, own = model.jacobian(q)[:3, index] * np.sign(distance), model.joints[index]
    # In a closed chain, the tool need not turn or slide as the joint does.
    along = model.pose(q, own.child).rotation @ own.axis * np.sign(distance)

    def way(vector: Array) -> str:
        axis = int(np.abs(vector).argmax())
        return _DIRECTIONS[axis][bool(vector[axis] > 0)]

    if robot.joints[joint].prismatic:
        move = f"slide only {name} by about {abs(distance) * 100:.0f} cm toward {way(along)}"
    else:
        move = (
            f"turn only {name} by about {math.degrees(abs(distance)):.0f} degrees, "
            f"counter-clockwise as seen from {way(along)}"
        )
        if np.linalg.norm(linear) > 0.03:
            move += f", so that the tool sets off toward {way(linear)}"
    short = "If it touches something, stop there; never try the other way."
    return f"From that pose, {move}, and hold it there. {short}"


def _tidy(offset: float, wiring: Wiring, index: int) -> float:
    """Rounded, and within half a turn where whole turns make no difference."""
    ratios, turn = np.abs(wiring.transmission.ratios), wiring.joints[index].turn
    if turn == math.tau and ratios[index].sum() == ratios[:, index].sum() == 1:
        offset = math.remainder(offset, turn)
    return round(float(offset), 4) + 0.0
