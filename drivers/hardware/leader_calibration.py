"""Finding a GELLO's signs, offsets and trigger travel while someone moves it."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from controlsvc.config.inputs import LEAST_TRIGGER_TRAVEL
from controlsvc.config.schema import Robot
from controlsvc.errors import DriverError, InvalidInput, shown
from controlsvc.pose import Array
from controlsvc.text import choices

from ..bus.host import Host
from ..inputs.gello import Gello
from .calibration import describe_move, trial_moves
from .inputs import leader_buses
from .places import Place, leader_place
from .posing import TRIES

_ENOUGH = 0.3  # of a move that was asked for
_STILL = 0.03  # [rad] within a reading
_READ_FOR, _PAUSE, _MOST_READINGS = 0.25, 0.005, 20  # [s], [s]
# A servo's horn fits in quarter turns, which are more exact than a pose held by hand.
_QUARTER_TURN, _SNAP = math.pi / 2, 0.15  # [rad]


class LeaderInstruction(NamedTuple):
    text: str
    q: Array  # the leader's posture that it asks for
    trigger: float


class LeaderCalibration(NamedTuple):
    signs: list[int]
    offsets_rad: list[float]
    trigger: dict[str, float]  # open_rad and closed_rad, if it has one

    def file_changes(self, robot: Robot, name: str, written: Mapping[str, Any]) -> dict[Place, Any]:
        """For `update_robot_file`, on the robot's own file, whose values are `written`."""
        at_top = name in written.get("leaders", {})
        place = ("leaders", name) if at_top else leader_place(robot, name)
        lists = {(*place, "signs"): self.signs, (*place, "offsets_rad"): self.offsets_rad}
        return {**lists, **{(*place, "trigger", k): angle for k, angle in self.trigger.items()}}


def calibrate_leader(
    robot: Robot,
    name: str,
    follow: Callable[[LeaderInstruction], None],
    pose: Array | None = None,
    devices: Mapping[str, str] | None = None,
    host: Host | None = None,
) -> LeaderCalibration:
    """Only the leader `name` is read; its follower need not be there. Raises DriverError.

    Args:
        follow: returns once the instruction has been carried out.
        pose: (n,) a posture of the robot that the leader can copy; by default its rest pose.
    """
    if name not in (leaders := robot.settings.leaders):
        offer = choices(name, leaders) if leaders else "Declare it as [leaders.NAME]."
        raise InvalidInput(f"The robot has no leader {shown(name)}. {offer}")
    pose, host = robot.per_joint("rest") if pose is None else pose, host or Host()
    joints, ids = list(robot.follower_of(name).joints), leaders[name].servo_ids
    own, moves = pose[joints], trial_moves(robot, pose)[np.ix_(joints, joints)]
    with closing(Gello(robot, name, leader_buses(robot, devices or {}, {})[name], host)) as gello:
        gello.open()

        def ask(text: str, q: Array, trigger: float = 0.0) -> Array:
            follow(LeaderInstruction(text, q, trigger))
            return _held_still(gello, host)

        angles = ", ".join(f"{robot.joints[i].name} {pose[i]:g}" for i in joints)
        at_pose = ask(f"Hold the leader as the arm is in this pose, trigger free: {angles}.", own)
        signs = []
        for index, (joint, move) in enumerate(zip(joints, moves, strict=True)):
            finding = ""
            for _ in range(TRIES):
                words = finding + describe_move(robot, pose, joint, move[index])
                turned = _within_half_a_turn(ask(words, own + move) - at_pose)[: len(joints)]
                if not (finding := _objection(turned / abs(move[index]), index, ids)):
                    break
            else:
                raise _failed(f"{finding}Check the order of the leader's ids in the robot file.")
            signs.append(int(np.sign(turned[index] * move[index])))
        trigger = {}
        if leaders[name].trigger:
            squeezed = ask("Squeeze the trigger fully, and hold it there.", own, 1.0)
            travel = float(_within_half_a_turn(squeezed - at_pose)[-1])
            if abs(travel) < 2 * LEAST_TRIGGER_TRAVEL:
                raise _failed(f"Servo {ids[-1]} hardly moved. Check the trigger's id.")
            opened = float(at_pose[-1] % math.tau)
            trigger = {"open_rad": round(opened, 4), "closed_rad": round(opened + travel, 4)}
    offsets = at_pose[: len(joints)] - np.multiply(signs, own)
    return LeaderCalibration(signs, [_tidy(offset) for offset in offsets.tolist()], trigger)


def _held_still(gello: Gello, host: Host) -> Array:
    """The servos' angles [rad], once they keep still."""
    for _ in range(_MOST_READINGS):
        began, readings = host.clock(), []
        while (now := host.clock()) < began + _READ_FOR:
            gello.poll(now)
            if gello.reading.measured_at >= began:
                readings.append(gello.reading.angles)
            host.sleep(_PAUSE)
        if readings:
            wobble = _within_half_a_turn(np.subtract(readings, readings[0]))
            if np.ptp(wobble, axis=0).max() < _STILL:
                mean: Array = wobble.mean(axis=0) + readings[0]
                return mean
    trouble = "did not keep still. Support it" if readings else "stopped answering. Check its cable"
    raise _failed(f"{gello} {trouble}, and start again.")


def _objection(shares: Array, index: int, ids: tuple[int, ...]) -> str:
    """To taking a move as that of servo `index`, where each went by its `shares` of it."""
    shares = np.abs(shares)
    if shares[index] >= max(_ENOUGH, shares.max() / 2):
        return ""
    other = f", but servo {ids[int(shares.argmax())]} did" * bool(shares.max() >= _ENOUGH)
    return f"Servo {ids[index]} hardly moved{other}. "


def _within_half_a_turn(angles: Array) -> Array:
    return (angles + math.pi) % math.tau - math.pi


def _tidy(offset: float) -> float:
    if abs(off_quarter := math.remainder(offset, _QUARTER_TURN)) <= _SNAP:
        return round(round((offset - off_quarter) / _QUARTER_TURN) % 4 * _QUARTER_TURN, 4)
    return round(offset % math.tau, 4)


def _failed(message: str) -> DriverError:
    return DriverError(message, code="calibration_failed")
