"""Where all of a robot's joints are, of which a state has only those with a drive."""

from contextlib import suppress
from typing import TYPE_CHECKING

from controlsvc.errors import InvalidInput
from controlsvc.mechanics import Loop, read_urdf
from controlsvc.pose import Array
from controlsvc.protocol.description import Description, RobotModel

if TYPE_CHECKING:
    from controlsvc.mechanics import Model


def model_of(robot: Description, source: RobotModel) -> "Model":
    """As the daemon has it, but for link figures and payloads. It loads the kernels."""
    from controlsvc.mechanics import ClosedChain, Model

    loops = [Loop(loop["frames"][0], loop["frames"][1], loop["kind"]) for loop in source.loops]
    urdf = read_urdf(source.urdf).closed_by(loops, robot.joint_names, source.assembly)
    tools = [group.tool for group in robot.by_group.values()]
    kind = ClosedChain if source.assembly else Model
    return kind(urdf, robot.tool, branches=tools, armature=source.armature)


class Members:
    """Only a closed chain's need the kernels."""

    def __init__(self, robot: Description, source: RobotModel) -> None:
        self._names, self._passive = robot.joint_names, source.assembly
        self._chain = model_of(robot, source) if source.assembly else None

    def positions(self, q: Array) -> dict[str, float]:
        """By name. While loops cannot close at `q`, the passive joints stay where they were."""
        if self._chain is not None:
            with suppress(InvalidInput):
                found = zip(self._chain.members, self._chain.member_positions(q), strict=True)
                self._passive = {joint.name: float(position) for joint, position in found}
        return self._passive | dict(zip(self._names, q.tolist(), strict=True))
