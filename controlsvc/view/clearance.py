"""What the scene shows of collisions: the robot's shapes, obstacles and the nearest pair."""

import math
from collections.abc import Mapping

import msgspec
import numpy as np
import viser

from controlsvc.config.shapes import LinkCapsule, LinkShape, LinkShapes, LinkSphere
from controlsvc.mechanics.description import Description as Urdf
from controlsvc.protocol.description import Description, RobotModel, Surroundings
from controlsvc.protocol.state import State
from controlsvc.shapes import COASTING_S, Box, Capsule, Shape, Sphere
from controlsvc.view.placing import along, place
from controlsvc.view.readout import clearance
from controlsvc.view.solids import Solids

_TEAL, _VIOLET, _SLATE = (40, 170, 190), (140, 80, 210), (40, 55, 110)
_GREY, _RED = (70, 75, 85), (229, 30, 40)


class ClearanceMarks:
    """`links` has the path of each link's node. `layers` are the nodes that a user may hide."""

    def __init__(
        self,
        scene: viser.SceneApi,
        robot: Description,
        source: RobotModel,
        urdf: Urdf,
        links: Mapping[str, str],
        size: float,
    ) -> None:
        self._groups = robot.by_group or {"": robot}
        self._fingers: list[tuple[viser.FrameHandle, str, tuple[float, ...]]] = []
        own: list[viser.SceneNodeHandle] = []
        for name, link in msgspec.convert(source.shapes, dict[str, LinkShapes]).items():
            for i, opening in enumerate(dict.fromkeys(shape.opening for shape in link.each)):
                solids = Solids(scene, f"{links[name]}/shapes{i}", _TEAL, 0.25)
                solids.show(_plain(shape) for shape in link.each if shape.opening == opening)
                own.append(solids.frame)
                if any(opening) and (owner := self._owner(urdf, name)) is not None:
                    self._fingers.append((solids.frame, owner, opening))
        self._held = {
            name: Solids(scene, f"{links[group.tool]}/held{i}", _VIOLET, 0.6)
            for i, (name, group) in enumerate(self._groups.items())
        }
        self._obstacles = Solids(scene, "/obstacles", _SLATE, 0.45, span=2 * size)
        layer = scene.add_frame("/nearest", show_axes=False)
        self._pair = scene.add_frame("/nearest/pair", show_axes=False, visible=False)
        self._line = scene.add_cylinder("/nearest/pair/line", 1.0, 1.0, _GREY, cast_shadow=False)
        self._ends = [
            scene.add_icosphere(f"/nearest/pair/end{i}", 1.0, _GREY, subdivisions=1)
            for i in range(2)
        ]
        self._label = scene.add_label("/nearest/pair/label", "", anchor="bottom-left")
        self._size = size
        layers: dict[str, list[viser.SceneNodeHandle]] = {
            "Shapes": own,
            "Obstacles": [self._obstacles.frame],
            "Held objects": [solids.frame for solids in self._held.values()],
            "Nearest pair": [layer],
        }
        self.layers = layers if own else {}

    def update(self, state: State) -> None:
        for frame, group, opening in self._fingers:
            reading = state.groups.get(group, state).gripper
            limits = self._groups[group].gripper
            if reading and limits and math.isfinite(reading.width):
                width = min(max(reading.width, limits.min_width_m), limits.max_width_m)
                frame.position = round(width, 4) * np.array(opening)
        self._show_pair(state)

    def show_surroundings(self, surroundings: Surroundings) -> None:
        age = min(surroundings.obstacles_age, COASTING_S)
        self._obstacles.show(_carried(shape, age) for shape in surroundings.obstacles)
        for name, solids in self._held.items():
            solids.show(surroundings.held.get(name, ()))

    def _owner(self, urdf: Urdf, link: str) -> str | None:
        """The last group with the joint that carries `link`."""
        carriers = {joint.child: name for name, joint in urdf.joints.items()}
        while (joint := carriers.get(link)) is not None:
            for name, group in reversed(self._groups.items()):
                if joint in group.joint_names:
                    return name
            link = urdf.joints[joint].parent
        return None

    def _show_pair(self, state: State) -> None:
        points, pair = state.clearance_points, state.clearance_pair
        if points is None or pair is None or not np.isfinite(points).all():
            self._pair.visible = False
            return
        acts = not {"clearance:" + ":".join(names) for names in (pair, pair[::-1])}.isdisjoint(
            state.limits
        )
        color, radius = (_RED, 0.01 * self._size) if acts else (_GREY, 0.003 * self._size)
        first, second = points.round(4)  # so that an arm at rest sends nothing
        place(self._line, along((first + second) / 2, second - first))
        self._line.scale = radius, radius, max(math.dist(first, second), 1e-4)
        self._line.color = color
        for end, point in zip(self._ends, (first, second), strict=True):
            end.position, end.scale, end.color = point, 2 * radius, color
        self._label.position = (first + second) / 2 + (0, 0, 0.03 * self._size)
        # For any other letter, the page would fetch a font from the internet.
        self._label.text = "".join(c if " " <= c <= "~" else "?" for c in clearance(state))
        self._pair.visible = True


def _plain(shape: LinkShape) -> Shape:
    fields = msgspec.structs.asdict(shape)
    del fields["touch"], fields["opening"]
    if isinstance(shape, LinkSphere):
        return Sphere(**fields)
    return Capsule(**fields) if isinstance(shape, LinkCapsule) else Box(**fields)


def _carried(shape: Shape, seconds: float) -> Shape:
    if shape.velocity is None:
        return shape
    shift = seconds * np.array(shape.velocity)
    places = {"center", "start", "end", "point"}.intersection(shape.__struct_fields__)
    moved = {name: tuple(getattr(shape, name) + shift) for name in places}
    return msgspec.structs.replace(shape, **moved)
