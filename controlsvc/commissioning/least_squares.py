"""The least-squares problem of a fit, within physical bounds.

Torques show only certain sums of the masses and their centres. So every figure is also drawn
toward the robot file's, which settles what the motion leaves open and tells how much it left.
"""

from dataclasses import dataclass

import daqp
import numpy as np
from numpy.typing import NDArray

from controlsvc.commissioning.shafts import Shafts
from controlsvc.commissioning.smoothing import Motion
from controlsvc.commissioning.torques import compliances, drive_torques, link_torques
from controlsvc.config.schema import Robot
from controlsvc.errors import ControlError
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.dynamics import add_point_mass
from controlsvc.mechanics.records import Table
from controlsvc.pose import Array
from controlsvc.robot import build_description, build_model

MOST_LOAD_FRICTION = 0.8  # as in the robot file

_LIKELY_LEAD_S = 0.005
_LIKELY_LOAD_FRICTION = 0.3
_LIKELY_GAIN, _MOST_GAIN = 0.05, 0.2
_LIKELY_TWIST = 0.1  # [rad] at max_torque, of a gear so soft that torques show it
_ITERATIONS = 8
_CONVERGED = 0.1  # the square of a step, in standard errors
_OVERLAP = 2.0  # neighbouring points share their errors, so each counts as if this much noisier
_LEAST_NOISE = 2e-4  # of max_torque: no model is truer than this
_OUTLIER = 3.0  # times the usual miss: beyond it a point counts less, as it may be a knock
_LINK_MASS_RANGE = (0.25, 4.0)  # times the file's
_LEAST_HOLD = 2e-3  # of max_torque
_VISITED, _ELSEWHERE = 0.05, 0.1  # shares of dry friction: errors of gravity that are as bad
_UNBOUNDED = 1e30


@dataclass(frozen=True)
class Weight:
    """A link's mass or the payload, as a point: `mass` [kg] at `center` (3,) [m] in `frame`."""

    frame: str
    mass: float
    center: Array


@dataclass(frozen=True)
class Solution:
    values: Array
    covariance: Array
    missed: Array  # (n,): the RMS that is left of each joint's torque
    resolved: float  # how many sums of the weights' unknowns the motion shows

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


class Problem:
    """The unknowns lie in one vector, and these attributes hold their indices.

    Attributes:
        figures: (3, m), the shafts' coulomb, viscous and armature.
        load_friction, compliance: (n,) each, of the gears; the latter is 1 / stiffness.
        offset, lead, gain: (n,) each, of the torque readings; a gain is what it exceeds 1 by.
        weights: (k, 4): a mass, and that times the shift of its centre, in which gravity is linear.
    """

    def __init__(
        self, robot: Robot, shafts: Shafts, motion: Motion, payload: bool, shared: int
    ) -> None:
        self._model, self._shafts, self._motion = build_model(robot), shafts, motion
        self._payload, self._shared = payload, shared
        self._max_torque = robot.per_joint("max_torque")
        chain = Chain(build_description(robot), robot.settings.tool)
        total = sum(body.mass for body in chain.bodies)
        home = robot.per_joint("home")
        ends = (self._model.pose(home, frame) for frame in (chain.joints[0].child, chain.tool))
        self._reach = max(0.1, next(ends).distance_to(next(ends)))
        if payload:
            declared = robot.settings.payload
            weights = [Weight(chain.tool, declared.mass_kg, np.array(declared.center_m))]
        else:
            weights = _heaviest_links(chain, shared)
        self._weights = [weight for weight in weights if self._loads_a_joint(weight)]
        self.unloading = [w.frame for w in weights if all(w is not v for v in self._weights)]

        m, n = shafts.ratios.shape
        count = 3 * m + 5 * n + 4 * len(self._weights)
        figures, by_joint, by_weight = np.split(np.arange(count), [3 * m, 3 * m + 5 * n])
        self.figures, self.weights = figures.reshape(3, m), by_weight.reshape(-1, 4)
        self.load_friction, self.offset, self.lead, self.gain = by_joint.reshape(5, n)[:4]
        self.compliance = by_joint[-n:]
        self.start, self._spread = np.zeros(count), np.zeros(count)
        self._lower, self._upper = np.full(count, -_UNBOUNDED), np.full(count, _UNBOUNDED)

        ratio = np.abs(shafts.ratios).max(axis=1)
        joint = np.abs(shafts.ratios).argmax(axis=1)
        self.shaft_torque = self._max_torque[joint] / ratio  # (m,): the most that each gives
        inertia = np.diag(self._model.mass_matrix(home))[joint]
        self.start[self.figures] = shafts.figures
        self._spread[self.figures] = (
            self.shaft_torque / 4,
            self.shaft_torque / ratio / 4,
            # A wrist's link may weigh next to nothing beside its rotor.
            np.maximum(5 * inertia, self._max_torque[joint] / 1000) / ratio**2,
        )
        self.start[self.load_friction] = robot.per_joint("load_friction")
        self._spread[self.load_friction] = _LIKELY_LOAD_FRICTION
        self._lower[self.figures] = self._lower[self.load_friction] = 0.0
        self._upper[self.load_friction] = MOST_LOAD_FRICTION
        # Offsets are drawn hard to zero: they may take up a drive's rounding, but not gravity.
        self._spread[self.offset], self._spread[self.lead] = self._max_torque / 2000, _LIKELY_LEAD_S
        self.start[self.compliance], self._lower[self.compliance] = compliances(robot), 0.0
        self._spread[self.compliance] = _LIKELY_TWIST * shafts.unit[:n] / self._max_torque
        self._spread[self.gain] = _LIKELY_GAIN
        self._lower[self.gain], self._upper[self.gain] = -_MOST_GAIN, _MOST_GAIN
        for weight, unknowns in zip(self._weights, self.weights, strict=True):
            mass = unknowns[0]
            bounds = (1e-6 * total, 10 * total) if payload else _LINK_MASS_RANGE
            self._lower[mass], self._upper[mass] = np.multiply(bounds, payload or weight.mass)
            self.start[mass] = max(weight.mass, self._lower[mass])
            mass_spread = total if payload else 0.25 * weight.mass
            self._spread[unknowns] = mass_spread * np.array([1, *[self._reach / 5] * 3])

    def weights_at(self, values: Array) -> list[Weight]:
        return [
            Weight(weight.frame, float(row[0]), weight.center + row[1:] / row[0])
            for weight, row in zip(self._weights, values[self.weights], strict=True)
        ]

    def at_bound(self, values: Array) -> list[str]:
        bounded = np.isclose(values, self._lower) | np.isclose(values, self._upper)
        masses = bounded[self.weights[:, 0]]
        return [weight.frame for weight, held in zip(self._weights, masses, strict=True) if held]

    def solve(self, free: NDArray[np.bool_]) -> Solution:
        """The unknowns that are not `free` stay at `start`."""
        motion, values, spread = self._motion, self.start.copy(), self._spread
        if self._payload and self._weights:  # a centre has no effect while there is no mass
            values[self.weights[0, 0]] += 0.05 * spread[self.weights[0, 0]]
        used, bounds = motion.slips, self._centre_bounds()
        for _ in range(_ITERATIONS):
            missed = motion.torque - self._torques(values)
            noise = self._noise(missed)
            # In units of the spreads and of the noise, where the pull to the file's is identity.
            slopes = self._slopes(values)[used][:, free] * spread[free] / noise[used][:, None]
            hessian = slopes.T @ slopes + np.eye(free.sum())
            gradient = ((values - self.start) / spread)[free] - slopes.T @ (missed / noise)[used]
            upper = np.concatenate([((self._upper - values) / spread)[free], -bounds @ values])
            lower = np.full(len(upper), -_UNBOUNDED)
            lower[: free.sum()] = ((self._lower - values) / spread)[free]
            rows = np.ascontiguousarray((bounds * spread)[:, free])
            step, _, outcome, _ = daqp.solve(
                hessian, gradient, rows, upper, lower, primal_tol=1e-10
            )
            if outcome < 1:
                raise ControlError(
                    "The fit failed. Check that the drives report torque.", code="fit_failed"
                )
            values[free] += step * spread[free]
            values = values.clip(self._lower, self._upper)
            if step @ hessian @ step < _CONVERGED:
                break
        covariance = np.zeros((len(values), len(values)))
        covariance[np.ix_(free, free)] = np.linalg.inv(hessian)
        resolved = float(np.sum(1 - np.diag(covariance)[self.weights]))
        left = motion.rms(motion.torque - self._torques(values))
        return Solution(values, covariance * np.outer(spread, spread), left, resolved)

    def gravity_errors(self, solution: Solution, postures: Array) -> Array:
        """(n,): the standard error of the gravity torque, as an RMS over `postures` (k, n)."""
        state, unknowns = (
            (postures, 0 * postures, 0 * postures),
            np.r_[self.gain, self.weights.flat],
        )
        by_gain = self._load(solution.values, *state)[:, None] * np.eye(len(self.gain))
        slopes = np.concatenate([by_gain, self._load_slopes(solution.values, *state)], axis=2)
        covariance = solution.covariance[np.ix_(unknowns, unknowns)]
        errors: Array = np.sqrt((slopes @ covariance * slopes).sum(axis=2).mean(axis=0).clip(0))
        return errors

    def without_gains(self, values: Array, elsewhere: Array) -> Array:
        """`values`, with the weights that come nearest to the gravity which the gains make.

        A robot file has no place for the gains. Masses that were fitted without them would be
        right along the motion alone; these also heed the postures `elsewhere` (k, n).
        """
        visited = self._motion.q[np.linspace(0, len(self._motion.q) - 1, len(elsewhere), dtype=int)]
        postures = np.vstack([visited, elsewhere])
        still, unknowns = np.zeros_like(postures), self.weights.ravel()
        gravity = self._load(values, postures, still, still)
        # An error matters less where more friction holds the joint.
        dry = values[self.figures[0]] @ np.abs(self._shafts.ratios)
        dry = dry + _LEAST_HOLD * self._max_torque + values[self.load_friction] * np.abs(gravity)
        dry *= np.repeat([_VISITED, _ELSEWHERE], len(visited))[:, None]
        dry[:, : self._shared] = np.inf
        slopes = self._load_slopes(values, postures, still, still) * self._spread[unknowns]
        rows = (slopes / dry[:, :, None]).reshape(gravity.size, -1)
        wanted = (values[self.gain] * gravity / dry).ravel()
        step = np.linalg.solve(rows.T @ rows + np.eye(len(unknowns)), rows.T @ wanted)
        moved = values.copy()
        moved[unknowns] += step * self._spread[unknowns]
        moved[self.gain] = 0.0
        return moved.clip(self._lower, self._upper)

    def _noise(self, missed: Array) -> Array:
        """(points, n): how far each reading is trusted, by Huber's weights."""
        slips = self._motion.slips.T
        medians = [
            np.median(np.abs(column[used])) if used.any() else 0.0
            for column, used in zip(missed.T, slips, strict=True)
        ]
        usual = np.maximum(1.48 * np.array(medians), _LEAST_NOISE * self._max_torque)
        noise: Array = usual * np.sqrt((np.abs(missed) / (_OUTLIER * usual)).clip(min=1))
        return _OVERLAP * noise

    def _centre_bounds(self) -> Array:
        """Rows r with r · values ≤ 0: each centre stays near the file's, along each axis."""
        farthest = self._reach * (1.0 if self._payload else 0.25)
        block = np.column_stack([np.full(6, -farthest), np.vstack([np.eye(3), -np.eye(3)])])
        rows = np.kron(np.eye(len(self._weights)), block)
        return np.hstack([np.zeros((len(rows), len(self.start) - self.weights.size)), rows])

    def _links(self, values: Array) -> Table:
        model = self._model
        for new in self.weights_at(values):
            model = model.with_payload(new.mass, new.center, new.frame)
        links = model.link_records()
        for old in self._weights:
            frame = model.frame_record(old.frame)
            link = links[frame["link"]]
            x, y, z = old.center.tolist()
            add_point_mass(link, frame, -old.mass, (x, y, z), link)
        return links

    def _load(self, values: Array, q: Array, qd: Array, qdd: Array) -> Array:
        return link_torques(self._model, q, qd, qdd, self._links(values))

    def _link_states(self, values: Array) -> tuple[Array, Array, Array]:
        """Where the links are, behind the gears' twist. Its rates would be mostly noise."""
        q, qd, qdd = self._motion.q, self._motion.qd, self._motion.qdd
        return q - values[self.compliance] * self._load(values, q, qd, qdd), qd, qdd

    def _torques(self, values: Array) -> Array:
        motion = self._motion
        load = self._load(values, *self._link_states(values))
        figures, share = values[self.figures], values[self.load_friction]
        torques = drive_torques(load, motion, self._shafts, figures, share)
        torques += values[self.gain] * load
        read: Array = torques + values[self.offset] + values[self.lead] * motion.torque_rate
        return read

    def _slopes(self, values: Array) -> Array:
        """(points, n, unknowns): how the torques change with each unknown."""
        motion, shafts = self._motion, self._shafts
        state, way = self._link_states(values), np.sign(motion.qd)
        load = self._load(values, *state)
        columns = [term[:, None] * shafts.ratios.T for term in shafts.terms(motion.qd, motion.qdd)]
        for term in np.abs(load) * way, np.ones_like(load), motion.torque_rate, load:
            columns.append(term[:, None] * np.eye(shafts.joint_count))
        through_gear = 1 + values[self.gain] + values[self.load_friction] * np.sign(load) * way
        (q, *rates), nudges = state, np.diag(1e-4 * self._spread[self.compliance])
        softer = [(self._load(values, q - n * load, *rates) - load) / n.max() for n in nudges]
        for slopes in np.stack(softer, axis=2), self._load_slopes(values, *state):
            columns.append(through_gear[:, :, None] * slopes)
        return np.concatenate(columns, axis=2)

    def _load_slopes(self, values: Array, q: Array, qd: Array, qdd: Array) -> Array:
        """(points, n, 4 k): how the links' torques change with the weights' unknowns."""
        here, slopes = self._load(values, q, qd, qdd), np.empty((*q.shape, self.weights.size))
        for column, index in enumerate(self.weights.flat):
            nudge = 1e-6 * self._spread[index] * (np.arange(len(values)) == index)
            slopes[:, :, column] = (self._load(values + nudge, q, qd, qdd) - here) / nudge[index]
        return slopes

    def _loads_a_joint(self, weight: Weight) -> bool:
        model = self._model
        loaded = model.with_payload(1.0, weight.center + np.array([0.1, 0.2, 0.3]), weight.frame)
        postures = self._motion.q[:: len(self._motion.q) // 10 + 1]
        return any(
            np.abs(loaded.gravity_torque(q) - model.gravity_torque(q))[self._shared :].max() > 0.01
            for q in postures
        )


def _heaviest_links(chain: Chain, first: int) -> list[Weight]:
    """For each joint from `first` on, the heaviest link that it carries rigidly stands for all."""
    weights = []
    for index in range(first, len(chain.members)):
        names = [name for name, (carrier, _) in chain.frames.items() if carrier == index]
        link = max((chain.description.links[name] for name in names), key=lambda link: link.mass)
        if link.mass > 0:
            weights.append(Weight(link.name, link.mass, link.center))
    return weights
