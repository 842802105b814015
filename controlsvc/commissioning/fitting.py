"""Fits friction, armature and masses to measured motion, and keeps the figures that it shows."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from controlsvc.commissioning.least_squares import Problem, Solution, Weight
from controlsvc.commissioning.shafts import SHAFT_FIGURES, Shafts, shafts_of
from controlsvc.commissioning.smoothing import LEAST_POINTS, Motion
from controlsvc.commissioning.workspace import bears_weight, workspace_postures
from controlsvc.config.schema import Robot
from controlsvc.errors import ControlError
from controlsvc.pose import Array

_DOUBT = 0.25  # a figure is observed if its standard error is under this share of it
_NEGLIGIBLE = 2e-3  # or, for friction, if it is under this share of max_torque
_NEGLIGIBLE_LOAD_FRICTION, _NEGLIGIBLE_GAIN = 0.02, 0.01
_STIFFNESS_DOUBT, _STIFFNESS_GAIN = 0.1, 0.7  # of the compliance; of the error without it
_SOFT = 0.02  # [rad] of twist at max_torque: less than that hides among other effects


@dataclass
class Fit:
    """The figures found. What was not observed is left out, and is named in `unobserved`."""

    lead: Array  # (n,) [s] by which torque readings are ahead of position readings
    gravity_errors: Array  # (n,) [N m]: the standard error, over the whole workspace
    gains: Array  # (n,): the share by which a joint reads more torque than most, if it does
    joints: dict[str, dict[str, float]] = field(default_factory=dict)  # by joint, then by figure
    motors: dict[str, dict[str, float]] = field(default_factory=dict)  # of transmissions, likewise
    weights: list[Weight] = field(default_factory=list)
    mass_errors: list[float] = field(default_factory=list)  # [kg]: a standard error a weight
    unobserved: list[str] = field(default_factory=list)
    at_bound: list[str] = field(default_factory=list)  # links whose mass had to be held back


def slips_both_ways(motion: Motion) -> NDArray[np.bool_]:
    """(n,). Only then can a joint's friction be told from the weight on it."""
    each_way = [(motion.slips & (sign * motion.qd > 0)).sum(axis=0) for sign in (1, -1)]
    enough: NDArray[np.bool_] = np.minimum(*each_way) >= LEAST_POINTS
    return enough


def fit(robot: Robot, motion: Motion, *, payload: bool, shared: int = 0) -> Fit:
    """The shafts' figures and the links' masses and centres; or, instead, the `payload`'s.

    One motion cannot tell a payload from a heavier last link, so they are never fitted together.
    The first `shared` joints carry another group too, so they and their links are left out;
    `motion` must not have them slip.
    """
    measured = slips_both_ways(motion)
    if not measured.any():
        raise ControlError(
            "No joint moved steadily enough to be measured. Raise --speed or --span; "
            "if the link to the daemon stalls, run this on the daemon's machine.",
            code="no_motion",
        )
    shafts = shafts_of(robot)
    motion = replace(motion, slips=motion.slips & measured)
    problem = Problem(robot, shafts, motion, payload, shared)
    free = np.ones(len(problem.start), dtype=bool)
    free[problem.load_friction] = free[problem.offset] = free[problem.lead] = measured
    free[problem.gain] = measured & bears_weight(robot)
    free[problem.figures] = (shafts.ratios != 0) @ measured
    free[problem.figures[2]] &= not payload  # armature
    _give_twins_to_motors(problem, shafts, free)
    free[problem.compliance] = False
    solution, settled = problem.solve(free), np.zeros_like(free)
    if not payload:
        solution, settled[problem.compliance] = _settle_compliance(problem, free, solution)
    settled[problem.load_friction] = _settle_load_friction(problem, free, solution)
    free[problem.gain] &= _gains(problem, solution, free[problem.gain]).any()
    if shafts.coupled.any():  # where a joint's figure or a motor's would do, take the motor's
        free[problem.figures] &= _shown_figures(problem, shafts, free) | ~shafts.coupled
    free[problem.figures] &= _shown_figures(problem, shafts, free)
    solution, postures = problem.solve(free), workspace_postures(robot)

    values = solution.values if payload else problem.without_gains(solution.values, postures)
    result = Fit(
        lead=solution.values[problem.lead],
        gravity_errors=problem.gravity_errors(solution, postures),
        gains=_gains(problem, solution, free[problem.gain]),
        weights=problem.weights_at(values),
        mass_errors=solution.errors[problem.weights[:, 0]].tolist(),
    )
    if not payload:
        _note_figures(result, problem, shafts, solution, free | settled, shared)
    result.unobserved += [f"links.{name}: its weight loads no joint" for name in problem.unloading]
    if not payload and result.weights:
        result.at_bound = problem.at_bound(solution.values)
        result.unobserved.append(
            f"single masses and centres: torques show {solution.resolved:.0f} sums of these "
            f"{4 * len(result.weights)} figures, and the rest stay nearest to the file's"
        )
    return result


def _gains(problem: Problem, solution: Solution, fitted: NDArray[np.bool_]) -> Array:
    """What all joints' gains have in common passes for mass, so only their differences tell."""
    unknowns, gains = problem.gain[fitted], np.zeros(len(fitted))
    if fitted.any():
        found = solution.values[unknowns]
        apart = np.eye(len(found)) - 1 / len(found)
        doubt = np.sqrt(np.diag(apart @ solution.covariance[np.ix_(unknowns, unknowns)] @ apart))
        found = (1 + found) / (1 + np.median(found)) - 1
        gains[fitted] = np.where(
            np.abs(found) > np.maximum(3 * doubt, _NEGLIGIBLE_GAIN), found, 0.0
        )
    return gains


def _give_twins_to_motors(problem: Problem, shafts: Shafts, free: NDArray[np.bool_]) -> None:
    for joint, motor in shafts.twins():
        ours, theirs = problem.figures[:, joint], problem.figures[:, motor]
        ratio = abs(shafts.ratios[motor, joint])
        problem.start[theirs] += problem.start[ours] / ratio ** np.array([1, 2, 2])
        problem.start[ours], free[ours] = 0.0, False


def _settle_compliance(
    problem: Problem, free: NDArray[np.bool_], declared: Solution
) -> tuple[Solution, NDArray[np.bool_]]:
    """Hold each gear that the torques show to be soft at what they show; and say which (n,).

    They do so as a link sags into another leverage. A cable's pull can mimic some of that, so it
    must explain much of what the `declared` gears miss.
    """
    gears, also = problem.compliance, free.copy()
    also[gears] = free[problem.lead]
    solution = problem.solve(also)
    shown = also[gears] & (solution.errors[gears] < _STIFFNESS_DOUBT * solution.values[gears])
    shown &= solution.missed < _STIFFNESS_GAIN * declared.missed
    shown &= solution.values[gears] * problem.shaft_torque[: len(gears)] > _SOFT
    if not shown.any():
        return declared, shown
    problem.start[gears[shown]] = solution.values[gears[shown]]
    return problem.solve(free), shown


def _settle_load_friction(
    problem: Problem, free: NDArray[np.bool_], solution: Solution
) -> NDArray[np.bool_]:
    """Hold each share that the motion does not show; and at zero each that it shows to be none.

    This comes first, since under a load that varies little, the share and `coulomb` are both in
    doubt though their sum is not. Returns (n,): which were shown to be none.
    """
    shares = problem.load_friction
    found, doubt = solution.values[shares], solution.errors[shares]
    some = (doubt < _DOUBT * found) & (found > _NEGLIGIBLE_LOAD_FRICTION)
    none: NDArray[np.bool_] = free[shares] & ~some & (doubt < _NEGLIGIBLE_LOAD_FRICTION)
    problem.start[shares[none]] = 0.0
    free[shares] &= some
    return none


def _shown_figures(problem: Problem, shafts: Shafts, free: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(3, m): which of the shafts' figures the motion shows."""
    solution, figures = problem.solve(free), problem.figures
    found, doubt, given = solution.values[figures], solution.errors[figures], problem.start[figures]
    negligible = _NEGLIGIBLE * problem.shaft_torque * [[1], [1], [0]]
    negligible[1] /= np.abs(shafts.ratios).max(axis=1)
    # A rough figure still beats one that the motion contradicts, which would skew the others.
    contradicted = np.abs(found - given) > 2 * doubt
    shown: NDArray[np.bool_] = contradicted | (doubt < np.maximum(_DOUBT * found, negligible))
    return shown


def _note_figures(
    result: Fit,
    problem: Problem,
    shafts: Shafts,
    solution: Solution,
    observed: NDArray[np.bool_],
    shared: int,
) -> None:
    count = shafts.joint_count
    for joint, motor in shafts.twins():  # what the joint declared is now in the motor's figure
        observed[problem.figures[:, joint]] = observed[problem.figures[:, motor]]
    unknowns = dict(zip(SHAFT_FIGURES, problem.figures, strict=True))
    for figure, indices in (unknowns | {"load_friction": problem.load_friction}).items():
        for shaft, index in list(enumerate(indices))[shared:]:
            name, is_motor = shafts.names[shaft], shaft >= count
            if observed[index]:
                table = (result.motors if is_motor else result.joints).setdefault(name, {})
                table[figure] = max(0.0, float(solution.values[index]))
            elif is_motor:
                result.unobserved.append(f"transmissions: {figure} of the motor of {name}")
            elif not shafts.coupled[shaft] or figure not in unknowns:
                result.unobserved.append(f"joints.{name}.{figure}")
    for name, index in zip(shafts.names, problem.compliance, strict=False):
        if observed[index]:
            result.joints.setdefault(name, {})["gear_stiffness"] = 1 / float(solution.values[index])
    result.unobserved += [
        f"joints.{name} and its link: it carries another group too, so it is not fitted"
        for name in shafts.names[:shared]
    ]
