"""A tree of joints on a base that is free in space, as a legged robot's is.

The kernels know only fixed bases, so three slides and three hinges carry this one. They stay at
zero, far from their singularity, and their mount is turned to the base's orientation instead. The
base's position enters only the poses, so no digits are lost far from the world's origin.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import tostring

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, ModelError, shown
from controlsvc.mechanics.arguments import as_amount, as_matrix
from controlsvc.mechanics.chain import Chain
from controlsvc.mechanics.description import Description, Joint, Link
from controlsvc.mechanics.joint_vector import joint_values
from controlsvc.mechanics.mjcf import FREE_JOINT
from controlsvc.mechanics.model import Model, Wrenches
from controlsvc.mechanics.operational_space import OperationalSpace
from controlsvc.mechanics.task import Axes, Frames, frame_list, row_scales, task_rows
from controlsvc.mechanics.urdf import UrdfSource, parse_xml, read_urdf, urdf_bytes
from controlsvc.names import AXES
from controlsvc.pose import Array, Pose, as_vector

if TYPE_CHECKING:
    from typing_extensions import Self


class FloatingBase:
    """H q̈ + b = (0; τ) + Jᵀf for a free base with n joints. Immutable; results are new arrays.

    `q` is (7 + n,): the base's position [m], its quaternion as x, y, z, w, and the joints. `qd` and
    `qdd` are (6 + n,): the base's twist or classical acceleration, at its origin and in world axes,
    and the joints'. `tau` is (n,). `frame` is a link's name, or None for the base.

    Args:
        base: a link's name; what it does not carry is left out. By default, the child of an MJCF's
            free joint, or else the root.
        branches: the links whose joints move; the others are parked. By default, all that no
            mimic joint leads to.
        armature, gravity: as a `Model`'s.
    """

    def __init__(
        self,
        description: Description,
        base: str | None = None,
        *,
        branches: Iterable[str] | None = None,
        armature: ArrayLike | None = None,
        gravity: ArrayLike = (0.0, 0.0, -9.81),
    ) -> None:
        if not isinstance(description, Description):
            raise InvalidInput(
                f"FloatingBase takes a Description, not {shown(description)}. "
                "For a file, use from_urdf."
            )
        if base is None:
            joints = description.joints.values()
            free = [j.child for j in joints if j.mjcf and j.mjcf.refusal == FREE_JOINT]
            base = _only(free) or description.root
        carried = _on_six_joints(description, base)
        if branches is None:
            branches = [
                link
                for link in carried.links
                if not any(map(carried.leader_of, carried.joints_to(link)))
            ]
        branches = [branches] if isinstance(branches, str) else list(branches)
        if (chain := Chain(carried, base, branches)).is_closed:
            cause = chain.loops[0] if chain.loops else f"mimic {shown(chain.followers[0].name)}"
            raise ModelError(
                f"The {cause} closes a chain, which a floating base cannot have. "
                "Give `branches` that end before it, and it is parked."
            )
        options: dict[str, Any] = {"branches": branches, "gravity": gravity}
        self._tree = _Tree(carried, base, **options)
        if armature is not None:
            rotors = as_matrix("armature", armature, len(self.joints))
            self._tree = _Tree(carried, base, armature=np.pad(rotors, (6, 0)), **options)

    @classmethod
    def from_urdf(cls, source: UrdfSource, base: str | None = None, **options: Any) -> "Self":
        """The robot in a URDF, given as a path or as bytes, or in an MJCF file.

        A URDF may have a floating joint, whose child is then the base by default.
        """
        robot = parse_xml(source if isinstance(source, bytes) else urdf_bytes(source))
        floating = robot.findall("joint[@type='floating']")
        for joint in floating:
            joint.set("type", "fixed")
        description = read_urdf(tostring(robot))
        if base is None:
            base = _only([description.joints[j.attrib["name"].strip()].child for j in floating])
        if description.gravity is not None:
            options.setdefault("gravity", description.gravity)
        return cls(description, base, **options)

    @property
    def base(self) -> str:
        return self._tree.tool

    @property
    def joints(self) -> tuple[Joint, ...]:
        """The n moving joints, parents first, with their limits."""
        return self._tree.joints[6:]

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self._tree.joint_names[6:]

    @property
    def mass(self) -> float:
        """[kg] of the whole robot."""
        return float(self._tree.link_records()["mass"].sum())

    def configuration(self, base: Pose, joints: ArrayLike) -> Array:
        """`q`, from the base's pose in the world and the joints' positions (n,)."""
        if not isinstance(base, Pose):
            raise InvalidInput(f"base must be a Pose, not {shown(base)}.")
        positions = joint_values("joints", joints, "position", self.joint_names)
        return np.concatenate([base.position, base.quat_xyzw, positions])

    def integrate(self, q: ArrayLike, displacement: ArrayLike) -> Array:
        """`q` after a `displacement` (6 + n,), which is a constant `qd` times its duration."""
        at, step = _Posed(self._tree, q), self._rates("displacement", displacement)
        turned = Pose.from_rotation_vector(rotation_vector=step[3:6]) @ at.base
        position = at.base.position + step[:3]
        return np.concatenate([position, turned.quat_xyzw, at.q[6:] + step[6:]])

    def pose(self, q: ArrayLike, frame: str | None = None) -> Pose:
        at = _Posed(self._tree, q)
        return Pose(position=at.base.position) @ at.tree.pose(at.q, frame)

    def jacobian(self, q: ArrayLike, frame: Frames = None) -> Array:
        """J, (6, 6 + n); for a list of frames, theirs stacked."""
        at = _Posed(self._tree, q)
        return at.tree.jacobian(at.q, frame) @ at.to_tree

    def twist(self, q: ArrayLike, qd: ArrayLike, frame: Frames = None) -> Array:
        """J q̇."""
        return self.jacobian(q, frame) @ self._rates("qd", qd)

    def acceleration(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, frame: Frames = None
    ) -> Array:
        """J q̈ + J̇q̇, the classical acceleration."""
        at = _Posed(self._tree, q)
        motion = at.motion(self._rates("qd", qd), self._rates("qdd", qdd))
        return at.tree.acceleration(at.q, *motion, frame)

    def center_of_mass(self, q: ArrayLike) -> Array:
        """(3,) [m] in the world."""
        at = _Posed(self._tree, q)
        return at.base.position + at.tree.first_moment(at.q) / self.mass

    def center_jacobian(self, q: ArrayLike) -> Array:
        """(3, 6 + n): from `qd` to the velocity of the centre of mass."""
        return self.mass_matrix(q)[:3] / self.mass

    def mass_matrix(self, q: ArrayLike) -> Array:
        """H, (6 + n, 6 + n), with armature."""
        at = _Posed(self._tree, q)
        return at.to_tree.T @ at.tree.mass_matrix(at.q) @ at.to_tree

    def bias_forces(self, q: ArrayLike, qd: ArrayLike) -> Array:
        """b, (6 + n,): the velocity and gravity terms, and those of springs and dampers."""
        return self.inverse_dynamics(q, qd, np.zeros(len(self._tree.joints)))

    def inverse_dynamics(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        """H q̈ + b - Jᵀf, (6 + n,): the wrench on the base that this motion lacks, then τ."""
        at = _Posed(self._tree, q)
        motion = at.motion(self._rates("qd", qd), self._rates("qdd", qdd))
        return at.tree.inverse_dynamics(at.q, *motion, external_wrench) @ at.to_tree

    def forward_dynamics(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, external_wrench: Wrenches | None = None
    ) -> Array:
        """q̈ in flight, in O(n) unless the armature is coupled."""
        at, qd = _Posed(self._tree, q), self._rates("qd", qd)
        rates, coasting = at.motion(qd, np.zeros(len(qd)))
        forces = np.r_[np.zeros(6), joint_values("tau", tau, "force", self.joint_names)]
        accelerations = at.tree.forward_dynamics(at.q, rates, forces, external_wrench)
        return (accelerations - coasting) @ at.to_tree

    def operational_space(
        self,
        q: ArrayLike,
        frame: Frames = None,
        axes: Axes = None,
        *,
        length_scale: float = 1.0,
        tolerance: float = 1e-12,
    ) -> OperationalSpace:
        """Λ⁻¹, Ω, Λ, J̄ and the null space of frames that nothing holds, as a `Model`'s."""
        frames = frame_list(frame)
        rows = task_rows(axes, len(frames))
        return self.space_of_rows(q, frames, rows, length_scale, tolerance)

    def space_of_rows(
        self,
        q: ArrayLike,
        frames: Frames,
        rows: list[int],
        length_scale: float = 1.0,
        tolerance: float = 1e-12,
    ) -> OperationalSpace:
        """For the library's own use: `operational_space` of any `rows`, from six to a frame."""
        at = _Posed(self._tree, q)
        whole = at.tree.operational_space(at.q, frame=frames)
        return OperationalSpace(
            whole.jacobian @ at.to_tree,
            whole.inverse_inertia,
            at.to_tree.T @ whole.response,
            rows,
            row_scales(length_scale, len(whole.axes) // 6),
            as_amount("tolerance", tolerance),
        )

    @property
    def gravity(self) -> Array:
        return np.array(self._tree.gravity)

    def __repr__(self) -> str:
        return f"<FloatingBase {shown(self.base)} with {len(self.joints)} joints>"

    def _rates(self, name: str, values: ArrayLike) -> Array:
        return as_vector(f"{name}, the base's six and the joints',", values, len(self._tree.joints))


class _Tree(Model):
    """The robot on the six joints that carry its base."""

    def turned(self, rotation: Array) -> "Self":
        """A copy whose first joint is mounted at this `rotation` (3, 3) in the world."""
        tree = self._copy()
        tree._links["rotation"][0] = rotation @ self._links["rotation"][0]
        return tree

    def first_moment(self, q: Array) -> Array:
        """(3,) [kg m]: the mass times its centre."""
        return np.asarray(self._placed(q).bodies["moment"].sum(axis=0))


class _Posed:
    """The `tree` and its `q` at a configuration; `to_tree` is the rotation from `qd` to its own."""

    def __init__(self, tree: _Tree, q: ArrayLike) -> None:
        count = len(tree.joints)
        given = as_vector("q, the base's position and quaternion and the joints,", q, count + 1)
        self.base = Pose(position=given[:3], quat_xyzw=given[3:7])
        rotation = self.base.rotation
        self.tree, self.q = tree.turned(rotation), np.r_[np.zeros(6), given[7:]]
        self.to_tree = np.eye(count)
        self.to_tree[:3, :3] = self.to_tree[3:6, 3:6] = rotation.T

    def motion(self, qd: Array, qdd: Array) -> tuple[Array, Array]:
        """The tree's q̇ and q̈."""
        rates, accelerations = self.to_tree @ qd, self.to_tree @ qdd
        x, y, z = rates[3:6]
        accelerations[3:6] -= y * z, -x * z, x * y  # each hinge turns the axes of those after it
        return rates, accelerations


def _only(bases: list[str]) -> str | None:
    if len(bases) > 1:
        raise ModelError(f"Several links float: {shown(bases, 200)}. Name one as the base.")
    return bases[0] if bases else None


def _on_six_joints(description: Description, base: str) -> Description:
    """Link `base` and all that it carries, on a slide and then a hinge for each axis."""
    description.joints_to(base)  # which refuses an unknown name
    below = description.joints_below(base)
    names = [f"floating {axis}" for axis in AXES]
    carriers = [
        Joint(
            name,
            "prismatic" if i < 3 else "continuous",
            parent=name,
            child=[*names, base][i + 1],
            axis=tuple(np.eye(3)[i % 3]),
        )
        for i, name in enumerate(names)
    ]
    kept = [base, *(joint.child for joint in below)]
    links = [*map(Link, names), *(description.links[name] for name in kept)]
    loops = [loop for loop in description.loops if loop.first in kept and loop.second in kept]
    return Description(links, [*carriers, *below], description.name, loops=loops)
