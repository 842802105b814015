"""What a robot gets where its file is silent, or where there is only a URDF.

Only a closed chain's need numba.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controlsvc.config import schema
from controlsvc.config.schema import JointSettings, RobotFile
from controlsvc.errors import shown
from controlsvc.figure_eight import PHASE_RATE, SETTLE_S, FigureEight
from controlsvc.mechanics import Joint
from controlsvc.mechanics.chain import Chain
from controlsvc.names import AXES, Axis
from controlsvc.pose import Array, Pose

if TYPE_CHECKING:
    from controlsvc.mechanics import ClosedChain

TORQUE_RISE_S = 0.02  # from zero to max_torque, at the default max_torque_rate

_POSTURES_TRIED = 3000
_RANGE_USED = 0.7  # postures come from this middle share of each joint's range
_IMMOBILE = 0.02  # of a row of the Jacobian, in units of half the reach
_ENOUGH_ROOM = 0.5  # of the most that any posture has on the task's axes
_LAST_RESORT = 1e-9
_LIMITS_USED = 0.7  # by the demo's path, as the Jacobian at home tells it
_LINEAR_RAD = 0.7  # from home, within which that Jacobian tells enough
_SMALLEST_DEMO = 0.05


def closed_model(chain: Chain) -> "ClosedChain":
    """For its kinematics. Raises ModelError unless it closes, and has the drives that it needs."""
    from controlsvc.mechanics import ClosedChain

    return ClosedChain(chain.description, chain.tool, branches=chain.branches, armature=1.0)


def max_velocity(joint: Joint) -> float:
    """URDFs tend to give the no-load speed, which is no working limit."""
    fastest = 1.0 if joint.prismatic else 3.0
    return min(joint.max_velocity or fastest / 2, fastest)


def max_acceleration(joint: Joint) -> float:
    return 3.0 if joint.prismatic else 10.0


def enough_torque(joint: Joint, load: float, largest_load: float) -> float:
    """A limit with which a joint can move, from the most that gravity puts on it and on any."""
    friction = joint.mjcf.coulomb + joint.mjcf.viscous * max_velocity(joint) if joint.mjcf else 0.0
    return float(f"{max(2 * load, largest_load / 2, 1.0) + friction:.2g}")


def guessed_limits(chain: Chain, warnings: list[str]) -> dict[str, JointSettings]:
    """Limits with which the arm can be simulated, where its URDF has none or a placeholder.

    Appends a sentence to `warnings` for each kind of guess.
    """
    spans = [(-0.5, 0.5) if joint.prismatic else (-math.pi, math.pi) for joint in chain.joints]
    ranges = [
        span if joint.lower is None or joint.upper is None else joint.range
        for joint, span in zip(chain.joints, spans, strict=True)
    ]
    loads = largest_gravity_torque(chain, np.array(ranges))
    guesses, unranged, weak = {}, [], []
    for joint, (lower, upper), load in zip(chain.joints, ranges, loads.tolist(), strict=True):
        torque = joint.max_torque
        if torque is None or torque < load:
            torque = enough_torque(joint, load, float(loads.max()))
            weak.append(joint.name)
        guesses[joint.name] = JointSettings(max_torque=torque)
        if (lower, upper) != joint.range:
            unranged.append(joint.name)
            guesses[joint.name] = JointSettings(lower=lower, upper=upper, max_torque=torque)
    file = "MJCF" if chain.joints[0].mjcf else "URDF"
    if unranged:
        warnings.append(f"The range of {shown(unranged, 200)} is a guess: the {file} gives none.")
    if weak:
        warnings.append(
            f"The torque limit of {shown(weak, 200)} is a guess: "
            f"the {file} gives none, or one too small to hold the arm up."
        )
    return guesses


def neutral_position(lower: float, upper: float) -> float:
    """The position nearest to zero that leaves a joint room to move either way."""
    margin = min((upper - lower) * (1 - _RANGE_USED) / 2, _LINEAR_RAD)
    return float(np.clip(round(np.clip(0.0, lower + margin, upper - margin), 3), lower, upper))


def roomy_posture(
    chain: Chain, ranges: Array, settings: RobotFile, *, for_task: bool = True
) -> tuple[float, ...]:
    """A posture far from singular and from the limits `ranges` (n, 2), with the tool held up.

    Without `for_task`, the controlled axes do not count. Drives are homed at that posture, so it
    must be the same in every release.
    """
    if chain.is_closed:  # it is known to close only as assembled
        room = np.minimum((ranges[:, 1] - ranges[:, 0]) * (1 - _RANGE_USED) / 2, _LINEAR_RAD)
        assembled = closed_model(chain).assembled
        return tuple(assembled.clip(ranges[:, 0] + room, ranges[:, 1] - room).round(3).tolist())
    return tuple(roomy_postures(chain, ranges, settings, for_task=for_task)[0].tolist())


def roomy_postures(
    chain: Chain, ranges: Array, settings: RobotFile, *, for_task: bool = True
) -> Array:
    """(count, n): `roomy_posture` first, then ever less roomy ones."""
    postures, liking = _postures(ranges), np.ones(_POSTURES_TRIED)
    if not chain.joints[0].prismatic and len(chain.joints) > 1:
        # Face forward, unless the task's axes, which are the base's, call for a turn.
        forward = postures.copy()
        forward[:, 0] = np.clip(0.0, postures[:, 0].min(), postures[:, 0].max())
        postures, liking = np.vstack([forward, postures]), np.r_[liking, _LAST_RESORT * liking]
    origins, rotations = _frames(chain, postures)
    tool = _tool(chain, settings)
    jacobians = _task_jacobians(chain, postures, settings)
    # So few as three joints are there to place the tool, not to turn it.
    weights = np.repeat([1.0, 0.01 if len(chain.joints) <= 3 else 1.0], 3)[:, None]
    room = np.linalg.svd(weights * jacobians, compute_uv=False)[:, -1]
    raised = (origins[-1] + rotations[-1] @ tool.position - origins[0]) @ settings.gravity <= 0
    travel = np.abs(postures).mean(axis=1)  # among equals, prefer the least contorted
    merit = liking * (room + 1e-6) * np.where(raised, 1.0, 0.5) / (4.0 + travel)
    if for_task and (len(chain.joints) < 6 or room.max() < _IMMOBILE):
        # Joints that move the tool independently may yet fail to move it along the task's axes.
        task_room = _task_room(jacobians, settings.control.axes)
        merit *= task_room >= _ENOUGH_ROOM * task_room.max()
    return postures[np.argsort(-merit, kind="stable")]


def task_axes(chain: Chain, posture: Sequence[float], settings: RobotFile) -> tuple[Axis, ...]:
    """The axes that a short chain can move independently at `posture`: position first.

    x, y and z are the base's axes; rx, ry and rz are the tool's.
    """
    (chosen,) = _independent_rows(_task_jacobians(chain, np.array([posture]), settings))
    return tuple(compress(AXES, chosen))


def demo_scale(chain: Chain, joints: Sequence[schema.Joint], settings: RobotFile) -> float:
    """The size, up to 1, of a figure-eight about home that keeps well within the joints' limits."""
    home, lower, upper, velocity, acceleration = np.array(
        [(j.home, j.lower, j.upper, j.max_velocity, j.max_acceleration) for j in joints]
    ).T
    rows = [axis in (settings.control.axes or AXES) for axis in AXES]
    inverse = np.linalg.pinv(_task_jacobians(chain, home[None], settings, length=1.0)[0, rows])
    path = FigureEight(Pose(), start=0.0)
    lap = [path.at(time) for time in np.linspace(SETTLE_S, SETTLE_S + math.tau / PHASE_RATE, 17)]
    motion = np.array([(np.pad(p.pose.position, (0, 3)), p.twist, p.acceleration) for p in lap])
    needed = np.abs(motion[..., rows] @ inverse.T).max(axis=0)
    room = np.minimum(np.minimum(home - lower, upper - home), _LINEAR_RAD)
    fitting = (_LIMITS_USED * np.array([room, velocity, acceleration]) / (needed + 1e-9)).min()
    return float(np.clip(round(fitting, 2), _SMALLEST_DEMO, 1.0))


def largest_gravity_torque(chain: Chain, ranges: Array, up: ArrayLike = (0, 0, 1)) -> Array:
    """(n,): about the most that each joint holds within `ranges` (n, 2); `up` is in base axes."""
    if chain.is_closed:  # most postures may not close, so this errs on the high side of one
        model = closed_model(chain)
        return np.full(len(ranges), 1.5 * np.abs(model.gravity_torque(model.assembled)).max())
    origins, rotations = _frames(chain, _postures(ranges))
    weight, moment, largest = np.zeros(3), np.zeros_like(origins[0]), []
    for i, (joint, body) in reversed(list(enumerate(zip(chain.joints, chain.bodies, strict=True)))):
        own = 9.81 * body.mass * np.asarray(up)
        weight = weight + own
        moment = moment + np.cross(origins[i] + rotations[i] @ body.center, own)
        load = weight if joint.prismatic else moment - np.cross(origins[i], weight)
        largest.append(np.abs(np.sum(rotations[i] @ joint.axis * load, axis=1)).max())
    return np.array(largest[::-1])


def _postures(ranges: Array) -> Array:
    """(count, n): the same spread of postures at every call, rounded so that they read well."""
    middle = np.clip(0.0, ranges[:, 0] + math.pi, ranges[:, 1] - math.pi)
    lower = np.maximum(ranges[:, 0], middle - math.pi)
    upper = np.minimum(ranges[:, 1], middle + math.pi)
    narrow = ranges[:, 1] - ranges[:, 0] <= 2 * math.pi
    lower, upper = np.where(narrow, ranges.T, (lower, upper))
    shares = np.random.default_rng(0).uniform(-0.5, 0.5, (_POSTURES_TRIED, len(ranges)))
    postures: Array = (lower + upper) / 2 + _RANGE_USED * (upper - lower) * shares
    return np.clip(postures.round(3), lower, upper)


def _tool(chain: Chain, settings: RobotFile) -> Pose:
    """The controlled frame in the last joint's link."""
    return chain.frames[settings.tool or chain.tool][1] @ settings.tool_offset.pose


def _frames(chain: Chain, postures: Array) -> tuple[Array, Array]:
    """The links' origins (n, count, 3) and rotations (n, count, 3, 3), in all postures at once."""
    origin, rotation = np.zeros(3), np.broadcast_to(np.eye(3), (len(postures), 3, 3))
    origins, rotations = [], []
    for joint, q in zip(chain.joints, postures.T, strict=True):
        mount = chain.frames[joint.parent][1] @ joint.origin
        origin, rotation = origin + rotation @ mount.position, rotation @ mount.rotation
        if joint.prismatic:
            origin = origin + q[:, None] * (rotation @ joint.axis)
        else:
            skew, angle = np.cross(np.eye(3), joint.axis), q[:, None, None]
            turn = np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)
            rotation = rotation @ turn
        origins.append(origin)
        rotations.append(rotation)
    return np.array(origins), np.array(rotations)


def _independent_rows(jacobians: Array) -> NDArray[np.bool_]:
    """(count, 6): the rows of each Jacobian (count, 6, n) that make a task, linear ones first."""
    each, chosen = np.arange(len(jacobians)), np.zeros((len(jacobians), 6), dtype=bool)
    for group in (0, 0, 0, 3, 3, 3):
        lengths = np.linalg.norm(jacobians[:, group : group + 3], axis=2)
        longest, length = group + lengths.argmax(axis=1), lengths.max(axis=1)
        chosen[each, longest] |= length > _IMMOBILE
        direction = jacobians[each, longest] / np.where(length > _IMMOBILE, length, np.inf)[:, None]
        jacobians = jacobians - jacobians @ direction[:, :, None] * direction[:, None]
    return chosen


def _task_room(jacobians: Array, axes: Sequence[Axis] | None) -> Array:
    """(count,): the least singular value on `axes`, or else on those that each posture would get.

    It is zero where a posture would get fewer than the arm can have, or fewer of position.
    """
    if axes is None:
        chosen = _independent_rows(jacobians)
    else:
        chosen = np.tile(np.isin(AXES, axes), (len(jacobians), 1))
    sizes, placing = chosen.sum(axis=1), chosen[:, :3].sum(axis=1)
    complete = placing == placing.max()
    size = sizes[complete].max()
    values = np.linalg.svd(jacobians * chosen[:, :, None], compute_uv=False)
    return np.where(complete & (sizes == size), values[:, size - 1], 0.0)


def _task_jacobians(
    chain: Chain, postures: Array, settings: RobotFile, length: float | None = None
) -> Array:
    """(count, 6, n): along the base's axes, then about the tool's own."""
    if chain.is_closed:
        return _closed_jacobians(chain, postures, settings, length)
    tool = _tool(chain, settings)
    rows = _jacobians(chain, postures, tool, length)
    rows[:, 3:] = (_frames(chain, postures)[1][-1] @ tool.rotation).swapaxes(1, 2) @ rows[:, 3:]
    return rows


def _closed_jacobians(
    chain: Chain, postures: Array, settings: RobotFile, length: float | None
) -> Array:
    model, offset, found = closed_model(chain), settings.tool_offset.pose, []
    for q in postures:
        flange, rows = model.pose(q), model.jacobian(q)
        rows[:3] += np.cross(rows[3:].T, flange.rotation @ offset.position).T
        rows[:3] /= length or float(np.linalg.norm(rows[:3], axis=0).max()) or 1.0
        rows[3:] = (flange @ offset).rotation.T @ rows[3:]
        found.append(rows)
    return np.array(found)


def _jacobians(chain: Chain, postures: Array, frame: Pose, length: float | None = None) -> Array:
    """(count, 6, n), in units of `length`: by default half the reach, so that the rows compare."""
    origins, rotations = _frames(chain, postures)
    tool = origins[-1] + rotations[-1] @ frame.position
    length = length or float(np.linalg.norm(tool - origins, axis=2).max()) / 2 or 1.0
    columns = []
    for joint, origin, rotation in zip(chain.joints, origins, rotations, strict=True):
        axis = rotation @ joint.axis
        parts = (
            (axis, 0 * axis) if joint.prismatic else (np.cross(axis, tool - origin) / length, axis)
        )
        columns.append(np.hstack(parts))
    return np.stack(columns, axis=2)
