"""A floating base on its feet: what torques do to it, and which torques give a wanted motion."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import daqp
import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space

from controlsvc.errors import ControlError, InvalidInput, shown
from controlsvc.mechanics.arguments import as_amount
from controlsvc.mechanics.floating import FloatingBase
from controlsvc.mechanics.joint_vector import joint_values
from controlsvc.mechanics.model import Wrenches
from controlsvc.mechanics.operational_space import OperationalSpace
from controlsvc.pose import Array, as_vector

# With weights ten times further apart, daqp fails on one hard case in a hundred.
_LEAST_WEIGHT = 1e-3
_RANK_TOLERANCE = 1e-10
_UNBOUNDED = 1e30  # daqp's infinity
_SIDES = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


class Foot:
    """A frame that stands on the ground: its origin is held, and with a `sole` its axes too.

    Args:
        frame: a link's name.
        sole: the length and width [m] of a rectangle about the origin, along the frame's x and y.
        friction: Coulomb's coefficient.
        normal: (3,), out of the ground, in world axes. By default up, or a sole's own z.
    """

    def __init__(
        self,
        frame: str,
        *,
        sole: ArrayLike | None = None,
        friction: float = 0.7,
        normal: ArrayLike | None = None,
    ) -> None:
        self.frame, self.friction = frame, as_amount("friction", friction)
        self.sole = None if sole is None else as_vector("sole", sole, 2)
        if self.sole is not None:
            as_amount("The sole's shorter side", self.sole.min())
        self.normal = None if normal is None else as_vector("normal", normal, 3)
        if self.normal is not None:
            self.normal /= as_amount("The normal's length", np.linalg.norm(self.normal))


@dataclass(frozen=True)
class StanceMotion:
    """`qdd` (6 + n,) under `tau` (n,), and by frame the `wrenches` (6,) ON the feet."""

    qdd: Array
    tau: Array
    wrenches: dict[str, Array]


def stance_space(robot: FloatingBase, q: ArrayLike, feet: Iterable[Foot]) -> OperationalSpace:
    """Λ and the rest of all the feet together: three rows for a point, and six for a sole."""
    stance = _Stance(robot, feet)
    return robot.space_of_rows(q, stance.frames, stance.rows)


def stance_dynamics(
    robot: FloatingBase,
    q: ArrayLike,
    qd: ArrayLike,
    tau: ArrayLike,
    feet: Iterable[Foot],
    external_wrench: Wrenches | None = None,
) -> StanceMotion:
    """Forward dynamics with feet that do not accelerate, whether they must push or pull for it.

    Where the forces are not unique, as under a heel and a toe on one link, they are the least.
    """
    stance = _Stance(robot, feet)
    space = robot.space_of_rows(q, stance.frames, stance.rows)
    free = robot.forward_dynamics(q, qd, tau, external_wrench)
    forces = -space.inertia @ robot.acceleration(q, qd, free, stance.frames)[stance.rows]
    qdd = free + space.response @ forces
    return StanceMotion(qdd, np.array(tau, np.float64), stance.by_frame(forces))


def stance_torques(
    robot: FloatingBase,
    q: ArrayLike,
    qd: ArrayLike,
    feet: Iterable[Foot],
    frames: Mapping[str, ArrayLike] | None = None,
    *,
    center: ArrayLike | None = None,
    posture: ArrayLike | None = None,
    posture_weight: float = 1e-3,
) -> StanceMotion:
    """The torques whose motion is nearest to the wanted one, by least squares, with the feet held.

    They keep to the joints' effort limits. The force at each point foot, and at each corner of a
    sole, only pushes and stays in the four-sided pyramid inside its friction cone. The result has
    the motion that they give, which is less than the wanted one where those limits bind.

    Args:
        frames: accelerations by link: (6,), or (3,) for its origin alone.
        center: (3,) [m/s²], of the centre of mass.
        posture: (n,), the joints' accelerations, for the freedom that is left. By default zero.
        posture_weight: how much an error in those counts, beside one in the others: 0.001 to 1.
    """
    stance, count = _Stance(robot, feet), len(robot.joints)
    if not _LEAST_WEIGHT <= (weight := as_amount("posture_weight", posture_weight)) <= 1:
        raise InvalidInput(f"posture_weight must be from {_LEAST_WEIGHT} to 1, not {weight}.")
    posture = np.zeros(count) if posture is None else posture
    # The unknowns are q̈ and then the force at each point, over the mass.
    to_wrenches, cones = stance.points(q)
    to_wrenches *= robot.mass
    still = np.zeros(6 + count)

    def of_motion(rows: Array) -> Array:
        return np.hstack([rows, np.zeros((len(rows), cones.shape[1]))])

    held = robot.jacobian(q, stance.frames)[stance.rows]
    drift = robot.acceleration(q, qd, still, stance.frames)[stance.rows]
    dynamics = np.hstack([robot.mass_matrix(q), -held.T @ to_wrenches])
    bias, unknowns = robot.bias_forces(q, qd), np.eye(dynamics.shape[1])

    joints = joint_values("posture", posture, "acceleration", robot.joint_names)
    # Only forces that cancel each other have a cost, or the robot would sink to spare its feet.
    internal = null_space(dynamics[:6, 6 + count :], _RANK_TOLERANCE).T
    wishes = [
        (weight * unknowns[6 : 6 + count], weight * joints),
        (_LEAST_WEIGHT * internal @ unknowns[6 + count :], np.zeros(len(internal))),
    ]
    if not isinstance(frames, Mapping | None):
        raise InvalidInput(f"frames must be a dict of accelerations by link, not {shown(frames)}.")
    for frame, given in (frames or {}).items():
        size = 3 if np.array(given, dtype=object).shape == (3,) else 6
        wanted = as_vector(f"The acceleration of {shown(frame)}, unless it is 3,", given, size)
        missing = wanted - robot.acceleration(q, qd, still, frame)[:size]
        wishes.append((of_motion(robot.jacobian(q, frame)[:size]), missing))
    if center is not None:
        missing = as_vector("center", center, 3) - robot.gravity - bias[:3] / robot.mass
        wishes.append((of_motion(robot.center_jacobian(q)), missing))

    efforts = np.array([joint.max_torque or _UNBOUNDED for joint in robot.joints])
    solution = _least_squares(
        wishes,
        equalities=[(dynamics[:6] / robot.mass, -bias[:6] / robot.mass), (of_motion(held), -drift)],
        bounded=np.vstack([dynamics[6:], cones @ unknowns[6 + count :]]),
        lower=np.r_[-efforts - bias[6:], np.zeros(len(cones))],
        upper=np.r_[efforts - bias[6:], np.full(len(cones), _UNBOUNDED)],
    )
    if solution is None:
        raise ControlError(
            f"No torques within the effort limits hold {shown(stance.frames, 200)} with forces "
            "that push and do not slip. Leave out a foot that must lift or slide.",
            code="no_stance",
        )
    qdd, forces = np.split(solution, [6 + count])
    tau = (dynamics[6:] @ solution + bias[6:]).clip(-efforts, efforts)
    return StanceMotion(qdd, tau, stance.by_frame(to_wrenches @ forces))


class _Stance:
    """The feet's `frames`, and the `rows` that are held, from six to a frame."""

    def __init__(self, robot: FloatingBase, feet: Iterable[Foot]) -> None:
        if not isinstance(robot, FloatingBase):
            raise InvalidInput(f"robot must be a FloatingBase, not {shown(robot)}.")
        self._robot, self._feet = robot, list(feet) if isinstance(feet, Iterable) else []
        if not (self._feet and all(isinstance(foot, Foot) for foot in self._feet)):
            raise InvalidInput(
                f"feet must be a list of one Foot or more, not {shown(feet)}. "
                "For flight, use forward_dynamics."
            )
        self.frames = [foot.frame for foot in self._feet]
        if twice := [name for name in self.frames if self.frames.count(name) > 1]:
            raise InvalidInput(f"Foot {shown(twice[0])} is given twice. Drop one.")
        self.rows = [
            6 * i + row
            for i, foot in enumerate(self._feet)
            for row in range(3 if foot.sole is None else 6)
        ]

    def by_frame(self, forces: Array) -> dict[str, Array]:
        wrenches = np.zeros(6 * len(self.frames))
        wrenches[self.rows] = forces
        return dict(zip(self.frames, wrenches.reshape(-1, 6), strict=True))

    def points(self, q: ArrayLike) -> tuple[Array, Array]:
        """Two maps of the forces (3k,) at the k points and corners.

        One (rows, 3k) gives the feet's wrenches. The other (4k, 3k) gives no negative number while
        each force is in its pyramid.
        """
        found = []
        for index, foot in enumerate(self._feet):
            axes, levers = np.eye(3), np.zeros((1, 3))
            if foot.sole is not None:
                axes = self._robot.pose(q, foot.frame).rotation
                levers = _SIDES * foot.sole / 2 @ axes[:, :2].T
            normal = axes[:, 2] if foot.normal is None else foot.normal
            along = np.cross(normal, axes[:, abs(normal @ axes).argmin()])
            along /= np.linalg.norm(along)
            faces = foot.friction * normal + _SIDES @ (along, np.cross(normal, along))
            found += [(index, lever, faces) for lever in levers]
        wrenches = np.zeros((len(self._feet), 6, len(found), 3))
        cones = np.zeros((len(found), 4, len(found), 3))
        for point, (index, lever, faces) in enumerate(found):
            wrenches[index, :, point] = np.vstack([np.eye(3), np.cross(np.eye(3), lever)])
            cones[point, :, point] = faces
        return wrenches.reshape(-1, 3 * len(found))[self.rows], cones.reshape(-1, 3 * len(found))


def _least_squares(
    wishes: list[tuple[Array, Array]],
    *,
    equalities: list[tuple[Array, Array]],
    bounded: Array,
    lower: Array,
    upper: Array,
) -> Array | None:
    """The x nearest to A x = b for the `wishes`, that meets the `equalities` and the bounds.

    The equalities may repeat each other, and the wishes' weights lie far apart. So daqp gets the
    problem in their null space, and in coordinates whose cost is the plain sum of squares.
    """
    (rows, targets), (fixed, values) = (
        map(np.concatenate, zip(*pairs, strict=True)) for pairs in (wishes, equalities)
    )
    left, sizes, right = np.linalg.svd(fixed)
    rank = np.count_nonzero(sizes > _RANK_TOLERANCE * sizes[0])
    start = values @ left[:, :rank] / sizes[:rank] @ right[:rank]
    basis, triangle = np.linalg.qr(rows @ right[rank:].T)
    directions = np.linalg.solve(triangle.T, right[rank:]).T
    best: Array = start + directions @ ((targets - rows @ start) @ basis)
    reached, size = bounded @ best, len(triangle)
    if ((lower <= reached) & (reached <= upper)).all():
        return best
    step, _, outcome, _ = daqp.solve(
        np.eye(size),
        np.zeros(size),
        np.ascontiguousarray(bounded @ directions),
        upper - reached,
        lower - reached,
        primal_tol=1e-9,
    )
    return best + directions @ step if outcome > 0 else None
