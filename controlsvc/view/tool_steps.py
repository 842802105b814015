"""What the joints must do for one step of a tool. Near a singular pose that is a great deal."""

import math

import numpy as np

from controlsvc.errors import InvalidInput
from controlsvc.mechanics import Model
from controlsvc.pose import Array
from controlsvc.protocol.description import Description
from controlsvc.protocol.state import State

MOST_TRAVEL = math.radians(30)  # of a joint, in one step
_PIECES = 10
_LEVER, _LEVER_OF_FEW = 0.2, 0.01  # [m/rad]; under six joints, position comes first
_DAMPING = 1e-4
_LEAST_SHARE = 0.05  # of a step, below which the tool does not go that way


def greatest_turn(
    model: Model, robot: Description, state: State, group: str, way: Array, along_tool: bool
) -> float:
    """[rad] that the fastest joint would turn in a step, if it kept its highest rate throughout.

    `robot` and `state` are the whole robot's. `way` (6,) is along the tool's axes, or else along
    those of the base, rolling or not. Raises InvalidInput for a step that would swing a joint far,
    or do nothing.
    """
    own, q = robot.by_group.get(group, robot), state.q.copy()
    if robot.rolling is not None:
        q[: len(robot.group(robot.groups[0]).joint_names)] = 0.0
    joints = [robot.joint_names.index(name) for name in own.joint_names]
    offset = state.groups.get(group, state).tool_offset
    if along_tool:
        way = np.ravel(way.reshape(2, 3) @ (model.pose(q, own.tool) @ offset).rotation.T)
    weights = np.repeat((1.0, _LEVER if len(joints) >= 6 else _LEVER_OF_FEW), 3)
    turns = ~np.array(own.prismatic)
    travel, greatest, share = np.zeros(len(joints)), 0.0, 0.0
    for _ in range(_PIECES):
        jacobian = model.jacobian(q, own.tool)[:, joints]
        lever = model.pose(q, own.tool).rotation @ offset.position
        jacobian[:3] += np.cross(jacobian[3:].T, lever).T
        weighted = weights[:, None] * jacobian
        damped = weighted.T @ weighted + _DAMPING**2 * np.eye(len(joints))
        rates = np.linalg.solve(damped, weighted.T @ (weights * way))
        share += float(way @ jacobian @ rates / (way @ way)) / _PIECES
        q[joints] += rates / _PIECES
        travel += np.abs(rates) * turns / _PIECES
        greatest = max(greatest, np.abs(rates * turns).max())
        if not travel.max() <= MOST_TRAVEL:
            raise InvalidInput(
                f"That step would swing {own.joint_names[travel.argmax()]} by more than "
                f"{math.degrees(MOST_TRAVEL):.0f}°. Choose a smaller step, or jog joints."
            )
    if share < _LEAST_SHARE:
        raise InvalidInput("The joints cannot move the tool that way. Choose another axis.")
    return greatest
