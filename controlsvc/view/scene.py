"""The 3D scene: the robot's links, its tables, and each group's marks."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import viser

from controlsvc.drawing.members import Members, model_of
from controlsvc.errors import InvalidInput
from controlsvc.mechanics import read_urdf
from controlsvc.mechanics.description import Visual
from controlsvc.pose import Pose
from controlsvc.protocol.description import Description, RobotModel
from controlsvc.protocol.state import State
from controlsvc.view.clearance import ClearanceMarks
from controlsvc.view.marks import LAYERS, Marks
from controlsvc.view.meshes import MeshFinder
from controlsvc.view.placing import along, place

_GREY = (200, 203, 210)
_FLOOR_M = 8.0  # across, under a robot that rolls


class Scene:
    """Attributes:
    layers: the nodes that a user may hide, by title.
    size: [m] from the base to the farthest link at home. Everything drawn scales with it.
    box: (2, 3) [m], the corners of what holds the links' origins at home.
    model: the mechanics, which any thread may use.
    marks: by group; a robot that names none has one, under "".
    """

    def __init__(
        self,
        scene: viser.SceneApi,
        robot: Description,
        source: RobotModel,
        mesh_folders: Sequence[Path],
    ) -> None:
        self._scene, self._robot = scene, robot
        self._urdf = read_urdf(source.urdf)
        groups = robot.by_group or {"": robot}
        self._tools = {name: group.tool for name, group in groups.items()}
        self.model, self._members = model_of(robot, source), Members(robot, source)
        home = self._urdf.link_poses(self._members.positions(np.array(robot.home)))
        self.size = size = max(0.1, *(math.hypot(*pose.position) for pose in home.values()))
        places = [pose.position for pose in home.values()]
        self.box = np.array([np.min(places, axis=0), np.max(places, axis=0)])
        self.meshes = MeshFinder(source.source, mesh_folders)
        # Nodes are numbered: a slash in a link's name would make it another's child.
        self._links = {name: self._add_link(f"/arm/{i}", name) for i, name in enumerate(home)}
        self.marks = {
            name: Marks(scene, f"/group{i}" if name else "", group, size)
            for i, (name, group) in enumerate(groups.items())
        }
        self.layers: dict[str, list[viser.SceneNodeHandle]] = {
            title: [marks.layers[title] for marks in self.marks.values()] for title in LAYERS
        }
        self._add_tables()
        paths = {name: node.name for name, node in self._links.items()}
        self.clearance = ClearanceMarks(scene, robot, source, self._urdf, paths, size)
        self.layers |= self.clearance.layers

    def update(self, state: State) -> None:
        if not drawable(state):
            return
        q, base = state.q, Pose()
        if self._robot.rolling is not None:  # a differential base's joints do not tell its place
            own = state.group(self._robot.groups[0])
            q, base = np.r_[np.zeros(len(own.q)), q[len(own.q) :]], own.pose
            for marks in self.marks.values():
                marks.ride(base)
        poses = self._urdf.link_poses(self._members.positions(q))
        for name, pose in poses.items():
            place(self._links[name], base @ pose)
        self.clearance.update(state)
        try:
            mass_matrix = self.model.mass_matrix(q)
        except InvalidInput:  # its loops cannot close there
            return
        for name, own in (state.groups or {"": state}).items():
            tool = self._tools[name]
            linear, angular = base.rotation @ self.model.jacobian(q, tool).reshape(2, 3, -1)
            linear += np.cross(angular.T, own.pose.position - (base @ poses[tool]).position).T
            self.marks[name].update(own, linear @ np.linalg.solve(mass_matrix, linear.T))

    def _add_link(self, path: str, name: str) -> viser.FrameHandle:
        frame = self._scene.add_frame(path, show_axes=False)
        visuals = self._urdf.links[name].visuals
        drawn = [self._add_visual(f"{path}/{i}", visual) for i, visual in enumerate(visuals)]
        bare = not any(link.visuals for link in self._urdf.links.values())
        if bare or (drawn and not any(drawn)):
            self._add_bones(path, name)
        return frame

    def _add_visual(self, path: str, visual: Visual) -> bool:
        scene, size = self._scene, visual.size
        color: Any = _GREY if visual.rgba is None else np.clip(visual.rgba[:3], 0.0, 1.0)
        place(scene.add_frame(path, show_axes=False), visual.origin)
        if visual.shape == "box":
            scene.add_box(f"{path}/shape", color, (size[0], size[1], size[2]))
        elif visual.shape == "cylinder":
            scene.add_cylinder(f"{path}/shape", size[0], size[1], color)
        elif visual.shape == "sphere":
            scene.add_icosphere(f"{path}/shape", size[0], color)
        else:
            parts = self.meshes.load(visual.mesh or "")
            for i, part in enumerate(parts):
                part.apply_transform(np.diag([*size, 1.0]))
                if part.visual is not None and part.visual.defined:
                    scene.add_mesh_trimesh(f"{path}/{i}", part)
                else:
                    scene.add_mesh_simple(f"{path}/{i}", part.vertices, part.faces, color=color)
            return bool(parts)
        return True

    def _add_bones(self, path: str, name: str) -> None:
        """For a link with nothing to draw: a ball, and a rod to each joint that it carries."""
        radius = 0.03 * self.size
        self._scene.add_icosphere(f"{path}/ball", 1.4 * radius, (70, 75, 85))
        for i, joint in enumerate(self._urdf.joints.values()):
            end = joint.origin.position
            if joint.parent == name and end.any():
                rod = self._scene.add_cylinder(f"{path}/rod{i}", radius, math.hypot(*end), _GREY)
                place(rod, along(end / 2, end))

    def _add_tables(self) -> None:
        """A grid for each table, or else one for the floor. Two on one plane would flicker."""
        planes: dict[tuple[float, ...], Pose] = {}
        for table in (marks.table for marks in self.marks.values() if marks.table):
            normal = table.rotation[:, 2]
            planes.setdefault(tuple(np.round([*normal, normal @ table.position], 4)), table)
        width = _FLOOR_M if self._robot.rolling else 2 * math.ceil(15 * self.size) / 10
        for i, table in enumerate(planes.values() or [Pose()]):
            grid = self._scene.add_grid(
                f"/table{i}",
                width,
                width,
                cell_size=0.1,
                cell_color=(215, 217, 222),
                section_size=0.5,
                section_color=(180, 184, 192),
            )
            place(grid, table)
            self.layers["Workspace"].append(grid)


def drawable(state: State) -> bool:
    tools = (state, *state.groups.values())
    poses = [(own.pose.matrix, own.reference_pose.matrix) for own in tools]
    return bool(np.isfinite(state.q).all() and np.isfinite(poses).all())
