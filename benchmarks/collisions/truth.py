"""A robot's true geometry in Pinocchio and coal. It knows nothing of the robot file's shapes.

That is the URDF's drawn solids; for the Panda, the collision meshes of example-robot-data.
"""

from itertools import combinations

import coal
import numpy as np
import pinocchio

from benchmarks.reference import EXAMPLES, PANDA
from controlsvc import Pose
from controlsvc.pose import Array
from controlsvc.robot import Robot
from controlsvc.shapes import Box, Capsule, Plane, Shape, Sphere

# By joint. These wrists are drawn as solid stubs, which run into each other in the gimbal.
_NESTED_WRISTS = {"puma560": [(4, 6)], "openarm2_bimanual": [(5, 7), (12, 14)]}
_ASK = coal.CollisionRequest()
DRAWN_WIDTH = 0.02  # [m] between the fingers that the shipped URDFs draw
_FINGER_SIZE = 0.03  # [m]: a box on a tool that is thinner than this both ways


class Truth:
    """Pairs that are one joint apart are left out, and those that overlap at home."""

    def __init__(self, robot: Robot) -> None:
        if robot.settings.name == "panda":
            self._model, self._solids = pinocchio.buildModelsFromUrdf(
                PANDA, EXAMPLES.parents[1], geometry_types=pinocchio.GeometryType.COLLISION
            )
            self._q, self._places = np.full(self._model.nq, DRAWN_WIDTH / 2), list(range(7))
        else:
            text, visual = robot.urdf.decode(), pinocchio.GeometryType.VISUAL
            self._model = pinocchio.buildModelFromXML(text)
            self._solids = pinocchio.buildGeomFromUrdfString(self._model, text, visual)
            self._places = [
                self._model.idx_qs[self._model.getJointId(n)] for n in robot.joint_names
            ]
            self._q = pinocchio.neutral(self._model)
        solids, last = self._solids.geometryObjects, len(self._places)
        self.names = [solid.name for solid in solids]
        carriers = [min(solid.parentJoint, last) for solid in solids]  # fingers are of the hand
        self._moving = [i for i, carrier in enumerate(carriers) if carrier]
        self._fingers = {i for i, solid in enumerate(solids) if _is_finger(solid)}
        nested = _NESTED_WRISTS.get(robot.settings.name, ())
        for (i, a), (j, b) in combinations(enumerate(carriers), 2):
            if (a, b) in nested:
                continue
            if a != b and a != self._model.parents[b] and b != self._model.parents[a]:
                self._solids.addCollisionPair(pinocchio.CollisionPair(i, j))
        for solid in solids:
            solid.geometry.computeLocalAABB()
        self._geometries = [solid.geometry for solid in solids]
        self._data, self._placed = self._model.createData(), self._solids.createData()
        # Each place is a view, which follows `place`.
        self._centres = [
            (self._placed.oMg[i], solids[i].geometry.aabb_center.copy()) for i in self._moving
        ]
        self._radii = np.array([solids[i].geometry.aabb_radius for i in self._moving])
        self.place(robot.per_joint("home"))
        for pair in self._touching_pairs():
            self._placed.deactivateCollisionPair(pair)
        group = robot.groups[0]
        table, self._shapes = group.limits.table, {}
        self._table = table and Plane((0, 0, table.point[2] + group.base.position[2]))

    def place(self, q: Array) -> None:
        self._q[self._places] = q
        pinocchio.updateGeometryPlacements(
            self._model, self._data, self._solids, self._placed, self._q
        )

    def touches(self, obstacles: list[Shape]) -> str:
        """The first two things that touch, but for fingers on the table; or nothing."""
        for index in self._touching_pairs():
            pair = self._solids.collisionPairs[index]
            return f"{self.names[pair.first]} and {self.names[pair.second]}"
        if self._table is None and not obstacles:
            return ""
        centres = np.array([place.act(centre) for place, centre in self._centres])
        table, shapes = self._table, [*filter(None, (self._table, *obstacles))]
        # Most stand still, and are the same objects as last time.
        self._shapes = {id(s): self._shapes.get(id(s)) or (s, *_in_coal(s)) for s in shapes}
        for shape, other, place in self._shapes.values():
            if isinstance(shape, Plane):
                gaps = centres @ other.n - other.d
            else:
                other.computeLocalAABB()
                gaps = np.linalg.norm(centres - place.getTranslation(), axis=1) - other.aabb_radius
            for near in np.flatnonzero(gaps <= self._radii):
                i = self._moving[near]
                if i in self._fingers and shape is table:
                    continue
                if coal.collide(*self._solid(i), other, place, _ASK, coal.CollisionResult()):
                    return f"{self.names[i]} and {'the table' if shape is table else shape}"
        return ""

    def finger_depth(self) -> float:
        """[m] below the table."""
        if self._table is None or not self._fingers:
            return -np.inf
        table, request = _in_coal(self._table), coal.DistanceRequest()
        return -min(
            coal.distance(*self._solid(i), *table, request, coal.DistanceResult())
            for i in self._fingers
        )

    def _solid(self, index: int) -> tuple[coal.CollisionGeometry, coal.Transform3s]:
        place = self._placed.oMg[index]
        return self._geometries[index], coal.Transform3s(place.rotation, place.translation)

    def _touching_pairs(self) -> list[int]:
        if not pinocchio.computeCollisions(self._solids, self._placed, False):
            return []
        results, active = self._placed.collisionResults, self._placed.activeCollisionPairs
        return [i for i, result in enumerate(results) if active[i] and result.isCollision()]


def _is_finger(solid: pinocchio.GeometryObject) -> bool:
    is_box = isinstance(solid.geometry, coal.Box)
    slim = is_box and 2 * np.sort(solid.geometry.halfSide)[1] < _FINGER_SIZE
    return "finger" in solid.name or ("tool" in solid.name and slim)


def _in_coal(shape: Shape) -> tuple[coal.CollisionGeometry, coal.Transform3s]:
    match shape:
        case Sphere(center, radius):
            return coal.Sphere(radius), coal.Transform3s(np.eye(3), np.array(center))
        case Box(center, size, turn):
            return coal.Box(*size), coal.Transform3s(
                Pose(quat_xyzw=turn).rotation, np.array(center)
            )
        case Capsule(start, end, radius):
            along, middle = np.subtract(end, start), np.add(start, end) / 2
            turn = pinocchio.Quaternion.FromTwoVectors(np.array([0.0, 0, 1]), along).matrix()
            return coal.Capsule(radius, np.linalg.norm(along)), coal.Transform3s(turn, middle)
    normal = np.array(shape.normal) / np.linalg.norm(shape.normal)
    return coal.Halfspace(normal, normal @ shape.point), coal.Transform3s()
