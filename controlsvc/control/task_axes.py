"""The axes that the task controls, and when a direction among them counts as lost."""

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.control.task import Task
from controlsvc.control.tuning import LEVER
from controlsvc.mechanics.model import Model
from controlsvc.pose import Array, Pose

_WEAK_SHARE = 0.3  # of the smallest eigenvalue of Λ⁻¹ at home


class TaskAxes:
    """Of `robot`, a group alone, whose first `shared` joints may be taken by other groups."""

    def __init__(self, robot: Robot, model: Model, shared: int) -> None:
        home = robot.per_joint("home")
        jacobian, mass, self._joints = model.jacobian(home), model.mass_matrix(home), len(home)
        self._mobilities = [  # by the number of axes, which may need the shared joints
            jacobian[:, own] @ np.linalg.solve(mass[own, own], jacobian[:, own].T)
            for own in (slice(min(shared, max(len(home) - axes, 0)), None) for axes in range(1, 7))
        ]
        self._tool = model.pose(home)
        self._flange = self._tool @ robot.settings.tool_offset.pose.inverse()
        # A home that is singular itself says nothing of scale; no arm is heavier than its parts.
        links = model.link_records()
        self.least = 0.2 / float(links["mass"].sum() + links["armature"].sum() / LEVER**2)

    def choose(self, task: Task, mask: Array, offset: Pose) -> None:
        """Give the tool's `task` the axes that have 1 in `mask` (6,)."""
        task.axes, task.all_axes = mask, bool(mask.all())
        task.finds_free_axis = self._joints == mask.sum() == 5 and bool(mask[:3].all())
        task.weak, task.free_axis[:] = self.weak(mask, offset), 0.0

    def weak(self, mask: Array, offset: Pose) -> float:
        """The eigenvalue below which Λ⁻¹ is weak, for a tool at `offset` in the URDF's tool frame.

        A long tool shrinks the smallest eigenvalue in every posture, with no direction lost.
        """
        tool = self._flange @ offset
        shift = np.eye(6)
        x, y, z = (tool.position - self._tool.position).tolist()
        shift[:3, 3:] = (0.0, z, -y), (-z, 0.0, x), (y, -x, 0.0)
        shift[3:, 3:] = tool.rotation.T
        rows = shift[mask != 0]
        mobility = self._mobilities[len(rows) - 1]
        smallest = float(np.linalg.eigvalsh(rows @ mobility @ rows.T)[0])
        least = self.least / (1.0 + float(offset.position @ offset.position))
        return _WEAK_SHARE * max(smallest, least)
