"""What shapes enclose, judged with Pinocchio's kinematics and its readers of geometry."""

import coal
import numpy as np
import pinocchio
import trimesh
from scipy.spatial.transform import Rotation

from controlsvc.config.shapes import LinkBox, LinkSphere

TOLERANCE = 1e-6  # [m]: meshes are stored in single precision


def points_on(solid):
    """(n, 3) on a coal geometry: its corners or rims, and on its faces."""
    random = np.random.default_rng(0)
    if isinstance(solid, coal.Sphere):
        ways = random.normal(size=(2000, 3))
        return solid.radius * ways / np.linalg.norm(ways, axis=1)[:, None]
    if isinstance(solid, coal.Cylinder):
        turn = random.uniform(0, 2 * np.pi, 6000)
        out = solid.radius * np.r_[np.ones(4000), random.random(2000)]
        along = np.r_[random.uniform(-1, 1, 2000), random.choice([-1, 1], 4000)] * solid.halfLength
        return np.column_stack([out * np.cos(turn), out * np.sin(turn), along])
    if isinstance(solid, coal.Box):
        mesh = trimesh.creation.box(2 * solid.halfSide)
    else:
        faces = [[solid.tri_indices(i)[k] for k in range(3)] for i in range(solid.num_tris)]
        mesh = trimesh.Trimesh(solid.vertices(), faces, process=False)
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 4000, seed=0)[0]])


def parts(model, geometry, q):
    """Each part's link, and points on it in the base's frame; and every link's 4 x 4 pose."""
    data, placed = model.createData(), geometry.createData()
    pinocchio.framesForwardKinematics(model, data, q)
    pinocchio.updateGeometryPlacements(model, data, geometry, placed)
    found = [
        (model.frames[part.parentFrame].name, moved(points_on(part.geometry), pose.homogeneous))
        for part, pose in zip(geometry.geometryObjects, placed.oMg, strict=True)
    ]
    return found, {f.name: pose.homogeneous for f, pose in zip(model.frames, data.oMf, strict=True)}


def moved(points, pose):
    return trimesh.transform_points(points, pose)


def left_out(points, shapes, pose, width=0.0):
    """[m] by which the worst of `points` is outside all of a link's shapes; it is at `pose`."""
    local = moved(points, np.linalg.inv(pose))
    return np.min([_outside(local - width * np.array(s.opening), s) for s in shapes.each], 0).max()


def _outside(points, shape):
    if isinstance(shape, LinkBox):
        local = Rotation.from_quat(shape.quat_xyzw).inv().apply(points - shape.center)
        return (np.abs(local) - np.divide(shape.size, 2)).max(axis=1)
    if isinstance(shape, LinkSphere):
        return np.linalg.norm(points - shape.center, axis=1) - shape.radius
    axis = np.subtract(shape.end, shape.start)
    along = ((points - shape.start) @ axis / (axis @ axis + 1e-30)).clip(0, 1)
    return np.linalg.norm(points - shape.start - along[:, None] * axis, axis=1) - shape.radius


def ignored_pairs(robot):
    links = robot.settings.shapes.links
    return {frozenset((name, other)) for name in links for other in links[name].ignore}


def postures_to_the_limits(robot, count, seed):
    """A third of all positions are at a limit."""
    lower, upper = (robot.per_joint(end).clip(-2 * np.pi, 2 * np.pi) for end in ("lower", "upper"))
    shares = np.random.default_rng(seed).uniform(-0.25, 1.25, (count, len(lower))).clip(0, 1)
    return lower + (upper - lower) * shares
