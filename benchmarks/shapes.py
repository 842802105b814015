"""How many postures the collision shapes refuse that the true meshes find clear, judged by coal."""

import argparse
from itertools import combinations, product

import coal
import numpy as np
import pinocchio

from benchmarks.reference import EXAMPLES
from benchmarks.scenarios import altered
from controlsvc.collision.probe import Probe
from controlsvc.commissioning.shapes.fitting import fit_shapes
from controlsvc.commissioning.shapes.pairs import with_shapes
from controlsvc.commissioning.shapes.robot_geometry import RobotGeometry
from controlsvc.config.control import TablePlane
from controlsvc.robot import load_robot

CLEAR = 0.02  # [m]
FLOOR = TablePlane(point=(0.0, 0.0, 0.0))
ARMS = "panda", "ur5_robot", "xarm7", "z1"


def example(name):
    return next(EXAMPLES.rglob(f"{name}.urdf"))


def fitted(name, floor):
    """A public arm with the shapes that `controlsvc shapes` gives it."""
    robot = altered(load_robot(example(name)), limits={"table": FLOOR if floor else None})
    return with_shapes(robot, fit_shapes(RobotGeometry(robot)).links)


def postures(robot, count, seed):
    lower, upper = (robot.per_joint(end).clip(-2 * np.pi, 2 * np.pi) for end in ("lower", "upper"))
    return np.random.default_rng(seed).uniform(lower, upper, (count, len(lower)))


class Meshes:
    """A URDF's collision geometry in Pinocchio. Its first `count` joints are the arm's.

    `pairs` names the links of every two parts that are two or more of those joints apart.
    """

    def __init__(self, urdf, count, kind=pinocchio.COLLISION):
        self.model = model = pinocchio.buildModelFromUrdf(str(urdf))
        self.geometry = pinocchio.buildGeomFromUrdf(
            model, str(urdf), kind, package_dirs=[str(EXAMPLES.parents[1]), str(urdf.parent)]
        )
        self.count, self.pairs = count, []
        parts = list(self.geometry.geometryObjects)
        for (i, a), (j, b) in combinations(enumerate(parts), 2):
            ways = [{k for k in model.supports[part.parentJoint] if k <= count} for part in (a, b)]
            if len(ways[0] ^ ways[1]) > 1:
                self.geometry.addCollisionPair(pinocchio.CollisionPair(i, j))
                self.pairs.append(tuple(model.frames[part.parentFrame].name for part in (a, b)))
        self.data, self.placed = model.createData(), self.geometry.createData()

    def pose(self, q, fingers=0.0):
        """`fingers` is how far each joint beyond the arm is from parked."""
        moved = np.r_[q, np.full(self.model.nv - self.count, fingers)]
        whole = pinocchio.integrate(self.model, pinocchio.neutral(self.model), moved)
        pinocchio.updateGeometryPlacements(self.model, self.data, self.geometry, self.placed, whole)

    def within(self, q, distance, pairs=None, fingers=0.0):
        """For each of `pairs`, by default all, whether its parts are nearer than `distance` [m]."""
        self.pose(q, fingers)
        found = []
        for pair in range(len(self.pairs)) if pairs is None else map(int, pairs):
            self.placed.collisionRequests[pair].security_margin = distance
            found.append(pinocchio.computeCollision(self.geometry, self.placed, pair))
        return np.array(found, dtype=bool)

    def heights(self, q):
        """[m] of the lowest point of each part that the arm moves."""
        self.pose(q)
        floor, origin = coal.Halfspace(np.array([0.0, 0.0, 1.0]), 0.0), coal.Transform3s()
        heights = []
        for part, pose in zip(self.geometry.geometryObjects, self.placed.oMg, strict=True):
            if part.parentJoint and isinstance(part.geometry, coal.BVHModelBase):
                heights.append(
                    (part.geometry.vertices() @ pose.rotation[2]).min() + pose.translation[2]
                )
            elif part.parentJoint:
                place = coal.Transform3s(pose.rotation, pose.translation)
                asked = coal.DistanceRequest(), coal.DistanceResult()
                heights.append(coal.distance(part.geometry, place, floor, origin, *asked))
        return np.array(heights)


def clear_postures(robot, urdf, count, seed):
    """Of `count` random ones, those that are CLEAR of the arm itself, and of its table if any.

    Some parts are hardly ever that far apart, as at a UR5's wrist. They need only be half as far.
    """
    meshes, tried = Meshes(urdf, len(robot.joints)), postures(robot, count, seed)
    near = np.array([meshes.within(q, CLEAR) for q in tried])
    by_design = np.flatnonzero(near.mean(axis=0) > 0.9)
    nearer = np.array([meshes.within(q, CLEAR / 2, by_design) for q in tried])
    near[:, by_design] = nearer & (nearer.mean(axis=0) <= 0.9)
    if robot.settings.limits.table:
        low = np.array([meshes.heights(q) for q in tried]) < CLEAR
        near = np.hstack([near, low & (low.mean(axis=0) <= 0.9)])
    return tried[~near.any(axis=1)]


def refused_share(robot, clear):
    probe = Probe(robot)
    probe.open_grippers(0.0)
    return np.mean(probe.distances(clear).min(axis=1) < robot.settings.shapes.margin_m)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("arms", nargs="*", default=("shipped", *ARMS))
    parser.add_argument("--postures", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    print("| Arm | Floor | Shapes | Clear postures | Refused |\n|---|---|---|---|---|")
    for name, floor in product(options.arms, (True, False)):
        if name == "shipped":
            robot = altered(load_robot("panda"), limits={"table": FLOOR if floor else None})
        else:
            robot = fitted(name, floor)
        urdf = example("panda" if name == "shipped" else name)
        clear = clear_postures(robot, urdf, options.postures, options.seed)
        shapes = sum(len(link.each) for link in robot.settings.shapes.links.values())
        row = (
            name,
            "yes" if floor else "no",
            shapes,
            len(clear),
            f"{refused_share(robot, clear):.1%}",
        )
        print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
