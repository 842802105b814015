"""Identifying an arm: a tour or a log, a fit, its test on unseen motion, and the new figures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from controlsvc.client.arm import Arm
from controlsvc.commissioning.changes import Change, changed, file_values, placed, rough_plant_keys
from controlsvc.commissioning.excitation import Leg, Tour, on_springs, reach, run_tour
from controlsvc.commissioning.fitting import Fit, fit
from controlsvc.commissioning.gears import gears_from_lag
from controlsvc.commissioning.log_checks import check_excitation, checked_readings, usual_interval
from controlsvc.commissioning.logs import Log
from controlsvc.commissioning.objections import doubts_of_a_log, flipped_signs, misfits, other_scale
from controlsvc.commissioning.shafts import SHAFT_FIGURES, shafts_of
from controlsvc.commissioning.smoothing import Motion, Window, smooth
from controlsvc.commissioning.torques import HeldOut, predicted_torques
from controlsvc.config.files import update_robot_file
from controlsvc.config.schema import Group, Robot
from controlsvc.errors import MoveFailed, Refused
from controlsvc.robot import build_description, load_robot
from controlsvc.text import bare

_SETTLING_S = 0.5
_GEAR_FIGURES = {  # and how to measure each by hand
    "gear_stiffness": "Hold the joint, hang a weight on its link, and divide the weight's torque "
    "by the angle that the link gives, less what the encoder moves.",
    "backlash": "Hold the joint where no weight loads it, and rock its link gently against a dial "
    "gauge. docs/bring-up.md has both methods.",
}
_NOTABLE_GAIN = 0.03
_PARTS_OF_A_LOG = 24  # which stand for a tour's legs
_HELD_OUT_EVERY = 4  # legs
_LEAST_GAIN = 0.05  # of the held-out error: a fit that gains less is no better than the file


class Identified(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Errors are RMS [N m] on the legs that the fit did not see; the totals are over all joints."""

    joint_names: tuple[str, ...]
    error_before: list[float]
    error_after: list[float]
    total_error_before: float
    total_error_after: float
    changes: list[Change]
    unobserved: list[str]
    objections: list[str]  # why the figures cannot be believed, each with what to look at
    payload_mass_error_kg: float | None  # the standard error, if the payload was fitted
    group: str = ""
    advice: list[str] = []  # on what the fit could not set

    @property
    def improves(self) -> bool:
        if self.total_error_after < (1 - _LEAST_GAIN) * self.total_error_before:
            return True
        # Stiff gears hardly change a torque, so their figures go by whether they are news.
        no_worse = self.total_error_after < (1 + _LEAST_GAIN) * self.total_error_before
        return no_worse and any(
            change.key[-1] in _GEAR_FIGURES
            and abs((change.old or 0.0) - change.new) > _LEAST_GAIN * change.new
            for change in self.changes
        )

    def write(self, path: Path, *, real_arm: bool = False) -> Path:
        """Put the changes into the robot file, and return the path of its copy as it was.

        The rough plant stays as it was measured, so that the fit can be tried on it. After a fit
        of the `real_arm`, it starts from the new figures.
        """
        values = file_values(path, self.changes)
        if values and self.payload_mass_error_kg is None:  # joints and links were fitted
            robot = load_robot(path)
            (group,) = (each for each in robot.groups if each.name == self.group)
            values |= rough_plant_keys(robot, group, self.changes, real_arm=real_arm)
        return update_robot_file(path, values)


def measure(arm: Arm, robot: Robot, tour: Tour, report: Callable[[str], None]) -> list[Leg]:
    """Run the tour, and leave the arm where it was found; switched off, if it was and can be.

    `arm` and `robot` are whole. The groups that are not the tour's hold.
    """
    arm, robot = arm.group(tour.group.name) if tour.group.name else arm, robot.alone(tour.group)
    found = arm.state()
    # A joint that lies on its stop can read a hair beyond it.
    start = found.q.clip(robot.per_joint("lower"), robot.per_joint("upper"))
    tour = tour.beginning_near(start, robot)
    arm.enable()
    with on_springs(arm, tour):
        legs = run_tour(arm, tour, report)
        report("Moving back")
        try:
            reach(arm, tour, start)
            if found.mode == "disabled":
                arm.sleep(_SETTLING_S)
                arm.disable()
        except (Refused, MoveFailed) as error:  # the measurements are whole, and worth keeping
            report(f"The arm is still on. {error.message}")
    return legs


def identify(whole: Robot, tour: Tour, legs: Sequence[Leg], *, payload: bool) -> Identified:
    """Fit the arm's own figures or, with `payload`, only what it carries."""
    return identify_tour(whole, tour, legs, payload=payload)[0]


def identify_tour(
    whole: Robot, tour: Tour, legs: Sequence[Leg], *, payload: bool
) -> tuple[Identified, HeldOut]:
    motion = smooth(legs, shafts_of(whole.alone(tour.group)), Window())
    return _identify(whole, tour.group, motion, motion.leg, payload)[:2]


def identify_log(
    whole: Robot, group: Group, log: Log, *, payload: bool
) -> tuple[Identified, HeldOut]:
    """As for a tour. Nothing vouches for a log's units or its motion, so it is asked more of."""
    robot, shared = whole.alone(group), whole.shared_joints(group)
    readings = checked_readings(robot, log)
    motion = smooth([readings], shafts_of(robot), Window(usual_interval(readings)))
    parts = np.arange(len(motion.time)) * _PARTS_OF_A_LOG // max(len(motion.time), 1)
    check_excitation(robot, log.name, motion[~_is_held_out(parts)], shared)
    identified, held_out, result = _identify(whole, group, motion, parts, payload)
    objections = identified.objections or doubts_of_a_log(robot, result, held_out)
    if not (objections or payload):
        objections = other_scale(robot, changed(whole, identified.changes).alone(group))
    return replace(identified, objections=objections), held_out


def _is_held_out(parts: NDArray[np.intp]) -> NDArray[np.bool_]:
    held: NDArray[np.bool_] = parts % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    return held


def _identify(
    whole: Robot, group: Group, motion: Motion, parts: NDArray[np.intp], payload: bool
) -> tuple[Identified, HeldOut, Fit]:
    """`parts` (points,) numbers the stretches of `motion`, some of which are held out."""
    robot, shared = whole.alone(group), whole.shared_joints(group)
    # A shared joint's torque has the other groups' errors in it, which would pass for this one's.
    motion.slips[:, :shared] = False
    seen, unseen = motion[~_is_held_out(parts)], motion[_is_held_out(parts)]
    result = fit(robot, seen, payload=payload, shared=shared)
    changes = _payload_changes(robot, result) if payload else _arm_changes(robot, result)
    advice = []
    if not payload:
        for name, figures in gears_from_lag(changed(robot, changes), seen).items():
            result.joints.setdefault(name, {}).update(figures)
        changes = _arm_changes(robot, result)
        advice = _advice(robot.joint_names[shared:], result)
    measured = unseen.torque - result.lead * unseen.torque_rate
    predicted = [predicted_torques(each, unseen) for each in (robot, changed(robot, changes))]
    before, after = (unseen.rms(measured - each) for each in predicted)
    identified = Identified(
        joint_names=robot.joint_names[shared:],
        error_before=before[shared:].tolist(),
        error_after=after[shared:].tolist(),
        total_error_before=float(np.sqrt(np.mean(before[shared:] ** 2))),
        total_error_after=float(np.sqrt(np.mean(after[shared:] ** 2))),
        changes=placed(changes, whole, group),
        unobserved=result.unobserved,
        objections=flipped_signs(robot, motion) + misfits(robot, result, after),
        payload_mass_error_kg=result.mass_errors[0] if payload and result.weights else None,
        group=group.name,
        advice=advice,
    )
    torques = (np.where(unseen.slips, each, np.nan) for each in (measured, *predicted))
    return identified, HeldOut(unseen.time, *torques), result


def _advice(names: Sequence[str], result: Fit) -> list[str]:
    advice = []
    for figure, method in _GEAR_FIGURES.items():
        if lacking := [bare(name) for name in names if figure not in result.joints.get(name, {})]:
            advice.append(
                f"The motion does not show the {figure} of {', '.join(lacking)}, so that stays as "
                f"it was. {method}"
            )
    gains = dict(zip(names, result.gains[-len(names) :], strict=True))
    odd = [f"{bare(n)} by {1 / (1 + g):.2f}" for n, g in gains.items() if abs(g) > _NOTABLE_GAIN]
    if odd:
        advice.append(
            "The drives disagree on what the same weights need. On a real arm, multiply the "
            f"torque_scale of {', '.join(odd)}; then identify it again."
        )
    return advice


def _arm_changes(robot: Robot, result: Fit) -> list[Change]:
    changes = [
        Change(("joints", joint.name, figure), getattr(joint, figure), _digits(value, 3))
        for joint in robot.joints
        for figure, value in result.joints.get(joint.name, {}).items()
        if value or getattr(joint, figure) or figure in SHAFT_FIGURES
    ]
    for table in robot.settings.transmissions:
        for figure in SHAFT_FIGURES:
            old = list(getattr(table, figure)) or [0.0] * len(table.joints)
            found = [result.motors.get(name, {}).get(figure) for name in table.joints]
            new = [o if f is None else _digits(f, 3) for o, f in zip(old, found, strict=True)]
            if any(each is not None for each in found):
                changes.append(Change(("transmissions", table.joints[0], figure), old, new))
    links = build_description(robot).links
    for weight in result.weights:
        link = links[weight.frame]
        changes += [
            Change(("links", link.name, "mass_kg"), link.mass, _digits(weight.mass, 5)),
            Change(("links", link.name, "center_m"), _place(link.center), _place(weight.center)),
        ]
    return changes


def _payload_changes(robot: Robot, result: Fit) -> list[Change]:
    if not result.weights:
        return []
    (weight,), (doubt,), old = result.weights, result.mass_errors, robot.settings.payload
    # The centre of a mass that cannot be told from none is noise.
    mass, center = (weight.mass, weight.center) if weight.mass > 3 * doubt else (0.0, np.zeros(3))
    return [
        Change(("payload", "mass_kg"), old.mass_kg, _digits(mass, 4)),
        Change(("payload", "center_m"), list(old.center_m), _place(center)),
    ]


def _digits(value: float, digits: int) -> float:
    return round(float(f"{value:.{digits}g}"), 9)


def _place(center: Any) -> list[float]:
    return [round(float(part), 5) + 0.0 for part in center]
